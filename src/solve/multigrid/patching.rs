//! Joins the stiff groups of a block's cells into patches that are cheap to factor.

use itertools::Itertools;

use super::NONE;
use crate::linalg::tiled::Rows;
use crate::mesh::bisect::{Site, bisect};
use crate::mesh::{Bounds, Point, classes, point};

/// A patch is halved while the cube of the unknowns on the cut exceeds its own unknowns this many times. Factoring it
/// then costs no more than about twenty iterations.
const MOST_WORK: usize = 4000;

/// The groups that hang together, by their rows in `groups`.
pub fn connected(groups: &Rows<()>, nodes: usize) -> Vec<Vec<u32>> {
    let links = (0..groups.len()).flat_map(|group| groups.columns(group).windows(2));
    let classes = classes(nodes, links.map(|pair| [pair[0] as usize, pair[1] as usize]));
    let class = |group: &u32| classes[groups.columns(*group as usize)[0] as usize];
    let sorted = (0..groups.len() as u32).sorted_by_cached_key(class).collect_vec();
    sorted.chunk_by(|a, b| class(a) == class(b)).map(<[u32]>::to_vec).collect()
}

/// Makes patches of the inner nodes of one block. Each group lies wholly in one patch, so patches may overlap.
pub struct Patcher<'b> {
    groups: &'b Rows<()>,
    points: &'b [Point],
    /// How many unknowns a node has.
    width: usize,
    /// For each node, the last search that has met it.
    marks: Vec<u32>,
    searches: u32,
    /// The nodes of each patch so far.
    pub patches: Vec<Vec<u32>>,
}

impl<'b> Patcher<'b> {
    pub fn new(groups: &'b Rows<()>, points: &'b [Point], width: usize) -> Self {
        Self { groups, points, width, marks: vec![NONE; points.len()], searches: 0, patches: Vec::new() }
    }

    /// The nodes of some groups, each once.
    pub fn nodes(&mut self, groups: impl Iterator<Item = u32>) -> Vec<u32> {
        self.searches += 1;
        let all = groups.flat_map(|group| self.groups.columns(group as usize)).copied();
        all.filter(|&node| std::mem::replace(&mut self.marks[node as usize], self.searches) != self.searches).collect()
    }

    /// Adds the patches for some connected groups.
    pub fn add(&mut self, groups: &[u32]) {
        let nodes = self.nodes(groups.iter().copied());
        if (self.width * nodes.len()).pow(2) <= MOST_WORK {
            return self.patches.push(nodes);
        }
        let bounds = Bounds::of(nodes.iter().map(|&node| self.points[node as usize]));
        let site = |&group: &u32| {
            let at = point::mean(self.groups.columns(group as usize).iter().map(|&node| self.points[node as usize]));
            Site::new(point::scale(point::sub(at, bounds.low), bounds.diagonal().recip()), group)
        };
        let mut sites = groups.iter().map(site).collect_vec();
        self.divide(&mut sites, nodes);
    }

    fn divide(&mut self, sites: &mut [Site], nodes: Vec<u32>) {
        if sites.len() < 2 {
            return self.patches.push(nodes);
        }
        let middle = bisect(sites, [1.0; 3]);
        let (front, back) = sites.split_at_mut(middle);
        let [first, second] = [&*front, &*back].map(|half| self.nodes(half.iter().map(|site| site.index)));
        let on_cut = self.width * (first.len() + second.len() - nodes.len());
        if on_cut.saturating_pow(3) <= MOST_WORK * self.width * nodes.len() {
            return self.patches.push(nodes);
        }
        self.divide(front, first);
        self.divide(back, second);
    }
}
