//! Claims the checkpoint folder, and finds the checkpoint that every job can go on from.

use std::collections::BTreeMap;
use std::fs::File;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::poll::Poller;
use super::{Keeper, Keeping, Memory, Tally, bulletin};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Place, Result};
use crate::model::Model;
use crate::protocol::Topic;
use crate::store::checkpoint::mailbox::{Leftovers, Mailbox};
use crate::store::checkpoint::{Checkpoint, CheckpointFolder, Identity, Inventory, decode};

/// What a run goes on from.
pub struct Saved<M> {
    pub memory: Memory<M>,
    /// Present only on a job's head.
    pub checkpoint: Option<Checkpoint>,
    pub warnings: Vec<String>,
}

/// The checkpoints that one job has in its folder.
#[derive(Serialize, Deserialize)]
struct Offer {
    place: Place,
    resumes: bool,
    /// The serial number and the digest of the memory of each whole checkpoint, the newest first.
    whole: Vec<(u64, [u8; 32])>,
    /// By serial number, the warnings for a run that resumes from that checkpoint.
    warnings: BTreeMap<u64, Vec<String>>,
    damaged: Vec<(u64, String)>,
    has_committed: bool,
}

impl Keeper {
    /// Claims the folder, and reads the checkpoint to resume from, if any. `hosted` has the subdomains of this job.
    pub async fn start<M: DeserializeOwned>(
        bus: &Bus<'_>,
        model: &Model,
        keeping: &Keeping,
        refinements: u32,
        hosted: &[usize],
    ) -> Result<(Self, Option<Saved<M>>), Agreed> {
        let claim = || {
            let leftovers = Leftovers::find(&keeping.folder);
            let checkpoint_folder = CheckpointFolder::claim(&keeping.folder, identity(model, refinements, hosted))?;
            let mailbox = Mailbox::open(checkpoint_folder.folder(), leftovers)
                .map_err(|error| checkpoint_folder.failure(error))?;
            mailbox.publish(&bulletin::starting(bus, model.subdomains.iter().map(|subdomain| &subdomain.name)));
            let inventory = examine(&checkpoint_folder, keeping.resumes)?;
            Ok(((checkpoint_folder, mailbox), inventory))
        };
        let (folder, inventory) = bus.agree(bus.is_head().then(claim).transpose()).await?.unzip();
        let (checkpoint_folder, mailbox) = folder.unzip();

        let offer = inventory.as_ref().map(|inventory| Offer {
            place: Place { source: format!("--checkpoint {}", keeping.folder.display()), line: None },
            resumes: keeping.resumes,
            whole: inventory.whole.iter().map(|it| (it.serial, blake3::hash(&it.memory).into())).collect(),
            warnings: inventory.whole.iter().map(|it| (it.serial, it.warnings())).collect(),
            damaged: inventory.damaged.clone(),
            has_committed: inventory.has_committed,
        });
        let choice =
            bus.review(Topic::Save, offer, |offers| choose(&offers.into_iter().flatten().collect_vec())).await?;
        let choice: Option<(u64, Vec<String>)> = bus.broadcast(Topic::Save, choice).await;
        let keeper = Self {
            tally: Some(Tally { resumed: choice.is_some(), ..Tally::default() }),
            checkpoint_folder,
            poller: Poller::new(keeping, mailbox, bus.seconds()),
            ..Self::new(model)
        };
        let Some((serial, warnings)) = choice else {
            if keeping.resumes && bus.is_head() {
                log::info!(
                    "{} holds no checkpoint yet, so the run starts from the beginning",
                    keeping.folder.display()
                );
            }
            return Ok((keeper, None));
        };
        let checkpoint = inventory.and_then(|inventory| inventory.whole.into_iter().find(|it| it.serial == serial));
        let memory = checkpoint.as_ref().filter(|_| bus.is_root()).map(|checkpoint| checkpoint.memory.clone());
        let memory = decode(&bus.broadcast(Topic::Save, memory).await);
        let memory =
            bus.agree(memory.map_err(|error| Fault::run(format!("cannot read the checkpoint: {error}")))).await?;
        Ok((keeper, Some(Saved { memory, checkpoint, warnings })))
    }
}

fn identity(model: &Model, refinements: u32, hosted: &[usize]) -> Identity {
    let (mut facts, hosted) =
        (model.facts(refinements).without_limits(), hosted.iter().map(|&it| &model.subdomains[it]));
    let meshes = hosted.clone().filter_map(|it| Some((it.geometry.value.file()?, &it.name))).unique_by(|mesh| mesh.0);
    let meshes = meshes.map(|(path, user)| (path, format!("the mesh file of \"{user}\"")));
    let results = model.earlier.opened.iter().map(|it| it.0.as_path()).enumerate().map(|(index, path)| {
        (path, format!("earlier result {} ({})", index + 1, path.file_name().unwrap_or_default().display()))
    });
    for (path, name) in meshes.chain(results) {
        // A file that cannot be read is reported when it is meshed.
        if let Ok(digest) = File::open(path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()))
        {
            facts.note_content(name, digest);
        }
    }
    Identity { facts, subdomains: hosted.map(|subdomain| subdomain.name.clone()).collect() }
}

/// The checkpoints that the run may resume from. Without `--resume` there are none, and only the checkpoints of a
/// finished run of the same model may be replaced.
fn examine(checkpoint_folder: &CheckpointFolder, resumes: bool) -> Result<Inventory> {
    let inventory = checkpoint_folder.inventory()?;
    let fix = match resumes {
        true => "resume with the model and the options that it had, or use another folder",
        false => "use another folder, or delete this one to start over",
    };
    inventory.whole.iter().try_for_each(|checkpoint| checkpoint_folder.check_identity(checkpoint, fix))?;
    if resumes {
        Ok(inventory)
    } else if inventory.has_committed && !inventory.is_finished() {
        Err(checkpoint_folder.refusal(
            "it holds a checkpoint of an unfinished run; add --resume to go on, or delete the folder to start over",
        ))
    } else {
        Ok(Inventory::default())
    }
}

/// The newest checkpoint that all jobs have whole, with warnings. None if no save was ever completed.
fn choose(offers: &[Offer]) -> Result<Option<(u64, Vec<String>)>> {
    if let Some(other) = offers.iter().find(|offer| offer.resumes != offers[0].resumes) {
        return Err(Fault::input(
            &other.place,
            "only some of the bridged jobs have --resume; give it to all or to none",
        ));
    }
    let common = offers[0].whole.iter().find(|one| offers.iter().all(|offer| offer.whole.contains(one)));
    let damaged = offers.iter().flat_map(|offer| offer.damaged.iter().map(move |flaw| (offer, flaw)));
    match common {
        Some(&(serial, _)) => {
            let newer = damaged.filter(|(_, flaw)| flaw.0 > serial);
            let skipped = newer.map(|(_, flaw)| format!("{}; the one before it is used", flaw.1));
            Ok(Some((serial, skipped.chain(offers.iter().flat_map(|offer| offer.warnings[&serial].clone())).collect())))
        }
        None if offers.iter().all(|offer| !offer.has_committed) => Ok(None),
        None => {
            let cause = match offers.iter().find(|offer| offer.whole.is_empty()) {
                Some(offer) if !offer.damaged.is_empty() => {
                    Fault::input(&offer.place, "no checkpoint here is whole; delete the folder to start over")
                }
                lacking => Fault::input(
                    &lacking.unwrap_or(&offers[0]).place,
                    "the bridged jobs have no checkpoint in common; give each the folder that it had, or delete them all to start over",
                ),
            };
            let flaws = damaged.map(|(offer, flaw)| Fault::input(&offer.place, &flaw.1));
            Fault::any(flaws.chain([cause])).map(|()| None)
        }
    }
}
