//! A whole subdomain, as its lead holds it until it is cut.

use crate::agent::executive::Brief;
use crate::expr::Condition;
use crate::fault::Result;
use crate::mesh::contact::{Skin, touching_distance};
use crate::mesh::generate::{self, Marks};
use crate::mesh::{Mesh, Order, Point};
use crate::model::{Geometry, Model, Selector, Subdomain};
use crate::solver::fem::{Conductivity, Scene};

pub struct Part<'m> {
    pub brief: Brief,
    pub subdomain: &'m Subdomain,
    pub mesh: Mesh,
    pub skin: Skin,
    /// Points of this subdomain that are nearer than this are the same.
    pub tolerance: f64,
}

impl<'m> Part<'m> {
    /// `stored` is the subdomain's mesh as its file has it.
    pub fn new(model: &'m Model, brief: Brief, stored: Option<Mesh>, refinements: u32) -> Result<Self> {
        let (subdomain, element) = (&model.subdomains[brief.subdomain], brief.advice.element);
        let mesh = match (&subdomain.geometry.value, brief.advice.resolution, stored) {
            (Geometry::Figure(figure), Some(resolution), _) => {
                let slack = figure.bounds(&subdomain.transform).round_off();
                let marks = Conditions { conditions: conditions_on(model, brief.subdomain), slack };
                generate::mesh(figure, &subdomain.transform, resolution, element, refinements, &marks)
                    .map_err(|cause| subdomain.fault(cause))?
            }
            (_, _, stored) => {
                let refined =
                    (0..refinements).fold(stored.expect("the reader of a file leads it"), |mesh, _| mesh.refined());
                if element == Order::Second { refined.elevated() } else { refined }
            }
        };
        let tolerance = touching_distance(mesh.bounds(), mesh.dim);
        Ok(Self { brief, subdomain, skin: Skin::of(&mesh, element), mesh, tolerance })
    }

    pub fn index(&self) -> usize {
        self.brief.subdomain
    }

    pub fn element(&self) -> Order {
        self.brief.advice.element
    }

    pub fn scene(&self) -> Scene<'m> {
        Scene { subdomain: self.subdomain, dim: self.mesh.dim }
    }

    pub fn conductivity(&self) -> Conductivity<'m> {
        Conductivity::new(self.scene())
    }
}

fn conditions_on(model: &Model, subdomain: usize) -> Vec<&Condition> {
    let selectors = model.boundaries_on(subdomain).map(|(_, boundary)| &boundary.selector);
    selectors
        .filter_map(|selector| if let Selector::Faces { condition, .. } = selector { condition.as_ref() } else { None })
        .collect()
}

/// The boundaries' `where`, as the mesher asks about them.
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
