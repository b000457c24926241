//! One register a vector.
//!
//! SAFETY, for every block here: only `detect` makes an `Avx512`, so the instructions exist. Whole loads read an array
//! of their size, and masked ones touch only the lanes that lie in their slice.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Octet, Simd};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("popcnt"))
        .then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type Vector = __m512d;
    const IS_ROOMY: bool = true;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512vl,avx512dq,popcnt")]
        fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        unsafe { avx512(kernel) }
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        unsafe { _mm512_set1_pd(value) }
    }

    #[inline(always)]
    fn load(self, values: &Octet) -> Self::Vector {
        unsafe { _mm512_loadu_pd(values.as_ptr()) }
    }

    #[inline(always)]
    fn widen(self, values: &[f32; 8]) -> Self::Vector {
        unsafe { _mm512_cvtps_pd(_mm256_loadu_ps(values.as_ptr())) }
    }

    #[inline(always)]
    fn octet(self, vector: Self::Vector) -> Octet {
        unsafe { transmute::<__m512d, Octet>(vector) }
    }

    #[inline(always)]
    fn load_last(self, values: &[f64]) -> Self::Vector {
        let skipped = 8_usize.strict_sub(values.len());
        unsafe { _mm512_maskz_loadu_pd((0xff_u32 << skipped) as u8, values.as_ptr().wrapping_sub(skipped)) }
    }

    #[inline(always)]
    fn store_last(self, values: &mut [f64], vector: Self::Vector) {
        let skipped = 8_usize.strict_sub(values.len());
        unsafe { _mm512_mask_storeu_pd(values.as_mut_ptr().wrapping_sub(skipped), (0xff_u32 << skipped) as u8, vector) }
    }

    #[inline(always)]
    fn expand(self, mask: u8, values: &Octet) -> Self::Vector {
        unsafe { _mm512_maskz_expand_pd(mask, self.load(values)) }
    }

    #[inline(always)]
    fn keep(self, mask: u8, vector: Self::Vector) -> Self::Vector {
        unsafe { _mm512_maskz_mov_pd(mask, vector) }
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { _mm512_add_pd(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { _mm512_sub_pd(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { _mm512_mul_pd(a, b) }
    }

    #[inline(always)]
    fn add_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { _mm512_fmadd_pd(a, b, sum) }
    }

    #[inline(always)]
    fn sub_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { _mm512_fnmadd_pd(a, b, sum) }
    }

    #[inline(always)]
    fn sums(self, v: [Self::Vector; 8]) -> Self::Vector {
        let low = self.add_quarters(self.add_lanes(v[0], v[1]), self.add_lanes(v[2], v[3]));
        let high = self.add_quarters(self.add_lanes(v[4], v[5]), self.add_lanes(v[6], v[7]));
        self.add_quarters(low, high)
    }
}

impl Avx512 {
    /// The sums of neighbouring lanes, from `a` and `b` in turn.
    #[inline(always)]
    fn add_lanes(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { self.add(_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)) }
    }

    /// The sums of neighbouring quarters, of `a` and then of `b`.
    #[inline(always)]
    fn add_quarters(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { self.add(_mm512_shuffle_f64x2::<0x88>(a, b), _mm512_shuffle_f64x2::<0xdd>(a, b)) }
    }
}
