//! NFS remembers that a name was missing, and hides a file that another node has made since.

use std::fs;
use std::path::Path;
use std::time::Duration;

/// The longest that a mount with the default options hides a new file, with a margin.
pub const LONGEST_DELAY: Duration = Duration::from_secs(70);

/// Opening the file's folder makes NFS ask its server again, unless it is mounted with `nocto`.
pub fn revalidate(path: &Path) {
    _ = path.parent().map(|folder| fs::read_dir(Path::new(".").join(folder)));
}
