//! The boundary and interface integrals of the scalar weak form.

use super::DiffusionForm;
use crate::expr::Variable;
use crate::fault::Result;
use crate::mesh::MAX_FACET_NODES;
use crate::model::{FluxLaw, Law};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, State, Term, Trace};
use crate::protocol::Role;
use crate::protocol::Surface;
use crate::space::interpolate;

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
            matches!(law, Law::Flux(flux) if flux.radiation.is_none())
                && law.expressions().all(|(expr, _)| {
                    !(expr.has_inputs() || expr.uses(Variable::T) || expr.uses_any(&Variable::SOLUTION))
                })
        };
        !surface.is_penalised()
            && self.layout.model.boundaries[index].laws.get(&self.layout.field).is_some_and(is_fixed)
    }

    fn flux_term(&self, index: usize, boundary: usize, law: &FluxLaw, state: &State, term: &mut Term) -> Result<()> {
        let surface = &self.layout.surfaces[index];
        let (_, facet, points) = self.surface_rules.of(&self.layout, index, state.time_level);
        let nodes = self.layout.facet_nodes(surface);
        term.reset(&nodes, &[]);
        let measure = law.total_influx.as_ref().map(|_| self.layout.conditions().measures[&boundary]);
        let (evaluator, mut values) = (self.layout.evaluator_at(state, Locus::Face(surface)), [0.0; MAX_FACET_NODES]);
        for at in points {
            facet.shape.each_basis_function(self.layout.element, at.xi, |i, value, _| values[i] = value);
            let values = &values[..nodes.len()];
            let u = self.iterate(state).map_or(0.0, |u| interpolate(u, &nodes, values));
            let outflow = self.coefficients.outflow(law, measure, &evaluator.at(at.at, Dual::variable(u, 0)))?;
            let outflow = (outflow - term.note_gain(-outflow.slopes[0], state)) * at.weight;
            term.add_exchange(values, values, outflow.slopes[0], -outflow.intercept([u, 0.0, 0.0]));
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
