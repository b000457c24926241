//! What leaves the pieces: measurements for the summary, fields for the result, and values for their leads.

mod measure;
mod patches;
mod stream;

pub use measure::Measurements;
