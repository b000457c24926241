//! The Reynolds and the Rayleigh number of a flow, for the summary, for warnings, and to explain a failure.

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::Flow;
use super::equations::Equations;
use super::stream::Stage;
use crate::bus::{Agreed, Bus};
use crate::expr::Interval;
use crate::fault::Fault;
use crate::host::scalars::Scalars;
use crate::mesh::point::{self, significant};
use crate::mesh::{Bounds, quadrature};
use crate::model::Field;
use crate::physics::conductivity::stiffness_at;
use crate::physics::inputs::Locus;
use crate::protocol::Topic;
use crate::space::interpolate;

/// Flows in ducts turn turbulent near 2,300, layers on an obstacle near 3e5, and buoyant layers near 1e9.
const FAR_BEYOND_LAMINAR: [f64; 3] = [5e3, 5e5, 1e10];
/// Between walls and around an obstacle: the least Reynolds number for an oscillation, and about its angular frequency in
/// units of the mean speed over the width.
const OSCILLATIONS: [[f64; 2]; 2] = [[250.0, 8.0], [40.0, 1.0]];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Regime {
    /// The subdomain that names the body of fluid.
    pub subdomain: usize,
    /// Both numbers are for the body's `width`. The Reynolds number has its mean speed.
    pub reynolds: f64,
    /// Set if `u` drives the flow.
    pub rayleigh: Option<f64>,
    /// The speed that the range of the pressure could drive against the inertia or the viscosity.
    pub driven_speed: f64,
    /// About the volume that passes through the body, or around it, in a unit of time.
    pub circulation: f64,
    is_external: bool,
    /// About the angular frequency of any oscillation, if the flow is fast enough for one.
    pub(super) frequency: Option<f64>,
    /// As in `Flow`.
    mobility: f64,
    viscous_speed: f64,
}

/// The integrals over a body of its speed, its viscosity, its density and its thermal diffusivity, and the ranges of its force
/// and its pressure.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sums([f64; 4], Bounds, Interval);

impl Sums {
    fn merged(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + other.0[i]), self.1.union(other.1), self.2.hull(other.2))
    }
}

impl Regime {
    fn describe(&self) -> String {
        let of_buoyancy =
            self.rayleigh.map(|it| format!(" and a Rayleigh number of {}", significant(it, 2))).unwrap_or_default();
        format!("a Reynolds number of {}{of_buoyancy}", significant(self.reynolds, 2))
    }

    fn excess(&self) -> f64 {
        // A stable stratification has a Rayleigh number too, but drives nothing.
        let driving = self.rayleigh.filter(|_| self.reynolds > 1.0).unwrap_or(0.0);
        (self.reynolds / FAR_BEYOND_LAMINAR[usize::from(self.is_external)]).max(driving / FAR_BEYOND_LAMINAR[2])
    }

    fn turbulence(&self) -> Option<&'static str> {
        (self.excess() > 1.0).then_some(
            "that is far beyond the laminar range, and the real flow is turbulent; model a duct as a `[channel]`, whose correlations \
             cover turbulence, and other surfaces with `convection`",
        )
    }
}

impl<'m> Flow<'m> {
    /// The regime of each body, at the present values.
    async fn regimes(&self, bus: &Bus<'_>, all: &Scalars<'m>, stage: Stage) -> Vec<Regime> {
        let mut own = vec![Sums([0.0; 4], Bounds::EMPTY, Interval::EMPTY); self.bodies.len()];
        for (id, stream) in self.streams() {
            let (form, layout, state) = (&stream.form, &stream.form.layout, stream.state(all.inputs_of(id), stage));
            let heat = all.of(Field::U, id).filter(|_| layout.subdomain.carries(Field::U));
            for cell in 0..layout.mesh.cell_count() {
                let (map, nodes) = (layout.mesh.cell_map(cell), layout.cell_nodes(cell));
                let at = &quadrature::rule(map.shape, 0)[0];
                let (place, basis) = ((Locus::Cell(cell, Some(at)), map.position(at)), at.basis(layout.element));
                let flow = form.sample(&stream.values, cell, (&basis.values, &basis.gradients), at.basis(form.lower));
                let diffusivity = heat.and_then(|heat| {
                    let (state, capacity) = (heat.state(stage.time_level), heat.layout().equation?.capacity.as_ref()?);
                    let point = heat
                        .layout()
                        .evaluator_at(&state, place.0)
                        .at(place.1, interpolate(&heat.values, nodes, &basis.values));
                    Some(stiffness_at(Field::U, &point)[0][0] / point.unchecked(&capacity.value).value)
                });
                let (viscosity, force) =
                    (form.viscosity(&state, place, None).unwrap_or(f64::NAN), form.body_force(&state, place, None));
                let weight = layout.space.weight(&map, at, &map.frame(at));
                let more = Sums(
                    [point::norm(flow.velocity), viscosity, form.fluid.density, diffusivity.unwrap_or(0.0)]
                        .map(|it| weight * it),
                    Bounds::of(force.ok()),
                    Interval::point(flow.pressure),
                );
                let sums = &mut own[stream.bodies[nodes[0] as usize] as usize];
                *sums = sums.merged(more);
            }
        }
        let sums =
            bus.combine(Topic::Readings, own, |some, more| izip!(some, more).map(|(a, b)| a.merged(b)).collect()).await;
        let regime = |(body, Sums(integrals, forces, pressures)): (&super::Body, Sums)| {
            let ([speed, viscosity, density, diffusivity], width) =
                (integrals.map(|it| it / body.volume), body.width(self.space.dim));
            let rayleigh = forces.diagonal() * width.powi(3) / (viscosity * diffusivity);
            let (reynolds, [least, frequency]) =
                (density * speed * width / viscosity, OSCILLATIONS[usize::from(body.is_external())]);
            Regime {
                subdomain: body.subdomain,
                reynolds,
                rayleigh: Some(rayleigh).filter(|it| self.scalars.contains(&Field::U) && it.is_normal()),
                driven_speed: (pressures.width() / density).sqrt().min(0.01 * pressures.width() * width / viscosity),
                circulation: speed * body.volume / width,
                is_external: body.is_external(),
                frequency: (reynolds > least).then_some(frequency * speed / width),
                mobility: width / viscosity,
                viscous_speed: viscosity / (density * width),
            }
        };
        izip!(&self.bodies, sums).map(regime).collect()
    }

    /// The regime of the body that is nearest to turbulence, and the warnings about the flow.
    pub(super) async fn regime(&self, bus: &Bus<'_>, all: &Scalars<'m>, stage: Stage) -> (Regime, Vec<String>) {
        let regimes = self.regimes(bus, all, stage).await;
        let worst = regimes.into_iter().max_by(|a, b| a.excess().total_cmp(&b.excess())).expect("there is a fluid");
        let (name, numbers) = (&all.model.subdomains[worst.subdomain].name, worst.describe());
        let turbulent =
            worst.turbulence().map(|advice| format!("the fluid in subdomain \"{name}\" has {numbers}; {advice}"));
        let unstable =
            self.instability.iter().map(|how| format!("the steady flow at {numbers} {how}; follow it with `[time]`"));
        let from_rest = self.enters_from_rest.then(|| {
            "no stable flow was found in which fluid enters an opening at its `pressure`, so that was taken as the pressure of \
             surroundings at rest; write `total_pressure` to say so, or if fluid flows back into an outlet, move that further off"
                .to_owned()
        });
        (worst, turbulent.into_iter().chain(unstable).chain(from_rest).collect_vec())
    }
}

impl Equations<'_, '_, '_> {
    /// Finds the speeds against which a fluid at rest is measured, unless they are known.
    pub async fn find_mobility(&mut self) {
        if self.flow.driven_speed == 0.0 {
            let regimes = self.flow.regimes(self.bus, self.all, self.stage).await;
            self.flow.mobility = regimes.iter().map(|it| it.mobility).fold(0.0, f64::max);
            self.flow.driven_speed = regimes.iter().map(|it| it.driven_speed).fold(0.0, f64::max);
            self.flow.viscous_speed = regimes.iter().map(|it| it.viscous_speed).fold(f64::MAX, f64::min);
        }
    }

    /// Reports that no flow is found. The present values are the last solution, for this many times the viscosity.
    pub async fn fail<T>(&mut self, thickened: Option<f64>) -> Result<T, Agreed> {
        let (regime, _) = self.flow.regime(self.bus, self.all, self.stage).await;
        let (model, time) = (self.all.model, point::rounded(self.stage.time_level.time));
        let (name, numbers) = (&model.subdomains[regime.subdomain].name, regime.describe());
        let how_far = match (thickened, self.flow.instability.take()) {
            (_, Some(how)) => format!(": one {how}"),
            (Some(factor), _) => format!(": the last was found with {} times the viscosity", significant(factor, 2)),
            _ => String::new(),
        };
        let (what, advice) = match model.time {
            Some(_) => (
                format!("the flow at t = {time} was not found"),
                "use a shorter `time.step` or a smaller `size`, and `total_pressure` at an opening where fluid enters from rest",
            ),
            None => (
                "no steady flow was found".to_owned(),
                "the real flow may be unsteady, so follow it with `[time]`; or give a smaller `size`, a longer way to the outlet, or for a \
                 turbulent duct a `[channel]`",
            ),
        };
        let fault = Fault::run(format!(
            "{what} in subdomain \"{name}\", at {numbers}{how_far}; {}",
            regime.turbulence().unwrap_or(advice)
        ));
        let outcome = self.bus.agree(if self.bus.is_root() { Err(fault) } else { Ok(()) }).await;
        Err(outcome.expect_err("the root reports the failure"))
    }
}
