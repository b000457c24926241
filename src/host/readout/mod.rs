//! What leaves the pieces: measurements for the summary, fields for the result, and values for their leads.

mod measure;
mod patches;
mod stream;

pub use measure::{FieldMeasurements, Measurements};

use super::Host;
use crate::agent::outside::OutsideSolver;

impl<'m> Host<'m> {
    fn guests(&self) -> impl Iterator<Item = &OutsideSolver<'m>> {
        self.outside.iter().flat_map(|outside| &outside.seated).map(|seated| &seated.guest)
    }

    fn guest(&self, subdomain: usize) -> Option<&OutsideSolver<'m>> {
        self.guests().find(|guest| guest.index == subdomain)
    }
}
