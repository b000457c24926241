//! Flows through boundaries and interfaces, from the discrete residual, so that they balance the sources.

use indexmap::IndexMap;

use super::Fields;
use super::junction::{Junction, Passage};
use super::ledger::{Ledger, Route};
use crate::fault::Result;
use crate::mesh::quadrature::Station;
use crate::mesh::{point, quadrature};
use crate::protocol::{Label, Moment, Surface};
use crate::solver::conductivity::along;
use crate::solver::direct::{Direct, Term};
use crate::solver::fem::facet_ratio;

/// The flows that a piece can tell alone, and its part of each junction. `beyond` has, for each node or for none, a
/// residual that the equation's terms do not show.
pub fn flows(heat: &Direct, moment: Moment, beyond: &[f64]) -> Result<(Ledger, Vec<(Label, Junction)>)> {
    let (equation, layout, state, u) = (&heat.equation, heat.layout(), heat.state(moment), &heat.values);
    let (cells, nature, mut ledger) = (layout.mesh.cell_count(), equation.nature(), Ledger::default());
    let (mut junctions, mut is_junction) = (IndexMap::new(), vec![false; u.len()]);
    for (node, subdomain, tag) in layout.tags().filter(|(_, _, tag)| tag.is_joined || !tag.holds.is_empty()) {
        let outflows = vec![(subdomain, -beyond.get(node).unwrap_or(&0.0))];
        junctions.insert(node as u32, (tag.label, Junction { outflows, passages: Vec::new() }));
        is_junction[node] = true;
    }
    ledger.defect = -beyond.iter().sum::<f64>();
    if !nature.absorbs {
        let [sources, magnitudes] = heat.cell_loads();
        (ledger.defect, ledger.turnover, ledger.is_driven) = (ledger.defect + sources, magnitudes, magnitudes > 0.0);
    }

    let mut term = Term::new(1, nature.symmetry);
    let first = if nature.absorbs || !junctions.is_empty() { 0 } else { cells };
    for index in first..equation.term_count() {
        term.wants_stiffness =
            index >= cells || layout.cell_nodes(index).iter().any(|&node| is_junction[node as usize]);
        if !term.wants_stiffness && !nature.absorbs {
            continue;
        }
        equation.term(index, &state, &mut term)?;
        let (mut own, mut ghosts) = (0.0, 0.0);
        for (i, &node) in term.dofs.iter().enumerate() {
            let residual = term.residual(i, u);
            *(if (node as usize) < layout.mesh.points.len() { &mut own } else { &mut ghosts }) += residual;
            ledger.cancelled += term.load[i].abs();
            if is_junction[node as usize] {
                junctions[&node].1.outflows[0].1 -= residual;
                ledger.cancelled += (term.entry(i, i) * u[node as usize]).abs();
            }
        }
        match index
            .checked_sub(cells)
            .and_then(|surface| layout.surfaces.get(surface))
            .map(|surface| Route::of(layout, surface))
        {
            None if index < cells && !nature.absorbs => {}
            None => ledger.absorb(own + ghosts),
            Some(route) if route.to.is_none() => ledger.book(route.account, own),
            Some(route) => {
                ledger.book(route.account, if route.from == layout.piece.subdomain() { own } else { ghosts });
                ledger.absorb(own + ghosts);
            }
        }
    }
    let fields = Fields::new(Some(heat), None, moment);
    for surface in layout.surfaces.iter().filter(|surface| surface.is_strong()) {
        for (node, passage) in fields.passages(surface) {
            junctions[&node].1.add_passage(layout.piece.subdomain(), Route::of(layout, surface), passage);
        }
    }
    Ok((ledger, junctions.into_values().collect()))
}

impl Fields<'_> {
    fn passages(&self, surface: &Surface) -> Vec<(u32, Passage)> {
        let (layout, cell) = (self.layout, surface.cell as usize);
        let ((map, facet, points), nodes) = (layout.quadrature(surface), layout.facet_nodes(surface));
        let conductivity = &self.heat.as_ref().expect("flows are those of heat").1;
        let k = conductivity.unchecked(&self.spot(cell, &map, &quadrature::rule(map.shape, 0)[0]))[0];
        let stiffness =
            along(&k, points[0].normal) * facet_ratio(layout.mesh, cell, surface.side.into(), layout.element);
        let conductance = stiffness * points.iter().map(|at| at.weight).sum::<f64>() / nodes.len() as f64;
        let mut passages: Vec<_> = nodes.iter().map(|&node| (node, Passage { estimate: 0.0, conductance })).collect();
        for at in points {
            let station = Station::new(map.shape, map.shape.side_to_cell(surface.side.into(), at.xi), 0.0);
            let outflow = at.weight * point::dot(self.flux(cell, &map, &station), at.normal);
            let shares = facet.shape.basis(layout.element, at.xi).values;
            passages.iter_mut().zip(shares).for_each(|((_, passage), share)| passage.estimate += share * outflow);
        }
        passages
    }
}
