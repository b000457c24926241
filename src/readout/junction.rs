//! The residual at a constrained or joined node tells only each subdomain's net outflow there. This module shares that
//! outflow among the boundaries and interfaces that meet in the node.

use ndarray::{Array1, Array2, s};
use ndarray_linalg::Solve;
use serde::{Deserialize, Serialize};

use super::flow_totals::{Account, FlowTotals, Route};
use crate::protocol::SharedNode;
use crate::space::Layout;

/// One subdomain's side of a surface at a node.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct NodalFlux {
    /// The outflow as estimated from the gradient in the cells.
    pub estimate: f64,
    /// The change in `estimate` for a unit error in `u`.
    pub conductance: f64,
}

impl NodalFlux {
    /// This passage on a stand-in, if the layout is one. `across_facet` is the conductance of a layer as deep as the
    /// facet is wide.
    pub fn corrected(self, layout: &Layout, across_facet: f64) -> Self {
        match layout.surrogate() {
            // A stand-in without its solver's field has no gradient, so any other side's estimate is better.
            Some(it) if !it.has_field => Self { estimate: 0.0, conductance: 1e4 * it.factor * across_facet },
            Some(it) if !layout.subdomain.has_law(layout.field) => {
                Self { estimate: it.factor * self.estimate, conductance: it.factor * self.conductance }
            }
            _ => self,
        }
    }
}

/// What is known of the flows through one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Junction {
    pub(super) outflows: Vec<(usize, f64)>,
    pub(super) passages: Vec<(usize, Route, NodalFlux)>,
    /// The subdomains in which the node is constrained with no surface to show for it: on an edge, or by an outside solver.
    pub(super) drains: Vec<(usize, Account)>,
}

/// A flow from one subdomain to another, or out of the model.
struct Path {
    route: Route,
    from: usize,
    to: Option<usize>,
    weighted_estimate: f64,
    resistance: f64,
}

impl Junction {
    /// The junction of one component of a node of this `subdomain`, as the piece with this layout has it.
    pub(super) fn new(
        layout: &Layout,
        (subdomain, node): (usize, &SharedNode),
        component: usize,
        outflow: f64,
    ) -> Self {
        let mut constraints = node.constraints.iter().filter(|it| usize::from(it.component) == component);
        let drain = constraints.find_map(|constraint| match constraint.boundary.map(|index| index as usize) {
            None => layout.surrogate().map(|_| Account::Drain),
            Some(index) => {
                let is_own = layout.model.boundaries[index].subdomains.binary_search(&subdomain).is_ok();
                (node.is_on_ridge && is_own).then_some(Account::Boundary(index))
            }
        });
        let drains = drain.filter(|_| subdomain == layout.piece.subdomain()).map(|account| (subdomain, account));
        Self { outflows: vec![(subdomain, outflow)], passages: Vec::new(), drains: drains.into_iter().collect() }
    }

    pub fn merge(&mut self, other: Self) {
        self.outflows.extend(other.outflows);
        self.drains.extend(other.drains);
        other.passages.into_iter().for_each(|(subdomain, route, passage)| self.add_passage(subdomain, route, passage));
    }

    #[inline]
    pub(super) fn add_passage(&mut self, subdomain: usize, route: Route, passage: NodalFlux) {
        match self.passages.iter_mut().find(|known| (known.0, known.1) == (subdomain, route)) {
            Some((_, _, known)) => {
                known.estimate += passage.estimate;
                known.conductance += passage.conductance;
            }
            None => {
                self.passages.reserve_exact(1);
                self.passages.push((subdomain, route, passage));
            }
        }
    }

    /// Adds to the totals the flows nearest to the estimates that give every subdomain its outflow. The corrections run
    /// through the paths as currents do through resistors.
    pub fn settle(&self, flow_totals: &mut FlowTotals) {
        if !self.drains.is_empty() {
            return self.drained().settle(flow_totals);
        }
        // Most nodes have one path, and the side that conducts worse tells its flow.
        let order = |passage: &&(usize, Route, NodalFlux)| (passage.2.conductance.to_bits(), passage.0);
        if let Some(&(side, route, _)) = self.passages.iter().min_by_key(order)
            && self.passages.iter().all(|passage| passage.1 == route)
        {
            let outflow: f64 = self.outflows.iter().filter(|known| known.0 == side).map(|known| known.1).sum();
            return flow_totals.book(route.account, if side == route.from { outflow } else { -outflow });
        }
        let conductance = |subdomain: usize| -> f64 {
            self.passages.iter().filter(|passage| passage.0 == subdomain).map(|passage| passage.2.conductance).sum()
        };
        let mut subdomains: Vec<usize> = self.passages.iter().map(|passage| passage.0).collect();
        subdomains.sort_unstable_by(|&a, &b| conductance(a).total_cmp(&conductance(b)).then(a.cmp(&b)));
        subdomains.dedup();
        let paths = self.paths(&subdomains);

        let count = subdomains.len();
        let (mut network, mut unmet) = (Array2::<f64>::zeros((count, count)), Array1::<f64>::zeros(count));
        for &(subdomain, outflow) in &self.outflows {
            subdomains
                .iter()
                .position(|&known| known == subdomain)
                .into_iter()
                .for_each(|index| unmet[index] += outflow);
        }
        let ends = |path: &Path| [(path.from, 1.0)].into_iter().chain(path.to.map(|to| (to, -1.0)));
        for path in &paths {
            for (i, sign) in ends(path) {
                unmet[i] -= sign * path.weighted_estimate / path.resistance;
                ends(path).for_each(|(j, other_sign)| network[(i, j)] += sign * other_sign / path.resistance);
            }
        }
        // With no way out, the best conductor takes what the iteration has left over: its outflow is the least sure.
        let free = if paths.iter().any(|path| path.to.is_none()) { count } else { count.saturating_sub(1) };
        let potentials = match free {
            0 => Array1::zeros(0),
            1 => Array1::from_elem(1, unmet[0] / network[(0, 0)]),
            _ => network
                .slice(s![..free, ..free])
                .solve(&unmet.slice(s![..free]))
                .unwrap_or_else(|_| Array1::zeros(free)),
        };
        for path in &paths {
            let drop: f64 = ends(path).map(|(i, sign)| sign * potentials.get(i).unwrap_or(&0.0)).sum();
            flow_totals.book(path.route.account, (path.weighted_estimate + drop) / path.resistance);
        }
    }

    /// This junction with a passage for each drain. Nothing is known of a drain's flow, so it takes all that is left,
    /// unless a face of the model constrains the node too.
    fn drained(&self) -> Self {
        let mut drained = Self { drains: Vec::new(), ..self.clone() };
        let conductance =
            1e6 * self.passages.iter().map(|passage| passage.2.conductance).reduce(f64::max).unwrap_or(1.0);
        for &(from, account) in &self.drains {
            if !self.passages.iter().any(|passage| passage.0 == from && passage.1.to.is_none()) {
                drained.add_passage(from, Route { account, from, to: None }, NodalFlux { estimate: 0.0, conductance });
            }
        }
        drained
    }

    /// The two sides of an interface make one path, whose estimate leans to the poorer conductor.
    fn paths(&self, subdomains: &[usize]) -> Vec<Path> {
        let index = |subdomain: usize| subdomains.iter().position(|&known| known == subdomain);
        let mut paths: Vec<Path> = Vec::new();
        for &(subdomain, route, passage) in &self.passages {
            let known = paths.iter().position(|path| path.route == route).unwrap_or_else(|| {
                let from = index(route.from).expect("both sides of an interface report");
                paths.push(Path { route, from, to: route.to.and_then(index), weighted_estimate: 0.0, resistance: 0.0 });
                paths.len() - 1
            });
            let sign = if subdomain == route.from { 1.0 } else { -1.0 };
            paths[known].weighted_estimate += sign * passage.estimate / passage.conductance;
            paths[known].resistance += 1.0 / passage.conductance;
        }
        paths
    }
}
