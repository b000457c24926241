//! Stores the peak of a capacity, as of a latent heat, at the nodes. Each node then melts by itself, and Newton's method
//! finds the front. At quadrature points, which outnumber the unknowns, it does not.

use super::DiffusionForm;
use crate::expr::Antiderivative;
use crate::fault::Result;
use crate::linalg::Lanes;
use crate::mesh::{CellBatch, CellMap, Frames, MAX_NODES, quadrature};
use crate::physics::batch_balance::look_up;
use crate::physics::coefficients::integral_between;
use crate::physics::{Sign, State, Term, Terms, packed};

impl DiffusionForm<'_> {
    /// The nodes share a cell's volume as the diagonal of its mass matrix does, which is positive for every element.
    pub(super) fn add_latent_term(&self, nodes: &[u32], map: &CellMap, state: &State, term: &mut Term) -> Result<()> {
        let (layout, [new, old], count) = (&self.layout, state.time_level.weights, nodes.len());
        let (Some(sensible), Some(capacity), Some([last, before])) =
            (self.coefficients.sensible_capacity, &self.coefficients.equation.capacity, state.past)
        else {
            return Ok(());
        };
        let (mut shares, mut volume) = ([0.0; MAX_NODES], 0.0);
        for at in quadrature::rule(map.shape, layout.full_degree(map.form())) {
            let weight = layout.space.weight(map, at, &map.frame(at));
            shares[..count]
                .iter_mut()
                .zip(&at.basis(layout.element).values)
                .for_each(|(it, value)| *it += weight * value * value);
            volume += weight;
        }
        let unit = volume / shares.iter().sum::<f64>();
        for (i, node) in nodes.iter().map(|&node| node as usize).enumerate() {
            let (u, weight) = (state.values[node], unit * shares[i]);
            let point = layout.evaluator(state.time_level).at(layout.mesh.points[node], u);
            let peak = point.read("capacity", capacity, Sign::NotNegative)?.value - sensible;
            let change =
                |from: f64, to: f64| integral_between(&capacity.value, &point, from, to) - sensible * (to - from);
            term.matrix[i * count + i] += weight * new * peak;
            term.leak[i] += weight * new * peak;
            term.load[i] +=
                weight * (new * (peak * u - change(last[node], u)) + old * change(before[node], last[node]));
        }
        Ok(())
    }

    /// `add_latent_term` in each lane. The `terms` have the nodal values of all three time levels.
    #[inline(always)]
    pub(super) fn add_latent_terms(
        &self,
        batch: &CellBatch,
        state: &State,
        terms: &mut Terms,
        enthalpy: &Antiderivative,
    ) -> Option<()> {
        let (layout, [new, old], sensible) =
            (&self.layout, state.time_level.weights, self.coefficients.sensible_capacity?);
        let (rule, law) =
            (quadrature::rule(batch.form.shape, layout.full_degree(batch.form)), self.enthalpy.as_ref()?.law);
        let (mut shares, mut volume, mut room) = (vec![Lanes::ZERO; terms.size()], Lanes::ZERO, Frames::default());
        for at in rule {
            let weight = batch.weights(layout.space, at, batch.frames(at, &mut room));
            shares
                .iter_mut()
                .zip(&at.basis(layout.element).values)
                .for_each(|(it, value)| *it += weight * (value * value));
            volume += weight;
        }
        let unit = volume / shares.iter().fold(Lanes::ZERO, |sum, &share| sum + share);
        let latent = |u: Lanes| Some(look_up(enthalpy, u)? - u * sensible);
        for (i, share) in shares.into_iter().enumerate() {
            let (u, last, weight) = (terms.field[i], latent(terms.past[0][i])?, unit * share);
            let peak = layout.throughout(state, batch, &rule[0], u).read(law, Sign::NotNegative)? - sensible;
            if terms.wants_matrix {
                terms.matrix[packed(i, i)] += weight * peak * new;
            }
            terms.leak[i] += weight * peak * new;
            terms.load[i] +=
                weight * ((peak * u - (latent(u)? - last)) * new + (last - latent(terms.past[1][i])?) * old);
        }
        Some(())
    }
}
