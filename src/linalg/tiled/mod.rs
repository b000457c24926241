//! Sparse matrices whose entries are small dense tiles, one for each pair of nodes. Multigrid works on these matrices.

mod chunks;
mod galerkin;
mod matrix;
mod product;
mod rows;
mod sums;
mod sweeps;
pub mod tile;
mod transfer;

pub use galerkin::galerkin;
pub use matrix::{Builder, Neighbours, TiledMatrix};
pub use product::Multiplier;
pub use rows::{Rows, Slots};
pub use sums::RowSums;
pub use sweeps::Smoother;
pub use tile::Tile;
pub use transfer::Transfer;
