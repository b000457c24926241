//! Writes a run's fields as they come due, and at last its summary.

use itertools::Itertools;

use super::Driver;
use crate::agent::executive::Phase;
use crate::bus::Agreed;
use crate::protocol::{Slice, Topic};
use crate::run::Status;
use crate::run::record::record;
use crate::store::{Completion, Share, Writer};

impl Driver<'_, '_> {
    pub(super) async fn open_writer(&mut self) {
        self.run.supervisor.enter(Phase::Write);
        let sizes = self.run.network.as_ref().map(|network| network.subdomains.iter().map(|it| it.size).collect_vec());
        if let Some((target, sizes)) = self.target.take().zip(self.run.bus.tell_heads(Topic::Field, sizes).await) {
            let own = |(subdomain, size)| if self.run.bus.hosts(subdomain) { size } else { Slice::default() };
            let sizes = sizes.into_iter().enumerate().map(own).collect_vec();
            self.writer = Some(Writer::new(target, &sizes, &self.arrays, self.model.time.is_some()));
        }
    }

    /// This rank's access to a steady result, if every rank can write its own pieces there.
    async fn own_share(&self) -> Option<Share> {
        let bus = self.run.bus;
        if self.model.time.is_some() || bus.ranks() == 1 || bus.job_ranks().len() < bus.ranks() {
            return None;
        }
        let invitation = self.writer.as_ref().map(Writer::invitation);
        let share = bus.broadcast(Topic::Field, invitation).await.and_then(Share::open);
        let is_shared = bus.combine(Topic::Field, share.is_some(), |a, b| a && b).await;
        share.filter(|_| is_shared)
    }

    /// Writes the present fields. `is_early` says that the run may be saved after this step, so checkpoints need the
    /// step too.
    pub(super) async fn write(&mut self, is_early: bool) -> Result<(), Agreed> {
        if self.written.is_none() {
            self.open_writer().await;
        }
        self.run.supervisor.enter(Phase::Write);
        if let Some(mut share) = self.own_share().await {
            self.host.stream(self.run.bus, &self.arrays, [true, false], true, |block| share.write(&block)).await;
            self.written = Some(self.control.taken);
            return self.run.bus.agree(share.finish()).await;
        }
        let keeper = self.run.supervisor.keeper.as_mut().filter(|keeper| is_early && keeper.saves());
        let (with_nodes, mut checkpoint_folder) =
            (keeper.is_some(), keeper.and_then(|keeper| keeper.checkpoint_folder.as_mut()));
        self.writer.iter_mut().for_each(|writer| writer.begin_step(self.time));
        checkpoint_folder.iter_mut().for_each(|checkpoint_folder| checkpoint_folder.begin_step(self.time));
        let write = |block| {
            checkpoint_folder.iter_mut().for_each(|checkpoint_folder| checkpoint_folder.keep(&block));
            self.writer.as_mut().expect("a head has a writer").write(block);
        };
        self.host.stream(self.run.bus, &self.arrays, [self.written.is_none(), with_nodes], false, write).await;
        self.written = Some(self.control.taken);
        if with_nodes {
            let kept = self
                .run
                .bus
                .agree(checkpoint_folder.map_or(Ok(()), |checkpoint_folder| checkpoint_folder.check_steps()))
                .await;
            kept.inspect_err(|fault| {
                self.run.supervisor.keeper.iter_mut().for_each(|it| it.failure = Some(fault.clone()))
            })?;
        }
        self.run.bus.agree(self.writer.as_ref().map_or(Ok(()), Writer::check)).await
    }

    pub(super) async fn finish(
        &mut self,
        cut_short: Option<(Status, String)>,
        completion: Completion,
    ) -> Result<(), Agreed> {
        let bus = self.run.bus;
        self.conclude(cut_short, completion).await;

        self.announce("writing the result");
        if self.written != Some(self.control.taken) {
            self.write(false).await?;
        }
        self.run.supervisor.enter(Phase::Write);
        let record = self.run.summary.as_mut().zip(self.run.network.as_ref()).map(|(summary, network)| {
            summary.seconds = self.run.supervisor.seconds().into();
            record(summary, network, &self.run.supervisor, &self.probes, self.run.job.refinements)
        });
        let record = bus.tell_heads(Topic::Readings, record).await;
        let finished = self.writer.take().zip(record).map(|(writer, it)| writer.finish(self.model, &it, completion));
        let diverted = bus.agree(finished.unwrap_or(Ok(None))).await?;
        let own = diverted.map(|path| (bus.job(), self.output.display().to_string(), path.display().to_string()));
        let all = bus.fold(Topic::Readings, Vec::from_iter(own), |some, more| [some, more].concat()).await;
        if let Some((summary, all)) = self.run.summary.as_mut().zip(all) {
            for (job, asked, path) in all {
                summary.warnings.push(format!("{asked} is kept as it was, and what this run has solved is in {path}"));
                summary.diverted.insert(job, path);
            }
        }
        Ok(())
    }
}
