//! Factors that outlive their model, and serve the same piece under other parameters.

use super::LocalSystem;
use super::assemble::Operator;
use super::condensed::Condensed;
use crate::linalg::Dissection;

/// Inherited factors serve a matrix that has drifted from theirs by no more than this fraction.
const MOST_DRIFT: f64 = 0.02;

/// A piece's factors, with the order of the unknowns that they are for.
pub struct Factors {
    unknowns: Vec<u32>,
    dissection: Option<Dissection>,
    condensed: Option<Condensed>,
    has_new_matrix: bool,
    signature: Option<Signature>,
}

/// Enough of a matrix to tell how far another is from it.
pub struct Signature {
    hash: u64,
    diagonal: Vec<f64>,
    /// The row sums show a change of a weak condition that alone fixes the level, which the diagonal does not.
    leak: Vec<f64>,
}

/// What becomes of a piece's factors.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reuse {
    #[default]
    None,
    /// They stay after the solve, for a later model.
    Kept,
    /// They stay, and also serve a matrix that is near to theirs.
    Inherited,
}

impl Signature {
    fn of(Operator { matrix, leak, .. }: &Operator) -> Self {
        Self { hash: matrix.hash(), diagonal: matrix.diagonal(), leak: leak.clone() }
    }

    fn is_near(&self, other: &Self) -> bool {
        let mut diagonals = self.diagonal.iter().zip(&other.diagonal);
        let moved: f64 = self.leak.iter().zip(&other.leak).map(|(a, b)| (a - b).abs()).sum();
        diagonals.all(|(a, b)| (a - b).abs() <= MOST_DRIFT * a.abs())
            && moved <= MOST_DRIFT * self.leak.iter().map(|it| it.abs()).sum::<f64>()
    }
}

impl LocalSystem<'_> {
    pub fn release_factors(&mut self) -> Factors {
        Factors {
            unknowns: self.numbering.unknowns.clone(),
            dissection: self.dissection.clone(),
            condensed: self.condensed.take(),
            has_new_matrix: self.has_new_matrix,
            signature: self.signature.take(),
        }
    }

    /// Takes over the factors of the same piece in another model, before anything is assembled.
    pub fn inherit(&mut self, Factors { unknowns, dissection, condensed, has_new_matrix, signature }: Factors) {
        self.free_matrices();
        (self.numbering.unknowns, self.dissection, self.condensed) = (unknowns, dissection, condensed);
        (self.has_new_matrix, self.signature, self.reuse) = (has_new_matrix, signature, Reuse::Inherited);
    }

    /// Whether the factors at hand go on serving for this operator.
    pub(super) fn keeps_factors_for(&mut self, operator: &Operator) -> bool {
        if self.reuse == Reuse::None {
            return self.operator.as_ref().is_some_and(|last| last.matrix == operator.matrix);
        }
        let new = Signature::of(operator);
        let is_same = self.signature.as_ref().is_some_and(|old| old.hash == new.hash);
        self.has_stale_factors =
            !is_same && self.reuse == Reuse::Inherited && self.signature.as_ref().is_some_and(|old| old.is_near(&new));
        if !self.has_stale_factors {
            self.signature = Some(new);
        }
        is_same || self.has_stale_factors
    }

    /// Notes that the unknowns have new numbers, so that whatever is built next is for the present matrix.
    pub(super) fn renew_signature(&mut self) {
        self.signature = self.operator.as_ref().filter(|_| self.reuse != Reuse::None).map(Signature::of);
        self.has_stale_factors = false;
    }

    /// Drops factors that are not those of the present matrix.
    pub fn drop_stale_factors(&mut self) {
        if self.has_stale_factors {
            (self.condensed, self.has_new_matrix) = (None, true);
            self.renew_signature();
        }
    }

    /// The residual of the last assembly at the present values, by degree of freedom.
    pub fn defect(&self) -> Vec<f64> {
        let (mut residual, mut by_dof) = (self.whole_load(), vec![0.0; self.values.len()]);
        let matrix = &self.operator.as_ref().expect("assembly comes first").matrix;
        matrix.multiply_add(-1.0, &self.free_values(), &mut residual);
        self.numbering.free().for_each(|(dof, unknown)| by_dof[dof] = std::mem::take(&mut residual[unknown]));
        by_dof
    }
}
