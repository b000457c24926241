//! The lines of a grid whose spacing varies along each axis.

use itertools::Itertools;

/// For each axis and interval, into how many parts to divide it. The counts need not be whole numbers.
pub type Divisions = [Vec<f64>; 3];

/// The coordinates along one axis, in rising order.
#[derive(Clone, Debug)]
pub struct Lines {
    pub at: Vec<f64>,
    /// The indices of the lines that never move, since a boundary may end there: those of the first grid.
    stops: Vec<usize>,
}

impl Lines {
    pub fn new(at: Vec<f64>) -> Self {
        Self { stops: (0..at.len()).collect(), at }
    }

    pub fn widths(&self) -> impl Iterator<Item = f64> {
        self.at.windows(2).map(|ends| ends[1] - ends[0])
    }

    /// Every other line. Of an odd number of intervals, the last three become one.
    pub fn thinned(&self) -> Self {
        let (last, inner) = self.at.split_last().expect("an axis has lines");
        Self::new(inner[..inner.len().saturating_sub(1)].iter().step_by(2).chain([last]).copied().collect())
    }

    /// The two lines around `x`, by their indices, with their weights in a linear interpolation.
    pub fn around(&self, x: f64) -> [(usize, f64); 2] {
        let upper = self.at.partition_point(|&line| line < x).max(1).min(self.at.len() - 1);
        let lower = upper.saturating_sub(1);
        let share = if upper > lower { (x - self.at[lower]) / (self.at[upper] - self.at[lower]) } else { 0.0 };
        [(lower, 1.0 - share), (upper, share)]
    }

    /// Raises the parts until those between two stops add up to a whole number.
    pub fn round_up(&self, parts: &mut [f64]) {
        for (&from, &to) in self.stops.iter().tuple_windows() {
            let total: f64 = parts[from..to].iter().sum();
            parts[from..to].iter_mut().for_each(|part| *part *= (total - 1e-9).ceil() / total);
        }
    }

    /// The lines with each interval divided into its `parts`, which must have been rounded up.
    pub fn divided(&self, parts: &[f64]) -> Self {
        let mut divided = Self::new(vec![self.at[0]]);
        for (&from, &to) in self.stops.iter().tuple_windows() {
            let (mut interval, mut before) = (from, 0.0);
            for line in 1..parts[from..to].iter().sum::<f64>().round() as usize {
                while before + parts[interval] < line as f64 {
                    (before, interval) = (before + parts[interval], interval + 1);
                }
                let (low, high) = (self.at[interval], self.at[interval + 1]);
                divided.at.push(low + (high - low) * (line as f64 - before) / parts[interval]);
            }
            divided.stops.push(divided.at.len());
            divided.at.push(self.at[to]);
        }
        divided
    }
}
