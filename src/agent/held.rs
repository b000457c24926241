//! The meshes that ranks hold before the plan is made, and how a solid's is prepared once its neighbours are known.

use itertools::Itertools;

use super::messages::Brief;
use crate::adviser::smallest_contact;
use crate::mesh::generate::Sketch;
use crate::mesh::{Bounds, Mesh};
use crate::model::Model;

/// The fewest facets across the patch that a neighbour touches.
const FACETS_A_CONTACT: f64 = 2.5;
/// The shape's error may take this share of the accuracy, as long as the cells grow at most that many times for it.
const SHARE_OF_SHAPE: (f64, usize) = (0.1, 8);

/// A subdomain's mesh, as a rank holds it before the plan is made.
pub enum Held {
    Mesh(Mesh),
    /// A solid, whose finer meshes follow its true surfaces.
    Solid(Sketch),
}

/// A solid's sketch, refined under its small neighbours and on its curved surfaces as far as it is open to that.
pub fn prepared(model: &Model, brief: &Brief, mut sketch: Sketch, refinements: u32) -> Sketch {
    let subdomain = &model.subdomains[brief.subdomain];
    if subdomain.resolution.is_none() && subdomain.mesh_file().is_none() {
        let own = subdomain.transform.around(sketch.plain().bounds());
        let contacts = brief.neighbours.iter().map(|it| own.intersection(it.bounds));
        let with_size = |patch: Bounds| {
            Some((patch, smallest_contact([patch].into_iter(), 3) / FACETS_A_CONTACT)).filter(|it| it.1.is_finite())
        };
        sketch.resolve(&contacts.filter_map(with_size).collect_vec());
    }
    if let Some(accuracy) = model.solve.accuracy.filter(|_| subdomain.adapts) {
        sketch.follow_surfaces(SHARE_OF_SHAPE.0 * accuracy, SHARE_OF_SHAPE.1);
    }
    (0..refinements).for_each(|_| sketch.halve());
    sketch
}
