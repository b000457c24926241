//! Replaces a file in one step, or not at all.
#![allow(unsafe_code, reason = "calls `sync_file_range`, which rustix lacks")]

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::access::Access;
use super::extents::Extents;
use super::kind::{Kind, first_bytes};
use super::lock::Lock;
use super::seal::{self, Completion, USER_BLOCK};
use super::share::Invitation;
use super::temporary::Temporary;
use crate::fault::{Fault, Place, Result};

/// The first bytes of a partial file, so that a later run can tell one that a killed job has left.
const PARTIAL_MARK: &[u8] = b"sciagents partial\n";
/// How long to wait for a lock, which another process may hold for an instant to test it.
const PATIENCE: Duration = Duration::from_millis(100);
/// The bytes that are worth a writeback of their own.
const WRITEBACK: u64 = 4 << 20;
/// How many symbolic links are followed: as many as the system follows.
const MAX_LINKS: usize = 40;

/// The place of a result or a report. It is written as `OUT.partial`, which is removed unless it is committed.
pub struct Target {
    path: PathBuf,
    kind: Kind,
    /// The file that the output must be as private as.
    source: PathBuf,
    file: File,
    /// The length of the file when its writeback was last started.
    written_back: u64,
    // The fields are dropped in this order, so that the next run finds no partial file.
    partial: Temporary,
    lock: Lock,
}

impl Target {
    /// Claims the place of a result. Fails now, rather than after the solve, if nothing can be written there.
    pub fn for_result(path: &Path) -> Result<Self> {
        Self::claim(path, Kind::Result, path)
    }

    pub fn for_report(path: &Path, result: &Path) -> Result<Self> {
        Self::claim(path, Kind::Report, result)
    }

    /// Claims the place of a file that shows what `source` holds.
    pub fn claim(given: &Path, kind: Kind, source: &Path) -> Result<Self> {
        let path = followed(given);
        let failed = |cause: &dyn Display| failure(kind, &path, cause);
        // HDF5 and the renaming would refuse these names too, but only at the end.
        let name = path.to_str().ok_or_else(|| failed(&"its name is not UTF-8"))?;
        let is_folder = path.file_name().is_none() || name.ends_with('/') || name.ends_with("/.");
        if is_folder || path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(failed(&"it is not a regular file"));
        }
        if !kind.may_replace(&path).map_err(|error| failed(&error))? {
            return Err(Fault::input(&Place { source: format!("-o {}", given.display()), line: None }, kind.refusal()));
        }
        let lock = Lock::take(&Lock::beside(&path), PATIENCE).map_err(|error| failed(&error))?.map_err(|holder| {
            Fault::run(format!("another run is writing {name} ({holder}); choose another file with -o"))
        })?;
        let access = Access::inherited(&path, source).map(Access::writable);
        let (file, partial) = create_partial(&path, access).map_err(|error| failed(&error))?;
        Ok(Self { path, kind, source: source.to_owned(), file, written_back: 0, partial, lock })
    }

    pub fn write(mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all_at(bytes, 0).and_then(|()| self.file.set_len(bytes.len() as u64));
        written.and_then(|()| self.rename(&self.path.clone())).map_err(|error| self.failure(error))
    }

    /// Creates the HDF5 file in the partial file, with room for the seal.
    pub(super) fn create_hdf5(&self) -> hdf5::Result<hdf5::File> {
        // From version 1.8 on, HDF5 has checksums on its own records, so a damaged file can be asked for its version.
        let mut builder = hdf5::File::with_options();
        builder.with_fcpl(|plan| plan.userblock(USER_BLOCK as u64)).with_fapl(|access| access.libver_v18());
        let file = builder.create(self.partial.path())?;
        self.file.write_all_at(PARTIAL_MARK, 0).map_err(|error| error.to_string())?;
        Ok(file)
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Marks the partial file, so that other ranks can tell it from one of the same name on their own node.
    pub(super) fn invitation(&self, extents: Extents) -> Option<Invitation> {
        let mark = [PARTIAL_MARK, &getrandom::u64().ok()?.to_le_bytes()].concat();
        self.file.write_all_at(&mark, 0).ok()?;
        let partial = std::path::absolute(self.partial.path()).ok().filter(|path| path.to_str().is_some())?;
        Some(Invitation { result: self.path.clone(), partial, mark, extents })
    }

    /// Has the disk take what is written so far while the run goes on, so that the last sync has little to wait for.
    pub(super) fn start_writeback(&mut self) {
        let length = self.file.metadata().map_or(0, |metadata| metadata.len());
        if length > self.written_back + WRITEBACK {
            self.written_back = length;
            // SAFETY: the call takes an open descriptor and plain integers. The last sync reports any failure.
            unsafe { libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
    }

    /// Seals the result and names it. Returns its name if that is not the one that was claimed.
    pub(super) fn commit(mut self, completion: Completion) -> Result<Option<PathBuf>> {
        let mut commit = || {
            seal::write(&self.file, completion)?;
            if gives_way(&self.path, completion) {
                return self.rename(&self.path.clone()).map(|()| None);
            }
            for path in (1..).map(|number| unfinished_name(&self.path, number)) {
                if gives_way(&path, Completion::Unfinished)
                    && let Ok(_lock) = Lock::take(&Lock::beside(&path), PATIENCE)?
                {
                    return self.rename(&path).map(|()| Some(path));
                }
            }
            unreachable!("the numbers do not end")
        };
        commit().map_err(|error| self.failure(error))
    }

    fn rename(&mut self, path: &Path) -> io::Result<()> {
        if self.lock.is_lost() {
            self.partial.disown();
            return Err(io::Error::other("another run has taken it over"));
        }
        Access::inherited(path, &self.source).into_iter().for_each(|access| access.grant(&self.file));
        if path.exists() {
            // A network file system may report a full disk only now, and the earlier file must then stay.
            self.file.sync_all()?;
            return self.partial.rename(path);
        }
        // The name comes first, since a launcher leaves an interrupted job only a second.
        self.partial.rename(path)?;
        self.file.sync_all().inspect_err(|_| _ = fs::remove_file(path))
    }

    pub(super) fn failure(&self, cause: impl Display) -> Fault {
        failure(self.kind, &self.path, &cause)
    }
}

/// Where a link leads, so that renaming replaces the file and not the link.
fn followed(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().expect("the path itself is the first")
}

/// Creates the partial file under the first name that is free, or whose file a killed job has left.
fn create_partial(path: &Path, access: Option<Access>) -> io::Result<(File, Temporary)> {
    let is_left_over = |partial: &Path| {
        // HDF5 empties the file, and the mark is missing for an instant.
        let is_marked =
            |start: Vec<u8>| start.starts_with(PARTIAL_MARK) || start.iter().take(USER_BLOCK).all(|&byte| byte == 0);
        partial.symlink_metadata().is_ok_and(|found| found.is_file())
            && File::open(partial).and_then(|file| first_bytes(&file)).is_ok_and(is_marked)
    };
    let ending = |number: usize| if number == 1 { "partial".to_owned() } else { format!("{number}.partial") };
    for partial in (1..).map(|number| path.with_added_extension(ending(number))) {
        if is_left_over(&partial) {
            _ = fs::remove_file(&partial);
        }
        let mode = if access.is_some() { 0o600 } else { 0o666 };
        let file = match File::options().read(true).write(true).create_new(true).mode(mode).open(&partial) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            created => created?,
        };
        let partial = Temporary::new(partial);
        access.iter().for_each(|access| access.grant(&file));
        return file.write_all_at(PARTIAL_MARK, 0).map(|()| (file, partial));
    }
    unreachable!("the numbers do not end")
}

/// Whether a result may take this name. An unfinished one never replaces a finished one.
fn gives_way(path: &Path, completion: Completion) -> bool {
    let Ok(found) = path.symlink_metadata() else { return true };
    let is_unfinished = |start: Vec<u8>| start.is_empty() || Completion::of(&start) == Completion::Unfinished;
    found.is_file()
        && match completion {
            Completion::Finished => Kind::Result.may_replace(path).unwrap_or(false),
            Completion::Unfinished => File::open(path).and_then(|file| first_bytes(&file)).is_ok_and(is_unfinished),
        }
}

/// The name of an unfinished result: `STEM.unfinished.hdf`, and then `STEM.unfinished-2.hdf`. In a name such as
/// `power=1.5`, the ending is part of the stem.
fn unfinished_name(path: &Path, number: usize) -> PathBuf {
    let has_ending =
        path.extension().is_some_and(|ending| ["hdf", "h5", "hdf5", "vtkhdf"].iter().any(|it| ending == *it));
    let stem = if has_ending { path.with_extension("") } else { path.to_owned() };
    stem.with_added_extension(if number == 1 { "unfinished.hdf".into() } else { format!("unfinished-{number}.hdf") })
}

pub(super) fn failure(kind: Kind, path: &Path, cause: &dyn Display) -> Fault {
    let (kind, path, cause) = (kind.name(), path.display(), explained(cause));
    Fault::run(format!("cannot write the {kind} {path}: {cause}, or choose another file with -o"))
}

/// Why a write has failed, and what to do about it.
pub fn explained(cause: impl Display) -> String {
    let cause = system_reason(cause);
    let is_limit = cause.contains("File too large");
    format!("{cause}; {}", if is_limit { "raise `ulimit -f`" } else { "check the folder and its free space" })
}

/// The system's reason for a failure, which HDF5 buries in a dump of its own state.
pub(super) fn system_reason(cause: impl Display) -> String {
    let cause = cause.to_string();
    let quoted = cause.split_once("error message = '").and_then(|(_, rest)| rest.split_once('\''));
    quoted.map_or(&*cause, |(reason, _)| reason).to_owned()
}
