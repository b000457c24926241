//! Keeps page faults rare. A run frees and takes again several times its peak memory, and glibc would hand each freed
//! stretch back to the kernel and fetch it again, 4 KiB at a time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const HUGE_PAGE: usize = 2 << 20;
/// Blocks of this size get a mapping of their own, which ends with them. glibc allows no higher limit.
const MAPPED: usize = 32 << 20;
/// Smaller blocks are many, and lie between larger ones.
const NOTICED: usize = 1024;

/// The system's allocator, with a request for huge pages wherever its heaps grow.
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
    let last = (block.addr() + size) / HUGE_PAGE;
    let reached = &REACHED[last % REACHED.len()];
    if size < MAPPED && reached.load(Relaxed) == last {
        return;
    }
    reached.store(last, Relaxed);
    let start = block.map_addr(|address| address / HUGE_PAGE * HUGE_PAGE);
    let end = (last + if size < MAPPED { 4 } else { 1 }) * HUGE_PAGE;
    // SAFETY: this advice changes neither contents nor access, and skips what is not mapped. Failing does no harm.
    unsafe { libc::madvise(start.cast(), end - start.addr(), libc::MADV_HUGEPAGE) };
}

/// Makes the heaps grow in long strides, and never shrink.
pub fn keep_freed_memory() {
    let (stride, never) = (MAPPED as libc::c_int, -1);
    for (setting, value) in
        [(libc::M_MMAP_THRESHOLD, stride), (libc::M_TOP_PAD, stride), (libc::M_TRIM_THRESHOLD, never)]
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
    fn a_large_block_is_marked_for_huge_pages_wherever_the_kernel_has_them() {
        let block = vec![0_u8; 2 * super::MAPPED];
        let is_marked = flags_at(block.as_ptr().addr() + super::MAPPED).contains(" hg");
        assert_eq!(is_marked, std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists());
    }
}
