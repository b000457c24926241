//! Parts that take several time steps within each global one.
//!
//! They read their neighbours' values along a straight line in time, and return the heat that crossed during the whole step.
//! The global system keeps a shadow of each, which takes the long step, so that it foresees most of that answer. What the
//! shadow gets wrong is a load on the neighbours' nodes, which Anderson's method finds.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::system::System;
use crate::agent::executive::monitor::NEGLIGIBLE;
use crate::agent::executive::{Step, Supervisor};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::max_abs;
use crate::mesh::point::rounded;
use crate::model::Scheme;
use crate::protocol::{Moment, Topic};
use crate::relax::Anderson;
use crate::solver::direct::{Direct, Term};

const MAX_ROUNDS: usize = 60;

/// Turns rates in the substeps into the one rate at which the global scheme adds up the same amount.
#[derive(Clone)]
struct Tally {
    in_last_substep: Array1<f64>,
    in_this_step: Array1<f64>,
    in_last_step: Array1<f64>,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self {
            in_last_substep: Array1::zeros(size),
            in_this_step: Array1::zeros(size),
            in_last_step: Array1::zeros(size),
        }
    }

    fn add(&mut self, substep: Moment, rate: &Array1<f64>) {
        // The scheme's own formula for a rate, solved for the amount.
        self.in_last_substep = (rate + &self.in_last_substep * substep.weights[1]) / substep.weights[0];
        self.in_this_step += &self.in_last_substep;
    }

    fn close(&mut self, step: Moment) -> Array1<f64> {
        let rate = &self.in_this_step * step.weights[0] - &self.in_last_step * step.weights[1];
        self.in_last_step.assign(&self.in_this_step);
        self.in_this_step.fill(0.0);
        rate
    }

    /// What `close` would give after these rates.
    fn foresee(&self, step: Moment, substeps: &[Moment], rate: impl Fn(usize) -> Array1<f64>) -> Array1<f64> {
        let mut tally = self.clone();
        substeps.iter().enumerate().for_each(|(index, &substep)| tally.add(substep, &rate(index)));
        tally.close(step)
    }
}

/// What has passed between one piece and its slow ghosts.
#[derive(Clone)]
struct Drawn {
    heat: Tally,
    values: Tally,
    /// The rate that the neighbours saw, less that of the last substep.
    in_transit: Array1<f64>,
}

/// The same, as a state that can be saved. Each vector has a number for each of the `ghosts`.
pub struct Account<'a> {
    pub ghosts: Vec<usize>,
    /// These add up over the pieces that hold a ghost.
    pub heat: Vec<&'a mut [f64]>,
    pub values: Vec<&'a mut [f64]>,
}

impl Drawn {
    /// Between two global steps, when nothing is `in_this_step`.
    fn account(&mut self, ghosts: Vec<usize>) -> Account<'_> {
        let Self { heat, values, in_transit } = self;
        let [heat, values] = [
            vec![&mut heat.in_last_substep, &mut heat.in_last_step, in_transit],
            vec![&mut values.in_last_substep, &mut values.in_last_step],
        ]
        .map(|arrays| arrays.into_iter().map(|array| array.as_slice_mut().expect("it is contiguous")).collect());
        Account { ghosts, heat, values }
    }
}

pub struct Substeps<'m> {
    pub system: System<'m>,
    count: usize,
    drawn: Vec<Drawn>,
    /// That of the last substep.
    pub moment: Moment,
}

/// The ghosts of subdomains that take the long step.
fn slow_ghosts(direct: &Direct) -> Vec<usize> {
    let layout = direct.layout();
    layout
        .tags()
        .filter(|&(_, subdomain, _)| !layout.model.subdomains[subdomain].has_substeps())
        .map(|tag| tag.0)
        .collect()
}

/// The rate at which the piece draws heat from each slow ghost.
fn draw(direct: &Direct, moment: Moment) -> Result<Array1<f64>> {
    let (equation, mut all) = (&direct.equation, vec![0.0; direct.values.len()]);
    let (ghosts, mut term) = (slow_ghosts(direct), Term::new(1, equation.nature().symmetry));
    for index in (direct.layout().mesh.cell_count()..equation.term_count()).take_while(|_| !ghosts.is_empty()) {
        equation.term(index, &direct.state(moment), &mut term)?;
        term.dofs.iter().enumerate().for_each(|(i, &dof)| all[dof as usize] += term.residual(i, &direct.values));
    }
    Ok(ghosts.into_iter().map(|ghost| all[ghost]).collect())
}

impl<'m> Substeps<'m> {
    pub fn new(system: System<'m>, count: usize) -> Self {
        let nothing = |direct: &Direct| {
            let size = slow_ghosts(direct).len();
            Drawn { heat: Tally::new(size), values: Tally::new(size), in_transit: Array1::zeros(size) }
        };
        Self { drawn: system.directs.iter().map(nothing).collect(), system, count, moment: Moment::default() }
    }

    /// An account for each of the system's pieces.
    pub fn accounts(&mut self) -> (&mut System<'m>, Vec<Account<'_>>) {
        let pieces = self.drawn.iter_mut().zip(&self.system.directs);
        let accounts = pieces.map(|(drawn, direct)| drawn.account(slow_ghosts(direct))).collect();
        (&mut self.system, accounts)
    }

    /// For each of a piece's nodes, what its slow neighbours' equations have beyond the piece's own terms.
    pub fn in_transit(&self, index: usize) -> Vec<f64> {
        let mut rates = vec![0.0; self.system.directs[index].values.len()];
        slow_ghosts(&self.system.directs[index])
            .into_iter()
            .zip(&self.drawn[index].in_transit)
            .for_each(|(ghost, &rate)| rates[ghost] = rate);
        rates
    }

    /// Takes one global step, which `global` has begun. On a failure, the substeps are taken back.
    pub async fn advance(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        global: &mut System<'m>,
        step: Step,
    ) -> Result<(), Agreed> {
        let saved = (
            self.system.directs.iter().map(|direct| (direct.values.clone(), direct.past.clone())).collect_vec(),
            self.drawn.clone(),
            self.moment,
        );
        let restore = |this: &mut Self| {
            this.system
                .directs
                .iter_mut()
                .zip(saved.0.clone())
                .for_each(|(direct, state)| (direct.values, direct.past) = state);
            (this.drawn, this.moment) = (saved.1.clone(), saved.2);
        };
        let outcome = self.iterate(bus, supervisor, global, step, restore).await;
        if outcome.is_err() {
            restore(self);
        }
        outcome
    }

    async fn iterate(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        global: &mut System<'m>,
        step: Step,
        restore: impl Fn(&mut Self),
    ) -> Result<(), Agreed> {
        let shadows = self
            .system
            .directs
            .iter()
            .map(|direct| global.position(direct.layout().piece.id).expect("each has a shadow"))
            .collect_vec();
        let ghosts = self.system.directs.iter().map(slow_ghosts).collect_vec();
        let places = || {
            shadows.iter().zip(&ghosts).flat_map(|(&shadow, ghosts)| ghosts.iter().map(move |&ghost| (shadow, ghost)))
        };
        for &shadow in &shadows {
            let direct = &mut global.directs[shadow];
            direct.extra_load.resize(direct.values.len(), 0.0);
        }
        let (mut anderson, mut last_values) = (Anderson::default(), None::<Array1<f64>>);
        for _ in 0..MAX_ROUNDS {
            global.settle(bus, supervisor, step.moment()).await?;
            let values: Array1<f64> = places().map(|(shadow, ghost)| global.directs[shadow].values[ghost]).collect();
            let largest = |vector: &Array1<f64>| max_abs(&vector.to_vec());
            let sizes =
                [last_values.as_ref().map_or(f64::INFINITY, |last| largest(&(&values - last))), largest(&values)];
            let tolerance = supervisor.model.solve.tolerance;
            let is_still = |sizes: Vec<[f64; 2]>| {
                let [change, size] = [0, 1].map(|which| sizes.iter().map(|of_rank| of_rank[which]).fold(0.0, f64::max));
                change <= tolerance * size.max(NEGLIGIBLE)
            };
            if bus.reduce(Topic::Substeps, sizes, is_still).await {
                for (direct, &shadow) in self.system.directs.iter().zip(&shadows) {
                    let own = direct.layout().mesh.points.len();
                    global.directs[shadow].values[..own].copy_from_slice(&direct.values[..own]);
                }
                return Ok(());
            }
            last_values = Some(values);

            restore(self);
            let seen = self
                .take_substeps(
                    bus,
                    supervisor,
                    &shadows.iter().map(|&shadow| &global.directs[shadow]).collect_vec(),
                    step,
                )
                .await?;
            let foreseen = bus
                .agree(Fault::collect(shadows.iter().map(|&shadow| draw(&global.directs[shadow], step.moment()))))
                .await?;
            let wanted = foreseen.into_iter().zip(seen).flat_map(|(foreseen, seen)| foreseen - seen).collect();
            let loads = anderson
                .next(bus, places().map(|(shadow, ghost)| global.directs[shadow].extra_load[ghost]).collect(), wanted)
                .await;
            places().zip(loads).for_each(|((shadow, ghost), load)| global.directs[shadow].extra_load[ghost] = load);
        }
        let time = rounded(step.end);
        let cause = format!(
            "the parts with `substeps` did not agree with their neighbours at t = {time}; use a shorter `time.step`"
        );
        bus.agree(Err(Fault::run(cause))).await
    }

    /// Returns, for each piece, the rate of drawing that the global scheme needs to account for all that was drawn.
    async fn take_substeps(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        shadows: &[&Direct<'m>],
        step: Step,
    ) -> Result<Vec<Array1<f64>>, Agreed> {
        let is_second_order = supervisor.model.time.as_ref().is_some_and(|time| time.scheme == Scheme::Bdf2);
        let (whole, substeps) = (step.moment(), step.divided(self.count, is_second_order));
        let left = |index: usize| (substeps.len() - 1 - index) as f64 / substeps.len() as f64;

        // The line ends at the neighbours' new values, and slopes so that it tallies to them too. A part that responds
        // at once then acts as it would without substeps; plain interpolation would make the scheme unstable.
        let of_slope = Tally::new(1).foresee(whole, &substeps, |index| Array1::from_elem(1, left(index)))[0];
        let line = |(shadow, drawn): (&&Direct, &Drawn)| {
            let ends: Array1<f64> = slow_ghosts(shadow).into_iter().map(|ghost| shadow.values[ghost]).collect();
            ((&ends - drawn.values.foresee(whole, &substeps, |_| ends.clone())) / of_slope, ends)
        };
        let lines = shadows.iter().zip(&self.drawn).map(line).collect_vec();

        for (index, &moment) in substeps.iter().enumerate() {
            for (direct, drawn, (slopes, ends)) in izip!(&mut self.system.directs, &mut self.drawn, &lines) {
                let values = ends + slopes * left(index);
                direct.begin_step();
                slow_ghosts(direct).into_iter().zip(&values).for_each(|(ghost, &value)| direct.values[ghost] = value);
                drawn.values.add(moment, &values);
            }
            self.moment = moment;
            self.system.settle(bus, supervisor, moment).await?;
            for (drawn, rate) in
                self.drawn.iter_mut().zip(self.system.each(bus, |_, direct| draw(direct, moment)).await?)
            {
                drawn.heat.add(moment, &rate);
                drawn.in_transit = -rate;
            }
        }
        let close = |drawn: &mut Drawn| {
            let seen = drawn.heat.close(whole);
            drawn.values.close(whole);
            drawn.in_transit += &seen;
            seen
        };
        Ok(self.drawn.iter_mut().map(close).collect())
    }
}
