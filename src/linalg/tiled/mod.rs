//! Sparse matrices whose entries are small dense tiles, one for each pair of nodes. Multigrid works on these matrices.

mod galerkin;
mod matrix;
mod product;
mod rows;
mod sums;
mod sweeps;
pub mod tile;

pub use galerkin::galerkin;
pub use matrix::{Builder, TiledMatrix};
pub use product::Multiplier;
pub use rows::{Rows, Slots};
pub use sums::RowSums;
pub use sweeps::{Smoother, Transfer};
pub use tile::Tile;
