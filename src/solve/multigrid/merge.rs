//! Merges a run of a rank's pieces into one block of the finest level.

use std::ops::Range;

use itertools::Itertools;

use super::NONE;
use super::corners::Middles;
use super::interface_nodes::Labelled;
use super::level::Draft;
use crate::linalg::Symmetry;
use crate::linalg::tiled::{Builder, Rows, Slots, Tile, tile};
use crate::mesh::quadrature;
use crate::mesh::{Order, Point, point};
use crate::solve::Assembled;
use crate::solve::halo::Halo;

/// Where the unknowns of some pieces lie among their block's nodes, which have `N` each.
pub struct Merged<'p, const N: usize> {
    pub members: Range<usize>,
    pub pieces: &'p [Assembled<'p>],
    /// For each piece and unknown, its node times `N`, plus its component.
    pub places: Vec<Vec<u32>>,
    points: Vec<Point>,
    is_home: Vec<bool>,
    /// For each piece, how many nodes it and the earlier ones have.
    pub ends: Vec<usize>,
}

impl<'p, const N: usize> Merged<'p, N> {
    /// `all` has the rank's pieces. Nodes are numbered as the pieces come to them.
    pub fn new(halo: &Halo, all: &'p [Assembled<'p>], members: Range<usize>) -> (Self, Labelled) {
        let (pieces, inside) = (&all[members.clone()], &halo.pieces[members.clone()]);
        let mut merged = Self {
            members: members.clone(),
            pieces,
            places: Vec::new(),
            points: Vec::new(),
            is_home: Vec::new(),
            ends: Vec::new(),
        };
        // For each shared unknown of the rank that is its node's first, the block's node.
        let (mut known, mut labels) = (vec![NONE; halo.values.total()], Vec::new());
        for (index, piece) in members.zip(pieces) {
            let mut shared = vec![(NONE, None); piece.matrix.size()];
            for ((glob, range), &number) in halo.globs_of(index).zip(&halo.pieces[index].1) {
                let is_outside = |sharer: &crate::solve::sharing::Sharer| {
                    inside.binary_search_by_key(&sharer.piece, |own| own.0).is_err()
                };
                let (first, reaches_out) = (halo.values.of(number).start, glob.sharers.iter().any(is_outside));
                for node in glob.nodes() {
                    let label = reaches_out.then_some(&glob.unknowns[node.start].label);
                    let unknowns = &piece.shared[range.clone()][node.clone()];
                    unknowns
                        .iter()
                        .for_each(|&unknown| shared[unknown as usize] = ((first + node.start) as u32, label));
                }
            }
            let mut places = vec![NONE; piece.matrix.size()];
            for (node, unknowns) in piece.unknowns.as_chunks::<N>().0.iter().enumerate() {
                // A ghost may be one of the piece's own nodes again.
                let Some(&first) =
                    unknowns.iter().find(|&&unknown| unknown != NONE).filter(|&&first| places[first as usize] == NONE)
                else {
                    continue;
                };
                let ((key, label), mut unshared) = (shared[first as usize], NONE);
                let number = known.get_mut(key as usize).unwrap_or(&mut unshared);
                if *number == NONE {
                    *number = merged.points.len() as u32;
                    merged.points.push(piece.point(node));
                    merged.is_home.push(false);
                    labels.extend(label.map(|&label| (label, *number)));
                }
                merged.is_home[*number as usize] |= node < piece.mesh.points.len();
                for (component, &unknown) in (0..).zip(unknowns).filter(|(_, unknown)| **unknown != NONE) {
                    places[unknown as usize] = *number * N as u32 + component;
                }
            }
            merged.places.push(places);
            merged.ends.push(merged.points.len());
        }
        let count = merged.points.len();
        (merged, (count, labels))
    }

    /// Applies the new `numbers`, which move the interface nodes to the end and keep the order of the `inner` others.
    pub fn renumber(&mut self, numbers: &[u32], inner: usize) {
        self.places
            .iter_mut()
            .flatten()
            .for_each(|place| *place = numbers[*place as usize / N] * N as u32 + *place % N as u32);
        let (points, is_home) = (self.points.clone(), self.is_home.clone());
        for (node, &number) in numbers.iter().enumerate() {
            (self.points[number as usize], self.is_home[number as usize]) = (points[node], is_home[node]);
        }
        let (mut start, mut count) = (0, 0);
        for end in &mut self.ends {
            count += numbers[start..*end].iter().filter(|&&number| (number as usize) < inner).count();
            start = std::mem::replace(end, count);
        }
    }

    /// Assembles the block. The matrix is multiplied by `unit`, and the points are divided by `length`.
    pub fn draft(&mut self, symmetry: Symmetry, unit: f64, length: f64) -> Draft<N> {
        let mut room = vec![0; self.points.len()];
        self.visit_nodes(
            |_, _, _| {},
            |node, other, _| room[node.max(other) as usize] += u32::from(other != node),
            0.0,
        );
        let (mut builder, mut holders) = (Builder::new(symmetry, &room), vec![0_u32; room.len()]);
        self.places.iter().flatten().for_each(|&place| holders[place as usize / N] += 1);
        let fill = |node: u32, other: u32, [own, mirror]: &[Tile<N, N>; 2]| {
            if other == node {
                tile::add(builder.diagonal(node as usize), 1.0, own);
                tile::add(builder.diagonal(node as usize), 1.0, &tile::transposed(mirror));
            } else {
                builder.open(other as usize, node as usize, [own, mirror]);
            }
        };
        self.visit_nodes(|tiles, [i, j], values| (0..2).for_each(|side| tiles[side][i][j] += values[side]), fill, unit);
        let points = std::mem::take(&mut self.points).into_iter().map(|at| point::scale(at, length.recip())).collect();
        Draft {
            matrix: builder.finish(|node| N > 1 || holders[node] > 1),
            points,
            is_home: std::mem::take(&mut self.is_home),
        }
    }

    /// Goes through the pieces' lower triangles, with the diagonal halved, a run of columns of one node at a time.
    /// `add` puts each entry in its tile and its mirror's, and `visit` then gets the node, a row's node and their
    /// tiles.
    #[inline(always)]
    fn visit_nodes(
        &self,
        add: impl Fn(&mut [Tile<N, N>; 2], [usize; 2], [f64; 2]),
        mut visit: impl FnMut(u32, u32, &[Tile<N, N>; 2]),
        unit: f64,
    ) {
        let (mut slots, mut others, mut tiles) = (Slots::new(self.points.len()), Vec::new(), Vec::new());
        for (piece, places) in self.pieces.iter().zip(&self.places) {
            let (diagonal, mut column) = (piece.matrix.diagonal(), 0);
            // With one unknown a node, each entry is a tile of its own.
            for (column, &place) in places.iter().enumerate().take_while(|_| N == 1) {
                visit(place, place, &[[[0.5 * unit * diagonal[column]; N]; N]; 2]);
                for (row, _, [below, beside]) in piece.matrix.pairs_of(column) {
                    visit(place, places[row as usize], &[[[unit * below; N]; N], [[unit * beside; N]; N]]);
                }
            }
            for run in places[..if N == 1 { 0 } else { places.len() }].chunk_by(|a, b| a / N as u32 == b / N as u32) {
                others.clear();
                tiles.clear();
                for &place in run {
                    let entries = piece.matrix.pairs_of(column).map(|(row, _, values)| (places[row as usize], values));
                    for (row, [below, beside]) in std::iter::once((place, [0.5 * diagonal[column]; 2])).chain(entries) {
                        let slot = slots.find(&others, row / N as u32).unwrap_or_else(|| {
                            others.push(row / N as u32);
                            tiles.push([tile::zero(); 2]);
                            tiles.len() - 1
                        });
                        add(&mut tiles[slot], [row as usize % N, place as usize % N], [unit * below, unit * beside]);
                    }
                    column += 1;
                }
                others.iter().zip(&tiles).for_each(|(&other, tiles)| visit(run[0] / N as u32, other, tiles));
            }
        }
    }

    /// For a scalar, the sums of the matrix's rows as the pieces integrated them.
    pub fn leaks(&self, nodes: usize, unit: f64) -> Option<Vec<Tile<N, N>>> {
        let mut leaks = (N == 1).then(|| vec![tile::zero(); nodes])?;
        for (piece, places) in self.pieces.iter().zip(&self.places) {
            places.iter().zip(piece.leak).for_each(|(&place, leak)| leaks[place as usize][0][0] += unit * leak);
        }
        Some(leaks)
    }

    /// For each node of a piece, its node in the block, unless it has no unknown.
    pub fn numbers(piece: &Assembled, places: &[u32]) -> Vec<Option<u32>> {
        let of_unknowns =
            |unknowns: &[u32; N]| unknowns.iter().find_map(|&unknown| Some(places.get(unknown as usize)? / N as u32));
        piece.unknowns.as_chunks::<N>().0.iter().map(of_unknowns).collect()
    }

    pub fn middles(&self, nodes: usize) -> Middles {
        let mut middles = Middles { rows: vec![NONE; nodes], corners: Rows::with_capacity(nodes, 2 * nodes) };
        for (piece, places) in self.pieces.iter().zip(&self.places).filter(|(piece, _)| piece.element > Order::First) {
            let numbers = Self::numbers(piece, places);
            let of_terminal = |&node: &usize| numbers[node];
            let terminals = piece.terminal_nodes.iter().filter_map(of_terminal).sorted_unstable().dedup().collect_vec();
            for (cell, shape) in piece.mesh.shapes.iter().enumerate() {
                let (corners, between) = piece.mesh.cell_nodes(cell, piece.element).split_at(shape.corner_count());
                for (&middle, at) in between.iter().zip(&quadrature::nodes(*shape, piece.element)[corners.len()..]) {
                    // The one unknown of a `uniform` boundary is that of its corners too.
                    let is_new = |node: &u32| middles.rows[*node as usize] == NONE && !terminals.contains(node);
                    let Some(node) = numbers[middle as usize].filter(is_new) else { continue };
                    middles.rows[node as usize] = middles.corners.len() as u32;
                    for (&corner, &weight) in corners.iter().zip(&at.basis(Order::First).values) {
                        if let Some(corner) = numbers[corner as usize].filter(|_| weight > 1e-9) {
                            middles.corners.push(corner, weight);
                        }
                    }
                    middles.corners.close_row();
                }
            }
        }
        middles
    }
}
