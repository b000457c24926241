//! Makes a solid of tetrahedra by moving a 2D mesh along z.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::blending::{Blending, DEGREE};
use super::tetrahedra::{faces, tetrahedra};
use super::{Facet, Mesh, Order, Point, Shape, point};

/// The names that the sides of a 2D shape take, where the ends of the solid need theirs.
const RENAMED: [[&str; 2]; 2] = [["bottom", "front"], ["top", "back"]];

/// The solid with a layer of cells between each two `levels`. `on_curve` gives the point at a fraction of a facet of the
/// `plane`.
pub fn extrude(plane: &Mesh, levels: &[f64], on_curve: impl Fn(&Facet, f64) -> Point) -> Result<Blending, String> {
    let corners = plane.node_flags(Order::First).into_iter().positions(|is_corner| is_corner).collect_vec();
    let (count, top) = (corners.len() as u32, levels.len() as u32 - 1);
    let number = |node: u32| corners.binary_search(&(node as usize)).expect("it is a corner") as u32;
    let mut mesh = Mesh::new(3, Order::First);
    for &z in levels {
        mesh.points.extend(corners.iter().map(|&node| [plane.points[node][0], plane.points[node][1], z]));
    }
    for cell in 0..plane.cell_count() {
        let faces = faces(if plane.shapes[cell].is_simplex() { Shape::Prism } else { Shape::Hexahedron });
        let base = plane.cell_nodes(cell, Order::First).iter().map(|&node| number(node)).collect_vec();
        for level in 0..top {
            let nodes = [level, level + 1].map(|it| base.iter().map(move |node| node + it * count));
            let nodes = nodes.into_iter().flatten().collect_vec();
            for corners in tetrahedra(&faces, &nodes) {
                mesh.push_cell(Shape::Tetrahedron, corners.map(|corner| nodes[corner]));
            }
        }
    }
    let skin = mesh.orient().and_then(|()| mesh.find_skin());
    mesh.skin = skin.map_err(|flaw| format!("a cell of its extrusion {}; make the extrusion longer", flaw.problem))?;

    let rename = |name: &String| RENAMED.iter().find(|it| it[0] == name).map_or(name.clone(), |it| it[1].into());
    mesh.labels = plane.labels.iter().map(|names| names.iter().map(rename).collect()).collect();
    mesh.labels.extend(RENAMED.map(|[end, _]| vec![end.to_owned()]));
    let ends = |facet: &Facet| plane.facet_nodes(facet, Order::First).map(number).collect_vec();
    let rims: FxHashMap<Vec<u32>, &Facet> =
        plane.skin.iter().map(|it| (ends(it).into_iter().sorted().collect(), it)).collect();
    let mut below = Vec::new();
    for index in 0..mesh.skin.len() {
        let nodes = mesh.facet_nodes(&mesh.skin[index], Order::First).collect_vec();
        let rim = rims.get(&nodes.iter().map(|node| node % count).sorted().dedup().collect_vec()).copied();
        mesh.skin[index].label = rim.map_or(plane.labels.len() as u32 + u32::from(nodes[0] >= count), |rim| rim.label);
        below.push(rim.map(|rim| (rim, ends(rim)[1])));
    }
    Ok(Blending::new(mesh, |facet, corners, sixths| {
        let (rim, end) = below[facet]?;
        let mean =
            |of: &dyn Fn(u32) -> f64| (0..3).map(|i| of(corners[i]) * sixths[i] as f64).sum::<f64>() / DEGREE as f64;
        let [x, y, _] = on_curve(rim, mean(&|node| f64::from(node % count == end)));
        Some([x, y, mean(&|node| levels[(node / count) as usize])])
    }))
}

/// The levels from `low` to `high`, about `size` apart, with one at each of the `marks`, which are fractions of the way.
pub fn levels([low, high]: [f64; 2], size: f64, marks: Vec<f64>) -> Vec<f64> {
    let inner = marks.into_iter().filter(|mark| (1e-4..1.0 - 1e-4).contains(mark)).sorted_by(f64::total_cmp);
    let stops = inner.dedup_by(|a, b| b - a < 1e-4).map(|mark| low + mark * (high - low));
    let between = |(from, to): (f64, f64)| {
        let count = ((to - from) / size).round().max(1.0);
        (0..count as usize).map(move |layer| point::between([from; 3], [to; 3], layer as f64 / count)[0])
    };
    [low].into_iter().chain(stops).chain([high]).tuple_windows().flat_map(between).chain([high]).collect()
}
