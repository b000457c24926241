//! What a fluid's discrete velocity needs in order to conserve the field that it carries.
//!
//! That velocity is free of divergence only when tested with the pressure's element. So `capacity div(v) (u - I u)` is
//! added, where `I` interpolates in that element. It leaves a uniform field alone, whatever the zero of its scale, and
//! makes the sum of the convective terms equal to what crosses the skin. Where Nitsche's method holds the velocity, its
//! jump counts as a divergence.

use super::DiffusionForm;
use crate::expr::Expr;
use crate::fault::Result;
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{MAX_NODES, Point, point};
use crate::model::{FluidLaw, Placed};
use crate::physics::flow::{Condition, FlowSurface, classify};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, MaterialPoint, Sign, State, Term};
use crate::protocol::{Role, Surface};
use crate::space::{Layout, interpolate};

/// The surfaces on which Nitsche's method holds the fluid's velocity to that of a wall or of another part.
pub(super) fn weak_surfaces(layout: &Layout) -> Vec<Surface> {
    let Some(fluid) = layout.subdomain.fluid.as_ref().filter(|_| layout.subdomain.carries(layout.field)) else {
        return Vec::new();
    };
    let main = Layout::new(layout.model, &layout.piece, fluid.fields.main());
    let is_closed = |it: &FlowSurface| match it.boundary.and_then(|it| layout.model.boundaries[it].fluid.as_ref()) {
        Some(law) => matches!(law, FluidLaw::Slip) || law.is_wall_at_rest(),
        None => true,
    };
    let weak = classify(&main).into_iter().filter(|it| it.condition != Condition::Held);
    weak.filter(is_closed).map(|it| it.surface).collect()
}

impl DiffusionForm<'_> {
    /// The divergence of the fluid's velocity in a cell, given the basis with its gradients in space.
    #[inline]
    pub(super) fn divergence(
        &self,
        state: &State,
        nodes: &[u32],
        (values, gradients): (&[f64], &[Point; MAX_NODES]),
        x: Point,
    ) -> f64 {
        let (Some(fluid), Some(inputs)) = (&self.layout.subdomain.fluid, state.inputs) else { return 0.0 };
        let of_axis = |axis: usize| {
            let hoop = if axis == 0 && self.layout.space.is_axisymmetric { x[0].recip() } else { 0.0 };
            let speeds = inputs.own(fluid.fields.velocity[axis]).unwrap_or_default();
            let shares = nodes.iter().enumerate().take(speeds.len());
            shares.map(|(i, &node)| speeds[node as usize] * (gradients[i][axis] + hoop * values[i])).sum::<f64>()
        };
        (0..self.layout.space.dim).map(of_axis).sum()
    }

    /// Adds `rate (u - I u) v` at a point, whose weight `rate` includes.
    #[inline]
    pub(super) fn add_surplus_term(&self, at: &QuadraturePoint, rate: f64, state: &State, term: &mut Term) {
        let surplus = at.surplus(self.layout.element);
        term.add_transport(rate, &at.basis(self.layout.element).values, surplus, state.values);
        (0..surplus.len()).for_each(|j| term.outflow[j] += rate * surplus[j]);
    }

    pub(super) fn weak_surface_term(&self, surface: &Surface, state: &State, term: &mut Term) -> Result<()> {
        let (layout, cell) = (&self.layout, surface.cell as usize);
        let (equation, nodes, (map, _, points)) =
            (self.coefficients.equation, layout.cell_nodes(cell), layout.quadrature(surface));
        let (Some(velocity), Some(capacity)) = (&equation.velocity, &equation.capacity) else {
            unreachable!("the field is carried")
        };
        term.reset(nodes, &[]);
        for at in points {
            let inside = QuadraturePoint::new(map.shape, map.shape.side_to_cell(surface.side.into(), at.xi), 0.0);
            let u = interpolate(state.values, nodes, &inside.basis(layout.element).values);
            let [near, far] = [Locus::Cell(cell, Some(&inside)), Locus::Opposite(surface)]
                .map(|it| layout.evaluator_at(state, it).at(at.at, u));
            let outward = |point: &MaterialPoint| {
                Ok(point::dot(point.read_vector("velocity", velocity)?.map(|it| it.value), at.normal))
            };
            let beyond: Result<f64> =
                if matches!(surface.role, Role::Interface { .. }) { outward(&far) } else { Ok(0.0) };
            let jump = outward(&near)? - beyond?;
            self.add_surplus_term(&inside, -at.weight * jump * near.unchecked(&capacity.value).value, state, term);
        }
        Ok(())
    }

    /// The outward flux that makes a fluid which enters bring the `inflow` value, as in Danckwerts's condition.
    pub(super) fn inflow(&self, inflow: &Placed<Expr>, point: &MaterialPoint, normal: Point) -> Result<Dual> {
        let entering = -point::dot(point.carriage().map(|it| it.value), normal);
        Ok((point.u - point.read("ambient", inflow, Sign::Any)?) * entering.max(0.0))
    }
}
