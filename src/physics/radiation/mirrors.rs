//! Planes of symmetry. The faces of a `mirror` are only where its plane cuts the parts, and rays must turn back all over it.

use itertools::Itertools;

use super::{Finish, Radiator};
use crate::fault::{Fault, Result};
use crate::mesh::rays::FlatFace;
use crate::mesh::{Bounds, Coordinates, Point, point};
use crate::model::Model;

/// More planes than this are the facets of a curved surface.
const MOST_PLANES: usize = 8;
/// Points within this fraction of the model's size lie in a plane, and normals within this angle are parallel.
const FLAT: f64 = 1e-5;
const PARALLEL: f64 = 1e-3;

fn height(plane: &FlatFace, x: Point) -> f64 {
    point::dot(point::sub(x, plane.corners[0]), plane.normal)
}

/// How far from the `centre` a ray may go and still come back: between two planes that meet, to where they do.
fn reach(planes: &[FlatFace], centre: Point, size: f64) -> f64 {
    let to_apex = |[a, b]: [&FlatFace; 2]| {
        let sine = point::norm(point::cross(a.normal, b.normal));
        if sine > PARALLEL { (height(a, centre).abs() + height(b, centre).abs()) / sine } else { 0.0 }
    };
    size + 2.0 * planes.iter().array_combinations().map(to_apex).fold(0.0, f64::max)
}

/// A face in the same plane that covers all within this `reach` of the `centre`.
fn widened(space: Coordinates, plane: &FlatFace, centre: Point, reach: f64) -> FlatFace {
    let foot = point::sub(centre, point::scale(plane.normal, height(plane, centre)));
    let along = point::unit(point::sub(plane.corners[1], plane.corners[0]));
    let across = point::cross(plane.normal, along);
    let corners = match space.dim {
        2 => [[-1.0, 0.0], [1.0, 0.0], [1.0, 0.0]],
        _ => [[-2.0, -1.0], [2.0, -1.0], [0.0, 2.0]],
    };
    let corner = |[s, t]: [f64; 2]| {
        let [x, y, z] = point::add(foot, point::add(point::scale(along, s * reach), point::scale(across, t * reach)));
        [if space.is_axisymmetric { x.max(0.0) } else { x }, y, z]
    };
    FlatFace { corners: corners.map(corner), normal: plane.normal }
}

/// One wide face for each plane of these `mirrors`, turned to the `radiators`. Each mirror comes with its boundary.
pub fn planes(
    model: &Model,
    space: Coordinates,
    mirrors: &[(usize, FlatFace)],
    radiators: &[Radiator],
) -> Result<Vec<FlatFace>> {
    let bounds = Bounds::of(radiators.iter().flat_map(|it| it.face.corners));
    let (slack, mut planes) = (FLAT * bounds.diagonal(), Vec::<FlatFace>::new());
    for (boundary, face) in mirrors.iter().sorted_by_cached_key(|it| it.1.key(space.dim)) {
        if planes.iter().any(|plane| face.corners.iter().all(|&x| height(plane, x).abs() <= slack)) {
            continue;
        }
        let refusal = |cause: &str| {
            let (boundary, at) = (&model.boundaries[*boundary], point::describe(face.middle(space.dim), space.dim));
            let fix = "narrow it to the faces at which the model is cut";
            Err(Fault::input(
                &boundary.place,
                format!(
                    "boundary \"{}\": `mirror` marks a plane of symmetry, but {cause} at {at}; {fix}",
                    boundary.name
                ),
            ))
        };
        let grey = radiators.iter().filter(|it| it.finish != Finish::White).flat_map(|it| it.face.corners);
        let (low, high) = grey.map(|x| height(face, x)).minmax().into_option().unwrap_or_default();
        let is_aslant = space.is_axisymmetric && (face.normal[0] * face.normal[1]).abs() > PARALLEL;
        match () {
            _ if low < -slack && high > slack => return refusal("faces radiate on both sides of its plane"),
            _ if is_aslant || planes.len() == MOST_PLANES => return refusal("it is curved"),
            _ => planes.push(FlatFace { normal: point::scale(face.normal, (low + high).signum()), ..*face }),
        }
    }
    let reach = reach(&planes, bounds.centre(), bounds.diagonal());
    Ok(planes.iter().map(|plane| widened(space, plane, bounds.centre(), reach)).collect())
}
