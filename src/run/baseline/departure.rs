//! Carries the meshes and the time steps of a baseline over to a model whose shapes or events lie elsewhere.

use itertools::{Itertools, izip};

use super::Baseline;
use crate::adviser::accuracy::Output;
use crate::agent::executive::{Schedule, Shifted};
use crate::agent::solver::{Draft, Held};
use crate::bus::{Agreed, Bus};
use crate::expr::Border;
use crate::fault::{Fault, Result};
use crate::mesh::figure::Figure;
use crate::mesh::morph::{Body, LevelSet, Morph, Moved, Prism};
use crate::mesh::{Bounds, Mesh, Point, point};
use crate::model::{Element, Geometry, Model, ProbeKind, Subdomain, digest};
use crate::protocol::Topic;
use crate::run::Meshes;

/// Another model, and how the baseline's discretisation is to be changed for it.
pub struct Departure {
    pub(super) model: Model,
    /// `None` if the baseline's pieces serve as they are.
    pub(super) meshes: Option<Meshes>,
    pub(super) steps: Option<Shifted>,
    /// The largest relative change of a cell, or of the time between two events.
    pub distortion: f64,
    /// Whether the discrete problem changes in many small jumps, as rays or quadrature points pass from one side of something
    /// to the other. Only a long difference shows its trend.
    pub is_grainy: bool,
    /// Whether a law jumps at a place that moves through a mesh which cannot follow it.
    pub leaves_mesh_behind: bool,
}

impl Departure {
    pub fn shares_pieces(&self) -> bool {
        self.meshes.is_none()
    }
}

fn ends_of(subdomain: &Subdomain) -> Option<[f64; 2]> {
    if let Geometry::Extrusion { ends, .. } = subdomain.geometry.value { Some(ends) } else { None }
}

fn figure_of(subdomain: &Subdomain) -> Option<&Figure> {
    match &subdomain.geometry.value {
        Geometry::Extrusion { base, .. } => base.figure(),
        geometry => geometry.figure(),
    }
}

fn prism_of(subdomain: &Subdomain) -> Option<Prism> {
    Some(Prism::new(figure_of(subdomain)?, ends_of(subdomain), subdomain.transform))
}

/// Moves the mesh of a file or a solid, whose only dimensions are its placement and the ends of its extrusion.
fn placed_anew(mesh: &Mesh, [old, new]: [&Subdomain; 2]) -> Moved {
    if (old.transform, ends_of(old)) == (new.transform, ends_of(new)) {
        return Moved { mesh: mesh.clone(), distortion: 0.0, farthest: 0.0, conflict: None };
    }
    let (back, forth) = (old.transform.inverse_mapping(), new.transform.mapping());
    let stretched = |[x, y, z]: Point| match ends_of(old).zip(ends_of(new)) {
        Some(([low, high], [new_low, new_high])) => [x, y, new_low + (z - low) * (new_high - new_low) / (high - low)],
        None => [x, y, z],
    };
    Moved::new(mesh, mesh.points.iter().map(|&at| forth(stretched(back(at)))).collect())
}

fn level_set<'a>([old, new]: [Border<'a>; 2]) -> LevelSet<'a> {
    Box::new(move |from, to| {
        let level = old.level(old.value(from), from);
        [old.value(from) - level, new.value(to) - new.level(level, to)]
    })
}

/// The planes through each probe of a gradient, which jumps from cell to cell. The probe then keeps its place in its cell.
fn planes_of_probes<'a>([old, new]: [&'a Model; 2], dim: usize) -> impl Iterator<Item = LevelSet<'a>> {
    let places = izip!(0.., &old.probes, &new.probes).filter_map(move |(index, before, after)| {
        let (&ProbeKind::At(before), &ProbeKind::At(after)) = (&before.kind, &after.kind) else { return None };
        Output::Probe(index).reads_gradient(old).then_some([before, after])
    });
    places.cartesian_product(0..dim).map(|([before, after], axis)| {
        Box::new(move |from: Point, to: Point| [from[axis] - before[axis], to[axis] - after[axis]]) as LevelSet
    })
}

fn count_changes() -> Fault {
    Fault::run("it changes the number of the model's parts, corners or conditions")
}

/// The motion from one model's shapes to the other's, and whether there is any.
fn morph<'a>([old, new]: [&'a Model; 2], dim: usize) -> Result<(Morph<'a>, bool)> {
    let prisms = izip!(&old.subdomains, &new.subdomains).filter_map(|(old, new)| prism_of(old).zip(prism_of(new)));
    let prisms = prisms.collect_vec();
    let size = prisms.iter().map(|it| it.0.bounds()).fold(Bounds::EMPTY, Bounds::union).diagonal();
    let bodies: Vec<_> =
        prisms.into_iter().map(|(old, new)| Body::new(old, new)).collect::<Option<_>>().ok_or_else(count_changes)?;
    let [before, after] = [old, new].map(|model| model.borders(false));
    if before.len() != after.len() || old.subdomains.len() != new.subdomains.len() {
        return Err(count_changes());
    }
    let moves = bodies.iter().any(Body::moves) || digest(&before) != digest(&after);
    let borders = izip!(before, after).map(<[Border; 2]>::from).unique_by(digest).map(level_set);
    Ok((Morph { bodies, level_sets: borders.chain(planes_of_probes([old, new], dim)).collect(), size }, moves))
}

/// Refuses a moved mesh that no longer stands for its subdomain.
fn check(draft: &Draft, moved: &Moved) -> Result<()> {
    let (name, mesh) = (&draft.subdomain.name, &moved.mesh);
    let has_differences = draft
        .subdomain
        .fields()
        .any(|field| draft.subdomain.element_of(field, Element::Lagrange(draft.order())) == Element::Differences);
    Err(Fault::run(match moved.conflict {
        Some(at) => format!(
            "it moves a side of subdomain \"{name}\" or of its neighbour near {}, but not both, so that they would part or \
             overlap; use it in both shapes",
            point::describe(at, mesh.dim)
        ),
        None if moved.farthest > 0.0 && draft.subdomain.solver.is_some() => {
            format!("it moves the mesh of outside subdomain \"{name}\"; use `sciagents sweep`")
        }
        None if has_differences && (0..mesh.cell_count()).any(|cell| !mesh.form(cell).is_affine) => {
            format!("it bends the grid of finite differences in subdomain \"{name}\"; use finite elements there")
        }
        None => return Ok(()),
    }))
}

impl Baseline {
    /// This rank's meshes for the model, with their distortion and whether any has moved.
    fn moved_meshes(&self, model: &Model) -> Result<(Meshes, f64, bool)> {
        let (morph, moves) = morph([&self.model, model], self.dim)?;
        let (mut meshes, mut distortion, mut has_moved) = (Meshes::default(), 0.0_f64, false);
        for draft in self.drafts.attached(&self.model) {
            let moved = match figure_of(draft.subdomain).filter(|_| moves) {
                Some(_) => morph.apply(&draft.mesh),
                None => placed_anew(&draft.mesh, [draft.subdomain, &model.subdomains[draft.index()]]),
            };
            check(&draft, &moved)?;
            let mut survey = draft.survey(&draft.discretisation());
            survey.outline.bounds = survey.outline.bounds.union(moved.mesh.bounds());
            (distortion, has_moved) = (distortion.max(moved.distortion), has_moved || moved.farthest > 0.0);
            meshes.surveys.push(survey);
            meshes.stored.insert(draft.index(), Held::Mesh(moved.mesh));
        }
        Ok((meshes, distortion, has_moved))
    }

    /// Readies a replay with these values of parameters.
    pub async fn departure(&self, bus: &Bus<'_>, values: &[(String, f64)]) -> Result<Departure> {
        let own = || {
            let (old, model) = (&self.model, self.model.varied(values)?);
            let needs_pieces = model.has_outside_parts() || !old.shares_pieces_with(&model);
            let moved = needs_pieces.then(|| self.moved_meshes(&model)).transpose()?;
            let times = old.time.as_ref().zip(model.time.as_ref());
            let steps = times.map(|(then, now)| Schedule::shifted([(old, then), (&model, now)], &self.steps.divisions));
            Ok((steps.transpose()?, moved, model))
        };
        let (steps, moved, model) = bus.agree(own()).await.map_err(Agreed::into_fault)?;
        let own = moved.as_ref().map_or((0.0, false), |it| (it.1, it.2));
        let (distortion, has_moved) = bus.combine(Topic::Pieces, own, |a, b| (a.0.max(b.0), a.1 || b.1)).await;
        let differ = |travel: bool| digest(&self.model.borders(travel)) != digest(&model.borders(travel));
        let leaves_mesh_behind = differ(false) && model.subdomains.iter().any(|it| figure_of(it).is_none());
        let has_traveller = differ(true) || (has_moved && !model.borders(true).is_empty());
        Ok(Departure {
            distortion: steps.as_ref().map_or(distortion, |it| distortion.max(it.distortion)),
            is_grainy: leaves_mesh_behind
                || has_traveller
                || model.jumps_with_solution()
                || (has_moved && model.has_view_factors()),
            leaves_mesh_behind,
            meshes: moved.map(|it| it.0),
            steps,
            model,
        })
    }
}
