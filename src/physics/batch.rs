//! Evaluates the user's expressions at one quadrature point of each cell of a batch. An invalid value gives `None`; the
//! caller then takes the cells one at a time, and a `MaterialPoint` says what is wrong.

use super::{Sign, State};
use crate::expr::{Expr, Values, Variable, Varying};
use crate::linalg::{LANES, Lanes};
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{CellBatch, Points};
use crate::space::Layout;

pub struct PointBatch<'b> {
    pub(super) layout: &'b Layout<'b>,
    pub(super) state: &'b State<'b>,
    pub(super) batch: &'b CellBatch,
    pub(super) at: &'b QuadraturePoint,
    pub u: Lanes,
}

impl Layout<'_> {
    #[inline(always)]
    pub fn throughout<'b>(
        &'b self,
        state: &'b State<'b>,
        batch: &'b CellBatch,
        at: &'b QuadraturePoint,
        u: Lanes,
    ) -> PointBatch<'b> {
        PointBatch { layout: self, state, batch, at, u }
    }
}

impl PointBatch<'_> {
    #[inline(always)]
    pub fn position(&self) -> Points {
        self.batch.position(self.at)
    }

    #[inline(always)]
    pub fn read(&self, expr: &Expr, sign: Sign) -> Option<Lanes> {
        if let Some(constant) = expr.as_constant() {
            return sign.admits(constant).then_some(constant.into());
        }
        let values = match self.state.tangent.filter(|_| expr.has_inputs()) {
            Some(tangent) => {
                let [values, rates] = self.along(expr, [self.u, Lanes::ZERO]);
                values + rates * tangent.step
            }
            None => Lanes(self.evaluate(expr, [self.u, Lanes::ZERO], Expr::eval_many)),
        };
        values.all(|value| sign.admits(value)).then_some(values)
    }

    /// The values, and their slopes along `u` if there are any. A residual along a tangent needs none.
    #[inline(always)]
    pub fn read_with_slopes(&self, expr: &Expr, sign: Sign) -> Option<(Lanes, Option<Lanes>)> {
        if !expr.uses(Variable::U) || (self.state.tangent.is_some() && expr.has_inputs()) {
            return Some((self.read(expr, sign)?, None));
        }
        let [values, slopes] = self.along(expr, [self.u, 1.0.into()]);
        values.all(|value| sign.admits(value)).then_some((values, Some(slopes)))
    }

    /// The values and the rates, given those of the expression's own unknown. The inputs follow the state's tangent.
    #[inline(always)]
    pub(super) fn along(&self, expr: &Expr, own: [Lanes; 2]) -> [Lanes; 2] {
        self.evaluate(expr, own, Expr::eval_many_with_slopes).map(Lanes)
    }

    #[inline(always)]
    fn evaluate<T>(
        &self,
        expr: &Expr,
        [u, rates]: [Lanes; 2],
        eval: impl Fn(&Expr, &Values, Varying<LANES>) -> T,
    ) -> T {
        let common = Values::default().when(self.state.time_level.time, self.state.time_level.inside);
        let inputs = if expr.has_inputs() { self.inputs(expr) } else { Vec::new() };
        let (rates, inputs) = (&rates.0, &inputs[..]);
        if !expr.uses_any(&Variable::POSITION) {
            return eval(expr, &common, Varying { variables: &[(Variable::U, &u.0)], rates, inputs });
        }
        let [x, y, z] = &self.position();
        let variables = &[(Variable::U, &u.0), (Variable::X, &x.0), (Variable::Y, &y.0), (Variable::Z, &z.0)];
        eval(expr, &common, Varying { variables, rates, inputs })
    }
}
