//! The equation of one piece of a stand-in. Its boundaries and interfaces are the model's own.

use rustc_hash::FxHashMap;

use super::Body;
use crate::fault::Result;
use crate::linalg::max_abs;
use crate::mesh::Point;
use crate::physics::diffusion::DiffusionForm;
use crate::physics::inputs::Locus;
use crate::physics::{Properties, State, Term, WeakForm};
use crate::protocol::{DirichletConstraint, Pin, Surface, SurrogateParameters};
use crate::space::Layout;

/// A stand-in's penalty, as a multiple of its own firmness. The multipliers converge by about this factor a round.
const TIGHTNESS: f64 = 16.0;

/// The weak form of a stand-in. The terms of the skin's leaks follow those of the field's own form.
struct StandIn<'m> {
    surfaces: Box<dyn WeakForm + 'm>,
    body: Body<'m>,
    surrogate: SurrogateParameters,
}

fn body<'m>(layout: &Layout<'m>, surrogate: &SurrogateParameters) -> Body<'m> {
    Body::new((layout.model, layout.subdomain, layout.field), layout.mesh.clone(), surrogate)
}

/// The penalty of each surface of a stand-in's piece.
pub fn penalties(layout: &Layout, surrogate: &SurrogateParameters) -> Vec<f64> {
    let (body, skin) = (body(layout, surrogate), &layout.mesh.skin);
    let places: FxHashMap<_, usize> = skin.iter().map(|facet| (facet.cell, facet.side)).zip(0..).collect();
    let penalty = |surface: &Surface| {
        let place = places[&(surface.cell, surface.side)];
        let leak = max_abs(&surrogate.leaks[place * layout.components..][..layout.components]);
        TIGHTNESS * (surrogate.factor * body.firmness(&skin[place]) + leak)
    };
    layout.surfaces.iter().map(|surface| if surface.is_penalised() { penalty(surface) } else { 0.0 }).collect()
}

/// The `form` of a layout, or if that has surrogate parameters, a stand-in with the form's surfaces.
pub fn or_stand_in<'m>(layout: &Layout<'m>, form: Box<dyn WeakForm + 'm>) -> Box<dyn WeakForm + 'm> {
    match layout.surrogate().cloned() {
        Some(surrogate) => Box::new(StandIn { body: body(layout, &surrogate), surfaces: form, surrogate }),
        None => form,
    }
}

/// The form of a scalar field, if it has surrogate parameters.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    layout.surrogate().map(|_| Ok(or_stand_in(layout, Box::new(DiffusionForm::new(layout.clone())?))))
}

impl WeakForm for StandIn<'_> {
    fn layout(&self) -> &Layout<'_> {
        self.surfaces.layout()
    }

    fn properties(&self) -> Properties {
        self.surfaces.properties()
    }

    fn term_count(&self) -> usize {
        self.surfaces.term_count() + self.body.mesh.skin.len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (Body { mesh, components, .. }, leaks) = (&self.body, &self.surrogate.leaks);
        match index.checked_sub(self.surfaces.term_count()) {
            Some(facet) => self.body.leak_term(&mesh.skin[facet], &leaks[facet * components..][..*components], term),
            None if index < mesh.cell_count() => self.body.cell_term(index, self.surrogate.factor, term),
            None => self.surfaces.term(index, state, term)?,
        }
        Ok(())
    }

    fn refit(&mut self, surrogate: SurrogateParameters) {
        self.surfaces.refit(surrogate.clone());
        self.surrogate = surrogate;
    }

    fn pin(&mut self, pins: Vec<Pin>) {
        self.surfaces.pin(pins);
    }

    fn dirichlet_value(&self, constraint: DirichletConstraint, at: Point, locus: Locus, state: &State) -> Result<f64> {
        self.surfaces.dirichlet_value(constraint, at, locus, state)
    }
}
