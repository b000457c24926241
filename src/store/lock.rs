//! A lock file, which is free again once its process has ended, however it ends.
//!
//! Some mounts refuse `flock`, and some honour it only within a node. So the file is a lease too: it names its process,
//! which renews the file's time for as long as it lives. A lock is held while either says so.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;

use super::nfs::{LONGEST_DELAY, revalidate};
use super::temporary::Temporary;

/// The start of the lock file's second line, with the version of its format.
const LEASE_MARK: &str = "lease 1 ";
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LEASE: Duration = Duration::from_secs(20);

pub struct Lock {
    // The fields are dropped in this order, so that the name is gone before the `flock` ends.
    name: Temporary,
    file: File,
    _renewal: Sender<()>,
}

enum State {
    Free,
    Held,
    /// Leased by a process that cannot be seen from here, which renewed its lease at this time.
    Leased(SystemTime),
}

impl Lock {
    /// The hidden lock file of a file.
    pub fn beside(path: &Path) -> PathBuf {
        path.with_file_name(format!(".{}.lock", path.file_name().unwrap_or_default().to_string_lossy()))
    }

    /// Returns the lock, or else who still has it after the `patience`. The lease of a job that was killed on another
    /// node is waited out.
    pub fn take(path: &Path, patience: Duration) -> io::Result<Result<Self, String>> {
        let (started, mut first_renewal) = (Instant::now(), None);
        while started.elapsed() < LONGEST_DELAY {
            let mut options = File::options();
            options.read(true).write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
            let (file, is_new) = match options.clone().create_new(true).open(path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => match options.open(path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        revalidate(path);
                        continue;
                    }
                    existing => (existing?, false),
                },
                created => (created?, true),
            };
            let is_flocked = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
            if !is_named(&file, path) {
                continue;
            }
            if is_new && !is_flocked {
                return Self::hold(file, path).map(Ok);
            }
            let record = read_record(&file, path)?;
            let is_constrained = match if is_flocked { State::Held } else { state(&file, &record)? } {
                State::Held => true,
                State::Leased(renewal) if *first_renewal.get_or_insert(renewal) != renewal => true,
                State::Leased(_) if started.elapsed() < LEASE => false,
                // Without `flock`, an empty file may be one that another process is about to write.
                State::Free if record.is_empty() && started.elapsed() < Duration::from_millis(50) => false,
                State::Leased(_) | State::Free => {
                    fs::remove_file(path)?;
                    continue;
                }
            };
            if is_constrained && started.elapsed() > patience {
                return Ok(Err(record.lines().next().unwrap_or("one that is just starting").to_owned()));
            }
            drop(file);
            thread::sleep(Duration::from_millis(20));
        }
        Err(io::Error::other(format!("the lock {} keeps changing", path.display())))
    }

    fn hold(mut file: File, path: &Path) -> io::Result<Self> {
        let (name, process) = (Temporary::new(path.to_owned()), std::process::id().to_string());
        let (host, birth) = (sysinfo::System::host_name().unwrap_or_default(), birth("self").unwrap_or_default());
        let record = format!("process {process} on {host}\n{LEASE_MARK}{} {process} {birth}\n", process_table());
        file.write_all(record.as_bytes())?;
        // NFS shows the record to other nodes once a descriptor is closed.
        drop(file.try_clone()?);
        let ((renewal, ended), renewed) = (mpsc::channel(), file.try_clone()?);
        thread::Builder::new().stack_size(1 << 16).spawn(move || {
            while ended.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                _ = renewed.set_modified(SystemTime::now());
            }
        })?;
        Ok(Self { name, file, _renewal: renewal })
    }

    /// Whether another process has taken over, as it may while this one is suspended on a mount without `flock`.
    pub fn is_lost(&self) -> bool {
        self.name.path().exists() && !is_named(&self.file, self.name.path())
    }

    /// A text that names the lock's holder, and differs from one holder to the next. None if the lock is free.
    pub fn holder(path: &Path) -> io::Result<Option<String>> {
        revalidate(path);
        let file = match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            opened => opened?,
        };
        let is_flocked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let record = read_record(&file, path)?;
        Ok((is_flocked || !matches!(state(&file, &record)?, State::Free)).then_some(record))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_lost() {
            self.name.disown();
        }
    }
}

fn is_named(file: &File, path: &Path) -> bool {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
    identity(file.metadata()) == identity(path.symlink_metadata())
}

/// The text of a lock file. A crash may leave zeros in its place.
fn read_record(file: &File, path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(1024).read_to_end(&mut bytes)?;
    let record = String::from_utf8_lossy(&bytes).trim_matches('\0').to_owned();
    if record.is_empty() || record.starts_with("process ") {
        return Ok(record);
    }
    Err(io::Error::other(format!("{} is in the way of the lock, and is another kind of file", path.display())))
}

fn state(file: &File, record: &str) -> io::Result<State> {
    let lease = record.lines().find_map(|line| line.strip_prefix(LEASE_MARK));
    let Some((table, process, born)) = lease.and_then(|lease| lease.split(' ').collect_tuple()) else {
        return Ok(State::Free);
    };
    if table == process_table() && !born.is_empty() {
        return Ok(if birth(process).is_some_and(|birth| birth == born) { State::Held } else { State::Free });
    }
    let renewal = file.metadata()?.modified()?;
    Ok(if renewal.elapsed().is_ok_and(|age| age > LEASE) { State::Free } else { State::Leased(renewal) })
}

/// A text that is the same for all processes that see each other's process ids: those of one boot of a node, and of one
/// container.
fn process_table() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}/{}", boot.trim(), fs::read_link("/proc/self/ns/pid").unwrap_or_default().display())
}

/// When a living process started, which tells it from a later one with the same id.
fn birth(process: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    fields.nth(18).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(path: &Path) -> Result<Lock, String> {
        Lock::take(path, Duration::ZERO).unwrap()
    }

    #[test]
    fn a_lease_holds_without_flock_until_its_process_has_ended() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = take(&path).unwrap();
        lock.file.unlock().unwrap();
        assert!(take(&path).is_err_and(|holder| holder.starts_with("process ")));

        let record = fs::read_to_string(&path).unwrap();
        drop(lock);
        assert!(!path.exists());
        fs::write(&path, format!("{}0\n", record.trim_end())).unwrap();
        assert_eq!(Lock::holder(&path).unwrap(), None);
        assert!(take(&path).is_ok());
    }

    #[test]
    fn the_lease_of_another_node_holds_while_it_is_renewed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = take(&path).unwrap();
        lock.file.unlock().unwrap();
        fs::write(&path, format!("process 1 on far\n{LEASE_MARK}elsewhere 1 1\n")).unwrap();
        assert_eq!(take(&path).err().as_deref(), Some("process 1 on far"));

        lock.file.set_modified(SystemTime::now() - 2 * LEASE).unwrap();
        let successor = take(&path).unwrap();
        assert!(lock.is_lost());
        drop(lock);
        assert!(path.exists() && !successor.is_lost());
    }

    #[test]
    fn another_kind_of_file_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        fs::write(&path, "[subdomain.lock]").unwrap();
        assert!(Lock::take(&path, Duration::ZERO).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "[subdomain.lock]");
    }
}
