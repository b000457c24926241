//! How widely a probe's quantity and its terms vary over a piece. A probe's error is judged against that.

use serde::{Deserialize, Serialize};

use super::{Fields, Quantity};
use crate::expr::{Expr, Input, Interval, Ranges, Values, Variable};
use crate::linalg::max_abs;
use crate::mesh::quadrature;
use crate::physics::conductivity::stiffness_at;
use crate::physics::inputs::Locus;

/// At most about this many cells of a piece are read.
const SAMPLES: usize = 500;
/// The flux of a uniform field is round-off, and is judged against that of a drop by this fraction of the field's level.
const LEAST_DROP: f64 = 1e-6;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spread {
    pub range: Interval,
    /// The measure, the quantity's mean, and the integral of its squared distance from that mean.
    moments: [f64; 3],
    /// The range of the scalar field, and the largest flux, displacement and stress. The last two include those that
    /// the thermal strain would cause, if it were free or if it were held.
    field: Interval,
    flux: f64,
    pub displacement: f64,
    stress: f64,
}

impl Spread {
    pub const EMPTY: Self = Self {
        range: Interval::EMPTY,
        moments: [0.0; 3],
        field: Interval::EMPTY,
        flux: 0.0,
        displacement: 0.0,
        stress: 0.0,
    };

    pub fn merged(self, other: Self) -> Self {
        let ([some, mean, squares], [more, other_mean, other_squares]) = (self.moments, other.moments);
        let (share, apart) = (more / (some + more).max(f64::MIN_POSITIVE), other_mean - mean);
        Self {
            range: self.range.hull(other.range),
            moments: [some + more, mean + share * apart, squares + other_squares + some * share * apart * apart],
            field: self.field.hull(other.field),
            flux: self.flux.max(other.flux),
            displacement: self.displacement.max(other.displacement),
            stress: self.stress.max(other.stress),
        }
    }

    pub fn standard_deviation(&self) -> f64 {
        (self.moments[2] / self.moments[0].max(f64::MIN_POSITIVE)).sqrt()
    }

    /// How much an expression could vary if each of its terms did so fully, at the position and the time in `ranges`.
    pub fn of_terms(&self, expr: &Expr, ranges: Ranges) -> f64 {
        if expr.reads_contact_pressure() {
            let under = |pressure: f64| expr.eval(&Values::default().reading(&|_: Input| (pressure, 0.0)));
            return Some((under(self.stress) - under(0.0)).abs())
                .filter(|it| it.is_finite())
                .unwrap_or(0.0)
                .max(self.range.magnitude());
        }
        let sizes = [
            (&Variable::FLUX[..], self.flux),
            (&Variable::DISPLACEMENT, self.displacement),
            (&Variable::STRESS, self.stress),
        ];
        let each = sizes
            .into_iter()
            .flat_map(|(variables, size)| variables.iter().map(move |&it| (it, Interval::between(0.0, size))));
        let width = expr
            .enclose(&each.fold(ranges.with(Variable::U, self.field), |all, (it, range)| all.with(it, range)))
            .0
            .width();
        if width.is_finite() { width } else { self.range.magnitude() }
    }
}

impl Fields<'_> {
    /// The spread of an expression, from the middles of the cells.
    pub fn spread(&self, expr: &Expr) -> Spread {
        let (layout, quantity, mut spread) = (self.layout, Quantity::new(expr), Spread::EMPTY);
        let (stride, size) = ((layout.mesh.cell_count() / SAMPLES) | 1, layout.mesh.bounds().diagonal());
        let finite = |value: f64| if value.is_finite() { Interval::point(value) } else { Interval::EMPTY };
        for cell in (0..layout.mesh.cell_count()).step_by(stride) {
            let map = layout.mesh.cell_map(cell);
            let at = &quadrature::rule(map.shape, 0)[0];
            let value = self.evaluate(quantity, cell, &map, at, None);
            let mut here = Spread { range: finite(value), field: finite(self.value(cell, at)), ..Spread::EMPTY };
            here.moments = if value.is_finite() { [stride as f64 * map.measure(), value, 0.0] } else { [0.0; 3] };
            if quantity.needs_flux {
                let u = self.value(cell, at);
                let point = layout.evaluator_at(&self.state, Locus::Cell(cell, None)).at(map.middle(), u);
                let of_level = LEAST_DROP * max_abs(stiffness_at(layout.field, &point).as_flattened()) * u.abs() / size;
                here.flux = max_abs(&self.flux(cell, &map, at)).max(if of_level.is_finite() { of_level } else { 0.0 });
            }
            let solid = self.elastic.and(layout.subdomain.elasticity.as_ref());
            if let Some(material) = solid.and_then(|solid| self.material(solid, cell, &map, at).ok()) {
                let (strain, held) = (material.free_strain(layout.space).abs(), material.thermal.abs());
                here.displacement = max_abs(&self.displacement(cell, at)).max(strain * size);
                here.stress = max_abs(&self.stress(cell, &map, at)).max(held.min(2.0 * material.mu * strain));
            }
            spread = spread.merged(here);
        }
        if expr.reads_contact_pressure() {
            // A pressure is judged against its size, however uniform it is.
            let range = self.range_on_contacts(quantity);
            spread.range = if range.magnitude() > 0.0 { range.hull(Interval::point(0.0)) } else { range };
        }
        spread
    }
}
