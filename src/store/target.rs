//! Replaces a file in one step, or not at all.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use crate::fault::{Fault, Result};

/// The place of a result. It is written as `OUT.partial`, which is removed unless it is committed.
pub struct Target {
    path: PathBuf,
    partial: PathBuf,
}

impl Target {
    /// Fails now, rather than after the solve, if nothing can be written there.
    pub fn claim(path: &Path) -> Result<Self> {
        // A link is followed, so that renaming replaces the file and not the link.
        let path = if path.is_symlink() { path.canonicalize().unwrap_or_else(|_| path.into()) } else { path.into() };
        let target = Self { partial: path.with_added_extension("partial"), path };
        if target.partial == target.path || target.path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(target.failure("it is not a regular file"));
        }
        fs::File::create(&target.partial).map_err(|error| target.failure(error))?;
        Ok(target)
    }

    pub(super) fn partial(&self) -> &Path {
        &self.partial
    }

    /// Syncs first: a network file system may report a full disk only then.
    pub(super) fn commit(&self) -> Result<()> {
        let synced = fs::File::open(&self.partial).and_then(|file| file.sync_all());
        synced.and_then(|()| fs::rename(&self.partial, &self.path)).map_err(|error| self.failure(error))
    }

    pub(super) fn failure(&self, cause: impl Display) -> Fault {
        // HDF5 buries the system's reason in a dump of its own state.
        let (path, cause) = (self.path.display(), cause.to_string());
        let cause = cause
            .split_once("error message = '")
            .and_then(|(_, rest)| rest.split_once('\''))
            .map_or(&*cause, |(reason, _)| reason);
        Fault::run(format!(
            "cannot write the result {path}: {cause}; check the folder and its free space, or choose another file with -o"
        ))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // After a commit there is nothing to remove.
        _ = fs::remove_file(&self.partial);
    }
}
