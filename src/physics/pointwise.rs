//! `capacity du/dt + reaction u = source` at each node alone: the law of a field that does not diffuse.

use super::batch_balance::Balances;
use super::coefficients::Coefficients;
use super::inputs::Locus;
use super::{Dual, Properties, State, Term, Terms, WeakForm, packed};
use crate::expr::Variable;
use crate::fault::Result;
use crate::linalg::vectorised;
use crate::mesh::{CellBatch, Frames, point, quadrature};
use crate::space::Layout;

pub struct Pointwise<'m> {
    layout: Layout<'m>,
    coefficients: Coefficients<'m>,
    /// Whether neither the law nor the measure depends on the position.
    is_homogeneous: bool,
}

/// The pointwise form, if the field does not diffuse on this piece.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    let equation = layout.equation.filter(|equation| !equation.diffuses())?;
    let is_homogeneous =
        !layout.space.is_axisymmetric && !equation.expressions().any(|(expr, _)| expr.uses_any(&Variable::POSITION));
    Some(Ok(Box::new(Pointwise { coefficients: Coefficients::new(layout), layout: layout.clone(), is_homogeneous })))
}

impl Pointwise<'_> {
    /// Collocation, with an equal share of the cell for each of its nodes.
    fn collocate(&self, cell: usize, state: &State, term: &mut Term, is_storage: bool) -> Result<()> {
        let (layout, map, nodes) = (&self.layout, self.layout.mesh.cell_map(cell), self.layout.cell_nodes(cell));
        let (middle, count) = (map.middle(), nodes.len());
        term.reset(nodes, &[]);
        for (i, (&node, at)) in nodes.iter().zip(quadrature::nodes(map.shape, layout.element)).enumerate() {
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

    /// `collocate` in each lane, where the cells are straight and no coefficient can jump at their sides.
    #[inline(always)]
    fn collocate_all(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        let (layout, shape) = (&self.layout, batch.form.shape);
        (self.is_homogeneous && batch.form.is_straight_simplex() && state.perturbation.is_none()).then_some(())?;
        let (balances, centre) = (Balances::new(&self.coefficients, state, None), &quadrature::rule(shape, 0)[0]);
        terms.reset(shape.node_count(layout.element));
        terms.gather(batch, |node| state.values[node]);
        let has_past = terms.gather_past(batch, state);
        let volume =
            batch.weights(layout.space, centre, batch.frames(centre, &mut Frames::default())) / terms.size() as f64;
        for (i, at) in quadrature::nodes(shape, layout.element).iter().enumerate() {
            let past = has_past.then(|| [terms.past[0][i], terms.past[1][i]]);
            let [absorption, supply] = balances.at(&layout.throughout(state, batch, at, terms.field[i]), past)?;
            (terms.leak[i], terms.load[i]) = (absorption * volume, supply * volume);
            if terms.wants_matrix {
                terms.matrix[packed(i, i)] = terms.leak[i];
            }
        }
        Some(())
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

    fn terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        vectorised(
            #[inline(always)]
            || self.collocate_all(batch, state, terms),
        )
    }

    fn storage(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        self.collocate(cell, state, term, true)
    }
}
