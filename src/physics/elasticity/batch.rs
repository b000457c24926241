//! The elastic terms of a batch of cells, in Cartesian coordinates.

use super::material::Materials;
use super::{ElasticityForm, Rigid};
use crate::linalg::{LANES, Lanes};
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellBatch, Frames, Order, Points, point};
use crate::physics::batch::PointBatch;
use crate::physics::{Sign, State, Terms, packed};
use crate::space::mix;

impl ElasticityForm<'_> {
    #[inline(always)]
    pub(super) fn batch_terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        (!self.layout.space.is_axisymmetric && !self.has_inputs).then_some(())?;
        self.cell_rules.are_plain(&self.layout, batch, state.time_level).then_some(())?;
        terms.reset(batch.form.shape.node_count(self.layout.element));
        terms.gather(batch, |node| state.drive.temperature.get(node).copied().unwrap_or(0.0));
        if terms.wants_matrix {
            self.add_stiffnesses(batch, state, terms)?;
        }
        if self.has_cell_loads(state) { self.add_loads(batch, state, terms) } else { Some(()) }
    }

    #[inline(always)]
    fn points<'b>(
        &'b self,
        batch: &'b CellBatch,
        at: &'b QuadraturePoint,
        state: &'b State,
        terms: &Terms,
    ) -> PointBatch<'b> {
        let temperature = mix(&terms.field, &at.basis(self.layout.element).values);
        self.layout.throughout(state, batch, at, temperature)
    }

    /// `stress(u) : strain(v)`.
    #[inline(always)]
    fn add_stiffnesses(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, form, dim) = (&self.layout, batch.form, batch.dim);
        let (order, degree) =
            if self.is_uniform(form) { (Order::First, 0) } else { (layout.element, layout.full_degree(form)) };
        let (count, mut room) = (form.shape.node_count(order), Frames::default());
        for at in quadrature::rule(form.shape, degree) {
            let frames = batch.frames(at, &mut room);
            let Materials { lambda, mu, .. } = Materials::at(self.elasticity, &self.points(batch, at, state, terms))?;
            let weight = batch.weights(layout.space, at, frames);
            frames.gradients(dim, &at.basis(order).gradients[..count], &mut terms.gradients);
            let [mut pressure, mut shear] = [Points::default(); 2];
            for (i, test) in terms.gradients[..count].iter().enumerate() {
                for a in 0..dim {
                    (pressure[a], shear[a]) = (lambda * weight * test[a], mu * weight * test[a]);
                }
                for (j, trial) in terms.gradients[..=i].iter().enumerate() {
                    let along = Lanes::dot(&shear, trial, dim);
                    for a in 0..dim {
                        let row = &mut terms.matrix[packed(i * dim + a, j * dim)..][..if i == j { a + 1 } else { dim }];
                        for (b, entry) in row.iter_mut().enumerate() {
                            *entry += pressure[a] * trial[b] + shear[b] * trial[a];
                        }
                        row[a] += along;
                    }
                }
            }
        }
        if order != layout.element {
            terms.elevate(form.shape, layout.element);
        }
        Some(())
    }

    /// Adds the loads from thermal strain and body forces.
    #[inline(always)]
    fn add_loads(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, dim, mut room) = (&self.layout, batch.dim, Frames::default());
        let count = batch.form.shape.node_count(layout.element);
        for at in quadrature::rule(batch.form.shape, layout.full_degree(batch.form)) {
            let (frames, basis) = (batch.frames(at, &mut room), at.basis(layout.element));
            let (points, weight) = (self.points(batch, at, state, terms), batch.weights(layout.space, at, frames));
            let (thermal, force) = (Materials::at(self.elasticity, &points)?.thermal, self.forces(&points, state)?);
            frames.gradients(dim, &basis.gradients[..count], &mut terms.gradients);
            for ((loads, gradient), &value) in terms.load.chunks_mut(dim).zip(&terms.gradients).zip(&basis.values) {
                for (a, load) in loads.iter_mut().enumerate() {
                    *load += weight * (thermal * gradient[a] + force[a] * value);
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn forces(&self, points: &PointBatch, state: &State) -> Option<Points> {
        let mut forces = Points::default();
        for (force, given) in forces.iter_mut().zip(self.elasticity.body_force.iter().flat_map(|force| &force.value)) {
            *force = points.read(given, Sign::Any)?;
        }
        let position = if state.drive.force == [0.0; 6] { return Some(forces) } else { points.position() };
        for lane in 0..LANES {
            let arm = point::sub(position.each_ref().map(|x| x.0[lane]), self.layout.mesh.points[0]);
            forces.iter_mut().zip(Rigid(state.drive.force).at(arm)).for_each(|(force, more)| force.0[lane] += more);
        }
        Some(forces)
    }
}
