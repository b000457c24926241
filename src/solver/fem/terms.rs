//! The weak form: what each cell and each boundary facet adds to the equations.

use arrayvec::ArrayVec;

use super::coefficients::times;
use super::problem::Problem;
use crate::fault::Result;
use crate::mesh::{CellMap, MAX_NODES, point, quadrature};
use crate::model::{Law, Source};
use crate::protocol::{Role, Surface};

/// A cell's nodes and those of a facet across from it.
pub const MAX_TERM_NODES: usize = MAX_NODES + 9;

/// A small symmetric system on a few nodes.
pub struct Term {
    pub nodes: ArrayVec<u32, MAX_TERM_NODES>,
    /// Row after row, each as long as `nodes`. Only the lower triangle is filled.
    pub matrix: [f64; MAX_TERM_NODES * MAX_TERM_NODES],
    pub load: [f64; MAX_TERM_NODES],
    /// The sums of the matrix's rows, integrated apart so that diffusion adds no round-off to them.
    pub leak: [f64; MAX_TERM_NODES],
}

impl Term {
    pub fn new() -> Self {
        let zeros = [0.0; MAX_TERM_NODES];
        Self { nodes: ArrayVec::new(), matrix: [0.0; MAX_TERM_NODES * MAX_TERM_NODES], load: zeros, leak: zeros }
    }

    #[inline(always)]
    pub fn reset(&mut self, own: &[u32], ghosts: &[u32]) {
        let count = own.len() + ghosts.len();
        self.nodes.clear();
        own.iter().chain(ghosts).for_each(|&node| self.nodes.push(node));
        self.matrix[..count * count].fill(0.0);
        self.load[..count].fill(0.0);
        self.leak[..count].fill(0.0);
    }

    /// Adds `entry(i, j)` to the matrix of a term with `count` nodes.
    #[inline(always)]
    pub fn add(&mut self, count: usize, entry: impl Fn(usize, usize) -> f64) {
        for i in 0..count {
            for j in 0..=i {
                self.matrix[i * count + j] += entry(i, j);
            }
        }
    }

    /// Adds `(absorption u - supply) v` at one quadrature point, whose weight both include.
    #[inline(always)]
    fn add_exchange(&mut self, values: &[f64], absorption: f64, supply: f64) {
        if absorption != 0.0 {
            self.add(values.len(), |i, j| absorption * values[i] * values[j]);
        }
        for (i, value) in values.iter().enumerate() {
            self.leak[i] += absorption * value;
            self.load[i] += supply * value;
        }
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.matrix[i.max(j) * self.nodes.len() + i.min(j)]
    }

    /// Row `i` of `matrix u - load`, from differences of `u`, which keep their digits where `u` is nearly level.
    pub fn residual(&self, i: usize, u: &[f64]) -> f64 {
        let level = u[self.nodes[i] as usize];
        let varying: f64 =
            self.nodes.iter().enumerate().map(|(j, &node)| self.entry(i, j) * (u[node as usize] - level)).sum();
        varying + self.leak[i] * level - self.load[i]
    }
}

impl Problem<'_> {
    /// `diffusion grad u · grad v + (reaction u - source) v` over one cell.
    #[inline(always)]
    pub fn cell_term(&self, cell: usize, term: &mut Term) -> Result<()> {
        let (nodes, map) = (self.cell_nodes(cell), self.piece.mesh.cell_map(cell));
        // With the count known at compile time, the loops over the commonest cells unroll.
        match nodes.len() {
            3 => self.integrate_cell::<3>(&nodes[..3], &map, term),
            4 => self.integrate_cell::<4>(&nodes[..4], &map, term),
            6 => self.integrate_cell::<6>(&nodes[..6], &map, term),
            10 => self.integrate_cell::<10>(&nodes[..10], &map, term),
            _ => self.integrate_cell::<MAX_NODES>(nodes, &map, term),
        }
    }

    #[inline(always)]
    fn integrate_cell<const CAPACITY: usize>(&self, nodes: &[u32], map: &CellMap, term: &mut Term) -> Result<()> {
        term.reset(nodes, &[]);
        self.add_diffusion::<CAPACITY>(nodes.len(), map, term)?;

        let (element, reaction, source) = (self.piece.element, &self.subdomain.reaction, &self.subdomain.source);
        let uniform_source = match &source.value {
            Source::Density(density) => density.as_constant(),
            Source::Total(_) => Some(self.piece.spread_source),
        };
        if let (Some(source), Some(0.0), true) = (uniform_source, reaction.value.as_constant(), map.is_affine()) {
            for at in quadrature::rule(map.shape, element as usize) {
                let supply = at.weight * map.frame(at).measure * source;
                term.add_exchange(&at.basis(element).values[..nodes.len()], 0.0, supply);
            }
            return Ok(());
        }
        for at in quadrature::rule(map.shape, self.full_degree(map)) {
            let (x, weight) = (map.position(at), at.weight * map.frame(at).measure);
            let supply = match &source.value {
                Source::Density(density) => self.finite("source", density, &source.place, x)?,
                Source::Total(_) => self.piece.spread_source,
            };
            let absorption = self.not_negative("reaction", reaction, x)?;
            term.add_exchange(&at.basis(element).values[..nodes.len()], weight * absorption, weight * supply);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn add_diffusion<const CAPACITY: usize>(&self, count: usize, map: &CellMap, term: &mut Term) -> Result<()> {
        let element = self.piece.element;
        let degree = if self.has_polynomial_flux(map) { 2 * (element as usize - 1) } else { self.full_degree(map) };
        let (mut gradients, mut fluxes) = ([[0.0; 3]; CAPACITY], [[0.0; 3]; CAPACITY]);
        for at in quadrature::rule(map.shape, degree) {
            let (frame, k) = (map.frame(at), self.conductivity.within(|| map.position(at))?);
            for i in 0..count {
                gradients[i] = frame.gradient(at.basis(element).gradients[i]);
                fluxes[i] = point::scale(times(&k, gradients[i]), at.weight * frame.measure);
            }
            term.add(count, |i, j| point::dot(fluxes[i], gradients[j]));
        }
        Ok(())
    }

    /// Whether fluxes on this cell are polynomials of one degree less than the element.
    #[inline(always)]
    pub fn has_polynomial_flux(&self, map: &CellMap) -> bool {
        map.is_affine() && map.shape.is_simplex() && self.conductivity.is_constant()
    }

    /// The term of the surface with this index. Its first nodes are the piece's own; it may have none.
    pub fn surface_term(&self, index: usize, term: &mut Term) -> Result<()> {
        let surface = &self.piece.surfaces[index];
        term.reset(&[], &[]);
        match &surface.role {
            _ if self.is_strong(surface) => Ok(()),
            Role::Joined(_) | Role::Lent(_) => Ok(()),
            Role::Coupled(coupling) => self.coupling_term(index, coupling, term),
            Role::Boundary(boundary) => match &self.model.boundaries[*boundary].law {
                Law::Value(value) => self.weak_value_term(index, value, term),
                Law::Flux { influx, convection, ambient } => self.flux_term(surface, term, |x| {
                    let film = self.not_negative("convection", convection, x)?;
                    let ambient = self.finite("ambient", &ambient.value, &ambient.place, x)?;
                    Ok((film, film * ambient + self.finite("influx", &influx.value, &influx.place, x)?))
                }),
            },
        }
    }

    /// `(absorption u - supply) v` over a surface, where `law` gives the two at a point.
    fn flux_term(
        &self,
        surface: &Surface,
        term: &mut Term,
        law: impl Fn(point::Point) -> Result<(f64, f64)>,
    ) -> Result<()> {
        let (element, (cell, facet)) = (self.piece.element, self.maps(surface));
        let nodes = self.facet_nodes(surface);
        term.reset(&nodes, &[]);
        for at in surface.region.quadrature(&facet, self.full_degree(&cell)) {
            let (absorption, supply) = law(at.at)?;
            let values = facet.shape.basis(element, at.xi).values;
            term.add_exchange(&values[..nodes.len()], at.weight * absorption, at.weight * supply);
        }
        Ok(())
    }

    pub fn facet_nodes(&self, surface: &Surface) -> ArrayVec<u32, 9> {
        let (mesh, cell) = (&self.piece.mesh, surface.cell as usize);
        let side = &mesh.shapes[cell].sides()[usize::from(surface.side)];
        side.nodes(self.piece.element).iter().map(|&local| mesh.cell(cell)[local]).collect()
    }
}
