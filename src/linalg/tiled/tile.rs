//! Dense matrices whose small size is known at compile time.

use std::array::from_fn;

/// A matrix of `R` rows and `C` columns, stored row after row.
pub type Tile<const R: usize, const C: usize, T = f64> = [[T; C]; R];

/// A pivot below this fraction of its diagonal entry belongs to the tile's null space, as far as single precision can tell.
const NULL_PIVOT: f64 = 1e-4;
/// A diagonal entry below this fraction of the largest is round-off.
const NULL_DIAGONAL: f64 = 1e-20;

#[inline(always)]
pub const fn zero<const R: usize, const C: usize>() -> Tile<R, C> {
    [[0.0; C]; R]
}

#[inline(always)]
pub fn transposed<const R: usize, const C: usize>(a: &Tile<R, C>) -> Tile<C, R> {
    from_fn(|i| from_fn(|j| a[j][i]))
}

#[inline(always)]
pub fn rounded<const R: usize, const C: usize>(a: &Tile<R, C>) -> Tile<R, C, f32> {
    from_fn(|i| from_fn(|j| a[i][j] as f32))
}

/// The sum of the first `count` entries of the diagonal.
#[inline(always)]
pub fn trace<const N: usize>(a: &Tile<N, N>, count: usize) -> f64 {
    (0..count.min(N)).map(|i| a[i][i]).sum()
}

/// `sum += factor a`.
#[inline(always)]
pub fn add<const R: usize, const C: usize>(sum: &mut Tile<R, C>, factor: f64, a: &Tile<R, C>) {
    for i in 0..R {
        for j in 0..C {
            sum[i][j] += factor * a[i][j];
        }
    }
}

/// `sum += a b`.
#[inline(always)]
pub fn add_product<const R: usize, const K: usize, const C: usize>(
    sum: &mut Tile<R, C>,
    a: &Tile<R, K>,
    b: &Tile<K, C>,
) {
    for i in 0..R {
        add_transposed_times(&mut sum[i], 1.0, b, &a[i]);
    }
}

/// `y += sign a x`.
#[inline(always)]
pub fn add_times<const R: usize, const C: usize>(y: &mut [f64; R], sign: f64, a: &Tile<R, C>, x: &[f64; C]) {
    for i in 0..R {
        let mut sum = a[i][0] * x[0];
        for j in 1..C {
            sum += a[i][j] * x[j];
        }
        y[i] += sign * sum;
    }
}

/// `y += sign aᵀ x`.
#[inline(always)]
pub fn add_transposed_times<const R: usize, const C: usize>(y: &mut [f64; C], sign: f64, a: &Tile<R, C>, x: &[f64; R]) {
    let mut sum: [f64; C] = from_fn(|j| a[0][j] * x[0]);
    for i in 1..R {
        for j in 0..C {
            sum[j] += a[i][j] * x[i];
        }
    }
    for j in 0..C {
        y[j] += sign * sum[j];
    }
}

/// A generalised inverse, by Gauss-Jordan elimination. It is zero in the rows and columns whose pivots vanish.
#[inline]
pub fn inverse<const N: usize>(tile: &Tile<N, N>) -> Tile<N, N> {
    let (mut a, largest) = (*tile, (0..N).map(|i| tile[i][i].abs()).fold(0.0, f64::max));
    for k in 0..N {
        let is_regular = a[k][k].abs() > (NULL_PIVOT * tile[k][k].abs()).max(NULL_DIAGONAL * largest);
        let inverse = if is_regular { a[k][k].recip() } else { 0.0 };
        a[k][k] = 1.0;
        a[k] = a[k].map(|entry| entry * inverse);
        for i in (0..N).filter(|&i| i != k) {
            let factor = std::mem::take(&mut a[i][k]);
            a[i] = from_fn(|j| a[i][j] - factor * a[k][j]);
        }
    }
    a
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_tile_has_a_generalised_inverse() {
        let singular = [[2.0, 0.0, 2.0, 1.0], [0.0; 4], [2.0, 0.0, 2.0, 1.0], [1.0, 0.0, 1.0, 3.0]];
        let (mut once, mut twice) = (zero(), zero());
        add_product(&mut once, &singular, &inverse(&singular));
        add_product(&mut twice, &once, &singular);
        add(&mut twice, -1.0, &singular);
        assert!(twice.as_flattened().iter().all(|entry| entry.abs() < 1e-14), "{twice:?}");
    }
}
