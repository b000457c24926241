//! Shares work out among a rank's threads.
//!
//! All work passes through one loop behind a pointer. A copy of rayon's machinery for each caller would slow the build.
#![allow(unsafe_code, reason = "calls `sched_getaffinity`, which rustix limits to 1024 cores")]

use std::sync::Mutex;

use rayon::prelude::*;

pub fn count() -> usize {
    rayon::current_num_threads()
}

/// The cores that this thread may run on.
pub fn affinity() -> Vec<usize> {
    // Room for 8192 cores, which is the most that Linux supports.
    let mut mask = [0 as libc::c_ulong; 8192 / libc::c_ulong::BITS as usize];
    // SAFETY: the call writes no more than the given size.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let bits = libc::c_ulong::BITS as usize;
    (0..mask.len() * bits).filter(|core| mask[core / bits] >> (core % bits) & 1 == 1).collect()
}

/// All the work is done on return. The results keep the order of the items, each of which should be worth a microsecond or more.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> std::vec::IntoIter<T> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    share_out(slots.len(), &|index| {
        let slot = &mut *slots[index].lock().expect("a panic ends the run");
        slot.1 = slot.0.take().map(&work);
    });
    let result =
        |slot: Mutex<(Option<I>, Option<T>)>| slot.into_inner().ok().and_then(|slot| slot.1).expect("all work is done");
    slots.into_iter().map(result).collect::<Vec<_>>().into_iter()
}

pub fn each<I: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) + Sync) {
    map(items, work);
}

fn share_out(items: usize, work: &(dyn Fn(usize) + Sync)) {
    if count() == 1 { (0..items).for_each(work) } else { (0..items).into_par_iter().for_each(work) }
}
