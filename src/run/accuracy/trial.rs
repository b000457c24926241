//! A run that writes nothing, and whose outputs and fields serve an error estimate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sampler::{Sampler, Samples};
use crate::adviser::accuracy::{FlowScale, Output, Readings};
use crate::agent::executive::StepControl;
use crate::agent::outside::Launch;
use crate::bus::{Agreed, Bus};
use crate::expr::Interval;
use crate::fault::Result;
use crate::host::{Host, Measurements, State};
use crate::linalg::max_abs;
use crate::model::{Field, Model, Solve, Wishes};
use crate::protocol::Topic;
use crate::readout::{Account, FlowTotals, ForceTotals};
use crate::run::probes::ProbeLog;
use crate::run::{Census, Driver, Job, Meshes, Run};
use crate::space::FunctionSpace;

/// The model without all that only steers how it is solved. `exact` is removed, so that no estimate can see it.
pub fn bare(model: &Model) -> Model {
    let mut bare = Model { warnings: Vec::new(), ..model.clone() };
    // A model that a watch changes is read again, with all its watches.
    if !bare.watches.iter().any(|watch| watch.alters_run(model)) {
        bare.watches.clear();
    }
    let usual = Solve::reaching(model.solve.accuracy);
    bare.solve = Solve { max_iterations: usual.max_iterations.max(model.solve.max_iterations), ..usual };
    bare.interfaces.iter_mut().for_each(|interface| interface.wishes = Wishes::default());
    bare.subdomains.iter_mut().flat_map(|subdomain| subdomain.equations.values_mut()).for_each(|it| it.exact = None);
    bare
}

/// The pieces of a run on this rank, and their values at its end.
pub type Ending = (Arc<FunctionSpace>, State);

/// What an estimate needs of a run that has come to its end.
pub struct Solved {
    /// The outputs, on the root.
    pub readings: Option<Readings>,
    /// For each subdomain that this rank leads and each of its fields, the values at the points of its mesh.
    pub values: BTreeMap<(usize, Field), Vec<f64>>,
    pub steps: StepControl,
    /// A first guess for the same model on other meshes, if it needs one.
    pub ending: Option<Ending>,
    pub samples: Option<Samples>,
    /// As in `Regime`, or zero without a fluid.
    pub driven_speed: f64,
}

pub fn flow_scale(totals: &FlowTotals) -> FlowScale {
    let largest = totals.flows.values().map(|flow| flow.abs()).fold(0.0, f64::max);
    FlowScale { largest, turnover: totals.turnover, cancelled: totals.cancelled }
}

fn add_forces(readings: &mut Readings, model: &Model, forces: &ForceTotals) {
    readings.loaded_edge = forces.loaded_edge();
    let kinds = [Output::Force, Output::Moment].into_iter().take(if model.is_axisymmetric { 1 } else { 2 });
    for (kind, output) in kinds.enumerate() {
        readings.values.extend(forces.wrenches.iter().map(|(&account, it)| (output(account), it[kind].to_vec())));
        readings.wrenches[kind] = FlowScale {
            largest: forces.wrenches.values().map(|wrench| max_abs(&wrench[kind])).fold(0.0, f64::max),
            turnover: forces.turnovers.values().map(|sums| sums[kind]).fold(0.0, f64::max),
            cancelled: forces.cancelled[kind],
        };
    }
}

impl Solved {
    /// `leads` has the lead rank of each subdomain. Only the root has `measurements`.
    pub async fn collect(
        bus: &Bus<'_>,
        (model, host): (&Model, &mut Host<'_>),
        (probes, measurements): (&ProbeLog<'_>, Option<&Measurements>),
        steps: StepControl,
        leads: &[usize],
    ) -> Self {
        let readings = measurements.map(|measurements| {
            let mut readings = probes.readings();
            let of_fields =
                measurements.fields.iter().filter_map(|(field, it)| Some((*field, it.flow_totals.as_ref()?)));
            let of_flow = model.flow.zip(measurements.flow.as_ref()).map(|(fields, it)| (fields.main(), &it.volumes));
            for (field, totals) in of_fields.chain(of_flow) {
                let flows = totals.flows.iter().filter(|flow| *flow.0 != Account::Drain);
                readings.values.extend(flows.map(|(&account, &flow)| (Output::Flow(field, account), vec![flow])));
                readings.flows.insert(field, flow_scale(totals));
            }
            if let Some((fields, flow)) = model.flow.zip(measurements.flow.as_ref()) {
                (readings.driven_speed, readings.sheared) = (flow.regime.driven_speed, flow.sheared.clone());
                readings.flows.entry(fields.main()).and_modify(|scale| scale.turnover += flow.regime.circulation);
            }
            for (index, channel) in measurements.channels.iter().enumerate() {
                readings.values.extend([
                    (Output::Outlet(index), vec![channel.outlet]),
                    (Output::CoolantHeat(index), vec![channel.heat]),
                ]);
                readings
                    .coolants
                    .push(Interval::between(channel.inlet, channel.outlet).hull(Interval::point(channel.wall)));
            }
            measurements.forces.iter().for_each(|forces| add_forces(&mut readings, model, forces));
            readings
        });
        let driven_speed = match model.flow {
            Some(_) => bus.broadcast(Topic::Accuracy, readings.as_ref().map(|it| it.driven_speed)).await,
            None => 0.0,
        };
        let mut values = BTreeMap::<_, Vec<f64>>::new();
        for field in model.solved_fields() {
            for patch in host.send_to_leads(bus, field, leads).await {
                let (components, whole) =
                    (patch.values.len() / patch.numbers.len(), values.entry((patch.subdomain, field)).or_default());
                whole.resize(
                    whole.len().max(patch.numbers.iter().max().map_or(0, |&last| (last as usize + 1) * components)),
                    0.0,
                );
                for (&number, values) in patch.numbers.iter().zip(patch.values.chunks(components)) {
                    whole[number as usize * components..][..components].copy_from_slice(values);
                }
            }
        }
        let needs_guess =
            model.time.is_none() && (!model.is_linear() || model.has_contact()) && !model.has_outside_parts();
        Self {
            readings,
            values,
            steps,
            ending: needs_guess.then(|| (host.space.clone(), host.state())),
            samples: None,
            driven_speed,
        }
    }
}

#[derive(Clone)]
pub struct Trials<'a> {
    pub bus: &'a Bus<'a>,
    pub census: &'a Census,
    /// The lead rank of each subdomain.
    pub leads: Vec<usize>,
    /// The folder for outside solvers, which start afresh in each trial.
    pub folder: Option<PathBuf>,
    /// The job of a trial, which has no files.
    pub job: Job,
}

impl Trials<'_> {
    /// Solves the model on `meshes`, starting from the `guess` if there is one.
    pub async fn solve(
        &self,
        model: &Model,
        meshes: Meshes,
        (steps, guess): (StepControl, Option<&Ending>),
        sampler: Option<Sampler>,
    ) -> Result<Solved> {
        let read = Ok(model.clone());
        let mut run = Run::new(self.bus, self.census, &self.job, &read, 0.0).await?;
        (run.meshes, run.steps, run.supervisor.is_trial) = (Some(meshes), steps, true);
        run.launch = self.folder.clone().map(|folder| Launch { folder, saves: false, trial: None });
        run.supervisor.keeper = self.job.heeds_signals.then(|| crate::agent::keeper::Keeper::new(run.supervisor.model));
        let solved = async {
            let mut host = run.prepare().await?;
            if let Some((space, state)) = guess {
                // Meshes that follow a curve differently may not cover each other, and then there is no guess.
                _ = host.take_up_interpolated(self.bus, space, state).await;
            }
            Driver::new(&mut run, host, Path::new(""), None).try_out(sampler, &self.leads).await
        };
        solved.await.map_err(Agreed::into_fault)
    }
}
