//! Fills the inside of a border with the vertices of equilateral triangles, which leaves little to refine.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::path::distance_to_segment;
use crate::mesh::{Bounds, Point};

const ROW_HEIGHT: f64 = 0.866_025_403_784_438_6;
/// Points keep this many spacings from the border, and so stay out of the circles on its segments.
const MARGIN: f64 = 0.56;
/// An offset that no figure is likely to share, so that symmetry causes no ties.
const PHASE: [f64; 2] = [0.271_828, 0.314_159];

/// The lattice points inside the `segments`, which must form closed loops, and be no longer than `spacing`.
pub fn points(segments: &[[Point; 2]], spacing: f64) -> Vec<Point> {
    let shift = |row: i64| PHASE[0] + 0.5 * (row & 1) as f64;
    let at = |row: i64, column: i64| {
        [(column as f64 + shift(row)) * spacing, (row as f64 + PHASE[1]) * ROW_HEIGHT * spacing, 0.0]
    };
    let row_from = |y: f64| (y / (ROW_HEIGHT * spacing) - PHASE[1]).ceil() as i64;
    let column_from = |row: i64, x: f64| (x / spacing - shift(row)).ceil() as i64;

    let mut crossings = Vec::new();
    let mut too_close = FxHashSet::default();
    for &[a, b] in segments {
        let bounds = Bounds::of([a, b]);
        for row in row_from(bounds.low[1])..row_from(bounds.high[1]) {
            let t = ((at(row, 0)[1] - a[1]) / (b[1] - a[1])).clamp(0.0, 1.0);
            crossings.push((row, column_from(row, a[0] + t * (b[0] - a[0]))));
        }
        let Bounds { low, high } = bounds.grown(MARGIN * spacing);
        for row in row_from(low[1])..row_from(high[1]) {
            let near = (column_from(row, low[0])..column_from(row, high[0])).map(|column| (row, column));
            too_close
                .extend(near.filter(|&(row, column)| distance_to_segment(at(row, column), [a, b]) < MARGIN * spacing));
        }
    }
    crossings.sort_unstable();
    let inside =
        crossings.into_iter().tuples().flat_map(|((row, from), (_, to))| (from..to).map(move |column| (row, column)));
    inside.filter(|place| !too_close.contains(place)).map(|(row, column)| at(row, column)).collect()
}
