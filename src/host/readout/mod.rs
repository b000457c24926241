//! What leaves the pieces: measurements for the summary, fields for the result, and values for their leads.

mod measure;
mod patches;
mod stream;

pub use measure::{FieldMeasurements, Measurements};

use super::Host;
use crate::agent::outside::OutsideSolver;
use crate::model::Field;

impl<'m> Host<'m> {
    fn outside_solvers(&self) -> impl Iterator<Item = &OutsideSolver<'m>> {
        self.outside.values().flat_map(|outside| &outside.coupled).map(|coupled| &coupled.outside_solver)
    }

    fn outside_solver(&self, subdomain: usize, field: Field) -> Option<&OutsideSolver<'m>> {
        self.outside_solvers()
            .find(|outside_solver| outside_solver.index == subdomain && outside_solver.link.field == field)
    }
}
