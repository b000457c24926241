//! Matrices and factors. Nothing here knows about meshes or ranks.

mod frontal;
mod kernels;
mod packed;
mod sparse;

pub use frontal::{Dissection, FrontalFactor};
pub use kernels::{axpy, dot, max_abs};
pub use packed::{PackedFactor, PackedMatrix, cholesky};
pub use sparse::{SparseFactor, SymmetricMatrix, Triplets};

/// A factorisation met a pivot that is not positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotPositiveDefinite;

unsafe extern "C" {
    fn openblas_set_num_threads(count: std::ffi::c_int);
}

/// Work is shared out piece by piece, so threads inside LAPACK would only compete with ours.
pub fn use_one_lapack_thread() {
    // SAFETY: the call takes a plain integer and only stores it.
    unsafe { openblas_set_num_threads(1) }
}
