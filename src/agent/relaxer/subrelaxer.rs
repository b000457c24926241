//! One side of a possible interface.

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::trade::trade;
use crate::agent::executive::Neighbour;
use crate::agent::solver::Part;
use crate::bus::Bus;
use crate::mesh::Order;
use crate::mesh::contact::{Contact, Face};
use crate::protocol::Topic;
use crate::solver::fem::facet_stiffness;

/// The faces of one side that lie near the other.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub element: Order,
    pub tolerance: f64,
    pub faces: Vec<Face>,
}

/// What one side sees of the interface.
#[derive(Clone, Serialize, Deserialize)]
pub struct Findings {
    /// On the chords.
    pub measure: f64,
    /// Every face that touches has a twin.
    matches: bool,
    /// The mean of `facet_stiffness`.
    stiffness: f64,
    /// The mean measure of the faces that touch.
    pub face_measure: f64,
    pub widest_gap: f64,
    /// The other side's nodes on the faces that it touches, in rising order.
    pub wanted: Vec<u32>,
}

impl Findings {
    /// Where one of the other side's nodes stands in `wanted`.
    pub fn place_of(&self, node: u32) -> usize {
        self.wanted.binary_search(&node).expect("the nodes of every touched face are wanted")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Apart,
    /// The two sides share their nodes.
    Joined,
    /// This side assembles Nitsche's terms.
    Couples,
    /// The other side does.
    Lends,
}

pub struct Subrelaxer {
    pub neighbour: Neighbour,
    pub link: Link,
    pub offer: Offer,
    pub tolerance: f64,
    pub contact: Contact,
    pub own: Findings,
    pub theirs: Findings,
}

/// For each part, one subrelaxer for each of its neighbours.
pub async fn negotiate(bus: &Bus<'_>, parts: &[Part<'_>]) -> Vec<Vec<Subrelaxer>> {
    let offers =
        parts.par_iter().map(|part| part.brief.neighbours.iter().map(|twin| offer(part, twin)).collect()).collect();
    let offers = trade(bus, Topic::Faces, parts, offers).await;

    let search = |(part, offers): (&Part, &Vec<Offer>)| -> (Vec<_>, Vec<_>) {
        let contacts =
            offers.par_iter().map(|offer| (offer, Contact::find(&part.skin, &offer.faces, tolerance(part, offer))));
        contacts.map(|(offer, contact)| (findings(part, offer, &contact), contact)).unzip()
    };
    let (own, contacts): (Vec<_>, Vec<_>) = parts.par_iter().zip(&offers).map(search).unzip();
    let theirs = trade(bus, Topic::Findings, parts, own.clone()).await;

    let settle = |(part, offers, contacts, own, theirs): (&Part, Vec<_>, Vec<_>, Vec<_>, Vec<_>)| {
        itertools::izip!(&part.brief.neighbours, offers, contacts, own, theirs)
            .map(|(&neighbour, offer, contact, own, theirs)| {
                let tolerance = tolerance(part, &offer);
                Subrelaxer { neighbour, link: Link::Apart, offer, tolerance, contact, own, theirs }.settled(part)
            })
            .collect()
    };
    itertools::izip!(parts, offers, contacts, own, theirs).map(settle).collect()
}

fn tolerance(part: &Part, offer: &Offer) -> f64 {
    part.tolerance.min(offer.tolerance)
}

fn offer(part: &Part, to: &Neighbour) -> Offer {
    let faces = part.skin.near(to.bounds.grown(to.reach)).sorted_unstable().map(|face| part.skin.faces[face].clone());
    Offer { element: part.element(), tolerance: part.tolerance, faces: faces.collect() }
}

fn findings(part: &Part, offer: &Offer, contact: &Contact) -> Findings {
    let twins = contact.twins.iter().map(|&(face, theirs)| (face, theirs, part.skin.faces[face].map.measure()));
    let touches = contact.touches.iter().map(|touch| (touch.face, touch.their_face, touch.fragment.measure()));
    let covered = twins.chain(touches).collect_vec();
    let (conductivity, measure) = (part.conductivity(), covered.iter().map(|cover| cover.2).sum::<f64>());
    let (mut stiffness, mut face_measure) = (0.0, 0.0);
    for on_face in covered.chunk_by(|a, b| a.0 == b.0) {
        let (face, weight) = (on_face[0].0, on_face.iter().map(|cover| cover.2).sum::<f64>() / measure);
        let facet = part.mesh.skin[face];
        stiffness +=
            weight * facet_stiffness(&part.mesh, facet.cell as usize, facet.side.into(), part.element(), &conductivity);
        face_measure += weight * part.skin.faces[face].map.measure();
    }
    Findings {
        measure,
        matches: contact.touches.is_empty(),
        stiffness,
        face_measure,
        widest_gap: contact.touches.iter().map(|touch| touch.widest_gap()).fold(0.0, f64::max),
        wanted: covered.iter().flat_map(|cover| offer.faces[cover.1].nodes.clone()).sorted_unstable().dedup().collect(),
    }
}

impl Subrelaxer {
    /// Both twins know the same facts, and so come to the same decision.
    fn settled(mut self, part: &Part) -> Self {
        let (own, theirs) = (&self.own, &self.theirs);
        self.link = if own.wanted.is_empty() || theirs.wanted.is_empty() {
            Link::Apart
        } else if own.matches && theirs.matches && part.element() == self.offer.element {
            Link::Joined
        } else {
            // The softer side gives the flux: it needs the smaller penalty, and does not lock the other.
            let is_tied = (own.stiffness - theirs.stiffness).abs() <= 1e-9 * (own.stiffness + theirs.stiffness);
            let is_decided = !is_tied && own.stiffness.is_finite() && theirs.stiffness.is_finite();
            let is_softer =
                if is_decided { own.stiffness < theirs.stiffness } else { part.index() < self.neighbour.subdomain };
            if is_softer { Link::Couples } else { Link::Lends }
        };
        match self.link {
            Link::Apart => self.contact = Contact::default(),
            Link::Joined => {}
            Link::Couples | Link::Lends => self.contact.clip_twins(&part.skin),
        }
        self
    }

    /// The length of the interface, or the root of its area.
    pub fn size(&self, dim: usize) -> f64 {
        self.own.measure.powf(1.0 / (dim - 1) as f64)
    }
}
