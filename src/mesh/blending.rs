//! Bends a mesh of straight tetrahedra onto the true surfaces of a solid, by blending functions (Gordon and Hall).
//!
//! Each curved edge and facet has a polynomial of degree six, which misses a circle by about 1e-8 of its radius. It fades
//! to nothing at the other faces of the cells around it, so the map is continuous, and any refinement of the straight
//! mesh can be bent by it.

use itertools::{Itertools, iproduct};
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
    let factor = |share: f64, sixths: usize| -> f64 {
        (1..sixths).map(|k| (DEGREE as f64 * (share + rest) - k as f64) / (sixths - k) as f64).product::<f64>() * share
    };
    let term = |(node, &value): ([usize; N], &Point)| {
        point::scale(value, (0..N).map(|corner| factor(shares[corner], node[corner])).product())
    };
    inner_nodes().zip(kernel).map(term).fold([0.0; 3], point::add)
}

fn shifts<const N: usize>(kernels: &Kernels<N>, corners: &[(u32, f64)]) -> Point {
    let of = |chosen: [&(u32, f64); N]| Some(shift(kernels.get(&chosen.map(|it| it.0))?, chosen.map(|it| it.1)));
    corners.iter().array_combinations().filter_map(of).fold([0.0; 3], point::add)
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
        let miss = |blending: &Self, facet: usize, node: Sixths| {
            let shares = [0, 1, 2].map(|corner| (skin[facet][corner], node[corner] as f64 / DEGREE as f64));
            surface(facet, skin[facet], node).map_or([0.0; 3], |at| point::sub(at, blending.at(&shares)))
        };
        for (facet, [a, b]) in iproduct!(0..skin.len(), [[0, 1], [0, 2], [1, 2]]) {
            let ends = [skin[facet][a], skin[facet][b]];
            if !blending.edges.contains_key(&ends) {
                let [from, to] = ends.map(|end| blending.cells.point(end));
                let (chord, slack) = (point::unit(point::sub(to, from)), slack(from, to));
                let on_edge = |[first, second]: [usize; 2]| {
                    miss(
                        &blending,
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
            let of_edges = shifts(&blending.edges, &corners.map(|corner| (corner, 1.0 / 3.0)));
            let found = kernel(|node| miss(&blending, facet, node), |miss| in_plane(miss) && in_plane(of_edges));
            blending.facets.extend(found.map(|kernel| (corners, kernel)));
        }
        let is_bent = |cell: usize| {
            let corners = blending.cells.cell(cell).iter().copied().sorted();
            corners.clone().array_combinations().any(|ends| blending.edges.contains_key(&ends))
                || corners.array_combinations().any(|ends| blending.facets.contains_key(&ends))
        };
        Self { is_bent: (0..blending.cells.cell_count()).map(is_bent).collect(), ..blending }
    }

    /// The bent place of the point with these shares of some nodes, which are in rising order.
    fn at(&self, corners: &[(u32, f64)]) -> Point {
        let origin = self.cells.point(corners[0].0);
        let offsets =
            corners.iter().map(|&(node, share)| point::scale(point::sub(self.cells.point(node), origin), share));
        offsets.chain([shifts(&self.edges, corners), shifts(&self.facets, corners)]).fold(origin, point::add)
    }

    fn in_cell(&self, cell: usize, [x, y, z]: Point) -> Point {
        let (nodes, shares) = (self.cells.cell(cell), [1.0 - x - y - z, x, y, z]);
        let mut corners = [0, 1, 2, 3].map(|corner| (nodes[corner], shares[corner]));
        corners.sort_unstable_by_key(|corner| corner.0);
        self.at(&corners)
    }

    /// The bent place of a point of a straight cell.
    pub fn bent(&self, cell: usize, x: Point) -> Point {
        if self.is_bent[cell] { self.in_cell(cell, self.cells.cell_map(cell).locate(x)) } else { x }
    }

    /// Bends a refinement of the straight cells. `roots` has the straight cell that each of its cells lies in.
    pub fn bend(&self, mesh: &mut Mesh, roots: &[u32]) {
        let mut is_moved = vec![false; mesh.points.len()];
        for (cell, &root) in roots.iter().enumerate().filter(|it| self.is_bent[*it.1 as usize]) {
            for slot in mesh.starts[cell]..mesh.starts[cell + 1] {
                let node = mesh.nodes[slot as usize] as usize;
                if !std::mem::replace(&mut is_moved[node], true) {
                    mesh.points[node] = self.bent(root as usize, mesh.points[node]);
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
            let volume = 6.0 * self.cells.cell_map(cell).measure();
            Shape::Tetrahedron.nodes_of(Order::Third).iter().any(|&xi| {
                let here = self.in_cell(cell, xi);
                let [a, b, c] = [0, 1, 2].map(|axis| {
                    point::sub(self.in_cell(cell, std::array::from_fn(|i| xi[i] + STEP * f64::from(i == axis))), here)
                });
                point::dot(a, point::cross(b, c)) < LEAST_JACOBIAN * volume * STEP.powi(3)
            })
        };
        self.is_bent.iter().positions(|&is_bent| is_bent).filter(is_folded).collect()
    }

    /// Straightens the folded cells as far as they need, and returns how many there were.
    pub fn unfold(&mut self) -> usize {
        let mut all = Vec::new();
        for round in 0.. {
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
            let bent = blending.bent(0, point::between(point::between(p, q, a), r, b));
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
