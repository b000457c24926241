//! The outside solvers whose error no check can see. One more solve tells how much of that error reaches the results.

use itertools::{Itertools, izip};

use super::check::Checked;
use super::{Estimator, listed};
use crate::adviser::accuracy::{Output, Readings};
use crate::agent::executive::StepControl;
use crate::mesh::point::significant;
use crate::model::Model;
use crate::protocol::Topic;

/// The relative error that the solvers' fluxes are given.
const ERROR: f64 = 0.01;

/// The parts that an estimate leaves out.
#[derive(Clone, Default)]
pub struct Unseen {
    pub parts: Vec<usize>,
    /// The output that an error in their fluxes moves most, and the share of that error which it gets, each relative to
    /// its scale.
    pub worst: Option<(Output, f64)>,
}

impl Unseen {
    pub fn warning(&self, model: &Model) -> Option<String> {
        let effect = self.worst.map_or_else(String::new, |(output, share)| {
            let (share, output) = (significant(share, 2), output.describe(model));
            format!("; each 1% of error in the fluxes there moves the results by up to {share}%, most of all {output}")
        });
        (!self.parts.is_empty()).then(|| {
            format!(
                "`accuracy` is not assured: the estimate leaves out {}, since only an outside solver that uses the \
                 subdomain's mesh and hands over its field can be checked{effect}",
                model.list_subdomains(&self.parts)
            )
        })
    }
}

/// What is kept of the last pass to compare with.
pub(super) struct Reference {
    /// This rank's parts that the pass could not check.
    parts: Vec<usize>,
    steps: StepControl,
    /// On the root, the outputs of the pass and of its check.
    readings: Option<(Readings, Readings)>,
}

impl Estimator<'_> {
    pub(super) fn reference(&self, checked: &Checked) -> Option<Reference> {
        self.model.has_outside_parts().then(|| Reference {
            parts: izip!(&self.drafts, &checked.indicators)
                .filter(|it| it.1.is_empty())
                .map(|it| it.0.index())
                .collect(),
            steps: StepControl::repeating(checked.solved.steps.divisions.clone(), false),
            readings: checked.solved.readings.clone().zip(checked.richer.clone()),
        })
    }

    pub(super) async fn unseen(&self) -> Unseen {
        let Some(Reference { parts, steps, readings }) = &self.reference else { return Unseen::default() };
        let (bus, mut model) = (self.trials.bus, self.bare.clone());
        let parts =
            listed(bus, parts.iter().map(|&part| (part, ())).collect()).await.iter().map(|it| it.0).collect_vec();
        if parts.is_empty() {
            return Unseen::default();
        }
        for &part in &parts {
            model.subdomains[part].solver.iter_mut().for_each(|solver| solver.flux_factor += ERROR);
        }
        let disturbed = self.trials.solve(&model, self.meshes(), (steps.clone(), None), None).await;
        let disturbed = disturbed.ok().and_then(|solved| solved.readings);
        let worst = disturbed.zip(readings.as_ref()).and_then(|(disturbed, (solved, check))| {
            let share = |(&output, values): (&Output, &Vec<f64>)| {
                let changes = izip!(values, disturbed.values.get(&output)?).map(|(a, b)| (a - b).abs());
                let change = changes.fold(0.0, f64::max);
                let is_time = output.probe(&model).is_some_and(|probe| probe.time_when.is_some());
                let scale = if is_time {
                    solved.times.last()? - solved.times[0]
                } else {
                    output.scale(&model, check, change).promised
                };
                Some((output, change / (ERROR * scale))).filter(|it| it.1.is_finite())
            };
            solved.values.iter().filter_map(share).max_by(|a, b| a.1.total_cmp(&b.1))
        });
        Unseen { parts, worst: bus.broadcast(Topic::Accuracy, bus.is_root().then_some(worst)).await }
    }
}
