//! The environment variables that the program sets for its libraries.
#![allow(unsafe_code, reason = "calls `setenv`")]

/// HDF5's locks fail on some mounts, and keep a reader from a file that a viewer holds. `store::Lock` and the checksums do
/// their work. Before version 1.10.7, HDF5 can be told only through the environment.
pub(super) fn turn_off_hdf5_locks() {
    // SAFETY: the one caller is `main`, before the process has a second thread that could read the environment.
    unsafe { std::env::set_var("HDF5_USE_FILE_LOCKING", "FALSE") }
}
