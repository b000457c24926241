//! Takes the holes out of an outline. They may reach beyond it and into each other, so the curves are cut wherever
//! they meet, and the pieces that have the body on their left are joined into loops.

use itertools::Itertools;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::border::{self, Border, Curve, envelope};
use crate::mesh::figure::{Outline, Transform};
use crate::mesh::point::{self, Point};

/// The outline and the holes, as they were drawn.
struct Rings<'a> {
    all: &'a [&'a Outline],
    holes: RTree<GeomWithData<Rectangle<[f64; 2]>, usize>>,
}

impl<'a> Rings<'a> {
    fn new(all: &'a [&'a Outline], tolerance: f64) -> Self {
        let bounds = |ring: usize| envelope(all[ring].bounds(&Transform::default()).grown(tolerance));
        let boxes = (1..all.len()).map(|ring| GeomWithData::new(Rectangle::from_aabb(bounds(ring)), ring));
        Self { all, holes: RTree::bulk_load(boxes.collect()) }
    }

    /// The rings that may keep the body from a point: the holes near it, and the outline.
    fn near(&self, [x, y, _]: Point) -> impl Iterator<Item = usize> {
        self.holes.locate_in_envelope_intersecting(AABB::from_point([x, y])).map(|hole| hole.data).chain([0])
    }
}

impl Border {
    /// The loops around what is left, the outer one first. This border has one loop for each of the `rings`.
    pub fn carved(&self, rings: &[&Outline]) -> Result<Vec<Vec<Curve>>, String> {
        let pieces = self.pieces(&Rings::new(rings, self.tolerance));
        if pieces.is_empty() {
            return Err("the holes leave nothing of the shape; make them smaller".into());
        }
        let mut is_idle = vec![true; rings.len()];
        pieces.iter().for_each(|piece| is_idle[piece.ring] = false);
        if let Some(idle) = self.curves.iter().find(|curve| curve.ring > 0 && is_idle[curve.ring]) {
            return Err(border::outside(idle.ring, idle.path.at(0.0)));
        }
        let (outer, inner): (Vec<_>, Vec<_>) =
            self.joined(&pieces)?.into_iter().partition(|circuit| border::area(circuit) > 0.0);
        if let [_, second, ..] = &outer[..] {
            let at = self.describe(second[0].path.at(0.0));
            return Err(format!("the holes cut off a piece of the shape at {at}; make each piece a subdomain"));
        }
        Ok(outer.into_iter().chain(inner).collect())
    }

    /// For each curve, the points that it has in common with other rings.
    fn meetings(&self) -> Vec<Vec<Point>> {
        let mut meetings = vec![Vec::new(); self.curves.len()];
        for (own, curve) in self.curves.iter().enumerate().filter(|(_, curve)| curve.ring > 0) {
            let near = self.others_near(own, curve.path.bounds().grown(self.tolerance));
            for other in near.filter(|&other| self.curves[other].ring < curve.ring) {
                let points = self.curves[other].path.meetings(&curve.path, self.tolerance);
                meetings[other].extend(&points);
                meetings[own].extend(points);
            }
        }
        meetings
    }

    /// Cuts the curves where they meet, and returns the pieces that stay part of the border.
    fn pieces(&self, rings: &Rings) -> Vec<Curve> {
        let (mut pieces, mut last) = (Vec::new(), None);
        for (number, (curve, meetings)) in self.curves.iter().zip(self.meetings()).enumerate() {
            for path in curve.path.cut(&meetings, self.tolerance) {
                let piece = Curve { path, ..*curve };
                // A curve that meets nothing is on the same side of every ring as the one before it.
                let stays = match last {
                    Some((ring, stays)) if ring == curve.ring && meetings.is_empty() => stays,
                    _ => self.stays(&piece, number, rings),
                };
                last = Some((curve.ring, stays));
                pieces.extend(stays.then_some(piece));
            }
        }
        pieces
    }

    /// Whether a piece is part of the carved border. Of rings that run along each other the same way, the first
    /// supplies the border.
    fn stays(&self, piece: &Curve, source: usize, rings: &Rings) -> bool {
        let (middle, inward) = (piece.path.at(0.5), piece.path.inward(0.5));
        let near = self.others_near(source, point::Bounds::of([middle]).grown(self.tolerance));
        let along = near.map(|other| &self.curves[other]).filter(|it| it.path.distance_to(middle) <= self.tolerance);
        let along = along.collect_vec();
        rings.near(middle).filter(|&ring| ring != piece.ring).all(|ring| {
            match along.iter().find(|curve| curve.ring == ring) {
                Some(Curve { path, .. }) => {
                    piece.ring < ring && point::dot(path.inward(path.nearest(middle)), inward) > 0.0
                }
                None => rings.all[ring].encloses(middle) == (ring == 0),
            }
        })
    }

    /// Joins the pieces into loops. Fails where several pieces could come next, since the body narrows to a point
    /// there.
    fn joined(&self, pieces: &[Curve]) -> Result<Vec<Vec<Curve>>, String> {
        let starts = pieces.iter().enumerate().map(|(number, piece)| GeomWithData::new(piece.path.at(0.0), number));
        let starts = RTree::bulk_load(starts.collect());
        let successor = |piece: &Curve| {
            let end = piece.path.at(1.0);
            let next = starts.locate_within_distance(end, self.tolerance.powi(2)).map(|start| start.data);
            match next.sorted().collect_vec()[..] {
                [only] => Ok(Some(only)),
                [one, .., other] => Err(self.contact([one, other].map(|next| pieces[next].ring), end)),
                [] => Err(self.too_fine(end)),
            }
        };
        let mut successors: Vec<Option<usize>> = pieces.iter().map(successor).try_collect()?;
        let mut loops = Vec::new();
        for first in 0..pieces.len() {
            let (mut circuit, mut at) = (Vec::new(), first);
            while let Some(next) = successors[at].take() {
                circuit.push(pieces[at]);
                at = next;
            }
            if at != first {
                return Err(self.too_fine(pieces[at].path.at(0.0)));
            }
            loops.extend((!circuit.is_empty()).then_some(circuit));
        }
        Ok(loops)
    }
}
