//! Whole runs on the in-process bus, against closed forms.

mod accuracy;
mod advice;
mod batches;
mod contact;
mod elasticity;
mod fields;
mod flows;
mod formulas;
mod invariance;
mod iteration;
mod laws;
mod layers;
mod layouts;
mod migration;
mod multilevel;
mod new_law;
mod newton;
mod orders;
mod patch;
mod policies;
mod probes;
mod ranks;
mod reuse;
mod scaling;
mod slips;
mod stepper;
mod time;
mod trace;
mod transport;
mod watches;

use std::process::Command;

use tempfile::TempDir;

use super::{Census, Job, Status, Summary};
use crate::adviser::Machine;
use crate::bus::Bus;
use crate::bus::local::{self, Conditions};
use crate::fault::{Blame, Result};

/// A model in a folder of its own.
struct Case {
    folder: TempDir,
    job: Job,
    ranks: usize,
    memory: f64,
}

impl Case {
    /// A model on its first meshes and with its stated steps, as tests of orders and of the iteration need it.
    fn new(model: &str) -> Self {
        Self::adaptive(model).set("solve.accuracy=false")
    }

    /// A model with default settings.
    fn adaptive(model: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let job = Job { model: folder.path().join("model.toml"), ..Job::default() };
        std::fs::write(&job.model, model).unwrap();
        Self { folder, job, ranks: 1, memory: 8e9 }
    }

    /// Has Gmsh write `NAME.msh` beside the model.
    fn mesh(self, name: &str, geometry: &str) -> Self {
        let script = self.folder.path().join(format!("{name}.geo"));
        std::fs::write(&script, format!("{geometry}\n")).unwrap();
        let output = Command::new("gmsh").arg(script).arg("-3").output().expect("Gmsh is installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        self
    }

    fn set(mut self, change: impl ToString) -> Self {
        self.job.overrides.push(change.to_string());
        self
    }

    fn refine(mut self, times: u32) -> Self {
        self.job.refinements = times;
        self
    }

    fn ranks(self, ranks: usize) -> Self {
        Self { ranks, ..self }
    }

    fn memory(self, memory: f64) -> Self {
        Self { memory, ..self }
    }

    fn run(&self) -> Result<Summary> {
        self.simulate(self.ranks as u64, Conditions::INSTANT).0
    }

    fn census(&self) -> Census {
        crate::linalg::use_one_lapack_thread();
        Census { machine: Machine { total_memory: self.memory, rank_memory: self.memory }, seat: Default::default() }
    }

    /// Also returns the virtual time that the run took.
    fn simulate(&self, seed: u64, conditions: Conditions) -> (Result<Summary>, f64) {
        let census = self.census();
        let output = self.folder.path().join("out.hdf");
        let task = async |bus: &Bus<'_>| super::solve(bus, &census, &self.job, &output).await;
        let mut outcome = local::simulate(self.ranks, seed, conditions, task);
        (outcome.results.swap_remove(0).map(|summary| summary.expect("the root has the summary")), outcome.seconds())
    }

    fn solve(&self) -> Summary {
        let summary = self.run().unwrap_or_else(|fault| panic!("{fault}"));
        assert_eq!(summary.status, Status::Converged, "{:?}", summary.reason);
        summary
    }

    /// The message with which the model is refused as bad input.
    fn refusal(&self) -> String {
        let fault = self.run().expect_err("the model is refused");
        assert_eq!(fault.blame, Blame::Input, "{fault}");
        fault.to_string()
    }

    /// The reason why the run fails.
    fn failure(&self) -> String {
        self.run().unwrap_or_else(|fault| panic!("{fault}")).reason.expect("the run fails")
    }
}

impl Summary {
    fn probe(&self, name: &str) -> f64 {
        self.probes[name].values()[0]
    }
}

#[track_caller]
fn assert_near(got: f64, wanted: f64, within: f64) {
    assert!((got - wanted).abs() <= within, "{got} is not {wanted} ± {within}");
}

/// The slope of the least-squares line through errors that belong to successive halvings.
fn fitted_order(errors: &[f64]) -> f64 {
    let middle = (errors.len() - 1) as f64 / 2.0;
    let offsets = (0..errors.len()).map(|level| level as f64 - middle);
    let rise: f64 = offsets.clone().zip(errors).map(|(offset, error)| offset * error.log2()).sum();
    -rise / offsets.map(|offset| offset * offset).sum::<f64>()
}
