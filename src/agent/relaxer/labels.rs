//! Gives the nodes that matching interfaces join one name and the same holds, however many subdomains meet in them.

use itertools::izip;
use rustc_hash::FxHashMap;

use super::subrelaxer::{Link, Subrelaxer};
use super::trade::trade;
use crate::agent::solver::Part;
use crate::bus::Bus;
use crate::mesh::contact::Face;
use crate::mesh::{Mesh, Point, point, quadrature};
use crate::protocol::{Field, Hold, Label, Tag, Topic};

/// The tags of one subdomain's nodes on interfaces and held boundaries, for one field.
pub struct Marks {
    subdomain: u32,
    home: u32,
    nodes: FxHashMap<u32, Tag>,
}

/// Whether that was news.
fn hold(tag: &mut Tag, hold: Hold) -> bool {
    tag.holds.binary_search(&hold).map_err(|place| tag.holds.insert(place, hold)).is_err()
}

fn learn(tag: &mut Tag, other: &Tag) -> bool {
    let is_renamed = other.label < tag.label;
    if is_renamed {
        (tag.label, tag.at) = (other.label, other.at);
    }
    other.holds.iter().fold(is_renamed, |news, &other| hold(tag, other) | news)
}

impl Marks {
    pub fn new(subdomain: usize, home: usize) -> Self {
        Self { subdomain: subdomain as u32, home: home as u32, nodes: FxHashMap::default() }
    }

    fn unmarked(&self, mesh: &Mesh, node: u32) -> Tag {
        let label = Label { subdomain: self.subdomain, node, home: self.home };
        Tag { label, at: mesh.point(node), holds: Vec::new(), outward: [0.0; 3], is_joined: false }
    }

    fn mark(&mut self, mesh: &Mesh, node: u32) -> &mut Tag {
        let fresh = self.unmarked(mesh, node);
        self.nodes.entry(node).or_insert(fresh)
    }

    pub fn hold(&mut self, mesh: &Mesh, node: u32, how: Hold, outward: Point) {
        let tag = self.mark(mesh, node);
        tag.outward = point::add(tag.outward, outward);
        hold(tag, how);
    }

    pub fn marked(&self) -> impl Iterator<Item = u32> {
        self.nodes.keys().copied()
    }

    pub fn tag(&self, mesh: &Mesh, node: u32) -> Tag {
        self.nodes.get(&node).cloned().unwrap_or_else(|| self.unmarked(mesh, node))
    }
}

/// Passes names and holds across the interfaces until nothing changes. Returns, for each subrelaxer, the tags of the
/// nodes that it wanted.
pub async fn settle_labels(
    bus: &Bus<'_>,
    field: Field,
    parts: &[Part<'_>],
    subrelaxers: &[Vec<Subrelaxer>],
    marks: &mut [&mut Marks],
) -> Vec<Vec<Vec<Tag>>> {
    let joined_by = |part: &Part, subrelaxer: &Subrelaxer| match subrelaxer.links[field as usize] {
        Link::Joined => joined_nodes(part, subrelaxer),
        _ => Vec::new(),
    };
    let joined: Vec<Vec<_>> = (parts.iter().zip(subrelaxers))
        .map(|(part, subrelaxers)| subrelaxers.iter().map(|subrelaxer| joined_by(part, subrelaxer)).collect())
        .collect();
    for (part, marks, joined) in izip!(parts, &mut *marks, &joined) {
        joined.iter().flatten().for_each(|&(node, _)| marks.mark(&part.mesh, node).is_joined = true);
    }
    loop {
        let serve = |(part, marks, subrelaxers): (&Part, &mut &mut Marks, &Vec<Subrelaxer>)| {
            let serve_one = |subrelaxer: &Subrelaxer| match subrelaxer.links[field as usize] {
                Link::Joined | Link::Lends => {
                    subrelaxer.theirs.wanted.iter().map(|&node| marks.mark(&part.mesh, node).clone()).collect()
                }
                Link::Apart | Link::Couples => Vec::new(),
            };
            subrelaxers.iter().map(serve_one).collect()
        };
        let incoming =
            trade(bus, Topic::Labels, parts, izip!(parts, &mut *marks, subrelaxers).map(serve).collect()).await;
        let mut has_news = false;
        for (part, marks, joined, incoming) in izip!(parts, &mut *marks, &joined, &incoming) {
            for (joined, theirs) in joined.iter().zip(incoming) {
                joined.iter().for_each(|&(node, twin)| has_news |= learn(marks.mark(&part.mesh, node), &theirs[twin]));
            }
        }
        if bus.sum(f64::from(has_news)).await == 0.0 {
            return incoming;
        }
    }
}

/// Each own node on a matching interface, with its twin's place among the wanted nodes.
fn joined_nodes(part: &Part, subrelaxer: &Subrelaxer) -> Vec<(u32, usize)> {
    let position = |face: &Face, i: usize| face.map.position(&quadrature::nodes(face.map.shape)[i]);
    let mut pairs = Vec::new();
    for &(own, theirs) in &subrelaxer.contact.twins {
        let (own, theirs) = (&part.skin.faces[own], &subrelaxer.offer.faces[theirs]);
        for (i, &node) in own.nodes.iter().enumerate() {
            let distance = |j: usize| point::distance(position(own, i), position(theirs, j));
            let twin =
                (0..theirs.nodes.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).expect("a face has nodes");
            pairs.push((node, subrelaxer.own.place_of(theirs.nodes[twin])));
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
