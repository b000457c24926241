//! The fields at the points of a piece, for the result file.

use ndarray::Array2;

use super::Fields;
use crate::mesh::quadrature::{self, Station};
use crate::mesh::{CellMap, Order};
use crate::solver::direct::Direct;
use crate::solver::fem::elastic::von_mises;
use crate::store::Array;

/// The flux, the stress, and the weight that both are multiplied by.
pub type Sums = [f64; 10];

/// Fluxes and stresses jump from cell to cell, so each point gets their mean over its cells, by the cells' measures.
pub struct Nodal<'a> {
    fields: &'a Fields<'a>,
    pub sums: Vec<Sums>,
}

impl<'a> Nodal<'a> {
    pub fn new(fields: &'a Fields<'a>) -> Self {
        let mesh = fields.layout.mesh;
        let has_even_flux = fields.heat.as_ref().is_none_or(|(_, conductivity)| conductivity.constant.is_some());
        let is_even = has_even_flux && fields.elastic.is_none() && fields.layout.element == Order::First;
        let mut sums = vec![Sums::default(); mesh.points.len()];
        for cell in 0..mesh.cell_count() {
            let map = mesh.cell_map(cell);
            let (measure, stations) = (map.measure(), quadrature::nodes(map.shape));
            let everywhere = (is_even && map.is_affine() && map.shape.is_simplex())
                .then(|| weighted(fields, cell, &map, &stations[0], measure));
            for (&node, at) in mesh.cell(cell).iter().zip(stations) {
                let here = everywhere.unwrap_or_else(|| weighted(fields, cell, &map, at, measure));
                sums[node as usize].iter_mut().zip(here).for_each(|(sum, term)| *sum += term);
            }
        }
        Self { fields, sums }
    }

    /// A row for each of the first `points`.
    pub fn table(&self, array: Array, points: usize) -> Array2<f64> {
        let mean = |point: usize, column: usize| self.sums[point][column] / self.sums[point][9].max(f64::MIN_POSITIVE);
        let (shape, fields) = ((points, array.width()), self.fields);
        match array {
            Array::U => self.continuous(fields.heat.as_ref().map(|heat| heat.0), shape),
            Array::Displacement => self.continuous(fields.elastic, shape),
            Array::Flux => Array2::from_shape_fn(shape, |(point, column)| mean(point, column)),
            Array::Stress => Array2::from_shape_fn(shape, |(point, column)| mean(point, 3 + column)),
            Array::VonMises => Array2::from_shape_fn(shape, |(point, _)| {
                von_mises(std::array::from_fn(|column| mean(point, 3 + column)))
            }),
        }
    }

    fn continuous(&self, direct: Option<&Direct>, shape: (usize, usize)) -> Array2<f64> {
        let Some(direct) = direct else { return Array2::from_elem(shape, f64::NAN) };
        let (layout, mesh) = (direct.layout(), direct.layout().mesh);
        let value = |node: usize, column: usize| {
            if column < layout.components { direct.values[node * layout.components + column] } else { 0.0 }
        };
        let mut table = Array2::from_shape_fn(shape, |(node, column)| value(node, column));
        // First-order elements on curved cells have no unknowns at the middle nodes.
        for cell in (0..mesh.cell_count()).take_while(|_| layout.element != mesh.order) {
            let (corners, middles) = mesh.cell(cell).split_at(mesh.shapes[cell].corner_count());
            for (&middle, of) in
                middles.iter().zip(mesh.shapes[cell].middle_nodes()).filter(|&(&middle, _)| (middle as usize) < shape.0)
            {
                for (column, entry) in table.row_mut(middle as usize).indexed_iter_mut() {
                    *entry =
                        of.iter().map(|&corner| value(corners[corner] as usize, column)).sum::<f64>() / of.len() as f64;
                }
            }
        }
        table
    }
}

#[inline]
fn weighted(fields: &Fields, cell: usize, map: &CellMap, at: &Station, measure: f64) -> Sums {
    let mut sums = Sums::default();
    // The map of a cell with a straight angle has no inverse at that corner.
    if map.is_affine() || map.frame(at).measure > 1e-9 * measure {
        sums[..3].copy_from_slice(&fields.flux(cell, map, at));
        sums[3..9].copy_from_slice(&fields.stress(cell, map, at));
        sums[9] = 1.0;
    }
    sums.map(|sum| sum * measure)
}
