//! Reads quantities of `contact_pressure`, which only the side that assembles a contact has.

use super::readings::Sample;
use super::{Fields, Quantity};
use crate::expr::Interval;
use crate::mesh::quadrature::QuadraturePoint;
use crate::mesh::{Point, point};
use crate::model::{InterfaceId, Probe};
use crate::physics::elasticity::is_contact;
use crate::protocol::{Role, Surface};

/// A point of a curved contact may lie this fraction of a facet's size off that facet.
const OFF_FACET: f64 = 0.1;

impl Fields<'_> {
    /// The piece's contacts that have a side among these subdomains. `None` stands for all.
    pub(super) fn contacts<'s>(&'s self, of: Option<&'s [usize]>) -> impl Iterator<Item = &'s Surface> {
        let layout = self.layout;
        let is_wanted = move |subdomain: usize| of.is_none_or(|of| of.binary_search(&subdomain).is_ok());
        let surfaces = self.elastic.into_iter().flat_map(|elastic| elastic.layout().surfaces.iter());
        surfaces.filter(move |surface| {
            is_contact(layout.model, surface)
                && (is_wanted(layout.piece.subdomain()) || surface.neighbour().is_some_and(is_wanted))
        })
    }

    fn on_contact(&self, quantity: Quantity, surface: &Surface, xi: Point) -> f64 {
        let (cell, map) = (surface.cell as usize, self.layout.maps(surface).0);
        let at = QuadraturePoint::new(map.shape, map.shape.side_to_cell(surface.side.into(), xi), 0.0);
        self.evaluate(quantity, cell, &map, &at, Some(surface))
    }

    /// The samples of a probe whose points lie on either side of a contact, or in its gap.
    pub(super) fn contact_samples(&self, probe: &Probe) -> Vec<Sample> {
        let (layout, quantity, points, mut samples) =
            (self.layout, Quantity::new(&probe.of), probe.points(), Vec::new());
        for surface in self.contacts(probe.contacts_of.as_deref()) {
            let (Role::Interface { id: InterfaceId::Declared(index), .. }, Some(coupling)) =
                (&surface.role, surface.coupling())
            else {
                continue;
            };
            let (facet, gap) = (layout.maps(surface).1, layout.model.interfaces[*index].gap.unwrap_or(0.0));
            let reach = gap + OFF_FACET * facet.bounds().diagonal();
            let near = facet.bounds().grown(reach);
            for (point, &x) in points.iter().enumerate().filter(|it| near.contains(*it.1)) {
                let [(xi, own), (_, across)] = [&facet, &coupling.map].map(|map| {
                    let xi = map.shape.clamp(map.locate(x));
                    (xi, point::distance(map.position_at(xi), x))
                });
                if own <= reach {
                    let (miss, value) =
                        ((own + across).max(layout.piece.tolerance), self.on_contact(quantity, surface, xi));
                    samples.push(Sample {
                        point,
                        miss,
                        weight: 1.0,
                        value,
                        subdomain: layout.piece.subdomain(),
                        scale: 0.0,
                    });
                }
            }
        }
        samples
    }

    /// The range of a quantity over the piece's contacts.
    pub(super) fn range_on_contacts(&self, quantity: Quantity) -> Interval {
        let in_middle = |surface: &Surface| {
            let points = self.layout.quadrature(surface).2;
            points.get(points.len() / 2).map(|at| self.on_contact(quantity, surface, at.xi))
        };
        let values = self.contacts(None).filter_map(in_middle).filter(|value| value.is_finite());
        values.map(Interval::point).fold(Interval::EMPTY, Interval::hull)
    }
}
