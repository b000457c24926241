//! An outside solver during a run. If it is nonlinear, its stand-in is refitted whenever its slopes have changed much.

use itertools::{Itertools, izip};

use super::connection::{solver_of, title};
use super::explicit::Explicit;
use super::link::Link;
use super::pair::Pair;
use super::prober::Prober;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::model::{Coupling, Program};
use crate::protocol::TimeLevel;

/// No new fit is worth its solves unless the values have moved by the fraction `MOVED` of their size, and the solver
/// has become `DRIFT` times stiffer or softer than its stand-in.
const MOVED: f64 = 0.05;
const DRIFT: f64 = 2.0;
/// Two works that agree to this fraction are the same.
const RECIPROCAL: f64 = 1e-3;
/// A steady participant's second window may change its fluxes by this fraction of them, and by that of its values.
const UNSTEADY: [f64; 2] = [1e-4, 1e-6];

/// One field of an outside solver, with its stand-in.
pub struct OutsideSolver<'m> {
    pub index: usize,
    pub link: Link<'m>,
    pub replica: SurrogateOperator,
    /// Present if the solver is asked once a step. Between two steps, its stand-in then answers for it.
    pub explicit: Option<Explicit>,
    /// The ports at which the solver has Dirichlet constraints of its own.
    pub held: Vec<usize>,
    /// The solver's latest solution.
    pub pair: Pair,
    /// The values about which the solver was last probed. `None` once two probings have shown that it is linear.
    pub fitted_at: Option<Vec<f64>>,
    /// The solver's response to the ripple of that probing, at its own points.
    pub own_ripple: Pair,
    /// The solver's field at the start of a transient run. Empty if it gave none.
    pub first_field: Vec<f64>,
    /// The solver's state at the start of a transient run that may be told to start over.
    pub first_state: Option<Vec<u8>>,
    pub probing_solves: usize,
}

impl OutsideSolver<'_> {
    pub fn warning(&self) -> Option<String> {
        let (doubt, subdomain) = (self.explicit.as_ref()?.mismatch.doubt()?, self.link.subdomain);
        Some(format!("{}: subdomain \"{}\": {} {doubt}", solver_of(subdomain).place, subdomain.name, title(subdomain)))
    }

    /// The loads with which the stand-in has a solution of the solver.
    pub fn loads(&self, pair: &Pair) -> Vec<f64> {
        izip!(self.replica.apply_schur(&pair.values), &pair.fluxes).map(|(own, theirs)| own - theirs).collect()
    }

    /// Fails if a preCICE participant in a steady model steps in time. It cannot be told that the model is steady, and
    /// only a second window with the same data shows whether its answer was a steady state.
    pub fn confirm_steady(&mut self) -> Result<()> {
        let (solver, link) = (solver_of(self.link.subdomain), &mut self.link);
        if !matches!(solver.program, Program::Participant(..)) || solver.coupling != Coupling::Implicit {
            return Ok(());
        }
        let tally = (link.solves, link.seconds);
        link.accept()?;
        let change = link.solve(&link.wish.clone(), TimeLevel::default())?.plus(-1.0, &self.pair);
        self.probing_solves += usize::from(link.place == 0);
        (link.solves, link.seconds) = tally;
        let total = |list: &[f64]| list.iter().map(|entry| entry.abs()).sum::<f64>();
        let of_values = izip!(&self.pair.values, self.replica.diagonal()).map(|(value, it)| value * it).collect_vec();
        if total(&self.loads(&change)) <= UNSTEADY[0] * total(&self.pair.fluxes) + UNSTEADY[1] * total(&of_values) {
            return Ok(());
        }
        Err(self.link.fail_in_field(
            "its answer changes from one time window to the next under the same data, so it steps in time; set \
             `solver.pseudo_time = true` to run it to its steady state, or give the model [time]",
        ))
    }

    /// Whether the stand-in needs a new fit. `before` is an earlier solution of the same problem, at the ports and at the
    /// solver's own points.
    pub fn has_drifted(&self, [before, own_before]: &[Pair; 2]) -> bool {
        let (Some(fitted_at), values) = (&self.fitted_at, &self.pair.values) else { return false };
        let (size, change) = (max_abs(values), self.pair.plus(-1.0, before));
        let stiffness =
            || dot(&change.values, &change.fluxes) / dot(&change.values, &self.replica.apply_schur(&change.values));
        izip!(values, fitted_at).any(|(now, then)| (now - then).abs() > MOVED * size)
            && max_abs(&change.values) > 1e-6 * size
            && !(1.0 / DRIFT..DRIFT).contains(&stiffness())
            && !self.is_as_probed(own_before)
    }

    /// Whether the change since an earlier answer is reciprocal with the ripple. The solver then has the slopes that it
    /// was probed with, and a new fit would be no better.
    fn is_as_probed(&self, before: &Pair) -> bool {
        let (change, ripple) = (self.link.answer.plus(-1.0, before), &self.own_ripple);
        let works = [dot(&change.values, &ripple.fluxes), dot(&ripple.values, &change.fluxes)];
        (works[0] - works[1]).abs() < RECIPROCAL * max_abs(&works)
    }

    /// Probes about the latest solution, and comes back to it. Tells whether the replica has changed.
    pub fn refit(&mut self, time_level: TimeLevel) -> Result<bool> {
        let (factor, leaks, diagonal) = (self.replica.factor, self.replica.leaks().to_vec(), self.replica.diagonal());
        let tally = (self.link.solves, self.link.seconds);
        let mut prober = Prober::new(&mut self.link, &mut self.replica, self.pair.clone(), time_level)?;
        let is_sound = prober.deaf().or_else(|| prober.wrong_sign()).is_none();
        if is_sound {
            let levels: Vec<_> = (0..prober.link.components).map(|component| prober.raise(component)).try_collect()?;
            prober.fit(&levels, &self.held);
        }
        self.own_ripple = prober.own_ripple;
        let is_linear = izip!(self.replica.diagonal(), diagonal).all(|(now, before)| (now / before - 1.0).abs() < 1e-3);
        let has_changed = is_sound && !is_linear;
        if !has_changed {
            self.replica.factor = factor;
        }
        // A leak may be all that fixes the model's level.
        if !has_changed || max_abs(self.replica.leaks()) == 0.0 {
            self.replica.set_leaks(&leaks);
        }
        self.link.conductances = self.replica.diagonal();
        self.pair = self.link.solve(&self.pair, time_level)?;
        self.fitted_at = (!is_sound || has_changed).then(|| self.pair.values.clone());
        self.probing_solves += self.link.solves - tally.0;
        (self.link.solves, self.link.seconds) = tally;
        Ok(has_changed)
    }
}
