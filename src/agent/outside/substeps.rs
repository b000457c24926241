//! An outside solver that takes several steps within each global one. To the iteration it still takes one: its data
//! follow a line in time, and its answer is what the global scheme needs to account for all of its steps.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::connection::solver_of;
use super::link::Link;
use super::pair::Pair;
use crate::agent::subcycling::{Cycle, Tally};
use crate::fault::Result;
use crate::model::Scheme;
use crate::outside::Data;
use crate::protocol::TimeLevel;

pub struct Substeps {
    scheme: Scheme,
    /// The tally of the values and then the fluxes at the ports, as the last accepted step left it. `latest` is the
    /// tally as the last solve left it.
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

    /// The accepted tally's memory, which must be saved with the solver's own state.
    pub fn bytes(&mut self) -> Vec<u8> {
        self.accepted.memory().into_iter().flatten().flat_map(|number| number.to_le_bytes()).collect()
    }

    /// Takes the `bytes` off the end of a saved state, ready to be accepted. `None` if the state is too short.
    pub fn take_from<'s>(&mut self, state: &'s [u8]) -> Option<&'s [u8]> {
        let (rest, own) = state.split_at(state.len().checked_sub(self.bytes().len())?);
        izip!(self.latest.memory().into_iter().flatten(), own.as_chunks().0)
            .for_each(|(number, &bytes)| *number = f64::from_le_bytes(bytes));
        Some(rest)
    }
}

/// The values and then the fluxes as one vector. A request for values may have no fluxes, which then count as zero.
fn joined(Pair { values, fluxes }: &Pair) -> Array1<f64> {
    values.iter().chain(fluxes).copied().pad_using(2 * values.len(), |_| 0.0).collect()
}

fn parted(numbers: Array1<f64>) -> Pair {
    let mut values = numbers.to_vec();
    let fluxes = values.split_off(numbers.len() / 2);
    Pair { values, fluxes }
}

impl Link<'_> {
    /// Takes one global step from the solver's present state, in substeps if it has any.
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
        // Where the solver constrains its points itself, the neighbours need the values at the end of the step.
        Ok(if self.kind == Data::Values { Pair { values: last.values, ..whole } } else { whole })
    }
}
