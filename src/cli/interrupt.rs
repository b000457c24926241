//! Ends a run that cannot stop at a cut: one that has solved nothing yet, or whose user presses Ctrl-C again.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGUSR1};
use signal_hook::iterator::Signals;

use super::Exit;
use super::conclusion::Conclusion;
use crate::run::Summary;
use crate::signals;
use crate::store::temporary;

/// Signals this close together count as one, since `timeout` sends its signal twice in a row.
const DUPLICATE: Duration = Duration::from_millis(100);
/// How long the root may take to reach its first cut, and the other ranks. A launcher ends the job when one rank
/// exits, so the root must be first.
const GRACE: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(900)];

/// What this process does about a signal before the first cut.
pub struct EarlyStop {
    pub is_root: bool,
    pub ranks: usize,
    pub is_json: bool,
    /// Whether the run has a checkpoint folder, in which case SIGUSR1 always asks for a checkpoint.
    pub saves: bool,
}

/// This process's early stop. Bridged jobs have none, since they must stop together.
static EARLY_STOP: OnceLock<EarlyStop> = OnceLock::new();

/// Catches the signals for the rest of the process.
pub fn listen() -> std::io::Result<()> {
    let mut arrivals = Signals::new(signals::catch())?;
    let attend = move || {
        let mut first_ctrl_c = None;
        for signal in &mut arrivals {
            if signal == SIGINT && first_ctrl_c.get_or_insert_with(Instant::now).elapsed() > DUPLICATE {
                temporary::remove_all();
                _ = signal_hook::low_level::emulate_default_handler(SIGINT);
            }
            _ = thread::Builder::new().spawn(move || EARLY_STOP.wait().carry_out(signal));
        }
    };
    thread::Builder::new().stack_size(1 << 17).spawn(attend).map(drop)
}

/// From now on a signal ends the process at once. The root has a `farewell` to say, and so goes first.
pub fn stop_at_once(farewell: Option<&'static str>) {
    let attend = move |mut arrivals: Signals| {
        arrivals.forever().next();
        match farewell {
            Some(farewell) => log::info!("{}; {farewell}", signals::reason().unwrap_or_default()),
            None => {
                // The launcher may kill this rank as soon as the root has ended.
                temporary::remove_all();
                thread::sleep(GRACE[1]);
            }
        }
        thread::sleep(DUPLICATE);
        exit_now(Exit::Suspended)
    };
    if let Ok(arrivals) = Signals::new(signals::catch()) {
        _ = thread::Builder::new().stack_size(1 << 17).spawn(move || attend(arrivals));
    }
}

impl EarlyStop {
    pub fn allow(self) {
        _ = EARLY_STOP.set(self);
    }

    fn carry_out(&self, signal: i32) {
        if signal == SIGUSR1 && self.saves {
            return;
        }
        thread::sleep(GRACE[usize::from(!self.is_root)]);
        signals::unless_deferred(|| {
            if let Some(reason) = signals::reason().filter(|_| self.is_root) {
                Conclusion::of(&Summary::suspended_at_start(reason, self.ranks), self.is_json, "").deliver();
            }
            exit_now(Exit::Suspended)
        });
        if signal == SIGINT && self.is_root {
            log::info!("keeping what is solved; press Ctrl-C again to quit without it");
        }
    }
}

/// Ends the process at once. Any thread may call this.
pub fn exit_now(exit: Exit) -> ! {
    temporary::remove_all();
    // `std::process::exit` would close HDF5 while the main thread may be using it.
    signal_hook::low_level::exit(exit as i32)
}
