//! A subdomain's mesh, as its lead keeps it from one trial solve to the next while `accuracy` is sought.

use std::borrow::Cow;

use itertools::Itertools;

use crate::adviser::accuracy::{Comparison, Errors, Gap, OpenMesh, Outlook, Remedy, Solution};
use crate::adviser::{check_bytes, unknowns_a_node};
use crate::agent::held::{self, Held};
use crate::agent::messages::{Brief, Survey};
use crate::agent::part::{from_stored, raised, sketch};
use crate::expr::Variable;
use crate::fault::Result;
use crate::mesh::contact::touching_distance;
use crate::mesh::generate::Sketch;
use crate::mesh::{Coordinates, Mesh, Order};
use crate::model::{Element, Model, Subdomain};
use crate::protocol::Field;

/// The shortest edge, as a multiple of the touching distance, so that contacts are still found.
const SHORTEST_EDGE: f64 = 30.0;
/// A grid is thinned only with this many intervals along each axis, so that the coarser one still resolves something.
const FEWEST_TO_THIN: usize = 8;

#[derive(Clone)]
pub struct Draft<'m> {
    pub model: &'m Model,
    pub subdomain: &'m Subdomain,
    brief: Brief,
    survey: Survey,
    /// The refinable form of the mesh. `None` for a mesh from a file or a checkpoint.
    sketch: Option<Sketch>,
    /// The cells, of second order at most.
    pub mesh: Mesh,
    /// For each cell, the cell of the refinable mesh that it lies in.
    pub homes: Vec<u32>,
}

/// A draft without its model, which may serve the same subdomain under other parameters.
#[derive(Clone)]
pub struct DetachedDraft {
    brief: Brief,
    survey: Survey,
    sketch: Option<Sketch>,
    mesh: Mesh,
    homes: Vec<u32>,
}

impl DetachedDraft {
    pub fn attached(self, model: &Model) -> Draft<'_> {
        let Self { brief, survey, sketch, mesh, homes } = self;
        Draft { model, subdomain: &model.subdomains[brief.subdomain], brief, survey, sketch, mesh, homes }
    }
}

/// A mesh, and the highest order of the elements that it is for.
pub struct Discretisation<'a> {
    pub mesh: Cow<'a, Mesh>,
    pub order: Order,
}

impl<'m> Draft<'m> {
    /// `held` is the subdomain's mesh, unless that is a figure's and still to be made.
    pub fn new(model: &'m Model, brief: Brief, held: Option<(Held, Survey)>, refinements: u32) -> Result<Self> {
        let (subdomain, none) = (&model.subdomains[brief.subdomain], Mesh::new(0, Order::First));
        let (sketch, mesh, survey) = match held {
            Some((Held::Mesh(mesh), survey)) => (None, from_stored(mesh, Order::First, refinements), survey),
            Some((Held::Solid(sketch), survey)) => {
                (Some(held::prepared(model, &brief, sketch, refinements)), none, survey)
            }
            None => {
                let figure = subdomain.geometry.value.figure().expect("the holder of any other mesh leads it");
                let survey = Survey::of_figure(brief.subdomain, subdomain, figure);
                (Some(sketch(model, &brief, figure, refinements)?), none, survey)
            }
        };
        let mut draft = Self { model, subdomain, brief, survey, sketch, mesh, homes: Vec::new() };
        draft.remesh().map(|()| draft)
    }

    pub fn detached(self) -> DetachedDraft {
        let Self { brief, survey, sketch, mesh, homes, .. } = self;
        DetachedDraft { brief, survey, sketch, mesh, homes }
    }

    pub fn index(&self) -> usize {
        self.brief.subdomain
    }

    /// The highest order of the subdomain's fields.
    pub fn order(&self) -> Order {
        self.subdomain.order(self.brief.advice.element)
    }

    fn element_of(&self, field: Field) -> Order {
        self.subdomain.element_of(field, self.brief.advice.element).order()
    }

    /// The sketch's mesh. One that adapts follows the jumps of the coefficients at which a gradient jumps.
    fn drawn(&self, sketch: &Sketch, order: Order) -> Result<(Mesh, Vec<u32>)> {
        let Subdomain { equations, elasticity, adapts, solver, .. } = self.subdomain;
        let solid =
            elasticity.iter().flat_map(|it| [&it.young, &it.poisson].into_iter().chain(it.thermal.iter().flatten()));
        let coefficients =
            equations.values().flat_map(|it| it.diffusion.value.entries()).chain(solid.map(|it| &it.value));
        let follows = *adapts && solver.is_none() && self.model.solve.accuracy.is_some();
        let switches = coefficients.filter(|_| follows).flat_map(|expr| expr.switches_in_space());
        let jumps = switches.filter(|it| it.is_jump && !it.uses(Variable::T)).collect_vec();
        sketch.conforming(order.min(Order::Second), &jumps).map_err(|cause| self.subdomain.fault(cause))
    }

    fn remesh(&mut self) -> Result<()> {
        (self.mesh, self.homes) = match &self.sketch {
            Some(sketch) => self.drawn(sketch, self.order())?,
            None => {
                let mesh = std::mem::replace(&mut self.mesh, Mesh::new(0, Order::First));
                let homes = (0..mesh.cell_count() as u32).collect();
                (mesh.raised(self.order().min(Order::Second)), homes)
            }
        };
        Ok(())
    }

    pub fn discretisation(&self) -> Discretisation<'_> {
        Discretisation { mesh: Cow::Borrowed(&self.mesh), order: self.order() }
    }

    /// The order of the check. `None` where there is no higher order, so that the check halves every edge instead.
    pub fn order_of_check(&self) -> Option<Order> {
        let has_higher =
            self.subdomain.solver.is_none() && (self.order() == Order::First || self.mesh.has_only_simplices());
        self.order().next().filter(|_| has_higher)
    }

    pub fn check(&self) -> Result<Discretisation<'_>> {
        let mesh = match (self.order_of_check(), &self.sketch) {
            (Some(Order::Second), Some(sketch)) => Cow::Owned(self.drawn(sketch, Order::Second)?.0),
            (Some(_), _) => Cow::Borrowed(&self.mesh),
            (None, Some(sketch)) => {
                Cow::Owned(sketch.halved(self.order()).map_err(|cause| self.subdomain.fault(cause))?)
            }
            (None, None) => Cow::Owned(self.mesh.refined()),
        };
        Ok(Discretisation { mesh, order: self.order_of_check().unwrap_or(self.order()) })
    }

    /// The element of the next coarser discretisation: of one order less, or else on every other line of a grid. `None`
    /// if there is none that is coarser for every field and in every direction.
    pub fn coarser_element(&self) -> Option<Element> {
        let elements = self.subdomain.fields().map(|it| self.subdomain.element_of(it, self.brief.advice.element));
        let element = elements.map(Some).all_equal_value().ok()?.filter(|_| self.subdomain.solver.is_none())?;
        let is_fine_grid = |sketch: &Sketch| {
            sketch.plain().cell_count() == self.mesh.cell_count()
                && sketch.lines().is_some_and(|lines| lines.iter().all(|it| it.at.len() > FEWEST_TO_THIN))
        };
        let is_fit = |order: &Order| *order > Order::First || self.subdomain.fluid.is_none();
        let lower = element.order().previous().filter(is_fit).map(Element::Lagrange);
        lower.or((element.order() == Order::First && self.sketch.as_ref().is_some_and(is_fine_grid)).then_some(element))
    }

    /// The coarser draft, for a `model` that states the `coarser_element`.
    pub fn coarser<'a>(&self, model: &'a Model) -> Result<Draft<'a>> {
        let (subdomain, mut brief, survey) = (&model.subdomains[self.index()], self.brief.clone(), self.survey.clone());
        brief.advice.element = subdomain.element.expect("the model states it");
        let sketch = self.sketch.as_ref().filter(|_| self.order() == Order::First).map(Sketch::thinned);
        let mesh = if sketch.is_some() { Mesh::new(0, Order::First) } else { self.mesh.clone() };
        let mut draft = Draft { model, subdomain, brief, survey, sketch, mesh, homes: Vec::new() };
        draft.remesh().map(|()| draft)
    }

    /// Turns this draft's `values` into those of the `check` of its coarser draft.
    pub fn as_check(&self, values: &mut Vec<f64>, check: &Discretisation) {
        if let Some(sketch) = self.sketch.as_ref().filter(|_| self.order() == Order::First) {
            *values = sketch.interpolate(values, &check.mesh.points);
        }
    }

    /// The survey that tells the executive that this rank holds this discretisation of the subdomain.
    pub fn survey(&self, discretisation: &Discretisation) -> Survey {
        self.survey.clone().holding(&discretisation.mesh, discretisation.order)
    }

    /// Compares each field's values with those of a check, which has the `better` discretisation if there is one.
    pub fn compare(
        &self,
        fields: Vec<(Field, [&[f64]; 2])>,
        better: Option<&Discretisation>,
    ) -> Result<Vec<(Field, Vec<Gap>)>> {
        let whole = |it: &Discretisation| raised(self.subdomain, it.mesh.clone().into_owned(), it.order);
        let (mesh, other) = (whole(&self.discretisation())?, better.map(whole).transpose()?);
        let of_field = |(field, [values, checked]): (Field, [&[f64]; 2])| {
            let own = Solution { mesh: &mesh, element: self.element_of(field), values };
            let element = better.and(self.order_of_check()).unwrap_or(own.element);
            let solutions = [own, Solution { mesh: other.as_ref().unwrap_or(&mesh), element, values: checked }];
            (
                field,
                Comparison {
                    solutions,
                    space: Coordinates { dim: mesh.dim, is_axisymmetric: self.model.is_axisymmetric },
                }
                .gaps(),
            )
        };
        Ok(fields.into_iter().map(of_field).collect())
    }

    /// The unknowns and the memory if the mesh is not refined, with this `error`.
    pub fn outlook(&self, error: f64) -> Outlook {
        let (dim, order) = (self.mesh.dim, f64::from(self.order() as u8));
        let nodes = self.mesh.points.len() as f64 * (order / f64::from(self.mesh.order as u8)).powi(dim as i32);
        Outlook {
            error,
            unknowns: nodes * unknowns_a_node(self.subdomain, dim) as f64,
            bytes: check_bytes(
                self.subdomain,
                dim,
                nodes,
                self.order_of_check().map_or(Order::First, |_| self.order()),
            ),
        }
    }

    /// The relative error of a solid's curved surfaces, which its check shares.
    pub fn shape_error(&self) -> f64 {
        self.sketch.as_ref().map_or(0.0, Sketch::shape_error)
    }

    /// The mesh whose cells are refined. That of a figure is in the figure's own coordinates.
    pub fn refinable(&self) -> &Mesh {
        self.sketch.as_ref().map_or(&self.mesh, Sketch::plain)
    }

    /// The mesh as one that may be refined, or `None` if it is to be kept.
    pub fn open_mesh<'a>(&'a self, errors: &'a Errors) -> Option<OpenMesh<'a>> {
        let scale = if self.sketch.is_some() { self.subdomain.transform.scale } else { 1.0 };
        let floor = SHORTEST_EDGE * touching_distance(self.survey.outline.bounds, self.brief.thinnest) / scale;
        let lines = self.sketch.as_ref().and_then(Sketch::lines);
        self.subdomain
            .adapts
            .then(|| OpenMesh::new(self.refinable(), lines, self.order(), errors, floor, self.outlook(errors.total())))
    }

    pub fn refine(&mut self, remedy: &Remedy) -> Result<()> {
        match (remedy, &mut self.sketch) {
            (Remedy::Lines(divisions), Some(sketch)) => sketch.divide(divisions),
            (Remedy::Bisections(bisections, widths), Some(sketch)) => sketch.bisect(bisections, *widths),
            (Remedy::Bisections(bisections, _), None) => self.mesh = self.mesh.bisected(bisections),
            (_, Some(sketch)) => sketch.halve(),
            (_, None) => self.mesh = self.mesh.refined(),
        }
        self.remesh()
    }

    /// Whether the order can be raised: the user named no element, and there is a higher one that can be checked.
    pub fn can_rise(&self) -> bool {
        let is_open =
            self.subdomain.element.is_none() && self.subdomain.equations.values().all(|it| it.element.is_none());
        is_open && self.order_of_check().is_some_and(|order| order <= Order::Third)
    }

    pub fn rise(&mut self) -> Result<()> {
        self.brief.advice.element = Element::Lagrange(self.order_of_check().expect("it can rise"));
        self.remesh()
    }
}
