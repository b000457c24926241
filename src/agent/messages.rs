//! What the executive and the solver agents tell each other while a run is set up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::adviser::{Advice, Method, Outline, Share};
use crate::mesh::figure::{Figure, Resolution};
use crate::mesh::gmsh::Group;
use crate::mesh::{Bounds, Mesh, Order, Point, Ridge};
use crate::model::{Element, Field, InterfaceId, Subdomain};
use crate::protocol::{PieceId, Slice};

/// What a lead needs to mesh its subdomain and to meet the neighbours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub subdomain: usize,
    pub advice: Advice,
    pub method: Method,
    pub share: Share,
    pub neighbours: Vec<Neighbour>,
    pub ridges: Vec<Ridge>,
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

/// What the executive needs to know of a subdomain whose mesh a rank holds already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub subdomain: usize,
    pub dim: usize,
    pub outline: Outline,
    pub used_groups: Vec<Group>,
    /// The contents of the whole file. Only the first subdomain that a rank reads from the file reports them.
    pub file: Option<Contents>,
    /// The groups of curves and points that boundaries name.
    pub ridges: Vec<Ridge>,
    /// How many tangled cells of the mesh file were straightened, beyond those in its `Contents`.
    pub straightened: usize,
    pub warnings: Vec<String>,
}

impl Survey {
    pub fn new(subdomain: usize, dim: usize, outline: Outline) -> Self {
        let (used_groups, file, ridges, straightened, warnings) = Default::default();
        Self { subdomain, dim, outline, used_groups, file, ridges, straightened, warnings }
    }

    pub fn of_figure(index: usize, subdomain: &Subdomain, figure: &Figure) -> Self {
        Self::new(index, figure.dim(), Outline::of(figure, &subdomain.transform))
    }

    /// The survey of a lead that holds this mesh, which is to get elements of this order.
    pub fn holding(self, mesh: &Mesh, order: Order) -> Self {
        let order = order.max(mesh.order);
        let points =
            mesh.points.len() as f64 * (f64::from(order as u8) / f64::from(mesh.order as u8)).powi(mesh.dim as i32);
        Self { outline: Outline { stored: Some((order, points as usize)), ..self.outline }, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub groups: Vec<Group>,
    pub ungrouped_cells: usize,
    pub is_periodic: bool,
    pub straightened: usize,
}

/// What a lead tells the executive of its subdomain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub subdomain: usize,
    pub element: Element,
    pub resolution: Option<Resolution>,
    pub size: Slice,
    pub bounds: Bounds,
    pub unknowns: usize,
    pub pieces: usize,
    pub ranks: Vec<usize>,
    /// The names that the subdomain's faces go by.
    pub side_names: Vec<String>,
    /// The measure of each boundary on the subdomain.
    pub boundaries: BTreeMap<usize, f64>,
    /// Each boundary with each field for which it has faces on the subdomain.
    pub claimed: BTreeSet<(usize, Field)>,
    /// By interface and neighbour, the measure and whether the meshes match. Only one side of an interface reports it.
    pub interfaces: BTreeMap<(InterfaceId, usize), (f64, bool)>,
    /// The neighbours that the subdomain just misses, each with the width and the place of the gap.
    pub gaps: Vec<(usize, f64, Point)>,
    pub warnings: Vec<String>,
}

/// What the executive checks of one piece before anything is factored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub piece: PieceId,
    /// An entry for each of the piece's scalar fields.
    pub fields: Vec<Anchoring>,
    pub somewhere: Point,
    pub bytes: f64,
    /// The probe points that lie in the piece, each as the probe's index and the point's.
    pub found: Vec<(usize, usize)>,
}

/// Whether a piece fixes the level of a field, and the pieces that it exchanges the field with.
#[derive(Debug, Serialize, Deserialize)]
pub struct Anchoring {
    pub field: Field,
    pub is_anchored: bool,
    pub neighbours: Vec<PieceId>,
}
