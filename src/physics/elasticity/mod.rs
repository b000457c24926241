//! `-div(stress) = body_force`, in weak form.

mod batch;
mod contact;
mod material;
mod multipliers;
mod nitsche;
mod pressure;
mod rigid;
mod surface;

use std::sync::OnceLock;

pub use contact::{ContactPoint, is_contact};
pub use material::{Material, hoop_strain, von_mises};
pub use pressure::{Deformation, typical_pressure};
pub use rigid::{Freedom, Rigid, Slide, rigid_motions};

use super::inputs::Locus;
use super::penalty::{geometric_bound, penalties};
use super::{MaterialPoint, Properties, Reach, Sign, State, Term, Terms, WeakForm, stand_in};
use crate::expr::{Expr, Variable};
use crate::fault::{Fault, Result};
use crate::linalg::vectorised;
use crate::mesh::point::{self, Point};
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{CellBatch, CellMap, Form, MAX_NODES};
use crate::model::Elasticity;
use crate::protocol::{DirichletConstraint, Pin, SurrogateParameters};
use crate::space::{CellRules, Layout, SurfaceRules, interpolate};

/// How much stiffer than its cell the spring of a pin is: enough to constrain seven digits, and leave nine.
const PIN_STIFFNESS: f64 = 1e7;

/// The weak form of elasticity on one piece. Its terms are in this order: cells, surfaces, pins.
pub struct ElasticityForm<'m> {
    layout: Layout<'m>,
    elasticity: &'m Elasticity,
    /// Nitsche's penalty for each surface, per unit of the material's stiffness. A stand-in has the whole penalty.
    penalties: Vec<f64>,
    /// The pins that stop free motions, and then those that the model gives.
    pins: Vec<Pin>,
    /// Whether the material, loads or supports read named fields, probes or an axial strain.
    has_inputs: bool,
    cell_rules: CellRules<'m>,
    surface_rules: SurfaceRules<'m>,
    inertia: OnceLock<rigid::Inertia>,
    /// By cell and side, how far each facet of the skin bulges.
    sags: OnceLock<rustc_hash::FxHashMap<(u32, u8), f64>>,
}

impl<'m> ElasticityForm<'m> {
    pub fn new(layout: Layout<'m>) -> Result<Self> {
        let pins = layout.conditions().pins.clone();
        let elasticity = layout.subdomain.elasticity.as_ref().expect("the subdomain has this field");
        let penalties = match layout.surrogate() {
            Some(surrogate) => stand_in::penalties(&layout, surrogate),
            None => penalties(&layout, |surface| Ok([geometric_bound(&layout, surface), 1.0]))?,
        };
        let supports = layout.model.boundaries_on(layout.piece.subdomain()).flat_map(|(_, boundary)| &boundary.support);
        let mut all = elasticity.expressions().chain(supports.flat_map(|support| support.expressions()));
        let has_inputs = all.any(|(expr, _)| expr.has_inputs()) || elasticity.is_generalised();
        let (cell_rules, surface_rules) =
            (CellRules::new(&layout, elasticity.expressions().map(|it| it.0)), SurfaceRules::new(&layout));
        let (inertia, sags) = Default::default();
        Ok(Self { has_inputs, cell_rules, surface_rules, layout, elasticity, penalties, pins, inertia, sags })
    }

    /// The material point at `x` in a cell, with the temperature there.
    fn point<'a>(
        &'a self,
        cell: usize,
        map: &CellMap,
        x: Point,
        weights: &[f64],
        state: &State<'a>,
    ) -> MaterialPoint<'a> {
        let temperature = state.drive.temperature;
        let u =
            if temperature.is_empty() { 0.0 } else { interpolate(temperature, self.layout.cell_nodes(cell), weights) };
        self.layout.evaluator_at(state, Locus::Cell(cell, None)).beside(x, map.middle(), u)
    }

    fn body_force(&self, point: &MaterialPoint) -> Result<Point> {
        let given =
            self.elasticity.body_force.as_ref().map(|force| point.read_vector("body_force", force)).transpose()?;
        Ok(given.unwrap_or_default().map(|component| component.value))
    }

    /// `stress(u) : strain(v) - body_force · v`.
    fn cell_term(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, nodes, map) = (&self.layout, self.layout.cell_nodes(cell), self.layout.mesh.cell_map(cell));
        let (dim, origin) = (layout.space.dim, layout.mesh.points[0]);
        term.reset(nodes, &[]);
        let places: [(usize, usize); 3 * MAX_NODES] = std::array::from_fn(|dof| (dof / dim, dof % dim));
        let is_uniform = self.is_uniform(map.form());
        let stiffness_degree =
            if is_uniform { 2 * (layout.element as usize - 1) } else { layout.full_degree(map.form()) };

        let sample = |at: &QuadraturePoint| {
            let (frame, basis, x) = (map.frame(at), at.basis(layout.element), map.position(at));
            let point = self.point(cell, &map, x, &basis.values, state);
            let (mut gradients, mut hoops) = ([[0.0; 3]; MAX_NODES], [[0.0; 3]; MAX_NODES]);
            for i in 0..nodes.len() {
                gradients[i] = frame.gradient(basis.gradients[i]);
                hoops[i][0] = hoop_strain(layout.space, x, 0.0, basis.values[i], 0.0);
            }
            Material::at(self.elasticity, &point)
                .map(|material| (layout.space.weight(&map, at, &frame), point, material, gradients, hoops))
        };
        let mut rule = self.cell_rules.of(layout, cell, stiffness_degree, state.time_level);
        while term.wants_stiffness
            && let Some(at) = rule.next_point()
        {
            let (weight, _, material, gradients, hoops) = sample(at)?;
            material.add_stiffness(term, weight, dim, [&gradients, &hoops]);
        }
        if !self.has_cell_loads(state) {
            return Ok(());
        }
        let mut rule = self.cell_rules.of(layout, cell, layout.full_degree(map.form()), state.time_level);
        while let Some(at) = rule.next_point() {
            let (weight, point, material, g, h) = sample(at)?;
            let force =
                point::add(self.body_force(&point)?, Rigid(state.drive.force).at(point::sub(map.position(at), origin)));
            for (load, &(i, a)) in term.load[..nodes.len() * dim].iter_mut().zip(&places) {
                *load +=
                    weight * (material.thermal * (g[i][a] + h[i][a]) + force[a] * at.basis(layout.element).values[i]);
            }
        }
        Ok(())
    }

    fn pin_term(&self, pin: Pin, state: &State, term: &mut Term) -> Result<()> {
        let (layout, cell, component) = (&self.layout, pin.cell as usize, usize::from(pin.constraint.component));
        let (map, dim) = (layout.mesh.cell_map(cell), layout.space.dim);
        let (x, values) = (map.position_at(pin.xi), map.shape.basis(layout.element, pin.xi).values);
        let material = Material::at(self.elasticity, &self.point(cell, &map, x, &values, state))?;
        let stiffness = material.stiffness() * layout.surrogate().map_or(1.0, |surrogate| surrogate.factor);
        let spring = PIN_STIFFNESS * stiffness * layout.space.circumference(map.middle()) * map.measure()
            / map.bounds().diagonal().powi(2);
        let pull = |dof: usize| if dof % dim == component { values[dof / dim] } else { 0.0 };
        term.reset(layout.cell_nodes(cell), &[]);
        let (count, held) = (term.dofs.len(), self.dirichlet_value(pin.constraint, x, Locus::Cell(cell, None), state)?);
        self.check_pin(pin, held, &values, state)?;
        // A contact on facets resists a free motion a little, so the pin must not move the body from where it is.
        let present = || term.dofs.iter().enumerate().map(|(i, &dof)| pull(i) * state.values[dof as usize]).sum();
        let held = if pin.constraint.boundary.is_none() && layout.model.has_contact() { present() } else { held };
        term.add(count, |i, j| spring * pull(i) * pull(j));
        (0..count).for_each(|i| term.load[i] = spring * pull(i) * held);
        Ok(())
    }

    /// Rejects a pin that contradicts the Dirichlet constraint of the face it lies on, since it could only be ignored.
    fn check_pin(&self, pin: Pin, wanted: f64, weights: &[f64], state: &State) -> Result<()> {
        let (layout, component) = (&self.layout, pin.constraint.component);
        let is_constrained = |node: u32| {
            layout.shared_nodes().any(|(tagged, _, shared_node)| {
                tagged == node as usize
                    && shared_node.constraints.iter().any(|constraint| constraint.component == component)
            })
        };
        let mut nodes =
            layout.cell_nodes(pin.cell as usize).iter().zip(weights).filter(|(_, weight)| weight.abs() > 1e-9);
        let values = nodes
            .clone()
            .map(|(&node, weight)| weight * state.values[node as usize * layout.space.dim + usize::from(component)]);
        let (given, size) = values.fold((0.0, wanted.abs()), |(sum, size), term| (sum + term, size + term.abs()));
        match pin.constraint.boundary.map(|index| &layout.model.boundaries[index as usize]) {
            Some(boundary) if (given - wanted).abs() > 1e-6 * size && nodes.all(|(&node, _)| is_constrained(node)) => {
                let (name, given) = (&boundary.name, point::rounded(given));
                Err(Fault::input(
                    &boundary.place,
                    format!(
                        "boundary \"{name}\": its point is already held at {given} by a face; remove one of the two"
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether weighted stresses on such a cell are polynomials of one degree less than the element.
    #[inline]
    fn is_uniform(&self, form: Form) -> bool {
        form.is_straight_simplex()
            && !self.layout.space.is_axisymmetric
            && !self.material_uses(|expr| expr.as_constant().is_none())
    }

    #[inline]
    fn has_cell_loads(&self, state: &State) -> bool {
        let is_strained = self.elasticity.thermal.is_some() || self.elasticity.is_generalised();
        is_strained || self.elasticity.body_force.is_some() || state.drive.force != [0.0; 6]
    }

    fn material_uses(&self, test: impl Fn(&Expr) -> bool) -> bool {
        test(&self.elasticity.young.value) || test(&self.elasticity.poisson.value)
    }
}

impl WeakForm for ElasticityForm<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.layout
    }

    fn properties(&self) -> Properties {
        let matrix_varies =
            self.material_uses(|expr| expr.uses(Variable::T) || expr.uses(Variable::U) || expr.has_inputs());
        let inputs_reach = if self.has_inputs { Reach::Whole } else { Reach::Nothing };
        Properties { matrix_varies, load_varies: true, absorbs: false, inputs_reach, ..Properties::CONSTANT }
    }

    fn term_count(&self) -> usize {
        self.layout.mesh.cell_count() + self.layout.surfaces.len() + self.pins.len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        match index.checked_sub(self.layout.mesh.cell_count()) {
            None => self.cell_term(index, state, term),
            Some(surface) if surface < self.layout.surfaces.len() => vectorised(
                #[inline(always)]
                || self.surface_term(surface, state, term),
            ),
            Some(beyond) => self.pin_term(self.pins[beyond - self.layout.surfaces.len()], state, term),
        }
    }

    fn terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        vectorised(
            #[inline(always)]
            || self.batch_terms(batch, state, terms),
        )
    }

    fn refit(&mut self, surrogate: SurrogateParameters) {
        self.penalties = stand_in::penalties(&self.layout, &surrogate);
    }

    fn pin(&mut self, pins: Vec<Pin>) {
        self.pins = [&pins[..], &self.layout.conditions().pins].concat();
    }

    fn dirichlet_value(&self, constraint: DirichletConstraint, at: Point, _: Locus, state: &State) -> Result<f64> {
        let support =
            constraint.boundary.and_then(|index| self.layout.model.boundaries[index as usize].support.as_ref());
        let Some(given) = support.and_then(|support| support.displacement[usize::from(constraint.component)].as_ref())
        else {
            return Ok(0.0);
        };
        Ok(self.layout.evaluator(state.time_level).at(at, 0.0).read("displacement", given, Sign::Any)?.value)
    }
}
