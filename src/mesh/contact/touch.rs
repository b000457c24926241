//! Where one tile lies across from a neighbour's, and how far from it.

use super::fragment::Fragment;
use super::pairing::Pairing;
use super::reach::Reach;
use super::skin::Tile;

/// The part of one tile of an own face that lies across from one tile of a neighbour's face.
pub struct Touch {
    pub face: usize,
    pub tile: usize,
    pub their_face: usize,
    pub their_tile: usize,
    pub fragment: Fragment,
    /// The fragment's length or area, and below its width.
    pub measure: f64,
    pub width: f64,
    /// The least and the greatest distance between the two tiles; negative where they pass through each other.
    pub gap: [f64; 2],
    /// How much of the gap may be due to faceting, and below how much to rounded coordinates.
    pub(super) faceting: f64,
    pub(super) rounding: f64,
    /// How much of the gap may be due to faceting if the faces adjoin a curved joint.
    pub(super) leeway: f64,
    /// How much nearer than their tiles the faces may be.
    pub(super) bulge: f64,
    /// Where a gap is bridged, the image of the neighbour's tile in the plane of the own one.
    pub(super) image: Option<Box<Tile>>,
    pub doubt: Option<Doubt>,
    /// The true distance of two curved surfaces, if it is the same all over and so better known than the facets tell.
    pub even_gap: Option<f64>,
}

/// Why the shapes do not tell whether two faces are meant to touch.
#[derive(Clone, Copy, Debug)]
pub enum Doubt {
    /// Two flat faces meet, and then part at this tiny slope.
    Wedge(f64),
    /// Two curved surfaces are up to this far apart in some places only.
    Misfit(f64),
    /// Two curved surfaces reach this far into each other, which is less than the sag of their facets.
    Overlap(f64),
}

impl Touch {
    /// The own face, and the neighbour's.
    pub(super) fn faces(&self) -> [usize; 2] {
        [self.face, self.their_face]
    }

    pub fn widest_gap(&self) -> f64 {
        self.gap[1].max(-self.gap[0])
    }

    /// How far the two facetings differ, leaving out a gap that is really there.
    pub fn misfit(&self) -> f64 {
        self.widest_gap().min(self.faceting + self.rounding)
    }

    /// Whether the faces touch if a gap of this width is bridged.
    pub fn is_within(&self, bridged: f64) -> bool {
        let allowance = self.faceting + self.rounding;
        -self.gap[0] <= allowance && self.gap[1] <= allowance + bridged
    }

    /// Whether the faces are within this distance anywhere. A ball may touch a table though none of its facets is wholly so.
    pub fn comes_within(&self, distance: f64) -> bool {
        let allowance = self.faceting + self.rounding;
        -self.gap[0] <= allowance && self.gap[0] <= allowance + self.bulge + distance
    }

    pub(super) fn is_in(&self, reach: &Reach) -> bool {
        self.is_within(reach.bridged) || (reach.may_close && self.comes_within(reach.bridged))
    }

    /// Whether the faces touch only if they are two facetings of one surface.
    pub(super) fn is_loose(&self) -> bool {
        self.widest_gap() > self.rounding && self.is_within(0.0)
    }

    pub fn pairing(&self) -> Option<Pairing> {
        self.image.as_deref().map(Pairing::of)
    }
}
