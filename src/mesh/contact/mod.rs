//! Where the skins of two meshes touch, overlap or nearly meet.

mod clearance;
mod coverage;
mod fragment;
mod overlap;
mod pairing;
mod quadric;
mod reach;
mod search;
mod skin;
mod smooth;
mod touch;
mod tree;

pub use coverage::{Exposure, exposure};
pub use fragment::{Corner, FacetPoint, Fragment, HalfSpace, Region};
pub use overlap::{narrowest_gap, overlap, self_overlap};
pub use pairing::Pairing;
pub use reach::{Reach, touching_distance};
pub use search::Contact;
pub use skin::{Face, Skin};
pub use smooth::SmoothSurface;
pub use touch::{Doubt, Touch};
pub use tree::Tree;
