//! Turns the demands of a pass into finer meshes or higher orders. The leads refine their own meshes. All ranks get the
//! same sums, and so come to the same decisions.

use itertools::{Itertools, izip};

use super::check::Checked;
use super::{Estimator, listed};
use crate::adviser::accuracy::{Demand, END, Errors, Limit, OVER_TIME, OpenMesh, Outlook, Output, Weights};
use crate::agent::on_threads;
use crate::agent::solver::Draft;
use crate::bus::{Agreed, Bus};
use crate::mesh::Order;
use crate::model::Field;
use crate::model::Subdomain;
use crate::protocol::Topic;
use crate::threads;

/// An error of this many times the accuracy is beyond what one more order gains.
const FAR_TOO_COARSE: f64 = 20.0;
/// Refinement aims at this fraction of the allowed error. A pass that just misses costs more than a few cells too many.
const AIM: f64 = 0.35;
/// Forecasts from a coarse mesh are rough, so a pass multiplies the unknowns by at most this, and by at least that.
const GROWTH: [f64; 2] = [5.0, 1.25];
/// The fraction of the memory that a check may be expected to take.
const ROOM: f64 = 0.6;
/// Meshes that are kept end the search once they have this share of the error.
const SHARE_OF_KEPT: f64 = 0.75;
/// A part takes a higher order if refinement would multiply its unknowns by more than this, for a solid and otherwise.
const RISE_BEYOND: [f64; 2] = [2.0, 5.0];

impl Estimator<'_> {
    /// The shares of each draft's cells in the errors of all demands.
    pub(super) async fn blame(&self, checked: &Checked, demands: &[Demand]) -> Vec<Errors> {
        let model = self.model;
        let mut errors = self.drafts.iter().map(|draft| Errors::none(draft.refinable().cell_count())).collect_vec();
        for demand in demands {
            let probe = if let Some(Output::Probe(index)) = demand.output { Some(index) } else { None };
            let at_place = (
                probe.map_or(0.0, |it| checked.sites[it].stiffness),
                demand.output.is_some_and(|it| it.reads_gradient(model)),
            );
            // A flow carries errors along undamped, so all times and places count alike.
            let is_carried = model.time.is_some() && model.equations(demand.field).any(|it| it.velocity.is_some());
            let sets = match probe.and_then(|probe| checked.sets[probe]) {
                Some(set) => [set].into_iter().chain(is_carried.then_some(OVER_TIME)).collect(),
                None if is_carried && !at_place.1 && probe.is_some() => vec![OVER_TIME],
                None => vec![END, OVER_TIME],
            };
            // A field that reads others has their errors too.
            let reads_others = demand.field == Field::DISPLACEMENT
                || !model.inputs_of(demand.field).is_empty()
                || probe.is_some_and(|it| model.probes[it].of.has_inputs());
            let mut terms = Vec::new();
            for field in
                model.solved_fields().into_iter().filter(|&it| it == demand.field || (reads_others && it.is_scalar()))
            {
                let weights = threads::map(izip!(&self.drafts, &checked.indicators), |(draft, indicators)| {
                    let all = indicators.get(&field)?;
                    let sets = sets.iter().map(|&set| &all.get(set).unwrap_or(&all[END])[..]).collect_vec();
                    Some(Weights::new(
                        &draft.mesh,
                        draft.order(),
                        &sets,
                        demand,
                        if field == demand.field { at_place } else { (0.0, false) },
                    ))
                });
                let (weights, add) =
                    (weights.collect_vec(), |a: [f64; 4], b: [f64; 4]| [0, 1, 2, 3].map(|i| a[i] + b[i]));
                let sums = self
                    .trials
                    .bus
                    .combine(Topic::Accuracy, weights.iter().flatten().map(Weights::sums).fold([0.0; 4], add), add)
                    .await;
                let relative = if sums[3] > 0.0 { sums[2] / sums[3] } else { f64::from(field == demand.field) };
                terms.push((field, weights, sums, relative));
            }
            let whole: f64 = terms.iter().map(|term| term.3).sum();
            for (field, weights, [of_all, near, ..], relative) in terms {
                let share = if whole > 0.0 { 0.7 * relative / whole } else { 0.0 }
                    + if field == demand.field { 0.3 } else { 0.0 };
                let locality = if near > 0.0 && (at_place.1 || !is_carried) { demand.locality } else { 0.0 };
                let factors = [(1.0 - locality, of_all), (locality, near)]
                    .map(|(part, sum)| if sum > 0.0 { demand.ratio * share * part / sum } else { 0.0 });
                for (errors, weights, draft) in izip!(&mut errors, &weights, &self.drafts) {
                    weights.iter().for_each(|weights| errors.add(weights, factors, &draft.homes));
                }
            }
        }
        errors
    }

    /// The subdomains with notable errors whose meshes are kept, the worst first, if they have most of the error.
    pub(super) async fn limiting_meshes(&self, errors: &[Errors]) -> Option<Vec<usize>> {
        let all = listed(
            self.trials.bus,
            izip!(&self.drafts, errors).map(|(draft, it)| (draft.index(), it.total())).collect(),
        )
        .await;
        let kept = all
            .iter()
            .filter(|it| !self.model.subdomains[it.0].adapts)
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .collect_vec();
        let is_limit =
            kept.iter().map(|it| it.1).sum::<f64>() >= SHARE_OF_KEPT * all.iter().map(|it| it.1).sum::<f64>();
        (is_limit && !kept.is_empty())
            .then(|| kept.iter().take_while(|it| it.1 >= 0.1 * kept[0].1).map(|it| it.0).collect())
    }

    /// Raises orders or refines meshes, to at most `most_unknowns`.
    pub(super) async fn improve(&mut self, errors: &[Errors], demands: usize, most_unknowns: f64) -> Result<(), Limit> {
        let (bus, memory) = (self.trials.bus, self.trials.census.machine.total_memory);
        let failure = |fault: Agreed| Limit::Failure(fault.fault().messages[0].clone());
        let parts =
            threads::map(izip!(&self.drafts, errors), |(draft, it)| (draft.outlook(it.total()), draft.open_mesh(it)))
                .collect_vec();
        let ladder = Ceilings { bus, parts: &parts };
        let now = ladder.total(parts.iter().map(|part| part.0)).await;
        let of_kept = ladder.total(parts.iter().filter(|part| part.1.is_none()).map(|part| part.0)).await.error;
        let allowed = (demands as f64).sqrt();
        let wanted = of_kept + AIM * (allowed - of_kept).max(0.3 * of_kept).min(now.error - of_kept);
        // One pass refines only so deep, which may not be enough.
        let wanted = wanted.max(1.5 * ladder.outlook(Ceilings::RUNGS[0]).await.error - 0.5 * of_kept);
        let enough = ladder.first(&|outlook| outlook.error > wanted).await - 1;
        let fits = |outlook: Outlook| outlook.unknowns <= most_unknowns && outlook.bytes <= ROOM * memory;

        let rises =
            izip!(&self.drafts, &parts).map(|(draft, part)| self.rises(draft, part, enough, now.error)).collect_vec();
        let risen = izip!(&self.drafts, &parts, &rises).map(|(draft, part, &rises)| {
            part.0.grown(
                0.0,
                if rises { (1.0 + 1.0 / f64::from(draft.order() as u8)).powi(self.dim as i32) } else { 1.0 },
            )
        });
        let risen = ladder.total(risen).await;
        if risen.unknowns > now.unknowns && fits(risen) {
            self.goal.forget();
            let rising = izip!(&mut self.drafts, rises).filter(|it| it.1);
            return bus.agree(on_threads(rising, |(draft, _)| draft.rise())).await.map(drop).map_err(failure);
        }
        if let Some(kept) = self.limiting_meshes(errors).await {
            return Err(Limit::GivenMeshes(kept));
        }
        let notable = ladder.first(&|outlook| outlook.unknowns < GROWTH[1] * now.unknowns).await - 1;
        let affordable = ladder.first(&|outlook| fits(outlook) && outlook.unknowns <= GROWTH[0] * now.unknowns).await;
        // Cells with a thousandth of the mean share are not worth refining just to make the pass count.
        let negligible = (4.0 * (1e-3 * wanted / now.unknowns).log2()) as i32;
        let rung = enough.min(notable).max(negligible.min(enough)).max(affordable);
        let (taken, next) = (ladder.outlook(rung).await, ladder.outlook(rung - 1).await);
        // The last pass is the dearest, and is not worth it for a few more cells that still miss the accuracy.
        let is_futile = taken.error > allowed && taken.unknowns < GROWTH[1] * now.unknowns && !fits(next);
        if is_futile || taken.error - of_kept > 0.75 * (now.error - of_kept) {
            return Err(match () {
                _ if next.bytes > ROOM * memory => Limit::Memory([ladder.outlook(enough).await.bytes / ROOM, memory]),
                _ if !fits(next) || !fits(ladder.outlook(enough).await) => Limit::Unknowns(most_unknowns),
                _ => Limit::Singularity,
            });
        }
        let remedy = |(now, open_mesh): &(Outlook, Option<OpenMesh>)| {
            let (remedy, outlook) = open_mesh.as_ref()?.remedy(Ceilings::ceiling(rung));
            (outlook.unknowns > now.unknowns).then_some(remedy)
        };
        let remedies = threads::map(&parts, remedy).collect_vec();
        let work = self.drafts.iter_mut().zip(remedies).filter_map(|(draft, remedy)| Some((draft, remedy?)));
        bus.agree(on_threads(work, |(draft, remedy)| draft.refine(&remedy))).await.map(drop).map_err(failure)
    }

    /// Whether a higher order is the best remedy for a part: if it has none other, or its error is smooth and widespread.
    fn rises(
        &self,
        draft: &Draft,
        (now, open_mesh): &(Outlook, Option<OpenMesh>),
        rung: i32,
        whole_error: f64,
    ) -> bool {
        let is_notable = now.error >= 0.25 * whole_error / self.model.subdomains.len() as f64;
        let is_solid = draft.subdomain.elasticity.is_some();
        // The laws that make a transient run nonlinear mostly make fronts too, where a high order is of no use.
        let flows = |part: &Subdomain| part.equations.values().any(|it| it.velocity.is_some());
        let has_fronts = self.model.time.is_some() && (!self.model.is_linear() || flows(draft.subdomain));
        // Nor does it resolve the layers of a flow on a kept mesh that is far too coarse for them.
        let has_layers = open_mesh.is_none() && whole_error > FAR_TOO_COARSE && self.model.subdomains.iter().any(flows);
        let is_dear = |open_mesh: &OpenMesh| {
            let is_widespread = is_solid || open_mesh.spread() > 0.5;
            is_widespread
                && open_mesh.remedy(Ceilings::ceiling(rung)).1.unknowns
                    > RISE_BEYOND[usize::from(!is_solid)] * now.unknowns
        };
        draft.can_rise()
            && is_notable
            && (draft.order() == Order::First
                || draft.subdomain.fluid.is_some()
                || (!has_fronts && !has_layers && open_mesh.as_ref().is_none_or(is_dear)))
    }
}

/// A ladder of ceilings for the cells' shares of the error. Its rungs are fixed, so that round-off cannot change the
/// meshes.
struct Ceilings<'a> {
    bus: &'a Bus<'a>,
    parts: &'a [(Outlook, Option<OpenMesh<'a>>)],
}

impl Ceilings<'_> {
    /// The lowest rung, below which all that can be refined is refined, and the highest, above which nothing is.
    const RUNGS: [i32; 2] = [-192, 64];

    fn ceiling(rung: i32) -> f64 {
        (f64::from(rung) / 4.0).exp2()
    }

    async fn total(&self, own: impl Iterator<Item = Outlook>) -> Outlook {
        self.bus.combine(Topic::Accuracy, own.fold(Outlook::default(), Outlook::merged), Outlook::merged).await
    }

    async fn outlook(&self, rung: i32) -> Outlook {
        let of_part = |(now, open_mesh): &(Outlook, Option<OpenMesh>)| {
            open_mesh.as_ref().map_or(*now, |open_mesh| open_mesh.remedy(Self::ceiling(rung)).1)
        };
        self.total(threads::map(self.parts, of_part)).await
    }

    /// Bisects for the lowest rung from which on the outlooks satisfy `wanted`.
    async fn first(&self, wanted: &dyn Fn(Outlook) -> bool) -> i32 {
        let [mut low, mut high] = Self::RUNGS;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *if wanted(self.outlook(middle).await) { &mut high } else { &mut low } = middle;
        }
        high
    }
}
