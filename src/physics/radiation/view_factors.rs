//! View factors by quasi-Monte Carlo rays.
//!
//! The rays of both zones of a pair estimate its exchange area, which is either's area times its view factor. Each ray
//! counts as one over the sum of the two densities of rays (the balance heuristic). The estimate is thus reciprocal, and
//! relies on the smaller zone, whose rays lie closer.

use std::hash::BuildHasher;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::mesh::Coordinates;
use crate::mesh::rays::{FlatFace, Scene};

/// The rays of all emitting zones times the accuracy: in the plane, where they have two parameters, and otherwise.
const RAYS: [f64; 2] = [500.0, 2000.0];
/// The fewest rays of a zone: in the plane, about an axis, and in space.
const FEWEST: [f64; 3] = [256.0, 512.0, 128.0];
/// The longest sequence that the sampler has.
const MOST: f64 = 65_536.0;
const MOST_IN_ALL: f64 = 32e6;
/// A ray that runs along two parallel mirrors is given up after this many reflections.
const MAX_REFLECTIONS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Finish {
    /// The patch has the emissivity of the boundary with this index.
    Grey(usize),
    /// The patch reflects all, and diffusely.
    White,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Radiator {
    pub face: FlatFace,
    pub area: f64,
    pub finish: Finish,
}

/// What one zone's rays tell.
pub struct Row {
    pub zone: usize,
    /// The zones that they meet, each with their part of the pair's exchange area.
    pub links: Box<[(u32, f32)]>,
    /// The area that sees the surroundings.
    pub open: f64,
    /// The area whose rays end in a solid, as at a crack between two facetings of a curve.
    pub blind: f64,
}

pub struct Tracer<'r> {
    space: Coordinates,
    patches: &'r [Radiator],
    scene: Scene,
    /// The zones, each with the face of one of its patches.
    pub zones: Vec<Radiator>,
    members: Vec<Vec<u32>>,
    /// The zone of each patch.
    pub owners: Vec<u32>,
    rays: Vec<u32>,
}

impl<'r> Tracer<'r> {
    /// The `scene` has the faces of the `patches`, and then the mirrors. `members` has the patches of each zone.
    pub fn new(
        space: Coordinates,
        patches: &'r [Radiator],
        scene: Scene,
        mut members: Vec<Vec<u32>>,
        accuracy: f64,
    ) -> Self {
        let mut owners = vec![0; patches.len()];
        for (zone, members) in members.iter_mut().enumerate() {
            // Neither a cut nor the rank count may change the rays.
            members.sort_by_cached_key(|&it| patches[it as usize].face.key(space.dim));
            members.iter().for_each(|&it| owners[it as usize] = zone as u32);
        }
        let zone = |members: &Vec<u32>| Radiator {
            area: members.iter().map(|&it| patches[it as usize].area).sum(),
            ..patches[members[0] as usize]
        };
        let zones = members.iter().map(zone).collect_vec();
        let kind = space.dim - 2 + usize::from(space.dim == 3 || space.is_axisymmetric);
        let budget = (RAYS[kind.min(1)] / accuracy).min(MOST_IN_ALL);
        let is_grey = |it: &Radiator| matches!(it.finish, Finish::Grey(_));
        let totals = [false, true].map(|grey| {
            let alike = zones.iter().filter(|it| is_grey(it) || !grey);
            alike.fold([0.0; 2], |[area, count], it| [area + it.area, count + 1.0])
        });
        // Half of the rays go by area and half by count. The sequence is most even at a power of two.
        let rays = zones.iter().map(|it| {
            let [area, count] = totals[usize::from(is_grey(it))];
            (0.5 * budget * (it.area / area + count.recip())).clamp(FEWEST[kind], MOST).log2().round().exp2() as u32
        });
        Self { space, patches, rays: rays.collect(), scene, zones, members, owners }
    }

    fn density(&self, zone: usize) -> f64 {
        f64::from(self.rays[zone]) / self.zones[zone].area
    }

    pub fn trace(&self, zone: usize) -> Row {
        let (Radiator { face, area, .. }, members, count) = (&self.zones[zone], &self.members[zone], self.rays[zone]);
        let seed = rustc_hash::FxBuildHasher.hash_one(face.key(self.space.dim)) as u32;
        let shares = members.iter().map(|&it| self.patches[it as usize].area / area);
        let spans = shares.scan(0.0, |sum, share| Some([std::mem::replace(sum, *sum + share), share])).collect_vec();
        let (mut met, mut escaped) = (Vec::with_capacity(count as usize), 0_u32);
        for index in 0..count {
            let [u, s, v, t] = sobol_burley::sample_4d(index, 0, seed).map(|it| f64::from(it) + 2e-8);
            let member = spans.partition_point(|span| span[0] <= s) - 1;
            let (patch, s) = (members[member] as usize, ((s - spans[member][0]) / spans[member][1]).min(1.0));
            let face = &self.patches[patch].face;
            let mut ray =
                self.scene.leaving(patch, face.point(self.space, [s, t]), face.diffuse_direction(self.space, [u, v]));
            for _ in 0..MAX_REFLECTIONS {
                match self.scene.cast(ray) {
                    None => escaped += 1,
                    Some(hit) if !hit.is_front => {}
                    Some(hit) if hit.face >= self.patches.len() => {
                        ray = hit.reflected;
                        continue;
                    }
                    Some(hit) => met.push(self.owners[hit.face]),
                }
                break;
            }
        }
        met.sort_unstable();
        let own = self.density(zone);
        let link = |(rays, &other): (usize, &u32)| (other, (rays as f64 / (own + self.density(other as usize))) as f32);
        Row {
            zone,
            links: met.iter().dedup_with_count().map(link).collect(),
            open: f64::from(escaped) / own,
            blind: f64::from(count - escaped - met.len() as u32) / own,
        }
    }
}
