//! Plain arrays, which the compiler vectorises as far as the target allows.
//!
//! On x86 these methods serve only processors from before AVX2. Inlining them there would double the time of the whole
//! build.

use std::array::from_fn;

use pulp::Scalar;

use super::{F64x8, Simd};

impl Simd for Scalar {
    type Vector = F64x8;
    const HAS_SPARE_REGISTERS: bool = false;

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn splat(self, value: f64) -> F64x8 {
        [value; 8]
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn load(self, values: &F64x8) -> F64x8 {
        *values
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn widen(self, values: &[f32; 8]) -> F64x8 {
        values.map(f64::from)
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn to_array(self, vector: F64x8) -> F64x8 {
        vector
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn load_last(self, values: &[f64]) -> F64x8 {
        let mut vector = [0.0; 8];
        vector[8 - values.len()..].copy_from_slice(values);
        vector
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn store_last(self, values: &mut [f64], vector: F64x8) {
        values.copy_from_slice(&vector[8 - values.len()..]);
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn expand(self, mask: u8, values: &F64x8) -> F64x8 {
        self.keep(mask, from_fn(|lane| values[(mask & ((1 << lane) - 1)).count_ones() as usize]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn keep(self, mask: u8, vector: F64x8) -> F64x8 {
        from_fn(|lane| if mask >> lane & 1 == 1 { vector[lane] } else { 0.0 })
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn add(self, a: F64x8, b: F64x8) -> F64x8 {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sub(self, a: F64x8, b: F64x8) -> F64x8 {
        from_fn(|lane| a[lane] - b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn mul(self, a: F64x8, b: F64x8) -> F64x8 {
        from_fn(|lane| a[lane] * b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn add_product(self, sum: F64x8, a: F64x8, b: F64x8) -> F64x8 {
        from_fn(|lane| multiply_add(a[lane], b[lane], sum[lane]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sub_product(self, sum: F64x8, a: F64x8, b: F64x8) -> F64x8 {
        from_fn(|lane| multiply_add(-a[lane], b[lane], sum[lane]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sums(self, vectors: [F64x8; 8]) -> F64x8 {
        vectors.map(|v| ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7])))
    }
}

/// `a b + c`, fused only where that is one instruction.
#[inline(always)]
fn multiply_add(a: f64, b: f64, c: f64) -> f64 {
    if cfg!(any(target_arch = "aarch64", target_arch = "powerpc64")) { a.mul_add(b, c) } else { a * b + c }
}
