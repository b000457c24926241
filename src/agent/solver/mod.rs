//! The solver agent's lead, which acts for the whole subdomain until it is cut.

mod claims;
mod cut;
mod draft;
mod lead;
mod part;
mod surfaces;
mod survey;
mod walls;
mod waves;

pub use draft::Draft;
pub use lead::{Report, build_pieces};
pub use part::Part;
pub use survey::{Stored, Survey, read_mesh_files};
