//! A subdomain's shape, its holes, and where it is placed.

use std::path::Path;

use super::item::Item;
use super::keys::one_of;
use super::layers::Layers;
use super::reader::Reader;
use super::vocabulary::{AXES, DISK, HOLE, OUTLINES, PLACE, SHAPES};
use super::{Geometry, Placed, repeat, solids};
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::{Bounds, Point, point};

/// Reads the shape of the subdomain with this name.
pub fn read(reader: &mut Reader, name: &str, layers: &Layers) -> Option<Placed<Geometry>> {
    let Some((shape, item)) = layers.one_of(reader, SHAPES) else {
        return layers.missing(reader, &format!("has no shape; give one of {}", SHAPES.join(", ")));
    };
    let is_solid = matches!(shape, "box" | "cad");
    let extrusion = layers.get(reader, "extrude").filter(|_| !is_solid);
    if is_solid {
        layers.forbid(reader, "extrude", "only a 2D shape can be extruded; remove this");
    }
    if shape != "mesh" {
        layers.forbid(reader, "group", "only a mesh file has groups; remove this");
    }
    if shape != "cad" {
        layers.forbid(reader, "solid", "only a CAD file has solids; remove this");
    }
    if shape != "mesh" || extrusion.is_some() {
        reader.shape_has_dimension(&item, if is_solid || extrusion.is_some() { 3 } else { 2 });
    }
    if !OUTLINES.contains(&shape) {
        layers.forbid(
            reader,
            "holes",
            "only a rectangle, a polygon or a disk can have holes; draw them in a mesh file",
        );
    }
    let geometry = match shape {
        "mesh" => {
            let groups = layers.get(reader, "group").and_then(|item| reader.names(&item));
            Geometry::File { path: reader.path(&item)?, groups }
        }
        "cad" => solids::read(reader, name, layers, &item)?,
        "box" => {
            let Bounds { low, high } = corners(reader, &item, 3)?;
            Geometry::Figure(Figure::Box { low, high })
        }
        _ => {
            let outline = outline(reader, shape, &item);
            let holes =
                layers.get(reader, "holes").map_or(Some(Vec::new()), |item| reader.each(item.one_or_many(), hole));
            Geometry::Figure(Figure::Plane { outline: outline?, holes: holes?.concat() })
        }
    };
    Some(item.placed(match extrusion {
        Some(ends) => extruded(reader, geometry, &ends)?,
        None => geometry,
    }))
}

fn extruded(reader: &mut Reader, base: Geometry, item: &Item) -> Option<Geometry> {
    let ends = reader.tuple(item, 2, "the two ends, [z0, z1]")?;
    let ends = Bounds::of(reader.each(ends, Reader::number)?.into_iter().map(|z| [0.0, 0.0, z]));
    if ends.diagonal() <= ends.round_off() {
        return reader.reject(item, "has zero length; give two different ends, [z0, z1]");
    }
    let [bottom, top] = [ends.low[2], ends.high[2]];
    Some(match base {
        Geometry::Figure(Figure::Plane { outline: Outline::Rectangle { low, high }, holes }) if holes.is_empty() => {
            Geometry::Figure(Figure::Box { low: [low[0], low[1], bottom], high: [high[0], high[1], top] })
        }
        _ => Geometry::Extrusion { base: base.into(), ends: [bottom, top] },
    })
}

impl Geometry {
    /// Whether the shape comes from a CAD file or is extruded.
    pub fn is_solid(&self) -> bool {
        matches!(self, Self::Cad { .. } | Self::Extrusion { .. })
    }

    pub fn figure(&self) -> Option<&Figure> {
        if let Self::Figure(figure) = self { Some(figure) } else { None }
    }

    /// The mesh file that has the cells, or the 2D cells that are extruded.
    pub fn mesh_file(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Extrusion { base, .. } => base.mesh_file(),
            Self::Figure(_) | Self::Cad { .. } => None,
        }
    }

    /// The mesh file or the CAD file.
    pub fn file(&self) -> Option<&Path> {
        if let Self::Cad { assembly, .. } = self { Some(&assembly.path) } else { self.mesh_file() }
    }

    /// A box around the shape in its place, unless only a mesh file can tell.
    pub fn bounds(&self, transform: &Transform) -> Option<Bounds> {
        match self {
            Self::Figure(figure) => Some(figure.bounds(transform)),
            Self::File { .. } => None,
            Self::Cad { assembly, solids } => {
                solids.iter().map(|&solid| transform.around(assembly.solids[solid].bounds)).reduce(Bounds::union)
            }
            Self::Extrusion { base, ends } => {
                let mut own = base.bounds(&Transform::default())?;
                [own.low[2], own.high[2]] = *ends;
                Some(transform.around(own))
            }
        }
    }

    /// The dimension of a box, or of a rectangle without holes.
    pub(super) fn grid_dim(&self) -> Option<usize> {
        match self {
            Self::Figure(Figure::Box { .. }) => Some(3),
            Self::Figure(Figure::Plane { outline: Outline::Rectangle { .. }, holes }) if holes.is_empty() => Some(2),
            _ => None,
        }
    }
}

/// A hole, or its copies.
fn hole(reader: &mut Reader, item: &Item) -> Option<Vec<Outline>> {
    let table = HOLE.check(reader, item)?;
    match one_of(reader, &table, OUTLINES) {
        Some((shape, item)) => {
            let (first, row) = (outline(reader, shape, item), table.get("repeat"));
            let offsets = row.map_or(Some(vec![[0.0; 3]]), |row| repeat::offsets(reader, row))?;
            if offsets.iter().any(|offset| offset[2] != 0.0) {
                return reader.reject(row?, "steps along z, but a hole runs through the whole shape; give [dx, dy]");
            }
            offsets.into_iter().map(|offset| Some(first.as_ref()?.moved(offset))).collect()
        }
        None if item.as_table().is_some_and(|own| own.keys().all(|key| key == "repeat")) => {
            reader.reject(item, format!("a hole has no shape; give one of {}", OUTLINES.join(", ")))
        }
        None => None,
    }
}

fn outline(reader: &mut Reader, shape: &str, item: &Item) -> Option<Outline> {
    match shape {
        "rectangle" => corners(reader, item, 2).map(|it| Outline::Rectangle { low: flat(it.low), high: flat(it.high) }),
        "polygon" => polygon(reader, item),
        _ => disk(reader, item),
    }
}

fn flat([x, y, _]: Point) -> [f64; 2] {
    [x, y]
}

/// Reads a rectangle or a box from any two opposite corners.
fn corners(reader: &mut Reader, item: &Item, dim: usize) -> Option<Bounds> {
    let form = if dim == 2 { "two corners, [[x0, y0], [x1, y1]]" } else { "two corners, [[x0, y0, z0], [x1, y1, z1]]" };
    let corners = reader.tuple(item, 2, form)?;
    let bounds = Bounds::of(reader.each(corners, |reader, corner| reader.coordinates(corner, dim))?);
    match (0..dim).find(|&axis| bounds.extent()[axis] <= bounds.round_off()) {
        Some(axis) => reader.reject(item, format!("has zero extent along {}; give {form}", AXES[axis])),
        None => Some(bounds),
    }
}

fn polygon(reader: &mut Reader, item: &Item) -> Option<Outline> {
    let entries = item.as_list().filter(|entries| entries.iter().any(|entry| entry.as_list().is_some()));
    let entries = entries.or_else(|| reader.expected(item, "a list of points, [[x, y], ...]"))?;
    let mut points = reader.each(entries, |reader, entry| reader.coordinates(entry, 2))?;
    let round_off = Bounds::of(points.iter().copied()).round_off();
    let same = |a: Point, b: Point| point::distance(a, b) <= round_off;
    points.dedup_by(|a, b| same(*a, *b));
    while matches!(points[..], [first, .., last] if same(first, last)) {
        points.pop();
    }
    if points.len() < 3 {
        return reader.reject(item, format!("needs at least 3 different points, but has {}", points.len()));
    }
    Some(Outline::Polygon(points.into_iter().map(flat).collect()))
}

fn disk(reader: &mut Reader, item: &Item) -> Option<Outline> {
    let table = DISK.check(reader, item)?;
    let centre = table.get("center").map(|centre| reader.coordinates(centre, 2));
    let radius = table.get("radius").map(|radius| reader.positive(radius));
    match (centre, radius) {
        (Some(centre), Some(radius)) => Some(Outline::Disk { centre: flat(centre?), radius: radius? }),
        _ => reader.reject(item, "needs both `center` and `radius`; write { center = [x, y], radius = r }"),
    }
}

pub fn transform(reader: &mut Reader, item: &Item) -> Option<Transform> {
    let table = PLACE.check(reader, item)?;
    let unmoved = Transform::default();
    Some(Transform {
        scale: table.get("scale").and_then(|item| reader.positive(item)).unwrap_or(unmoved.scale),
        degrees: table.get("rotate").and_then(|item| reader.number(item)).unwrap_or(unmoved.degrees),
        axis: table.get("axis").and_then(|item| axis(reader, item)).unwrap_or(unmoved.axis),
        translate: table.get("translate").and_then(|item| reader.point(item)).unwrap_or(unmoved.translate),
    })
}

fn axis(reader: &mut Reader, item: &Item) -> Option<Point> {
    let direction = reader.coordinates(item, 3)?;
    if !point::norm(direction).is_normal() {
        return reader.reject(item, "has no direction; give one such as [0, 0, 1]");
    }
    if !matches!(direction, [0.0, 0.0, z] if z > 0.0) {
        reader.implies_dimension(item, 3, "an axis other than [0, 0, 1]");
    }
    Some(point::unit(direction))
}
