//! Forces on boundaries and interfaces, from the discrete residual, so that they balance the loads.
//!
//! Each component of a force is a flow of momentum, and is shared out at junctions as a flow of heat is.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::Fields;
use super::flow_totals::{Account, FlowTotals, Route};
use super::junction::{Junction, NodalFlux};
use crate::fault::Result;
use crate::linalg::{Symmetry, max_abs};
use crate::local::LocalSystem;
use crate::mesh::point::{self, Point};
use crate::mesh::{Coordinates, MAX_FACET_NODES, quadrature};
use crate::physics::{State, Term, Terms, facet_ratio};
use crate::protocol::{Role, Surface, Unknown};

/// Marks a degree of freedom that is not a junction.
const PLAIN: u32 = u32::MAX;

/// A force and its moment about the origin.
pub type Wrench = [Point; 2];
/// A junction for each component of some nodes, with the position of its node.
type Junctions = Vec<(Unknown, Point, Junction)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ForceTotals {
    /// What the surroundings exert on a boundary, and what the first side of an interface exerts on the second.
    pub wrenches: BTreeMap<Account, Wrench>,
    /// By account, the sums of the magnitudes that make up the force and the moment. They include the forces that the
    /// thermal strain would cause if it were held.
    pub turnovers: BTreeMap<Account, [f64; 2]>,
    /// The sums of the magnitudes of the terms that cancel within all forces and moments, which set their round-off.
    pub cancelled: [f64; 2],
    /// The accounts that have faces.
    spread: BTreeSet<Account>,
}

fn add_size(sums: &mut [f64; 2], at: Point, force: f64) {
    *sums = [sums[0] + force.abs(), sums[1] + force.abs() * point::norm(at)];
}

impl ForceTotals {
    fn book(&mut self, account: Account, at: Point, axis: usize, force: f64) {
        let ([sum, moment], vector) =
            (self.wrenches.entry(account).or_default(), std::array::from_fn(|i| force * f64::from(i == axis)));
        (*sum, *moment) = (point::add(*sum, vector), point::add(*moment, point::cross(at, vector)));
        add_size(self.turnovers.entry(account).or_default(), at, force);
    }

    /// Books a force at a point of an account's faces. About an axis, only its axial part adds up.
    pub fn book_on_face(&mut self, account: Account, space: Coordinates, at: Point, force: Point) {
        (usize::from(space.is_axisymmetric)..space.dim).for_each(|axis| self.book(account, at, axis, force[axis]));
        self.spread.insert(account);
    }

    /// Notes a force that others cancel.
    pub fn cancel(&mut self, at: Point, force: f64) {
        add_size(&mut self.cancelled, at, force);
    }

    /// Books the forces along one axis at a node.
    pub fn settle(&mut self, junction: &Junction, at: Point, axis: usize) {
        let mut flows = FlowTotals::default();
        junction.settle(&mut flows);
        for (account, flow) in flows.flows.into_iter().filter(|flow| flow.0 != Account::Drain) {
            self.book(account, at, axis, if matches!(account, Account::Interface(_)) { flow } else { -flow });
        }
    }

    /// A boundary without faces that bears a notable part of the loads. The displacement at it has no limit.
    pub fn loaded_edge(&self) -> Option<usize> {
        let largest = self.turnovers.values().map(|sums| sums[0]).fold(1e-6 * self.cancelled[0], f64::max);
        let mut loaded =
            self.turnovers.iter().filter(|(account, sums)| !self.spread.contains(account) && sums[0] > 0.02 * largest);
        loaded.find_map(|(&account, _)| if let Account::Boundary(index) = account { Some(index) } else { None })
    }

    pub fn merged(mut self, other: Self) -> Self {
        let add = |sums: &mut [f64], more: &[f64]| izip!(sums, more).for_each(|(sum, more)| *sum += more);
        for (account, wrench) in other.wrenches {
            add(self.wrenches.entry(account).or_default().as_flattened_mut(), wrench.as_flattened());
        }
        other.turnovers.into_iter().for_each(|(account, more)| add(self.turnovers.entry(account).or_default(), &more));
        add(&mut self.cancelled, &other.cancelled);
        self.spread.extend(other.spread);
        self
    }
}

struct Tally<'a> {
    solid: &'a LocalSystem<'a>,
    totals: ForceTotals,
    junctions: Junctions,
    /// The index of the junction of each degree of freedom, or `PLAIN`.
    junction_of: Vec<u32>,
}

/// The forces that a piece can tell alone, and its part of each junction. A stand-in has the forces that enter its
/// solver `beyond` it, by degree of freedom.
pub fn forces(solid: &LocalSystem, fields: &Fields, state: &State, beyond: &[f64]) -> Result<(ForceTotals, Junctions)> {
    let (equation, layout, dim) = (&solid.equation, solid.layout(), solid.layout().space.dim);
    let mut tally = Tally {
        solid,
        totals: ForceTotals::default(),
        junctions: Vec::new(),
        junction_of: vec![PLAIN; solid.values.len()],
    };
    for ((node, subdomain, shared_node), axis) in
        layout.shared_nodes().collect_vec().into_iter().cartesian_product(tally.axes())
    {
        if shared_node.is_joined || shared_node.constraints.iter().any(|it| usize::from(it.component) == axis) {
            tally.junction_of[node * dim + axis] = tally.junctions.len() as u32;
            let unknown = Unknown { label: shared_node.label, component: axis as u8 };
            let outflow = -beyond.get(node * dim + axis).unwrap_or(&0.0);
            let junction = Junction::new(layout, (subdomain, shared_node), axis, outflow);
            tally.junctions.push((unknown, shared_node.at, junction));
        }
    }
    // An outside solver's forces are no more exact than the iteration.
    for (&at, forces) in izip!(&layout.mesh.points, beyond.chunks(dim)) {
        tally.totals.cancel(at, max_abs(forces) * 1e12 * layout.model.solve.tolerance);
    }
    let is_junction = |&node: &u32| tally.junction_of[node as usize * dim..][..dim].iter().any(|&it| it != PLAIN);
    let cells = (0..layout.mesh.cell_count()).filter(|_| layout.surrogate().is_none());
    let cells = cells.filter(|&cell| layout.cell_nodes(cell).iter().any(is_junction)).collect_vec();
    let (mut term, mut terms) = (Term::new(dim, Symmetry::Definite), Terms::new(dim));
    terms.wants_matrix = true;
    layout.mesh.try_in_batches(cells.into_iter(), |batch| {
        let is_batched = equation.terms(batch, state, &mut terms).is_some();
        for (lane, &cell) in batch.cells.iter().enumerate() {
            if is_batched {
                terms.extract(batch, lane, &mut term)
            } else {
                equation.term(cell as usize, state, &mut term)?
            }
            tally.add(&term, None);
        }
        Result::Ok(())
    })?;

    let (pins, leaks) = (&layout.conditions().pins, layout.surrogate().map_or(0, |_| layout.mesh.skin.len()));
    let end = equation.term_count() - leaks;
    for (surface, index) in (layout.mesh.cell_count()..end).enumerate() {
        // The model's own pins come last, after those that stop free motions and bear nothing.
        let pin = (index + pins.len()).checked_sub(end).and_then(|place| pins[place].constraint.boundary);
        let of_pin =
            pin.map(|it| Route { account: Account::Boundary(it as usize), from: layout.piece.subdomain(), to: None });
        let Some(route) = layout.surfaces.get(surface).map(|surface| Route::of(layout, surface)).or(of_pin) else {
            continue;
        };
        equation.term(index, state, &mut term)?;
        tally.add(&term, Some(route));
    }
    layout.surfaces.iter().for_each(|surface| tally.add_passages(fields, surface));
    Ok((tally.totals, tally.junctions))
}

impl Tally<'_> {
    /// The axes along which there can be a net force.
    fn axes(&self) -> std::ops::Range<usize> {
        let space = self.solid.layout().space;
        usize::from(space.is_axisymmetric)..space.dim
    }

    /// Adds a term's residuals to the junctions, and books them on its `route`.
    fn add(&mut self, term: &Term, route: Option<Route>) {
        let (layout, values) = (self.solid.layout(), &self.solid.values);
        for (i, dof) in term.dofs.iter().map(|&dof| dof as usize).enumerate() {
            let (node, axis) = (dof / layout.space.dim, dof % layout.space.dim);
            let (at, junction) = (layout.mesh.points.get(node), self.junction_of[dof]);
            let booking = route.zip(at).filter(|_| self.axes().contains(&axis));
            if booking.is_none() && junction == PLAIN {
                continue;
            }
            let residual = term.plain_residual(i, values);
            at.into_iter().for_each(|&at| add_size(&mut self.totals.cancelled, at, term.entry(i, i) * values[dof]));
            if let Some((_, _, junction)) = self.junctions.get_mut(junction as usize) {
                junction.outflows[0].1 -= residual;
            }
            if let Some((route, &at)) = booking {
                let is_exerted = route.to.is_some() && route.from == layout.piece.subdomain();
                self.totals.book(route.account, at, axis, if is_exerted { residual } else { -residual });
            }
        }
    }

    /// Adds what the stresses tell of the forces at the nodes of a surface that holds or shares them.
    fn add_passages(&mut self, fields: &Fields, surface: &Surface) {
        let (layout, cell, side) = (self.solid.layout(), surface.cell as usize, usize::from(surface.side));
        let ((map, facet), route) = (layout.maps(surface), Route::of(layout, surface));
        let elasticity = layout.subdomain.elasticity.as_ref().expect("the part is elastic");
        let Ok(material) = fields.material(elasticity, cell, &map, &quadrature::rule(map.shape, 0)[0]) else { return };
        let area = surface.region.measure(layout.space, &facet);
        let held = material.thermal.abs().min(2.0 * material.mu * material.free_strain(layout.space).abs());
        add_size(self.totals.turnovers.entry(route.account).or_default(), facet.middle(), held * area);
        self.totals.spread.insert(route.account);
        if !surface.is_strong() {
            return;
        }
        let (degree, mut outflows) = (layout.full_degree(map.form()), [[0.0; 3]; MAX_FACET_NODES]);
        for (at, in_cell) in
            quadrature::rule(facet.shape, degree).iter().zip(quadrature::on_side(map.shape, side, degree))
        {
            let (frame, [xx, yy, zz, xy, yz, xz]) = (facet.frame(at), fields.stress(cell, &map, in_cell));
            let traction = [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]].map(|row| point::dot(row, frame.normal()));
            let weight = at.weight * frame.measure * layout.space.circumference(facet.position(at));
            for (outflow, share) in izip!(&mut outflows, &at.basis(layout.element).values) {
                *outflow = point::sub(*outflow, point::scale(traction, weight * share));
            }
        }
        let nodes = layout.facet_nodes(surface);
        let conductance = material.stiffness() * facet_ratio(&map, &facet, layout.element) * area / nodes.len() as f64;
        let passes = if let Role::Boundary { constraints, .. } = surface.role { constraints } else { [true; 3] };
        for ((&node, outflow), axis) in izip!(&nodes, outflows).cartesian_product(self.axes()).filter(|it| passes[it.1])
        {
            let junction = &mut self.junctions[self.junction_of[node as usize * layout.space.dim + axis] as usize].2;
            let across_facet = material.stiffness() * area / facet.bounds().diagonal();
            let passage = NodalFlux { estimate: outflow[axis], conductance }.corrected(layout, across_facet);
            junction.add_passage(layout.piece.subdomain(), route, passage);
        }
    }
}
