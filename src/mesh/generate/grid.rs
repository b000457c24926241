//! Tensor grids on rectangles and boxes. Each block is cut into the simplices around its main diagonal, or left whole.

use itertools::{Itertools, iproduct};

use super::Request;
use super::spacing::{self, SAME_MARK};
use crate::mesh::figure::Resolution;
use crate::mesh::point::{self, Point};
use crate::mesh::{Bounds, Facet, Mesh, Order, Sag, Shape};

/// The corners of each simplex, positively oriented. Bit `i` of a corner is its coordinate along axis `i`.
const TRIANGLES: &[&[usize]] = &[&[0, 1, 3], &[0, 3, 2]];
const TETRAHEDRA: &[&[usize]] =
    &[&[0, 1, 3, 7], &[0, 5, 1, 7], &[0, 3, 2, 7], &[0, 2, 6, 7], &[0, 4, 5, 7], &[0, 6, 4, 7]];

/// The cells that make up a block.
type Cells = (Shape, &'static [&'static [usize]]);

fn cells(dim: usize, is_cut: bool) -> Cells {
    match (dim, is_cut) {
        (2, true) => (Shape::Triangle, TRIANGLES),
        (2, false) => (Shape::Quadrangle, &[&[0, 1, 3, 2]]),
        (_, true) => (Shape::Tetrahedron, TETRAHEDRA),
        (_, false) => (Shape::Hexahedron, &[&[0, 1, 3, 2, 4, 5, 7, 6]]),
    }
}

pub fn simplices_per_block(dim: usize) -> f64 {
    cells(dim, true).1.len() as f64
}

/// The names of the low and the high side along each axis.
pub fn side_names(dim: usize) -> &'static [&'static str] {
    if dim == 2 { &["left", "right", "bottom", "top"] } else { &["left", "right", "front", "back", "bottom", "top"] }
}

pub fn check(block: Bounds, dim: usize) -> Result<(), String> {
    let is_sound = |axis: usize| block.extent()[axis] > 0.0 && block.extent()[axis].is_finite();
    (0..dim).find(|&axis| !is_sound(axis)).map_or(Ok(()), |axis| {
        Err(format!(
            "it has no {}: {} runs from {} to {}; give two opposite corners, the lower first",
            if dim == 2 { "area" } else { "volume" },
            ["x", "y", "z"][axis],
            point::rounded(block.low[axis]),
            point::rounded(block.high[axis])
        ))
    })
}

/// The number of intervals on a share of a side, whose whole length is in model coordinates.
pub fn intervals(resolution: Resolution, axis: usize, length: f64, share: f64) -> f64 {
    match resolution {
        Resolution::Size(size) => spacing::intervals(length * share, size),
        // The bias keeps round-off in a mark from deciding a half.
        Resolution::Cells(counts) | Resolution::AboutCells(counts) => {
            (counts[axis] as f64 * share + 1e-6).round().max(1.0)
        }
    }
}

pub fn mesh(block: Bounds, dim: usize, request: &Request) -> Result<Mesh, String> {
    Ok(on_lines(&lines(block, dim, request)?, dim, request.order, request.is_cut))
}

/// The coordinates of the nodes along each axis.
pub fn lines(block: Bounds, dim: usize, request: &Request) -> Result<[Vec<f64>; 3], String> {
    check(block, dim)?;
    let spans = (0..dim).map(|axis| spans(block, dim, axis, request)).collect_vec();
    let blocks: f64 = spans.iter().map(|spans| spans.iter().map(|span| span.intervals).sum::<f64>()).product();
    request.check_count(blocks * simplices_per_block(dim), dim)?;

    // At second order, every point of the grid that is twice as fine is a node.
    let order = request.order as usize;
    Ok(std::array::from_fn(|axis| {
        let divide =
            |span: &Span| spacing::divide(span.from, span.to, (span.intervals as usize * order) << request.refinements);
        let beyond_first = spans.get(axis).into_iter().flatten().flat_map(|span| divide(span).skip(1));
        [block.low[axis]].into_iter().chain(beyond_first).collect()
    }))
}

pub fn on_lines(lines: &[Vec<f64>; 3], dim: usize, order: Order, is_cut: bool) -> Mesh {
    let mut mesh = Mesh::new(dim, order);
    mesh.points.reserve(lines.iter().map(Vec::len).product());
    for (&z, &y) in iproduct!(&lines[2], &lines[1]) {
        mesh.points.extend(lines[0].iter().map(|&x| [x, y, z]));
    }
    let counts = lines.each_ref().map(|line| (line.len() - 1).div_ceil(order as usize).max(1));
    let cells = cells(dim, is_cut);
    add_cells(&mut mesh, cells, counts, [1, lines[0].len(), lines[0].len() * lines[1].len()]);
    add_skin(&mut mesh, cells, counts);
    mesh
}

/// A stretch of an axis between two marks.
struct Span {
    from: f64,
    to: f64,
    intervals: f64,
}

fn spans(block: Bounds, dim: usize, axis: usize, request: &Request) -> Vec<Span> {
    let (low, high) = (block.low[axis], block.high[axis]);
    let coordinate = |t: f64| if t == 1.0 { high } else { low + (high - low) * t };
    let map = request.transform.mapping();
    let edges = (0..1 << dim).filter(|corner| corner >> axis & 1 == 0).map(|corner: usize| {
        let start: Point = std::array::from_fn(|i| [block.low, block.high][corner >> i & 1][i]);
        let map = &map;
        move |t: f64| map(std::array::from_fn(|i| if i == axis { coordinate(t) } else { start[i] }))
    });
    let marks = match request.resolution {
        Resolution::Cells(_) => Vec::new(),
        _ if dim == 2 => edges.flat_map(|edge| request.marks.breaks(&edge)).collect(),
        _ => edges.map(|edge| request.marks.crossings(&edge)).reduce(common).unwrap_or_default(),
    };
    let length = (high - low) * request.transform.scale;
    let span = |(from, to): (f64, f64)| Span {
        from: coordinate(from),
        to: coordinate(to),
        intervals: intervals(request.resolution, axis, length, to - from),
    };
    spacing::stops(marks, spacing::same_mark(high - low, block.diagonal()))
        .into_iter()
        .tuple_windows()
        .map(span)
        .collect()
}

fn common(mut marks: Vec<f64>, others: Vec<f64>) -> Vec<f64> {
    marks.retain(|mark| others.iter().any(|other| (mark - other).abs() <= SAME_MARK));
    marks
}

/// `strides` are the steps in node number between neighbouring points along each axis.
fn add_cells(mesh: &mut Mesh, (shape, simplices): Cells, counts: [usize; 3], strides: [usize; 3]) {
    let (order, node_count) = (mesh.order as usize, shape.node_count(mesh.order));
    let offset = |corner: usize| (0..3).map(|axis| (corner >> axis & 1) * strides[axis]).sum::<usize>();
    let block_nodes = simplices.iter().flat_map(|&corners| {
        let middles = shape.middle_nodes().iter().map(|ends| ends.iter().map(|&end| offset(corners[end])).sum());
        corners.iter().map(|&corner| order * offset(corner)).chain(middles).take(node_count)
    });
    let block_nodes = block_nodes.collect_vec();
    let row = iproduct!(0..counts[0], &block_nodes).map(|(i, node)| (order * i + node) as u32).collect_vec();

    let cells = counts.iter().product::<usize>() * simplices.len();
    mesh.shapes = vec![shape; cells];
    mesh.starts = (0..cells + 1).map(|cell| (cell * node_count) as u32).collect();
    mesh.nodes.reserve(cells * node_count);
    for (k, j) in iproduct!(0..counts[2], 0..counts[1]) {
        let first = (order * (j * strides[1] + k * strides[2])) as u32;
        mesh.nodes.extend(row.iter().map(|node| first + node));
    }
}

fn add_skin(mesh: &mut Mesh, (shape, simplices): Cells, counts: [usize; 3]) {
    for ((axis, end), name) in iproduct!(0..mesh.dim, 0..2).zip(side_names(mesh.dim)) {
        let label = mesh.labels.len() as u32;
        mesh.labels.push(vec![name.to_string()]);
        let outer_sides = iproduct!(0..simplices.len(), 0..shape.sides().len()).filter(|&(simplex, side)| {
            shape.sides()[side].nodes(Order::First).iter().all(|&corner| simplices[simplex][corner] >> axis & 1 == end)
        });
        let mut ranges = counts.map(|count| 0..count);
        ranges[axis] = if end == 0 { 0..1 } else { counts[axis] - 1..counts[axis] };
        let [is, js, ks] = ranges;
        mesh.skin.extend(iproduct!(ks, js, is, outer_sides.collect_vec()).map(|(k, j, i, (simplex, side))| Facet {
            cell: (((k * counts[1] + j) * counts[0] + i) * simplices.len() + simplex) as u32,
            side: side as u8,
            label,
            sag: Sag::default(),
        }));
    }
}
