//! Bonded pieces make a body, and sliding joints tie bodies into a cluster. Finds each cluster's free rigid-body
//! motions.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis, aview1, s};
use ndarray_linalg::{Eigh, UPLO};

use crate::mesh::Coordinates;
use crate::mesh::point::{self, Point};
use crate::physics::elasticity::{Freedom, Slide, rigid_motions};
use crate::protocol::PieceId;

struct Body {
    pieces: Vec<usize>,
    centre: Point,
    /// The rigid-body motions about the centre that the body's own supports leave free, a column each.
    free: Array2<f64>,
}

/// The matrix that turns a rigid-body motion about `from` into the same motion about `to`.
fn shift(from: Point, to: Point) -> Array2<f64> {
    let mut matrix = Array2::eye(6);
    for axis in 0..3 {
        let direction = std::array::from_fn(|i| f64::from(i == axis));
        matrix.row_mut(axis).assign(&aview1(&rigid_motions(point::sub(to, from), direction)));
    }
    matrix
}

fn eigen(matrix: &Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    if matrix.is_empty() {
        (Array1::zeros(0), matrix.clone())
    } else {
        matrix.eigh(UPLO::Lower).expect("the matrix is finite and symmetric")
    }
}

/// The combinations of the columns of `basis` on which the quadratic form `products` is at most their `floor`.
fn null_space(basis: &Array2<f64>, products: &Array2<f64>, floor: impl Fn(ArrayView1<f64>) -> f64) -> Array2<f64> {
    let (values, vectors) = eigen(&basis.t().dot(products).dot(basis));
    let combinations = basis.dot(&vectors);
    let null = (0..values.len()).filter(|&index| values[index] <= floor(combinations.column(index))).collect_vec();
    combinations.select(Axis(1), &null)
}

/// The connected components of a graph with `count` vertices.
fn components(count: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut sets = petgraph::unionfind::UnionFind::new(count);
    edges.into_iter().for_each(|(a, b)| _ = sets.union(a, b));
    let by_root = sets.into_labeling().into_iter().zip(0..).into_group_map();
    by_root.into_values().sorted().collect()
}

impl Body {
    fn new(space: Coordinates, pieces: Vec<usize>, freedoms: &[&Freedom]) -> Self {
        let about = |centre: Point, matrix: fn(&Freedom) -> &Array2<f64>| {
            let moved = |&piece: &usize| {
                let shift = shift(centre, freedoms[piece].origin);
                shift.t().dot(matrix(freedoms[piece])).dot(&shift)
            };
            pieces.iter().map(moved).fold(Array2::zeros((6, 6)), |sum, part| sum + part)
        };
        let (origin, mass) = (freedoms[pieces[0]].origin, about(freedoms[pieces[0]].origin, |freedom| &freedom.mass));
        let centre = point::add(origin, point::scale([mass[(1, 5)], mass[(2, 3)], mass[(0, 4)]], 1.0 / mass[(0, 0)]));
        let radius = (about(centre, |freedom| &freedom.mass).diag().slice(s![3..]).sum() / mass[(0, 0)]).sqrt();
        let possible: &[usize] = match space {
            Coordinates { dim: 3, .. } => &[0, 1, 2, 3, 4, 5],
            Coordinates { is_axisymmetric: true, .. } => &[1],
            _ => &[0, 1, 5],
        };
        let units = Array2::from_diag(&aview1(&[1.0, 1.0, 1.0, 1.0 / radius, 1.0 / radius, 1.0 / radius]))
            .select(Axis(1), possible);
        let held = about(centre, |freedom| &freedom.held);
        Self { free: null_space(&units, &held, |_| 1e-13 * held.diag().slice(s![..3]).sum()), pieces, centre }
    }
}

/// A sliding joint, as one of its pieces sees it.
struct Joint<'a> {
    piece: usize,
    /// The body across the joint, unless that body is constrained there.
    across: Option<usize>,
    products: &'a Slide,
}

struct Assembly<'a> {
    freedoms: &'a [&'a Freedom],
    bodies: Vec<Body>,
    /// The index of each piece's body.
    body_of: Vec<usize>,
    slides: Vec<Joint<'a>>,
}

/// For each cluster that can move, its pieces, each with the free motions in terms of its own rigid-body motions, a
/// column each. The free motions are orthonormal over the cluster's volume.
pub fn free_clusters(space: Coordinates, freedoms: &[&Freedom]) -> Vec<Vec<(usize, Array2<f64>)>> {
    let assembly = Assembly::new(space, freedoms);
    let ties = assembly.slides.iter().filter_map(|slide| Some((assembly.body_of[slide.piece], slide.across?)));
    components(assembly.bodies.len(), ties).iter().filter_map(|members| assembly.free_motions(members)).collect()
}

fn indices(freedoms: &[&Freedom]) -> BTreeMap<PieceId, usize> {
    freedoms.iter().map(|freedom| freedom.piece).zip(0..).collect()
}

/// The sets of these pieces that bonds among them join.
pub fn bonded_sets(freedoms: &[&Freedom]) -> Vec<Vec<usize>> {
    let index = indices(freedoms);
    let bonds = freedoms.iter().enumerate().flat_map(|(piece, it)| it.bonded.iter().map(move |other| (piece, other)));
    components(freedoms.len(), bonds.filter_map(|(piece, other)| Some((piece, *index.get(other)?))))
}

impl<'a> Assembly<'a> {
    fn new(space: Coordinates, freedoms: &'a [&'a Freedom]) -> Self {
        let index = indices(freedoms);
        let bodies = bonded_sets(freedoms).into_iter().map(|pieces| Body::new(space, pieces, freedoms)).collect_vec();
        let mut body_of = vec![0; freedoms.len()];
        for (body, own) in bodies.iter().enumerate() {
            own.pieces.iter().for_each(|&piece| body_of[piece] = body);
        }
        let mut slides = Vec::new();
        for (piece, freedom) in freedoms.iter().enumerate() {
            for (across, products) in &freedom.sliding {
                slides.push(Joint { piece, across: across.map(|other| body_of[index[&other]]), products });
            }
        }
        Self { freedoms, bodies, body_of, slides }
    }

    /// A body's motion about a point, for each of the free motions of all the cluster's `members`.
    fn motion(&self, members: &[usize], body: usize, about: Point) -> Array2<f64> {
        let width = |members: &[usize]| members.iter().map(|&member| self.bodies[member].free.ncols()).sum::<usize>();
        let (own, start) = (&self.bodies[body], width(&members[..members.partition_point(|&member| member < body)]));
        let mut matrix = Array2::zeros((6, width(members)));
        matrix.slice_mut(s![.., start..start + own.free.ncols()]).assign(&shift(own.centre, about).dot(&own.free));
        matrix
    }

    fn free_motions(&self, members: &[usize]) -> Option<Vec<(usize, Array2<f64>)>> {
        let of_piece = |piece: usize| self.motion(members, self.body_of[piece], self.freedoms[piece].origin);
        let pieces = members.iter().flat_map(|&body| &self.bodies[body].pieces).copied().collect_vec();
        let count = of_piece(pieces[0]).ncols();
        let [mut flat, mut curved, mut noise] = [(); 3].map(|()| Array2::zeros((count, count)));
        let mut area = 0.0;
        for slide in self.slides.iter().filter(|slide| members.binary_search(&self.body_of[slide.piece]).is_ok()) {
            let across = slide.across.map(|body| self.motion(members, body, self.freedoms[slide.piece].origin));
            let (slip, products) =
                (across.into_iter().fold(of_piece(slide.piece), |own, other| own - other), slide.products);
            for (sum, products) in
                [(&mut flat, &products.flat), (&mut curved, &products.curved), (&mut noise, &products.noise)]
            {
                *sum += &slip.t().dot(products).dot(&slip);
            }
            area += (&products.flat + &products.curved).diag().slice(s![..3]).sum();
        }
        let free = null_space(&Array2::eye(count), &flat, |_| 1e-12 * area);
        let free = null_space(&free, &curved, |motion| 1e-12 * area + motion.dot(&noise).dot(&motion));
        if free.ncols() == 0 {
            return None;
        }

        let raw = pieces.into_iter().map(|piece| (piece, of_piece(piece).dot(&free))).collect_vec();
        let masses = raw.iter().map(|(piece, motions)| motions.t().dot(&self.freedoms[*piece].mass).dot(motions));
        let (values, vectors) = eigen(&masses.reduce(|sum, part| sum + part)?);
        let normalising = &vectors / &values.mapv(f64::sqrt);
        Some(raw.into_iter().map(|(piece, motions)| (piece, motions.dot(&normalising))).collect())
    }
}
