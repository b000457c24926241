//! The boundary and interface integrals of the scalar weak form.

use rustc_hash::FxHashSet;

use super::DiffusionForm;
use crate::expr::{Expr, Variable};
use crate::fault::Result;
use crate::mesh::contact::Region;
use crate::mesh::{MAX_FACET_NODES, Order, quadrature};
use crate::model::{FluxLaw, Law};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, State, Term, Trace};
use crate::protocol::Role;
use crate::protocol::Surface;
use crate::space::{Layout, interpolate};

/// The boundaries on which the coefficients of the field's law are the same at all points.
pub(super) fn uniform_boundaries(layout: &Layout) -> FxHashSet<usize> {
    let is_uniform = |law: &Law| {
        let varies = |expr: &Expr| expr.uses_any(&Variable::POSITION) || expr.uses_any(&Variable::SOLUTION);
        law.expressions().all(|(expr, _)| !(varies(expr) || expr.has_inputs()))
            && !matches!(law, Law::Flux(flux) if flux.inflow.is_some())
    };
    let all = layout.model.boundaries_on(layout.piece.subdomain());
    all.filter(|(_, boundary)| boundary.laws.get(&layout.field).is_some_and(is_uniform)).map(|it| it.0).collect()
}

impl DiffusionForm<'_> {
    /// The term of one surface. Its first nodes are the piece's own; it may have no nodes.
    pub(super) fn surface_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let surface = &self.layout.surfaces[index];
        term.reset(&[], &[]);
        match surface.role {
            _ if surface.is_penalised() => self.nitsche_term(index, state, term),
            Role::Boundary { index: boundary, .. } => {
                match self.layout.model.boundaries[boundary].laws.get(&self.layout.field) {
                    Some(Law::Flux(law)) => self.flux_term(index, boundary, law, state, term),
                    _ => Ok(()),
                }
            }
            Role::Interface { .. } => Ok(()),
        }
    }

    pub(super) fn is_fixed_on(&self, surface: &Surface) -> bool {
        let Role::Boundary { index, .. } = surface.role else { return self.is_uniform_along(surface) };
        let is_fixed = |law: &Law| {
            matches!(law, Law::Flux(flux) if flux.radiation.is_none() && flux.inflow.is_none())
                && law.expressions().all(|(expr, _)| {
                    !(expr.has_inputs() || expr.uses(Variable::T) || expr.uses_any(&Variable::SOLUTION))
                })
        };
        !surface.is_penalised()
            && !self.layout.model.boundaries[index].exchanges()
            && self.layout.model.boundaries[index].laws.get(&self.layout.field).is_some_and(is_fixed)
    }

    fn flux_term(&self, index: usize, boundary: usize, law: &FluxLaw, state: &State, term: &mut Term) -> Result<()> {
        let surface = &self.layout.surfaces[index];
        let (layout, nodes) = (&self.layout, self.layout.facet_nodes(surface));
        term.reset(&nodes, &[]);
        let measure = law.total_influx.as_ref().map(|_| layout.conditions().measures[&boundary]);
        let (evaluator, iterate) = (layout.evaluator_at(state, Locus::Face(surface)), self.iterate(state));
        let at_point = |values: &[f64]| Dual::variable(iterate.map_or(0.0, |u| interpolate(u, &nodes, values)), 0);
        let mut add = |values: &[f64], u: Dual, outflow: Dual, weight: f64| {
            let outflow = (outflow - term.note_gain(-outflow.slopes[0], state)) * weight;
            match term.is_residual && iterate.is_some() {
                true => term.add_exchange(values, values, 0.0, -outflow.value),
                false => term.add_exchange(values, values, outflow.slopes[0], -outflow.intercept([u.value, 0.0, 0.0])),
            }
        };
        if matches!(surface.region, Region::Whole) && self.uniform_boundaries.contains(&boundary) {
            let (cell, space) = (surface.cell as usize, layout.space);
            let facet = layout.mesh.facet_map(cell, surface.side.into());
            let form = if layout.element > Order::First { facet.form() } else { layout.mesh.form(cell) };
            let rule = quadrature::rule(facet.shape, layout.full_degree(form) + 2 * usize::from(!facet.is_affine()));
            let exchange = self.coefficients.exchange(law, measure, &evaluator.at(facet.position(&rule[0]), 0.0))?;
            for at in rule {
                let values = &at.basis(layout.element).values[..nodes.len()];
                let around = if space.is_axisymmetric { space.circumference(facet.position(at)) } else { 1.0 };
                let u = at_point(values);
                add(values, u, exchange.outflow(u), at.weight * facet.frame(at).measure * around);
            }
            return Ok(());
        }
        let ((_, facet, points), mut values) =
            (self.surface_rules.of(layout, index, state.time_level), [0.0; MAX_FACET_NODES]);
        for at in points {
            facet.shape.each_basis_function(layout.element, at.xi, |i, value, _| values[i] = value);
            let values = &values[..nodes.len()];
            let point = evaluator.at(at.at, at_point(values));
            let inflow = law.inflow.as_ref().map(|it| self.inflow(it, &point, at.normal)).transpose()?;
            add(
                values,
                point.u,
                self.coefficients.outflow(law, measure, &point)? + inflow.unwrap_or_default(),
                at.weight,
            );
        }
        Ok(())
    }

    /// The values of `u` on the own side and the other side, as the first two variables of a `Dual`.
    pub(super) fn sides(&self, trace: &Trace, nodes: &[u32], state: &State) -> [Dual; 2] {
        let side = |range: std::ops::Range<usize>| {
            self.iterate(state).map_or(0.0, |u| interpolate(u, &nodes[range.clone()], &trace.jumps[range]))
        };
        [Dual::variable(side(0..trace.own), 0), Dual::variable(-side(trace.own..nodes.len()), 1)]
    }
}
