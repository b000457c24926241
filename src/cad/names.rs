//! Gives Gmsh's solids and faces the names that the STEP file has for them. They are matched by their vertices, since
//! Gmsh passes on the names of neither faces nor bodies.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Solid;
use super::step::Body;
use crate::mesh::{Point, point};

/// Vertices are the same within this fraction of their solid's size.
const SAME: f64 = 1e-5;

/// Whether a name says nothing, as those do that exporters make up.
fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase();
    ["", "none", "nauo", "solid", "compound", "unknown"].contains(&stem.as_str())
        || name.starts_with("=>")
        || name.starts_with("Open CASCADE STEP translator")
}

/// The name without the characters that a subdomain's name cannot have, unless it is made up.
fn usable(name: &str) -> Option<String> {
    (!is_made_up(name.trim())).then(|| name.trim().replace(|c: char| "|/*".contains(c) || c.is_control(), "_"))
}

/// How many more vertices Gmsh has than the file, if it has all of the file's. It may add some along seams.
fn surplus(of_gmsh: &[Point], of_file: &[Point], slack: f64) -> Option<usize> {
    let unmatched = |some: &[Point], others: &[Point]| {
        let tree = rstar::RTree::bulk_load(others.to_vec());
        some.iter().filter(|&&at| tree.nearest_neighbor(at).is_none_or(|&it| point::distance(it, at) > slack)).count()
    };
    (unmatched(of_file, of_gmsh) == 0).then(|| unmatched(of_gmsh, of_file))
}

/// Each body goes to the solid that fits it best. Of equal ones, the first is taken.
fn pair(solids: &mut [Solid], bodies: Vec<Body>) -> Vec<Option<Body>> {
    let mut paired: Vec<Option<Body>> = solids.iter().map(|_| None).collect();
    for body in bodies {
        let vertices = body.faces.iter().flat_map(|face| face.1.clone()).collect_vec();
        let misfit = |(index, solid): (usize, &Solid)| {
            let slack = SAME * solid.bounds.diagonal();
            (paired[index].is_none() && vertices.iter().all(|&at| solid.bounds.grown(slack).contains(at)))
                .then_some(())?;
            let own = solid.faces.iter().flat_map(|face| face.vertices.clone()).collect_vec();
            Some((solid.faces.len().abs_diff(body.faces.len()), surplus(&own, &vertices, slack)?, index))
        };
        let Some((.., index)) = solids.iter().enumerate().filter_map(misfit).min() else { continue };
        name_faces(&mut solids[index], &body);
        paired[index] = Some(body);
    }
    paired
}

fn name_faces(solid: &mut Solid, body: &Body) {
    let (slack, mut taken) = (SAME * solid.bounds.diagonal(), vec![false; solid.faces.len()]);
    for (name, vertices) in body.faces.iter().filter(|_| body.faces.iter().any(|face| usable(&face.0).is_some())) {
        let has_first =
            |own: &[Point]| vertices.first().is_none_or(|&at| own.iter().any(|&it| point::distance(it, at) <= slack));
        let free = solid.faces.iter().enumerate().filter(|(index, face)| !taken[*index] && has_first(&face.vertices));
        if let Some((_, index)) =
            free.filter_map(|(index, face)| Some((surplus(&face.vertices, vertices, slack)?, index))).min()
        {
            (solid.faces[index].name, taken[index]) = (usable(name).map(|_| name.trim().into()), true);
        }
    }
}

/// The names that could stand for a body alone, the best first.
fn candidates(body: &Body) -> Vec<String> {
    let (own, (instance, part)) = (&body.name, body.path.last().expect("a body is in a part"));
    let names = if body.is_alone { [part, instance, own] } else { [own, part, instance] };
    names.into_iter().filter_map(|name| usable(name)).unique().collect()
}

pub fn give(solids: &mut [Solid], bodies: Vec<Body>) {
    let bodies = pair(solids, bodies);
    let candidates = bodies.iter().map(|body| body.iter().flat_map(candidates).collect_vec()).collect_vec();
    let uses = candidates.iter().flatten().counts();
    let (mut copies, mut taken) =
        (HashMap::<&str, usize>::new(), HashSet::<String>::from_iter(uses.keys().copied().cloned()));
    for (index, solid) in solids.iter_mut().enumerate() {
        // A body's own name is often that of the feature which made it, and tells copies of a part apart only by chance.
        let unique = candidates[index].iter().take(2).find(|name| uses[name] == 1).cloned();
        let stem = candidates[index].first().map_or("solid", String::as_str);
        let count = copies.entry(stem).or_default();
        *count = if candidates[index].is_empty() { index } else { *count };
        solid.name = unique.unwrap_or_else(|| {
            let is_free = |number: &usize| taken.insert(format!("{stem}_{number}"));
            *count = (*count + 1..).find(is_free).expect("the numbers never end");
            format!("{stem}_{count}")
        });
        let around = bodies[index].iter().flat_map(|body| &body.path).flat_map(|(instance, part)| [instance, part]);
        solid.aliases =
            candidates[index].iter().cloned().chain(around.filter_map(|name| usable(name))).unique().collect();
    }
}
