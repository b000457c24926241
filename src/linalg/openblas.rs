//! Keeps OpenBLAS to the threads that call it, and gets it its memory in time: where it cannot map a buffer, it tries
//! again for ever.
#![allow(unsafe_code, reason = "calls into OpenBLAS and libc")]

use std::ffi::{c_int, c_void};
use std::sync::{Barrier, Mutex, OnceLock};

use crate::memory::{self, MEBIBYTE};

/// The bytes to allow for one buffer: a little more than OpenBLAS maps for each thread that is inside it.
pub const LAPACK_BUFFER: usize = 129 * MEBIBYTE;

unsafe extern "C" {
    fn openblas_set_num_threads(count: c_int);
    fn blas_memory_alloc(position: c_int) -> *mut c_void;
    fn blas_memory_free(buffer: *mut c_void);
}

// As it is loaded, OpenBLAS starts a thread with a buffer for each further core that the process may run on. The
// environment cannot be changed that early, so the process keeps to one core until the libraries have started.
#[used]
#[unsafe(link_section = ".preinit_array")]
static BEFORE_LIBRARIES: extern "C" fn() = keep_to_one_core;
#[used]
#[unsafe(link_section = ".init_array")]
static AFTER_LIBRARIES: extern "C" fn() = use_all_cores;

static CORES: OnceLock<libc::cpu_set_t> = OnceLock::new();

extern "C" fn keep_to_one_core() {
    // SAFETY: zeros are an empty set, the calls keep within the size of one, and the core's number is checked.
    unsafe {
        let ([mut all, mut one], core) = ([std::mem::zeroed(); 2], libc::sched_getcpu());
        if (0..libc::CPU_SETSIZE).contains(&core) && libc::sched_getaffinity(0, size_of_val(&all), &mut all) == 0 {
            _ = CORES.set(all);
            libc::CPU_SET(core as usize, &mut one);
            libc::sched_setaffinity(0, size_of_val(&one), &one);
        }
    }
}

extern "C" fn use_all_cores() {
    if let Some(all) = CORES.get() {
        // SAFETY: the call reads one set, of the size that it is given.
        unsafe { libc::sched_setaffinity(0, size_of_val(all), all) };
    }
}

/// Keeps OpenBLAS from using threads of its own. Work is shared out piece by piece, so threads inside LAPACK would only
/// compete with ours.
pub fn use_one_lapack_thread() {
    // SAFETY: the call takes a plain integer and only stores it.
    unsafe { openblas_set_num_threads(1) }
}

/// Has a buffer mapped for each of the rank's threads, which OpenBLAS then keeps. The process ends if the buffers do
/// not fit.
pub fn reserve_lapack_buffers() {
    let (turn, all_have_one) = (Mutex::new(()), Barrier::new(rayon::current_num_threads()));
    rayon::broadcast(|_| {
        let own_turn = turn.lock();
        memory::require(LAPACK_BUFFER, "OpenBLAS");
        // SAFETY: any thread may take a buffer. It is given back unused.
        let buffer = unsafe { blas_memory_alloc(0) };
        drop(own_turn);
        all_have_one.wait();
        // SAFETY: the buffer came from `blas_memory_alloc`, and is freed once.
        unsafe { blas_memory_free(buffer) };
    });
}
