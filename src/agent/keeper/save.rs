//! Saves a run at a cut.

use std::collections::VecDeque;

use serde::Serialize;

use super::consensus::{Action, Event, Federation};
use super::{Activity, Keeper, Memory};
use crate::agent::executive::PROGRESS;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::protocol::{Command, Order, Shard, Topic};
use crate::store::checkpoint::mailbox::Rebuff;
use crate::store::checkpoint::{Vault, encode};

impl Keeper {
    /// Each rank gives its `shards`, and the root its `memory`. This meets an order to save, and is the last save if
    /// another order ends the run.
    pub async fn save<M: Serialize>(
        &mut self,
        bus: &Bus<'_>,
        orders: &mut Vec<Order>,
        memory: &Memory<M>,
        shards: Vec<Shard>,
        is_finished: bool,
    ) -> Result<(), Agreed> {
        let (started, askers) = (bus.seconds(), std::mem::take(&mut self.askers));
        // A watch, or the end of the run, asks through the executive.
        let asks = askers.contains(&bus.job()) || (askers.is_empty() && bus.is_root());
        let memory = bus.tell_heads(Topic::Save, bus.is_root().then(|| encode(memory))).await;
        let outcome = match self.vault.as_mut().zip(memory) {
            Some((vault, memory)) => {
                let prepare = async |vault: &mut Vault| {
                    let mut draft = vault.begin();
                    bus.funnel(Topic::Save, shards.into_iter(), |shard| draft.add(shard)).await;
                    vault.prepare(draft, &memory, is_finished)
                };
                match agree_to_save(bus, asks, async || prepare(vault).await).await {
                    Ok(true) => vault.commit().map(|path| format!("saved {}", path.display())),
                    other => other.map(|_| String::new()),
                }
            }
            None => {
                bus.funnel(Topic::Save, shards.into_iter(), drop).await;
                Ok(String::new())
            }
        };
        let outcome = bus.agree(outcome).await;

        orders.retain(|order| *order != Order::Save);
        let answer = outcome.clone().map_err(|fault| Rebuff::Failed(fault.fault().to_string()));
        self.answer(&Command::Save, &answer);
        if is_finished || outcome.is_err() || orders.iter().any(Order::ends_run) {
            self.answer(&Command::Stop, &answer.map(|saved| format!("{saved}; the job is stopping")));
            self.activity = Activity::Ending;
        }
        let news = outcome.inspect_err(|fault| self.failure = Some(fault.clone()))?;
        self.lookout.saved_at = bus.seconds();
        self.tally.saved += 1;
        self.tally.seconds += self.lookout.saved_at - started;
        if bus.is_head() {
            log::info!(target: PROGRESS, "{news}");
        }
        Ok(())
    }
}

/// A head's part. Tells whether every job has prepared its checkpoint.
async fn agree_to_save(bus: &Bus<'_>, asks: bool, prepare: impl AsyncFnOnce() -> Result<()>) -> Result<bool> {
    let (job, jobs) = (bus.job(), bus.jobs());
    let (mut federation, mut events) =
        (Federation::new(job, jobs.len()), VecDeque::from_iter(asks.then_some(Event::Request)));
    let (mut prepare, mut outcome) = (Some(prepare), Ok(()));
    loop {
        let event = match events.pop_front() {
            Some(event) => event,
            None => {
                let (from, _) = bus.wait_for_mail(&[Topic::Consensus]).await;
                Event::Heard(usize::from(from > bus.rank()), bus.receive(from, Topic::Consensus).await)
            }
        };
        for action in federation.handle(event) {
            match action {
                Action::Tell(side, word) => bus.send(jobs[job + 2 * side - 1].start, Topic::Consensus, word),
                Action::Save => {
                    outcome = prepare.take().expect("a job saves once")().await;
                    events.push_back(Event::Saved(outcome.is_ok()));
                }
                Action::Conclude(is_well) => return outcome.map(|()| is_well),
            }
        }
    }
}
