//! The cheapest refinement of one subdomain after which no cell's share of the error is above a given `ceiling`.
//! Equal shares give the least error for a number of cells.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::errors::Errors;
use crate::mesh::generate::{Bisections, Divisions, Lines, Sketch};
use crate::mesh::{Mesh, Order, point};

/// The most bisections at a tip in one pass. Deeper grading waits for the next, which shows whether the tip is
/// singular.
const DEEPEST_AT_ONCE: f64 = 16.0;
const CELLS_A_DEPTH: f64 = 8.0;
/// A grid that is bisected can get no more lines, so lines are preferred even at this many times the added cells.
const FAVOUR_OF_LINES: f64 = 1.25;

pub enum Remedy {
    /// Grid lines, which suit layers and edges.
    Lines(Divisions),
    /// Bisections of cells, which suit points, and whatever does not follow the axes.
    Bisections(Bisections),
}

/// What a refinement will lead to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outlook {
    pub squared_error: f64,
    pub cells: f64,
    /// The memory of the solve that checks the refined mesh.
    pub bytes: f64,
}

impl Outlook {
    pub fn merged(self, other: Self) -> Self {
        Self {
            squared_error: self.squared_error + other.squared_error,
            cells: self.cells + other.cells,
            bytes: self.bytes + other.bytes,
        }
    }
}

/// A subdomain's mesh that the user left open, so that it may be refined.
pub struct OpenMesh<'a> {
    sketch: &'a Sketch,
    errors: &'a Errors,
    /// A cell's share of the squared error falls as this power of its edge length.
    power: f64,
    bytes_a_cell: f64,
    /// How many bisections each cell has room for. `room_at_tips` has that number around each tip.
    room: Vec<u8>,
    room_at_tips: FxHashMap<u32, u8>,
    /// For each axis and interval of a grid, the error share of the cells there, and the most parts that it has room
    /// for.
    slabs: Vec<Vec<[f64; 2]>>,
}

impl<'a> OpenMesh<'a> {
    /// No edge is to be shorter than `floor`.
    pub fn new(sketch: &'a Sketch, mesh: &Mesh, element: Order, errors: &'a Errors, floor: f64, bytes: f64) -> Self {
        let cells = (0..mesh.cell_count()).take_while(|_| sketch.has_triangles());
        let room: Vec<u8> = cells.map(|cell| (2.0 * (mesh.shortest_edge(cell) / floor).log2()) as u8).collect();
        let mut room_at_tips = FxHashMap::default();
        for (cell, &room) in room.iter().enumerate() {
            for &node in mesh.cell_nodes(cell, Order::First).iter().filter(|node| errors.tips.contains_key(node)) {
                room_at_tips.entry(node).and_modify(|least: &mut u8| *least = room.min(*least)).or_insert(room);
            }
        }
        let floor = floor / point::norm(sketch.axes()[0]);
        let slabs = sketch.lines().map_or_else(Vec::new, |lines| slabs(lines, errors, floor));
        let (power, bytes_a_cell) = (2.0 * (element as usize + 1) as f64, bytes / mesh.cell_count() as f64);
        Self { sketch, errors, power, bytes_a_cell, room, room_at_tips, slabs }
    }

    pub fn remedy(&self, ceiling: f64) -> (Remedy, Outlook) {
        let lines = self.sketch.lines().map(|lines| self.divisions(lines, ceiling));
        let bisections = self.sketch.has_triangles().then(|| self.bisections(ceiling));
        let now = self.errors.cells.len() as f64;
        let prefers = |[_, by_lines]: [f64; 2], [_, by_bisection]: [f64; 2]| {
            by_lines - now > FAVOUR_OF_LINES * (by_bisection - now)
        };
        let (remedy, [squared_error, cells]) = match (lines, bisections) {
            (Some(lines), Some(bisections)) if prefers(lines.1, bisections.1) => bisections,
            (lines, bisections) => lines.or(bisections).expect("a figure has a grid or triangles"),
        };
        (remedy, Outlook { squared_error, cells, bytes: cells * self.bytes_a_cell })
    }

    fn bisections(&self, ceiling: f64) -> (Remedy, [f64; 2]) {
        let (mut wanted, mut error, mut cells) = (Bisections::default(), 0.0, 0.0);
        for (&share, &room) in self.errors.cells.iter().zip(&self.room) {
            let excess = if share > ceiling { (share / ceiling).log2() } else { 0.0 };
            let depth = ((excess / (1.0 + self.power / 2.0)).ceil() as u8).min(room);
            wanted.cells.push(depth);
            error += share * (-f64::from(depth) * self.power / 2.0).exp2();
            cells += f64::from(depth).exp2();
        }
        for (&node, tip) in self.errors.tips.iter().filter(|(_, tip)| tip.share > ceiling) {
            let depth = (2.0 * (ceiling / tip.share).ln() / tip.remainder.ln()).ceil().min(DEEPEST_AT_ONCE);
            wanted.tips.insert(node, (depth as u8).min(self.room_at_tips[&node]));
        }
        cells += CELLS_A_DEPTH * wanted.tips.values().map(|&depth| f64::from(depth)).sum::<f64>();
        (Remedy::Bisections(wanted), [error, cells])
    }

    /// Refines by grid lines. One more interval costs a whole slab of cells, as many as the other axes' intervals make.
    fn divisions(&self, lines: &[Lines], ceiling: f64) -> (Remedy, [f64; 2]) {
        let mut counts: Vec<f64> = self.slabs.iter().map(|slabs| slabs.len() as f64).collect();
        let cells_a_block = self.errors.cells.len() as f64 / counts.iter().product::<f64>();
        let mut divisions = Divisions::default();
        for axis in (0..lines.len()).cycle().take(3 * lines.len()) {
            let allowed = ceiling * cells_a_block * counts.iter().product::<f64>() / counts[axis] / lines.len() as f64;
            let parts = |&[share, most]: &[f64; 2]| (share / allowed).powf(1.0 / (self.power + 1.0)).min(most).max(1.0);
            divisions[axis] = self.slabs[axis].iter().map(parts).collect();
            lines[axis].round_up(&mut divisions[axis]);
            counts[axis] = divisions[axis].iter().sum::<f64>().round();
        }
        let intervals = self.slabs.iter().flatten().zip(divisions.iter().flatten());
        let error = intervals.map(|(slab, parts)| slab[0] * parts.powf(-self.power)).sum();
        (Remedy::Lines(divisions), [error, cells_a_block * counts.iter().product::<f64>()])
    }
}

/// The `slabs` of a grid. A cell's share goes to the axes by how much the gap changes along each within the cell.
fn slabs(lines: &[Lines], errors: &Errors, floor: f64) -> Vec<Vec<[f64; 2]>> {
    let widths: Vec<Vec<f64>> = lines.iter().map(|lines| lines.widths().collect()).collect();
    let mut slabs: Vec<Vec<_>> = widths.iter().map(|all| all.iter().map(|it| [0.0, it / floor]).collect()).collect();
    let cells_a_block = errors.cells.len() / widths.iter().map(Vec::len).product::<usize>();
    for (cell, (share, along)) in errors.cells.iter().zip(&errors.along).enumerate() {
        let (mut block, mut intervals, mut changes) = (cell / cells_a_block, [0; 3], [0.0; 3]);
        for (axis, widths) in widths.iter().enumerate() {
            (intervals[axis], block) = (block % widths.len(), block / widths.len());
            changes[axis] = along[axis] * widths[intervals[axis]].powi(2) + f64::MIN_POSITIVE;
        }
        // The cells' diagonals make the gap change a little even along a layer.
        let least = 0.5 * changes.into_iter().fold(0.0, f64::max);
        let changes = changes.map(|change| (change - least).max(0.0));
        let whole: f64 = changes.iter().sum();
        (0..slabs.len()).for_each(|axis| slabs[axis][intervals[axis]][0] += share * (changes[axis] / whole));
    }
    slabs
}
