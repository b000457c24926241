//! How the model is solved.

use serde::{Deserialize, Serialize};

use crate::model::{Model, Relaxation};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Method {
    /// Never `Auto`, once it is chosen.
    pub relaxation: Relaxation,
}

pub fn choose_method(model: &Model) -> Method {
    match model.solve.relaxation {
        Relaxation::Auto => Method { relaxation: Relaxation::Balancing },
        relaxation => Method { relaxation },
    }
}
