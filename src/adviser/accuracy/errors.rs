//! An a posteriori error estimate: from the gaps (differences) between two solutions to the error of the coarser, and
//! to the cells that cause it.
//!
//! If halving the edges leaves a fraction `q` of an error, that error is `1 / (1 - q)` times the gap (Richardson
//! extrapolation). The error that is spread over the model is blamed on the cells by the energy of their gaps, since
//! that is how a singular point pollutes the model.
//!
//! Where the solution goes as `r^p` around a point or an edge, `q` is `2^(-2p)`. The children at a vertex are the cells
//! around it at half the scale, so the two solutions' energies there give that `q` at once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gap::Gap;
use crate::mesh::{Mesh, Order};

/// `1 / (1 - q)` for a cell's own error, whose `q` is 1/4 or 1/8, with a margin.
const LOCAL: f64 = 1.4;
/// The `q` of a spread error at a crack, or at a jump in a coefficient that the cells do not follow.
const USUAL_REMAINDER: f64 = 0.5;
const WORST_REMAINDER: f64 = 0.95;
/// While the error of a singular point is large, it falls more slowly than the energy there.
const MARGIN_AT_TIPS: f64 = 1.8;
/// A vertex is a tip if the children that touch it have this fraction of the energy of their parents' gaps.
const POINTED: f64 = 0.6;
/// A constrained vertex with a greater `q` is at a jump in the Dirichlet values, or in a layer. Its error stays near
/// it.
const AT_A_JUMP: f64 = 0.9;

/// Energies in the cells around a vertex, and in their children that touch it.
#[derive(Clone, Copy, Default)]
struct Star {
    gap: f64,
    near_gap: f64,
    solved: f64,
    near_better: f64,
    is_constrained: bool,
}

#[derive(Clone, Copy)]
struct Vertex {
    /// The fraction `q` of the error at the vertex that halving the edges leaves.
    remainder: f64,
    is_tip: bool,
    pollutes: bool,
}

impl Vertex {
    fn all(mesh: &Mesh, gaps: &[Gap]) -> Vec<Self> {
        let mut stars = vec![Star::default(); mesh.points.len()];
        for (cell, gap) in gaps.iter().enumerate() {
            for (corner, &node) in mesh.cell_nodes(cell, Order::First).iter().enumerate() {
                let star = &mut stars[node as usize];
                star.gap += gap.energy;
                star.near_gap += gap.energy * f64::from(gap.corners[corner]);
                star.solved += gap.solved_energy;
                star.near_better += gap.better_energy * f64::from(gap.better_corners[corner]);
                star.is_constrained = gap.is_constrained[corner];
            }
        }
        // In 3D, the children have half the length of a singular edge.
        let vertex = |star: Star| {
            let remainder = (mesh.dim - 1) as f64 * star.near_better / star.solved.max(f64::MIN_POSITIVE);
            let pollutes = !(star.is_constrained && remainder > AT_A_JUMP);
            let remainder = if pollutes { remainder.clamp(USUAL_REMAINDER, WORST_REMAINDER) } else { USUAL_REMAINDER };
            Self { remainder, is_tip: star.near_gap > POINTED * star.gap, pollutes }
        };
        stars.into_iter().map(vertex).collect()
    }

    /// The ratio of the error to the gap at the vertex.
    fn amplification(self) -> f64 {
        let is_singular = self.is_tip || self.remainder > USUAL_REMAINDER;
        (if is_singular { MARGIN_AT_TIPS } else { 1.0 }) / (1.0 - self.remainder)
    }
}

/// A vertex at which the solution is singular, or looks so on this mesh.
#[derive(Clone, Copy, Debug)]
pub struct Tip {
    /// The fraction `q` of the error at the tip that halving the edges leaves.
    pub remainder: f64,
    /// The share of the squared error that the cells around the tip have.
    pub share: f64,
}

/// The terms of the error estimate, summed over the cells of one subdomain or of all.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    local: f64,
    spread: f64,
    /// The energy of the error: the energy of the gap, times each cell's `1 / (1 - q)`.
    energy: f64,
    /// `energy` times each cell's `1 / (1 - q)` again, so that the mean factor leans to the cells whose errors last.
    amplified_energy: f64,
    pub norm: f64,
}

impl Sums {
    pub fn merged(self, other: Self) -> Self {
        Self {
            local: self.local + other.local,
            spread: self.spread + other.spread,
            energy: self.energy + other.energy,
            amplified_energy: self.amplified_energy + other.amplified_energy,
            norm: self.norm + other.norm,
        }
    }

    pub fn squared_gap(self) -> f64 {
        self.local + self.spread
    }

    pub fn squared_error(self) -> f64 {
        LOCAL * LOCAL * self.local + self.spread_error()
    }

    fn spread_error(self) -> f64 {
        let usual = 1.0 / (1.0 - USUAL_REMAINDER);
        self.spread * if self.energy > 0.0 { self.amplified_energy / self.energy } else { usual }.powi(2)
    }
}

/// The error indicators of one field of one subdomain at one time.
pub struct Examined {
    cells: Vec<Blame>,
    pub sums: Sums,
}

struct Blame {
    sums: Sums,
    along: [f32; 3],
    /// The cell's singular vertex, if it has one, with that vertex's `q`.
    tip: Option<(u32, f64)>,
}

impl Examined {
    pub fn new(mesh: &Mesh, gaps: &[Gap]) -> Self {
        let vertices = Vertex::all(mesh, gaps);
        let blame = |(cell, &Gap { local, spread, energy, norm, along, .. }): (usize, &Gap)| {
            let corners = || mesh.cell_nodes(cell, Order::First).iter().map(|&node| (node, vertices[node as usize]));
            let amplification = corners().map(|corner| corner.1.amplification()).fold(0.0, f64::max);
            let energy = if corners().all(|corner| corner.1.pollutes) { amplification * energy } else { 0.0 };
            let amplified_energy = amplification * energy;
            let tip = corners().find(|corner| corner.1.is_tip).map(|(node, vertex)| (node, vertex.remainder));
            Blame { sums: Sums { local, spread, energy, amplified_energy, norm }, along, tip }
        };
        let cells: Vec<_> = gaps.iter().enumerate().map(blame).collect();
        Self { sums: cells.iter().map(|cell| cell.sums).fold(Sums::default(), Sums::merged), cells }
    }
}

/// The shares that one subdomain's cells have in the square of the model's relative error.
#[derive(Default)]
pub struct Errors {
    pub cells: Vec<f64>,
    /// Each cell's share, divided among the axes by the direction of the gap's gradient.
    pub along: Vec<[f64; 3]>,
    pub tips: BTreeMap<u32, Tip>,
}

impl Errors {
    /// Adds the squares of the errors, times `weight`. `whole` has the sums over all subdomains.
    pub fn add(&mut self, examined: &Examined, whole: Sums, weight: f64) {
        self.cells.resize(examined.cells.len(), 0.0);
        self.along.resize(examined.cells.len(), [0.0; 3]);
        let for_energy = if whole.energy > 0.0 { whole.spread_error() / whole.energy } else { 0.0 };
        for (cell, Blame { sums, along, tip }) in examined.cells.iter().enumerate() {
            let share = weight * (LOCAL * LOCAL * sums.local + for_energy * sums.energy);
            self.cells[cell] += share;
            (0..3).for_each(|axis| self.along[cell][axis] += share * f64::from(along[axis]));
            if let &Some((node, remainder)) = tip {
                self.tips.entry(node).or_insert(Tip { remainder, share: 0.0 }).share += share;
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        let at_tips = self.tips.values_mut().map(|tip| &mut tip.share);
        self.cells.iter_mut().chain(self.along.as_flattened_mut()).chain(at_tips).for_each(|share| *share *= factor);
    }

    /// Whether there is an estimate. There is none where an outside solver keeps its mesh or its field to itself.
    pub fn are_known(&self) -> bool {
        !self.cells.is_empty()
    }

    pub fn total(&self) -> f64 {
        self.cells.iter().sum()
    }
}
