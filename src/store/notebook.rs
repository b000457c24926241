//! Small files that outlast a run and that many jobs share: the history and the scores.
//!
//! A run can do without them, so all that goes wrong here is a complaint, which the caller shows as a warning.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT: u64 = 1;
/// The most that is read of a notebook. The files that this program writes are far smaller.
const MAX_BYTES: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Notebook {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Page<T> {
    format: u64,
    entries: T,
}

enum Trouble {
    Damaged,
    Newer,
    Busy,
    Io(io::Error),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Notebook {
    pub fn history() -> Option<Self> {
        Some(Self { path: crate::folders::data()?.join("history.json") })
    }

    pub fn scores() -> Option<Self> {
        Some(Self { path: crate::folders::cache()?.join("scores.json") })
    }

    /// Reads the entries, and changes nothing. A missing file has no entries.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Vec<T>, String> {
        self.entries().map_err(|trouble| self.complaint("read", trouble))
    }

    /// Changes the entries under a lock. A damaged file is set aside, and the change is made to an empty one.
    pub fn update<T: Serialize + DeserializeOwned>(&self, change: impl FnOnce(&mut Vec<T>)) -> Result<(), String> {
        let update = || {
            let folder = self.path.parent().expect("a notebook lies in a folder");
            fs::create_dir_all(folder)?;
            let _turn = wait_for_turn(folder)?;
            let (mut entries, aside) = match self.entries() {
                Err(Trouble::Damaged) => (Vec::new(), Some(self.set_aside()?)),
                entries => (entries?, None),
            };
            change(&mut entries);
            self.replace(&serde_json::to_vec(&Page { format: FORMAT, entries }).expect("entries are plain data"))?;
            Ok(aside)
        };
        match update().map_err(|trouble| self.complaint("update", trouble))? {
            Some(aside) => Err(format!("{} was damaged, and is set aside as {}", self.path.display(), aside.display())),
            None => Ok(()),
        }
    }

    fn entries<T: DeserializeOwned>(&self) -> Result<Vec<T>, Trouble> {
        let mut bytes = Vec::new();
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            // Opening a pipe would never end.
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a file").into()),
            _ => File::open(&self.path)?.take(MAX_BYTES).read_to_end(&mut bytes)?,
        };
        #[derive(Deserialize)]
        struct Heading {
            format: u64,
        }
        match serde_json::from_slice::<Page<Vec<T>>>(&bytes) {
            Ok(Page { format: FORMAT, entries }) => Ok(entries),
            _ if serde_json::from_slice::<Heading>(&bytes).is_ok_and(|it| it.format > FORMAT) => Err(Trouble::Newer),
            _ => Err(Trouble::Damaged),
        }
    }

    fn set_aside(&self) -> io::Result<PathBuf> {
        let mut names = (1..).map(|number: u32| self.path.with_added_extension(format!("damaged-{number}")));
        let free = names.find(|name| name.symlink_metadata().is_err()).expect("the numbers do not run out");
        fs::rename(&self.path, &free).map(|()| free)
    }

    /// Replaces the file by renaming: readers take no lock, and must never see half a file.
    fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let draft =
            self.path.with_added_extension(format!("{:016x}", fastrand::u64(..) ^ u64::from(std::process::id())));
        let outcome = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, &self.path));
        outcome.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn complaint(&self, verb: &str, trouble: Trouble) -> String {
        let cause = match trouble {
            Trouble::Damaged => "it is damaged, and will be set aside when it is next written".to_owned(),
            Trouble::Newer => "a later version of this program wrote it".to_owned(),
            Trouble::Busy => "other jobs keep it busy".to_owned(),
            Trouble::Io(error) => error.to_string(),
        };
        format!(
            "cannot {verb} {}: {cause}; no result depends on it, and SCIAGENTS_DATA names another folder, or `off`",
            self.path.display()
        )
    }
}

/// Locks the folder. The lock lasts until the handle is dropped, or the process dies.
fn wait_for_turn(folder: &Path) -> Result<File, Trouble> {
    let (handle, started) = (File::open(folder)?, Instant::now());
    // On a file system without locks, jobs that end together may lose an entry, but damage nothing.
    while let Err(TryLockError::WouldBlock) = handle.try_lock() {
        if started.elapsed() > PATIENCE {
            return Err(Trouble::Busy);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(handle)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notebook(folder: &tempfile::TempDir) -> Notebook {
        Notebook { path: folder.path().join("new/notes.json") }
    }

    #[test]
    fn no_entry_is_lost_when_many_write_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let notebook = &notebook(&folder);
        std::thread::scope(|scope| {
            for writer in 0..16 {
                scope.spawn(move || notebook.update(|entries: &mut Vec<u32>| entries.push(writer)).unwrap());
            }
        });
        assert_eq!(notebook.read::<u32>().unwrap().iter().map(|writer| 1 << writer).sum::<u32>(), 0xffff);
    }

    #[test]
    fn each_damaged_file_is_kept_and_a_newer_one_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let notebook = notebook(&folder);
        let add = || notebook.update(|entries: &mut Vec<u32>| entries.push(7));
        add().unwrap();
        for (number, damage) in
            [(1, ""), (2, "{\"format\":1,\"entries\":[1,"), (3, "{\"format\":1,\"entries\":[\"a\"]}")]
        {
            fs::write(&notebook.path, damage).unwrap();
            assert!(add().unwrap_err().contains("set aside"));
            let aside = notebook.path.with_added_extension(format!("damaged-{number}"));
            assert_eq!((fs::read_to_string(aside).unwrap(), notebook.read()), (damage.to_owned(), Ok(vec![7])));
        }
        fs::write(&notebook.path, "{\"format\":2}").unwrap();
        assert!(add().unwrap_err().contains("a later version"));
        assert_eq!(fs::read_to_string(&notebook.path).unwrap(), "{\"format\":2}");
    }
}
