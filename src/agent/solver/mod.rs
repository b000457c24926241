//! The solver agent: what its lead does for the whole subdomain, and what each rank does for its pieces.

mod claims;
mod cut;
mod field;
mod host;
mod lead;
mod part;
mod surfaces;
mod survey;

pub use host::{Host, Measurements, Readiness, Solved};
pub use lead::{Report, build_pieces};
pub use part::Part;
pub use survey::{Survey, read_mesh_files};
