//! Reads a result file back. The file may be damaged or foreign, so nothing in it is trusted.

use std::fmt::Display;
use std::fs::{self, TryLockError};
use std::ops::Range;
use std::path::Path;

use hdf5::types::VarLenUnicode;
use hdf5::{File, H5Type};
use itertools::Itertools;
use ndarray::{Array2, Axis, Ix1, Ix2};

use super::Array;
use super::grid::cell_kind;
use super::kind::first_bytes;
use super::record::{FORMAT_VERSION, probe_key};
use super::seal;
use crate::fault::{Fault, Place, Result};
use crate::mesh::{Mesh, Point};

pub struct Stored {
    file: File,
    place: Place,
    points: usize,
}

/// A subdomain's mesh, without its skin.
pub struct StoredPart {
    pub subdomain: usize,
    /// The row of the subdomain's first point in the fields.
    pub first_point: usize,
    pub mesh: Mesh,
}

fn damaged(place: &Place, cause: impl Display) -> Fault {
    Fault::input(place, format!("the result is damaged: {cause}; copy it again, or run the model again"))
}

impl Stored {
    pub fn open(path: &Path) -> Result<Self> {
        let place = Place { source: path.display().to_string(), line: None };
        let refusal = |cause: String| Fault::input(&place, cause);
        let unreadable = |error| refusal(format!("cannot read it: {error}; check the path"));
        let foreign = || refusal("not a whole result; name the .hdf file that `sciagents run` wrote".into());
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(foreign());
        }
        let bytes = fs::File::open(path).map_err(unreadable)?;
        let start = first_bytes(&bytes).map_err(unreadable)?;
        let opened = File::open(path)
            .and_then(|file| Ok((file.group("sciagents")?.attr("format_version")?.read_scalar::<i64>()?, file)));
        // A later format may have another checksum, so its version is asked first.
        if let Ok((version, _)) = opened
            && version > FORMAT_VERSION
        {
            return Err(refusal(format!("its format {version} is newer than {FORMAT_VERSION}; update the program")));
        }
        let file = match opened {
            Ok((_, file)) if seal::is_intact(&bytes, &start).map_err(unreadable)? => file,
            _ if matches!(bytes.try_lock_shared(), Err(TryLockError::WouldBlock)) => {
                return Err(refusal("another program has locked it for writing; close it there first".into()));
            }
            Ok(_) => return Err(damaged(&place, "its checksum is wrong, so it has changed since it was written")),
            Err(_) if start.starts_with(seal::MARK.as_bytes()) => {
                return Err(damaged(&place, "it is not a whole result"));
            }
            Err(_) => return Err(foreign()),
        };
        let points = file.dataset("VTKHDF/Points").map_err(|_| foreign())?.size() / 3;
        Ok(Self { file, place, points })
    }

    /// Whether this release has solved just this model, to its end.
    pub fn is_finished_run_of(&self, model: &crate::model::Model, refinements: u32) -> bool {
        let attribute = |group: &str, name: &str| self.file.group(group)?.attr(name);
        let version = attribute("sciagents", "program_version").and_then(|it| it.read_scalar::<VarLenUnicode>());
        let start = fs::File::open(&self.place.source).and_then(|file| first_bytes(&file));
        start.is_ok_and(|start| seal::Completion::of(&start) == seal::Completion::Finished)
            && version.is_ok_and(|version| version == env!("CARGO_PKG_VERSION"))
            && attribute("sciagents/model", "refine")
                .and_then(|it| it.read_scalar::<u32>())
                .is_ok_and(|it| it == refinements)
            && self.texts("model/overrides").is_ok_and(|overrides| overrides == model.overrides)
            && self.texts("model/texts").is_ok_and(|texts| texts.iter().eq(model.files.iter().map(|file| &file.text)))
    }

    pub fn damaged(&self, cause: impl Display) -> Fault {
        damaged(&self.place, cause)
    }

    fn read<T>(&self, name: &str, read: impl FnOnce(&hdf5::Dataset) -> hdf5::Result<T>) -> Result<T> {
        self.file.dataset(name).and_then(|data| read(&data)).map_err(|error| self.damaged(format!("{name}: {error}")))
    }

    fn slice<T: H5Type + Copy>(&self, name: &str, rows: Range<usize>) -> Result<Vec<T>> {
        self.read(name, |data| Ok(data.read_slice::<T, _, Ix1>(rows)?.to_vec()))
    }

    /// Reads a dataset of texts in `/sciagents`.
    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        let texts = self.read(&format!("sciagents/{name}"), |data| data.read_raw::<VarLenUnicode>())?;
        Ok(texts.iter().map(|text| String::from_utf8_lossy(text.as_bytes()).into()).collect())
    }

    /// Reads a dataset of numbers in `/sciagents`.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        self.read(&format!("sciagents/{name}"), |data| data.read_raw())
    }

    /// Reads a two-dimensional dataset in `/sciagents`.
    pub fn table<T: H5Type>(&self, name: &str) -> Result<Array2<T>> {
        self.read(&format!("sciagents/{name}"), |data| data.read_2d())
    }

    /// A probe's values, with a row for each time, and its two ends if it is a line.
    pub fn probe(&self, name: &str) -> Result<(Array2<f64>, Option<Vec<f64>>)> {
        self.read(&format!("sciagents/probes/{}", probe_key(name)), |data| {
            Ok((data.read_2d()?, data.attr("line").and_then(|ends| ends.read_raw()).ok()))
        })
    }

    /// The times at which fields were written; None in a steady result.
    pub fn written_times(&self) -> Result<Option<Vec<f64>>> {
        self.file.link_exists("VTKHDF/Steps").then(|| self.read("VTKHDF/Steps/Values", |it| it.read_raw())).transpose()
    }

    pub fn has(&self, array: &Array) -> bool {
        self.file.link_exists(&format!("VTKHDF/PointData/{}", array.name))
    }

    /// An array's values at one written step, with a row for each point.
    pub fn field(&self, array: &Array, step: usize) -> Result<Array2<f64>> {
        let rows = step * self.points..(step + 1) * self.points;
        self.read(&format!("VTKHDF/PointData/{}", array.name), |data| match array.width() {
            1 => Ok(data.read_slice::<_, _, Ix1>(rows)?.insert_axis(Axis(1))),
            width => data.read_slice::<_, _, Ix2>((rows, ..width)),
        })
    }

    /// The subdomains' meshes, read one at a time so that the whole mesh is never in memory.
    pub fn parts(&self) -> Result<impl Iterator<Item = Result<StoredPart>>> {
        Ok(self.cells_of_parts()?.map(|(subdomain, cells)| self.part(subdomain, cells)))
    }

    pub(super) fn cells_of_parts(&self) -> Result<impl Iterator<Item = (usize, Range<usize>)>> {
        let owners: Vec<u32> = self.read("VTKHDF/CellData/subdomain", |data| data.read_raw())?;
        let mut first = 0;
        Ok(owners.into_iter().dedup_with_count().map(move |(cells, subdomain)| {
            first += cells;
            (subdomain as usize, first - cells..first)
        }))
    }

    pub(super) fn part(&self, subdomain: usize, cells: Range<usize>) -> Result<StoredPart> {
        let types: Vec<u8> = self.slice("VTKHDF/Types", cells.clone())?;
        let offsets: Vec<u64> = self.slice("VTKHDF/Offsets", cells.start..cells.end + 1)?;
        let sizes = offsets.windows(2).map(|ends| ends[1].wrapping_sub(ends[0]));
        let unfit = || self.damaged("its cells do not fit their types or its points");
        let (first_shape, order) = cell_kind(types[0], offsets[1].wrapping_sub(offsets[0])).ok_or_else(unfit)?;
        let mut mesh = Mesh::new(first_shape.dim(), order);
        for (count, (code, size)) in types.into_iter().zip(sizes).dedup_with_count() {
            let (shape, _) =
                cell_kind(code, size).filter(|it| it.1 == order && it.0.dim() == mesh.dim).ok_or_else(unfit)?;
            for _ in 0..count {
                mesh.starts.push(mesh.starts[mesh.shapes.len()] + shape.node_count(order) as u32);
                mesh.shapes.push(shape);
            }
        }

        let start = offsets[0] as usize;
        let end = start.saturating_add(mesh.starts[cells.len()] as usize);
        let nodes: Vec<i64> = self.slice("VTKHDF/Connectivity", start..end)?;
        let (&low, &high) = nodes.iter().minmax().into_option().ok_or_else(unfit)?;
        if low < 0 || high as usize >= self.points || start + nodes.len() != end {
            return Err(unfit());
        }
        mesh.nodes = nodes.iter().map(|node| (node - low) as u32).collect();
        let rows = low as usize..high as usize + 1;
        let points = self.read("VTKHDF/Points", |data| data.read_slice::<f64, _, Ix2>((rows, ..3)))?;
        mesh.points = points.iter().copied().tuples::<(_, _, _)>().map(Point::from).collect();
        Ok(StoredPart { subdomain, first_point: low as usize, mesh })
    }
}
