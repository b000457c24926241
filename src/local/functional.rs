//! Integrals that are read at every time step.

/// An integral that is affine in the field: a `constant`, plus the values of some nodes with their `weights`.
#[derive(Default)]
pub struct Functional {
    pub weights: Vec<(u32, f64)>,
    pub constant: f64,
    /// The measure of what is integrated over.
    pub measure: f64,
}
