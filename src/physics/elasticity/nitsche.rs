//! The parts of Nitsche's terms at one point of a joint or of a support.
//!
//! With `t(u)` the traction on the own side, and `P` the projection on the directions that are tied, the term is the
//! integral of `c P[u] · [v] - P t(u) · [v] - P t(v) · [u]`. Where the two sides are apart, as two facetings or across a
//! `gap`, a rigid link that expands with the heat joins them, so that a body which turns or swells freely has no stress.
//! Only a contact with a `gap` has no link: there the distance is a clearance.

use super::{Material, hoop_strain};
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{InterfaceId, Joint, Model, Support};
use crate::physics::conductivity::{Tensor, times};
use crate::physics::{MaterialPoint, Sign, Term, Trace};
use crate::protocol::{Role, Surface};
use crate::space::Layout;

pub(super) struct TiedPoint {
    /// For each degree of freedom, the tied part of its jump, and its traction.
    pub jumps: Vec<Point>,
    pub tractions: Vec<Point>,
    /// The jump that is asked for.
    pub held: Point,
    /// How far the sides of a contact are apart before any load or heat. An interference makes it negative.
    pub clearance: f64,
    pub penalty: f64,
    /// The `joint_normal`, and the traction that the heat takes away.
    pub normal: Point,
    pub thermal: Point,
}

/// The part of the normal that the constrained axes leave free, unless that is next to nothing.
fn beside_axes(normal: Point, constraints: [bool; 3]) -> Option<Point> {
    let left: Point = std::array::from_fn(|axis| if constraints[axis] { 0.0 } else { normal[axis] });
    (point::norm(left) > 1e-6).then_some(left)
}

/// The normal along which a joint that slides is tied. Where a curved face meets a flat one across a `gap`, it is that of
/// the flat one, on which the other can then slide freely.
pub(super) fn joint_normal(model: &Model, surface: &Surface, own: Point) -> Point {
    let has_gap = matches!(surface.role, Role::Interface { id: InterfaceId::Declared(index), .. } if model.interfaces[index].gap.is_some());
    let flat = surface.coupling().filter(|it| has_gap && it.is_flat());
    flat.map_or(own, |it| point::scale(it.map.normal(), point::dot(it.map.normal(), own).signum()))
}

/// The directions that a surface ties, as a projection.
fn tied(model: &Model, surface: &Surface, normal: Point) -> Tensor {
    let (axes, other) = match surface.role {
        Role::Boundary { constraints, is_guided, .. } => {
            (constraints, beside_axes(normal, constraints).filter(|_| is_guided))
        }
        Role::Interface { id, .. } if model.joint(id) == Joint::Bonded => ([true; 3], None),
        Role::Interface { .. } => ([false; 3], Some(normal)),
    };
    let of_other = |i: usize, j: usize| other.map_or(0.0, |it| it[i] * it[j] / point::dot(it, it));
    std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j && axes[i]) + of_other(i, j)))
}

/// The displacement that a support asks for, in the directions that it ties.
fn supported(support: &Support, surface: &Surface, normal: Point, point: &MaterialPoint) -> Result<Point> {
    let Role::Boundary { constraints, is_guided, .. } = surface.role else { return Ok([0.0; 3]) };
    let (read, mut held) = (|given| point.read("displacement", given, Sign::Any), [0.0; 3]);
    for (axis, given) in support.displacement.iter().enumerate().filter(|it| constraints[it.0]) {
        held[axis] = given.as_ref().map(read).transpose()?.unwrap_or_default().value;
    }
    if let Some((given, along)) = support.normal.as_ref().filter(|_| is_guided).zip(beside_axes(normal, constraints)) {
        let lacking = read(given)?.value - point::dot(held, normal);
        held = point::add(held, point::scale(along, lacking / point::dot(along, along)));
    }
    Ok(held)
}

impl TiedPoint {
    /// `layout` may be that of any field. `penalty` is per unit of stiffness, and `nodes` counts those of both sides.
    pub fn new(
        layout: &Layout,
        (surface, penalty, nodes): (&Surface, f64, usize),
        (at, trace): (&FacetPoint, &Trace),
        point: &MaterialPoint,
    ) -> Result<Self> {
        let (model, dim) = (layout.model, layout.space.dim);
        let material = Material::at(layout.subdomain.elasticity.as_ref().expect("the part is elastic"), point)?;
        let normal = joint_normal(model, surface, at.normal);
        let tied = tied(model, surface, normal);
        let link = surface.coupling().map_or([0.0; 3], |it| point::sub(it.map.position_at(it.locate(at.at)), at.at));
        // A link whose length is mere round-off would only add round-off to the matrix.
        let link = if point::norm(link) > 1e-3 * layout.piece.tolerance { link } else { [0.0; 3] };
        let of_basis = |dof: usize| {
            let (node, component) = (dof / dim, dof % dim);
            let jump = point::scale(tied[component], trace.jumps[node]);
            if node >= trace.own {
                return (jump, [0.0; 3]);
            }
            let slope = trace.gradients[node];
            let turn = point::sub(
                point::scale(tied[component], point::dot(slope, link)),
                point::scale(times(&tied, slope), link[component]),
            );
            let jump = point::add(jump, point::scale(turn, 0.5));
            let mut gradients = Tensor::default();
            gradients[component] = slope;
            let hoop =
                if component == 0 { hoop_strain(layout.space, at.at, 0.0, trace.jumps[node], slope[0]) } else { 0.0 };
            (jump, times(&material.without_heat().stress(&gradients, hoop), at.normal))
        };
        let (jumps, tractions) = (0..nodes * dim).map(of_basis).unzip();

        let on_surface = point.evaluator.at(at.at, 0.0);
        let (mut held, mut clearance) = (point::scale(times(&tied, link), -material.free_strain(layout.space)), 0.0);
        match surface.role {
            Role::Boundary { index, .. } => {
                let support = model.boundaries[index].support.as_ref().expect("it claims this field");
                held = supported(support, surface, at.normal, &on_surface)?;
            }
            Role::Interface { id: id @ InterfaceId::Declared(index), .. } if model.joint(id) == Joint::Contact => {
                let interface = &model.interfaces[index];
                if interface.gap.is_some() {
                    (held, clearance) = ([0.0; 3], point::dot(link, normal));
                }
                if let Some(interference) = &interface.interference {
                    clearance -= on_surface.read("interference", interference, Sign::Any)?.value;
                }
                held = point::add(held, point::scale(normal, clearance));
            }
            Role::Interface { .. } => {}
        }
        Ok(Self {
            jumps,
            tractions,
            held,
            clearance,
            penalty: penalty * material.stiffness(),
            normal,
            thermal: point::scale(at.normal, material.thermal),
        })
    }

    /// Adds the term of a tie that holds both ways. A `load` in a tied direction is borne by the support.
    pub fn add_to(&self, term: &mut Term, at: &FacetPoint, load: Point) {
        let Self { jumps, tractions, .. } = self;
        let pull = |(&jump, &traction): (&Point, &Point)| point::sub(point::scale(jump, self.penalty), traction);
        let pulls: Vec<Point> = jumps.iter().zip(tractions).map(pull).collect();
        term.add(jumps.len(), |i, j| at.weight * (point::dot(jumps[i], pulls[j]) - point::dot(tractions[i], jumps[j])));
        let borne = point::add(self.thermal, load);
        for (i, sum) in term.load[..jumps.len()].iter_mut().enumerate() {
            *sum += at.weight * (point::dot(pulls[i], self.held) - point::dot(jumps[i], borne));
        }
    }
}
