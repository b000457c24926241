//! `capacity du/dt + reaction u = source` at each node alone: the law of a field that does not diffuse.

use super::coefficients::Coefficients;
use super::inputs::Locus;
use super::{Dual, Properties, State, Term, WeakForm};
use crate::fault::Result;
use crate::mesh::{point, quadrature};
use crate::space::Layout;

pub struct Pointwise<'m> {
    layout: Layout<'m>,
    coefficients: Coefficients<'m>,
}

/// The pointwise form, if the field does not diffuse on this piece.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    layout.equation.filter(|equation| !equation.diffuses())?;
    Some(Ok(Box::new(Pointwise { coefficients: Coefficients::new(layout), layout: layout.clone() })))
}

impl Pointwise<'_> {
    /// Collocation, with an equal share of the cell for each of its nodes.
    fn collocate(&self, cell: usize, state: &State, term: &mut Term, is_storage: bool) -> Result<()> {
        let (layout, map, nodes) = (&self.layout, self.layout.mesh.cell_map(cell), self.layout.cell_nodes(cell));
        let (middle, count) = (map.middle(), nodes.len());
        term.reset(nodes, &[]);
        for (i, (&node, at)) in nodes.iter().zip(quadrature::nodes(map.shape)).enumerate() {
            let (x, u) = (map.position(at), state.values[node as usize]);
            let point = layout.evaluator_at(state, Locus::Cell(cell, Some(at))).beside(x, middle, Dual::variable(u, 0));
            let past = state.past.map_or([0.0; 2], |past| past.map(|field| field[node as usize]));
            let balance = self.coefficients.balance(&point, state.time_level.weights, past)?;
            let volume = map.measure() * layout.space.circumference(point::between(x, middle, 0.5)) / count as f64;
            let rate = match is_storage {
                true => Dual::variable(u, 0) * balance.capacity.value,
                false => balance.rate_in(state, term),
            } * volume;
            (term.matrix[i * count + i], term.leak[i]) = (rate.slopes[0], rate.slopes[0]);
            term.load[i] = -rate.intercept([u, 0.0, 0.0]);
        }
        Ok(())
    }
}

impl WeakForm for Pointwise<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.layout
    }

    fn properties(&self) -> Properties {
        self.coefficients.properties
    }

    fn term(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        self.collocate(cell, state, term, false)
    }

    fn storage(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        self.collocate(cell, state, term, true)
    }
}
