//! A piece's equation in the form that a coupled solve needs: residuals in, increments out.

use super::LocalSystem;
use super::fixed_terms::FixedTerms;
use crate::fault::Result;
use crate::linalg::vectorised;
use crate::physics::inputs::Tangent;
use crate::physics::{Reach, State, Term, Terms};
use crate::protocol::TimeLevel;
use crate::space::NONE;

impl LocalSystem<'_> {
    /// The load less the matrix times the `values`, by degree of freedom. At a Dirichlet constraint, the residual is
    /// the prescribed value less the present one.
    pub fn weak_residual(
        &self,
        time_level: TimeLevel,
        values: &[f64],
        reach: Reach,
        tangent: Option<Tangent>,
    ) -> Result<Vec<f64>> {
        let (equation, mut residual) = (&self.equation, self.extra_load.clone());
        residual.resize(values.len(), 0.0);
        if reach == Reach::Nothing {
            return Ok(residual);
        }
        let (state, cells) = (State { values, tangent, ..self.state(time_level) }, equation.layout().mesh.cell_count());
        let (mut term, mut terms) = (Term::new(1, equation.properties().symmetry), Terms::new(1));
        (terms.is_residual, terms.wants_matrix, terms.wants_fluxes) = (true, false, reach == Reach::Whole);
        term.is_residual = true;
        let mut subtract = |index: usize, residual: &mut [f64]| {
            term.wants_stiffness = reach == Reach::Whole || index >= cells;
            equation.term(index, &state, &mut term)?;
            term.dofs.iter().enumerate().for_each(|(i, &dof)| residual[dof as usize] -= term.residual(i, values));
            Result::Ok(())
        };
        equation.layout().mesh.try_in_batches(0..if reach == Reach::Surfaces { 0 } else { cells }, |batch| {
            if equation.terms(batch, &state, &mut terms).is_none() {
                return batch.cells.iter().try_for_each(|&cell| subtract(cell as usize, &mut residual));
            }
            vectorised(
                #[inline(always)]
                || {
                    for i in 0..terms.size() {
                        batch.spread(i, &-terms.residual(i), &mut residual);
                    }
                },
            );
            Ok(())
        })?;
        let fixed =
            self.fixed_terms.get_or_init(|| FixedTerms::new(&**equation, &state)).as_ref().map_err(Clone::clone)?;
        fixed.subtract(values, &mut residual);
        fixed.others.iter().try_for_each(|&index| subtract(index, &mut residual))?;
        self.constrained().for_each(|dof| residual[dof] = 0.0);
        self.dirichlet_values(&state)?.into_iter().for_each(|(dof, wanted)| residual[dof] = wanted - values[dof]);
        Ok(residual)
    }

    /// The fraction by which a new step length or new data in time may have changed the matrix since the last assembly. It
    /// is infinite if there is no matrix.
    pub fn drift(&self, time_level: TimeLevel) -> f64 {
        /// Data seldom make up much of a matrix.
        const SHARE_OF_DATA: f64 = 0.3;
        let Some(last) = self.last.as_ref().filter(|_| self.operator.is_some() || self.condensed.is_some()) else {
            return f64::INFINITY;
        };
        let apart = |a: f64, b: f64| if a == b { 0.0 } else { (a - b).abs() / a.abs().min(b.abs()) };
        let [then, now] = [last.time_level, time_level].map(|level| self.equation.matrix_data(level));
        let of_data = then.into_iter().zip(now).map(|(then, now)| SHARE_OF_DATA * apart(then, now));
        let of_step = apart(last.time_level.weights[0], time_level.weights[0]);
        of_data.fold(if last.damping.is_some_and(|it| it > 0.0) { f64::INFINITY } else { of_step }, f64::max)
    }

    /// Takes these values at the degrees of freedom that have an unknown.
    pub fn adopt_free_values(&mut self, values: &[f64]) {
        self.numbering.free().for_each(|(dof, _)| self.values[dof] = values[dof]);
    }

    /// The degrees of freedom that have no unknown.
    pub fn constrained(&self) -> impl Iterator<Item = usize> {
        self.numbering.unknowns.iter().enumerate().filter(|(_, unknown)| **unknown == NONE).map(|(dof, _)| dof)
    }

    /// The degrees of freedom of a scalar field that have a Dirichlet constraint.
    pub fn dirichlet_dofs(&self) -> impl Iterator<Item = usize> {
        self.layout()
            .shared_nodes()
            .filter(|(_, _, shared_node)| !shared_node.constraints.is_empty())
            .map(|(node, ..)| node)
    }

    /// Sums a vector indexed by degree of freedom into one indexed by unknown.
    pub fn by_unknown(&self, by_dof: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.numbering.count];
        self.numbering.free().for_each(|(dof, unknown)| sums[unknown] += by_dof[dof]);
        sums
    }

    /// Takes the loads on the shared unknowns out of a vector that is indexed by degree of freedom.
    pub fn take_shared_loads(&self, by_dof: &mut [f64]) -> Vec<f64> {
        let (mut places, mut loads) = (vec![NONE; self.numbering.count], vec![0.0; self.shared.len()]);
        self.shared
            .iter()
            .zip(0..)
            .for_each(|(&dof, place)| places[self.numbering.unknowns[dof as usize] as usize] = place);
        for (dof, unknown) in self.numbering.free().filter(|&(_, unknown)| places[unknown] != NONE) {
            loads[places[unknown] as usize] += std::mem::take(&mut by_dof[dof]);
        }
        loads
    }

    /// Gives each ghost in a vector by degree of freedom the value of its unknown, which is one of the `shared`.
    pub fn put_ghosts(&self, by_dof: &mut [f64], shared: &[f64]) {
        let (layout, mut free) = (self.layout(), vec![0.0; self.numbering.count]);
        self.shared
            .iter()
            .zip(shared)
            .for_each(|(&dof, &value)| free[self.numbering.unknowns[dof as usize] as usize] = value);
        let ghosts = self.numbering.free().filter(|(dof, _)| *dof >= layout.mesh.points.len() * layout.components);
        ghosts.for_each(|(dof, unknown)| by_dof[dof] = free[unknown]);
    }

    pub fn put_shared_loads(&self, by_dof: &mut [f64], loads: &[f64]) {
        self.shared.iter().zip(loads).for_each(|(&dof, &load)| by_dof[dof as usize] = load);
    }

    /// What damping added to the diagonal in the last assembly, by degree of freedom. Empty without damping.
    pub fn damping(&self) -> &[f64] {
        &self.load.damping
    }

    /// Until `end_increment`, the piece solves for this load alone, and its constrained values are zero.
    pub fn begin_increment(&mut self, load: Vec<f64>) {
        let values = std::mem::replace(&mut self.values, vec![0.0; load.len()]);
        (self.increment, self.substituted) = (Some(Increment { load, values }), None);
    }

    /// Returns the increment, and gives the piece its values back.
    pub fn end_increment(&mut self) -> Vec<f64> {
        let Increment { values, .. } = self.increment.take().expect("an increment has begun");
        std::mem::replace(&mut self.values, values)
    }
}

pub(super) struct Increment {
    pub load: Vec<f64>,
    /// The piece's own values, kept here while `LocalSystem::values` holds the increment.
    values: Vec<f64>,
}
