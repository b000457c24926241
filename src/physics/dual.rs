//! Dual numbers, which carry their derivatives, so that a law is written once and Newton's method gets its Jacobian.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::mesh::point::{self, Point};

/// A value with its derivatives (`slopes`) with respect to up to three variables.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    pub value: f64,
    pub slopes: Point,
}

impl Dual {
    /// The independent variable number `index`, at `value`.
    #[inline]
    pub fn variable(value: f64, index: usize) -> Self {
        Self { value, slopes: std::array::from_fn(|i| f64::from(i == index)) }
    }

    /// The chain rule: a function of this number, from the function's value and derivative here.
    #[inline]
    pub fn mapped(self, value: f64, slope: f64) -> Self {
        Self { value, slopes: point::scale(self.slopes, slope) }
    }

    /// The value of the tangent plane where all variables are zero. `variables` has their values here.
    #[inline]
    pub fn intercept(self, variables: Point) -> f64 {
        self.value - point::dot(self.slopes, variables)
    }

    pub fn max(self, other: Self) -> Self {
        if other.value > self.value { other } else { self }
    }

    pub fn min(self, other: Self) -> Self {
        if other.value < self.value { other } else { self }
    }

    pub fn abs(self) -> Self {
        self.max(-self)
    }
}

impl From<f64> for Dual {
    #[inline]
    fn from(value: f64) -> Self {
        Self { value, slopes: [0.0; 3] }
    }
}

impl<T: Into<Dual>> Add<T> for Dual {
    type Output = Self;

    #[inline]
    fn add(self, other: T) -> Self {
        let other = other.into();
        Self { value: self.value + other.value, slopes: point::add(self.slopes, other.slopes) }
    }
}

impl Neg for Dual {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.mapped(-self.value, -1.0)
    }
}

impl<T: Into<Dual>> Sub<T> for Dual {
    type Output = Self;

    #[inline]
    fn sub(self, other: T) -> Self {
        let other = other.into();
        Self { value: self.value - other.value, slopes: point::sub(self.slopes, other.slopes) }
    }
}

impl<T: Into<Dual>> Mul<T> for Dual {
    type Output = Self;

    #[inline]
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let slopes = point::add(point::scale(self.slopes, other.value), point::scale(other.slopes, self.value));
        Self { value: self.value * other.value, slopes }
    }
}

impl<T: Into<Dual>> Div<T> for Dual {
    type Output = Self;

    #[inline]
    fn div(self, other: T) -> Self {
        let other = other.into();
        let value = self.value / other.value;
        Self {
            value,
            slopes: point::scale(point::sub(self.slopes, point::scale(other.slopes, value)), 1.0 / other.value),
        }
    }
}
