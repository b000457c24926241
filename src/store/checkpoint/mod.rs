//! The checkpoint folder of one job.
//!
//! `checkpoint-N.h5` has the state at one cut, and `steps-N.h5` the time steps that were written since the cut before.
//! `meshes-N.h5` has the meshes of all checkpoints from the Nth on.
//! A checkpoint is first `.prepared`, and gets its name once every bridged job has one.

mod archive;
pub mod mailbox;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use archive::{Archive, Attempt, FORMAT_VERSION};
pub use archive::{Draft, decode, encode};
use written::StepsFile;

use super::lock::Lock;
use super::target::{explained, system_reason};
use crate::fault::{Fault, Place, Result};
use crate::model::Facts;
use crate::protocol::Shard;

const PREPARED: &str = ".prepared";
const PARTIAL: &str = ".partial";
const LOCK: &str = "lock";
/// How long to wait for the folder's lock. The ranks of a killed `mpirun` outlive it by a second, and `control` holds
/// the lock for an instant.
const PATIENCE: Duration = Duration::from_millis(2500);

/// The model and the job that a checkpoint belongs to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub facts: Facts,
    /// The subdomains that this job hosts.
    pub subdomains: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    identity: Identity,
    program_version: String,
    /// Whether the run came to its end.
    is_finished: bool,
    steps: Vec<StepsFile>,
    /// A checkpoint of format 1 has no meshes, and neither has one that goes on from it.
    #[serde(default)]
    meshes: Option<MeshesFile>,
}

#[derive(Clone, Serialize, Deserialize)]
struct MeshesFile {
    serial: u64,
    checksum: String,
}

/// A checkpoint whose checksum is right.
pub struct Checkpoint {
    pub serial: u64,
    /// The executive's state, which is the same in all bridged jobs.
    pub memory: Vec<u8>,
    /// By serial number, the checkpoint's steps files that are damaged, and how. A run can go on without them.
    lost: BTreeMap<u64, String>,
    path: PathBuf,
    archive: Archive,
    meshes: Option<Archive>,
    manifest: Manifest,
}

impl Checkpoint {
    /// A warning for each damaged steps file.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |file: &StepsFile| {
            Some(format!("{}; the result lacks its fields {}", self.lost.get(&file.serial)?, file.span()))
        };
        self.manifest.steps.iter().filter_map(warning).collect()
    }

    /// Whether the fields at this time are in a damaged steps file.
    pub fn has_lost(&self, time: f64) -> bool {
        self.manifest.steps.iter().any(|file| self.lost.contains_key(&file.serial) && file.times.contains(&time))
    }

    pub fn has_meshes(&self) -> bool {
        self.meshes.is_some()
    }

    /// A subdomain's entry in the file of meshes.
    pub fn mesh(&self, subdomain: usize) -> Result<Vec<u8>> {
        let meshes = self.meshes.as_ref().expect("the checkpoint has meshes");
        meshes.note(&subdomain.to_string()).map_err(|error| unreadable(&self.path, error))
    }

    pub fn shards(&self, table: &str, subdomain: usize) -> Result<Vec<Shard>> {
        self.archive.shards(table, subdomain).map_err(|error| unreadable(&self.path, error))
    }
}

fn unreadable(path: &Path, cause: impl Display) -> Fault {
    Fault::run(format!("cannot read the checkpoint {}: {}", path.display(), system_reason(cause)))
}

/// The checkpoints that a folder holds.
#[derive(Default)]
pub struct Inventory {
    /// The usable checkpoints, the newest first.
    pub whole: Vec<Checkpoint>,
    /// The damaged checkpoints, each with its serial number and what is wrong with it.
    pub damaged: Vec<(u64, String)>,
    /// Whether a save has ever been completed here.
    pub has_committed: bool,
}

impl Inventory {
    pub fn is_finished(&self) -> bool {
        self.whole.first().is_some_and(|newest| newest.manifest.is_finished)
    }
}

pub struct CheckpointFolder {
    folder: PathBuf,
    identity: Identity,
    /// The serial number of the next checkpoint.
    serial: u64,
    steps: Vec<StepsFile>,
    meshes: Option<MeshesFile>,
    /// The serial numbers of the steps files that are damaged. They stay listed, so a copy that is put back counts
    /// again.
    lost: BTreeSet<u64>,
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
fn parse_name(file_name: &str) -> Option<(&str, u64, &str)> {
    let (kind, rest) = file_name.split_once('-')?;
    let (serial, ending) = rest.split_once(".h5")?;
    let serial = serial.parse().ok()?;
    let is_own = ["checkpoint", "meshes", "steps"].contains(&kind) && ["", PREPARED, PARTIAL].contains(&ending);
    (is_own && name(kind, serial) + ending == file_name).then_some((kind, serial, ending))
}

fn file_names(folder: &Path) -> std::io::Result<Vec<String>> {
    fs::read_dir(folder)?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

impl CheckpointFolder {
    /// Makes the folder if need be, and keeps other jobs out of it.
    pub fn claim(folder: &Path, identity: Identity) -> Result<Self> {
        let lock = match fs::create_dir_all(folder).and_then(|()| Lock::take(&folder.join(LOCK), PATIENCE)) {
            Ok(Ok(lock)) => lock,
            Ok(Err(holder)) => {
                return Err(refusal(folder, format!("another job ({holder}) uses this folder; give each job its own")));
            }
            Err(error) => return Err(failure(folder, error)),
        };
        let (folder, steps, kept) = (folder.to_owned(), Vec::new(), BTreeSet::new());
        Ok(Self {
            folder,
            identity,
            serial: 1,
            steps,
            meshes: None,
            lost: BTreeSet::new(),
            open_steps: None,
            kept,
            _lock: lock,
        })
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

    /// Lists and verifies the checkpoints, which reads every byte of each.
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
        // If only the newest checkpoint has lost fields, resuming from the one before computes them again.
        if let [newest, before, ..] = &inventory.whole[..]
            && let Some((_, flaw)) = newest.lost.range(before.serial + 1..).next()
        {
            inventory
                .damaged
                .push((newest.serial, format!("the checkpoint {} is damaged: {flaw}", newest.path.display())));
            inventory.whole.remove(0);
        }
        Ok(inventory)
    }

    /// `verified` has the checksums of the steps files that are known to be whole.
    fn open(&self, serial: u64, path: &Path, verified: &mut BTreeSet<String>) -> Attempt<Checkpoint> {
        archive::verify(path)?;
        let archive = Archive::open(path)?;
        let manifest: Manifest = decode(&archive.note("manifest")?)?;
        let mut lost = BTreeMap::new();
        for StepsFile { serial, checksum, .. } in &manifest.steps {
            let path = self.folder.join(name("steps", *serial));
            let flaw = match (!verified.contains(checksum)).then(|| archive::verify(&path)) {
                Some(Err(flaw)) => flaw.to_string(),
                Some(Ok(found)) if found != *checksum => "it is of another run".to_owned(),
                _ => {
                    verified.insert(checksum.clone());
                    continue;
                }
            };
            lost.insert(*serial, format!("{} cannot be used: {flaw}", path.display()));
        }
        let open_meshes = |MeshesFile { serial, checksum }: &MeshesFile| -> Attempt<Archive> {
            let path = self.folder.join(name("meshes", *serial));
            match archive::verify(&path) {
                Ok(found) if found == *checksum => Archive::open(&path),
                found => Err(format!(
                    "{} cannot be used: {}",
                    path.display(),
                    found.err().map_or("it is of another run".into(), system_reason)
                )
                .into()),
            }
        };
        let meshes = manifest.meshes.as_ref().map(open_meshes).transpose()?;
        Ok(Checkpoint {
            serial,
            memory: archive.note("memory")?,
            lost,
            path: path.to_owned(),
            archive,
            meshes,
            manifest,
        })
    }

    /// `fix` is what to do if the checkpoint is another model's or another job's.
    pub fn check_identity(&self, checkpoint: &Checkpoint, fix: &str) -> Result<()> {
        let (own, saved) = (&self.identity, &checkpoint.manifest.identity);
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

    /// Goes on from a checkpoint, and removes whatever came after it.
    pub fn start_from(&mut self, Checkpoint { serial, path, manifest, lost, .. }: &Checkpoint) -> Result<()> {
        fs::rename(path, self.folder.join(name("checkpoint", *serial))).map_err(|error| self.failure(error))?;
        (self.steps, self.lost) = (manifest.steps.clone(), lost.keys().copied().collect());
        self.meshes = manifest.meshes.clone();
        self.kept = self.files_of(*serial);
        self.start_after(*serial)
    }

    /// Removes the files that are newer than this serial number. The older ones stay until the first save.
    pub fn start_after(&mut self, last: u64) -> Result<()> {
        self.serial = last + 1;
        self.remove(|serial, _| serial > last)
    }

    /// The serial number of the newest checkpoint that was completed, or zero.
    pub fn last_serial(&self) -> u64 {
        let names = file_names(&self.folder).unwrap_or_default();
        let completed =
            names.iter().filter_map(|name| parse_name(name).filter(|it| it.0 == "checkpoint" && it.2.is_empty()));
        completed.map(|it| it.1).max().unwrap_or(0)
    }

    fn files_of(&self, serial: u64) -> BTreeSet<String> {
        let meshes = self.meshes.iter().map(|file| name("meshes", file.serial));
        self.steps
            .iter()
            .map(|file| name("steps", file.serial))
            .chain(meshes)
            .chain([name("checkpoint", serial)])
            .collect()
    }

    /// Removes the unwanted files. Checkpoints go before steps files, and the oldest first, so that a kill meanwhile
    /// leaves no damaged checkpoint.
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

    pub fn begin_meshes(&self) -> Draft {
        self.draft("meshes")
    }

    /// Seals the file of meshes that all further checkpoints refer to.
    pub fn keep_meshes(&mut self, draft: Draft) -> Result<()> {
        let checksum =
            draft.seal(&[], &self.folder.join(name("meshes", self.serial))).map_err(|error| self.failure(error))?;
        self.meshes = Some(MeshesFile { serial: self.serial, checksum });
        Ok(())
    }

    fn prepared(&self) -> PathBuf {
        self.folder.join(name("checkpoint", self.serial) + PREPARED)
    }

    /// Seals the draft as the prepared checkpoint. Once this returns, the checkpoint outlasts a loss of power.
    pub fn prepare(&mut self, draft: Draft, memory: &[u8], is_finished: bool) -> Result<()> {
        let write = || -> Attempt<()> {
            self.close_steps()?;
            let (identity, steps) = (self.identity.clone(), self.steps.clone());
            let manifest = Manifest {
                identity,
                program_version: env!("CARGO_PKG_VERSION").into(),
                is_finished,
                steps,
                meshes: self.meshes.clone(),
            };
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

    /// A path for a snapshot that no earlier snapshot has.
    pub fn next_snapshot(&self) -> PathBuf {
        let mut paths = (1..).map(|number: u64| self.folder.join(format!("snapshot-{number}.hdf")));
        paths.find(|path| path.symlink_metadata().is_err()).expect("numbers do not end")
    }
}

fn refusal(folder: &Path, cause: impl Display) -> Fault {
    Fault::input(&Place { source: format!("--checkpoint {}", folder.display()), line: None }, cause)
}

fn failure(folder: &Path, cause: impl Display) -> Fault {
    Fault::run(format!("cannot write a checkpoint in {}: {}", folder.display(), explained(cause)))
}
