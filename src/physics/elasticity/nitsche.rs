//! The parts of Nitsche's terms at one point of a joint or of a support.
//!
//! With `t(u)` the traction on the own side, and `P` the projection on the directions that are tied, the term is the
//! integral of `c P[u] · [v] - P t(u) · [v] - P t(v) · [u]`. Where the two sides are apart, as two facetings or across a
//! `gap`, a rigid link that expands with the heat joins them, so that a body which turns or swells freely has no stress.
//! Only a contact with a `gap` has no link: there the distance is a clearance.

use arrayvec::ArrayVec;
use itertools::izip;

use super::{Material, hoop_strain};
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::model::{InterfaceId, Joint, Model, Support};
use crate::physics::{MAX_TERM_NODES, MaterialPoint, Sign, Term, Trace};
use crate::protocol::{Role, Surface};
use crate::space::Layout;

/// A number for each degree of freedom of a term.
type ByDof = ArrayVec<f64, { 3 * MAX_TERM_NODES }>;

/// The parts of a tie along one direction.
pub(super) struct Tied {
    pub direction: Point,
    /// The jump and the traction that each degree of freedom causes.
    pub jumps: ByDof,
    pub tractions: ByDof,
    /// The jump that is asked for, and the traction that the heat takes away.
    pub held: f64,
    pub thermal: f64,
}

pub(super) struct TiedPoint {
    /// The directions are orthonormal. A joint that slides has one.
    pub ties: ArrayVec<Tied, 3>,
    /// How far the sides of a contact are apart before any load or heat. An interference makes it negative.
    pub clearance: f64,
    /// The way from this side to the other.
    pub link: Point,
    pub penalty: f64,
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

/// The directions that a surface ties.
pub(super) fn directions(layout: &Layout, surface: &Surface, normal: Point) -> impl Iterator<Item = Point> {
    let (axes, other) = match surface.role {
        Role::Boundary { constraints, is_guided, .. } => {
            (constraints, beside_axes(normal, constraints).filter(|_| is_guided))
        }
        Role::Interface { id, .. } if layout.model.joint(id) == Joint::Bonded => ([true; 3], None),
        Role::Interface { .. } => ([false; 3], Some(normal)),
    };
    let axes =
        (0..layout.space.dim).filter(move |&axis| axes[axis]).map(|axis| std::array::from_fn(|i| f64::from(i == axis)));
    axes.chain(other.map(|it| point::scale(it, 1.0 / point::norm(it))))
}

/// The displacement that a support asks for, in the directions that it ties.
pub(super) fn supported(support: &Support, surface: &Surface, normal: Point, point: &MaterialPoint) -> Result<Point> {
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
    #[inline(always)]
    pub fn new(
        layout: &Layout,
        (surface, penalty, nodes): (&Surface, f64, usize),
        (at, trace): (&FacetPoint, &Trace),
        point: &MaterialPoint,
    ) -> Result<Self> {
        let (model, normal) = (layout.model, joint_normal(layout.model, surface, at.normal));
        let material = Material::at(layout.subdomain.elasticity.as_ref().expect("the part is elastic"), point)?;
        let link = surface.coupling().map_or([0.0; 3], |it| point::sub(it.map.position_at(it.locate(at.at)), at.at));
        // A link whose length is mere round-off would only add round-off to the matrix.
        let link = if point::norm(link) > 1e-3 * layout.piece.tolerance { link } else { [0.0; 3] };

        let on_surface = point.evaluator.at(at.at, 0.0);
        let (mut rigid, mut held, mut clearance) = (link, [0.0; 3], 0.0);
        match surface.role {
            Role::Boundary { index, .. } => {
                let support = model.boundaries[index].support.as_ref().expect("it claims this field");
                held = supported(support, surface, at.normal, &on_surface)?;
            }
            Role::Interface { id: id @ InterfaceId::Declared(index), .. } if model.joint(id) == Joint::Contact => {
                let interface = &model.interfaces[index];
                if interface.gap.is_some() {
                    clearance = surface.coupling().and_then(|it| it.even_gap).unwrap_or(point::dot(link, normal));
                    rigid = point::sub(link, point::scale(normal, clearance));
                }
                if let Some(interference) = &interface.interference {
                    clearance -= on_surface.read("interference", interference, Sign::Any)?.value;
                }
                held = point::scale(normal, clearance);
            }
            Role::Interface { .. } => {}
        }
        let held = point::sub(held, point::scale(rigid, material.free_strain(layout.space)));

        let along = |direction: Point| {
            let (lean, mut jumps, mut tractions) = (point::dot(direction, at.normal), ByDof::new(), ByDof::new());
            for (node, &value) in trace.jumps[..nodes].iter().enumerate() {
                let slope = if node < trace.own { trace.gradients[node] } else { [0.0; 3] };
                let (on_link, on_normal, on_direction) =
                    (point::dot(slope, link), point::dot(slope, at.normal), point::dot(slope, direction));
                let hoop = if node < trace.own { hoop_strain(layout.space, at.at, 0.0, value, slope[0]) } else { 0.0 };
                for axis in 0..layout.space.dim {
                    jumps.push(direction[axis] * (value + 0.5 * on_link) - 0.5 * on_direction * link[axis]);
                    let swelling = slope[axis] + if axis == 0 { hoop } else { 0.0 };
                    let shear = direction[axis] * on_normal + at.normal[axis] * on_direction;
                    tractions.push(material.lambda * swelling * lean + material.mu * shear);
                }
            }
            Tied { direction, jumps, tractions, held: point::dot(held, direction), thermal: material.thermal * lean }
        };
        let ties = directions(layout, surface, normal).map(along).collect();
        Ok(Self { ties, clearance, link, penalty: penalty * material.stiffness() })
    }

    /// Adds the term of a tie that holds both ways. A `load` in a tied direction is borne by the support.
    #[inline(always)]
    pub fn add_to(&self, term: &mut Term, weight: f64, load: Point) {
        for Tied { direction, jumps, tractions, held, thermal } in &self.ties {
            let pulls: ByDof = izip!(jumps, tractions).map(|(jump, traction)| self.penalty * jump - traction).collect();
            let opposed: ByDof = tractions.iter().map(|traction| -traction).collect();
            term.add_products(weight, [jumps, &pulls], [&opposed, jumps]);
            let borne = thermal + point::dot(load, *direction);
            izip!(&mut term.load, &pulls, jumps)
                .for_each(|(sum, pull, jump)| *sum += weight * (pull * held - jump * borne));
        }
    }
}
