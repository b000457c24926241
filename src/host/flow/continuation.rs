//! Finds a flow: that of a time step from the steps before it, and a steady one without any first guess.
//!
//! A steady flow is first sought from the creeping flow. Where Newton's method fails from there, the viscosity is raised until
//! it succeeds, and then lowered again step by step. That lowers the Reynolds and the Rayleigh number alike.

use ndarray::Array1;

use super::equations::Equations;
use super::newton::Effort;
use super::piece::Kind;
use crate::bus::Agreed;
use crate::fault::Blame;
use crate::host::trail::Trail;
use crate::linalg::max_abs;
use crate::model::{FluidLaw, Inflow};

/// The factor by which the viscosity is raised after each failure, and the most that it is raised in all.
const THICKENING: [f64; 2] = [10.0, 1e12];
/// The first, the largest and the least factor by which the viscosity is lowered in one step.
const THINNING: [f64; 3] = [4.0, 16.0, 1.1];
const MAX_STEPS: usize = 30;
const LEAST_STEP_TO_STATIC: f64 = 0.1;
/// The tolerance of the solutions on the way.
const ROUGH: f64 = 0.02;
/// Factors serve a time step whose weight is within this ratio of theirs.
const STEP_RATIO: f64 = 1.6;
/// New factors cost about this many iterations, in 2D and in 3D.
const RENEWAL: [usize; 2] = [10, 40];
/// A time step is solved to this share of the accuracy, unless a tolerance is stated.
const OF_ACCURACY: f64 = 1e-4;

impl Equations<'_, '_, '_> {
    /// Like `converge`, where a law that fails on the way only means that no solution is found.
    pub async fn attempt(&mut self, values: Array1<f64>, effort: Effort) -> Result<Option<Array1<f64>>, Agreed> {
        match self.converge(values, effort).await {
            Err(fault) if self.supervisor.observer.has_interrupted || fault.fault().blame == Blame::Input => Err(fault),
            outcome => Ok(outcome.ok().flatten()),
        }
    }

    pub fn full_effort(&self) -> Effort {
        Effort { tolerance: self.all.model.solve.tolerance, most_factorisations: 16, least_damping: 0.05 }
    }

    async fn adopt(&mut self, solution: &Array1<f64>) -> Result<(), Agreed> {
        self.take(solution).await?;
        let speeds =
            self.kinds.iter().zip(solution).filter(|it| *it.0 == Kind::Velocity).map(|it| *it.1).collect::<Vec<_>>();
        self.flow.top_speed = self.largest(vec![max_abs(&speeds).max(self.flow.top_speed)]).await[0];
        Ok(())
    }

    pub async fn step(&mut self) -> Result<(), Agreed> {
        let (time_level, solve) = (self.stage.time_level, self.all.model.solve);
        for &field in &self.flow.block.fields {
            self.all[field].locals.iter_mut().for_each(|local| local.values.clone_from(&local.past[0]));
        }
        let renewal = RENEWAL[self.supervisor.dim - 2];
        self.flow
            .factors
            .take_if(|it| it.waste > renewal || (it.weight / time_level.weights[0]).ln().abs() > STEP_RATIO.ln());
        let loose = solve.accuracy.filter(|_| !solve.is_tolerance_stated).map_or(0.0, |it| OF_ACCURACY * it);
        let effort = Effort { tolerance: solve.tolerance.max(loose), ..self.full_effort() };
        let (start, iterations) =
            (self.flow.load(self.bus, self.all, self.stage).await?, self.supervisor.work.iterations);
        self.find_mobility().await;
        if time_level.lengths[1] == 0.0 {
            self.flow.trail = Trail::default();
        }
        self.flow.trail.begin(time_level, start.to_vec());
        let mut found = None;
        if self.flow.trail.has_history() {
            let guess = self.flow.trail.predict(self.bus, time_level).await;
            found = self.attempt(guess.into(), Effort { most_factorisations: 4, ..effort }).await?;
        }
        if found.is_none() {
            found = self.converge(start, effort).await?;
        }
        let Some(solution) = found else { return self.fail(None).await };
        self.flow.trail.end(time_level, solution.to_vec());
        if let Some(factors) = &mut self.flow.factors {
            let taken = self.supervisor.work.iterations - iterations;
            factors.fewest = factors.fewest.min(taken);
            factors.waste += taken - factors.fewest;
        }
        self.adopt(&solution).await
    }

    pub async fn settle(&mut self) -> Result<(), Agreed> {
        let guess = self.flow.load(self.bus, self.all, self.stage).await?;
        // A law that does not hold at the first guess is the user's to mend.
        self.residual(&guess).await?;
        self.find_mobility().await;
        self.flow.factors.take_if(|_| !self.supervisor.is_nearby);
        let moving = self.kinds.iter().zip(&guess).filter(|it| *it.0 == Kind::Velocity && *it.1 != 0.0).count();
        let has_guess = self.bus.sum(moving as f64).await > 0.0;
        let known = if has_guess { self.attempt(guess.clone(), self.full_effort()).await? } else { None };
        let solution = match known {
            // A trial relies on the test on an earlier mesh, but buoyancy may set in only on a finer one.
            Some(solution) if self.supervisor.is_trial && (self.supervisor.is_nearby || !self.flow.is_buoyant) => {
                solution
            }
            Some(solution) if let Some(stable) = self.stabilise(solution.clone()).await? => stable,
            _ => self.find_anew(guess).await?,
        };
        self.adopt(&solution).await
    }

    /// Fluid that enters at a static pressure brings kinetic energy, which can feed a jet without end. So a flow that is buoyant
    /// or hard to find is first found for total pressures, and then continued to static ones.
    async fn find_anew(&mut self, guess: Array1<f64>) -> Result<Array1<f64>, Agreed> {
        let is_static = |law: &FluidLaw| matches!(law, FluidLaw::Pressure(_, Inflow::Developed));
        let has_static = self.all.model.boundaries.iter().flat_map(|it| &it.fluid).any(is_static);
        if has_static && !self.flow.enters_from_rest && !self.flow.is_buoyant {
            let rest = self.at_rest(guess.clone());
            if let Some((1.0, rough)) = self.continue_from(&rest).await?
                && let Some(found) = self.attempt(rough, self.full_effort()).await?
                && let Some(stable) = self.stabilise(found).await?
            {
                return Ok(stable);
            }
            self.flow.factors = None;
        }
        self.stage.from_rest = 1.0;
        let solution = self.find_from_rest(guess).await?;
        if has_static && !self.flow.enters_from_rest {
            if let Some(found) = self.continue_to_static_pressures(solution.clone()).await?
                && let Some(stable) = self.stabilise(found).await?
            {
                return Ok(stable);
            }
            (self.stage.from_rest, self.flow.enters_from_rest, self.flow.factors) = (1.0, true, None);
        }
        match self.stabilise(solution).await? {
            Some(stable) => Ok(stable),
            None => self.fail(None).await,
        }
    }

    async fn continue_to_static_pressures(&mut self, mut solution: Array1<f64>) -> Result<Option<Array1<f64>>, Agreed> {
        let (mut step, effort) = (1.0, Effort { most_factorisations: 6, least_damping: 0.3, ..self.full_effort() });
        while self.stage.from_rest > 0.0 && step >= LEAST_STEP_TO_STATIC {
            let reached = self.stage.from_rest;
            self.stage.from_rest = (reached - step).max(0.0);
            match self.attempt(solution.clone(), effort).await? {
                Some(found) => solution = found,
                None => (self.stage.from_rest, step, self.flow.factors) = (reached, 0.5 * step, None),
            }
        }
        Ok((self.stage.from_rest == 0.0).then_some(solution))
    }

    fn at_rest(&self, mut values: Array1<f64>) -> Array1<f64> {
        values
            .iter_mut()
            .zip(&self.kinds)
            .filter(|it| matches!(it.1, Kind::Velocity | Kind::Pressure))
            .for_each(|it| *it.0 = 0.0);
        values
    }

    /// The flow without inertia, in which the scalar fields are carried by the velocity of the `guess`.
    async fn creep(&mut self, guess: &Array1<f64>) -> Result<Array1<f64>, Agreed> {
        self.stage.convective = 0.0;
        let increment = async {
            let residual = self.residual(guess).await?;
            self.factor(&Array1::zeros(0)).await?;
            Ok(self.solve(&residual).await)
        };
        let increment: Result<_, Agreed> = increment.await;
        (self.stage.convective, self.flow.factors) = (1.0, None);
        Ok(increment? + guess)
    }

    /// The steady flow, from the scalar fields of a guess. Heat that only leaves with a buoyant flow has no creeping state to
    /// start from, so an open fluid that is driven by its fields is first followed in pseudo-time.
    async fn find_from_rest(&mut self, guess: Array1<f64>) -> Result<Array1<f64>, Agreed> {
        let rest = self.at_rest(guess);
        let is_vented = self.flow.is_buoyant && self.flow.bodies.iter().any(|body| body.is_open);
        if is_vented && let Some(found) = self.march(rest.clone(), None).await? {
            return Ok(found);
        }
        let Some((reached, solution)) = self.continue_from(&rest).await? else {
            self.take(&rest).await?;
            return self.fail(None).await;
        };
        let mut found = if reached == 1.0 { self.attempt(solution.clone(), self.full_effort()).await? } else { None };
        // The way may fold back just short of the end, where another branch takes over.
        if found.is_none() && reached < THINNING[0] {
            found = self.march(solution.clone(), None).await?;
        }
        match found {
            Some(found) => Ok(found),
            None => {
                self.take(&solution).await?;
                self.fail(Some(reached).filter(|&it| it > 1.0)).await
            }
        }
    }

    /// The least factor on the viscosity for which a flow is found, with a rough solution for it.
    async fn continue_from(&mut self, rest: &Array1<f64>) -> Result<Option<(f64, Array1<f64>)>, Agreed> {
        let rough = Effort { tolerance: ROUGH, most_factorisations: 8, least_damping: 0.1 };
        let mut solution = loop {
            let creeping = self.creep(rest).await?;
            if let Some(solution) = self.attempt(creeping, rough).await? {
                break solution;
            }
            self.stage.viscous *= THICKENING[0];
            if self.stage.viscous > THICKENING[1] {
                self.stage.viscous = 1.0;
                return Ok(None);
            }
        };
        let [mut ratio, most, least] = THINNING;
        for _ in 0..MAX_STEPS {
            let (reached, steps) = (self.stage.viscous, self.steps);
            if reached == 1.0 || ratio < least {
                break;
            }
            (self.stage.viscous, self.flow.factors) = ((reached / ratio).max(1.0), None);
            match self.attempt(solution.clone(), Effort { least_damping: 0.3, ..rough }).await? {
                Some(found) if self.steps - steps <= 2 => (solution, ratio) = (found, (ratio * ratio).min(most)),
                Some(found) => solution = found,
                None => (self.stage.viscous, ratio) = (reached, (reached / self.stage.viscous).sqrt()),
            }
        }
        Ok(Some((std::mem::replace(&mut self.stage.viscous, 1.0), solution)))
    }
}
