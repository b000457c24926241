//! Sorts the contact with a neighbour into the interfaces that the model declares.

use std::ops::Range;

use itertools::Itertools;

use crate::agent::part::Part;
use crate::expr::Condition;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Contact, Doubt, Face, Pairing, Region, Touch};
use crate::mesh::{FacetMap, Point, point};
use crate::model::{InterfaceId, Joint};

/// What one of the neighbour's faces covers of one own face, in one interface.
pub struct Cover {
    pub face: usize,
    pub their_face: usize,
    /// The cover's range in the contact's `touches`. Empty if the two faces are twins, which match exactly.
    pub touches: Range<usize>,
    pub id: InterfaceId,
}

impl Cover {
    pub fn region(&self, contact: &Contact) -> Region {
        match &contact.touches[self.touches.clone()] {
            [] => Region::Whole,
            touches => Region::Part(touches.iter().map(|touch| touch.fragment.clone()).collect()),
        }
    }

    /// The true area, on the curved face and around the axis.
    pub fn area(&self, part: &Part, contact: &Contact) -> f64 {
        let map = &part.skin.faces[self.face].map;
        let is_flat = map.is_affine() && !part.space.is_axisymmetric;
        if is_flat { self.measure(contact, map) } else { self.region(contact).measure(part.space, map) }
    }

    /// The pairing of points across a bridged gap, where a cover has only one touch.
    pub fn pairing(&self, contact: &Contact) -> Option<Pairing> {
        contact.touches[self.touches.clone()].first()?.pairing()
    }

    pub fn even_gap(&self, contact: &Contact) -> Option<f64> {
        contact.touches[self.touches.clone()].iter().find_map(|touch| touch.even_gap)
    }

    /// The measure on the chords, without curvature. `map` belongs to the own face.
    pub fn measure(&self, contact: &Contact, map: &FacetMap) -> f64 {
        match &contact.touches[self.touches.clone()] {
            [] => map.measure(),
            touches => touches.iter().map(|touch| touch.measure).sum(),
        }
    }
}

/// Assigns each twin and touch of a contact to its interface. Also drops the touches that reach across a gap which
/// their own interface does not bridge, and refuses those in doubt.
pub fn sort_into_interfaces(
    part: &Part,
    neighbour: usize,
    theirs: &[Face],
    contact: &mut Contact,
) -> Result<Vec<Cover>> {
    let declared = part.model.interfaces_between(part.index(), neighbour).collect_vec();
    let found = InterfaceId::Found(part.index().min(neighbour), part.index().max(neighbour));
    // A `where` may describe either side of a gap.
    let interface = |face: usize, sides: &[Vec<Point>]| {
        let holds = |condition: &Condition| sides.iter().any(|corners| part.meets(condition, face, corners));
        let (selective, general): (Vec<_>, Vec<_>) =
            declared.iter().copied().partition(|(_, interface)| interface.condition.is_some());
        let selected =
            selective.into_iter().filter(|(_, interface)| interface.condition.iter().all(holds)).collect_vec();
        match (if selected.is_empty() { general } else { selected })[..] {
            [] => Ok((found, None)),
            [(index, interface)] => Ok((InterfaceId::Declared(index), interface.gap)),
            [(_, first), (_, second), ..] => {
                let (name, other, place) = (&second.name, &first.name, &first.place);
                let cause = format!(
                    "interfaces \"{name}\" and \"{other}\" ({place}) claim the same faces; narrow one with `where`"
                );
                Err(Fault::input(&second.place, cause))
            }
        }
    };

    let mut covers = Vec::with_capacity(contact.twins.len() + contact.touches.len());
    for &(face, their_face) in &contact.twins {
        let corners = || [part.skin.faces[face].map.corners().to_vec()];
        let id = if declared.is_empty() { found } else { interface(face, &corners())?.0 };
        covers.push(Cover { face, their_face, touches: 0..0, id });
    }
    let mut kept = 0;
    for index in 0..contact.touches.len() {
        let touch = &contact.touches[index];
        let (own, other) = (&part.skin.faces[touch.face].map, &theirs[touch.their_face].map);
        let pairing = touch.pairing();
        let on_faces = |corners: Vec<Point>| {
            let locate = |x: Point| pairing.as_ref().map_or_else(|| other.locate(x), |pairing| pairing.across(x));
            let across = corners.iter().map(|&x| other.position_at(locate(x))).collect();
            [corners, across]
        };
        let corners = || {
            touch
                .fragment
                .corners
                .iter()
                .map(|corner| if own.is_skewed() { corner.at } else { own.position_at(corner.xi) })
                .collect()
        };
        let (id, gap) = if declared.is_empty() { (found, None) } else { interface(touch.face, &on_faces(corners()))? };
        match is_joined(touch, gap, part.model.joint(id)) {
            // The twin subrelaxer finds the same doubt, and one message is enough.
            Err(doubt) if part.index() < neighbour => return Err(refusal(part, neighbour, touch, doubt)),
            Ok(false) => continue,
            Ok(true) | Err(_) => {}
        }
        match covers.last_mut() {
            Some(Cover { face, their_face, touches, id: last })
                if (*face, *their_face, *last) == (touch.face, touch.their_face, id)
                    && touches.end > 0
                    && pairing.is_none() =>
            {
                touches.end += 1;
            }
            _ => covers.push(Cover { face: touch.face, their_face: touch.their_face, touches: kept..kept + 1, id }),
        }
        contact.touches.swap(kept, index);
        kept += 1;
    }
    contact.touches.truncate(kept);
    Ok(covers)
}

/// Whether an interface with this `gap` holds at a touch. Stating a `gap` settles a doubt.
fn is_joined(touch: &Touch, gap: Option<f64>, joint: Joint) -> Result<bool, Doubt> {
    match (touch.doubt, gap) {
        (None | Some(Doubt::Wedge(_)), Some(gap)) if joint == Joint::Contact && gap > 0.0 => {
            Ok(touch.comes_within(gap))
        }
        (Some(Doubt::Misfit(size) | Doubt::Overlap(size)), Some(gap)) if gap >= 0.5 * size => Ok(true),
        (Some(Doubt::Misfit(_)), Some(_)) => Ok(false),
        (None, _) | (Some(Doubt::Wedge(_)), Some(_)) => Ok(touch.is_within(gap.unwrap_or(0.0))),
        (Some(doubt), _) => Err(doubt),
    }
}

fn refusal(part: &Part, neighbour: usize, touch: &Touch, doubt: Doubt) -> Fault {
    let [first, second] =
        [part.index().min(neighbour), part.index().max(neighbour)].map(|it| &part.model.subdomains[it]);
    let (table, at) =
        (format!("[interface.\"{}|{}\"]", first.name, second.name), point::mean(touch.fragment.positions()));
    let either = |width: f64| {
        format!(
            "so the shapes do not tell a clearance from a contact; under {table}, give `gap = {}` if they are joined, \
             or `gap = 0` if they touch only where they meet exactly",
            point::significant(width, 1)
        )
    };
    let cause = match doubt {
        Doubt::Wedge(slope) => {
            let width = 2.0 * slope * part.skin.bounds.diagonal();
            format!("meet, and then part at a slope of {}, {}", point::significant(slope, 2), either(width))
        }
        Doubt::Misfit(size) => format!(
            "have curved faces that miss or overlap each other by up to {}, {}",
            point::significant(size, 2),
            either(2.0 * size)
        ),
        Doubt::Overlap(size) => format!(
            "have curved faces that overlap by {}; give both one surface, or join them as they are with `gap = {}` \
             under {table}",
            point::significant(size, 2),
            point::significant(2.0 * size, 1)
        ),
    };
    let (names, at) = (format!("\"{}\" and \"{}\"", first.name, second.name), point::describe(at, part.mesh.dim));
    Fault::input(&second.geometry.place, format!("near {at}, subdomains {names} {cause}"))
}
