//! Parts that take several time steps within each global one.
//!
//! These parts interpolate their neighbours' values linearly in time, and return the heat that crossed during the whole
//! step. The global system keeps a shadow of each part: a copy that takes the long step, and so predicts most of that
//! heat. The shadow's error is a load on the neighbours' nodes, which Anderson's method finds.

use std::ops::ControlFlow;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::nonlinear::{BlockEquations, Members};
use super::system::System;
use crate::agent::Supervisor;
use crate::agent::executive::monitor::NEGLIGIBLE;
use crate::agent::subcycling::{Cycle, Tally};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::max_abs;
use crate::local::LocalSystem;
use crate::mesh::point::rounded;
use crate::physics::Term;
use crate::protocol::{TimeLevel, Topic};
use crate::solve::{Anderson, FixedPoint, Image, find_fixed_point};

const MAX_ROUNDS: usize = 60;

/// The heat and the values that have passed between one piece and its `slow_ghosts`.
#[derive(Clone)]
struct Drawn {
    heat: Tally,
    values: Tally,
    /// The heat rate that the neighbours saw, less that of the last substep.
    in_transit: Array1<f64>,
}

/// A view of `Drawn` as a state that can be saved. Each vector has a number for each of the `ghosts`.
pub struct Account<'a> {
    pub ghosts: Vec<usize>,
    /// The heat drawn, which adds up over the pieces that have a ghost.
    pub heat: Vec<&'a mut [f64]>,
    pub values: Vec<&'a mut [f64]>,
}

impl Drawn {
    /// Call this between two global steps, when the tallies have nothing `in_this_step`.
    fn account(&mut self, ghosts: Vec<usize>) -> Account<'_> {
        let in_transit = self.in_transit.as_slice_mut().expect("it is contiguous");
        let heat = self.heat.memory().into_iter().chain([in_transit]).collect();
        Account { ghosts, heat, values: self.values.memory().into() }
    }
}

pub struct Substeps<'m> {
    pub system: System<'m>,
    count: usize,
    drawn: Vec<Drawn>,
    /// The time level of the last substep.
    pub time_level: TimeLevel,
    start: Start,
}

/// The state with which the global step has begun.
#[derive(Clone, Default)]
pub struct Start {
    /// Each piece's present and past values.
    pieces: Vec<(Vec<f64>, [Vec<f64>; 3])>,
    drawn: Vec<Drawn>,
    time_level: TimeLevel,
}

/// The ghosts of subdomains that take the long step.
fn slow_ghosts(local: &LocalSystem) -> Vec<usize> {
    let layout = local.layout();
    layout
        .shared_nodes()
        .filter(|&(_, subdomain, _)| !layout.model.subdomains[subdomain].has_substeps())
        .map(|shared_node| shared_node.0)
        .collect()
}

/// The rate at which the piece draws heat from each slow ghost.
fn draw(local: &LocalSystem, time_level: TimeLevel) -> Result<Array1<f64>> {
    let (equation, mut all) = (&local.equation, vec![0.0; local.values.len()]);
    let (ghosts, mut term) = (slow_ghosts(local), Term::new(1, equation.properties().symmetry));
    for index in (local.layout().mesh.cell_count()..equation.term_count()).take_while(|_| !ghosts.is_empty()) {
        equation.term(index, &local.state(time_level), &mut term)?;
        term.dofs.iter().enumerate().for_each(|(i, &dof)| all[dof as usize] += term.residual(i, &local.values));
    }
    Ok(ghosts.into_iter().map(|ghost| all[ghost]).collect())
}

impl<'m> Substeps<'m> {
    pub fn new(system: System<'m>, count: usize) -> Self {
        let nothing = |local: &LocalSystem| {
            let size = slow_ghosts(local).len();
            Drawn { heat: Tally::new(size), values: Tally::new(size), in_transit: Array1::zeros(size) }
        };
        let drawn = system.locals.iter().map(nothing).collect();
        Self { drawn, system, count, time_level: TimeLevel::default(), start: Start::default() }
    }

    /// An account for each of the system's pieces.
    pub fn accounts(&mut self) -> (&mut System<'m>, Vec<Account<'_>>) {
        let pieces = self.drawn.iter_mut().zip(&self.system.locals);
        let accounts = pieces.map(|(drawn, local)| drawn.account(slow_ghosts(local))).collect();
        (&mut self.system, accounts)
    }

    /// For each of a piece's nodes, the heat rate that its slow neighbours' equations have beyond the piece's own
    /// terms.
    pub fn in_transit(&self, index: usize) -> Vec<f64> {
        let mut rates = vec![0.0; self.system.locals[index].values.len()];
        slow_ghosts(&self.system.locals[index])
            .into_iter()
            .zip(&self.drawn[index].in_transit)
            .for_each(|(ghost, &rate)| rates[ghost] = rate);
        rates
    }

    pub fn present(&self) -> Start {
        let pieces = self.system.locals.iter().map(|local| (local.values.clone(), local.past.clone())).collect();
        Start { pieces, drawn: self.drawn.clone(), time_level: self.time_level }
    }

    pub fn begin_step(&mut self) {
        self.start = self.present();
    }

    /// Undoes the substeps of this global step.
    pub fn take_back(&mut self) {
        self.go_back_to(self.start.clone());
    }

    pub fn go_back_to(&mut self, start: Start) {
        let pieces;
        Start { pieces, drawn: self.drawn, time_level: self.time_level } = start;
        izip!(&mut self.system.locals, pieces).for_each(|(local, start)| (local.values, local.past) = start);
    }

    /// Takes the global step, from its beginning however often it is called.
    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        global: &mut System<'m>,
        step: TimeLevel,
    ) -> Result<(), Agreed> {
        let shadows = self
            .system
            .locals
            .iter()
            .map(|local| global.position(local.layout().piece.id).expect("each has a shadow"))
            .collect_vec();
        let ghosts = self.system.locals.iter().map(slow_ghosts);
        let places =
            shadows.iter().zip(ghosts).flat_map(|(&shadow, ghosts)| ghosts.into_iter().map(move |it| (shadow, it)));
        let places = places.collect_vec();
        for &shadow in &shadows {
            let local = &mut global.locals[shadow];
            local.extra_load.resize(local.values.len(), 0.0);
        }
        let loads = places.iter().map(|&(shadow, ghost)| global.locals[shadow].extra_load[ghost]).collect();
        let mut rounds =
            Rounds { bus, supervisor, substeps: self, global, step, shadows, places, last_values: None, count: 0 };
        find_fixed_point(bus, &mut rounds, &mut Anderson::default(), loads).await
    }

    /// Takes all substeps of the global `step`. Returns, for each piece, the heat rate that the global scheme needs to
    /// account for all the heat drawn.
    async fn take_substeps(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        shadows: &[&LocalSystem<'m>],
        step: TimeLevel,
    ) -> Result<Vec<Array1<f64>>, Agreed> {
        let scheme = supervisor.model.time.as_ref().expect("substeps need time").scheme;
        let cycle = Cycle::new(step, self.count, scheme);
        let line = |(shadow, drawn): (&&LocalSystem, &Drawn)| {
            cycle.line(&drawn.values, slow_ghosts(shadow).into_iter().map(|ghost| shadow.values[ghost]).collect())
        };
        let lines = shadows.iter().zip(&self.drawn).map(line).collect_vec();
        for (index, &time_level) in cycle.substeps.iter().enumerate() {
            for (local, drawn, line) in izip!(&mut self.system.locals, &mut self.drawn, &lines) {
                let values = line(index);
                local.begin_step();
                slow_ghosts(local).into_iter().zip(&values).for_each(|(ghost, &value)| local.values[ghost] = value);
                drawn.values.add(time_level, &values);
            }
            self.time_level = time_level;
            BlockEquations::new(bus, supervisor, Members::One(&mut self.system), time_level).solve().await?;
            for (drawn, rate) in
                self.drawn.iter_mut().zip(self.system.each(bus, |_, local| draw(local, time_level)).await?)
            {
                drawn.heat.add(time_level, &rate);
                drawn.in_transit = -rate;
            }
        }
        let close = |drawn: &mut Drawn| {
            let seen = drawn.heat.close(step);
            drawn.values.close(step);
            drawn.in_transit += &seen;
            seen
        };
        Ok(self.drawn.iter_mut().map(close).collect())
    }
}

/// The fixed-point iteration on the loads that correct the shadows' errors.
struct Rounds<'a, 's, 'm> {
    bus: &'a Bus<'a>,
    supervisor: &'a mut Supervisor<'s>,
    substeps: &'a mut Substeps<'m>,
    global: &'a mut System<'m>,
    step: TimeLevel,
    /// For each piece that takes substeps, its place in the global system.
    shadows: Vec<usize>,
    /// For each load, its shadow and its ghost there.
    places: Vec<(usize, usize)>,
    /// The ghosts' values in the previous round.
    last_values: Option<Array1<f64>>,
    count: usize,
}

impl Rounds<'_, '_, '_> {
    /// Whether the ghosts' values have stopped changing.
    async fn is_still(&mut self) -> bool {
        let values: Array1<f64> =
            self.places.iter().map(|&(shadow, ghost)| self.global.locals[shadow].values[ghost]).collect();
        let largest = |vector: &Array1<f64>| max_abs(&vector.to_vec());
        let sizes =
            [self.last_values.as_ref().map_or(f64::INFINITY, |last| largest(&(&values - last))), largest(&values)];
        let tolerance = self.supervisor.model.solve.tolerance / self.supervisor.margin().sqrt();
        let is_still = |sizes: Vec<[f64; 2]>| {
            let [change, size] = [0, 1].map(|which| sizes.iter().map(|of_rank| of_rank[which]).fold(0.0, f64::max));
            change <= tolerance * size.max(NEGLIGIBLE)
        };
        self.last_values = Some(values);
        self.bus.reduce(Topic::Substeps, sizes, is_still).await
    }
}

impl FixedPoint for Rounds<'_, '_, '_> {
    type Ending = ();

    async fn evaluate(&mut self, loads: &mut Array1<f64>, _: &mut Anderson) -> Result<ControlFlow<(), Image>, Agreed> {
        let (bus, step) = (self.bus, self.step);
        izip!(&self.places, &*loads)
            .for_each(|(&(shadow, ghost), &load)| self.global.locals[shadow].extra_load[ghost] = load);
        BlockEquations::new(bus, self.supervisor, Members::One(self.global), step).solve().await?;
        if self.is_still().await {
            for (local, &shadow) in self.substeps.system.locals.iter().zip(&self.shadows) {
                let own = local.layout().mesh.points.len();
                self.global.locals[shadow].values[..own].copy_from_slice(&local.values[..own]);
            }
            return Ok(ControlFlow::Break(()));
        }
        self.substeps.take_back();
        let shadows = self.shadows.iter().map(|&shadow| &self.global.locals[shadow]).collect_vec();
        let seen = self.substeps.take_substeps(bus, self.supervisor, &shadows, step).await?;
        let presubstituted = bus.agree(Fault::collect(shadows.iter().map(|shadow| draw(shadow, step)))).await?;
        let answer: Array1<f64> =
            presubstituted.into_iter().zip(seen).flat_map(|(presubstituted, seen)| presubstituted - seen).collect();
        Ok(ControlFlow::Continue(Image { defect: &answer - &*loads, answer }))
    }

    async fn advance(&mut self, _: &Array1<f64>, next: Array1<f64>) -> Result<ControlFlow<(), Array1<f64>>, Agreed> {
        self.count += 1;
        if self.count < MAX_ROUNDS {
            return Ok(ControlFlow::Continue(next));
        }
        let time = rounded(self.step.time);
        let cause = format!(
            "the parts with `substeps` did not agree with their neighbours at t = {time}; use a shorter `time.step`"
        );
        self.bus.agree(Err(Fault::run(cause))).await
    }
}
