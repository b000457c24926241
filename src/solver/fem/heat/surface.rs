//! What boundaries add to the equation, and what convection carries across non-matching interfaces.

use super::HeatEquation;
use crate::fault::Result;
use crate::mesh::point;
use crate::model::{FluxLaw, Heat, Law};
use crate::protocol::{Role, Surface};
use crate::solver::direct::{MAX_TERM_NODES, State, Term};
use crate::solver::dual::Dual;
use crate::solver::fem::{Trace, interpolate};
use crate::solver::scene::{Sign, Spot};

impl HeatEquation<'_> {
    /// Its first nodes are the piece's own; it may have none.
    pub(super) fn surface_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let surface = &self.layout.surfaces[index];
        term.reset(&[], &[]);
        match surface.role {
            _ if surface.is_penalised() => self.nitsche_term(index, state, term),
            Role::Boundary { index, .. } => match &self.layout.model.boundaries[index].law {
                Some(Law::Flux(law)) => self.flux_term(surface, law, state, term),
                _ => Ok(()),
            },
            Role::Interface { .. } => Ok(()),
        }
    }

    fn flux_term(&self, surface: &Surface, law: &FluxLaw, state: &State, term: &mut Term) -> Result<()> {
        let ((_, facet, points), nodes) = (self.layout.quadrature(surface), self.layout.facet_nodes(surface));
        term.reset(&nodes, &[]);
        let mut values = [0.0; 9];
        for at in points {
            facet.shape.each_basis_function(self.layout.element, at.xi, |i, value, _| values[i] = value);
            let values = &values[..nodes.len()];
            let u = self.iterate(state).map_or(0.0, |u| interpolate(u, &nodes, values));
            let outflow =
                self.physics.outflow(law, &self.layout.scene(state.moment).at(at.at, Dual::variable(u, 0)))?
                    * at.weight;
            term.add_exchange(values, values, outflow.slopes[0], -outflow.intercept([u, 0.0, 0.0]));
        }
        Ok(())
    }

    /// Where the flow enters either side, it brings the other side's value with it.
    pub(super) fn upwind_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        term.reset(&[], &[]);
        let (Role::Interface { neighbour, .. }, Some(_)) = (&surface.role, surface.coupling()) else { return Ok(()) };
        let theirs =
            layout.model.subdomains[*neighbour].heat.as_ref().expect("both sides of a coupling have the field");
        if self.physics.heat.velocity.is_none() && theirs.velocity.is_none() {
            return Ok(());
        }
        let ((cell, _, points), scene) = (layout.quadrature(surface), layout.scene(state.moment));
        term.reset(layout.cell_nodes(surface.cell as usize), &layout.partners[index]);
        let count = term.dofs.len();
        for at in points {
            let trace = Trace::new(&cell, layout.element, surface, &at);
            let [own, other] = self.sides(&trace, &term.dofs, state);
            let outward = |heat: &Heat, spot: Spot| -> Result<Dual> {
                let (Some(velocity), Some(capacity)) = (&heat.velocity, &heat.capacity) else {
                    return Ok(Dual::default());
                };
                let speeds = spot.read_vector("velocity", velocity)?;
                Ok((0..3).fold(Dual::default(), |sum, axis| sum + speeds[axis] * at.normal[axis])
                    * spot.read("capacity", capacity, Sign::NotNegative)?)
            };
            let beyond = point::sub(at.at, point::sub(cell.middle(), at.at));
            let entering = [
                -outward(self.physics.heat, scene.beside(at.at, cell.middle(), own))?,
                outward(theirs, scene.beside(at.at, beyond, other))?,
            ];
            // The jumps are own less other, so that each side's test function comes with the right sign.
            for (side, entering) in entering.into_iter().enumerate().filter(|(_, entering)| entering.value > 0.0) {
                let carried = entering * (own - other) * at.weight;
                let tests: [f64; MAX_TERM_NODES] =
                    std::array::from_fn(|i| if (i < trace.own) == (side == 0) { trace.jumps[i] } else { 0.0 });
                let slope = |j: usize| {
                    if j < trace.own { carried.slopes[0] * trace.jumps[j] } else { -carried.slopes[1] * trace.jumps[j] }
                };
                term.add(count, |i, j| tests[i] * slope(j));
                for (i, test) in tests[..count].iter().enumerate() {
                    term.leak[i] += test * (carried.slopes[0] + carried.slopes[1]);
                    term.load[i] -= test * carried.intercept([own.value, other.value, 0.0]);
                    term.outflow[i] += if side == 0 { slope(i) } else { -slope(i) };
                }
            }
        }
        Ok(())
    }

    /// The own value and the other side's, as the first two variables.
    pub(super) fn sides(&self, trace: &Trace, nodes: &[u32], state: &State) -> [Dual; 2] {
        let side = |range: std::ops::Range<usize>| {
            self.iterate(state).map_or(0.0, |u| interpolate(u, &nodes[range.clone()], &trace.jumps[range]))
        };
        [Dual::variable(side(0..trace.own), 0), Dual::variable(-side(trace.own..nodes.len()), 1)]
    }
}
