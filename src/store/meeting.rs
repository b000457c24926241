//! The folder through which bridged jobs find each other.
//!
//! `secret` is random, and for its owner alone. Each job keeps a card there, `ID.waiting` and later `ID.running`, and
//! holds `ID.lock` for as long as it lives. `ID.refused` tells it why another job has given up. Cards and refusals
//! are signed with the secret, and one whose signature is wrong is not parsed.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lock::Lock;
use super::nfs::{LONGEST_DELAY, revalidate};

const FORMAT_VERSION: u32 = 1;
const SECRET: &str = "secret";
const MAX_CARD: u64 = 1 << 28;

pub struct Rendezvous {
    folder: PathBuf,
    pub id: String,
    pub secret: [u8; 32],
    lock: Option<Lock>,
}

/// The other jobs that live.
#[derive(Default)]
pub struct Attendance {
    pub waiting: Vec<String>,
    pub running: Vec<String>,
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

impl Rendezvous {
    /// Joins the meeting in `folder`. `id` and `proposal` must be random. The first job's `proposal` becomes the
    /// secret.
    pub fn enter(folder: &Path, id: u64, proposal: [u8; 32]) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut meeting = Self { folder: folder.into(), id: format!("{id:016x}"), secret: proposal, lock: None };
        let (partial, path) = (meeting.path(&meeting.id, "partial"), folder.join(SECRET));
        let mut draft = create_private(&partial)?;
        draft.write_all(&proposal)?;
        draft.sync_all()?;
        // Unlike renaming, linking never replaces a file.
        match fs::hard_link(&partial, &path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let started = Instant::now();
        while !path.is_symlink() && !path.exists() && started.elapsed() < LONGEST_DELAY {
            revalidate(&path);
            std::thread::sleep(Duration::from_millis(100));
        }
        let (user, found) = (draft.metadata()?.uid(), fs::symlink_metadata(&path)?);
        fs::remove_file(partial)?;
        if !found.is_file() || found.uid() != user || found.mode() & 0o077 != 0 || found.len() != 32 {
            let cause = format!("{} is not 32 bytes that only you can read; delete it", path.display());
            return Err(io::Error::other(cause));
        }
        File::open(path)?.read_exact(&mut meeting.secret)?;
        Ok(meeting)
    }

    fn path(&self, id: &str, kind: &str) -> PathBuf {
        self.folder.join(format!("{id}.{kind}"))
    }

    fn signature(&self, id: &str, text: &[u8]) -> blake3::Hash {
        let key = blake3::derive_key("sciagents bridge card", &self.secret);
        blake3::Hasher::new_keyed(&key).update(id.as_bytes()).update(text).finalize()
    }

    /// Writes a signed file, which appears whole or not at all.
    fn write(&self, id: &str, kind: &str, content: &impl Serialize) -> io::Result<()> {
        let (text, partial) = (serde_json::to_vec(&(FORMAT_VERSION, content))?, self.path(&self.id, "partial"));
        let mut file = create_private(&partial)?;
        file.write_all(&[format!("{}\n", self.signature(id, &text)).as_bytes(), &text].concat())?;
        file.sync_all()?;
        fs::rename(partial, self.path(id, kind))
    }

    /// Reads a signed file. None if it is not there, or not signed with the secret.
    fn read<T: DeserializeOwned>(&self, id: &str, kind: &str) -> io::Result<Option<T>> {
        let mut bytes = Vec::new();
        _ = File::open(self.path(id, kind)).and_then(|file| file.take(MAX_CARD).read_to_end(&mut bytes));
        let Some((signature, text)) = bytes.split_at_checked(65) else { return Ok(None) };
        if blake3::Hash::from_hex(&signature[..64]).ok() != Some(self.signature(id, text)) {
            return Ok(None);
        }
        match serde_json::from_slice::<(u32, serde_json::Value)>(text)? {
            (FORMAT_VERSION, content) => Ok(Some(serde_json::from_value(content)?)),
            _ => Err(io::Error::other("another job has another version of sciagents; give all jobs the same")),
        }
    }

    pub fn present(&mut self, card: &impl Serialize) -> io::Result<()> {
        self.lock = Some(Lock::take(&self.path(&self.id, "lock"), Duration::from_secs(1))?.map_err(io::Error::other)?);
        self.write(&self.id, "waiting", card)
    }

    pub fn card<T: DeserializeOwned>(&self, id: &str) -> io::Result<Option<T>> {
        self.read(id, "waiting")?.map_or_else(|| self.read(id, "running"), |card| Ok(Some(card)))
    }

    /// Lists the other jobs, and clears away the cards of jobs that were killed.
    pub fn attendance(&self) -> io::Result<Attendance> {
        let mut attendance = Attendance::default();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let (id, list) = match name.split_once('.') {
                Some((id, "waiting")) => (id, &mut attendance.waiting),
                Some((id, "running")) => (id, &mut attendance.running),
                _ => continue,
            };
            let is_card = id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
            if !is_card || id == self.id || !entry.file_type().is_ok_and(|kind| kind.is_file()) {
                continue;
            }
            // NFS may show a living job's card before its lock, so a card without one is left alone.
            let lock = self.path(id, "lock");
            let has_lock = lock.exists();
            if Lock::holder(&lock)?.is_some() {
                list.push(id.to_owned());
            } else if has_lock {
                [entry.path(), lock].iter().for_each(|path| _ = fs::remove_file(path));
            }
        }
        Ok(attendance)
    }

    /// Marks this job as running, so that newcomers no longer count on it.
    pub fn begin(&self) -> io::Result<()> {
        fs::rename(self.path(&self.id, "waiting"), self.path(&self.id, "running"))
    }

    pub fn refuse(&self, id: &str, reason: &impl Serialize) {
        _ = self.write(id, "refused", reason);
    }

    pub fn refusal<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        self.read(&self.id, "refused")
    }
}

impl Drop for Rendezvous {
    fn drop(&mut self) {
        for kind in ["partial", "waiting", "running", "refused"] {
            _ = fs::remove_file(self.path(&self.id, kind));
        }
    }
}
