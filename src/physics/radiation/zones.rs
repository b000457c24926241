//! Zones: groups of patches that share one irradiation.
//!
//! Thin shields and small details have far more patches than their radiation needs. The irradiation varies over the distance
//! to what a surface sees, its clearance, so patches may form a zone that is small beside that and turns little.

use itertools::Itertools;

use super::Radiator;
use crate::mesh::rays::Scene;
use crate::mesh::{Bounds, Coordinates};

/// The patches that stay apart in any case, times the accuracy, for one division of a facet: in 2D and in 3D.
const APART: [f64; 2] = [2.5, 7.5];
/// Beyond that, the zones grow with this power of the patches, so that refinement still converges.
const GROWTH: f64 = 0.25;
/// The accuracy at which a zone of undivided facets may be as large as its clearance.
const COARSEST: f64 = 0.005;
const TIGHTENING: f64 = 1.2;
const SOUNDINGS: u32 = 8;

/// How finely the surfaces are to be divided.
#[derive(Clone, Copy)]
pub struct Resolution {
    pub accuracy: f64,
    /// The patches along a facet's edge.
    pub divisions: usize,
}

impl Resolution {
    /// The least number of zones for so many patches. If it is not less, each patch is a zone.
    pub fn least_zones(self, dim: usize, patches: usize) -> usize {
        let apart = APART[dim - 2] / self.accuracy * self.divisions.pow(dim as u32 - 1) as f64;
        (apart * (patches as f64 / apart).powf(GROWTH)) as usize
    }
}

/// Lowers the `clearances` of a patch, and of those that it sees, by a few rays.
pub fn sound(space: Coordinates, scene: &Scene, patch: usize, clearances: &mut [f32]) {
    let face = &scene.faces[patch];
    for index in 0..SOUNDINGS {
        let [u, v, ..] = sobol_burley::sample_4d(index, 0, 0).map(f64::from);
        let ray = scene.leaving(patch, face.middle(space.dim), face.diffuse_direction(space, [u, v]));
        if let Some(hit) = scene.cast(ray).filter(|hit| hit.is_front) {
            // The scene's last faces are mirrors, which have no clearance.
            for end in [patch, hit.face] {
                clearances.get_mut(end).into_iter().for_each(|it| *it = it.min(hit.distance as f32));
            }
        }
    }
}

struct Zone {
    patches: Vec<u32>,
    /// The angle that the zone subtends at its clearance, or that its normal turns by, whichever is larger.
    angle: f64,
    /// The coordinate of `place` that causes that angle, and the middle of its range.
    cut: (usize, f64),
}

/// A patch's middle, and then its normal.
fn place(dim: usize, radiator: &Radiator, coordinate: usize) -> f64 {
    if coordinate < 3 { radiator.face.middle(dim)[coordinate] } else { radiator.face.normal[coordinate - 3] }
}

/// The patches of each zone.
pub fn zones(dim: usize, radiators: &[Radiator], clearances: &[f32], resolution: Resolution) -> Vec<Vec<u32>> {
    let reach = 0.25 * Bounds::of(radiators.iter().flat_map(|it| it.face.corners)).diagonal();
    let zone = |patches: Vec<u32>| {
        let faces = || patches.iter().map(|&it| &radiators[it as usize].face);
        let clearance = patches.iter().map(|&it| f64::from(clearances[it as usize])).fold(reach, f64::min);
        let bounds = [Bounds::of(faces().map(|it| it.middle(dim))), Bounds::of(faces().map(|it| it.normal))];
        // Unequal weights and an uneven cut keep round-off from deciding in a symmetric model.
        let span = |it: usize| {
            bounds[it / 3].extent()[it % 3] * (1.0 + 0.013 * it as f64) / if it < 3 { clearance } else { 1.0 }
        };
        let widest = (0..6).max_by(|&a, &b| span(a).total_cmp(&span(b))).expect("there are coordinates");
        let bounds = &bounds[widest / 3];
        Zone {
            angle: span(widest),
            cut: (widest, bounds.low[widest % 3] + 0.5017 * bounds.extent()[widest % 3]),
            patches,
        }
    };
    let by_finish = (0..radiators.len() as u32).into_group_map_by(|&it| radiators[it as usize].finish);
    let mut zones = by_finish.into_iter().sorted_by_key(|it| it.0).map(|it| zone(it.1)).collect_vec();
    let mut limit = (resolution.accuracy / COARSEST).sqrt().min(1.0) / resolution.divisions as f64;
    loop {
        let mut pending = std::mem::take(&mut zones);
        while let Some(next @ Zone { cut: (coordinate, middle), .. }) = pending.pop() {
            if next.angle <= limit {
                zones.push(next);
                continue;
            }
            let halves =
                next.patches.into_iter().partition(|&it| place(dim, &radiators[it as usize], coordinate) < middle);
            match <[Vec<u32>; 2]>::from(halves) {
                // The patches differ by round-off alone.
                [none, patches] | [patches, none] if none.is_empty() => {
                    zones.push(Zone { patches, angle: 0.0, cut: (0, 0.0) })
                }
                halves => pending.extend(halves.map(zone)),
            }
        }
        if zones.len() >= resolution.least_zones(dim, radiators.len()) || zones.iter().all(|zone| zone.angle == 0.0) {
            return zones.into_iter().map(|zone| zone.patches).collect();
        }
        limit /= TIGHTENING;
    }
}
