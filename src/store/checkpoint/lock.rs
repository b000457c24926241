//! Says which job has a checkpoint folder. The system frees the lock when its process ends, however it ends.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

const NAME: &str = "lock";
/// The ranks of a killed `mpirun` outlive it by a second, and `control` holds the lock for an instant.
const PATIENCE: Duration = Duration::from_millis(2500);

pub struct Lock {
    _file: File,
}

impl Lock {
    /// The lock, or else who has it.
    pub fn take(folder: &Path) -> io::Result<Result<Self, String>> {
        let (path, started) = (folder.join(NAME), Instant::now());
        let mut file = File::options().create(true).append(true).open(&path)?;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error),
                Err(_) if started.elapsed() > PATIENCE => return Ok(Err(fs::read_to_string(path)?)),
                Err(_) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
        file.set_len(0)?;
        let host = sysinfo::System::host_name().unwrap_or_default();
        write!(file, "process {} on {host}", std::process::id())?;
        Ok(Ok(Self { _file: file }))
    }

    pub fn is_held(folder: &Path) -> io::Result<bool> {
        match File::open(folder.join(NAME)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Ok(false),
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(false),
            Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
        }
    }
}
