//! Many solves with one matrix.

use super::grid::{DIFFUSION, Grid, Law};
use super::harness::{Rank, TOLERANCE, judge, monitor, solvers};
use crate::bus::local;
use crate::linalg::max_abs;
use crate::protocol::Ending;
use crate::solve::{Interfaces, NearNullSpace, Recycler, iterate};

#[test]
fn earlier_solutions_save_most_iterations_of_a_load_that_moves() {
    for law in [DIFFUSION, Law::Scalar { velocity: |_| [30.0, 10.0, 0.0], reaction: 0.0 }] {
        let equations = Grid::new(law, 2, 4, 6).equations();
        let totals = local::run(3, 1, async |bus| {
            let Rank { halo, mut pieces, mut balancing } = Rank::new(bus, &equations, NearNullSpace::Level).await;
            let (mut recycler, mut totals) = (Recycler::default(), [0, 0]);
            for step in 0..150 {
                // The load is zero for the first steps.
                let time = 0.01 * f64::from(step - 3).max(0.0);
                for piece in &mut pieces {
                    piece.load.iter_mut().zip(1..).for_each(|(load, i)| *load = (time * f64::from(i)).sin());
                }
                let (solvers, [mut warm, mut cold]) = (solvers(&pieces), [monitor(), monitor()]);
                let mut problem = Interfaces::new(bus, &halo, &solvers, &mut balancing);
                let recycled = recycler.iterate(&mut problem, None, judge(bus, &mut warm)).await;
                let fresh = iterate(&mut problem, None, judge(bus, &mut cold)).await;
                assert_eq!(recycled.ending, Ending::Converged);
                let difference = max_abs(&(recycled.values - &fresh.values).to_vec());
                assert!(difference <= 2.0 * TOLERANCE * max_abs(&fresh.values.to_vec()));
                totals = [totals[0] + warm.iterations(), totals[1] + cold.iterations()];
            }
            totals
        });
        assert!(4 * totals[0][0] < totals[0][1], "{:?}", totals[0]);
    }
}

#[test]
fn means_and_counts_see_each_shared_unknown_once() {
    let equations = Grid::new(DIFFUSION, 2, 2, 2).equations();
    let sums = local::run(3, 1, async |bus| {
        let Rank { halo, .. } = Rank::new(bus, &equations, NearNullSpace::Level).await;
        let numbers = (bus.rank()..4).step_by(3).enumerate();
        let parts: Vec<_> = numbers.map(|(own, number)| vec![number as f64; halo.shared_by(own).len()]).collect();
        bus.sum(halo.counted_values(&halo.mean(bus, &parts).await).sum()).await
    });
    // The centre, the arm that ends at the constrained side, and the other three.
    assert_eq!(sums, [1.5 + 0.5 + 2.0 * (1.0 + 2.0 + 2.5); 3]);
}
