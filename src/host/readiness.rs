//! What the pieces tell the executive before anything is factored.

use itertools::Itertools;

use super::Host;
use super::system::System;
use crate::adviser::{self, Method};
use crate::agent::messages::{Anchoring, Readiness};
use crate::expr::Input;
use crate::linalg::Symmetry;
use crate::local::LocalSystem;
use crate::mesh::Location;
use crate::model::Law;
use crate::protocol::Piece;

impl Host<'_> {
    pub fn readiness(&self, method: Method) -> Vec<Readiness> {
        let describe = |piece: &Piece, locations: &[Vec<Location>]| {
            let bytes = |local: &LocalSystem| {
                let ([inner, shared], is_general) =
                    (local.sizes(), local.equation.properties().symmetry == Symmetry::General);
                adviser::piece_bytes(piece.mesh.dim, local.layout().components, inner as f64, shared as f64, method)
                    * if is_general { 2.0 } else { 1.0 }
            };
            let anchoring = |system: &System| {
                let index = system.position(piece.id)?;
                let is_anchored = self.may_be_anchored(&system.locals[index]);
                Some(Anchoring { field: system.field, is_anchored, neighbours: system.halo.neighbours_of(index) })
            };
            let found =
                locations.iter().enumerate().flat_map(|(probe, found)| found.iter().map(move |at| (probe, at.point)));
            Readiness {
                piece: piece.id,
                fields: self.scalars.systems.values().filter_map(anchoring).collect(),
                somewhere: piece.mesh.cell_map(0).middle(),
                bytes: self.systems().filter_map(|system| system.of(piece.id)).map(bytes).sum(),
                found: found.collect(),
            }
        };
        self.space.pieces.iter().zip(&self.space.locations).map(|(piece, found)| describe(piece, found)).collect_vec()
    }

    fn may_be_anchored(&self, local: &LocalSystem) -> bool {
        let layout = local.layout();
        // Only its solver can tell whether the level of an outside part is fixed.
        if layout.subdomain.solver.is_some() && (self.model.time.is_some() || layout.surrogate().is_none()) {
            return true;
        }
        // A controller or an exchange with another field may fix the level, which only the solve can show.
        let feeds_back = |input: &Input| {
            let is_own = |block: &&crate::model::Block| block.is_coupled && block.fields.contains(&layout.field);
            let is_level = |input: Input| match input {
                Input::Probe(probe) => self.model.probes[probe].of.inputs().iter().all(|it| !it.is_derived()),
                _ => !input.is_derived(),
            };
            is_level(*input) && self.blocks.iter().find(is_own).is_some_and(|block| block.has(*input))
        };
        let laws = self.model.boundaries_on(layout.piece.subdomain()).filter_map(|(_, it)| it.laws.get(&layout.field));
        let sources = layout.equation.map(|equation| equation.source.value.expr());
        let mut supplies = laws.flat_map(Law::expressions).map(|(expr, _)| expr).chain(sources);
        local.is_anchored() || supplies.any(|expr| expr.inputs().iter().any(feeds_back))
    }
}
