//! Divides the values on a face into the modes that its formula relaxes and those that the coarse problem takes.
//!
//! A formula sees a face with the pieces' other faces constrained. It is blind to a mode that becomes far softer when
//! those are freed: the level of a floating piece, a rigid motion, or what a thin layer does with both its faces at
//! once. Those modes are coarse. Two pieces with Dirichlet constraints that touch nothing else have none, and the
//! formula then runs as in the textbooks.

use ndarray::{Axis, s};

use super::side::Side;
use crate::solve::formula::{Face, Vector};
use crate::solve::small::{Matrix, cholesky, eigenpairs, in_basis, inverse};

/// A mode is coarse if freeing the other faces makes it this many times softer for one side.
const SOFTENING: f64 = 4.0;
/// A mode is also coarse if it has less than this part of the stiffness that its nodes have one by one, as the level of
/// an island does.
const FLOATING: f64 = 1e-3;
/// The two sides often find the same coarse mode. A mode counts only if this part of it is new.
const NOVELTY: f64 = 1e-4;

pub struct Modes {
    /// A column for each mode, the relaxed ones first. They are orthonormal in the sum of the sides' stiffnesses.
    pub basis: Matrix,
    pub relaxed: usize,
}

impl Modes {
    /// `components` has the component of each unknown.
    pub fn new(sides: &[Side; 2], diagonal: &Vector, components: &[u8]) -> Self {
        let stiffness = &sides[0].stiffness + &sides[1].stiffness;
        let factor = cholesky(&stiffness);
        // The stiffer side comes first, because it must get its rigid motions exactly.
        let stiffer = usize::from(sides[1].stiffness.diag().sum() > sides[0].stiffness.diag().sum());
        let mut soft = floating(&stiffness, diagonal);
        soft.extend(softening(&sides[stiffer]).into_iter().chain(softening(&sides[1 - stiffer])));
        if sides.iter().any(|side| side.is_distorted) {
            soft.extend((0..3).map(|along| components.iter().map(|&own| f64::from(own == along)).collect::<Vector>()));
        }
        let coarse = orthonormal(soft.iter().map(|mode| factor.t().dot(mode)), diagonal.len());

        // The softer side's shares lie between zero and one, so a two sorts the coarse modes to the end.
        let (to_values, onto_coarse) = (inverse(&factor).reversed_axes(), coarse.t().dot(&coarse));
        let rest = to_values.dot(&(Matrix::eye(diagonal.len()) - &onto_coarse));
        let (_, vectors) = eigenpairs(&(in_basis(&sides[1 - stiffer].stiffness, &rest) + onto_coarse * 2.0));
        Self { basis: to_values.dot(&vectors), relaxed: diagonal.len() - coarse.nrows() }
    }

    pub fn relaxed_basis(&self) -> Matrix {
        self.basis.slice(s![.., ..self.relaxed]).to_owned()
    }

    /// The face as its formula sees it. `measures` has the length or area of the interface that belongs to each
    /// unknown.
    pub fn face(&self, sides: &[Side; 2], diagonal: &Vector, measures: &Vector) -> Face {
        let basis = self.relaxed_basis();
        let shares = |side: &Side| (side.stiffness.dot(&basis) * &basis).sum_axis(Axis(0)).abs();
        let lumped = |weights: &Vector| in_basis(&Matrix::from_diag(weights), &basis);
        Face { shares: sides.each_ref().map(shares), mass: lumped(measures), diagonal: lumped(diagonal) }
    }
}

/// The modes of a side that become over `SOFTENING` times softer when its other faces are freed, the softest first.
fn softening(side: &Side) -> Vec<Vector> {
    let factor = cholesky(&side.stiffness);
    let (ratios, vectors) = eigenpairs(&in_basis(&side.compliance, &factor));
    let soft = (0..ratios.len()).rev().take_while(|&mode| ratios[mode] > SOFTENING);
    soft.map(|mode| side.compliance.dot(&factor.dot(&vectors.column(mode)))).collect()
}

fn floating(stiffness: &Matrix, diagonal: &Vector) -> Vec<Vector> {
    let scales = diagonal.sqrt().recip();
    let (parts, vectors) = eigenpairs(&(stiffness * &scales * scales.view().insert_axis(Axis(1))));
    (0..parts.len()).take_while(|&mode| parts[mode] < FLOATING).map(|mode| &vectors.column(mode) * &scales).collect()
}

/// An orthonormal basis of the `vectors`, as the rows of a matrix.
fn orthonormal(vectors: impl Iterator<Item = Vector>, size: usize) -> Matrix {
    let mut rows = Matrix::zeros((0, size));
    for mut vector in vectors {
        let whole = vector.dot(&vector);
        for row in rows.rows().into_iter().chain(rows.rows()) {
            let part = row.dot(&vector);
            vector.scaled_add(-part, &row);
        }
        let rest = vector.dot(&vector);
        if rest > NOVELTY * NOVELTY * whole {
            rows.push_row((vector / rest.sqrt()).view()).expect("the vectors have one size");
        }
    }
    rows
}
