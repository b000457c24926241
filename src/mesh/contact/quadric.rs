//! A quadric surface fitted to some points. It is exact on circles, ellipses, cylinders, cones and spheres.

use ndarray::{Array1, Array2, s};
use ndarray_linalg::{Diag, QR, SolveTriangular, UPLO};

use crate::mesh::point::{self, Point};

const TERMS: usize = 9;

/// `z = terms(x, y, z) · coefficients`, in axes that are scaled to the points and have `z` along a rough normal.
pub struct Quadric {
    origin: Point,
    axes: [Point; 3],
    size: f64,
    coefficients: Array1<f64>,
    /// The transposed triangular factor of the least-squares problem.
    factor: Array2<f64>,
    /// The standard deviation of the points about the surface, in the scaled axes.
    scatter: f64,
}

fn terms([x, y, z]: Point) -> [f64; TERMS] {
    [1.0, x, y, x * x, x * y, y * y, z * z, x * z, y * z]
}

impl Quadric {
    /// Fits by least squares. The first of the `points` is the origin, and `noise` is the least error that they may
    /// have.
    pub fn fit(points: &[Point], normal: Point, noise: f64) -> Option<Self> {
        let origin = *points.first()?;
        let size = points.iter().map(|&x| point::distance(x, origin)).fold(0.0, f64::max);
        let aside = if normal[2].abs() < 0.9 { [0.0, 0.0, 1.0] } else { [1.0, 0.0, 0.0] };
        let tangent = point::unit(point::cross(normal, aside));
        let (axes, noise) = ([tangent, point::cross(normal, tangent), normal], noise / size);
        (size > 0.0).then_some(())?;
        // The first rows draw each coefficient towards zero, which settles those that the points leave open.
        let mut rows = Array2::<f64>::zeros((TERMS + points.len(), TERMS + 1));
        (0..TERMS).for_each(|term| rows[(term, term)] = noise);
        for (mut row, &x) in rows.rows_mut().into_iter().skip(TERMS).zip(points) {
            let local = axes.map(|axis| point::dot(point::sub(x, origin), axis) / size);
            row.iter_mut().zip(terms(local).into_iter().chain([local[2]])).for_each(|(entry, term)| *entry = term);
        }
        let (_, whole) = rows.qr().ok()?;
        let (factor, load) = (whole.slice(s![..TERMS, ..TERMS]).to_owned(), whole.slice(s![..TERMS, TERMS]).to_owned());
        let coefficients = factor.solve_triangular(UPLO::Upper, Diag::NonUnit, &load).ok()?;
        let fitted = factor.diag().iter().filter(|pivot| pivot.abs() > 2.0 * noise).count();
        let scatter = whole[(TERMS, TERMS)].abs() / (points.len().saturating_sub(fitted).max(1) as f64).sqrt();
        Some(Self { origin, axes, size, coefficients, factor: factor.t().to_owned(), scatter: scatter.max(noise) })
    }

    fn local(&self, x: Point) -> Point {
        self.axes.map(|axis| point::dot(point::sub(x, self.origin), axis) / self.size)
    }

    fn gradient(&self, [x, y, z]: Point) -> Point {
        let c = &self.coefficients;
        [
            -(c[1] + 2.0 * c[3] * x + c[4] * y + c[7] * z),
            -(c[2] + c[4] * x + 2.0 * c[5] * y + c[8] * z),
            1.0 - (2.0 * c[6] * z + c[7] * x + c[8] * y),
        ]
    }

    /// The unit normal at a point near the surface.
    pub fn normal(&self, x: Point) -> Point {
        let parts = self.axes.into_iter().zip(self.gradient(self.local(x)));
        point::unit(parts.map(|(axis, slope)| point::scale(axis, slope)).fold([0.0; 3], point::add))
    }

    /// How far a point near the surface lies in front of it, and the standard error of that.
    pub fn distance(&self, x: Point) -> Option<[f64; 2]> {
        let local = self.local(x);
        let (terms, scale) = (Array1::from_iter(terms(local)), self.size / point::norm(self.gradient(local)));
        let leverage = self.factor.solve_triangular(UPLO::Lower, Diag::NonUnit, &terms).ok()?;
        let error = self.scatter * (1.0 + leverage.dot(&leverage)).sqrt();
        // Newton's method, along the gradient, finds the foot of the point on the surface.
        let step = |x: Point, _| {
            let (height, slope) = (x[2] - Array1::from_iter(self::terms(x)).dot(&self.coefficients), self.gradient(x));
            point::sub(x, point::scale(slope, height / point::dot(slope, slope)))
        };
        let way = point::sub(local, (0..3).fold(local, step));
        Some([self.size * point::norm(way).copysign(point::dot(way, self.gradient(local))), error * scale])
    }
}
