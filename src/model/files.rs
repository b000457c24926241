//! A model's files, and which of them include which.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::SourceFile;
use super::item::{Item, Origin, Table};
use super::reader::Reader;
use super::syntax::parse_file;
use super::vocabulary::TOP;
use crate::fault::Place;

pub const MAX_MEBIBYTES: u64 = 32;
/// The limit for a file of many columns, whose text is not kept.
pub const MAX_DATA_MEBIBYTES: u64 = 1024;
const MAX_INCLUDE_DEPTH: usize = 64;

pub struct File {
    pub source: SourceFile,
    pub top: Table,
    /// The indices of this file and of all that it includes, directly or not.
    pub reach: BTreeSet<usize>,
}

/// All files of a model. Each comes after those that it includes, so the main file is the last.
pub struct Files {
    pub all: Vec<File>,
}

impl Files {
    /// Loads the main file and all that it includes. `None` unless every file could be parsed, since what is missing
    /// would make the rest look wrong. `includes` replaces the main file's own `include`.
    pub fn load(reader: &mut Reader, path: &Path, includes: Option<Item>) -> Option<Self> {
        let mut loader = Loader::default();
        loader.load(reader, path, None, includes)?;
        Some(Self { all: loader.files })
    }

    pub fn main(&self) -> usize {
        self.all.len() - 1
    }

    /// For each file, the files that reach it, nearest first.
    pub fn includers(&self) -> Vec<Vec<usize>> {
        let mut includers = vec![Vec::new(); self.all.len()];
        for (index, file) in self.all.iter().enumerate() {
            file.reach.iter().for_each(|&reached| includers[reached].push(index));
        }
        includers
    }

    pub fn into_sources(mut self) -> Vec<SourceFile> {
        self.all.rotate_right(1);
        self.all.into_iter().map(|file| file.source).collect()
    }
}

#[derive(Default)]
struct Loader {
    files: Vec<File>,
    /// The index of each file already loaded, by canonical path; `None` for a file that failed.
    finished: FxHashMap<PathBuf, Option<usize>>,
    /// The canonical paths of the files that lead to the present one.
    open: Vec<PathBuf>,
}

impl Loader {
    fn load(
        &mut self,
        reader: &mut Reader,
        path: &Path,
        named_by: Option<&Item>,
        includes: Option<Item>,
    ) -> Option<usize> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(&index) = self.finished.get(&identity) {
            return index;
        }
        let text = match named_by {
            Some(item) if self.open.contains(&identity) => {
                return reader.reject(item, format!("{} includes itself; remove it from this list", path.display()));
            }
            Some(item) if self.open.len() > MAX_INCLUDE_DEPTH => {
                let fix = "list them in one file instead";
                return reader.reject(item, format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep; {fix}"));
            }
            _ => read_text(reader, path, named_by)?,
        };
        self.open.push(identity.clone());
        let index = self.add(reader, SourceFile { path: path.into(), text }, includes);
        self.open.pop();
        self.finished.insert(identity, index);
        index
    }

    fn add(&mut self, reader: &mut Reader, source: SourceFile, includes: Option<Item>) -> Option<usize> {
        let folder = source.path.parent().map(PathBuf::from).unwrap_or_default();
        let origin = Rc::new(Origin { name: source.path.display().to_string(), folder });
        let root = parse_file(reader, &source.text, &origin)?;
        let top = TOP.check(reader, &root)?;
        let includes = includes.as_ref().or(top.get("include")).map_or(&[][..], Item::one_or_many);
        let included = reader.each(includes, |reader, item| {
            let path = reader.path(item)?;
            self.load(reader, &path, Some(item), None)
        })?;
        let index = self.files.len();
        let reach = included.iter().flat_map(|&file| &self.files[file].reach).copied().chain([index]).collect();
        self.files.push(File { source, top, reach });
        Some(index)
    }
}

fn read_text(reader: &mut Reader, path: &Path, named_by: Option<&Item>) -> Option<String> {
    let place = |line| Place { source: path.display().to_string(), line };
    match read_bytes(reader, path, MAX_MEBIBYTES).map(String::from_utf8) {
        Ok(Ok(text)) => return Some(text),
        Ok(Err(error)) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            reader.report_at(place(Some(line)), "the file is not UTF-8 text; save it with the encoding UTF-8".into());
        }
        Err(error) => match named_by {
            Some(item) => reader.report(item, unreadable(path, &error)),
            None => {
                reader.report_at(place(None), format!("cannot read the model: {}", explained(&error, "check the path")))
            }
        },
    }
    None
}

pub fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {}", path.display(), explained(error, "paths are relative to the file that names them"))
}

fn explained(error: &io::Error, hint_on_paths: &str) -> String {
    if error.kind() == io::ErrorKind::FileTooLarge { error.to_string() } else { format!("{error}; {hint_on_paths}") }
}

pub fn read_bytes(reader: &Reader, path: &Path, mebibytes: u64) -> io::Result<Vec<u8>> {
    match reader.kept.iter().find(|file| file.path == path) {
        Some(kept) => Ok(kept.text.clone().into_bytes()),
        None => read_at_most(path, mebibytes),
    }
}

pub fn read_at_most(path: &Path, mebibytes: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    let known = file.metadata()?;
    // A device may never end.
    let mebibytes = if known.is_file() { mebibytes } else { MAX_MEBIBYTES };
    let limit = mebibytes << 20;
    if known.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let cause = format!(
            "a model or table file may hold {MAX_MEBIBYTES} MiB at most, or {MAX_DATA_MEBIBYTES} MiB if the table has \
             `columns`; divide it, or keep fewer rows"
        );
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}
