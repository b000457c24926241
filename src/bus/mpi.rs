//! The bus between the processes that a launcher started.
#![allow(unsafe_code, reason = "lends buffers to MPI")]

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, MatchedReceiveVec, Source};
use rustc_hash::FxHashMap;

use super::wire::{pack, unpack};
use super::{Bus, Channel, Letter, Transport, pause};

/// MPI counts in 32 bits, so longer messages travel in frames of this many bytes.
const FRAME: usize = if cfg!(test) { 1 << 16 } else { 1 << 30 };
/// The tag of every frame but a message's last, whose tag is the topic. It is the largest that MPI must offer.
const MORE_FOLLOWS: i32 = 32767;

/// Whether `mpirun`, `mpiexec` or `srun` with a process manager started this process.
pub fn is_launched() -> bool {
    ["OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"].iter().any(|name| std::env::var_os(name).is_some())
}

/// The MPI library's name and version, such as `Open MPI v4.1.4`. MPI need not have started.
pub fn library() -> String {
    let description = mpi::environment::library_version().unwrap_or_default();
    description.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A message that MPI may still be reading.
struct Sending {
    frames: Vec<Request<'static, [u8], StaticScope>>,
    _bytes: Vec<u8>,
}

struct Network {
    world: SimpleCommunicator,
    sending: RefCell<Vec<Sending>>,
    /// The frames so far of each rank's unfinished message.
    arriving: RefCell<FxHashMap<usize, Vec<u8>>>,
    last_traffic: Cell<Instant>,
}

impl Transport for Network {
    fn carriage(&self) -> Channel {
        Channel::Serialised
    }

    fn post(&self, to: usize, letter: Letter) {
        let (topic, bytes) = (letter.topic, pack(letter));
        // SAFETY: `Sending` owns the unchanged buffer until all its requests are complete. A request that is dropped
        // earlier panics, and the hook then aborts the job before the buffer is freed.
        let mut rest: &'static [u8] = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        let receiver = self.world.process_at_rank(to as i32);
        let mut frames = Vec::new();
        while rest.len() > FRAME {
            frames.push(receiver.immediate_send_with_tag(StaticScope, &rest[..FRAME], MORE_FOLLOWS));
            rest = &rest[FRAME..];
        }
        frames.push(receiver.immediate_send_with_tag(StaticScope, rest, topic.into()));
        self.sending.borrow_mut().push(Sending { frames, _bytes: bytes });
        self.last_traffic.set(Instant::now());
    }

    fn poll(&self) -> Option<Letter> {
        loop {
            let (mut bytes, status) = self.world.any_process().immediate_matched_probe()?.matched_receive_vec::<u8>();
            self.last_traffic.set(Instant::now());
            let (from, mut arriving) = (status.source_rank() as usize, self.arriving.borrow_mut());
            if let Some(mut earlier) = arriving.remove(&from) {
                earlier.append(&mut bytes);
                bytes = earlier;
            }
            if status.tag() != MORE_FOLLOWS {
                return Some(unpack(from, status.tag() as u16, bytes).expect("a letter has a stamp"));
            }
            arriving.insert(from, bytes);
        }
    }

    fn is_flushed(&self) -> bool {
        let mut sending = self.sending.borrow_mut();
        sending.retain_mut(|message| {
            message.frames = message.frames.drain(..).filter_map(|frame| frame.test().err()).collect();
            !message.frames.is_empty()
        });
        sending.is_empty()
    }
}

/// Starts MPI, runs `task` as this process's rank, and ends MPI. A panic on any thread ends the whole job.
pub fn run<T>(task: impl AsyncFnOnce(&Bus<'_>) -> T) -> T {
    // Rayon's threads compute, and only this one communicates.
    let (universe, granted) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    if granted < mpi::Threading::Funneled && rank == super::ROOT {
        log::warn!("{} was built without support for threads; run with --threads 1", library());
    }
    let communicating = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("error: rank {rank} {panic}");
        if std::thread::current().id() != communicating {
            // No other thread may call MPI, so the launcher must end the job.
            signal_hook::low_level::exit(1)
        }
        // Unwinding would wait for the others in MPI_Finalize, and they for this rank.
        SimpleCommunicator::world().abort(1)
    }));

    let last_traffic = Cell::new(Instant::now());
    let network = Network { world, sending: RefCell::default(), arriving: RefCell::default(), last_traffic };
    let bus = Bus::new(rank, ranks, &network);
    let mut task = pin!(async {
        let result = task(&bus).await;
        // A launcher kills the job when one rank exits with a failure, so none may leave while the root still prints.
        bus.sum(0.0).await;
        bus.flush().await;
        result
    });
    let result = loop {
        match task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => break result,
            Poll::Pending => pause(network.last_traffic.get()).map_or_else(std::thread::yield_now, std::thread::sleep),
        }
    };
    drop(std::panic::take_hook());
    result
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Output};

    use super::*;
    use crate::protocol::Topic;

    /// Starts the named test of this program again, as three ranks.
    fn relaunch(test: &str) -> Output {
        Command::new("timeout")
            .args(["-k", "5", "60", "mpirun", "--oversubscribe", "-n", "3"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", &format!("bus::mpi::tests::{test}")])
            .envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")])
            .output()
            .unwrap()
    }

    #[test]
    fn long_messages_cross_head_to_head() {
        if !is_launched() {
            let output = relaunch("long_messages_cross_head_to_head");
            assert!(output.status.success(), "{output:?}");
            return assert_eq!(String::from_utf8_lossy(&output.stdout).matches("crossed").count(), 3);
        }
        run(async |bus| {
            let message = |rank: usize| (0..100_000).map(|i| (i * (rank + 1)) as f64).collect::<Vec<_>>();
            let others: Vec<usize> = (0..3).filter(|&rank| rank != bus.rank()).collect();
            bus.begin_state();
            let received = bus.exchange(Topic::Values, others.iter().map(|&rank| (rank, message(bus.rank())))).await;
            assert!(others.into_iter().map(message).eq(received));
            assert_eq!(bus.begin_state().runs().map(|(ranks, _)| ranks.len()).sum::<usize>(), 3);
            println!("crossed");
        });
    }

    /// Rank 2 calls `fail`, while the others wait for it.
    fn assert_ends_the_job(test: &str, fail: fn()) {
        if !is_launched() {
            let output = relaunch(test);
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(1), "{stderr}");
            return assert!(stderr.contains("rank 2 panicked") && stderr.contains("out of luck"), "{stderr}");
        }
        run(async |bus| {
            (bus.rank() == 2).then(fail);
            bus.sum(1.0).await
        });
    }

    #[test]
    fn a_panic_on_one_rank_ends_the_job() {
        assert_ends_the_job("a_panic_on_one_rank_ends_the_job", || panic!("out of luck"));
    }

    #[test]
    fn so_does_one_on_another_thread() {
        assert_ends_the_job("so_does_one_on_another_thread", || {
            _ = std::thread::spawn(|| panic!("out of luck")).join()
        });
    }
}
