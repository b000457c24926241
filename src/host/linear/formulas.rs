//! One solve in which each interface has a formula of its own, under any policy.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;
use rustc_hash::FxHashMap;

use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::agent::policy::{self, IterateObserver, RelaxationControl};
use crate::bus::{Agreed, Bus};
use crate::host::observer::{are_iterates_watched, is_iterate_wanted, look, show_iterate};
use crate::local::{LocalSystem, singular};
use crate::protocol::{PieceId, Role, Spreads, Topic};
use crate::solve::network::{Network, Sites};
use crate::solve::{Halo, Problem, Relaxed};
use crate::space::Layout;
use crate::threads;

#[derive(Default)]
pub struct Formulas {
    /// The network of relaxers for the present matrices.
    pub network: Option<Network>,
    /// On the root, by subdomain: how often its pieces have solved for their relaxers, on average.
    solves: BTreeMap<usize, usize>,
}

#[derive(Clone, Copy)]
pub struct Pieces<'a, 'm> {
    pub bus: &'a Bus<'a>,
    pub locals: &'a [LocalSystem<'m>],
    pub halo: &'a Halo,
}

impl IterateObserver for Pieces<'_, '_> {
    fn is_watching(&self, control: &RelaxationControl) -> bool {
        is_iterate_wanted(control.supervisor)
    }

    async fn show(&self, control: &mut RelaxationControl<'_, '_>, values: &Array1<f64>) -> bool {
        let Self { bus, locals, halo } = *self;
        let field = |index: usize| locals[index].expanded(&halo.values_of(index, values));
        show_iterate(bus, control.supervisor, control.monitor, locals, field).await
    }

    fn glance(
        &self,
        control: &mut RelaxationControl,
        values: &Array1<f64>,
        network: &Network,
    ) -> BTreeMap<usize, Spreads> {
        if !are_iterates_watched(control.supervisor) {
            return BTreeMap::new();
        }
        let Self { locals, halo, .. } = *self;
        let field = |index: usize| {
            let shared = network.own_change(index) + Array1::from(halo.values_of(index, values));
            locals[index].expanded(&shared.to_vec())
        };
        look(&mut control.supervisor.observer, locals, field);
        control.supervisor.observer.spreads.clone()
    }
}

impl Formulas {
    pub fn solves(&self, subdomain: usize) -> usize {
        self.solves.get(&subdomain).copied().unwrap_or(0)
    }

    /// `problem` is the whole system on the shared unknowns, which serves only to judge the result.
    pub async fn relax(
        &mut self,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        pieces: Pieces<'_, '_>,
        problem: &mut impl Problem,
        start: Option<Array1<f64>>,
    ) -> Result<Relaxed, Agreed> {
        let (model, Pieces { bus, locals, halo }) = (supervisor.model, pieces);
        let network = match &mut self.network {
            Some(network) => network,
            unbuilt => {
                supervisor.enter(Phase::Setup);
                let solvers = locals.iter().map(LocalSystem::solver).collect_vec();
                let sites: Vec<_> = threads::map(locals.iter(), |local| sites(local.layout())).collect();
                let blame = |piece: PieceId| singular(&model.subdomains[piece.subdomain as usize]);
                unbuilt.insert(Network::new(bus, model, halo, &solvers, &sites, blame).await?)
            }
        };
        supervisor.enter(Phase::Solve);
        let mut values = match start {
            Some(values) => values,
            None => problem.best_level().await,
        };
        let control = &mut RelaxationControl::new(supervisor, monitor);
        let ending = policy::relax(bus, halo, network, problem, control, &pieces, &mut values).await;

        let subdomains = locals.iter().map(|local| local.layout().piece.subdomain());
        let counts = bus.gather(Topic::Readings, subdomains.zip(network.take_solves()).collect_vec()).await;
        for (subdomain, solves) in counts.into_iter().flatten().flatten().into_group_map() {
            *self.solves.entry(subdomain).or_default() += solves.iter().sum::<usize>().div_ceil(solves.len());
        }
        Ok(Relaxed { values, ending })
    }
}

/// The interface measure at each shared node. Each surface divides its measure equally among the nodes that tie it.
fn sites(layout: &Layout) -> Sites {
    let labels: FxHashMap<_, _> =
        layout.shared_nodes().map(|(node, _, shared_node)| (node as u32, shared_node.label)).collect();
    let mut sites = Sites::default();
    for (surface, partners) in layout.surfaces.iter().zip(&*layout.partners) {
        let Role::Interface { id, neighbour, .. } = surface.role else { continue };
        let nodes = if partners.is_empty() { layout.facet_nodes(surface) } else { partners.clone() };
        let share = surface.region.measure(layout.space, &layout.maps(surface).1) / nodes.len() as f64;
        for label in nodes.iter().filter_map(|node| labels.get(node)) {
            sites.entry((*label, neighbour)).or_insert((id, 0.0)).1 += share;
        }
    }
    sites
}
