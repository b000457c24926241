//! The surfaces in space at which a formula jumps, or a condition starts to hold.

use super::comparison::{Comparison, Point};
use super::switch::Switch;
use super::variable::Values;

/// Two borders with the same debug text lie in the same place.
#[derive(Clone, Copy, Debug)]
pub struct Border<'a>(pub(super) Source<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Source<'a> {
    Comparison(&'a Comparison),
    Jump(Switch<'a>),
}

impl Border<'_> {
    /// The value of a function of the position that has one of its `level`s on the border.
    pub fn value(self, at: Point) -> f64 {
        match self.0 {
            Source::Comparison(comparison) => comparison.difference(at),
            Source::Jump(switch) => switch.value(&Values::at(at)),
        }
    }

    /// The level that is nearest to a value. A pulse or a `floor` has many.
    pub fn level(self, near: f64, at: Point) -> f64 {
        let Source::Jump(switch) = self.0 else { return 0.0 };
        let levels = switch.levels.around([near; 2], &Values::at(at));
        levels.min_by(|a, b| (a - near).abs().total_cmp(&(b - near).abs())).unwrap_or(f64::NAN)
    }
}
