//! Evaluates the user's coefficients, and says where they go wrong.

use crate::expr::Expr;
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::{self, Point};
use crate::model::{Diffusion, Subdomain};

pub type Tensor = [Point; 3];

#[inline(always)]
pub fn times(tensor: &Tensor, vector: Point) -> Point {
    [point::dot(tensor[0], vector), point::dot(tensor[1], vector), point::dot(tensor[2], vector)]
}

/// Where expressions are evaluated.
#[derive(Clone, Copy)]
pub struct Scene<'m> {
    pub subdomain: &'m Subdomain,
    pub dim: usize,
}

impl Scene<'_> {
    /// The value of the model's `key`, which was written at `place`.
    #[inline]
    pub fn finite(self, key: &str, expr: &Expr, place: &Place, x: Point) -> Result<f64> {
        match expr.at(x) {
            value if value.is_finite() => Ok(value),
            value => Err(self.unfit(key, place, &value.to_string(), "a finite number", x)),
        }
    }

    #[cold]
    pub fn unfit(self, key: &str, place: &Place, is: &str, wanted: &str, x: Point) -> Fault {
        let (name, x) = (&self.subdomain.name, point::describe(x, self.dim));
        Fault::run(format!(
            "{place}: `{key}` is {is} at {x} in subdomain \"{name}\"; make it {wanted} wherever it applies"
        ))
    }
}

pub struct Conductivity<'m> {
    scene: Scene<'m>,
    constant: Option<Tensor>,
}

impl<'m> Conductivity<'m> {
    pub fn new(scene: Scene<'m>) -> Self {
        let is_constant = match &scene.subdomain.diffusion.value {
            Diffusion::Scalar(k) => k.as_constant().is_some(),
            Diffusion::Tensor(rows) => rows.iter().flatten().all(|k| k.as_constant().is_some()),
        };
        let varying = Self { scene, constant: None };
        Self { constant: is_constant.then(|| varying.evaluate([0.0; 3])), ..varying }
    }

    pub fn is_constant(&self) -> bool {
        self.constant.is_some()
    }

    fn evaluate(&self, x: Point) -> Tensor {
        let mut tensor = [[0.0; 3]; 3];
        match &self.scene.subdomain.diffusion.value {
            Diffusion::Scalar(k) => {
                let k = k.at(x);
                (0..self.scene.dim).for_each(|axis| tensor[axis][axis] = k);
            }
            Diffusion::Tensor(rows) => {
                for (row, exprs) in tensor.iter_mut().zip(rows) {
                    row.iter_mut().zip(exprs).for_each(|(entry, k)| *entry = k.at(x));
                }
            }
        }
        tensor
    }

    /// The value inside a cell, which must be symmetric and positive definite.
    #[inline(always)]
    pub fn within(&self, x: impl FnOnce() -> Point) -> Result<Tensor> {
        match self.constant {
            Some(tensor) => Ok(tensor),
            None => self.checked(x()),
        }
    }

    fn checked(&self, x: Point) -> Result<Tensor> {
        let k = self.evaluate(x);
        let is_symmetric = |i: usize, j: usize| (k[i][j] - k[j][i]).abs() <= 1e-12 * (k[i][i] + k[j][j]);
        let minors = [k[0][0], k[0][0] * k[1][1] - k[0][1] * k[1][0], point::dot(point::cross(k[0], k[1]), k[2])];
        let is_positive = minors[..self.scene.dim].iter().all(|&minor| minor > 0.0 && minor.is_finite());
        if is_positive && is_symmetric(0, 1) && is_symmetric(0, 2) && is_symmetric(1, 2) {
            return Ok(k);
        }
        let diffusion = &self.scene.subdomain.diffusion;
        let (is, wanted) = match diffusion.value {
            Diffusion::Scalar(_) => (point::rounded(k[0][0]), "positive"),
            Diffusion::Tensor(_) => {
                let rows: Vec<_> =
                    k[..self.scene.dim].iter().map(|&row| point::describe(row, self.scene.dim)).collect();
                (rows.join(", "), "symmetric and positive definite")
            }
        };
        Err(self.scene.unfit("diffusion", &diffusion.place, &is, wanted, x))
    }

    /// The value at a point that may lie on a cell's side. It is read a hair towards the cell's `middle`, so that a
    /// jump along that side leaves it alone.
    #[inline(always)]
    pub fn beside(&self, x_and_middle: impl FnOnce() -> (Point, Point)) -> Tensor {
        self.constant.unwrap_or_else(|| {
            let (x, middle) = x_and_middle();
            let step = 1e-11 + 1e-14 * point::norm(x) / point::distance(x, middle);
            self.evaluate(point::between(x, middle, step.min(1e-3)))
        })
    }
}
