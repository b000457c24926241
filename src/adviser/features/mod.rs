//! What makes a subdomain hard, as far as its equation and its shape show before anything is solved.

mod ends;
mod loads;
mod peaks;

use std::f64::consts::TAU;

use itertools::iproduct;

use super::Outline;
use crate::expr::Variable;
use crate::mesh::figure::Transform;
use crate::mesh::generate::Patch;
use crate::mesh::{Bounds, Point};
use crate::model::{Boundary, Model, ScalarEquation, Selector, Subdomain};
use crate::physics::conductivity::Conductivity;
use crate::physics::{Dual, Evaluator, MaterialPoint};

/// Coefficients that vary are read at this many points along each axis.
const SAMPLES: usize = 6;

/// A subdomain's length scales and Poisson's ratio. Lengths are in model coordinates, and infinite if they do not
/// apply.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub wavelength: f64,
    /// The thickness of a boundary layer: the length over which a reaction damps `u`, or the depth that a change at the
    /// boundary reaches in the whole of a transient run.
    pub layer: f64,
    /// The length over which convection and diffusion carry alike. A cell's Peclet number is half its size over this.
    pub diffusion_length: f64,
    /// The largest Poisson's ratio, or zero.
    pub poisson: f64,
}

#[derive(Clone, Copy)]
pub struct FeatureFinder<'m> {
    pub model: &'m Model,
    pub subdomain: &'m Subdomain,
    pub index: usize,
    /// The other subdomains whose bounds are near this one's, with those bounds.
    pub neighbours: &'m [(usize, Bounds)],
    pub dim: usize,
    pub typical_value: f64,
    /// Whether the mesh is only the start of a refinement.
    pub is_start: bool,
}

impl FeatureFinder<'_> {
    pub fn features(&self, outline: &Outline) -> Features {
        let Self { model, subdomain, dim, typical_value, .. } = *self;
        let mut features =
            Features { wavelength: f64::INFINITY, layer: f64::INFINITY, diffusion_length: f64::INFINITY, poisson: 0.0 };
        for at in self.samples(outline) {
            let point = Evaluator::at_start(model, subdomain, dim).at(at, typical_value);
            for (&field, equation) in subdomain.equations.iter().filter(|(_, equation)| equation.diffuses()) {
                let own = point.evaluator.of(field).at(at, model.first_guess(field, typical_value));
                self.read_heat(equation, &own, &mut features);
            }
            let ratios = subdomain.elasticity.iter().map(|solid| point.unchecked(&solid.poisson.value).value);
            features.poisson = ratios.fold(features.poisson, f64::max);
        }
        features
    }

    fn samples(&self, outline: &Outline) -> Vec<Point> {
        let heat = self.subdomain.equations.values().flat_map(ScalarEquation::expressions);
        let mut all = heat.chain(self.subdomain.elasticity.iter().flat_map(|solid| solid.expressions()));
        if !all.any(|(expr, _)| expr.uses_any(&Variable::POSITION)) {
            return vec![outline.bounds.centre()];
        }
        let figure = self.subdomain.geometry.value.figure();
        let bounds = figure.map_or(outline.bounds, |figure| figure.bounds(&Transform::default()));
        let place = |(i, j, k)| -> Point {
            let fractions = [i, j, k].map(|index: usize| (index as f64 + 0.5) / SAMPLES as f64);
            std::array::from_fn(|axis| bounds.low[axis] + fractions[axis] * bounds.extent()[axis])
        };
        let lattice = iproduct!(0..SAMPLES, 0..SAMPLES, 0..if self.dim == 3 { SAMPLES } else { 1 }).map(place);
        match figure {
            Some(figure) => {
                lattice.filter(|&at| figure.covers(at)).map(|at| self.subdomain.transform.apply(at)).collect()
            }
            None => lattice.collect(),
        }
    }

    /// Shortens the `features` to an equation's lengths at a material point. An invalid value gives NaN, which `min`
    /// passes over; assembly will name it.
    fn read_heat(&self, heat: &ScalarEquation, point: &MaterialPoint, features: &mut Features) {
        let tensor = Conductivity::new(&heat.diffusion, self.dim).unchecked(point)[0];
        let k = (0..self.dim).map(|axis| tensor[axis][axis]).fold(f64::INFINITY, f64::min);
        // A sink that is written as a `source` makes the same layer as a `reaction` does.
        let rising = point.evaluator.at(point.x, Dual::variable(point.u.value, 0));
        let sink =
            if point.evaluator.field.is_named() { -rising.unchecked(heat.source.value.expr()).slopes[0] } else { 0.0 };
        let reaction = point.unchecked(&heat.reaction.value).value + sink.max(0.0);
        let capacity = heat.capacity.as_ref().map_or(0.0, |capacity| point.unchecked(&capacity.value).value);
        let speeds = heat.velocity.iter().flat_map(|it| &it.value).map(|speed| point.unchecked(speed).value);
        let carriage = capacity * speeds.fold(0.0, f64::hypot);
        let storage = self.model.time.as_ref().map_or(0.0, |time| capacity / (time.end - time.start));
        let shorten = |length: &mut f64, to: f64| *length = if to > 0.0 { length.min(to) } else { *length };
        shorten(&mut features.diffusion_length, k / carriage);
        if carriage == 0.0 {
            shorten(&mut features.layer, (k / (reaction + storage)).sqrt());
        }
        if self.model.time.is_none() {
            shorten(&mut features.wavelength, TAU * (k / -reaction).sqrt());
        }
    }
}

/// Whether the boundary selects the face of a `side` with these corners, unless it is an interface or another's.
fn may_claim(boundary: &Boundary, side: &Patch, corners: &[Point], slack: f64) -> bool {
    let Selector::Faces { on, condition } = &boundary.selector else { return true };
    on.as_ref().is_none_or(|on| on.value.iter().any(|name| Some(name.as_str()) == side.name))
        && condition.as_ref().is_none_or(|condition| condition.holds_on(corners, slack))
}
