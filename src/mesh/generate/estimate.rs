//! Predicts the number of triangles in a Delaunay mesh, from the area and from the body's width along its border.
//! The constants are fitted to the meshes themselves.

use itertools::Itertools;

use super::border::{Border, Curve};
use super::path::Path;
use crate::mesh::{Bounds, point};

const EQUILATERAL_AREA: f64 = 0.433;
/// The length of a segment beside a thin part, in widths of that part.
const THIN_SEGMENT: f64 = 2.1;
/// The triangles for each very short segment that grade from its length to the wanted size.
const GRADING: f64 = 3.4;
/// The triangles around a corner for each factor of e between the segments that meet there.
const CORNER_RING: f64 = 3.0;
/// The triangles around a hole for each segment, up to 24, and each factor of e between it and its surroundings.
const HOLE_RING: f64 = 1.8;
/// How many probes of the width each curve gets, and the range of their total.
const PROBES: (usize, [usize; 2]) = (64, [512, 2048]);

pub struct Estimate {
    /// Triangles that the wanted size and the curves ask for.
    pub regular: f64,
    /// Triangles in parts that are thinner than their segments.
    pub thin: f64,
}

impl Estimate {
    pub fn total(&self) -> f64 {
        (self.regular + self.thin).max(1.0)
    }
}

pub fn cells(border: &Border, size: f64) -> Estimate {
    let size = size.min(border.bounds.diagonal());
    let counts = border.curves.iter().map(|curve| curve.intervals(1.0, size)).collect_vec();
    let lengths = border.curves.iter().map(|curve| curve.path.length()).collect_vec();
    let steps = lengths.iter().zip(&counts).map(|(length, count)| length / count).collect_vec();
    let mut estimate = Estimate { regular: border.area.max(0.0) / size / size / EQUILATERAL_AREA, thin: 0.0 };

    estimate.regular += around_small_features(border, &steps, size);

    // Probes are spread by length and by segments alike, so that neither a long edge nor a detailed stretch is missed.
    let (all_counts, all_lengths) = (counts.iter().sum::<f64>(), lengths.iter().sum::<f64>());
    let probes = (PROBES.0 * counts.len()).clamp(PROBES.1[0], PROBES.1[1]) as f64;
    let (mut start, mut probe) = (0.0, 0.0);
    for curve in 0..counts.len() {
        let share = probes * (counts[curve] / all_counts + lengths[curve] / all_lengths) / 2.0;
        while jittered(probe) < start + share {
            let width = width(border, curve, (jittered(probe) - start) / share, steps[curve], size);
            let step = steps[curve].min(THIN_SEGMENT * width);
            let segments = lengths[curve] / share / step;
            let in_area = step * (width / 2.0).min(0.3 * size) / size / size / EQUILATERAL_AREA;
            let grading = GRADING * (1.0 - step / size.min(0.6 * width)).max(0.0).powi(3);
            let total = if step < steps[curve] { &mut estimate.thin } else { &mut estimate.regular };
            *total += segments * (1.0 - in_area + grading);
            probe += 1.0;
        }
        start += share;
    }
    estimate
}

fn around_small_features(border: &Border, steps: &[f64], size: f64) -> f64 {
    let jumps = border.curves.iter().zip(steps).map(|(curve, step)| (step / steps[curve.neighbours[1]]).ln().abs());
    let at_corners: f64 = jumps.map(|jump| CORNER_RING * (jump - 1.0).max(0.0)).sum();
    let holes = border.curves.chunk_by(|a, b| a.circuit == b.circuit).skip(1);
    let room = size.min((border.area / holes.clone().count() as f64).sqrt());
    let around_hole = |hole: &[Curve]| {
        let diameter = hole.iter().map(|curve| curve.path.length()).sum::<f64>() / std::f64::consts::PI;
        let segments = hole.iter().map(|curve| curve.intervals(1.0, size)).sum::<f64>();
        HOLE_RING * segments.min(24.0) * (room / diameter).ln().max(0.0)
    };
    at_corners + holes.map(around_hole).sum::<f64>()
}

/// A place between `probe` and `probe + 1` that keeps in step with no regular pattern.
fn jittered(probe: f64) -> f64 {
    probe + ((probe + 1.0) * 0.618_033_988_749_895).fract()
}

/// The distance across the body from a point of a curve; infinite if too far to matter.
fn width(border: &Border, curve: usize, t: f64, step: f64, size: f64) -> f64 {
    let own = &border.curves[curve];
    let (origin, inward) = (own.path.at(t), own.path.inward(t));
    let reach = point::add(origin, point::scale(inward, size.min(8.0 * step)));
    // The tip of a sharp corner is left as one triangle.
    let is_tip = |other| {
        (0..2).any(|end| own.neighbours[end] == other && (t - end as f64).abs() * own.path.length() < step / 2.0)
    };
    let others = border.others_near(curve, Bounds::of([origin, reach])).filter(|&other| !is_tip(other));
    let paths =
        others.map(|other| border.curves[other].path).chain(matches!(own.path, Path::Arc(_)).then_some(own.path));
    paths.filter_map(|path| path.hit(origin, inward)).fold(f64::INFINITY, f64::min).max(border.tolerance)
}
