//! The folders in which the program keeps what outlasts a run.

use std::path::PathBuf;

pub fn data() -> Option<PathBuf> {
    find("XDG_DATA_HOME", ".local/share")
}

pub fn cache() -> Option<PathBuf> {
    find("XDG_CACHE_HOME", ".cache")
}

/// `None` if the user has turned these folders off, or has no home folder.
fn find(variable: &str, in_home: &str) -> Option<PathBuf> {
    let folder = |variable: &str| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    match folder("SCIAGENTS_DATA") {
        Some(own) => Some(own).filter(|own| !own.as_os_str().eq_ignore_ascii_case("off")),
        None => Some(folder(variable).or_else(|| Some(folder("HOME")?.join(in_home)))?.join("sciagents")),
    }
}
