//! Finds which parts of a skin's faces a neighbour's faces touch.

use std::cell::OnceCell;

use itertools::Itertools;
use rayon::prelude::*;

use super::fragment::HalfSpace;
use super::reach::Reach;
use super::skin::{Face, Skin, Tile};
use super::touch::{Doubt, Touch};
use super::{clearance, pairing};
use crate::mesh::{Bounds, Point, point};

/// Faces oppose each other if their normals are over 120 degrees apart.
const OPPOSED: f64 = -0.5;
/// Like `OPPOSED`, for the middles of faces that are not flat, whose tiles may lean by 40 degrees each.
pub(super) const MAY_OPPOSE: f64 = 0.77;
/// Flat faces whose normals differ by less than this are unlikely to have been drawn at an angle on purpose.
const PARALLEL: f64 = 1e-3;

#[derive(Default)]
pub struct Contact {
    /// Pairs of an own face and a neighbour's face with the same corners and the same curvature.
    pub twins: Vec<(usize, usize)>,
    /// The touches of the faces without a twin, in the order of the own faces.
    pub touches: Vec<Touch>,
    /// The neighbour's faces that have no twin. Only these can reach into the body, or just miss it.
    pub singles: Vec<usize>,
    /// How far the two facetings differ, whether or not they stand for one surface.
    pub misfit: f64,
    /// The width and the place of a clearance that is narrower than the facets' sag.
    pub clearance: Option<(f64, Point)>,
}

impl Contact {
    /// Finds the contact with a neighbour's faces. `drawn` is the neighbour's `Mesh::drawn`. Each touch may yet be too
    /// wide for its own interface, or in doubt.
    pub fn find(skin: &Skin, (theirs, drawn): (&[Face], u32), reach: &Reach) -> Self {
        let tolerance = reach.tolerance;
        let twin = |face: &Face| {
            let (middle, normal) = (Bounds::of([face.map.middle()]), face.map.normal());
            let is_twin = |own: &Face| point::dot(own.map.normal(), normal) < OPPOSED && coincide(own, face, tolerance);
            skin.near(middle.grown(tolerance)).find(|&own| is_twin(&skin.faces[own]))
        };
        let twins: Vec<_> = theirs.par_iter().with_min_len(256).map(twin).collect();
        let singles = twins.iter().positions(Option::is_none).collect_vec();
        let twins = twins.into_iter().zip(0..).filter_map(|(own, theirs)| Some((own?, theirs)));
        let twins = twins.sorted_unstable().collect_vec();
        let of_singles = |singles: &[usize]| {
            let mut touches = Vec::new();
            for &their_face in singles {
                let (face, tiles) = (&theirs[their_face], OnceCell::new());
                let normal = face.map.normal();
                let is_free = |own: &usize| twins.binary_search_by_key(own, |twin| twin.0).is_err();
                let near = skin.near(face.bounds().grown(reach.most_rounding() + reach.bridged));
                for own in near.filter(|&own| may_oppose(&skin.faces[own], face, normal)).filter(is_free) {
                    let theirs = (their_face, face, &tiles.get_or_init(|| face.tiles())[..]);
                    clip(skin, own, theirs, reach, &mut touches);
                }
            }
            touches
        };
        let mut touches: Vec<_> = singles.par_chunks(256).flat_map_iter(of_singles).collect();
        if reach.may_close {
            clearance::find_even_gaps(skin, (theirs, drawn), reach, &mut touches);
        }
        let clearances = clearance::judge(skin, (theirs, drawn), reach, &mut touches);
        touches.retain(|touch| touch.is_in(reach) || touch.doubt.is_some());
        let misfit = touches.iter().map(Touch::misfit).fold(clearances.misfit, f64::max);
        // Bodies that meet at an edge alone do not touch.
        if touches.iter().all(|touch| touch.width <= reach.most_rounding()) {
            touches.clear();
        }
        touches.sort_by_cached_key(|touch| (touch.face, touch.their_face));
        Self { twins, touches, singles, misfit, clearance: clearances.first }
    }
}

fn clip(
    skin: &Skin,
    face: usize,
    (their_face, theirs, their_tiles): (usize, &Face, &[Tile]),
    reach: &Reach,
    touches: &mut Vec<Touch>,
) {
    let (own_face, faceting) = (&skin.faces[face], faceting_allowance(&skin.faces[face], theirs));
    let leeway = leeway(own_face, theirs);
    let by_own = (own_face.convexity(), reach.is_first) > (theirs.convexity(), !reach.is_first);
    for ((tile, own), (their_tile, other)) in
        itertools::iproduct!(skin.tiles(face).iter().enumerate(), their_tiles.iter().enumerate())
    {
        if point::dot(own.normal, other.normal) > OPPOSED {
            continue;
        }
        let image = match reach.bridged > 0.0 {
            false => None,
            true if let Some(image) = pairing::image((own_face, own), (theirs, other), by_own) => Some(image),
            true => continue,
        };
        let shadow = image.as_ref().unwrap_or(other).shadow(own.normal);
        let is_beside = |wall: &HalfSpace| own.fragment.positions().all(|x| wall.depth(x) <= 0.0);
        if shadow.iter().any(is_beside) {
            continue;
        }
        let Some(fragment) = own.fragment.within(&shadow) else { continue };
        let (measure, width) = fragment.measure_and_width();
        // Thinner slivers are round-off between edges that coincide.
        if width <= 1e-5 * reach.tolerance {
            continue;
        }
        let gaps = fragment.positions().map(|x| match &image {
            None => other.distance_along(x, own.normal),
            Some(image) => {
                let way = point::sub(pairing::transfer(x, &image.corners(), &other.corners()), x);
                point::norm(way).copysign(point::dot(way, own.normal))
            }
        });
        let gap = gaps.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], gap| [low.min(gap), high.max(gap)]);
        let (rounding, slope) = (reach.rounding_along(own.normal), point::norm(point::add(own.normal, other.normal)));
        let parts_slowly = gap[0].abs() <= rounding && gap[1] > rounding && slope < PARALLEL && width > rounding;
        let doubt = (parts_slowly && !own_face.is_curved() && !theirs.is_curved()).then_some(Doubt::Wedge(slope));
        let image = image.map(Box::new);
        let touch = Touch {
            face,
            tile,
            their_face,
            their_tile,
            fragment,
            measure,
            width,
            gap,
            faceting,
            rounding,
            leeway,
            bulge: own_face.sag.convex + theirs.sag.convex,
            image,
            doubt,
            even_gap: None,
        };
        if touch.is_in(reach) || touch.widest_gap() <= leeway || doubt.is_some() {
            touches.push(touch);
        }
    }
}

/// Whether tiles of two faces may oppose each other. `normal` is the normal of `b`.
#[inline]
pub(super) fn may_oppose(a: &Face, b: &Face, normal: Point) -> bool {
    let is_flat = a.map.is_affine() && b.map.is_affine();
    point::dot(a.map.normal(), normal) < if is_flat { OPPOSED + 0.01 } else { MAY_OPPOSE }
}

/// How far apart two faces may be and still stand for one surface. One must bulge where the other dips, so that a
/// ball does not touch the table it lies on.
fn faceting_allowance(a: &Face, b: &Face) -> f64 {
    let nests = (a.sag.convex > 0.0 && b.sag.concave > 0.0) || (a.sag.concave > 0.0 && b.sag.convex > 0.0);
    if nests { 2.0 * (a.sag.convex + a.sag.concave + b.sag.convex + b.sag.concave) } else { 0.0 }
}

/// Like `faceting_allowance`, for faces beside a joint. A face with an inflection may miss the surface by more than its
/// own sag.
fn leeway(a: &Face, b: &Face) -> f64 {
    let of = |face: &Face| {
        let sag = face.sag.convex + face.sag.concave;
        if face.is_curved() { 2.0 * sag + 0.04 * face.map.bounds().diagonal() } else { 0.0 }
    };
    of(a) + of(b)
}

fn coincide(a: &Face, b: &Face, tolerance: f64) -> bool {
    let squared = |vector: Point| point::dot(vector, vector);
    let limit = (tolerance * tolerance).min(1e-6 * squared(a.map.bounds().extent()));
    let (ours, theirs) = (a.map.points(), b.map.points());
    ours.len() == theirs.len() && ours.iter().all(|&x| theirs.iter().any(|&y| squared(point::sub(x, y)) <= limit))
}
