//! How many unknowns a model may be refined to. The default keeps all passes within about half a minute on two cores.

use crate::model::Model;

/// The unknowns of a steady linear model, in 2D and in 3D.
const STEADY: [f64; 2] = [250_000.0, 80_000.0];
/// The time steps that cost as much as one steady solve, in 2D and in 3D.
const STEPS_A_SOLVE: [f64; 2] = [60.0, 50.0];
/// How many times more a nonlinear model costs, when steady and for each time step.
const NONLINEAR: [f64; 2] = [4.0, 16.0];
/// The same for a model with a fluid, whose factors serve many steps.
const FLOW: [f64; 2] = [1.25, 2.0];

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    stated: Option<usize>,
    steady: f64,
    steps_a_solve: f64,
}

impl Budget {
    pub fn new(model: &Model, dim: usize) -> Self {
        let [steady, stepping] = match () {
            _ if model.flow.is_some() => FLOW,
            _ if model.is_linear() => [1.0; 2],
            _ => NONLINEAR,
        };
        Self {
            stated: model.solve.max_unknowns,
            steady: STEADY[dim - 2] / steady,
            steps_a_solve: STEPS_A_SOLVE[dim - 2] * steady / stepping,
        }
    }

    /// The most unknowns for a run of this many time steps.
    pub fn unknowns(self, steps: usize) -> f64 {
        self.stated.map_or(self.steady / (1.0 + steps as f64 / self.steps_a_solve), |stated| stated as f64)
    }

    /// The most time steps for a run with this many unknowns. A model that states its unknowns gets more in proportion.
    pub fn steps(self, unknowns: f64) -> f64 {
        (self.steady.max(30.0 * self.stated.unwrap_or(0) as f64) / unknowns - 1.0) * self.steps_a_solve
    }
}
