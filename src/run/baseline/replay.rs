//! Solves the discrete problem of a baseline again under other parameters, and writes nothing.

use std::path::Path;

use super::{Baseline, Departure};
use crate::adviser::accuracy::Readings;
use crate::agent::executive::{Shifted, StepControl};
use crate::agent::keeper::Keeper;
use crate::agent::outside::Launch;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::model::Model;
use crate::protocol::Topic;
use crate::run::accuracy::bare;
use crate::run::{Census, Driver, Run, Summary};

pub struct Replayed {
    /// The summary and the probes' histories, on the root.
    pub outputs: Option<(Summary, Readings)>,
    /// Whether the solves have reached a tight tolerance, which a short difference needs.
    pub is_precise: bool,
}

impl Baseline {
    /// The model as a replay solves it.
    fn tightened(&self, model: &Model) -> Model {
        let mut model = bare(model);
        (model.solve.tolerance, model.solve.is_tolerance_stated) = (self.tolerance, true);
        // Each inner step gets a row, unless watches look at the rows.
        let has_watches = !model.watches.is_empty();
        model.time.iter_mut().for_each(|time| time.has_step &= has_watches);
        model
    }

    /// Replays the baseline's own model, with the model's own tolerance from now on if a tighter one cannot be reached.
    pub async fn reference(&mut self, bus: &Bus<'_>, census: &Census) -> Result<Replayed> {
        loop {
            let departure = self.departure(bus, &[]).await?;
            match self.replay(bus, census, departure).await {
                Err(_) if self.tolerance < self.model.solve.tolerance => self.tolerance = self.model.solve.tolerance,
                outcome => return outcome,
            }
        }
    }

    pub async fn replay(&mut self, bus: &Bus<'_>, census: &Census, departure: Departure) -> Result<Replayed> {
        let Departure { model, meshes, steps, .. } = departure;
        let (job, read, shares_pieces) = (self.job.clone(), Ok(self.tightened(&model)), meshes.is_none());
        let mut run = Run::new(bus, census, &job, &read, 0.0).await?;
        (run.meshes, run.supervisor.is_trial, run.supervisor.is_nearby) = (meshes, true, true);
        run.launch = self.folder.clone().map(|folder| Launch { folder, saves: false, trial: None });
        run.supervisor.keeper = job.heeds_signals.then(|| Keeper::new(run.supervisor.model));
        if let Some(Shifted { schedule, divisions, .. }) = steps {
            (run.schedule, run.steps) = (Some(schedule), StepControl::repeating(divisions, false));
        }
        let replayed = async {
            let mut host = if shares_pieces { run.host_from(self).await? } else { run.prepare().await? };
            let needs_guess =
                !shares_pieces && (!model.is_linear() || model.has_contact()) && !model.has_outside_parts();
            if let Some(state) = self.state.as_ref().filter(|_| needs_guess) {
                _ = host.take_up_interpolated(bus, &self.space, state).await;
            }
            Box::pin(Driver::new(&mut run, host, Path::new(""), None).replay()).await
        };
        let (outputs, mut host) = replayed.await.map_err(Agreed::into_fault)?;
        if shares_pieces && model.time.is_none() {
            (self.state, self.factors) = (Some(host.state()), host.release_factors());
        }
        let round_off = bus.combine(Topic::Accuracy, run.supervisor.round_off, f64::max).await;
        Ok(Replayed { outputs, is_precise: round_off.max(self.tolerance) <= 3.0 * super::TIGHT })
    }
}
