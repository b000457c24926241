//! A piece of a subdomain, with all that a rank needs to solve it.

use serde::{Deserialize, Serialize};

use crate::mesh::contact::Region;
use crate::mesh::{FacetMap, Mesh, Order};

/// A node's name throughout the model: its number in its subdomain's whole mesh. Nodes that matching interfaces join
/// all take the least of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label {
    pub subdomain: u32,
    pub node: u32,
    /// The lead rank of that subdomain, where all who hold the node can meet.
    pub home: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    pub label: Label,
    pub component: u8,
}

/// What is known of a node that another piece may hold too, or whose value is given.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tag {
    pub label: Label,
    pub value: Option<f64>,
    /// Whether a flow passes through the node itself: it is held at a value, or joined to another subdomain's.
    pub carries_flow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PieceId {
    pub subdomain: u32,
    pub index: u32,
}

/// Some or all of a facet, where something other than insulation applies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surface {
    pub cell: u32,
    pub side: u8,
    pub region: Region,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// Under the model's boundary of this index.
    Boundary(usize),
    /// Shares its nodes with a facet of this subdomain.
    Joined(usize),
    /// Lends its unknowns to this subdomain, which assembles the coupling.
    Lent(usize),
    Coupled(Box<Coupling>),
}

impl Role {
    /// The subdomain on the other side.
    pub fn neighbour(&self) -> Option<usize> {
        match self {
            Self::Boundary(_) => None,
            Self::Joined(neighbour) | Self::Lent(neighbour) => Some(*neighbour),
            Self::Coupled(coupling) => Some(coupling.neighbour),
        }
    }
}

/// The facet across a non-matching interface, whose nodes this side holds as ghosts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coupling {
    pub neighbour: usize,
    pub map: FacetMap,
    pub element: Order,
    pub tags: Vec<Tag>,
    /// The length of the whole interface, or the root of its area.
    pub interface_size: f64,
}

/// Counts of, or offsets into, the lists that make up a mesh in the result file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub points: usize,
    pub cells: usize,
    pub connectivity: usize,
}

impl std::ops::Add for Slice {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            points: self.points + other.points,
            cells: self.cells + other.cells,
            connectivity: self.connectivity + other.connectivity,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub id: PieceId,
    pub element: Order,
    pub mesh: Mesh,
    /// In the order of their cells and sides.
    pub surfaces: Vec<Surface>,
    pub tags: Vec<(u32, Tag)>,
    /// What `total_source` comes to for each unit of area or volume.
    pub spread_source: f64,
    /// The whole subdomain's distance of touching, so that no result depends on the cuts.
    pub tolerance: f64,
    /// Where the piece starts in its subdomain's part of the result.
    pub first: Slice,
    /// The mesh's last points belong to earlier pieces: for each, its number in the subdomain and that piece's rank.
    pub borrowed: Vec<(u32, u32)>,
}

impl Piece {
    pub fn subdomain(&self) -> usize {
        self.id.subdomain as usize
    }

    pub fn owned_points(&self) -> usize {
        self.mesh.points.len() - self.borrowed.len()
    }
}
