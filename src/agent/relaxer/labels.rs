//! Gives the nodes that matching interfaces join one label and the same Dirichlet constraints, however many subdomains
//! meet in them.

use arrayvec::ArrayVec;
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};

use super::subrelaxer::{Link, Subrelaxer};
use super::trade::trade;
use crate::agent::part::Part;
use crate::bus::Bus;
use crate::mesh::contact::Face;
use crate::mesh::{MAX_FACET_NODES, Mesh, Order, Point, point, quadrature};
use crate::protocol::{DirichletConstraint, Field, Label, SharedNode, Topic};
use crate::threads;

/// One subdomain's shared nodes for one field: those on interfaces and on Dirichlet boundaries.
pub struct Marks {
    subdomain: u32,
    home: u32,
    nodes: FxHashMap<u32, SharedNode>,
}

/// Adds a constraint to a node, and tells whether it is new.
fn constrain(shared_node: &mut SharedNode, constraint: DirichletConstraint) -> bool {
    shared_node
        .constraints
        .binary_search(&constraint)
        .map_err(|place| shared_node.constraints.insert(place, constraint))
        .is_err()
}

/// Gives a node to a `uniform` boundary, and tells whether that changed it. Of two that meet in a node, the first wins.
fn join_terminal(shared_node: &mut SharedNode, boundary: u32) -> bool {
    let is_news = shared_node.terminal.is_none_or(|known| boundary < known);
    shared_node.terminal = if is_news { Some(boundary) } else { shared_node.terminal };
    is_news
}

fn learn(shared_node: &mut SharedNode, other: &SharedNode) -> bool {
    let is_renamed = other.label < shared_node.label;
    if is_renamed {
        (shared_node.label, shared_node.at) = (other.label, other.at);
    }
    let is_new_terminal = other.terminal.is_some_and(|terminal| join_terminal(shared_node, terminal));
    other.constraints.iter().fold(is_renamed | is_new_terminal, |news, &other| constrain(shared_node, other) | news)
}

fn unmarked(mesh: &Mesh, label: Label) -> SharedNode {
    SharedNode {
        label,
        at: mesh.point(label.node),
        constraints: Vec::new(),
        outward: [0.0; 3],
        is_joined: false,
        is_on_ridge: false,
        terminal: None,
    }
}

impl Marks {
    pub fn new(subdomain: usize, home: usize) -> Self {
        Self { subdomain: subdomain as u32, home: home as u32, nodes: FxHashMap::default() }
    }

    fn label(&self, node: u32) -> Label {
        Label { subdomain: self.subdomain, node, home: self.home }
    }

    fn mark(&mut self, mesh: &Mesh, node: u32) -> &mut SharedNode {
        let label = self.label(node);
        self.nodes.entry(node).or_insert_with(|| unmarked(mesh, label))
    }

    pub fn constrain(&mut self, mesh: &Mesh, node: u32, how: DirichletConstraint, outward: Point) {
        let shared_node = self.mark(mesh, node);
        shared_node.outward = point::add(shared_node.outward, outward);
        constrain(shared_node, how);
    }

    pub fn constrain_on_ridge(&mut self, mesh: &Mesh, node: u32, how: DirichletConstraint) {
        self.constrain(mesh, node, how, [0.0; 3]);
        self.mark(mesh, node).is_on_ridge = true;
    }

    pub fn join_terminal(&mut self, mesh: &Mesh, node: u32, boundary: u32) {
        join_terminal(self.mark(mesh, node), boundary);
    }

    pub fn marked(&self) -> impl Iterator<Item = u32> {
        self.nodes.keys().copied()
    }

    pub fn shared_node(&self, mesh: &Mesh, node: u32) -> SharedNode {
        self.nodes.get(&node).cloned().unwrap_or_else(|| unmarked(mesh, self.label(node)))
    }
}

/// Passes labels and Dirichlet constraints across the interfaces until nothing changes. Returns, for each subrelaxer,
/// the `SharedNode` of each node that it wanted.
pub async fn settle_labels(
    bus: &Bus<'_>,
    field: Field,
    parts: &[Part<'_>],
    subrelaxers: &[Vec<Subrelaxer>],
    marks: &mut [&mut Marks],
) -> Vec<Vec<Vec<SharedNode>>> {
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
        let incoming: Vec<Vec<Vec<SharedNode>>> = trade(bus, Topic::Labels, parts, outgoing).await;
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
    let positions = |face: &Face| -> ArrayVec<Point, MAX_FACET_NODES> {
        let quads = quadrature::nodes(face.map.shape, element);
        let given = if element == Order::Third { face.map.corners() } else { face.map.points() };
        (0..quads.len()).map(|i| given.get(i).copied().unwrap_or_else(|| face.map.position(&quads[i]))).collect()
    };
    let mut pairs = FxHashSet::default();
    for &(own, theirs) in &subrelaxer.contact.twins {
        let (own, theirs) = (&part.skin.faces[own], &subrelaxer.offer.faces[theirs]);
        let across = positions(theirs);
        for (&node, x) in own.nodes.iter().zip(positions(own)) {
            // Squared distances are not negative, so they sort as their bits do.
            let distances = across.iter().map(|&y| point::dot(point::sub(x, y), point::sub(x, y)).to_bits());
            pairs.insert((node, theirs.nodes[distances.position_min().expect("a face has nodes")]));
        }
    }
    pairs.into_iter().sorted_unstable().map(|(node, twin)| (node, subrelaxer.own.place_of(twin))).collect()
}
