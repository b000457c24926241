//! Mortar multipliers for the stand-in of an outside solver. Where a stand-in has Nitsche's terms, it cannot tell the
//! true flux from its own cells. A multiplier takes the place of that flux, and each round sets it to the L2 projection
//! of the flux that the term carried (Uzawa's method).
//!
//! Multipliers have the nodes of the solver's own faces, patch by smooth patch, as in the mortar method. A node on the
//! border of a patch is under other conditions too, so its multiplier is extrapolated from those nearby: as a constant,
//! or at second order, linearly. A vector field has a multiplier for each component, and those stand together.

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::{Array1, Array2};
use ndarray_linalg::Solve;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{LocalSystem, SurrogateOperator};
use crate::fault::Result;
use crate::linalg::{Singular, SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::mesh::contact::Region;
use crate::mesh::{Order, Point, classes, point};
use crate::model::InterfaceId;
use crate::physics::Term;
use crate::physics::stand_in::penalties;
use crate::protocol::{Role, Surface, TimeLevel};

/// Facets whose normals have a smaller dot product than this meet in an edge, where the flux jumps. Flat facets do so
/// as soon as they are not `LEVEL`.
const SMOOTH: f64 = 0.9;
const LEVEL: f64 = 1.0 - 1e-9;
/// A node has a multiplier of its own only if this much of one of its facets is tied.
const COVERED: f64 = 0.9;

/// What a surface belongs to: an interface with the neighbour there (`Ok`), or a boundary (`Err`).
type Duty = std::result::Result<(InterfaceId, usize), usize>;

/// The portion of one facet that one boundary or interface covers.
struct Tile {
    duty: Duty,
    local: usize,
    surfaces: Vec<usize>,
    /// The facet's nodes, as numbered in the whole part. `locals` has their numbers in the cell.
    nodes: Vec<u32>,
    locals: &'static [usize],
    positions: Vec<Point>,
    normal: Point,
    is_curved: bool,
    mass: Array2<f64>,
    whole: f64,
    penalty: f64,
    /// For each node, its value as a sum of multipliers with weights.
    shares: Vec<Vec<(usize, f64)>>,
}

pub struct Mortar {
    tiles: Vec<Tile>,
    gram: Option<SparseFactor>,
    components: usize,
    /// The Nitsche penalty of each multiplier.
    pub penalties: Vec<f64>,
}

fn duty(surface: &Surface) -> Duty {
    match surface.role {
        Role::Interface { id, neighbour, .. } => Ok((id, neighbour)),
        Role::Boundary { index, .. } => Err(index),
    }
}

/// The tiles of a stand-in, and the nodes that can have no multiplier of their own: those that are constrained, joined,
/// or on an interface without a penalty on this side.
fn tiles(locals: &[LocalSystem], replica: &SurrogateOperator) -> (Vec<Tile>, FxHashSet<u32>) {
    let (mut tiles, mut busy) = (IndexMap::new(), FxHashSet::default());
    for (local, layout) in locals.iter().map(LocalSystem::layout).enumerate() {
        let surrogate = layout.surrogate().expect("these are a stand-in's pieces");
        let surrogate = &surrogate.refitted(replica.factor, replica.leaks());
        let taken = layout
            .shared_nodes()
            .filter(|(_, _, shared_node)| shared_node.is_joined || !shared_node.constraints.is_empty());
        busy.extend(taken.filter_map(|(node, ..)| layout.piece.nodes.get(node)));
        for (index, (surface, penalty)) in layout.surfaces.iter().zip(penalties(layout, surrogate)).enumerate() {
            let nodes = layout.facet_nodes(surface);
            let in_part = nodes.iter().map(|&node| layout.piece.nodes[node as usize]);
            if !surface.is_penalised() {
                busy.extend(in_part.filter(|_| duty(surface).is_ok()));
                continue;
            }
            let (cell, facet, points) = layout.quadrature(surface);
            let tile = tiles.entry((local, surface.cell, surface.side, duty(surface))).or_insert_with(|| Tile {
                duty: duty(surface),
                local,
                surfaces: Vec::new(),
                nodes: in_part.collect(),
                locals: cell.shape.sides()[usize::from(surface.side)].nodes(layout.element),
                positions: nodes.iter().map(|&node| layout.mesh.point(node)).collect(),
                normal: facet.normal(),
                is_curved: facet.order == Order::Second && !facet.is_affine(),
                mass: Array2::zeros((nodes.len(), nodes.len())),
                whole: Region::Whole.measure(layout.space, &facet),
                penalty,
                shares: Vec::new(),
            });
            tile.surfaces.push(index);
            for at in points {
                let values = facet.shape.basis(layout.element, at.xi).values;
                tile.mass.indexed_iter_mut().for_each(|((i, j), entry)| *entry += at.weight * values[i] * values[j]);
            }
        }
    }
    // A checkpoint keeps the multipliers in the order of the tiles, so it must not depend on the splitting.
    (tiles.into_values().sorted_by(|a, b| (&a.nodes, a.duty).cmp(&(&b.nodes, b.duty))).collect(), busy)
}

/// For each tile, the first tile of its smooth patch. `around` has the tiles at each node.
fn patches(tiles: &[Tile], around: &IndexMap<u32, Vec<usize>>, busy: &FxHashSet<u32>, dim: usize) -> Vec<usize> {
    let links = || around.values().flat_map(|near| near.iter().copied().array_combinations());
    let agree = |[a, b]: [usize; 2], least: f64| {
        tiles[a].duty == tiles[b].duty && point::dot(tiles[a].normal, tiles[b].normal) > least
    };
    let plane_of = classes(tiles.len(), links().filter(|&link| agree(link, LEVEL)));
    // A long strip without inner nodes would have only one multiplier, if it were a patch of its own.
    let inner = around.iter().filter(|(node, _)| !busy.contains(*node));
    let wide: FxHashSet<usize> =
        inner.filter_map(|(_, near)| near.iter().map(|&tile| plane_of[tile]).all_equal_value().ok()).collect();
    let is_plane = |tile: usize| !tiles[tile].is_curved && (dim == 2 || wide.contains(&plane_of[tile]));
    classes(
        tiles.len(),
        links().filter(|&link| agree(link, if link.into_iter().all(is_plane) { LEVEL } else { SMOOTH })),
    )
}

/// The weights that extrapolate the `free` multipliers, each with its position, to `x`.
fn continued(free: &[(usize, Point)], x: Point, normal: Point, order: Order, dim: usize) -> Vec<(usize, f64)> {
    let count = if order == Order::First { 1 } else { [2, 10][dim - 2] };
    let distance = |free: &(usize, Point)| point::distance(free.1, x);
    let near = free.iter().k_smallest_by(count, |a, b| distance(a).total_cmp(&distance(b))).collect_vec();
    let (centre, reach) = (point::mean(near.iter().map(|free| free.1)), distance(near[near.len() - 1]));
    let offset = |y: Point| {
        let offset = point::scale(point::sub(y, centre), reach.recip());
        point::sub(offset, point::scale(normal, point::dot(offset, normal)))
    };
    // A linear fit by least squares. Along directions in which the points do not spread, it is constant.
    let offsets = Array2::from(near.iter().map(|free| offset(free.1)).collect_vec());
    let spread = offsets.t().dot(&offsets);
    let damped = spread.dot(&spread) + 1e-13 * Array2::<f64>::eye(3);
    let slope = damped.solve(&spread.dot(&Array1::from_iter(offset(x)))).unwrap_or_else(|_| Array1::zeros(3));
    near.iter().zip(offsets.dot(&slope)).map(|(free, tilt)| (free.0, 1.0 / near.len() as f64 + tilt)).collect()
}

impl Mortar {
    /// `locals` are all the pieces of one stand-in.
    pub fn new(locals: &[LocalSystem], replica: &SurrogateOperator) -> Result<Self, Singular> {
        let ((mut tiles, busy), layout) = (tiles(locals, replica), locals[0].layout());
        let mut around = IndexMap::<u32, Vec<usize>>::new();
        for (index, tile) in tiles.iter().enumerate() {
            tile.nodes.iter().for_each(|&node| around.entry(node).or_default().push(index));
        }
        let patch_of = patches(&tiles, &around, &busy, layout.space.dim);

        let (mut own, mut penalties) = (FxHashMap::default(), Vec::new());
        let mut free = vec![Vec::new(); tiles.len()];
        for (&node, near) in around.iter().filter(|(node, _)| !busy.contains(*node)) {
            let covered = near.iter().map(|&index| &tiles[index]).find(|tile| tile.mass.sum() >= COVERED * tile.whole);
            if let (Some(tile), Ok(patch)) = (covered, near.iter().map(|&index| patch_of[index]).all_equal_value()) {
                let place = tile.nodes.iter().position(|&other| other == node).expect("it is a tile of this node");
                free[patch].push((penalties.len(), tile.positions[place]));
                own.insert(node, penalties.len());
                penalties.push(tile.penalty);
            }
        }
        let mut entries = Triplets::new(Symmetry::Definite, 0);
        for (tile, patch) in tiles.iter_mut().zip(patch_of) {
            if free[patch].is_empty() {
                free[patch].push((penalties.len(), point::mean(tile.positions.iter().copied())));
                penalties.push(tile.penalty);
            }
            let share = |(node, &x): (&u32, &Point)| match (own.get(node), &free[patch][..]) {
                (Some(&multiplier), _) | (_, &[(multiplier, _)]) => vec![(multiplier, 1.0)],
                (None, free) => continued(free, x, tile.normal, layout.element, layout.space.dim),
            };
            tile.shares = tile.nodes.iter().zip(&tile.positions).map(share).collect();
            for ((i, j), mass) in tile.mass.indexed_iter() {
                let pairs = tile.shares[i].iter().cartesian_product(&tile.shares[j]).filter(|(a, b)| a.0 >= b.0);
                pairs.for_each(|(a, b)| entries.add(a.0 as u32, b.0 as u32, a.1 * b.1 * mass));
            }
        }
        let gram = (!tiles.is_empty()).then(|| SparseFactor::new(&SparseMatrix::new(penalties.len(), &entries)));
        let penalties = penalties.into_iter().flat_map(|it| std::iter::repeat_n(it, layout.components)).collect();
        Ok(Self { tiles, gram: gram.transpose()?, components: layout.components, penalties })
    }

    pub fn apply(&self, multipliers: &[f64], locals: &mut [LocalSystem]) {
        let width = self.components;
        for (tile, component) in self.tiles.iter().cartesian_product(0..width) {
            let value = |shares: &Vec<(usize, f64)>| {
                shares.iter().map(|&(of, weight)| weight * multipliers[of * width + component]).sum()
            };
            let values = std::array::from_fn(|node| tile.shares.get(node).map_or(0.0, value));
            let local = &mut locals[tile.local];
            local.multipliers.resize(local.equation.layout().surfaces.len() * width, [0.0; 9]);
            tile.surfaces.iter().for_each(|&surface| local.multipliers[surface * width + component] = values);
        }
    }

    /// One Uzawa update: the multipliers that the pieces' present values ask for.
    pub fn next(&self, locals: &[LocalSystem], time_level: TimeLevel) -> Result<Vec<f64>> {
        let (width, count) = (self.components, self.penalties.len() / self.components);
        let (mut by_component, mut term) = (vec![vec![0.0; count]; width], Term::new(width, Symmetry::General));
        let residual = if width == 1 { Term::residual } else { Term::plain_residual };
        for tile in &self.tiles {
            let local = &locals[tile.local];
            for surface in &tile.surfaces {
                local.equation.term(local.layout().mesh.cell_count() + surface, &local.state(time_level), &mut term)?;
                for ((&row, shares), component) in tile.locals.iter().zip(&tile.shares).cartesian_product(0..width) {
                    let outflow = residual(&term, row * width + component, &local.values);
                    shares.iter().for_each(|&(of, weight)| by_component[component][of] -= weight * outflow);
                }
            }
        }
        self.gram.iter().for_each(|gram| by_component.iter_mut().for_each(|multipliers| gram.solve(multipliers)));
        Ok((0..count * width).map(|index| by_component[index % width][index / width]).collect())
    }
}
