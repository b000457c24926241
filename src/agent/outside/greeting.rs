//! Starts the outside solvers of the parts that a rank leads, and gives each part its solver's mesh.

use std::sync::{Arc, Mutex};

use itertools::{Itertools, izip};

use super::connection::{Connection, refusal, solver_of};
use super::coverage::{Coverage, coverages};
use super::link::Link;
use super::pairing::areas_if_paired;
use super::stated::{self, Bare};
use super::{Launch, needs};
use crate::agent::on_threads;
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::expr::Values;
use crate::fault::{Fault, Result};
use crate::mesh::contact::Skin;
use crate::mesh::{Mesh, Point};
use crate::model::{Element, Field, Model, Subdomain};
use crate::outside::{self, Offer};
use crate::protocol::SurrogateParameters;

/// An outside solver that has started and said what it can do.
pub struct Arrival<'m> {
    /// A link for each of the solver's fields.
    pub(super) links: Vec<Link<'m>>,
    pub(super) bare: Bare,
}

/// Starts the outside solvers. Each part has an entry, which is `None` if no solver was started for it. `shapes` are
/// the subrelaxers that the parts have with the meshes of their shapes.
pub fn greet<'m>(
    parts: &mut [Part<'m>],
    shapes: &[Vec<Subrelaxer>],
    launch: &Launch,
) -> Result<Vec<Option<Arrival<'m>>>> {
    let start = |part: &Part<'m>| {
        let is_wanted = launch.trial.as_ref().is_none_or(|trial| trial.subdomains.contains(&part.index()));
        let start = || Connection::start(part.model, part.index(), &launch.folder);
        (is_wanted && part.subdomain.solver.is_some()).then(start).transpose()
    };
    // All solvers start before any is waited for.
    let connections = Fault::collect(parts.iter().map(start))?;
    on_threads(izip!(parts, shapes, connections), |(part, shapes, connection)| {
        connection.map(|connection| Arrival::new(part, shapes, connection, launch)).transpose()
    })
}

/// A field's `initial` at a point of the subdomain, if it has one.
pub(super) fn initial_value(model: &Model, subdomain: &Subdomain, field: Field, x: Point) -> Option<f64> {
    let start = model.time.as_ref().map_or(0.0, |time| time.start);
    Some(subdomain.equations.get(&field)?.initial.as_ref()?.value.eval(&Values::at(x).when(start, start)))
}

fn described(part: &Part) -> outside::Part {
    let (model, solver, (points, cells)) = (part.model, solver_of(part.subdomain), part.mesh.rows(part.element()));
    let describe = |&field: &Field| outside::Field {
        name: model.name_of(field).into(),
        components: field.components(part.mesh.dim),
        initial: points.iter().filter_map(|&x| initial_value(model, part.subdomain, field, x)).collect(),
    };
    let fields = solver.fields.iter().map(describe).collect_vec();
    outside::Part {
        name: part.subdomain.name.clone(),
        dimension: part.mesh.dim,
        is_axisymmetric: model.is_axisymmetric,
        time: model.time.as_ref().map(|time| [time.start, time.end]),
        parameters: solver.parameters.clone(),
        initial: fields[0].initial.clone(),
        fields,
        points,
        cells,
    }
}

/// What is wrong with an offer, whatever its mesh.
fn flaw(offer: &Offer, fields: &[outside::Field]) -> Option<&'static str> {
    match offer.supply {
        _ if fields.iter().any(|field| offer.kinds_for(&field.name).is_empty()) => Some("it takes no kind of data"),
        Some(supply) if !supply.is_finite() => Some("its `supply` is not finite"),
        Some(_) if fields.iter().map(|field| field.components).sum::<usize>() > 1 => {
            Some("a `supply` serves only one scalar field; let a part that floats take values or Robin data")
        }
        _ => None,
    }
}

impl<'m> Arrival<'m> {
    fn new(
        part: &mut Part<'m>,
        shapes: &[Subrelaxer],
        mut connection: Connection<'m>,
        launch: &Launch,
    ) -> Result<Self> {
        let described = described(part);
        let mut offer = connection.call(|solver| solver.offer(&described))?;
        flaw(&offer, &described.fields).map_or(Ok(()), |flaw| Err(connection.fail(flaw)))?;
        let has_taken = offer.points.is_empty() || offer.points == described.points;
        let shows_mesh = has_taken && offer.has_field && described.points.len() == part.mesh.points.len();
        if offer.points.is_empty() {
            offer.points = described.points;
            if offer.cells.is_empty() && offer.faces.is_empty() {
                offer.cells = described.cells;
            }
        }
        let (mesh, mut bare) = stated::mesh_of(part, &offer).map_err(|cause| connection.fail(cause))?;
        let (has_fins, point_count) = (offer.cells.is_empty(), offer.points.len());
        let offer = Offer { points: Vec::new(), cells: Vec::new(), faces: Vec::new(), ..offer };
        let widest = if let Bare::Doubtful { mesh: other, .. } = &bare { other } else { &mesh };
        let unmet = needs::unmet(part, widest, &offer, launch.saves);
        Fault::any(unmet.into_iter().map(|cause| refusal(part.subdomain, cause)).collect_vec())?;

        connection.fields = described.fields;
        let (connection, mut links) = (Arc::new(Mutex::new(connection)), Vec::new());
        for (place, &field) in solver_of(part.subdomain).fields.iter().enumerate() {
            let mut link = Link::new(part, connection.clone(), place, &offer);
            (link.point_count, link.shows_mesh) = (point_count, shows_mesh);
            links.push(link);
            let typical_value = part.model.first_guess(field, part.brief.typical_value);
            let (leaks, places) = Default::default();
            let has_field = offer.has_field;
            part.surrogates
                .insert(field, SurrogateParameters { factor: 1.0, leaks, places, typical_value, has_fins, has_field });
        }
        if let Bare::Doubtful { points, areas, .. } = &mut bare {
            *areas = areas_if_paired(part, shapes, points);
        }
        let (covered, mut arrival) = (give_mesh(part, mesh, shapes), Self { links, bare });
        match &arrival.bare {
            Bare::Doubtful { .. } if covered.iter().all(Coverage::reaches_the_ends) => arrival.bare = Bare::Nodes,
            Bare::Doubtful { areas: None, .. } => arrival.take_as_samples(part, shapes)?,
            Bare::Doubtful { .. } => {}
            _ => Fault::any(covered.iter().filter_map(|coverage| coverage.shortfall(part)))?,
        }
        Ok(arrival)
    }

    pub(super) fn take_as_samples(&mut self, part: &mut Part, shapes: &[Subrelaxer]) -> Result<()> {
        let Bare::Doubtful { points, mesh, .. } = std::mem::replace(&mut self.bare, Bare::Nodes) else { return Ok(()) };
        self.bare = Bare::Samples(points);
        Fault::any(give_mesh(part, *mesh, shapes).iter().filter_map(|coverage| coverage.shortfall(part)))
    }
}

/// Gives an outside part the mesh of its stand-in, and tells how that covers the contacts of the shape.
fn give_mesh(part: &mut Part, mesh: Mesh, shapes: &[Subrelaxer]) -> Vec<Coverage> {
    for (field, surrogate) in &mut part.surrogates {
        surrogate.leaks = vec![0.0; mesh.skin.len() * field.components(mesh.dim)];
    }
    part.brief.advice.element = Element::Lagrange(mesh.order);
    (part.skin, part.mesh) = (Skin::of(&mesh, mesh.order), mesh);
    part.find_normals();
    coverages(part, shapes)
}
