//! Files that must not outlast their process: partial files and locks.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().expect("a panic ends the run")
}

/// Removes its file when it is dropped.
pub struct Temporary {
    path: PathBuf,
    is_own: bool,
}

impl Temporary {
    pub fn new(path: PathBuf) -> Self {
        paths().push(path.clone());
        Self { path, is_own: true }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the file a lasting one.
    pub fn rename(&mut self, to: &Path) -> io::Result<()> {
        fs::rename(&self.path, to).map(|()| self.disown())
    }

    /// Gives the name up: a file that has it from now on is not removed.
    pub fn disown(&mut self) {
        if std::mem::take(&mut self.is_own) {
            paths().retain(|path| *path != self.path);
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.is_own {
            self.disown();
            _ = fs::remove_file(&self.path);
        }
    }
}

/// Removes all temporary files, for a process that ends without dropping them. The newest goes first, so a lock
/// outlasts what it guards.
pub fn remove_all() {
    paths().drain(..).rev().for_each(|path| _ = fs::remove_file(path));
}
