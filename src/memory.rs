//! The limits that `ulimit -v` and `ulimit -d` set, and the end of a process that has no more memory.
#![allow(unsafe_code, reason = "calls `mmap`")]

use std::cell::Cell;
use std::fmt;
use std::io::{Cursor, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rlimit::Resource;

pub const MEBIBYTE: usize = 1 << 20;
/// Under a limit, so much stays free for the stack, and for MPI and HDF5, which may crash if they get no memory.
pub const HEADROOM: usize = 16 * MEBIBYTE;
/// The exit status of a refused run.
const EXIT_STATUS: i32 = 2;

/// Each with its option of `ulimit`, and the line of `/proc/self/status` that tells how much of it is used.
const LIMITS: [(Resource, &str, &str); 2] = [(Resource::AS, "-v", "VmSize:"), (Resource::DATA, "-d", "VmData:")];

static CLEANUP: OnceLock<fn()> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

fn soft_limit(resource: Resource) -> Option<usize> {
    resource.get_soft().ok().filter(|&bytes| bytes != rlimit::INFINITY).map(|bytes| bytes as usize)
}

/// The lower limit in bytes, and its option. It allocates nothing.
pub fn limit() -> Option<(usize, &'static str)> {
    LIMITS.into_iter().filter_map(|(resource, option, _)| Some((soft_limit(resource)?, option))).min()
}

/// The bytes that the limits left to this process when it first asked.
pub fn room() -> Option<usize> {
    static ROOM: OnceLock<Option<usize>> = OnceLock::new();
    let left = |(resource, _, line)| Some(soft_limit(resource)?.saturating_sub(status(line).unwrap_or(0) + HEADROOM));
    *ROOM.get_or_init(|| LIMITS.into_iter().filter_map(left).min())
}

/// The bytes in a line of `/proc/self/status`.
pub fn status(line: &str) -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|it| it.strip_prefix(line))?.split_whitespace().next()?;
    Some(1024 * kibibytes.parse::<usize>().ok()?)
}

/// Ends the process unless it could map so many bytes more, and still keep its headroom.
pub fn require(bytes: usize, user: &str) {
    let (size, access) = (bytes + HEADROOM, libc::PROT_READ | libc::PROT_WRITE);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and is removed untouched.
    let fits = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, size) == 0
    };
    if !fits && !IS_ENDING.load(Relaxed) {
        exhausted(size, user);
    }
}

/// Says what to remove if the process ends for lack of memory.
pub fn on_exhaustion(cleanup: fn()) {
    _ = CLEANUP.set(cleanup);
}

/// Ends the process with a message, since `user` could not get so many bytes. A launcher then ends the other ranks.
#[cold]
pub fn exhausted(bytes: usize, user: &str) -> ! {
    thread_local! { static IS_CLEANING: Cell<bool> = const { Cell::new(false) } }
    if !IS_ENDING.swap(true, Relaxed) {
        let wanted = format_args!("error: out of memory: {user} needs another {} MiB", bytes.div_ceil(MEBIBYTE));
        let fix = "coarser meshes, fewer --threads or more ranks";
        match limit() {
            Some((limit, option)) => say(format_args!(
                "{wanted}, and `ulimit {option}` allows {} MiB in all; raise that limit, or use {fix}\n",
                limit / MEBIBYTE
            )),
            None => say(format_args!("{wanted}, which the system refuses; use {fix}\n")),
        }
        IS_CLEANING.set(true);
        CLEANUP.get().inspect(|cleanup| cleanup());
    } else if !IS_CLEANING.get() {
        // Another thread is ending the process.
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    // `std::process::exit` would run handlers that allocate, or wait for other threads.
    signal_hook::low_level::exit(EXIT_STATUS)
}

/// Writes a message to standard error in one call, without the heap.
fn say(message: fmt::Arguments) {
    let mut line = Cursor::new([0; 400]);
    _ = line.write_fmt(message);
    _ = rustix::io::write(rustix::stdio::stderr(), &line.get_ref()[..line.position() as usize]);
}
