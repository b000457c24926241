//! Hands the pieces' values back to the ranks that hold their subdomains' whole meshes.

use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::host::Host;
use crate::protocol::{Field, Topic};
use crate::solver::direct::Direct;

/// One field on one piece.
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub subdomain: usize,
    /// Those of its points in the whole mesh.
    pub numbers: Vec<u32>,
    pub values: Vec<f64>,
}

impl Host<'_> {
    /// `leads` has the rank for each subdomain. An outside part has values only if they lie on its subdomain's mesh.
    pub async fn send_to_leads(&self, bus: &Bus<'_>, field: Field, leads: &[usize]) -> Vec<Patch> {
        let system = self.systems().find(|system| system.field == field);
        let patch = |direct: &Direct| {
            let (piece, components) = (&direct.layout().piece, direct.layout().components);
            let values = direct.values[..piece.nodes.len() * components].to_vec();
            (leads[piece.subdomain()], Patch { subdomain: piece.subdomain(), numbers: piece.nodes.clone(), values })
        };
        let is_shown =
            |direct: &&Direct| self.guest(direct.layout().piece.subdomain()).is_none_or(|guest| guest.link.shows_mesh);
        bus.deliver(Topic::Accuracy, system.iter().flat_map(|system| &system.directs).filter(is_shown).map(patch)).await
    }
}
