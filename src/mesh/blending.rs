//! Bends a mesh of straight tetrahedra onto the true surfaces of a solid, by blending functions (Gordon and Hall).
//!
//! Each curved edge and facet has a polynomial of degree six, which misses a circle by about 1e-8 of its radius. It fades
//! to nothing at the other faces of the cells around it, so the map is continuous, and any refinement of the straight
//! mesh can be bent by it.

use arrayvec::ArrayVec;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::point::{self, Point};
use super::{Facet, Mesh, Order, Shape};

pub const DEGREE: usize = 6;
/// An edge or a facet is straight if it strays from its chord by less than this fraction of its size.
const STRAIGHT: f64 = 1e-9;
/// A cell is folded if bending leaves less than this share of its volume anywhere.
const LEAST_JACOBIAN: f64 = 0.05;

/// A node of a facet's polynomial, as its shares of the facet's corners in sixths.
pub type Sixths = [usize; 3];

/// The polynomial of an edge or a facet with `N` corners is the product of their barycentric coordinates and a kernel.
/// These are the kernel's values at the inner nodes.
type Kernels<const N: usize> = FxHashMap<[u32; N], Vec<Point>>;

pub struct Blending {
    /// The straight cells, of first order.
    pub cells: Mesh,
    /// The kernels by their corners, in rising order.
    edges: Kernels<2>,
    facets: Kernels<3>,
    is_bent: Vec<bool>,
}

fn inner_nodes<const N: usize>() -> impl Iterator<Item = [usize; N]> {
    let firsts = iproduct!(1..DEGREE, if N == 2 { 0..1 } else { 1..DEGREE }).filter(|(a, b)| a + b < DEGREE);
    firsts.map(|(a, b)| std::array::from_fn(|corner| if corner + 1 == N { DEGREE - a - b } else { [a, b][corner] }))
}

/// How far a kernel moves the point of a cell that has these `shares` of its corners.
fn shift<const N: usize>(kernel: &[Point], shares: [f64; N]) -> Point {
    let rest = (1.0 - shares.iter().sum::<f64>()) / N as f64;
    // For each corner, its factor of the Lagrange polynomials of the nodes that have so many sixths of it.
    let mut factors = [[0.0; DEGREE]; N];
    for (factors, share) in factors.iter_mut().zip(shares) {
        factors[1] = share;
        (1..DEGREE - 1)
            .for_each(|k| factors[k + 1] = factors[k] * (DEGREE as f64 * (share + rest) - k as f64) / k as f64);
    }
    let (mut sum, mut values) = ([0.0; 3], kernel.iter());
    for a in 1..DEGREE {
        for b in if N == 2 { 0..1 } else { 1..DEGREE - a } {
            let weight = factors[0][a] * if N == 2 { 1.0 } else { factors[1][b] } * factors[N - 1][DEGREE - a - b];
            sum =
                point::add(sum, point::scale(*values.next().expect("a kernel has a value at each inner node"), weight));
        }
    }
    sum
}

/// The kernels among some corners of a cell, each with the places of its own corners among those.
#[derive(Default)]
struct Bulges<'b> {
    edges: ArrayVec<([usize; 2], &'b [Point]), 6>,
    facets: ArrayVec<([usize; 3], &'b [Point]), 4>,
}

impl Bulges<'_> {
    fn shift(&self, shares: &[f64]) -> Point {
        let of_edges = self.edges.iter().map(|&([a, b], kernel)| shift(kernel, [shares[a], shares[b]]));
        let of_facets = self.facets.iter().map(|&([a, b, c], kernel)| shift(kernel, [shares[a], shares[b], shares[c]]));
        of_edges.chain(of_facets).fold([0.0; 3], point::add)
    }
}

fn among<'b, const N: usize>(
    kernels: &'b Kernels<N>,
    nodes: &[u32],
) -> impl Iterator<Item = ([usize; N], &'b [Point])> {
    let rising: ArrayVec<usize, 4> = (0..nodes.len()).sorted_unstable_by_key(|&place| nodes[place]).collect();
    rising
        .into_iter()
        .array_combinations()
        .filter_map(|places| Some((places, &kernels.get(&places.map(|it| nodes[it]))?[..])))
}

/// The kernel that moves each inner node by `miss`, unless all of them stay `within` the straight edge or facet.
fn kernel<const N: usize>(miss: impl Fn([usize; N]) -> Point, within: impl Fn(Point) -> bool) -> Option<Vec<Point>> {
    let misses = inner_nodes().map(|node| (node, miss(node))).collect_vec();
    let value = |&(node, miss): &([usize; N], Point)| {
        point::scale(miss, node.iter().map(|&sixths| DEGREE as f64 / sixths as f64).product())
    };
    (!misses.iter().all(|it| within(it.1))).then(|| misses.iter().map(value).collect())
}

impl Blending {
    /// `surface` gives a node of a facet of the skin, if the facet may be curved. It gets the facet's number, its corners,
    /// and the node's shares of those.
    pub fn new(cells: Mesh, surface: impl Fn(usize, [u32; 3], Sixths) -> Option<Point>) -> Self {
        let mut blending = Self { cells, edges: Kernels::default(), facets: Kernels::default(), is_bent: Vec::new() };
        let corners = |facet: &Facet| {
            blending.cells.facet_nodes(facet, Order::First).sorted().collect_array().expect("a triangle")
        };
        let skin: Vec<[u32; 3]> = blending.cells.skin.iter().map(corners).collect();
        let miss = |blending: &Self, bulges: &Bulges, facet: usize, node: Sixths| {
            let known = || blending.at(&skin[facet], bulges, &node.map(|sixths| sixths as f64 / DEGREE as f64));
            surface(facet, skin[facet], node).map_or([0.0; 3], |at| point::sub(at, known()))
        };
        for (facet, [a, b]) in iproduct!(0..skin.len(), [[0, 1], [0, 2], [1, 2]]) {
            let ends = [skin[facet][a], skin[facet][b]];
            if !blending.edges.contains_key(&ends) {
                let [from, to] = ends.map(|end| blending.cells.point(end));
                let (chord, slack) = (point::unit(point::sub(to, from)), slack(from, to));
                let on_edge = |[first, second]: [usize; 2]| {
                    miss(
                        &blending,
                        &Bulges::default(),
                        facet,
                        std::array::from_fn(|i| first * usize::from(i == a) + second * usize::from(i == b)),
                    )
                };
                let found = kernel(on_edge, |miss| point::norm(point::cross(miss, chord)) <= slack);
                blending.edges.extend(found.map(|kernel| (ends, kernel)));
            }
        }
        for (facet, &corners) in skin.iter().enumerate() {
            let [a, b, c] = corners.map(|corner| blending.cells.point(corner));
            let normal = point::unit(point::cross(point::sub(b, a), point::sub(c, a)));
            let in_plane = |miss: Point| point::dot(miss, normal).abs() <= slack(a, b);
            let found = {
                let bulges = blending.bulges(&corners);
                let of_edges = bulges.shift(&[1.0 / 3.0; 3]);
                kernel(|node| miss(&blending, &bulges, facet, node), |miss| in_plane(miss) && in_plane(of_edges))
            };
            blending.facets.extend(found.map(|kernel| (corners, kernel)));
        }
        let is_bent = |cell: usize| {
            let bulges = blending.bulges(blending.cells.cell(cell));
            !(bulges.edges.is_empty() && bulges.facets.is_empty())
        };
        Self { is_bent: (0..blending.cells.cell_count()).map(is_bent).collect(), ..blending }
    }

    fn bulges(&self, nodes: &[u32]) -> Bulges<'_> {
        Bulges { edges: among(&self.edges, nodes).collect(), facets: among(&self.facets, nodes).collect() }
    }

    /// The bent place of the point with these shares of some nodes.
    fn at(&self, nodes: &[u32], bulges: &Bulges, shares: &[f64]) -> Point {
        let origin = self.cells.point(nodes[0]);
        let offset = |(&node, &share): (&u32, &f64)| point::scale(point::sub(self.cells.point(node), origin), share);
        point::add(origin, nodes.iter().zip(shares).map(offset).fold(bulges.shift(shares), point::add))
    }

    /// The map from a cell's reference coordinates to the bent places.
    fn map_of(&self, cell: usize) -> impl Fn(Point) -> Point {
        let (nodes, bulges) = (self.cells.cell(cell), self.bulges(self.cells.cell(cell)));
        move |[x, y, z]| self.at(nodes, &bulges, &[1.0 - x - y - z, x, y, z])
    }

    /// The map from the points of a straight cell to their bent places.
    pub fn bending(&self, cell: usize) -> impl Fn(Point) -> Point {
        let (straight, bent) = (self.cells.cell_map(cell), self.map_of(cell));
        move |x| bent(straight.locate(x))
    }

    /// Bends a refinement of the straight cells. `roots` has the straight cell that each of its cells lies in.
    pub fn bend(&self, mesh: &mut Mesh, roots: &[u32]) {
        let mut is_moved = vec![false; mesh.points.len()];
        for (cell, &root) in roots.iter().enumerate().filter(|it| self.is_bent[*it.1 as usize]) {
            let bent = self.bending(root as usize);
            for slot in mesh.starts[cell]..mesh.starts[cell + 1] {
                let node = mesh.nodes[slot as usize] as usize;
                if !std::mem::replace(&mut is_moved[node], true) {
                    mesh.points[node] = bent(mesh.points[node]);
                }
            }
        }
    }

    pub fn is_bent(&self, cell: usize) -> bool {
        self.is_bent[cell]
    }

    /// The cells that bending folds over, or nearly so.
    pub fn folded(&self) -> Vec<usize> {
        const STEP: f64 = 1e-5;
        let is_folded = |&cell: &usize| {
            let (volume, bent) = (6.0 * self.cells.cell_map(cell).measure(), self.map_of(cell));
            Shape::Tetrahedron.nodes_of(Order::Third).iter().any(|&xi| {
                let here = bent(xi);
                let [a, b, c] = [0, 1, 2]
                    .map(|axis| point::sub(bent(std::array::from_fn(|i| xi[i] + STEP * f64::from(i == axis))), here));
                point::dot(a, point::cross(b, c)) < LEAST_JACOBIAN * volume * STEP.powi(3)
            })
        };
        (0..self.is_bent.len())
            .into_par_iter()
            .with_min_len(256)
            .filter(|&cell| self.is_bent[cell])
            .filter(is_folded)
            .collect()
    }

    /// Straightens the folded cells as far as they need, and returns how many there were.
    pub fn unfold(&mut self) -> usize {
        let mut all = Vec::new();
        // A straight cell may fail the test by round-off, so the rounds must end by themselves.
        for round in 0..64 {
            let (folded, kept) = (self.folded(), if round < 8 { 0.75 } else { 0.0 });
            if folded.is_empty() {
                break;
            }
            let corners = folded.iter().map(|&cell| self.cells.cell(cell).iter().copied().sorted()).collect_vec();
            fn shrink<const N: usize>(all: &mut Kernels<N>, cells: &[std::vec::IntoIter<u32>], kept: f64) {
                for ends in cells.iter().flat_map(|corners| corners.clone().array_combinations()).unique() {
                    all.get_mut(&ends).into_iter().flatten().for_each(|value| *value = point::scale(*value, kept));
                }
            }
            shrink(&mut self.edges, &corners, kept);
            shrink(&mut self.facets, &corners, kept);
            all.extend(folded);
        }
        all.into_iter().unique().count()
    }
}

/// How far a point may lie off an edge between these ends, or off a facet with that edge, and still count as on it.
fn slack(from: Point, to: Point) -> f64 {
    STRAIGHT * point::distance(from, to) + 1e-14 * point::norm(from)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One tetrahedron with its apex in the centre of the unit sphere, and its base on that sphere.
    fn wedge(apex: Point) -> Blending {
        let mut cells = Mesh::new(3, Order::First);
        cells.points =
            vec![apex, point::unit([1.0, 0.0, 4.0]), point::unit([0.0, 1.0, 4.0]), point::unit([-1.0, -1.0, 4.0])];
        cells.push_cell(Shape::Tetrahedron, 0..4);
        cells.orient().unwrap();
        cells.skin = cells.find_skin().unwrap();
        let points = cells.points.clone();
        Blending::new(cells, |_, corners, sixths| {
            let shares = (0..3).map(|i| point::scale(points[corners[i] as usize], sixths[i] as f64));
            (corners == [1, 2, 3]).then(|| point::unit(shares.fold([0.0; 3], point::add)))
        })
    }

    #[test]
    fn a_curved_facet_follows_its_sphere_between_the_nodes() {
        let blending = wedge([0.0; 3]);
        for (a, b) in iproduct!([0.0, 0.07, 0.41], [0.03, 0.29, 0.55]) {
            let [p, q, r] = [1, 2, 3].map(|node| blending.cells.point(node));
            let bent = blending.bending(0)(point::between(point::between(p, q, a), r, b));
            assert!((point::norm(bent) - 1.0).abs() < 1e-6, "{bent:?}");
        }
        assert!(blending.folded().is_empty());
    }

    #[test]
    fn a_cell_that_its_facet_bulges_through_is_straightened() {
        let mut blending = wedge([0.0, 0.0, 1.01]);
        assert_eq!(blending.folded(), [0]);
        assert_eq!((blending.unfold(), blending.folded().len()), (1, 0));
    }
}
