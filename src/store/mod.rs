//! The result file: VTKHDF for the field, and the record of the run beside it. Only this folder knows HDF5.

mod access;
pub mod checkpoint;
mod columns;
mod earlier;
mod extents;
mod fields;
mod grid;
mod kind;
mod lock;
pub mod meeting;
mod nfs;
mod notebook;
mod reading;
mod record;
mod seal;
mod share;
mod steps;
mod target;
pub mod temporary;

use std::path::PathBuf;

use hdf5::File;

pub use access::keep_as_private_as;
pub use earlier::open_earlier;
pub use fields::{Found, Part, PointValues, StoredFields};
use grid::Grid;
pub use grid::{Block, Cells};
pub use kind::Kind;
pub use lock::Lock;
pub use notebook::Notebook;
pub use reading::{Stored, StoredPart};
pub use record::Record;
pub use seal::Completion;
pub use share::{Invitation, Share};
pub use steps::{Array, Quantity};
pub use target::{Target, explained};

use crate::fault::Result;
use crate::model::Model;
use crate::protocol::Slice;

/// A result being written. Until `finish` succeeds, an earlier result stays as it is.
pub struct Writer {
    // The fields are dropped in this order, so that the file is closed before it is removed.
    open: hdf5::Result<(Grid, File)>,
    target: Target,
}

impl Writer {
    /// `sizes` has the size of each subdomain's mesh. A failure shows in `check`, so that the ranks which send blocks
    /// need not hear of it before then.
    pub fn new(target: Target, sizes: &[Slice], arrays: &[Array], is_transient: bool) -> Self {
        let open = target.create_hdf5().and_then(|file| Ok((Grid::create(&file, sizes, arrays, is_transient)?, file)));
        Self { open, target }
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Grid, &Target) -> hdf5::Result<()>) {
        if let Ok((grid, _)) = &mut self.open
            && let Err(error) = work(grid, &self.target)
        {
            self.open = Err(error);
        }
    }

    /// Begins a time step: the blocks that follow belong to this time.
    pub fn begin_step(&mut self, time: f64) {
        self.target.start_writeback();
        self.attempt(|grid, _| grid.steps.as_mut().map_or(Ok(()), |steps| steps.begin(time)));
    }

    pub fn write(&mut self, block: Block) {
        self.attempt(|grid, target| grid.write(target.file(), &block));
    }

    /// Lets other ranks write their own blocks, if the result is steady.
    pub fn invitation(&self) -> Option<Invitation> {
        let (grid, _) = self.open.as_ref().ok().filter(|(grid, _)| grid.steps.is_none())?;
        self.target.invitation(grid.extents.clone())
    }

    pub fn check(&self) -> Result<()> {
        self.open.as_ref().map(drop).map_err(|error| self.target.failure(error))
    }

    /// Returns the result's name if it had to take another than its target's.
    pub fn finish(self, model: &Model, record: &Record, completion: Completion) -> Result<Option<PathBuf>> {
        let close = |(grid, file): (Grid, File)| {
            grid.finish()?;
            record.write(&file, model)?;
            file.flush()?;
            file.close()
        };
        self.open.and_then(close).map_err(|error| self.target.failure(error))?;
        self.target.commit(completion)
    }
}
