//! One number for each of several cells. A formula written in `Lanes` compiles to vector instructions.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

/// The number of cells in a batch: enough to hide the cost of the loops and choices around a formula, and few enough to
/// stay in the cache.
pub const LANES: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

/// Stops the compiler from vectorising the loop around a formula. It would do so across nodes, with gathers that take five
/// times as long as the plain vector instructions across the lanes.
#[inline(always)]
#[allow(unsafe_code, reason = "an empty `asm!`")]
fn keep_loop_scalar() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags))
    }
}

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..LANES {
            lanes.0[lane] = value(lane);
        }
        keep_loop_scalar();
        lanes
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_fn(|lane| self.0[lane].abs())
    }

    /// Whether all lanes pass the test. Every lane is tested, since stopping early would take a branch for each.
    #[inline(always)]
    pub fn all(self, test: impl Fn(f64) -> bool) -> bool {
        let mut all = true;
        for value in self.0 {
            all &= test(value);
        }
        all
    }

    /// The dot product over the first `dim` axes of two vectors.
    #[inline(always)]
    pub fn dot(a: &[Self; 3], b: &[Self; 3], dim: usize) -> Self {
        let planar = a[0] * b[0] + a[1] * b[1];
        if dim == 2 { planar } else { planar + a[2] * b[2] }
    }
}

impl From<f64> for Lanes {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([value; LANES])
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Lanes>> $operator<T> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                let other = other.into();
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Lanes {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_fn(|lane| -self.0[lane])
    }
}
