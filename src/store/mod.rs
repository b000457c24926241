//! The result file: VTKHDF for the field, and the record of the run beside it. Only this folder knows HDF5.

mod grid;
mod record;
mod target;

use hdf5::File;

pub use grid::Block;
use grid::Grid;
pub use record::Record;
pub use target::Target;

use crate::fault::Result;
use crate::protocol::Slice;

/// A result being written. Until `finish` succeeds, an earlier result stays as it is.
pub struct Writer {
    // Dropped in this order, so that the file is closed before it is removed.
    open: hdf5::Result<(Grid, File)>,
    target: Target,
}

impl Writer {
    /// `sizes` has the size of each subdomain's mesh. A failure shows in `finish`, so that the ranks which send blocks
    /// need not hear of it before then.
    pub fn new(target: Target, sizes: &[Slice]) -> Self {
        let open = File::create(target.partial()).and_then(|file| Ok((Grid::create(&file, sizes)?, file)));
        Self { open, target }
    }

    pub fn write(&mut self, block: Block) {
        if let Ok((grid, _)) = &self.open
            && let Err(error) = grid.write(block)
        {
            self.open = Err(error);
        }
    }

    pub fn finish(self, record: &Record) -> Result<()> {
        let close = |(grid, file): (Grid, File)| {
            drop(grid);
            record.write(&file)?;
            file.flush()?;
            file.close()
        };
        self.open.and_then(close).map_err(|error| self.target.failure(error))?;
        self.target.commit()
    }
}
