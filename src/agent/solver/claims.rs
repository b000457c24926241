//! Gives each bare face of a subdomain to the boundaries that claim it.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::cut::Outfit;
use super::part::Part;
use crate::agent::relaxer::Marks;
use crate::expr::Condition;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Exposure, Region};
use crate::mesh::{Order, Point, point};
use crate::model::{Boundary, Law, Selector};
use crate::protocol::{Field, Hold, Pin, Role};

/// What a boundary asks of one field.
#[derive(Clone, Copy)]
struct Claim<'m> {
    index: usize,
    boundary: &'m Boundary,
    holds: [bool; 3],
    is_loaded: bool,
}

impl<'m> Claim<'m> {
    fn new(index: usize, boundary: &'m Boundary, field: Field) -> Option<Self> {
        let (holds, is_loaded) = match (field, &boundary.law, &boundary.support) {
            (Field::Heat, Some(law), _) => ([matches!(law, Law::Value(_)), false, false], matches!(law, Law::Flux(_))),
            (Field::Displacement, _, Some(support)) => (
                support.displacement.each_ref().map(Option::is_some),
                support.traction.is_some() || support.pressure.is_some(),
            ),
            _ => return None,
        };
        Some(Self { index, boundary, holds, is_loaded })
    }

    fn held(self) -> impl Iterator<Item = Hold> {
        (0..3)
            .filter(move |&component| self.holds[usize::from(component)])
            .map(move |component| Hold { component, boundary: Some(self.index as u32) })
    }

    fn selects(&self, names: &[String], holds: impl Fn(&Condition) -> bool) -> bool {
        let Selector::Faces { on, condition } = &self.boundary.selector else { return false };
        on.as_ref().is_none_or(|on| on.value.iter().any(|name| names.contains(name)))
            && condition.as_ref().is_none_or(holds)
    }

    fn sets_level(&self) -> bool {
        self.holds[0] || matches!(&self.boundary.law, Some(Law::Flux(flux)) if flux.convection.is_some())
    }

    /// What is left for a boundary with `rest`. A load claims every component.
    fn after(mut self, others: &[Self]) -> Option<Self> {
        for (component, holds) in self.holds.iter_mut().enumerate() {
            *holds &= others.iter().all(|other| !other.holds[component] && !other.is_loaded);
        }
        self.is_loaded &= others.is_empty();
        (self.is_loaded || self.holds.contains(&true)).then_some(self)
    }

    /// What both set. Loads on a solid add up.
    fn clash(&self, other: &Self, field: Field) -> Option<String> {
        match field {
            Field::Heat => Some("u".to_owned()),
            Field::Displacement => (0..3)
                .find(|&axis| self.holds[axis] && other.holds[axis])
                .map(|axis| format!("the displacement along {}", ["x", "y", "z"][axis])),
        }
    }
}

/// The conditions that the boundaries put on one field. The nodes' home is this `rank`.
pub fn outfit(part: &Part, field: Field, exposures: &[Exposure], rank: usize) -> Result<Outfit> {
    let mut outfit = Outfit {
        surfaces: Vec::new(),
        pins: Vec::new(),
        marks: Marks::new(part.index(), rank),
        open_inlet: None,
        missed: BTreeMap::new(),
    };
    if !field.is_in(part.subdomain) {
        return Ok(outfit);
    }
    let claims = part
        .model
        .boundaries_on(part.index())
        .filter_map(|(index, boundary)| Claim::new(index, boundary, field))
        .collect_vec();
    let (mut clashes, mut on_face) = (IndexMap::new(), Vec::<Claim>::new());
    for (face, region) in exposures.iter().enumerate().flat_map(|(face, exposure)| {
        bare_regions(exposure, part.mesh.dim).into_iter().map(move |region| (face, region))
    }) {
        let (map, names) = (&part.skin.faces[face].map, &part.mesh.labels[part.mesh.skin[face].label as usize]);
        let corners =
            LazyCell::new(|| region.nodes(map, Order::First).into_iter().map(|xi| map.position_at(xi)).collect_vec());
        let holds = |condition: &Condition| part.meets(condition, face, &corners);
        let holds_mostly = |condition: &Condition| {
            let holds_at = |&at: &Point| part.meets(condition, face, &[at]);
            holds_at(&point::mean(corners.iter().copied())) && corners.iter().any(holds_at)
        };
        on_face.clear();
        for claim in &claims {
            if claim.selects(names, holds) {
                on_face.push(*claim);
            } else if claim.selects(names, holds_mostly) {
                *outfit.missed.entry(claim.index).or_default() += region.measure(part.space, map);
            }
        }
        let selected = on_face.len();
        for claim in claims.iter().filter(|claim| matches!(claim.boundary.selector, Selector::Rest)) {
            on_face.extend(claim.after(&on_face[..selected]));
        }
        if field == Field::Heat
            && outfit.open_inlet.is_none()
            && !on_face.iter().any(Claim::sets_level)
            && part.is_inlet(face)
        {
            outfit.open_inlet = Some(map.middle());
        }
        for [first, second] in on_face.iter().array_combinations() {
            if let Some(what) = first.clash(second, field) {
                clashes
                    .entry((first.index, second.index))
                    .or_insert_with(|| clash(part, [first, second], &what, point::mean(corners.iter().copied())));
            }
        }
        let outward = map.normal();
        for &claim @ Claim { index, holds, is_loaded, .. } in &on_face {
            let held_nodes = part.skin.faces[face].nodes.iter().filter(|_| matches!(region, Region::Whole));
            held_nodes
                .for_each(|&node| claim.held().for_each(|hold| outfit.marks.hold(&part.mesh, node, hold, outward)));
            outfit.surfaces.push(part.surface(face, region.clone(), Role::Boundary { index, holds, is_loaded }));
        }
    }
    outfit.pins = claims.iter().flat_map(|&claim| pins(part, claim)).collect();
    if field == Field::Displacement {
        let on_axis =
            part.skin.faces.iter().flat_map(|face| &face.nodes).filter(|&&node| part.is_on_axis(part.mesh.point(node)));
        on_axis.for_each(|&node| outfit.marks.hold(&part.mesh, node, Hold { component: 0, boundary: None }, [0.0; 3]));
    }
    Fault::any(clashes.into_values()).map(|()| outfit)
}

fn bare_regions(exposure: &Exposure, dim: usize) -> Vec<Region> {
    match exposure {
        Exposure::None | Exposure::Contested => Vec::new(),
        Exposure::Whole => vec![Region::Whole],
        // What is left of an edge on either side of a small neighbour may belong to two boundaries.
        Exposure::Part(fragments) if dim == 2 => fragments.iter().map(|one| Region::Part(vec![one.clone()])).collect(),
        Exposure::Part(fragments) => vec![Region::Part(fragments.clone())],
    }
}

fn pins(part: &Part, claim: Claim) -> Vec<Pin> {
    let Selector::At(x) = claim.boundary.selector else { return Vec::new() };
    let nearest = part.mesh.locate(&[x], part.tolerance).into_iter().min_by(|a, b| a.miss.total_cmp(&b.miss));
    nearest
        .into_iter()
        .flat_map(|found| claim.held().map(move |hold| Pin { cell: found.cell as u32, xi: found.xi, hold }))
        .collect()
}

fn clash(part: &Part, claims: [&Claim; 2], what: &str, at: Point) -> Fault {
    let [first, second] = claims.map(|claim| claim.boundary);
    let cause = format!(
        "boundaries \"{}\" and \"{}\" ({}) both set {what} on the face at {} of subdomain \"{}\"; narrow one with `where` or \
         `subdomain`, or give both conditions in one boundary",
        second.name,
        first.name,
        first.place,
        point::describe(at, part.mesh.dim),
        part.subdomain.name
    );
    Fault::input(&second.place, cause)
}
