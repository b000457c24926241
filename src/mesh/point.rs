//! Points, vectors and bounding boxes. In 2D the third coordinate is zero.

use serde::{Deserialize, Serialize};

pub type Point = [f64; 3];

#[inline]
pub fn add(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline]
pub fn sub(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline]
pub fn scale(a: Point, factor: f64) -> Point {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

#[inline]
pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline]
pub fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
pub fn norm(a: Point) -> f64 {
    dot(a, a).sqrt()
}

#[inline]
pub fn distance(a: Point, b: Point) -> f64 {
    norm(sub(a, b))
}

#[inline]
pub fn unit(a: Point) -> Point {
    scale(a, 1.0 / norm(a))
}

/// The point a fraction `t` of the way from `a` to `b`.
#[inline]
pub fn between(a: Point, b: Point, t: f64) -> Point {
    add(a, scale(sub(b, a), t))
}

#[inline]
pub fn mean(points: impl IntoIterator<Item = Point>) -> Point {
    let (sum, count) = points.into_iter().fold(([0.0; 3], 0.0), |(sum, count), point| (add(sum, point), count + 1.0));
    scale(sum, 1.0 / count)
}

/// A number for a message: six significant digits, without trailing zeros.
pub fn rounded(value: f64) -> String {
    significant(value, 6)
}

pub fn significant(value: f64, digits: usize) -> String {
    let short: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if short == 0.0 || (1e-4..1e7).contains(&short.abs()) { format!("{}", short + 0.0) } else { format!("{short:e}") }
}

/// A value with its error bar, rounded to that. A bar below the printed digits is left out.
pub fn with_bar(value: f64, bar: Option<f64>) -> String {
    match bar {
        Some(f64::INFINITY) => format!("{} (singular)", significant(value, 3)),
        Some(bar) if bar > 1e-6 * value.abs() && value.is_finite() => {
            // A bar that would start with a 1 gets a second digit. It is rounded up.
            let place = (0.5 * bar).log10().floor() as i32;
            let (bar, value) = ((bar / 10_f64.powi(place)).ceil(), (value / 10_f64.powi(place)).round() + 0.0);
            let shown = |digits: f64| match place {
                -6..=0 => format!("{:.*}", -place as usize, digits * 10_f64.powi(place)),
                1.. if value.abs().max(bar) * 10_f64.powi(place) < 1e7 => format!("{}", digits * 10_f64.powi(place)),
                _ if digits == 0.0 => "0".to_owned(),
                _ => format!("{:.*e}", digits.abs().log10() as usize, digits * 10_f64.powi(place)),
            };
            format!("{} ± {}", shown(value), shown(bar))
        }
        _ => rounded(value),
    }
}

/// A vector whose components share an error bar, such as `(0, 1000) ± 2`. Round-off beside the largest is shown as zero.
pub fn vector_with_bar(vector: &[f64], bar: Option<f64>) -> String {
    let largest = vector.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
    let bar = bar.filter(|&bar| bar > 1e-6 * largest);
    let (mut shown, mut suffix) = (Vec::new(), String::new());
    for &value in vector {
        let text = with_bar(if value.abs() < 1e-7 * largest { 0.0 } else { value }, bar);
        let (value, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
        shown.push(value.to_owned());
        suffix = rest.to_owned();
    }
    if let [alone] = &shown[..] { format!("{alone}{suffix}") } else { format!("({}){suffix}", shown.join(", ")) }
}

/// A point for a message, such as `(0.5, 1)`.
pub fn describe(point: Point, dim: usize) -> String {
    format!("({})", point[..dim].iter().map(|&x| rounded(x)).collect::<Vec<_>>().join(", "))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    #[inline]
    pub fn of(points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self { low: point, high: point }))
    }

    /// Like `of`, for one or more points whose number is known, which is quicker.
    #[inline(always)]
    pub fn around<const N: usize>(points: [Point; N]) -> Self {
        let first = Self { low: points[0], high: points[0] };
        points[1..].iter().fold(first, |bounds, &point| bounds.union(Self { low: point, high: point }))
    }

    #[inline]
    pub fn union(mut self, other: Self) -> Self {
        for axis in 0..3 {
            // Plain comparisons compile to one instruction; `f64::min` also handles NaN.
            self.low[axis] = if other.low[axis] < self.low[axis] { other.low[axis] } else { self.low[axis] };
            self.high[axis] = if other.high[axis] > self.high[axis] { other.high[axis] } else { self.high[axis] };
        }
        self
    }

    /// The common part; its extent is negative along an axis that separates the two.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self {
            low: std::array::from_fn(|axis| self.low[axis].max(other.low[axis])),
            high: std::array::from_fn(|axis| self.high[axis].min(other.high[axis])),
        }
    }

    #[inline]
    pub fn grown(self, margin: f64) -> Self {
        Self { low: sub(self.low, [margin; 3]), high: add(self.high, [margin; 3]) }
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        (0..3).fold(true, |all, axis| all & (self.low[axis] <= other.high[axis]) & (other.low[axis] <= self.high[axis]))
    }

    #[inline]
    pub fn contains(self, point: Point) -> bool {
        self.meets(Self { low: point, high: point })
    }

    #[inline]
    pub fn extent(self) -> Point {
        sub(self.high, self.low)
    }

    #[inline]
    pub fn centre(self) -> Point {
        between(self.low, self.high, 0.5)
    }

    #[inline]
    pub fn diagonal(self) -> f64 {
        norm(self.extent())
    }

    /// The distance below which two points of this box differ by round-off alone.
    pub fn round_off(self) -> f64 {
        1e-10 * self.diagonal() + 1e-14 * norm(self.low).max(norm(self.high))
    }
}
