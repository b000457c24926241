//! Vectors of eight numbers in two AVX2 registers each.

use std::arch::x86_64::{__m256d, __m256i};

use pulp::cast;
use pulp::x86::V3;

use super::{F64x8, Simd};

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

impl Simd for V3 {
    type Vector = [__m256d; 2];
    const HAS_SPARE_REGISTERS: bool = false;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.vectorize(kernel)
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        [self.avx._mm256_set1_pd(value); 2]
    }

    #[inline(always)]
    fn load(self, values: &F64x8) -> Self::Vector {
        let halves = values.as_chunks::<4>().0;
        [cast(halves[0]), cast(halves[1])]
    }

    #[inline(always)]
    fn widen(self, values: &[f32; 8]) -> Self::Vector {
        let halves = values.as_chunks::<4>().0;
        [self.avx._mm256_cvtps_pd(cast(halves[0])), self.avx._mm256_cvtps_pd(cast(halves[1]))]
    }

    #[inline(always)]
    fn to_array(self, vector: Self::Vector) -> F64x8 {
        cast(vector)
    }

    #[inline(always)]
    fn load_last(self, values: &[f64]) -> Self::Vector {
        let skipped = 8_usize.strict_sub(values.len());
        let (start, [low, high]) = (values.as_ptr().wrapping_sub(skipped), lanes((0xff_u32 << skipped) as u8));
        // SAFETY: the loads read only the lanes of their masks, which are the entries of `values`.
        unsafe { [self.avx._mm256_maskload_pd(start, low), self.avx._mm256_maskload_pd(start.wrapping_add(4), high)] }
    }

    #[inline(always)]
    fn store_last(self, values: &mut [f64], vector: Self::Vector) {
        values.copy_from_slice(&self.to_array(vector)[8 - values.len()..]);
    }

    #[inline(always)]
    fn expand(self, mask: u8, values: &F64x8) -> Self::Vector {
        let rest = &values[(mask & 15).count_ones() as usize..];
        self.keep(mask, [spread(self, mask & 15, values), spread(self, mask >> 4, rest)])
    }

    #[inline(always)]
    fn keep(self, mask: u8, vector: Self::Vector) -> Self::Vector {
        let lanes = lanes(mask);
        [self.avx._mm256_and_pd(vector[0], cast(lanes[0])), self.avx._mm256_and_pd(vector[1], cast(lanes[1]))]
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.avx._mm256_add_pd(a[0], b[0]), self.avx._mm256_add_pd(a[1], b[1])]
    }

    #[inline(always)]
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.avx._mm256_sub_pd(a[0], b[0]), self.avx._mm256_sub_pd(a[1], b[1])]
    }

    #[inline(always)]
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.avx._mm256_mul_pd(a[0], b[0]), self.avx._mm256_mul_pd(a[1], b[1])]
    }

    #[inline(always)]
    fn add_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.fma._mm256_fmadd_pd(a[0], b[0], sum[0]), self.fma._mm256_fmadd_pd(a[1], b[1], sum[1])]
    }

    #[inline(always)]
    fn sub_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.fma._mm256_fnmadd_pd(a[0], b[0], sum[0]), self.fma._mm256_fnmadd_pd(a[1], b[1], sum[1])]
    }

    #[inline(always)]
    fn sums(self, v: [Self::Vector; 8]) -> Self::Vector {
        self.add(
            [four_sums(self, &v[..4], 0), four_sums(self, &v[4..], 0)],
            [four_sums(self, &v[..4], 1), four_sums(self, &v[4..], 1)],
        )
    }
}

/// A mask of eight bits as two vectors, with all bits set in the lanes of the mask.
#[inline(always)]
fn lanes(mask: u8) -> [__m256i; 2] {
    [cast(LANES[usize::from(mask & 15)]), cast(LANES[usize::from(mask >> 4)])]
}

/// The first `values`, in order, in the lanes of a mask of four bits. The other lanes are unspecified.
#[inline(always)]
fn spread(s: V3, mask: u8, values: &[f64]) -> __m256d {
    let four: [f64; 4] = *values.first_chunk().expect("there are four at least");
    cast(s.avx2._mm256_permutevar8x32_ps(cast(four), cast(SOURCES[usize::from(mask)])))
}

/// For each of four vectors, the sum of the lanes in one half of it.
#[inline(always)]
fn four_sums(V3 { avx, .. }: V3, v: &[[__m256d; 2]], half: usize) -> __m256d {
    let (a, b) = (avx._mm256_hadd_pd(v[0][half], v[1][half]), avx._mm256_hadd_pd(v[2][half], v[3][half]));
    avx._mm256_add_pd(avx._mm256_permute2f128_pd::<0x20>(a, b), avx._mm256_permute2f128_pd::<0x31>(a, b))
}
