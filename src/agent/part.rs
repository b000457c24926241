//! A whole subdomain, as its lead holds it until it is cut.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::held::{self, Held};
use super::messages::Brief;
use crate::adviser::Advice;
use crate::expr::{Condition, Expr, Variable};
use crate::fault::Result;
use crate::mesh::contact::{Face, Skin, touching_distance};
use crate::mesh::figure::Figure;
use crate::mesh::generate::{self, Marks, Sketch};
use crate::mesh::{Bounds, Coordinates, Mesh, Order, Point, point};
use crate::model::{Element, Geometry, Model, Selector, Subdomain};
use crate::physics::conductivity::{Tensor, along, stiffness_at};
use crate::physics::{Evaluator, MaterialPoint};
use crate::protocol::{Field, SurrogateParameters};

/// More jumps than this along one side are a pattern, and a grid line for each would cost more than the adviser has
/// allowed for. A mesh that adapts would need those lines in the end, and so gets more of them, in 2D and in 3D.
const MOST_JUMPS: usize = 24;
const MOST_JUMPS_IF_ADAPTED: [usize; 2] = [400, 60];
/// A neighbour's corner gets no node within this fraction of a side from another, where it would leave a sliver.
const NEAREST_CORNER: f64 = 2e-3;

pub struct Part<'m> {
    pub model: &'m Model,
    pub brief: Brief,
    pub subdomain: &'m Subdomain,
    pub mesh: Mesh,
    pub skin: Skin,
    pub space: Coordinates,
    /// Points of this subdomain that are nearer than this are the same.
    pub tolerance: f64,
    /// For an outside part, the rank that has all its pieces. It has `surrogates` too, once its solver has started.
    pub sole_rank: Option<usize>,
    pub surrogates: BTreeMap<Field, SurrogateParameters>,
    /// Whether the mesh is a refined mesh file. The added nodes lie on the file's facets, and so miss the curves that
    /// the facets stand for.
    is_refined_file: bool,
    /// By field, the `stiffness` if it is the same in all cells.
    uniform_stiffness: BTreeMap<Field, Tensor>,
}

impl<'m> Part<'m> {
    /// `stored` is the subdomain's mesh if this rank holds it already.
    pub fn new(model: &'m Model, brief: Brief, stored: Option<Held>, refinements: u32) -> Result<Self> {
        let (subdomain, element) = (&model.subdomains[brief.subdomain], brief.advice.element);
        let (order, geometry) = (subdomain.order(element), subdomain.order(element).min(Order::Second));
        let mesh = match (&subdomain.geometry.value, brief.advice.resolution, stored) {
            (Geometry::Figure(figure), Some(_), _) if !brief.advice.foci.is_empty() => {
                sketch(model, &brief, figure, refinements)?.mesh(geometry).map_err(|cause| subdomain.fault(cause))?
            }
            (Geometry::Figure(figure), Some(resolution), _) => {
                let (transform, marks) = (
                    &subdomain.transform,
                    conditions_of(model, brief.subdomain, figure.bounds(&subdomain.transform), figure.dim()),
                );
                let mesh = match subdomain.has_differences(element) {
                    false => generate::mesh(figure, transform, resolution, geometry, refinements, &marks),
                    true => generate::blocks(figure, transform, resolution, refinements, &marks)
                        .map(|it| from_stored(it, geometry, 0)),
                };
                mesh.map_err(|cause| subdomain.fault(cause))?
            }
            (_, _, stored) => match stored.expect("the holder of a mesh leads it") {
                Held::Mesh(mesh) => from_stored(mesh, geometry, refinements),
                Held::Solid(sketch) => held::prepared(model, &brief, sketch, refinements)
                    .mesh(geometry)
                    .map_err(|cause| subdomain.fault(cause))?,
            },
        };
        let mesh = raised(subdomain, mesh, order)?;
        // First-order elements on curved cells cannot turn or expand without straining.
        let is_linear_solid = subdomain.elasticity.is_some() && element.order() == Order::First;
        let mesh = if is_linear_solid { mesh.straightened() } else { mesh };
        let (bounds, space) = (mesh.bounds(), Coordinates { dim: mesh.dim, is_axisymmetric: model.is_axisymmetric });
        let tolerance = touching_distance(bounds, brief.thinnest);
        if space.is_axisymmetric && bounds.low[0] < -tolerance {
            let cause = format!(
                "it reaches x = {}, but x is the radius; keep it at x >= 0, or cut the rest off with `holes`",
                point::rounded(bounds.low[0])
            );
            return Err(subdomain.fault(cause));
        }
        let (skin, is_refined_file) =
            (Skin::of(&mesh, order), subdomain.mesh_file().is_some() && mesh.drawn != u32::MAX);
        let part = Self {
            model,
            brief,
            subdomain,
            skin,
            mesh,
            space,
            tolerance,
            sole_rank: None,
            surrogates: BTreeMap::new(),
            is_refined_file,
            uniform_stiffness: BTreeMap::new(),
        };
        let varies = |expr: &Expr| expr.uses_any(&Variable::POSITION);
        let is_uniform = |field: &Field| match subdomain.equations.get(field) {
            Some(equation) => !equation.diffusion.value.entries().any(varies),
            None => !subdomain.elasticity.iter().flat_map(|solid| solid.expressions()).any(|(expr, _)| varies(expr)),
        };
        let uniform_stiffness =
            subdomain.fields().filter(is_uniform).map(|field| (field, part.stiffness(field, 0))).collect();
        Ok(Self { uniform_stiffness, ..part })
    }

    /// Readies the skin for the gaps that the model bridges.
    pub fn find_normals(&mut self) {
        let (model, own) = (self.model, self.index());
        let bridged = self.brief.neighbours.iter().filter(|it| model.bridged_gap(own, it.subdomain) > 0.0);
        self.skin.find_normals(bridged.map(|it| it.bounds.grown(it.reach)));
    }

    pub fn index(&self) -> usize {
        self.brief.subdomain
    }

    pub fn has_fins(&self) -> bool {
        self.surrogates.values().any(|surrogate| surrogate.has_fins)
    }

    /// The highest order of the part's fields, which is the order of its skin.
    pub fn element(&self) -> Order {
        self.subdomain.order(self.brief.advice.element)
    }

    pub fn element_of(&self, field: Field) -> Element {
        self.subdomain.element_of(field, self.brief.advice.element)
    }

    /// The material point in the middle of a cell when the run starts.
    pub fn point(&self, field: Field, cell: usize) -> MaterialPoint<'m> {
        let (middle, typical) =
            (self.mesh.cell_map(cell).middle(), self.model.first_guess(field, self.brief.typical_value));
        Evaluator::at_start(self.model, self.subdomain, self.mesh.dim).of(field).at(middle, typical)
    }

    /// Whether a flow enters through a face faster than diffusion crosses its cell.
    pub fn is_inlet(&self, field: Field, face: usize) -> bool {
        let (cell, map) = (self.mesh.skin[face].cell as usize, &self.skin.faces[face].map);
        let (carriage, normal) = (self.point(field, cell).carriage().map(|component| component.value), map.normal());
        let (entering, depth) = (-point::dot(carriage, normal), self.mesh.cell_map(cell).measure() / map.measure());
        entering > 0.25 * point::norm(carriage) && entering * depth > along(&self.stiffness(field, cell), normal)
    }

    /// The diffusion, or the stiffness of the solid, in the middle of a cell when the run starts.
    pub fn stiffness(&self, field: Field, cell: usize) -> Tensor {
        self.uniform_stiffness.get(&field).copied().unwrap_or_else(|| stiffness_at(field, &self.point(field, cell)))
    }

    pub fn is_on_axis(&self, x: Point) -> bool {
        self.space.is_axisymmetric && x[0] <= self.tolerance
    }

    /// Whether a `where` holds at these points of a face.
    pub fn meets(&self, condition: &Condition, face: usize, points: &[Point]) -> bool {
        condition.holds_near(points, self.slacks(face))
    }

    /// How far the points of a face may be off a plane and off a curved surface.
    pub fn slacks(&self, face: usize) -> [f64; 2] {
        let Face { map, sag, .. } = &self.skin.faces[face];
        let slack = self.tolerance.min(1e-3 * map.bounds().diagonal());
        let off_curve = if self.is_refined_file { 2.0 * (sag.convex + sag.concave) } else { 0.0 };
        [slack, slack + off_curve]
    }
}

/// The figure's mesh as it was advised, in a form that can be refined further.
pub fn sketch(model: &Model, brief: &Brief, figure: &Figure, refinements: u32) -> Result<Sketch> {
    let (subdomain, Advice { element, resolution, foci }) = (&model.subdomains[brief.subdomain], &brief.advice);
    let (resolution, mut marks) = (
        resolution.expect("a figure has a size"),
        conditions_of(model, brief.subdomain, figure.bounds(&subdomain.transform), figure.dim()),
    );
    if subdomain.adapts && subdomain.solver.is_none() && model.solve.accuracy.is_some() {
        let neighbours = brief.neighbours.iter().map(|it| &model.subdomains[it.subdomain]);
        let corners = neighbours.filter_map(|it| Some(it.geometry.value.figure()?.plane_corners(&it.transform)));
        marks.corners = corners.flatten().collect();
    }
    let (before, after) = if foci.is_empty() { (refinements, 0) } else { (0, refinements) };
    let sketch =
        Sketch::new(figure, &subdomain.transform, resolution, !subdomain.has_differences(*element), before, &marks);
    let mut sketch = sketch.map_err(|cause| subdomain.fault(cause))?;
    sketch.focus(foci);
    (0..after).for_each(|_| sketch.halve());
    Ok(sketch)
}

/// A subdomain's mesh with the nodes of an element, if its cells have that element.
pub fn raised(subdomain: &Subdomain, mesh: Mesh, order: Order) -> Result<Mesh> {
    if order > Order::Second && !mesh.has_only_simplices() {
        return Err(subdomain.fault("\"p3\" needs a mesh of triangles or tetrahedra alone; use \"p2\", or mesh it so"));
    }
    Ok(mesh.raised(order))
}

pub fn from_stored(mesh: Mesh, order: Order, refinements: u32) -> Mesh {
    let refined = (0..refinements).fold(mesh, |mesh, _| mesh.refined());
    if order == Order::Second { refined.elevated() } else { refined }
}

/// What the mesher should follow on a subdomain with these bounds.
pub fn conditions_of(model: &Model, subdomain: usize, bounds: Bounds, dim: usize) -> Conditions<'_> {
    let selectors = model.boundaries_on(subdomain).map(|(_, boundary)| &boundary.selector);
    let conditions = selectors
        .filter_map(|selector| if let Selector::Faces { condition, .. } = selector { condition.as_ref() } else { None })
        .chain(model.interfaces_on(subdomain).flat_map(|(_, interface)| &interface.condition))
        .collect();
    let Subdomain { resolution, solver, .. } = &model.subdomains[subdomain];
    let is_advised = resolution.is_none() && solver.is_none();
    let jumps = model.expressions_on(subdomain).filter(|_| is_advised).flat_map(Expr::jumps_in_space);
    let most_jumps = if model.solve.accuracy.is_some() { MOST_JUMPS_IF_ADAPTED[dim - 2] } else { MOST_JUMPS };
    let jumps = jumps.take(MOST_JUMPS).collect();
    Conditions { conditions, most_jumps, jumps, corners: Vec::new(), slack: bounds.round_off() }
}

pub struct Conditions<'m> {
    /// Every `where` of the subdomain's boundaries and interfaces.
    conditions: Vec<&'m Condition>,
    /// The comparisons at which the subdomain's coefficients and loads jump.
    jumps: Vec<Condition>,
    most_jumps: usize,
    /// The corners of plane neighbours. The solution is singular where one lies on a side, and in the middle of a facet a
    /// higher order would hardly show that error.
    corners: Vec<Point>,
    slack: f64,
}

impl Conditions<'_> {
    fn jumps_along(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let jumps: Vec<f64> = self.jumps.iter().flat_map(|jump| jump.crossings_along(curve, self.slack)).collect();
        if jumps.len() > self.most_jumps { Vec::new() } else { jumps }
    }

    fn corners_along(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let (start, along) = (curve(0.0), point::sub(curve(1.0), curve(0.0)));
        let share = |&corner: &Point| {
            let share = point::dot(point::sub(corner, start), along) / point::dot(along, along);
            let is_inner = (NEAREST_CORNER..1.0 - NEAREST_CORNER).contains(&share);
            (is_inner && point::distance(curve(share), corner) <= self.slack).then_some(share)
        };
        let shares = self.corners.iter().filter_map(share).sorted_by(f64::total_cmp);
        let shares = shares.coalesce(|a, b| if b - a < NEAREST_CORNER { Ok(a) } else { Err((a, b)) }).collect_vec();
        if shares.len() > MOST_JUMPS { Vec::new() } else { shares }
    }
}

impl Marks for Conditions<'_> {
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let breaks = self.conditions.iter().flat_map(|condition| condition.breaks_along(curve, self.slack));
        breaks.chain(self.jumps_along(curve)).chain(self.corners_along(curve)).collect()
    }

    fn crossings(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let crossings = self.conditions.iter().flat_map(|condition| condition.crossings_along(curve, self.slack));
        crossings.chain(self.jumps_along(curve)).collect()
    }
}
