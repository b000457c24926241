//! The point fields of the grid, and their values at each written time step.

use hdf5::Group;
use ndarray::Array2;

use super::columns::{Columns, Encoder};
use crate::model::{Field, Model};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Value,
    Flux,
    Displacement,
    /// The stress as xx, yy, zz, xy, yz, xz, which is VTK's order.
    Stress,
    VonMises,
    /// The array's field and the next two, which are the components of a fluid's velocity.
    Velocity,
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
        let own = model.solved_fields().into_iter().filter(|&field| !model.is_flow(field));
        let is_taken = |name: &str| own.clone().any(|field| model.name_of(field) == name);
        let of_flow = model.flow.iter().flat_map(|flow| Self::of_flow([flow.main(), flow.pressure], is_taken));
        own.clone().flat_map(|field| Self::of_field(field, model.name_of(field))).chain(of_flow).collect()
    }

    /// The arrays of the velocity and the pressure. A field of the user's keeps a name that `is_taken`.
    pub fn of_flow([velocity, pressure]: [Field; 2], is_taken: impl Fn(&str) -> bool) -> [Self; 2] {
        [("velocity", velocity, Quantity::Velocity), ("pressure", pressure, Quantity::Value)].map(
            |(name, field, quantity)| Self {
                name: if is_taken(name) { format!("fluid.{name}") } else { name.into() },
                field,
                quantity,
            },
        )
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
        [1, 3, 3, 6, 1, 3][self.quantity as usize]
    }

    pub(super) fn path(&self) -> String {
        format!("PointData/{}", self.name)
    }
}

/// Each step's rows follow those of the step before, over one static mesh.
pub struct Steps {
    root: Group,
    arrays: Vec<(Array, Columns)>,
    encoder: Encoder,
    points: usize,
    times: Vec<f64>,
}

impl Steps {
    pub fn create(root: Group, arrays: &[Array], points: usize) -> hdf5::Result<Self> {
        let create = |array: &Array| Ok((array.clone(), Columns::create(&root, &array.path(), array.width())?));
        let arrays = arrays.iter().map(create).collect::<hdf5::Result<_>>()?;
        Ok(Self { root, arrays, encoder: Encoder::default(), points, times: Vec::new() })
    }

    pub fn begin(&mut self, time: f64) -> hdf5::Result<()> {
        self.times.push(time);
        self.arrays.iter().try_for_each(|(_, columns)| columns.resize(self.times.len() * self.points))
    }

    /// Writes a table for each array, at the points from `first` on.
    pub fn write(&mut self, first: usize, tables: &[Array2<f64>]) -> hdf5::Result<()> {
        let first = first + self.times.len().saturating_sub(1) * self.points;
        let mut all = self.arrays.iter_mut().zip(tables);
        all.try_for_each(|((_, columns), table)| columns.write(&mut self.encoder, first, table))
    }

    pub fn finish(mut self) -> hdf5::Result<()> {
        let (times, steps, count) = (&self.times, self.root.create_group("Steps")?, self.times.len());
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
        for (array, columns) in self.arrays {
            columns.finish(&mut self.encoder)?;
            write(&format!("PointDataOffsets/{}", array.name), offsets())?;
        }
        Ok(())
    }
}
