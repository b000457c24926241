//! Radiation between grey, diffuse surfaces: what a surface emits, and how much of the others it sees.

pub mod mirrors;
mod view_factors;
pub mod zones;

pub use view_factors::{Finish, Radiator, Row, Tracer};

use super::{Dual, MaterialPoint, Sign};
use crate::expr::Variable;
use crate::fault::{Blame, Fault, Result};
use crate::mesh::point;
use crate::model::{Emission, Model};

/// The emissive power of a black body. It is odd in the absolute temperature, so that an iterate below absolute zero is
/// drawn back.
#[inline]
pub fn black_body(model: &Model, u: Dual) -> Dual {
    let absolute = u - model.absolute_zero.unwrap_or(0.0);
    absolute * absolute * absolute * absolute.abs() * model.stefan_boltzmann
}

#[inline]
pub fn emissivity(Emission { emissivity: law, .. }: &Emission, point: &MaterialPoint) -> Result<Dual> {
    let read = point.read("emissivity", law, Sign::Any)?;
    if (0.0..=1.0).contains(&read.value) || point.evaluator.is_linearised() {
        return Ok(read);
    }
    let fault = point.unfit("emissivity", &law.place, &point::rounded(read.value), "from 0 to 1", [&law.value]);
    let is_known_beforehand = !law.value.uses(Variable::U) && !law.value.has_inputs();
    Err(if is_known_beforehand { Fault { blame: Blame::Input, ..fault } } else { fault })
}
