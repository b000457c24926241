//! How much of each facet across an interface a piece overlaps.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::mesh::Coordinates;
use crate::physics::Term;
use crate::physics::elasticity::is_contact;
use crate::space::{Layout, NONE, Numbering};

/// An open contact gives its ghosts no stiffness at all, so they get this share of its own side's as slack.
const OF_OPEN_CONTACT: f64 = 1e-5;

/// The overlap with each opposite facet, keyed by that facet's ghosts.
#[derive(Default)]
pub struct GhostWeights<'l>(IndexMap<&'l [u32], GhostWeight, FxBuildHasher>);

struct GhostWeight {
    whole: f64,
    seen: f64,
    /// The sum of the ghosts' diagonal entries.
    stiffness: f64,
    /// The least slack of all the ghosts together.
    least: f64,
}

impl<'l> GhostWeights<'l> {
    pub fn add(&mut self, layout: &'l Layout, index: usize, term: &Term) {
        let (surface, ghosts) = (&layout.surfaces[index], &layout.partners[index][..]);
        let whole = surface.coupling().map_or(0.0, |coupling| coupling.map.measure());
        let sight = self.0.entry(ghosts).or_insert(GhostWeight { whole, seen: 0.0, stiffness: 0.0, least: 0.0 });
        sight.seen += surface
            .region
            .measure(Coordinates::default(), &layout.mesh.facet_map(surface.cell as usize, surface.side.into()));
        let own = term.dofs.len() - ghosts.len() * layout.components;
        let diagonal = |rows: std::ops::Range<usize>| rows.map(|i| term.entry(i, i).abs()).sum::<f64>();
        sight.stiffness += diagonal(own..term.dofs.len());
        if !layout.field.is_scalar() && is_contact(layout.model, surface) {
            sight.least += OF_OPEN_CONTACT * diagonal(0..own);
        }
    }

    /// For each unknown, a thousandth of the stiffness that it would get from the parts of its facets which the piece
    /// does not overlap. A sliver of overlap alone leaves its ghosts all but undetermined.
    pub fn slack(self, numbering: &Numbering, components: usize) -> Vec<f64> {
        let mut slack = vec![0.0; numbering.count];
        for (ghosts, GhostWeight { whole, seen, stiffness, least }) in
            self.0.into_iter().filter(|(_, sight)| sight.seen > 0.0)
        {
            let each = (1e-3 * stiffness * (whole / seen - 1.0)).max(least) / (ghosts.len() * components) as f64;
            let unknowns =
                ghosts.iter().flat_map(|&ghost| &numbering.unknowns[ghost as usize * components..][..components]);
            unknowns.filter(|&&unknown| unknown != NONE).for_each(|&unknown| slack[unknown as usize] += each);
        }
        slack
    }
}
