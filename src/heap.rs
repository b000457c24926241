//! Keeps page faults rare. A run frees and takes again several times its peak memory, and glibc would hand each freed
//! stretch back to the kernel and fetch it again, 4 KiB at a time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const HUGE_PAGE: usize = 2 << 20;
/// Blocks of this size get a mapping of their own, which ends with them. glibc allows no higher limit.
const MAPPED: usize = 32 << 20;
/// Smaller blocks are many, and lie between larger ones.
const NOTICED: usize = 1024;
/// A huge page usually takes a tenth of a millisecond, and as many small ones take one.
const SLOW: Duration = Duration::from_micros(1500);

/// The system's allocator, with a request for huge pages wherever its heaps grow, as long as they come quickly.
struct OnHugePages;

#[global_allocator]
static ALLOCATOR: OnHugePages = OnHugePages;

// SAFETY: every call is passed on to `System` as it is, and `advised` returns the block untouched.
unsafe impl GlobalAlloc for OnHugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= NOTICED && !block.is_null() {
        advise(block, size);
    }
    block
}

/// A page is small for good once it is touched, so the advice runs ahead of the first block that ends in each.
fn advise(block: *mut u8, size: usize) {
    static REACHED: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; 4096];
    static PATIENCE: Patience = Patience::new();
    let last = (block.addr() + size) / HUGE_PAGE;
    let reached = &REACHED[last % REACHED.len()];
    if size < MAPPED && reached.load(Relaxed) == last {
        return;
    }
    reached.store(last, Relaxed);
    let tell = |pages: Range<usize>, advice| {
        let start = block.with_addr(pages.start * HUGE_PAGE);
        // SAFETY: none of this advice changes contents or access, and it skips what is not mapped. Failing is harmless.
        unsafe { libc::madvise(start.cast(), pages.len() * HUGE_PAGE, advice) };
    };
    let pages = block.addr() / HUGE_PAGE..last + 1 + if size < MAPPED { MAPPED / HUGE_PAGE } else { 0 };
    if PATIENCE.is_due() {
        tell(pages.clone(), libc::MADV_HUGEPAGE);
        let (fresh, started) = (if size >= 2 * HUGE_PAGE { last - 1 } else { last + 1 }, Instant::now());
        tell(fresh..fresh + 1, libc::MADV_POPULATE_WRITE);
        if started.elapsed() < SLOW {
            return;
        }
        PATIENCE.back_off();
    }
    tell(pages, libc::MADV_NOHUGEPAGE);
}

/// When to try huge pages again. They are slow where the kernel must compact memory for them, and in a virtual machine
/// that gives all its free ones back to its host.
struct Patience {
    turns_left: AtomicUsize,
    next_pause: AtomicUsize,
}

impl Patience {
    const fn new() -> Self {
        Self { turns_left: AtomicUsize::new(0), next_pause: AtomicUsize::new(8) }
    }

    fn is_due(&self) -> bool {
        self.turns_left.fetch_update(Relaxed, Relaxed, |turns| turns.checked_sub(1)).is_err()
    }

    fn back_off(&self) {
        let pause = self.next_pause.load(Relaxed);
        self.turns_left.store(pause, Relaxed);
        self.next_pause.store((2 * pause).min(128), Relaxed);
    }
}

/// Makes the heaps grow in long strides, and never shrink.
pub fn keep_freed_memory() {
    let (mapped, stride, never) = (MAPPED as libc::c_int, 128 << 20, -1);
    for (setting, value) in
        [(libc::M_MMAP_THRESHOLD, mapped), (libc::M_TOP_PAD, stride), (libc::M_TRIM_THRESHOLD, never)]
    {
        // SAFETY: the call takes plain integers and only stores them.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(test)]
mod tests {
    /// The kernel's flags for the mapping that holds this address.
    fn flags_at(address: usize) -> String {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let holds = |line: &str| {
            let range = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [range.0, range.1].map(|text| usize::from_str_radix(text, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let mut from_mapping = maps.lines().skip_while(|line| holds(line) != Some(true));
        from_mapping.find(|line| line.starts_with("VmFlags")).unwrap().to_owned()
    }

    #[test]
    fn a_large_block_gets_advice_wherever_the_kernel_has_huge_pages() {
        let block = vec![0_u8; 2 * super::MAPPED];
        let flags = flags_at(block.as_ptr().addr() + super::MAPPED);
        let has_advice = flags.contains(" hg") || flags.contains(" nh");
        assert_eq!(has_advice, std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists());
        assert!(block.iter().all(|&byte| byte == 0));
    }

    #[test]
    fn slow_huge_pages_are_tried_ever_more_rarely() {
        let patience = super::Patience::new();
        let tries = (0..200).filter(|_| patience.is_due()).inspect(|_| patience.back_off());
        assert_eq!(tries.collect::<Vec<_>>(), [0, 9, 26, 59, 124]);
    }
}
