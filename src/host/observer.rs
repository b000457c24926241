//! Shows the executive and its watches the iterates and the solutions of one rank.

use super::Host;
use super::state::slot::shards_of;
use super::system::System;
use crate::agent::Supervisor;
use crate::agent::executive::monitor::Monitor;
use crate::agent::executive::{Needs, Observer, Unknowns, is_about_iteration};
use crate::agent::keeper::Keeper;
use crate::bus::Bus;
use crate::local::LocalSystem;
use crate::protocol::{Ending, Progress, Spread, Topic, Verdict};
use crate::readout::{integral, range};
use crate::threads;

/// Measures what the watches read of one field. `values` maps the index of a piece to its values.
pub(super) fn look<V: AsRef<[f64]>>(
    observer: &mut Observer,
    locals: &[LocalSystem],
    values: impl Fn(usize) -> V + Sync,
) {
    let key = |index: usize| (locals[index].layout().piece.subdomain(), locals[index].layout().field);
    let measure = |(index, needs): (usize, Needs)| {
        let (local, values, mut spread) = (&locals[index], values(index), Spread::EMPTY);
        if needs.range {
            [spread.min, spread.max] = range(local.layout(), values.as_ref());
        }
        if needs.mean {
            [spread.integral, spread.measure] = integral(local, values.as_ref());
        }
        (key(index), spread)
    };
    let wanted = (0..locals.len()).filter_map(|index| Some((index, *observer.needs.get(&key(index))?)));
    let of_pieces: Vec<_> = threads::map(wanted, measure).collect();
    for pieces in of_pieces.chunk_by(|a, b| a.0 == b.0) {
        let ((subdomain, field), all) = (pieces[0].0, pieces.iter().map(|piece| piece.1));
        observer.spreads.entry(subdomain).or_default().set(field, all.fold(Spread::EMPTY, Spread::merged));
    }
}

/// One round of an iteration in which all ranks move in step: the executive judges it, and in a steady run the watches
/// see it. `field` maps the index of a piece to all its values in the iterate.
pub(super) async fn judge_round(
    bus: &Bus<'_>,
    supervisor: &mut Supervisor<'_>,
    monitor: &mut Monitor,
    progress: Progress,
    locals: &[LocalSystem<'_>],
    field: impl Fn(usize) -> Vec<f64> + Sync,
) -> Verdict {
    let has_stepped = progress.evidence.is_none();
    let verdict = bus.reduce(Topic::Progress, progress, |reports| supervisor.judge(monitor, &reports)).await;
    let is_new = has_stepped || verdict == Verdict::Stop(Ending::Converged);
    let is_shown = is_new && is_iterate_wanted(supervisor);
    if is_shown && show_iterate(bus, supervisor, monitor, locals, field).await {
        return Verdict::Stop(Ending::Interrupted);
    }
    verdict
}

/// Counts a consistent cut, and tells whether the watches or the keeper want the iterate at that cut.
pub(super) fn is_iterate_wanted(supervisor: &Supervisor) -> bool {
    supervisor.keeper.as_ref().is_some_and(Keeper::passes_cut) || are_iterates_watched(supervisor)
}

pub(super) fn are_iterates_watched(supervisor: &Supervisor) -> bool {
    let model = supervisor.model;
    let has_values = !supervisor.unknowns.is_increment();
    supervisor.observer.is_wanted && has_values && model.time.is_none() && model.watches.iter().any(is_about_iteration)
}

/// Shows an iterate to the watches and the keeper. Returns whether an order interrupts the iteration.
pub(super) async fn show_iterate(
    bus: &Bus<'_>,
    supervisor: &mut Supervisor<'_>,
    monitor: &Monitor,
    locals: &[LocalSystem<'_>],
    field: impl Fn(usize) -> Vec<f64> + Sync,
) -> bool {
    if are_iterates_watched(supervisor) {
        let mut observer = std::mem::take(&mut supervisor.observer);
        look(&mut observer, locals, &field);
        observer.report(bus, |observations| supervisor.watch_iterate(observations, monitor)).await;
        supervisor.observer = observer;
    }
    // Newton's method goes on from the start of its step, which the keeper has.
    let kept = locals[..if supervisor.unknowns == Unknowns::Solution { locals.len() } else { 0 }].iter().enumerate();
    let iterate = || threads::map(kept.clone(), |(index, local)| shards_of(local, field(index))).flatten().collect();
    supervisor.observer.has_interrupted = supervisor.attend_iterate(bus, monitor, iterate).await;
    supervisor.observer.has_interrupted
}

/// Shows the watches and the keeper the present values of some fields, between two steps of Newton's method. Returns whether
/// an order interrupts it.
pub(super) async fn show_block<'a, 'm: 'a>(
    bus: &Bus<'_>,
    supervisor: &mut Supervisor<'_>,
    systems: impl Iterator<Item = &'a System<'m>>,
) -> bool {
    for system in systems.filter(|_| are_iterates_watched(supervisor)).collect::<Vec<_>>() {
        look(&mut supervisor.observer, &system.locals, |index| &system.locals[index].values);
    }
    let monitor = supervisor.monitor();
    show_iterate(bus, supervisor, &monitor, &[], |_| Vec::new()).await
}

impl Host<'_> {
    /// Shows the watches a solution: that of a steady model, or an accepted time step.
    pub async fn show(&self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) {
        if !supervisor.observer.is_wanted {
            return;
        }
        let mut observer = std::mem::take(&mut supervisor.observer);
        for system in self.scalars.systems.values() {
            look(&mut observer, &system.locals, |index| &system.locals[index].values);
        }
        let time = self.model.time.as_ref().map(|_| self.time_level.time);
        observer.report(bus, |observations| supervisor.watch_solution(observations, time)).await;
        supervisor.observer = observer;
    }
}
