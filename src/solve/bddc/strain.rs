//! Finds the globs that slow the iteration.
//!
//! A glob's strain is the largest ratio of the energy that averaging a piece's motion there costs to the energy of that
//! motion in the piece's Neumann problem. The strains bound the condition number. A thin layer has large ones: the
//! weights see it stiff against its other face, yet both faces move together almost freely.

use std::ops::Range;

use itertools::Itertools;
use ndarray::Array1;

use super::deluxe::Deluxe;
use super::neumann::Neumann;
use crate::bus::Bus;
use crate::linalg::dot;
use crate::solve::halo::{Blocks, Halo};
use crate::threads;

/// The steps of the power method. Only the order of magnitude of a strain matters.
const STEPS: usize = 3;

/// Each glob's strain, summed over its sharers. Pieces whose strain as a whole is below `limit` add nothing.
pub async fn strains(bus: &Bus<'_>, halo: &Halo, weights: &Deluxe, neumann: &[Neumann], limit: f64) -> Array1<f64> {
    let of_piece = |(piece, neumann): (usize, &Neumann)| {
        let globs = halo.globs_of(piece).map(|(_, range)| range).enumerate().collect_vec();
        let size = globs.last().map_or(0, |(_, range)| range.end);
        let strain = |globs: &[(usize, Range<usize>)]| {
            let resist = |values: &[f64]| {
                let mut fluxes = vec![0.0; size];
                for (own, range) in globs {
                    weights.resist(halo, piece, *own, &values[range.clone()], &mut fluxes[range.clone()]);
                }
                fluxes
            };
            largest_ratio(size, resist, neumann)
        };
        if strain(&globs) > limit { globs.chunks(1).map(strain).collect() } else { vec![0.0; globs.len()] }
    };
    let parts: Vec<Vec<f64>> = threads::map(neumann.iter().enumerate(), of_piece).collect();
    halo.assemble(bus, &Blocks::new(vec![1; halo.globs.len()]), &parts).await
}

/// Estimates the largest eigenvalue of `resist` followed by the Neumann solve.
fn largest_ratio(size: usize, resist: impl Fn(&[f64]) -> Vec<f64>, neumann: &Neumann) -> f64 {
    let mut random = fastrand::Rng::with_seed(0);
    let start = (0..size).map(|_| random.f64() - 0.5).collect_vec();
    let mut fluxes = resist(&start);
    let (mut energy, mut ratio) = (dot(&start, &fluxes), 0.0);
    for _ in 0..STEPS {
        let (free, load) = neumann.solve(&fluxes);
        let values = neumann.complete(free, &vec![0.0; load.len()]);
        fluxes = resist(&values);
        let before = std::mem::replace(&mut energy, dot(&values, &fluxes));
        if before <= 0.0 || energy <= 0.0 {
            break;
        }
        ratio = (energy / before).sqrt();
    }
    ratio
}
