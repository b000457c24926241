//! One side of a possible interface.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::covers::{Cover, sort_into_interfaces};
use super::trade::trade;
use crate::agent::messages::Neighbour;
use crate::agent::on_threads;
use crate::agent::part::Part;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::mesh::contact::{Contact, Face, Reach};
use crate::mesh::{Bounds, Order};
use crate::model::{InterfaceId, InterfaceLaw, Joint, Model};
use crate::physics::conductivity::along;
use crate::physics::facet_ratio;
use crate::protocol::{Field, Topic};
use crate::threads;

/// A solve takes more rounds if an outside part gives the flux, so that part does so beside a built-in one only if it
/// is this many times softer.
const RELUCTANCE: f64 = 30.0;

/// A side with edges this many times longer would tie each of its cells to a dense crowd of the other's nodes. The
/// number is not round, so that round-off does not decide for meshes in a round ratio.
const FAR_COARSER: f64 = 17.3;

/// The faces of one side that lie near the other.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The order of the faces' nodes. `elements` has the order of each field's unknowns.
    pub element: Order,
    pub elements: Vec<Order>,
    pub tolerance: f64,
    pub faces: Vec<Face>,
    /// The `drawn` of the whole skin: refinement added the points from this number on.
    pub drawn: u32,
    bounds: Bounds,
    /// The least thickness of the side and its neighbours.
    thinnest: f64,
}

/// What one side sees of the contact.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// The measure of the contact, on the chords.
    pub measure: f64,
    /// Where a gap is bridged, the true area of each interface on this side.
    pub areas: BTreeMap<InterfaceId, f64>,
    /// Whether every face that touches has a twin.
    matches: bool,
    /// For each field, how stiffly the cells resist a flux through their faces, in the mean.
    pub stiffness: Vec<f64>,
    /// The mean measure of the faces that touch.
    pub face_measure: f64,
    /// How far the two facetings differ.
    pub misfit: f64,
    /// The other side's nodes on the faces that it touches, in rising order.
    pub wanted: Vec<u32>,
}

impl Findings {
    fn new(part: &Part, neighbour: usize, offer: &Offer, contact: &Contact, covers: &[Cover]) -> Self {
        let mut findings = Self {
            matches: contact.touches.is_empty(),
            misfit: contact.misfit,
            stiffness: vec![0.0; part.model.fields.len()],
            wanted: covers
                .iter()
                .map(|cover| cover.their_face)
                .sorted_unstable()
                .dedup()
                .flat_map(|face| offer.faces[face].nodes.iter().copied())
                .sorted_unstable()
                .dedup()
                .collect(),
            ..Self::default()
        };
        let elements = part.subdomain.fields().map(|field| (field, part.element_of(field).order())).collect_vec();
        for on_face in covers.chunk_by(|a, b| a.face == b.face) {
            let (facet, map) = (part.mesh.skin[on_face[0].face], &part.skin.faces[on_face[0].face].map);
            let measure = |cover: &Cover| cover.measure(contact, map);
            let (weight, normal) = (on_face.iter().map(measure).sum::<f64>(), map.normal());
            let cell = part.mesh.cell_map(facet.cell as usize);
            for &(field, element) in &elements {
                let ratio = facet_ratio(&cell, map, element);
                let partition = partition_ratio(part, neighbour, field, &on_face[0]);
                findings.stiffness[field.index()] +=
                    weight * ratio * partition * along(&part.stiffness(field, facet.cell as usize), normal);
            }
            findings.face_measure += weight * map.measure();
            findings.measure += weight;
        }
        for cover in covers.iter().take_while(|_| part.model.bridged_gap(part.index(), neighbour) > 0.0) {
            *findings.areas.entry(cover.id).or_default() += cover.area(part, contact);
        }
        let mean = |sum: f64| sum / findings.measure;
        Self {
            stiffness: findings.stiffness.iter().copied().map(mean).collect(),
            face_measure: mean(findings.face_measure),
            ..findings
        }
    }

    /// Where one of the other side's nodes stands in `wanted`.
    pub fn place_of(&self, node: u32) -> usize {
        self.wanted.binary_search(&node).expect("the nodes of every touched face are wanted")
    }
}

/// The `ratio` of a jump law on its side `a`, or else one. Side `a` moves that many times as far as side `b`, and so
/// seems that many times stiffer.
fn partition_ratio(part: &Part, neighbour: usize, field: Field, cover: &Cover) -> f64 {
    match part.model.transmission(cover.id, field).map(|it| &it.law) {
        Some(InterfaceLaw::Jump(law)) if part.model.is_first_side(cover.id, part.index(), neighbour) => {
            let point = part.point(field, part.mesh.skin[cover.face].cell as usize);
            let ratio = point.evaluator.between(point.x, [point.u; 2]).unchecked(&law.ratio.value).value;
            if ratio > 0.0 && ratio.is_finite() { ratio } else { 1.0 }
        }
        _ => 1.0,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Apart,
    /// The two sides share their nodes.
    Joined,
    /// This side assembles Nitsche's terms.
    Couples,
    /// The other side assembles Nitsche's terms, with this side's nodes as its ghosts.
    Lends,
}

pub struct Subrelaxer {
    pub neighbour: Neighbour,
    /// How the two sides are tied, by field.
    pub links: Vec<Link>,
    pub offer: Offer,
    pub reach: Reach,
    pub contact: Contact,
    pub covers: Vec<Cover>,
    pub own: Findings,
    pub theirs: Findings,
}

/// For each part, one subrelaxer for each of its neighbours.
pub async fn negotiate(bus: &Bus<'_>, parts: &[Part<'_>]) -> Result<Vec<Vec<Subrelaxer>>, Agreed> {
    let offers =
        threads::map(parts.iter(), |part| part.brief.neighbours.iter().map(|twin| offer(part, twin)).collect())
            .collect();
    let offers = trade(bus, Topic::Faces, parts, offers).await;
    let search = |(part, offers): (&Part, Vec<Offer>)| {
        on_threads(part.brief.neighbours.iter().zip(offers), |(&twin, offer)| Subrelaxer::new(part, twin, offer))
    };
    let mut subrelaxers = bus.agree(on_threads(parts.iter().zip(offers), search)).await?;
    compare(bus, parts, &mut subrelaxers).await;
    Ok(subrelaxers)
}

/// Decides the links again, once probing has shown how stiff the outside parts are.
pub async fn reconsider(bus: &Bus<'_>, parts: &[Part<'_>], subrelaxers: &mut [Vec<Subrelaxer>]) {
    for (part, subrelaxers) in parts.iter().zip(&mut *subrelaxers) {
        for Subrelaxer { own, .. } in subrelaxers {
            for (field, surrogate) in &part.surrogates {
                let stiffness = &mut own.stiffness[field.index()];
                *stiffness = stiffness.abs() * surrogate.factor * RELUCTANCE;
            }
        }
    }
    compare(bus, parts, subrelaxers).await;
}

async fn compare(bus: &Bus<'_>, parts: &[Part<'_>], subrelaxers: &mut [Vec<Subrelaxer>]) {
    let own =
        subrelaxers.iter().map(|of_part| of_part.iter().map(|subrelaxer| subrelaxer.own.clone()).collect()).collect();
    for (part, subrelaxers, theirs) in izip!(parts, subrelaxers, trade(bus, Topic::Findings, parts, own).await) {
        subrelaxers.iter_mut().zip(theirs).for_each(|(subrelaxer, theirs)| subrelaxer.settle(part, theirs));
    }
}

fn offer(part: &Part, to: &Neighbour) -> Offer {
    let faces = part.skin.near(to.bounds.grown(to.reach)).sorted_unstable().map(|face| part.skin.faces[face].clone());
    let (drawn, bounds, thinnest) = (part.skin.drawn, part.skin.bounds, part.brief.thinnest);
    let elements = all_fields(part.model).map(|field| part.element_of(field).order()).collect();
    Offer {
        element: part.element(),
        elements,
        tolerance: part.tolerance,
        faces: faces.collect(),
        drawn,
        bounds,
        thinnest,
    }
}

/// The distances within which faces count as touching, the same for both twins. A `gap` of zero says that the
/// coordinates are exact.
fn reach(part: &Part, neighbour: usize, offer: &Offer) -> Reach {
    let mut reach = Reach::exact(part.tolerance.min(offer.tolerance));
    (reach.bridged, reach.is_first) = (part.model.bridged_gap(part.index(), neighbour), part.index() < neighbour);
    let mut declared = part.model.interfaces_between(part.index(), neighbour);
    reach.may_close = declared.any(|(_, it)| it.mechanical == Joint::Contact && it.gap.is_some_and(|gap| gap > 0.0));
    let mut declared = part.model.interfaces_between(part.index(), neighbour);
    if declared.any(|(_, interface)| interface.gap == Some(0.0)) {
        return reach;
    }
    reach.rounded([part.skin.bounds, offer.bounds], part.brief.thinnest.min(offer.thinnest))
}

fn all_fields(model: &Model) -> impl Iterator<Item = Field> + use<> {
    (0..model.fields.len() as u16).map(Field)
}

impl Subrelaxer {
    fn new(part: &Part, neighbour: Neighbour, offer: Offer) -> Result<Self> {
        let reach = reach(part, neighbour.subdomain, &offer);
        let mut contact = Contact::find(&part.skin, (&offer.faces, offer.drawn), &reach);
        let covers = sort_into_interfaces(part, neighbour.subdomain, &offer.faces, &mut contact)?;
        let own = Findings::new(part, neighbour.subdomain, &offer, &contact, &covers);
        Ok(Self {
            neighbour,
            links: vec![Link::Apart; part.model.fields.len()],
            offer,
            reach,
            contact,
            covers,
            own,
            theirs: Findings::default(),
        })
    }

    /// Decides the link of each field. Both twins know the same facts, and so come to the same decision.
    fn settle(&mut self, part: &Part, theirs: Findings) {
        self.theirs = theirs;
        if self.own.wanted.is_empty() || self.theirs.wanted.is_empty() {
            let singles = (0..self.offer.faces.len()).collect();
            let clearance = self.contact.clearance;
            (self.contact, self.covers) = (Contact { singles, clearance, ..Contact::default() }, Vec::new());
        } else {
            self.links = all_fields(part.model).map(|field| self.link(part, field)).collect();
        }
    }

    fn link(&self, part: &Part, field: Field) -> Link {
        let (model, other) = (part.model, &part.model.subdomains[self.neighbour.subdomain]);
        let declared = || model.interfaces_between(part.index(), self.neighbour.subdomain);
        let couples_if = |is_chosen: bool| if is_chosen { Link::Couples } else { Link::Lends };
        if !part.subdomain.ties(field) || !other.ties(field) {
            return Link::Apart;
        }
        let main = part.subdomain.fluid.as_ref().map(|fluid| fluid.fields.main());
        if model.is_flow(field) && Some(field) != main {
            return Link::Apart;
        }
        // What a fluid carries is conserved only if the side that couples the flow couples it too.
        let of_flow =
            main.filter(|_| part.subdomain.carries(field) && other.carries(field)).map(|it| self.link(part, it));
        if let Some(link @ (Link::Couples | Link::Lends)) = of_flow {
            return link;
        }
        if field == Field::U && part.subdomain.has_substeps() != other.has_substeps() && model.has_subcycling() {
            return couples_if(part.subdomain.has_substeps());
        }
        // The side that has the contact's pressure assembles the laws that read it.
        let is_elastic = part.subdomain.elasticity.is_some() && other.elasticity.is_some();
        if field.is_scalar() && is_elastic && declared().any(|(_, interface)| interface.reads_contact_pressure()) {
            return self.link(part, Field::DISPLACEMENT);
        }
        let is_alike = self.matches() && part.element_of(field).order() == self.offer.elements[field.index()];
        if is_alike && declared().all(|(_, interface)| interface.is_continuous(field)) {
            return Link::Joined;
        }
        let [is_outside, faces_outside] = [part.subdomain, other].map(|side| side.exchanges(field));
        if !field.is_scalar() && is_outside != faces_outside && declared().any(|it| it.1.needs_built_in_solid()) {
            return couples_if(faces_outside);
        }
        // The softer side gives the flux: it needs the smaller penalty, and does not lock the other.
        let [mut own, theirs] = [&self.own, &self.theirs].map(|side| side.stiffness[field.index()]);
        // Far shorter edges follow the long ones, up to a misfit whose energy falls with the cube of their length.
        let ratio = self.own.face_measure / self.theirs.face_measure;
        let is_resolved = [&self.own, &self.theirs].iter().all(|side| side.measure > 1.5 * side.face_measure);
        let is_built_in = part.subdomain.solver.is_none() && other.solver.is_none();
        if part.mesh.dim == 2 && is_resolved && is_built_in && ratio.max(1.0 / ratio) > FAR_COARSER {
            own *= ratio.powi(3);
        }
        let is_decided = (own - theirs).abs() > 1e-9 * (own.abs() + theirs.abs());
        couples_if(if is_decided { own < theirs } else { part.index() < self.neighbour.subdomain })
    }

    /// Whether the two meshes have the same faces wherever they touch.
    pub fn matches(&self) -> bool {
        self.own.matches && self.theirs.matches
    }

    /// The neighbour's faces that have no twin.
    pub fn singles(&self) -> impl Iterator<Item = &Face> {
        self.contact.singles.iter().map(|&face| &self.offer.faces[face])
    }

    /// The length of the interface, or the root of its area.
    pub fn size(&self, dim: usize) -> f64 {
        self.own.measure.powf(1.0 / (dim - 1) as f64)
    }
}
