//! What a flow carries across an interface at which `u` may jump.
//!
//! The law of the interface gives the diffusive flux on the upstream side. The downstream side receives that flux and
//! the convected quantity, so that their sum is the same on both sides.

use super::DiffusionForm;
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::{CellMap, point};
use crate::model::ScalarEquation;
use crate::physics::coefficients::mean_capacity;
use crate::physics::inputs::Locus;
use crate::physics::{Dual, MAX_TERM_NODES, MaterialPoint, State, Term, Trace};
use crate::protocol::Surface;

/// Capacity times the normal velocity, at one point of an interface.
#[derive(Clone, Copy, Default)]
pub(super) struct Crossing {
    /// The flow that leaves one side and also enters the other. It is positive out of the own side.
    pub through: Dual,
    /// The flow that enters a side without leaving the other. It convects nothing in.
    pub unmatched: Dual,
}

impl<'m> DiffusionForm<'m> {
    /// The equation on the other side of a coupled surface, if a flow may cross that surface.
    pub(super) fn flowing_neighbour(&self, surface: &Surface) -> Option<&'m ScalarEquation> {
        let theirs = self.layout.model.subdomains[surface.coupling().and(surface.neighbour())?]
            .equations
            .get(&self.layout.field)?;
        let is_carried = self.layout.model.subdomains[surface.neighbour()?].carries(self.layout.field);
        // A fluid meets any other part as a wall.
        let flows = (self.coefficients.equation.velocity.is_some() || theirs.velocity.is_some())
            && is_carried == self.is_carried;
        (flows && !self.walls.contains(&(surface.cell, surface.side))).then_some(theirs)
    }

    pub(super) fn crossing(
        &self,
        surface: &Surface,
        (cell, at): (&CellMap, &FacetPoint),
        [own, other]: [Dual; 2],
        state: &State,
    ) -> Result<Crossing> {
        let Some(theirs) = self.flowing_neighbour(surface) else { return Ok(Crossing::default()) };
        let [near, far] =
            [Locus::Face(surface), Locus::Opposite(surface)].map(|it| self.layout.evaluator_at(state, it));
        let zero = Dual::default();
        let outward = |equation: &ScalarEquation, point: MaterialPoint, across: Dual| -> Result<Dual> {
            let (Some(velocity), Some(capacity)) = (&equation.velocity, &equation.capacity) else { return Ok(zero) };
            let speeds = point.read_vector("velocity", velocity)?;
            let speed = (0..3).fold(zero, |sum, axis| sum + speeds[axis] * at.normal[axis]);
            Ok(speed * mean_capacity(&capacity.value, &point, across).max(zero))
        };
        let beyond = point::sub(at.at, point::sub(cell.middle(), at.at));
        let here = outward(self.coefficients.equation, near.beside(at.at, cell.middle(), own), other)?;
        let there = outward(theirs, far.beside(at.at, beyond, other), own)?;
        // Between two parts of a fluid, the other side's velocity is the one that conserves the volume.
        let here = if self.is_carried { there } else { here };
        let through = here.min(there).max(zero) + here.max(there).min(zero);
        Ok(Crossing { through, unmatched: (-here).max(zero) + there.max(zero) - through.abs() })
    }

    /// The upwind term of a surface: the flow brings the upstream side's value to the downstream side.
    pub(super) fn upwind_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        term.reset(&[], &[]);
        if self.coefficients.equation.velocity.is_none() || self.flowing_neighbour(surface).is_none() {
            return Ok(());
        }
        let ((cell, facet), across) = (layout.maps(surface), &surface.coupling().expect("a flow crosses it").map);
        // The quadrature rule must be as exact as the cells' rules are for the quantity that they convect here.
        let points =
            surface.region.quadrature_against(layout.space, &facet, across, layout.full_degree(cell.form()) + 2);
        term.reset(layout.cell_nodes(surface.cell as usize), &layout.partners[index]);
        let count = term.dofs.len();
        for at in points {
            let trace = Trace::new(&cell, layout.element, surface, &at);
            let [own, other] = self.sides(&trace, &term.dofs, state);
            let through = self.crossing(surface, (&cell, &at), [own, other], state)?.through;
            let (carried, is_own_downstream) = (through.abs() * (own - other) * at.weight, through.value < 0.0);
            // The jumps are own less other, so that each side's test function comes with the right sign.
            let tests: [f64; MAX_TERM_NODES] =
                std::array::from_fn(|i| if (i < trace.own) == is_own_downstream { trace.jumps[i] } else { 0.0 });
            let slope = |j: usize| {
                if j < trace.own { carried.slopes[0] * trace.jumps[j] } else { -carried.slopes[1] * trace.jumps[j] }
            };
            term.add(count, |i, j| tests[i] * slope(j));
            for (i, test) in tests[..count].iter().enumerate() {
                term.leak[i] += test * (carried.slopes[0] + carried.slopes[1]);
                term.load[i] -= test * carried.intercept([own.value, other.value, 0.0]);
                term.outflow[i] += if is_own_downstream { slope(i) } else { -slope(i) };
            }
        }
        Ok(())
    }
}
