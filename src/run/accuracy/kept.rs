//! The meshes that one run has chosen, kept for runs of the same model under other parameters.

use std::collections::BTreeMap;

use super::Estimator;
use crate::adviser::accuracy::Output;
use crate::agent::solver::{DetachedDraft, Draft};
use crate::model::Model;
use crate::run::Run;

pub struct KeptDrafts {
    drafts: Vec<DetachedDraft>,
    leads: Vec<usize>,
    /// What the passes have learnt of slowly converging outputs.
    pub amplifications: BTreeMap<Output, f64>,
}

impl KeptDrafts {
    pub fn attached<'m>(&self, model: &'m Model) -> Vec<Draft<'m>> {
        self.drafts.iter().map(|draft| draft.clone().attached(model)).collect()
    }

    /// An estimator that checks a run on these meshes.
    pub(in crate::run) fn estimator<'m>(&self, run: &Run<'m>) -> Estimator<'m> {
        let (model, trials) = (run.supervisor.model, run.trials(self.leads.clone()));
        let mut estimator = Estimator::new(model, run.supervisor.dim, trials, self.attached(model));
        estimator.goal.amplifications.clone_from(&self.amplifications);
        estimator
    }
}

impl From<Estimator<'_>> for KeptDrafts {
    fn from(Estimator { drafts, trials, goal, .. }: Estimator) -> Self {
        let drafts = drafts.into_iter().map(Draft::detached).collect();
        Self { drafts, leads: trials.leads, amplifications: goal.amplifications }
    }
}
