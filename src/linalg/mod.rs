//! Matrices and factors. Nothing here knows about meshes or ranks.

mod analysis;
mod dense;
mod factor;
mod front;
mod frontal;
mod kernels;
mod lanes;
mod openblas;
mod packed;
mod panel;
mod pencil;
mod simd;
mod sparse;
mod tile;
pub mod tiled;

use serde::{Deserialize, Serialize};

pub use analysis::Dissection;
pub use dense::Dense;
pub use factor::{DenseFactor, PackedFactor, vanishing_pivots};
pub use frontal::FrontalFactor;
pub use kernels::{add_columns, axpy, column_products, dot, extremes, max_abs};
pub use lanes::{LANES, Lanes};
pub use openblas::{LAPACK_BUFFER, reserve_lapack_buffers, use_one_lapack_thread};
pub use pencil::Pencil;
pub use simd::{vectorised, widest};
pub use sparse::{SparseFactor, SparseMatrix, Triplets};

/// The kind of a matrix. The kinds are ordered so that a sum of matrices has the greatest kind among its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Symmetry {
    /// Symmetric, with no negative eigenvalue.
    Definite,
    General,
}

impl Symmetry {
    /// The number of triangles, or sides, that a matrix or factor stores. Side 0 is the lower triangle, and the last
    /// side is that of the transpose. Each side includes the diagonal.
    #[inline(always)]
    pub fn sides(self) -> usize {
        match self {
            Self::Definite => 1,
            Self::General => 2,
        }
    }
}

/// A factorisation met a pivot that is zero or not finite, or negative in a definite matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Singular;
