//! Whether a field's equation is linear in that field, judged by how it is written. A term that stands alone may be
//! affine in the solution; a coefficient that multiplies it must not use it.

use super::types::{Boundary, InterfaceLaw, Law, Model, ScalarEquation, Transmission};
use crate::expr::{Expr, Field, Variable};
use crate::fault::Place;

fn is_linear<'e>(mut all: impl Iterator<Item = (&'e Expr, &'e Place)>, alone: &[Option<&Expr>]) -> bool {
    all.all(|(expr, _)| {
        let stands_alone = alone.iter().flatten().any(|&term| std::ptr::eq(term, expr));
        if stands_alone { expr.is_affine_in(&Variable::SOLUTION) } else { !expr.uses_any(&Variable::SOLUTION) }
    })
}

impl ScalarEquation {
    pub fn is_linear(&self) -> bool {
        is_linear(self.expressions(), &[Some(self.source.value.expr())])
    }
}

impl Law {
    pub fn is_linear(&self) -> bool {
        let Self::Flux(flux) = self else { return true };
        flux.radiation.is_none() && is_linear(self.expressions(), &[flux.influx.as_ref().map(|influx| &influx.value)])
    }
}

impl Transmission {
    pub fn is_linear(&self) -> bool {
        let transfer = if let InterfaceLaw::Transfer(transfer) = &self.law { Some(&transfer.value) } else { None };
        is_linear(self.expressions(), &[transfer, self.source.as_ref().map(|source| &source.value)])
    }
}

impl Model {
    pub fn is_linear_in(&self, field: Field) -> bool {
        let on_walls = || self.boundaries.iter().flat_map(Boundary::exchange_expressions);
        (field != Field::U || (!self.has_view_factors() && is_linear(on_walls(), &[])))
            && !self.is_flow(field)
            && self.equations(field).all(ScalarEquation::is_linear)
            && self.boundary_laws(field).all(Law::is_linear)
            && self.transmissions(field).all(Transmission::is_linear)
    }

    /// Whether the model is solved without Newton's method.
    pub fn is_linear(&self) -> bool {
        let is_linear =
            |block: &super::Block| !block.is_coupled && block.fields.iter().all(|&it| self.is_linear_in(it));
        self.blocks().iter().all(is_linear) && !self.is_tied_by_contact()
    }
}
