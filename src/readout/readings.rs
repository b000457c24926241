//! One piece's part of the probes and of the error against a known solution.

use serde::{Deserialize, Serialize};

use super::{Fields, Quantity};
use crate::expr::{Input, Values, Variable};
use crate::linalg::{dot, max_abs};
use crate::local::Functional;
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{CellMap, Location, Point};
use crate::model::{Extent, Probe, ProbeKind, Reduction};
use crate::protocol::{Field, Role, Surface};
use crate::space::Layout;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub point: usize,
    pub miss: f64,
    pub weight: f64,
    pub value: f64,
    pub subdomain: usize,
    /// The size of the flux or the stress that the value is made of.
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extreme {
    pub value: f64,
    pub at: Point,
}

impl Extreme {
    /// The more extreme of the two. NaN beats all, so that it shows. Of equal values the first in space wins, wherever
    /// the cuts are.
    fn better(self, other: Self, how: Reduction) -> Self {
        let ahead = if how == Reduction::Max { other.value > self.value } else { other.value < self.value };
        if ahead || other.value.is_nan() || (other.value == self.value && other.at < self.at) { other } else { self }
    }
}

/// What is known of one probe so far. Readings of several pieces add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub samples: Vec<Sample>,
    pub integral: f64,
    pub measure: f64,
    pub extreme: Option<Extreme>,
    /// The subdomain in which the extreme lies.
    pub part: Option<usize>,
}

impl Reading {
    pub fn merged(mut self, other: Self, probe: &Probe) -> Self {
        self.samples.extend(other.samples);
        self.integral += other.integral;
        self.measure += other.measure;
        if let (Some(extreme), ProbeKind::Reduce { how, .. }) = (other.extreme, &probe.kind) {
            let before = self.extreme;
            self.consider(extreme, *how);
            // Where parts meet, the first has the extreme, wherever the cuts are.
            if before == Some(extreme) {
                self.part = self.part.min(other.part);
            } else if self.extreme != before {
                self.part = other.part;
            }
        }
        self
    }

    pub fn is_finite(&self) -> bool {
        let samples = self.samples.iter().map(|sample| sample.value);
        samples.chain([self.integral]).chain(self.extreme.map(|extreme| extreme.value)).all(f64::is_finite)
    }

    /// For each point, the samples from the cells that contain it, or else from the nearest cells.
    pub(super) fn nearest_samples(&self, points: usize) -> impl Iterator<Item = &Sample> {
        let mut misses = vec![f64::INFINITY; points];
        self.samples.iter().for_each(|sample| misses[sample.point] = misses[sample.point].min(sample.miss));
        self.samples.iter().filter(move |sample| sample.miss <= 1.000_001 * misses[sample.point])
    }

    /// The value at each point: the weighted mean of its samples. NaN if there are none.
    fn sampled(&self, points: usize) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); points];
        for sample in self.nearest_samples(points) {
            let (sum, count) = sums[sample.point];
            sums[sample.point] = (sum + sample.weight * sample.value, count + sample.weight);
        }
        sums.into_iter().map(|(sum, count)| sum / count).collect()
    }

    /// The probe's one value, or its value at each point of its line.
    pub fn values(&self, probe: &Probe) -> Vec<f64> {
        match probe.kind {
            ProbeKind::At(_) => self.sampled(1),
            ProbeKind::Line { points, .. } => self.sampled(points),
            ProbeKind::Reduce { how: Reduction::Integral, .. } => vec![self.integral],
            ProbeKind::Reduce { how: Reduction::Mean, .. } => vec![self.integral / self.measure],
            ProbeKind::Reduce { .. } => vec![self.extreme.map_or(f64::NAN, |extreme| extreme.value)],
        }
    }

    pub(super) fn consider(&mut self, candidate: Extreme, how: Reduction) {
        self.extreme = Some(self.extreme.map_or(candidate, |best| best.better(candidate, how)));
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ErrorNorms {
    pub squared_error: f64,
    pub squared_exact: f64,
    pub largest: f64,
}

impl ErrorNorms {
    pub fn merged(self, other: Self) -> Self {
        Self {
            squared_error: self.squared_error + other.squared_error,
            squared_exact: self.squared_exact + other.squared_exact,
            largest: max_abs(&[self.largest, other.largest]),
        }
    }
}

impl Fields<'_> {
    /// This piece's part of a probe. `locations` are those of the probe's points in the piece.
    pub fn reading(&self, probe: &Probe, locations: &[Location]) -> Reading {
        let quantity = Quantity::new(&probe.of);
        let sample = |&Location { point, cell, xi, miss }: &Location| {
            let map = self.layout.mesh.cell_map(cell);
            let at = QuadraturePoint::new(map.shape, xi, 0.0);
            // Where parts meet, the best conductor has the smallest gradient, and so the surest value.
            let conductor = self.heat.as_ref().filter(|_| !quantity.needs_displacement && !quantity.needs_stress);
            let k = conductor.map(|(_, conductivity)| conductivity.unchecked(&self.point(cell, &map, &at))[0]);
            let weight = k.map(|k| k[0][0] + k[1][1] + k[2][2]).filter(|&trace| trace > 0.0).unwrap_or(1.0);
            // How well an outside part conducts is known only from probing, which depends on the first guess.
            let field = if conductor.is_some() { self.layout.field } else { Field::DISPLACEMENT };
            let weight = if self.layout.subdomain.has_law(field) { weight } else { 1e-100 };
            let (value, scale) =
                (self.evaluate(quantity, cell, &map, &at, None), self.scale(quantity, cell, &map, &at));
            Sample { point, miss, weight, value, subdomain: self.layout.piece.subdomain(), scale }
        };
        match probe.kind {
            ProbeKind::Reduce { how, over } => {
                Reading { part: Some(self.layout.piece.subdomain()), ..self.reduce(probe, how, over) }
            }
            _ if probe.of.reads_contact_pressure() => {
                Reading { samples: self.contact_samples(probe), ..Reading::default() }
            }
            _ => Reading { samples: locations.iter().map(sample).collect(), ..Reading::default() },
        }
    }

    /// The size of the stress or the flux, if the quantity uses one, but no less than the iteration's noise in it.
    fn scale(&self, quantity: Quantity, cell: usize, map: &CellMap, at: &QuadraturePoint) -> f64 {
        const NOISE: f64 = 1e-5;
        let size = map.bounds().diagonal();
        match (&self.layout.subdomain.elasticity, &self.heat) {
            (Some(elasticity), _) if quantity.needs_stress => {
                let stiffness = self.material(elasticity, cell, map, at).map_or(0.0, |material| material.stiffness());
                max_abs(&self.stress(cell, map, at))
                    .max(NOISE * stiffness * max_abs(&self.displacement(cell, at)) / size)
            }
            (_, Some((_, conductivity)))
                if quantity.needs_flux || quantity.expr.inputs().iter().any(|it| matches!(it, Input::Flux(..))) =>
            {
                let k = conductivity.unchecked(&self.point(cell, map, at))[0][0][0];
                max_abs(&self.flux(cell, map, at)).max(NOISE * k * self.value(cell, at).abs() / size)
            }
            _ => 0.0,
        }
    }

    fn reduce(&self, probe: &Probe, how: Reduction, over: Extent) -> Reading {
        let quantity @ Quantity { expr, needs_flux, needs_displacement, needs_stress, .. } = Quantity::new(&probe.of);
        let is_plain = !(needs_flux || needs_displacement || needs_stress || expr.has_inputs());
        let surfaces = || {
            if expr.reads_contact_pressure() {
                let is_meant =
                    |it: &&Surface| matches!(it.role, Role::Interface { id, .. } if over == Extent::Interface(id));
                return Some(self.contacts(probe.contacts_of.as_deref()).filter(is_meant).collect());
            }
            let surfaces = self.surfaces_of(over).iter().filter(|surface| self.is_read_on(surface, probe, over));
            (over != Extent::Cells).then(|| surfaces.collect::<Vec<_>>())
        };
        if matches!(how, Reduction::Min | Reduction::Max) {
            let plain = (is_plain && over == Extent::Cells).then(|| self.plain_extreme(quantity, how)).flatten();
            return plain.unwrap_or_else(|| self.extreme(quantity, how, surfaces().as_deref()));
        }
        let heat = self.heat.as_ref().map(|heat| heat.0).filter(|_| is_plain);
        let (Some(heat), values) = (heat, Values::default().when(self.time_level.time, self.time_level.inside)) else {
            return self.integral(quantity, surfaces().as_deref());
        };
        if quantity.is_affine() && over == Extent::Cells {
            let measure = heat.measure();
            let mean = expr.eval(&values.with(Variable::U, dot(heat.volumes(), &heat.values) / measure));
            return Reading { measure, integral: measure * mean, ..Reading::default() };
        }
        let is_fixed = expr.is_affine_in(&[Variable::U]) && !expr.uses_any(&[Variable::T, Variable::InsideT]);
        if is_fixed && self.layout.model.time.is_some() {
            let mut known = heat.functionals.lock().expect("a panic ends the job");
            let functional = known.entry(std::ptr::from_ref(probe).addr());
            let Functional { weights, constant, measure } =
                functional.or_insert_with(|| self.functional(expr, surfaces().as_deref()));
            let varying: f64 = weights.iter().map(|&(node, weight)| weight * heat.values[node as usize]).sum();
            return Reading { measure: *measure, integral: *constant + varying, ..Reading::default() };
        }
        let batched = (over == Extent::Cells).then(|| self.plain_integral(expr, &heat.values)).flatten();
        batched.unwrap_or_else(|| self.integral(quantity, surfaces().as_deref()))
    }

    fn surfaces_of(&self, over: Extent) -> &[Surface] {
        let Layout { model, subdomain, piece, field, .. } = self.layout;
        let field = if let Extent::Boundary(index) = over {
            model.boundaries[index].measuring(subdomain, *field)
        } else {
            *field
        };
        piece.conditions.get(&field).map_or(&[], |conditions| &conditions.surfaces)
    }

    /// An interface is read on one side only: the first that the probe reaches.
    fn is_read_on(&self, surface: &Surface, probe: &Probe, over: Extent) -> bool {
        match (over, &surface.role) {
            (Extent::Boundary(wanted), Role::Boundary { index, .. }) => *index == wanted,
            (Extent::Interface(wanted), &Role::Interface { id, neighbour, .. }) => {
                id == wanted
                    && (self.layout.model.is_first_side(id, self.layout.piece.subdomain(), neighbour)
                        || !probe.reaches(neighbour))
            }
            _ => false,
        }
    }

    pub fn error_norms(&self) -> Option<ErrorNorms> {
        let (layout, values) = (self.layout, &self.heat.as_ref()?.0.values);
        let exact = &layout.equation?.exact.as_ref()?.value;
        let exact = |x: Point| layout.evaluator(self.time_level).at(x, 0.0).unchecked(exact).value;
        let (mut norms, mut errors) = (ErrorNorms::default(), vec![None; layout.mesh.points.len()]);
        for cell in 0..layout.mesh.cell_count() {
            let map = layout.mesh.cell_map(cell);
            for at in quadrature::rule(map.shape, 2 * layout.element as usize + 2) {
                let (exact, weight) = (exact(map.position(at)), layout.space.weight(&map, at, &map.frame(at)));
                norms.squared_error += weight * (self.value(cell, at) - exact).powi(2);
                norms.squared_exact += weight * exact * exact;
            }
            for &node in layout.cell_nodes(cell) {
                errors[node as usize].get_or_insert_with(|| values[node as usize] - exact(layout.mesh.point(node)));
            }
        }
        norms.largest = max_abs(&errors.into_iter().flatten().collect::<Vec<_>>());
        Some(norms)
    }
}
