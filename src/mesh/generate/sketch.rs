//! A figure's mesh in a form that can be refined where it pays.

use super::border::Border;
use super::focus::{Focus, graded};
use super::lines::{Divisions, Lines};
use super::newest_vertex::{Bisections, bisected, lead_with_longest_sides};
use super::path::Circle;
use super::{Marks, Request, grid, unstructured};
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::{Bounds, Mesh, Order, Point};

/// The most bisections for a focus. They make edges a thousand times shorter.
const DEEPEST: usize = 20;

#[derive(Clone)]
pub struct Sketch {
    /// The first-order mesh, in the figure's own coordinates.
    plain: Mesh,
    transform: Transform,
    /// The grid lines of each axis, while the mesh is a grid.
    lines: Option<Vec<Lines>>,
    is_cut: bool,
    is_bisected: bool,
    /// For each label, the circle that its facets lie on, if they do.
    circles: Vec<Option<Circle>>,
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
        Ok(Self { plain, transform: *transform, lines, is_cut, is_bisected: false, circles })
    }

    /// The mesh in model coordinates. The points of the first order keep their numbers in the second.
    pub fn mesh(&self, order: Order) -> Result<Mesh, String> {
        self.finished(self.plain.clone(), order)
    }

    /// Like `mesh`, with every edge halved, and the cells numbered as by `Mesh::refined`.
    pub fn halved(&self, order: Order) -> Result<Mesh, String> {
        self.finished(unstructured::halved(self.plain.clone(), &self.circles), order)
    }

    fn finished(&self, plain: Mesh, order: Order) -> Result<Mesh, String> {
        unstructured::finished(plain, order, &self.circles).placed(&self.transform)
    }

    /// The grid lines of each axis, in the figure's own units, while the mesh is a grid.
    pub fn lines(&self) -> Option<&[Lines]> {
        self.lines.as_ref().map(|lines| &lines[..self.plain.dim])
    }

    /// What one unit along each of the figure's own axes is in model coordinates.
    pub fn axes(&self) -> [Point; 3] {
        let turn = Transform { translate: [0.0; 3], ..self.transform }.mapping();
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(turn)
    }

    pub fn has_triangles(&self) -> bool {
        self.is_cut && self.plain.dim == 2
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
        for _ in (0..DEEPEST).take_while(|_| !foci.is_empty()) {
            let is_too_large = |cell: usize| {
                let bounds = Bounds::of(self.plain.cell(cell).iter().map(|&node| self.plain.point(node)));
                u8::from(foci.iter().any(|focus| focus.wants_smaller(bounds)))
            };
            let cells: Vec<u8> = (0..self.plain.cell_count()).map(is_too_large).collect();
            if !cells.contains(&1) {
                break;
            }
            self.bisect(&Bisections { cells, ..Bisections::default() });
        }
    }

    /// Halves every edge.
    pub fn halve(&mut self) {
        if self.lines.is_some() {
            let with_middles =
                |lines: &[f64]| lines.windows(2).flat_map(|ends| [ends[0].midpoint(ends[1]), ends[1]]).collect();
            return self.redraw(&|_, lines| [vec![lines[0]], with_middles(lines)].concat());
        }
        (self.plain, self.is_bisected) = (unstructured::halved(self.plain.clone(), &self.circles), false);
    }

    /// Refines by newest-vertex bisection, after which the mesh is no longer a grid.
    pub fn bisect(&mut self, wanted: &Bisections) {
        if !std::mem::replace(&mut self.is_bisected, true) {
            lead_with_longest_sides(&mut self.plain);
        }
        let place =
            |label: u32, at| self.circles.get(label as usize).copied().flatten().map_or(at, |it| it.project(at));
        (self.plain, self.lines) = (bisected(&self.plain, wanted, place), None);
    }
}
