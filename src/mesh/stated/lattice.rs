//! Samples that are the centres or the Gauss points of a flat grid, however it is graded. The grid's lines then follow
//! from the samples, so each gets the very area that its solver gives it.

use itertools::{Itertools, izip};

use crate::mesh::contact::{Fragment, HalfSpace};
use crate::mesh::point::{self, Point};
use crate::mesh::{Shape, quadrature};

const MOST_GAUSS_POINTS: usize = 6;
/// Coordinates that differ by this fraction of the grid's width are the same. The last line may miss by a hundred times
/// as much, since it sums the rounding of all samples.
const SAME: f64 = 1e-5;

struct Axis {
    direction: Point,
    /// The ends of the samples' cells, in rising order.
    edges: Vec<f64>,
}

pub struct Lattice {
    axes: Vec<Axis>,
    /// The samples, with the last axis running fastest.
    samples: Vec<usize>,
}

/// The ends of the cells of `stops`, if those are the Gauss points of intervals from `low` to `high`, `order` in each.
fn edges(stops: &[f64], [low, high]: [f64; 2], order: usize) -> Option<Vec<f64>> {
    let rule = quadrature::rule(Shape::Line, 2 * order - 1);
    let rule = rule.iter().map(|at| (at.xi[0], at.weight)).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let (mut edges, slack) = (vec![low], 100.0 * SAME * (high - low));
    for group in stops.chunks(order) {
        let start = edges[edges.len() - 1];
        let width = 2.0 * (group.iter().sum::<f64>() / order as f64 - start);
        let fits = |(stop, (xi, _)): (&f64, &(f64, f64))| (start + xi * width - stop).abs() < 0.01 * width;
        (group.len() == rule.len() && izip!(group, &rule).all(fits)).then_some(())?;
        rule.iter().for_each(|(_, weight)| edges.push(edges[edges.len() - 1] + weight * width));
    }
    let last = std::mem::replace(edges.last_mut()?, high);
    ((last - high).abs() < slack && edges.is_sorted()).then_some(edges)
}

impl Axis {
    fn new(direction: Point, places: &[Point], corners: &[Point]) -> Option<Self> {
        let along = |x: &Point| point::dot(*x, direction);
        let (low, high) = corners.iter().map(along).minmax().into_option()?;
        let stops = places.iter().map(along).sorted_by(f64::total_cmp).dedup_by(|a, b| b - a < SAME * (high - low));
        let stops = stops.collect_vec();
        // The pairs of an even grid's Gauss points could pass for centres, so the highest order comes first.
        let edges = (1..=MOST_GAUSS_POINTS).rev().find_map(|order| edges(&stops, [low, high], order))?;
        Some(Self { direction, edges })
    }

    fn count(&self) -> usize {
        self.edges.len() - 1
    }

    fn index(&self, x: Point) -> usize {
        self.edges[1..self.count()].partition_point(|&edge| edge < point::dot(x, self.direction))
    }

    /// The pieces of a fragment between the edges, each with its index.
    fn cut(&self, fragment: &Fragment) -> Vec<(usize, Fragment)> {
        let (first, last) = fragment.positions().map(|x| self.index(x)).minmax().into_option().unwrap_or_default();
        let above =
            |edge: usize| HalfSpace { origin: point::scale(self.direction, self.edges[edge]), inward: self.direction };
        let piece = |index: usize| {
            let piece = if index > first { fragment.clipped(above(index))? } else { fragment.clone() };
            Some((index, if index < last { piece.clipped(above(index + 1).opposite())? } else { piece }))
        };
        (first..=last).filter_map(piece).collect()
    }
}

impl Lattice {
    /// The grid along these directions that has the samples and spans the `corners`, if there is one.
    pub fn new(directions: &[Point], samples: &[(usize, Point)], corners: &[Point]) -> Option<Self> {
        let places = samples.iter().map(|sample| sample.1).collect_vec();
        let axes: Vec<Axis> = directions.iter().map(|&it| Axis::new(it, &places, corners)).collect::<Option<_>>()?;
        let number = |x: Point| axes.iter().fold(0, |number, axis| number * axis.count() + axis.index(x));
        let numbered = samples.iter().map(|&(sample, x)| (number(x), sample)).sorted().collect_vec();
        let is_full = numbered.iter().map(|it| it.0).eq(0..axes.iter().map(Axis::count).product());
        is_full.then(|| Self { samples: numbered.into_iter().map(|it| it.1).collect(), axes })
    }

    /// Cuts a fragment into the samples' cells.
    pub fn cells(&self, fragment: &Fragment) -> Vec<(usize, Fragment)> {
        let mut cells = vec![(0, fragment.clone())];
        for axis in &self.axes {
            let cut = |(number, cell): (usize, Fragment)| {
                axis.cut(&cell).into_iter().map(move |(index, piece)| (number * axis.count() + index, piece))
            };
            cells = cells.into_iter().flat_map(cut).collect();
        }
        cells.into_iter().map(|(number, cell)| (self.samples[number], cell)).collect()
    }
}
