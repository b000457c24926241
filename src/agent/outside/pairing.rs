//! Two outside solvers with the same samples, such as the centres of matching faces, are coupled point to point, which
//! adds no error to theirs. Their stand-ins then share the samples as nodes, though each has the area of its cell.

use itertools::{Itertools, izip};

use super::connection::solver_of;
use super::greeting::Arrival;
use super::sampled_regions::touched;
use super::sampling::cell_areas;
use super::stated::Bare;
use crate::agent::part::Part;
use crate::agent::relaxer::{Link, Subrelaxer};
use crate::fault::Result;
use crate::mesh::Point;
use crate::mesh::stated::{Outline, Seating};

/// The areas of the samples' cells, if only outside parts touch them. The part still has the mesh of its shape.
pub(super) fn areas_if_paired(part: &Part, shapes: &[Subrelaxer], points: &[Point]) -> Option<Vec<f64>> {
    let seating = Seating::new(&Outline { mesh: &part.mesh, skin: &part.skin }, points).ok()?;
    let outside = shapes.iter().filter(|it| part.model.subdomains[it.neighbour.subdomain].solver.is_some());
    let regions = Some(touched(part, outside)).filter(|regions| !regions.is_empty())?;
    cell_areas(part, (&seating, points), &regions).ok()
}

/// Whether every face of the part shares its nodes with a neighbour's, and no other neighbour has the part's fields.
fn is_paired(part: &Part, shapes: &[Subrelaxer], subrelaxers: &[Subrelaxer]) -> bool {
    let fields = &solver_of(part.subdomain).fields;
    let is_tied = |shape: &Subrelaxer| fields.iter().any(|field| shape.links[field.index()] != Link::Apart);
    let is_joined = |it: &&Subrelaxer| fields.iter().all(|field| it.links[field.index()] == Link::Joined);
    let twins = subrelaxers.iter().filter(is_joined).flat_map(|it| &it.contact.twins).map(|twin| twin.0);
    izip!(shapes, subrelaxers).all(|(shape, it)| !is_tied(shape) || is_joined(&it))
        && twins.unique().count() == part.skin.faces.len()
}

/// Gives the mesh for samples to each part whose points have found no partners. Tells whether there is any, since the
/// contacts must then be found again.
pub fn unpair(
    arrivals: &mut [Option<Arrival>],
    parts: &mut [Part],
    [shapes, subrelaxers]: [&[Vec<Subrelaxer>]; 2],
) -> Result<bool> {
    let mut has_changed = false;
    for (arrival, part, shapes, subrelaxers) in izip!(arrivals, parts, shapes, subrelaxers) {
        let Some(arrival) = arrival.as_mut().filter(|it| matches!(it.bare, Bare::Doubtful { .. })) else { continue };
        if !is_paired(part, shapes, subrelaxers) {
            arrival.take_as_samples(part, shapes)?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}
