//! Newton's method with a line search, and pseudo-transient continuation for where that gets stuck.

use ndarray::Array1;

use super::line_search::{Trial, backtrack};
use crate::bus::Agreed;
use crate::physics::Jacobian;

const MAX_STEPS: usize = 60;
const MAX_HALVINGS: usize = 40;
const CYCLE_HALVINGS: usize = 4;
/// A step that is cut to less than this part is a setback, and this many setbacks end the search.
const SETBACK: f64 = 0.01;
const MAX_SETBACKS: usize = 6;
/// A step this small is taken whole, since the residual then changes mostly by round-off.
const SAFE_CHANGE: f64 = 1e-4;
/// After a step this small, its Jacobian is likely to serve for the rest.
const SMALL_CHANGE: f64 = 0.03;

const MAX_PSEUDO_STEPS: usize = 250;
/// A field that grows by this factor, while the steps in pseudo-time do not, has no steady state.
const RUNAWAY: f64 = 1e4;
/// The damping of the first step in pseudo-time, that below which Newton's method takes over, and that at which the
/// continuation gives up.
const DAMPINGS: [f64; 3] = [10.0, 1e-10, 1e14];

/// A system of equations over all ranks. Every rank gets the same answers.
pub trait Nonlinear {
    /// This rank's part of the iterate.
    fn values(&self) -> Array1<f64>;

    fn set_values(&mut self, values: &Array1<f64>);

    /// Shortens the step from `start` to the iterate at the nodes where it is sure to overshoot. Tells whether there
    /// are any.
    async fn limit_step(&mut self, start: &Array1<f64>) -> bool;

    /// Whether the step from `start` is within the tolerance of each field's largest value, in a problem that may leave it
    /// at that.
    async fn is_negligible(&self, start: &Array1<f64>) -> bool;

    /// The largest magnitude of each field of the iterate, by which a runaway is told.
    async fn magnitudes(&self) -> Vec<f64>;

    /// Evaluates the equations at the iterate. Fails if some law does not hold there.
    async fn linearise(&mut self, jacobian: Jacobian) -> Result<(), Agreed>;

    /// Moves the iterate from `start` to the solution of the linearised equations, and returns the relative change.
    /// `damping` is the diffusion time of the model over the length of a step in pseudo-time, or zero.
    async fn step(&mut self, start: &Array1<f64>, damping: f64) -> Result<f64, Agreed>;

    /// Tries to go on to the solution without another linearisation, and tells whether that has worked. If not, the
    /// iterate is as it was.
    async fn finish_cheaply(&mut self) -> Result<bool, Agreed>;

    /// The norm of the residual at the last linearisation, over that at the start of the last step.
    async fn residual_ratio(&mut self) -> f64;
}

pub enum Outcome {
    Converged,
    /// Newton's method has given up, with the last fault of a law if there was one. The iterate is the last that was
    /// accepted.
    Stuck(Option<Agreed>),
    /// In pseudo-time, the field with this index grows without bound.
    Runaway(usize),
}

#[derive(Clone, Copy)]
pub struct Newton {
    pub tolerance: f64,
    /// The Jacobian of the first step.
    pub jacobian: Jacobian,
    /// Whether Picard's Jacobian differs from Newton's.
    pub has_picard: bool,
}

impl Newton {
    pub async fn solve(self, problem: &mut impl Nonlinear) -> Result<Outcome, Agreed> {
        let (mut jacobian, mut last_whole_change, mut setbacks) = (self.jacobian, f64::NAN, 0);
        let (mut last_change, mut may_finish) = (f64::NAN, true);
        problem.linearise(jacobian).await?;
        for step in 1.. {
            let start = problem.values();
            let change = problem.step(&start, 0.0).await?;
            let contraction = change / last_whole_change;
            if change <= self.tolerance || (contraction < 0.5 && 6.0 * contraction * change <= self.tolerance) {
                return Ok(Outcome::Converged);
            }

            if jacobian == Jacobian::Newton
                && change < SMALL_CHANGE
                && std::mem::take(&mut may_finish)
                && problem.finish_cheaply().await?
            {
                return Ok(Outcome::Converged);
            }

            let must_descend = jacobian == Jacobian::Newton && change >= SAFE_CHANGE;
            // Small steps that do not shrink go round a kink or a root, unless they are round-off.
            let is_cycling = change > 0.5 * last_change;
            if is_cycling && problem.is_negligible(&start).await {
                return Ok(Outcome::Converged);
            }
            let halvings = if must_descend { MAX_HALVINGS } else { usize::from(is_cycling) * CYCLE_HALVINGS };
            let (mut obstacle, end) = (None, problem.values());
            last_change = change;
            let attempt = async |part: f64| {
                if part < 1.0 {
                    problem.set_values(&((&end - &start) * part + &start));
                }
                // Nodes that stop at a kink raise the residual, and yet are on their way.
                let is_limited = problem.limit_step(&start).await && step < MAX_STEPS / 2;
                match problem.linearise(Jacobian::Newton).await {
                    Err(fault) => obstacle = Some(fault),
                    Ok(())
                        if is_limited
                            || part <= 0.5_f64.powi(halvings as i32)
                            || problem.residual_ratio().await <= 1.0 - 1e-4 * part =>
                    {
                        return Trial::Accept(());
                    }
                    Ok(()) => {}
                }
                Trial::Shorten(0.5)
            };
            let part = backtrack(MAX_HALVINGS, attempt).await.map_or(0.0, |accepted| accepted.0);
            last_whole_change = if part == 1.0 && jacobian == Jacobian::Newton { change } else { f64::NAN };
            setbacks += usize::from(part < SETBACK);
            if part == 0.0 || setbacks == MAX_SETBACKS || step == MAX_STEPS {
                problem.set_values(&start);
                return Ok(Outcome::Stuck(obstacle));
            }
            // Picard's method is slow, but goes on where Newton's direction is of no use.
            let falls_back = part < SETBACK && self.has_picard && jacobian == Jacobian::Newton;
            jacobian = if falls_back { Jacobian::Picard } else { Jacobian::Newton };
            if falls_back {
                problem.linearise(jacobian).await?;
            }
        }
        unreachable!("the last step returns")
    }

    /// Follows the equations in pseudo-time, by backward Euler steps of one linearisation each, which grow for as long
    /// as that linearisation holds. It passes ignition, where the residual must rise before it can fall. `is_fatal`
    /// tells a failure that no shorter step mends.
    pub async fn continue_in_pseudo_time<P: Nonlinear>(
        self,
        problem: &mut P,
        is_fatal: impl Fn(&P) -> bool,
    ) -> Result<Outcome, Agreed> {
        let [mut damping, least, most] = DAMPINGS;
        problem.linearise(Jacobian::Newton).await?;
        let mut runaway = RunawayTest::default();
        for _ in 0..MAX_PSEUDO_STEPS {
            let start = problem.values();
            let attempt = async {
                let change = problem.step(&start, damping).await?;
                problem.linearise(Jacobian::Newton).await?;
                Ok(if change < 1e-3 * SAFE_CHANGE { 0.0 } else { problem.residual_ratio().await })
            };
            match attempt.await {
                Err(fault) if is_fatal(problem) => return Err(fault),
                Ok(ratio) if ratio <= 0.5 => {
                    if let Some(field) = runaway.note(damping, problem.magnitudes().await) {
                        return Ok(Outcome::Runaway(field));
                    }
                    damping /= (0.25 / ratio).sqrt().clamp(0.8, 10.0);
                }
                _ => {
                    damping *= 4.0;
                    problem.set_values(&start);
                    problem.linearise(Jacobian::Newton).await?;
                }
            }
            if damping < least {
                return Self { jacobian: Jacobian::Newton, ..self }.solve(problem).await;
            }
            if damping > most {
                break;
            }
        }
        Ok(Outcome::Stuck(None))
    }
}

/// On the way to a steady state the steps in pseudo-time lengthen. In a runaway, its rate of growth bounds them.
#[derive(Default)]
struct RunawayTest {
    /// The damping and the fields' magnitudes when the steps last became much longer.
    reference: Option<(f64, Vec<f64>)>,
}

impl RunawayTest {
    /// Takes an accepted step, and returns the field that runs away, if one does.
    fn note(&mut self, damping: f64, sizes: Vec<f64>) -> Option<usize> {
        match &self.reference {
            Some((before, then)) if damping > 0.25 * before && !then.contains(&0.0) => {
                sizes.iter().zip(then).position(|(now, then)| *now > RUNAWAY * then)
            }
            _ => {
                self.reference = Some((damping, sizes));
                None
            }
        }
    }
}
