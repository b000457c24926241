//! Lays the subdomains end to end, neighbours together, and gives each rank an equal length of that line.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::mesh::{Bounds, Point};

/// A subdomain's stretch of the line, on which rank `r` has the stretch from `r` to `r + 1`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    start: f64,
    length: f64,
    last_rank: usize,
}

impl Share {
    /// The rank for the work that lies this fraction of the way through the subdomain.
    pub fn rank_at(self, fraction: f64) -> usize {
        ((self.start + fraction * self.length) as usize).min(self.last_rank)
    }
}

/// Each job has a line of its own. `home` gives the ranks of a subdomain's job.
pub fn shares_at_home(centres: &[Point], work: &[f64], home: &dyn Fn(usize) -> Range<usize>) -> Vec<Share> {
    let mut all = vec![Share::default(); work.len()];
    for (ranks, hosted) in (0..work.len()).into_group_map_by(|&subdomain| home(subdomain)) {
        let (centres, work): (Vec<_>, Vec<_>) = hosted.iter().map(|&it| (centres[it], work[it])).unzip();
        for (subdomain, share) in hosted.into_iter().zip(shares(&centres, &work, ranks.len())) {
            all[subdomain] = Share { start: share.start + ranks.start as f64, last_rank: ranks.end - 1, ..share };
        }
    }
    all
}

fn shares(centres: &[Point], work: &[f64], ranks: usize) -> Vec<Share> {
    let mut order: Vec<usize> = (0..work.len()).collect();
    arrange(&mut order, centres);
    let ranks_a_unit = ranks as f64 / work.iter().sum::<f64>();
    let (mut shares, mut start) = (vec![Share::default(); work.len()], 0.0);
    for subdomain in order {
        shares[subdomain] = Share { start, length: work[subdomain] * ranks_a_unit, last_rank: ranks - 1 };
        start += shares[subdomain].length;
    }
    shares
}

/// Halves the subdomains across their longest extent, again and again.
fn arrange(order: &mut [usize], centres: &[Point]) {
    if order.len() > 1 {
        let extent = Bounds::of(order.iter().map(|&subdomain| centres[subdomain])).extent();
        let axis = (0..3).max_by(|&a, &b| extent[a].total_cmp(&extent[b])).expect("there are three axes");
        order.sort_by(|&a, &b| centres[a][axis].total_cmp(&centres[b][axis]));
        let (front, back) = order.split_at_mut(order.len() / 2);
        arrange(front, centres);
        arrange(back, centres);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_subdomains_get_a_rank_each_and_a_large_one_gets_several() {
        let centres = [[2.0, 0.0, 0.0], [0.0; 3], [1.0, 0.0, 0.0]];
        let ranks = |work: &[f64], ranks| -> Vec<_> {
            shares(&centres, work, ranks).iter().map(|share| (share.rank_at(0.01), share.rank_at(0.99))).collect()
        };
        assert_eq!(ranks(&[5.0, 5.0, 5.0], 3), [(2, 2), (0, 0), (1, 1)]);
        assert_eq!(ranks(&[1.0, 1.0, 6.0], 8), [(7, 7), (0, 0), (1, 6)]);
        assert_eq!(ranks(&[1.0, 2.0, 3.0], 1), [(0, 0); 3]);
    }
}
