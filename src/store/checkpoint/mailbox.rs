//! How `control` reaches a job through its checkpoint folder: it leaves `NAME.request` in `control`, and the job
//! replaces that with `NAME.answer`. Every file appears whole, by renaming.
//!
//! A network file system may show either late. So a request is sent once, and the job acts once on each name.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{LOCK, file_names};
use crate::protocol::{Bulletin, Command};
use crate::store::lock::Lock;
use crate::store::nfs::{LONGEST_DELAY, revalidate};

const FORMAT_VERSION: u32 = 1;
const FOLDER: &str = "control";
const BULLETIN: &str = "status.json";

/// What was done, or why not.
pub type Answer = Result<String, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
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
    let written = fs::write(&partial, serde_json::to_vec(&Envelope { version: FORMAT_VERSION, content })?);
    written.and_then(|()| fs::rename(&partial, path)).inspect_err(|_| _ = fs::remove_file(&partial))
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let Envelope::<serde_json::Value> { version, content } = serde_json::from_slice(&fs::read(path)?)?;
    if version > FORMAT_VERSION {
        return Err(io::Error::other("it is from a newer sciagents; use one program for the job and for `control`"));
    }
    Ok(serde_json::from_value(content)?)
}

/// The job's end of the mailbox.
pub struct Mailbox {
    folder: PathBuf,
    /// The requests that are read and not answered.
    open: Vec<(PathBuf, Command)>,
    /// All requests that the job has read, answered or not.
    seen: BTreeSet<PathBuf>,
}

/// The mail that was there before a job took the folder.
pub struct Leftovers(Vec<PathBuf>);

impl Leftovers {
    pub fn find(checkpoints: &Path) -> Self {
        Self(mail(&checkpoints.join(FOLDER), &[".request", ".answer"]))
    }
}

/// The files in the folder that have one of these endings, the oldest first.
fn mail(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let names = file_names(folder).unwrap_or_default().into_iter();
    let is_mail = |name: &String| endings.iter().any(|ending| name.ends_with(ending));
    names.filter(is_mail).sorted().map(|name| folder.join(name)).collect()
}

impl Mailbox {
    /// Opens the mailbox, and throws away the mail that was meant for an earlier job.
    pub fn open(checkpoints: &Path, Leftovers(leftovers): Leftovers) -> io::Result<Self> {
        let folder = checkpoints.join(FOLDER);
        fs::create_dir_all(&folder)?;
        // A crash may leave a file empty, or full of zeros.
        let is_own = |path: &Path| {
            !fs::read(path).is_ok_and(|bytes| bytes.first().is_some_and(|&byte| byte != 0))
                || read::<serde_json::Value>(path).is_ok()
        };
        if !is_own(&folder.join(BULLETIN)) {
            return Err(io::Error::other(format!("{FOLDER}/{BULLETIN} is another kind of file")));
        }
        leftovers.iter().filter(|path| is_own(path)).for_each(|path| _ = fs::remove_file(path));
        Ok(Self { folder, open: Vec::new(), seen: leftovers.into_iter().collect() })
    }

    /// The new requests, the oldest first. No trouble with them may harm the job.
    pub fn collect(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        for path in mail(&self.folder, &[".request"]).into_iter().filter(|path| !self.seen.contains(path)).collect_vec()
        {
            match read::<Command>(&path) {
                Ok(command) => {
                    commands.push(command.clone());
                    self.open.push((path.clone(), command));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => reply(&path, &Err(Refusal::Refused(format!("the job cannot read the request: {error}")))),
            }
            self.seen.insert(path);
        }
        commands
    }

    /// Answers every open request for this command.
    pub fn answer(&mut self, command: &Command, answer: &Answer) {
        self.open.extract_if(.., |open| open.1 == *command).for_each(|(path, _)| reply(&path, answer));
    }

    pub fn publish(&self, bulletin: &Bulletin) {
        _ = write(&self.folder.join(BULLETIN), bulletin);
    }
}

fn reply(request: &Path, answer: &Answer) {
    let path = request.with_extension("answer");
    // Renaming needs no space, so even on a full disk the user learns that no answer will come.
    _ = if write(&path, answer).is_ok() { fs::remove_file(request) } else { fs::rename(request, path) };
}

pub enum Outcome {
    NoJob,
    /// The job ended before it answered.
    Ended,
    /// The job has not answered in time, and the request is withdrawn.
    Busy,
    Answered(Answer),
}

/// Sends a command from the user's end. Waits for the answer as long as the job lives, or as `patience` says.
pub fn ask(checkpoints: &Path, command: &Command, patience: Duration) -> io::Result<Outcome> {
    let lock = checkpoints.join(LOCK);
    let Some(job) = Lock::holder(&lock)? else { return Ok(Outcome::NoJob) };
    let (started, now) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    let request = checkpoints.join(FOLDER).join(format!("{now:020}-{}.request", std::process::id()));
    let answer = request.with_extension("answer");
    fs::create_dir_all(checkpoints.join(FOLDER))?;
    write(&request, command)?;
    let mut taken_at = None;
    let outcome = loop {
        // The checks come in this order because the job answers before it removes the request or ends.
        let is_alive = Lock::holder(&lock)?.is_some_and(|holder| holder.starts_with(&job));
        revalidate(&request);
        taken_at = taken_at.or_else(|| (!request.exists()).then(Instant::now));
        match read(&answer) {
            Ok(answer) => break Ok(Outcome::Answered(answer)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                break Err(io::Error::other("the job has taken the command, but cannot write its answer"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => break Err(error),
            _ if taken_at.is_some_and(|taken| taken.elapsed() > LONGEST_DELAY) => {
                break Err(io::Error::other("the job has taken the command, but its answer has not come"));
            }
            _ if !is_alive && taken_at.is_none() => break Ok(Outcome::Ended),
            _ if started.elapsed() > patience => break Ok(Outcome::Busy),
            _ => {}
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    };
    [request, answer].iter().for_each(|path| _ = fs::remove_file(path));
    outcome
}

/// The last status that the job has published.
pub fn bulletin(checkpoints: &Path) -> io::Result<Bulletin> {
    read(&checkpoints.join(FOLDER).join(BULLETIN))
}
