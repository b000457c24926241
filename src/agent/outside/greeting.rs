//! Starts the outside solvers of the parts that a rank leads, and gives each part its solver's mesh.

use itertools::Itertools;

use super::link::Link;
use super::stated::{self, Bare};
use super::{Launch, needs};
use crate::agent::on_threads;
use crate::agent::part::Part;
use crate::expr::Values;
use crate::fault::{Fault, Result};
use crate::mesh::contact::Skin;
use crate::mesh::{Mesh, Point};
use crate::model::{Element, Model, Subdomain};
use crate::outside::{self, Offer};
use crate::protocol::SurrogateParameters;

/// An outside solver that has started and said what it can do.
pub struct Arrival<'m> {
    pub(super) link: Link<'m>,
    /// The skin of the shape in the model, as opposed to that of the solver's mesh.
    pub(super) outline: Skin,
    pub(super) bare: Bare,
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
pub(super) fn initial_value(model: &Model, subdomain: &Subdomain, x: Point) -> Option<f64> {
    let start = model.time.as_ref().map_or(0.0, |time| time.start);
    Some(
        subdomain
            .equations
            .get(&model.exchanged_field())?
            .initial
            .as_ref()?
            .value
            .eval(&Values::at(x).when(start, start)),
    )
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
            initial: points.iter().filter_map(|&x| initial_value(model, part.subdomain, x)).collect(),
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
        let (mesh, bare) = stated::mesh_of(part, &offer).map_err(|cause| link.fail(cause))?;
        let has_fins = offer.cells.is_empty();
        link.point_count = offer.points.len();
        link.offer = Offer { points: Vec::new(), cells: Vec::new(), faces: Vec::new(), ..offer };
        let widest = if let Bare::Doubtful(_, other) = &bare { other } else { &mesh };
        Fault::any(
            needs::unmet(part, widest, &link, launch.saves).into_iter().map(|cause| link.refusal(cause)).collect_vec(),
        )?;

        part.surrogate = Some(SurrogateParameters {
            factor: 1.0,
            leaks: Vec::new(),
            facets: Vec::new(),
            typical_value: part.brief.typical_value,
            has_fins,
            has_field: link.offer.has_field,
        });
        Ok(Self { link, outline: give_mesh(part, mesh), bare })
    }
}

/// Gives an outside part the mesh of its stand-in, and returns the skin that it had.
pub(super) fn give_mesh(part: &mut Part, mesh: Mesh) -> Skin {
    part.surrogate.iter_mut().for_each(|surrogate| surrogate.leaks = vec![0.0; mesh.skin.len()]);
    part.brief.advice.element = Element::Lagrange(mesh.order);
    let skin = Skin::of(&mesh, mesh.order);
    part.mesh = mesh;
    std::mem::replace(&mut part.skin, skin)
}
