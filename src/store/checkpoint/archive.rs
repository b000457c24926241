//! One HDF5 file of shards and notes, sealed with a checksum. Once it is sealed it never changes.
//!
//! The shards lie end to end in a few long datasets, since HDF5 is slow with many short ones. The note `index` says
//! where each is. The checksum covers all but the user block, where it stands.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hdf5::File;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::Shard;
use crate::store::temporary::Temporary;

/// The format version, raised whenever a reader of the earlier layout could misread the new one.
pub const FORMAT_VERSION: i64 = 2;
const USER_BLOCK: usize = 512;
/// A dataset ends once it has this many values.
const BATCH: usize = 1 << 19;

pub type Attempt<T> = Result<T, Box<dyn Error>>;

/// Encodes a note as CBOR, which names its fields and keeps every bit of a number.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("notes hold plain data");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Attempt<T> {
    Ok(ciborium::from_reader(bytes)?)
}

/// Where a shard lies in its batch.
#[derive(Serialize, Deserialize)]
struct Entry {
    batch: usize,
    first_key: usize,
    first_value: usize,
    rows: usize,
    columns: usize,
}

/// Where the shards lie, by table and subdomain.
type Index = BTreeMap<(String, usize), Vec<Entry>>;

/// An archive being written. A failure shows in `check` and `seal`, and the file is removed unless it is sealed.
pub struct Draft {
    file: hdf5::Result<File>,
    partial: Temporary,
    index: Index,
    batch: usize,
    keys: Vec<u64>,
    values: Vec<f64>,
}

impl Draft {
    pub fn create(partial: PathBuf) -> Self {
        // From version 1.8 on, HDF5 has checksums on its own records, so the format's version can be trusted.
        let (mut builder, partial) = (File::with_options(), Temporary::new(partial));
        builder.with_fcpl(|plan| plan.userblock(USER_BLOCK as u64)).with_fapl(|access| access.libver_v18());
        let file = builder.create(partial.path()).and_then(|file| {
            file.new_attr::<i64>().create("format_version")?.write_scalar(&FORMAT_VERSION)?;
            Ok(file)
        });
        Self { file, partial, index: Index::new(), batch: 0, keys: Vec::new(), values: Vec::new() }
    }

    pub fn add(&mut self, Shard { table, subdomain, keys, columns }: Shard) {
        self.index.entry((table, subdomain)).or_default().push(Entry {
            batch: self.batch,
            first_key: self.keys.len(),
            first_value: self.values.len(),
            rows: keys.len(),
            columns: columns.len(),
        });
        self.keys.extend(keys);
        columns.iter().for_each(|column| self.values.extend_from_slice(column));
        if self.values.len() >= BATCH {
            self.end_batch();
        }
    }

    pub fn add_note(&mut self, name: &str, bytes: &[u8]) {
        if let Ok(Err(error)) = self.file.as_ref().map(|file| file.new_dataset_builder().with_data(bytes).create(name))
        {
            self.file = Err(error);
        }
    }

    fn end_batch(&mut self) {
        let write = |file: &File| {
            file.new_dataset_builder().with_data(&self.keys).create(format!("keys/{}", self.batch).as_str())?;
            file.new_dataset_builder().with_data(&self.values).create(format!("values/{}", self.batch).as_str())
        };
        if let Ok(Err(error)) = self.file.as_ref().map(write) {
            self.file = Err(error);
        }
        self.batch += 1;
        self.keys.clear();
        self.values.clear();
    }

    pub fn check(&self) -> Attempt<()> {
        Ok(self.file.as_ref().map(drop).map_err(Clone::clone)?)
    }

    /// Puts the file on the disk under this name, and returns its checksum.
    pub fn seal(mut self, notes: &[(&str, &[u8])], path: &Path) -> Attempt<String> {
        self.end_batch();
        notes.iter().chain([&("index", &encode(&self.index)[..])]).for_each(|(name, bytes)| self.add_note(name, bytes));
        let file = std::mem::replace(&mut self.file, Err("it is closed".into()))?;
        file.flush()?;
        file.close()?;

        let mut file = fs::File::options().read(true).write(true).open(self.partial.path())?;
        let checksum = checksum(&file)?;
        file.rewind()?;
        file.write_all(&user_block(&checksum))?;
        file.sync_all()?;
        self.partial.rename(path)?;
        Ok(checksum)
    }
}

fn checksum(mut file: &fs::File) -> io::Result<String> {
    file.seek(SeekFrom::Start(USER_BLOCK as u64))?;
    let mut hasher = blake3::Hasher::new();
    io::copy(&mut BufReader::with_capacity(1 << 18, file), &mut hasher)?;
    Ok(hasher.finalize().to_string())
}

fn user_block(checksum: &str) -> Vec<u8> {
    let mut block = format!("sciagents checkpoint\nblake3 {checksum}\n").into_bytes();
    block.resize(USER_BLOCK, 0);
    block
}

/// The file's checksum, if it is as it was sealed.
pub fn verify(path: &Path) -> Attempt<String> {
    let (mut file, mut block) = (fs::File::open(path)?, Vec::new());
    (&mut file).take(USER_BLOCK as u64).read_to_end(&mut block)?;
    let checksum = checksum(&file)?;
    if block == user_block(&checksum) { Ok(checksum) } else { Err("its checksum is wrong".into()) }
}

/// The file's format version. A later format may have another checksum, so the version is read before `verify`.
pub fn version(path: &Path) -> Option<i64> {
    File::open(path).and_then(|file| file.attr("format_version")?.read_scalar()).ok()
}

pub struct Archive {
    file: File,
    index: Index,
}

impl Archive {
    /// Opens an archive, which must have passed `verify`.
    pub fn open(path: &Path) -> Attempt<Self> {
        let mut archive = Self { file: File::open(path)?, index: Index::new() };
        archive.index = decode(&archive.note("index")?)?;
        Ok(archive)
    }

    pub fn note(&self, name: &str) -> Attempt<Vec<u8>> {
        Ok(self.file.dataset(name)?.read_raw()?)
    }

    pub fn shards(&self, table: &str, subdomain: usize) -> Attempt<Vec<Shard>> {
        let read = |&Entry { batch, first_key, first_value, rows, columns }: &Entry| -> Attempt<Shard> {
            let keys = self.file.dataset(&format!("keys/{batch}"))?.read_slice_1d(first_key..first_key + rows)?;
            let values = self.file.dataset(&format!("values/{batch}"))?;
            let values = values.read_slice_1d(first_value..first_value + rows * columns)?.to_vec();
            let columns = values.chunks(rows).map(<[f64]>::to_vec).collect();
            Ok(Shard { table: table.to_owned(), subdomain, keys: keys.to_vec(), columns })
        };
        let entries = self.index.get(&(table.to_owned(), subdomain)).into_iter().flatten();
        entries.filter(|entry| entry.rows > 0).map(read).collect()
    }
}
