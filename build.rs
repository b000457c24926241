//! Links the system's OpenBLAS. `ndarray-linalg`'s feature for this would also compile a downloader with its TLS stack.

fn main() -> Result<(), pkg_config::Error> {
    pkg_config::probe_library("openblas").map(drop)
}
