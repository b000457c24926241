//! Cells and meshes: making, reading and splitting them, and finding where they touch.

mod batch;
pub mod bisect;
mod buckets;
pub mod bulk;
mod cells;
mod classes;
pub mod contact;
mod coordinates;
mod corners;
mod elevate;
mod excerpt;
pub mod figure;
pub mod generate;
pub mod gmsh;
mod locate;
mod map;
mod orient;
pub mod point;
pub mod quadrature;
mod refine;
mod sag;
mod shape;
mod sites;
mod skin;
pub mod split;
pub mod stated;

pub use batch::{CellBatch, Frames, Points};
pub use cells::{Facet, Mesh, Sag};
pub use classes::classes;
pub use coordinates::Coordinates;
pub use excerpt::Excerpt;
pub use locate::Location;
pub use map::{CellMap, FacetMap, Form};
pub use point::{Bounds, Point};
pub use shape::{Basis, MAX_NODES, Order, Shape};
