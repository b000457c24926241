//! The result file: VTKHDF for the field, and the record of the run beside it. Only this folder knows HDF5.

pub mod checkpoint;
mod grid;
pub mod meeting;
mod notebook;
mod reading;
mod record;
mod steps;
mod target;

use hdf5::File;

use grid::Grid;
pub use grid::{Block, Cells};
pub use notebook::Notebook;
pub use reading::{Stored, StoredPart};
pub use record::Record;

pub use steps::Array;
pub use target::Target;

use crate::fault::Result;
use crate::model::Model;
use crate::protocol::Slice;

/// A result being written. Until `finish` succeeds, an earlier result stays as it is.
pub struct Writer {
    // Dropped in this order, so that the file is closed before it is removed.
    open: hdf5::Result<(Grid, File)>,
    target: Target,
}

impl Writer {
    /// `sizes` has the size of each subdomain's mesh. A failure shows in `check`, so that the ranks which send blocks
    /// need not hear of it before then.
    pub fn new(mut target: Target, sizes: &[Slice], arrays: &[Array], is_transient: bool) -> Self {
        let open = File::create(target.unlocked_partial())
            .and_then(|file| Ok((Grid::create(&file, sizes, arrays, is_transient)?, file)));
        Self { open, target }
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Grid) -> hdf5::Result<()>) {
        if let Ok((grid, _)) = &mut self.open
            && let Err(error) = work(grid)
        {
            self.open = Err(error);
        }
    }

    /// The blocks that follow belong to this time.
    pub fn begin_step(&mut self, time: f64) {
        self.attempt(|grid| grid.steps.begin(time));
    }

    pub fn write(&mut self, block: Block) {
        self.attempt(|grid| grid.write(block));
    }

    pub fn check(&self) -> Result<()> {
        self.open.as_ref().map(drop).map_err(|error| self.target.failure(error))
    }

    pub fn finish(self, model: &Model, record: &Record) -> Result<()> {
        let close = |(grid, file): (Grid, File)| {
            grid.finish()?;
            record.write(&file, model)?;
            file.flush()?;
            file.close()
        };
        self.open.and_then(close).map_err(|error| self.target.failure(error))?;
        self.target.commit()
    }
}
