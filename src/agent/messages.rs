//! What the executive and the solver agents tell each other while a run is set up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::adviser::{Advice, Method, Outline, Share};
use crate::mesh::figure::Resolution;
use crate::mesh::gmsh::Group;
use crate::mesh::{Bounds, Point};
use crate::model::{Element, Field, InterfaceId};
use crate::protocol::{PieceId, Slice};

/// What a lead needs to mesh its subdomain and to meet the neighbours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub subdomain: usize,
    pub advice: Advice,
    pub method: Method,
    pub share: Share,
    pub neighbours: Vec<Neighbour>,
    /// The least thickness of the subdomain and its neighbours.
    pub thinnest: f64,
    /// The `u` at which to compare the two sides of an interface.
    pub typical_value: f64,
}

/// A subdomain that may touch another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Neighbour {
    pub subdomain: usize,
    pub lead: usize,
    pub bounds: Bounds,
    /// How far to look for a gap between the two.
    pub reach: f64,
}

/// What the executive needs to know of a subdomain from a mesh file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub subdomain: usize,
    pub dim: usize,
    pub outline: Outline,
    pub used_groups: Vec<Group>,
    /// Of the whole file; only the first subdomain that a rank reads from it tells.
    pub file: Option<Contents>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub groups: Vec<Group>,
    pub ungrouped_cells: usize,
    pub is_periodic: bool,
}

/// What a lead tells the executive of its subdomain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub subdomain: usize,
    pub element: Element,
    pub resolution: Option<Resolution>,
    pub size: Slice,
    pub unknowns: usize,
    pub pieces: usize,
    pub ranks: Vec<usize>,
    /// The names that its faces go by.
    pub side_names: Vec<String>,
    /// The measure of each boundary on it.
    pub boundaries: BTreeMap<usize, f64>,
    /// That of the faces which each boundary leaves out, though they are mostly within its `where`.
    pub missed: BTreeMap<usize, f64>,
    /// The measure of each interface that it speaks for, by neighbour, and whether the meshes match there.
    pub interfaces: BTreeMap<(InterfaceId, usize), (f64, bool)>,
    /// Neighbours that it just misses, with the width and place of the gap.
    pub gaps: Vec<(usize, f64, Point)>,
    pub warnings: Vec<String>,
}

/// What the executive checks of one piece before anything is factored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub piece: PieceId,
    /// For each of its scalar fields.
    pub fields: Vec<Anchoring>,
    pub somewhere: Point,
    pub bytes: f64,
    /// The points of probes that lie in it, each as the probe's index and the point's.
    pub found: Vec<(usize, usize)>,
}

/// Whether a piece fixes the level of a field, and the pieces that it exchanges the field with.
#[derive(Debug, Serialize, Deserialize)]
pub struct Anchoring {
    pub field: Field,
    pub is_anchored: bool,
    pub neighbours: Vec<PieceId>,
}
