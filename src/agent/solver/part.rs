//! A whole subdomain, as its lead holds it until it is cut.

use crate::adviser::Advice;
use crate::agent::executive::Brief;
use crate::expr::{Condition, Expr, Variable};
use crate::fault::Result;
use crate::mesh::contact::{Skin, touching_distance};
use crate::mesh::figure::Figure;
use crate::mesh::generate::{self, Marks, Sketch};
use crate::mesh::{Mesh, Order, Point, Space, point};
use crate::model::{Element, Geometry, Heat, Model, Selector, Subdomain};
use crate::protocol::{Field, Likeness};
use crate::solver::conductivity::{Conductivity, Tensor, along};
use crate::solver::fem::elastic::Material;
use crate::solver::{Scene, Spot};

pub struct Part<'m> {
    pub model: &'m Model,
    pub brief: Brief,
    pub subdomain: &'m Subdomain,
    pub mesh: Mesh,
    pub skin: Skin,
    pub space: Space,
    /// Points of this subdomain that are nearer than this are the same.
    pub tolerance: f64,
    /// Of an outside part, the rank that has all its pieces, and once its solver has started, its stand-in.
    pub sole_rank: Option<usize>,
    pub likeness: Option<Likeness>,
    /// By field, the `stiffness` if it is the same in all cells.
    uniform_stiffness: [Option<Tensor>; 2],
}

impl<'m> Part<'m> {
    /// `stored` is the subdomain's mesh if this rank holds it already.
    pub fn new(model: &'m Model, brief: Brief, stored: Option<Mesh>, refinements: u32) -> Result<Self> {
        let (subdomain, element) = (&model.subdomains[brief.subdomain], brief.advice.element);
        let mesh = match (&subdomain.geometry.value, brief.advice.resolution, stored) {
            (Geometry::Figure(figure), Some(_), _) if !brief.advice.foci.is_empty() => {
                sketch(model, &brief, figure, refinements)?
                    .mesh(element.order())
                    .map_err(|cause| subdomain.fault(cause))?
            }
            (Geometry::Figure(figure), Some(resolution), _) => {
                let (transform, marks) = (&subdomain.transform, conditions_of(model, brief.subdomain, figure));
                let mesh = match element {
                    Element::Lagrange(order) => {
                        generate::mesh(figure, transform, resolution, order, refinements, &marks)
                    }
                    Element::Differences => generate::blocks(figure, transform, resolution, refinements, &marks),
                };
                mesh.map_err(|cause| subdomain.fault(cause))?
            }
            (_, _, stored) => from_stored(stored.expect("the holder of a mesh leads it"), element, refinements),
        };
        let (bounds, space) = (mesh.bounds(), Space { dim: mesh.dim, is_axisymmetric: model.is_axisymmetric });
        let tolerance = touching_distance(bounds, brief.thinnest);
        if space.is_axisymmetric && bounds.low[0] < -tolerance {
            let cause =
                format!("it reaches x = {}, but x is the radius; keep it at x >= 0", point::rounded(bounds.low[0]));
            return Err(subdomain.fault(cause));
        }
        let skin = Skin::of(&mesh, element.order());
        let part = Self {
            model,
            brief,
            subdomain,
            skin,
            mesh,
            space,
            tolerance,
            sole_rank: None,
            likeness: None,
            uniform_stiffness: [None; 2],
        };
        let varies = |expr: &Expr| expr.uses_any(&Variable::POSITION);
        let conductivity = subdomain.heat.iter().map(|heat| Conductivity::new(&heat.diffusion, space.dim));
        let is_uniform = [
            conductivity.flat_map(|k| Variable::POSITION.map(|axis| k.uses(axis))).all(|uses| !uses),
            !subdomain.elasticity.iter().flat_map(|solid| solid.expressions()).any(|(expr, _)| varies(expr)),
        ];
        let uniform_stiffness = Field::ALL.map(|field| is_uniform[field as usize].then(|| part.stiffness(field, 0)));
        Ok(Self { uniform_stiffness, ..part })
    }

    pub fn index(&self) -> usize {
        self.brief.subdomain
    }

    pub fn has_fins(&self) -> bool {
        self.likeness.as_ref().is_some_and(|likeness| likeness.has_fins)
    }

    pub fn element(&self) -> Order {
        self.brief.advice.element.order()
    }

    /// The middle of a cell when the run starts.
    pub fn spot(&self, cell: usize) -> Spot<'m> {
        let middle = self.mesh.cell_map(cell).middle();
        Scene::at_start(self.model, self.subdomain, self.mesh.dim).at(middle, self.brief.typical_value)
    }

    /// Whether a flow enters through a face faster than diffusion crosses its cell.
    pub fn is_inlet(&self, face: usize) -> bool {
        let Some(Heat { velocity: Some(velocity), capacity: Some(capacity), .. }) = &self.subdomain.heat else {
            return false;
        };
        let (cell, map) = (self.mesh.skin[face].cell as usize, &self.skin.faces[face].map);
        let (spot, normal) = (self.spot(cell), map.normal());
        let carriage = std::array::from_fn(|axis| {
            velocity
                .value
                .get(axis)
                .map_or(0.0, |speed| (spot.unchecked(speed) * spot.unchecked(&capacity.value)).value)
        });
        let (entering, depth) = (-point::dot(carriage, normal), self.mesh.cell_map(cell).measure() / map.measure());
        entering > 0.25 * point::norm(carriage) && entering * depth > along(&self.stiffness(Field::Heat, cell), normal)
    }

    /// The diffusion, or the stiffness of the solid, in the middle of a cell when the run starts.
    pub fn stiffness(&self, field: Field, cell: usize) -> Tensor {
        self.uniform_stiffness[field as usize].unwrap_or_else(|| stiffness_at(field, &self.spot(cell)))
    }

    pub fn is_on_axis(&self, x: Point) -> bool {
        self.space.is_axisymmetric && x[0] <= self.tolerance
    }

    /// How far a `where` may miss a face.
    pub fn slack(&self, face: usize) -> f64 {
        self.tolerance.min(1e-3 * self.skin.faces[face].map.bounds().diagonal())
    }
}

/// The figure's mesh as it was advised, in a form that can be refined further.
pub fn sketch(model: &Model, brief: &Brief, figure: &Figure, refinements: u32) -> Result<Sketch> {
    let (subdomain, Advice { element, resolution, foci }) = (&model.subdomains[brief.subdomain], &brief.advice);
    let (resolution, marks) = (resolution.expect("a figure has a size"), conditions_of(model, brief.subdomain, figure));
    let (before, after) = if foci.is_empty() { (refinements, 0) } else { (0, refinements) };
    let sketch =
        Sketch::new(figure, &subdomain.transform, resolution, *element != Element::Differences, before, &marks);
    let mut sketch = sketch.map_err(|cause| subdomain.fault(cause))?;
    sketch.focus(foci);
    (0..after).for_each(|_| sketch.halve());
    Ok(sketch)
}

pub fn from_stored(mesh: Mesh, element: Element, refinements: u32) -> Mesh {
    let refined = (0..refinements).fold(mesh, |mesh, _| mesh.refined());
    if element.order() == Order::Second { refined.elevated() } else { refined }
}

/// The diffusion, or the stiffness of the solid.
pub fn stiffness_at(field: Field, spot: &Spot) -> Tensor {
    match (field, &spot.scene.subdomain.heat, &spot.scene.subdomain.elasticity) {
        (Field::Heat, Some(heat), _) => Conductivity::new(&heat.diffusion, spot.scene.dim).unchecked(spot)[0],
        (Field::Displacement, _, Some(elasticity)) => {
            let stiffness = Material::at(elasticity, spot).map_or(f64::NAN, |material| material.stiffness());
            [[stiffness, 0.0, 0.0], [0.0, stiffness, 0.0], [0.0, 0.0, stiffness]]
        }
        _ => Tensor::default(),
    }
}

fn conditions_of<'m>(model: &'m Model, subdomain: usize, figure: &Figure) -> impl Marks + use<'m> {
    let selectors = model.boundaries_on(subdomain).map(|(_, boundary)| &boundary.selector);
    let conditions = selectors
        .filter_map(|selector| if let Selector::Faces { condition, .. } = selector { condition.as_ref() } else { None })
        .chain(model.interfaces_on(subdomain).flat_map(|(_, interface)| &interface.condition))
        .collect();
    Conditions { conditions, slack: figure.bounds(&model.subdomains[subdomain].transform).round_off() }
}

/// Every `where` on a subdomain, as the mesher asks about them.
struct Conditions<'m> {
    conditions: Vec<&'m Condition>,
    slack: f64,
}

impl Marks for Conditions<'_> {
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        self.conditions.iter().flat_map(|condition| condition.breaks_along(curve, self.slack)).collect()
    }

    fn crossings(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        self.conditions.iter().flat_map(|condition| condition.crossings_along(curve, self.slack)).collect()
    }
}
