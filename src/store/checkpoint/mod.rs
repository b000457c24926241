//! The checkpoint folder of one job.
//!
//! `checkpoint-N.h5` has the state at one cut, and `steps-N.h5` the time steps that were written since the cut before.
//! A checkpoint is first `.prepared`, and gets its name once every bridged job has one.

mod archive;
mod lock;
pub mod mailbox;
mod written;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use archive::{Archive, Attempt, FORMAT_VERSION};
pub use archive::{Draft, decode, encode};
use lock::Lock;
use written::StepsFile;

use super::target::system_reason;
use crate::fault::{Fault, Place, Result};
use crate::model::Facts;
use crate::protocol::Shard;

const PREPARED: &str = ".prepared";
const PARTIAL: &str = ".partial";

/// What a checkpoint is of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub facts: Facts,
    /// Those of this job.
    pub subdomains: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    identity: Identity,
    program_version: String,
    /// Whether the run came to its end.
    is_finished: bool,
    steps: Vec<StepsFile>,
}

/// One that is whole, with all the files that it needs.
pub struct Checkpoint {
    pub serial: u64,
    /// The executive's part, which is the same in all bridged jobs.
    pub memory: Vec<u8>,
    path: PathBuf,
    archive: Archive,
    manifest: Manifest,
}

impl Checkpoint {
    pub fn shards(&self, table: &str, subdomain: usize) -> Result<Vec<Shard>> {
        self.archive.shards(table, subdomain).map_err(|error| unreadable(&self.path, error))
    }
}

fn unreadable(path: &Path, cause: impl Display) -> Fault {
    Fault::run(format!("cannot read the checkpoint {}: {}", path.display(), system_reason(cause)))
}

/// What a folder holds.
#[derive(Default)]
pub struct Inventory {
    /// The newest first.
    pub whole: Vec<Checkpoint>,
    /// Each with its serial number, and what is wrong with it.
    pub damaged: Vec<(u64, String)>,
    /// Whether a save has ever been completed here.
    pub has_committed: bool,
}

impl Inventory {
    pub fn is_finished(&self) -> bool {
        self.whole.first().is_some_and(|newest| newest.manifest.is_finished)
    }
}

pub struct Vault {
    folder: PathBuf,
    identity: Identity,
    /// Of the next checkpoint.
    serial: u64,
    steps: Vec<StepsFile>,
    /// The steps since the last checkpoint, and their times.
    open_steps: Option<(Draft, Vec<f64>)>,
    /// The files that the last checkpoint needs.
    kept: BTreeSet<String>,
    _lock: Lock,
}

fn name(kind: &str, serial: u64) -> String {
    format!("{kind}-{serial:06}.h5")
}

/// The kind, the serial number and the ending of one of the folder's own files.
fn parse_name(name: &str) -> Option<(&str, u64, &str)> {
    let (kind, rest) = name.split_once('-')?;
    let (serial, ending) = rest.split_once(".h5")?;
    let is_own = ["checkpoint", "steps"].contains(&kind) && ["", PREPARED, PARTIAL].contains(&ending);
    Some((kind, serial.parse().ok().filter(|_| is_own)?, ending))
}

fn file_names(folder: &Path) -> std::io::Result<Vec<String>> {
    fs::read_dir(folder)?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

impl Vault {
    /// Makes the folder if need be, and keeps other jobs out of it.
    pub fn claim(folder: &Path, identity: Identity) -> Result<Self> {
        let lock = match fs::create_dir_all(folder).and_then(|()| Lock::take(folder)) {
            Ok(Ok(lock)) => lock,
            Ok(Err(holder)) => {
                return Err(refusal(folder, format!("another job ({holder}) uses this folder; give each job its own")));
            }
            Err(error) => return Err(failure(folder, error)),
        };
        let (folder, steps, kept) = (folder.to_owned(), Vec::new(), BTreeSet::new());
        Ok(Self { folder, identity, serial: 1, steps, open_steps: None, kept, _lock: lock })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn refusal(&self, cause: impl Display) -> Fault {
        refusal(&self.folder, cause)
    }

    pub fn failure(&self, cause: impl Display) -> Fault {
        failure(&self.folder, cause)
    }

    /// Reads every byte of every checkpoint.
    pub fn inventory(&self) -> Result<Inventory> {
        let names = file_names(&self.folder).map_err(|error| unreadable(&self.folder, error))?;
        let checkpoints = names.iter().filter_map(|name| match parse_name(name)? {
            ("checkpoint", serial, ending @ ("" | PREPARED)) => Some((serial, ending, name)),
            _ => None,
        });
        let (mut inventory, mut verified) = (Inventory::default(), BTreeSet::new());
        for (serial, ending, name) in checkpoints.sorted().rev() {
            let path = self.folder.join(name);
            if let Some(version) = archive::version(&path).filter(|&version| version > FORMAT_VERSION) {
                return Err(self.refusal(format!(
                    "{name} has format version {version}, which is newer than this program's {FORMAT_VERSION}; update the program"
                )));
            }
            inventory.has_committed |= ending.is_empty();
            match self.open(serial, &path, &mut verified) {
                Ok(checkpoint) => inventory.whole.push(checkpoint),
                Err(flaw) => {
                    let flaw = format!("the checkpoint {} is damaged: {}", path.display(), system_reason(flaw));
                    inventory.damaged.push((serial, flaw));
                }
            }
        }
        Ok(inventory)
    }

    /// `verified` has the checksums of the steps files that are known to be whole.
    fn open(&self, serial: u64, path: &Path, verified: &mut BTreeSet<String>) -> Attempt<Checkpoint> {
        archive::verify(path)?;
        let archive = Archive::open(path)?;
        let manifest: Manifest = decode(&archive.note("manifest")?)?;
        for StepsFile { serial, checksum, .. } in &manifest.steps {
            let name = name("steps", *serial);
            if !verified.contains(checksum) {
                let found = archive::verify(&self.folder.join(&name));
                if found.map_err(|flaw| format!("it needs {name}, but {flaw}"))? != *checksum {
                    return Err(format!("it needs {name}, which is of another run").into());
                }
                verified.insert(checksum.clone());
            }
        }
        Ok(Checkpoint { serial, memory: archive.note("memory")?, path: path.to_owned(), archive, manifest })
    }

    pub fn check_identity(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (own, saved) = (&self.identity, &checkpoint.manifest.identity);
        let fix = "resume with the model and the options that it had, or use another folder";
        let is_other_job = own.subdomains != saved.subdomains;
        match own.facts.differences(&saved.facts, ["now", "in the checkpoint"]) {
            None if !is_other_job => Ok(()),
            Some(differences) => Err(self.refusal(format!("the checkpoint is of another model: {differences}; {fix}"))),
            None => {
                let [own, saved] = [own, saved].map(|identity| identity.subdomains.iter().take(8).join(", "));
                Err(self.refusal(format!("the checkpoint has the subdomains {saved}, but this job hosts {own}; {fix}")))
            }
        }
    }

    /// Goes on from a checkpoint, or else from nothing, and removes whatever came after that.
    pub fn start_from(&mut self, checkpoint: Option<&Checkpoint>) -> Result<()> {
        if let Some(Checkpoint { serial, path, manifest, .. }) = checkpoint {
            fs::rename(path, self.folder.join(name("checkpoint", *serial))).map_err(|error| self.failure(error))?;
            (self.serial, self.steps) = (serial + 1, manifest.steps.clone());
            self.kept = self.files_of(*serial);
        }
        self.remove(|serial, _| serial >= self.serial)
    }

    fn files_of(&self, serial: u64) -> BTreeSet<String> {
        self.steps.iter().map(|file| name("steps", file.serial)).chain([name("checkpoint", serial)]).collect()
    }

    /// Checkpoints go before steps, and the oldest first, so that a kill meanwhile leaves none that is damaged.
    fn remove(&self, is_unwanted: impl Fn(u64, &str) -> bool) -> Result<()> {
        let names = file_names(&self.folder).map_err(|error| self.failure(error))?;
        let own = names.iter().filter_map(|name| Some((parse_name(name)?, name))).sorted();
        let mut unwanted = own.filter(|&((_, serial, _), name)| is_unwanted(serial, name));
        unwanted.try_for_each(|(_, name)| fs::remove_file(self.folder.join(name))).map_err(|error| self.failure(error))
    }

    fn draft(&self, kind: &str) -> Draft {
        Draft::create(self.folder.join(name(kind, self.serial) + PARTIAL))
    }

    pub fn begin(&self) -> Draft {
        self.draft("checkpoint")
    }

    fn prepared(&self) -> PathBuf {
        self.folder.join(name("checkpoint", self.serial) + PREPARED)
    }

    /// Once this returns, the checkpoint outlasts a loss of power.
    pub fn prepare(&mut self, draft: Draft, memory: &[u8], is_finished: bool) -> Result<()> {
        let write = || -> Attempt<()> {
            self.close_steps()?;
            let (identity, steps) = (self.identity.clone(), self.steps.clone());
            let manifest = Manifest { identity, program_version: env!("CARGO_PKG_VERSION").into(), is_finished, steps };
            draft.seal(&[("manifest", &encode(&manifest)), ("memory", memory)], &self.prepared())?;
            Ok(fs::File::open(&self.folder)?.sync_all()?)
        };
        write().map_err(|error| self.failure(error))
    }

    /// Names the prepared checkpoint, and keeps only the one before it. Returns its path.
    pub fn commit(&mut self) -> Result<PathBuf> {
        let path = self.folder.join(name("checkpoint", self.serial));
        fs::rename(self.prepared(), &path).map_err(|error| self.failure(error))?;
        let needed = self.files_of(self.serial);
        self.remove(|_, name| !self.kept.contains(name) && !needed.contains(name))?;
        (self.serial, self.kept) = (self.serial + 1, needed);
        Ok(path)
    }

    /// A name that no earlier snapshot has.
    pub fn next_snapshot(&self) -> PathBuf {
        let mut paths = (1..).map(|number: u64| self.folder.join(format!("snapshot-{number}.hdf")));
        paths.find(|path| !path.exists()).expect("numbers do not end")
    }
}

fn refusal(folder: &Path, cause: impl Display) -> Fault {
    Fault::input(&Place { source: format!("--checkpoint {}", folder.display()), line: None }, cause)
}

fn failure(folder: &Path, cause: impl Display) -> Fault {
    let (folder, cause) = (folder.display(), system_reason(cause));
    Fault::run(format!("cannot write a checkpoint in {folder}: {cause}; check the folder and its free space"))
}
