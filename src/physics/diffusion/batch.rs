//! The terms of a batch of cells that have no convection and no coefficient that depends on the solution.

use super::DiffusionForm;
use crate::linalg::Lanes;
use crate::mesh::{CellBatch, Frames, Order, Points, quadrature};
use crate::model::{ScalarEquation, Source};
use crate::physics::conductivity::Conductivities;
use crate::physics::{Sign, State, Terms, packed};
use crate::space::mix;

impl DiffusionForm<'_> {
    #[inline(always)]
    pub(super) fn batch_terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        (self.has_plain_cells && state.perturbation.is_none()).then_some(())?;
        terms.reset(batch.form.shape.node_count(self.layout.element));
        if terms.wants_matrix {
            self.add_diffusions(batch, state, terms)?;
        }
        self.add_balances(batch, state, terms)
    }

    /// `diffusion grad u · grad v`.
    #[inline(always)]
    fn add_diffusions(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, form, conductivity) = (&self.layout, batch.form, &self.coefficients.conductivity);
        let is_uniform = self.has_polynomial_flux(form);
        let order = if is_uniform { Order::First } else { layout.element };
        let rule = quadrature::rule(form.shape, if is_uniform { 0 } else { layout.full_degree(form) });
        // Where the gradients are constant, the integral of the diffusion is all that counts.
        let stride = if form.is_straight_simplex() && order == Order::First { rule.len() } else { 1 };
        let (count, mut room, mut k) = (form.shape.node_count(order), Frames::default(), Conductivities::default());
        for quads in rule.chunks(stride) {
            let frames = batch.frames(&quads[0], &mut room);
            for (index, at) in quads.iter().enumerate() {
                let points = layout.evaluator(state.time_level).throughout(batch, at, Lanes::ZERO);
                conductivity.add_to(&mut k, index == 0, &points, batch.weights(layout.space, at, frames))?;
            }
            frames.gradients(batch.dim, &quads[0].basis(order).gradients[..count], &mut terms.gradients);
            let mut flux = Points::default();
            for i in 0..count {
                conductivity.times(&k, &terms.gradients[i], &mut flux);
                for (entry, gradient) in terms.matrix[packed(i, 0)..].iter_mut().zip(&terms.gradients[..=i]) {
                    *entry += Lanes::dot(&flux, gradient, batch.dim);
                }
            }
        }
        if order != layout.element {
            terms.elevate(form.shape);
        }
        Some(())
    }

    /// Adds the storage, reaction and source terms.
    #[inline(always)]
    fn add_balances(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, ScalarEquation { source, reaction, capacity, .. }) = (&self.layout, self.coefficients.equation);
        let ([new, old], absorbs) = (state.time_level.weights, self.coefficients.properties.absorbs);
        let (source, share) = match &source.value {
            Source::Density(density) => (density, 1.0),
            Source::Total(total) => (total, 1.0 / layout.piece.measure),
        };
        let is_uniform = !absorbs && source.as_constant().is_some();
        let degree = if is_uniform { layout.load_degree(batch.form) } else { layout.full_degree(batch.form) };
        let past = state.past.filter(|_| new != 0.0);
        if let Some([last, before]) = past {
            terms.gather(batch, |node| new * last[node] + old * (last[node] - before[node]));
        }
        let mut room = Frames::default();
        for at in quadrature::rule(batch.form.shape, degree) {
            let (points, values) = (
                layout.evaluator(state.time_level).throughout(batch, at, Lanes::ZERO),
                &at.basis(layout.element).values,
            );
            let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
            let (mut supply, mut absorption) = (points.read_supply(source)? * share, None);
            if absorbs {
                let capacity = match capacity {
                    Some(capacity) => points.read(&capacity.value, Sign::NotNegative)?,
                    None => Lanes::ZERO,
                };
                absorption = Some((points.read(&reaction.value, Sign::Any)? + capacity * new) * weight);
                if past.is_some() {
                    supply += capacity * mix(&terms.field, values);
                }
            }
            terms.add_exchange(values, absorption, supply * weight);
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn storage_terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, mut room) = (&self.layout, Frames::default());
        let capacity = self.coefficients.equation.capacity.as_ref().filter(|_| self.has_plain_cells)?;
        terms.reset(batch.form.shape.node_count(layout.element));
        for at in quadrature::rule(batch.form.shape, layout.full_degree(batch.form)) {
            let points = layout.evaluator(state.time_level).throughout(batch, at, Lanes::ZERO);
            let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
            let stored = points.read(&capacity.value, Sign::NotNegative)? * weight;
            terms.add_exchange(&at.basis(layout.element).values, Some(stored), Lanes::ZERO);
        }
        Some(())
    }
}
