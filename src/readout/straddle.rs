//! Notices a probe whose point lies on a joint across which its value jumps.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::expr::{Field, Variable};
use crate::mesh::point::significant;
use crate::model::{Model, Probe};

/// The least and the greatest of the values that several subdomains have at one point of a probe.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProbeJump {
    sides: [usize; 2],
    values: [f64; 2],
    /// The size of the flux or the stress there.
    scale: f64,
}

impl Reading {
    /// The jump across a joint at the probe's points, if any. A line counts only if a third of its points lie on
    /// joints, since one that crosses a joint shows the jump.
    pub fn straddle(&self, points: usize) -> Option<ProbeJump> {
        (!self.samples.iter().map(|sample| sample.subdomain).all_equal()).then_some(())?;
        let mut sums = BTreeMap::<(usize, usize), [f64; 3]>::new();
        for sample in self.nearest_samples(points) {
            let [sum, count, scale] = sums.entry((sample.point, sample.subdomain)).or_default();
            (*sum, *count, *scale) = (*sum + sample.value, *count + 1.0, scale.max(sample.scale));
        }
        let means = sums
            .into_iter()
            .map(|((point, side), [sum, count, scale])| (point, side, sum / count, scale))
            .collect_vec();
        let at_point = |sides: &[(usize, usize, f64, f64)]| {
            let (low, high) = sides.iter().minmax_by(|a, b| a.2.total_cmp(&b.2)).into_option()?;
            (low.1 != high.1).then(|| ProbeJump {
                sides: [low.1, high.1],
                values: [low.2, high.2],
                scale: low.3.max(high.3),
            })
        };
        let straddles = means.chunk_by(|a, b| a.0 == b.0).filter_map(at_point);
        straddles.sorted_by(|a, b| b.height().total_cmp(&a.height())).nth(points / 3)
    }
}

impl ProbeJump {
    pub fn height(&self) -> f64 {
        self.values[1] - self.values[0]
    }

    /// A warning if the jump is large. Values that ought to be continuous differ a little too, by the discretisation
    /// error.
    pub fn warning(&self, model: &Model, probe: &Probe) -> Option<String> {
        let ([low, high], size) = (self.sides, self.values[0].abs().max(self.values[1].abs()));
        let is_derived = probe.of.uses_any(&Variable::FLUX)
            || probe.of.uses_any(&Variable::STRESS)
            || probe.of.inputs().iter().any(|input| input.is_derived());
        let others = probe.of.inputs().iter().filter(|input| !input.is_derived()).filter_map(|input| input.field());
        let own = probe.of.uses(Variable::U).then_some(probe.subject);
        let solid = probe.of.uses_any(&Variable::DISPLACEMENT).then_some(Field::DISPLACEMENT);
        let mut read = others.chain(own).chain(solid);
        let is_pointwise = read.clone().any(|field| self.sides.iter().any(|&side| !model.subdomains[side].ties(field)));
        let is_derived = is_derived || is_pointwise;
        let parts = read.any(|field| model.interfaces_between(low, high).any(|(_, it)| !it.is_continuous(field)));
        let jumps =
            (is_derived && self.height() > 0.2 * size.max(0.5 * self.scale)) || (parts && self.height() > 1e-5 * size);
        let [low, high] = [0, 1].map(|side| {
            format!("{} in \"{}\"", significant(self.values[side], 6), model.subdomains[self.sides[side]].name)
        });
        jumps.then(|| {
            format!(
                "{}: probe \"{}\" lies on a joint where its value jumps from {low} to {high}, and gives a mean of the two; \
                 pick a side with `subdomain`",
                probe.place, probe.name
            )
        })
    }
}
