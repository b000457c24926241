//! Vectors of eight numbers in one AVX-512 register each.

use std::arch::x86_64::__m512d;

use pulp::cast;
use pulp::x86::V4;

use super::{F64x8, Simd};

impl Simd for V4 {
    type Vector = __m512d;
    const HAS_SPARE_REGISTERS: bool = true;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.vectorize(kernel)
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        self.avx512f._mm512_set1_pd(value)
    }

    #[inline(always)]
    fn load(self, values: &F64x8) -> Self::Vector {
        cast(*values)
    }

    #[inline(always)]
    fn widen(self, values: &[f32; 8]) -> Self::Vector {
        self.avx512f._mm512_cvtps_pd(cast(*values))
    }

    #[inline(always)]
    fn to_array(self, vector: Self::Vector) -> F64x8 {
        cast(vector)
    }

    #[inline(always)]
    fn load_last(self, values: &[f64]) -> Self::Vector {
        let skipped = 8_usize.strict_sub(values.len());
        let (start, mask) = (values.as_ptr().wrapping_sub(skipped), (0xff_u32 << skipped) as u8);
        // SAFETY: the load reads only the lanes of the mask, which are the entries of `values`.
        unsafe { self.avx512f._mm512_maskz_loadu_pd(mask, start) }
    }

    #[inline(always)]
    fn store_last(self, values: &mut [f64], vector: Self::Vector) {
        let skipped = 8_usize.strict_sub(values.len());
        let (start, mask) = (values.as_mut_ptr().wrapping_sub(skipped), (0xff_u32 << skipped) as u8);
        // SAFETY: the store writes only the lanes of the mask, which are the entries of `values`.
        unsafe { self.avx512f._mm512_mask_storeu_pd(start, mask, vector) }
    }

    #[inline(always)]
    fn expand(self, mask: u8, values: &F64x8) -> Self::Vector {
        self.avx512f._mm512_maskz_expand_pd(mask, self.load(values))
    }

    #[inline(always)]
    fn keep(self, mask: u8, vector: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_maskz_mov_pd(mask, vector)
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_add_pd(a, b)
    }

    #[inline(always)]
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_sub_pd(a, b)
    }

    #[inline(always)]
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_mul_pd(a, b)
    }

    #[inline(always)]
    fn add_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_fmadd_pd(a, b, sum)
    }

    #[inline(always)]
    fn sub_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx512f._mm512_fnmadd_pd(a, b, sum)
    }

    #[inline(always)]
    fn sums(self, v: [Self::Vector; 8]) -> Self::Vector {
        let low = add_quarters(self, add_lanes(self, v[0], v[1]), add_lanes(self, v[2], v[3]));
        let high = add_quarters(self, add_lanes(self, v[4], v[5]), add_lanes(self, v[6], v[7]));
        add_quarters(self, low, high)
    }
}

/// The sums of neighbouring lanes, from `a` and `b` in turn.
#[inline(always)]
fn add_lanes(s: V4, a: __m512d, b: __m512d) -> __m512d {
    s.add(s.avx512f._mm512_unpacklo_pd(a, b), s.avx512f._mm512_unpackhi_pd(a, b))
}

/// The sums of neighbouring quarters, of `a` and then of `b`.
#[inline(always)]
fn add_quarters(s: V4, a: __m512d, b: __m512d) -> __m512d {
    s.add(s.avx512f._mm512_shuffle_f64x2::<0x88>(a, b), s.avx512f._mm512_shuffle_f64x2::<0xdd>(a, b))
}
