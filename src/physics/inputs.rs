//! The other fields and the probes that the expressions on one piece read, and their values at a point.

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;

use super::elasticity::{Deformation, typical_pressure};
use super::patches::Incidence;
use super::{Dual, Evaluator};
use crate::expr::{Expr, Field, Input, InputReader, Values, Variable};
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{Point, point};
use crate::model::{Diffusion, InterfaceLaw};
use crate::protocol::{Label, Role, Surface};
use crate::space::{Layout, gradient, interpolate};

/// One field as a piece's expressions read it.
#[derive(Default)]
pub struct NodalValues {
    /// The values at the nodes of the piece's highest order. Empty if the piece lacks the field.
    pub own: Vec<f64>,
    /// The values at the piece's `opposite_nodes`. NaN where the neighbour lacks the field.
    pub opposite: Vec<f64>,
}

/// A copy of the fields, so that one can be assembled while the others change.
#[derive(Clone, Default)]
pub struct Inputs {
    /// The nodal values, indexed by field.
    fields: Vec<Option<Arc<NodalValues>>>,
    /// The value of each probe.
    pub probes: Arc<Vec<f64>>,
    /// What `contact_pressure` follows from. `None` before the displacement is known, and on a piece without contacts.
    pub deformation: Option<Arc<Deformation>>,
    /// The strain along z of a body in generalised plane strain.
    pub axial_strain: f64,
    /// What coolants and radiation bring to the piece's surfaces.
    pub incidence: Option<Arc<Incidence>>,
}

impl Inputs {
    pub fn set(&mut self, field: Field, values: NodalValues) {
        self.fields.resize(self.fields.len().max(field.index() + 1), None);
        self.fields[field.index()] = Some(values.into());
    }

    #[inline]
    pub(super) fn own(&self, field: Field) -> Option<&[f64]> {
        Some(&self.fields.get(field.index())?.as_ref()?.own[..]).filter(|values| !values.is_empty())
    }

    fn opposite(&self, field: Field) -> Option<&[f64]> {
        Some(&self.fields.get(field.index())?.as_ref()?.opposite[..]).filter(|values| !values.is_empty())
    }

    /// The values of a field that has been set, and that no copy shares.
    pub fn own_mut(&mut self, field: Field) -> &mut [f64] {
        &mut self.fields[field.index()].as_mut().and_then(Arc::get_mut).expect("the values are not shared").own
    }

    /// Takes a field's values on the far sides of the interfaces from `other`.
    pub fn take_opposite(&mut self, field: Field, other: &Self) {
        let own = self.own(field).unwrap_or_default().to_vec();
        self.set(field, NodalValues { own, opposite: other.opposite(field).unwrap_or_default().to_vec() });
    }
}

/// A direction in which the inputs change. Each expression then has the value of its tangent at `step` times that
/// change, so that a difference of two residuals gives their derivative, and no law is read outside its domain.
#[derive(Clone, Copy)]
pub struct Tangent<'a> {
    pub direction: &'a Inputs,
    pub step: f64,
}

/// Where in a piece a point lies.
#[derive(Clone, Copy)]
pub enum Locus<'a> {
    /// In a cell, with the point's reference coordinates if they are known.
    Cell(usize, Option<&'a QuadraturePoint>),
    /// At a node of the layout, which may be a ghost.
    Node(usize),
    /// On this side of a surface.
    Face(&'a Surface),
    /// On the far side of an interface.
    Opposite(&'a Surface),
    /// Between the two sides, where a field has the mean of their values.
    Interface(&'a Surface),
}

/// All that is needed to read the inputs at a point.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub layout: &'a Layout<'a>,
    pub inputs: &'a Inputs,
    pub tangent: Option<Tangent<'a>>,
    pub locus: Locus<'a>,
}

/// Reads the inputs at one point. A `Dual` has the derivative along the tangent as its first slope.
pub(super) struct PointReader<'a> {
    evaluator: Evaluator<'a>,
    x: Point,
    located: OnceCell<QuadraturePoint>,
}

impl InputReader for PointReader<'_> {
    fn read(&self, input: Input) -> (f64, f64) {
        let read =
            self.evaluator.surroundings.as_ref().map_or_else(|| self.typical(input).into(), |it| self.input(it, input));
        (read.value, read.slopes[0])
    }
}

fn dual(value: f64, rate: f64) -> Dual {
    Dual { value, slopes: [rate, 0.0, 0.0] }
}

fn dot(a: [Dual; 3], b: [Dual; 3]) -> Dual {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl<'a> PointReader<'a> {
    pub fn new(evaluator: Evaluator<'a>, x: Point) -> Self {
        Self { evaluator, x, located: OnceCell::new() }
    }

    /// An input's value before anything is solved, when each field is uniform at its typical value.
    fn typical(&self, input: Input) -> f64 {
        let model = self.evaluator.model;
        match input {
            Input::Value(field) | Input::Side(field, _) => model.fields[field.index()].typical,
            Input::Probe(probe) => model.fields[model.probes[probe].subject.index()].typical,
            Input::ContactPressure => typical_pressure(self.evaluator, self.x),
            _ => 0.0,
        }
    }

    fn input(&self, around: &Surroundings, input: Input) -> Dual {
        let undefined = Dual::from(f64::NAN);
        match (input, around.locus) {
            (Input::Probe(probe), _) => {
                let rate = around.tangent.and_then(|tangent| tangent.direction.probes.get(probe).copied());
                dual(around.inputs.probes.get(probe).copied().unwrap_or(f64::NAN), rate.unwrap_or(0.0))
            }
            (Input::Value(field), Locus::Node(node)) => at_node(around, field, node).unwrap_or(undefined),
            (Input::Value(field), Locus::Opposite(surface)) => {
                self.opposite(around, surface, field).unwrap_or(undefined)
            }
            (Input::Value(field), Locus::Interface(surface)) => match self.sides(around, surface, field) {
                [Some(a), Some(b)] => (a + b) * 0.5,
                [a, b] => a.or(b).unwrap_or(undefined),
            },
            (Input::Value(field), _) => self.value(around, field).unwrap_or(undefined),
            (Input::Side(field, side), Locus::Interface(surface)) => {
                self.sides(around, surface, field)[usize::from(side)].unwrap_or(undefined)
            }
            (Input::Dissipation(field), Locus::Interface(surface) | Locus::Face(surface))
                if surface.neighbour().is_some() =>
            {
                self.contact_dissipation(around, surface, field).unwrap_or_default()
            }
            (Input::ContactPressure, Locus::Interface(surface) | Locus::Face(surface)) => {
                let solved = |it: &Arc<Deformation>| it.pressure(self.evaluator, around, surface, self.x);
                around.inputs.deformation.as_ref().map_or_else(|| self.typical(input), solved).into()
            }
            (Input::Side(..) | Input::Alias(_) | Input::ContactPressure, _) | (_, Locus::Node(_)) => undefined,
            // Across an interface the near side's flux serves, since its normal part is the same.
            (Input::Gradient(field, axis), _) => self.gradient(around, field)[usize::from(axis)],
            (Input::Flux(field, axis), _) => self.flux(around, field, self.gradient(around, field))[usize::from(axis)],
            (Input::Dissipation(field), _) => {
                let gradient = self.gradient(around, field);
                -dot(self.flux(around, field, gradient), gradient)
            }
        }
    }

    fn in_cell<'s>(&'s self, around: &Surroundings<'s>) -> (usize, &'s QuadraturePoint) {
        let cell = match around.locus {
            Locus::Cell(cell, Some(at)) => return (cell, at),
            Locus::Cell(cell, None) => cell,
            Locus::Face(surface) | Locus::Opposite(surface) | Locus::Interface(surface) => surface.cell as usize,
            Locus::Node(_) => unreachable!("a node is read without its cells"),
        };
        let locate = || {
            let map = around.layout.mesh.cell_map(cell);
            QuadraturePoint::new(map.shape, map.locate(self.x), 0.0)
        };
        (cell, self.located.get_or_init(locate))
    }

    fn value(&self, around: &Surroundings, field: Field) -> Option<Dual> {
        let (values, order, (cell, at)) = (around.inputs.own(field)?, around.layout.piece.order, self.in_cell(around));
        let (nodes, weights) = (around.layout.mesh.cell_nodes(cell, order), &at.basis(order).values);
        let (value, rates) =
            (interpolate(values, nodes, weights), around.tangent.and_then(|it| it.direction.own(field)));
        // A field without diffusion may have a front within a cell, where a quadratic would leave its laws' domain.
        if !self.evaluator.subdomain.ties(field) {
            let by_value = |a: &&u32, b: &&u32| values[**a as usize].total_cmp(&values[**b as usize]);
            let (&low, &high) = nodes.iter().minmax_by(by_value).into_option()?;
            let (low, high) = (low as usize, high as usize);
            let margin = 1e-13 * value.abs();
            let bound = [(value < values[low] - margin, low), (value > values[high] + margin, high)];
            if let Some(&(_, node)) = bound.iter().find(|bound| bound.0) {
                return Some(dual(values[node], rates.map_or(0.0, |rates| rates[node])));
            }
            let value = value.clamp(values[low], values[high]);
            return Some(dual(value, rates.map_or(0.0, |rates| interpolate(rates, nodes, weights))));
        }
        Some(dual(value, rates.map_or(0.0, |rates| interpolate(rates, nodes, weights))))
    }

    /// The gradient of a field at this point; zero if the piece lacks the field.
    fn gradient(&self, around: &Surroundings, field: Field) -> [Dual; 3] {
        let (mesh, order, (cell, at)) = (&around.layout.mesh, around.layout.piece.order, self.in_cell(around));
        let frame = mesh.cell_map(cell).frame(at);
        let of = |values: Option<&[f64]>| {
            let slope = |values: &[f64]| {
                gradient(|node| values[node as usize], mesh.cell_nodes(cell, order), &at.basis(order).gradients)
            };
            values.map_or([0.0; 3], |values| frame.gradient(slope(values)))
        };
        let (slopes, rates) = (of(around.inputs.own(field)), of(around.tangent.and_then(|it| it.direction.own(field))));
        std::array::from_fn(|axis| dual(slopes[axis], rates[axis]))
    }

    fn flux(&self, around: &Surroundings, field: Field, gradient: [Dual; 3]) -> [Dual; 3] {
        let Some(equation) = self.evaluator.subdomain.equations.get(&field) else { return Default::default() };
        let read = |k: &Expr| {
            k.as_constant().map_or_else(
                || {
                    let (cell, at) = self.in_cell(around);
                    let inside = Surroundings { locus: Locus::Cell(cell, Some(at)), ..*around };
                    let reader = PointReader::new(Evaluator { surroundings: Some(inside), ..self.evaluator }, self.x);
                    reader.evaluate(k, [self.value(around, field).unwrap_or_default(); 2])
                },
                Dual::from,
            )
        };
        match &equation.diffusion.value {
            Diffusion::Scalar(k) => {
                let k = read(k);
                gradient.map(|slope| -k * slope)
            }
            Diffusion::Tensor(rows) => std::array::from_fn(|axis| {
                let row = rows.get(axis).into_iter().flatten();
                row.zip(gradient).fold(Dual::default(), |sum, (k, slope)| sum - read(k) * slope)
            }),
        }
    }

    /// Evaluates an expression of another field's equation, given that field's values on sides `a` and `b`.
    fn evaluate(&self, expr: &Expr, [a, b]: [Dual; 2]) -> Dual {
        let (own, time_level) = ([(a + b) * 0.5, a, b], self.evaluator.time_level);
        let mut values = Values::at(self.x).when(time_level.time, time_level.inside);
        Variable::SOLUTION.into_iter().zip(own).for_each(|(variable, own)| values.set(variable, own.value));
        let (value, rate) = expr.eval_along(&values.reading(self), own.map(|own| own.slopes[0]));
        dual(value, rate)
    }

    fn opposite(&self, around: &Surroundings, surface: &Surface, field: Field) -> Option<Dual> {
        let (opposite, mut sum) = (surface.opposite.as_ref()?, Dual::default());
        let weights = opposite.map.shape.basis(opposite.order, opposite.locate(self.x)).values;
        for (&label, weight) in opposite.nodes.iter().zip(weights) {
            sum = sum + at_opposite_node(around, field, label)? * weight;
        }
        Some(sum)
    }

    fn is_side_a(&self, around: &Surroundings, surface: &Surface) -> bool {
        let own = around.layout.piece.subdomain();
        matches!(surface.role, Role::Interface { id, neighbour, .. } if self.evaluator.model.is_first_side(id, own, neighbour))
    }

    /// A field's values on sides `a` and `b` of an interface.
    fn sides(&self, around: &Surroundings, surface: &Surface, field: Field) -> [Option<Dual>; 2] {
        let [own, other] = [self.value(around, field), self.opposite(around, surface, field)];
        if self.is_side_a(around, surface) { [own, other] } else { [other, own] }
    }

    /// The dissipation in an interface: the jump times the flux. None where the field is continuous or does not cross.
    fn contact_dissipation(&self, around: &Surroundings, surface: &Surface, field: Field) -> Option<Dual> {
        let (model, Role::Interface { id, neighbour, .. }) = (self.evaluator.model, &surface.role) else { return None };
        (self.evaluator.subdomain.ties(field) && model.subdomains[*neighbour].ties(field)).then_some(())?;
        let (law, [a, b]) = (&model.transmission(*id, field)?.law, self.sides(around, surface, field));
        let (a, b, between) = (a?, b?, Surroundings { locus: Locus::Interface(surface), ..*around });
        let reader = PointReader::new(Evaluator { surroundings: Some(between), ..self.evaluator }, self.x);
        let law = match law {
            InterfaceLaw::Transfer(transfer) => return Some((a - b) * reader.evaluate(&transfer.value, [a, b])),
            InterfaceLaw::Jump(law) => [&law.resistance, &law.ratio, &law.jump],
        };
        let [resistance, ratio, jump] = law.map(|term| reader.evaluate(&term.value, [a, b]));
        let facet = around.layout.mesh.facet_map(surface.cell as usize, surface.side.into());
        let outward = facet.frame_at(facet.locate(self.x)).normal();
        let normal = point::scale(outward, if self.is_side_a(around, surface) { 1.0 } else { -1.0 });
        let in_cell = dot(self.flux(around, field, self.gradient(around, field)), normal.map(Dual::from));
        // The jump tells the flux where the resistance is large, and the gradient where it is small.
        let compliance = surface.opposite.as_ref()?.compliances[field.index()];
        let flux = (a - ratio * b - jump + in_cell * compliance) / (resistance + compliance);
        Some((resistance * flux + (ratio - 1.0) * b + jump) * flux)
    }
}

fn at_node(around: &Surroundings, field: Field, node: usize) -> Option<Dual> {
    let Some(ghost) = node.checked_sub(around.layout.mesh.points.len()) else {
        let rate = around.tangent.and_then(|tangent| tangent.direction.own(field)).map_or(0.0, |rates| rates[node]);
        return Some(dual(around.inputs.own(field)?[node], rate));
    };
    at_opposite_node(around, field, around.layout.ghosts[ghost].origin?)
}

fn at_opposite_node(around: &Surroundings, field: Field, label: Label) -> Option<Dual> {
    let place = around.layout.piece.opposite_nodes.binary_search(&label).ok()?;
    let value = around.inputs.opposite(field)?.get(place).filter(|value| !value.is_nan())?;
    let rates = around.tangent.and_then(|tangent| tangent.direction.opposite(field));
    Some(dual(*value, rates.map_or(0.0, |rates| rates[place])))
}
