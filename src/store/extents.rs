//! Where the values of the contiguous datasets lie in a result's file. With that, any process can write its own pieces.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use itertools::Itertools;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::grid::{Block, vtk_type};
use crate::protocol::Slice;

/// Positions are in bytes from the start of the file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extents {
    /// Where each subdomain starts in the grid.
    pub starts: Vec<Slice>,
    pub points: u64,
    pub types: u64,
    pub offsets: u64,
    pub subdomain: u64,
    pub connectivity: u64,
    /// The position of each array of a steady result. Empty in a transient one.
    pub arrays: Vec<u64>,
}

fn write_at<T: bytemuck::Pod>(file: &File, position: u64, first: usize, values: &[T]) -> io::Result<()> {
    file.write_all_at(bytemuck::cast_slice(values), position + (first * size_of::<T>()) as u64)
}

fn write_rows(file: &File, position: u64, first: usize, table: &Array2<f64>) -> io::Result<()> {
    let rows = table.as_standard_layout();
    write_at(file, position, first * table.ncols(), rows.as_slice().expect("the layout is standard"))
}

impl Extents {
    /// Writes all of a block but the arrays of a time step.
    pub fn write(&self, file: &File, block: &Block) -> io::Result<()> {
        let start = self.starts[block.subdomain];
        let first = start + block.first;
        for (&position, table) in self.arrays.iter().zip(&block.arrays) {
            write_rows(file, position, first.points, table)?;
        }
        let Some(cells) = &block.mesh else { return Ok(()) };
        write_rows(file, self.points, first.points, &cells.points)?;
        let ends = cells.shapes.iter().scan(first.connectivity, |end, shape| {
            *end += shape.node_count(cells.order);
            Some(*end as i64)
        });
        let offsets = (first.cells == 0).then_some(0).into_iter().chain(ends).collect_vec();
        write_at(file, self.offsets, first.cells + usize::from(first.cells > 0), &offsets)?;
        write_at(
            file,
            self.types,
            first.cells,
            &cells.shapes.iter().map(|&it| vtk_type(it, cells.order)).collect_vec(),
        )?;
        write_at(file, self.subdomain, first.cells, &vec![block.subdomain as i32; cells.shapes.len()])?;
        let nodes = cells.connectivity.iter().map(|&node| start.points as i64 + i64::from(node));
        write_at(file, self.connectivity, first.connectivity, &nodes.collect_vec())
    }
}
