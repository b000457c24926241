//! Evaluates the user's expressions at one point of each cell of a bundle. A value that is unfit gives `None`; the
//! caller then takes the cells one at a time, and a `Spot` says what is wrong.

use super::scene::{Scene, Sign};
use crate::expr::{Expr, Values, Variable};
use crate::linalg::Lanes;
use crate::mesh::quadrature::Station;
use crate::mesh::{Bundle, Points};
use crate::protocol::Moment;

pub struct Spots<'b> {
    moment: Moment,
    bundle: &'b Bundle,
    at: &'b Station,
    pub u: Lanes,
}

impl Scene<'_> {
    #[inline(always)]
    pub fn throughout<'b>(self, bundle: &'b Bundle, at: &'b Station, u: Lanes) -> Spots<'b> {
        Spots { moment: self.moment, bundle, at, u }
    }
}

impl Spots<'_> {
    #[inline(always)]
    pub fn position(&self) -> Points {
        self.bundle.position(self.at)
    }

    #[inline(always)]
    pub fn read(&self, expr: &Expr, sign: Sign) -> Option<Lanes> {
        self.read_when(self.moment, expr, sign)
    }

    #[inline(always)]
    fn read_when(&self, moment: Moment, expr: &Expr, sign: Sign) -> Option<Lanes> {
        if let Some(constant) = expr.as_constant() {
            return sign.admits(constant).then_some(constant.into());
        }
        let [x, y, z] = &self.position();
        let varying = [(Variable::X, &x.0), (Variable::Y, &y.0), (Variable::Z, &z.0), (Variable::U, &self.u.0)];
        let values = Lanes(expr.eval_many(&Values::default().when(moment.time, moment.inside), &varying));
        values.all(|value| sign.admits(value)).then_some(values)
    }

    /// Like `Spot::read_supply`.
    #[inline(always)]
    pub fn read_supply(&self, expr: &Expr) -> Option<Lanes> {
        if !expr.is_profile() || self.moment.weights[0] == 0.0 {
            return self.read(expr, Sign::Any);
        }
        let add = |sum: Lanes, (moment, weight)| Some(sum + self.read_when(moment, expr, Sign::Any)? * weight);
        self.moment.middles().try_fold(Lanes::ZERO, add)
    }
}
