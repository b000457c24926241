//! The choice of vector instructions. `pulp` detects what the processor has, and compiles each kernel for it.
//!
//! [`vectorised`] runs plain loops, which the compiler vectorises. `with_simd!` runs kernels that are written in the
//! vectors of eight numbers of [`Simd`]. Every instruction set adds those in the same order, so the sets that fuse
//! multiplication and addition give the same bits.
#![allow(unsafe_code, reason = "masked loads and stores, and prefetching")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use std::ops::{Deref, DerefMut};

use pulp::Arch;

pub type F64x8 = [f64; 8];

/// Arithmetic on vectors of eight numbers, for the tokens with which `pulp` proves that the processor has an
/// instruction set. `pulp::Simd` will not do: its width varies, and it lacks `expand` and `sums`. Bit `i` of a mask
/// stands for lane `i`.
///
/// Code that calls these methods must be inlined into `run` all the way down, closures included, or each instruction
/// becomes a call.
pub trait Simd: Copy {
    type Vector: Copy;
    /// Whether eight vectors leave registers to spare.
    const HAS_SPARE_REGISTERS: bool;

    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, value: f64) -> Self::Vector;
    fn load(self, values: &F64x8) -> Self::Vector;
    fn widen(self, values: &[f32; 8]) -> Self::Vector;
    fn to_array(self, vector: Self::Vector) -> F64x8;
    /// Loads up to eight values into the last lanes, after zeros.
    fn load_last(self, values: &[f64]) -> Self::Vector;
    fn store_last(self, values: &mut [f64], vector: Self::Vector);
    /// The first values, in order, in the lanes of the mask, and zeros in the others.
    fn expand(self, mask: u8, values: &F64x8) -> Self::Vector;
    /// The vector with zeros in the lanes outside the mask.
    fn keep(self, mask: u8, vector: Self::Vector) -> Self::Vector;

    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `sum + a b`.
    fn add_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `sum - a b`.
    fn sub_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Lane `k` is the sum of the lanes of vector `k`.
    fn sums(self, vectors: [Self::Vector; 8]) -> Self::Vector;
}

/// Prefetches an address, which need not be valid. The line goes to the L2 cache, which allows more outstanding misses
/// than L1.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}

/// The widest instruction set of this processor.
#[inline(always)]
pub fn instruction_set() -> Arch {
    #[cfg(test)]
    if let Some(chosen) = tests::CHOSEN.get() {
        return chosen;
    }
    Arch::new()
}

/// Runs `kernel` compiled for AVX2, if the processor has it. These kernels are many and large, so they get no further
/// copy for AVX-512.
#[inline(always)]
pub fn vectorised<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(kernel);
    }
    kernel()
}

/// Like `vectorised`, with AVX-512 where there is that: for the few kernels that are worth a copy more.
#[inline(always)]
pub fn widest<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = pulp::x86::V4::try_new() {
        return avx512.vectorize(kernel);
    }
    vectorised(kernel)
}

/// Evaluates the body with the widest `Simd` of this processor.
macro_rules! with_simd {
    (|$simd:ident| $body:expr) => {{
        match $crate::linalg::simd::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => $crate::linalg::simd::with_simd!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $crate::linalg::simd::with_simd!($simd, $body),
            _ => {
                let $simd = pulp::Scalar::new();
                $crate::linalg::simd::with_simd!($simd, $body)
            }
        }
    }};
    ($simd:ident, $body:expr) => {
        $crate::linalg::simd::Simd::run(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// A loop over some of the numbers below eight that is sure to be unrolled, so that arrays of vectors stay in
/// registers.
macro_rules! unrolled {
    ($k:ident from $first:expr => $body:expr) => {
        $crate::linalg::simd::unrolled!([0 1 2 3 4 5 6 7] $k, $first, $body)
    };
    ($k:ident down to $first:expr => $body:expr) => {
        $crate::linalg::simd::unrolled!([7 6 5 4 3 2 1 0] $k, $first, $body)
    };
    ([$($value:literal)*] $k:ident, $first:expr, $body:expr) => {{
        $({
            const $k: usize = $value;
            if const { $k + 1 > $first } {
                $body;
            }
        })*
    }};
}

/// Evaluates the body with a number below eight as a constant.
macro_rules! with_constant {
    ($name:ident = $number:expr => $body:expr) => {
        $crate::linalg::simd::with_constant!([0 1 2 3 4 5 6 7] $name, $number, $body)
    };
    ([$($value:literal)*] $name:ident, $number:expr, $body:expr) => {
        match $number {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            _ => unreachable!("the number is below eight"),
        }
    };
}

pub(super) use {unrolled, with_constant, with_simd};

/// The mask of the lanes after this one.
pub const fn after(lane: usize) -> u8 {
    (0xfe_u32 << lane) as u8
}

/// The eight values from `start` on.
#[inline(always)]
pub fn eight<T>(values: &[T], start: usize) -> &[T; 8] {
    values[start..start + 8].try_into().expect("there are eight")
}

/// A buffer of numbers that starts on a cache line.
#[derive(Default)]
pub struct Aligned {
    values: Vec<f64>,
    start: usize,
}

impl Aligned {
    /// Makes room for at least `count` numbers. All are zero if the buffer had to grow, and otherwise unchanged.
    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.len() < count {
            self.values = vec![0.0; count + 7];
            self.start = self.values.as_ptr().addr().wrapping_neg() % 64 / 8;
        }
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::cell::Cell;

    use super::*;

    thread_local! {
        pub static CHOSEN: Cell<Option<Arch>> = const { Cell::new(None) };
    }

    /// Runs a test once for each set of instructions that this processor has.
    pub fn on_all_instructions(mut test: impl FnMut()) {
        let mut available = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        if let Arch::V4(avx512) = Arch::new() {
            available.push(Arch::V3(*avx512));
        }
        for instructions in available {
            CHOSEN.set(Some(instructions));
            test();
        }
        CHOSEN.set(None);
    }

    fn exercise<S: Simd>(s: S) -> Vec<F64x8> {
        let sample = |k: usize| -> F64x8 { std::array::from_fn(|lane| ((8 * k + lane) as f64).sin()) };
        let [a, b, c] = [0, 1, 2].map(|k| s.load(&sample(k)));
        let two = s.splat(2.0);
        let mut results = vec![s.add(a, b), s.sub(a, b), s.mul(a, b), s.add_product(c, a, two)];
        results.extend([s.sub_product(c, a, two), s.widen(&sample(0).map(|value| value as f32))]);
        results.push(s.sums(std::array::from_fn(|k| s.load(&sample(k)))));
        results.extend((0..=255).flat_map(|mask| [s.expand(mask, &sample(1)), s.keep(mask, a)]));
        for count in 0..=8 {
            let mut stored = [9.0; 8];
            s.store_last(&mut stored[..count], a);
            results.extend([s.load(&stored), s.load_last(&sample(1)[..count])]);
        }
        results.into_iter().map(|vector| s.to_array(vector)).collect()
    }

    #[test]
    fn all_instructions_do_what_the_portable_ones_do() {
        on_all_instructions(|| assert_eq!(with_simd!(|s| exercise(s)), exercise(pulp::Scalar::new())));
    }
}
