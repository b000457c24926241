//! Flows through boundaries and interfaces, from the discrete residual, so that they balance the sources.

use indexmap::IndexMap;

use super::junction::{Junction, Passage};
use super::ledger::{Account, Ledger};
use super::nitsche::facet_stiffness;
use super::solution::Solution;
use super::terms::Term;
use crate::fault::Result;
use crate::protocol::{Label, Surface};

impl Solution<'_> {
    /// The flows that this piece can tell alone, and its part of each junction.
    pub fn flows(&self) -> Result<(Ledger, Vec<(Label, Junction)>)> {
        let (problem, u) = (&self.problem, &self.values);
        let (own_nodes, subdomain) = (problem.piece.mesh.points.len(), problem.piece.subdomain());
        let mut ledger = Ledger { defect: self.bulk.source, turnover: self.bulk.source_magnitude, ..Ledger::default() };
        for absorbed in self.bulk.absorption.iter().zip(u).map(|(rate, u)| rate * u) {
            ledger.defect -= absorbed;
            ledger.turnover += absorbed.abs();
        }

        let mut junctions = IndexMap::new();
        let mut is_junction = vec![false; problem.node_count()];
        for (node, subdomain, tag) in problem.tags().filter(|(_, _, tag)| tag.carries_flow) {
            junctions
                .insert(node as u32, (tag.label, Junction { outflows: vec![(subdomain, 0.0)], passages: Vec::new() }));
            is_junction[node] = true;
        }
        let (mut term, has_junctions) = (Term::new(), !junctions.is_empty());
        let mut drain = |term: &Term, ledger: &mut Ledger| {
            for (i, &node) in term.nodes.iter().enumerate().filter(|&(_, &node)| is_junction[node as usize]) {
                junctions[&node].1.outflows[0].1 -= term.residual(i, u);
                ledger.cancelled += (term.entry(i, i) * u[node as usize]).abs();
            }
        };
        for cell in (0..problem.piece.mesh.cell_count()).take_while(|_| has_junctions) {
            if problem.cell_nodes(cell).iter().any(|&node| is_junction[node as usize]) {
                problem.cell_term(cell, &mut term)?;
                drain(&term, &mut ledger);
            }
        }
        for (index, surface) in problem.piece.surfaces.iter().enumerate() {
            problem.surface_term(index, &mut term)?;
            drain(&term, &mut ledger);
            let own = 0..term.nodes.iter().take_while(|&&node| (node as usize) < own_nodes).count();
            let account = Account::of(subdomain, &surface.role);
            ledger.book(account, account.sign(subdomain) * own.clone().map(|i| term.residual(i, u)).sum::<f64>());
            ledger.cancelled += own.map(|i| term.load[i].abs()).sum::<f64>();
        }
        for surface in problem.piece.surfaces.iter().filter(|surface| problem.is_strong(surface)) {
            for (node, passage) in self.passages(surface) {
                junctions[&node].1.add_passage(subdomain, Account::of(subdomain, &surface.role), passage);
            }
        }
        Ok((ledger, junctions.into_values().collect()))
    }

    fn passages(&self, surface: &Surface) -> Vec<(u32, Passage)> {
        let (problem, piece, index) = (&self.problem, self.piece(), surface.cell as usize);
        let ((cell, facet), nodes) = (problem.maps(surface), problem.facet_nodes(surface));
        let stiffness = facet_stiffness(&piece.mesh, index, surface.side.into(), piece.element, &problem.conductivity);
        let conductance = stiffness * facet.measure() / nodes.len() as f64;
        let mut passages: Vec<_> = nodes.iter().map(|&node| (node, Passage { estimate: 0.0, conductance })).collect();
        let level = self.values[nodes[0] as usize];
        for at in surface.region.quadrature(&facet, problem.full_degree(&cell)) {
            let fluxes = problem.trace(&cell, surface.side, &at).fluxes;
            let drops = problem.cell_nodes(index).iter().map(|&node| level - self.values[node as usize]);
            let outflow = at.weight * drops.zip(fluxes).map(|(drop, flux)| drop * flux).sum::<f64>();
            let shares = facet.shape.basis(piece.element, at.xi).values;
            passages.iter_mut().zip(shares).for_each(|((_, passage), share)| passage.estimate += share * outflow);
        }
        passages
    }
}
