//! Evaluates the user's expressions at one quadrature point of each cell of a batch. An invalid value gives `None`; the
//! caller then takes the cells one at a time, and a `MaterialPoint` says what is wrong.

use super::{Evaluator, Sign};
use crate::expr::{Expr, Values, Variable};
use crate::linalg::Lanes;
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{CellBatch, Points};
use crate::protocol::TimeLevel;

pub struct PointBatch<'b> {
    time_level: TimeLevel,
    batch: &'b CellBatch,
    at: &'b QuadraturePoint,
    pub u: Lanes,
}

impl Evaluator<'_> {
    #[inline(always)]
    pub fn throughout<'b>(self, batch: &'b CellBatch, at: &'b QuadraturePoint, u: Lanes) -> PointBatch<'b> {
        PointBatch { time_level: self.time_level, batch, at, u }
    }
}

impl PointBatch<'_> {
    #[inline(always)]
    pub fn position(&self) -> Points {
        self.batch.position(self.at)
    }

    #[inline(always)]
    pub fn read(&self, expr: &Expr, sign: Sign) -> Option<Lanes> {
        self.read_when(self.time_level, expr, sign)
    }

    #[inline(always)]
    fn read_when(&self, time_level: TimeLevel, expr: &Expr, sign: Sign) -> Option<Lanes> {
        if let Some(constant) = expr.as_constant() {
            return sign.admits(constant).then_some(constant.into());
        }
        let [x, y, z] = &self.position();
        let varying = [(Variable::X, &x.0), (Variable::Y, &y.0), (Variable::Z, &z.0), (Variable::U, &self.u.0)];
        let values = Lanes(expr.eval_many(&Values::default().when(time_level.time, time_level.inside), &varying));
        values.all(|value| sign.admits(value)).then_some(values)
    }

    /// The value of a source in each lane, integrated over the time step as in `MaterialPoint::read_supply`.
    #[inline(always)]
    pub fn read_supply(&self, expr: &Expr) -> Option<Lanes> {
        if !expr.is_profile() || self.time_level.weights[0] == 0.0 {
            return self.read(expr, Sign::Any);
        }
        let add = |sum: Lanes, (time_level, weight)| Some(sum + self.read_when(time_level, expr, Sign::Any)? * weight);
        self.time_level.middles().try_fold(Lanes::ZERO, add)
    }
}
