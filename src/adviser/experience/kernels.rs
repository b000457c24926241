//! How fast our own kernels run, on the five-point Laplacian of a square piece.

use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use itertools::iproduct;
use serde::{Deserialize, Serialize};

use crate::linalg::{Dissection, FrontalFactor, SparseMatrix, Symmetry, Triplets};
use crate::threads;

const SIDE: usize = 45;
const UNKNOWNS: usize = SIDE * SIDE;
/// The factors of this many pieces take about 100 MB, and so come from main memory as those of a run do.
const PIECES: usize = 256;
const SECONDS_A_RATE: f64 = 0.3;

/// The rates of the kernels, in unknowns a second on one core.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kernels {
    pub factoring: f64,
    pub substitution: f64,
}

struct Sample {
    matrix: SparseMatrix,
    dissection: Dissection,
}

impl Sample {
    fn new() -> Self {
        let (mut order, mut dissection) = (Vec::new(), Dissection::default());
        dissect([0..SIDE, 0..SIDE], &mut order, &mut dissection);
        let mut numbers = [[0; SIDE]; SIDE];
        (0..).zip(&order).for_each(|(number, &(i, j))| numbers[i][j] = number);
        let mut entries = Triplets::new(Symmetry::Definite, 2 * UNKNOWNS);
        for (i, j) in order {
            entries.add(numbers[i][j], numbers[i][j], 4.0);
            let neighbours = numbers[i].get(j + 1).into_iter().chain(numbers.get(i + 1).map(|row| &row[j]));
            neighbours.for_each(|&other| entries.add(numbers[i][j], other, -1.0));
        }
        Self { matrix: SparseMatrix::new(UNKNOWNS, &entries), dissection }
    }

    fn factor(&self) -> FrontalFactor {
        black_box(FrontalFactor::new(&self.matrix, &self.dissection).expect("the Laplacian is definite").0)
    }
}

fn dissect(block: [Range<usize>; 2], order: &mut Vec<(usize, usize)>, dissection: &mut Dissection) {
    let (mut last, mut children) = (block.clone(), 0);
    if block[0].len() * block[1].len() > 16 {
        let axis = usize::from(block[1].len() > block[0].len());
        let middle = block[axis].start.midpoint(block[axis].end);
        for side in [block[axis].start..middle, middle + 1..block[axis].end] {
            let mut half = block.clone();
            half[axis] = side;
            dissect(half, order, dissection);
        }
        (last[axis], children) = (middle..middle + 1, 2);
    }
    let [rows, columns] = last;
    order.extend(iproduct!(rows, columns));
    dissection.nodes.push((order.len(), children));
}

/// The seconds of each of as many repetitions as fill the time, and at least one.
fn laps(seconds: f64, work: &mut dyn FnMut()) -> Vec<f64> {
    let (started, mut laps, mut last) = (Instant::now(), Vec::new(), 0.0);
    while laps.is_empty() || last < seconds {
        work();
        let now = started.elapsed().as_secs_f64();
        laps.push(now - std::mem::replace(&mut last, now));
    }
    laps
}

/// The unknowns that one undisturbed core factors in a second.
pub fn best_rate(seconds: f64) -> f64 {
    let sample = Sample::new();
    UNKNOWNS as f64 / laps(seconds, &mut || drop(sample.factor())).into_iter().fold(f64::INFINITY, f64::min)
}

/// The unknowns that all of this rank's threads factor in about so many seconds, beside whatever else runs now.
pub fn factored_in(seconds: f64) -> f64 {
    let (sample, started) = (Sample::new(), Instant::now());
    let left = || seconds - started.elapsed().as_secs_f64();
    let factored: usize =
        threads::map(0..threads::count(), |_| laps(left(), &mut || drop(sample.factor())).len()).sum();
    (factored * UNKNOWNS) as f64
}

impl Kernels {
    pub fn measure() -> Self {
        let (sample, started) = (Sample::new(), Instant::now());
        let in_time = (0..PIECES).take_while(|&made| made == 0 || started.elapsed().as_secs_f64() < 1.0);
        let factors: Vec<_> = in_time.map(|_| sample.factor()).collect();
        let mut values = vec![0.0; UNKNOWNS];
        let sweeps = laps(SECONDS_A_RATE, &mut || {
            for factor in &factors {
                values.fill(1.0);
                factor.forward(&mut values);
                factor.backward(black_box(&mut values));
            }
        });
        let substitution = (factors.len() * UNKNOWNS) as f64 / sweeps.into_iter().fold(f64::INFINITY, f64::min);
        Self { factoring: best_rate(SECONDS_A_RATE), substitution }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timed_work_is_a_true_solve() {
        let (sample, mut values) = (Sample::new(), vec![1.0; UNKNOWNS]);
        let factor = sample.factor();
        factor.forward(&mut values);
        factor.backward(&mut values);
        let mut residual = vec![1.0; UNKNOWNS];
        sample.matrix.multiply_add(-1.0, &values, &mut residual);
        assert!(crate::linalg::max_abs(&residual) < 1e-10);
    }
}
