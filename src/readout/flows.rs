//! Flows through boundaries and interfaces, from the discrete residual, so that they balance the sources.

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;

use super::Fields;
use super::carried::book_carried;
use super::flow_totals::{FlowTotals, Route};
use super::junction::{Junction, NodalFlux};
use crate::fault::Result;
use crate::linalg::{Lanes, max_abs, vectorised};
use crate::local::LocalSystem;
use crate::mesh::{CellBatch, MAX_FACET_NODES, point, quadrature};
use crate::physics::conductivity::along;
use crate::physics::{Reach, State, Term, Terms, facet_ratio};
use crate::protocol::{Label, Role, Surface, TimeLevel};

/// Marks a node that is not a junction.
const PLAIN: u32 = u32::MAX;
/// Where sources and storage cancel in every cell, their remainder is up to this many tolerances of either.
const NOISE_TOLERANCES: f64 = 1e3;

struct Tally<'a> {
    heat: &'a LocalSystem<'a>,
    state: State<'a>,
    flow_totals: FlowTotals,
    junctions: Vec<(Label, Junction)>,
    /// The index of each node's junction, or `PLAIN`.
    junction_of: &'a [u32],
    /// The sum of the magnitudes of the cells' loads.
    cell_loads: f64,
}

/// The flows that a piece can tell alone, and its part of each junction. `beyond` is empty, or has for each node a
/// residual that the equation's terms do not show. For a stand-in, that residual replaces the terms of the cells and
/// the leaks. Carried heat counts from `level`.
pub fn flows(
    heat: &LocalSystem,
    time_level: TimeLevel,
    beyond: &[f64],
    level: f64,
) -> Result<(FlowTotals, Vec<(Label, Junction)>)> {
    let (layout, absorbs, mut flow_totals) = (heat.layout(), heat.equation.properties().absorbs, FlowTotals::default());
    let (mut junctions, mut junction_of) = (Vec::new(), vec![PLAIN; heat.values.len()]);
    for (node, subdomain, shared_node) in layout.shared_nodes().filter(|(_, _, shared_node)| {
        shared_node.is_joined || !shared_node.constraints.is_empty() || shared_node.terminal.is_some()
    }) {
        junction_of[node] = junctions.len() as u32;
        let outflow = -beyond.get(node).unwrap_or(&0.0);
        junctions.push((shared_node.label, Junction::new(layout, (subdomain, shared_node), 0, outflow)));
    }
    flow_totals.defect = -beyond.iter().sum::<f64>();
    if !absorbs {
        let [sources, magnitudes] = heat.cell_loads();
        (flow_totals.defect, flow_totals.turnover, flow_totals.is_driven) =
            (flow_totals.defect + sources, magnitudes, magnitudes > 0.0);
    }

    if let Some(surrogate) = layout.surrogate() {
        // An outside solver's fluxes are no more exact than the iteration.
        let reach = layout.mesh.bounds().diagonal().powi(layout.space.dim as i32 - 2);
        flow_totals.cancelled = surrogate.factor * reach * max_abs(&heat.values) * 1e12 * layout.model.solve.tolerance;
        flow_totals.turnover = beyond.iter().map(|flux| flux.abs()).sum();
    }

    book_carried(heat, time_level, level, &mut flow_totals);

    let mut tally = Tally {
        heat,
        state: heat.state(time_level),
        flow_totals,
        junctions,
        junction_of: &junction_of,
        cell_loads: 0.0,
    };
    let mut term = Term::new(1, heat.equation.properties().symmetry);
    let (cells, is_junction) = (0..layout.mesh.cell_count(), |&node: &u32| junction_of[node as usize] != PLAIN);
    let meets_junction = |&cell: &usize| layout.cell_nodes(cell).iter().any(is_junction);
    if !tally.junctions.is_empty() && layout.surrogate().is_none() {
        tally.add_cells(cells.clone().filter(meets_junction), &mut term)?;
    }
    if absorbs && layout.surrogate().is_none() {
        term.wants_stiffness = false;
        tally.add_cells(cells.filter(|cell| !meets_junction(cell)), &mut term)?;
    }
    let properties = heat.equation.properties();
    if layout.field.is_named() || properties.is_nonlinear || properties.inputs_reach != Reach::Nothing {
        tally.flow_totals.noise = NOISE_TOLERANCES * layout.model.solve.tolerance * tally.cell_loads;
    }
    tally.add_surfaces(&mut term)?;
    tally.add_passages(&Fields::new(Some(heat), None, time_level));
    Ok((tally.flow_totals, tally.junctions))
}

impl Tally<'_> {
    fn add_cells(&mut self, cells: impl Iterator<Item = usize>, term: &mut Term) -> Result<()> {
        let (equation, mut terms) = (&self.heat.equation, Terms::new(1));
        let absorbs = equation.properties().absorbs;
        terms.wants_matrix = term.wants_stiffness;
        equation.layout().mesh.try_in_batches(cells, |batch| {
            let mut losses = Lanes::ZERO;
            if equation.terms(batch, &self.state, &mut terms).is_some() {
                losses = vectorised(
                    #[inline(always)]
                    || self.add_terms(batch, &mut terms),
                );
            } else {
                for (&cell, loss) in batch.cells.iter().zip(&mut losses.0) {
                    equation.term(cell as usize, &self.state, term)?;
                    self.cell_loads += term.load[..term.dofs.len()].iter().map(|load| load.abs()).sum::<f64>();
                    let convected = term.convected(&self.heat.values);
                    self.flow_totals.convect(convected);
                    *loss = self.add_term(term)[0] - convected;
                }
            }
            losses.0[..batch.cells.len()].iter().filter(|_| absorbs).for_each(|&loss| self.flow_totals.absorb(loss));
            Ok(())
        })
    }

    /// Adds a term's residuals, and returns their sums at the piece's own nodes and at the ghosts.
    fn add_term(&mut self, term: &Term) -> [f64; 2] {
        let (u, mut sums) = (&self.heat.values, [0.0; 2]);
        for (i, &node) in term.dofs.iter().enumerate() {
            let residual = term.residual(i, u);
            sums[usize::from(node as usize >= self.heat.layout().mesh.points.len())] += residual;
            self.flow_totals.cancelled += term.load[i].abs();
            self.add_at_node(node, residual, term.entry(i, i));
        }
        sums
    }

    /// Adds the residuals of a batch, and returns each cell's sum. A batch without its matrices must meet no junction.
    #[inline(always)]
    fn add_terms(&mut self, batch: &CellBatch, terms: &mut Terms) -> Lanes {
        terms.gather(batch, |node| self.heat.values[node]);
        let [mut sums, mut loads] = [Lanes::ZERO; 2];
        for i in 0..terms.size() {
            let residual = terms.residual(i);
            if terms.wants_matrix {
                for lane in 0..batch.cells.len() {
                    self.add_at_node(batch.nodes[i][lane], residual.0[lane], terms.entry(i, i).0[lane]);
                }
            }
            sums += residual;
            loads += terms.load[i].abs();
        }
        self.flow_totals.cancelled += batch.total(loads);
        self.cell_loads += batch.total(loads);
        sums
    }

    #[inline(always)]
    fn add_at_node(&mut self, node: u32, residual: f64, diagonal: f64) {
        if let Some((_, junction)) = self.junctions.get_mut(self.junction_of[node as usize] as usize) {
            junction.outflows[0].1 -= residual;
            self.flow_totals.cancelled += (diagonal * self.heat.values[node as usize]).abs();
        }
    }

    /// Adds all terms but those of the cells.
    fn add_surfaces(&mut self, term: &mut Term) -> Result<()> {
        let (equation, layout) = (&self.heat.equation, self.heat.layout());
        term.wants_stiffness = true;
        let leaks = layout.surrogate().map_or(0, |_| layout.mesh.skin.len());
        for (surface, index) in (layout.mesh.cell_count()..equation.term_count() - leaks).enumerate() {
            equation.term(index, &self.state, term)?;
            let [own, ghosts] = self.add_term(term);
            match layout.surfaces.get(surface).filter(|surface| !surface.is_strong()).map(|it| Route::of(layout, it)) {
                None => self.flow_totals.convect(own + ghosts),
                Some(route) if route.to.is_none() => self.flow_totals.book(route.account, own),
                Some(route) => {
                    self.flow_totals
                        .book(route.account, if route.from == layout.piece.subdomain() { own } else { ghosts });
                    self.flow_totals.absorb(own + ghosts);
                }
            }
        }
        Ok(())
    }

    fn add_passages(&mut self, fields: &Fields) {
        let layout = fields.layout;
        let terminals: FxHashMap<_, _> = layout
            .shared_nodes()
            .filter_map(|(node, _, shared_node)| Some((node as u32, shared_node.terminal()? as usize)))
            .collect();
        // A `uniform` boundary also passes heat from some of its nodes to others, which adds up to nothing.
        let passes = |surface: &Surface, node: &u32| match surface.role {
            _ if surface.is_strong() => true,
            Role::Boundary { index, .. } => terminals.get(node) == Some(&index),
            Role::Interface { .. } => false,
        };
        let may_pass = |surface: &&Surface| surface.is_strong() || !terminals.is_empty();
        for surface in layout.surfaces.iter().filter(may_pass) {
            let route = Route::of(layout, surface);
            for (node, passage) in fields.passages(surface).into_iter().filter(|(node, _)| passes(surface, node)) {
                let (_, junction) = &mut self.junctions[self.junction_of[node as usize] as usize];
                junction.add_passage(layout.piece.subdomain(), route, passage);
            }
        }
    }
}

impl Fields<'_> {
    /// The passage at each node of a surface, which must be a whole facet.
    fn passages(&self, surface: &Surface) -> ArrayVec<(u32, NodalFlux), MAX_FACET_NODES> {
        let (layout, cell, side) = (self.layout, surface.cell as usize, usize::from(surface.side));
        let ((map, facet), conductivity) = (layout.maps(surface), &self.heat.as_ref().expect("flows are of heat").1);
        let in_middle = || conductivity.unchecked(&self.point(cell, &map, &quadrature::rule(map.shape, 0)[0]))[0];
        let is_uniform =
            map.form().is_straight_simplex() && conductivity.constant.is_some() && !layout.space.is_axisymmetric;
        let degree = match is_uniform {
            true => 2 * layout.element as usize - 1,
            false => layout.full_degree(map.form()) + 2 * usize::from(!facet.is_affine()),
        };
        let (on_facet, locals) = (quadrature::rule(facet.shape, degree), map.shape.sides()[side].nodes(layout.element));
        let (mut estimates, mut area) = ([0.0; MAX_FACET_NODES], 0.0);
        for (at, in_cell) in on_facet.iter().zip(quadrature::on_side(map.shape, side, degree)) {
            let frame = facet.frame(at);
            let weight = at.weight * frame.measure * layout.space.circumference(facet.position(at));
            let outflow = weight * point::dot(self.flux(cell, &map, in_cell), frame.normal());
            estimates.iter_mut().zip(&at.basis(layout.element).values).for_each(|(sum, share)| *sum += share * outflow);
            area += weight;
        }
        let across = along(&conductivity.constant.unwrap_or_else(in_middle), facet.frame(&on_facet[0]).normal());
        let conductance = across * facet_ratio(&map, &facet, layout.element) * area / locals.len() as f64;
        let passage = |(&local, estimate): (&usize, f64)| {
            let passage =
                NodalFlux { estimate, conductance }.corrected(layout, across * area / facet.bounds().diagonal());
            (layout.mesh.cell(cell)[local], passage)
        };
        locals.iter().zip(estimates).map(passage).collect()
    }
}
