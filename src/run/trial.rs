//! A solve whose only outcome is its fields, handed to the leads of the subdomains.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Census, Job, Meshes, Run};
use crate::agent::host::Host;
use crate::agent::outside::Launch;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::model::{Model, Solve, Wishes};
use crate::protocol::Field;

/// A mesh must serve a transient run throughout, so it is judged at this many times.
const SNAPSHOTS: usize = 8;

/// For each subdomain that this rank leads and each of its fields, the values at the points of its mesh.
pub type Snapshot = BTreeMap<(usize, usize), Vec<f64>>;

/// The same equations without all that steers or reads a run, solved in the quickest way. The adviser cannot see `exact`.
pub fn bare(model: &Model) -> Model {
    let mut bare = Model { probes: Vec::new(), watches: Vec::new(), warnings: Vec::new(), ..model.clone() };
    let usual = Solve::reaching(model.solve.accuracy);
    bare.solve = Solve { max_iterations: usual.max_iterations.max(model.solve.max_iterations), ..usual };
    bare.interfaces.iter_mut().for_each(|interface| interface.wishes = Wishes::default());
    bare.subdomains.iter_mut().flat_map(|subdomain| &mut subdomain.heat).for_each(|heat| heat.exact = None);
    bare
}

pub struct Trials<'a> {
    pub bus: &'a Bus<'a>,
    pub census: &'a Census,
    /// By subdomain.
    pub leads: Vec<usize>,
    /// For outside solvers, which start afresh in each trial.
    pub folder: Option<PathBuf>,
}

impl Trials<'_> {
    /// The last snapshot is that of the end.
    pub async fn solve(&self, model: &Model, meshes: Meshes) -> Result<Vec<Snapshot>> {
        let points = meshes.stored.iter().map(|(&subdomain, mesh)| (subdomain, mesh.points.len())).collect();
        let (job, read, pieces) = (Job::default(), Ok(model.clone()), OnceCell::new());
        let mut run = Run::new(self.bus, self.census, &job, &read, 0.0).await?;
        run.meshes = Some(meshes);
        run.launch = self.folder.clone().map(|folder| Launch { folder, saves: false, trial: None });
        let host = run.prepare(&pieces).await.map_err(Agreed::into_fault)?;
        self.follow(&mut run, host, &points).await.map_err(Agreed::into_fault)
    }

    async fn follow<'m>(
        &self,
        run: &mut Run<'m>,
        mut host: Host<'m>,
        points: &BTreeMap<usize, usize>,
    ) -> Result<Vec<Snapshot>, Agreed> {
        let (bus, supervisor, mut snapshots) = (self.bus, &mut run.supervisor, Vec::new());
        let Some(schedule) = &run.schedule else {
            host.settle(bus, supervisor).await?;
            host.deform(bus, supervisor).await?;
            host.retire();
            return Ok(vec![self.snapshot(&host, points).await]);
        };
        let due = |steps: usize| steps * SNAPSHOTS / schedule.step_count;
        for (taken, step) in schedule.steps().enumerate() {
            host.advance(bus, supervisor, step).await?;
            if due(taken + 1) > due(taken) {
                host.deform(bus, supervisor).await?;
                snapshots.push(self.snapshot(&host, points).await);
            }
        }
        Ok(snapshots)
    }

    async fn snapshot(&self, host: &Host<'_>, points: &BTreeMap<usize, usize>) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for field in Field::ALL {
            for patch in host.send_to_leads(self.bus, field, &self.leads).await {
                let components = patch.values.len() / patch.numbers.len();
                let whole = snapshot.entry((patch.subdomain, field as usize));
                let whole = whole.or_insert_with(|| vec![0.0; points[&patch.subdomain] * components]);
                for (&number, values) in patch.numbers.iter().zip(patch.values.chunks(components)) {
                    whole[number as usize * components..][..components].copy_from_slice(values);
                }
            }
        }
        snapshot
    }
}
