//! Tables of time whose knots are no events, so that one step may span thousands of them.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Expr;
use super::interval::Interval;
use super::knots::off_chord;
use super::node::Node;
use super::table::Table;
use super::variable::{Values, Variable};

/// An integral is kept for each cell of time that has about this many knots.
const KNOTS_A_CELL: f64 = 32.0;
/// The most cells in one window. A longer window takes longer cells.
const MAX_CELLS: f64 = 4096.0;
/// Scatter within this many times a table's noise shows at the ends of any step, and so in the estimate of its error.
const SCATTER: f64 = 4.0;
/// A spike stands this many times further from the chord than the step does, or the table from its mean.
const SPIKE: f64 = 6.0;
/// Scatter beyond this fraction of the values may be a fast wave, which the ends of the steps could miss.
const LARGEST_NOISE: f64 = 0.02;

/// The integrals over cells of time, by the text of the integrand with the cells' length, and by the cell's number.
/// Every pass of a run asks for the same ones.
#[derive(Default)]
pub struct Integrals(Mutex<FxHashMap<String, FxHashMap<i64, f64>>>);

impl Node {
    /// The tables without events that are read at a function of time alone, each with that function.
    pub fn eventless_tables(&self) -> impl Iterator<Item = (&Table, &Node)> {
        let tables = self.descendants().filter_map(Self::as_lookup);
        tables.filter(|(table, argument)| !table.has_events && argument.depends_on_time_alone())
    }

    /// The mean of a function of time alone.
    pub fn mean_over(&self, window: Interval) -> f64 {
        let in_cells =
            self.eventless_tables().find_map(|(table, argument)| self.mean_in_cells(table, argument, window));
        in_cells.unwrap_or_else(|| self.plain_mean(window))
    }

    fn plain_mean(&self, window: Interval) -> f64 {
        let mut mean = 0.0;
        let add = |time: f64, weight: f64| mean += weight * self.eval(&Values::default().with(Variable::T, time));
        self.each_point_of_mean(Variable::T, window, &Values::default(), add);
        mean
    }

    /// `None` if the window holds no whole cell.
    fn mean_in_cells(&self, table: &Table, argument: &Node, window: Interval) -> Option<f64> {
        let middle = Values::default().with(Variable::T, window.low.midpoint(window.high));
        let (rate, [low, high]) = (argument.eval_with_slope(&middle, &[Variable::T][..]).1.abs(), table.span());
        let spacing = (high - low) / table.knots.count() as f64 / rate;
        let length = (KNOTS_A_CELL * spacing).max(window.width() / MAX_CELLS).log2().ceil().exp2();
        let (first, last) = ((window.low / length).ceil(), (window.high / length).floor());
        (length.is_normal() && first < last && first.abs().max(last.abs()) < 1e15).then_some(())?;
        let integral = |low: f64, high: f64| (high - low) * self.plain_mean(Interval { low, high });
        let mut known = table.integrals.0.lock().expect("a panic ends the job");
        let cells = known.entry(format!("{length} {self:?}")).or_default();
        let of_cell = |cell: i64| {
            *cells.entry(cell).or_insert_with(|| integral(cell as f64 * length, (cell + 1) as f64 * length))
        };
        let whole: f64 = (first as i64..last as i64).map(of_cell).sum();
        Some((integral(window.low, first * length) + whole + integral(last * length, window.high)) / window.width())
    }
}

/// How far tables depart from their chords over one step, in fractions of the range of their values.
#[derive(Clone, Copy, Default)]
pub struct Departure {
    /// The mean distance.
    pub mean: f64,
    /// The same without the noise.
    pub beyond_noise: f64,
    /// The same again, but zero unless the step has a spike.
    pub of_spikes: f64,
}

impl Departure {
    pub fn max(self, other: Self) -> Self {
        Self {
            mean: self.mean.max(other.mean),
            beyond_noise: self.beyond_noise.max(other.beyond_noise),
            of_spikes: self.of_spikes.max(other.of_spikes),
        }
    }
}

impl Table {
    fn departure(&self, range: Interval) -> Departure {
        let (knots, chord) = (&self.knots, [range.low, range.high].map(|at| [at, self.eval_with_slope(at).0]));
        let (mut last, mut area, mut peak) = ([range.low, 0.0], 0.0, 0_f64);
        for &point in knots.points[knots.inside(range)].iter().chain([&chord[1]]) {
            let distance = off_chord(point, chord);
            (area, last) = (area + 0.5 * (distance + last[1]) * (point[0] - last[0]), [point[0], distance]);
            peak = peak.max(distance);
        }
        let (mean, scatter) = (area / range.width(), SCATTER * knots.noise);
        let relative = |distance: f64| {
            if distance > 0.0 && knots.range.width() > 0.0 { distance / knots.range.width() } else { 0.0 }
        };
        Departure {
            mean: relative(mean),
            beyond_noise: relative(mean - scatter.min(LARGEST_NOISE * knots.range.magnitude())),
            of_spikes: if peak > SPIKE * mean.min(knots.spread).max(scatter) { relative(mean - scatter) } else { 0.0 },
        }
    }
}

impl Expr {
    /// The departure of the expression's tables without events over a step.
    pub fn departure(&self, Interval { low, high }: Interval) -> Departure {
        let of_table = |(table, argument): (&Table, &Node)| {
            let at = |time: f64| argument.eval(&Values::default().when(time, low.midpoint(high)));
            table.departure(Interval::between(at(low), at(high)))
        };
        self.root.eventless_tables().map(of_table).fold(Departure::default(), Departure::max)
    }

    pub fn has_eventless_table(&self) -> bool {
        self.root.eventless_tables().next().is_some()
    }
}
