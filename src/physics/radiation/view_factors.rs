//! View factors by quasi-Monte Carlo rays.
//!
//! The rays of both patches of a pair estimate its exchange area, which is either's area times its view factor. Each ray
//! counts as one over the sum of the two densities of rays (the balance heuristic). The estimate is thus reciprocal, and
//! relies on the smaller patch, whose rays lie closer.

use std::hash::BuildHasher;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::mesh::Coordinates;
use crate::mesh::rays::{FlatFace, Scene};

/// The rays of all emitting patches times the accuracy: in the plane, where they have two parameters, and otherwise.
const RAYS: [f64; 2] = [500.0, 2000.0];
/// The fewest rays of a patch: in the plane, about an axis, and in space.
const FEWEST: [f64; 3] = [256.0, 512.0, 128.0];
/// The longest sequence that the sampler has.
const MOST: f64 = 65_536.0;
const MOST_IN_ALL: f64 = 32e6;
/// A ray that runs along two parallel mirrors is given up after this many reflections.
const MAX_REFLECTIONS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finish {
    /// The patch has the emissivity of the boundary with this index.
    Grey(usize),
    /// The patch reflects all, and diffusely.
    White,
    Mirror,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Radiator {
    pub face: FlatFace,
    pub area: f64,
    pub finish: Finish,
}

/// What one patch's rays tell.
pub struct Row {
    pub patch: usize,
    /// The patches that they meet, each with their part of the pair's exchange area.
    pub links: Box<[(u32, f32)]>,
    /// The area that sees the surroundings.
    pub open: f64,
    /// The area whose rays end in a solid, as at a crack between two facetings of a curve.
    pub blind: f64,
}

pub struct Tracer<'r> {
    space: Coordinates,
    radiators: &'r [Radiator],
    scene: Scene,
    rays: Vec<u32>,
}

impl<'r> Tracer<'r> {
    pub fn new(space: Coordinates, radiators: &'r [Radiator], accuracy: f64) -> Self {
        let kind = space.dim - 2 + usize::from(space.dim == 3 || space.is_axisymmetric);
        let budget = (RAYS[kind.min(1)] / accuracy).min(MOST_IN_ALL);
        let is_grey = |it: &Radiator| matches!(it.finish, Finish::Grey(_));
        let totals = [false, true].map(|grey| {
            let alike = radiators.iter().filter(|it| it.finish != Finish::Mirror && (is_grey(it) || !grey));
            alike.fold([0.0; 2], |[area, count], it| [area + it.area, count + 1.0])
        });
        // Half of the rays go by area and half by count. The sequence is most even at a power of two.
        let rays = radiators.iter().map(|it| {
            let [area, count] = totals[usize::from(is_grey(it))];
            (0.5 * budget * (it.area / area + count.recip())).clamp(FEWEST[kind], MOST).log2().round().exp2() as u32
        });
        Self { space, radiators, rays: rays.collect(), scene: Scene::new(space, radiators.iter().map(|it| it.face).collect()) }
    }

    fn density(&self, patch: usize) -> f64 {
        f64::from(self.rays[patch]) / self.radiators[patch].area
    }

    pub fn trace(&self, patch: usize) -> Row {
        let (face, count) = (&self.radiators[patch].face, self.rays[patch]);
        // The seed follows from the patch's place, so that no cut and no rank count changes its rays.
        let seed = rustc_hash::FxBuildHasher.hash_one(face.middle(self.space.dim).map(|x| (x as f32).to_bits())) as u32;
        let (mut met, mut escaped) = (Vec::with_capacity(count as usize), 0_u32);
        for index in 0..count {
            let [u, s, v, t] = sobol_burley::sample_4d(index, 0, seed).map(|it| f64::from(it) + 2e-8);
            let mut ray = self.scene.leaving(patch, face.point(self.space, [s, t]), face.diffuse_direction(self.space, [u, v]));
            for _ in 0..MAX_REFLECTIONS {
                match self.scene.cast(ray) {
                    None => escaped += 1,
                    Some(hit) if !hit.is_front => {}
                    Some(hit) if self.radiators[hit.face].finish == Finish::Mirror => {
                        ray = hit.reflected;
                        continue;
                    }
                    Some(hit) => met.push(hit.face as u32),
                }
                break;
            }
        }
        met.sort_unstable();
        let own = self.density(patch);
        let link = |(rays, &other): (usize, &u32)| (other, (rays as f64 / (own + self.density(other as usize))) as f32);
        Row {
            patch,
            links: met.iter().dedup_with_count().map(link).collect(),
            open: f64::from(escaped) / own,
            blind: f64::from(count - escaped - met.len() as u32) / own,
        }
    }
}
