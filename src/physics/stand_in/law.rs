//! The equation of one piece of a stand-in. Its boundaries and interfaces are the model's own.

use rustc_hash::FxHashMap;

use super::Body;
use crate::fault::Result;
use crate::physics::diffusion::DiffusionForm;
use crate::physics::{Properties, State, Term, WeakForm};
use crate::protocol::{Surface, SurrogateParameters};
use crate::space::Layout;

/// A stand-in's penalty, as a multiple of its own firmness. The multipliers converge by about this factor a round.
const TIGHTNESS: f64 = 16.0;

/// The weak form of a stand-in. The terms of the skin's leaks follow those of the scalar equation.
struct StandIn<'m> {
    surfaces: DiffusionForm<'m>,
    body: Body<'m>,
    surrogate: SurrogateParameters,
}

fn body<'m>(layout: &Layout<'m>, surrogate: &SurrogateParameters) -> Body<'m> {
    Body::new(layout.model, layout.subdomain, layout.mesh.clone(), surrogate.has_fins, surrogate.typical_value)
}

/// The penalty of each surface of a stand-in's piece.
pub fn penalties(layout: &Layout, surrogate: &SurrogateParameters) -> Vec<f64> {
    let (body, skin) = (body(layout, surrogate), &layout.mesh.skin);
    let places: FxHashMap<_, usize> = skin.iter().map(|facet| (facet.cell, facet.side)).zip(0..).collect();
    let penalty = |surface: &Surface| {
        let place = places[&(surface.cell, surface.side)];
        TIGHTNESS * (surrogate.factor * body.firmness(&skin[place]) + surrogate.leaks[place])
    };
    layout.surfaces.iter().map(|surface| if surface.is_penalised() { penalty(surface) } else { 0.0 }).collect()
}

/// The stand-in's form, if the piece has surrogate parameters.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    let surrogate = layout.piece.surrogate.clone()?;
    let stand_in = |surfaces| Box::new(StandIn { body: body(layout, &surrogate), surfaces, surrogate }) as _;
    Some(DiffusionForm::new(layout.clone()).map(stand_in))
}

impl WeakForm for StandIn<'_> {
    fn layout(&self) -> &Layout<'_> {
        self.surfaces.layout()
    }

    fn properties(&self) -> Properties {
        self.surfaces.properties()
    }

    fn term_count(&self) -> usize {
        self.surfaces.term_count() + self.surrogate.leaks.len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        match index.checked_sub(self.surfaces.term_count()) {
            Some(facet) => self.body.leak_term(&self.body.mesh.skin[facet], self.surrogate.leaks[facet], term),
            None if index < self.body.mesh.cell_count() => self.body.cell_term(index, self.surrogate.factor, term),
            None => self.surfaces.term(index, state, term)?,
        }
        Ok(())
    }

    fn refit(&mut self, surrogate: SurrogateParameters) {
        self.surfaces.penalties = penalties(self.layout(), &surrogate);
        self.surrogate = surrogate;
    }
}
