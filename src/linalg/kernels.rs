//! Vector kernels, written so that the compiler vectorises them without reordering sums.

use faer::Mat;

use super::simd::{vectorised, with_simd};

#[inline(always)]
pub fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..8 {
            lanes[lane] += a[lane].into() * b[lane];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, b)| a.into() * b).sum();
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7])) + rest
}

/// `y += factor x`.
#[inline(always)]
pub fn axpy<T: Copy + Into<f64>>(y: &mut [f64], factor: f64, x: &[T]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y += factor * x.into();
    }
}

/// `Aᵀ x`.
pub fn column_products(matrix: &Mat<f64>, x: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; matrix.ncols()];
    with_simd!(|_s| {
        for (k, product) in products.iter_mut().enumerate() {
            *product = dot(matrix.col_as_slice(k), x);
        }
    });
    products
}

/// `y += A x`.
pub fn add_columns(y: &mut [f64], matrix: &Mat<f64>, x: &[f64]) {
    with_simd!(|_s| {
        for (k, &factor) in x.iter().enumerate() {
            axpy(y, factor, matrix.col_as_slice(k));
        }
    });
}

/// The least and the greatest value that is not NaN.
pub fn extremes(values: &[f64]) -> [f64; 2] {
    let empty = [f64::INFINITY, f64::NEG_INFINITY];
    let widen = |[low, high]: [f64; 2], u: f64| [if u < low { u } else { low }, if u > high { u } else { high }];
    let (chunks, rest) = values.as_chunks::<8>();
    let (mut lows, mut highs) = ([empty[0]; 8], [empty[1]; 8]);
    for chunk in chunks {
        (0..8).for_each(|lane| [lows[lane], highs[lane]] = widen([lows[lane], highs[lane]], chunk[lane]));
    }
    let of_lanes = [lows.into_iter().fold(empty[0], f64::min), highs.into_iter().fold(empty[1], f64::max)];
    rest.iter().copied().fold(of_lanes, widen)
}

/// The maximum norm, which is NaN if any entry is NaN.
#[inline]
pub fn max_abs(values: &[f64]) -> f64 {
    // Without the sign, floats order as their bits do, and NaN comes last.
    #[inline(always)]
    fn largest_bits(values: &[f64]) -> u64 {
        let mut largest = 0;
        for value in values {
            largest = largest.max(value.abs().to_bits());
        }
        largest
    }
    if values.len() < 16 {
        return f64::from_bits(largest_bits(values));
    }
    f64::from_bits(vectorised(
        #[inline(always)]
        || largest_bits(values),
    ))
}
