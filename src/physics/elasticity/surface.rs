//! The terms of the surfaces: loads, joints, and supports that constrain no nodes.

use super::ElasticityForm;
use super::nitsche::TiedPoint;
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::physics::{MaterialPoint, Sign, State, Term, Trace};
use crate::protocol::{Role, Surface};

impl ElasticityForm<'_> {
    #[inline(always)]
    pub(super) fn surface_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        if !surface.is_penalised() && !matches!(surface.role, Role::Boundary { is_loaded: true, .. }) {
            term.reset(&[], &[]);
            return Ok(());
        }
        let ((map, _, points), cell, dim) =
            (self.surface_rules.of(layout, index, state.time_level), surface.cell as usize, layout.space.dim);
        term.reset(layout.cell_nodes(cell), &layout.partners[index]);
        let (tie, closed) = ((surface, self.penalties[index], term.dofs.len() / dim), state.drive.closed.get(index));
        let mut trace = Trace::blank();
        for (number, at) in points.iter().enumerate() {
            trace.move_to(&map, layout.element, surface, at);
            let point = self.point(cell, &map, at.at, &trace.jumps, state);
            let load = self.surface_load(surface, at, &point)?;
            (0..trace.own * dim).for_each(|dof| term.load[dof] += at.weight * load[dof % dim] * trace.jumps[dof / dim]);
            if surface.is_penalised() && layout.surrogate().is_some() {
                self.tie_by_multipliers(index, (at, &trace), (&point, load), state, term)?;
            } else if surface.is_penalised() {
                let tied = TiedPoint::new(layout, tie, (at, &trace), &point)?;
                match closed.and_then(|closed| closed.get(number)) {
                    Some(false) => tied.add_open(term, at.weight),
                    _ => tied.add_to(term, at.weight, load),
                }
            }
        }
        Ok(())
    }

    /// The load per unit area. It is read on the surface itself, not just inside the cell, so that data may jump along
    /// a neighbouring side.
    pub(super) fn surface_load(&self, surface: &Surface, at: &FacetPoint, point: &MaterialPoint) -> Result<Point> {
        let Role::Boundary { index, is_loaded: true, .. } = surface.role else { return Ok([0.0; 3]) };
        let support = self.layout.model.boundaries[index].support.as_ref().expect("it claims this field");
        let (point, mut load) = (point.evaluator.at(at.at, point.u), [0.0; 3]);
        if let Some(traction) = &support.traction {
            load = point.read_vector("traction", traction)?.map(|component| component.value);
        }
        if let Some(force) = &support.force {
            let measure = self.layout.conditions().measures[&index];
            load = point::add(load, point.read_vector("force", force)?.map(|component| component.value / measure));
        }
        if let Some(pressure) = &support.pressure {
            load = point::sub(load, point::scale(at.normal, point.read("pressure", pressure, Sign::Any)?.value));
        }
        Ok(load)
    }
}
