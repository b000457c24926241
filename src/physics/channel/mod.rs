//! A coolant with one mixed temperature at each station of its way through a channel.

mod centre_line;
mod correlation;
mod route;
mod wall_graph;

pub use route::{Route, STATIONS, WallFace};

use correlation::Duct;
use itertools::izip;
use route::Section;

use super::Sign;
use crate::expr::{Expr, Input, Values};
use crate::fault::{Fault, Result};
use crate::mesh::point;
use crate::model::{Channel, Placed};
use crate::protocol::TimeLevel;

/// The data of a channel at one time.
pub struct Coolant {
    mass_flow: f64,
    specific_heat: f64,
    /// `None` if the coolant comes from another channel.
    pub inlet: Option<f64>,
    viscosity: Option<f64>,
    conductivity: Option<f64>,
    density: Option<f64>,
}

/// What draws the coolant at one station: a conductance, and its product with the value that it draws towards.
pub type Draw = [f64; 2];

impl Coolant {
    pub fn at(channel: &Channel, time_level: TimeLevel, probes: &[f64]) -> Result<Self> {
        let reader = Input::reader_of_probes(probes);
        let read = |key: &str, datum: &Placed<Expr>, sign: Sign| {
            let value = datum.value.eval(&Values::default().when(time_level.time, time_level.inside).reading(&reader));
            sign.admits(value).then_some(value).ok_or_else(|| {
                let (value, time) = (point::rounded(value), point::rounded(time_level.time));
                Fault::run(format!("{}: `{key}` is {value} at t = {time}; make it {}", datum.place, sign.wanted()))
            })
        };
        let positive = |key: &str, datum: &Option<Placed<Expr>>| {
            datum.as_ref().map(|it| read(key, it, Sign::Positive)).transpose()
        };
        Ok(Self {
            mass_flow: read("mass_flow", &channel.mass_flow, Sign::NotNegative)?,
            specific_heat: read("specific_heat", &channel.specific_heat, Sign::Positive)?,
            inlet: channel.given_inlet().map(|it| read("inlet", it, Sign::Any)).transpose()?,
            viscosity: positive("viscosity", &channel.viscosity)?,
            conductivity: positive("conductivity", &channel.conductivity)?,
            density: positive("density", &channel.density)?,
        })
    }

    fn duct(&self, route: &Route, section: Section) -> Option<Duct> {
        let viscosity = self.viscosity?;
        Some(Duct {
            reynolds: self.mass_flow * section.diameter / (section.area * viscosity),
            prandtl: self.conductivity.map_or(f64::NAN, |conductivity| viscosity * self.specific_heat / conductivity),
            slenderness: route.length / section.diameter,
            compactness: section.compactness,
        })
    }

    /// The film coefficient at each station, or zero if the properties for the correlations are lacking.
    pub fn films(&self, route: &Route) -> Vec<f64> {
        let film =
            |section: Section| Some(self.duct(route, section)?.nusselt() * self.conductivity? / section.diameter);
        route.sections.iter().map(|&section| film(section).unwrap_or(0.0)).collect()
    }

    /// The Reynolds number in the middle cross-section by size.
    pub fn reynolds(&self, route: &Route) -> Option<f64> {
        Some(self.duct(route, route.typical)?.reynolds)
    }

    /// The loss of pressure by friction on the walls.
    pub fn pressure_drop(&self, route: &Route) -> Option<f64> {
        let (density, step) = (self.density?, route.length / STATIONS as f64);
        let loss = |&section: &Section| {
            let viscous = 0.5 * self.viscosity? * self.mass_flow / (density * section.area * section.diameter.powi(2));
            Some(self.duct(route, section)?.poiseuille_number() * viscous * step)
        };
        route.sections.iter().map(loss).sum()
    }

    /// Why the correlations may not hold.
    pub fn doubt(&self, route: &Route) -> Option<String> {
        self.duct(route, route.typical)?.doubt()
    }

    /// The heat capacity of the coolant at a station, if its density is known.
    pub fn capacity(&self, route: &Route, station: usize) -> f64 {
        self.density
            .map_or(0.0, |it| it * self.specific_heat * route.sections[station].area * route.length / STATIONS as f64)
    }

    /// The share of its excess over what draws it that the coolant keeps along all these stations.
    pub fn retention(&self, draws: &[Draw]) -> f64 {
        let conductance: f64 = draws.iter().map(|draw| draw[0]).sum();
        if conductance > 0.0 { (-conductance / (self.mass_flow * self.specific_heat)).exp() } else { 1.0 }
    }

    /// Follows the coolant from the `inlet` to the outlet, whose value it returns. At each station it approaches what draws
    /// it exponentially, and its mean there goes into `means`. It thus takes up exactly the heat that the walls lose.
    pub fn march(&self, inlet: f64, draws: &[Draw], means: &mut [f64]) -> f64 {
        izip!(draws, means).fold(inlet, |entering, (&[conductance, drawn], mean)| {
            if conductance <= 0.0 {
                *mean = entering;
                return entering;
            }
            let units = conductance / (self.mass_flow * self.specific_heat);
            let (excess, lost) = (entering - drawn / conductance, -(-units).exp_m1());
            *mean = entering - excess * (1.0 - lost / units);
            entering - excess * lost
        })
    }
}
