//! Keeps page faults rare. A run frees and takes again several times its peak memory, and glibc would hand each freed
//! stretch back to the kernel and fetch it again, 4 KiB at a time.
#![allow(unsafe_code, reason = "the global allocator, and calls into libc")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::memory;

const HUGE_PAGE: usize = 2 << 20;
/// Blocks of this size get a mapping of their own, which ends with them. glibc allows no higher limit.
const MAPPED: usize = 32 << 20;
/// Smaller blocks are many, and lie between larger ones.
const NOTICED: usize = 1024;

static IS_LIMITED: AtomicBool = AtomicBool::new(false);

/// The system's allocator, with a request for huge pages wherever its heaps grow, as long as they come faster than small ones.
/// If it has no memory, the process ends with a message.
struct OnHugePages;

#[global_allocator]
static ALLOCATOR: OnHugePages = OnHugePages;

// SAFETY: every call is passed on to `System` as it is, and `advised` returns the block untouched.
unsafe impl GlobalAlloc for OnHugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `alloc`.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `alloc_zeroed`.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `realloc`, and every block comes from `System`.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract of `dealloc`, and every block comes from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        memory::exhausted(size, "the model");
    }
    if size >= NOTICED {
        advise(block, size);
    }
    block
}

/// A page is small for good once it is touched, so the advice runs ahead of the first block that ends in each.
fn advise(block: *mut u8, size: usize) {
    static REACHED: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; 4096];
    static COSTS: Costs = Costs::new();
    let last = (block.addr() + size) / HUGE_PAGE;
    let reached = &REACHED[last % REACHED.len()];
    if size < MAPPED && reached.load(Relaxed) == last {
        return;
    }
    reached.store(last, Relaxed);
    if IS_LIMITED.load(Relaxed) {
        memory::require(0, "the model");
    }
    let tell = |pages: Range<usize>, advice| {
        let start = block.with_addr(pages.start * HUGE_PAGE);
        // SAFETY: none of this advice changes contents or access, and it skips what is not mapped. Failing is harmless.
        unsafe { libc::madvise(start.cast(), pages.len() * HUGE_PAGE, advice) };
    };
    let pages = block.addr() / HUGE_PAGE..last + 1 + if size < MAPPED { MAPPED / HUGE_PAGE } else { 0 };
    let choose = |is_huge: bool| tell(pages.clone(), if is_huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE });
    let is_huge = COSTS.favour_huge();
    choose(is_huge);
    let (fresh, started) = (if size >= 2 * HUGE_PAGE { last - 1 } else { last + 1 }, Instant::now());
    tell(fresh..fresh + 1, libc::MADV_POPULATE_WRITE);
    COSTS.note(is_huge, started.elapsed().as_micros() as u64);
    if COSTS.favour_huge() != is_huge {
        choose(!is_huge);
    }
}

/// The microseconds that fresh memory takes, in small pages and in a huge one. The second is usually a tenth of the
/// first, but can be five times as much: where the kernel must compact memory for it, and in a virtual machine that
/// gives all its free huge pages back to its host.
struct Costs([AtomicU64; 2]);

impl Costs {
    const fn new() -> Self {
        Self([AtomicU64::new(1000), AtomicU64::new(500)])
    }

    fn favour_huge(&self) -> bool {
        /// About what a huge page saves in the dozen passes of one solve.
        const LATER_GAIN: u64 = 600;
        self.0[1].load(Relaxed) < self.0[0].load(Relaxed) + LATER_GAIN
    }

    /// One slow turn may be chance. The other kind's cost fades, so that it is tried again in time.
    fn note(&self, is_huge: bool, microseconds: u64) {
        const WAS_THERE: u64 = 15;
        if microseconds > WAS_THERE {
            let (own, other) = (&self.0[usize::from(is_huge)], &self.0[usize::from(!is_huge)]);
            own.store(microseconds.min(4 * own.load(Relaxed)), Relaxed);
            other.store(other.load(Relaxed) - other.load(Relaxed) / 64, Relaxed);
        }
    }
}

/// Makes the heaps grow in long strides, and never shrink. A limit also counts what they have only reserved, so under
/// one the strides are shorter and the heaps fewer.
pub fn keep_freed_memory() {
    let limit = memory::limit().map(|limit| limit.0);
    IS_LIMITED.store(limit.is_some(), Relaxed);
    let (mapped, stride, never) = (MAPPED as libc::c_int, limit.map_or(usize::MAX, |it| it / 128).min(128 << 20), -1);
    let settings =
        [(libc::M_MMAP_THRESHOLD, mapped), (libc::M_TOP_PAD, stride as libc::c_int), (libc::M_TRIM_THRESHOLD, never)];
    let heaps = limit.map(|limit| (libc::M_ARENA_MAX, (limit >> 29).clamp(1, 1024) as libc::c_int));
    for (setting, value) in settings.into_iter().chain(heaps) {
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
    fn the_cheaper_kind_of_page_is_taken_and_the_other_is_tried_now_and_then() {
        let costs = super::Costs::new();
        let huge_turns = |[small, huge]: [u64; 2]| {
            let turns = (0..1000).map(|_| costs.favour_huge());
            let noted = turns.inspect(|&is_huge| costs.note(is_huge, if is_huge { huge } else { small }));
            noted.filter(|&is_huge| is_huge).count()
        };
        assert_eq!(huge_turns([900, 80]), 1000);
        assert!((1..20).contains(&huge_turns([900, 6000])));
        assert!(huge_turns([12_000, 6000]) > 950);
    }
}
