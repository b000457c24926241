//! The group `/VTKHDF`: one unstructured grid, subdomain after subdomain, each with points of its own.
//!
//! It is one partition, so that its connectivity indexes the whole list of points and needs no offsets from a reader.

use hdf5::types::FixedAscii;
use hdf5::{Dataset, File, H5Type};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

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
    /// Where each subdomain starts.
    starts: Vec<Slice>,
    points: Dataset,
    types: Dataset,
    offsets: Dataset,
    subdomain: Dataset,
    connectivity: Dataset,
    pub steps: Steps,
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
        let grid = Self {
            starts,
            points: root.new_dataset::<f64>().shape([total.points, 3]).create("Points")?,
            types: root.new_dataset::<u8>().shape(total.cells).create("Types")?,
            offsets: root.new_dataset::<i64>().shape(total.cells + 1).create("Offsets")?,
            subdomain: root.new_dataset::<i32>().shape(total.cells).create("CellData/subdomain")?,
            connectivity: root.new_dataset::<i64>().shape(total.connectivity).create("Connectivity")?,
            steps: Steps::create(root, arrays, total.points, is_transient)?,
        };
        write_at(&grid.offsets, 0, [0_i64])?;
        Ok(grid)
    }

    pub fn finish(self) -> hdf5::Result<()> {
        self.steps.finish()
    }

    pub fn write(&self, Block { subdomain, first, mesh, arrays, .. }: Block) -> hdf5::Result<()> {
        let start = self.starts[subdomain];
        let first = start + first;
        self.steps.write(first.points, &arrays)?;
        let Some(block) = mesh else { return Ok(()) };
        if !block.points.is_empty() {
            self.points.write_slice(&block.points, (first.points..first.points + block.points.nrows(), ..))?;
        }
        let ends = block.shapes.iter().scan(first.connectivity, |end, shape| {
            *end += shape.node_count(block.order);
            Some(*end as i64)
        });
        write_at(&self.offsets, first.cells + 1, ends)?;
        write_at(&self.types, first.cells, block.shapes.iter().map(|&shape| vtk_type(shape, block.order)))?;
        write_at(&self.subdomain, first.cells, block.shapes.iter().map(|_| subdomain as i32))?;
        write_at(
            &self.connectivity,
            first.connectivity,
            block.connectivity.iter().map(|&node| start.points as i64 + i64::from(node)),
        )
    }
}

fn write_at<T: H5Type>(dataset: &Dataset, first: usize, values: impl IntoIterator<Item = T>) -> hdf5::Result<()> {
    let values = Array1::from_iter(values);
    dataset.write_slice(&values, first..first + values.len())
}

fn vtk_type(shape: Shape, order: Order) -> u8 {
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
