//! The same model under other values of its parameters, and what such a change touches.

use std::fmt::{self, Debug, Write};

use itertools::{Itertools, chain};

use super::change::retied;
use super::{
    Extent, Inlet, InterfaceLaw, Law, Model, Placed, Probe, ProbeKind, Reduction, Selector, Source, Subdomain, Time,
    as_settings,
};
use crate::expr::{Border, Expr, Variable, nearest};
use crate::fault::{Fault, Place, Result};

const MAX_LISTED: usize = 20;

/// A hash of a value's debug text, by which parts of two models are compared.
pub fn digest(value: &impl Debug) -> blake3::Hash {
    struct Sink(blake3::Hasher);
    impl Write for Sink {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.update(text.as_bytes());
            Ok(())
        }
    }
    let mut sink = Sink(blake3::Hasher::new());
    write!(sink, "{value:?}").expect("a hash takes any text");
    sink.0.finalize()
}

impl Model {
    /// The value of a parameter that the user has named at `place`.
    pub fn parameter(&self, name: &str, place: &Place) -> Result<f64> {
        self.parameters.get(name).copied().ok_or_else(|| {
            let names = || self.parameters.keys().map(String::as_str);
            let fix = match nearest(name, names()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if self.parameters.is_empty() => "define it under [parameters], and use it in the model".into(),
                None => format!("the model has {}", names().take(MAX_LISTED).join(", ")),
            };
            Fault::input(place, format!("there is no parameter `{name}`; {fix}"))
        })
    }

    /// The model as it is read from the same texts with these values.
    pub fn varied(&self, values: &[(String, f64)]) -> Result<Self> {
        let model = self.reread(&[self.overrides.clone(), as_settings(values)].concat())?;
        Ok(super::regularisation::regularised(model, true).landing_at(self.time.iter().flat_map(|it| &it.landings)))
    }

    /// The model with steps that land on these times too.
    pub fn landing_at<'a>(self, times: impl IntoIterator<Item = &'a f64>) -> Self {
        let landings = times.into_iter().copied().collect();
        Self { time: self.time.map(|time| Time { landings, ..time }), ..self }
    }

    /// Whether the pieces of this model's meshes serve the other as they are.
    pub fn shares_pieces_with(&self, other: &Self) -> bool {
        self.fixtures().eq(other.fixtures())
            && self.interfaces.iter().zip(&other.interfaces).all(|(own, other)| retied(own, other).is_none())
            && digest(&self.borders(false)) == digest(&other.borders(false))
    }

    /// The expressions of all laws, first values and probes.
    fn formulas(&self) -> impl Iterator<Item = &Expr> {
        let initials = self.subdomains.iter().flat_map(|it| it.equations.values()).flat_map(|it| &it.initial);
        chain!(self.expressions().map(|it| it.0), initials.map(|it| &it.value), self.probes.iter().map(|it| &it.of))
    }

    /// The surfaces at which a law jumps or a condition starts: those that stay in place, or else those that `travel`.
    pub fn borders(&self, travel: bool) -> Vec<Border<'_>> {
        let of_boundaries = self.boundaries.iter().filter_map(|boundary| match &boundary.selector {
            Selector::Faces { condition, .. } => condition.as_ref(),
            _ => None,
        });
        let conditions = of_boundaries.chain(self.interfaces.iter().flat_map(|it| &it.condition)).filter(|_| !travel);
        chain!(conditions.flat_map(|it| it.borders()), self.formulas().flat_map(|it| it.borders(travel))).collect()
    }

    /// Whether a law or a probe jumps at some value of a field, and no ramp has taken the jump's place. A capacity is
    /// integrated through its jumps.
    pub fn jumps_with_solution(&self) -> bool {
        let capacities = self.subdomains.iter().flat_map(|it| it.equations.values()).flat_map(|it| &it.capacity);
        let integrated = capacities.map(|it| &it.value).filter(|it| it.is_law_of_unknown()).collect_vec();
        self.formulas().any(|expr| expr.jumps_with_solution() && !integrated.iter().any(|it| std::ptr::eq(*it, expr)))
    }

    /// Whether the laws are of a kind that has no second steady state, so that no first guess can change the answer.
    pub fn has_one_solution(&self) -> bool {
        let is_affine = |expr: &Expr| expr.is_affine_in(&Variable::SOLUTION);
        let is_given = |expr: &Expr| !expr.uses_any(&Variable::SOLUTION);
        let is_plain = |law: &Law| match law {
            Law::Value(_) => true,
            Law::Flux(law) => {
                law.influx.iter().all(|it| is_affine(&it.value))
                    && law.convection.iter().flatten().all(|it| is_given(&it.value))
            }
        };
        self.flow.is_none()
            && !self.is_tied_by_contact()
            && self
                .blocks()
                .iter()
                .all(|block| block.fields.len() == 1 && block.probes.is_empty() && block.differentiated == 0)
            && self.scalar_fields().into_iter().all(|field| {
                self.equations(field).all(|it| is_affine(it.source.value.expr()) && is_given(&it.reaction.value))
                    && self.boundary_laws(field).all(is_plain)
                    && self.transmissions(field).all(|it| it.is_linear())
            })
    }

    /// The model without the texts that it was read from.
    fn laws(&self) -> Self {
        Self {
            files: Vec::new(),
            overrides: Vec::new(),
            warnings: Vec::new(),
            parameters: Default::default(),
            ..self.clone()
        }
    }

    /// A digest of all that the model says.
    pub fn digest(&self) -> blake3::Hash {
        digest(&self.laws())
    }

    /// A digest of the problem that the model poses, without how it is discretised and solved.
    pub fn digest_of_problem(&self) -> blake3::Hash {
        let mut model = Self { solve: Default::default(), ..self.laws() };
        for Subdomain { resolution, split, equations, .. } in &mut model.subdomains {
            (*resolution, *split) = (None, None);
            equations.values_mut().for_each(|it| (it.substeps, it.exact) = (1, None));
        }
        model.time.iter_mut().for_each(|time| (time.step, time.write_every, time.write_at) = (0.0, None, Vec::new()));
        digest(&model)
    }

    /// A digest of the model without its loads. Linear models that agree in it have the same matrices.
    pub fn digest_without_loads(&self) -> blake3::Hash {
        let mut model = Self { fields: Vec::new(), ..self.laws() };
        let mut loads: Vec<&mut Expr> = Vec::new();
        fn value(placed: &mut Placed<Expr>) -> &mut Expr {
            &mut placed.value
        }
        for subdomain in &mut model.subdomains {
            for equation in subdomain.equations.values_mut() {
                let (Source::Density(source) | Source::Total(source)) = &mut equation.source.value;
                loads.extend(chain!([source], chain!(&mut equation.initial, &mut equation.exact).map(value)));
            }
            if let Some(solid) = &mut subdomain.elasticity {
                loads.extend(solid.thermal.iter_mut().flatten().map(value));
                loads.extend(solid.body_force.iter_mut().flat_map(|it| &mut it.value));
            }
        }
        for boundary in &mut model.boundaries {
            for law in boundary.laws.values_mut() {
                match law {
                    Law::Value(given) => loads.push(value(given)),
                    Law::Flux(law) => {
                        let ambient = law.convection.as_mut().map(|[_, ambient]| ambient);
                        loads.extend(
                            chain!(&mut law.influx, &mut law.total_influx, &mut law.inflow, ambient).map(value),
                        );
                    }
                }
            }
            if let Some(support) = &mut boundary.support {
                let scalars =
                    chain!(support.displacement.iter_mut().flatten(), &mut support.normal, &mut support.pressure);
                loads.extend(scalars.map(value));
                loads.extend(chain!(&mut support.force, &mut support.traction).flat_map(|it| &mut it.value));
            }
        }
        for transmission in model.interfaces.iter_mut().flat_map(|it| it.laws.values_mut()) {
            let jump = if let InterfaceLaw::Jump(law) = &mut transmission.law { Some(&mut law.jump) } else { None };
            loads.extend(chain!(&mut transmission.source, jump).map(value));
        }
        for channel in &mut model.channels {
            loads.extend(if let Inlet::Given(inlet) = &mut channel.inlet { Some(value(inlet)) } else { None });
        }
        for load in loads.into_iter().filter(|it| !it.uses_any(&Variable::SOLUTION) && !it.has_inputs()) {
            *load = Expr::constant(0.0);
        }
        digest(&model)
    }
}

impl Probe {
    /// A digest that probes share if they have the same unit: in their histories `at_times`, or else in their values.
    pub fn quantity(&self, at_times: bool) -> blake3::Hash {
        let integral = match self.kind {
            ProbeKind::Reduce { how: Reduction::Integral, over } => Some(over == Extent::Cells),
            _ => None,
        };
        let over_time = !at_times && self.over_time == Some(Reduction::Integral);
        digest(&(&self.of, self.subject, integral, over_time, !at_times && self.time_when.is_some()))
    }
}
