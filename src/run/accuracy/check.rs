//! Checks a solution against one of a higher order, and against one with half the time steps.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::sampler::{Sampler, Samples};
use super::trial::{Ending, Solved};
use super::{Estimator, listed};
use crate::adviser::accuracy::{
    Assessment, END, Evidence, FIRST_EXTREME, Gap, Indicators, OVER_TIME, Output, Readings, Site,
};
use crate::agent::executive::StepControl;
use crate::agent::on_threads;
use crate::agent::solver::{Discretisation, Draft};
use crate::bus::Agreed;
use crate::fault::Result;
use crate::mesh::{FacetMap, Order, Point, Sag, point};
use crate::model::{Element, Field, Model, Scheme};
use crate::protocol::Topic;
use crate::readout::Indicator;

/// The indicators are taken at the times of this many extremes at most.
const MAX_MOMENTS: usize = 8;
/// A field that has decayed is measured against this fraction of its largest size, and a displacement against that
/// fraction of the free thermal expansion.
const LEAST_SIZE: f64 = 0.02;

/// A solution with its checks.
pub struct Checked {
    pub solved: Solved,
    /// The outputs of the richer check and of that with finer steps, on the root.
    pub richer: Option<Readings>,
    finer: Option<Readings>,
    /// The gaps to those two checks.
    gaps: [Gaps; 2],
    pub lacks_check_of_steps: bool,
    /// The displacement of free thermal expansion.
    expansion: f64,
    pub sites: Vec<Site>,
    smallest_cell: f64,
    shape_error: f64,
    /// By probe, the set of indicators at the time of its extreme, if it has one.
    pub sets: Vec<Option<usize>>,
    /// The indicators of each draft.
    pub indicators: Vec<Indicators>,
    pub ending: Option<Ending>,
}

pub type Gaps = Vec<Vec<(Field, Vec<Gap>)>>;

impl Estimator<'_> {
    /// The model with the elements of the check.
    async fn richer_model(&self) -> Model {
        self.model_with(&self.elements(|draft| draft.order_of_check().map(Element::Lagrange)).await)
    }

    /// For each subdomain of the model, the element that this function finds for its draft.
    pub(super) async fn elements(&self, of_draft: fn(&Draft) -> Option<Element>) -> Vec<Option<Element>> {
        let own = self.drafts.iter().map(|draft| (draft.index(), of_draft(draft))).collect();
        listed(self.trials.bus, own).await.into_iter().map(|it| it.1).collect()
    }

    pub(super) fn model_with(&self, elements: &[Option<Element>]) -> Model {
        let mut model = self.bare.clone();
        for (subdomain, element) in izip!(&mut model.subdomains, elements).filter(|it| it.1.is_some()) {
            subdomain.element = *element;
            subdomain.equations.values_mut().for_each(|it| it.element = None);
        }
        model
    }

    pub(super) async fn check(&self, solved: Solved) -> Result<Checked> {
        let (bus, model, trials) = (self.trials.bus, &self.bare, &self.trials);
        let moments: Vec<Option<f64>> =
            bus.broadcast(Topic::Accuracy, solved.readings.as_ref().map(|it| it.moments.clone())).await;
        let is_later =
            |moment: &f64| model.time.as_ref().is_some_and(|time| *moment > time.start || model.has_computed_start());
        let distinct = moments
            .iter()
            .flatten()
            .copied()
            .filter(is_later)
            .unique_by(|it| it.to_bits())
            .take(MAX_MOMENTS)
            .collect_vec();
        let sets = moments
            .iter()
            .map(|&it| Some(FIRST_EXTREME + distinct.iter().position(|&known| Some(known) == it)?))
            .collect_vec();

        let better = bus.agree(on_threads(&self.drafts, Draft::check)).await.map_err(Agreed::into_fault)?;
        let (start, sampler) = (
            (StepControl::repeating(solved.steps.divisions.clone(), false), solved.ending.as_ref()),
            Sampler::new(model, distinct),
        );
        let mut richer =
            trials.solve(&self.richer_model().await, self.meshes_of(&better), start, Some(sampler)).await?;
        let gaps = self.compare(&solved, &richer, Some(&better)).await?;
        drop(better);

        let mut samples = richer.samples.take().expect("the check was sampled");
        let of_draft = |(draft, gaps): (&Draft, &Vec<_>)| match draft.order_of_check() {
            Some(_) => samples.indicators.remove(&draft.index()).unwrap_or_default(),
            None => indicators_from_gaps(draft, gaps),
        };
        let indicators = izip!(&self.drafts, &gaps).map(of_draft).collect_vec();
        Ok(self.checked([solved, richer], samples, gaps, (sets, indicators)).await)
    }

    pub(super) async fn checked(
        &self,
        [solved, richer]: [Solved; 2],
        Samples { mut spreads, largest_flows, .. }: Samples,
        gaps: Gaps,
        (sets, indicators): (Vec<Option<usize>>, Vec<Indicators>),
    ) -> Checked {
        let (bus, model) = (self.trials.bus, &self.bare);
        let expansion = spreads.last().map_or(0.0, |it| it.displacement);
        // The probes that `each` has made are judged together, against the range over all their parts.
        let stems = || model.probes.iter().map(|probe| probe.stem_and_part().0);
        let of_stems = izip!(stems(), spreads.iter().copied()).into_grouping_map().reduce(|a, _, b| a.merged(b));
        izip!(stems(), &mut spreads).for_each(|(stem, spread)| *spread = of_stems[stem]);
        let richer_readings = richer.readings.map(|readings| Readings { spreads, largest_flows, ..readings });
        let places = richer_readings.as_ref().map(|it| {
            izip!(&model.probes, &it.places).map(|(probe, place)| probe.points().first().copied().or(*place)).collect()
        });
        let sites = self.sites(&bus.broadcast::<Vec<_>>(Topic::Accuracy, places).await, &sets, &indicators).await;
        let sizes = self.drafts.iter().flat_map(|it| (0..it.mesh.cell_count()).map(|cell| it.mesh.shortest_edge(cell)));
        let of_shapes = crate::threads::map(&self.drafts, Draft::shape_error);
        Checked {
            smallest_cell: bus.combine(Topic::Accuracy, sizes.fold(f64::INFINITY, f64::min), f64::min).await,
            shape_error: bus.combine(Topic::Accuracy, of_shapes.fold(0.0, f64::max), f64::max).await,
            lacks_check_of_steps: model.time.is_some(),
            richer: richer_readings,
            finer: None,
            gaps: [gaps, Vec::new()],
            expansion,
            solved,
            ending: richer.ending,
            sites,
            sets,
            indicators,
        }
    }

    /// Adds the check with half the time steps, if it is lacking.
    pub(super) async fn check_steps(&self, checked: &mut Checked) -> Result<()> {
        if checked.lacks_check_of_steps {
            let steps = StepControl::repeating(checked.solved.steps.divisions.clone(), true);
            let finer = self.trials.solve(&self.bare, self.meshes(), (steps, None), None).await?;
            checked.gaps[1] = self.compare(&checked.solved, &finer, None).await?;
            (checked.finer, checked.lacks_check_of_steps) = (finer.readings, false);
        }
        Ok(())
    }

    /// For each draft and each of its fields, the gaps between a solution and a check with the `better` discretisations.
    pub(super) async fn compare(
        &self,
        solved: &Solved,
        check: &Solved,
        better: Option<&[Discretisation<'_>]>,
    ) -> Result<Gaps> {
        let values = [&solved.values, &check.values];
        let of_draft = |(index, draft): (usize, &Draft)| {
            let both = |field: Field| {
                Some((field, [&values[0].get(&(draft.index(), field))?[..], values[1].get(&(draft.index(), field))?]))
            };
            draft.compare(draft.subdomain.fields().filter_map(both).collect(), better.map(|all| &all[index]))
        };
        self.trials.bus.agree(on_threads(self.drafts.iter().enumerate(), of_draft)).await.map_err(Agreed::into_fault)
    }

    /// By field, the relative errors of the meshes and the time steps from their `gaps`, and the range of the values.
    async fn field_errors(
        &self,
        gaps: [&Gaps; 2],
        solved: &Solved,
        expansion: f64,
    ) -> (BTreeMap<Field, [f64; 2]>, BTreeMap<Field, f64>) {
        let (bus, mut errors, mut ranges) = (self.trials.bus, BTreeMap::new(), BTreeMap::new());
        let is_euler = self.bare.time.as_ref().is_some_and(|time| time.scheme == Scheme::BackwardEuler);
        let model = &self.bare;
        // The velocity's components count together, and the pressure follows from them.
        let counts_for = |part: Field, whole: Field| {
            model.representative(part) == whole && model.flow.is_none_or(|it| part != it.pressure)
        };
        for field in model.solved_fields().into_iter().filter(|&it| counts_for(it, it)) {
            let own = gaps.map(|gaps| {
                gaps.iter()
                    .flatten()
                    .filter(|it| counts_for(it.0, field))
                    .flat_map(|it| &it.1)
                    .copied()
                    .fold(Gap::default(), Gap::merged)
            });
            let [of_meshes, of_steps] =
                bus.combine(Topic::Accuracy, own, |a, b| [a[0].merged(b[0]), a[1].merged(b[1])]).await;
            let values = solved.values.iter().filter(|it| counts_for(it.0.1, field)).flat_map(|it| it.1);
            let widen = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
            let [low, high] =
                bus.combine(Topic::Accuracy, values.map(|&it| [it; 2]).fold([f64::MAX, f64::MIN], widen), widen).await;
            let over_run = solved.steps.ranges.get(field.index()).filter(|range| range.width() >= 0.0);
            let (now, largest) = (
                low.abs().max(high.abs()),
                over_run.map_or(if field.is_scalar() { 0.0 } else { expansion }, |it| it.magnitude()),
            );
            let norm = match now < LEAST_SIZE * largest {
                true => of_meshes.norm.sqrt().max(LEAST_SIZE * largest * of_meshes.measure.sqrt()),
                false => of_meshes.norm.sqrt(),
            };
            // A fluid that is at rest but for the error is measured against the speed that its pressure could drive.
            let is_at_rest =
                model.is_flow(field) && (norm <= 2.0 * of_meshes.error() || now < 1e-7 * solved.driven_speed);
            let norm =
                if is_at_rest { norm.max(LEAST_SIZE * solved.driven_speed * of_meshes.measure.sqrt()) } else { norm };
            let of_steps = (of_steps.local + of_steps.spread).sqrt() * if is_euler { 2.4 } else { 1.6 };
            let both = [self.share_left * of_meshes.error(), of_steps];
            errors.insert(field, both.map(|error| if norm > 0.0 { error / norm } else { 0.0 }));
            ranges.insert(field, (high - low).max(over_run.map_or(0.0, |range| range.width())));
        }
        (errors, ranges)
    }

    async fn sites(&self, places: &[Option<Point>], sets: &[Option<usize>], indicators: &[Indicators]) -> Vec<Site> {
        let mut sites = vec![Site::default(); places.len()];
        for (draft, indicators) in izip!(&self.drafts, indicators) {
            let reached = izip!(0.., places).filter_map(|(probe, place)| Some((probe, (*place)?)));
            let (probes, points): (Vec<usize>, Vec<_>) =
                reached.filter(|it: &(usize, _)| self.bare.probes[it.0].reaches(draft.index())).unzip();
            let (mesh, slack) = (&draft.mesh, 1e-9 * draft.mesh.bounds().diagonal());
            for found in mesh.locate(&points, slack) {
                let (probe, at) = (probes[found.point], points[found.point]);
                let set = indicators
                    .get(&Output::Probe(probe).field(&self.bare))
                    .and_then(|it| it.get(sets[probe].unwrap_or(END)));
                let indicator = |cell: usize| set.and_then(|it| it.get(cell)).copied().unwrap_or_default();
                let Indicator { energy, whole_energy, stiffness, .. } = indicator(found.cell);
                let error = |cell: usize| {
                    (indicator(cell).square / mesh.cell_map(cell).measure() / self.circumference(mesh.middle_of(cell)))
                        .sqrt()
                };
                // Upwinding keeps a layer from the cells before it, so the true extreme may lie in the next cell.
                let is_carried = draft.subdomain.equations.values().any(|it| it.velocity.is_some());
                let may_lie_beside = is_carried && self.bare.probes[probe].points().is_empty();
                let corners = mesh.cell_nodes(found.cell, Order::First);
                let beside = (0..if may_lie_beside { mesh.cell_count() } else { 0 })
                    .filter(|&cell| mesh.cell_nodes(cell, Order::First).iter().any(|it| corners.contains(it)));
                let facets = mesh.skin.iter().filter(|facet| facet.cell as usize == found.cell);
                let facets = facets
                    .filter(|it| mesh.facet_map(found.cell, it.side.into()).bounds().grown(slack).contains(at))
                    .collect_vec();
                sites[probe] = sites[probe].merged(Site {
                    error: beside.map(error).fold(error(found.cell), f64::max),
                    gradient_error: if whole_energy > 0.0 { (energy / whole_energy).sqrt() } else { 0.0 },
                    is_on_skin: !facets.is_empty(),
                    is_curved: facets.iter().any(|facet| facet.sag != Sag::default()),
                    arc: facets
                        .iter()
                        .filter(|_| draft.subdomain.mesh_file().is_none())
                        .map(|facet| arc(&mesh.facet_map(found.cell, facet.side.into())))
                        .fold(0.0, f64::max),
                    size: mesh.shortest_edge(found.cell),
                    stiffness,
                });
            }
        }
        self.trials
            .bus
            .combine(Topic::Accuracy, sites, |some, more| izip!(some, more).map(|(a, b)| a.merged(b)).collect())
            .await
    }

    fn circumference(&self, at: Point) -> f64 {
        crate::mesh::Coordinates { dim: self.dim, is_axisymmetric: self.bare.is_axisymmetric }.circumference(at)
    }

    /// Has the root judge a pass, and tells all ranks.
    pub(super) async fn assess(&mut self, checked: &Checked) -> Assessment {
        self.reference = self.reference(checked);
        let Checked { sites, smallest_cell, solved, richer, finer, gaps, expansion, .. } = checked;
        let (field_errors, field_ranges) = &self.field_errors(gaps.each_ref(), solved, *expansion).await;
        let assessment = solved.readings.as_ref().zip(richer.as_ref()).map(|(solved, richer)| {
            let (finer, smallest_cell, dim, share_left) = (finer.as_ref(), *smallest_cell, self.dim, self.share_left);
            let shape_error = checked.shape_error;
            self.goal.assess(
                self.model,
                &Evidence {
                    solved,
                    richer,
                    finer,
                    sites,
                    field_errors,
                    field_ranges,
                    smallest_cell,
                    shape_error,
                    dim,
                    share_left,
                },
            )
        });
        self.trials.bus.broadcast(Topic::Accuracy, assessment).await
    }
}

/// The angle by which a facet turns between its first two corners.
fn arc(facet: &FacetMap) -> f64 {
    let [from, to] = [0, 1].map(|corner| facet.frame_at(facet.shape.nodes()[corner]).normal());
    point::distance(from, to)
}

/// Indicators for a draft whose check has other cells, and so no surplus on the draft's.
pub(super) fn indicators_from_gaps(draft: &Draft, gaps: &[(Field, Vec<Gap>)]) -> Indicators {
    let of_field = |(field, gaps): &(Field, Vec<Gap>)| {
        let point = |cell: usize| {
            crate::physics::Evaluator::at_start(draft.model, draft.subdomain, draft.mesh.dim)
                .of(*field)
                .at(draft.mesh.middle_of(cell), draft.model.fields[field.index()].typical)
        };
        let of_cell = |(cell, gap): (usize, &Gap)| {
            let stiffness = Some(crate::physics::conductivity::stiffness_at(*field, &point(cell))[0][0])
                .filter(|it| it.is_normal())
                .map_or(1.0, f64::abs);
            // An error changes sign about twice along an edge.
            let energy = stiffness * gap.local * (std::f64::consts::TAU / draft.mesh.shortest_edge(cell)).powi(2);
            Indicator { energy, whole_energy: 0.0, square: gap.local, stiffness, along: [0.0; 3] }
        };
        (*field, vec![gaps.iter().enumerate().map(of_cell).collect_vec(); OVER_TIME + 1])
    };
    gaps.iter().map(of_field).collect()
}
