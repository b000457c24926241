//! The difference `d` between two solutions on one subdomain, cell by cell of the coarser.

use crate::mesh::{Coordinates, MAX_NODES, Mesh, Order, Point, point, quadrature};
use crate::threads;

const CELLS_A_TASK: usize = 512;
/// The square of the mean of a cell's own error is at most about this many times its variance. More comes from afar.
const OWN_MEAN: f64 = 5.0;

#[derive(Clone, Copy)]
pub struct Solution<'a> {
    pub mesh: &'a Mesh,
    /// The value of each component at each point.
    pub values: &'a [f64],
}

impl Solution<'_> {
    fn at(&self, node: u32) -> &[f64] {
        let components = self.values.len() / self.mesh.points.len();
        &self.values[node as usize * components..][..components]
    }
}

/// Two solutions to compare. The second mesh is the first, or has the children of the first's cells in their order.
pub struct Comparison<'a> {
    pub solutions: [Solution<'a>; 2],
    pub element: Order,
    pub space: Coordinates,
    /// The directions along which the energy of `d` is split.
    pub axes: [Point; 3],
    /// The diffusion, or the stiffness of the solid, at a point.
    pub stiffness: &'a (dyn Fn(Point) -> f64 + Sync),
}

/// Integrals over one cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    /// The integral of `d^2` is `local`, which the cell causes, plus `spread`, the pollution from elsewhere.
    pub local: f64,
    pub spread: f64,
    /// The integral of the square of the better solution.
    pub norm: f64,
    /// The integral of `stiffness |grad d|^2`.
    pub energy: f64,
    /// The fractions of the energy that lie along each axis, and in the child at each corner.
    pub along: [f32; 3],
    pub corners: [f32; 8],
    /// The energy of the coarser solution. The next two fields are the energy of the better solution, and its fractions
    /// in the child at each corner.
    pub solved_energy: f64,
    pub better_energy: f64,
    pub better_corners: [f32; 8],
    /// The corners at which the two solutions agree to the last bit, as they do at a Dirichlet constraint.
    pub is_constrained: [bool; 8],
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
        let (parent, children) = (coarse.mesh.cell_map(cell), fine.mesh.cell_count() / coarse.mesh.cell_count());
        let (components, parent_nodes) = (coarse.values.len() / coarse.mesh.points.len(), coarse.mesh.cell(cell));
        let (mut volume, mut sums, mut squares, mut norm) = (0.0, [0.0; 3], 0.0, 0.0);
        let (mut along, mut in_children, mut better, mut solved) = ([0.0; 3], [0.0; 8], [0.0; 8], 0.0);
        let [mut values, mut gaps] = [[[0.0; MAX_NODES]; 3]; 2];
        for (index, child) in (cell * children..).take(children).enumerate() {
            let (map, nodes) = (fine.mesh.cell_map(child), fine.mesh.cell_nodes(child, self.element));
            for (i, &node) in nodes.iter().enumerate() {
                for component in 0..components {
                    values[component][i] = fine.values[node as usize * components + component];
                    gaps[component][i] = values[component][i];
                }
                parent.shape.each_basis_function(self.element, parent.locate(fine.mesh.point(node)), |j, weight, _| {
                    let there = coarse.at(parent_nodes[j]);
                    gaps.iter_mut().zip(there).for_each(|(gaps, value)| gaps[i] -= weight * value);
                });
            }
            for at in quadrature::rule(map.shape, 2 * self.element as usize) {
                let (basis, frame) = (at.basis(self.element), map.frame(at));
                let weight = self.space.weight(&map, at, &frame);
                volume += weight;
                for component in 0..components {
                    let (mut value, mut gap, mut slope, mut of_better) = (0.0, 0.0, [0.0; 3], [0.0; 3]);
                    for i in 0..nodes.len() {
                        value += basis.values[i] * values[component][i];
                        gap += basis.values[i] * gaps[component][i];
                        slope = point::add(slope, point::scale(basis.gradients[i], gaps[component][i]));
                        of_better = point::add(of_better, point::scale(basis.gradients[i], values[component][i]));
                    }
                    let (slope, of_better) = (frame.gradient(slope), frame.gradient(of_better));
                    let of_solved = point::sub(of_better, slope);
                    solved += weight * point::dot(of_solved, of_solved);
                    better[index] += weight * point::dot(of_better, of_better);
                    sums[component] += weight * gap;
                    (squares, norm) = (squares + weight * gap * gap, norm + weight * value * value);
                    in_children[index] += weight * point::dot(slope, slope);
                    (0..3).for_each(|axis| along[axis] += weight * point::dot(slope, self.axes[axis]).powi(2));
                }
            }
        }
        let of_mean = f64::min(point::dot(sums, sums) / volume, squares);
        let spread = f64::max(of_mean - OWN_MEAN * (squares - of_mean), 0.0);
        let stiffness = (self.stiffness)(parent.middle());
        Gap {
            local: squares - spread,
            spread,
            norm,
            energy: stiffness * in_children.iter().sum::<f64>(),
            along: fractions(along),
            corners: fractions(in_children),
            solved_energy: stiffness * solved,
            better_energy: stiffness * better.iter().sum::<f64>(),
            better_corners: fractions(better),
            is_constrained: std::array::from_fn(|corner| self.is_constrained(cell, corner, children)),
        }
    }

    fn is_constrained(&self, cell: usize, corner: usize, children: usize) -> bool {
        let [coarse, fine] = self.solutions;
        let Some(&node) = coarse.mesh.cell_nodes(cell, Order::First).get(corner) else { return false };
        coarse.at(node) == fine.at(fine.mesh.cell(cell * children + corner % children)[corner])
    }
}

fn fractions<const N: usize>(parts: [f64; N]) -> [f32; N] {
    let whole = parts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    parts.map(|part| (part / whole) as f32)
}
