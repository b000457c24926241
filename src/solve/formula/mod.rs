//! The relaxation formulas, one a file. Each turns the last answers of a face's two solvers into their next data.
//!
//! A formula works in the face's own modes, in which the two sides' stiffnesses add up to the identity. With `g` the
//! value and `q` the flux that enters a side, the sides agree when their values are equal and `r = q₀ + q₁` is zero.

mod average;
mod balancing;
mod dirichlet_neumann;
mod geometric;
mod interface_newton;
mod neumann_step;
mod robin;
mod schur;
mod shooting;
mod steklov_poincare;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::model::Relaxation;

pub type Vector = Array1<f64>;

/// No mode is taken to be softer on a side than this part of the side's mean. The ghosts of a sliver, or those along a
/// sliding joint, have no stiffness at all.
const LEAST_SHARE: f64 = 0.25;
/// A step may be this many times the one that cancels the stiffest mode. Two would be the edge of stability on a face
/// alone, and the pieces' other faces need the rest.
const LONGEST_STEP: f64 = 1.4;

/// What a formula may know of its two solvers: how each answers on this face while its other faces have Dirichlet
/// constraints.
pub struct Face {
    /// Each side's stiffness in each mode.
    pub shares: [Vector; 2],
    /// The mass matrix in the modes: the flux that a density of one in each mode amounts to.
    pub mass: Array2<f64>,
    /// The diagonal of the stiffness at the nodes: the mass, with each node weighed by conductivity over spacing.
    pub diagonal: Array2<f64>,
}

/// The boundary condition that a side's data stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Condition {
    Value,
    /// `q + A u`, with this impedance `A`.
    Robin(Array2<f64>),
}

/// All that a relaxer knows of one round, by side. All of it is affine in the data, so rounds can be mixed.
#[derive(Clone)]
pub struct Round {
    pub data: [Vector; 2],
    pub values: [Vector; 2],
    pub fluxes: [Vector; 2],
    /// The values from the second solves, under the fluxes of `Formula::pull`.
    pub echoes: [Vector; 2],
}

pub trait Formula: Send + Sync {
    fn conditions(&self) -> [Condition; 2] {
        [Condition::Value, Condition::Value]
    }

    /// The sides that make a second solve in each round: a Neumann solve without sources, under the flux of `pull`.
    fn pulled_sides(&self) -> &[usize] {
        &[]
    }

    fn pull(&self, _side: usize, round: &Round) -> Vector {
        -round.residual()
    }

    /// The next data of both sides.
    fn relax(&mut self, round: &Round) -> [Vector; 2];
}

/// Builds the formula of a face. Without `omega`, the formula derives its own from the face.
pub fn choose(relaxation: Relaxation, face: &Face, omega: Option<f64>) -> Box<dyn Formula> {
    match relaxation {
        Relaxation::Robin => Box::new(robin::Robin::new(face, omega)),
        Relaxation::DirichletNeumann => Box::new(dirichlet_neumann::new(face, omega)),
        Relaxation::Average => Box::new(average::new(face, omega)),
        Relaxation::Geometric => Box::new(geometric::Geometric::new(face, omega)),
        Relaxation::InterfaceNewton => Box::new(interface_newton::InterfaceNewton::new(face, omega)),
        Relaxation::Schur => Box::new(schur::Schur::new(face, omega)),
        Relaxation::Shooting => Box::new(shooting::Shooting::new(face, omega)),
        Relaxation::SteklovPoincare => Box::new(steklov_poincare::new(face, omega)),
        _ => Box::new(balancing::new(face, omega)),
    }
}

impl Face {
    pub fn size(&self) -> usize {
        self.shares[0].len()
    }

    /// A side's part of the whole stiffness, averaged over the modes.
    fn weight(&self, side: usize) -> f64 {
        self.shares[side].sum() / self.size() as f64
    }

    /// A small impedance for the modes in which a side is very soft, so that its Neumann problem is regular in every
    /// mode.
    pub fn padding(&self, side: usize) -> Vector {
        let least = LEAST_SHARE * self.weight(side);
        self.shares[side].mapv(|share| (least - share).max(0.0))
    }

    fn padded(&self, side: usize) -> Vector {
        self.padding(side) + &self.shares[side]
    }
}

impl Round {
    pub fn zero(size: usize) -> Self {
        let zeros = || [Vector::zeros(size), Vector::zeros(size)];
        Self { data: zeros(), values: zeros(), fluxes: zeros(), echoes: zeros() }
    }

    pub fn residual(&self) -> Vector {
        &self.fluxes[0] + &self.fluxes[1]
    }

    pub fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        [&mut self.data, &mut self.values, &mut self.fluxes, &mut self.echoes].into_iter().flatten().flatten()
    }
}

/// The least and the greatest of the `gains`.
fn extremes(gains: &Vector) -> [f64; 2] {
    gains.fold([f64::INFINITY, 0.0], |[least, greatest], &gain| [least.min(gain), greatest.max(gain)])
}

/// The `omega` for errors that shrink by `|1 - omega gain|`.
fn best_step([least, greatest]: [f64; 2]) -> f64 {
    (2.0 / (least + greatest)).min(LONGEST_STEP / greatest)
}

fn both(value: Vector) -> [Vector; 2] {
    [value.clone(), value]
}
