//! `diffusion`, as a tensor.

use super::scene::Spot;
use crate::expr::{Expr, Values, Variable};
use crate::fault::Result;
use crate::mesh::point::{self, Point};
use crate::model::{Diffusion, Placed};

pub type Tensor = [Point; 3];

#[inline(always)]
pub fn times(tensor: &Tensor, vector: Point) -> Point {
    [point::dot(tensor[0], vector), point::dot(tensor[1], vector), point::dot(tensor[2], vector)]
}

/// The conductivity in a direction of unit length.
pub fn along(tensor: &Tensor, direction: Point) -> f64 {
    point::dot(times(tensor, direction), direction)
}

pub struct Conductivity<'m> {
    diffusion: &'m Placed<Diffusion>,
    dim: usize,
    pub constant: Option<Tensor>,
}

impl<'m> Conductivity<'m> {
    pub fn new(diffusion: &'m Placed<Diffusion>, dim: usize) -> Self {
        let varying = Self { diffusion, dim, constant: None };
        let is_constant = varying.entries().all(|k| k.as_constant().is_some());
        Self { constant: is_constant.then(|| varying.evaluate(|k| [k.eval(&Values::at([0.0; 3])), 0.0])[0]), ..varying }
    }

    fn entries(&self) -> impl Iterator<Item = &'m Expr> {
        match &self.diffusion.value {
            Diffusion::Scalar(k) => itertools::Either::Left([k].into_iter()),
            Diffusion::Tensor(rows) => itertools::Either::Right(rows.iter().flatten()),
        }
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.entries().any(|k| k.uses(variable))
    }

    #[inline]
    fn evaluate(&self, read: impl Fn(&Expr) -> [f64; 2]) -> [Tensor; 2] {
        let [mut value, mut slope] = [[[0.0; 3]; 3]; 2];
        match &self.diffusion.value {
            Diffusion::Scalar(k) => {
                let k = read(k);
                (0..self.dim).for_each(|axis| [value[axis][axis], slope[axis][axis]] = k);
            }
            Diffusion::Tensor(rows) => {
                for (i, row) in rows.iter().enumerate() {
                    row.iter().enumerate().for_each(|(j, k)| [value[i][j], slope[i][j]] = read(k));
                }
            }
        }
        [value, slope]
    }

    /// The tensor, and its slope along the spot's first variable.
    #[inline]
    pub fn unchecked(&self, spot: &Spot) -> [Tensor; 2] {
        match self.constant {
            Some(tensor) => [tensor, [[0.0; 3]; 3]],
            None => self.evaluate(|k| {
                let k = spot.unchecked(k);
                [k.value, k.slopes[0]]
            }),
        }
    }

    /// The same inside a cell, where it must be symmetric and positive definite.
    #[inline]
    pub fn at(&self, spot: &Spot) -> Result<[Tensor; 2]> {
        let [k, slope] = self.unchecked(spot);
        let is_symmetric = |i: usize, j: usize| (k[i][j] - k[j][i]).abs() <= 1e-12 * (k[i][i] + k[j][j]);
        let minors = [k[0][0], k[0][0] * k[1][1] - k[0][1] * k[1][0], point::dot(point::cross(k[0], k[1]), k[2])];
        let is_positive = minors[..self.dim].iter().all(|&minor| minor > 0.0 && minor.is_finite());
        if is_positive && is_symmetric(0, 1) && is_symmetric(0, 2) && is_symmetric(1, 2) {
            return Ok([k, slope]);
        }
        let (is, wanted) = match self.diffusion.value {
            Diffusion::Scalar(_) => (point::rounded(k[0][0]), "positive"),
            Diffusion::Tensor(_) => {
                let rows: Vec<_> = k[..self.dim].iter().map(|&row| point::describe(row, self.dim)).collect();
                (rows.join(", "), "symmetric and positive definite")
            }
        };
        Err(spot.unfit("diffusion", &self.diffusion.place, &is, wanted, self.uses(Variable::U)))
    }
}
