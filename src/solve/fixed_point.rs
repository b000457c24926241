//! The fixed-point iteration, with Anderson's acceleration, for problems without a Jacobian: outside solvers and
//! substeps.

use std::ops::ControlFlow;

use ndarray::Array1;

use super::Anderson;
use crate::bus::{Agreed, Bus};

/// The result of applying the fixed-point map to a state.
pub struct Image {
    pub answer: Array1<f64>,
    /// The residual, which is zero at the fixed point.
    pub defect: Array1<f64>,
}

pub trait FixedPoint {
    type Ending;

    /// Applies the map. It may move the `state` to where it can be evaluated, and may clear the history of `anderson`.
    async fn evaluate(
        &mut self,
        state: &mut Array1<f64>,
        anderson: &mut Anderson,
    ) -> Result<ControlFlow<Self::Ending, Image>, Agreed>;

    /// Decides on the state that is to follow, given the one that acceleration proposes.
    async fn advance(
        &mut self,
        state: &Array1<f64>,
        next: Array1<f64>,
    ) -> Result<ControlFlow<Self::Ending, Array1<f64>>, Agreed>;
}

pub async fn find_fixed_point<M: FixedPoint>(
    bus: &Bus<'_>,
    map: &mut M,
    anderson: &mut Anderson,
    mut state: Array1<f64>,
) -> Result<M::Ending, Agreed> {
    loop {
        let Image { answer, defect } = match map.evaluate(&mut state, anderson).await? {
            ControlFlow::Continue(image) => image,
            ControlFlow::Break(ending) => return Ok(ending),
        };
        state = match map.advance(&state, anderson.mix(Some(bus), defect, answer).await).await? {
            ControlFlow::Continue(next) => next,
            ControlFlow::Break(ending) => return Ok(ending),
        };
    }
}
