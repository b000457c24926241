//! Gives each bare face of a subdomain to the boundary that claims it.

use itertools::Itertools;

use super::part::Part;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Exposure, Region};
use crate::mesh::{Order, Point, point};
use crate::model::{Boundary, Model, Selector};

/// All or part of a face, under a boundary.
pub struct Claim {
    pub face: usize,
    pub region: Region,
    pub boundary: usize,
}

pub fn claim_faces(model: &Model, part: &Part, exposures: Vec<Exposure>) -> Result<Vec<Claim>> {
    let (rest, selective): (Vec<_>, Vec<_>) =
        model.boundaries_on(part.index()).partition(|(_, boundary)| matches!(boundary.selector, Selector::Rest));
    let (mut claims, mut clashes) = (Vec::new(), indexmap::IndexMap::new());
    for (face, exposure) in exposures.into_iter().enumerate() {
        let regions = match exposure {
            Exposure::None | Exposure::Contested => continue,
            Exposure::Whole => vec![Region::Whole],
            // What is left of an edge on either side of a small neighbour may belong to two boundaries.
            Exposure::Part(fragments) if part.mesh.dim == 2 => {
                fragments.into_iter().map(|one| Region::Part(vec![one])).collect()
            }
            Exposure::Part(fragments) => vec![Region::Part(fragments)],
        };
        let map = &part.skin.faces[face].map;
        let names = &part.mesh.labels[part.mesh.skin[face].label as usize];
        let slack = part.tolerance.min(1e-3 * map.bounds().diagonal());
        for region in regions {
            let corners = region.nodes(map, Order::First).into_iter().map(|xi| map.position_at(xi)).collect_vec();
            let selected =
                selective.iter().filter(|(_, boundary)| selects(boundary, names, &corners, slack)).collect_vec();
            match (if selected.is_empty() { rest.iter().collect() } else { selected })[..] {
                [] => {}
                [&(boundary, _)] => claims.push(Claim { face, region, boundary }),
                [first, second, ..] => {
                    clashes
                        .entry((first.0, second.0))
                        .or_insert_with(|| clash(part, first.1, second.1, point::mean(corners)));
                }
            }
        }
    }
    Fault::any(clashes.into_values()).map(|()| claims)
}

fn selects(boundary: &Boundary, names: &[String], corners: &[Point], slack: f64) -> bool {
    let Selector::Faces { on, condition } = &boundary.selector else { return false };
    on.as_ref().is_none_or(|on| on.value.iter().any(|name| names.contains(name)))
        && condition.as_ref().is_none_or(|condition| condition.holds_on(corners, slack))
}

fn clash(part: &Part, first: &Boundary, second: &Boundary, at: Point) -> Fault {
    let cause = format!(
        "boundaries \"{}\" and \"{}\" ({}) both set u on the face at {} of subdomain \"{}\"; narrow one with `where` or \
         `subdomain`, or give both conditions in one boundary",
        second.name,
        first.name,
        first.place,
        point::describe(at, part.mesh.dim),
        part.subdomain.name
    );
    Fault::input(&second.place, cause)
}
