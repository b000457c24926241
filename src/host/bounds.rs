//! Refuses a steady solution that no body can have.

use super::system::System;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::mesh::point::significant;
use crate::model::Model;
use crate::protocol::Topic;
use crate::readout::range;

/// Finite elements may undershoot by this fraction of a field's range.
pub(super) const UNDERSHOOT: f64 = 0.2;

impl System<'_> {
    /// Fails if `u` lies further below `absolute_zero` than a coarse mesh can explain.
    pub async fn check_absolute_zero(&self, bus: &Bus<'_>, model: &Model) -> Result<(), Agreed> {
        let Some(zero) = model.absolute_zero else { return Ok(()) };
        let known = self.locals.iter().filter(|local| !local.layout().piece.is_opaque());
        let ranges = known.map(|local| (local.layout().piece.subdomain(), range(local.layout(), &local.values)));
        let judge = |ranks: Vec<Vec<(usize, [f64; 2])>>| {
            let highest = ranks.iter().flatten().map(|(_, range)| range[1]).fold(zero, f64::max);
            let margin = (UNDERSHOOT * (highest - zero)).max(1e-3);
            match ranks.iter().flatten().min_by(|a, b| a.1[0].total_cmp(&b.1[0])) {
                Some(&(subdomain, [lowest, _])) if lowest < zero - margin => Err(Fault::run(format!(
                    "there is no steady state above `absolute_zero`: u falls to {} in subdomain \"{}\"; look for a sink \
                     that draws more than can flow in",
                    significant(lowest, 4),
                    model.subdomains[subdomain].name
                ))),
                _ => Ok(()),
            }
        };
        bus.review(Topic::Newton, ranges.collect(), judge).await.map(drop)
    }
}
