//! One piece's equation: its mesh and coefficients, and the neighbours' nodes that it holds as ghosts.

use arrayvec::ArrayVec;
use indexmap::IndexMap;

use super::coefficients::{Conductivity, Scene};
use crate::expr::Expr;
use crate::fault::{Place, Result};
use crate::mesh::contact::Region;
use crate::mesh::{CellMap, FacetMap, Point, point};
use crate::model::{Law, Model, Placed, Subdomain};
use crate::protocol::{Piece, Role, Surface, Tag};

/// Nodes are numbered as in the mesh, and the ghosts follow.
pub struct Problem<'m> {
    pub model: &'m Model,
    pub subdomain: &'m Subdomain,
    pub piece: Piece,
    pub conductivity: Conductivity<'m>,
    /// Each with the subdomain that it belongs to.
    pub ghosts: Vec<(usize, Tag)>,
    /// For each surface, the ghosts that it is coupled to.
    pub partners: Vec<ArrayVec<u32, 9>>,
    /// For each surface, Nitsche's `c`, or zero.
    pub penalties: Vec<f64>,
}

impl<'m> Problem<'m> {
    pub fn new(model: &'m Model, piece: Piece) -> Result<Self> {
        let mut ghosts = IndexMap::new();
        let partner = |surface: &Surface| {
            let Role::Coupled(coupling) = &surface.role else { return ArrayVec::new() };
            let ghost = |&tag: &Tag| ghosts.insert_full((coupling.neighbour, tag.label), (coupling.neighbour, tag)).0;
            coupling.tags.iter().map(ghost).map(|index| (piece.mesh.points.len() + index) as u32).collect()
        };
        let partners = piece.surfaces.iter().map(partner).collect();
        let subdomain = &model.subdomains[piece.subdomain()];
        let conductivity = Conductivity::new(Scene { subdomain, dim: piece.mesh.dim });
        let ghosts = ghosts.into_values().collect();
        let mut problem = Self { model, subdomain, piece, conductivity, ghosts, partners, penalties: Vec::new() };
        problem.penalties = problem.find_penalties()?;
        Ok(problem)
    }

    pub fn node_count(&self) -> usize {
        self.piece.mesh.points.len() + self.ghosts.len()
    }

    /// Every tagged node, with the subdomain that it belongs to.
    pub fn tags(&self) -> impl Iterator<Item = (usize, usize, &Tag)> {
        let own = self.piece.tags.iter().map(|(node, tag)| (*node as usize, self.piece.subdomain(), tag));
        let ghosts = (self.piece.mesh.points.len()..).zip(&self.ghosts);
        own.chain(ghosts.map(|(node, (subdomain, tag))| (node, *subdomain, tag)))
    }

    #[inline]
    pub fn cell_nodes(&self, cell: usize) -> &[u32] {
        self.piece.mesh.cell_nodes(cell, self.piece.element)
    }

    pub fn maps(&self, surface: &Surface) -> (CellMap, FacetMap) {
        let (mesh, cell) = (&self.piece.mesh, surface.cell as usize);
        (mesh.cell_map(cell), mesh.facet_map(cell, surface.side.into()))
    }

    /// The degree of quadrature that suits products of two basis functions on this cell.
    #[inline]
    pub fn full_degree(&self, map: &CellMap) -> usize {
        2 * self.piece.element.max(map.order) as usize
    }

    /// Whether the surface's condition is met by fixing or sharing nodes, rather than by a term in the equations.
    pub fn is_strong(&self, surface: &Surface) -> bool {
        matches!(surface.role, Role::Joined(_)) || (self.has_value(surface) && matches!(surface.region, Region::Whole))
    }

    pub fn has_value(&self, surface: &Surface) -> bool {
        matches!(surface.role, Role::Boundary(index) if matches!(self.model.boundaries[index].law, Law::Value(_)))
    }

    fn scene(&self) -> Scene<'m> {
        Scene { subdomain: self.subdomain, dim: self.piece.mesh.dim }
    }

    #[inline]
    pub fn finite(&self, key: &str, expr: &Expr, place: &Place, x: Point) -> Result<f64> {
        self.scene().finite(key, expr, place, x)
    }

    pub fn not_negative(&self, key: &str, expr: &Placed<Expr>, x: Point) -> Result<f64> {
        match self.finite(key, &expr.value, &expr.place, x)? {
            value if value >= 0.0 => Ok(value),
            value => Err(self.scene().unfit(key, &expr.place, &point::rounded(value), "zero or more", x)),
        }
    }
}
