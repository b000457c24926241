//! Arnoldi's method, which estimates the outer eigenvalues of a linear map from its repeated images.

use ndarray::{Array1, Array2, s};
use ndarray_linalg::{Eig, c64};

use super::InnerProduct;

pub struct Arnoldi {
    basis: Vec<Array1<f64>>,
    hessenberg: Array2<f64>,
    /// The part of the last image that lies outside the basis, and its length.
    next: Array1<f64>,
    pub length: f64,
}

/// An estimate of an eigenvalue.
pub struct RitzPair {
    pub value: c64,
    /// The norm by which its unit vector misses being an eigenvector.
    pub residual: f64,
    /// The real part of that vector, in the basis.
    weights: Array1<f64>,
}

impl Arnoldi {
    pub async fn new(space: &impl InnerProduct, start: Array1<f64>, most_steps: usize) -> Self {
        let length = space.products([(&start, &start)]).await[0].sqrt();
        Self { basis: Vec::new(), hessenberg: Array2::zeros([most_steps + 1; 2]), next: start, length }
    }

    /// Extends the basis, and returns the vector whose image `take` needs. `None` if the basis holds all images.
    pub fn next_vector(&mut self) -> Option<&Array1<f64>> {
        (self.length > 0.0).then(|| self.basis.push(&self.next / self.length))?;
        self.basis.last()
    }

    pub async fn take(&mut self, space: &impl InnerProduct, mut image: Array1<f64>) {
        let step = self.basis.len() - 1;
        for _ in 0..2 {
            let parts = space.products(self.basis.iter().map(|known| (known, &image))).await;
            for (row, (part, known)) in parts.into_iter().zip(&self.basis).enumerate() {
                image.scaled_add(-part, known);
                self.hessenberg[[row, step]] += part;
            }
        }
        self.length = space.products([(&image, &image)]).await[0].sqrt();
        (self.hessenberg[[step + 1, step]], self.next) = (self.length, image);
    }

    pub fn ritz_pairs(&self) -> Option<Vec<RitzPair>> {
        let count = self.basis.len();
        let (values, vectors) = self.hessenberg.slice(s![..count, ..count]).eig().ok()?;
        let pair = |(&value, vector): (&c64, ndarray::ArrayView1<c64>)| RitzPair {
            value,
            residual: self.length * vector[count - 1].norm(),
            weights: vector.mapv(|it| it.re),
        };
        Some(values.iter().zip(vectors.columns()).map(pair).collect())
    }

    pub fn vector(&self, pair: &RitzPair) -> Array1<f64> {
        let terms = self.basis.iter().zip(&pair.weights);
        terms.fold(Array1::zeros(self.next.len()), |sum, (vector, &weight)| sum + vector * weight)
    }
}
