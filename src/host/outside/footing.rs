//! Keeps nonlinear outside solvers on course: a long step that makes things worse is shortened, and a stand-in that no
//! longer fits is fitted again.

use itertools::{Itertools, izip};

use super::rounds::{Round, split};
use super::{DEPTH, Outside};
use crate::agent::Supervisor;
use crate::agent::executive::monitor::Monitor;
use crate::agent::on_threads;
use crate::agent::outside::Pair;
use crate::bus::{Agreed, Bus};
use crate::host::conduction::Conduction;
use crate::linalg::max_abs;
use crate::protocol::{Moment, Topic};
use crate::relax::{Anderson, Trial, backtrack};

/// A step is long if it moves a solver's values by this part of their size.
const LONG: f64 = 0.02;
/// It has made things worse if the defect grows by this factor: first after a fit, and later. Anderson's method must
/// overshoot to learn what the stand-in gets wrong.
const WORSE: [f64; 2] = [2.0, 30.0];
const MAX_RETREATS: usize = 12;

/// The last state that was kept, with the size of its defect and the solvers' answers to it.
pub struct Footing {
    state: Vec<f64>,
    size: f64,
    follows_fit: bool,
    pairs: Vec<Pair>,
}

impl<'m> Outside<'m> {
    pub(super) fn footing(&self, state: &[f64], size: f64, follows_fit: bool) -> Footing {
        Footing {
            state: state.to_vec(),
            size,
            follows_fit,
            pairs: self.seated.iter().map(|it| it.guest.pair.clone()).collect(),
        }
    }

    async fn is_long(&self, bus: &Bus<'_>, footing: &Footing, state: &[f64]) -> bool {
        let mut all =
            izip!(&self.seated, &footing.pairs, split(&self.seated, &footing.state), split(&self.seated, state));
        let is_long = all.any(|(seated, pair, from, to)| {
            seated.guest.fitted_at.is_some() && seated.distance(from, to) > LONG * max_abs(&pair.values)
        });
        bus.combine(Topic::Progress, is_long, |a, b| a || b).await
    }

    /// Asks the solvers for the state, which it draws back towards the footing as far as it must.
    pub(super) async fn advance_from(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        inner: &mut Conduction<'_, 'm>,
        footing: Option<&Footing>,
        state: &mut [f64],
    ) -> Result<Round, Agreed> {
        let (moment, whole, mut retreats) = (inner.moment, state.to_vec(), 0);
        let attempt = async |part: f64| {
            if let Some(footing) = footing.filter(|_| part < 1.0) {
                izip!(&mut *state, &whole, &footing.state).for_each(|(own, to, from)| *own = from + part * (to - from));
            }
            let asked = split(&self.seated, state);
            let asking = on_threads(self.seated.iter_mut().zip(asked), |(seated, state)| seated.ask(state, moment));
            if let Err(fault) = bus.agree(asking).await {
                return Trial::Accept(Err(fault));
            }
            let before = inner.heat().directs.iter().map(|direct| direct.values.clone()).collect_vec();
            // A wild answer may lead the built-in parts to where their laws do not hold.
            let round = match self.respond(bus, supervisor, inner).await {
                Ok(answer) => Ok(self.compare(bus, state, answer).await),
                Err(fault) => Err(fault),
            };
            let size = round.as_ref().map_or(f64::INFINITY, |round| round.size);
            let is_worse = |footing: &Footing| size > WORSE[usize::from(!footing.follows_fit)] * footing.size;
            let Some(footing) = footing.filter(|footing| is_worse(footing) && retreats < MAX_RETREATS) else {
                return Trial::Accept(round);
            };
            if !self.is_long(bus, footing, state).await {
                return Trial::Accept(round);
            }
            izip!(&mut inner.heat().directs, before).for_each(|(direct, before)| direct.values = before);
            (self.anderson, retreats) = (Anderson::with_depth(DEPTH), retreats + 1);
            monitor.note(monitor.history.pairs.last().cloned().unwrap_or_default());
            Trial::Shorten((footing.size / size).sqrt().clamp(0.01, 0.5))
        };
        backtrack(MAX_RETREATS + 1, attempt).await.expect("the last retreat is accepted").1
    }

    /// Probes the solvers that have drifted since the footing, and tells whether any stand-in has changed. A small
    /// defect is no reason to skip this: a stand-in that is far too stiff makes any defect small.
    pub(super) async fn refit(
        &mut self,
        bus: &Bus<'_>,
        footing: Option<&Footing>,
        moment: Moment,
    ) -> Result<bool, Agreed> {
        let Some(footing) = footing else { return Ok(false) };
        let changes = on_threads(self.seated.iter_mut().zip(&footing.pairs), |(seated, before)| {
            if seated.guest.has_drifted(before) { seated.refit(moment) } else { Ok(false) }
        });
        let has_changed = bus.agree(changes).await?.contains(&true);
        Ok(bus.combine(Topic::Progress, has_changed, |a, b| a || b).await)
    }
}
