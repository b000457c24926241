//! Gives the nodes that matching interfaces join one name and the same holds, however many subdomains meet in them.

use arrayvec::ArrayVec;
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};

use super::subrelaxer::{Link, Subrelaxer};
use super::trade::trade;
use crate::agent::part::Part;
use crate::bus::Bus;
use crate::mesh::contact::Face;
use crate::mesh::{Mesh, Order, Point, point, quadrature};
use crate::protocol::{Field, Hold, Label, Tag, Topic};
use crate::threads;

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

/// Of two `uniform` boundaries that meet in a node, the first gets it. Tells whether that is news.
fn join_terminal(tag: &mut Tag, boundary: u32) -> bool {
    let is_news = tag.terminal.is_none_or(|known| boundary < known);
    tag.terminal = if is_news { Some(boundary) } else { tag.terminal };
    is_news
}

fn learn(tag: &mut Tag, other: &Tag) -> bool {
    let is_renamed = other.label < tag.label;
    if is_renamed {
        (tag.label, tag.at) = (other.label, other.at);
    }
    let is_new_terminal = other.terminal.is_some_and(|terminal| join_terminal(tag, terminal));
    other.holds.iter().fold(is_renamed | is_new_terminal, |news, &other| hold(tag, other) | news)
}

fn unmarked(mesh: &Mesh, label: Label) -> Tag {
    Tag { label, at: mesh.point(label.node), holds: Vec::new(), outward: [0.0; 3], is_joined: false, terminal: None }
}

impl Marks {
    pub fn new(subdomain: usize, home: usize) -> Self {
        Self { subdomain: subdomain as u32, home: home as u32, nodes: FxHashMap::default() }
    }

    fn label(&self, node: u32) -> Label {
        Label { subdomain: self.subdomain, node, home: self.home }
    }

    fn mark(&mut self, mesh: &Mesh, node: u32) -> &mut Tag {
        let label = self.label(node);
        self.nodes.entry(node).or_insert_with(|| unmarked(mesh, label))
    }

    pub fn hold(&mut self, mesh: &Mesh, node: u32, how: Hold, outward: Point) {
        let tag = self.mark(mesh, node);
        tag.outward = point::add(tag.outward, outward);
        hold(tag, how);
    }

    pub fn join_terminal(&mut self, mesh: &Mesh, node: u32, boundary: u32) {
        join_terminal(self.mark(mesh, node), boundary);
    }

    pub fn marked(&self) -> impl Iterator<Item = u32> {
        self.nodes.keys().copied()
    }

    pub fn tag(&self, mesh: &Mesh, node: u32) -> Tag {
        self.nodes.get(&node).cloned().unwrap_or_else(|| unmarked(mesh, self.label(node)))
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
    let joined_by = |part: &Part, subrelaxer: &Subrelaxer| match subrelaxer.links[field.index()] {
        Link::Joined => joined_nodes(part, part.element_of(field).order(), subrelaxer),
        _ => Vec::new(),
    };
    let join = |(part, marks, subrelaxers): (&Part, &mut &mut Marks, &Vec<Subrelaxer>)| {
        let joined: Vec<_> = threads::map(subrelaxers.iter(), |subrelaxer| joined_by(part, subrelaxer)).collect();
        joined.iter().flatten().for_each(|&(node, _)| marks.mark(&part.mesh, node).is_joined = true);
        joined
    };
    let joined: Vec<_> = threads::map(izip!(parts, &mut *marks, subrelaxers), join).collect();
    loop {
        let serve = |(part, marks, subrelaxers): (&Part, &mut &mut Marks, &Vec<Subrelaxer>)| {
            let serve_one = |subrelaxer: &Subrelaxer| match subrelaxer.links[field.index()] {
                Link::Joined | Link::Lends => {
                    subrelaxer.theirs.wanted.iter().map(|&node| marks.mark(&part.mesh, node).clone()).collect()
                }
                Link::Apart | Link::Couples => Vec::new(),
            };
            subrelaxers.iter().map(serve_one).collect()
        };
        let outgoing = threads::map(izip!(parts, &mut *marks, subrelaxers), serve).collect();
        let incoming: Vec<Vec<Vec<Tag>>> = trade(bus, Topic::Labels, parts, outgoing).await;
        let mut news =
            threads::map(izip!(parts, &mut *marks, &joined, &incoming), |(part, marks, joined, incoming)| {
                let pairs = izip!(joined, incoming)
                    .flat_map(|(joined, theirs)| joined.iter().map(|pair| (pair.0, &theirs[pair.1])));
                pairs.fold(false, |has_news, (node, twin)| has_news | learn(marks.mark(&part.mesh, node), twin))
            });
        let has_news = news.contains(&true);
        if bus.sum(f64::from(has_news)).await == 0.0 {
            return incoming;
        }
    }
}

/// Each own node on a matching interface, with its twin's place among the wanted nodes.
fn joined_nodes(part: &Part, element: Order, subrelaxer: &Subrelaxer) -> Vec<(u32, usize)> {
    let positions = |face: &Face| -> ArrayVec<Point, 9> {
        let (given, stations) = (face.map.points(), quadrature::nodes(face.map.shape));
        (0..face.nodes_of(element).len())
            .map(|i| given.get(i).copied().unwrap_or_else(|| face.map.position(&stations[i])))
            .collect()
    };
    let mut pairs = FxHashSet::default();
    for &(own, theirs) in &subrelaxer.contact.twins {
        let (own, theirs) = (&part.skin.faces[own], &subrelaxer.offer.faces[theirs]);
        let across = positions(theirs);
        for (&node, x) in own.nodes.iter().zip(positions(own)) {
            // Squares order as their bits do.
            let distances = across.iter().map(|&y| point::dot(point::sub(x, y), point::sub(x, y)).to_bits());
            pairs.insert((node, theirs.nodes[distances.position_min().expect("a face has nodes")]));
        }
    }
    pairs.into_iter().sorted_unstable().map(|(node, twin)| (node, subrelaxer.own.place_of(twin))).collect()
}
