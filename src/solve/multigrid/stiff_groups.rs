//! Which flat cells of a block get patches.

use itertools::Itertools;

use super::merge::Merged;
use crate::linalg::tiled::Rows;
use crate::mesh::Flatness;

/// From this aspect on, stretched cells would slow the iteration so much that they get patches from the start.
const SURELY_SLOW: f32 = 60.0;
/// Once the iteration has proved slow, all cells from this aspect on get patches.
const SUSPECT: f32 = 8.0;
/// Patches on this fraction of the cells cost next to nothing, and on that fraction less than `VERY_FLAT` cells would.
const FEW_CELLS: [f64; 2] = [0.003, 0.03];
const VERY_FLAT: f32 = 30.0;

impl<const N: usize> Merged<'_, N> {
    /// The groups of nodes that are worth solving for together: those of the worst few cells, and of those in bulk if
    /// the iteration `is_slow`. Also tells whether a slow iteration would get more.
    pub fn stiff_groups(&self, is_slow: bool) -> (Rows<()>, bool) {
        let cells: usize = self.pieces.iter().map(|piece| piece.mesh.cell_count()).sum();
        let aspects = self.pieces.iter().flat_map(|piece| &piece.flat_cells.aspects).copied();
        let beyond = |share: f64| {
            let count = (share * cells as f64) as usize;
            aspects.clone().k_largest_by(count + 1, f32::total_cmp).nth(count).map_or(0.0, |next| 1.01 * next)
        };
        let beyond_few = beyond(FEW_CELLS[0]).min(beyond(FEW_CELLS[1]).max(VERY_FLAT));
        let is_sure = |it: Flatness| it.aspect >= beyond_few || (it.is_stretched && it.aspect >= SURELY_SLOW);
        let is_wanted = |it: Flatness| is_sure(it) || (is_slow && it.aspect >= SUSPECT);
        let mut all = self.pieces.iter().flat_map(|piece| piece.flat_cells.groups());
        let has_reserve = all.any(|(it, _)| it.aspect >= SUSPECT && !is_wanted(it));
        let mut groups = Rows::with_capacity(0, 0);
        for (piece, places) in self.pieces.iter().zip(&self.places).filter(|it| !it.0.flat_cells.aspects.is_empty()) {
            let (numbers, mut nodes) = (Self::numbers(piece, places), Vec::new());
            for (_, group) in piece.flat_cells.groups().filter(|group| is_wanted(group.0)) {
                nodes.extend(group.iter().filter_map(|&node| numbers[node as usize]));
                if nodes.len() > 1 {
                    nodes.iter().for_each(|&node| groups.push(node, ()));
                    groups.close_row();
                }
                nodes.clear();
            }
        }
        (groups, has_reserve)
    }
}
