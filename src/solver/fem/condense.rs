//! A piece whose inner unknowns are eliminated. One factorisation serves the whole run: the iteration uses only the
//! dense Schur complement, and one back substitution then gives the field.

use super::assemble::{Assembled, Bulk, NONE, Numbering};
use super::ordering;
use super::problem::Problem;
use super::solution::Solution;
use crate::fault::Result;
use crate::linalg::{FrontalFactor, PackedMatrix, axpy, dot, max_abs};
use crate::protocol::Unknown;
use crate::solver::{Solver, Stiffness, singular};

pub struct Condensed<'m> {
    problem: Problem<'m>,
    /// Its unknowns are positions in the order of elimination.
    numbering: Numbering,
    bulk: Bulk,
    factor: FrontalFactor,
    schur: PackedMatrix,
    /// The load after forward substitution.
    load: Vec<f64>,
    leak: Vec<f64>,
    slack: Vec<f64>,
    /// The size of the solution when all shared values are zero.
    own_magnitude: f64,
    largest_given: f64,
}

impl<'m> Condensed<'m> {
    /// `shared` gives the order of the values and fluxes that this solver takes and returns.
    pub fn new(assembled: Assembled<'m>, shared: &[Unknown]) -> Result<Self> {
        let slack = assembled.slack();
        let Assembled { problem, mut numbering, matrix, load, leak, bulk, .. } = assembled;
        let shared: Vec<u32> = shared.iter().map(|unknown| numbering.labelled[&unknown.label]).collect();
        let (positions, dissection) = ordering::order(&problem, &numbering, &shared);
        let (factor, schur) =
            FrontalFactor::new(&matrix.permuted(&positions), &dissection).map_err(|_| singular(problem.subdomain))?;

        let inner = positions.len() - shared.len();
        let eliminate = |vector: Vec<f64>| {
            let mut moved = vec![0.0; vector.len()];
            positions.iter().zip(vector).for_each(|(&position, value)| moved[position as usize] = value);
            if max_abs(&moved) != 0.0 {
                factor.forward(&mut moved);
            }
            moved
        };
        let (load, leak) = (eliminate(load), eliminate(leak).split_off(inner));
        let mut own = load.clone();
        own[inner..].fill(0.0);
        if max_abs(&own) != 0.0 {
            factor.backward(&mut own);
        }
        for unknown in numbering.unknowns.iter_mut().filter(|unknown| **unknown != NONE) {
            *unknown = positions[*unknown as usize];
        }
        numbering.labelled = Default::default();
        let slack = shared.iter().map(|&unknown| slack[unknown as usize]).collect();
        let (own_magnitude, largest_given) =
            (max_abs(&own), max_abs(&numbering.given[..problem.piece.mesh.points.len()]));
        Ok(Self { problem, numbering, bulk, factor, schur, load, leak, slack, own_magnitude, largest_given })
    }

    /// The field that goes with these shared values.
    pub fn expand(self, shared: &[f64]) -> Solution<'m> {
        let (mut solved, mut values) = (self.load, self.numbering.given);
        let inner = solved.len() - shared.len();
        solved[inner..].copy_from_slice(shared);
        self.factor.backward(&mut solved);
        for (value, &unknown) in
            values.iter_mut().zip(&self.numbering.unknowns).filter(|(_, unknown)| **unknown != NONE)
        {
            *value = solved[unknown as usize];
        }
        Solution::new(self.problem, values, self.bulk)
    }
}

impl Solver for Condensed<'_> {
    /// A good conductor among poor ones is nearly level, and round-off in `schur` times that level would drown the
    /// true fluxes. So the level goes through `leak`, which also gives the fluxes' exact sum.
    fn respond(&self, values: &[f64], fluxes: &mut [f64]) {
        let count = values.len().max(1) as f64;
        let level = values.iter().sum::<f64>() / count;
        let varying: Vec<f64> = values.iter().map(|value| value - level).collect();
        self.schur.apply(&varying, fluxes);
        let excess = (fluxes.iter().sum::<f64>() - dot(&self.leak, &varying)) / count;
        fluxes.iter_mut().for_each(|flux| *flux -= excess);
        axpy(fluxes, level, &self.leak);
    }

    fn load(&self) -> &[f64] {
        &self.load[self.load.len() - self.schur.size()..]
    }

    /// By the maximum principle, the shared values change the inside by no more than their own size.
    fn magnitude(&self, largest_value: f64) -> f64 {
        (self.own_magnitude - largest_value).max(largest_value).max(self.largest_given)
    }

    fn stiffness(&self) -> Stiffness<'_> {
        Stiffness { matrix: &self.schur, leak: &self.leak, slack: &self.slack }
    }
}
