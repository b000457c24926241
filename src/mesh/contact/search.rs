//! Finds which parts of a skin's faces a neighbour's faces touch.

use std::cell::OnceCell;

use itertools::Itertools;
use rayon::prelude::*;

use super::fragment::{Fragment, HalfSpace};
use super::skin::{Face, Skin, Tile};
use crate::mesh::{Bounds, Point, point};

/// Faces oppose each other if their normals are over 120 degrees apart.
const OPPOSED: f64 = -0.5;
/// The same for the middles of faces that are not flat, whose tiles may lean by 40 degrees each.
pub(super) const MAY_OPPOSE: f64 = 0.77;

/// The part of one tile of an own face that lies across from one tile of a neighbour's face.
pub struct Touch {
    pub face: usize,
    pub tile: usize,
    pub their_face: usize,
    pub their_tile: usize,
    pub fragment: Fragment,
    /// The fragment's.
    pub measure: f64,
    pub width: f64,
    /// The least and the greatest distance between the two; negative where they pass through each other.
    pub gap: [f64; 2],
    /// How much of that distance is due to faceting and round-off.
    allowance: f64,
}

impl Touch {
    pub fn widest_gap(&self) -> f64 {
        self.gap[1].max(-self.gap[0])
    }

    /// How far the two facetings differ, leaving out a gap that is really there.
    pub fn misfit(&self) -> f64 {
        self.widest_gap().min(self.allowance)
    }

    /// Whether the faces touch if a gap of this width is bridged.
    pub fn is_within(&self, bridged: f64) -> bool {
        -self.gap[0] <= self.allowance && self.gap[1] <= self.allowance + bridged
    }
}

#[derive(Default)]
pub struct Contact {
    /// Pairs of an own face and a neighbour's face with the same corners and the same curvature.
    pub twins: Vec<(usize, usize)>,
    /// The rest, in the order of the own faces.
    pub touches: Vec<Touch>,
    /// The neighbour's faces that have no twin. Only these can reach into the body, or just miss it.
    pub singles: Vec<usize>,
}

impl Contact {
    /// Faces that are up to `bridged` apart touch too.
    pub fn find(skin: &Skin, theirs: &[Face], tolerance: f64, bridged: f64) -> Self {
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
                let near = skin.near(face.bounds().grown(tolerance + bridged));
                for own in near.filter(|&own| may_oppose(&skin.faces[own], face, normal)).filter(is_free) {
                    let theirs = (their_face, face, &tiles.get_or_init(|| face.tiles())[..]);
                    clip(skin, own, theirs, [tolerance, bridged], &mut touches);
                }
            }
            touches
        };
        let touches = singles.par_chunks(256).flat_map_iter(of_singles).collect();
        let mut contact = Self { twins, touches, singles };
        if bridged == 0.0 {
            contact.forget_true_gaps(tolerance);
        }
        // Bodies that meet at an edge alone do not touch.
        if contact.touches.iter().all(|touch| touch.width <= tolerance) {
            contact.touches.clear();
        }
        contact.touches.sort_by_cached_key(|touch| (touch.face, touch.their_face));
        contact
    }

    /// Two facetings of one surface both have their corners on it, so they meet or cross somewhere. Curved faces that
    /// keep their distance everywhere are two surfaces.
    fn forget_true_gaps(&mut self, tolerance: f64) {
        let is_loose = |touch: &Touch| touch.widest_gap() > tolerance;
        if !self.touches.iter().any(|touch| is_loose(touch) && touch.gap[0] <= tolerance + 0.02 * touch.allowance) {
            self.touches.retain(|touch| !is_loose(touch));
        }
    }
}

fn clip(
    skin: &Skin,
    face: usize,
    (their_face, theirs, their_tiles): (usize, &Face, &[Tile]),
    [tolerance, bridged]: [f64; 2],
    touches: &mut Vec<Touch>,
) {
    let allowance = tolerance + faceting_allowance(&skin.faces[face], theirs);
    for ((tile, own), (their_tile, other)) in
        itertools::iproduct!(skin.tiles(face).iter().enumerate(), their_tiles.iter().enumerate())
    {
        if point::dot(own.normal, other.normal) > OPPOSED {
            continue;
        }
        let shadow = other.shadow(own.normal);
        let is_beside = |wall: &HalfSpace| own.fragment.positions().all(|x| wall.depth(x) <= 0.0);
        if shadow.iter().any(is_beside) {
            continue;
        }
        let Some(fragment) = own.fragment.within(&shadow) else { continue };
        let (measure, width) = fragment.measure_and_width();
        let gaps = fragment.positions().map(|x| other.distance_along(x, own.normal));
        let gap = gaps.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], gap| [low.min(gap), high.max(gap)]);
        let touch = Touch { face, tile, their_face, their_tile, fragment, measure, width, gap, allowance };
        // Thinner slivers are round-off between edges that coincide.
        if width > 1e-5 * tolerance && touch.is_within(bridged) {
            touches.push(touch);
        }
    }
}

/// `normal` is that of `b`.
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

fn coincide(a: &Face, b: &Face, tolerance: f64) -> bool {
    let squared = |vector: Point| point::dot(vector, vector);
    let limit = (tolerance * tolerance).min(1e-6 * squared(a.map.bounds().extent()));
    let (ours, theirs) = (a.map.points(), b.map.points());
    ours.len() == theirs.len() && ours.iter().all(|&x| theirs.iter().any(|&y| squared(point::sub(x, y)) <= limit))
}
