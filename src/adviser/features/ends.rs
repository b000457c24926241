//! The places where a boundary or a neighbour ends in the midst of a side, and the flux or the stress is singular.

use itertools::{Itertools, iproduct};

use super::FeatureFinder;
use crate::mesh::figure::{Figure, Transform};
use crate::mesh::generate::{Focus, Patch};
use crate::mesh::{Bounds, Point};
use crate::model::{Boundary, Law, Selector, Where};

/// How many times smaller the cells at the end of a Dirichlet stretch are than the stretch and than the other cells, in
/// 2D and in 3D.
const FINER_WHERE_HELD: [f64; 2] = [48.0, 12.0];
/// The cells at the ends of a loaded stretch, which is far less singular, are this many times smaller than the stretch.
const ACROSS_A_LOAD: f64 = 8.0;

impl FeatureFinder<'_> {
    /// Foci at the ends of boundaries that a mesh of this `size`, in the figure's own units, is too coarse for.
    pub fn ends_of_boundaries(&self, figure: &Figure, size: f64) -> Vec<Focus> {
        let (transform, sides) = (&self.subdomain.transform, Patch::sides(figure));
        let (place, slack) = (transform.mapping(), figure.bounds(transform).round_off());
        let (diagonal, mut foci) = (figure.bounds(&Transform::default()).diagonal(), Vec::new());
        for ((_, boundary), side) in self.model.boundaries_on(self.index).cartesian_product(&sides) {
            let Selector::Faces { condition: Some(condition), .. } = &boundary.selector else { continue };
            let at = |within: Point| place(side.at(within));
            let fine = |width: f64| match holds(boundary) {
                true => width.min(2.0 * size) / FINER_WHERE_HELD[self.dim - 2],
                false => width / ACROSS_A_LOAD,
            };
            let is_claimed =
                |it: &Bounds| super::may_claim(boundary, side, &[it.low, it.centre(), it.high].map(at), slack);
            let stretches =
                side.stretches(&Where { condition, slack }, &place, diagonal).into_iter().filter(is_claimed);
            foci.extend(stretches.flat_map(|stretch| ends(side, stretch, &fine)));
        }
        foci.retain(|focus| focus.sizes[..self.dim].iter().any(|&wanted| wanted < size));
        foci
    }

    /// Foci at the ends of the neighbours that lie on a side, and are less than two cells of this `size` wide.
    pub fn ends_of_neighbours(&self, figure: &Figure, size: f64) -> Vec<Focus> {
        let (own, place) = (figure.bounds(&self.subdomain.transform), self.subdomain.transform.mapping());
        let mut foci = Vec::new();
        for (side, (_, other)) in Patch::sides(figure).iter().cartesian_product(self.neighbours) {
            let (contact, slack) = (own.intersection(*other), 1e3 * own.round_off());
            let [low, high] = [contact.low, contact.high].map(|corner| side.find(corner, &place, slack));
            let Some(stretch) = low.zip(high).map(|corners| Bounds::of(<[Point; 2]>::from(corners))) else { continue };
            let narrowest = stretch.extent()[..side.dim].iter().copied().fold(f64::INFINITY, f64::min);
            if (slack / self.subdomain.transform.scale..2.0 * size).contains(&narrowest) {
                foci.extend(ends(side, stretch, &|width| width / FINER_WHERE_HELD[self.dim - 2]));
            }
        }
        foci
    }
}

fn holds(boundary: &Boundary) -> bool {
    boundary.laws.values().any(|law| matches!(law, Law::Value(_)))
        || boundary.support.iter().flat_map(|it| &it.displacement).any(Option::is_some)
}

/// Foci at those ends of a stretch that are not also the side's ends. `fine` gives the size of the cells there, from
/// the width of the stretch.
fn ends(side: &Patch, stretch: Bounds, fine: &dyn Fn(f64) -> f64) -> Vec<Focus> {
    let is_inner = |&(axis, end): &(usize, Point)| (1e-9..1.0 - 1e-9).contains(&(end[axis] / side.extent[axis]));
    let focus = |(axis, end): (usize, Point)| {
        let mut focus = Focus { bounds: stretch, sizes: side.extent };
        (focus.bounds.low[axis], focus.bounds.high[axis]) = (end[axis], end[axis]);
        focus.sizes[axis] = fine(stretch.extent()[axis]);
        side.placed(focus)
    };
    iproduct!(0..side.dim, [stretch.low, stretch.high]).filter(is_inner).map(focus).collect()
}
