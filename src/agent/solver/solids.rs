//! The first meshes of CAD solids and of extrusions. They are made before the plan, as mesh files are read.

use crate::agent::part::conditions_of;
use crate::cad::{Fineness, Meshed};
use crate::mesh::blending::Blending;
use crate::mesh::extrusion::{extrude, levels};
use crate::mesh::figure::{Resolution, Transform};
use crate::mesh::generate::{Marks, Sketch};
use crate::mesh::{Bounds, Coordinates, Mesh, Point};
use crate::model::{Geometry, Model, Subdomain};

/// The triangles on a solid's surface, and the chords of a circle: where the mesh is to adapt, and where it is not.
const FACETS: [f64; 2] = [120.0, 600.0];
const CHORDS: [f64; 2] = [12.0, 20.0];
const EQUILATERAL_AREA: f64 = 0.433;
const MOST_CELLS: f64 = 4e8;

/// The fineness of a solid with this `area`, both in the shape's own unit.
fn fineness(model: &Model, subdomain: &Subdomain, area: f64) -> Fineness {
    let stated = subdomain.resolution.as_ref().map(|it| it.value);
    let kind = usize::from(stated.is_none() && !(subdomain.adapts && model.solve.accuracy.is_some()));
    let size = match stated {
        Some(Resolution::Size(size)) => size / subdomain.transform.scale,
        _ => (area / (EQUILATERAL_AREA * FACETS[kind])).sqrt(),
    };
    Fineness { size, chords: CHORDS[kind] }
}

/// Meshes a subdomain's solids, or its extruded figure.
pub fn mesh(model: &Model, index: usize) -> Result<Meshed, String> {
    let subdomain = &model.subdomains[index];
    match &subdomain.geometry.value {
        Geometry::Cad { assembly, solids } => assembly.mesh(solids, &|area| fineness(model, subdomain, area)),
        Geometry::Extrusion { base, ends } if let Some(figure) = base.figure() => {
            figure.check()?;
            let own = Transform::default();
            let area = 2.0 * figure.measure(&own) + figure.surface(&own) * (ends[1] - ends[0]);
            let Fineness { size, chords } = fineness(model, subdomain, area);
            check_count(figure.estimated_cells(&own, Resolution::Size(size)), *ends, size)?;
            let swept = Swept::new(model, index, figure.bounds(&own), *ends);
            let base = Sketch::of_base(figure, size, chords, &swept)?;
            Ok(Meshed { blending: base.extruded(&swept.levels(base.plain(), size))?, straightened: 0 })
        }
        _ => unreachable!("figures and mesh files are no such solids"),
    }
}

/// Extrudes the cells of a mesh file, which are in the file's own coordinates.
pub fn extrude_cells(model: &Model, index: usize, plane: &Mesh, ends: [f64; 2]) -> Result<Blending, String> {
    if plane.dim == 3 {
        return Err("`extrude` needs a 2D mesh, but this one is 3D; remove `extrude`".into());
    }
    let (subdomain, area) = (&model.subdomains[index], plane.measure(Coordinates::default()));
    // Unless the user says otherwise, the layers are as thick as the cells are wide.
    let size = fineness(model, subdomain, area).size;
    let size = if subdomain.resolution.is_some() { size } else { (2.0 * area / plane.cell_count() as f64).sqrt() };
    check_count(plane.cell_count() as f64, ends, size)?;
    extrude(plane, &Swept::new(model, index, plane.bounds(), ends).levels(plane, size), |facet, share| {
        plane.facet_map(facet.cell as usize, facet.side.into()).position_at([share, 0.0, 0.0])
    })
}

fn check_count(in_plane: f64, [bottom, top]: [f64; 2], size: f64) -> Result<(), String> {
    match 3.0 * in_plane * ((top - bottom) / size).max(1.0) {
        cells if cells > MOST_CELLS => {
            Err(format!("its mesh would have about {cells:.1e} cells; give a larger `size`"))
        }
        _ => Ok(()),
    }
}

/// The marks of an extrusion, for curves in its own coordinates.
struct Swept<'m> {
    marks: Box<dyn Marks + 'm>,
    transform: Transform,
    ends: [f64; 2],
}

impl<'m> Swept<'m> {
    fn new(model: &'m Model, index: usize, mut bounds: Bounds, ends: [f64; 2]) -> Self {
        let transform = model.subdomains[index].transform;
        [bounds.low[2], bounds.high[2]] = ends;
        Self { marks: Box::new(conditions_of(model, index, transform.around(bounds), 3)), transform, ends }
    }

    /// The levels for layers of about this `size`, with one wherever a condition changes at all of some places.
    fn levels(&self, plane: &Mesh, size: f64) -> Vec<f64> {
        let (place, [bottom, top]) = (self.transform.mapping(), self.ends);
        let marks = |cell: usize| {
            let [x, y, _] = plane.middle_of(cell);
            self.marks.crossings(&|t| place([x, y, bottom + t * (top - bottom)]))
        };
        let common = |some: Vec<f64>, more: Vec<f64>| {
            some.into_iter().filter(|a| more.iter().any(|b| (a - b).abs() < 1e-9)).collect()
        };
        levels(
            self.ends,
            size,
            [0, plane.cell_count() / 2, plane.cell_count() - 1]
                .map(marks)
                .into_iter()
                .reduce(common)
                .unwrap_or_default(),
        )
    }
}

impl Marks for Swept<'_> {
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let place = self.transform.mapping();
        let at_level = |z: f64| self.marks.breaks(&|t| place([curve(t)[0], curve(t)[1], z]));
        self.ends.into_iter().flat_map(at_level).collect()
    }

    fn crossings(&self, _: &dyn Fn(f64) -> Point) -> Vec<f64> {
        Vec::new()
    }
}
