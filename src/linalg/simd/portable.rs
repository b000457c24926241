//! Plain arrays, which the compiler vectorises as far as the target allows.
//!
//! On x86 they serve only processors from before AVX2. Inlining them there would double the time of the whole build.

use std::array::from_fn;

use pulp::Scalar;

use super::{Octet, Simd};

impl Simd for Scalar {
    type Vector = Octet;
    const IS_ROOMY: bool = false;

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn splat(self, value: f64) -> Octet {
        [value; 8]
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn load(self, values: &Octet) -> Octet {
        *values
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn widen(self, values: &[f32; 8]) -> Octet {
        values.map(f64::from)
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn octet(self, vector: Octet) -> Octet {
        vector
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn load_last(self, values: &[f64]) -> Octet {
        let mut vector = [0.0; 8];
        vector[8 - values.len()..].copy_from_slice(values);
        vector
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn store_last(self, values: &mut [f64], vector: Octet) {
        values.copy_from_slice(&vector[8 - values.len()..]);
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn expand(self, mask: u8, values: &Octet) -> Octet {
        self.keep(mask, from_fn(|lane| values[(mask & ((1 << lane) - 1)).count_ones() as usize]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn keep(self, mask: u8, vector: Octet) -> Octet {
        from_fn(|lane| if mask >> lane & 1 == 1 { vector[lane] } else { 0.0 })
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn add(self, a: Octet, b: Octet) -> Octet {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sub(self, a: Octet, b: Octet) -> Octet {
        from_fn(|lane| a[lane] - b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn mul(self, a: Octet, b: Octet) -> Octet {
        from_fn(|lane| a[lane] * b[lane])
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn add_product(self, sum: Octet, a: Octet, b: Octet) -> Octet {
        from_fn(|lane| multiply_add(a[lane], b[lane], sum[lane]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sub_product(self, sum: Octet, a: Octet, b: Octet) -> Octet {
        from_fn(|lane| multiply_add(-a[lane], b[lane], sum[lane]))
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    fn sums(self, vectors: [Octet; 8]) -> Octet {
        vectors.map(|v| ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7])))
    }
}

/// Fused only where that is one instruction.
#[inline(always)]
fn multiply_add(a: f64, b: f64, c: f64) -> f64 {
    if cfg!(any(target_arch = "aarch64", target_arch = "powerpc64")) { a.mul_add(b, c) } else { a * b + c }
}
