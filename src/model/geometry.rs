//! A subdomain's shape, its holes, and where it is placed.

use super::item::{Item, Table};
use super::keys::one_of;
use super::layers::Layers;
use super::reader::Reader;
use super::vocabulary::{AXES, DISK, HOLE, OUTLINES, PLACE, SHAPES};
use super::{Geometry, Placed};
use crate::mesh::figure::{Figure, Outline, Transform};
use crate::mesh::{Bounds, Point, point};

pub fn read(reader: &mut Reader, layers: &Layers) -> Option<Placed<Geometry>> {
    let Some((shape, item)) = layers.one_of(reader, SHAPES) else {
        return layers.missing(reader, &format!("has no shape; give one of {}", SHAPES.join(", ")));
    };
    if shape != "mesh" {
        layers.forbid(reader, "group", "only a mesh file has groups; remove this");
        reader.shape_has_dimension(&item, if shape == "box" { 3 } else { 2 });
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
        "box" => {
            let Bounds { low, high } = corners(reader, &item, 3)?;
            Geometry::Figure(Figure::Box { low, high })
        }
        _ => {
            let outline = outline(reader, shape, &item);
            let holes =
                layers.get(reader, "holes").map_or(Some(Vec::new()), |item| reader.each(item.one_or_many(), hole));
            Geometry::Figure(Figure::Plane { outline: outline?, holes: holes? })
        }
    };
    Some(item.placed(geometry))
}

impl Geometry {
    /// The dimension of a box, or of a rectangle without holes.
    pub(super) fn grid_dim(&self) -> Option<usize> {
        match self {
            Self::Figure(Figure::Box { .. }) => Some(3),
            Self::Figure(Figure::Plane { outline: Outline::Rectangle { .. }, holes }) if holes.is_empty() => Some(2),
            _ => None,
        }
    }
}

fn hole(reader: &mut Reader, item: &Item) -> Option<Outline> {
    let table = HOLE.check(reader, item)?;
    match one_of(reader, &table, OUTLINES) {
        Some((shape, item)) => outline(reader, shape, item),
        None if item.as_table().is_some_and(Table::is_empty) => {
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
