//! The heat that a surface loses to a coolant, and by radiation to all that it sees.

use super::DiffusionForm;
use crate::fault::Result;
use crate::model::{Field, Law};
use crate::physics::inputs::Locus;
use crate::physics::radiation::{black_body, emissivity};
use crate::physics::{Dual, Sign, State, Term};
use crate::space::interpolate;

impl DiffusionForm<'_> {
    /// Adds to the term of a surface's own law, which has the facet's nodes unless the surface is held.
    pub(super) fn add_exchange_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        let Some(boundary) = layout.boundary_of(surface).filter(|it| it.exchanges() && layout.field == Field::U) else {
            return Ok(());
        };
        let Some(incidence) = state.inputs.and_then(|inputs| inputs.incidence.as_ref()) else { return Ok(()) };
        incidence.fault.clone().map_or(Ok(()), Err)?;
        if matches!(boundary.laws[&layout.field], Law::Value(_)) {
            return Ok(());
        }
        let moved = state.tangent.and_then(|it| Some((it.direction.incidence.as_deref()?, it.step)));
        let (evaluator, nodes) = (layout.evaluator_at(state, Locus::Face(surface)), layout.facet_nodes(surface));
        let first = incidence.patches.partition_point(|patch| patch.surface < index);
        for (patch, number) in incidence.patches[first..].iter().take_while(|it| it.surface == index).zip(first..) {
            for ((at, _), place) in patch.points.iter().zip(patch.first_point..) {
                let values = &layout.facet_basis(surface, at.xi)[..nodes.len()];
                let point = evaluator.at(at.at, Dual::variable(interpolate(state.values, &nodes, values), 0));
                let mut outflow = Dual::default();
                if let Some(wall) = &boundary.wall {
                    let [coolant, film] = [0, 1].map(|i| {
                        incidence.coolant[place][i] + moved.map_or(0.0, |(rate, step)| step * rate.coolant[place][i])
                    });
                    let stated = wall.convection.as_ref().map(|it| point.read("convection", it, Sign::NotNegative));
                    outflow = outflow + stated.transpose()?.unwrap_or(film.into()) * (point.u - coolant);
                }
                if let Some(emission) = &boundary.emission {
                    let arriving = incidence.irradiation[number]
                        + moved.map_or(0.0, |(rate, step)| step * rate.irradiation[number]);
                    outflow = outflow + emissivity(emission, &point)? * (black_body(layout.model, point.u) - arriving);
                }
                let outflow = outflow * at.weight;
                match term.is_residual {
                    true => term.add_exchange(values, values, 0.0, -outflow.value),
                    false => term.add_exchange(
                        values,
                        values,
                        outflow.slopes[0],
                        -outflow.intercept([point.u.value, 0.0, 0.0]),
                    ),
                }
            }
        }
        Ok(())
    }
}
