//! The terms of a batch of cells that have no convection.

use super::DiffusionForm;
use crate::expr::{Antiderivative, Variable};
use crate::linalg::Lanes;
use crate::mesh::{CellBatch, Frames, Order, Points, quadrature};
use crate::physics::batch_balance::{Balances, look_up};
use crate::physics::conductivity::Conductivities;
use crate::physics::{Jacobian, Sign, State, Terms, packed};
use crate::space::{CellRules, mix, reference_gradient};

impl DiffusionForm<'_> {
    #[inline(always)]
    pub(super) fn batch_terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        (self.has_plain_cells && state.perturbation.is_none()).then_some(())?;
        let is_plain = |rules: &CellRules| rules.are_plain(&self.layout, batch, state.time_level);
        (is_plain(&self.balance_rules)
            && (!(terms.wants_matrix || terms.wants_fluxes) || is_plain(&self.diffusion_rules)))
        .then_some(())?;
        terms.reset(batch.form.shape.node_count(self.layout.element));
        let iterate = if terms.is_residual { Some(state.values) } else { self.iterate(state) };
        terms.gather(batch, |node| iterate.map_or(0.0, |values| values[node]));
        let [enthalpy, potential] = terms.integrals.take().unwrap_or_else(|| {
            let [last, before] = state.past.unwrap_or_default();
            [
                self.enthalpy.as_ref().and_then(|it| it.over(&[state.values, last, before])),
                self.potential.as_ref().and_then(|it| it.over(&[state.values])),
            ]
        });
        let outcome = self.add_all(batch, state, terms, [enthalpy.as_deref(), potential.as_deref()]);
        terms.integrals = Some([enthalpy, potential]);
        outcome
    }

    #[inline(always)]
    fn add_all(
        &self,
        batch: &CellBatch,
        state: &State,
        terms: &mut Terms,
        [enthalpy, potential]: [Option<&Antiderivative>; 2],
    ) -> Option<()> {
        if terms.wants_matrix {
            self.add_diffusions(batch, state, terms)?;
            if self.potential.is_some() {
                self.transform(batch, state, terms, potential?)?;
            }
        }
        if terms.wants_fluxes {
            self.subtract_fluxes(batch, state, terms, if self.potential.is_some() { Some(potential?) } else { None })?;
        }
        self.add_balances(batch, state, terms, enthalpy)
    }

    /// Takes `diffusion grad u · grad v` from the load, which is far cheaper than its matrix.
    #[inline(always)]
    fn subtract_fluxes(
        &self,
        batch: &CellBatch,
        state: &State,
        terms: &mut Terms,
        potential: Option<&Antiderivative>,
    ) -> Option<()> {
        let (layout, form, conductivity, dim) = (&self.layout, batch.form, &self.coefficients.conductivity, batch.dim);
        let element = layout.element;
        let degree =
            if self.has_polynomial_stiffness(form) { 2 * (element as usize - 1) } else { layout.full_degree(form) };
        let rule = quadrature::rule(form.shape, degree);
        terms.rises.clone_from(&terms.field);
        if let Some((table, integral)) = potential.zip(self.potential.as_ref()) {
            for u in &mut terms.rises {
                layout.throughout(state, batch, &rule[0], *u).read(integral.law, Sign::Positive)?;
                *u = look_up(table, *u)?;
            }
        }
        let level = terms.rises[0];
        for rise in &mut terms.rises {
            *rise = *rise - level;
        }
        let stride = if form.is_straight_simplex() && element == Order::First { rule.len() } else { 1 };
        let (follows_u, mut room, mut k) =
            (conductivity.uses(Variable::U), Frames::default(), Conductivities::default());
        for quads in rule.chunks(stride) {
            let (frames, slopes) = (batch.frames(&quads[0], &mut room), &quads[0].basis(element).gradients);
            for (index, at) in quads.iter().enumerate() {
                let weight = batch.weights(layout.space, at, frames);
                if potential.is_some() {
                    k.add_scalar(index == 0, weight);
                    continue;
                }
                let u = if follows_u { mix(&terms.field, &at.basis(element).values) } else { Lanes::ZERO };
                conductivity.add_to(&mut k, index == 0, &layout.throughout(state, batch, at, u), weight)?;
            }
            let (reference, mut flux) = (reference_gradient(dim, &terms.rises, slopes), Points::default());
            conductivity.times(&k, &frames.gradient(dim, &reference), &mut flux);
            let flux = frames.pulled_back(dim, &flux);
            for (load, slope) in terms.load.iter_mut().zip(slopes) {
                let planar = *load - flux[0] * slope[0] - flux[1] * slope[1];
                *load = if dim == 2 { planar } else { planar - flux[2] * slope[2] };
            }
        }
        Some(())
    }

    /// Turns the stiffness for a unit diffusion into `stiffness potential(u)`, linearised.
    #[inline(always)]
    fn transform(&self, batch: &CellBatch, state: &State, terms: &mut Terms, potential: &Antiderivative) -> Option<()> {
        let (count, law, at) = (terms.size(), self.potential.as_ref()?.law, &quadrature::rule(batch.form.shape, 0)[0]);
        terms.unsymmetric.resize(count * count, Lanes::ZERO);
        let mut first = [Lanes::ZERO; 2];
        for j in 0..count {
            let u = terms.field[j];
            let k = self.layout.throughout(state, batch, at, u).read(law, Sign::Positive)?;
            let intercept = look_up(potential, u)? - k * u;
            // The rows add up to zero, so differences from the first node serve, and keep their digits.
            first = if j == 0 { [k, intercept] } else { first };
            for i in 0..count {
                let stiffness = terms.matrix[packed(i, j)];
                terms.unsymmetric[i * count + j] = stiffness * k;
                terms.leak[i] += stiffness * (k - first[0]);
                terms.load[i] += stiffness * (first[1] - intercept);
            }
        }
        terms.matrix.fill(Lanes::ZERO);
        Some(())
    }

    /// `diffusion grad u · grad v`.
    #[inline(always)]
    fn add_diffusions(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, form, conductivity) = (&self.layout, batch.form, &self.coefficients.conductivity);
        let is_uniform = self.has_polynomial_stiffness(form);
        let law = conductivity.as_scalar().filter(|k| k.uses(Variable::U));
        let order = if is_uniform { Order::First } else { layout.element };
        let rule = quadrature::rule(form.shape, if is_uniform { 0 } else { layout.full_degree(form) });
        // Where the gradients are constant, the integral of the diffusion is all that counts.
        let stride = if form.is_straight_simplex() && order == Order::First { rule.len() } else { 1 };
        let (count, mut room, mut k) = (form.shape.node_count(order), Frames::default(), Conductivities::default());
        for quads in rule.chunks(stride) {
            let frames = batch.frames(&quads[0], &mut room);
            frames.gradients(batch.dim, &quads[0].basis(order).gradients[..count], &mut terms.gradients);
            for (index, at) in quads.iter().enumerate() {
                let (weight, values) = (batch.weights(layout.space, at, frames), &at.basis(layout.element).values);
                let points = |u: Lanes| layout.throughout(state, batch, at, u);
                match law {
                    None => conductivity.add_to(&mut k, index == 0, &points(Lanes::ZERO), weight)?,
                    Some(_) if self.potential.is_some() => k.add_scalar(index == 0, weight),
                    Some(law) => {
                        let points = points(mix(&terms.field, values));
                        let (value, slope) = points.read_with_slopes(law, Sign::Positive)?;
                        k.add_scalar(index == 0, value * weight);
                        if state.jacobian == Jacobian::Newton {
                            add_drift(terms, batch.dim, values, slope? * weight, points.u);
                        }
                    }
                }
            }
            let mut flux = Points::default();
            for i in 0..count {
                conductivity.times(&k, &terms.gradients[i], &mut flux);
                for (entry, gradient) in terms.matrix[packed(i, 0)..].iter_mut().zip(&terms.gradients[..=i]) {
                    *entry += Lanes::dot(&flux, gradient, batch.dim);
                }
            }
        }
        if order != layout.element {
            terms.elevate(form.shape, layout.element);
        }
        Some(())
    }

    /// Adds the storage, reaction and source terms.
    #[inline(always)]
    fn add_balances(
        &self,
        batch: &CellBatch,
        state: &State,
        terms: &mut Terms,
        enthalpy: Option<&Antiderivative>,
    ) -> Option<()> {
        let (layout, balances) = (&self.layout, Balances::new(&self.coefficients, state, enthalpy));
        let absorbs = self.coefficients.properties.absorbs;
        let is_uniform = !absorbs && balances.source.as_constant().is_some();
        let degree = if is_uniform { layout.load_degree(batch.form) } else { layout.full_degree(batch.form) };
        let has_past = terms.gather_past(batch, state);
        let (mut room, is_linearised) = (Frames::default(), terms.is_residual || self.iterate(state).is_some());
        for at in quadrature::rule(batch.form.shape, degree) {
            let values = &at.basis(layout.element).values;
            let u = if is_linearised { mix(&terms.field, values) } else { Lanes::ZERO };
            let mut past = None;
            if has_past {
                let last = mix(&terms.past[0], values);
                past =
                    Some([last, if state.time_level.weights[1] == 0.0 { last } else { mix(&terms.past[1], values) }]);
            }
            let [absorption, supply] = balances.at(&layout.throughout(state, batch, at, u), past)?;
            let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
            match absorbs && !terms.is_residual {
                true => terms.add_exchange(values, Some(absorption * weight), supply * weight),
                false => terms.add_exchange(values, None, (supply - absorption * u) * weight),
            }
        }
        if has_past && self.coefficients.sensible_capacity.is_some() {
            self.add_latent_terms(batch, state, terms, enthalpy?)?;
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn storage_terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, mut room) = (&self.layout, Frames::default());
        let capacity = self
            .coefficients
            .equation
            .capacity
            .as_ref()
            .filter(|it| self.has_plain_cells && !it.value.uses(Variable::U))?;
        self.balance_rules.are_plain(layout, batch, state.time_level).then_some(())?;
        terms.reset(batch.form.shape.node_count(layout.element));
        for at in quadrature::rule(batch.form.shape, layout.full_degree(batch.form)) {
            let points = layout.throughout(state, batch, at, Lanes::ZERO);
            let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
            let stored = points.read(&capacity.value, Sign::NotNegative)? * weight;
            terms.add_exchange(&at.basis(layout.element).values, Some(stored), Lanes::ZERO);
        }
        Some(())
    }
}

/// Adds what the diffusion's weighted `slope` along `u` gives the Jacobian at one point.
#[inline(always)]
fn add_drift(terms: &mut Terms, dim: usize, values: &[f64], slope: Lanes, u: Lanes) {
    let (count, mut drift) = (terms.size(), Points::default());
    terms.unsymmetric.resize(count * count, Lanes::ZERO);
    for (gradient, &value) in terms.gradients.iter().zip(&terms.field).skip(1) {
        for axis in 0..dim {
            drift[axis] += gradient[axis] * (value - terms.field[0]);
        }
    }
    for (i, row) in terms.unsymmetric.chunks_mut(count).enumerate() {
        let test = Lanes::dot(&terms.gradients[i], &drift, dim) * slope;
        for (entry, &value) in row.iter_mut().zip(values) {
            *entry += test * value;
        }
        terms.leak[i] += test;
        terms.load[i] += test * u;
    }
}
