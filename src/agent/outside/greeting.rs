//! Starts the outside solvers of the parts that a rank leads, and gives each part its solver's mesh.

use itertools::Itertools;

use super::link::Link;
use super::{Launch, needs};
use crate::agent::on_threads;
use crate::agent::part::Part;
use crate::expr::Values;
use crate::fault::{Fault, Result};
use crate::mesh::contact::Skin;
use crate::mesh::figure::Resolution;
use crate::mesh::stated::{Outline, faces_through};
use crate::mesh::{Bounds, Mesh, Order, Point, generate};
use crate::model::{Element, Geometry};
use crate::outside::{self, Offer};
use crate::protocol::SurrogateParameters;

/// The core of a mesh with fins has at most about this many nodes.
const CORE_NODES: f64 = 20_000.0;

/// An outside solver that has started and said what it can do.
pub struct Arrival<'m> {
    pub(super) link: Link<'m>,
    /// The skin of the shape in the model, as opposed to that of the solver's mesh.
    pub(super) outline: Skin,
}

/// Starts the outside solvers. Each part has an entry, which is `None` if no solver was started for it.
pub fn greet<'m>(parts: &mut [Part<'m>], launch: &Launch) -> Result<Vec<Option<Arrival<'m>>>> {
    let start = |part: &Part<'m>| {
        let is_wanted = launch.trial.as_ref().is_none_or(|trial| trial.subdomains.contains(&part.index()));
        let start = || Link::start(part.model, part.index(), part.mesh.dim, &launch.folder);
        (is_wanted && part.subdomain.solver.is_some()).then(start).transpose()
    };
    // All solvers start before any is waited for.
    let links = Fault::collect(parts.iter().map(start))?;
    on_threads(parts.iter_mut().zip(links), |(part, link)| {
        link.map(|link| Arrival::new(part, link, launch)).transpose()
    })
}

/// The subdomain's `initial` at a point, if it has one.
pub(super) fn initial_value(part: &Part, x: Point) -> Option<f64> {
    let start = part.model.time.as_ref().map_or(0.0, |time| time.start);
    Some(part.subdomain.heat()?.initial.as_ref()?.value.eval(&Values::at(x).when(start, start)))
}

struct Unmarked;

impl generate::Marks for Unmarked {
    fn breaks(&self, _: &dyn Fn(f64) -> Point) -> Vec<f64> {
        Vec::new()
    }

    fn crossings(&self, _: &dyn Fn(f64) -> Point) -> Vec<f64> {
        Vec::new()
    }
}

/// A mesh of the shape whose cells are about as large as the solver's faces, unless the shape comes with its own.
fn core(part: &Part, points: &[Point], faces: &[Vec<usize>]) -> Option<Mesh> {
    let (Geometry::Figure(figure), transform) = (&part.subdomain.geometry.value, &part.subdomain.transform) else {
        return None;
    };
    let extent = |face: &Vec<usize>| Bounds::of(face.iter().filter_map(|&node| points.get(node).copied())).diagonal();
    let (dim, size) = (part.mesh.dim as f64, faces.iter().map(extent).sum::<f64>() / faces.len() as f64);
    let intervals = if faces.first()?.len() > 4 || dim == 2.0 && faces[0].len() == 3 { 2.0 } else { 1.0 };
    let by_volume = (figure.measure(transform) / CORE_NODES).powf(1.0 / dim);
    let least = intervals * by_volume.max((figure.surface(transform) / CORE_NODES).powf(1.0 / (dim - 1.0)));
    let size = Resolution::Size((size / (dim - 1.0).sqrt()).max(least));
    generate::mesh(figure, transform, size, Order::First, 0, &Unmarked).ok()
}

fn stated_mesh(part: &Part, offer: &Offer) -> Result<Mesh, String> {
    let (outline, Offer { points, cells, faces, .. }) = (Outline { mesh: &part.mesh, skin: &part.skin }, offer);
    if points.iter().flatten().any(|coordinate| !coordinate.is_finite()) {
        return Err("one of its points is not finite".into());
    }
    let with_fins = |faces: &[Vec<usize>]| {
        let core = core(part, points, faces);
        Mesh::from_faces(&outline, core.as_ref().unwrap_or(&part.mesh), points, faces)
    };
    match (cells.is_empty(), faces.is_empty()) {
        (false, false) => Err("it states both cells and faces; state one of the two".into()),
        (false, true) => Mesh::from_cells(&outline, points, cells),
        _ if offer.has_field => Err("it offers its field, but states no cells for it".into()),
        (true, false) => with_fins(faces),
        (true, true) => with_fins(&faces_through(&outline, points)?),
    }
}

impl<'m> Arrival<'m> {
    fn new(part: &mut Part<'m>, mut link: Link<'m>, launch: &Launch) -> Result<Self> {
        let (model, (points, cells)) = (part.model, part.mesh.rows(part.element()));
        let described = outside::Part {
            name: part.subdomain.name.clone(),
            dimension: part.mesh.dim,
            is_axisymmetric: model.is_axisymmetric,
            time: model.time.as_ref().map(|time| [time.start, time.end]),
            parameters: link.parameters.clone(),
            initial: points.iter().filter_map(|&x| initial_value(part, x)).collect(),
            points,
            cells,
        };
        let mut offer = link.call(|solver| solver.offer(&described))?;
        let has_taken = offer.points.is_empty() || offer.points == described.points;
        link.shows_mesh = has_taken && offer.has_field && described.points.len() == part.mesh.points.len();
        if offer.points.is_empty() {
            offer.points = described.points;
            if offer.cells.is_empty() && offer.faces.is_empty() {
                offer.cells = described.cells;
            }
        }
        link.kind = offer.takes.iter().copied().min().ok_or_else(|| link.fail("it takes no kind of data"))?;
        if offer.supply.is_some_and(|supply| !supply.is_finite()) {
            return Err(link.fail("its `supply` is not finite"));
        }
        let (mesh, has_fins) = (stated_mesh(part, &offer).map_err(|cause| link.fail(cause))?, offer.cells.is_empty());
        link.point_count = offer.points.len();
        link.offer = Offer { points: Vec::new(), cells: Vec::new(), faces: Vec::new(), ..offer };
        Fault::any(
            needs::unmet(part, &mesh, &link, launch.saves).into_iter().map(|cause| link.refusal(cause)).collect_vec(),
        )?;

        part.surrogate = Some(SurrogateParameters {
            factor: 1.0,
            leaks: vec![0.0; mesh.skin.len()],
            facets: Vec::new(),
            typical_value: part.brief.typical_value,
            has_fins,
            has_field: link.offer.has_field,
        });
        part.brief.advice.element = Element::Lagrange(mesh.order);
        let outline = std::mem::replace(&mut part.skin, Skin::of(&mesh, mesh.order));
        part.mesh = mesh;
        Ok(Self { link, outline })
    }
}
