//! The signals with which a batch system warns a job of its end.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGTERM, SIGUSR1};

const SIGNALS: [(i32, &str); 2] = [(SIGUSR1, "SIGUSR1"), (SIGTERM, "SIGTERM")];

/// The place of the last signal in `SIGNALS`, or beyond them.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| Arc::new(AtomicUsize::new(usize::MAX)));

/// From now on they no longer end the process.
pub fn catch() {
    for (index, (signal, _)) in SIGNALS.into_iter().enumerate() {
        signal_hook::flag::register_usize(signal, CAUGHT.clone(), index).expect("these signals may be caught");
    }
}

pub fn caught() -> Option<&'static str> {
    SIGNALS.get(CAUGHT.load(Ordering::Relaxed)).map(|signal| signal.1)
}
