//! The cheapest refinement of one subdomain after which no cell's share of the error is above a given `ceiling`.
//! Equal shares give the least error for a number of cells.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::marking::Errors;
use crate::mesh::generate::{Divisions, Lines};
use crate::mesh::{Bisections, Mesh, Order, Point};

/// The most halvings of the cells at a tip in one pass, and of any other cell. Deeper grading waits for the next pass,
/// which shows where it is needed.
const DEEPEST_AT_TIPS: f64 = 5.0;
const DEEPEST: f64 = 3.0;
/// The cells that one bisection at a tip adds, and the factor by which conformity multiplies added cells, in 2D and 3D.
const CELLS_A_DEPTH: [f64; 2] = [8.0, 24.0];
const CLOSURE: [f64; 2] = [1.3, 1.8];
/// Lines are chosen up to this many times the cost of bisections, in 2D and 3D. A grid that is bisected can get no more
/// lines, which favours them. In 3D, though, each line adds a whole slab of flat cells, which are dear to solve.
const FAVOUR_OF_LINES: [f64; 2] = [1.25, 0.8];
/// An axis with less than this share of a grid's error is not refined until the others' cells are as short.
const QUIET_AXIS: f64 = 0.1;

pub enum Remedy {
    /// Grid lines, which suit layers and edges.
    Lines(Divisions),
    /// Bisections of cells, which suit points, and whatever does not follow the axes. The widths are those of
    /// `Sketch::bisect`.
    Bisections(Bisections, Point),
    /// Halving of all edges, which is all that a mesh of other cells than simplices allows.
    Halving,
}

/// What a refinement will lead to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outlook {
    pub error: f64,
    pub unknowns: f64,
    /// The memory of the solve that checks the refined mesh.
    pub bytes: f64,
}

impl Outlook {
    pub fn merged(self, other: Self) -> Self {
        Self {
            error: self.error + other.error,
            unknowns: self.unknowns + other.unknowns,
            bytes: self.bytes + other.bytes,
        }
    }

    /// The outlook with this error, and this many times the unknowns.
    pub fn grown(self, error: f64, growth: f64) -> Self {
        Self { error, unknowns: growth * self.unknowns, bytes: growth * self.bytes }
    }
}

/// A subdomain's mesh that may be refined.
pub struct OpenMesh<'a> {
    dim: usize,
    lines: Option<&'a [Lines]>,
    errors: &'a Errors,
    now: Outlook,
    /// A cell's share of the error falls as this power of its edge length.
    power: f64,
    /// How many bisections each cell has room for. Empty unless the cells are simplices.
    room: Vec<u8>,
    /// The share of the cells around each tip, and the bisections that they have room for.
    tips: BTreeMap<u32, (f64, u8)>,
    /// For each axis and interval of a grid, the error share of the cells there, and the most parts that it has room
    /// for.
    slabs: Vec<Vec<[f64; 2]>>,
}

impl<'a> OpenMesh<'a> {
    /// `lines` are those of a mesh that is a grid. No edge is to be shorter than `floor`.
    pub fn new(
        mesh: &Mesh,
        lines: Option<&'a [Lines]>,
        element: Order,
        errors: &'a Errors,
        floor: f64,
        now: Outlook,
    ) -> Self {
        let (dim, cells) = (mesh.dim, 0..if mesh.has_only_simplices() { mesh.cell_count() } else { 0 });
        let room: Vec<u8> = cells.map(|cell| (dim as f64 * (mesh.shortest_edge(cell) / floor).log2()) as u8).collect();
        let mut tips: BTreeMap<_, _> =
            errors.tips(mesh).into_iter().map(|(vertex, share)| (vertex, (share, u8::MAX))).collect();
        for (cell, &room) in room.iter().enumerate() {
            for corner in mesh.cell_nodes(cell, Order::First) {
                tips.entry(*corner).and_modify(|tip| tip.1 = tip.1.min(room));
            }
        }
        let slabs = lines.map_or_else(Vec::new, |lines| slabs(lines, errors, floor));
        Self { dim, lines, errors, now, power: 2.0 * f64::from(element as u8), room, tips, slabs }
    }

    pub fn remedy(&self, ceiling: f64) -> (Remedy, Outlook) {
        let lines = self.lines.map(|lines| self.divisions(lines, ceiling));
        let bisections = (!self.room.is_empty()).then(|| self.bisections(ceiling));
        let now = self.errors.cells.len() as f64;
        // Each remedy is worth the error that it leaves, in cells, and costs the cells that it adds.
        let cost = |[error, cells]: [f64; 2]| cells - now + (error / ceiling) * self.dim as f64 / self.power;
        let (remedy, [error, cells]) = match (lines, bisections) {
            (Some(lines), Some(bisections)) if cost(lines.1) > FAVOUR_OF_LINES[self.dim - 2] * cost(bisections.1) => {
                bisections
            }
            (lines, bisections) => lines.or(bisections).unwrap_or_else(|| self.halving(ceiling)),
        };
        (remedy, self.now.grown(error, cells / now))
    }

    /// The least fraction of the cells that have nine tenths of the error.
    pub fn spread(&self) -> f64 {
        let shares = self.errors.cells.iter().copied().sorted_by(f64::total_cmp);
        let sums = shares.scan(0.0, |sum, share| Some(*sum + share).inspect(|&next| *sum = next));
        sums.filter(|&sum| sum > 0.1 * self.now.error).count() as f64 / self.errors.cells.len() as f64
    }

    fn halving(&self, ceiling: f64) -> (Remedy, [f64; 2]) {
        let (error, cells, growth) = (self.now.error, self.errors.cells.len() as f64, f64::from(1 << self.dim));
        (
            Remedy::Halving,
            if error > ceiling * cells * growth {
                [error * (-self.power).exp2(), growth * cells]
            } else {
                [error, cells]
            },
        )
    }

    fn bisections(&self, ceiling: f64) -> (Remedy, [f64; 2]) {
        let (mut wanted, mut error, mut added, dim) = (Bisections::default(), 0.0, 0.0, self.dim as f64);
        for (&share, &room) in self.errors.cells.iter().zip(&self.room) {
            let excess = if share > ceiling { (share / ceiling).log2() } else { 0.0 };
            let depth = ((excess / (1.0 + self.power / dim)).ceil().min(DEEPEST * dim) as u8).min(room);
            wanted.cells.push(depth);
            error += share * (-f64::from(depth) * self.power / dim).exp2();
            added += CLOSURE[self.dim - 2] * (f64::from(depth).exp2() - 1.0);
        }
        // The share of a singular point falls about as the size of its cells does.
        for (&vertex, &(share, room)) in self.tips.iter().filter(|(_, tip)| tip.0 > ceiling) {
            let depth = ((dim * (share / ceiling).log2().min(DEEPEST_AT_TIPS)) as u8).min(room);
            wanted.tips.insert(vertex, depth);
            added += CELLS_A_DEPTH[self.dim - 2] * f64::from(depth);
        }
        (Remedy::Bisections(wanted, self.widths()), [error, self.errors.cells.len() as f64 + added])
    }

    fn widths(&self) -> Point {
        let Some(lines) = self.lines else { return [1.0; 3] };
        let shares: Vec<f64> = self.slabs.iter().map(|slabs| slabs.iter().map(|slab| slab[0]).sum()).collect();
        let widest = |axis: usize| lines[axis].widths().fold(0.0, f64::max);
        let longest = (0..self.dim).map(widest).fold(0.0, f64::max);
        let is_quiet = |axis: usize| axis < self.dim && shares[axis] < QUIET_AXIS * shares.iter().sum::<f64>();
        std::array::from_fn(|axis| if is_quiet(axis) { (widest(axis) / longest).log2().round().exp2() } else { 1.0 })
    }

    /// Refines by grid lines. One more interval costs a whole slab of cells, as many as the other axes' intervals make.
    fn divisions(&self, lines: &[Lines], ceiling: f64) -> (Remedy, [f64; 2]) {
        let mut counts: Vec<f64> = self.slabs.iter().map(|slabs| slabs.len() as f64).collect();
        let cells_a_block = self.errors.cells.len() as f64 / counts.iter().product::<f64>();
        let (mut divisions, finest) = (Divisions::default(), DEEPEST.exp2());
        for axis in (0..lines.len()).cycle().take(3 * lines.len()) {
            let allowed = ceiling * cells_a_block * counts.iter().product::<f64>() / counts[axis] / lines.len() as f64;
            let parts = |&[share, most]: &[f64; 2]| {
                (share / allowed).powf(1.0 / (self.power + 1.0)).min(most).min(finest).max(1.0)
            };
            divisions[axis] = self.slabs[axis].iter().map(parts).collect();
            lines[axis].round_up(&mut divisions[axis]);
            counts[axis] = divisions[axis].iter().sum::<f64>().round();
        }
        let intervals = self.slabs.iter().flatten().zip(divisions.iter().flatten());
        let error = intervals.map(|(slab, parts)| slab[0] * parts.powf(-self.power)).sum();
        (Remedy::Lines(divisions), [error, cells_a_block * counts.iter().product::<f64>()])
    }
}

/// The `slabs` of a grid. A cell's share goes to the axes by how much of its error lies along each.
fn slabs(lines: &[Lines], errors: &Errors, floor: f64) -> Vec<Vec<[f64; 2]>> {
    let widths: Vec<Vec<f64>> = lines.iter().map(|lines| lines.widths().collect()).collect();
    let mut slabs: Vec<Vec<_>> = widths.iter().map(|all| all.iter().map(|it| [0.0, it / floor]).collect()).collect();
    let cells_a_block = errors.cells.len() / widths.iter().map(Vec::len).product::<usize>();
    let blocks = errors.cells.chunks(cells_a_block).zip(errors.along.chunks(cells_a_block));
    for (mut block, (shares, along)) in blocks.enumerate() {
        let (share, mut intervals, mut changes) = (shares.iter().sum::<f64>(), [0; 3], [0.0; 3]);
        for (axis, widths) in widths.iter().enumerate() {
            (intervals[axis], block) = (block % widths.len(), block / widths.len());
            changes[axis] = along.iter().map(|along| along[axis]).sum::<f64>() + f64::MIN_POSITIVE;
        }
        // The cells' diagonals cause a little error even along a layer.
        let least = 0.3 * changes.into_iter().fold(0.0, f64::max);
        let changes = changes.map(|change| (change - least).max(0.0));
        let whole: f64 = changes.iter().sum();
        (0..slabs.len()).for_each(|axis| slabs[axis][intervals[axis]][0] += share * (changes[axis] / whole));
    }
    slabs
}
