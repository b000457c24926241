//! The point fields of the grid, once or for each written time step.

use hdf5::{Dataset, Group};
use ndarray::{Array2, Axis};

use crate::model::{Field, Model};

/// The rows of a chunk of a transient field: a megabyte or less.
const CHUNK_ROWS: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Value,
    Flux,
    Displacement,
    /// The stress as xx, yy, zz, xy, yz, xz, which is VTK's order.
    Stress,
    VonMises,
}

/// One dataset of `PointData`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub name: String,
    pub field: Field,
    pub quantity: Quantity,
}

impl Array {
    pub fn of(model: &Model) -> Vec<Self> {
        model.solved_fields().into_iter().flat_map(|field| Self::of_field(field, model.name_of(field))).collect()
    }

    pub fn of_field(field: Field, name: &str) -> Vec<Self> {
        let array = |name: &str, quantity| Self { name: name.into(), field, quantity };
        match field {
            Field::U => vec![array("u", Quantity::Value), array("flux", Quantity::Flux)],
            Field::DISPLACEMENT => vec![
                array("displacement", Quantity::Displacement),
                array("stress", Quantity::Stress),
                array("von_mises", Quantity::VonMises),
            ],
            _ => vec![array(name, Quantity::Value), array(&format!("{name}_flux"), Quantity::Flux)],
        }
    }

    pub fn width(&self) -> usize {
        [1, 3, 3, 6, 1][self.quantity as usize]
    }

    fn shape(&self, rows: usize) -> Vec<usize> {
        if self.width() == 1 { vec![rows] } else { vec![rows, self.width()] }
    }
}

/// Each step's rows follow those of the step before, over one static mesh.
pub struct Steps {
    root: Group,
    arrays: Vec<(Array, Dataset)>,
    points: usize,
    /// The written times; None in a steady result.
    times: Option<Vec<f64>>,
}

impl Steps {
    pub fn create(root: Group, arrays: &[Array], points: usize, is_transient: bool) -> hdf5::Result<Self> {
        let create = |array: &Array| {
            let (builder, name) = (root.new_dataset::<f64>(), format!("PointData/{}", array.name));
            let growing = || hdf5::SimpleExtents::resizable(array.shape(0));
            let builder = if is_transient {
                builder.chunk(array.shape(points.min(CHUNK_ROWS))).shape(growing())
            } else {
                builder.shape(array.shape(points))
            };
            Ok((array.clone(), builder.create(name.as_str())?))
        };
        let arrays = arrays.iter().map(create).collect::<hdf5::Result<_>>()?;
        Ok(Self { root, arrays, points, times: is_transient.then(Vec::new) })
    }

    pub fn begin(&mut self, time: f64) -> hdf5::Result<()> {
        let Some(times) = &mut self.times else { return Ok(()) };
        times.push(time);
        self.arrays.iter().try_for_each(|(array, dataset)| dataset.resize(array.shape(times.len() * self.points)))
    }

    /// Writes a table for each array, at the points from `first` on.
    pub fn write(&self, first: usize, tables: &[Array2<f64>]) -> hdf5::Result<()> {
        let first = first + self.times.as_ref().map_or(0, |times| times.len().saturating_sub(1) * self.points);
        for ((array, dataset), table) in self.arrays.iter().zip(tables).filter(|(_, table)| !table.is_empty()) {
            let rows = first..first + table.nrows();
            if array.width() == 1 {
                dataset.write_slice(table.index_axis(Axis(1), 0), rows)?
            } else {
                dataset.write_slice(table, (rows, ..))?
            }
        }
        Ok(())
    }

    pub fn finish(self) -> hdf5::Result<()> {
        let Some(times) = &self.times else { return Ok(()) };
        let (steps, count) = (self.root.create_group("Steps")?, times.len());
        let write =
            |name: &str, values: Vec<i64>| steps.new_dataset_builder().with_data(&values).create(name).map(drop);
        steps.new_attr::<i64>().create("NSteps")?.write_scalar(&(count as i64))?;
        steps.new_dataset_builder().with_data(times).create("Values")?;
        write("NumberOfParts", vec![1; count])?;
        for name in ["PartOffsets", "PointOffsets", "CellDataOffsets/subdomain"] {
            write(name, vec![0; count])?;
        }
        for name in ["CellOffsets", "ConnectivityIdOffsets"] {
            steps.new_dataset_builder().with_data(&Array2::<i64>::zeros((count, 1))).create(name)?;
        }
        let offsets = || (0..count).map(|step| (step * self.points) as i64).collect();
        self.arrays.iter().try_for_each(|(array, _)| write(&format!("PointDataOffsets/{}", array.name), offsets()))
    }
}
