//! Finds the cells in which points lie.

use rustc_hash::FxHashMap;

use super::{Bounds, Mesh, Point, point};

/// One cell that holds a point, or nearly does.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The point's index among those asked for.
    pub point: usize,
    pub cell: usize,
    pub xi: Point,
    /// How far outside the cell the point lies; zero up to round-off.
    pub miss: f64,
}

impl Mesh {
    /// Every cell within `tolerance` of each point. A point on a curved boundary may also lie just outside the facets
    /// that stand for it.
    pub fn locate(&self, points: &[Point], tolerance: f64) -> Vec<Location> {
        let around = |bounds: Bounds| bounds.grown(tolerance + 0.25 * bounds.diagonal());
        let near = around(if points.is_empty() { return Vec::new() } else { self.bounds() });
        let mut targets: Vec<_> = points.iter().copied().enumerate().filter(|&(_, x)| near.contains(x)).collect();
        // The order of the points along their longest axis leaves few for each cell.
        let span = Bounds::of(targets.iter().map(|target| target.1));
        let extent = span.extent();
        let axis = (0..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
        targets.sort_by(|a, b| a.1[axis].total_cmp(&b.1[axis]));
        let mut bulges = FxHashMap::<usize, f64>::default();
        for facet in self.skin.iter().filter(|facet| facet.sag.convex > 0.0) {
            *bulges.entry(facet.cell as usize).or_default() += 3.0 * facet.sag.convex;
        }

        let mut locations = Vec::new();
        for cell in (0..self.cell_count()).take_while(|_| !targets.is_empty()) {
            let bounds = Bounds::of(self.cell(cell).iter().map(|&node| self.point(node)));
            if !around(bounds).meets(span) {
                continue;
            }
            let (map, reach) = (self.cell_map(cell), tolerance + bulges.get(&cell).unwrap_or(&0.0));
            let near = if map.is_affine() { bounds.grown(reach + bounds.round_off()) } else { around(bounds) };
            let first = targets.partition_point(|target| target.1[axis] < near.low[axis]);
            let slab = targets[first..].iter().take_while(|target| target.1[axis] <= near.high[axis]);
            for &(point, x) in slab.filter(|&&(_, x)| near.contains(x)) {
                let xi = map.shape.clamp(map.locate(x));
                let miss = point::distance(map.position_at(xi), x);
                if miss <= reach {
                    locations.push(Location {
                        point,
                        cell,
                        xi,
                        miss: if miss <= near.round_off() { 0.0 } else { miss },
                    });
                }
            }
        }
        locations
    }
}
