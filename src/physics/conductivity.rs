//! `diffusion`, as a tensor.

use super::batch::PointBatch;
use super::elasticity::Material;
use super::{MaterialPoint, Sign};
use crate::expr::{Expr, Field, Values, Variable};
use crate::fault::Result;
use crate::linalg::{LANES, Lanes};
use crate::mesh::Points;
use crate::mesh::point::{self, Point};
use crate::model::{Diffusion, Placed};

pub type Tensor = [Point; 3];

#[inline(always)]
pub fn times(tensor: &Tensor, vector: Point) -> Point {
    [point::dot(tensor[0], vector), point::dot(tensor[1], vector), point::dot(tensor[2], vector)]
}

/// The conductivity along a unit vector.
pub fn along(tensor: &Tensor, direction: Point) -> f64 {
    point::dot(times(tensor, direction), direction)
}

/// Maps points to coordinates in which the conductivity is the identity: by the inverse of its Cholesky factor.
pub fn make_isotropic(k: &Tensor, points: &mut [Point]) {
    let a = k[0][0].sqrt();
    let (b, d) = (k[1][0] / a, k[2][0] / a);
    let c = (k[1][1] - b * b).sqrt();
    let e = (k[2][1] - b * d) / c;
    let f = if k[2][2] > 0.0 { (k[2][2] - d * d - e * e).sqrt() } else { 1.0 };
    for [x, y, z] in points {
        *x /= a;
        *y = (*y - b * *x) / c;
        *z = (*z - d * *x - e * *y) / f;
    }
}

/// A conductivity tensor in each lane. A scalar conductivity uses the first entry alone.
#[derive(Default)]
pub struct Conductivities([Points; 3]);

impl Conductivities {
    #[inline(always)]
    pub fn add_scalar(&mut self, is_first: bool, k: Lanes) {
        self.0[0][0] = if is_first { k } else { self.0[0][0] + k };
    }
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
        self.diffusion.value.entries()
    }

    pub fn has_inputs(&self) -> bool {
        self.entries().any(Expr::has_inputs)
    }

    pub fn as_scalar(&self) -> Option<&'m Expr> {
        if let Diffusion::Scalar(k) = &self.diffusion.value { Some(k) } else { None }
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

    /// The conductivity tensor, and its derivative with respect to the material point's first variable.
    #[inline]
    pub fn unchecked(&self, point: &MaterialPoint) -> [Tensor; 2] {
        match self.constant {
            Some(tensor) => [tensor, [[0.0; 3]; 3]],
            None => self.evaluate(|k| {
                let k = point.unchecked(k);
                [k.value, k.slopes[0]]
            }),
        }
    }

    #[inline]
    fn is_sound(&self, k: &Tensor) -> bool {
        let is_symmetric = |i: usize, j: usize| (k[i][j] - k[j][i]).abs() <= 1e-12 * (k[i][i] + k[j][j]);
        let minors = [k[0][0], k[0][0] * k[1][1] - k[0][1] * k[1][0], point::dot(point::cross(k[0], k[1]), k[2])];
        let is_positive = minors[..self.dim].iter().all(|&minor| minor > 0.0 && minor.is_finite());
        is_positive && is_symmetric(0, 1) && is_symmetric(0, 2) && is_symmetric(1, 2)
    }

    /// Adds the weighted tensors at a batch of points to `sum`, or overwrites `sum` with them if `is_first`.
    #[inline(always)]
    pub fn add_to(&self, sum: &mut Conductivities, is_first: bool, points: &PointBatch, weights: Lanes) -> Option<()> {
        let add = |sum: &mut Lanes, k: Lanes| *sum = if is_first { k * weights } else { *sum + k * weights };
        let rows = match &self.diffusion.value {
            Diffusion::Scalar(k) => {
                sum.add_scalar(is_first, points.read(k, Sign::Positive)? * weights);
                return Some(());
            }
            Diffusion::Tensor(rows) => rows,
        };
        let mut k = [Points::default(); 3];
        for (i, row) in rows.iter().enumerate() {
            for (j, entry) in row.iter().enumerate() {
                k[i][j] = points.read(entry, Sign::Any)?;
                add(&mut sum.0[i][j], k[i][j]);
            }
        }
        let in_lane = |lane: usize| std::array::from_fn(|i| std::array::from_fn(|j| k[i][j].0[lane]));
        (self.constant.is_some() || (0..LANES).all(|lane| self.is_sound(&in_lane(lane)))).then_some(())
    }

    #[inline(always)]
    pub fn times(&self, k: &Conductivities, vectors: &Points, products: &mut Points) {
        for axis in 0..self.dim {
            products[axis] = match self.diffusion.value {
                Diffusion::Scalar(_) => k.0[0][0] * vectors[axis],
                Diffusion::Tensor(_) => Lanes::dot(&k.0[axis], vectors, self.dim),
            };
        }
    }

    /// The tensor and its derivative inside a cell, where the tensor must be symmetric and positive definite.
    #[inline]
    pub fn at(&self, point: &MaterialPoint) -> Result<[Tensor; 2]> {
        let [k, slope] = self.unchecked(point);
        if self.is_sound(&k) || point.evaluator.is_linearised() {
            return Ok([k, slope]);
        }
        let (is, wanted) = match self.diffusion.value {
            Diffusion::Scalar(_) => (point::rounded(k[0][0]), "positive"),
            Diffusion::Tensor(_) => {
                let rows: Vec<_> = k[..self.dim].iter().map(|&row| point::describe(row, self.dim)).collect();
                (rows.join(", "), "symmetric and positive definite")
            }
        };
        Err(point.unfit("diffusion", &self.diffusion.place, &is, wanted, self.entries()))
    }
}

/// The diffusion, or the stiffness of the solid.
pub fn stiffness_at(field: Field, point: &MaterialPoint) -> Tensor {
    match (field, point.evaluator.subdomain.equations.get(&field), &point.evaluator.subdomain.elasticity) {
        (_, Some(heat), _) => Conductivity::new(&heat.diffusion, point.evaluator.dim).unchecked(point)[0],
        (Field::DISPLACEMENT, _, Some(elasticity)) => {
            let stiffness = Material::at(elasticity, point).map_or(f64::NAN, |material| material.stiffness());
            [[stiffness, 0.0, 0.0], [0.0, stiffness, 0.0], [0.0, 0.0, stiffness]]
        }
        _ => Tensor::default(),
    }
}
