//! A shape's mesh in a form that can be refined where it pays, onto the shape's true curves and surfaces.

use std::sync::Arc;

use super::border::Border;
use super::focus::{Focus, graded};
use super::lines::{Divisions, Lines};
use super::newest_vertex::{bisected, lead_with_longest_sides};
use super::path::Circle;
use super::{Marks, Request, grid, unstructured};
use crate::expr::Switch;
use crate::mesh::blending::Blending;
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::splitting::Splitter;
use crate::mesh::{Bisections, Bounds, Mesh, Order, Point, conforming, extrusion, point};

/// The most bisections for a focus. They make edges a thousand times shorter.
const DEEPEST: usize = 20;

#[derive(Clone)]
pub struct Sketch {
    /// The first-order mesh, in the figure's own coordinates.
    pub(super) plain: Mesh,
    pub(super) transform: Transform,
    /// The grid lines of each axis, while the mesh is a grid.
    lines: Option<Vec<Lines>>,
    is_cut: bool,
    /// The points by which edges are compared, once a grid has been bisected.
    metric: Option<Vec<Point>>,
    /// For each label, the circle that its facets lie on, if they do.
    circles: Vec<Option<Circle>>,
    /// For a solid with curved surfaces: what bends the straight cells, and the cell of it that each of them lies in.
    pub(super) blending: Option<(Arc<Blending>, Vec<u32>)>,
}

impl Sketch {
    /// The cells of `generate::mesh`, or unless they are cut, those of `generate::blocks`.
    pub fn new(
        figure: &Figure,
        transform: &Transform,
        resolution: Resolution,
        is_cut: bool,
        refinements: u32,
        marks: &dyn Marks,
    ) -> Result<Self, String> {
        let request = Request { transform, resolution, order: Order::First, is_cut, refinements, marks };
        let (plain, lines, circles) = match figure.block() {
            Some(block) => {
                let lines = grid::lines(block, figure.dim(), &request)?;
                let plain = grid::on_lines(&lines, figure.dim(), Order::First, is_cut);
                (plain, Some(lines.into_iter().map(Lines::new).collect()), Vec::new())
            }
            None => {
                let border = Border::new(figure)?;
                (unstructured::mesh(&border, &request)?, None, unstructured::circles_by_label(&border))
            }
        };
        Ok(Self { plain, transform: *transform, lines, is_cut, metric: None, circles, blending: None })
    }

    /// The sketch of a 2D figure that is to be extruded, with at least this many `chords` on a circle.
    pub fn of_base(figure: &Figure, size: f64, chords: f64, marks: &dyn Marks) -> Result<Self, String> {
        let (transform, resolution, mut border) = (&Transform::default(), Resolution::Size(size), Border::new(figure)?);
        border.curves.iter_mut().for_each(|curve| curve.chords = chords);
        let request = Request { transform, resolution, order: Order::First, is_cut: true, refinements: 0, marks };
        let (plain, circles) = (unstructured::mesh(&border, &request)?, unstructured::circles_by_label(&border));
        Ok(Self { plain, transform: *transform, lines: None, is_cut: true, metric: None, circles, blending: None })
    }

    pub fn of_solid(blending: Blending, transform: &Transform) -> Self {
        let (plain, roots) = (blending.cells.clone(), (0..blending.cells.cell_count() as u32).collect());
        let (blending, circles) = (Some((Arc::new(blending), roots)), Vec::new());
        Self { plain, transform: *transform, lines: None, is_cut: true, metric: None, circles, blending }
    }

    /// The solid that a 2D sketch sweeps between these `levels` of z.
    pub fn extruded(&self, levels: &[f64]) -> Result<Blending, String> {
        extrusion::extrude(&self.plain, levels, |facet, share| {
            let ends = self.plain.facet_map(facet.cell as usize, facet.side.into());
            self.place(facet.label, point::between(ends.corners()[0], ends.corners()[1], share))
        })
    }

    /// The mesh in model coordinates. The points of the first order keep their numbers in the second.
    pub fn mesh(&self, order: Order) -> Result<Mesh, String> {
        self.finished(self.plain.clone(), order, |cell| cell)
    }

    /// Like `mesh`, with every edge halved, and the cells numbered as by `Mesh::refined`.
    pub fn halved(&self, order: Order) -> Result<Mesh, String> {
        self.finished(unstructured::halved(self.plain.clone(), &self.circles), order, |cell| cell >> self.plain.dim)
    }

    /// `parent` gives the cell of the sketch that each cell of `plain` lies in.
    fn finished(&self, plain: Mesh, order: Order, parent: impl Fn(usize) -> usize) -> Result<Mesh, String> {
        let mut mesh = unstructured::finished(plain, order, &self.circles);
        if let Some((blending, roots)) = &self.blending {
            let roots: Vec<u32> = (0..mesh.cell_count()).map(|cell| roots[parent(cell)]).collect();
            blending.bend(&mut mesh, &roots);
            mesh.untangle();
            mesh.estimate_sag();
        }
        mesh.placed(&self.transform)
    }

    /// Takes finer cells. `parent` gives the present cell that each of them lies in.
    fn adopt(&mut self, plain: Mesh, parent: impl Fn(usize) -> usize) {
        if let Some((_, roots)) = &mut self.blending {
            *roots = (0..plain.cell_count()).map(|cell| roots[parent(cell)]).collect();
        }
        self.plain = plain;
    }

    /// The grid lines of each axis, in the figure's own units, while the mesh is a grid.
    pub fn lines(&self) -> Option<&[Lines]> {
        self.lines.as_ref().map(|lines| &lines[..self.plain.dim])
    }

    /// The first-order cells, in the figure's own coordinates.
    pub fn plain(&self) -> &Mesh {
        &self.plain
    }

    /// The sketch with every other grid line. The mesh must be a grid.
    pub fn thinned(&self) -> Self {
        let lines: Vec<_> = self.lines.iter().flatten().map(Lines::thinned).collect();
        let plain =
            grid::on_lines(&[0, 1, 2].map(|it| lines[it].at.clone()), self.plain.dim, Order::First, self.is_cut);
        Self { plain, lines: Some(lines), metric: None, circles: Vec::new(), blending: None, ..*self }
    }

    /// Interpolates the `values` at a grid's points, which may have several components, to these points of the model.
    pub fn interpolate(&self, values: &[f64], points: &[Point]) -> Vec<f64> {
        let (lines, to_figure) = (self.lines.as_ref().expect("this is a grid"), self.transform.inverse_mapping());
        let components = values.len() / self.plain.points.len();
        let mut found = vec![0.0; components * points.len()];
        for (sums, at) in found.chunks_mut(components).zip(points.iter().map(|&at| to_figure(at))) {
            let [x, y, z] = [0, 1, 2].map(|axis| lines[axis].around(at[axis]));
            for (z, y, x) in itertools::iproduct!(z, y, x) {
                let node = (z.0 * lines[1].at.len() + y.0) * lines[0].at.len() + x.0;
                sums.iter_mut().zip(&values[node * components..]).for_each(|(sum, it)| *sum += x.1 * y.1 * z.1 * it);
            }
        }
        found
    }

    /// Divides the intervals between the grid lines. The mesh must be a grid.
    pub fn divide(&mut self, divisions: &Divisions) {
        let (lines, dim) = (self.lines.as_mut().expect("this is a grid"), self.plain.dim);
        lines[..dim].iter_mut().zip(divisions).for_each(|(lines, parts)| *lines = lines.divided(parts));
        self.plain = grid::on_lines(&[0, 1, 2].map(|axis| lines[axis].at.clone()), dim, Order::First, self.is_cut);
    }

    fn redraw(&mut self, draw: &dyn Fn(usize, &[f64]) -> Vec<f64>) {
        let (lines, dim) = (self.lines.as_mut().expect("this is a grid"), self.plain.dim);
        (0..dim).for_each(|axis| lines[axis] = Lines::new(draw(axis, &lines[axis].at)));
        self.plain = grid::on_lines(&[0, 1, 2].map(|axis| lines[axis].at.clone()), dim, Order::First, self.is_cut);
    }

    /// Refines until the cells are as small as the foci ask.
    pub fn focus(&mut self, foci: &[Focus]) {
        if self.lines.is_some() && !foci.is_empty() {
            return self.redraw(&|axis, lines| graded(lines, axis, foci));
        }
        for depth in (0..DEEPEST).take_while(|_| !foci.is_empty()) {
            let is_too_large = |cell: usize| {
                let bounds = Bounds::of(self.plain.cell(cell).iter().map(|&node| self.plain.point(node)));
                u8::from(foci.iter().any(|focus| focus.wants_smaller(bounds)))
            };
            let cells: Vec<u8> = (0..self.plain.cell_count()).map(is_too_large).collect();
            if !cells.contains(&1) {
                break;
            }
            if depth == 0 {
                lead_with_longest_sides(&mut self.plain);
            }
            self.plain = bisected(&self.plain, &cells, |label, at| self.place(label, at));
        }
    }

    /// Halves every edge.
    pub fn halve(&mut self) {
        if self.lines.is_some() {
            let with_middles =
                |lines: &[f64]| lines.windows(2).flat_map(|ends| [ends[0].midpoint(ends[1]), ends[1]]).collect();
            return self.redraw(&|_, lines| [vec![lines[0]], with_middles(lines)].concat());
        }
        let dim = self.plain.dim;
        self.adopt(unstructured::halved(self.plain.clone(), &self.circles), |cell| cell >> dim);
    }

    /// Moves a point of a facet with this label onto the curve that the facet stands for.
    fn place(&self, label: u32, at: Point) -> Point {
        self.circles.get(label as usize).copied().flatten().map_or(at, |circle| circle.project(at))
    }

    /// Bisects cells, after which the mesh is no longer a grid. All blocks of a grid count as having the `widths`
    /// along the axes, so with equal widths the cells keep their proportions.
    pub fn bisect(&mut self, wanted: &Bisections, widths: Point) {
        let of_grid = |lines: Vec<Lines>| {
            let index = |x: Point, axis: usize| lines[axis].at.partition_point(|&line| line < x[axis]) as f64;
            self.plain.points.iter().map(|&x| std::array::from_fn(|axis| widths[axis] * index(x, axis))).collect()
        };
        let mut metric = self.metric.take().or_else(|| self.lines.take().map(of_grid));
        let place = |label: u32, at: Point| self.place(label, at);
        let mut splitter = Splitter::new(&self.plain, &place);
        splitter.bisect(wanted, metric.as_mut().unwrap_or(&mut self.plain.points.clone()));
        let (plain, parents) = splitter.finish();
        self.adopt(plain, |cell| parents[cell] as usize);
        self.metric = metric;
    }

    /// Like `mesh`, with cells that follow these jumps of the coefficients. Each cell comes with that of the sketch in
    /// which it lies.
    pub fn conforming(&self, order: Order, jumps: &[Switch]) -> Result<(Mesh, Vec<u32>), String> {
        if jumps.is_empty() || !self.is_cut {
            return Ok((self.mesh(order)?, (0..self.plain.cell_count() as u32).collect()));
        }
        let place = |label: u32, at: Point| self.place(label, at);
        let mut splitter = Splitter::new(&self.plain, &place);
        conforming::follow(&self.plain, &mut splitter, jumps, &self.transform.mapping());
        let (plain, ancestors) = splitter.finish();
        let mut mesh = self.finished(plain, order, |cell| ancestors[cell] as usize)?;
        if order == Order::Second {
            conforming::bend(&mut mesh, jumps);
        }
        Ok((mesh, ancestors))
    }
}
