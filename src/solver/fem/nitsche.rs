//! Nitsche's terms, which tie a facet to a neighbour's non-matching facet, or a part of a facet to a given value.
//!
//! With `[u]` the own value less the other, and `f(u) = n · diffusion grad u` on the own side, the term is the integral
//! of `c [u][v] - f(u)[v] - f(v)[u]`.

use ndarray::{Array2, s};
use ndarray_linalg::{Eigh, UPLO};

use super::coefficients::{Conductivity, Tensor, times};
use super::problem::Problem;
use super::terms::{MAX_TERM_NODES, Term};
use crate::expr::Expr;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::quadrature::Station;
use crate::mesh::{CellMap, MAX_NODES, Mesh, Order, Point, point};
use crate::model::Placed;
use crate::protocol::{Coupling, Role, Surface};

/// How stiffly a cell resists a flux through one side: `g = k p (p + d - 1) / d |facet| / |cell|`, with `k` across it.
/// For a straight simplex and a constant `k`, no `v` has more of `f(v)²` on the facet than `g` times its energy.
pub fn facet_stiffness(mesh: &Mesh, cell: usize, side: usize, element: Order, conductivity: &Conductivity) -> f64 {
    let (facet, cell) = (mesh.facet_map(cell, side), mesh.cell_map(cell));
    let (p, d) = (element as usize as f64, mesh.dim as f64);
    let normal = facet.frame_at(facet.shape.centre()).normal();
    let k = conductivity.beside(|| (point::between(facet.middle(), cell.middle(), 0.5), cell.middle()));
    across(&k, normal) * p * (p + d - 1.0) / d * facet.measure() / cell.measure()
}

fn across(k: &Tensor, normal: Point) -> f64 {
    point::dot(times(k, normal), normal)
}

/// The values and normal fluxes of some basis functions at one point of a facet.
pub struct Trace {
    pub values: [f64; MAX_TERM_NODES],
    pub fluxes: [f64; MAX_TERM_NODES],
}

impl Problem<'_> {
    /// `c` is twice the bound on the flux, times the number of the cell's sides that share its energy.
    pub fn find_penalties(&self) -> Result<Vec<f64>> {
        let is_penalised = |surface: &Surface| {
            matches!(surface.role, Role::Coupled(_)) || (self.has_value(surface) && !self.is_strong(surface))
        };
        let mut penalties = Vec::with_capacity(self.piece.surfaces.len());
        for on_cell in self.piece.surfaces.chunk_by(|a, b| a.cell == b.cell) {
            let sides = || on_cell.chunk_by(|a, b| a.side == b.side);
            let sharing = sides().filter(|on_side| on_side.iter().any(is_penalised)).count() as f64;
            for on_side in sides() {
                let bound = if on_side.iter().any(is_penalised) { self.flux_bound(&on_side[0])? } else { 0.0 };
                penalties
                    .extend(on_side.iter().map(|surface| (2.0 * sharing * bound).max(self.penalty_floor(surface))));
            }
        }
        Ok(penalties)
    }

    /// An interface far smaller than its facet would hang on a spring far softer than the material around it.
    fn penalty_floor(&self, surface: &Surface) -> f64 {
        let Role::Coupled(coupling) = &surface.role else { return 0.0 };
        let (cell, facet) = self.maps(surface);
        let k = self.conductivity.beside(|| (facet.middle(), cell.middle()));
        4.0 * across(&k, facet.frame_at(facet.shape.centre()).normal()) / coupling.interface_size
    }

    /// The greatest ratio of `f(v)²` on the surface's whole facet to the energy of `v` in its cell.
    fn flux_bound(&self, surface: &Surface) -> Result<f64> {
        let ((cell, facet), index) = (self.maps(surface), surface.cell as usize);
        if self.has_polynomial_flux(&cell) {
            return Ok(facet_stiffness(
                &self.piece.mesh,
                index,
                surface.side.into(),
                self.piece.element,
                &self.conductivity,
            ));
        }
        let (mut term, count) = (Term::new(), self.cell_nodes(index).len());
        term.reset(self.cell_nodes(index), &[]);
        self.add_diffusion::<MAX_NODES>(count, &cell, &mut term)?;
        let energy = Array2::from_shape_fn((count, count), |(i, j)| term.entry(i, j));
        let mut squared_flux = Array2::<f64>::zeros((count, count));
        for at in Region::Whole.quadrature(&facet, self.full_degree(&cell)) {
            let fluxes = self.trace(&cell, surface.side, &at).fluxes;
            squared_flux.indexed_iter_mut().for_each(|((i, j), entry)| *entry += at.weight * fluxes[i] * fluxes[j]);
        }
        // Constants have neither flux nor energy, and leaving out one node leaves them out.
        let pencil = (squared_flux.slice_move(s![1.., 1..]), energy.slice_move(s![1.., 1..]));
        let largest = pencil.eigh(UPLO::Lower).ok().and_then(|(ratios, _)| ratios.last().copied());
        largest.ok_or_else(|| {
            let (name, x) = (&self.subdomain.name, point::describe(cell.middle(), self.piece.mesh.dim));
            Fault::run(format!(
                "subdomain \"{name}\": the cell at {x} is too thin to couple, or `diffusion` is not finite on its side"
            ))
        })
    }

    pub fn trace(&self, cell: &CellMap, side: u8, at: &FacetPoint) -> Trace {
        let station = Station::new(cell.shape, cell.shape.side_to_cell(side.into(), at.xi), 0.0);
        let (frame, basis) = (cell.frame(&station), station.basis(self.piece.element));
        let conormal = times(&self.conductivity.beside(|| (at.at, cell.middle())), at.normal);
        let mut trace = Trace { values: [0.0; MAX_TERM_NODES], fluxes: [0.0; MAX_TERM_NODES] };
        for i in 0..cell.shape.node_count(self.piece.element) {
            trace.values[i] = basis.values[i];
            trace.fluxes[i] = point::dot(conormal, frame.gradient(basis.gradients[i]));
        }
        trace
    }

    pub fn coupling_term(&self, index: usize, coupling: &Coupling, term: &mut Term) -> Result<()> {
        let surface = &self.piece.surfaces[index];
        let ((cell, facet), own) = (self.maps(surface), self.cell_nodes(surface.cell as usize));
        term.reset(own, &self.partners[index]);
        let degree = self.full_degree(&cell).max(2 * coupling.element as usize);
        for at in surface.region.quadrature_against(&facet, &coupling.map, degree) {
            let mut jump = self.trace(&cell, surface.side, &at);
            let theirs = coupling.map.shape.basis(coupling.element, coupling.map.locate(at.at)).values;
            jump.values[own.len()..]
                .iter_mut()
                .zip(&theirs[..coupling.tags.len()])
                .for_each(|(value, other)| *value = -other);
            add_nitsche(term, &jump, self.penalties[index], at.weight);
        }
        Ok(())
    }

    pub fn weak_value_term(&self, index: usize, value: &Placed<Expr>, term: &mut Term) -> Result<()> {
        let (surface, penalty) = (&self.piece.surfaces[index], self.penalties[index]);
        let (cell, facet) = self.maps(surface);
        term.reset(self.cell_nodes(surface.cell as usize), &[]);
        for at in surface.region.quadrature(&facet, self.full_degree(&cell)) {
            let (trace, value) =
                (self.trace(&cell, surface.side, &at), self.finite("value", &value.value, &value.place, at.at)?);
            add_nitsche(term, &trace, penalty, at.weight);
            for i in 0..term.nodes.len() {
                let pull = at.weight * (penalty * trace.values[i] - trace.fluxes[i]);
                term.leak[i] += pull;
                term.load[i] += pull * value;
            }
        }
        Ok(())
    }
}

fn add_nitsche(term: &mut Term, Trace { values, fluxes }: &Trace, penalty: f64, weight: f64) {
    term.add(term.nodes.len(), |i, j| weight * (values[i] * (penalty * values[j] - fluxes[j]) - fluxes[i] * values[j]));
}
