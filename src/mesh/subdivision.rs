//! Divides a cell or a facet into simplices on which some expressions are smooth, so that Gauss rules integrate them.
//!
//! Interval arithmetic shows where a peak or a wave needs smaller simplices. Where an expression jumps or has a kink,
//! a simplex is cut along a plane, once the border is flat enough within it.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use itertools::Itertools;

use super::contact::{Corner, Fragment, Region};
use super::point::{self, Bounds, Point};
use super::quadrature::{self, QuadraturePoint};
use super::{CellMap, FacetMap, Order, Shape};
use crate::expr::{Expr, Interval, Ranges, Switch, Values, Variable};

/// A cell is bisected into at most this many simplices, and cut into at most four times as many.
const MAX_SIMPLICES: usize = 4096;
/// A border that is nearer than this fraction of a simplex to its side counts as that side.
const MARGIN: f64 = 1e-5;
/// How far a border may bend within a simplex that is cut, as a fraction of the simplex, for first-order elements.
const BEND: f64 = 0.06;
const GENTLE_BEND: f64 = 0.2;
/// The least degree of the rule on a simplex, for which the limits on steepness are made.
pub const LEAST_DEGREE: usize = 4;

/// The corners of a simplex, in the reference coordinates of its cell or facet.
#[derive(Clone, Debug)]
pub struct Simplex(ArrayVec<Point, 4>);

impl Simplex {
    /// The simplices that make up a reference cell.
    fn tiling(shape: Shape) -> Vec<Self> {
        let tiles: &[&[usize]] = match shape {
            Shape::Line => &[&[0, 1]],
            Shape::Triangle => &[&[0, 1, 2]],
            Shape::Tetrahedron => &[&[0, 1, 2, 3]],
            Shape::Quadrangle => &[&[0, 1, 2], &[0, 2, 3]],
            Shape::Prism => &[&[0, 1, 2, 3], &[1, 2, 3, 4], &[2, 3, 4, 5]],
            Shape::Hexahedron => {
                &[&[0, 1, 2, 6], &[0, 2, 3, 6], &[0, 3, 7, 6], &[0, 7, 4, 6], &[0, 4, 5, 6], &[0, 5, 1, 6]]
            }
        };
        tiles.iter().map(|corners| Self(corners.iter().map(|&corner| shape.nodes()[corner]).collect())).collect()
    }

    pub fn centre(&self) -> Point {
        point::mean(self.0.iter().copied())
    }

    fn edges(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        (0..self.0.len()).array_combinations()
    }

    /// The two simplices on either side of a point of an edge. The first keeps the edge's start.
    fn split(&self, [from, to]: [usize; 2], share: f64) -> [Self; 2] {
        [to, from].map(|moved| {
            let mut half = self.clone();
            half.0[moved] = point::between(self.0[from], self.0[to], share);
            half
        })
    }

    /// Cuts the simplex where a linear function, which has these `values` at the corners, meets the rising `levels`.
    fn cut(self, values: [f64; 4], levels: &[f64], parts: &mut Vec<Self>) {
        let (low, high) =
            values[..self.0.len()].iter().fold((f64::MAX, f64::MIN), |(a, b), &it| (a.min(it), b.max(it)));
        let levels = &levels[..levels.partition_point(|&level| level < high)];
        let levels = &levels[levels.partition_point(|&level| level <= low)..];
        let Some(&level) = levels.get(levels.len() / 2).filter(|_| parts.len() < 4 * MAX_SIMPLICES) else {
            return parts.push(self);
        };
        let is_crossed = |&[a, b]: &[usize; 2]| values[a].min(values[b]) < level && level < values[a].max(values[b]);
        let edge @ [from, to] = self.edges().find(is_crossed).expect("the level lies between two corners");
        for (half, moved) in
            self.split(edge, (level - values[from]) / (values[to] - values[from])).into_iter().zip([to, from])
        {
            let mut values = values;
            values[moved] = level;
            half.cut(values, levels, parts);
        }
    }

    /// The image of a point of a cell's rule on the reference simplex.
    fn place(&self, shape: Shape, at: &QuadraturePoint) -> QuadraturePoint {
        let edge = |axis: usize| self.0.get(axis + 1).map_or([0.0, 0.0, 1.0], |&end| point::sub(end, self.0[0]));
        let xi = (0..3).fold(self.0[0], |xi, axis| point::add(xi, point::scale(edge(axis), at.xi[axis])));
        QuadraturePoint::new(shape, xi, at.weight * point::dot(point::cross(edge(0), edge(1)), edge(2)).abs())
    }

    pub fn fragment(&self, facet: &FacetMap) -> Fragment {
        Fragment { corners: self.0.iter().map(|&xi| Corner { at: facet.position_at(xi), xi }).collect() }
    }
}

/// How a switch lies in a simplex.
enum Border {
    Absent,
    /// It bends most along this edge.
    Curved([usize; 2]),
    /// It is where a linear function with these values at the corners meets these levels.
    Flat([f64; 4], Vec<f64>),
}

/// The expressions of an integral that vary in space, at one time.
#[derive(Clone)]
pub struct Integrand<'e> {
    exprs: Vec<&'e Expr>,
    switches: Vec<Switch<'e>>,
    /// The time and the time inside its step. They are NaN for what does not move, to mean any time.
    times: [f64; 2],
    bend: f64,
}

impl<'e> Integrand<'e> {
    /// `None` if no expression varies in space. A higher `order` follows curved borders more closely, so that an error
    /// estimate that compares two orders has the error of the quadrature in it.
    pub fn new(exprs: impl IntoIterator<Item = &'e Expr>, order: Order, times: [f64; 2]) -> Option<Self> {
        let exprs = exprs.into_iter().filter(|expr| expr.uses_any(&Variable::POSITION)).collect_vec();
        let (switches, bend) =
            (exprs.iter().flat_map(|expr| expr.switches_in_space()).collect(), BEND / f64::from(order as u8).powf(1.5));
        (!exprs.is_empty()).then_some(Self { exprs, switches, times, bend })
    }

    pub fn at(&self, times: [f64; 2]) -> Self {
        Self { times, ..self.clone() }
    }

    /// Whether the places that are rough may change in time.
    pub fn moves(&self) -> bool {
        self.exprs.iter().any(|expr| expr.moves())
    }

    /// Whether some expression is steep within a box, and whether one may switch there.
    fn roughness(&self, bounds: Bounds) -> (bool, bool) {
        let margin = point::scale(bounds.extent(), MARGIN);
        let ranges = Ranges::within(point::add(bounds.low, margin), point::sub(bounds.high, margin));
        // What does not move is rough in the same places whenever it is switched on.
        let ranges = if self.times[0].is_nan() { ranges } else { ranges.when(self.times[0], self.times[1]) };
        let each = self.exprs.iter().map(|expr| expr.enclose(&ranges).1);
        each.fold((false, false), |all, rough| (all.0 || rough.is_steep, all.1 || rough.switches))
    }

    pub fn is_smooth_in(&self, bounds: Bounds) -> bool {
        self.roughness(bounds) == (false, false)
    }

    fn border(&self, switch: &Switch, simplex: &Simplex, position: &dyn Fn(Point) -> Point, may_bend: bool) -> Border {
        // Points just inside are on the right side of the switches that the simplex was cut along.
        let (centre, count) = (simplex.centre(), simplex.0.len());
        let values =
            |xi: Point| Values::at(position(point::between(xi, centre, MARGIN))).when(self.times[0], self.times[1]);
        let corners: [f64; 4] = std::array::from_fn(|i| simplex.0.get(i).map_or(0.0, |&xi| switch.value(&values(xi))));
        let mut range = corners[..count].iter().map(|&it| Interval::point(it)).fold(Interval::EMPTY, Interval::hull);
        let (mut sum, mut worst) = (0.0, (0.0, [0, 1]));
        let mut on_edges = range;
        for [a, b] in simplex.edges() {
            let middle = switch.value(&values(point::between(simplex.0[a], simplex.0[b], 0.5)));
            let bulge = middle - corners[a].midpoint(corners[b]);
            (range, sum) = (range.hull(Interval::point(middle)), sum + bulge);
            let rise = corners[b] - corners[a];
            if rise.abs() < 4.0 * bulge.abs() {
                on_edges = on_edges.hull(Interval::point(middle + rise * rise / (16.0 * bulge)));
            }
            worst = if bulge.abs() > worst.0 { (bulge.abs(), [a, b]) } else { worst };
        }
        let is_curved = may_bend && worst.0 > self.bend * range.width();
        // A border that bends little has its extremes on the edges. It may run along a side that was made to follow it.
        let slack = (2.0 * worst.0).min(0.1 * self.bend * range.width());
        let reach = match worst.0 < GENTLE_BEND * range.width() || !is_curved {
            true => Interval::between(on_edges.low + slack, on_edges.high - slack),
            false => Interval::between(range.low - worst.0, range.high + worst.0),
        };
        let levels = switch.levels_within(reach, &values(centre)).take(MAX_SIMPLICES).collect_vec();
        // With the mean bulge added, the plane leaves as much on the wrong side as it takes from it.
        let mean = point::mean(corners[..count].iter().map(|&it| [it; 3]))[0];
        let shift = 4.0 * sum / (count * (count + 1)) as f64;
        match () {
            _ if levels.is_empty() => Border::Absent,
            _ if is_curved => Border::Curved(worst.1),
            _ => Border::Flat(corners.map(|value| mean + (value - mean) / (1.0 - MARGIN) + shift), levels),
        }
    }

    /// The parts of some simplices, or `None` if they need no division.
    fn divide(&self, simplices: Vec<Simplex>, position: &dyn Fn(Point) -> Point) -> Option<Vec<Simplex>> {
        // Each simplex waits with the number of the switches that it has been cut along.
        let (given, mut done) = (simplices.len(), Vec::new());
        let mut waiting: VecDeque<_> = simplices.into_iter().map(|simplex| (simplex, 0)).collect();
        while let Some((simplex, passed)) = waiting.pop_front() {
            let corners: ArrayVec<Point, 4> = simplex.0.iter().map(|&xi| position(xi)).collect();
            let (is_steep, switches) = self.roughness(Bounds::of(corners.iter().copied()));
            let has_room = done.len() + waiting.len() < MAX_SIMPLICES;
            if is_steep && passed == 0 && has_room {
                let edge = self.steepest_edge(&simplex, &corners);
                waiting.extend(simplex.split(edge, 0.5).map(|half| (half, 0)));
                continue;
            }
            let mut borders = self.switches.iter().enumerate().skip(passed).take_while(|_| switches);
            let border = borders.find_map(|(index, switch)| match self.border(switch, &simplex, position, has_room) {
                Border::Absent => None,
                border => Some((index, border)),
            });
            match border {
                Some((index, Border::Curved(edge))) => {
                    waiting.extend(simplex.split(edge, 0.5).map(|half| (half, index)))
                }
                Some((index, Border::Flat(values, levels))) if done.len() + waiting.len() < 4 * MAX_SIMPLICES => {
                    let mut parts = Vec::new();
                    simplex.cut(values, &levels, &mut parts);
                    waiting.extend(parts.into_iter().map(|part| (part, index + 1)));
                }
                _ => done.push(simplex),
            }
        }
        (done.len() > given).then_some(done)
    }

    /// The longest edge along the axes that the expressions vary along.
    fn steepest_edge(&self, simplex: &Simplex, corners: &[Point]) -> [usize; 2] {
        let counts = Variable::POSITION.map(|axis| f64::from(self.exprs.iter().any(|expr| expr.uses(axis))));
        let length =
            |&[a, b]: &[usize; 2]| -> f64 { (0..3).map(|i| counts[i] * (corners[a][i] - corners[b][i]).powi(2)).sum() };
        simplex.edges().max_by(|a, b| length(a).total_cmp(&length(b))).expect("a simplex has edges")
    }

    pub fn divide_cell(&self, cell: &CellMap) -> Option<Vec<Simplex>> {
        (!self.is_smooth_in(cell.bounds()))
            .then(|| self.divide(Simplex::tiling(cell.shape), &|xi| cell.position_at(xi)))?
    }

    pub fn divide_region(&self, region: &Region, facet: &FacetMap) -> Option<Vec<Simplex>> {
        (!self.is_smooth_in(facet.bounds())).then_some(())?;
        let simplices = match region {
            Region::Whole => Simplex::tiling(facet.shape),
            Region::Part(fragments) => {
                let place = |corner: Corner| if facet.is_skewed() { facet.locate(corner.at) } else { corner.xi };
                let simplex = |corners: [Corner; 3]| {
                    Simplex(corners.map(place).into_iter().take(facet.shape.dim() + 1).collect())
                };
                fragments.iter().flat_map(Fragment::simplices).map(simplex).collect()
            }
        };
        self.divide(simplices, &|xi| facet.position_at(xi))
    }
}

/// The quadrature points of one cell: those of its plain rule, or those of a rule on each of its simplices.
pub struct CellRule<S> {
    shape: Shape,
    points: &'static [QuadraturePoint],
    simplices: Option<S>,
    count: usize,
    placed: Option<Box<QuadraturePoint>>,
}

impl<S: AsRef<[Simplex]>> CellRule<S> {
    #[inline(always)]
    pub fn new(shape: Shape, degree: usize, simplices: Option<S>) -> Self {
        let points = match simplices {
            None => quadrature::rule(shape, degree),
            // The degree of a product of cells counts along each axis, and that of a simplex in all.
            Some(_) => {
                let total = if shape.is_simplex() { degree } else { (degree * shape.dim()).min(10) };
                quadrature::rule([Shape::Triangle, Shape::Tetrahedron][shape.dim() - 2], total.max(LEAST_DEGREE))
            }
        };
        Self { shape, points, simplices, count: 0, placed: None }
    }

    /// The next point. Those of simplices are made one at a time, since each has all its bases with it.
    #[inline(always)]
    pub fn next_point(&mut self) -> Option<&QuadraturePoint> {
        self.count += 1;
        if self.simplices.is_none() { self.points.get(self.count - 1) } else { self.place(self.count - 1) }
    }

    #[inline(never)]
    fn place(&mut self, index: usize) -> Option<&QuadraturePoint> {
        let simplex = self.simplices.as_ref()?.as_ref().get(index / self.points.len())?;
        Some(self.placed.insert(Box::new(simplex.place(self.shape, &self.points[index % self.points.len()]))))
    }
}
