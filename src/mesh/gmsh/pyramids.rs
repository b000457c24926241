//! Cuts all cells of a file that has pyramids into tetrahedra, and its quadrangles into triangles to match.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Block, Kind};
use crate::mesh::tetrahedra::{PYRAMID, faces, tetrahedra, triangles};
use crate::mesh::{Order, Point, Shape, point};

/// The corners that each middle node of Gmsh's pyramid lies between.
const PYRAMID_MIDDLES: &[&[usize]] =
    &[&[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 4], &[2, 3], &[2, 4], &[3, 4], &[0, 1, 2, 3]];

pub fn cut_all(blocks: &mut [Block], points: &mut Vec<Point>) {
    let mut centres = FxHashMap::default();
    for block in blocks.iter_mut().filter(|block| block.kind.is_pyramid() || !block.kind.shape.is_simplex()) {
        let (kind, old) = (block.kind, block.kind.shape);
        let (sides, middles) =
            if kind.is_pyramid() { (PYRAMID.to_vec(), PYRAMID_MIDDLES) } else { (faces(old), old.middle_nodes()) };
        let shape = if kind.dim() == 3 { Shape::Tetrahedron } else { Shape::Triangle };
        let (mut tags, mut all_nodes) = (Vec::new(), Vec::new());
        for (&tag, nodes) in block.tags.iter().zip(block.nodes.chunks(kind.node_count)) {
            let simplices = match kind.dim() {
                3 => tetrahedra(&sides, nodes).iter().map(|it| it.to_vec()).collect_vec(),
                _ => triangles(&[0, 1, 2, 3], nodes).map(Vec::from).collect(),
            };
            for corners in simplices {
                tags.push(tag);
                all_nodes.extend(corners.iter().map(|&corner| nodes[corner]));
                for ends in shape.middle_nodes().iter().filter(|_| kind.order() == Order::Second) {
                    let [a, b] = [0, 1].map(|end| corners[ends[end]]);
                    // Edges come before faces, and faces before the cell itself.
                    let middle =
                        middles.iter().position(|it| it.contains(&a) && it.contains(&b)).expect("a cell is convex");
                    let centre = || {
                        points.push(centre_of(middles, middle, nodes, points));
                        points.len() as u32 - 1
                    };
                    let key = [nodes[a].min(nodes[b]), nodes[a].max(nodes[b])];
                    let given = nodes.get(kind.corner_count() + middle).copied();
                    all_nodes.push(given.unwrap_or_else(|| *centres.entry(key).or_insert_with(centre)));
                }
            }
        }
        (block.kind, block.tags, block.nodes) =
            (Kind { shape, node_count: shape.node_count(kind.order()) }, tags, all_nodes);
    }
}

/// The middle node of a face or a cell that an incomplete element lacks, from the serendipity map.
fn centre_of(middles: &[&[usize]], middle: usize, nodes: &[u32], points: &[Point]) -> Point {
    let corners = middles[middle];
    let first = middles.iter().copied().flatten().max().map_or(0, |last| last + 1);
    let mean = |corners: &[usize]| point::mean(corners.iter().map(|&corner| points[nodes[corner] as usize]));
    let edges = middles.iter().zip(&nodes[first..]).filter(|(ends, _)| ends.iter().all(|end| corners.contains(end)));
    let bulge = edges.map(|(ends, &node)| point::sub(points[node as usize], mean(ends))).fold([0.0; 3], point::add);
    point::add(mean(corners), point::scale(bulge, 2.0 / corners.len() as f64))
}
