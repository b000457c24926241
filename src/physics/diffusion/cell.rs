//! The cell integrals of the scalar weak form, with streamline-upwind stabilisation.

use itertools::Itertools;

use super::DiffusionForm;
use crate::expr::{Expr, Variable};
use crate::fault::Result;
use crate::linalg::axpy;
use crate::mesh::point::{self, Point};
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellMap, Form, MAX_NODES, Order};
use crate::model::Source;
use crate::physics::coefficients::{Balance, integral_between};
use crate::physics::conductivity::{Tensor, along, times};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, Jacobian, MaterialPoint, State, Term};
use crate::space::{gradient, interpolate};

/// The equation at one quadrature point.
struct Sample<'m> {
    point: MaterialPoint<'m>,
    weight: f64,
    balance: Balance,
}

/// What the streamline-upwind Petrov-Galerkin method needs at one quadrature point.
struct Stream {
    /// Capacity times velocity, times the gradient of each basis function.
    carried: [f64; MAX_NODES],
    /// What stabilisation adds to each test function. The gains add up to zero, so that the scheme is conservative.
    gains: [f64; MAX_NODES],
    /// Whether `gains` come from the streamline method, rather than from an outlet or no stabilisation.
    follows_flow: bool,
    gradients: [Point; MAX_NODES],
    diffusion: Tensor,
}

impl DiffusionForm<'_> {
    #[inline(always)]
    pub(super) fn cell_term(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        let (nodes, map) = (self.layout.cell_nodes(cell), self.layout.mesh.cell_map(cell));
        // With the node count known at compile time, the loops over the commonest cells unroll.
        match nodes.len() {
            3 => self.integrate_cell::<3>(cell, &nodes[..3], &map, state, term),
            4 => self.integrate_cell::<4>(cell, &nodes[..4], &map, state, term),
            6 => self.integrate_cell::<6>(cell, &nodes[..6], &map, state, term),
            10 => self.integrate_cell::<10>(cell, &nodes[..10], &map, state, term),
            20 => self.integrate_cell::<20>(cell, &nodes[..20], &map, state, term),
            _ => self.integrate_cell::<MAX_NODES>(cell, nodes, &map, state, term),
        }
    }

    #[inline(always)]
    fn integrate_cell<const CAPACITY: usize>(
        &self,
        cell: usize,
        nodes: &[u32],
        map: &CellMap,
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        term.reset(nodes, &[]);
        if term.wants_stiffness {
            self.add_diffusion::<CAPACITY>(cell, nodes, map, state, term)?;
            if let Some(potential) = &self.potential {
                self.transform_term(potential.law, nodes, state, term)?;
            }
        }
        let (element, space) = (self.layout.element, self.layout.space);
        let uniform_source = match &self.coefficients.equation.source.value {
            Source::Density(density) => density.as_constant(),
            Source::Total(total) => total.as_constant().map(|total| total / self.layout.piece.measure),
        };
        let Some(source) = uniform_source.filter(|_| !self.coefficients.properties.absorbs) else {
            self.add_latent_term(nodes, map, state, term)?;
            return self.add_balance(cell, nodes, map, state, term);
        };
        for at in quadrature::rule(map.shape, self.layout.load_degree(map.form())) {
            let values = &at.basis(element).values[..nodes.len()];
            term.add_exchange(values, values, 0.0, space.weight(map, at, &map.frame(at)) * source);
        }
        Ok(())
    }

    /// `diffusion grad u · grad v`.
    #[inline(always)]
    pub(super) fn add_diffusion<const CAPACITY: usize>(
        &self,
        cell: usize,
        nodes: &[u32],
        map: &CellMap,
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let (layout, conductivity, count) = (&self.layout, &self.coefficients.conductivity, nodes.len());
        let degree = if self.has_polynomial_stiffness(map.form()) {
            2 * (layout.element as usize - 1)
        } else {
            layout.full_degree(map.form())
        };
        let iterate = self.iterate(state).filter(|_| conductivity.uses(Variable::U) && self.potential.is_none());
        let unit = self.potential.as_ref().map(|_| [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
        let (mut gradients, mut fluxes) = ([[0.0; 3]; CAPACITY], [[0.0; 3]; CAPACITY]);
        let mut rule = self.diffusion_rules.of(layout, cell, degree, state.time_level);
        while let Some(at) = rule.next_point() {
            let (frame, basis) = (map.frame(at), at.basis(layout.element));
            let (weight, u) =
                (layout.space.weight(map, at, &frame), iterate.map_or(0.0, |u| interpolate(u, nodes, &basis.values)));
            let [k, slope] = match conductivity.constant.or(unit) {
                Some(k) => [k, Tensor::default()],
                None => {
                    let evaluator = layout.evaluator_at(state, Locus::Cell(cell, Some(at)));
                    let at = |u: Dual| conductivity.at(&evaluator.at(map.position(at), u));
                    // Beside a steep front a quadratic overshoots its nodal values, and may leave the law's domain.
                    let of_nodes =
                        |iterate: &[f64]| nodes.iter().map(|&node| iterate[node as usize]).minmax().into_option();
                    let within = |(low, high): (f64, f64)| at(u.max(low).min(high).into()).ok();
                    at(Dual::variable(u, 0))
                        .or_else(|fault| iterate.and_then(of_nodes).and_then(within).ok_or(fault))?
                }
            };
            for i in 0..count {
                gradients[i] = frame.gradient(basis.gradients[i]);
                fluxes[i] = point::scale(times(&k, gradients[i]), weight);
            }
            if term.is_residual && self.is_carried {
                let slope =
                    gradient(|node| state.values[node as usize] - state.values[nodes[0] as usize], nodes, &gradients);
                (0..count).for_each(|i| term.load[i] -= point::dot(fluxes[i], slope));
                continue;
            }
            term.add(count, |i, j| point::dot(fluxes[i], gradients[j]));
            if let Some(iterate) = iterate.filter(|_| state.jacobian == Jacobian::Newton) {
                let drift = times(&slope, gradient(|node| iterate[node as usize], nodes, &gradients));
                let tests: [f64; CAPACITY] = std::array::from_fn(|i| point::dot(gradients[i], drift));
                term.add_exchange(&tests[..count], &basis.values, weight, weight * u);
            }
        }
        Ok(())
    }

    /// Turns the stiffness for a unit diffusion into `stiffness potential(u)`, linearised.
    fn transform_term(&self, law: &Expr, nodes: &[u32], state: &State, term: &mut Term) -> Result<()> {
        let (count, level, mut first) = (nodes.len(), state.values[nodes[0] as usize], 0.0);
        for (j, &node) in nodes.iter().enumerate() {
            let u = state.values[node as usize];
            let point = self.layout.evaluator(state.time_level).at(self.layout.mesh.point(node), u);
            let k = self.coefficients.conductivity.at(&point)?[0][0][0];
            first = if j == 0 { k } else { first };
            let intercept = integral_between(law, &point, level, u) - (k * u - first * level);
            for i in 0..count {
                let stiffness = term.matrix[i * count + j];
                term.matrix[i * count + j] *= k;
                term.leak[i] += stiffness * (k - first);
                term.load[i] -= stiffness * intercept;
            }
        }
        Ok(())
    }

    /// Whether the integrand of the stiffness is a product of two polynomials of one degree less than the element.
    #[inline(always)]
    pub(super) fn has_polynomial_stiffness(&self, form: Form) -> bool {
        self.has_polynomial_flux(form)
            || (self.potential.is_some() && form.is_straight_simplex() && !self.layout.space.is_axisymmetric)
    }

    /// Whether weighted fluxes on this cell are polynomials of one degree less than the element.
    #[inline(always)]
    pub(super) fn has_polynomial_flux(&self, form: Form) -> bool {
        form.is_straight_simplex()
            && self.coefficients.conductivity.constant.is_some()
            && !self.layout.space.is_axisymmetric
    }

    #[inline(always)]
    fn sample<'a>(
        &'a self,
        cell: usize,
        map: &CellMap,
        at: &'a QuadraturePoint,
        state: &State<'a>,
    ) -> Result<Sample<'a>> {
        let nodes = self.layout.cell_nodes(cell);
        let here = |field: &[f64]| interpolate(field, nodes, &at.basis(self.layout.element).values);
        let point = self
            .layout
            .evaluator_at(state, Locus::Cell(cell, Some(at)))
            .at(map.position(at), Dual::variable(self.iterate(state).map_or(0.0, here), 0));
        let balance = self.coefficients.balance(
            &point,
            state.time_level.weights,
            state.past.map_or([0.0; 2], |past| past.map(here)),
        )?;
        Ok(Sample {
            weight: at.weight * map.frame(at).measure * self.layout.space.circumference(point.x),
            point,
            balance,
        })
    }

    /// Adds the storage, convection, reaction and source terms.
    fn add_balance(&self, cell: usize, nodes: &[u32], map: &CellMap, state: &State, term: &mut Term) -> Result<()> {
        let count = nodes.len();
        let mut rule = self.balance_rules.of(&self.layout, cell, self.layout.full_degree(map.form()), state.time_level);
        while let Some(at) = rule.next_point() {
            let (sample, values) = (self.sample(cell, map, at, state)?, &at.basis(self.layout.element).values[..count]);
            let (Sample { weight, point, balance }, mut tests) = (&sample, [0.0; MAX_NODES]);
            let mut rate = balance.rate_in(state, term);
            tests[..count].copy_from_slice(values);
            if let Some(stream) = self.stream(nodes, map, at, &sample) {
                (0..count).for_each(|i| tests[i] += stream.gains[i]);
                term.add_transport(*weight, &tests, &stream.carried, state.values);
                if let Some(diffused) = self.diffused(map, at, point.x, &stream) {
                    term.add_transport(-weight, &stream.gains, &diffused, state.values);
                }
                (0..count).for_each(|j| term.outflow[j] += weight * stream.carried[j]);
                if self.is_carried {
                    let divergence = self.divergence(state, nodes, (values, &stream.gradients), point.x);
                    self.add_surplus_term(at, weight * balance.capacity.value * divergence, state, term);
                }
                if let Some(iterate) = self.iterate(state) {
                    let slope = point::dot(
                        balance.carriage.map(|c| c.slopes[0]),
                        gradient(|node| iterate[node as usize], nodes, &stream.gradients),
                    );
                    rate.slopes[0] += slope;
                }
            }
            let (absorption, supply) = (weight * rate.slopes[0], -weight * rate.intercept([point.u.value, 0.0, 0.0]));
            match term.is_residual && self.is_carried {
                true => term.add_exchange(
                    &tests[..count],
                    values,
                    0.0,
                    supply - absorption * interpolate(state.values, nodes, values),
                ),
                false => term.add_exchange(&tests[..count], values, absorption, supply),
            }
        }
        Ok(())
    }

    /// As in `WeakForm::slopes_by_velocity`. The strength of the stabilisation is not differentiated.
    pub(super) fn convection_slopes(&self, cell: usize, state: &State, slopes: &mut Vec<f64>) -> Result<()> {
        let (layout, map) = (&self.layout, self.layout.mesh.cell_map(cell));
        let (nodes, dim) = (layout.cell_nodes(cell), layout.space.dim);
        slopes.clear();
        slopes.resize(dim * nodes.len().pow(2), 0.0);
        for at in quadrature::rule(map.shape, layout.full_degree(map.form())) {
            let (sample, values) =
                (self.sample(cell, &map, at, state)?, &at.basis(layout.element).values[..nodes.len()]);
            let stream = self.stream(nodes, &map, at, &sample).expect("the field is carried");
            let slope = gradient(|node| state.values[node as usize], nodes, &stream.gradients);
            let surplus = interpolate(state.values, nodes, at.surplus(layout.element));
            let weight = sample.weight * sample.balance.capacity.value;
            for (row, (i, axis)) in slopes.chunks_exact_mut(nodes.len()).zip((0..nodes.len()).cartesian_product(0..dim))
            {
                let hoop = if axis == 0 && layout.space.is_axisymmetric { sample.point.x[0].recip() } else { 0.0 };
                let (carried, spread) =
                    (weight * (values[i] + stream.gains[i]) * slope[axis], weight * values[i] * surplus);
                for (j, sum) in row.iter_mut().enumerate() {
                    *sum += (carried + spread * hoop) * values[j] + spread * stream.gradients[j][axis];
                }
            }
        }
        Ok(())
    }

    pub(super) fn storage_term(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        let (nodes, map) = (self.layout.cell_nodes(cell), self.layout.mesh.cell_map(cell));
        term.reset(nodes, &[]);
        let mut rule = self.balance_rules.of(&self.layout, cell, self.layout.full_degree(map.form()), state.time_level);
        while let Some(at) = rule.next_point() {
            let (sample, values) = (self.sample(cell, &map, at, state)?, &at.basis(self.layout.element).values);
            let stream = self.stream(nodes, &map, at, &sample);
            let test = |i: usize| values[i] + stream.as_ref().map_or(0.0, |stream| stream.gains[i]);
            term.add(nodes.len(), |i, j| sample.weight * sample.balance.capacity.value * test(i) * values[j]);
        }
        Ok(())
    }

    /// The least stabilisation that keeps a one-dimensional solution monotone. There is none below a cell Peclet number
    /// of one, so that fine meshes keep the element's order.
    #[inline]
    fn stream(&self, nodes: &[u32], map: &CellMap, at: &QuadraturePoint, sample: &Sample) -> Option<Stream> {
        self.coefficients.equation.velocity.as_ref()?;
        let (frame, element, carriage) = (map.frame(at), self.layout.element, sample.balance.carriage.map(|c| c.value));
        let (mut gradients, mut carried, mut gains) = ([[0.0; 3]; MAX_NODES], [0.0; MAX_NODES], [0.0; MAX_NODES]);
        for (i, &slope) in at.basis(element).gradients[..nodes.len()].iter().enumerate() {
            gradients[i] = frame.gradient(slope);
            carried[i] = point::dot(carriage, gradients[i]);
        }
        let diffusion = self.coefficients.conductivity.unchecked(&sample.point)[0];
        // Capacity times speed, over the node spacing along the flow.
        let corners = &at.basis(Order::First).gradients[..map.shape.corner_count()];
        let crossing = 0.5
            * element as usize as f64
            * corners.iter().map(|&slope| point::dot(carriage, frame.gradient(slope)).abs()).sum::<f64>();
        let peclet = point::dot(carriage, carriage) / (2.0 * crossing * along(&diffusion, point::unit(carriage)));
        let mut follows_flow = false;
        if peclet > 1.0 {
            let (upwind, values) = (1.0 - 1.0 / peclet, &at.basis(element).values);
            let is_outlet = |i: &usize| {
                self.outward.get(&nodes[*i]).is_some_and(|&out| point::dot(out, point::unit(carriage)) > 0.1)
            };
            let outlets = (0..if self.outward.is_empty() { 0 } else { nodes.len() }).filter(is_outlet).collect_vec();
            follows_flow = outlets.is_empty();
            if follows_flow {
                axpy(&mut gains[..nodes.len()], upwind / (2.0 * crossing), &carried[..nodes.len()]);
            } else {
                // A Dirichlet constraint at an outlet makes a boundary layer that the cell cannot resolve. The cell's
                // equation goes to the constrained nodes, so that the layer does not reach upstream.
                let upwind = 1.0 - peclet.powi(-(element as i32));
                gains = values.map(|value| -upwind * value);
                outlets.iter().for_each(|&i| gains[i] += upwind / outlets.len() as f64);
            }
        }
        Some(Stream { carried, gains, follows_flow, gradients, diffusion })
    }

    /// `div(diffusion grad v)` for each basis function of a straight simplex, with the diffusion taken as uniform.
    /// Without it, the stabilisation would act on solutions in which diffusion balances convection.
    fn diffused(&self, map: &CellMap, at: &QuadraturePoint, x: Point, stream: &Stream) -> Option<[f64; MAX_NODES]> {
        let (mut diffused, element) = ([0.0; MAX_NODES], self.layout.element);
        let lower = element.previous().filter(|_| stream.follows_flow && map.form().is_straight_simplex())?;
        // A gradient is a polynomial of the lower order, so its values at that order's nodes give it whole.
        let (frame, count) = (map.frame(at), map.shape.node_count(element));
        for (node, &slope) in quadrature::nodes(map.shape, lower).iter().zip(&at.basis(lower).gradients) {
            let flux = times(&stream.diffusion, frame.gradient(slope));
            let weights = frame.duals.map(|dual| point::dot(dual, flux));
            let slopes = &node.basis(element).gradients[..count];
            diffused.iter_mut().zip(slopes).for_each(|(sum, &slope)| *sum += point::dot(weights, slope));
        }
        for j in (0..count).filter(|_| self.layout.space.is_axisymmetric) {
            diffused[j] += times(&stream.diffusion, stream.gradients[j])[0] / x[0];
        }
        Some(diffused)
    }
}
