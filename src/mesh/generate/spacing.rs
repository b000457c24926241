//! Divides a curve into intervals between the marks on it.

/// Marks closer than this fraction of their curve are one mark.
pub const SAME_MARK: f64 = 1e-7;

/// `SAME_MARK` for a curve of this `length` in a figure with this `diagonal`. Faces are claimed and joined to a
/// ten-millionth of the diagonal, so a shorter face could not be told from its ends.
pub fn same_mark(length: f64, diagonal: f64) -> f64 {
    (1.1 * SAME_MARK * diagonal / length).clamp(SAME_MARK, 1e-3)
}

/// 0, the marks in order, and 1, each more than `gap` beyond the one before.
pub fn stops(mut marks: Vec<f64>, gap: f64) -> Vec<f64> {
    marks.retain(|&mark| mark > gap && mark < 1.0 - gap);
    marks.sort_by(f64::total_cmp);
    marks.dedup_by(|mark, kept| *mark - *kept <= gap);
    [0.0].into_iter().chain(marks).chain([1.0]).collect()
}

/// The fewest intervals of at most `size`, forgiving round-off.
pub fn intervals(length: f64, size: f64) -> f64 {
    (length / size - 1e-6).ceil().max(1.0)
}

/// The `count + 1` ends of equal intervals, of which the first and the last are exact.
pub fn divide(from: f64, to: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |step| from + (to - from) * step as f64 / count as f64).chain([to])
}
