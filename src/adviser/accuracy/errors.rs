//! From the gaps between two solutions to the error of the coarser, and to the cells that cause it.
//!
//! If halving the edges leaves a part `q` of an error, that error is `1 / (1 - q)` times the gap. What is spread over
//! the model is blamed on the cells by the energy of their gaps, since that is how a singular point pollutes it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::gap::Gap;
use crate::mesh::{Mesh, Order};

/// `1 / (1 - q)` for a cell's own error, whose `q` is 1/4 or 1/8, with a margin.
const LOCAL: f64 = 1.4;
/// The `q` of a spread error at a crack, or at a jump in a coefficient that the cells do not follow.
const USUAL_REMAINDER: f64 = 0.5;
const WORST_REMAINDER: f64 = 0.95;
const MARGIN_AT_TIPS: f64 = 1.5;
/// A vertex is a tip if the children that touch it have this much of the energy of their parents' gaps.
const POINTED: f64 = 0.6;

/// A vertex at which the solution is singular, or looks so on this mesh.
#[derive(Clone, Copy, Debug)]
pub struct Tip {
    /// Of the cells around it.
    size: f64,
    energy: f64,
    /// Its `q`, once it has been seen on two meshes.
    measured: Option<f64>,
}

impl Tip {
    pub fn remainder(self) -> f64 {
        self.measured.unwrap_or(USUAL_REMAINDER)
    }
}

/// The tips of one field on the last mesh, by the bits of their points.
#[derive(Clone, Default)]
pub struct TipLog(FxHashMap<[u64; 3], Tip>);

/// Over the cells of one subdomain, or of all.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    local: f64,
    spread: f64,
    energy: f64,
    /// The same, with each cell's `1 / (1 - q)`.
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

/// One field of one subdomain at one time.
pub struct Examined {
    gaps: Vec<Gap>,
    tips: BTreeMap<u32, Tip>,
    /// For each cell.
    tip_of: Vec<Option<u32>>,
    pub sums: Sums,
}

impl Examined {
    /// Learns from the `log` how fast the errors at the tips fall, and brings it up to date.
    pub fn new(mesh: &Mesh, gaps: Vec<Gap>, log: &mut TipLog) -> Self {
        let corners = |cell: usize| mesh.cell_nodes(cell, Order::First);
        let mut energies = vec![[0.0; 2]; mesh.points.len()];
        for (cell, gap) in gaps.iter().enumerate() {
            for (&node, &fraction) in corners(cell).iter().zip(&gap.corners) {
                let [near, around] = &mut energies[node as usize];
                (*near, *around) = (*near + gap.energy * f64::from(fraction), *around + gap.energy);
            }
        }
        let is_tip = |node: &u32| energies[*node as usize][0] > POINTED * energies[*node as usize][1];
        let tip_of: Vec<_> = (0..gaps.len()).map(|cell| corners(cell).iter().copied().find(is_tip)).collect();
        let mut tips = BTreeMap::new();
        for (cell, &node) in tip_of.iter().enumerate().filter_map(|(cell, node)| Some((cell, node.as_ref()?))) {
            let tip =
                tips.entry(node).or_insert(Tip { size: f64::MAX, energy: energies[node as usize][1], measured: None });
            tip.size = tip.size.min(mesh.shortest_edge(cell));
        }
        let key = |node: u32| mesh.point(node).map(f64::to_bits);
        for (tip, before) in tips.iter_mut().filter_map(|(&node, tip)| Some((tip, log.0.get(&key(node))?))) {
            let halvings = (before.size / tip.size).log2();
            let measured = (tip.energy / before.energy).powf(1.0 / halvings).clamp(USUAL_REMAINDER, WORST_REMAINDER);
            tip.measured = if halvings > 0.9 { Some(measured) } else { before.measured };
        }
        log.0 = tips.iter().map(|(&node, &tip)| (key(node), tip)).collect();

        let mut examined = Self { gaps, tips, tip_of, sums: Sums::default() };
        let of_cell = |(cell, &Gap { local, spread, energy, norm, .. }): (usize, &Gap)| Sums {
            local,
            spread,
            energy,
            amplified_energy: examined.amplified_energy(cell),
            norm,
        };
        examined.sums = examined.gaps.iter().enumerate().map(of_cell).fold(Sums::default(), Sums::merged);
        examined
    }

    fn amplified_energy(&self, cell: usize) -> f64 {
        let at_tip = |node: u32| MARGIN_AT_TIPS / (1.0 - self.tips[&node].remainder());
        self.gaps[cell].energy * self.tip_of[cell].map_or(1.0 / (1.0 - USUAL_REMAINDER), at_tip)
    }
}

/// The shares that one subdomain's cells have in the square of the model's relative error.
#[derive(Default)]
pub struct Errors {
    pub cells: Vec<f64>,
    /// For each cell, the same by the axis along which the gap's slope lies.
    pub along: Vec<[f64; 3]>,
    /// Each with the share of the cells around it.
    pub tips: BTreeMap<u32, (Tip, f64)>,
}

impl Errors {
    /// Adds the squares of the errors, times `weight`. `whole` has the sums over all subdomains.
    pub fn add(&mut self, examined: &Examined, whole: Sums, weight: f64) {
        self.cells.resize(examined.gaps.len(), 0.0);
        self.along.resize(examined.gaps.len(), [0.0; 3]);
        let for_energy = if whole.energy > 0.0 { whole.spread_error() / whole.amplified_energy } else { 0.0 };
        for (cell, gap) in examined.gaps.iter().enumerate() {
            let share = weight * (LOCAL * LOCAL * gap.local + for_energy * examined.amplified_energy(cell));
            self.cells[cell] += share;
            (0..3).for_each(|axis| self.along[cell][axis] += share * f64::from(gap.along[axis]));
            if let Some(node) = examined.tip_of[cell] {
                self.tips.entry(node).or_insert((examined.tips[&node], 0.0)).1 += share;
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        let at_tips = self.tips.values_mut().map(|tip| &mut tip.1);
        self.cells.iter_mut().chain(self.along.as_flattened_mut()).chain(at_tips).for_each(|share| *share *= factor);
    }

    /// Not where an outside solver keeps its mesh or its field to itself.
    pub fn are_known(&self) -> bool {
        !self.cells.is_empty()
    }

    pub fn total(&self) -> f64 {
        self.cells.iter().sum()
    }

    /// The tips whose `q` is only assumed, with their shares.
    pub fn unmeasured_tips(&self) -> impl Iterator<Item = (u32, f64)> {
        self.tips.iter().filter(|(_, (tip, _))| tip.measured.is_none()).map(|(&node, &(_, share))| (node, share))
    }
}
