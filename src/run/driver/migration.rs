//! Times the ranks from step to step, and carries out the executive's moves.

use super::Driver;
use crate::agent::executive::{Directive, Effort, FIRST_STEPS, LoadBalancer, Phase, Schedule, Step, Watcher};
use crate::bus::Agreed;
use crate::model::Policy;
use crate::protocol::Topic;
use crate::run::Run;

/// The seconds that a simulated rank is charged for each cell and step.
const SECONDS_A_CELL: f64 = 3e-8;

/// A rank's steps and times since the last review of the load balance.
pub struct Timing {
    steps: usize,
    due: usize,
    seconds: f64,
    waiting: f64,
    /// Decides which pieces move. Only the root has it.
    load_balancer: Option<LoadBalancer>,
}

impl Timing {
    /// Returns `None` if no piece may move in this run.
    pub(super) async fn start(run: &Run<'_>) -> Option<Self> {
        let (bus, model) = (run.bus, run.supervisor.model);
        // Asynchronous ranks never wait and so show no delay, a bridged job writes the parts that it hosts, and an
        // outside solver cannot move.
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
            let load_balancer =
                run.adviser_client.adviser.as_ref().map(|adviser| LoadBalancer::new(adviser.layout(model)));
            Self { steps: 0, due: FIRST_STEPS, seconds: 0.0, waiting: 0.0, load_balancer }
        })
    }
}

impl Driver<'_, '_> {
    /// Takes one inner step of a stated `step`, times it, and tells whether that step is complete. Writing is not timed, since the root alone writes, wherever the pieces are.
    pub(super) async fn advance(&mut self, step: Step) -> Result<bool, Agreed> {
        let bus = self.run.bus;
        let (started, waited) = (bus.seconds(), bus.seconds_waited());
        let cells: usize = self.host.space.pieces.iter().map(|piece| piece.mesh.cell_count()).sum();
        bus.spend(SECONDS_A_CELL * cells as f64);
        let is_complete =
            self.host.advance(bus, &mut self.run.supervisor, (self.steps, step), &mut self.control).await?;
        if let Some(timing) = &mut self.timing {
            timing.steps += 1;
            timing.seconds += bus.seconds() - started;
            timing.waiting += bus.seconds_waited() - waited;
        }
        Ok(is_complete)
    }

    /// Moves pieces to other ranks, if a review is due and the executive finds that worth it.
    pub(super) async fn review(&mut self, schedule: &Schedule) -> Result<(), Agreed> {
        let Some(timing) = self.timing.as_mut().filter(|timing| timing.steps >= timing.due) else { return Ok(()) };
        let pieces = self.host.space.pieces.iter().map(|piece| (piece.id, piece.mesh.cell_count(), piece.first.points));
        let effort = Effort { seconds: timing.seconds, waiting: timing.waiting, pieces: pieces.collect() };
        let (bus, steps, left) = (self.run.bus, timing.steps, schedule.step_count - self.steps);
        let review =
            |all: Vec<_>| timing.load_balancer.as_mut().expect("the root has the mover").review(&all, steps, left);
        let directive = bus.consult(Topic::Effort, effort, review).await;
        (timing.steps, timing.seconds, timing.waiting) = (0, 0.0, 0.0);
        let routes = match directive {
            Directive::Stay(due) => {
                timing.due = due;
                return Ok(());
            }
            Directive::Move(routes) => routes,
        };

        let (started, supervisor) = (bus.seconds(), &mut self.run.supervisor);
        supervisor.enter(Phase::Assembly);
        self.host.migrate(bus, supervisor, &routes).await?;
        let executive = &mut supervisor.executive;
        executive.work.migrations += 1;
        executive.observer.turn_to(executive.model, |subdomain| self.host.space.hosts(subdomain));
        if let Some((network, LoadBalancer { last_move: (routes, slowest), .. })) =
            self.run.network.as_mut().zip(timing.load_balancer.as_ref())
        {
            log::info!("rank {slowest} holds the others up, so pieces move after step {}", self.steps);
            routes.iter().for_each(|(&subdomain, route)| network.subdomains[subdomain].ranks = route.ranks());
            let before = std::mem::replace(&mut executive.watcher, Watcher::new(executive.model, network));
            executive.watcher.recall(before.firings);
        }
        (timing.due, timing.seconds) = (FIRST_STEPS, bus.seconds() - started);
        Ok(())
    }
}
