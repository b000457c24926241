//! A piece's Schur complement, with what the preconditioner adds to its diagonal.

use crate::linalg::{Dense, Symmetry};
use crate::solve::Stiffness;
use crate::solve::halo::Halo;

/// Stands in for a stiffness of zero: it is negligible in any units, and its inverse can still be squared.
const FAINTEST: f64 = 1e-150;
/// The diagonal of a general matrix is topped up to this part of the largest entry in its row or column. A ghost may
/// take a flux that does not depend on its own value.
const LEAST_DIAGONAL: f64 = 1e-4;
/// The part of the convective shift that is used. The shift is lumped, and must not cancel the consistent outflow term
/// on any mode; on the finest mode of a hexahedron's face that term is a ninth of the lumped one. The whole shift takes
/// up to 20 times the iterations.
const SHIFT: f64 = 0.2;

pub struct LocalStiffness<'s> {
    pub stiffness: Stiffness<'s>,
    pub symmetry: Symmetry,
    pub slack: Vec<f64>,
    /// For each unknown, the size of the diagonal, with shift and slack, in its node's stiffest component.
    pub scales: Vec<f64>,
}

impl<'s> LocalStiffness<'s> {
    pub fn new(halo: &Halo, piece: usize, stiffness: Stiffness<'s>) -> Self {
        let matrix = stiffness.matrix;
        let symmetry = if stiffness.shift.is_empty() { matrix.symmetry() } else { Symmetry::General };
        let largest = (symmetry == Symmetry::General).then(|| matrix.largest_entries());
        let mut local = Self { slack: stiffness.slack.to_vec(), scales: Vec::new(), stiffness, symmetry };
        for i in 0..matrix.size() {
            let least = largest.as_ref().map_or(0.0, |largest| LEAST_DIAGONAL * largest[i]).max(FAINTEST);
            let diagonal = (matrix.diagonal(i) + local.shift(i)).abs();
            local.slack[i] = local.slack[i].max(least - diagonal);
            local.scales.push(diagonal + local.slack[i]);
        }
        for (glob, range) in halo.globs_of(piece) {
            for node in glob.nodes() {
                let scales = &mut local.scales[range.clone()][node];
                scales.fill(scales.iter().copied().fold(0.0, f64::max));
            }
        }
        local
    }

    /// The submatrix on `unknowns`, which are in rising order, with shift and slack on its diagonal.
    pub fn padded(&self, unknowns: &[usize]) -> Dense {
        let whole = self.stiffness.matrix;
        let is_whole = unknowns.len() == whole.size() && self.symmetry == whole.symmetry();
        let mut matrix =
            if is_whole { whole.clone() } else { Dense::new(whole.select(unknowns, unknowns).as_ref(), self.symmetry) };
        for (own, &i) in unknowns.iter().enumerate() {
            matrix.set_diagonal(own, matrix.diagonal(own) + self.shift(i) + self.slack[i]);
        }
        matrix
    }

    pub fn shift(&self, i: usize) -> f64 {
        self.stiffness.shift.get(i).map_or(0.0, |shift| SHIFT * shift)
    }
}
