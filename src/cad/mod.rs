//! The solids of STEP and BREP files. The `gmsh` program lists and meshes them, and nothing of it is linked.

mod cache;
mod congruence;
mod gmsh;
mod grading;
mod listing;
mod meshing;
mod motion;
mod names;
mod step;

use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use cache::Folder;
pub use meshing::{Fineness, Meshed};
use motion::Motion;

use crate::mesh::{Bounds, Point};

/// The size of the largest file that is read, in MiB.
const MAX_MEBIBYTES: u64 = 2048;

/// A CAD file with its solids. All lengths are in the file's own unit.
pub struct Assembly {
    pub path: PathBuf,
    /// The solids in the order of the file. Users number them from 1.
    pub solids: Vec<Solid>,
    /// The file's unit in millimetres, if it states one. Gmsh works in millimetres then.
    pub unit: Option<f64>,
    folder: Folder,
}

pub struct Solid {
    /// The name that it goes by, which no other solid of the file has.
    pub name: String,
    /// The other names that select it: those of its body, its part, and the assemblies that it is in.
    aliases: Vec<String>,
    pub volume: f64,
    pub bounds: Bounds,
    faces: Vec<Face>,
    /// Gmsh's number for it.
    tag: u32,
    /// The first solid of the file with the same shape, and the motion that brings that one here.
    original: (usize, Motion),
}

struct Face {
    /// Gmsh's number for it, which is also the users'.
    tag: u32,
    name: Option<String>,
    area: f64,
    centre: Point,
    vertices: Vec<Point>,
}

impl Solid {
    pub fn area(&self) -> f64 {
        self.faces.iter().map(|face| face.area).sum()
    }

    pub fn face_names(&self) -> impl Iterator<Item = &String> {
        self.faces.iter().filter_map(|face| face.name.as_ref()).unique()
    }
}

impl fmt::Debug for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path.display(), self.folder.digest)
    }
}

impl Assembly {
    pub fn read(path: &Path) -> Result<Self, String> {
        let source = path.display();
        let unreadable = |error| format!("cannot read the CAD file {source}: {error}");
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() || metadata.len() > MAX_MEBIBYTES << 20 {
            return Err(format!(
                "{source} is not a regular file of at most {MAX_MEBIBYTES} MiB; name a STEP or BREP file"
            ));
        }
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let starts_with = |mark: &[u8]| bytes[..bytes.len().min(300)].windows(mark.len()).any(|it| it == mark);
        let (extension, step) = match () {
            _ if starts_with(b"ISO-10303-21") => ("step", Some(step::read(&bytes))),
            _ if starts_with(b"CASCADE Topology") => ("brep", None),
            _ => return Err(format!("{source} is neither a STEP nor a BREP file; export the solids as STEP")),
        };
        let (folder, unit) = (Folder::open(&bytes, extension)?, step.as_ref().map(|it| it.unit));
        let mut solids =
            listing::read(&folder, bytes.len(), unit.unwrap_or(1.0)).map_err(|cause| format!("{source}: {cause}"))?;
        if solids.is_empty() {
            return Err(format!("{source} holds no solid; export closed solids, not surfaces or a faceted skin"));
        }
        names::give(&mut solids, step.map(|it| it.bodies).unwrap_or_default());
        congruence::find_originals(&mut solids);
        Ok(Self { path: path.into(), solids, unit, folder })
    }

    /// The solids whose own names `match`, or else those with an alias that does.
    pub fn called(&self, matches: impl Fn(&str) -> bool) -> Vec<usize> {
        let by_name = self.solids.iter().positions(|solid| matches(&solid.name)).collect_vec();
        let by_alias = self.solids.iter().positions(|solid| solid.aliases.iter().any(|alias| matches(alias)));
        if by_name.is_empty() { by_alias.collect() } else { by_name }
    }

    /// Some solids for a message, as in `"plate" (1), "cell_1" (2)`.
    pub fn list(&self, solids: &[usize]) -> String {
        const SHOWN: usize = 20;
        let shown =
            solids.iter().take(SHOWN).map(|&it| format!("\"{}\" ({})", self.solids[it].name, it + 1)).join(", ");
        if solids.len() > SHOWN { format!("{shown} and {} more", solids.len() - SHOWN) } else { shown }
    }
}
