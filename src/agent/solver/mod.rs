//! The solver agent's lead, which acts for the whole subdomain until it is cut.

mod claims;
mod cut;
mod draft;
mod lead;
mod ridges;
mod solids;
mod surfaces;
mod survey;
mod walls;
mod waves;

pub use super::held::Held;
pub use draft::{DetachedDraft, Discretisation, Draft};
pub use lead::build_pieces;
pub use survey::{Stored, survey_shapes};
