//! Lays the subdomains end to end, neighbours together, and gives each rank a length of that line in proportion to its
//! strength. The ranks of one node get lengths that adjoin.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::mesh::{Bounds, Point};

/// Strengths that differ by less than this factor are taken to be equal, since a measurement varies as much.
const NOISE: f64 = 1.25;

/// What a rank has to work with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seat {
    /// The rank's compute node, identified by the first rank on it.
    pub node: usize,
    pub threads: usize,
    /// The rank's speed, in any unit that all ranks have in common.
    pub strength: f64,
    /// Whether the node has a core for each thread of each rank. If not, timing a rank tells nothing that lasts.
    pub has_own_cores: bool,
}

impl Default for Seat {
    fn default() -> Self {
        Self { node: 0, threads: 1, strength: 1.0, has_own_cores: false }
    }
}

/// Where each rank's length ends, with that rank. The mean length is one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line(Vec<(f64, usize)>);

impl Line {
    /// `seats` come with their ranks. Memory allows a rank `room` times the mean share.
    pub fn new(seats: impl IntoIterator<Item = (usize, Seat)>, room: f64) -> Self {
        let seats = seats.into_iter().sorted_by_key(|(rank, seat)| (seat.node, *rank)).collect_vec();
        let mean = seats.iter().map(|seat| seat.1.strength).sum::<f64>() / seats.len() as f64;
        let largest = seats.iter().map(|seat| seat.1.strength / mean).fold(1.0, f64::max);
        let trust = if largest > 1.0 + 1e-9 { ((room - 1.0) / (largest - 1.0)).clamp(0.0, 1.0) } else { 0.0 };
        let mut end = 0.0;
        let stretch = |(rank, seat): (usize, Seat)| {
            end += 1.0 + trust * (seat.strength / mean - 1.0);
            (end, rank)
        };
        Self(seats.into_iter().map(stretch).collect())
    }

    fn position(&self, at: f64) -> usize {
        self.0.partition_point(|stretch| stretch.0 <= at).min(self.0.len() - 1)
    }

    /// The share of the line for each amount of work. The amounts come in their order along the line.
    pub fn shares(&self, work: &[f64]) -> Vec<Share> {
        let (scale, mut end) = (self.0.len() as f64 / work.iter().sum::<f64>(), 0.0);
        let share = |work: &f64| {
            let (start, length) = (end, work * scale);
            end += length;
            Share { start, length, line: Self(self.0[self.position(start)..=self.position(end)].to_vec()) }
        };
        work.iter().map(share).collect()
    }
}

/// A subdomain's stretch of the line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    start: f64,
    length: f64,
    line: Line,
}

impl Share {
    /// The rank for the work that lies this fraction of the way through the subdomain.
    pub fn rank_at(&self, fraction: f64) -> usize {
        self.line.0[self.line.position(self.start + fraction * self.length)].1
    }
}

/// Gives the median strength for each thread to all ranks that are near it.
pub fn ignore_noise(seats: &mut [Seat]) {
    let a_thread = |seat: &Seat| seat.strength / seat.threads as f64;
    let median = seats.iter().map(a_thread).sorted_by(f64::total_cmp).nth(seats.len() / 2).expect("there are ranks");
    let near = seats.iter_mut().filter(|seat| (1.0 / NOISE..NOISE).contains(&(a_thread(seat) / median)));
    near.for_each(|seat| seat.strength = median * seat.threads as f64);
}

/// The order of the subdomains along the line.
pub fn arrangement(centres: &[Point]) -> Vec<usize> {
    let mut order = (0..centres.len()).collect_vec();
    arrange(&mut order, centres);
    order
}

/// Recursive coordinate bisection: halves the subdomains across their longest extent, again and again.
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

    fn seats(all: &[(usize, f64)]) -> Vec<Seat> {
        all.iter().map(|&(node, strength)| Seat { node, strength, ..Seat::default() }).collect()
    }

    /// The first and the last rank of each amount of work.
    fn ranks(seats: Vec<Seat>, room: f64, work: &[f64]) -> Vec<(usize, usize)> {
        let shares = Line::new(seats.into_iter().enumerate(), room).shares(work);
        shares.iter().map(|share| (share.rank_at(0.01), share.rank_at(0.99))).collect()
    }

    #[test]
    fn equal_subdomains_get_a_rank_each_and_a_large_one_gets_several() {
        let equal = |count: usize| vec![Seat::default(); count];
        assert_eq!(ranks(equal(3), 9.0, &[5.0, 5.0, 5.0]), [(0, 0), (1, 1), (2, 2)]);
        assert_eq!(ranks(equal(8), 9.0, &[1.0, 6.0, 1.0]), [(0, 0), (1, 6), (7, 7)]);
        assert_eq!(ranks(equal(1), 9.0, &[1.0, 2.0, 3.0]), [(0, 0); 3]);
        assert_eq!(arrangement(&[[2.0, 0.0, 0.0], [0.0; 3], [1.0, 0.0, 0.0]]), [1, 2, 0]);
    }

    #[test]
    fn a_strong_rank_gets_more_unless_memory_is_short() {
        let of_second =
            |room: f64| ranks(seats(&[(0, 1.0), (1, 3.0)]), room, &[1.0; 8]).iter().filter(|it| it.0 == 1).count();
        assert_eq!([9.0, 1.25, 0.9].map(of_second), [6, 5, 4]);
    }

    #[test]
    fn neighbours_stay_on_one_node_when_ranks_are_dealt_round() {
        let dealt = seats(&[(0, 1.0), (1, 1.0), (0, 1.0), (1, 1.0)]);
        assert_eq!(ranks(dealt, 9.0, &[1.0, 1.0]), [(0, 2), (1, 3)]);
    }

    #[test]
    fn only_a_clear_difference_in_strength_counts() {
        let mut measured = seats(&[(0, 1.0), (0, 1.1), (0, 0.5), (0, 0.9)]);
        ignore_noise(&mut measured);
        assert_eq!(measured.iter().map(|seat| seat.strength).collect_vec(), [1.0, 1.0, 0.5, 1.0]);
    }
}
