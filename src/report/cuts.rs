//! Plane cuts through the cells of a 3D model. They are made here because the cells would not fit in the page.

use arrayvec::ArrayVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::surface::{Patch, Surface, Vertex};
use crate::fault::Result;
use crate::mesh::{Bounds, Mesh, Order, Point, point};
use crate::store::Stored;

/// Where the even planes lie, in sixteenths of the model. The later ones give way first.
const SIXTEENTHS: [u8; 15] = [8, 4, 12, 2, 14, 6, 10, 7, 9, 5, 11, 3, 13, 1, 15];
/// So many of those rank before the planes for thin parts.
const FIRST_EVEN: usize = 3;
/// The most planes along an axis for parts that the even ones miss.
const MAX_FOR_PARTS: usize = 8;
/// The cells that all planes may cut together, which bounds the time and the memory for a large, flat mesh.
const MAX_CUT_CELLS: usize = 1_500_000;
/// Positions that differ by less than this share of the model's extent are the same.
const SAME: f64 = 1e-7;

#[derive(Clone, Copy, Serialize)]
pub struct Plane {
    axis: usize,
    at: f64,
}

/// The planes, from the most telling to the least: through the peak of the `main` field, evenly spread, and through
/// the middle of thin parts. A 2D model has none.
pub fn planes(stored: &Stored, outside: &Surface, main: Option<&Vec<f64>>) -> Result<Vec<Plane>> {
    if outside.dim < 3 {
        return Ok(Vec::new());
    }
    let peak = main.map(|field| peak(stored, field)).transpose()?.flatten();
    let corners = |patch: &Patch| outside.triangles[patch.triangles.clone()].iter().flat_map(|&it| outside.corners(it));
    let parts = outside.patches.iter().map(|patch| Bounds::of(corners(patch))).collect_vec();
    let (whole, mut ranked) = (outside.bounds(), Vec::new());
    for axis in 0..3 {
        let spans = parts.iter().map(|part| [part.low[axis], part.high[axis]]).collect_vec();
        let places = positions([whole.low[axis], whole.high[axis]], &spans, peak.map(|peak| peak[axis]));
        ranked.extend(places.into_iter().map(|at| Plane { axis, at }).enumerate());
    }
    affordable(stored, ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, plane)| plane).collect())
}

/// The first plane along each axis, and of the others those that keep the work within bounds.
fn affordable(stored: &Stored, planes: Vec<Plane>) -> Result<Vec<Plane>> {
    let mut counts = vec![0; planes.len()];
    for part in stored.parts()? {
        let mesh = part?.mesh;
        let children = if mesh.order == Order::First { 1 } else { 4 };
        for Bounds { low, high } in (0..mesh.cell_count()).map(|cell| cell_bounds(&mesh, cell)) {
            for (&Plane { axis, at }, count) in planes.iter().zip(&mut counts) {
                *count += children * usize::from(low[axis] < at && at <= high[axis]);
            }
        }
    }
    let (mut left, mut is_first) = (MAX_CUT_CELLS, [true; 3]);
    let is_kept = |&(plane, count): &(Plane, usize)| {
        let fits = count <= left;
        left -= if fits { count } else { 0 };
        std::mem::take(&mut is_first[plane.axis]) || fits
    };
    Ok(planes.into_iter().zip(counts).filter(is_kept).map(|(plane, _)| plane).collect())
}

fn cell_bounds(mesh: &Mesh, cell: usize) -> Bounds {
    Bounds::of(mesh.cell(cell).iter().map(|&node| mesh.point(node)))
}

fn peak(stored: &Stored, field: &[f64]) -> Result<Option<Point>> {
    let mut highest = (f64::NEG_INFINITY, None);
    for part in stored.parts()? {
        let part = part?;
        for (&value, at) in field.iter().skip(part.first_point).zip(part.mesh.points) {
            highest = if value > highest.0 { (value, Some(at)) } else { highest };
        }
    }
    Ok(highest.1)
}

fn positions([low, high]: [f64; 2], parts: &[[f64; 2]], peak: Option<f64>) -> Vec<f64> {
    let (extent, same) = (high - low, SAME * (high - low));
    let digit = 10_f64.powf((extent / 50.0).log10().floor());
    let even = SIXTEENTHS.map(|it| ((low + extent * f64::from(it) / 16.0) / digit).round() * digit);
    // A plane in the face of a part would show two parts at once.
    let off_faces = |at: f64| {
        if parts.as_flattened().iter().any(|face| (face - at).abs() < same) { at - 100.0 * same } else { at }
    };
    let crosses = |[from, to]: [f64; 2], at: f64| from + 200.0 * same < at && at < to - 200.0 * same;
    let mut middles = Vec::new();
    for &part in parts {
        if !even.iter().chain(&middles).any(|&at| crosses(part, at)) {
            middles.push(part[0].midpoint(part[1]));
        }
    }
    let middles = super::spread(middles.len(), MAX_FOR_PARTS).into_iter().map(|index| middles[index]);
    let (first, last) = even.split_at(FIRST_EVEN);
    let mut chosen: Vec<f64> = Vec::new();
    for at in peak.into_iter().chain(first.iter().copied()).chain(middles).chain(last.iter().copied()).map(off_faces) {
        if parts.iter().any(|part| part[0] < at && at < part[1])
            && crosses([low, high], at)
            && chosen.iter().all(|other| (other - at).abs() > same)
        {
            chosen.push(at);
        }
    }
    chosen
}

/// The faces that the planes lay bare, with a patch for each part and plane, in the order of the planes.
pub fn cuts(stored: &Stored, planes: &[Plane]) -> Result<Surface> {
    let mut faces = planes.iter().map(|_| Surface::default()).collect_vec();
    for part in stored.parts()?.take_while(|_| !planes.is_empty()) {
        let part = part?;
        let mesh = if part.mesh.order == Order::First { part.mesh } else { part.mesh.subdivided() };
        let mut cutters = planes.iter().map(|&plane| Cutter::new(plane, &mesh, part.first_point)).collect_vec();
        for cell in 0..mesh.cell_count() {
            let Bounds { low, high } = cell_bounds(&mesh, cell);
            for cutter in &mut cutters {
                if cutter.is_below(low) && !cutter.is_below(high) {
                    cutter.cut(cell);
                }
            }
        }
        for (plane, Cutter { mut face, .. }) in cutters.into_iter().enumerate().filter(|it| it.1.face.size() > 0) {
            let triangles = 0..face.triangles.len();
            face.patches.push(Patch { subdomain: part.subdomain, triangles, plane: Some(plane) });
            faces[plane].append(face.with_triangles(&face.triangles));
        }
    }
    let mut all = Surface::default();
    faces.into_iter().for_each(|face| all.append(face));
    Ok(all)
}

/// Cuts the first-order cells of one part with one plane.
struct Cutter<'m> {
    plane: Plane,
    mesh: &'m Mesh,
    first_point: usize,
    /// The vertex on each edge that is cut.
    numbers: FxHashMap<[u32; 2], u32>,
    face: Surface,
    /// Nodes this near the plane lie in it.
    round_off: f64,
}

impl<'m> Cutter<'m> {
    fn new(plane: Plane, mesh: &'m Mesh, first_point: usize) -> Self {
        let round_off = cell_bounds(mesh, 0).round_off();
        Self { plane, mesh, first_point, numbers: FxHashMap::default(), face: Surface::default(), round_off }
    }

    fn is_below(&self, at: Point) -> bool {
        at[self.plane.axis] < self.plane.at - self.round_off
    }

    /// Each side of the cell gives an edge of the polygon, from where its outline rises through the plane to where it
    /// comes back.
    fn cut(&mut self, cell: usize) {
        let (mesh, mut edges) = (self.mesh, ArrayVec::<[[u32; 2]; 2], 12>::new());
        for side in mesh.shapes[cell].sides() {
            let corners: ArrayVec<u32, 4> = side.nodes(Order::First).iter().map(|&it| mesh.cell(cell)[it]).collect();
            let corner = |index: usize| corners[index % corners.len()];
            let is_below = |index: usize| self.is_below(mesh.point(corner(index)));
            for start in (0..corners.len()).filter(|&index| is_below(index) && !is_below(index + 1)) {
                let end = (start + 2..).find(|&index| is_below(index)).expect("the outline is closed");
                edges.push([[corner(start), corner(start + 1)], [corner(end), corner(end - 1)]]);
            }
        }
        while let Some([start, mut end]) = edges.pop() {
            let mut polygon = vec![self.vertex(start)];
            while let Some(next) = edges.iter().position(|edge| edge[0] == end).filter(|_| end != start) {
                polygon.push(self.vertex(end));
                end = edges.swap_remove(next)[1];
            }
            self.face.triangles.extend(polygon[1..].iter().tuple_windows().map(|(&a, &b)| [polygon[0], a, b]));
        }
    }

    fn vertex(&mut self, [below, above]: [u32; 2]) -> u32 {
        let (Plane { axis, at: level }, from, to) = (self.plane, self.mesh.point(below), self.mesh.point(above));
        let is_node = to[axis] <= level + self.round_off;
        *self.numbers.entry([if is_node { above } else { below }, above]).or_insert_with(|| {
            let share = if is_node { 1.0 } else { (level - from[axis]) / (to[axis] - from[axis]) };
            let mut at = point::between(from, to, share);
            at[axis] = level;
            let rows = [below, above].map(|node| self.first_point + node as usize);
            self.face.vertices.push(Vertex { at, rows, share });
            self.face.vertices.len() as u32 - 1
        })
    }
}

impl Surface {
    /// These cuts without the last planes, so that they have a size of `most`. The first `kept` planes stay in any case.
    pub fn with_planes_within(mut self, most: usize, kept: usize) -> Self {
        while let Some(last) = self.patches.last().and_then(|patch| patch.plane)
            && last >= kept
            && self.size() > most
        {
            self.patches.retain(|patch| patch.plane != Some(last));
            self.triangles.truncate(self.patches.last().map_or(0, |patch| patch.triangles.end));
            self.vertices.truncate(self.triangles.as_flattened().iter().max().map_or(0, |&last| last as usize + 1));
        }
        self
    }
}
