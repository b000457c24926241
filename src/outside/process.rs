//! The process of an outside solver: how it starts, its logs, and when its answers are due.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf, absolute};
use std::time::{Duration, Instant};

use super::Error;
use crate::child::Child;
use crate::mesh::point::rounded;
use crate::model::Command;
use crate::signals;

/// How long an answer may take once the job must stop. A launcher leaves it a second in all.
const LAST_ANSWER: Duration = Duration::from_millis(250);
const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: u64 = 3000;

/// Where a solver's standard output and standard error go.
pub struct Logs([File; 2]);

fn log_path(stem: &Path, extension: &str) -> PathBuf {
    stem.with_added_extension(extension)
}

impl Logs {
    pub fn create(stem: &Path) -> Result<Self, Error> {
        let create = |extension: &str| {
            let path = log_path(stem, extension);
            let opened = (stem.parent().map_or(Ok(()), std::fs::create_dir_all))
                // The old log is removed, not emptied, so that a hard link to it keeps its content.
                .map(|()| _ = std::fs::remove_file(&path))
                .and_then(|()| OpenOptions::new().append(true).create_new(true).open(&path));
            opened.map_err(|error| format!("cannot write its log {}: {error}", path.display()))
        };
        Ok(Self([create("out")?, create("err")?]))
    }
}

/// Makes a solver's working folder afresh.
pub fn fresh_folder(folder: &Path) -> Result<(), Error> {
    let removed = if folder.symlink_metadata().is_ok() { std::fs::remove_dir_all(folder) } else { Ok(()) };
    let made = removed.and_then(|()| std::fs::create_dir_all(folder));
    made.map_err(|error| format!("cannot make {}: {error}", folder.display()).into())
}

pub fn end_of_log(stem: &Path) -> Vec<String> {
    let (path, mut bytes) = (log_path(stem, "err"), Vec::new());
    _ = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
        file.take(SHOWN_BYTES).read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let printable = |line: &str| format!("  | {}", line.replace(char::is_control, " "));
    let mut lines: Vec<String> = text.trim_end().lines().rev().take(SHOWN_LINES).map(printable).collect();
    lines.extend((!lines.is_empty()).then(|| format!("its standard error, in {}, ends:", path.display())));
    lines.reverse();
    lines
}

/// When an answer is due.
#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    seconds: Option<f64>,
    heeds_signals: bool,
}

impl Deadline {
    pub fn after(seconds: Option<f64>) -> Self {
        Self { start: Instant::now(), seconds, heeds_signals: false }
    }

    /// The deadline for an answer, which a job that must stop cannot wait long for.
    pub fn for_answer(timeout: Option<f64>) -> Self {
        Self { heeds_signals: true, ..Self::after(timeout) }
    }

    pub fn check(self) -> Result<(), Error> {
        if self.heeds_signals && signals::is_urgent() && self.start.elapsed() > LAST_ANSWER {
            return Err("the job was told to stop before it answered".into());
        }
        let Some(seconds) = self.seconds.filter(|&seconds| self.start.elapsed().as_secs_f64() > seconds) else {
            return Ok(());
        };
        Err(format!("it did not answer within its `timeout` of {} s", rounded(seconds)).into())
    }
}

/// Runs `words` in the folder `within`. A program with a slash in its name is relative to the command's folder.
pub fn start(
    command: &Command,
    words: &[impl AsRef<OsStr>],
    within: &Path,
    variables: &[(&str, &Path)],
    logs: &Logs,
) -> Result<Child, Error> {
    let start = || {
        let name = Path::new(words[0].as_ref());
        let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
        let mut child =
            std::process::Command::new(if is_path { absolute(command.folder.join(name))? } else { name.into() });
        child.args(&words[1..]).current_dir(Path::new(".").join(within)).envs(variables.iter().copied());
        child.stdout(logs.0[0].try_clone()?).stderr(logs.0[1].try_clone()?);
        Child::start(child)
    };
    let fix = "name a program on the PATH, or give its path from the model's folder, as in \"./solver\"";
    start().map_err(|error| format!("it cannot be started: {error}; {fix}").into())
}
