//! Finds the nearest cell to one point at a time.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{PointDistance, RTree};

use super::{Bounds, Location, Mesh, Point, point};

/// The most cells that are tried for a point that lies in none.
const MAX_TRIED: usize = 200;

pub struct CellTree {
    pub mesh: Mesh,
    tree: RTree<GeomWithData<Rectangle<Point>, usize>>,
}

impl CellTree {
    pub fn new(mesh: Mesh) -> Self {
        let boxed = |cell: usize| {
            let bounds = mesh.cell_map(cell).bounds();
            let Bounds { low, high } = bounds.grown(bounds.round_off());
            GeomWithData::new(Rectangle::from_corners(low, high), cell)
        };
        Self { tree: RTree::bulk_load((0..mesh.cell_count()).map(boxed).collect()), mesh }
    }

    fn locate_in(&self, cell: usize, x: Point) -> Location {
        let map = self.mesh.cell_map(cell);
        let xi = map.shape.clamp(map.locate(x));
        let miss = point::distance(map.position_at(xi), x);
        Location { point: 0, cell, xi, miss: if miss <= map.bounds().round_off() { 0.0 } else { miss } }
    }

    /// The cell that holds the point, or else the nearest. `None` only if all cells are degenerate.
    pub fn nearest(&self, x: Point) -> Option<Location> {
        let (mut best, mut tried) = (None::<Location>, 0);
        for boxed in self.tree.nearest_neighbor_iter(x) {
            let distance = boxed.geom().distance_2(&x).sqrt();
            tried += usize::from(distance > 0.0);
            if best.is_some_and(|best| best.miss <= distance) || tried > MAX_TRIED {
                break;
            }
            let found = Some(self.locate_in(boxed.data, x)).filter(|it| it.miss.is_finite());
            best = best.into_iter().chain(found).min_by(|a, b| a.miss.total_cmp(&b.miss));
        }
        best
    }
}
