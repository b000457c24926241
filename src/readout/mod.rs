//! What is read off the solved fields of a piece: probes, flows, errors and the values for the result.

mod carried;
mod contact;
mod deformation;
mod extremes;
mod flow_totals;
mod flows;
mod forces;
mod integrals;
mod junction;
mod nodal;
mod peaks;
mod readings;
mod scales;
mod spread;
mod straddle;
mod surplus;
mod tables;

pub use carried::inflow;
pub use deformation::Distortion;
pub use flow_totals::{Account, FlowTotals};
pub use flows::flows;
pub use forces::{ForceTotals, Wrench, forces};
pub use junction::Junction;
pub use nodal::Nodal;
pub use readings::{ErrorNorms, Reading};
pub use scales::Spread;
pub use spread::{integral, range};
pub use straddle::ProbeJump;
pub use surplus::{Indicator, indicators};
pub use tables::Excursions;

use crate::expr::{Expr, Interval, Values, Variable};
use crate::fault::Result;
use crate::local::LocalSystem;
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellMap, Order, Point, point};
use crate::model::Elasticity;
use crate::physics::conductivity::{Conductivity, Tensor, times};
use crate::physics::elasticity::{Material, hoop_strain, von_mises};
use crate::physics::inputs::Locus;
use crate::physics::{MaterialPoint, State};
use crate::protocol::{Surface, TimeLevel};
use crate::space::{Layout, gradient, interpolate};

/// A scalar field and the displacement of one piece at one time level. At least one of the two is present.
pub struct Fields<'a> {
    heat: Option<(&'a LocalSystem<'a>, Conductivity<'a>)>,
    elastic: Option<&'a LocalSystem<'a>>,
    layout: &'a Layout<'a>,
    state: State<'a>,
    time_level: TimeLevel,
}

/// An expression of the fields, with what it needs computed.
#[derive(Clone, Copy)]
struct Quantity<'e> {
    expr: &'e Expr,
    needs_position: bool,
    needs_flux: bool,
    needs_displacement: bool,
    needs_stress: bool,
    /// Whether an overshoot of the field beyond its bounds is cut off. An integral keeps it, and so keeps the energy.
    /// Nor does an integral smooth the pressure of a contact.
    is_bounded: bool,
}

impl<'e> Quantity<'e> {
    fn new(expr: &'e Expr) -> Self {
        Self {
            expr,
            needs_position: expr.uses_any(&Variable::POSITION) || expr.has_inputs(),
            needs_flux: expr.uses_any(&Variable::FLUX),
            needs_displacement: expr.uses_any(&Variable::DISPLACEMENT),
            needs_stress: expr.uses_any(&Variable::STRESS),
            is_bounded: true,
        }
    }

    /// Whether a quantity of the position, the time and the scalar field is at any time the same straight line in the field.
    fn is_affine(self) -> bool {
        !self.needs_position && self.expr.is_affine_in(&[Variable::U])
    }
}

/// A point just inside the cell, where a coefficient that is undefined on the side, such as 0 / 0, shows its limit.
fn just_inside(map: &CellMap, at: &QuadraturePoint) -> QuadraturePoint {
    QuadraturePoint::new(map.shape, point::between(at.xi, map.shape.centre(), 1e-6), 0.0)
}

impl<'a> Fields<'a> {
    pub fn new(heat: Option<&'a LocalSystem<'a>>, elastic: Option<&'a LocalSystem<'a>>, time_level: TimeLevel) -> Self {
        let first = heat.or(elastic).expect("there is a field");
        let layout = first.layout();
        let conductivity = layout.equation.map(|equation| Conductivity::new(&equation.diffusion, layout.space.dim));
        Self { heat: heat.zip(conductivity), elastic, layout, state: first.state(time_level), time_level }
    }

    pub fn layout(&self) -> &Layout<'a> {
        self.layout
    }

    fn bounds(&self) -> Interval {
        self.layout.bounds()
    }

    /// The scalar field at a point. Like the flux, displacement and stress, it is NaN if the piece lacks the field.
    #[inline(always)]
    fn value(&self, cell: usize, at: &QuadraturePoint) -> f64 {
        let weights = &at.basis(self.layout.element).values;
        self.heat
            .as_ref()
            .map_or(f64::NAN, |(heat, _)| interpolate(&heat.values, self.layout.cell_nodes(cell), weights))
    }

    fn point<'s>(&'s self, cell: usize, map: &CellMap, at: &'s QuadraturePoint) -> MaterialPoint<'s> {
        self.layout.evaluator_at(&self.state, Locus::Cell(cell, Some(at))).beside(
            map.position(at),
            map.middle(),
            self.value(cell, at),
        )
    }

    #[inline(always)]
    fn slope(&self, field: impl Fn(u32) -> f64, cell: usize, map: &CellMap, at: &QuadraturePoint) -> Point {
        map.frame(at).gradient(gradient(field, self.layout.cell_nodes(cell), &at.basis(self.layout.element).gradients))
    }

    #[inline(always)]
    fn flux(&self, cell: usize, map: &CellMap, at: &QuadraturePoint) -> Point {
        let Some((heat, conductivity)) = &self.heat else { return [f64::NAN; 3] };
        let varying = || {
            let tensor = |at: &QuadraturePoint| conductivity.unchecked(&self.point(cell, map, at))[0];
            let is_finite = |k: &Tensor| k.as_flattened().iter().all(|entry| entry.is_finite());
            Some(tensor(at)).filter(is_finite).unwrap_or_else(|| tensor(&just_inside(map, at)))
        };
        let k = conductivity.constant.unwrap_or_else(varying);
        times(&k, self.slope(|node| -heat.values[node as usize], cell, map, at))
    }

    fn displacement(&self, cell: usize, at: &QuadraturePoint) -> Point {
        let (Some(elastic), dim) = (self.elastic, self.layout.space.dim) else { return [f64::NAN; 3] };
        let nodes = self.layout.cell_nodes(cell).iter().zip(&at.basis(self.layout.element).values);
        let component = |axis: usize| {
            nodes.clone().map(|(&node, weight)| weight * elastic.values[node as usize * dim + axis]).sum()
        };
        std::array::from_fn(|axis| if axis < dim { component(axis) } else { 0.0 })
    }

    /// The displacement gradient, with a row for each component.
    fn displacement_gradients(&self, cell: usize, map: &CellMap, at: &QuadraturePoint) -> Tensor {
        let (values, dim) = (&self.elastic.expect("the piece is elastic").values, self.layout.space.dim);
        let of_component = |axis: usize| self.slope(|node| values[node as usize * dim + axis], cell, map, at);
        std::array::from_fn(|axis| if axis < dim { of_component(axis) } else { [0.0; 3] })
    }

    fn material(&self, elasticity: &Elasticity, cell: usize, map: &CellMap, at: &QuadraturePoint) -> Result<Material> {
        let read = |at: &QuadraturePoint| Material::at(elasticity, &self.point(cell, map, at));
        read(at).or_else(|fault| read(&just_inside(map, at)).map_err(|_| fault))
    }

    /// The stress, as xx, yy, zz, xy, yz, xz.
    fn stress(&self, cell: usize, map: &CellMap, at: &QuadraturePoint) -> [f64; 6] {
        // A cell of constant strain can follow only the mean of its thermal strain.
        let is_constant = self.layout.element == Order::First && map.shape.is_simplex();
        let middle = if is_constant { &quadrature::rule(map.shape, 0)[0] } else { at };
        let material = |elasticity| self.material(elasticity, cell, map, middle).ok();
        let Some(material) = self.elastic.and(self.layout.subdomain.elasticity.as_ref()).and_then(material) else {
            return [f64::NAN; 6];
        };
        let (space, gradients) = (self.layout.space, self.displacement_gradients(cell, map, at));
        let hoop =
            hoop_strain(space, map.position(at), map.middle()[0], self.displacement(cell, at)[0], gradients[0][0]);
        let [[xx, xy, xz], [_, yy, yz], [_, _, zz]] = material.stress(&gradients, hoop);
        [xx, yy, zz, xy, yz, xz]
    }

    #[inline(always)]
    fn evaluate(
        &self,
        quantity: Quantity,
        cell: usize,
        map: &CellMap,
        at: &QuadraturePoint,
        on: Option<&Surface>,
    ) -> f64 {
        let position = if quantity.needs_position { map.position(at) } else { [0.0; 3] };
        let mut values = Values::at(position).when(self.time_level.time, self.time_level.inside);
        let u = self.value(cell, at);
        values.set(Variable::U, if quantity.is_bounded { self.bounds().nearest(u) } else { u });
        let mut set = |variables: &[Variable], numbers: &[f64]| {
            variables.iter().zip(numbers).for_each(|(&variable, &number)| values.set(variable, number))
        };
        if quantity.needs_flux {
            set(&Variable::FLUX, &self.flux(cell, map, at));
        }
        if quantity.needs_displacement {
            set(&Variable::DISPLACEMENT, &self.displacement(cell, at));
        }
        if quantity.needs_stress {
            let stress = self.stress(cell, map, at);
            set(&Variable::STRESS, &stress);
            set(&[Variable::VonMises], &[von_mises(stress)]);
        }
        if !quantity.expr.has_inputs() {
            return quantity.expr.eval(&values);
        }
        let read = |at: &QuadraturePoint| {
            let is_exact = !quantity.is_bounded && quantity.expr.reads_contact_pressure();
            let locus = on.map_or(Locus::Cell(cell, Some(at)), if is_exact { Locus::Interface } else { Locus::Face });
            let evaluator = self.layout.evaluator_at(&self.state, locus);
            evaluator.beside(map.position(at), map.middle(), 0.0).with_inputs(quantity.expr, values).value
        };
        Some(read(at)).filter(|value| value.is_finite()).unwrap_or_else(|| read(&just_inside(map, at)))
    }
}
