//! Search directions with their products with the matrix, kept orthonormal so that their best combination is a
//! projection.

use ndarray::Array1;

use crate::solve::problem::InnerProduct;

/// A new direction is dropped as round-off if less than this part of its length is not in the basis already.
const NOVELTY: f64 = 1e-12;

#[derive(Clone)]
pub struct Direction {
    pub values: Array1<f64>,
    /// The system's matrix times `values`.
    pub fluxes: Array1<f64>,
    /// A linear function of `values`, which defines the inner product of two directions.
    pub gauge: Array1<f64>,
}

impl Direction {
    pub fn zero(size: usize) -> Self {
        Self { values: Array1::zeros(size), fluxes: Array1::zeros(size), gauge: Array1::zeros(size) }
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        self.values.scaled_add(factor, &other.values);
        self.fluxes.scaled_add(factor, &other.fluxes);
        self.gauge.scaled_add(factor, &other.gauge);
    }
}

pub struct Basis {
    pub directions: Vec<Direction>,
    /// The inner product of two directions is the dot product of one's gauge with this vector of the other.
    measured: fn(&Direction) -> &Array1<f64>,
}

impl Basis {
    pub fn new(measured: fn(&Direction) -> &Array1<f64>) -> Self {
        Self { directions: Vec::new(), measured }
    }

    /// Adds what is new in `direction`, if anything is, and returns its coordinates in the basis. This is classical
    /// Gram-Schmidt done twice, which takes two global sums however large the basis is.
    pub async fn extend(&mut self, product: &impl InnerProduct, mut direction: Direction) -> Vec<f64> {
        let (mut coordinates, mut remainder) = (vec![0.0; self.directions.len()], 0.0);
        for _ in 0..2 {
            let all = self.directions.iter().chain([&direction]);
            let parts = product.products(all.map(|other| (&other.gauge, (self.measured)(&direction)))).await;
            remainder = parts[coordinates.len()];
            for ((other, coordinate), part) in self.directions.iter().zip(&mut coordinates).zip(parts) {
                direction.add(-part, other);
                *coordinate += part;
                remainder -= part * part;
            }
        }
        if remainder > NOVELTY.powi(2) * coordinates.iter().map(|part| part * part).sum::<f64>() {
            let length = remainder.sqrt();
            for vector in [&mut direction.values, &mut direction.fluxes, &mut direction.gauge] {
                *vector *= length.recip();
            }
            self.directions.push(direction);
            coordinates.push(length);
        }
        coordinates
    }
}
