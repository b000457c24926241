//! Decides how much of a piece's matrix and load a new time step or iterate has changed, and redoes only that.

use std::sync::Arc;

use super::LocalSystem;
use super::assemble::{Operator, assemble, assemble_storage};
use super::load_span::LoadSpan;
use crate::fault::Result;
use crate::physics::inputs::Inputs;
use crate::physics::{ElasticLoads, Jacobian, Reach, State};
use crate::protocol::TimeLevel;

/// Equal steps of BDF2 need two matrices. Only a run that needs more keeps its stiffness apart, which costs memory.
const MATRICES_OF_EQUAL_STEPS: usize = 2;

/// What a piece is assembled for.
#[derive(Clone, Copy, Default)]
pub struct Assembly<'s> {
    pub time_level: TimeLevel,
    pub jacobian: Jacobian,
    pub drive: ElasticLoads<'s>,
    /// The fraction by which the cells' diagonal is raised. Set only if the piece is to solve for increments.
    pub damping: Option<f64>,
}

pub struct LastAssembly {
    pub time_level: TimeLevel,
    pub damping: Option<f64>,
    inputs: Arc<Inputs>,
    /// How many matrices there have been.
    matrices: usize,
}

impl LocalSystem<'_> {
    /// Linearises the equation about the present values.
    pub fn assemble(&mut self, Assembly { time_level, jacobian, drive, damping }: Assembly) -> Result<()> {
        let (properties, last) = (self.equation.properties(), self.last.as_ref());
        let has_news = last.is_none_or(|last| {
            (last.time_level.time, last.time_level.inside) != (time_level.time, time_level.inside)
                || (properties.inputs_reach != Reach::Nothing && !Arc::ptr_eq(&last.inputs, &self.inputs))
        });
        let is_other_matrix = |last: &LastAssembly| {
            last.time_level.weights[0] != time_level.weights[0] || last.damping.unwrap_or(0.0) != damping.unwrap_or(0.0)
        };
        let mut wants_operator = last.is_none_or(is_other_matrix)
            || properties.is_nonlinear
            || (properties.matrix_varies && has_news)
            || (damping.is_some() && self.operator.is_none());
        let has_new_load = self.has_given_ghosts
            || properties.matrix_varies
            || (properties.load_varies && has_news)
            || last.is_some_and(|last| last.damping.is_some());
        // Increments have loads of their own, and meet the Dirichlet conditions by themselves.
        let mut wants_load = wants_operator || (has_new_load && damping.is_none());
        let matrices = last.map_or(0, |last| last.matrices) + usize::from(wants_operator);
        if damping.is_none() {
            self.apply_dirichlet(time_level)?;
        }

        let is_stored = !self.past[0].is_empty() && self.layout().equation.is_some_and(|it| it.capacity.is_some());
        let keeps_storage = is_stored && !(properties.is_nonlinear || properties.matrix_varies);
        if keeps_storage && self.storage.is_none() {
            self.storage = Some(assemble_storage(&*self.equation, &self.state(time_level))?);
        }
        self.is_load_steady = true;
        if wants_operator {
            (self.load_span, self.substituted) = (LoadSpan::default(), None);
        }
        if wants_operator && keeps_storage && damping.is_none() && matrices > MATRICES_OF_EQUAL_STEPS {
            let stiffness = self.stiffness.take().map_or_else(|| self.assemble_stiffness(time_level), Ok)?;
            self.set_operator(stiffness.operator(time_level.weights[0]));
            (wants_operator, wants_load) = (false, self.has_given_ghosts || properties.load_varies);
            if !wants_load {
                self.load = self.constant_load(&stiffness, time_level.weights[0]);
            }
            self.stiffness = Some(stiffness);
        }
        let is_separable = wants_load && keeps_storage && !self.has_given_ghosts && damping.is_none();
        let factors =
            is_separable.then(|| self.equation.load_factors(time_level)).flatten().filter(|it| !it.is_empty());
        if let Some((values, before)) = factors.as_ref().and_then(|factors| self.load_span.combine(factors)) {
            self.load.values = values;
            self.update_presubstitution(before);
        } else if wants_load {
            if factors.is_none() {
                self.load_span = LoadSpan::default();
            }
            let whole = self.state(time_level);
            let state = State { jacobian, drive, past: whole.past.filter(|_| !keeps_storage), ..whole };
            let (load, operator) =
                assemble(&*self.equation, &self.numbering, &state, wants_operator, damping.unwrap_or(0.0))?;
            if keeps_storage && load.values != self.load.values {
                (self.is_load_steady, self.substituted) = (false, None);
            }
            factors.iter().for_each(|factors| self.load_span.insert(factors, load.values.clone()));
            self.load = load;
            operator.into_iter().for_each(|operator| self.set_operator(operator));
        }
        self.last = Some(LastAssembly { time_level, damping, inputs: self.inputs.clone(), matrices });
        Ok(())
    }

    /// Makes the next assembly read all data again, though its time level be the same.
    pub fn outdate(&mut self) {
        self.last.iter_mut().for_each(|last| last.time_level.inside = f64::NAN);
    }

    fn set_operator(&mut self, operator: Operator) {
        if !self.keeps_factors_for(&operator) {
            (self.condensed, self.has_new_matrix) = (None, true);
        }
        self.operator = Some(operator);
    }
}
