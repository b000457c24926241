//! An outside solver beside the pieces of its stand-in.

use std::ops::Range;

use itertools::{Itertools, chain, izip};
use ndarray::Array1;

use crate::agent::outside::{OutsideSolver, Pair, distance};
use crate::fault::Result;
use crate::host::solid::OutsideLoad;
use crate::linalg::max_abs;
use crate::local::{LocalSystem, Mortar, singular};
use crate::outside::Data;
use crate::protocol::{TimeLevel, Unknown};

/// Forces below this fraction of those that the values alone would cause may be the error of a solver.
const NOISE: f64 = 1e-5;

/// The loads, Dirichlet values and multipliers that make a stand-in answer as its solver does.
#[derive(Clone, Default)]
pub struct Setting {
    /// The load on each port.
    loads: Vec<f64>,
    /// The Dirichlet values of the ports that the solver constrains.
    held: Vec<f64>,
    multipliers: Vec<f64>,
}

impl Setting {
    fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        chain!(&mut self.loads, &mut self.held, &mut self.multipliers)
    }
}

/// An outside solver with its stand-in. Its state in the iteration is the values at its ports, their loads, and the
/// next multipliers.
pub struct CoupledSolver<'m> {
    pub outside_solver: OutsideSolver<'m>,
    /// The indices of the stand-in's pieces in the system.
    pub pieces: Range<usize>,
    /// For each port, one piece of the stand-in that has it, and its degree of freedom there.
    seats: Vec<(usize, usize)>,
    mortar: Mortar,
    diagonal: Vec<f64>,
    pub setting: Setting,
    /// The settings of the last two time steps, the latest first.
    earlier: Vec<Setting>,
    /// The fluxes of the solution that the pieces show.
    fluxes: Vec<f64>,
    /// The fluxes of the last accepted time step.
    accepted_fluxes: Vec<f64>,
    /// The solver's state after the last accepted time step, if the run saves. A signal may end the solver before it
    /// can be asked.
    pub accepted_state: Option<Vec<u8>>,
}

impl<'m> CoupledSolver<'m> {
    pub fn new(outside_solver: OutsideSolver<'m>, locals: &[LocalSystem]) -> Result<Self> {
        let end = |subdomain: usize| locals.partition_point(|local| local.layout().piece.subdomain() < subdomain);
        let (pieces, ports) =
            (end(outside_solver.index)..end(outside_solver.index + 1), &outside_solver.link.ports.dofs);
        let mut seats = vec![(0, 0); ports.len()];
        for piece in pieces.clone() {
            for (dof, number) in numbers(&locals[piece]).enumerate() {
                ports.binary_search(&number).into_iter().for_each(|port| seats[port] = (piece, dof));
            }
        }
        let mortar = Mortar::new(&locals[pieces.clone()], &outside_solver.replica)
            .map_err(|_| singular(outside_solver.link.subdomain))?;
        let (diagonal, fluxes) = (outside_solver.replica.diagonal(), vec![0.0; ports.len()]);
        let setting = Setting { multipliers: vec![0.0; mortar.penalties.len()], ..Setting::default() };
        let (earlier, accepted_fluxes, accepted_state) =
            (Vec::new(), fluxes.clone(), outside_solver.first_state.clone());
        let mut coupled = Self {
            outside_solver,
            pieces,
            seats,
            mortar,
            diagonal,
            setting,
            earlier,
            fluxes,
            accepted_fluxes,
            accepted_state,
        };
        coupled.note_holds();
        coupled.setting.loads = coupled.outside_solver.loads(&coupled.outside_solver.pair);
        Ok(coupled)
    }

    /// Updates the stand-in's pieces to the replica's present fit. They must then be assembled afresh.
    pub fn install(&mut self, locals: &mut [LocalSystem]) -> Result<()> {
        let (replica, locals) = (&self.outside_solver.replica, &mut locals[self.pieces.clone()]);
        for local in &mut *locals {
            let first = local.layout().surrogate().expect("this is a piece of a stand-in");
            let surrogate = first.refitted(replica.factor, replica.leaks());
            local.equation.refit(surrogate);
        }
        self.mortar = Mortar::new(locals, replica).map_err(|_| singular(self.outside_solver.link.subdomain))?;
        self.diagonal = replica.diagonal();
        self.outside_solver.link.conductances.clone_from(&self.diagonal);
        Ok(())
    }

    /// Fits the stand-in again, and tells whether it has changed. A new fit invalidates the settings of earlier steps.
    pub fn refit(&mut self, time_level: TimeLevel) -> Result<bool> {
        let has_changed = self.outside_solver.refit(time_level)?;
        if has_changed {
            self.earlier.clear();
        }
        Ok(has_changed)
    }

    /// Sets the loads for an explicit solver's answer, and those of the step before for the present fit.
    pub fn adopt_answer(&mut self, answer: &Pair) {
        self.setting.loads = self.outside_solver.loads(answer);
        let before = self
            .outside_solver
            .explicit
            .as_ref()
            .and_then(|it| it.earlier_answer())
            .map(|it| self.outside_solver.loads(&it));
        match self.earlier.first_mut().zip(before) {
            Some((setting, loads)) => setting.loads = loads,
            None => self.earlier.clear(),
        }
    }

    /// The state of the iteration that corresponds to the solver's last answer.
    pub fn resting_state(&self) -> Vec<f64> {
        chain!(&self.outside_solver.pair.values, &self.setting.loads, &self.setting.multipliers).copied().collect()
    }

    fn note_holds(&mut self) {
        self.setting.held =
            self.outside_solver.held.iter().map(|&port| self.outside_solver.pair.values[port]).collect();
    }

    /// The solver's Dirichlet constraints, by unknown, so that they reach all pieces that have those nodes.
    pub fn holds(&self, locals: &[LocalSystem]) -> Vec<(Unknown, f64)> {
        let width = self.outside_solver.link.components;
        let unknown = |&port: &usize| {
            let (piece, dof) = self.seats[port];
            let shared_nodes = &locals[piece].layout().conditions().shared_nodes;
            let place = shared_nodes.partition_point(|shared_node| (shared_node.0 as usize) < dof / width);
            Unknown { label: shared_nodes[place].1.label, component: (dof % width) as u8 }
        };
        self.outside_solver.held.iter().map(unknown).zip(self.setting.held.iter().copied()).collect()
    }

    /// The loads that a solid's solver has of its own, which the forces at its ports balance.
    pub fn own_loads(&self) -> impl Iterator<Item = OutsideLoad> {
        let OutsideSolver { link, pair, .. } = &self.outside_solver;
        izip!(&self.seats, &link.ports.positions, &pair.fluxes, &pair.values, &self.diagonal).map(
            |(&(piece, dof), &at, flux, value, diagonal)| OutsideLoad {
                piece,
                at,
                axis: dof % link.components,
                force: -flux,
                size: flux.abs() + NOISE * (value * diagonal).abs(),
            },
        )
    }

    /// Gives the solver the solution that the pieces show, for the requests of its other fields.
    pub fn stand_by(&mut self, locals: &[LocalSystem]) {
        let present = Pair { values: self.values(locals), fluxes: self.fluxes.clone() };
        if max_abs(&present.values).is_finite() {
            self.outside_solver.link.stand_by(&present);
        }
    }

    /// Sets the loads for the solver's last answer. Where the model overrules a Dirichlet constraint of the solver, the
    /// model's value counts.
    pub fn follow(&mut self, locals: &[LocalSystem]) {
        let mut pair = self.outside_solver.pair.clone();
        self.outside_solver.held.iter().for_each(|&port| pair.values[port] = self.value(port, locals));
        self.setting.loads = self.outside_solver.loads(&pair);
    }

    pub fn apply(&self, locals: &mut [LocalSystem]) {
        for local in &mut locals[self.pieces.clone()] {
            local.extra_load.resize(local.values.len(), 0.0);
        }
        izip!(&self.seats, &self.setting.loads).for_each(|(&(piece, dof), &load)| locals[piece].extra_load[dof] = load);
        self.mortar.apply(&self.setting.multipliers, &mut locals[self.pieces.clone()]);
    }

    fn value(&self, port: usize, locals: &[LocalSystem]) -> f64 {
        locals[self.seats[port].0].values[self.seats[port].1]
    }

    /// The stand-in's values at the ports.
    pub fn values(&self, locals: &[LocalSystem]) -> Vec<f64> {
        (0..self.seats.len()).map(|port| self.value(port, locals)).collect()
    }

    pub fn state_size(&self) -> usize {
        2 * self.seats.len() + self.mortar.penalties.len()
    }

    /// The state of the iteration that the pieces' present solution gives.
    pub fn state(&self, locals: &[LocalSystem], time_level: TimeLevel) -> Result<Vec<f64>> {
        let multipliers = self.mortar.next(&locals[self.pieces.clone()], time_level)?;
        Ok(chain!(self.values(locals), self.setting.loads.iter().copied(), multipliers).collect())
    }

    /// Has the outside solver solve for a state of the iteration.
    pub fn ask(&mut self, state: &[f64], time_level: TimeLevel) -> Result<()> {
        let ((values, rest), count) = (state.split_at(self.seats.len()), self.seats.len());
        let solver = &mut self.outside_solver;
        let loads = if solver.explicit.is_some() { &self.setting.loads } else { rest };
        let fluxes = match solver.link.kind {
            Data::Values if solver.explicit.is_none() => Vec::new(),
            _ => izip!(solver.replica.apply_schur(values), loads).map(|(own, load)| own - load).collect(),
        };
        let wish = Pair { values: values.to_vec(), fluxes };
        solver.pair = if solver.explicit.is_some() { wish } else { solver.link.solve(&wish, time_level)? };
        self.setting.multipliers = rest[count..].to_vec();
        self.note_holds();
        Ok(())
    }

    /// How far the state that was `asked` is from the `answer` that it led to, in units of `u`. The entries for the
    /// loads give the difference between the solver's values and the asked ones.
    pub fn defect(&self, asked: &[f64], answer: &[f64]) -> Array1<f64> {
        let count = self.seats.len();
        let mut own = izip!(&self.outside_solver.pair.values, asked).map(|(value, asked)| value - asked).collect_vec();
        self.outside_solver.held.iter().for_each(|&port| own[port] = 0.0);
        let changes = izip!(answer, asked).map(|(answer, asked)| answer - asked);
        let slips =
            changes.clone().skip(2 * count).zip(&self.mortar.penalties).map(|(change, penalty)| change / penalty);
        chain!(changes.take(count), own, slips).collect()
    }

    /// The largest change of the values between two states.
    pub fn distance(&self, one: &[f64], other: &[f64]) -> f64 {
        distance(&one[..self.seats.len()], &other[..self.seats.len()])
    }

    /// The solver's values, and then its fluxes in the units of those.
    pub fn scaled_solution(&self) -> impl Iterator<Item = f64> {
        let Pair { values, fluxes } = &self.outside_solver.pair;
        values.iter().copied().chain(izip!(fluxes, &self.diagonal).map(|(flux, diagonal)| flux / diagonal))
    }

    pub fn magnitude(&self) -> f64 {
        max_abs(&self.scaled_solution().collect_vec())
    }

    /// Three sums of magnitudes: of the solver's fluxes, of their differences from the stand-in's, and of their
    /// round-off.
    pub fn traffic(&self, answer: &[f64]) -> [f64; 3] {
        let (values, fluxes) = (&answer[..self.seats.len()], &self.outside_solver.pair.fluxes);
        let mut gaps = izip!(
            self.outside_solver.loads(&Pair { values: values.to_vec(), fluxes: fluxes.clone() }),
            &self.setting.loads
        )
        .map(|(wanted, load)| (wanted - load).abs())
        .collect_vec();
        self.outside_solver.held.iter().for_each(|&port| gaps[port] = 0.0);
        let round_off = izip!(values, &self.diagonal).map(|(value, diagonal)| 1e-12 * (value * diagonal).abs());
        [fluxes.iter().map(|flux| flux.abs()).sum(), gaps.iter().sum(), round_off.sum()]
    }

    /// Puts the solver's field in place of the stand-in's, except at the ports.
    pub fn show(&mut self, field: &[f64], locals: &mut [LocalSystem]) {
        self.fluxes.clone_from(&self.outside_solver.pair.fluxes);
        let mut field = field.to_vec();
        for (port, &dof) in self.outside_solver.link.ports.dofs.iter().enumerate() {
            field.get_mut(dof).into_iter().for_each(|value| *value = self.value(port, locals));
        }
        self.set_values(locals, |number| field.get(number).copied());
    }

    pub fn set_values(&self, locals: &mut [LocalSystem], value: impl Fn(usize) -> Option<f64>) {
        for local in &mut locals[self.pieces.clone()] {
            let values = numbers(local).map(&value).collect_vec();
            izip!(&mut local.values, values).for_each(|(own, value)| *own = value.unwrap_or(*own));
        }
    }

    /// The solver's flux at each degree of freedom of one of the system's pieces.
    pub fn fluxes_in(&self, piece: usize, dofs: usize) -> Vec<f64> {
        let mut fluxes = vec![0.0; dofs];
        izip!(&self.seats, &self.fluxes)
            .filter(|(seat, _)| seat.0 == piece)
            .for_each(|(seat, &flux)| fluxes[seat.1] = flux);
        fluxes
    }

    /// Extrapolates the setting to a step that is `growth` times as long as the last. Without `growth`, the setting
    /// stays.
    pub fn presubstitute(&mut self, growth: Option<f64>) {
        if let (Some(growth), [_, before]) = (growth, &mut self.earlier[..]) {
            izip!(self.setting.numbers(), before.numbers()).for_each(|(now, before)| *now += growth * (*now - *before));
        } else if growth.is_none() {
            self.earlier.clear();
        }
    }

    /// Tells the solver that the step is accepted. Returns its state, if the run saves.
    pub fn prepare_step(&mut self) -> Result<Option<Vec<u8>>> {
        if self.outside_solver.link.place == 0 {
            self.outside_solver.link.accept()?;
        }
        self.accepted_state.is_some().then(|| self.outside_solver.link.state()).transpose()
    }

    /// Records the time step as accepted. Call it once all solvers have passed `prepare_step`.
    pub fn accept_step(&mut self, state: Option<Vec<u8>>) {
        self.earlier.insert(0, self.setting.clone());
        self.earlier.truncate(2);
        (self.accepted_fluxes, self.accepted_state) = (self.fluxes.clone(), state);
    }

    /// What a checkpoint keeps besides the solver's own state: its solves, its fit, its fluxes and its setting.
    pub fn memo(&self) -> Vec<f64> {
        let Setting { loads, held, multipliers } = &self.setting;
        let tally = [
            self.outside_solver.link.solves as f64,
            self.outside_solver.link.seconds,
            self.outside_solver.replica.factor,
        ];
        chain!(&tally, self.outside_solver.replica.leaks(), &self.fluxes, loads, held, multipliers).copied().collect()
    }

    /// Restores a `memo`, and tells whether it has the right length. `install` must follow. The multipliers are only a
    /// first guess, and their number differs between releases.
    pub fn recall(&mut self, memo: &[f64]) -> bool {
        let least = self.memo().len() - self.setting.multipliers.len();
        let fits = memo.len() == self.memo().len() || !self.setting.multipliers.is_empty() && memo.len() > least;
        if fits {
            (self.outside_solver.link.solves, self.outside_solver.link.seconds) = (memo[0] as usize, memo[1]);
            let (leaks, rest) = memo[3..].split_at(self.outside_solver.replica.leaks().len());
            self.outside_solver.replica.factor = memo[2];
            self.outside_solver.replica.set_leaks(leaks);
            izip!(chain!(&mut self.fluxes, self.setting.numbers()), rest).for_each(|(own, &kept)| *own = kept);
            (self.earlier, self.accepted_fluxes) = (vec![self.setting.clone()], self.fluxes.clone());
            self.outside_solver.explicit.iter_mut().for_each(|it| it.resume(&self.outside_solver.replica));
        }
        fits
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.earlier.clear();
        (self.outside_solver.link.solves, self.outside_solver.link.seconds) = (0, 0.0);
        self.accepted_state.clone_from(&self.outside_solver.first_state);
        self.outside_solver.explicit.iter_mut().for_each(|it| it.resume(&self.outside_solver.replica));
        self.outside_solver.first_state.as_ref().map_or(Ok(()), |state| self.outside_solver.link.restore(state))
    }

    /// Restores the setting and the fluxes of the last accepted step. The solver is rolled back when it is next asked.
    pub fn abandon_step(&mut self, locals: &mut [LocalSystem]) {
        self.setting = self.earlier.first().unwrap_or(&self.setting).clone();
        self.fluxes.clone_from(&self.accepted_fluxes);
        self.apply(locals);
    }
}

/// For each degree of freedom at a piece's own points, its number in the whole part.
fn numbers<'d>(local: &'d LocalSystem) -> impl Iterator<Item = usize> + 'd {
    let width = local.layout().components;
    local.layout().piece.nodes.iter().flat_map(move |&node| node as usize * width..(node as usize + 1) * width)
}
