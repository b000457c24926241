//! Finds which parts of a skin's faces a neighbour's faces touch.

use arrayvec::ArrayVec;

use super::fragment::{Fragment, HalfSpace};
use super::skin::{Face, Skin, Tile};
use crate::mesh::{Bounds, point};

/// Faces oppose each other if their normals are over 120 degrees apart.
const OPPOSED: f64 = -0.5;

/// The part of one tile of an own face that lies across from one tile of a neighbour's face.
pub struct Touch {
    pub face: usize,
    pub tile: usize,
    pub their_face: usize,
    pub fragment: Fragment,
    /// The walls that cut the fragment out of the tile.
    pub shadow: ArrayVec<HalfSpace, 3>,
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
}

impl Contact {
    /// Faces that are up to `bridged` apart touch too.
    pub fn find(skin: &Skin, theirs: &[Face], tolerance: f64, bridged: f64) -> Self {
        let mut contact = Self::default();
        let mut singles = Vec::new();
        for (their_face, face) in theirs.iter().enumerate() {
            let middle = Bounds::of([face.map.middle()]);
            match skin.near(middle.grown(tolerance)).find(|&own| are_twins(&skin.faces[own], face, tolerance)) {
                Some(own) => contact.twins.push((own, their_face)),
                None => singles.push(their_face),
            }
        }
        contact.twins.sort_unstable();
        for their_face in singles {
            let tiles = theirs[their_face].tiles();
            for own in skin.near(theirs[their_face].bounds().grown(tolerance + bridged)) {
                if contact.twins.binary_search_by_key(&own, |twin| twin.0).is_err() {
                    contact.clip(skin, own, (their_face, &theirs[their_face], &tiles), [tolerance, bridged]);
                }
            }
        }
        if bridged == 0.0 {
            contact.forget_true_gaps(tolerance);
        }
        // Bodies that meet at an edge alone do not touch.
        if contact.touches.iter().all(|touch| touch.fragment.width() <= tolerance) {
            contact.touches.clear();
        }
        contact.touches.sort_by_key(|touch| (touch.face, touch.their_face));
        contact
    }

    fn clip(
        &mut self,
        skin: &Skin,
        face: usize,
        (their_face, theirs, their_tiles): (usize, &Face, &[Tile]),
        [tolerance, bridged]: [f64; 2],
    ) {
        let allowance = tolerance + faceting_allowance(&skin.faces[face], theirs);
        for ((tile, own), other) in itertools::iproduct!(skin.tiles[face].iter().enumerate(), their_tiles) {
            if point::dot(own.normal, other.normal) > OPPOSED {
                continue;
            }
            let shadow = other.shadow(own.normal);
            let is_beside = |wall: &HalfSpace| own.fragment.positions().all(|x| wall.depth(x) <= 0.0);
            if shadow.iter().any(is_beside) {
                continue;
            }
            let clipped = shadow.iter().try_fold(own.fragment.clone(), |fragment, &wall| fragment.clipped(wall));
            // Thinner slivers are round-off between edges that coincide.
            let Some(fragment) = clipped.filter(|fragment| fragment.width() > 1e-5 * tolerance) else { continue };
            let gaps = fragment.positions().map(|x| other.distance_along(x, own.normal));
            let gap = gaps.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], gap| [low.min(gap), high.max(gap)]);
            let touch = Touch { face, tile, their_face, fragment, shadow, gap, allowance };
            if touch.is_within(bridged) {
                self.touches.push(touch);
            }
        }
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

/// How far apart two faces may be and still stand for one surface. One must bulge where the other dips, so that a
/// ball does not touch the table it lies on.
fn faceting_allowance(a: &Face, b: &Face) -> f64 {
    let nests = (a.sag.convex > 0.0 && b.sag.concave > 0.0) || (a.sag.concave > 0.0 && b.sag.convex > 0.0);
    if nests { 2.0 * (a.sag.convex + a.sag.concave + b.sag.convex + b.sag.concave) } else { 0.0 }
}

fn are_twins(a: &Face, b: &Face, tolerance: f64) -> bool {
    let tolerance = tolerance.min(1e-3 * a.map.bounds().diagonal());
    let (ours, theirs) = (a.map.points(), b.map.points());
    let normal = |face: &Face| face.map.frame_at(face.map.shape.centre()).normal();
    ours.len() == theirs.len()
        && ours.iter().all(|&x| theirs.iter().any(|&y| point::distance(x, y) <= tolerance))
        && point::dot(normal(a), normal(b)) < OPPOSED
}
