//! Finds the cells in which the points of probes lie.

use rustc_hash::FxHashMap;

use super::assemble::Assembled;
use crate::mesh::{Bounds, Point, point};

/// One cell that holds a point of a probe, or nearly does.
pub struct Spot {
    pub probe: usize,
    pub point: usize,
    pub cell: usize,
    pub xi: Point,
    /// How far outside the cell the point lies; zero up to round-off.
    pub miss: f64,
}

impl Assembled<'_> {
    /// Every cell that holds one of `points`, which has a list for each probe. A point on a curved boundary may lie
    /// just outside the facets that stand for it.
    pub fn find_spots(&self, points: &[Vec<Point>]) -> Vec<Spot> {
        let (piece, mesh) = (self.piece(), &self.piece().mesh);
        let mut bulges = FxHashMap::<usize, f64>::default();
        for facet in mesh.skin.iter().filter(|facet| facet.sag.convex > 0.0) {
            *bulges.entry(facet.cell as usize).or_default() += 3.0 * facet.sag.convex;
        }
        let reach = |cell: usize| piece.tolerance + bulges.get(&cell).unwrap_or(&0.0);
        let around = |bounds: Bounds| bounds.grown(piece.tolerance + 0.25 * bounds.diagonal());

        let probes = self.problem.model.probes.iter().zip(points).enumerate();
        let probes = probes.filter(|(_, (probe, _))| probe.reaches(piece.subdomain()));
        let targets =
            probes.flat_map(|(probe, (_, points))| points.iter().enumerate().map(move |(point, &x)| (probe, point, x)));
        let near = around(mesh.bounds());
        let targets: Vec<_> = targets.filter(|&(_, _, x)| near.contains(x)).collect();

        let mut spots = Vec::new();
        for cell in (0..mesh.cell_count()).take_while(|_| !targets.is_empty()) {
            let near = around(Bounds::of(mesh.cell(cell).iter().map(|&node| mesh.point(node))));
            for &(probe, point, x) in targets.iter().filter(|&&(_, _, x)| near.contains(x)) {
                let map = mesh.cell_map(cell);
                let xi = map.shape.clamp(map.locate(x));
                let miss = point::distance(map.position_at(xi), x);
                if miss <= reach(cell) {
                    spots.push(Spot {
                        probe,
                        point,
                        cell,
                        xi,
                        miss: if miss <= near.round_off() { 0.0 } else { miss },
                    });
                }
            }
        }
        spots
    }
}
