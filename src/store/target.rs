//! Replaces a file in one step, or not at all.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use crate::fault::{Fault, Result};

/// The place of a result. It is written as `OUT.partial`, which is removed unless it is committed.
pub struct Target {
    path: PathBuf,
    partial: PathBuf,
    /// Keeps other runs away from the partial file.
    lock: Option<fs::File>,
}

impl Target {
    /// Fails now, rather than after the solve, if nothing can be written there.
    pub fn claim(path: &Path) -> Result<Self> {
        let [path, partial] = paths(path);
        // HDF5 and the renaming would refuse these names too, but only at the end.
        let name = path.to_str().ok_or_else(|| failure(&path, "its name is not UTF-8"))?;
        let is_folder = partial == path || name.ends_with('/') || name.ends_with("/.");
        if is_folder || path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(failure(&path, "it is not a regular file"));
        }
        let file =
            fs::File::options().append(true).create(true).open(&partial).map_err(|error| failure(&path, error))?;
        // Some cluster file systems have no locks, and there the run goes on without.
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Fault::run(format!("another run is writing {}; choose another file with -o", path.display())));
        }
        Ok(Self { path, partial, lock: Some(file) })
    }

    /// For a process that ends without dropping its target.
    pub fn discard(path: &Path) {
        _ = fs::remove_file(&paths(path)[1]);
    }

    pub fn write(self, bytes: &[u8]) -> Result<()> {
        fs::write(&self.partial, bytes).map_err(|error| self.failure(error))?;
        self.commit()
    }

    /// For HDF5, which takes a lock of its own.
    pub(super) fn unlocked_partial(&mut self) -> &Path {
        // Closing would not do: a child process that is just starting has a copy of the descriptor.
        _ = self.lock.take().map(|file| file.unlock());
        &self.partial
    }

    /// Syncs first: a network file system may report a full disk only then.
    pub(super) fn commit(&self) -> Result<()> {
        let synced = fs::File::open(&self.partial).and_then(|file| file.sync_all());
        synced.and_then(|()| fs::rename(&self.partial, &self.path)).map_err(|error| self.failure(error))
    }

    pub(super) fn failure(&self, cause: impl Display) -> Fault {
        failure(&self.path, cause)
    }
}

/// The result and its partial file. A link is followed, so that renaming replaces the file and not the link.
fn paths(path: &Path) -> [PathBuf; 2] {
    let path = if path.is_symlink() { path.canonicalize().unwrap_or_else(|_| path.into()) } else { path.into() };
    [path.clone(), path.with_added_extension("partial")]
}

fn failure(path: &Path, cause: impl Display) -> Fault {
    let (path, cause) = (path.display(), system_reason(cause));
    Fault::run(format!(
        "cannot write the result {path}: {cause}; check the folder and its free space, or choose another file with -o"
    ))
}

/// HDF5 buries it in a dump of its own state.
pub(super) fn system_reason(cause: impl Display) -> String {
    let cause = cause.to_string();
    let quoted = cause.split_once("error message = '").and_then(|(_, rest)| rest.split_once('\''));
    quoted.map_or(&*cause, |(reason, _)| reason).to_owned()
}

impl Drop for Target {
    fn drop(&mut self) {
        // After a commit there is nothing to remove.
        _ = fs::remove_file(&self.partial);
    }
}
