//! Sends the pieces' values back to the leads, which have their subdomains' whole meshes.

use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::host::Host;
use crate::local::LocalSystem;
use crate::protocol::{Field, Topic};

/// One field on one piece.
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub subdomain: usize,
    /// The numbers of the piece's points in the whole mesh.
    pub numbers: Vec<u32>,
    pub values: Vec<f64>,
}

impl Host<'_> {
    /// Returns the patches that this rank receives. `leads` has the lead rank of each subdomain. An outside part has
    /// values only if they lie on its subdomain's mesh.
    pub async fn send_to_leads(&self, bus: &Bus<'_>, field: Field, leads: &[usize]) -> Vec<Patch> {
        let system = self.systems().find(|system| system.field == field);
        let patch = |local: &LocalSystem| {
            let (piece, components) = (&local.layout().piece, local.layout().components);
            let values = local.values[..piece.nodes.len() * components].to_vec();
            (leads[piece.subdomain()], Patch { subdomain: piece.subdomain(), numbers: piece.nodes.clone(), values })
        };
        let is_shown = |local: &&LocalSystem| {
            self.outside_solver(local.layout().piece.subdomain())
                .is_none_or(|outside_solver| outside_solver.link.shows_mesh)
        };
        bus.deliver(Topic::Accuracy, system.iter().flat_map(|system| &system.locals).filter(is_shown).map(patch)).await
    }
}
