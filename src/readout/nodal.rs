//! The fields at the points of a piece, for the result file.

use std::borrow::Cow;

use ndarray::Array2;

use super::Fields;
use crate::expr::Variable;
use crate::linalg::{Lanes, vectorised};
use crate::local::LocalSystem;
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellBatch, CellMap, Form, Frames, Order, Points};
use crate::physics::State;
use crate::physics::conductivity::{Conductivities, Conductivity};
use crate::physics::elasticity::von_mises;
use crate::space::{mix, reference_gradient};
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
        let (mut sums, mut room) = (vec![Sums::default(); mesh.points.len()], Workspace::default());
        let is_plain = |(_, conductivity): &&(&LocalSystem, Conductivity)| {
            let is_uniform = !Variable::POSITION.iter().any(|&axis| conductivity.uses(axis));
            is_uniform && !conductivity.has_inputs()
        };
        let plain =
            fields.heat.as_ref().filter(is_plain).filter(|_| fields.elastic.is_none() && mesh.order == mesh.geometry());
        mesh.in_batches(0..mesh.cell_count(), |batch| {
            let added = plain.and_then(|(heat, conductivity)| {
                vectorised(
                    #[inline(always)]
                    || add_fluxes((heat, conductivity), &fields.state, batch, &mut room, &mut sums),
                )
            });
            if added.is_none() {
                batch.cells.iter().for_each(|&cell| add_cell(fields, cell as usize, &mut sums));
            }
        });
        Self { fields, sums }
    }

    /// The values of one array of the result, with a row for each of the first `points` nodes.
    pub fn table(&self, array: &Array, points: usize) -> Array2<f64> {
        let mean = |point: usize, column: usize| self.sums[point][column] / self.sums[point][9].max(f64::MIN_POSITIVE);
        let (shape, fields) = ((points, array.width()), self.fields);
        match array.quantity {
            Quantity::Value => self.continuous(fields.heat.as_ref().map(|heat| heat.0), shape),
            Quantity::Velocity => unreachable!("a velocity is made of three fields"),
            Quantity::Displacement => self.continuous(fields.elastic, shape),
            Quantity::Flux => Array2::from_shape_fn(shape, |(point, column)| mean(point, column)),
            Quantity::Stress | Quantity::VonMises if fields.elastic.is_none() => Array2::from_elem(shape, f64::NAN),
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

/// For each node of a batch, its value less the first node's, and its weighted flux.
#[derive(Default)]
struct Workspace {
    rises: Vec<Lanes>,
    fluxes: Vec<Points>,
}

/// Like `add_cell`, for a batch without stress whose diffusion depends on nothing but the time and the field. With `None`
/// nothing has been added, and the cells must be taken one at a time.
#[inline(always)]
fn add_fluxes(
    (heat, conductivity): (&LocalSystem, &Conductivity),
    state: &State,
    batch: &CellBatch,
    Workspace { rises, fluxes }: &mut Workspace,
    sums: &mut [Sums],
) -> Option<()> {
    let (layout, Form { shape, order, .. }, dim) = (heat.layout(), batch.form, batch.dim);
    let (mut room, mut k, mut measures) = (Frames::default(), Conductivities::default(), Lanes::ZERO);
    for at in quadrature::rule(shape, if batch.form.is_affine { 0 } else { 2 * order as usize }) {
        measures += batch.frames(at, &mut room).measure * at.weight;
    }
    let level = batch.read(0, |node| heat.values[node]);
    rises.clear();
    for node in 0..shape.node_count(layout.element) {
        rises.push(batch.read(node, |node| heat.values[node]) - level);
    }
    let is_level =
        batch.form.is_straight_simplex() && layout.element == Order::First && conductivity.constant.is_some();
    fluxes.clear();
    for at in quadrature::nodes(shape, layout.mesh.order) {
        if let Some(&first) = fluxes.first().filter(|_| is_level) {
            fluxes.push(first);
            continue;
        }
        let (frames, basis, mut flux) = (batch.frames(at, &mut room), at.basis(layout.element), Points::default());
        (frames.measure - measures * 1e-9).all(|excess| excess > 0.0).then_some(())?;
        let u = if conductivity.constant.is_some() { level } else { level + mix(rises, &basis.values) };
        conductivity.add_to(&mut k, true, &layout.throughout(state, batch, at, u), -measures)?;
        conductivity.times(&k, &frames.gradient(dim, &reference_gradient(dim, rises, &basis.gradients)), &mut flux);
        fluxes.push(flux);
    }
    for (nodes, flux) in batch.nodes.iter().zip(fluxes) {
        for (lane, &node) in nodes[..batch.cells.len()].iter().enumerate() {
            let sums = &mut sums[node as usize];
            for axis in 0..3 {
                sums[axis] += flux[axis].0[lane];
            }
            sums[9] += measures.0[lane];
        }
    }
    Some(())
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
