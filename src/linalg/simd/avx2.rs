//! Two registers a vector.
//!
//! SAFETY, for every block here: only `detect` makes an `Avx2`, so the instructions exist. Whole loads read an array
//! of their size, and masked ones touch only the lanes that lie in their slice.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Octet, Simd};

/// For each mask of four lanes, all the bits of those lanes.
static LANES: [[i64; 4]; 16] = TABLES.0;
/// For each mask of four lanes, the halves of the value that `expand` puts in each.
static SOURCES: [[i32; 8]; 16] = TABLES.1;

const TABLES: ([[i64; 4]; 16], [[i32; 8]; 16]) = {
    let (mut lanes, mut sources, mut entry) = ([[0; 4]; 16], [[0; 8]; 16], 0_usize);
    while entry < 64 {
        let (mask, lane) = (entry / 4, entry % 4);
        let source = (mask & ((1 << lane) - 1)).count_ones() as i32;
        lanes[mask][lane] = -((mask >> lane & 1) as i64);
        (sources[mask][2 * lane], sources[mask][2 * lane + 1]) = (2 * source, 2 * source + 1);
        entry += 1;
    }
    (lanes, sources)
};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt"))
            .then_some(Self(()))
    }
}

impl Simd for Avx2 {
    type Vector = [__m256d; 2];
    const IS_ROOMY: bool = false;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,popcnt")]
        fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        unsafe { avx2(kernel) }
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        unsafe { [_mm256_set1_pd(value); 2] }
    }

    #[inline(always)]
    fn load(self, values: &Octet) -> Self::Vector {
        unsafe { [_mm256_loadu_pd(values.as_ptr()), _mm256_loadu_pd(values[4..].as_ptr())] }
    }

    #[inline(always)]
    fn widen(self, values: &[f32; 8]) -> Self::Vector {
        unsafe { [_mm256_cvtps_pd(_mm_loadu_ps(values.as_ptr())), _mm256_cvtps_pd(_mm_loadu_ps(values[4..].as_ptr()))] }
    }

    #[inline(always)]
    fn octet(self, vector: Self::Vector) -> Octet {
        unsafe { transmute::<[__m256d; 2], Octet>(vector) }
    }

    #[inline(always)]
    fn load_last(self, values: &[f64]) -> Self::Vector {
        let skipped = 8_usize.strict_sub(values.len());
        let (start, [low, high]) = (values.as_ptr().wrapping_sub(skipped), self.lanes((0xff_u32 << skipped) as u8));
        unsafe { [_mm256_maskload_pd(start, low), _mm256_maskload_pd(start.wrapping_add(4), high)] }
    }

    #[inline(always)]
    fn store_last(self, values: &mut [f64], vector: Self::Vector) {
        values.copy_from_slice(&self.octet(vector)[8 - values.len()..]);
    }

    #[inline(always)]
    fn expand(self, mask: u8, values: &Octet) -> Self::Vector {
        let rest = &values[(mask & 15).count_ones() as usize..];
        self.keep(mask, [self.spread(mask & 15, values), self.spread(mask >> 4, rest)])
    }

    #[inline(always)]
    fn keep(self, mask: u8, vector: Self::Vector) -> Self::Vector {
        let lanes = self.lanes(mask);
        unsafe {
            [
                _mm256_and_pd(vector[0], _mm256_castsi256_pd(lanes[0])),
                _mm256_and_pd(vector[1], _mm256_castsi256_pd(lanes[1])),
            ]
        }
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { [_mm256_add_pd(a[0], b[0]), _mm256_add_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { [_mm256_sub_pd(a[0], b[0]), _mm256_sub_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { [_mm256_mul_pd(a[0], b[0]), _mm256_mul_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn add_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { [_mm256_fmadd_pd(a[0], b[0], sum[0]), _mm256_fmadd_pd(a[1], b[1], sum[1])] }
    }

    #[inline(always)]
    fn sub_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        unsafe { [_mm256_fnmadd_pd(a[0], b[0], sum[0]), _mm256_fnmadd_pd(a[1], b[1], sum[1])] }
    }

    #[inline(always)]
    fn sums(self, v: [Self::Vector; 8]) -> Self::Vector {
        self.add(
            [self.four_sums(&v[..4], 0), self.four_sums(&v[4..], 0)],
            [self.four_sums(&v[..4], 1), self.four_sums(&v[4..], 1)],
        )
    }
}

impl Avx2 {
    #[inline(always)]
    fn lanes(self, mask: u8) -> [__m256i; 2] {
        unsafe { transmute::<[[i64; 4]; 2], _>([LANES[usize::from(mask & 15)], LANES[usize::from(mask >> 4)]]) }
    }

    #[inline(always)]
    fn spread(self, mask: u8, values: &[f64]) -> __m256d {
        unsafe {
            let sources = transmute::<[i32; 8], __m256i>(SOURCES[usize::from(mask)]);
            _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_loadu_ps(values[..4].as_ptr().cast()), sources))
        }
    }

    #[inline(always)]
    fn four_sums(self, v: &[[__m256d; 2]], half: usize) -> __m256d {
        unsafe {
            let (a, b) = (_mm256_hadd_pd(v[0][half], v[1][half]), _mm256_hadd_pd(v[2][half], v[3][half]));
            _mm256_add_pd(_mm256_permute2f128_pd::<0x20>(a, b), _mm256_permute2f128_pd::<0x31>(a, b))
        }
    }
}
