//! How `control` reaches a job through its checkpoint folder: it leaves `NAME.request` in `control`, and the job
//! replaces that with `NAME.answer`. Every file appears whole, by renaming.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_names;
use super::lock::Lock;
use crate::protocol::{Bulletin, Command};

const FORMAT_VERSION: u32 = 1;
const FOLDER: &str = "control";
const BULLETIN: &str = "status.json";

/// What was done, or why not.
pub type Answer = Result<String, Rebuff>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rebuff {
    Refused(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    content: T,
}

fn write(path: &Path, content: impl Serialize) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    fs::write(&partial, serde_json::to_vec(&Envelope { version: FORMAT_VERSION, content })?)?;
    fs::rename(partial, path)
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let Envelope::<serde_json::Value> { version, content } = serde_json::from_slice(&fs::read(path)?)?;
    if version > FORMAT_VERSION {
        return Err(io::Error::other("it is from a newer sciagents; use one program for the job and for `control`"));
    }
    Ok(serde_json::from_value(content)?)
}

/// The job's end.
pub struct Mailbox {
    folder: PathBuf,
    /// The requests that are read and not answered.
    open: Vec<(PathBuf, Command)>,
}

impl Mailbox {
    /// Throws away what was meant for an earlier job.
    pub fn open(checkpoints: &Path) -> io::Result<Self> {
        let folder = checkpoints.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let is_mail = |name: &&String| [".request", ".answer"].iter().any(|ending| name.ends_with(ending));
        file_names(&folder)?.iter().filter(is_mail).for_each(|name| _ = fs::remove_file(folder.join(name)));
        Ok(Self { folder, open: Vec::new() })
    }

    /// The new requests, the oldest first. No trouble with them may harm the job.
    pub fn collect(&mut self) -> Vec<Command> {
        let names = file_names(&self.folder).unwrap_or_default().into_iter().filter(|name| name.ends_with(".request"));
        let paths = names.sorted().map(|name| self.folder.join(name));
        let mut commands = Vec::new();
        for path in paths.filter(|path| self.open.iter().all(|open| open.0 != *path)).collect_vec() {
            match read::<Command>(&path) {
                Ok(command) => {
                    commands.push(command.clone());
                    self.open.push((path, command));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => reply(&path, &Err(Rebuff::Refused(format!("the job cannot read the request: {error}")))),
            }
        }
        commands
    }

    /// To all who have asked for this.
    pub fn answer(&mut self, command: &Command, answer: &Answer) {
        self.open.extract_if(.., |open| open.1 == *command).for_each(|(path, _)| reply(&path, answer));
    }

    pub fn publish(&self, bulletin: &Bulletin) {
        _ = write(&self.folder.join(BULLETIN), bulletin);
    }
}

fn reply(request: &Path, answer: &Answer) {
    _ = write(&request.with_extension("answer"), answer);
    _ = fs::remove_file(request);
}

pub enum Outcome {
    NoJob,
    /// The job ended before it answered.
    Ended,
    /// It has not answered in time, and the request is withdrawn.
    Busy,
    Answered(Answer),
}

/// The user's end. Waits as long as the job lives, or as `patience` says.
pub fn ask(checkpoints: &Path, command: &Command, patience: Duration) -> io::Result<Outcome> {
    if !Lock::is_held(checkpoints)? {
        return Ok(Outcome::NoJob);
    }
    let (started, now) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    let request = checkpoints.join(FOLDER).join(format!("{now:020}-{}.request", std::process::id()));
    let answer = request.with_extension("answer");
    fs::create_dir_all(checkpoints.join(FOLDER))?;
    let mut times_sent = 0;
    let outcome = loop {
        // In this order, since the job answers before it removes the request or ends.
        let (is_alive, is_sent) = (Lock::is_held(checkpoints)?, request.exists());
        match () {
            _ if answer.exists() => break Outcome::Answered(read(&answer)?),
            _ if !is_alive => break Outcome::Ended,
            _ if started.elapsed() > patience => break Outcome::Busy,
            _ if is_sent => {}
            // A job that is just starting may have thrown the first away.
            _ if times_sent == 2 => return Err(io::Error::other("the job cannot write its answer")),
            _ => {
                write(&request, command)?;
                times_sent += 1;
            }
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    };
    [request, answer].iter().for_each(|path| _ = fs::remove_file(path));
    Ok(outcome)
}

/// The last that the job has published.
pub fn bulletin(checkpoints: &Path) -> io::Result<Bulletin> {
    read(&checkpoints.join(FOLDER).join(BULLETIN))
}
