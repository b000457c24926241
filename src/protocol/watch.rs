//! What watched agents tell the monitor, and what the executive then tells all.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Clock, Field};

/// The values of a field on some pieces of one subdomain, as far as a watch asks for them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub integral: f64,
    pub measure: f64,
}

impl Spread {
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, integral: 0.0, measure: 0.0 };

    pub fn merged(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            integral: self.integral + other.integral,
            measure: self.measure + other.measure,
        }
    }
}

/// The spread of each field, up to the last field that is watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spreads(Vec<Spread>);

impl Spreads {
    pub fn of(&self, field: Field) -> Spread {
        self.0.get(field.index()).copied().unwrap_or(Spread::EMPTY)
    }

    pub fn set(&mut self, field: Field, spread: Spread) {
        self.0.resize(self.0.len().max(field.index() + 1), Spread::EMPTY);
        self.0[field.index()] = spread;
    }

    pub fn merged(mut self, other: &Self) -> Self {
        (0..).map(Field).zip(&other.0).for_each(|(field, &spread)| self.set(field, self.of(field).merged(spread)));
        self
    }
}

/// One state of a rank, as the monitor sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub rank: usize,
    pub clock: Clock,
    /// The spreads of each watched subdomain that the rank has pieces of.
    pub spreads: BTreeMap<usize, Spreads>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// End the run, for this reason.
    GlobalStop(String),
    Parameter(String, f64),
    /// Every watch has fired, so observe no more.
    StopObserving,
    Save,
    /// Save and end the run, for this reason. It is meant to be resumed.
    Suspend(String),
    Snapshot,
    GlobalReset,
    /// The user's settings, each as `--set` takes it.
    Set(Vec<String>),
}

impl Order {
    /// Why the order ends the run, if it does.
    pub fn reason(&self) -> Option<&str> {
        if let Self::GlobalStop(reason) | Self::Suspend(reason) = self { Some(reason) } else { None }
    }

    pub fn ends_run(&self) -> bool {
        self.reason().is_some()
    }
}
