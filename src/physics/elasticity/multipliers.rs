//! The joints and supports of a stand-in. Its cells do not have the solver's stresses, so mortar multipliers take the
//! place of the traction in Nitsche's terms.

use itertools::{Itertools, izip};

use super::ElasticityForm;
use super::nitsche::{directions, joint_normal, supported};
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::point::{self, Point};
use crate::physics::{MaterialPoint, State, Term, Trace};
use crate::protocol::Role;

impl ElasticityForm<'_> {
    /// Adds `(c [u] - multiplier) · [v]` in the tied directions, at one point of the surface with this `index`. A `load`
    /// in such a direction is borne by the support.
    pub(super) fn tie_by_multipliers(
        &self,
        index: usize,
        (at, trace): (&FacetPoint, &Trace),
        (point, load): (&MaterialPoint, Point),
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let (layout, surface, penalty) = (&self.layout, &self.layout.surfaces[index], self.penalties[index]);
        let (dim, count) = (layout.space.dim, term.dofs.len());
        let held = match surface.role {
            Role::Boundary { index, .. } => {
                let support = layout.model.boundaries[index].support.as_ref().expect("it claims this field");
                supported(support, surface, at.normal, &point.evaluator.at(at.at, 0.0))?
            }
            Role::Interface { .. } => [0.0; 3],
        };
        let locals = layout.mesh.shapes[surface.cell as usize].sides()[usize::from(surface.side)].nodes(layout.element);
        let mut pull = point::sub(point::scale(held, penalty), load);
        for (pull, multipliers) in izip!(&mut pull, state.multipliers.iter().skip(index * dim).take(dim)) {
            *pull +=
                izip!(multipliers, locals).map(|(multiplier, &local)| multiplier * trace.jumps[local]).sum::<f64>();
        }
        for direction in directions(layout, surface, joint_normal(layout.model, surface, at.normal)) {
            let jumps = (0..count).map(|dof| direction[dof % dim] * trace.jumps[dof / dim]).collect_vec();
            term.add(count, |i, j| at.weight * penalty * jumps[i] * jumps[j]);
            izip!(&mut term.load, &jumps)
                .for_each(|(sum, jump)| *sum += at.weight * point::dot(pull, direction) * jump);
        }
        Ok(())
    }
}
