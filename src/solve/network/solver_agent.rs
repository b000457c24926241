//! The solver agent of one piece: figure 10 of the SciAgents paper.
//!
//! It solves when a relaxer has given it new data, and keeps the old data of the others. New coarse values cost no
//! solve, since it has kept its answer to each coarse mode.

use std::ops::Range;

use itertools::{Itertools, izip};
use ndarray::{Axis, s};

use super::port::{Link, Port};
use super::response::Response;
use crate::protocol::{Note, Remark};
use crate::solve::formula::{Condition, Vector};
use crate::solve::small::Matrix;

/// An agent's modes are the relaxed ones of each port, and then the coarse ones of each.
pub struct SolverAgent {
    pub ports: Vec<Port>,
    /// Each port's range of relaxed modes, and below, of coarse modes.
    relaxed: Vec<Range<usize>>,
    coarse: Vec<Range<usize>>,
    matrix: Matrix,
    response: Response,
    echo: Response,
    /// The values and the fluxes that each coarse mode causes.
    coarse_answers: [Matrix; 2],
    state: State,
    pub solves: usize,
}

#[derive(Default)]
struct State {
    load: Vector,
    data: Vector,
    /// For each port, the serial number of its data.
    serials: Vec<u32>,
    pulls: Vec<(usize, Vector)>,
    /// The values and the fluxes while the coarse modes are zero.
    answers: [Vector; 2],
    coarse: Vector,
    has_new_data: bool,
    has_new_answers: bool,
}

fn ranges(start: usize, sizes: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    sizes.scan(start, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect()
}

impl SolverAgent {
    /// `nodal` is the piece's Schur complement. Returns none if the piece floats under the conditions of its ports.
    pub fn new(nodal: &Matrix, ports: Vec<Port>) -> Option<Self> {
        let (size, first_coarse) = (nodal.nrows(), ports.iter().map(Port::relaxed).sum());
        let relaxed = ranges(0, ports.iter().map(Port::relaxed));
        let coarse = ranges(first_coarse, ports.iter().map(|port| port.rows.len() - port.relaxed()));
        let to_modes = |nodal: &Matrix| {
            let mut product = Matrix::zeros((size, size));
            for (port, relaxed, coarse) in izip!(&ports, &relaxed, &coarse) {
                let rows = port.basis.t().dot(&nodal.select(Axis(0), &port.rows));
                let modes = relaxed.clone().chain(coarse.clone());
                modes.zip(rows.rows()).for_each(|(mode, row)| product.column_mut(mode).assign(&row));
            }
            product
        };
        let matrix = to_modes(&to_modes(nodal));
        let freed = |impedance: fn(&Link) -> Option<Matrix>| {
            let of_port =
                |(port, range): (&Port, &Range<usize>)| Some((range.clone(), impedance(port.link.as_ref()?)?));
            Response::new(&matrix, &ports.iter().zip(&relaxed).filter_map(of_port).collect_vec())
        };
        let response = freed(|link| match &link.condition {
            Condition::Value => None,
            Condition::Robin(impedance) => Some(impedance.clone()),
        })?;
        let echo = freed(|link| link.padding.as_ref().map(Matrix::from_diag))?;

        let mut values = Matrix::zeros((size, size - first_coarse));
        for (mode, mut column) in (first_coarse..).zip(values.columns_mut()) {
            column.assign(&response.solve(&-&matrix.column(mode)));
            column[mode] = 1.0;
        }
        let (coarse_answers, state) = ([values.clone(), matrix.dot(&values)], State::default());
        Some(Self { ports, relaxed, coarse, matrix, response, echo, coarse_answers, state, solves: 0 })
    }

    fn first_coarse(&self) -> usize {
        self.relaxed.last().map_or(0, |range| range.end)
    }

    pub fn coarse_matrix(&self) -> ndarray::ArrayView2<'_, f64> {
        self.coarse_answers[1].slice(s![self.first_coarse().., ..])
    }

    /// Starts a pass for the change that cancels `residual`. The piece's share of the residual is its load.
    pub fn begin(&mut self, residual: &[f64]) {
        let (size, residual) = (residual.len(), ndarray::aview1(residual));
        let mut load = Vector::zeros(size);
        for (port, relaxed, coarse) in izip!(&self.ports, &self.relaxed, &self.coarse) {
            let whole = port.basis.t().dot(&residual.select(Axis(0), &port.rows));
            if let Some(link) = &port.link {
                load.slice_mut(s![relaxed.clone()]).assign(&(&whole.slice(s![..relaxed.len()]) * &link.shares));
            }
            if port.side == 0 {
                load.slice_mut(s![coarse.clone()]).assign(&whole.slice(s![relaxed.len()..]));
            }
        }
        let (data, coarse) = (Vector::zeros(size), Vector::zeros(size - self.first_coarse()));
        let serials = vec![0; self.ports.len()];
        self.state = State { load, data, serials, coarse, has_new_data: true, ..State::default() };
    }

    pub fn take_data(&mut self, port: usize, serial: u32, data: &Vector) {
        self.state.data.slice_mut(s![self.relaxed[port].clone()]).assign(data);
        (self.state.serials[port], self.state.has_new_data) = (serial, true);
    }

    pub fn take_pull(&mut self, port: usize, flux: Vector) {
        self.state.pulls.push((port, flux));
    }

    pub fn take_coarse(&mut self, coarse: Vector) {
        self.state.has_new_answers |= coarse != self.state.coarse;
        self.state.coarse = coarse;
    }

    pub fn has_work(&self) -> bool {
        self.state.has_new_data || self.state.has_new_answers || self.is_pulled()
    }

    pub fn is_pulled(&self) -> bool {
        !self.state.pulls.is_empty()
    }

    /// Solves if there are new data, and tells whether there were.
    pub fn solve(&mut self) -> bool {
        if !std::mem::take(&mut self.state.has_new_data) {
            return false;
        }
        let State { load, data, .. } = &self.state;
        let mut held = Vector::zeros(data.len());
        for (_, range, _) in self.links().filter(|(_, _, link)| matches!(link.condition, Condition::Value)) {
            held.slice_mut(s![range.clone()]).assign(&data.slice(s![range]));
        }
        let values = self.response.solve(&(load + data - self.matrix.dot(&held))) + held;
        let fluxes = self.matrix.dot(&values) - load;
        (self.state.answers, self.state.has_new_answers) = ([values, fluxes], true);
        self.solves += 1;
        true
    }

    pub fn coarse_load(&self) -> Vector {
        -&self.state.answers[1].slice(s![self.first_coarse()..])
    }

    /// The answers to all the piece's relaxers, the suspended ones too, if the solution has moved. Each note comes with
    /// its rank.
    pub fn answer(&mut self) -> Vec<(usize, Note)> {
        if !std::mem::take(&mut self.state.has_new_answers) {
            return Vec::new();
        }
        let State { answers, coarse, data, serials, .. } = &self.state;
        let [values, fluxes] = [0, 1].map(|kind| self.coarse_answers[kind].dot(coarse) + &answers[kind]);
        let answer = |(port, range, link): (usize, Range<usize>, &Link)| {
            let values = values.slice(s![range.clone()]).to_owned();
            let fluxes = match &link.condition {
                Condition::Value => fluxes.slice(s![range]).to_owned(),
                // The Robin condition gives the flux with digits that a good conductor's product with the matrix loses.
                Condition::Robin(impedance) => &data.slice(s![range]) - impedance.dot(&values),
            };
            self.note(port, Remark::Answer { serial: serials[port], values, fluxes })
        };
        self.links().map(answer).collect()
    }

    /// The second solve: one without sources, under all the fluxes that relaxers have sent, with the coarse modes
    /// constrained.
    pub fn echo(&mut self) -> Vec<(usize, Note)> {
        let pulls = std::mem::take(&mut self.state.pulls);
        if pulls.is_empty() {
            return Vec::new();
        }
        let mut loads = Vector::zeros(self.matrix.nrows());
        pulls.iter().for_each(|(port, flux)| loads.slice_mut(s![self.relaxed[*port].clone()]).assign(flux));
        let values = self.echo.solve(&loads);
        self.solves += 1;
        let echo = |port: usize| Remark::Echo(values.slice(s![self.relaxed[port].clone()]).to_owned());
        pulls.iter().map(|&(port, _)| self.note(port, echo(port))).collect()
    }

    /// The change at the nodes of the ports whose first sharer this piece is, given the change of each port's relaxed
    /// modes.
    pub fn change(&self, relaxed: impl Fn(&Port) -> Vector) -> Vec<f64> {
        let (mut change, first) = (vec![0.0; self.matrix.nrows()], self.first_coarse());
        for (port, range) in self.ports.iter().zip(&self.coarse).filter(|(port, _)| port.side == 0) {
            let coarse = range.clone().map(|mode| self.state.coarse[mode - first]);
            let modes: Vector = relaxed(port).into_iter().chain(coarse).collect();
            port.rows.iter().zip(port.basis.dot(&modes)).for_each(|(&row, value)| change[row] = value);
        }
        change
    }

    /// The change at all the piece's shared nodes, by its own last solve.
    pub fn own_change(&self) -> Vector {
        let modes = self.coarse_answers[0].dot(&self.state.coarse) + &self.state.answers[0];
        let mut change = Vector::zeros(modes.len());
        for (port, relaxed, coarse) in izip!(&self.ports, &self.relaxed, &self.coarse) {
            let own: Vector = relaxed.clone().chain(coarse.clone()).map(|mode| modes[mode]).collect();
            port.rows.iter().zip(port.basis.dot(&own)).for_each(|(&row, value)| change[row] = value);
        }
        change
    }

    fn links(&self) -> impl Iterator<Item = (usize, Range<usize>, &Link)> {
        let ports = self.ports.iter().zip(&self.relaxed).enumerate();
        ports.filter_map(|(index, (port, range))| Some((index, range.clone(), port.link.as_ref()?)))
    }

    fn note(&self, port: usize, remark: Remark) -> (usize, Note) {
        let Port { name, side, link, .. } = &self.ports[port];
        (link.as_ref().expect("only relaxers ask").rank, Note { face: *name, side: *side, remark })
    }
}
