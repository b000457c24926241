//! The incompressible Navier-Stokes equations, on Taylor-Hood elements:
//!
//! `density (dv/dt + v · grad v) - div(stress) = body_force` and `div v = 0`, where
//! `stress = viscosity (grad v + grad vᵀ) - pressure`.
//!
//! Node `n` has the degrees of freedom `n (dim + 1) + c`: the velocity's components, and then the pressure.

mod cell;
mod pressure_nodes;
mod surface;
mod term;

use std::collections::BTreeMap;

pub use surface::{Condition, FlowSurface, classify};
pub use term::FlowTerm;

use super::conductivity::Tensor;
use super::inputs::{Inputs, Locus, Tangent};
use super::{Properties, Sign, State, Term, WeakForm};
use crate::expr::{Expr, Input};
use crate::fault::Result;
use crate::mesh::{Basis, MAX_NODES, Order, Point};
use crate::model::{Diffusion, Field, Fluid, Placed};
use crate::protocol::TimeLevel;
use crate::space::Layout;

/// The weak form of the flow on one piece.
pub struct FlowForm<'m> {
    /// The layout of the flow's main field, with a component for the pressure too.
    pub layout: Layout<'m>,
    pub fluid: &'m Fluid,
    /// The pressure's element, which is one order lower.
    pub lower: Order,
    /// For each cell, the nodes that hold the coefficients of its pressure.
    pressure_nodes: Vec<Vec<u32>>,
    /// The surfaces that have a term, and those that are held at their nodes.
    pub surfaces: Vec<FlowSurface>,
    viscosity: Placed<Expr>,
    body_force: Vec<Placed<Expr>>,
    /// Both of those, if they are constants.
    uniform: Option<(f64, Point)>,
}

/// What the terms depend on, apart from the model. Lists are by degree of freedom.
#[derive(Clone, Copy)]
pub struct FlowState<'s> {
    pub time_level: TimeLevel,
    pub values: &'s [f64],
    /// `dv/dt` is `weights[0] v - history`. Empty in a steady state.
    pub history: &'s [f64],
    /// The velocities at which nodes are held.
    pub held: &'s [f64],
    pub inputs: &'s Inputs,
    /// The factors on the viscosity and on the convection of momentum, along which a first solution is continued.
    pub viscous: f64,
    pub convective: f64,
    /// How far, from 0 to 1, each opening's `pressure` counts as a total pressure.
    pub from_rest: f64,
    /// For each scalar field that is solved together with the flow, inputs in which it alone is one throughout.
    pub rises: &'s BTreeMap<Field, Inputs>,
}

/// The flow at one point.
#[derive(Default)]
pub struct Sample {
    pub velocity: Point,
    /// The velocity's gradient, with a row for each component.
    pub gradient: Tensor,
    pub pressure: f64,
}

impl Sample {
    pub fn stress(&self, viscosity: f64) -> Tensor {
        let entry = |a: usize, b: usize| {
            viscosity * (self.gradient[a][b] + self.gradient[b][a]) - if a == b { self.pressure } else { 0.0 }
        };
        std::array::from_fn(|a| std::array::from_fn(|b| entry(a, b)))
    }
}

impl<'m> FlowForm<'m> {
    pub fn new(main: &Layout<'m>) -> Self {
        let (fluid, dim) = (main.subdomain.fluid.as_ref().expect("the part is a fluid"), main.space.dim);
        let (layout, equations) = (Layout { components: dim + 1, ..main.clone() }, &main.subdomain.equations);
        let Placed { value: Diffusion::Scalar(viscosity), place } = &equations[&main.field].diffusion else {
            unreachable!("a viscosity is a scalar")
        };
        let sources = fluid.fields.velocity[..dim].iter().map(|field| &equations[field].source);
        let force: Option<Vec<f64>> = sources.clone().map(|it| it.value.expr().as_constant()).collect();
        Self {
            uniform: viscosity
                .as_constant()
                .zip(force.map(|force| std::array::from_fn(|axis| force.get(axis).copied().unwrap_or(0.0)))),
            fluid,
            lower: layout.element.previous().expect("a velocity is of second order at least"),
            pressure_nodes: pressure_nodes::find(&layout),
            surfaces: surface::classify(&layout),
            viscosity: Placed { value: viscosity.clone(), place: place.clone() },
            body_force: sources.map(|it| Placed { value: it.value.expr().clone(), place: it.place.clone() }).collect(),
            layout,
        }
    }

    #[inline(always)]
    pub fn dof(&self, node: u32, component: usize) -> usize {
        node as usize * self.layout.components + component
    }

    pub fn pressure_dofs(&self, cell: usize) -> impl Iterator<Item = usize> {
        self.pressure_nodes[cell].iter().map(|&node| self.dof(node, self.layout.space.dim))
    }

    /// The flow at a point of a cell, given the velocity's basis with its `gradients` in space, and the pressure's basis.
    #[inline(always)]
    pub fn sample(
        &self,
        values: &[f64],
        cell: usize,
        (basis, gradients): (&[f64], &[Point; MAX_NODES]),
        lower: &Basis,
    ) -> Sample {
        let (dim, mut sample) = (self.layout.space.dim, Sample::default());
        for ((&node, share), slope) in self.layout.cell_nodes(cell).iter().zip(basis).zip(gradients) {
            for (axis, &value) in values[self.dof(node, 0)..][..dim].iter().enumerate() {
                sample.velocity[axis] += share * value;
                (0..3).for_each(|along| sample.gradient[axis][along] += slope[along] * value);
            }
        }
        sample.pressure = self.pressure_dofs(cell).zip(&lower.values).map(|(dof, share)| share * values[dof]).sum();
        sample
    }

    /// The value of an expression at a point. With a `rise`, the value of its tangent after that change of the inputs.
    #[inline]
    fn read(
        &self,
        (key, expr, sign): (&str, &Placed<Expr>, Sign),
        state: &FlowState,
        (locus, x): (Locus, Point),
        rise: Option<&Inputs>,
    ) -> Result<f64> {
        if let Some(constant) = expr.value.as_constant() {
            return Ok(constant);
        }
        let tangent = rise.map(|direction| Tangent { direction, step: 1.0 });
        let state = State { time_level: state.time_level, inputs: Some(state.inputs), tangent, ..State::default() };
        Ok(self.layout.evaluator_at(&state, locus).at(x, 0.0).read(key, expr, sign)?.value)
    }

    pub fn viscosity(&self, state: &FlowState, place: (Locus, Point), rise: Option<&Inputs>) -> Result<f64> {
        Ok(state.viscous * self.read(("viscosity", &self.viscosity, Sign::Positive), state, place, rise)?)
    }

    pub fn body_force(&self, state: &FlowState, place: (Locus, Point), rise: Option<&Inputs>) -> Result<Point> {
        let mut force = [0.0; 3];
        for (component, expr) in force.iter_mut().zip(&self.body_force) {
            *component = self.read(("body_force", expr, Sign::Any), state, place, rise)?;
        }
        Ok(force)
    }

    /// The velocity that a boundary states at a point.
    pub fn stated_velocity(&self, velocity: &Placed<Vec<Expr>>, state: &FlowState, x: Point) -> Result<Point> {
        let state = State { time_level: state.time_level, inputs: Some(state.inputs), ..State::default() };
        let read = self.layout.evaluator_at(&state, Locus::Node(0)).at(x, 0.0).read_vector("velocity", velocity)?;
        Ok(read.map(|component| component.value))
    }

    /// Whether the viscosity or the body force reads the value of a scalar field.
    pub fn reads(&self, field: Field) -> bool {
        self.body_force.iter().chain([&self.viscosity]).any(|it| it.value.inputs().contains(&Input::Value(field)))
    }
}

/// One field of the flow, as the rest of the program sees it. It has no terms of its own, since all are solved together.
struct Component<'m>(Layout<'m>);

pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    layout.model.is_flow(layout.field).then(|| Ok(Box::new(Component(layout.clone())) as _))
}

impl WeakForm for Component<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.0
    }

    fn properties(&self) -> Properties {
        Properties { symmetry: crate::linalg::Symmetry::General, is_nonlinear: true, ..Properties::CONSTANT }
    }

    fn term(&self, _index: usize, _state: &State, _term: &mut Term) -> Result<()> {
        unreachable!("the flow is assembled from its `FlowForm`")
    }
}
