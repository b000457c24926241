//! The L2 distance between two solutions on one subdomain, and the error of the coarser that it stands for.

use serde::{Deserialize, Serialize};

use crate::mesh::{Coordinates, Mesh, Order, point, quadrature};
use crate::threads;

const CELLS_A_TASK: usize = 512;
/// The square of the mean of a cell's own error is at most about this many times its variance. More comes from afar.
const OWN_MEAN: f64 = 5.0;
/// The ratio of the error to the gap for a cell's own error, which the check all but removes, and for pollution from
/// singular points, of which the check leaves up to two thirds.
const AMPLIFICATIONS: [f64; 2] = [1.3, 2.9];
/// Where one cell has this share of the cells' own error, a singular point is not resolved. The check may then leave three
/// quarters of the pollution.
const AT_TIP: [f64; 2] = [0.05, 4.0];

#[derive(Clone, Copy)]
pub struct Solution<'a> {
    pub mesh: &'a Mesh,
    pub element: Order,
    /// The value of each component at each point.
    pub values: &'a [f64],
}

/// Two solutions to compare. The second's mesh has the cells of the first, or their children in their order.
pub struct Comparison<'a> {
    pub solutions: [Solution<'a>; 2],
    pub space: Coordinates,
}

/// Integrals over one cell, or over many.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Gap {
    /// The integral of the squared gap is `local`, which the cell causes, plus `spread`, the pollution from elsewhere.
    pub local: f64,
    pub spread: f64,
    /// The largest `local` of any one cell.
    pub peak: f64,
    /// The integral of the square of the better solution.
    pub norm: f64,
    pub measure: f64,
}

impl Gap {
    pub fn merged(self, other: Self) -> Self {
        Self {
            local: self.local + other.local,
            spread: self.spread + other.spread,
            peak: self.peak.max(other.peak),
            norm: self.norm + other.norm,
            measure: self.measure + other.measure,
        }
    }

    /// The error that a gap from a check of higher order stands for.
    pub fn error(self) -> f64 {
        let of_spread = if self.peak > AT_TIP[0] * self.local { AT_TIP[1] } else { AMPLIFICATIONS[1] };
        (AMPLIFICATIONS[0].powi(2) * self.local + of_spread.powi(2) * self.spread).sqrt()
    }
}

impl Solution<'_> {
    fn at(&self, cell: usize, weights: &[f64]) -> [f64; 3] {
        let (components, mut sums) = (self.values.len() / self.mesh.points.len(), [0.0; 3]);
        for (&node, weight) in self.mesh.cell_nodes(cell, self.element).iter().zip(weights) {
            let values = &self.values[node as usize * components..][..components];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
        sums
    }
}

impl Comparison<'_> {
    pub fn gaps(&self) -> Vec<Gap> {
        let cells = self.solutions[0].mesh.cell_count();
        let task =
            |first: usize| (first..cells.min(first + CELLS_A_TASK)).map(|cell| self.gap(cell)).collect::<Vec<_>>();
        threads::map((0..cells).step_by(CELLS_A_TASK), task).flatten().collect()
    }

    fn gap(&self, cell: usize) -> Gap {
        let [coarse, fine] = self.solutions;
        let children = fine.mesh.cell_count() / coarse.mesh.cell_count();
        let (mut measure, mut sums, mut squares, mut norm) = (0.0, [0.0; 3], 0.0, 0.0);
        for child in (cell * children..).take(children) {
            let map = fine.mesh.cell_map(child);
            for at in quadrature::rule(map.shape, 2 * fine.element as usize) {
                let (weight, better) =
                    (self.space.weight(&map, at, &map.frame(at)), fine.at(child, &at.basis(fine.element).values));
                let solved = if children == 1 {
                    coarse.at(cell, &at.basis(coarse.element).values)
                } else {
                    let xi = coarse.mesh.cell_map(cell).locate(map.position(at));
                    coarse.at(cell, &map.shape.basis(coarse.element, xi).values)
                };
                let gap = point::sub(better, solved);
                (measure, sums) = (measure + weight, point::add(sums, point::scale(gap, weight)));
                (squares, norm) = (squares + weight * point::dot(gap, gap), norm + weight * point::dot(better, better));
            }
        }
        let of_mean = f64::min(point::dot(sums, sums) / measure, squares);
        let spread = f64::max(of_mean - OWN_MEAN * (squares - of_mean), 0.0);
        Gap { local: squares - spread, peak: squares - spread, spread, norm, measure }
    }
}
