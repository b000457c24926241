//! The fields at the points of a piece, for the result file.

use std::borrow::Cow;

use ndarray::Array2;

use super::Fields;
use crate::linalg::vectorised;
use crate::local::LocalSystem;
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellBatch, CellMap, Frames, MAX_NODES, Points};
use crate::physics::conductivity::Tensor;
use crate::physics::elasticity::von_mises;
use crate::store::{Array, Quantity};

/// The flux, the stress, and the weight that both are multiplied by.
pub type Sums = [f64; 10];

/// Fluxes and stresses jump from cell to cell, so each point gets their mean over its cells, weighted by measure.
pub struct Nodal<'a> {
    fields: &'a Fields<'a>,
    pub sums: Vec<Sums>,
}

impl<'a> Nodal<'a> {
    pub fn new(fields: &'a Fields<'a>) -> Self {
        let mesh = &fields.layout.mesh;
        let (mut sums, mut gradients) = (vec![Sums::default(); mesh.points.len()], [Points::default(); MAX_NODES]);
        let uniform = fields.heat.as_ref().and_then(|(heat, conductivity)| Some((*heat, conductivity.constant?)));
        mesh.in_batches(0..mesh.cell_count(), |batch| match uniform {
            Some((heat, k)) if fields.elastic.is_none() && batch.form.is_affine && mesh.order == mesh.geometry() => {
                vectorised(
                    #[inline(always)]
                    || add_fluxes(heat, &k, batch, &mut gradients, &mut sums),
                );
            }
            _ => batch.cells.iter().for_each(|&cell| add_cell(fields, cell as usize, &mut sums)),
        });
        Self { fields, sums }
    }

    /// The values of one array of the result, with a row for each of the first `points` nodes.
    pub fn table(&self, array: &Array, points: usize) -> Array2<f64> {
        let mean = |point: usize, column: usize| self.sums[point][column] / self.sums[point][9].max(f64::MIN_POSITIVE);
        let (shape, fields) = ((points, array.width()), self.fields);
        match array.quantity {
            Quantity::Value => self.continuous(fields.heat.as_ref().map(|heat| heat.0), shape),
            Quantity::Displacement => self.continuous(fields.elastic, shape),
            Quantity::Flux => Array2::from_shape_fn(shape, |(point, column)| mean(point, column)),
            Quantity::Stress => Array2::from_shape_fn(shape, |(point, column)| mean(point, 3 + column)),
            Quantity::VonMises => Array2::from_shape_fn(shape, |(point, _)| {
                von_mises(std::array::from_fn(|column| mean(point, 3 + column)))
            }),
        }
    }

    fn continuous(&self, local: Option<&LocalSystem>, shape: (usize, usize)) -> Array2<f64> {
        let Some(local) = local else { return Array2::from_elem(shape, f64::NAN) };
        let (layout, mut values) = (local.layout(), Cow::from(&local.values));
        if !layout.mesh.is_filled_by(layout.element) {
            layout.fill_other_points(values.to_mut());
        }
        let (components, bounds) = (layout.components, layout.bounds());
        Array2::from_shape_fn(shape, |(node, column)| {
            if column < components { bounds.nearest(values[node * components + column]) } else { 0.0 }
        })
    }
}

fn add_cell(fields: &Fields, cell: usize, sums: &mut [Sums]) {
    let mesh = &fields.layout.mesh;
    let map = mesh.cell_map(cell);
    let measure = map.measure();
    for (&node, at) in mesh.cell_nodes(cell, mesh.geometry()).iter().zip(quadrature::nodes(map.shape, mesh.geometry()))
    {
        let here = weighted(fields, cell, &map, at, measure);
        sums[node as usize].iter_mut().zip(here).for_each(|(sum, term)| *sum += term);
    }
}

/// Like `add_cell`, for a batch of affine cells with the constant diffusion `k` and no stress.
#[inline(always)]
fn add_fluxes(heat: &LocalSystem, k: &Tensor, batch: &CellBatch, gradients: &mut [Points], sums: &mut [Sums]) {
    let (layout, shape, dim) = (heat.layout(), batch.form.shape, batch.dim);
    let (count, mut room, mut fluxes) = (shape.node_count(layout.element), Frames::default(), Points::default());
    let level = batch.read(0, |node| heat.values[node]);
    for (i, at) in quadrature::nodes(shape, layout.mesh.order).iter().enumerate() {
        let frames = batch.frames(at, &mut room);
        let measures = frames.measure * shape.measure();
        if i == 0 || count > dim + 1 {
            frames.gradients(dim, &at.basis(layout.element).gradients[..count], gradients);
            let mut slope = Points::default();
            for (j, gradient) in gradients[..count].iter().enumerate().skip(1) {
                let drop = (level - batch.read(j, |node| heat.values[node])) * measures;
                (0..dim).for_each(|axis| slope[axis] += gradient[axis] * drop);
            }
            (0..dim)
                .for_each(|axis| fluxes[axis] = slope[0] * k[axis][0] + slope[1] * k[axis][1] + slope[2] * k[axis][2]);
        }
        for (lane, &node) in batch.nodes[i][..batch.cells.len()].iter().enumerate() {
            let sums = &mut sums[node as usize];
            (0..3).for_each(|axis| sums[axis] += fluxes[axis].0[lane]);
            sums[3..9].fill(f64::NAN);
            sums[9] += measures.0[lane];
        }
    }
}

#[inline]
fn weighted(fields: &Fields, cell: usize, map: &CellMap, at: &QuadraturePoint, measure: f64) -> Sums {
    let mut sums = Sums::default();
    // The map of a cell with a straight angle has no inverse at that corner.
    if map.is_affine() || map.frame(at).measure > 1e-9 * measure {
        sums[..3].copy_from_slice(&fields.flux(cell, map, at));
        sums[3..9].copy_from_slice(&fields.stress(cell, map, at));
        sums[9] = 1.0;
    }
    sums.map(|sum| sum * measure)
}
