//! The radiosity equations of all zones that radiate or reflect. Every rank has their vectors, and a share of the matrix.

use std::sync::Arc;

use itertools::{Itertools, izip};

use super::exchange_areas::ExchangeAreas;
use super::{Patches, gathered};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::{axpy, dot};
use crate::mesh::rays::Scene;
use crate::mesh::{Coordinates, point};
use crate::model::{Model, Solve};
use crate::physics::Sign;
use crate::physics::patches::{Incidence, Patch, divide, divisions};
use crate::physics::radiation::zones::{Resolution, sound, zones};
use crate::physics::radiation::{Finish, Radiator, Tracer, black_body, emissivity, mirrors};
use crate::protocol::{Opening, Piece, Role, TimeLevel, Topic};
use crate::space::FunctionSpace;
use crate::threads;

/// A cavity is closed if no more than this share of a boundary's radiation escapes.
const LEAK: f64 = 1e-4;
/// The reflections are solved to round-off, since Newton's method takes differences of them.
const TOLERANCE: f64 = 1e-14;
const MAX_ITERATIONS: usize = 5000;

pub struct Enclosure<'m> {
    model: &'m Model,
    areas: Vec<f64>,
    is_emitter: Vec<bool>,
    matrix: ExchangeAreas,
    /// The zone of each patch of each piece, if it radiates.
    numbers: Vec<Vec<Option<usize>>>,
    /// The solution of the last solve for the reflections, from which the next starts.
    guess: Vec<f64>,
}

/// The faces of a piece that only reflect.
fn reflectors(space: Coordinates, piece: &Piece) -> Vec<Radiator> {
    let of_opening = |Opening { cell, side, region }: &Opening| {
        let facet = piece.mesh.facet_map(*cell as usize, usize::from(*side));
        divide(space, &facet, region, divisions(space, piece.order), 4)
    };
    let patches = piece.reflectors.iter().flat_map(of_opening);
    patches
        .map(|(face, points)| Radiator { face, area: points.iter().map(|it| it.0.weight).sum(), finish: Finish::White })
        .collect()
}

/// Refuses each boundary without an `ambient` whose radiation escapes, at once or after reflections.
fn check_leaks(model: &Model, dim: usize, radiators: &[Radiator], matrix: &ExchangeAreas) -> Result<()> {
    let by_source = (0..radiators.len()).filter_map(|zone| Some((matrix.sources[zone]?, zone))).into_group_map();
    let leak = |(source, zones): (usize, Vec<usize>)| {
        let boundary = &model.boundaries[source];
        let open: f64 = zones.iter().map(|&it| matrix.open[it]).sum();
        let whole: f64 = zones.iter().map(|&it| radiators[it].area).sum();
        (boundary.emission.as_ref()?.ambient.is_none() && open > LEAK * whole).then_some(())?;
        let share = |&zone: &usize| matrix.open[zone] / radiators[zone].area;
        let worst = zones.into_iter().max_by(|a, b| share(a).total_cmp(&share(b)))?;
        let cause = format!(
            "boundary \"{}\": its cavity leaks, for {}% of the view from its faces and from those that reflect them is open, most \
             of all at {}; give it the `ambient` that they see there, or close the opening with a part or with `mirror = true`",
            boundary.name,
            point::significant(100.0 * open / whole, 2),
            point::describe(radiators[worst].face.middle(dim), dim)
        );
        Some(Fault::input(&boundary.place, cause))
    };
    Fault::any(by_source.into_iter().sorted_by_key(|it| it.0).filter_map(leak))
}

/// The patches of each zone.
async fn find_zones(
    bus: &Bus<'_>,
    space: Coordinates,
    radiators: &[Radiator],
    scene: &Scene,
    resolution: Resolution,
) -> Vec<Vec<u32>> {
    let count = radiators.len();
    if resolution.least_zones(space.dim, count) >= count {
        return (0..count as u32).map(|patch| vec![patch]).collect();
    }
    let (stride, least) = (bus.ranks() * threads::count(), |some: Vec<f32>, more: Vec<f32>| {
        izip!(some, more).map(|(a, b)| a.min(b)).collect()
    });
    let of_thread = |first: usize| {
        let mut clearances = vec![f32::MAX; count];
        (first..count).step_by(stride).for_each(|patch| sound(space, scene, patch, &mut clearances));
        clearances
    };
    let own =
        threads::map((bus.rank()..stride).step_by(bus.ranks()), of_thread).reduce(least).expect("there is a thread");
    zones(space.dim, radiators, &bus.combine(Topic::Exchange, own, least).await, resolution)
}

impl<'m> Enclosure<'m> {
    pub(super) async fn new(
        bus: &Bus<'_>,
        model: &'m Model,
        space: Coordinates,
        functions: &FunctionSpace,
        pieces: &[Patches<'_>],
    ) -> Result<Self, Agreed> {
        let (mut own, mut cuts, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for &piece in pieces {
            let mut enlist = |patch: &Patch| {
                let Role::Boundary { index, .. } = piece.heat.layout().surfaces[patch.surface].role else {
                    return None;
                };
                cuts.extend((model.boundaries[index].is_mirror && patch.area() > 0.0).then_some((index, patch.face)));
                model.boundaries[index].emission.as_ref()?;
                own.push(Radiator { face: patch.face, area: patch.area(), finish: Finish::Grey(index) });
                Some(own.len() - 1)
            };
            numbers.push(piece.all.iter().map(&mut enlist).collect_vec());
        }
        own.extend(threads::map(&functions.pieces, |piece: &Arc<Piece>| reflectors(space, piece)).flatten());
        let (radiators, first) = gathered(bus, own).await;
        let accuracy = model.solve.accuracy.or(Solve::default().accuracy).unwrap_or_default();
        let finest = functions.pieces.iter().map(|piece| divisions(space, piece.order)).fold(1, usize::max);
        let resolution = Resolution { accuracy, divisions: bus.combine(Topic::Exchange, finest, usize::max).await };
        let planes = mirrors::planes(model, space, &gathered(bus, cuts).await.0, &radiators);
        let planes = bus.agree(if bus.is_root() { planes } else { Ok(planes.unwrap_or_default()) }).await?;
        let scene = Scene::new(space, radiators.iter().map(|it| it.face).chain(planes).collect());
        let members = find_zones(bus, space, &radiators, &scene, resolution).await;
        let tracer = Tracer::new(space, &radiators, scene, members, accuracy);
        numbers.iter_mut().flatten().flatten().for_each(|number| *number = tracer.owners[first + *number] as usize);

        let (mut matrix, radiators) = (ExchangeAreas::trace(bus, &tracer).await, tracer.zones);
        bus.agree(if bus.is_root() { check_leaks(model, space.dim, &radiators, &matrix) } else { Ok(()) }).await?;
        let has_ambient =
            |source: usize| model.boundaries[source].emission.as_ref().is_some_and(|it| it.ambient.is_some());
        let may_leak = matrix.sources.iter().map(|source| source.is_some_and(has_ambient)).collect_vec();
        let areas = radiators.iter().map(|it| it.area).collect_vec();
        matrix.balance(bus, &areas, |zone| may_leak[zone]).await;
        let is_emitter = radiators.iter().map(|it| matches!(it.finish, Finish::Grey(_))).collect();
        Ok(Self { model, guess: vec![0.0; areas.len()], areas, is_emitter, matrix, numbers })
    }

    /// The integrals over a patch of its emission, of its emissivity, and of the emissive power of its surroundings.
    fn integrals(&self, piece: Patches, patch: &Patch, time_level: TimeLevel) -> Result<[f64; 3]> {
        let (emission, mut sums) = (piece.boundary(patch).emission.as_ref().expect("the patch radiates"), [0.0; 3]);
        piece.each_point(patch, time_level, |_, point, weight| {
            let emissivity = emissivity(emission, point)?.value;
            let ambient = emission.ambient.as_ref().map(|it| point.read("ambient", it, Sign::Any)).transpose()?;
            let [own, around] = [Some(point.u), ambient].map(|u| u.map_or(0.0, |u| black_body(self.model, u).value));
            axpy(&mut sums, weight, &[emissivity * own, emissivity, around]);
            Ok(())
        })?;
        Ok(sums)
    }

    pub(super) async fn update(
        &mut self,
        bus: &Bus<'_>,
        pieces: &[Patches<'_>],
        time_level: TimeLevel,
        incidences: &mut [Incidence],
    ) {
        let of_piece = |(&piece, numbers): (&Patches, &Vec<Option<usize>>)| -> Result<Vec<_>> {
            let radiating = izip!(piece.all, numbers).filter_map(|(patch, number)| Some((patch, (*number)?)));
            radiating.map(|(patch, number)| Ok((number, self.integrals(piece, patch, time_level)?))).collect()
        };
        let mut sums = vec![[0.0; 3]; self.areas.len()];
        for (found, incidence) in izip!(threads::map(izip!(pieces, &self.numbers), of_piece), &mut *incidences) {
            match found {
                Ok(found) => found.into_iter().for_each(|(number, integrals)| axpy(&mut sums[number], 1.0, &integrals)),
                Err(fault) => incidence.fault = Some(fault),
            }
        }
        let sums = bus.sums(sums.into_flattened()).await;
        let irradiation = self.irradiation(bus, sums.as_chunks().0).await;
        for (incidence, numbers) in izip!(incidences, &self.numbers) {
            incidence.irradiation = numbers.iter().map(|number| number.map_or(0.0, |it| irradiation[it])).collect();
        }
    }

    /// The radiation that arrives on a unit of each zone's area, given the `integrals` of all zones.
    async fn irradiation(&mut self, bus: &Bus<'_>, integrals: &[[f64; 3]]) -> Vec<f64> {
        let Self { areas, matrix, is_emitter, .. } = &*self;
        // A zone that only reflects sees the mean surroundings of the boundary that shines on it.
        let mut of_boundaries = vec![[0.0; 2]; self.model.boundaries.len()];
        for (source, sums, area, _) in izip!(&matrix.sources, integrals, areas, is_emitter).filter(|it| *it.3) {
            axpy(&mut of_boundaries[source.expect("an emitter is its own source")], 1.0, &[sums[2], *area]);
        }
        let emitted = izip!(integrals, areas).map(|(sums, area)| sums[0] / area).collect_vec();
        let mut direct = matrix.times(bus, &emitted).await;
        for (zone, source) in matrix.sources.iter().enumerate().filter_map(|(zone, it)| Some((zone, (*it)?))) {
            let [power, area] =
                if is_emitter[zone] { [integrals[zone][2], areas[zone]] } else { of_boundaries[source] };
            direct[zone] += matrix.open[zone] * power / area;
        }
        // With the root of each reflectivity over the area as a scale, the reflections obey a definite system.
        let scale = |(source, sums, area): (&Option<usize>, &[f64; 3], &f64)| {
            let reflectivity = 1.0 - sums[1] / area;
            if source.is_some() && reflectivity > 1e-14 { (reflectivity / area).sqrt() } else { 0.0 }
        };
        let scales = izip!(&matrix.sources, integrals, areas).map(scale).collect_vec();
        let reflected = self.reflect(bus, &scales, &direct).await;
        izip!(direct, reflected, &self.areas).map(|(direct, reflected, area)| (direct + reflected) / area).collect()
    }

    /// Solves `z - S K S z = S direct` by conjugate gradients, and returns `K S z`: the power that arrives after reflections.
    async fn reflect(&mut self, bus: &Bus<'_>, scales: &[f64], direct: &[f64]) -> Vec<f64> {
        let scaled = |vector: &[f64]| izip!(vector, scales).map(|(value, scale)| value * scale).collect_vec();
        let load = scaled(direct);
        let enough = TOLERANCE.powi(2) * dot(&load, &load);
        if !(enough > 0.0 && enough.is_finite()) {
            return vec![0.0; load.len()];
        }
        // A guess from a wild iterate would leave its round-off in the solution.
        if dot(&self.guess, &self.guess) * TOLERANCE.powi(2) > 1e8 * enough {
            self.guess.fill(0.0);
        }
        let mut reflected = self.matrix.times(bus, &scaled(&self.guess)).await;
        let mut residual =
            izip!(load, &self.guess, scaled(&reflected)).map(|(load, z, back)| load - z + back).collect_vec();
        let (mut direction, mut energy) = (residual.clone(), dot(&residual, &residual));
        for _ in 0..MAX_ITERATIONS {
            if energy <= enough {
                break;
            }
            let arriving = self.matrix.times(bus, &scaled(&direction)).await;
            let response = izip!(&direction, scaled(&arriving)).map(|(along, back)| along - back).collect_vec();
            let length = energy / dot(&direction, &response);
            axpy(&mut self.guess, length, &direction);
            axpy(&mut reflected, length, &arriving);
            axpy(&mut residual, -length, &response);
            let before = std::mem::replace(&mut energy, dot(&residual, &residual));
            izip!(&mut direction, &residual).for_each(|(along, residual)| *along = residual + energy / before * *along);
        }
        reflected
    }
}
