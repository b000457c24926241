//! From the differences between a solution and its checks to an error bar for each output.

use std::collections::BTreeMap;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::outputs::{Output, Readings, Scale};
use crate::mesh::Point;
use crate::model::{Field, Interface, Joint, Model, ProbeKind, Reduction, Scheme};

/// A bar is this many times the difference from the check, which covers a check that leaves half of the error.
pub const AMPLIFICATION: f64 = 2.0;
/// The error at a point may cross zero there, so its bar also has this share of the error in the cell around it.
const NEARBY: f64 = 0.3;
/// Parabolas stand for the arcs of a shape, in the check too. They meet at an angle, which changes a gradient there by up
/// to this fraction of the cube of the arcs' angle.
const KINK: f64 = 0.2;
/// Across a `gap`, the parabolas' ripple is pressed flat. That takes a stress of up to this fraction of the stiffness times
/// the cube of the arcs' angle.
const RIPPLE: f64 = 0.012;

/// What the cells at a probe's place tell.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Site {
    /// The root mean square of the field's error, and that of its gradient's as a fraction of the gradient.
    pub error: f64,
    pub gradient_error: f64,
    pub stiffness: f64,
    /// Whether the place is on the skin, and whether the skin stands for a curved surface there.
    pub is_on_skin: bool,
    pub is_curved: bool,
    /// The largest angle by which a facet of a shape turns there.
    pub arc: f64,
    /// The size of the cells there, or zero if there are none.
    pub size: f64,
}

impl Site {
    pub fn merged(self, other: Self) -> Self {
        Self {
            error: self.error.max(other.error),
            gradient_error: self.gradient_error.max(other.gradient_error),
            stiffness: self.stiffness.max(other.stiffness),
            is_on_skin: self.is_on_skin || other.is_on_skin,
            is_curved: self.is_curved || other.is_curved,
            arc: self.arc.max(other.arc),
            size: self.size.max(other.size),
        }
    }
}

/// All that one pass has found.
pub struct Evidence<'a> {
    pub solved: &'a Readings,
    /// The check of higher order, and that with halved time steps.
    pub richer: &'a Readings,
    pub finer: Option<&'a Readings>,
    /// The site of each probe.
    pub sites: &'a [Site],
    /// By field: the relative L2 errors of the meshes and of the time steps, and the range of the values.
    pub field_errors: &'a BTreeMap<Field, [f64; 2]>,
    pub field_ranges: &'a BTreeMap<Field, f64>,
    /// The size of the smallest cell.
    pub smallest_cell: f64,
    /// The largest relative error of the curved surfaces of any solid.
    pub shape_error: f64,
    pub dim: usize,
    /// The share of the meshes' error that the reported solution has: one, unless `richer` is what is reported.
    pub share_left: f64,
}

/// The error bar of one output, in parts.
#[derive(Clone, Copy, Debug)]
pub struct Bar {
    pub value: f64,
    /// The check's value less the solution's, at the point of a line where that is largest.
    pub difference: f64,
    pub nearby: f64,
    pub of_steps: f64,
    /// The root mean square of the difference over the rows.
    pub of_history: f64,
    pub scale: Scale,
    pub place: Option<Point>,
}

/// The index and the size of the largest difference of two outputs. Values that are not finite have none.
fn largest_difference(one: &[f64], other: &[f64]) -> (usize, f64) {
    let differences = izip!(one, other).map(|(one, other)| other - one).enumerate().filter(|it| it.1.is_finite());
    differences.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default()
}

impl Evidence<'_> {
    pub fn bar(&self, model: &Model, output: Output) -> Bar {
        let bar = self.bar_of_differences(model, output);
        match output {
            Output::Probe(index) if model.probes[index].time_when.is_some() => self.bar_of_time(model, index, bar),
            Output::Probe(index) => self.bar_of_probe(model, index, bar),
            _ => bar,
        }
    }

    fn bar_of_time(&self, model: &Model, index: usize, bar: Bar) -> Bar {
        // An error of the measured value moves the time by as long as the value takes to change by that much.
        let (level, rate) = self.solved.crossings[index].map_or((0.0, f64::INFINITY), |it| (it.level, it.rate.abs()));
        let (times, rate) = (&self.solved.times, rate.max(f64::MIN_POSITIVE));
        let difference = if rate.is_finite() { bar.difference * rate } else { 0.0 };
        let scale = Output::Probe(index).scale(model, self.richer, difference.abs());
        let of_value = self.bar_of_probe(model, index, Bar { value: level, difference, scale, ..bar });
        let span = times[times.len() - 1] - times[0];
        let elapsed = if bar.value > times[0] { bar.value - times[0] } else { span };
        Bar {
            nearby: (of_value.nearby / rate).min(span),
            of_history: of_value.of_history * elapsed / scale.promised.max(scale.noise).max(f64::MIN_POSITIVE),
            scale: Scale { promised: elapsed, aim: elapsed, noise: (scale.noise / rate).min(1e-4 * elapsed) },
            ..bar
        }
    }

    fn bar_of_differences(&self, model: &Model, output: Output) -> Bar {
        let is_time = output.probe(model).is_some_and(|probe| probe.time_when.is_some());
        // A condition that never holds is compared as if it did at the end, which is the least that it can be off.
        let values_of = |run: &Readings| match (run.values.get(&output), run.times.last()) {
            (Some(values), Some(&end)) if is_time => vec![values[0].min(end)],
            (values, _) => values.cloned().unwrap_or(vec![0.0]),
        };
        let values = values_of(self.solved);
        let from = |check: &Readings| largest_difference(&values, &values_of(check));
        let (index, difference) = from(self.richer);
        let scale = output.scale(model, self.richer, difference.abs());
        // Halving leaves a quarter of the error at second order, and half at first.
        let is_euler = model.time.as_ref().is_some_and(|time| time.scheme == Scheme::BackwardEuler);
        let of_steps = self.finer.map_or(0.0, |finer| from(finer).1.abs() * if is_euler { 2.6 } else { AMPLIFICATION });
        let place = match output {
            Output::Probe(number) => model.probes[number].points().get(index).copied().or(self.richer.places[number]),
            _ => None,
        };
        Bar { value: values[index], difference, nearby: 0.0, of_steps, of_history: 0.0, scale, place }
    }

    /// Adds what the differences of a probe's value cannot show.
    fn bar_of_probe(&self, model: &Model, number: usize, mut bar: Bar) -> Bar {
        let (output, probe, site) = (Output::Probe(number), &model.probes[number], self.sites[number]);
        let Bar { difference, scale, .. } = bar;
        let is_extreme = matches!(probe.kind, ProbeKind::Reduce { how: Reduction::Min | Reduction::Max, .. });
        // The extreme of a field may hide in a layer that neither order resolves. Before an outlet, the two may then agree
        // closely. They agree exactly only on a value that is held.
        let is_in_layer = is_extreme && model.equations(output.field(model)).any(|it| it.velocity.is_some());
        if (matches!(probe.kind, ProbeKind::At(_)) || (is_extreme && !output.reads_gradient(model)))
            && difference.abs() > if is_in_layer { 0.0 } else { scale.noise }
            && probe.over_time != Some(Reduction::Integral)
        {
            let range = self.field_ranges.get(&output.field(model)).copied().unwrap_or(0.0);
            let share = if range > 0.0 { site.error / range * scale.promised } else { 0.0 };
            // A value errs by a part of its cell's error, but a layer may hide all of it from an extreme.
            bar.nearby = if is_in_layer { 1.0 } else { NEARBY }
                * if output.reads_gradient(model) { site.gradient_error * bar.value.abs() } else { share };
        }
        if output.reads_pressure(model) {
            // The pressure errs as the viscous stress does, whatever its level.
            bar.nearby = if bar.nearby > 0.0 {
                NEARBY * std::f64::consts::TAU * site.stiffness * site.error / site.size
            } else {
                0.0
            };
        } else if output.reads_gradient(model) {
            bar.nearby += KINK * site.arc.powi(3) * bar.value.abs();
        }
        let closes_gap = |it: &Interface| it.mechanical == Joint::Contact && it.gap.is_some();
        if probe.of.reads_contact_pressure()
            && bar.value > 0.0
            && self.dim == 2
            && model.interfaces.iter().any(closes_gap)
        {
            bar.nearby += RIPPLE * site.stiffness * site.arc.powi(3);
        }
        if !(output.reads_gradient(model) || is_extreme || probe.over_time.is_some())
            && self.solved.times.len() == self.richer.times.len()
        {
            bar.of_history = self.history_difference(number);
        }
        bar
    }

    fn history_difference(&self, probe: usize) -> f64 {
        let (times, rows) =
            (&self.solved.times, izip!(self.solved.histories[probe].rows(), self.richer.histories[probe].rows()));
        let squares = rows.skip(1).zip(times.windows(2)).map(|((one, other), ends)| {
            largest_difference(&one.to_vec(), &other.to_vec()).1.powi(2) * (ends[1] - ends[0])
                / (times[times.len() - 1] - times[0])
        });
        squares.sum::<f64>().sqrt()
    }
}
