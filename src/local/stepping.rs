//! What earlier time steps add to a piece's load.
//!
//! A step's time goes into reading the factor, twice. So once back substitution has brought the factor into the cache,
//! the next step's forward substitution is done at once, on the guess that only the history will have changed.

use super::LocalSystem;
use crate::space::NONE;

/// The load after forward substitution, for the present factor and assembled load, and for this `history`.
pub struct ForwardSubstituted {
    history: Vec<f64>,
    load: Vec<f64>,
}

/// The vector that the storage matrix multiplies, in the step that follows the time levels `before` and `last`.
fn history([new, old]: [f64; 2], last: &[f64], before: &[f64]) -> impl Iterator<Item = f64> {
    last.iter().zip(before).map(move |(last, before)| new * last + old * (last - before))
}

impl LocalSystem<'_> {
    /// Makes the present values the last time level.
    pub fn begin_step(&mut self) {
        if self.past[0].is_empty() {
            self.past[0].clone_from(&self.values);
        }
        self.past.rotate_right(1);
        self.past[0].clone_from(&self.values);
    }

    /// Adds so many times the last step's change to the free values.
    pub fn extrapolate(&mut self, steps: f64) {
        for (dof, _) in self.numbering.free() {
            self.values[dof] += steps * (self.past[0][dof] - self.past[1][dof]);
        }
    }

    /// Makes the third level the one that the time scheme builds on, or undoes that.
    pub fn swap_earlier_levels(&mut self) {
        self.past.swap(1, 2);
    }

    pub fn abandon_step(&mut self) {
        self.values.clone_from(&self.past[0]);
        self.past.rotate_left(1);
    }

    /// The time scheme's weights, unless the assembled load includes the earlier time levels already.
    fn storage_weights(&self) -> Option<[f64; 2]> {
        self.storage.as_ref().and(self.last.as_ref()).map(|last| last.time_level.weights)
    }

    /// The load by unknown, with what the earlier time levels and `extra_load` add.
    pub fn whole_load(&self) -> Vec<f64> {
        if let Some(increment) = &self.increment {
            return self.by_unknown(&increment.load);
        }
        let past: Option<Vec<f64>> =
            self.storage_weights().map(|weights| history(weights, &self.past[0], &self.past[1]).collect());
        self.load_after(&past.unwrap_or_default())
    }

    fn load_after(&self, history: &[f64]) -> Vec<f64> {
        let (mut load, mut more) = (self.load.values.clone(), self.extra_load.clone());
        if let Some(storage) = self.storage.as_ref().filter(|_| !history.is_empty()) {
            more.resize(history.len(), 0.0);
            storage.multiply_add(1.0, history, &mut more);
        }
        for (&unknown, more) in self.numbering.unknowns.iter().zip(more).filter(|&(&unknown, _)| unknown != NONE) {
            load[unknown as usize] += more;
        }
        load
    }

    /// Forward-substitutes the next step's load, if the assembled load is likely to stay. Best called right after
    /// `expand`.
    pub fn presubstitute(&mut self) {
        let is_likely = self.is_load_steady && self.extra_load.is_empty() && self.increment.is_none();
        let Some((weights, condensed)) = self.storage_weights().zip(self.condensed.as_ref()).filter(|_| is_likely)
        else {
            return;
        };
        let history: Vec<f64> = history(weights, &self.values, &self.past[0]).collect();
        self.substituted = Some(ForwardSubstituted { load: condensed.forward(self.load_after(&history)), history });
    }

    /// Follows a load that `load_span` has combined, and that had the weights `before`.
    pub(super) fn update_presubstitution(&mut self, before: Option<Vec<f64>>) {
        match (&mut self.substituted, &self.condensed, before) {
            (Some(substituted), Some(condensed), Some(before)) => {
                self.load_span.update(&mut substituted.load, &before, |load| condensed.forward(load))
            }
            _ => self.substituted = None,
        }
    }

    /// The whole load after forward substitution, if `presubstitute` guessed it right.
    pub(super) fn presubstituted_load(&mut self) -> Option<Vec<f64>> {
        let ForwardSubstituted { history: guessed, load } = self.substituted.take()?;
        let pairs = history(self.storage_weights()?, &self.past[0], &self.past[1]).zip(guessed);
        let is_same = pairs.fold(true, |is_same, (actual, guessed)| is_same & (actual == guessed));
        (is_same && self.extra_load.is_empty()).then_some(load)
    }
}
