//! A subdomain's mesh, as its lead keeps it from one trial solve to the next while `accuracy` is sought.

use crate::adviser::accuracy::{Comparison, Errors, Examined, OpenMesh, Outlook, Remedy, Solution};
use crate::adviser::{Outline, check_bytes};
use crate::agent::messages::{Brief, Survey};
use crate::agent::part::{from_stored, sketch, stiffness_at};
use crate::fault::Result;
use crate::mesh::contact::touching_distance;
use crate::mesh::generate::Sketch;
use crate::mesh::{Coordinates, Mesh, Order};
use crate::model::{Element, Geometry, Model, Subdomain};
use crate::physics::Evaluator;
use crate::protocol::Field;

/// The shortest edge, as a multiple of the touching distance. The check halves edges, and must still find contacts.
const SHORTEST_EDGE: f64 = 30.0;

#[derive(Clone)]
pub struct Draft<'m> {
    model: &'m Model,
    subdomain: &'m Subdomain,
    brief: Brief,
    survey: Survey,
    /// The refinable form of a figure's mesh. `None` for a mesh file.
    sketch: Option<Sketch>,
    pub mesh: Mesh,
}

impl<'m> Draft<'m> {
    /// `read` is the subdomain's mesh as its file has it.
    pub fn new(model: &'m Model, brief: Brief, read: Option<(Mesh, Survey)>, refinements: u32) -> Result<Self> {
        let (subdomain, element) =
            (&model.subdomains[brief.subdomain], model.subdomains[brief.subdomain].order(brief.advice.element));
        let (sketch, mesh, survey) = match (&subdomain.geometry.value, brief.advice.resolution, read) {
            (Geometry::Figure(figure), Some(_), _) => {
                let sketch = sketch(model, &brief, figure, refinements)?;
                let mesh = sketch.mesh(element).map_err(|cause| subdomain.fault(cause))?;
                let (outline, used_groups) = (Outline::of(figure, &subdomain.transform), Vec::new());
                (
                    Some(sketch),
                    mesh,
                    Survey { subdomain: brief.subdomain, dim: figure.dim(), outline, used_groups, file: None },
                )
            }
            (_, _, read) => {
                let (mesh, survey) = read.expect("the reader of a file leads it");
                (None, from_stored(mesh, element, refinements), survey)
            }
        };
        Ok(Self { model, subdomain, brief, survey, sketch, mesh })
    }

    pub fn index(&self) -> usize {
        self.brief.subdomain
    }

    fn element(&self) -> Order {
        self.subdomain.order(self.brief.advice.element)
    }

    /// The mesh with every edge halved.
    pub fn halved(&self) -> Result<Mesh> {
        let of_sketch = |sketch: &Sketch| sketch.halved(self.element()).map_err(|cause| self.subdomain.fault(cause));
        self.sketch.as_ref().map_or_else(|| Ok(self.mesh.refined()), of_sketch)
    }

    /// The survey that tells the executive that this rank holds this mesh of the subdomain.
    pub fn survey(&self, mesh: &Mesh) -> Survey {
        let outline = Outline { stored: Some((mesh.order, mesh.points.len())), ..self.survey.outline };
        Survey { outline, ..self.survey.clone() }
    }

    /// Compares a field's `values` on the mesh with a `better` solution.
    pub fn examine(&self, field: Field, values: &[f64], better: Solution) -> Examined {
        let (model, subdomain, dim, typical) = (self.model, self.subdomain, self.mesh.dim, self.brief.typical_value);
        let stiffness = |x| {
            let k = stiffness_at(
                field,
                &Evaluator::at_start(model, subdomain, dim).of(field).at(x, model.first_guess(field, typical)),
            );
            Some(k[0][0] + k[1][1] + k[2][2]).filter(|trace| trace.is_normal()).map_or(1.0, f64::abs)
        };
        let comparison = Comparison {
            solutions: [Solution { mesh: &self.mesh, values }, better],
            element: subdomain.element_of(field, self.brief.advice.element).order(),
            space: Coordinates { dim, is_axisymmetric: model.is_axisymmetric },
            axes: self.sketch.as_ref().map_or([[0.0; 3]; 3], Sketch::axes),
            stiffness: &stiffness,
        };
        Examined::new(&self.mesh, &comparison.gaps())
    }

    /// The error, the cells and the memory if the mesh is not refined.
    pub fn outlook(&self, errors: &Errors) -> Outlook {
        let bytes = check_bytes(self.subdomain, self.mesh.dim, self.mesh.node_count(self.element()) as f64);
        Outlook { squared_error: errors.total(), cells: self.mesh.cell_count() as f64, bytes }
    }

    /// The mesh as one that may be refined, or `None` if the user gave it.
    pub fn open_mesh<'a>(&'a self, errors: &'a Errors) -> Option<OpenMesh<'a>> {
        let sketch = self.sketch.as_ref().filter(|_| self.subdomain.resolution.is_none())?;
        let floor = SHORTEST_EDGE * touching_distance(self.survey.outline.bounds, self.brief.thinnest);
        Some(OpenMesh::new(sketch, &self.mesh, self.element(), errors, floor, self.outlook(errors).bytes))
    }

    pub fn refine(&mut self, remedy: &Remedy) -> Result<()> {
        let sketch = self.sketch.as_mut().expect("only figures are refined");
        match remedy {
            Remedy::Lines(divisions) => sketch.divide(divisions),
            Remedy::Bisections(bisections) => sketch.bisect(bisections),
        }
        self.remesh()
    }

    /// Whether the order can be raised: the user named no element, and it is of first order so far.
    pub fn can_rise(&self) -> bool {
        self.subdomain.element.is_none() && self.brief.advice.element.order() == Order::First
    }

    pub fn rise(&mut self) -> Result<()> {
        self.brief.advice.element = Element::Lagrange(Order::Second);
        self.remesh()
    }

    fn remesh(&mut self) -> Result<()> {
        self.mesh = match &self.sketch {
            Some(sketch) => sketch.mesh(self.element()).map_err(|cause| self.subdomain.fault(cause))?,
            None => self.mesh.clone().elevated(),
        };
        Ok(())
    }
}
