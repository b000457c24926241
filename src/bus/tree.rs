//! The tree along which reports travel to the root, and answers back.

use std::ops::Range;

use super::ROOT;

/// The most children that a rank has. A message costs its sender much less than its latency, so a wide tree is fastest.
const FAN_OUT: usize = 8;

/// One rank's place in the tree. Each subtree is a range of ranks, headed by the first, so merging keeps the order of
/// the ranks.
pub struct Tree {
    /// The root is its own parent: its solvers report to the executive as all others do.
    pub parent: usize,
    pub subtree: Range<usize>,
    pub children: Vec<Range<usize>>,
}

impl Tree {
    pub fn new(rank: usize, ranks: usize) -> Self {
        let (mut parent, mut subtree) = (ROOT, ROOT..ranks);
        while subtree.start != rank {
            let child = children(&subtree).find(|child| child.contains(&rank)).expect("the children cover the rest");
            (parent, subtree) = (subtree.start, child);
        }
        Self { parent, children: children(&subtree).collect(), subtree }
    }
}

fn children(subtree: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let (first, rest) = (subtree.start + 1, subtree.len() - 1);
    let start = move |child: usize| first + rest * child / FAN_OUT;
    (0..FAN_OUT).map(move |child| start(child)..start(child + 1)).filter(|child| !child.is_empty())
}
