//! The finite element spaces of one rank: its pieces of the mesh, and the degrees of freedom of each field on them.

mod interpolation;
mod layout;
mod numbering;
pub mod ordering;
mod rules;

use std::sync::Arc;

use itertools::Itertools;

pub use interpolation::{gradient, interpolate, mix, reference_gradient};
pub use layout::{Ghost, Layout};
pub use numbering::{NONE, Numbering};
pub use rules::{CellRules, SurfaceRules};

use crate::mesh::{Location, Mesh, Point};
use crate::model::{Field, Model, Probe};
use crate::protocol::{Piece, PieceId};
use crate::threads;

/// One rank's pieces of the mesh. The space owns its meshes, so a run can go on with another space.
pub struct FunctionSpace {
    /// The pieces, sorted by id.
    pub pieces: Vec<Arc<Piece>>,
    /// For each piece and probe, the cells of the probe's points.
    pub locations: Vec<Vec<Vec<Location>>>,
}

impl FunctionSpace {
    pub fn new(model: &Model, pieces: Vec<Piece>) -> Self {
        let pieces = pieces.into_iter().sorted_by_key(|piece| piece.id).map(Arc::new).collect_vec();
        let points = model.probes.iter().map(Probe::points).collect_vec();
        let locate = |piece: &Arc<Piece>| {
            // One pass over the cells serves all probes.
            let reaching = points.iter().enumerate().filter(|it| model.probes[it.0].reaches(piece.subdomain()));
            let of_probe = |(probe, points): (usize, &'_ Vec<Point>)| {
                points.iter().enumerate().map(|(point, &at)| ((probe, point), at)).collect_vec()
            };
            let (owners, all): (Vec<_>, Vec<_>) = reaching.flat_map(of_probe).unzip();
            let locate = if piece.is_opaque() { Mesh::locate_on_skin } else { Mesh::locate };
            let mut locations = vec![Vec::new(); points.len()];
            for found in locate(&piece.mesh, &all, piece.tolerance) {
                let (probe, point) = owners[found.point];
                locations[probe].push(Location { point, ..found });
            }
            locations
        };
        Self { locations: threads::map(pieces.iter(), locate).collect(), pieces }
    }

    pub fn hosts(&self, subdomain: usize) -> bool {
        self.pieces.binary_search_by_key(&subdomain, |piece| piece.subdomain()).is_ok()
    }

    pub fn position(&self, piece: PieceId) -> usize {
        self.pieces.binary_search_by_key(&piece, |piece| piece.id).expect("the piece is on this rank")
    }

    /// The layout of the field on each piece that has it.
    pub fn layouts<'m>(&self, model: &'m Model, field: Field) -> Vec<Layout<'m>> {
        let pieces = self.pieces.iter().filter(|piece| piece.conditions.contains_key(&field));
        threads::map(pieces, |piece| Layout::new(model, piece, field)).collect()
    }
}
