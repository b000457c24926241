//! The equation of one piece of a stand-in. Its boundaries and interfaces are the model's own.

use rustc_hash::FxHashMap;

use super::Body;
use crate::fault::Result;
use crate::protocol::{Likeness, Surface};
use crate::solver::direct::{Equation, Layout, Nature, State, Term};
use crate::solver::fem::heat::HeatEquation;

/// How many times its own firmness a stand-in is tied with. The multipliers converge by about this factor a round.
const TIGHTNESS: f64 = 16.0;

/// The terms of the skin's leaks follow those of the heat equation.
struct StandIn<'m> {
    surfaces: HeatEquation<'m>,
    body: Body<'m>,
    likeness: Likeness,
}

fn body<'m>(layout: &Layout<'m>, likeness: &Likeness) -> Body<'m> {
    Body::new(layout.model, layout.subdomain, layout.mesh.clone(), likeness.has_fins, likeness.typical_value)
}

/// For each surface of a stand-in's piece.
pub fn penalties(layout: &Layout, likeness: &Likeness) -> Vec<f64> {
    let (body, skin) = (body(layout, likeness), &layout.mesh.skin);
    let places: FxHashMap<_, usize> = skin.iter().map(|facet| (facet.cell, facet.side)).zip(0..).collect();
    let penalty = |surface: &Surface| {
        let place = places[&(surface.cell, surface.side)];
        TIGHTNESS * (likeness.factor * body.firmness(&skin[place]) + likeness.leaks[place])
    };
    layout.surfaces.iter().map(|surface| if surface.is_penalised() { penalty(surface) } else { 0.0 }).collect()
}

/// The law of a layout, if it is this one.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn Equation + 'm>>> {
    let likeness = layout.piece.likeness.clone()?;
    let stand_in = |surfaces| Box::new(StandIn { body: body(layout, &likeness), surfaces, likeness }) as _;
    Some(HeatEquation::new(layout.clone()).map(stand_in))
}

impl Equation for StandIn<'_> {
    fn layout(&self) -> &Layout<'_> {
        self.surfaces.layout()
    }

    fn nature(&self) -> Nature {
        self.surfaces.nature()
    }

    fn term_count(&self) -> usize {
        self.surfaces.term_count() + self.likeness.leaks.len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        match index.checked_sub(self.surfaces.term_count()) {
            Some(facet) => self.body.leak_term(&self.body.mesh.skin[facet], self.likeness.leaks[facet], term),
            None if index < self.body.mesh.cell_count() => self.body.cell_term(index, self.likeness.factor, term),
            None => self.surfaces.term(index, state, term)?,
        }
        Ok(())
    }

    fn refit(&mut self, likeness: Likeness) {
        self.surfaces.penalties = penalties(self.layout(), &likeness);
        self.likeness = likeness;
    }
}
