//! Sorts the contact with a neighbour into the interfaces that the model declares.

use itertools::Itertools;

use crate::agent::solver::Part;
use crate::expr::Condition;
use crate::fault::{Fault, Result};
use crate::mesh::Point;
use crate::mesh::contact::{Contact, Face, Region, Touch};
use crate::model::InterfaceId;

/// What one of the neighbour's faces covers of one own face, in one interface.
pub struct Cover {
    pub face: usize,
    pub their_face: usize,
    pub region: Region,
    pub id: InterfaceId,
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
        let holds = |condition: &Condition| sides.iter().any(|corners| condition.holds_on(corners, part.slack(face)));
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
        covers.push(Cover { face, their_face, region: Region::Whole, id });
    }
    let mut kept: Vec<Touch> = Vec::with_capacity(contact.touches.len());
    for touch in std::mem::take(&mut contact.touches) {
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
            Some(Cover { face, their_face, region: Region::Part(fragments), id: last })
                if (*face, *their_face, *last) == (touch.face, touch.their_face, id) =>
            {
                fragments.push(touch.fragment.clone());
            }
            _ => covers.push(Cover {
                face: touch.face,
                their_face: touch.their_face,
                region: Region::Part(vec![touch.fragment.clone()]),
                id,
            }),
        }
        kept.push(touch);
    }
    contact.touches = kept;
    Ok(covers)
}
