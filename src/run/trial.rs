//! A solve whose only outcome is its fields, handed to the leads of the subdomains.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Census, Driver, Job, Meshes, Run};
use crate::agent::executive::Schedule;
use crate::agent::outside::Launch;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::host::{Host, State};
use crate::model::{Model, Solve, Wishes};
use crate::protocol::Field;
use crate::space::FunctionSpace;

/// A mesh must serve a transient run throughout, so it is judged at this many time levels.
const SNAPSHOTS: usize = 8;

/// For each subdomain that this rank leads and each of its fields, the values at the points of its mesh.
pub type Snapshot = BTreeMap<(usize, usize), Vec<f64>>;

/// The model's equations without all that steers or reads a run, set to be solved in the quickest way. `exact` is
/// removed, so that the adviser cannot see it.
pub fn bare(model: &Model) -> Model {
    let mut bare = Model { watches: Vec::new(), warnings: Vec::new(), ..model.clone() };
    if model.input_probes().is_empty() {
        bare.probes.clear();
    }
    let usual = Solve::reaching(model.solve.accuracy);
    bare.solve = Solve { max_iterations: usual.max_iterations.max(model.solve.max_iterations), ..usual };
    bare.interfaces.iter_mut().for_each(|interface| interface.wishes = Wishes::default());
    bare.subdomains
        .iter_mut()
        .flat_map(|subdomain| subdomain.equations.values_mut())
        .for_each(|heat| heat.exact = None);
    bare
}

pub struct Trials<'a> {
    pub bus: &'a Bus<'a>,
    pub census: &'a Census,
    /// The lead rank of each subdomain.
    pub leads: Vec<usize>,
    /// The folder for outside solvers, which start afresh in each trial.
    pub folder: Option<PathBuf>,
}

/// The pieces of a trial on this rank, and their values at its end.
pub type Ending = (Arc<FunctionSpace>, State);

impl Trials<'_> {
    /// Solves the model on `meshes`. The last snapshot is that of the end. A steady, nonlinear model starts from the
    /// `guess`, if there is one.
    pub async fn solve(
        &self,
        model: &Model,
        meshes: Meshes,
        guess: Option<&Ending>,
    ) -> Result<(Vec<Snapshot>, Ending)> {
        let points = meshes.stored.iter().map(|(&subdomain, mesh)| (subdomain, mesh.points.len())).collect();
        let (job, read) = (Job::default(), Ok(model.clone()));
        let mut run = Run::new(self.bus, self.census, &job, &read, 0.0).await?;
        run.meshes = Some(meshes);
        run.launch = self.folder.clone().map(|folder| Launch { folder, saves: false, trial: None });
        let solved = async {
            let mut host = run.prepare().await?;
            let needs_guess = model.time.is_none() && !model.is_linear() && !model.has_outside_parts();
            if let Some((space, state)) = guess.filter(|_| needs_guess) {
                host.take_up_interpolated(self.bus, space, state).await?;
            }
            let snapshots = Snapshots { leads: &self.leads, fields: model.solved_fields(), points, taken: Vec::new() };
            let (snapshots, mut host) = Driver::new(&mut run, host, Path::new(""), None).try_out(snapshots).await?;
            Ok((snapshots.taken, (host.space.clone(), host.state())))
        };
        solved.await.map_err(Agreed::into_fault)
    }
}

pub struct Snapshots<'a> {
    /// The lead rank of each subdomain.
    leads: &'a [usize],
    fields: Vec<Field>,
    /// For each subdomain that this rank leads, the number of points of its mesh.
    points: BTreeMap<usize, usize>,
    taken: Vec<Snapshot>,
}

impl Snapshots<'_> {
    pub fn is_due(steps: usize, schedule: &Schedule) -> bool {
        let due = |steps: usize| steps * SNAPSHOTS / schedule.step_count;
        steps > 0 && due(steps) > due(steps - 1)
    }

    pub async fn take(&mut self, bus: &Bus<'_>, host: &Host<'_>) {
        let mut snapshot = Snapshot::new();
        for &field in &self.fields {
            for patch in host.send_to_leads(bus, field, self.leads).await {
                let components = patch.values.len() / patch.numbers.len();
                let whole = snapshot.entry((patch.subdomain, field.index()));
                let whole = whole.or_insert_with(|| vec![0.0; self.points[&patch.subdomain] * components]);
                for (&number, values) in patch.numbers.iter().zip(patch.values.chunks(components)) {
                    whole[number as usize * components..][..components].copy_from_slice(values);
                }
            }
        }
        self.taken.push(snapshot);
    }
}
