//! An outside solver that takes several steps within each global one. To the iteration it still takes one: its data
//! follow a line in time, and its answer is what the global scheme needs to account for all of its steps.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::link::{Link, Pair, solver_of};
use crate::agent::subcycling::{Cycle, Tally};
use crate::fault::Result;
use crate::model::Scheme;
use crate::outside::Data;
use crate::protocol::TimeLevel;

pub struct Substeps {
    scheme: Scheme,
    /// Of the values and then the fluxes at the ports: as the last accepted step left it, and the last solve.
    accepted: Tally,
    latest: Tally,
}

impl Substeps {
    pub fn new(scheme: Scheme, ports: usize) -> Self {
        Self { scheme, accepted: Tally::new(2 * ports), latest: Tally::new(2 * ports) }
    }

    pub fn accept(&mut self) {
        self.accepted = self.latest.clone();
    }

    pub fn roll_back(&mut self) {
        self.latest = self.accepted.clone();
    }

    /// What must be kept with the solver's own state.
    pub fn bytes(&mut self) -> Vec<u8> {
        self.accepted.memory().into_iter().flatten().flat_map(|number| number.to_le_bytes()).collect()
    }

    /// Takes its `bytes` off the end of a state, to be accepted. None if that is too short.
    pub fn take_from<'s>(&mut self, state: &'s [u8]) -> Option<&'s [u8]> {
        let (rest, own) = state.split_at(state.len().checked_sub(self.bytes().len())?);
        izip!(self.latest.memory().into_iter().flatten(), own.as_chunks().0)
            .for_each(|(number, &bytes)| *number = f64::from_le_bytes(bytes));
        Some(rest)
    }
}

/// A wish for values may have no fluxes.
fn joined(Pair { values, fluxes }: &Pair) -> Array1<f64> {
    values.iter().chain(fluxes).copied().pad_using(2 * values.len(), |_| 0.0).collect()
}

fn parted(numbers: Array1<f64>) -> Pair {
    let mut values = numbers.to_vec();
    let fluxes = values.split_off(numbers.len() / 2);
    Pair { values, fluxes }
}

impl Link<'_> {
    /// From the solver's present state.
    pub(super) fn take_substeps(&mut self, wish: &Pair, step: TimeLevel) -> Result<Pair> {
        let Some(substeps) = &self.substeps else { return self.ask(wish, step) };
        let cycle = Cycle::new(step, solver_of(self.subdomain).substeps, substeps.scheme);
        let (mut tally, mut last) = (substeps.accepted.clone(), Pair::default());
        let line = cycle.line(&tally, joined(wish));
        for (index, &substep) in cycle.substeps.iter().enumerate() {
            last = self.ask(&parted(line(index)), substep)?;
            tally.add(substep, &joined(&last));
        }
        let whole = parted(tally.close(step));
        self.substeps.iter_mut().for_each(|substeps| substeps.latest = tally.clone());
        // Where the solver holds its points itself, the neighbours need the values at the end.
        Ok(if self.kind == Data::Values { Pair { values: last.values, ..whole } } else { whole })
    }
}
