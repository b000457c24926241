//! Finds out which pieces share which unknowns, without any rank learning it for the whole model.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::protocol::{PieceId, Topic, Unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sharer {
    pub piece: PieceId,
    pub rank: u32,
}

/// Unknowns that the same pieces share: a face, an edge or a corner between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Glob {
    /// The unknowns in rising order, so a node's components are together. The first names the glob.
    pub unknowns: Vec<Unknown>,
    pub sharers: Vec<Sharer>,
}

impl Glob {
    pub fn name(&self) -> Unknown {
        self.unknowns[0]
    }

    /// The range of each node's unknowns.
    pub fn nodes(&self) -> impl Iterator<Item = Range<usize>> {
        self.unknowns.chunk_by(|a, b| a.label == b.label).scan(0, |end, node| {
            *end += node.len();
            Some(*end - node.len()..*end)
        })
    }

    /// Each pair of subdomains that meet in the glob. A subdomain paired with itself stands for a cut inside it.
    pub fn subdomain_pairs(&self) -> impl Iterator<Item = [u32; 2]> + use<> {
        let subdomains = self.sharers.iter().map(|sharer| sharer.piece.subdomain).dedup().collect_vec();
        let inside = (subdomains.len() == 1).then_some([subdomains[0]; 2]);
        subdomains.into_iter().array_combinations().chain(inside)
    }

    /// The sharers' ranks, in rising order.
    pub fn ranks(&self) -> impl Iterator<Item = usize> + use<> {
        self.sharers.iter().map(|sharer| sharer.rank as usize).sorted_unstable().dedup()
    }
}

/// The globs that this rank's pieces take part in, in the order of their names. Each piece tells each unknown's home
/// rank that it has the unknown, and hears back who else does.
pub async fn find_globs(bus: &Bus<'_>, candidates: Vec<(PieceId, Vec<Unknown>)>) -> Vec<Glob> {
    let rank = bus.rank() as u32;
    let claims = candidates.into_iter().flat_map(|(piece, unknowns)| {
        unknowns.into_iter().map(move |unknown| (unknown.label.home as usize, (unknown, Sharer { piece, rank })))
    });
    let mut claims = bus.deliver(Topic::Sharing, claims).await;
    claims.sort_unstable_by_key(|(unknown, sharer)| {
        let name = u64::from(unknown.label.subdomain) << 32 | u64::from(unknown.label.node);
        (name, unknown.component, sharer.piece)
    });

    // Labels of different subdomains may have different homes, so they never make one glob on any number of ranks.
    let globs = claims.chunk_by(|a, b| a.0.label.subdomain == b.0.label.subdomain).flat_map(group);
    let answers = globs.flat_map(|glob| glob.ranks().map(move |rank| (rank, glob.clone())));
    let mut globs = bus.deliver(Topic::Sharing, answers).await;
    globs.sort_unstable_by_key(Glob::name);
    globs
}

/// Makes a glob of the unknowns that have the same sharers. The `claims` must be sorted.
fn group(claims: &[(Unknown, Sharer)]) -> impl Iterator<Item = Glob> + use<> {
    let (mut globs, mut sharers) = (FxHashMap::<Vec<Sharer>, Vec<Unknown>>::default(), Vec::new());
    for holders in claims.chunk_by(|a, b| a.0 == b.0).filter(|holders| holders.len() > 1) {
        sharers.clear();
        sharers.extend(holders.iter().map(|holder| holder.1));
        match globs.get_mut(&sharers) {
            Some(unknowns) => unknowns.push(holders[0].0),
            None => _ = globs.insert(sharers.clone(), vec![holders[0].0]),
        }
    }
    globs.into_iter().map(|(sharers, unknowns)| Glob { unknowns, sharers })
}
