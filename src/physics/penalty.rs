//! Nitsche's penalty `c`: twice a bound on the squared flux through a cell's side for each unit of the cell's energy,
//! times the number of its sides that share that energy.

use crate::fault::Result;
use crate::mesh::{CellMap, FacetMap, Order};
use crate::protocol::Surface;
use crate::space::Layout;

/// The flux bound for a straight simplex of unit conductivity: `p (p + d - 1) / d |facet| / |cell|`.
pub fn facet_ratio(cell: &CellMap, facet: &FacetMap, element: Order) -> f64 {
    let (p, d) = (element as usize as f64, cell.shape.dim() as f64);
    p * (p + d - 1.0) / d * facet.measure() / cell.measure()
}

/// The flux bound per unit of stiffness across the facet, on any cell, with a margin for its distortion.
pub fn geometric_bound(layout: &Layout, surface: &Surface) -> f64 {
    let ((cell, facet), p, d) = (layout.maps(surface), layout.element as usize as f64, layout.space.dim as f64);
    let shape = if cell.shape.is_simplex() { 1.0 } else { (p + 1.0).powi(2) * d / (p * (p + d - 1.0)) };
    let room = if cell.is_affine() && !layout.space.is_axisymmetric { 1.0 } else { 2.0 };
    room * shape * facet_ratio(&cell, &facet, layout.element)
}

/// The penalty of each surface, or zero. `bound` gives the flux bound, and the stiffness across the facet included in
/// it.
pub fn penalties(layout: &Layout, bound: impl Fn(&Surface) -> Result<[f64; 2]>) -> Result<Vec<f64>> {
    let mut penalties = Vec::with_capacity(layout.surfaces.len());
    for on_cell in layout.surfaces.chunk_by(|a, b| a.cell == b.cell) {
        let sides = || on_cell.chunk_by(|a, b| a.side == b.side);
        let sharing = sides().filter(|on_side| on_side.iter().any(Surface::is_penalised)).count() as f64;
        for on_side in sides() {
            let [bound, stiffness] =
                if on_side.iter().any(Surface::is_penalised) { bound(&on_side[0])? } else { [0.0; 2] };
            // An interface far smaller than its facet would hang on a spring far softer than the material around it.
            let floor = |surface: &Surface| {
                surface.coupling().map_or(0.0, |coupling| 4.0 * stiffness / coupling.interface_size)
            };
            penalties.extend(on_side.iter().map(|surface| (2.0 * sharing * bound).max(floor(surface))));
        }
    }
    Ok(penalties)
}
