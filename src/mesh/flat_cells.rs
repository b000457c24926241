//! Slivers and stretched cells, and the groups of nodes that each ties stiffly together.

use itertools::Itertools;

use super::point::{Point, cross, distance, dot, sub};
use super::{Mesh, Order, Shape, classes, quadrature};

/// A cell whose longest edge is less than this many times its least height is sound. A cube's tetrahedra have 2.4.
const SOUND: f64 = 5.0;
/// An edge is short if it is less than this fraction of the longest.
const SHORT: f64 = 0.2;
/// Short edges account for a cell's flatness if the shortest is less than this many times its height.
const UPRIGHT: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Flatness {
    /// The longest edge over the least height.
    pub aspect: f32,
    /// Whether short edges make the cell flat. If not, it is a sliver.
    pub is_stretched: bool,
}

#[derive(Default)]
pub struct FlatCells {
    /// The aspect of each flat cell.
    pub aspects: Vec<f32>,
    /// For each group, its cell and the end of its nodes.
    groups: Vec<(Flatness, usize)>,
    nodes: Vec<u32>,
}

impl FlatCells {
    /// `mapped` gives a cell's corners in coordinates in which its material is isotropic. Stretched cells count only
    /// `with_stretched`.
    pub fn of(mesh: &Mesh, element: Order, with_stretched: bool, mapped: impl Fn(usize, &mut [Point])) -> Self {
        let (mut flat, mut known) = (Self::default(), Vec::<((Shape, u32), Vec<Vec<usize>>)>::new());
        for (cell, &shape) in mesh.shapes.iter().enumerate() {
            let (mut corners, mut squares) = ([[0.0; 3]; 8], [0.0; 12]);
            for (corner, &node) in corners.iter_mut().zip(mesh.cell_nodes(cell, Order::First)) {
                *corner = mesh.point(node);
            }
            mapped(cell, &mut corners[..shape.corner_count()]);
            let (mut count, mut least, mut most) = (0, f64::MAX, 0.0);
            for [a, b] in edges(shape) {
                let edge = sub(corners[a], corners[b]);
                let square = dot(edge, edge);
                (least, most) =
                    (if square < least { square } else { least }, if square > most { square } else { most });
                (squares[count], count) = (square, count + 1);
            }
            let height = squared_height(shape, &corners, most).unwrap_or(0.5 * least);
            if most < SOUND * SOUND * height {
                continue;
            }
            let short =
                squares[..count].iter().positions(|&it| it < SHORT * SHORT * most).map(|edge| 1 << edge).sum::<u32>();
            let is_stretched = short != 0 && least < UPRIGHT * UPRIGHT * height;
            if is_stretched && !with_stretched {
                continue;
            }
            let kind = (shape, if is_stretched { short } else { u32::MAX });
            let index = known.iter().position(|known| known.0 == kind).unwrap_or_else(|| {
                known.push((kind, local_groups(shape, element, kind.1)));
                known.len() - 1
            });
            let (aspect, nodes) = ((most / height).sqrt() as f32, mesh.cell_nodes(cell, element));
            flat.aspects.push(aspect);
            for group in &known[index].1 {
                flat.nodes.extend(group.iter().map(|&local| nodes[local]));
                flat.groups.push((Flatness { aspect, is_stretched }, flat.nodes.len()));
            }
        }
        flat
    }

    pub fn groups(&self) -> impl Iterator<Item = (Flatness, &[u32])> {
        let starts = [0].into_iter().chain(self.groups.iter().map(|group| group.1));
        starts.zip(&self.groups).map(|(start, &(flatness, end))| (flatness, &self.nodes[start..end]))
    }
}

#[inline(always)]
fn edges(shape: Shape) -> impl Iterator<Item = [usize; 2]> {
    shape.middle_nodes().iter().filter_map(|&ends| ends.try_into().ok())
}

/// The square of a simplex's least height. `most` is that of its longest edge.
#[inline(always)]
fn squared_height(shape: Shape, corners: &[Point], most: f64) -> Option<f64> {
    let from_first = |corner: usize| sub(corners[corner], corners[0]);
    let normal = cross(from_first(1), from_first(2));
    match shape {
        Shape::Triangle => Some(dot(normal, normal) / most),
        Shape::Tetrahedron => {
            let (second, third) = (cross(from_first(2), from_first(3)), cross(from_first(3), from_first(1)));
            let last = std::array::from_fn(|axis| normal[axis] + second[axis] + third[axis]);
            let largest = dot(normal, normal).max(dot(second, second)).max(dot(third, third)).max(dot(last, last));
            Some(dot(normal, from_first(3)).powi(2) / largest)
        }
        _ => None,
    }
}

/// The local nodes that would coincide if the edges with a bit in `short` had no length.
fn local_groups(shape: Shape, element: Order, short: u32) -> Vec<Vec<usize>> {
    let collapsed = edges(shape).enumerate().filter(|(edge, _)| short >> edge & 1 == 1).map(|edge| edge.1);
    let corners = classes(shape.corner_count(), collapsed);
    // Corners in general position, so that nodes coincide only where they must.
    let place = |class: usize| [2.0, 3.0, 5.0].map(|base: f64| (base.sqrt() * (class * class + 1) as f64).fract());
    let position = |at: &quadrature::QuadraturePoint| {
        let terms = corners.iter().zip(&at.basis(Order::First).values);
        terms.map(|(&class, &weight)| super::point::scale(place(class), weight)).fold([0.0; 3], super::point::add)
    };
    let points = quadrature::nodes(shape, element).iter().map(position).collect_vec();
    let first = |node: &usize| points.iter().position(|&other| distance(other, points[*node]) < 1e-9);
    let groups = (0..points.len()).into_group_map_by(first).into_values();
    groups.filter(|group| group.len() > 1).sorted().collect()
}
