//! Safeguards the iteration with nonlinear outside solvers: a long step that raises the defect is shortened, and a
//! stand-in that no longer fits is fitted again.

use itertools::{Itertools, izip};

use super::rounds::{Round, split};
use super::{DEPTH, Outside};
use crate::agent::executive::monitor::Monitor;
use crate::agent::outside::Pair;
use crate::agent::{Supervisor, on_threads};
use crate::bus::{Agreed, Bus};
use crate::host::inner_problem::InnerProblem;
use crate::linalg::max_abs;
use crate::protocol::{TimeLevel, Topic};
use crate::solve::{Anderson, Trial, backtrack};

/// A step is long if it moves a solver's values by this fraction of their size.
const LONG: f64 = 0.02;
/// The growth of the defect at which a long step is shortened: just after a fit, and later. Anderson's method must
/// overshoot to learn what the stand-in gets wrong.
const WORSE: [f64; 2] = [2.0, 30.0];
const MAX_RETREATS: usize = 12;

/// The last state that was kept, with the size of its defect and the solvers' answers to it.
pub struct AcceptedIterate {
    state: Vec<f64>,
    size: f64,
    follows_fit: bool,
    /// Each answer at the ports, and at the solver's own points.
    pairs: Vec<[Pair; 2]>,
}

impl<'m> Outside<'m> {
    pub(super) fn accepted_iterate(&self, state: &[f64], size: f64, follows_fit: bool) -> AcceptedIterate {
        AcceptedIterate {
            state: state.to_vec(),
            size,
            follows_fit,
            pairs: self
                .coupled
                .iter()
                .map(|it| [&it.outside_solver.pair, &it.outside_solver.link.answer].map(Pair::clone))
                .collect(),
        }
    }

    async fn is_long(&self, bus: &Bus<'_>, accepted_iterate: &AcceptedIterate, state: &[f64]) -> bool {
        let mut all = izip!(
            &self.coupled,
            &accepted_iterate.pairs,
            split(&self.coupled, &accepted_iterate.state),
            split(&self.coupled, state)
        );
        let is_long = all.any(|(coupled, [pair, _], from, to)| {
            coupled.outside_solver.fitted_at.is_some() && coupled.distance(from, to) > LONG * max_abs(&pair.values)
        });
        bus.combine(Topic::Progress, is_long, |a, b| a || b).await
    }

    /// Has the outside solvers solve for `state`, and backtracks it towards the accepted iterate as far as needed.
    pub(super) async fn advance_from(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        inner: &mut InnerProblem<'_, 'm>,
        accepted_iterate: Option<&AcceptedIterate>,
        state: &mut [f64],
    ) -> Result<Round, Agreed> {
        let (time_level, whole, mut retreats) = (inner.time_level, state.to_vec(), 0);
        let attempt = async |part: f64| {
            if let Some(accepted_iterate) = accepted_iterate.filter(|_| part < 1.0) {
                izip!(&mut *state, &whole, &accepted_iterate.state)
                    .for_each(|(own, to, from)| *own = from + part * (to - from));
            }
            let asked = split(&self.coupled, state);
            let asking =
                on_threads(self.coupled.iter_mut().zip(asked), |(coupled, state)| coupled.ask(state, time_level));
            if let Err(fault) = bus.agree(asking).await {
                return Trial::Accept(Err(fault));
            }
            let before = inner.system(self.field).locals.iter().map(|local| local.values.clone()).collect_vec();
            // A wild answer may lead the built-in parts to values where their laws are not valid.
            let round = match self.apply_schur(bus, supervisor, inner).await {
                Ok(answer) => Ok(self.compare(bus, state, answer).await),
                Err(fault) => Err(fault),
            };
            let size = round.as_ref().map_or(f64::INFINITY, |round| round.size);
            let is_worse = |accepted_iterate: &AcceptedIterate| {
                size > WORSE[usize::from(!accepted_iterate.follows_fit)] * accepted_iterate.size
            };
            let Some(accepted_iterate) =
                accepted_iterate.filter(|accepted_iterate| is_worse(accepted_iterate) && retreats < MAX_RETREATS)
            else {
                return Trial::Accept(round);
            };
            if !self.is_long(bus, accepted_iterate, state).await {
                return Trial::Accept(round);
            }
            izip!(&mut inner.system(self.field).locals, before).for_each(|(local, before)| local.values = before);
            (self.anderson, retreats) = (Anderson::with_depth(DEPTH), retreats + 1);
            monitor.note(monitor.history.pairs.last().cloned().unwrap_or_default());
            Trial::Shorten((accepted_iterate.size / size).sqrt().clamp(0.01, 0.5))
        };
        backtrack(MAX_RETREATS + 1, attempt).await.expect("the last retreat is accepted").1
    }

    /// Probes the solvers that have drifted since the accepted iterate, and tells whether any stand-in has changed. A
    /// small defect is no reason to skip this: a stand-in that is far too stiff makes any defect small.
    pub(super) async fn refit(
        &mut self,
        bus: &Bus<'_>,
        accepted_iterate: Option<&AcceptedIterate>,
        time_level: TimeLevel,
    ) -> Result<bool, Agreed> {
        let Some(accepted_iterate) = accepted_iterate else { return Ok(false) };
        let changes = on_threads(self.coupled.iter_mut().zip(&accepted_iterate.pairs), |(coupled, before)| {
            if coupled.outside_solver.has_drifted(before) { coupled.refit(time_level) } else { Ok(false) }
        });
        let has_changed = bus.agree(changes).await?.contains(&true);
        Ok(bus.combine(Topic::Progress, has_changed, |a, b| a || b).await)
    }
}
