//! How much of a shape's contacts the faces of its solver cover. They are compared with the neighbours' shapes, since
//! the faces of an outside neighbour may fall short in just the same places.

use itertools::Itertools;

use super::connection::{refusal, solver_of};
use crate::agent::part::Part;
use crate::agent::relaxer::Subrelaxer;
use crate::fault::Fault;
use crate::mesh::contact::Contact;
use crate::mesh::point::significant;

/// Bare points whose faces leave out more of a contact than this fraction of one face are not nodes.
const MISSING: f64 = 0.3;

pub struct Coverage {
    neighbour: usize,
    /// The measure of the contact of the shapes, and of that of the solver's faces.
    whole: f64,
    covered: f64,
    /// The mean measure of those faces.
    face_measure: f64,
    is_curved: bool,
}

/// The coverage of each contact that ties one of the solver's fields. `shapes` are the subrelaxers of the part's shape,
/// and the part has its solver's mesh.
pub fn coverages(part: &Part, shapes: &[Subrelaxer]) -> Vec<Coverage> {
    let is_tied = |shape: &&Subrelaxer| {
        let other = &part.model.subdomains[shape.neighbour.subdomain];
        solver_of(part.subdomain).fields.iter().any(|&field| other.ties(field))
    };
    let of_contact = |Subrelaxer { neighbour, offer, reach, contact: of_shapes, .. }: &Subrelaxer| {
        let touching = |contact: &Contact, gap: f64| {
            let touches = contact.touches.iter().filter(|it| it.is_within(gap)).map(|it| (it.face, it.measure));
            touches.chain(contact.twins.iter().map(|twin| (twin.0, offer.faces[twin.1].map.measure()))).collect_vec()
        };
        let contact = Contact::find(&part.skin, (&offer.faces, offer.drawn), reach);
        let [whole, own] = [touching(of_shapes, 0.0), touching(&contact, reach.bridged)];
        let [whole, covered] = [&whole, &own].map(|faces| faces.iter().map(|face| face.1).sum::<f64>());
        let weighted = own.iter().map(|&(face, measure)| measure * part.skin.faces[face].map.measure());
        Coverage {
            neighbour: neighbour.subdomain,
            whole,
            covered,
            face_measure: weighted.sum::<f64>() / covered,
            is_curved: contact.misfit.max(of_shapes.misfit) > reach.most_rounding(),
        }
    };
    shapes.iter().filter(is_tied).map(of_contact).collect()
}

impl Coverage {
    fn falls_short(&self) -> bool {
        self.covered < self.whole * if self.is_curved { 0.9 } else { 1.0 - 1e-4 }
    }

    /// Whether faces that join bare points reach the ends of the contact, as they do if the points are nodes.
    pub fn reaches_the_ends(&self) -> bool {
        !self.falls_short() && (self.covered == 0.0 || self.whole - self.covered <= MISSING * self.face_measure)
    }

    /// Refuses faces that cover too little, since the rest would be silently insulated.
    pub fn shortfall(&self, part: &Part) -> Option<Fault> {
        self.falls_short().then(|| {
            let [covered, whole] = [self.covered, self.whole].map(|measure| significant(measure, 4));
            let other = &part.model.subdomains[self.neighbour].name;
            let cause = format!(
                "covers only {covered} of the {whole} where the shape touches subdomain \"{other}\"; state its points along \
                 all of that, to at least nine digits"
            );
            refusal(part.subdomain, cause)
        })
    }
}
