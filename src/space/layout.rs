//! One field of one piece: its nodes, and the neighbours' nodes that it holds as ghosts.

use std::sync::Arc;

use arrayvec::ArrayVec;
use indexmap::IndexMap;
use itertools::{Itertools, iproduct};

use crate::expr::Interval;
use crate::linalg::{Lanes, vectorised};
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::{CellMap, Coordinates, FacetMap, Form, Frames, MAX_FACET_NODES, Mesh, Order, quadrature};
use crate::model::{Model, ScalarEquation, Subdomain};
use crate::protocol::{Conditions, Field, Label, Piece, SharedNode, Surface, SurrogateParameters, Wall};

/// Nodes are numbered as in the mesh, and the ghosts follow.
#[derive(Clone)]
pub struct Layout<'m> {
    pub model: &'m Model,
    pub subdomain: &'m Subdomain,
    /// The field's scalar equation. `None` for the displacement.
    pub equation: Option<&'m ScalarEquation>,
    pub piece: Arc<Piece>,
    pub mesh: Arc<Mesh>,
    pub space: Coordinates,
    pub element: Order,
    pub field: Field,
    pub components: usize,
    pub surfaces: Arc<Vec<Surface>>,
    pub ghosts: Arc<[Ghost]>,
    /// For each surface, the ghosts that it is coupled to.
    pub partners: Arc<[ArrayVec<u32, MAX_FACET_NODES>]>,
}

/// A neighbour's node on a non-matching interface.
pub struct Ghost {
    pub subdomain: usize,
    pub shared_node: SharedNode,
    /// The node's label among the piece's `opposite_nodes`, if the piece has any.
    pub origin: Option<Label>,
}

impl<'m> Layout<'m> {
    pub fn new(model: &'m Model, piece: &Arc<Piece>, field: Field) -> Self {
        let (mesh, conditions, subdomain) =
            (&piece.mesh, &piece.conditions[&field], &model.subdomains[piece.subdomain()]);
        let mut ghosts = IndexMap::<_, _, rustc_hash::FxBuildHasher>::default();
        let partner = |surface: &Surface| {
            let Some((subdomain, coupling)) = surface.neighbour().zip(surface.coupling()) else {
                return ArrayVec::new();
            };
            let ghost = |(index, shared_node): (usize, &SharedNode)| {
                let entry = ghosts.entry((subdomain, shared_node.label));
                let number = mesh.points.len() + entry.index();
                let origin = surface.opposite.as_ref().map(|opposite| opposite.nodes[index]);
                entry.or_insert_with(|| Ghost { subdomain, shared_node: shared_node.clone(), origin });
                number as u32
            };
            coupling.shared_nodes.iter().enumerate().map(ghost).collect()
        };
        Self {
            partners: conditions.surfaces.iter().map(partner).collect(),
            ghosts: ghosts.into_values().collect(),
            equation: subdomain.equations.get(&field),
            space: Coordinates { dim: mesh.dim, is_axisymmetric: model.is_axisymmetric },
            element: conditions.element.order(),
            components: field.components(mesh.dim),
            piece: piece.clone(),
            mesh: mesh.clone(),
            surfaces: conditions.surfaces.clone(),
            subdomain,
            model,
            field,
        }
    }

    pub fn conditions(&self) -> &Conditions {
        &self.piece.conditions[&self.field]
    }

    /// The bounds that the field is known to keep. What is read of it is kept within them, since that only takes away error.
    pub fn bounds(&self) -> Interval {
        self.model.fields[self.field.index()].bounds
    }

    pub fn walls(&self) -> &[Wall] {
        &self.conditions().walls
    }

    /// Interpolates to the points of the mesh at which the element has no node.
    pub fn fill_other_points(&self, values: &mut [f64]) {
        let (mesh, components) = (&self.mesh, self.components);
        for order in [mesh.order, mesh.geometry()].into_iter().dedup().filter(|&order| order != self.element) {
            for (cell, &shape) in mesh.shapes.iter().enumerate() {
                let points = mesh.cell_nodes(cell, order).iter().zip(quadrature::nodes(shape, order));
                for ((&point, at), component) in iproduct!(points.skip(shape.corner_count()), 0..components) {
                    let terms = self.cell_nodes(cell).iter().zip(&at.basis(self.element).values);
                    values[point as usize * components + component] =
                        terms.map(|(&node, weight)| weight * values[node as usize * components + component]).sum();
                }
            }
        }
    }

    pub fn dof_count(&self) -> usize {
        (self.mesh.points.len() + self.ghosts.len()) * self.components
    }

    /// Every shared node, ghosts included, with its number and the subdomain that it belongs to.
    pub fn shared_nodes(&self) -> impl Iterator<Item = (usize, usize, &SharedNode)> {
        let own = self.conditions().shared_nodes.iter();
        let own = own.map(|(node, shared_node)| (*node as usize, self.piece.subdomain(), shared_node));
        own.chain(
            (self.mesh.points.len()..)
                .zip(&*self.ghosts)
                .map(|(node, ghost)| (node, ghost.subdomain, &ghost.shared_node)),
        )
    }

    #[inline(always)]
    pub fn cell_nodes(&self, cell: usize) -> &[u32] {
        self.mesh.cell_nodes(cell, self.element)
    }

    /// Present if the field belongs to an outside solver that has started.
    pub fn surrogate(&self) -> Option<&SurrogateParameters> {
        self.piece.surrogates.get(&self.field)
    }

    pub fn facet_nodes(&self, surface: &Surface) -> ArrayVec<u32, MAX_FACET_NODES> {
        self.side_nodes(surface.cell as usize, surface.side.into())
    }

    pub fn side_nodes(&self, cell: usize, side: usize) -> ArrayVec<u32, MAX_FACET_NODES> {
        let side = &self.mesh.shapes[cell].sides()[side];
        side.nodes(self.element).iter().map(|&local| self.mesh.cell(cell)[local]).collect()
    }

    pub fn maps(&self, surface: &Surface) -> (CellMap, FacetMap) {
        (self.mesh.cell_map(surface.cell as usize), self.mesh.facet_map(surface.cell as usize, surface.side.into()))
    }

    /// The degree of quadrature that suits products of two basis functions on this cell.
    #[inline]
    pub fn full_degree(&self, form: Form) -> usize {
        2 * self.element.max(form.order) as usize + usize::from(self.space.is_axisymmetric)
    }

    pub fn volumes(&self) -> Vec<f64> {
        let (mut volumes, mut shares, mut room) = (vec![0.0; self.mesh.points.len()], Vec::new(), Frames::default());
        self.mesh.in_batches(0..self.mesh.cell_count(), |batch| {
            vectorised(
                #[inline(always)]
                || {
                    shares.clear();
                    shares.resize(batch.form.shape.node_count(self.element), Lanes::ZERO);
                    for at in quadrature::rule(batch.form.shape, self.load_degree(batch.form)) {
                        let weight = batch.weights(self.space, at, batch.frames(at, &mut room));
                        for (share, &value) in shares.iter_mut().zip(&at.basis(self.element).values) {
                            *share += weight * value;
                        }
                    }
                },
            );
            shares.iter().enumerate().for_each(|(node, share)| batch.spread(node, share, &mut volumes));
        });
        volumes
    }

    /// The degree of quadrature that suits one basis function on this cell.
    #[inline]
    pub fn load_degree(&self, form: Form) -> usize {
        if form.is_affine {
            self.element as usize + usize::from(self.space.is_axisymmetric)
        } else {
            self.full_degree(form)
        }
    }

    /// A quadrature rule for products of the basis functions on either side of a surface.
    pub fn quadrature(&self, surface: &Surface) -> (CellMap, FacetMap, Vec<FacetPoint>) {
        self.quadrature_for(surface, false)
    }

    /// The facet of the other basis function in a product on a surface, and the degree that suits the product.
    #[inline]
    pub(super) fn surface_degree<'s>(
        &self,
        surface: &'s Surface,
        cell: &CellMap,
        facet: &'s FacetMap,
    ) -> (&'s FacetMap, usize) {
        let (other, order) = surface.coupling().map_or((facet, self.element), |it| (&it.map, it.element));
        (other, self.full_degree(cell.form()) + 2 * (order as usize).saturating_sub(self.element as usize))
    }

    /// Like `quadrature`. If the whole integrand `is_polynomial` in the basis functions, the rule may be a shorter one
    /// whose points stray off the surface.
    #[inline]
    pub fn quadrature_for(&self, surface: &Surface, is_polynomial: bool) -> (CellMap, FacetMap, Vec<FacetPoint>) {
        let (cell, facet) = self.maps(surface);
        let (other, degree) = self.surface_degree(surface, &cell, &facet);
        let is_quadratic =
            is_polynomial && degree == 2 && cell.form().is_straight_simplex() && other.form().is_straight_simplex();
        let points = match &surface.region {
            Region::Part(fragments) if is_quadratic && self.space.dim == 3 => {
                fragments.iter().flat_map(|fragment| fragment.three_points(&facet)).collect()
            }
            region => region.quadrature_against(self.space, &facet, other, degree),
        };
        (cell, facet, points)
    }
}
