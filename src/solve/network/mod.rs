//! One rank's part of the network of solvers and relaxers, in which each face has a formula of its own.
//!
//! The network works in passes. Each starts from the true residual and finds the change that cancels it, so round-off
//! does not build up, and the shared values are all that a later pass needs. The agents here only take notes and leave
//! notes; a policy says when they act, and carries the notes between ranks.

mod acceleration;
mod audit;
mod coarse;
mod modes;
mod port;
mod relaxer;
pub mod relaxer_state;
mod response;
mod side;
mod solver_agent;
mod wiring;

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;
use rustc_hash::FxHashMap;

use acceleration::Accelerator;
pub use audit::{audit, gauge};
use coarse::CoarseModes;
use relaxer::Relaxer;
use relaxer_state::Event;
use solver_agent::SolverAgent;
pub use wiring::Sites;

use super::Solver;
use super::formula::Vector;
use super::gathered::Gathered;
use super::halo::Halo;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::{Symmetry, max_abs};
use crate::model::{Acceleration, Model};
use crate::protocol::{Brief, Note, PieceId, Remark, Standing, Topic, Unknown, Worst};
use crate::threads;

/// The network is valid for as long as the halo and the solvers' matrices stay the same.
pub struct Network {
    rank: usize,
    agents: Vec<SolverAgent>,
    /// This rank's relaxers, in the order of their names.
    relaxers: Vec<Relaxer>,
    /// For each side of a face, the index of its solver agent and that of the port there.
    ports: FxHashMap<(Unknown, usize), (usize, usize)>,
    coarse: CoarseModes,
    /// Every acceleration that a relaxer of the model uses, each with the history that its users share.
    accelerators: Vec<(Acceleration, Accelerator)>,
    /// The notes to send, with an entry for each rank with which this one shares a face.
    outbox: BTreeMap<usize, Vec<Note>>,
    /// Whether any formula of the model makes a second solve.
    pub has_pulls: bool,
    /// Whether `gauge` has run for these matrices.
    pub is_gauged: bool,
}

impl Network {
    /// `blame` makes the fault for a piece whose matrices are singular.
    pub async fn new(
        bus: &Bus<'_>,
        model: &Model,
        halo: &Halo,
        solvers: &[&dyn Solver],
        sites: &[Sites],
        blame: impl Fn(PieceId) -> Fault + Sync,
    ) -> Result<Self, Agreed> {
        let (agents, mut relaxers) = wiring::wire(bus, model, halo, solvers, sites, blame).await?;
        relaxers.sort_by_key(|relaxer| relaxer.seat.name);
        let mut ports = FxHashMap::default();
        for (index, agent) in agents.iter().enumerate() {
            ports.extend(agent.ports.iter().enumerate().map(|(own, port)| ((port.name, port.side), (index, own))));
        }
        let links = || agents.iter().flat_map(|agent| &agent.ports).flat_map(|port| &port.link);
        let ranks = links().map(|link| link.rank).chain(relaxers.iter().flat_map(|relaxer| relaxer.seat.ranks));
        let outbox = ranks.filter(|&rank| rank != bus.rank()).map(|rank| (rank, Vec::new())).collect();

        let own = (
            solvers.iter().map(|&solver| wiring::symmetry(solver)).fold(Symmetry::Definite, Ord::max),
            links().any(|link| link.padding.is_some()),
            relaxers.iter().map(|relaxer| relaxer.seat.recipe.acceleration).sorted().dedup().collect_vec(),
        );
        let unite = |all: Vec<(Symmetry, bool, Vec<Acceleration>)>| {
            let kinds = all.iter().flat_map(|own| &own.2).copied().sorted().dedup().collect_vec();
            (all.iter().map(|own| own.0).fold(Symmetry::Definite, Ord::max), all.iter().any(|own| own.1), kinds)
        };
        let (symmetry, has_pulls, kinds) = bus.reduce(Topic::Wiring, own, unite).await;
        let accelerators = kinds.into_iter().map(|kind| (kind, Accelerator::None)).collect();
        let coarse = CoarseModes::new(bus, symmetry, &agents).await?;
        Ok(Self {
            rank: bus.rank(),
            agents,
            relaxers,
            ports,
            coarse,
            accelerators,
            outbox,
            has_pulls,
            is_gauged: false,
        })
    }

    pub fn begin(&mut self, halo: &Halo, residual: &Array1<f64>, brief: &Brief) {
        let agents = self.agents.iter_mut().enumerate();
        threads::each(agents, |(piece, agent)| agent.begin(&halo.values_of(piece, residual)));
        self.relaxers.iter_mut().for_each(|relaxer| relaxer.begin(brief));
        let is_whole = self.accelerators.len() == 1;
        self.accelerators.iter_mut().for_each(|(kind, accelerator)| *accelerator = Accelerator::new(*kind, is_whole));
        self.outbox.values_mut().for_each(Vec::clear);
    }

    /// The change of the shared values that the pass has found so far.
    pub async fn change(&self, bus: &Bus<'_>, halo: &Halo) -> Array1<f64> {
        let agreed = |port: &port::Port| match port.link {
            Some(_) => self.relaxers[self.relaxer_of(port.name)].agreed(),
            None => Vector::zeros(0),
        };
        halo.sum(bus, &self.agents.iter().map(|agent| agent.change(agreed)).collect_vec()).await
    }

    /// The change that the pass has found so far, as one piece alone sees it.
    pub fn own_change(&self, piece: usize) -> Vector {
        self.agents[piece].own_change()
    }

    /// How many solves each piece has made since the last call.
    pub fn take_solves(&mut self) -> Vec<usize> {
        self.agents.iter_mut().map(|agent| std::mem::take(&mut agent.solves)).collect()
    }

    fn relaxer_of(&self, face: Unknown) -> usize {
        self.relaxers
            .binary_search_by_key(&face, |relaxer| relaxer.seat.name)
            .expect("notes reach their relaxer's rank")
    }

    pub fn hear(&mut self, Note { face, side, remark }: Note) {
        let port = || self.ports[&(face, side)];
        match remark {
            Remark::Data { serial, data } => self.agents[port().0].take_data(port().1, serial, &data),
            Remark::Pull(flux) => self.agents[port().0].take_pull(port().1, flux),
            Remark::Answer { serial, values, fluxes } => {
                let index = self.relaxer_of(face);
                self.relaxers[index].take_answer(side, serial, values, fluxes);
            }
            Remark::Echo(values) => {
                let index = self.relaxer_of(face);
                self.relaxers[index].take_echo(side, values);
            }
        }
    }

    fn post(&mut self, notes: impl IntoIterator<Item = (usize, Note)>) {
        for (rank, note) in notes {
            if rank == self.rank { self.hear(note) } else { self.outbox.entry(rank).or_default().push(note) }
        }
    }

    /// Empties the outbox. Returns the notes for each neighbouring rank, even if there are none.
    pub fn take_notes(&mut self) -> Vec<(usize, Vec<Note>)> {
        self.outbox.iter_mut().map(|(&rank, notes)| (rank, std::mem::take(notes))).collect()
    }

    /// Solves the pieces that have new data, and returns how many there were.
    pub fn solve(&mut self) -> usize {
        threads::map(&mut self.agents, |agent| usize::from(agent.solve())).sum()
    }

    pub fn coarse_system(&self) -> &Gathered {
        &self.coarse.system
    }

    pub fn coarse_load(&self) -> Vec<f64> {
        self.coarse.load(&self.agents)
    }

    pub fn take_coarse(&mut self, values: &[f64]) {
        self.coarse.hand_out(values, &mut self.agents);
    }

    pub fn answer(&mut self) {
        let notes: Vec<_> = threads::map(&mut self.agents, SolverAgent::answer).flatten().collect();
        self.post(notes);
    }

    /// Makes the second solves that relaxers have asked for, and returns how many pieces made one.
    pub fn echo(&mut self) -> usize {
        let pulled = self.agents.iter().filter(|agent| agent.is_pulled()).count();
        let notes: Vec<_> = threads::map(&mut self.agents, SolverAgent::echo).flatten().collect();
        self.post(notes);
        pulled
    }

    /// Lets the relaxers look at the answers that have come, and sums up what they see.
    pub fn measure(&mut self) -> Standing {
        threads::each(&mut self.relaxers, Relaxer::measure);
        let mut errors = BTreeMap::<_, f64>::new();
        for relaxer in &self.relaxers {
            let known = errors.entry(relaxer.seat.subdomains).or_default();
            *known = max_abs(&[*known, relaxer.error()]);
        }
        let wanting = || self.relaxers.iter().filter(|relaxer| !relaxer.is_converged());
        let worst = wanting().map(|Relaxer { seat, defect, .. }| Worst {
            defect: if defect.is_nan() { f64::INFINITY } else { *defect },
            interface: seat.interface,
            has_omega: seat.recipe.omega.is_some(),
        });
        Standing {
            errors: errors.into_iter().collect(),
            unmet: wanting().map(Relaxer::error).fold(0.0, f64::max),
            worst: worst.max_by(|a, b| a.defect.total_cmp(&b.defect)),
        }
    }

    /// Makes the suspended relaxers check their errors again, for a new goal.
    pub fn change_goal(&mut self) {
        self.relaxers.iter_mut().for_each(|relaxer| _ = relaxer.relaxer_state.handle(Event::Goal));
    }

    /// Each relaxer that has its answers goes on, or with a `goal`, may rest.
    pub fn decide(&mut self, goal: Option<f64>) {
        let pulls = self.relaxers.iter_mut().flat_map(|relaxer| relaxer.decide(goal)).collect_vec();
        self.post(pulls);
    }

    /// All relaxers make a step, and those with the same acceleration share it.
    pub async fn relax_together(&mut self, bus: &Bus<'_>) {
        let mut notes = Vec::new();
        for (kind, accelerator) in &mut self.accelerators {
            let users = self.relaxers.iter_mut().filter(|relaxer| relaxer.seat.recipe.acceleration == *kind);
            notes.extend(relax(Some(bus), accelerator, users.collect()).await);
        }
        self.post(notes);
    }

    /// The relaxers that are ready make a step, each with its own acceleration.
    pub async fn relax_apart(&mut self) {
        let mut notes = Vec::new();
        for relaxer in self.relaxers.iter_mut().filter(|relaxer| relaxer.is_ready()) {
            let mut accelerator = std::mem::replace(&mut relaxer.accelerator, Accelerator::None);
            notes.extend(relax(None, &mut accelerator, vec![relaxer]).await);
            relaxer.accelerator = accelerator;
        }
        self.post(notes);
    }

    pub fn relaxer_states(&self) -> impl Iterator<Item = &relaxer_state::RelaxerState> {
        self.relaxers.iter().map(|relaxer| &relaxer.relaxer_state)
    }

    /// Whether an agent can act without another note.
    pub fn has_work(&self) -> bool {
        let can_act = |relaxer: &Relaxer| relaxer.relaxer_state.is_due() || relaxer.is_ready();
        self.agents.iter().any(SolverAgent::has_work) || self.relaxers.iter().any(can_act)
    }
}

async fn relax(
    bus: Option<&Bus<'_>>,
    accelerator: &mut Accelerator,
    mut users: Vec<&mut Relaxer>,
) -> Vec<(usize, Note)> {
    let defect = users.iter().flat_map(|relaxer| relaxer.disagreement()).collect();
    let round = users.iter_mut().flat_map(|relaxer| relaxer.round.numbers()).map(|number| *number).collect();
    let (mixed, factor) = accelerator.improve(bus, defect, round).await;
    users.iter_mut().flat_map(|relaxer| relaxer.round.numbers()).zip(mixed).for_each(|(own, mixed)| *own = mixed);
    users.into_iter().flat_map(|relaxer| relaxer.relax(factor)).collect()
}
