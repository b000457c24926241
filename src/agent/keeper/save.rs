//! Saves a run at a cut.

use serde::Serialize;

use super::{Activity, Keeper, Memory};
use crate::agent::executive::PROGRESS;
use crate::bus::{Agreed, Bus};
use crate::protocol::consensus::Matter;
use crate::protocol::{Command, Order, Shard, Topic};
use crate::store::checkpoint::encode;
use crate::store::checkpoint::mailbox::Refusal;

impl Keeper {
    /// Writes a checkpoint from each rank's `shards` and the root's `memory`. This carries out an order to save, and is
    /// the last save if another order ends the run.
    pub async fn save<M: Serialize>(
        &mut self,
        bus: &Bus<'_>,
        orders: &mut Vec<Order>,
        memory: &Memory<M>,
        shards: Vec<Shard>,
        is_finished: bool,
    ) -> Result<(), Agreed> {
        let (started, askers) = (bus.seconds(), std::mem::take(&mut self.askers));
        // If no job has asked, a watch or the end of the run has, so the root asks.
        let asks = askers.contains(&bus.job()) || (askers.is_empty() && bus.is_root());
        let memory = bus.tell_heads(Topic::Save, bus.is_root().then(|| encode(memory))).await;
        let outcome = match self.checkpoint_folder.as_mut().zip(memory) {
            Some((checkpoint_folder, memory)) => {
                let mut prepared = Ok(());
                let prepare = async || {
                    let mut draft = checkpoint_folder.begin();
                    bus.funnel(Topic::Save, shards.into_iter(), |shard| draft.add(shard)).await;
                    prepared = checkpoint_folder.prepare(draft, &memory, is_finished);
                    prepared.is_ok()
                };
                match bus.confer(Matter::Save, asks, prepare).await {
                    true => checkpoint_folder.commit().map(|path| format!("saved {}", path.display())),
                    false => prepared.map(|()| String::new()),
                }
            }
            None => {
                bus.funnel(Topic::Save, shards.into_iter(), drop).await;
                Ok(String::new())
            }
        };
        let outcome = bus.agree(outcome).await;

        orders.retain(|order| *order != Order::Save);
        let answer = outcome.clone().map_err(|fault| Refusal::Failed(fault.fault().to_string()));
        self.answer(&Command::Save, &answer);
        if is_finished || outcome.is_err() || orders.iter().any(Order::ends_run) {
            self.answer(&Command::Stop, &answer.map(|saved| format!("{saved}; the job is stopping")));
            self.activity = Activity::Ending;
        }
        let news = outcome.inspect_err(|fault| self.failure = Some(fault.clone()))?;
        self.poller.saved_at = bus.seconds();
        if let Some(tally) = &mut self.tally {
            tally.saved += 1;
            tally.seconds += self.poller.saved_at - started;
        }
        if bus.is_head() {
            log::info!(target: PROGRESS, "{news}");
        }
        Ok(())
    }
}
