//! Bounds the errors of a large run by a coarser solution, which costs a fraction of that run.
//!
//! The run serves as the check of the coarser solution, and its bars are a share of that solution's.

use itertools::{Itertools, izip};

use super::check::indicators_from_gaps;
use super::trial::Trials;
use super::{Estimator, Sampler, Solved};
use crate::adviser::accuracy::{Assessment, Goal};
use crate::agent::executive::StepControl;
use crate::agent::on_threads;
use crate::agent::solver::Draft;

/// The share of the coarser solution's bars that the run gets. It covers the tip of a crack, whose error only halves.
const SHARE_LEFT: f64 = 0.55;

impl Estimator<'_> {
    /// `None` if some subdomain has nothing coarser, or the coarser model cannot be solved.
    pub(super) async fn bound_by_coarser(&self, run: &Solved) -> Option<Assessment> {
        let (bus, elements) = (self.trials.bus, self.elements(|draft| draft.coarser_element()).await);
        let bare = elements.iter().all(Option::is_some).then(|| self.model_with(&elements))?;
        let drafts = bus.agree(on_threads(&self.drafts, |draft| draft.coarser(&bare))).await.ok()?;
        let (trials, mut goal) = (Trials::clone(&self.trials), Goal::default());
        goal.is_last = true;
        let mut coarser = Estimator { share_left: SHARE_LEFT, goal, ..Estimator::new(&bare, self.dim, trials, drafts) };

        let start = (StepControl::repeating(run.steps.divisions.clone(), false), run.ending.as_ref());
        let sampler = Some(Sampler::of_scales(&bare));
        let mut solved = coarser.trials.solve(&bare, coarser.meshes(), start, sampler).await.ok()?;
        solved.steps.ranges.clone_from(&run.steps.ranges);

        let mut check = Solved {
            readings: run.readings.clone(),
            values: run.values.clone(),
            steps: StepControl::default(),
            ending: None,
            samples: None,
            driven_speed: run.driven_speed,
        };
        let better = bus.agree(on_threads(&coarser.drafts, Draft::check)).await.ok()?;
        for (draft, better) in izip!(&self.drafts, &better) {
            for field in draft.subdomain.fields() {
                check.values.entry((draft.index(), field)).and_modify(|values| draft.as_check(values, better));
            }
        }
        let gaps = coarser.compare(&solved, &check, Some(&better)).await.ok()?;
        drop(better);

        let indicators = izip!(&coarser.drafts, &gaps).map(|(draft, it)| indicators_from_gaps(draft, it)).collect_vec();
        let (samples, sets) = (solved.samples.take().expect("it was sampled"), vec![None; bare.probes.len()]);
        let mut checked = coarser.checked([solved, check], samples, gaps, (sets, indicators)).await;
        coarser.check_steps(&mut checked).await.ok()?;
        Some(coarser.assess(&checked).await)
    }
}
