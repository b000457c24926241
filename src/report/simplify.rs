//! Merges nearby vertices of a surface until it fits the page. Those that stay keep their places and their values.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::surface::{Patch, Surface};
use crate::mesh::{Bounds, Point, point};

impl Surface {
    /// This surface with at most `most` vertices. `shade` is the main field at each vertex, scaled to run from 0 to 1.
    /// Where that is steep, more vertices stay.
    pub fn simplified(&self, most: usize, shade: &[f64]) -> Self {
        let whole = Bounds::of(self.vertices.iter().map(|vertex| vertex.at));
        let (mut widths, start) = self.cell_widths(most);
        self.narrow_where_steep(&mut widths, shade);
        // Faces and edges come to one vertex each at the least, so very many small parts must merge with each other.
        self.search(most, start, |fineness| self.within_faces(fineness, &widths, whole.low))
            .or_else(|| self.search(most, start, |fineness| self.across_parts(fineness * whole.diagonal(), whole.low)))
            .expect("cells as wide as the model leave a few vertices")
    }

    fn search(&self, most: usize, mut fineness: f64, clusters: impl Fn(f64) -> Vec<u32>) -> Option<Self> {
        while fineness < 64.0 {
            let merged = self.merged(&clusters(fineness));
            // A closed surface has two triangles for each vertex.
            let size = merged.vertices.len().max(merged.triangles.len().div_ceil(2));
            if size <= most {
                return Some(merged);
            }
            fineness *= (1.05 * (size as f64 / most as f64).sqrt()).clamp(1.15, 2.0);
        }
        None
    }

    /// For each vertex, the width of its part's cells at a fineness of 1; and the fineness at which about `most` cells
    /// cover the surface. A part's share of them follows the root of its area, so that small parts keep some detail.
    fn cell_widths(&self, most: usize) -> (Vec<f64>, f64) {
        let area = |&triangle: &[u32; 3]| {
            let [a, b, c] = self.corners(triangle);
            point::norm(point::cross(point::sub(b, a), point::sub(c, a))) / 2.0
        };
        let of_patch = |patch: &Patch| self.triangles[patch.triangles.clone()].iter().map(area).sum::<f64>().sqrt();
        let sides = self.patches.iter().map(of_patch).collect_vec();
        let (total, mut widths) = (sides.iter().sum::<f64>(), vec![0.0; self.vertices.len()]);
        for (patch, side) in self.patches.iter().zip(sides) {
            let vertices = self.triangles[patch.triangles.clone()].as_flattened();
            vertices.iter().for_each(|&vertex| widths[vertex as usize] = (side * total).sqrt());
        }
        (widths, (most as f64).sqrt().recip())
    }

    /// Halves the cells up to four times, where the shade changes much faster than it would across the whole part.
    fn narrow_where_steep(&self, widths: &mut [f64], shade: &[f64]) {
        let mut slopes = vec![0.0; widths.len()];
        for [a, b] in self.edges().map(|edge| edge.map(|end| end as usize)) {
            let slope = (shade[a] - shade[b]).abs() / point::distance(self.vertices[a].at, self.vertices[b].at);
            (slopes[a], slopes[b]) = (slope.max(slopes[a]), slope.max(slopes[b]));
        }
        for (width, slope) in widths.iter_mut().zip(slopes) {
            *width /= (slope * *width / 4.0).log2().ceil().clamp(0.0, 4.0).exp2();
        }
    }

    fn edges(&self) -> impl Iterator<Item = [u32; 2]> {
        self.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]])
    }

    /// Clusters neighbouring vertices that share a cell and a face, so that thin walls and narrow slots survive.
    fn within_faces(&self, fineness: f64, widths: &[f64], origin: Point) -> Vec<u32> {
        let vertices = self.vertices.iter().zip(widths);
        let keys = vertices.map(|(vertex, width)| (cell(vertex.at, origin, fineness * width), width, vertex.facing));
        let (keys, mut clusters) = (keys.collect_vec(), UnionFind::new(self.vertices.len()));
        for [a, b] in self.edges() {
            if keys[a as usize] == keys[b as usize] {
                clusters.union(a, b);
            }
        }
        clusters.into_labeling()
    }

    fn across_parts(&self, width: f64, origin: Point) -> Vec<u32> {
        let mut firsts = FxHashMap::default();
        let vertices = self.vertices.iter().zip(0..);
        vertices.map(|(vertex, number)| *firsts.entry(cell(vertex.at, origin, width)).or_insert(number)).collect()
    }

    /// Each cluster becomes its vertex nearest to its middle. `clusters` names each by one of its vertices.
    fn merged(&self, clusters: &[u32]) -> Self {
        let mut bounds = vec![Bounds::EMPTY; clusters.len()];
        for (vertex, &cluster) in self.vertices.iter().zip(clusters) {
            bounds[cluster as usize] = bounds[cluster as usize].union(Bounds::around([vertex.at]));
        }
        let mut heads = clusters.to_vec();
        for (vertex, &cluster) in (0..).zip(clusters) {
            let offset = |of: u32| point::distance(self.vertices[of as usize].at, bounds[cluster as usize].centre());
            if offset(vertex) < offset(heads[cluster as usize]) {
                heads[cluster as usize] = vertex;
            }
        }
        let (mut merged, mut numbers) = (Self { dim: self.dim, ..Self::default() }, vec![None; clusters.len()]);
        for patch in &self.patches {
            let first = merged.triangles.len();
            let moved = self.triangles[patch.triangles.clone()].iter().map(|it| it.map(|it| clusters[it as usize]));
            for triangle in moved.filter(|[a, b, c]| a != b && b != c && c != a) {
                merged.triangles.push(triangle.map(|cluster| {
                    *numbers[cluster as usize].get_or_insert_with(|| {
                        merged.vertices.push(self.vertices[heads[cluster as usize] as usize]);
                        merged.vertices.len() as u32 - 1
                    })
                }));
            }
            merged.patches.push(Patch { subdomain: patch.subdomain, triangles: first..merged.triangles.len() });
        }
        merged
    }
}

fn cell(at: Point, origin: Point, width: f64) -> [i32; 3] {
    point::sub(at, origin).map(|offset| (offset / width) as i32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::{Mesh, Order, Shape};
    use crate::store::StoredPart;

    /// A box of `n` by `n` hexahedra in one layer.
    fn add_plate(surface: &mut Surface, low: Point, [width, thickness]: [f64; 2], n: u32) {
        let mut mesh = Mesh::new(3, Order::First);
        let offset = |(k, j, i): (u32, u32, u32)| {
            [width * f64::from(i) / f64::from(n), width * f64::from(j) / f64::from(n), thickness * f64::from(k)]
        };
        mesh.points = itertools::iproduct!(0..2, 0..=n, 0..=n).map(|index| point::add(low, offset(index))).collect();
        for first in (0..n).cartesian_product(0..n).map(|(j, i)| j * (n + 1) + i) {
            let square = [first, first + 1, first + n + 2, first + n + 1];
            mesh.push_cell(Shape::Hexahedron, [square, square.map(|node| node + (n + 1) * (n + 1))].concat());
        }
        mesh.skin = mesh.find_skin().unwrap();
        surface.add(&StoredPart { subdomain: surface.patches.len(), first_point: 0, mesh });
    }

    fn volume(surface: &Surface, patch: usize) -> f64 {
        let cones = surface.triangles[surface.patches[patch].triangles.clone()].iter().map(|&it| surface.corners(it));
        cones.map(|[a, b, c]| point::dot(a, point::cross(b, c)) / 6.0).sum()
    }

    #[test]
    fn a_foil_and_a_speck_keep_their_volumes() {
        let mut surface = Surface::default();
        add_plate(&mut surface, [0.0; 3], [1.0, 1e-4], 60);
        add_plate(&mut surface, [0.5, 0.5, 1e-4], [1e-2, 1e-2], 10);
        let simple = surface.simplified(400, &vec![0.0; surface.vertices.len()]);
        assert!((200..=400).contains(&simple.vertices.len()), "{}", simple.vertices.len());
        for (patch, wanted) in [1e-4, 1e-6].into_iter().enumerate() {
            assert!((volume(&simple, patch) / wanted - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_hot_spot_between_the_cells_stays() {
        let mut surface = Surface::default();
        add_plate(&mut surface, [0.0; 3], [1.0, 0.1], 60);
        let spot = [17.0 / 60.0, 43.0 / 60.0, 0.1];
        let shade = surface.vertices.iter().map(|vertex| f64::from(vertex.at == spot)).collect_vec();
        assert!(surface.simplified(800, &shade).vertices.iter().any(|vertex| vertex.at == spot));
    }

    #[test]
    fn more_parts_than_vertices_still_fit() {
        let mut surface = Surface::default();
        for (i, j) in (0..30).cartesian_product(0..30) {
            add_plate(&mut surface, [i.into(), j.into(), 0.0], [1.0, 1.0], 1);
        }
        let simple = surface.simplified(500, &vec![0.0; surface.vertices.len()]);
        assert!((30..=500).contains(&simple.vertices.len()) && simple.triangles.len() <= 1000);
    }
}
