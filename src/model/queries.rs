//! Questions that the rest of the program asks of a checked model.

use std::fmt::Display;
use std::path::Path;

use super::types::{Boundary, Geometry, Model, Probe, ProbeKind, Subdomain};
use crate::fault::{Fault, Place};
use crate::mesh::{Point, point};

impl Model {
    /// The boundaries that may reach a subdomain, with their indices.
    pub fn boundaries_on(&self, subdomain: usize) -> impl Iterator<Item = (usize, &Boundary)> {
        self.boundaries
            .iter()
            .enumerate()
            .filter(move |(_, boundary)| boundary.subdomains.binary_search(&subdomain).is_ok())
    }

    pub fn interface_name(&self, a: usize, b: usize) -> String {
        format!("{}|{}", self.subdomains[a.min(b)].name, self.subdomains[a.max(b)].name)
    }
}

impl Subdomain {
    pub fn mesh_file(&self) -> Option<&Path> {
        match &self.geometry.value {
            Geometry::File { path, .. } => Some(path),
            Geometry::Figure(_) => None,
        }
    }

    /// Bad input, placed at the subdomain's shape.
    pub fn fault(&self, cause: impl Display) -> Fault {
        self.fault_at(&self.geometry.place, cause)
    }

    pub fn fault_at(&self, place: &Place, cause: impl Display) -> Fault {
        Fault::input(place, format!("subdomain \"{}\": {cause}", self.name))
    }
}

impl Probe {
    pub fn reaches(&self, subdomain: usize) -> bool {
        self.subdomains.as_ref().is_none_or(|narrowed| narrowed.binary_search(&subdomain).is_ok())
    }

    /// Where it samples the field; nowhere if it reduces.
    pub fn points(&self) -> Vec<Point> {
        match self.kind {
            ProbeKind::At(at) => vec![at],
            ProbeKind::Line { from, to, points } => {
                (0..points).map(|i| point::between(from, to, i as f64 / (points - 1).max(1) as f64)).collect()
            }
            ProbeKind::Reduce { .. } => Vec::new(),
        }
    }
}
