//! Pieces whose Neumann problems are singular, and systems with little or nothing to do.

use itertools::{Itertools, iproduct};

use super::grid::{DIFFUSION, Equations, Grid, Law};
use super::harness::relax;
use crate::linalg::Symmetry;
use crate::mesh::Point;
use crate::protocol::{Label, Unknown};
use crate::solve::NearNullSpace;

const PLANE: Law = Law::Elastic(NearNullSpace::Plane);

fn across(unknown: Unknown) -> Unknown {
    Unknown { label: Label { subdomain: 1, ..unknown.label }, ..unknown }
}

/// Four by four pieces, parted at `x = 1/2`. The pieces on the left of the joint have ghosts, and `couple` gives the
/// entries between the unknowns of a node there and those across from it.
fn jointed(grid: Grid, couple: impl Fn(&[Unknown], Point) -> Vec<(Unknown, Unknown, f64)>) -> Vec<Equations> {
    let mut pieces = grid.equations();
    for piece in &mut pieces[8..] {
        piece.unknowns = piece.unknowns.iter().map(|(&name, &data)| (across(name), data)).collect();
        piece.entries.iter_mut().for_each(|entry| *entry = (across(entry.0), across(entry.1), entry.2));
    }
    for piece in &mut pieces[4..8] {
        let on_joint = piece.unknowns.iter().filter(|(_, data)| data.1[0] == 0.5).map(|(&name, _)| name).collect_vec();
        for node in on_joint.chunk_by(|a, b| a.label == b.label) {
            let point = piece.unknowns[&node[0]].1;
            piece.unknowns.extend(node.iter().map(|&name| (across(name), (0.0, point))));
            piece.entries.extend(couple(node, point));
        }
    }
    pieces
}

#[test]
fn a_body_may_rest_on_a_sliding_joint_that_is_straight_inclined_or_curved() {
    let is_constrained = |point: Point, component| point[0] == 0.0 || (point[0] == 1.0 && component == 1);
    for (slope, curvature) in [(0.0, 0.0), (1e-5, 0.0), (0.4, 0.0), (-0.5, 1.0)] {
        let penalty = |node: &[Unknown], point: Point| {
            let (sin, cos) = (slope + curvature * point[1]).sin_cos();
            let gap = [(node[0], cos), (node[1], sin), (across(node[0]), -cos), (across(node[1]), -sin)];
            iproduct!(gap, gap).map(|(row, column)| (row.0, column.0, 10.0 * row.1 * column.1)).collect()
        };
        let iterations =
            relax(&jointed(Grid { is_constrained, ..Grid::new(PLANE, 2, 4, 6) }, penalty), NearNullSpace::Plane, 3);
        assert!(iterations <= 12, "{iterations} iterations at the slope {slope}");
    }
}

#[test]
fn ghosts_may_take_a_flux_that_does_not_depend_on_them_or_none() {
    let is_constrained = |point: Point, _| point[0] == 0.0 || point[0] == 1.0;
    for transfer in [0.0, 0.5] {
        let one_way = |node: &[Unknown], _| vec![(node[0], node[0], transfer), (across(node[0]), node[0], -transfer)];
        let mut pieces = jointed(Grid { is_constrained, ..Grid::new(DIFFUSION, 2, 4, 6) }, one_way);
        if transfer != 0.0 {
            pieces[4..8].iter_mut().for_each(|piece| piece.symmetry = Symmetry::General);
        }
        // The pieces on the joint, which alone are general, leave some ranks with definite ones only.
        let iterations = relax(&pieces, NearNullSpace::Level, 5);
        assert!(iterations <= 12, "{iterations} iterations with the transfer {transfer}");
    }
}

#[test]
fn a_piece_may_be_lumps_that_are_apart_or_meet_at_a_node() {
    for law in [DIFFUSION, PLANE] {
        let grid = Grid::new(law, 2, 1, 12);
        let is_lump = |cell: &[usize; 3]| [[1, 1], [2, 2], [4, 1]].contains(&[cell[0] / 2, cell[1] / 2]);
        let (lumps, rest): (Vec<_>, Vec<_>) = iproduct!(0..12, 0..12).map(|(i, j)| [i, j, 0]).partition(is_lump);
        for stiffness in [1e-3, 1.0, 1e3] {
            let pieces = [grid.assemble(lumps.iter().copied(), stiffness), grid.assemble(rest.iter().copied(), 1.0)];
            let iterations = relax(&pieces, grid.near_null_space(), 2);
            assert!(iterations <= 30, "{iterations} iterations at the stiffness {stiffness}");
        }
    }
}

const LAWS: [Law; 3] = [DIFFUSION, PLANE, Law::Scalar { velocity: |_| [30.0, 10.0, 0.0], reaction: 0.0 }];

#[test]
fn zero_data_and_a_single_piece_take_no_iteration() {
    for law in LAWS {
        let grid = Grid::new(law, 2, 3, 4);
        let mut pieces = grid.equations();
        pieces.iter_mut().flat_map(|piece| piece.unknowns.values_mut()).for_each(|data| data.0 = 0.0);
        assert_eq!(relax(&pieces, grid.near_null_space(), 2), 0);
        assert_eq!(relax(&Grid { pieces: 1, ..grid }.equations(), grid.near_null_space(), 2), 0);
    }
}

#[test]
fn neither_units_nor_ranks_change_the_iterations() {
    for law in LAWS {
        let grid = Grid::new(law, 2, 3, 4);
        let in_units = |(unit, ranks): (f64, usize)| {
            let mut pieces = grid.equations();
            for piece in &mut pieces {
                piece.entries.iter_mut().for_each(|entry| entry.2 *= unit * unit);
                piece.shift.values_mut().for_each(|shift| *shift *= unit * unit);
                piece.unknowns.values_mut().for_each(|data| data.1 = data.1.map(|x| (x + 1e3) * unit));
            }
            relax(&pieces, grid.near_null_space(), ranks)
        };
        assert!([(1.0, 1), (1e-12, 4), (1e12, 11)].map(in_units).iter().all_equal());
    }
}
