//! Moves a mesh with the shapes that it fills, and keeps its cells.
//!
//! The displacement is one function of the position for all figures, so that nodes which they share stay together. Each
//! side asks for its own motion along its normal, with a weight of one over its distance, which between two parallel sides
//! is linear interpolation. On the side itself, that motion is met exactly, and nodes may slide along it.

mod body;

use itertools::{Itertools, izip};
use nalgebra::{Matrix3, Vector3};

pub use body::{Body, Prism};

use super::point::{self, Point};
use super::{Bounds, Mesh, Order};
use crate::threads;

/// A point is on a side within the first of these fractions of its body's size. Within the second, the weight grows no more.
const ON_SIDE: f64 = 1e-9;
const NEAREST: f64 = 1e-5;
/// Keeps sides that are all but parallel from sending a node to their far intersection.
const DAMPING: f64 = 1e-4;
const PROJECTIONS: usize = 4;
/// Sides disagree at a node if this fraction of their motion is left unmet.
const DISAGREEMENT: f64 = 0.02;

/// A surface that is no side of a figure, and that the mesh must follow too. For a point before and after its move, it gives the
/// values of the old and of the new level function, which are zero on the surface.
pub type LevelSet<'a> = Box<dyn Fn(Point, Point) -> [f64; 2] + Sync + 'a>;

/// What one surface asks of a point: to move by `shortfall` along `normal`.
#[derive(Clone, Copy)]
struct Demand {
    normal: Point,
    shortfall: f64,
    weight: f64,
    is_exact: bool,
}

#[derive(Default)]
pub struct Morph<'a> {
    pub bodies: Vec<Body>,
    pub level_sets: Vec<LevelSet<'a>>,
    /// The size of the whole model, which must be the same for all of its meshes.
    pub size: f64,
}

pub struct Moved {
    pub mesh: Mesh,
    /// The largest relative change of the way between two corners of a cell.
    pub distortion: f64,
    pub farthest: f64,
    /// A place where two sides lie on each other and move differently, so that they would part or overlap.
    pub conflict: Option<Point>,
}

/// The move that meets the demands best, by weighted least squares.
fn compromise(demands: impl Iterator<Item = Demand>, damping: f64) -> Point {
    let (mut matrix, mut load) = (Matrix3::identity() * damping, Vector3::zeros());
    for Demand { normal, shortfall, weight, .. } in demands {
        let normal = Vector3::from(normal);
        matrix += normal * normal.transpose() * weight;
        load += normal * (weight * shortfall);
    }
    matrix.cholesky().map_or([0.0; 3], |factors| factors.solve(&load).into())
}

impl Morph<'_> {
    fn demand_of(&self, level_set: &LevelSet, from: Point, to: Point) -> Option<Demand> {
        let ([old, new], step) = (level_set(from, to), 1e-6 * self.size);
        let slope = |axis: usize| {
            let at =
                |offset: f64| level_set(from, std::array::from_fn(|it| to[it] + f64::from(it == axis) * offset))[1];
            (at(step) - at(-step)) / (2.0 * step)
        };
        let gradient = [0, 1, 2].map(slope);
        let (length, normal) = (point::norm(gradient), point::unit(gradient));
        let (distance, shortfall) = (old.abs() / length, (old - new) / length);
        let (weight, is_exact) = (distance.max(NEAREST * self.size).recip(), distance <= ON_SIDE * self.size);
        (shortfall.is_finite() && distance.is_finite()).then_some(Demand { normal, shortfall, weight, is_exact })
    }

    /// Where a point goes, and whether the sides that it lies on disagree about that. That is `None` if it is on no side.
    fn moved(&self, bodies: &[&Body], from: Point) -> (Point, Option<bool>) {
        let of_sides = |to: Point| bodies.iter().flat_map(move |body| body.demands(from, to));
        let of_level_sets = |to: Point| self.level_sets.iter().filter_map(move |it| self.demand_of(it, from, to));
        let (sides, others) = (of_sides(from).collect_vec(), of_level_sets(from).collect_vec());
        let mut to = point::add(from, compromise(sides.iter().chain(&others).copied(), 1e-9 / self.size));
        let largest =
            |demands: &[Demand]| demands.iter().filter(|it| it.is_exact).map(|it| it.shortfall.abs()).reduce(f64::max);
        let (asked, noise) = (largest(&sides), 1e-15 * (point::norm(from) + self.size));
        let mut project = |with_level_sets: bool| {
            let mut left = 0.0;
            for _ in 0..=PROJECTIONS {
                let all = of_sides(to).chain(of_level_sets(to).take_while(|_| with_level_sets));
                let exact = all.filter(|it| it.is_exact).map(|it| Demand { weight: 1.0, ..it }).collect_vec();
                left = largest(&exact).unwrap_or(0.0);
                if left <= noise {
                    break;
                }
                to = point::add(to, compromise(exact.into_iter(), DAMPING));
            }
            left
        };
        if largest(&others).is_some() {
            project(true);
        }
        // The sides have the last word.
        let disagree = asked.map(|asked| project(false) > DISAGREEMENT * asked + 1e3 * noise);
        (to, disagree)
    }

    /// Moves the mesh of one of the `bodies`.
    pub fn apply(&self, mesh: &Mesh) -> Moved {
        let bounds = mesh.bounds();
        let bodies = self.bodies.iter().filter(|body| body.reaches(bounds)).collect_vec();
        let of_chunk = |points: &[Point]| points.iter().map(|&at| self.moved(&bodies, at)).collect_vec();
        let (points, disagree): (Vec<_>, Vec<_>) = threads::map(mesh.points.chunks(1024), of_chunk).flatten().unzip();
        let conflict = mesh.skin.iter().find_map(|facet| {
            let corners = mesh.facet_nodes(facet, Order::First);
            corners.clone().all(|node| disagree[node as usize] == Some(true)).then_some(())?;
            let middle = point::mean(corners.map(|node| mesh.point(node)));
            self.moved(&bodies, middle).1.unwrap_or(true).then_some(middle)
        });
        Moved { conflict, ..Moved::new(mesh, points) }
    }
}

impl Moved {
    /// The mesh with these points. Straight edges stay straight.
    pub fn new(old: &Mesh, points: Vec<Point>) -> Self {
        let (mut mesh, mut distortion) = (Mesh { points, ..old.clone() }, 0.0_f64);
        mesh.points.iter_mut().for_each(|at| at[old.dim..].fill(0.0));
        for (cell, &shape) in old.shapes.iter().enumerate() {
            let nodes = old.cell_nodes(cell, old.geometry());
            let (corners, middles) = nodes.split_at(shape.corner_count());
            for (&node, ends) in izip!(middles, shape.middle_nodes()) {
                let ends = |mesh: &Mesh| ends.iter().map(|&end| mesh.point(corners[end])).collect_vec();
                let around = Bounds::of(ends(old));
                if point::distance(old.point(node), point::mean(ends(old)))
                    <= 1e-11 * around.diagonal() + around.round_off()
                {
                    mesh.points[node as usize] = point::mean(ends(&mesh));
                }
            }
            for [&a, &b] in corners.iter().array_combinations() {
                let [before, after] = [old, &mesh].map(|it| point::sub(it.point(a), it.point(b)));
                distortion = distortion.max(point::distance(before, after) / point::norm(before));
            }
        }
        let farthest = izip!(&old.points, &mesh.points).map(|(&a, &b)| point::distance(a, b)).fold(0.0, f64::max);
        Self { mesh, distortion, farthest, conflict: None }
    }
}
