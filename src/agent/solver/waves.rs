//! Notices a mesh that cannot carry the waves of a negative `reaction`.

use std::f64::consts::TAU;

use crate::agent::part::Part;
use crate::mesh::Order;
use crate::mesh::point::significant;
use crate::protocol::Field;

/// A wave that is too short anywhere is so in many cells, so a sample of this many cells finds it.
const SAMPLED_CELLS: usize = 4000;

impl Part<'_> {
    pub fn unresolved_waves(&self, field: Field) -> Option<String> {
        let reaction = &self.subdomain.equations.get(&field).filter(|equation| equation.diffuses())?.reaction;
        if reaction.value.as_constant().is_some_and(|reaction| reaction >= 0.0) {
            return None;
        }
        let sample = |cell: usize| {
            let (diffusion, pull) =
                (self.stiffness(field, cell), -self.point(field, cell).unchecked(&reaction.value).value);
            let extent = self.mesh.cell_map(cell).bounds().extent();
            (0..self.mesh.dim).map(move |axis| {
                let wavelength = TAU * (diffusion[axis][axis] / pull).sqrt();
                (wavelength / extent[axis], wavelength)
            })
        };
        let cells = (0..self.mesh.cell_count()).step_by(self.mesh.cell_count().div_ceil(SAMPLED_CELLS));
        let (cells, wavelength) = cells.flat_map(sample).filter(|it| it.0 > 0.0).min_by(|a, b| a.0.total_cmp(&b.0))?;
        // With fewer cells to a wavelength, the phase is wrong by a few degrees or more in each wave.
        let needed = if self.element_of(field).order() == Order::First { 10.0 } else { 4.0 };
        (cells < needed).then(|| {
            format!(
                "{}: the mesh of subdomain \"{}\" is too coarse for the wavelength {} that its `reaction` gives: a wave \
                 spans {} cells and needs {needed} or more; use a `size` below {}, or --refine",
                reaction.place,
                self.subdomain.name,
                significant(wavelength, 3),
                significant(cells, 2),
                significant(wavelength / needed / 1.5, 2)
            )
        })
    }
}
