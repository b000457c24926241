//! Finds the meshes for `solve.accuracy`, before the run proper.
//!
//! Each pass solves twice: on the present meshes, and as a check, with every edge halved. The leads compare the two,
//! and refine their own meshes. All ranks get the same sums, and so come to the same decisions.

use itertools::{Itertools, izip};

use super::trial::{Snapshot, Trials, bare};
use super::{Meshes, Run};
use crate::adviser::accuracy::{Errors, Examined, Goal, Limit, OpenMesh, Outlook, Solution, Standing, Sums, Verdict};
use crate::agent::on_threads;
use crate::agent::solver::Draft;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::mesh::Mesh;
use crate::mesh::point::significant;
use crate::model::Model;
use crate::protocol::{Field, Topic};
use crate::threads;

/// The time error, as a multiple of the difference from the solution with halved steps. It is 2 at first order, and 4/3
/// at second.
const TIME_GAPS: f64 = 2.2;

/// The squared relative errors that one pass has estimated.
struct Findings {
    /// The errors of each draft.
    errors: Vec<Errors>,
    of_meshes: f64,
    of_time_steps: f64,
}

struct Search<'a> {
    bus: &'a Bus<'a>,
    trials: Trials<'a>,
    model: &'a Model,
    goal: Goal,
    /// The drafts of the subdomains that this rank leads.
    drafts: Vec<Draft<'a>>,
}

impl Run<'_> {
    /// Refines the meshes until they meet `accuracy` or a limit. Leaves them for `prepare`, and their error for the
    /// summary.
    pub(super) async fn reach_accuracy(&mut self) -> Result<(), Agreed> {
        let Some(accuracy) = self.supervisor.model.solve.accuracy else { return Ok(()) };
        let (bus, model, refinements) = (self.bus, &bare(self.supervisor.model), self.job.refinements);
        let (Meshes { mut stored, surveys, .. }, briefs) = self.plan().await?;
        let mut surveys: std::collections::BTreeMap<_, _> = surveys.into_iter().map(|it| (it.subdomain, it)).collect();
        let read = |subdomain| stored.remove(&subdomain).zip(surveys.remove(&subdomain));
        let read = briefs.iter().map(|brief| brief.subdomain).map(read).collect_vec();
        let drafts =
            on_threads(briefs.into_iter().zip(read), |(brief, read)| Draft::new(model, brief, read, refinements));
        let drafts = bus.agree(drafts).await?;
        let led = listed(bus, drafts.iter().map(|draft| (draft.index(), bus.rank())).collect()).await;
        let folder = self.launch.as_ref().map(|launch| launch.folder.clone());
        let trials = Trials { bus, census: self.census, leads: led.into_iter().map(|led| led.1).collect(), folder };
        let goal = Goal::new(accuracy, self.census.machine.total_memory);
        let mut search = Search { bus, trials, model, goal, drafts };

        let (mut best, mut estimate, mut unseen) = (search.meshes(None), f64::NAN, Vec::new());
        let limit = loop {
            let findings = match search.examine().await {
                Ok(findings) => findings,
                Err(fault) => break Some(Limit::Failure(fault.messages[0].clone())),
            };
            (best, estimate) = (search.meshes(None), (findings.of_meshes + findings.of_time_steps).sqrt());
            unseen = search.unseen(&findings).await;
            if unseen.len() == model.subdomains.len() {
                estimate = f64::NAN;
                break None;
            }
            let points = bus.sum(best.stored.values().map(|mesh| mesh.points.len() as f64).sum()).await;
            if bus.is_root() {
                log::info!("on meshes of {points} points, the estimated error is {}", significant(estimate, 2));
            }
            if let Err(limit) = search.improve(&findings).await {
                break limit;
            }
        };
        best.warnings.extend(limit.and_then(|limit| search.goal.warning(model, estimate, &limit)));
        best.warnings.extend((!unseen.is_empty()).then(|| {
            format!(
                "`accuracy` is not assured: the estimate leaves out {}, since only an outside solver that uses the \
                 subdomain's mesh and hands over its field can be checked",
                model.list_subdomains(&unseen)
            )
        }));
        (self.meshes, self.supervisor.estimated_error) = (Some(best), Some(estimate));
        Ok(())
    }
}

/// The entries of all ranks, sorted by subdomain.
async fn listed<T: crate::bus::Payload + Clone>(bus: &Bus<'_>, own: Vec<(usize, T)>) -> Vec<(usize, T)> {
    let mut all = bus.combine(Topic::Accuracy, own, |some, more| [some, more].concat()).await;
    all.sort_by_key(|entry| entry.0);
    all
}

impl Search<'_> {
    /// Copies of the drafts' meshes, or of others in their place.
    fn meshes(&self, others: Option<&[Mesh]>) -> Meshes {
        let mut meshes = Meshes::default();
        for (index, draft) in self.drafts.iter().enumerate() {
            let mesh = others.map_or(&draft.mesh, |others| &others[index]);
            meshes.surveys.push(draft.survey(mesh));
            meshes.stored.insert(draft.index(), mesh.clone());
        }
        meshes
    }

    /// The subdomains of all ranks whose errors are not known.
    async fn unseen(&self, findings: &Findings) -> Vec<usize> {
        let own = izip!(&self.drafts, &findings.errors).filter(|(_, errors)| !errors.are_known());
        listed(self.bus, own.map(|(draft, _)| (draft.index(), ())).collect()).await.iter().map(|it| it.0).collect()
    }

    async fn examine(&self) -> Result<Findings> {
        let (bus, model) = (self.bus, self.model);
        let bytes = bus.sum(self.drafts.iter().map(|draft| draft.outlook(&Errors::default()).bytes).sum()).await;
        if bytes > self.trials.census.machine.total_memory {
            return Err(crate::fault::Fault::run("the check, with every edge halved, does not fit in memory"));
        }
        let (solved, ending) = self.trials.solve(model, self.meshes(None), None).await?;
        let halved = bus.agree(on_threads(&self.drafts, Draft::halved)).await.map_err(Agreed::into_fault)?;
        let (checked, _) = self.trials.solve(model, self.meshes(Some(&halved)), Some(&ending)).await?;

        let (mut errors, mut of_meshes) = (self.drafts.iter().map(|_| Errors::default()).collect_vec(), 0_f64);
        for field in self.model.solved_fields() {
            let mut norm_at_end = 0.0;
            for (back, pair) in solved.iter().zip(&checked).rev().enumerate() {
                let (examined, sums) = self.compare(field, pair, &halved).await;
                if back == 0 {
                    norm_at_end = sums.norm;
                    of_meshes = of_meshes.max(relative(sums.squared_error(), norm_at_end));
                }
                // The end, whose error is the one reported, counts as much as all earlier times together.
                let weight =
                    relative(1.0 / if back == 0 { 1 } else { solved.len() } as f64, sums.norm.max(norm_at_end));
                for (errors, examined) in errors.iter_mut().zip(examined) {
                    examined.iter().for_each(|examined| errors.add(examined, sums, weight));
                }
            }
        }
        let total = bus.sum(errors.iter().map(Errors::total).sum()).await;
        errors.iter_mut().for_each(|errors| errors.scale(relative(of_meshes, total)));
        let of_time_steps = self.examine_time_steps(solved.last().expect("a trial has an end")).await?;
        Ok(Findings { errors, of_meshes, of_time_steps })
    }

    async fn examine_time_steps(&self, solved: &Snapshot) -> Result<f64> {
        let mut model = self.model.clone();
        let Some(time) = &mut model.time else { return Ok(0.0) };
        time.step = time.step.min(time.end - time.start) / 2.0;
        let checked = self.trials.solve(&model, self.meshes(None), None).await?.0.pop().expect("a trial has an end");
        let (meshes, mut error) = (self.drafts.iter().map(|draft| draft.mesh.clone()).collect_vec(), 0_f64);
        for field in self.model.solved_fields() {
            let (_, sums) = self.compare(field, (solved, &checked), &meshes).await;
            error = error.max(TIME_GAPS * TIME_GAPS * relative(sums.squared_gap(), sums.norm));
        }
        Ok(error)
    }

    /// Compares two solutions of a field. Returns the errors of each draft that has it, and their sums over the whole
    /// model. The `better` solution is on `meshes`.
    async fn compare(
        &self,
        field: Field,
        (solved, better): (&Snapshot, &Snapshot),
        meshes: &[Mesh],
    ) -> (Vec<Option<Examined>>, Sums) {
        let examine = |(draft, mesh): (&Draft, &Mesh)| {
            let key = (draft.index(), field.index());
            Some(draft.examine(field, solved.get(&key)?, Solution { mesh, values: better.get(&key)? }))
        };
        let examined = threads::map(self.drafts.iter().zip(meshes), examine).collect_vec();
        let own = examined.iter().flatten().map(|examined| examined.sums).fold(Sums::default(), Sums::merged);
        let sums = self.bus.combine(Topic::Accuracy, own, Sums::merged).await;
        (examined, sums)
    }

    /// Raises the order or refines the meshes. `Err` ends the search, with the limit that stopped it if there is one.
    async fn improve(&mut self, findings: &Findings) -> Result<(), Option<Limit>> {
        let failure = |fault: Agreed| Some(Limit::Failure(fault.fault().messages[0].clone()));
        if self.raise_elements(findings).await.map_err(failure)? {
            return Ok(());
        }
        let (bus, parts) = (self.bus, self.drafts.iter().zip(&findings.errors));
        let parts = threads::map(parts, |(draft, errors)| {
            (draft.outlook(errors), errors.are_known().then(|| draft.open_mesh(errors)).flatten())
        })
        .collect_vec();
        let given = izip!(&self.drafts, &parts).filter(|(_, part)| part.1.is_none());
        let given = listed(bus, given.map(|(draft, part)| (draft.index(), part.0.squared_error)).collect()).await;
        let ladder = ErrorCeilings { bus, parts: &parts };
        let standing = Standing {
            now: ladder.total(parts.iter().map(|part| part.0)).await,
            least: ladder.outlook(ErrorCeilings::RUNGS[0]).await.squared_error,
            given,
            of_time_steps: findings.of_time_steps,
        };
        let (wanted, most) = match self.goal.judge(&standing) {
            Verdict::Met => return Err(None),
            Verdict::Limited(limit) => return Err(Some(limit)),
            Verdict::Refine { wanted, most } => (wanted, most),
        };
        let enough = ladder.first(&|outlook| outlook.squared_error > wanted).await - 1;
        let affordable = ladder.first(&|outlook| outlook.cells <= most.cells && outlook.bytes <= most.bytes).await;
        let rung = enough.max(affordable);
        self.goal.approve(standing.now, ladder.outlook(rung).await, ladder.outlook(enough).await)?;

        let remedy = |(now, open_mesh): &(Outlook, Option<OpenMesh>)| {
            let (remedy, outlook) = open_mesh.as_ref()?.remedy(ErrorCeilings::ceiling(rung));
            (outlook.cells > now.cells).then_some(remedy)
        };
        let remedies = threads::map(&parts, remedy).collect_vec();
        let work = self.drafts.iter_mut().zip(remedies).filter_map(|(draft, remedy)| Some((draft, remedy?)));
        bus.agree(on_threads(work, |(draft, remedy)| draft.refine(&remedy))).await.map(drop).map_err(failure)
    }

    /// Raises given meshes with a notable error to second order, which is their first remedy. Tells whether any was
    /// raised.
    async fn raise_elements(&mut self, findings: &Findings) -> Result<bool, Agreed> {
        let notable = self.goal.allowed() / self.model.subdomains.len() as f64;
        let is_met = findings.of_meshes + findings.of_time_steps <= self.goal.allowed();
        let rises = |draft: &Draft, errors: &Errors| !is_met && draft.can_rise() && errors.total() > 0.25 * notable;
        let bytes = |(draft, errors): (&Draft, &Errors)| {
            draft.outlook(errors).bytes * if rises(draft, errors) { f64::from(1 << draft.mesh.dim) } else { 1.0 }
        };
        let fits = self.goal.fits(self.bus.sum(self.drafts.iter().zip(&findings.errors).map(bytes).sum()).await);
        let rising =
            self.drafts.iter_mut().zip(&findings.errors).filter(|(draft, errors)| fits && rises(draft, errors));
        let risen = self.bus.agree(on_threads(rising, |(draft, _)| draft.rise())).await?;
        Ok(self.bus.sum(risen.len() as f64).await > 0.0)
    }
}

/// `part / whole`, or zero if `whole` is: a field that is zero has no error.
fn relative(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// A ladder of ceilings for the cells' shares of the error. Its rungs are fixed, so that round-off cannot change the
/// meshes.
struct ErrorCeilings<'a> {
    bus: &'a Bus<'a>,
    parts: &'a [(Outlook, Option<OpenMesh<'a>>)],
}

impl ErrorCeilings<'_> {
    /// The lowest rung, below which all that can be refined is refined, and the highest, above which nothing is.
    const RUNGS: [i32; 2] = [-768, 256];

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
