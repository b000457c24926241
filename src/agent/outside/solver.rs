//! An outside solver during a run. If it is nonlinear, its stand-in is refitted whenever its slopes have changed much.

use itertools::izip;

use super::explicit::Explicit;
use super::link::{Link, Pair, solver_of};
use super::prober::Prober;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::protocol::TimeLevel;

/// No new fit is worth its solves unless the values have moved by the fraction `MOVED` of their size, and the solver
/// has become `DRIFT` times stiffer or softer than its stand-in.
const MOVED: f64 = 0.05;
const DRIFT: f64 = 2.0;

/// An outside solver with its stand-in.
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
    /// The solver's field at the start of a transient run. Empty if it gave none.
    pub first_field: Vec<f64>,
    /// The solver's state at the start of a transient run that may be told to start over.
    pub first_state: Option<Vec<u8>>,
    pub probing_solves: usize,
}

impl OutsideSolver<'_> {
    pub fn warning(&self) -> Option<String> {
        let (doubt, subdomain) = (self.explicit.as_ref()?.doubt()?, self.link.subdomain);
        Some(format!("{}: subdomain \"{}\": {} {doubt}", solver_of(subdomain).place, subdomain.name, self.link.title()))
    }

    /// Whether the stand-in needs a new fit. `before` is an earlier solution of the same problem.
    pub fn has_drifted(&self, before: &Pair) -> bool {
        let (Some(fitted_at), values) = (&self.fitted_at, &self.pair.values) else { return false };
        let (size, change) = (max_abs(values), self.pair.plus(-1.0, before));
        let stiffness =
            || dot(&change.values, &change.fluxes) / dot(&change.values, &self.replica.apply_schur(&change.values));
        izip!(values, fitted_at).any(|(now, then)| (now - then).abs() > MOVED * size)
            && max_abs(&change.values) > 1e-6 * size
            && !(1.0 / DRIFT..DRIFT).contains(&stiffness())
    }

    /// Probes about the latest solution, and comes back to it. Tells whether the replica has changed.
    pub fn refit(&mut self, time_level: TimeLevel) -> Result<bool> {
        let (factor, leaks, diagonal) = (self.replica.factor, self.replica.leaks().to_vec(), self.replica.diagonal());
        let tally = (self.link.solves, self.link.seconds);
        let mut prober = Prober::new(&mut self.link, &mut self.replica, self.pair.clone(), time_level)?;
        let is_sound = prober.deaf().or_else(|| prober.wrong_sign()).is_none();
        if is_sound {
            let level = prober.raise()?;
            prober.fit(&level, &self.held);
        }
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
