//! The coolants of all channels. Every rank follows each of them, from the sums of the heat that the pieces offer it.

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{Patches, gathered};
use crate::agent::on_threads;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::linalg::axpy;
use crate::mesh::{Coordinates, point};
use crate::model::{Channel, Inlet, Model};
use crate::physics::Sign;
use crate::physics::channel::{Coolant, Draw, Route, STATIONS, WallFace};
use crate::physics::patches::{Incidence, Patch};
use crate::protocol::TimeLevel;
use crate::threads;

/// The coolants' values at the stations of one channel after the other: now, and at earlier time levels as a piece has them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CoolantLevels {
    pub values: Vec<f64>,
    pub past: [Vec<f64>; 3],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChannelReading {
    pub inlet: f64,
    pub outlet: f64,
    /// The mean of `u` on the walls, weighted by the film coefficient.
    pub wall: f64,
    /// The heat that the coolant takes from the walls.
    pub heat: f64,
    pub length: f64,
    pub reynolds: Option<f64>,
    pub pressure_drop: Option<f64>,
    pub warnings: Vec<String>,
}

pub struct Channels<'m> {
    model: &'m Model,
    routes: Vec<Route>,
    /// For each point of each piece's patches, its place in the `levels`, if it is on a wall.
    stations: Vec<Vec<Option<u32>>>,
    /// As from `Route::overlaps`, with places in the `levels`.
    overlaps: Vec<([usize; 2], f64)>,
    pub levels: CoolantLevels,
    pub readings: Vec<ChannelReading>,
    /// For each channel, why its correlations first failed to hold.
    doubts: Vec<Option<String>>,
}

fn wall_face(patch: &Patch) -> WallFace {
    let mut wall = WallFace { face: patch.face, area: patch.area(), normal: [0.0; 3], moment: 0.0 };
    for (at, _) in &patch.points {
        axpy(&mut wall.normal, at.weight, &at.normal);
        wall.moment += at.weight * point::dot(point::sub(at.at, patch.face.corners[0]), at.normal);
    }
    wall
}

impl<'m> Channels<'m> {
    pub(super) async fn new(
        bus: &Bus<'_>,
        model: &'m Model,
        space: Coordinates,
        pieces: &[Patches<'_>],
    ) -> Result<Self, Agreed> {
        let patches =
            pieces.iter().enumerate().flat_map(|(index, piece)| piece.all.iter().map(move |patch| (index, patch)));
        let own = patches
            .filter_map(|(index, patch)| Some((index, patch, pieces[index].boundary(patch).wall.as_ref()?.channel)))
            .collect_vec();
        let (walls, first) =
            gathered(bus, own.iter().map(|&(_, patch, channel)| (channel, wall_face(patch))).collect()).await;
        // The order of the walls must not depend on the cuts, since it breaks ties.
        let by_place = (0..walls.len()).sorted_by_cached_key(|&it| walls[it].1.face.key(space.dim));
        let members = by_place.into_group_map_by(|&wall| walls[wall].0);
        let find = |index: usize| {
            let numbers = members.get(&index).cloned().unwrap_or_default();
            let faces = numbers.iter().map(|&wall| walls[wall].1).collect_vec();
            let (route, stations) = Route::find(space, &model.channels[index], &faces)?;
            Ok((index, route, izip!(numbers, stations).collect_vec()))
        };
        let found = bus.agree(on_threads((bus.rank()..model.channels.len()).step_by(bus.ranks()), find)).await?;
        let found = gathered(bus, found).await.0.into_iter().sorted_by_key(|it| it.0).collect_vec();

        let count = |piece: &Patches| piece.all.last().map_or(0, |last| last.first_point + last.points.len());
        let mut stations = pieces.iter().map(|piece| vec![None; count(piece)]).collect_vec();
        let mut areas = vec![0.0; model.channels.len() * STATIONS];
        for (number, corners) in found.iter().flat_map(|it| &it.2) {
            let Some(&(piece, patch, channel)) = number.checked_sub(first).and_then(|it| own.get(it)) else { continue };
            for (station, (at, shares)) in izip!(&mut stations[piece][patch.first_point..], &patch.points) {
                // The points of one ring of a bore may lie on the border of two stations, and round-off must not part them.
                let along = (point::dot(*corners, *shares) + 1e-6) as usize;
                let place = channel * STATIONS + along.min(STATIONS - 1);
                *station = Some(place as u32);
                areas[place] += at.weight;
            }
        }
        let areas = bus.sums(areas).await;
        let overlaps = izip!(&found, areas.chunks(STATIONS)).flat_map(|((index, route, _), areas)| {
            route.overlaps(areas).into_iter().map(move |(pair, share)| (pair.map(|it| index * STATIONS + it), share))
        });
        let overlaps = overlaps.collect();
        let (routes, doubts) = (found.into_iter().map(|it| it.1).collect(), vec![None; model.channels.len()]);
        Ok(Self { model, routes, stations, overlaps, levels: CoolantLevels::default(), readings: Vec::new(), doubts })
    }

    /// The stations that a piece's points belong to, each with how the wall draws the coolant there.
    fn draws(
        piece: Patches,
        stations: &[Option<u32>],
        films: &[f64],
        time_level: TimeLevel,
    ) -> Result<Vec<(u32, Draw)>> {
        let mut draws = Vec::new();
        for (patch, wall) in piece.all.iter().filter_map(|patch| Some((patch, piece.boundary(patch).wall.as_ref()?))) {
            piece.each_point(patch, time_level, |place, point, weight| {
                let station = stations[place].expect("a wall's points have stations");
                let stated = wall.convection.as_ref().map(|it| point.read("convection", it, Sign::NotNegative));
                let conductance = weight * stated.transpose()?.map_or(films[station as usize], |it| it.value);
                draws.push((station, [conductance, conductance * point.u.value]));
                Ok(())
            })?;
        }
        Ok(draws)
    }

    pub(super) async fn update(
        &mut self,
        bus: &Bus<'_>,
        pieces: &[Patches<'_>],
        time_level: TimeLevel,
        probes: &[f64],
        incidences: &mut [Incidence],
    ) {
        if self.routes.is_empty() {
            return;
        }
        let coolants = match Fault::collect(self.model.channels.iter().map(|it| Coolant::at(it, time_level, probes))) {
            Ok(coolants) => coolants,
            Err(fault) => return incidences.iter_mut().for_each(|it| it.fault = Some(fault.clone())),
        };
        let films = izip!(&coolants, &self.routes).flat_map(|(coolant, route)| coolant.films(route)).collect_vec();
        let of_pieces = threads::map(izip!(pieces, &self.stations), |(&piece, stations)| {
            Self::draws(piece, stations, &films, time_level)
        });
        let mut of_walls = vec![[0.0; 2]; films.len()];
        for (found, incidence) in izip!(of_pieces, &mut *incidences) {
            match found {
                Ok(found) => {
                    found.into_iter().for_each(|(station, draw)| axpy(&mut of_walls[station as usize], 1.0, &draw))
                }
                Err(fault) => incidence.fault = Some(fault),
            }
        }
        let (of_points, mut of_walls) = (bus.sums(of_walls.into_flattened()).await, vec![[0.0; 2]; films.len()]);
        self.overlaps
            .iter()
            .for_each(|&([own, near], share)| axpy(&mut of_walls[near], share, &of_points[2 * own..][..2]));
        self.follow(&coolants, &of_walls, time_level);
        let mut seen = vec![0.0; films.len()];
        self.overlaps.iter().for_each(|&([own, near], share)| seen[own] += share * self.levels.values[near]);
        for (incidence, stations) in izip!(incidences, &self.stations) {
            let at = |station: usize| [seen[station], films[station]];
            incidence.coolant = stations.iter().map(|station| station.map_or([0.0; 2], |it| at(it as usize))).collect();
        }
    }

    /// Sets the coolants' values and readings. At the start of a run, they are in their steady state.
    fn follow(&mut self, coolants: &[Coolant], of_walls: &[Draw], TimeLevel { weights: [new, old], .. }: TimeLevel) {
        let (mut draws, [last, before, _]) = (of_walls.to_vec(), &self.levels.past);
        for (place, (draw, last, before)) in izip!(&mut draws, last, before).enumerate() {
            let capacity = coolants[place / STATIONS].capacity(&self.routes[place / STATIONS], place % STATIONS);
            axpy(draw, if capacity > 0.0 { capacity } else { 0.0 }, &[new, new * last + old * (last - before)]);
        }
        self.levels.values.resize(draws.len(), 0.0);
        let (draws, means) = (draws.as_chunks::<STATIONS>().0, self.levels.values.as_chunks_mut::<STATIONS>().0);
        let maps = izip!(coolants, draws, &mut *means)
            .map(|(it, draws, means)| [it.march(0.0, draws, means), it.retention(draws)])
            .collect_vec();
        self.readings.clear();
        for (index, (channel, coolant, route)) in izip!(&self.model.channels, coolants, &self.routes).enumerate() {
            let inlet = inlet(&self.model.channels, coolants, &maps, index);
            let outlet = coolant.march(inlet, &draws[index], &mut means[index]);
            let walls = &of_walls[index * STATIONS..][..STATIONS];
            let [conductance, drawn] = [0, 1].map(|i| walls.iter().map(|draw| draw[i]).sum::<f64>());
            if self.doubts[index].is_none() && self.model.is_correlated(index) {
                self.doubts[index] = coolant.doubt(route).map(|doubt| {
                    format!(
                        "{}: channel \"{}\" is outside the range of its correlation, so its film coefficient is uncertain: {doubt}; \
                         give its walls a `convection` if you know a better one",
                        channel.place, channel.name
                    )
                });
            }
            self.readings.push(ChannelReading {
                inlet,
                outlet,
                wall: if conductance > 0.0 { drawn / conductance } else { outlet },
                heat: izip!(walls, &means[index]).map(|([conductance, drawn], mean)| drawn - conductance * mean).sum(),
                length: route.length,
                reynolds: coolant.reynolds(route),
                pressure_drop: coolant.pressure_drop(route),
                warnings: route.warning.iter().chain(&self.doubts[index]).cloned().collect(),
            });
        }
    }
}

/// The value at a channel's inlet. `maps` has each channel's outlet for an inlet of zero, and its slope. The channels before
/// this one end in a given inlet, or go round a closed loop.
fn inlet(channels: &[Channel], coolants: &[Coolant], maps: &[[f64; 2]], mut index: usize) -> f64 {
    let (mut passed, [mut offset, mut slope]) = (Vec::<(usize, [f64; 2])>::new(), [0.0, 1.0]);
    while let Inlet::After(before) = channels[index].inlet {
        if let Some(&(_, [then_offset, then_slope])) = passed.iter().find(|it| it.0 == index) {
            // The value where the loop closes solves `then_offset + then_slope x = offset + slope x`.
            let closing = (offset - then_offset) / (then_slope - slope);
            return then_offset + if closing.is_finite() { then_slope * closing } else { 0.0 };
        }
        passed.push((index, [offset, slope]));
        (index, [offset, slope]) = (before, [offset + slope * maps[before][0], slope * maps[before][1]]);
    }
    offset + slope * coolants[index].inlet.expect("the inlet is given")
}

impl CoolantLevels {
    pub fn begin_step(&mut self) {
        if self.past[0].is_empty() {
            self.past[0].clone_from(&self.values);
        }
        self.past.rotate_right(1);
        self.past[0].clone_from(&self.values);
    }

    pub fn abandon_step(&mut self) {
        self.values.clone_from(&self.past[0]);
        self.past.rotate_left(1);
    }
}
