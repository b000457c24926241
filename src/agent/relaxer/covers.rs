//! Sorts the contact with a neighbour into the interfaces that the model declares.

use std::ops::Range;

use itertools::Itertools;

use crate::agent::solver::Part;
use crate::expr::Condition;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Contact, Face, Region};
use crate::mesh::{FacetMap, Point};
use crate::model::InterfaceId;

/// What one of the neighbour's faces covers of one own face, in one interface.
pub struct Cover {
    pub face: usize,
    pub their_face: usize,
    /// Among those of the contact; none if the two are twins.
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

    /// On the chords. `map` is that of the own face.
    pub fn measure(&self, contact: &Contact, map: &FacetMap) -> f64 {
        match &contact.touches[self.touches.clone()] {
            [] => map.measure(),
            touches => touches.iter().map(|touch| touch.measure).sum(),
        }
    }
}

/// Also drops the touches that reach across a gap which their own interface does not bridge.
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
            [] => Ok((found, 0.0)),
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
        let on_faces = |corners: Vec<Point>| {
            let across = corners.iter().map(|&x| other.position_at(other.locate(x))).collect();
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
        let (id, gap) = if declared.is_empty() { (found, 0.0) } else { interface(touch.face, &on_faces(corners()))? };
        if !touch.is_within(gap) {
            continue;
        }
        match covers.last_mut() {
            Some(Cover { face, their_face, touches, id: last })
                if (*face, *their_face, *last) == (touch.face, touch.their_face, id) && touches.end > 0 =>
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
