//! The signals that ask a run to stop: Ctrl-C, a closed terminal, and a batch system's warnings.
#![allow(unsafe_code, reason = "calls `sigaction`")]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::flag;

const SIGNALS: [(i32, &str); 4] = [(SIGUSR1, "SIGUSR1"), (SIGTERM, "SIGTERM"), (SIGINT, "SIGINT"), (SIGHUP, "SIGHUP")];
const CATCHABLE: &str = "these signals may be caught";

/// The place of the last signal in `SIGNALS`, or beyond them.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| Arc::new(AtomicUsize::new(usize::MAX)));
static IS_URGENT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Whether the run has solved something, and so must itself stop for a signal.
static IS_DEFERRED: Mutex<bool> = Mutex::new(false);

/// From now on they no longer end the process. Returns their numbers.
pub fn catch() -> Vec<i32> {
    // `nohup`, and `&` in a script, shield a run from the terminal by ignoring its signals.
    let is_shielded = |signal: i32| [SIGINT, SIGHUP].contains(&signal) && is_ignored(signal);
    let mut caught = Vec::new();
    for (index, (signal, _)) in SIGNALS.into_iter().enumerate().filter(|(_, (signal, _))| !is_shielded(*signal)) {
        flag::register_usize(signal, CAUGHT.clone(), index).expect(CATCHABLE);
        if signal != SIGUSR1 {
            flag::register(signal, IS_URGENT.clone()).expect(CATCHABLE);
        }
        caught.push(signal);
    }
    caught
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A write beyond `ulimit -f` then fails as on a full disk, where it would end the process.
pub fn survive_file_size_limit() {
    flag::register(SIGXFSZ, Arc::default()).expect(CATCHABLE);
}

/// Why the run must stop, if a signal has come.
pub fn reason() -> Option<String> {
    SIGNALS.get(CAUGHT.load(Ordering::Relaxed)).map(|(_, name)| format!("the job received {name}"))
}

/// Whether a signal other than SIGUSR1 has come. SIGKILL may follow within a second.
pub fn is_urgent() -> bool {
    IS_URGENT.load(Ordering::Relaxed)
}

/// From now on the run has something to keep, and a signal waits for its next cut.
pub fn defer() {
    *IS_DEFERRED.lock().expect("a panic ends the run") = true;
}

/// `defer` waits for `end_process`, so the run cannot go on to write its result meanwhile.
pub fn unless_deferred(end_process: impl FnOnce()) {
    let is_deferred = IS_DEFERRED.lock().expect("a panic ends the run");
    if !*is_deferred {
        end_process();
    }
}
