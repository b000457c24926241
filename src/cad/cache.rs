//! The folder in which Gmsh works on one CAD file. It outlasts the run, so that nothing is meshed twice.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::gmsh::{Failure, Gmsh};

/// A folder that no run has opened for this long is removed.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Folder {
    /// The checksum of the CAD file.
    pub digest: String,
    path: PathBuf,
    /// The name of the folder's copy of the CAD file. Gmsh sees only that, so no name of the user's is in its scripts.
    input: String,
    gmsh: Gmsh,
    /// The folder itself, if there is no cache to put it in.
    _temporary: Option<TempDir>,
}

fn remove_unused(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        let is_ours =
            entry.file_name().to_str().is_some_and(|name| name.len() == 32 && u128::from_str_radix(name, 16).is_ok());
        if is_ours && age > Some(LIFETIME) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Folder {
    pub fn open(bytes: &[u8], extension: &str) -> Result<Self, String> {
        let (gmsh, digest, input) =
            (Gmsh::find()?, blake3::hash(bytes).to_hex()[..32].to_owned(), format!("input.{extension}"));
        let fill = |path: PathBuf| {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            File::open(&path)?.set_modified(SystemTime::now())?;
            if !path.join(&input).exists() {
                let copy = tempfile::NamedTempFile::new_in(&path)?;
                fs::write(&copy, bytes)?;
                copy.persist(path.join(&input))?;
            }
            std::path::absolute(path)
        };
        let cache = crate::folders::cache().map(|cache| cache.join("meshes"));
        let (path, _temporary) = match cache.as_ref().and_then(|cache| fill(cache.join(&digest)).ok()) {
            Some(path) => (path, None),
            None => tempfile::tempdir()
                .and_then(|folder| Ok((fill(folder.path().into())?, Some(folder))))
                .map_err(|error| format!("cannot make a folder for Gmsh: {error}; set TMPDIR to one with room"))?,
        };
        cache.iter().for_each(|cache| remove_unused(cache));
        Ok(Self { digest, path, input, gmsh, _temporary })
    }

    /// The folder with the files that a script writes, once the CAD file is loaded. Gmsh runs only if it has not run that
    /// script before. `seconds` is its time limit.
    pub fn outcome_of(&self, script: &str, seconds: f64) -> Result<PathBuf, Failure> {
        let loading =
            format!("SetFactory(\"OpenCASCADE\");\nGeometry.OCCTargetUnit = \"MM\";\nMerge \"../{}\";\n", self.input);
        let (script, program) = (loading + script, self.gmsh.path.metadata()?);
        let key =
            blake3::hash(format!("{:?} {} {}\n{script}", self.gmsh.path, program.size(), program.mtime()).as_bytes());
        let done = self.path.join(&key.to_hex()[..32]);
        // Without a lock, as on some mounts, two ranks at worst do the same work.
        let _lock = File::create(done.with_extension("lock")).inspect(|lock| _ = lock.lock());
        if !done.exists() {
            let work = tempfile::tempdir_in(&self.path)?;
            self.gmsh.run(&script, work.path(), seconds)?;
            if let Err(error) = fs::rename(work.path(), &done) {
                return if done.exists() { Ok(done) } else { Err(error.into()) };
            }
        }
        Ok(done)
    }
}
