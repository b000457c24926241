//! Times the ranks from step to step, and carries out the executive's moves.
//!
//! A host borrows its pieces, so a move ends one `Course`, and the next goes on from the `Transit` between them.

use std::collections::BTreeMap;
use std::path::Path;

use super::Course;
use crate::agent::executive::{Directive, Effort, FIRST_STEPS, Mover, Phase, Route, Schedule, Step, Watcher};
use crate::agent::host::{Host, Luggage};
use crate::bus::Agreed;
use crate::model::{Model, Policy};
use crate::protocol::{Piece, Topic};
use crate::run::Run;
use crate::run::probes::ProbeLog;
use crate::store::{Target, Writer};

/// What a simulated rank is charged for each cell and step.
const SECONDS_A_CELL: f64 = 3e-8;

/// A rank's account since the last review.
pub struct Timing {
    steps: usize,
    due: usize,
    seconds: f64,
    waiting: f64,
    /// On the root.
    mover: Option<Mover>,
}

pub struct Transit<'m> {
    routes: BTreeMap<usize, Route>,
    luggage: Luggage,
    timing: Timing,
    schedule: Option<Schedule>,
    model: &'m Model,
    probes: ProbeLog<'m>,
    target: Option<Target>,
    writer: Option<Writer>,
    steps: usize,
    time: f64,
    written: Option<usize>,
}

impl Timing {
    /// None if no piece may move in this run.
    pub(super) async fn start(run: &Run<'_>) -> Option<Self> {
        let (bus, model) = (run.bus, run.supervisor.model);
        // Ranks that never wait show no delay, a job writes the parts that it hosts, and a program cannot move.
        if model.time.is_none()
            || model.has_outside_parts()
            || model.solve.policy == Policy::Asynchronous
            || bus.ranks() == 1
            || run.job.joined.is_some()
        {
            return None;
        }
        let is_willing = !run.job.stays_in_place && run.census.seat.has_own_cores;
        bus.combine(Topic::Effort, is_willing, |a, b| a && b).await.then(|| {
            let mover = run.counsel.adviser.as_ref().map(|adviser| Mover::new(adviser.layout(model)));
            Self { steps: 0, due: FIRST_STEPS, seconds: 0.0, waiting: 0.0, mover }
        })
    }
}

impl<'r, 'm> Course<'r, 'm> {
    /// Only the steps are timed, since the root alone writes, wherever the pieces are.
    pub(super) async fn advance(&mut self, step: Step) -> Result<(), Agreed> {
        let bus = self.run.bus;
        let (started, waited) = (bus.seconds(), bus.seconds_waited());
        let cells: usize = self.host.pieces().iter().map(|piece| piece.mesh.cell_count()).sum();
        bus.spend(SECONDS_A_CELL * cells as f64);
        self.host.advance(bus, &mut self.run.supervisor, step).await?;
        if let Some(timing) = &mut self.timing {
            timing.steps += 1;
            timing.seconds += bus.seconds() - started;
            timing.waiting += bus.seconds_waited() - waited;
        }
        Ok(())
    }

    /// Whether pieces are to move now.
    pub(super) async fn review(&mut self, schedule: &Schedule) -> bool {
        let Some(timing) = self.timing.as_mut().filter(|timing| timing.steps >= timing.due) else { return false };
        let pieces = self.host.pieces().iter().map(|piece| (piece.id, piece.mesh.cell_count(), piece.first.points));
        let effort = Effort { seconds: timing.seconds, waiting: timing.waiting, pieces: pieces.collect() };
        let (steps, left) = (timing.steps, schedule.step_count - self.steps);
        let review = |all: Vec<_>| timing.mover.as_mut().expect("the root has the mover").review(&all, steps, left);
        (timing.due, self.routes) = match self.run.bus.consult(Topic::Effort, effort, review).await {
            Directive::Stay(due) => (due, None),
            Directive::Move(routes) => (FIRST_STEPS, Some(routes)),
        };
        (timing.steps, timing.seconds, timing.waiting) = (0, 0.0, 0.0);
        self.routes.is_some()
    }

    pub(super) fn depart(self, routes: BTreeMap<usize, Route>, schedule: Option<Schedule>) -> Transit<'m> {
        let Self { run, host, timing, model, probes, target, writer, steps, time, written, .. } = self;
        run.supervisor.enter(Phase::Assembly);
        let (luggage, timing) = (host.pack(), timing.expect("only a review orders a move"));
        Transit { routes, luggage, timing, schedule, model, probes, target, writer, steps, time, written }
    }
}

impl<'m> Transit<'m> {
    /// Moves the pieces, and goes on until the end or the next move.
    pub async fn proceed(
        self,
        run: &mut Run<'m>,
        pieces: &mut Vec<Piece>,
        output: &Path,
    ) -> Result<Option<Self>, Agreed> {
        let Self { routes, mut luggage, mut timing, schedule, model, probes, target, writer, steps, time, written } =
            self;
        let (bus, started, supervisor) = (run.bus, run.bus.seconds(), &mut run.supervisor);
        luggage.travel(bus, pieces, &routes).await;
        supervisor.migrations += 1;
        supervisor.observer.turn_to(supervisor.model, pieces);
        if let Some((network, Mover { last_move: (routes, slowest), .. })) =
            run.network.as_mut().zip(timing.mover.as_ref())
        {
            log::info!("rank {slowest} holds the others up, so pieces move after step {steps}");
            routes.iter().for_each(|(&subdomain, route)| network.subdomains[subdomain].ranks = route.ranks());
            let before = std::mem::replace(&mut supervisor.watcher, Watcher::new(supervisor.model, network));
            supervisor.watcher.recall(before.firings);
        }
        let host = Host::unpack(bus, supervisor, pieces, luggage).await?;
        timing.seconds = bus.seconds() - started;
        let fresh = Course::new(run, host, output, target);
        Course { model, probes, writer, steps, time, written, timing: Some(timing), ..fresh }.go_on(schedule).await
    }
}
