//! What an error estimate reads off the pieces. Their values go back to the leads, which have the whole meshes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::expr::Expr;
use crate::host::Host;
use crate::local::LocalSystem;
use crate::model::Probe;
use crate::protocol::{Field, Piece, PieceId, Topic};
use crate::readout::{Indicator, Spread, indicators};
use crate::threads;

/// One field on one piece.
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub subdomain: usize,
    /// The numbers of the piece's points in the whole mesh.
    pub numbers: Vec<u32>,
    pub values: Vec<f64>,
}

impl Host<'_> {
    /// The error indicators of each field on each piece, for the present values.
    pub fn indicators(&self) -> BTreeMap<(Field, PieceId), Vec<Indicator>> {
        let systems = self.scalars.systems.values().chain(self.solid.iter().map(|solid| &solid.system));
        let (model, time_level) = (self.model, self.time_level);
        // The pressure has no surplus, and the velocity's components count together.
        let systems = systems.filter(|system| model.flow.is_none_or(|flow| system.field != flow.pressure));
        let key = |local: &LocalSystem| (model.representative(local.layout().field), local.layout().piece.id);
        let mut all = BTreeMap::<_, Vec<Indicator>>::new();
        for (key, more) in
            threads::map(systems.flat_map(|system| &system.locals), |local| (key(local), indicators(local, time_level)))
        {
            let sums = all.entry(key).or_insert_with(|| vec![Indicator::default(); more.len()]);
            sums.iter_mut().zip(&more).for_each(|(sum, more)| sum.add(more, 1.0));
        }
        all
    }

    /// This rank's part of the spread of each probe's quantity, and after those, of the displacement.
    pub fn spreads(&self) -> Vec<Spread> {
        let (scalars, solid, time_level) =
            (&self.scalars, self.solid.as_ref().map(|solid| &solid.system), self.time_level);
        let spread = |subject: Field, expr: &Expr, reaches: &dyn Fn(&Piece) -> bool| {
            let pieces = self.space.pieces.iter().filter(|piece| reaches(piece) && !piece.is_opaque());
            let of_piece = |piece: &Arc<Piece>| {
                scalars.fields(subject, piece.id, solid.and_then(|it| it.of(piece.id)), time_level).spread(expr)
            };
            pieces.map(of_piece).fold(Spread::EMPTY, Spread::merged)
        };
        let is_elastic = |piece: &Piece| piece.conditions.contains_key(&Field::DISPLACEMENT);
        let of_probe = |probe: &Probe| {
            let has_field =
                |piece: &Piece| probe.subject == Field::U || piece.conditions.keys().any(|field| field.is_scalar());
            spread(probe.subject, &probe.of, &|piece| probe.reaches(piece.subdomain()) && has_field(piece))
        };
        self.model.probes.iter().map(of_probe).chain([spread(Field::U, &Expr::constant(0.0), &is_elastic)]).collect()
    }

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
            self.outside_solvers().all(|it| it.index != local.layout().piece.subdomain() || it.link.shows_mesh)
        };
        bus.deliver(Topic::Accuracy, system.iter().flat_map(|system| &system.locals).filter(is_shown).map(patch)).await
    }
}
