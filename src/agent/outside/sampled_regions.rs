//! Which parts of a stand-in's faces a solver's samples stand for.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::link::Link;
use super::ports::tied;
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::fault::{Fault, Result};
use crate::mesh::Point;
use crate::mesh::contact::{Fragment, Region};
use crate::mesh::stated::Seating;
use crate::protocol::{Role, Surface};

fn fragments(part: &Part, face: usize, region: Region) -> impl Iterator<Item = (usize, Fragment)> + use<> {
    let all = match region {
        Region::Whole => part.skin.chords(face).iter().map(|tile| tile.fragment.clone()).collect(),
        Region::Part(fragments) => fragments,
    };
    all.into_iter().map(move |fragment| (face, fragment))
}

/// The parts of faces that these neighbours touch.
pub(super) fn touched<'s>(part: &Part, subrelaxers: impl Iterator<Item = &'s Subrelaxer>) -> Vec<(usize, Fragment)> {
    let covers = subrelaxers.flat_map(|it| it.covers.iter().map(|cover| (cover.face, cover.region(&it.contact))));
    covers.flat_map(|(face, region)| fragments(part, face, region)).collect()
}

impl Link<'_> {
    /// The parts of faces that samples stand for: what neighbours touch and boundaries claim, and the whole of a face
    /// that has a sample elsewhere.
    pub(super) fn sampled_regions(
        &self,
        part: &Part,
        (seating, points): (&Seating, &[Point]),
        subrelaxers: &[Subrelaxer],
        claimed: &[Surface],
    ) -> Result<Vec<(usize, Fragment)>> {
        let feet = (0..points.len()).map(|sample| seating.foot(sample));
        let feet = feet.map(|(face, xi)| (face, part.skin.faces[face].map.position_at(xi))).into_group_map();
        let holds = |(face, fragment): &(usize, Fragment), x: Point| {
            fragment.bounds().grown(1e-6 * part.skin.faces[*face].map.bounds().diagonal()).contains(x)
        };
        let mut regions = touched(part, tied(part, subrelaxers, self.field));
        let claims = claimed.iter().filter_map(|surface| {
            let Role::Boundary { index, .. } = surface.role else { return None };
            let face = part.mesh.skin.partition_point(|facet| facet.cell < surface.cell);
            Some((index, fragments(part, face, surface.region.clone())))
        });
        for (index, claims) in claims.into_group_map().into_iter().sorted_by_key(|group| group.0) {
            let claims = claims.into_iter().flatten().collect_vec();
            if !claims.iter().any(|claim| feet.get(&claim.0).into_iter().flatten().any(|&x| holds(claim, x))) {
                let (name, fix) = (&part.model.boundaries[index].name, "narrow the boundary with `subdomain`");
                return Err(self.refusal(format!("has no points on the faces of boundary \"{name}\"; {fix}")));
            }
            regions.extend(claims);
        }
        let mut by_face = regions.into_iter().into_group_map_by(|region| region.0);
        for (face, feet) in feet {
            let known = by_face.entry(face).or_default();
            if !feet.into_iter().all(|x| known.iter().any(|region| holds(region, x))) {
                *known = fragments(part, face, Region::Whole).collect();
            }
        }
        Ok(by_face.into_iter().sorted_by_key(|group| group.0).flat_map(|group| group.1).collect())
    }

    /// Refuses a probe on a face that is not open, where only the stand-in has values.
    pub(super) fn check_probes(&self, part: &Part, faces: &[usize]) -> Result<()> {
        let cells: FxHashSet<usize> = faces.iter().map(|&face| part.mesh.skin[face].cell as usize).collect();
        Fault::any(
            part.model
                .probes
                .iter()
                .filter(|probe| probe.reaches(part.index()) && probe.fields().contains(&self.field))
                .filter_map(|probe| {
                    let found = part.mesh.locate_on_skin(&probe.points(), part.tolerance);
                    let cause = format!(
                        "has no points at probe \"{}\"; move the probe, or narrow it with `subdomain`",
                        probe.name
                    );
                    found.iter().any(|at| !cells.contains(&at.cell)).then(|| self.refusal(cause))
                }),
        )
    }
}
