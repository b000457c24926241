//! Where the skins of two meshes touch, overlap or nearly meet.

mod coverage;
mod fragment;
mod overlap;
mod search;
mod skin;
mod tree;

pub use coverage::{Exposure, exposure};
pub use fragment::{FacetPoint, Region};
pub use overlap::{narrowest_gap, overlap, self_overlap};
pub use search::{Contact, Touch};
pub use skin::{Face, Skin, touching_distance};
