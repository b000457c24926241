//! The penalties of Nitsche's terms for a scalar field.

use ndarray::{Array2, s};
use ndarray_linalg::{Eigh, UPLO};

use super::DiffusionForm;
use crate::expr::Variable;
use crate::fault::{Fault, Result};
use crate::linalg::Symmetry;
use crate::mesh::contact::Region;
use crate::mesh::{MAX_NODES, point};
use crate::physics::conductivity::{along, times};
use crate::physics::penalty::{facet_ratio, geometric_bound, penalties};
use crate::physics::{State, Term, Trace};
use crate::protocol::{Surface, TimeLevel};

impl DiffusionForm<'_> {
    /// Whether the diffusion depends on `u`, time or inputs. If so, the penalty follows it at each point.
    #[inline]
    pub(super) fn has_live_diffusion(&self) -> bool {
        let conductivity = &self.coefficients.conductivity;
        conductivity.constant.is_none()
            && (conductivity.uses(Variable::U) || conductivity.uses(Variable::T) || conductivity.has_inputs())
    }

    pub(super) fn find_penalties(&self) -> Result<Vec<f64>> {
        let (layout, conductivity) = (&self.layout, &self.coefficients.conductivity);
        penalties(layout, |surface| {
            if self.has_live_diffusion() {
                return Ok([2.0 * geometric_bound(layout, surface), 1.0]);
            }
            let (cell, facet) = layout.maps(surface);
            let k = conductivity.unchecked(&layout.evaluator(TimeLevel::default()).beside(
                facet.middle(),
                cell.middle(),
                0.0,
            ))[0];
            let across = along(&k, facet.normal());
            let ratio = || facet_ratio(&cell, &facet, layout.element);
            Ok([
                if self.has_polynomial_flux(cell.form()) { across * ratio() } else { self.flux_bound(surface)? },
                across,
            ])
        })
    }

    /// The greatest ratio of the squared flux of `v` on the surface's whole facet to the energy of `v` in its cell.
    fn flux_bound(&self, surface: &Surface) -> Result<f64> {
        let (layout, (cell, facet)) = (&self.layout, self.layout.maps(surface));
        let (nodes, mut term) = (layout.cell_nodes(surface.cell as usize), Term::new(1, Symmetry::Definite));
        term.reset(nodes, &[]);
        self.add_diffusion::<MAX_NODES>(surface.cell as usize, nodes, &cell, &State::default(), &mut term)?;
        let energy = Array2::from_shape_fn((nodes.len(), nodes.len()), |(i, j)| term.entry(i, j));
        let mut squared_flux = Array2::<f64>::zeros(energy.dim());
        for at in Region::Whole.quadrature(layout.space, &facet, layout.full_degree(cell.form())) {
            let k = self.coefficients.conductivity.unchecked(&layout.evaluator(TimeLevel::default()).beside(
                at.at,
                cell.middle(),
                0.0,
            ))[0];
            let fluxes = Trace::new(&cell, layout.element, surface, &at)
                .gradients
                .map(|slope| point::dot(times(&k, at.normal), slope));
            squared_flux.indexed_iter_mut().for_each(|((i, j), entry)| *entry += at.weight * fluxes[i] * fluxes[j]);
        }
        // Constants have neither flux nor energy, and leaving out one node leaves them out.
        let pencil = (squared_flux.slice_move(s![1.., 1..]), energy.slice_move(s![1.., 1..]));
        let largest = pencil.eigh(UPLO::Lower).ok().and_then(|(ratios, _)| ratios.last().copied());
        largest.ok_or_else(|| {
            let (name, x) = (&layout.subdomain.name, point::describe(cell.middle(), layout.space.dim));
            Fault::run(format!(
                "subdomain \"{name}\": the cell at {x} is too thin to couple, or `diffusion` is not finite on its side"
            ))
        })
    }
}
