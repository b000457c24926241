//! Each kind of equation, on more and more pieces.

use super::grid::{DIFFUSION, Grid, Law};
use super::harness::relax;
use crate::mesh::Point;
use crate::solve::NearNullSpace;

/// `limits` has, for each count of pieces along an axis, the most iterations allowed.
#[track_caller]
fn assert_iterations(grid: Grid, limits: &[(usize, usize)]) {
    for &(pieces, limit) in limits {
        let iterations = relax(&Grid { pieces, ..grid }.equations(), grid.near_null_space(), 1 + pieces % 3);
        assert!(iterations <= limit, "{iterations} iterations on {pieces} pieces a side");
    }
}

fn flow(velocity: fn(Point) -> Point, dim: usize, cells: usize) -> Grid {
    let is_constrained = |point: Point, _| point[0] == 0.0 || point[1] == 0.0;
    Grid { is_constrained, ..Grid::new(Law::Scalar { velocity, reaction: 0.0 }, dim, 0, cells) }
}

fn waves(wavenumber: f64) -> Grid {
    Grid::new(Law::Scalar { velocity: |_| [0.0; 3], reaction: -wavenumber * wavenumber }, 2, 0, 8)
}

#[test]
fn definite_problems_take_few_iterations_on_any_number_of_pieces_at_any_contrast() {
    for contrast in [1.0, 1e4] {
        for law in [DIFFUSION, Law::Elastic(NearNullSpace::Plane), Law::Elastic(NearNullSpace::Axisymmetric)] {
            assert_iterations(Grid { contrast, ..Grid::new(law, 2, 0, 6) }, &[(3, 7), (10, 7)]);
        }
        assert_iterations(
            Grid { contrast, ..Grid::new(Law::Elastic(NearNullSpace::Solid), 3, 0, 3) },
            &[(2, 7), (4, 7)],
        );
    }
}

#[test]
fn a_solid_on_rollers_has_nodes_that_lack_components() {
    let is_constrained = |point: Point, component: usize| point[component] == 0.0;
    assert_iterations(Grid { is_constrained, ..Grid::new(Law::Elastic(NearNullSpace::Solid), 3, 0, 3) }, &[(3, 8)]);
}

#[test]
fn convection_costs_at_most_an_iteration_for_each_piece_downstream() {
    assert_iterations(flow(|_| [100.0, 40.0, 0.0], 2, 8), &[(3, 10), (11, 10)]);
    assert_iterations(flow(|_| [1e6, 4e5, 0.0], 2, 8), &[(3, 13), (11, 21)]);
    assert_iterations(flow(|point| [1e4 * point[1] * (1.0 - point[1]), 0.0, 0.0], 2, 8), &[(3, 7), (11, 13)]);
    assert_iterations(flow(|_| [1e6, 4e5, 2e5], 3, 4), &[(4, 25)]);
}

#[test]
fn long_waves_take_few_iterations() {
    assert_iterations(waves(5.5), &[(4, 9), (11, 9)]);
}

#[test]
fn the_error_is_within_the_tolerance_near_a_resonance() {
    assert_iterations(waves(1.0002 * std::f64::consts::FRAC_PI_2), &[(4, 12)]);
}

#[test]
fn closed_streamlines_and_short_waves_converge_with_a_complete_coarse_problem() {
    let vortex =
        |[x, y, _]: Point| [1e6 * x * (1.0 - x) * (1.0 - 2.0 * y), -1e6 * y * (1.0 - y) * (1.0 - 2.0 * x), 0.0];
    assert_iterations(flow(vortex, 2, 8), &[(8, 52)]);
    assert_iterations(waves(50.0), &[(8, 52)]);
}
