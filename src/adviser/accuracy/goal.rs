//! Judges each pass: which outputs miss the accuracy, which are singular, and what stands in the way.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bars::{AMPLIFICATION, Bar, Evidence};
use super::outputs::Output;
use crate::adviser::gibibytes;
use crate::mesh::Point;
use crate::mesh::point::{distance, significant};
use crate::model::{Field, Model, ProbeKind};
use crate::readout::Account;

/// Smaller errors are lost among those of the iteration and of round-off.
const FINEST: f64 = 1e-11;
/// The time steps may keep this share of an output's allowed error.
const SHARE_OF_STEPS: f64 = 0.4;
/// The marking weighs at most this many demands, and none counts more than this.
const MAX_DEMANDS: usize = 6;
const MAX_RATIO: f64 = 300.0;
const LEAST_OF_FIELD: f64 = 6.0;
/// A value that has kept growing while the smallest cell shrank this much is singular. The entries are for 2D, for a
/// stress in 3D, where such cells would take too many unknowns, and for a search that has ended.
const SINGULAR_SHRINKING: [f64; 3] = [500.0, 16.0, 3.9];
/// A peak at a sharp place of the skin that grows by this fraction with the order is singular.
const SINGULAR_GROWTH: f64 = 0.06;
const MAX_AMPLIFICATION: f64 = 40.0;
/// A very small difference lets errors show that the check shares, as of shapes and quadrature. A bar therefore gains
/// this many differences, up to that share of the accuracy.
const SHARED: [f64; 2] = [8.0, 0.01];
/// What a table without events does between the steps may escape the check too, up to this share of the accuracy.
const BETWEEN_STEPS: f64 = 0.1;
/// The rounds of a contact end within this many tolerances.
const OF_CONTACT: f64 = 50.0;

/// An error that the meshes are to reduce.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Demand {
    pub field: Field,
    /// The output, or `None` for the field's L2 error.
    pub output: Option<Output>,
    /// How many times too large the sum of the cells' shares is.
    pub ratio: f64,
    pub place: Option<Point>,
    /// The share of the error that is blamed on the cells near that place.
    pub locality: f64,
}

/// What one pass found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assessment {
    /// The bar of each output. It is infinite where the output is singular.
    pub bars: BTreeMap<Output, f64>,
    /// The factors on the differences from the check, where the passes have shown the usual one to be too small.
    pub amplifications: BTreeMap<Output, f64>,
    /// The largest relative L2 error of any field.
    pub field_error: f64,
    /// The worst output, or `None` for the L2 error, with its relative error and the share that the time steps have in it.
    pub worst: (Option<Output>, f64, f64),
    pub demands: Vec<Demand>,
    /// How many times too large the error of the time steps is, or zero.
    pub step_ratio: f64,
    /// A support without faces, on which the displacement has no limit and misses the accuracy.
    #[serde(default)]
    pub loaded_edge: Option<usize>,
}

#[derive(Clone)]
pub enum Limit {
    GivenMeshes(Vec<usize>),
    Unknowns(f64),
    /// The meshes have more than this many unknowns, and so were only compared with coarser ones.
    RoughCheck(f64),
    Steps,
    FixedSteps,
    Singularity,
    RoundOff,
    /// Memory is too short; the numbers are the bytes that would be needed, and those that are there.
    Memory([f64; 2]),
    /// A trial solve failed for this reason.
    Failure(String),
}

/// One output in one pass.
#[derive(Clone, Copy)]
struct Record {
    value: f64,
    difference: f64,
    /// The size of the cells at the output's place, or of the smallest of all if it has none.
    smallest_cell: f64,
}

#[derive(Default)]
pub struct Goal {
    /// For each output, its records since the last change of an element's order.
    records: BTreeMap<Output, Vec<Record>>,
    /// The amplifications that earlier passes have shown.
    pub amplifications: BTreeMap<Output, f64>,
    /// Whether the meshes are the last, so that a value which still grows is called singular on less evidence.
    pub is_last: bool,
}

impl Goal {
    /// Forgets the earlier passes, whose differences were of another order.
    pub fn forget(&mut self) {
        self.records.clear();
    }

    /// Whether an output has moved one way from pass to pass, with a difference that does not fall, over a wide range of
    /// cell sizes.
    fn keeps_growing(&self, model: &Model, output: Output, dim: usize) -> bool {
        let (records, is_stress) = (&self.records[&output], output.field(model) == Field::DISPLACEMENT);
        let (now, is_flow) = (records[records.len() - 1], output.probe(model).is_none());
        let shrinking =
            SINGULAR_SHRINKING[if self.is_last && !is_flow { 2 } else { usize::from(dim == 3 && is_stress) }];
        let grows =
            |then: &&Record| then.difference * now.difference > 0.0 && (now.value - then.value) * now.difference >= 0.0;
        let mut run = records.iter().rev().take_while(grows);
        output.reads_gradient(model)
            && run.any(|then| {
                then.smallest_cell >= shrinking * now.smallest_cell
                    && now.difference.abs() >= 0.8 * then.difference.abs()
                    && (now.value - then.value).abs() >= now.difference.abs()
            })
    }

    /// The ratio of an output's error to its difference, from how the value has moved while the difference fell.
    fn extrapolated(&self, output: Output) -> Option<f64> {
        let [.., before, then, now] = self.records[&output][..] else { return None };
        let ratio = |old: Record, new: Record| {
            // Grading towards a strong singularity gains fast, though a higher order gains little there.
            let is_slow = (0.1..1.0).contains(&(new.difference / old.difference));
            is_slow.then(|| (new.value - old.value) / (old.difference - new.difference))
        };
        Some(1.3 * ratio(before, then)?.min(ratio(then, now)?))
    }

    /// Whether a single pass shows a peak of a gradient that is singular.
    fn looks_singular(model: &Model, evidence: &Evidence, output: Output, bar: &Bar) -> bool {
        let Output::Probe(index) = output else { return false };
        let (site, places) = (evidence.sites[index], [evidence.solved, evidence.richer].map(|it| it.places[index]));
        let stays = places[0].zip(places[1]).is_some_and(|(one, other)| distance(one, other) < 0.5 * site.size);
        let is_peak = stays || matches!(model.probes[index].kind, ProbeKind::At(_));
        let is_notable = bar.value.abs() > 0.5 * bar.scale.promised;
        output.reads_gradient(model)
            && is_peak
            && is_notable
            && site.is_on_skin
            && !site.is_curved
            && bar.difference / bar.value > SINGULAR_GROWTH
    }

    fn amplification(&mut self, model: &Model, evidence: &Evidence, output: Output, bar: &Bar) -> f64 {
        let records = self.records.entry(output).or_default();
        let at_site = if let Output::Probe(index) = output { evidence.sites[index].size } else { 0.0 };
        let smallest_cell = if at_site > 0.0 { at_site } else { evidence.smallest_cell };
        // A pass that changed only the time steps, or is judged again, tells nothing new of the meshes.
        records.pop_if(|last| {
            last.smallest_cell == smallest_cell && (last.difference / bar.difference - 1.0).abs() < 0.05
        });
        records.push(Record { value: bar.value, difference: bar.difference, smallest_cell });
        let is_alone = records.len() == 1 && self.is_last;
        let is_notable = AMPLIFICATION * bar.difference.abs() > (accuracy(model) * bar.scale.aim).max(bar.scale.noise);
        let known = self.amplifications.get(&output).copied();
        let is_sheared = output.faces_of_stress(model).is_some_and(|faces| evidence.solved.sheared.contains(&faces));
        let amplification = match self.extrapolated(output) {
            _ if is_notable && is_sheared => f64::INFINITY,
            _ if is_notable && (known == Some(f64::INFINITY) || self.keeps_growing(model, output, evidence.dim)) => {
                f64::INFINITY
            }
            _ if is_notable
                && is_alone
                && known.is_none_or(|it| it == AMPLIFICATION)
                && Self::looks_singular(model, evidence, output, bar) =>
            {
                f64::INFINITY
            }
            Some(ratio) => ratio.clamp(AMPLIFICATION, MAX_AMPLIFICATION),
            None => known.filter(|known| is_alone && known.is_finite()).unwrap_or(AMPLIFICATION),
        };
        // A pass that has hardly lessened the difference is no evidence that the error has become smaller.
        let has_stalled =
            matches!(self.records[&output][..], [.., then, now] if now.difference / then.difference > 0.8);
        let amplification =
            known.filter(|known| has_stalled && known.is_finite()).map_or(amplification, |it| it.max(amplification));
        self.amplifications.insert(output, amplification);
        amplification
    }

    /// How many times a field's error exceeds the usual estimate, to judge by its slowest output that has a limit.
    fn slowness(&self, model: &Model, field: Field) -> f64 {
        let own = self.amplifications.iter().filter(|it| it.0.field(model) == field && it.1.is_finite());
        own.map(|it| it.1 / (1.7 * AMPLIFICATION)).fold(1.0, f64::max).min(2.0)
    }

    pub fn assess(&mut self, model: &Model, evidence: &Evidence) -> Assessment {
        let (accuracy, mut assessment) = (accuracy(model), Assessment::default());
        // Returns how many times too large the meshes' error is, if it is.
        let mut weigh = |output: Option<Output>, [of_meshes, of_steps]: [f64; 2], [promised, aim, noise]: [f64; 3]| {
            let (whole, allowed) = (of_meshes + of_steps, (accuracy * aim).max(AMPLIFICATION * noise));
            let may_warn =
                !matches!(output, Some(it @ (Output::Force(_) | Output::Moment(_))) if !model.is_flow(it.field(model)));
            if may_warn && whole > AMPLIFICATION * noise && whole > assessment.worst.1 * promised {
                assessment.worst = (output, whole / promised, of_steps / whole);
            }
            let for_steps = (SHARE_OF_STEPS * allowed).max(allowed - of_meshes);
            let of_meshes_alone = allowed - of_steps.min(for_steps);
            // Shorter steps are of no use while the meshes' error is far larger.
            let for_steps = for_steps.max(0.1 * of_meshes);
            if of_steps > for_steps {
                assessment.step_ratio = assessment.step_ratio.max(of_steps / for_steps);
            }
            Some(of_meshes / of_meshes_alone).filter(|&ratio| whole > allowed && ratio > 1.0 + 1e-9)
        };
        let has_eventless = model.time.is_some() && model.expressions().any(|(expr, _)| expr.has_eventless_table());
        let of_tables = if has_eventless { BETWEEN_STEPS * accuracy } else { 0.0 };
        let (mut demands, mut bars) = (Vec::new(), BTreeMap::new());
        for &output in evidence.solved.values.keys() {
            let bar @ Bar { scale, place, .. } = evidence.bar(model, output);
            let amplification = self.amplification(model, evidence, output, &bar);
            if amplification.is_infinite() {
                bars.insert(output, f64::INFINITY);
                continue;
            }
            let of_meshes = evidence.share_left * (amplification * bar.difference.abs() + bar.nearby);
            let field = output.field(model);
            let of_smoothing = (model.fields[field.index()].smoothing
                / evidence.field_ranges.get(&field).map_or(1.0, |it| it.max(1e-300)))
            .min(accuracy)
                * scale.aim;
            let of_shared = (SHARED[0] * bar.difference.abs()).min(SHARED[1] * accuracy * scale.aim);
            bars.insert(
                output,
                of_meshes
                    + bar.of_steps
                    + of_smoothing
                    + of_tables * scale.promised
                    + of_shared
                    + evidence.shape_error * scale.aim
                    + if model.has_contact() { OF_CONTACT } else { 1.0 }
                        * model.solve.tolerance
                        * bar.value.abs().max(scale.aim),
            );
            // Nobody has asked for these forces, and how a support's corner or edge shares its load settles very slowly.
            if let Output::Force(account) | Output::Moment(account) = output
                && (matches!(account, Account::Interface(_)) || evidence.solved.loaded_edge.is_some())
            {
                continue;
            }
            // A fluid's moments are as accurate as its forces, though they may all but cancel about the origin.
            if model.is_flow(field) && matches!(output, Output::Moment(_) | Output::Flow(_, Account::Interface(_))) {
                continue;
            }
            let of_rows = evidence.share_left * bar.of_history / (accuracy * scale.promised).max(scale.noise);
            let ratio = weigh(Some(output), [of_meshes, bar.of_steps], [scale.promised, scale.aim, scale.noise]);
            let Some(ratio) = ratio.into_iter().chain((of_rows > 1.0).then_some(of_rows)).reduce(f64::max) else {
                continue;
            };
            // Where refining near the place has not helped, the error comes from afar.
            let has_stalled = matches!(self.records[&output][..], [.., then, now] if now.difference.abs() > 0.6 * then.difference.abs());
            let is_local = place.is_some() && output.reads_gradient(model);
            let (ratio, locality) = (
                if is_local && !output.reads_pressure(model) { ratio * ratio } else { ratio },
                if has_stalled && !is_local { 0.25 } else { 0.7 },
            );
            // Cells that are too stiff anywhere in a contact take load away from all the rest of it.
            let locality = if model.has_contact() && field == Field::DISPLACEMENT { 0.25 } else { locality };
            // An extreme that is all error lies wherever the cells are coarsest.
            let is_extreme = output.probe(model).is_some_and(|it| it.points().is_empty());
            let is_all_error = is_extreme && is_local && bar.difference / bar.value < -0.5;
            let (place, locality) = if is_all_error { (None, 0.0) } else { (place, locality) };
            demands.push(Demand { field: output.field(model), output: Some(output), ratio, place, locality });
        }
        let (mut field_error, mut loaded_edge) = (0_f64, None);
        for (&field, &[of_meshes, of_steps]) in evidence.field_errors {
            let errors = [of_meshes * self.slowness(model, field), of_steps];
            field_error = field_error.max(errors[0] + errors[1]);
            // Each refinement lets the model sink further on such a support, so none could lessen this error.
            if field == Field::DISPLACEMENT && evidence.solved.loaded_edge.is_some() {
                loaded_edge = evidence.solved.loaded_edge.filter(|_| errors[0] > accuracy);
                continue;
            }
            let ratio = weigh(None, errors, [1.0, 1.0, 0.5 * FINEST]);
            demands.extend(ratio.map(|ratio| Demand {
                field,
                output: None,
                ratio: ratio * ratio,
                place: None,
                locality: 0.0,
            }));
        }
        // Where the unknowns do not suffice for all, what the user has asked for comes before the L2 error.
        let of_outputs =
            demands.iter().filter(|it| it.output.is_some()).map(|it| it.ratio.min(MAX_RATIO)).reduce(f64::max);
        for (demand, of_outputs) in
            demands.iter_mut().filter(|it| it.output.is_none()).zip(of_outputs.into_iter().cycle())
        {
            demand.ratio = demand.ratio.min(LEAST_OF_FIELD.max(0.05 * of_outputs));
        }
        // Outputs without a place share their field's cells.
        let kind = |demand: &Demand| {
            (demand.field, demand.output.is_some(), demand.place.map(|place| place.map(f64::to_bits)))
        };
        let demands =
            demands.into_iter().sorted_by(|a, b| b.ratio.total_cmp(&a.ratio)).unique_by(kind).take(MAX_DEMANDS);
        Assessment {
            demands: demands.map(|demand| Demand { ratio: demand.ratio.min(MAX_RATIO), ..demand }).collect(),
            field_error,
            loaded_edge,
            amplifications: self
                .amplifications
                .iter()
                .filter(|it| *it.1 > AMPLIFICATION)
                .map(|it| (*it.0, *it.1))
                .collect(),
            bars,
            ..assessment
        }
    }
}

fn accuracy(model: &Model) -> f64 {
    model.solve.accuracy.expect("errors are estimated").max(FINEST)
}

impl Assessment {
    pub fn is_met(&self) -> bool {
        self.demands.is_empty() && self.step_ratio == 0.0
    }

    /// The warnings of singular outputs, and that of a `limit` which has kept the run from its accuracy.
    pub fn warnings(&self, model: &Model, limit: &Limit) -> Vec<String> {
        let is_singular = |output: Output| self.bars.get(&output).is_some_and(|bar| bar.is_infinite());
        let is_said = |output: Output| matches!(output, Output::Moment(account) if is_singular(Output::Force(account)));
        let singular = self.bars.keys().filter(|&&it| is_singular(it) && !is_said(it)).map(|output| {
            let cause = match model.is_flow(output.field(model)) && output.faces_of_stress(model).is_some() {
                true => "if slowly, where a given `velocity` meets a wall; let that velocity fall to zero there, as a `volume_flow` does",
                false => "so its value means nothing; round the corner or soften the condition there, or read a mean or a point some way off",
            };
            format!("{} is singular: it grows without limit as the mesh is refined, {cause}", output.describe(model))
        });
        let (wanted, (worst, error, _)) = (model.solve.accuracy.unwrap_or_default(), self.worst);
        let missed = (error > wanted || (wanted < FINEST && self.field_error > wanted)).then(|| {
            let what = worst.map_or("the estimated error".to_owned(), |output| {
                format!("the relative error of {}", output.describe(model))
            });
            let limit = if error > wanted { limit } else { &Limit::RoundOff };
            let error = significant(if error > wanted { error } else { self.field_error }, 2);
            let verdict = if matches!(limit, Limit::RoughCheck(_)) { "assured" } else { "met" };
            format!(
                "`accuracy` = {} is not {verdict}: {what} is {error}, and {}",
                significant(wanted, 3),
                limit.cause(model)
            )
        });
        let sinking = self.loaded_edge.map(|boundary| {
            format!(
                "boundary \"{}\" bears a load on an edge or a point, so the model sinks on it without limit as the mesh is \
                 refined; forces and the stresses some way off are right, but displacements need a support on a face",
                model.boundaries[boundary].name
            )
        });
        singular.chain(sinking).chain(missed).collect()
    }
}

impl Limit {
    pub fn cause(&self, model: &Model) -> String {
        match self {
            Self::GivenMeshes(subdomains) => format!(
                "it is limited by the given mesh of {}; set `adapt = true` there, or use a finer mesh or --refine",
                model.list_subdomains(subdomains)
            ),
            Self::Unknowns(most) => format!("it is limited by `solve.max_unknowns` = {most:.0}; raise that, or ask for less"),
            Self::RoughCheck(most) => format!(
                "that is a rough bound from a coarser solution, since the model has more unknowns than \
                 `solve.max_unknowns` = {most:.0}; raise that for a close estimate, or use finer meshes"
            ),
            Self::Steps => "it is limited by the time steps that `solve.max_unknowns` allows for; raise that, or shorten `time.step`".into(),
            Self::FixedSteps => "it is limited by the time steps, which an outside solver keeps as stated; shorten `time.step`".into(),
            Self::Singularity => "it is limited by a singular point, around which the cells are as small as they can be; \
                                  round that corner, or lessen the contrast there"
                .into(),
            Self::RoundOff => format!("it is limited by round-off; ask for {FINEST:e} or more"),
            Self::Memory([needed, present]) => format!(
                "it is limited by memory, since finer meshes and their check need about {} GiB, and {} GiB are there; ask \
                 for less, or run on more nodes",
                gibibytes(*needed),
                gibibytes(*present)
            ),
            Self::Failure(reason) => format!("a check of it failed: {reason}"),
        }
    }
}
