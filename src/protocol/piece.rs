//! A piece of a subdomain, with all that a rank needs to solve it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::mesh::contact::{Pairing, Region};
use crate::mesh::{FacetMap, MAX_FACET_NODES, Mesh, Order, Point};
use crate::model::{Element, Field, InterfaceId};

/// A node's name throughout the model: its number in its subdomain's whole mesh. Nodes that matching interfaces join
/// all take the least of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label {
    pub subdomain: u32,
    pub node: u32,
    /// The lead rank of the node's subdomain, where all pieces that have the node can meet.
    pub home: u32,
}

impl Label {
    /// The label of the one unknown of a `uniform` boundary.
    pub fn of_terminal(boundary: u32) -> Self {
        Self { subdomain: u32::MAX, node: boundary, home: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    pub label: Label,
    pub component: u8,
}

/// Fixes one component of a node at the value that its `boundary` gives. Without a boundary, the value is zero on the
/// axis and on a fluid's wall, or what an outside solver says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DirichletConstraint {
    pub component: u8,
    pub boundary: Option<u32>,
}

/// What is known of a node that another piece may have too, or that has a Dirichlet constraint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedNode {
    pub label: Label,
    /// The node's position, with the same bits on all pieces that have it.
    pub at: Point,
    /// The node's constraints, in rising order. A component that several boundaries constrain takes their mean.
    pub constraints: Vec<DirichletConstraint>,
    /// The sum of the outward normals of the faces of the node's own subdomain that constrain it.
    pub outward: Point,
    /// Whether the node is joined to a node of another subdomain.
    pub is_joined: bool,
    /// Whether a boundary holds the node along an edge or at a point, and so has no surface there.
    pub is_on_ridge: bool,
    /// The `uniform` boundary whose one unknown the node has, unless the node is constrained.
    pub terminal: Option<u32>,
}

impl SharedNode {
    pub fn terminal(&self) -> Option<u32> {
        self.terminal.filter(|_| self.constraints.is_empty())
    }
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
    /// The facet across, if the surface is on an interface and the model's expressions read across interfaces.
    pub opposite: Option<Arc<Opposite>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// The surface lies on the model's boundary of this index, which constrains these components, and whose fluxes or
    /// loads may apply.
    Boundary {
        index: usize,
        constraints: [bool; 3],
        /// Whether the displacement is held along the normal.
        is_guided: bool,
        is_loaded: bool,
    },
    Interface {
        id: InterfaceId,
        neighbour: usize,
        tie: Tie,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tie {
    /// The two sides share their nodes.
    Joined,
    /// The other side assembles the coupling, or there is none.
    Passive,
    /// This side assembles the coupling. All the surfaces that one facet across covers may share it.
    Coupled(Arc<Coupling>),
}

impl Surface {
    pub fn coupling(&self) -> Option<&Coupling> {
        match &self.role {
            Role::Interface { tie: Tie::Coupled(coupling), .. } => Some(coupling),
            _ => None,
        }
    }

    pub fn neighbour(&self) -> Option<usize> {
        if let Role::Interface { neighbour, .. } = self.role { Some(neighbour) } else { None }
    }

    /// Whether the surface's condition is met by constraining or sharing nodes, rather than by a term in the equations.
    pub fn is_strong(&self) -> bool {
        match &self.role {
            Role::Boundary { constraints, .. } => constraints.contains(&true) && matches!(self.region, Region::Whole),
            Role::Interface { tie, .. } => matches!(tie, Tie::Joined),
        }
    }

    /// Whether the surface has a term of Nitsche's method.
    pub fn is_penalised(&self) -> bool {
        let is_constrained = matches!(self.role, Role::Boundary { constraints, .. } if constraints.contains(&true));
        let is_guided = matches!(self.role, Role::Boundary { is_guided: true, .. });
        self.coupling().is_some() || is_guided || (is_constrained && !self.is_strong())
    }
}

/// A Dirichlet constraint on one component of the displacement, at a point of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub cell: u32,
    pub xi: Point,
    pub constraint: DirichletConstraint,
}

/// The conditions on one field of a piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conditions {
    pub element: Element,
    /// The surfaces, in the order of their cells and sides.
    pub surfaces: Arc<Vec<Surface>>,
    /// For each boundary with a `total_influx` or a `force`, its length or area in the whole model.
    pub measures: BTreeMap<usize, f64>,
    pub shared_nodes: Vec<(u32, SharedNode)>,
    pub pins: Vec<Pin>,
    /// For a part with a velocity, all of its outside that is no wall and that no neighbour with the field covers,
    /// whether or not a boundary claims it. For the flow itself, the walls that no boundary claims.
    pub openings: Vec<Opening>,
    pub walls: Vec<Wall>,
}

/// A facet of a curved wall that a flow follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wall {
    pub cell: u32,
    pub side: u8,
    /// A potential at the facet's nodes. Its gradient is the flow along the wall that makes up for what leaks through
    /// the facets.
    pub potential: ArrayVec<f64, MAX_FACET_NODES>,
    /// A point of the facet's cell, and below the capacity times the velocity there that the potential is for.
    pub behind: Point,
    pub carriage: Point,
}

/// Some or all of an outer facet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub cell: u32,
    pub side: u8,
    pub region: Region,
}

/// The facet across a non-matching interface, whose nodes this side has as ghosts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coupling {
    pub map: FacetMap,
    pub element: Order,
    pub shared_nodes: Vec<SharedNode>,
    /// The length of the whole interface, or the root of its area.
    pub interface_size: f64,
    /// The ratio of the other side's area to this side's. They differ across a curved gap.
    pub area_ratio: f64,
    /// As in `Touch`.
    pub even_gap: Option<f64>,
    /// Which points face each other across a `gap`. Without a pairing, each point faces the nearest point of the facet.
    pub pairing: Option<Box<Pairing>>,
}

impl Coupling {
    /// Whether the facet is known to lie on a flat surface. One of first order may stand for a curved one.
    pub fn is_flat(&self) -> bool {
        self.element > Order::First && self.map.is_affine()
    }

    #[inline]
    pub fn locate(&self, x: Point) -> Point {
        facing(&self.map, self.pairing.as_deref(), x)
    }
}

/// The facet across an interface, for reading any field there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opposite {
    pub map: FacetMap,
    pub order: Order,
    /// The facet's nodes, each under its own subdomain's label, whatever it is joined to.
    pub nodes: ArrayVec<Label, MAX_FACET_NODES>,
    /// Which points face each other across a `gap`, as in `Coupling`.
    pub pairing: Option<Box<Pairing>>,
    /// By field, a resistance that is small beside that of the cells on the softer side.
    pub compliances: Vec<f64>,
}

impl Opposite {
    pub fn locate(&self, x: Point) -> Point {
        facing(&self.map, self.pairing.as_deref(), x)
    }
}

/// The reference coordinates of the point of a facet that faces `x`.
#[inline]
fn facing(map: &FacetMap, pairing: Option<&Pairing>, x: Point) -> Point {
    pairing.map_or_else(|| map.locate(x), |pairing| pairing.across(x))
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

/// The parameters of the surrogate that stands in for one field of an outside solver, on a whole part or on a piece of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SurrogateParameters {
    /// The factor on the subdomain's `diffusion` or `elasticity`, which is read at the `typical_value`.
    pub factor: f64,
    pub typical_value: f64,
    /// For each facet of the skin and each component, the flux that a unit value draws through a unit of its area.
    pub leaks: Vec<f64>,
    /// For each of a piece's leaks, its place among those of the whole part.
    pub places: Vec<u32>,
    /// Whether the solver has stated only faces, so that the cells behind them are not its own.
    pub has_fins: bool,
    pub has_field: bool,
}

impl SurrogateParameters {
    /// The parameters of the same piece, for this factor and these leaks of the whole part.
    pub fn refitted(&self, factor: f64, leaks: &[f64]) -> Self {
        Self { factor, leaks: self.places.iter().map(|&place| leaks[place as usize]).collect(), ..self.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub id: PieceId,
    /// The highest order of the fields' elements.
    pub order: Order,
    pub mesh: Arc<Mesh>,
    /// The conditions on each field that the piece has.
    pub conditions: BTreeMap<Field, Conditions>,
    /// The `home` in the labels of the piece's own nodes.
    pub home: u32,
    /// The nodes of all the surfaces' `opposite` facets, in rising order.
    pub opposite_nodes: Vec<Label>,
    /// The area or volume of the whole subdomain, if it has a `total_source`.
    pub measure: f64,
    /// The distance within which things touch. It is that of the whole subdomain, so that no result depends on the
    /// cuts.
    pub tolerance: f64,
    /// Where the piece starts in its subdomain's part of the result.
    pub first: Slice,
    /// For each of the mesh's points, its number in the subdomain's whole mesh, which no splitting changes.
    #[serde(with = "crate::mesh::bulk::bytes")]
    pub nodes: Vec<u32>,
    /// The runs of the whole mesh's cells that the piece has.
    pub cells: Vec<Range<u32>>,
    /// How many of the mesh's points, from the first on, the piece gives to the result.
    pub owned_points: usize,
    /// The points that follow those belong to earlier pieces: for each, its number in the subdomain and that piece's
    /// rank. Any points after these serve only an element above second order.
    pub borrowed: Vec<(u32, u32)>,
    pub surrogates: BTreeMap<Field, SurrogateParameters>,
    /// In a model with `emissivity`, the outer faces that neither have one nor are mirrors.
    pub reflectors: Vec<Opening>,
}

impl Piece {
    pub fn subdomain(&self) -> usize {
        self.id.subdomain as usize
    }

    /// Whether the piece has meaningful values only at its outside solver's ports.
    pub fn is_opaque(&self) -> bool {
        self.surrogates.values().any(|surrogate| !surrogate.has_field)
    }
}
