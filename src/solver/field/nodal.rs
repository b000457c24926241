//! The fields at the points of a piece, for the result file.

use ndarray::Array2;

use super::Fields;
use crate::mesh::quadrature;
use crate::solver::fem::elastic::von_mises;
use crate::store::Array;

/// Fluxes and stresses jump from cell to cell, so each point gets their mean over its cells, by the cells' measures.
pub struct Nodal<'a> {
    arrays: &'a [Array],
    /// A row for each point: the arrays' columns, each times the weight that follows them.
    pub sums: Array2<f64>,
    /// The same columns for what is continuous, which is kept as it is.
    exact: Array2<f64>,
}

impl<'a> Nodal<'a> {
    pub fn new(fields: &Fields, arrays: &'a [Array]) -> Self {
        let (mesh, width) = (fields.layout.mesh, arrays.iter().map(|array| array.width()).sum::<usize>());
        let (mut sums, mut exact) = (vec![0.0; mesh.points.len() * (width + 1)], vec![0.0; mesh.points.len() * width]);
        for cell in 0..mesh.cell_count() {
            let map = mesh.cell_map(cell);
            let measure = map.measure();
            for (&node, at) in mesh.cell(cell).iter().zip(quadrature::nodes(map.shape)) {
                let (sums, exact) =
                    (&mut sums[node as usize * (width + 1)..][..=width], &mut exact[node as usize * width..]);
                // The map of a cell with a straight angle has no inverse at that corner.
                let weight = if map.is_affine() || map.frame(at).measure > 1e-9 * measure { measure } else { 0.0 };
                let mut column = 0;
                for array in arrays {
                    let mut add = |values: &[f64]| {
                        sums[column..].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value)
                    };
                    match array {
                        Array::U => exact[column] = fields.value(cell, at),
                        Array::Displacement => {
                            exact[column..column + 3].copy_from_slice(&fields.displacement(cell, at))
                        }
                        Array::Flux if weight > 0.0 => add(&fields.flux(cell, &map, at)),
                        Array::Stress if weight > 0.0 => add(&fields.stress(cell, &map, at)),
                        _ => {}
                    }
                    column += array.width();
                }
                sums[width] += weight;
            }
        }
        let table = |values: Vec<f64>| {
            Array2::from_shape_vec((mesh.points.len(), values.len() / mesh.points.len()), values).expect("whole rows")
        };
        Self { arrays, sums: table(sums), exact: table(exact) }
    }

    /// A table for each array, of the first `points`.
    pub fn means(&self, points: usize) -> Vec<Array2<f64>> {
        let weight = self.sums.ncols() - 1;
        let mean = |point: usize, column: usize| {
            self.exact[(point, column)] + self.sums[(point, column)] / self.sums[(point, weight)].max(f64::MIN_POSITIVE)
        };
        let mut first = 0;
        let table = |array: &Array| {
            let start = first;
            first += array.width();
            Array2::from_shape_fn((points, array.width()), |(point, column)| match array {
                Array::VonMises => von_mises(std::array::from_fn(|component| mean(point, start - 6 + component))),
                _ => mean(point, start + column),
            })
        };
        self.arrays.iter().map(table).collect()
    }
}
