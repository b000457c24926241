//! The way of a coolant along its walls, and the cross-section at each station.
//!
//! The shortest distances to the two ends order the walls' corners, through any bends. The sections of equal order give a
//! centre line, onto which the corners are then projected.

use std::f64::consts::PI;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::centre_line::CentreLine;
use super::wall_graph::WallGraph;
use crate::fault::{Fault, Result};
use crate::mesh::rays::FlatFace;
use crate::mesh::{Coordinates, Point, point};
use crate::model::Channel;

/// The stations of a channel, which divide its length evenly.
pub const STATIONS: usize = 1000;
const PROJECTIONS: usize = 3;

/// A patch of a wall, with some integrals over the true surface.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WallFace {
    pub face: FlatFace,
    pub area: f64,
    /// The integral of the normal, and that of the normal's product with the position from the face's first corner.
    pub normal: Point,
    pub moment: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Section {
    pub area: f64,
    /// The hydraulic diameter.
    pub diameter: f64,
    /// As in `Duct`.
    pub compactness: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    pub length: f64,
    pub sections: Vec<Section>,
    /// The area of the walls at each station.
    walls: Vec<f64>,
    /// The section of median area.
    pub typical: Section,
    pub warning: Option<String>,
}

fn refusal(Channel { name, place, .. }: &Channel, cause: String) -> Fault {
    Fault::input(place, format!("channel \"{name}\": {cause}"))
}

/// For each corner, a first guess of its distance along the channel, and about the perimeter of a cross-section.
fn order_corners(dim: usize, channel: &Channel, graph: &mut WallGraph, area: f64) -> Result<(Vec<f64>, f64)> {
    let (ends, nearest) = (channel.ends, channel.ends.map(|end| graph.nearest(end)));
    let rough = [0, 1].map(|end| graph.distances(graph.points[nearest[end]], [nearest[end]]));
    let astray = |cause: String, fix: &str| {
        Err(refusal(channel, format!("its walls do not lead from one end to the other: {cause}; {fix}")))
    };
    let [from, to] = ends.map(|end| point::describe(end, dim));
    if let Some(apart) = rough[0].iter().position(|it| it.is_infinite()) {
        let reached = (0..rough[0].len()).filter(|&it| rough[0][it].is_finite());
        let last = reached.max_by(|&a, &b| rough[0][a].total_cmp(&rough[0][b])).expect("the nearest corner is reached");
        let [last, apart] = [last, apart].map(|it| point::describe(graph.points[it], dim));
        let fix = "make all faces along the way its walls, and give each separate bore a channel of its own";
        return astray(format!("those at {from} reach to {last}, and are not joined to those at {apart}"), fix);
    }
    let longest = rough[0].iter().copied().fold(0.0, f64::max);
    let girth = if dim == 3 { area / longest } else { graph.width.map_or(0.1 * longest, |width| PI * width) };
    for (key, end, nearest) in izip!(["from", "to"], ends, nearest) {
        if point::distance(end, graph.points[nearest]) > girth {
            let [end, nearest] = [end, graph.points[nearest]].map(|it| point::describe(it, dim));
            let fix = "put it in the middle of the channel's mouth, in model coordinates, after `place`";
            return astray(format!("`{key}` is at {end}, but their nearest corner is at {nearest}"), fix);
        }
    }
    let [onward, back] = [0, 1].map(|end| graph.distances(ends[end], rough[end].iter().positions(|&it| it <= girth)));
    let length = izip!(&onward, &back).map(|(a, b)| a + b).fold(f64::MAX, f64::min);
    // A short dead end, such as a plugged drilling, counts at its junction.
    let detours = izip!(&onward, &back).map(|(a, b)| 0.5 * (a + b - length));
    let (farthest, detour) = detours.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are corners");
    if detour > (0.2 * length).clamp(0.75 * girth, 3.0 * girth) {
        let at = point::describe(graph.points[farthest], dim);
        let fix = "put `from` and `to` at the two mouths, and leave long dead ends out of the walls";
        return astray(format!("those at {at} lie far off the way from {from} to {to}"), fix);
    }
    Ok((izip!(&onward, &back).map(|(a, b)| 0.5 * (a - b + length)).collect(), girth))
}

/// The share of a face that lies below a level of a linear function with these sorted values at its corners.
fn share_below(dim: usize, [low, middle, high]: [f64; 3], level: f64) -> f64 {
    match () {
        _ if level >= high => 1.0,
        _ if level <= low => 0.0,
        _ if dim == 2 => (level - low) / (high - low),
        _ if level < middle => (level - low).powi(2) / ((high - low) * (middle - low)),
        _ => 1.0 - (high - level).powi(2) / ((high - low) * (high - middle)),
    }
}

impl Route {
    /// The route, and for each corner of each wall its distance from the inlet, in stations.
    pub fn find(space: Coordinates, channel: &Channel, walls: &[WallFace]) -> Result<(Self, Vec<[f64; 3]>)> {
        if walls.is_empty() {
            return Err(refusal(channel, "its walls claim no face; check their selectors".into()));
        }
        let (dim, mut graph) = (space.dim, WallGraph::new(space, walls.iter().map(|wall| wall.face).collect()));
        let (mut arcs, girth) = order_corners(dim, channel, &mut graph, walls.iter().map(|wall| wall.area).sum())?;
        let too_short = || {
            refusal(channel, "its walls have no length from `from` to `to`; put those points at the two mouths".into())
        };
        let mut line = None;
        for _ in 0..PROJECTIONS {
            let found = line.insert(CentreLine::new(dim, &graph, walls, &arcs, girth).ok_or_else(too_short)?);
            izip!(&mut arcs, &graph.points).for_each(|(arc, &x)| *arc = found.project(x, *arc, 0.5 * girth));
        }
        let line = line.expect("it has been projected");
        let [start, end] =
            [(0, f64::MIN), (1, f64::MAX)].map(|(end, level)| line.project(channel.ends[end], level, 0.0));
        let (first, last) = arcs.iter().copied().minmax().into_option().expect("there are corners");
        let (length, on_line) = (last - first, [start, end].map(|arc| line.at(arc)));
        if end <= start {
            return Err(too_short());
        }
        let stations =
            graph.faces.iter().map(|face| face.map(|it| (arcs[it] - first) / length * STATIONS as f64)).collect_vec();

        // Planes of symmetry through `from` and `to` close a section that the walls leave open.
        let offset = point::mean(izip!(channel.ends, on_line).map(|(end, on_line)| point::sub(end, on_line)));
        let is_bore = space.is_axisymmetric && !line.is_closed && graph.width.is_some();
        let centre = |station: f64| match line.at(first + station / STATIONS as f64 * length) {
            at if line.is_closed => at,
            [_, y, z] if is_bore => [0.0, y, z],
            at => point::add(at, offset),
        };
        let window = (girth / length * STATIONS as f64).ceil() as usize;
        let sums = wetted(space, walls, &stations, centre);
        let section = |station: usize| {
            let near = &sums[station.saturating_sub(window)..(station + window + 1).min(STATIONS)];
            let stretch = near.len() as f64 * length / STATIONS as f64;
            let [perimeter, area] = [0, 1].map(|i| near.iter().map(|sums| sums[i]).sum::<f64>() / stretch);
            let area = channel.area.or(channel.diameter.map(|it| 0.25 * it * perimeter)).unwrap_or(area);
            let diameter = channel.diameter.unwrap_or(4.0 * area / perimeter);
            let compactness = match () {
                _ if dim == 2 && !space.is_axisymmetric => 0.0,
                _ if dim == 3 && !line.is_closed && channel.area.is_none() => 0.25 / PI,
                _ => diameter * diameter / (16.0 * area),
            };
            Section { area, diameter, compactness }
        };
        let sections = (0..STATIONS).map(section).collect_vec();
        let typical =
            *sections.iter().sorted_by(|a, b| a.area.total_cmp(&b.area)).nth(STATIONS / 2).expect("there are stations");
        let is_needed = channel.viscosity.is_some() || channel.density.is_some();
        let fix = "give its `hydraulic_diameter`, and its `area` if the walls are not all of its perimeter";
        if is_needed && !sections.iter().all(|it| it.diameter > 1e-4 * girth && it.diameter.is_finite()) {
            return Err(refusal(channel, format!("its walls do not show the cross-section everywhere; {fix}")));
        }
        let is_guessed = is_needed && !line.is_closed && !is_bore && channel.area.or(channel.diameter).is_none();
        let warning = is_guessed.then(|| {
            format!(
                "{}: the walls of channel \"{}\" do not surround it, so planes of symmetry through `from` and `to` were taken to \
                 close it, for a hydraulic diameter of {}; {fix}",
                channel.place,
                channel.name,
                point::significant(typical.diameter, 3)
            )
        });
        let walls = sums.iter().map(|sums| sums[0]).collect();
        Ok((Self { length, sections, walls, typical, warning }, stations))
    }

    /// Lays the `weights` of each station's quadrature points end to end along the walls. Returns each such station with each
    /// station that it then covers, and its share there. Coolant at rest would otherwise take no heat between two points.
    pub fn overlaps(&self, weights: &[f64]) -> Vec<([usize; 2], f64)> {
        let scale = weights.iter().sum::<f64>() / self.walls.iter().sum::<f64>();
        let (mut overlaps, mut near, mut room) = (Vec::new(), 0, scale * self.walls[0]);
        for (own, &weight) in weights.iter().enumerate().filter(|it| *it.1 > 0.0) {
            let mut left = weight;
            while left > room && near + 1 < STATIONS {
                overlaps.push(([own, near], room / weight));
                (left, near, room) = (left - room, near + 1, scale * self.walls[near + 1]);
            }
            overlaps.push(([own, near], left / weight));
            room -= left;
        }
        overlaps
    }
}

/// For each station, the area of the walls, and the volume between them and the `centre` by the divergence theorem.
fn wetted(
    space: Coordinates,
    walls: &[WallFace],
    stations: &[[f64; 3]],
    centre: impl Fn(f64) -> Point,
) -> Vec<[f64; 2]> {
    let (dim, mut sums) = (space.dim, vec![[0.0; 2]; STATIONS]);
    for (wall, mut levels) in izip!(walls, stations.iter().copied()) {
        let centre = centre(levels[..dim].iter().sum::<f64>() / dim as f64);
        let ring = if space.is_axisymmetric { 0.5 + 0.5 * centre[0] / wall.face.middle(dim)[0] } else { 1.0 };
        let moment = point::dot(point::sub(centre, wall.face.corners[0]), wall.normal) - wall.moment;
        levels.sort_by(f64::total_cmp);
        let mut before = 0.0;
        for (station, sums) in
            sums.iter_mut().enumerate().take(levels[2] as usize + 1).skip((levels[0] as usize).min(STATIONS - 1))
        {
            let below = share_below(dim, levels, (station + 1) as f64);
            let share = below - std::mem::replace(&mut before, below);
            *sums = [sums[0] + share * wall.area, sums[1] + share * ring * moment / (dim - 1) as f64];
        }
    }
    sums
}
