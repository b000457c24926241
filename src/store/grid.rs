//! The group `/VTKHDF`: one unstructured grid, subdomain after subdomain, each with points of its own.
//!
//! It is one partition, so that its connectivity indexes the whole list of points and needs no offsets from a reader.

use hdf5::dataset::{AllocTime, FillTime};
use hdf5::types::FixedAscii;
use hdf5::{File, Group, H5Type};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::extents::Extents;
use super::steps::{Array, Steps};
use crate::mesh::{Order, Shape};
use crate::protocol::Slice;

/// One piece's part of the grid at one time, with positions within its subdomain.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub subdomain: usize,
    pub first: Slice,
    /// The piece's cells, in the first written step only.
    pub mesh: Option<Cells>,
    /// For a checkpoint, the number of each point in the subdomain's whole mesh.
    pub nodes: Vec<u32>,
    /// A table for each of the result's arrays.
    pub arrays: Vec<Array2<f64>>,
}

/// A piece's mesh, with its points numbered within the subdomain.
#[derive(Serialize, Deserialize)]
pub struct Cells {
    pub order: Order,
    pub shapes: Vec<Shape>,
    pub connectivity: Vec<u32>,
    pub points: Array2<f64>,
}

pub struct Grid {
    pub extents: Extents,
    /// `None` in a steady result.
    pub steps: Option<Steps>,
}

/// Creates a contiguous dataset, and returns the position of its values in the file.
fn allocate<T: H5Type>(root: &Group, name: &str, rows: usize, width: usize) -> hdf5::Result<u64> {
    let builder = root.new_dataset::<T>().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
    let position = builder.shape(&[rows, width][..width.min(2)]).create(name)?.offset();
    position.or((rows == 0).then_some(0)).ok_or_else(|| format!("{name} has no place in the file").into())
}

impl Grid {
    pub fn create(file: &File, sizes: &[Slice], arrays: &[Array], is_transient: bool) -> hdf5::Result<Self> {
        let mut starts = vec![Slice::default()];
        sizes.iter().for_each(|&size| starts.push(starts[starts.len() - 1] + size));
        let total = starts[sizes.len()];

        // ParaView 5.11 wants exactly this string type, and warns about the version that time steps need.
        let root = file.create_group("VTKHDF")?;
        let kind = FixedAscii::<16>::from_ascii("UnstructuredGrid").expect("it has 16 letters");
        root.new_attr::<FixedAscii<16>>().create("Type")?.write_scalar(&kind)?;
        root.new_attr_builder().with_data(&[if is_transient { 2_i64 } else { 1 }, 0]).create("Version")?;
        for (name, count) in [("Points", total.points), ("Cells", total.cells), ("ConnectivityIds", total.connectivity)]
        {
            root.new_dataset_builder().with_data(&[count as i64]).create(format!("NumberOf{name}").as_str())?;
        }
        let of_array = |array: &Array| allocate::<f64>(&root, &array.path(), total.points, array.width());
        let extents = Extents {
            starts,
            points: allocate::<f64>(&root, "Points", total.points, 3)?,
            types: allocate::<u8>(&root, "Types", total.cells, 1)?,
            offsets: allocate::<i64>(&root, "Offsets", total.cells + 1, 1)?,
            subdomain: allocate::<i32>(&root, "CellData/subdomain", total.cells, 1)?,
            connectivity: allocate::<i64>(&root, "Connectivity", total.connectivity, 1)?,
            arrays: arrays.iter().filter(|_| !is_transient).map(of_array).collect::<hdf5::Result<_>>()?,
        };
        Ok(Self { extents, steps: is_transient.then(|| Steps::create(root, arrays, total.points)).transpose()? })
    }

    pub fn finish(self) -> hdf5::Result<()> {
        self.steps.map_or(Ok(()), Steps::finish)
    }

    /// `file` is the one that HDF5 has open.
    pub fn write(&mut self, file: &std::fs::File, block: &Block) -> hdf5::Result<()> {
        self.extents.write(file, block).map_err(|error| error.to_string())?;
        let first = self.extents.starts[block.subdomain].points + block.first.points;
        self.steps.as_mut().map_or(Ok(()), |steps| steps.write(first, &block.arrays))
    }
}

pub(super) fn vtk_type(shape: Shape, order: Order) -> u8 {
    let [first, second] = match shape {
        Shape::Line => [3, 21],
        Shape::Triangle => [5, 22],
        Shape::Quadrangle => [9, 28],
        Shape::Tetrahedron => [10, 24],
        Shape::Hexahedron => [12, 29],
        // Lagrange's wedge. VTK 9.7 turned the plain wedges inside out, so no order of their nodes suits all versions.
        Shape::Prism => [73, 73],
    };
    if order == Order::First { first } else { second }
}

/// The shape and order of the cell that has this VTK type and this many nodes. Results of version 0.1 have the plain
/// wedges, 13 and 32.
pub(super) fn cell_kind(code: u8, nodes: u64) -> Option<(Shape, Order)> {
    let code = if matches!(code, 13 | 32) { vtk_type(Shape::Prism, Order::First) } else { code };
    let mut kinds = Shape::ALL[1..].iter().flat_map(|&shape| [(shape, Order::First), (shape, Order::Second)]);
    kinds.find(|&(shape, order)| vtk_type(shape, order) == code && shape.node_count(order) as u64 == nodes)
}
