//! Gives the nodes that matching interfaces join one name and one fixed value, however many subdomains meet in them.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::subrelaxer::{Link, Subrelaxer};
use super::trade::trade;
use crate::agent::solver::Part;
use crate::bus::Bus;
use crate::mesh::contact::Face;
use crate::mesh::point;
use crate::protocol::{Label, Tag, Topic};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mark {
    label: Label,
    /// The boundaries that hold the node, in rising order, each with its value.
    values: Vec<(usize, f64)>,
    is_joined: bool,
}

impl Mark {
    /// Whether that was news.
    fn hold(&mut self, boundary: usize, value: f64) -> bool {
        match self.values.binary_search_by_key(&boundary, |known| known.0) {
            // The two sides' coordinates may differ by round-off, and so may their values.
            Ok(known) if value < self.values[known].1 => self.values[known].1 = value,
            Ok(_) => return false,
            Err(place) => self.values.insert(place, (boundary, value)),
        }
        true
    }

    fn learn(&mut self, other: &Self) -> bool {
        let is_renamed = other.label < self.label;
        self.label = self.label.min(other.label);
        other.values.iter().fold(is_renamed, |news, &(boundary, value)| self.hold(boundary, value) | news)
    }

    fn tag(&self) -> Tag {
        let sum = self.values.iter().map(|known| known.1).reduce(|a, b| a + b);
        let value = sum.map(|sum| sum / self.values.len() as f64);
        Tag { label: self.label, value, carries_flow: self.is_joined || value.is_some() }
    }
}

/// What is known of one subdomain's nodes on interfaces and held boundaries.
pub struct Marks {
    subdomain: u32,
    home: u32,
    nodes: FxHashMap<u32, Mark>,
}

impl Marks {
    pub fn new(subdomain: usize, home: usize) -> Self {
        Self { subdomain: subdomain as u32, home: home as u32, nodes: FxHashMap::default() }
    }

    fn unmarked(&self, node: u32) -> Mark {
        Mark { label: Label { subdomain: self.subdomain, node, home: self.home }, values: Vec::new(), is_joined: false }
    }

    fn mark(&mut self, node: u32) -> &mut Mark {
        let fresh = self.unmarked(node);
        self.nodes.entry(node).or_insert(fresh)
    }

    pub fn hold(&mut self, node: u32, boundary: usize, value: f64) {
        self.mark(node).hold(boundary, value);
    }

    pub fn marked(&self) -> impl Iterator<Item = u32> {
        self.nodes.keys().copied()
    }

    pub fn tag(&self, node: u32) -> Tag {
        self.nodes.get(&node).map_or_else(|| self.unmarked(node).tag(), Mark::tag)
    }
}

/// Passes names and values across the interfaces until nothing changes. Returns, for each subrelaxer, the tags of the
/// nodes that it wanted.
pub async fn settle_labels(
    bus: &Bus<'_>,
    parts: &[Part<'_>],
    subrelaxers: &[Vec<Subrelaxer>],
    marks: &mut [Marks],
) -> Vec<Vec<Vec<Tag>>> {
    let joined: Vec<Vec<_>> = (parts.iter().zip(subrelaxers))
        .map(|(part, subrelaxers)| subrelaxers.iter().map(|subrelaxer| joined_nodes(part, subrelaxer)).collect())
        .collect();
    for (marks, joined) in marks.iter_mut().zip(&joined) {
        joined.iter().flatten().for_each(|&(node, _)| marks.mark(node).is_joined = true);
    }
    loop {
        let serve = |(marks, subrelaxers): (&mut Marks, &Vec<Subrelaxer>)| {
            let serve_one = |subrelaxer: &Subrelaxer| match subrelaxer.link {
                Link::Joined | Link::Lends => {
                    subrelaxer.theirs.wanted.iter().map(|&node| marks.mark(node).clone()).collect()
                }
                Link::Apart | Link::Couples => Vec::new(),
            };
            subrelaxers.iter().map(serve_one).collect()
        };
        let incoming = trade(bus, Topic::Labels, parts, marks.iter_mut().zip(subrelaxers).map(serve).collect()).await;
        let mut has_news = false;
        for (marks, joined, incoming) in itertools::izip!(&mut *marks, &joined, &incoming) {
            for (joined, theirs) in joined.iter().zip(incoming) {
                joined.iter().for_each(|&(node, twin)| has_news |= marks.mark(node).learn(&theirs[twin]));
            }
        }
        if bus.sum(f64::from(has_news)).await == 0.0 {
            let tags = |marks: &Vec<Mark>| marks.iter().map(Mark::tag).collect();
            return incoming.iter().map(|of_part| of_part.iter().map(tags).collect()).collect();
        }
    }
}

/// Each own node on a matching interface, with its twin's place among the wanted nodes.
fn joined_nodes(part: &Part, subrelaxer: &Subrelaxer) -> Vec<(u32, usize)> {
    let position = |face: &Face, i: usize| face.map.position(&crate::mesh::quadrature::nodes(face.map.shape)[i]);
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
