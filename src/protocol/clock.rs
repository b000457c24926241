//! Vector clocks, which say what each rank may know of the others.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A count for every rank, stored as the ranks at which the count changes. The clock of ranks that never tick is
/// empty, and that of thousands which tick in step has two entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Clock(Vec<(usize, u64)>);

impl Clock {
    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, rank: usize) -> u64 {
        self.0[..self.0.partition_point(|step| step.0 <= rank)].last().map_or(0, |step| step.1)
    }

    pub fn tick(&mut self, rank: usize) {
        self.merge(&Self(vec![(rank, self.of(rank) + 1), (rank + 1, 0)]));
    }

    pub fn merge(&mut self, other: &Self) {
        *self = self.zip(other, u64::max);
    }

    /// The counts that are ahead of those in `known`, and zero for the others.
    pub fn news(&self, known: &Self) -> Self {
        self.zip(known, |count, known| if count > known { count } else { 0 })
    }

    /// The ranks that have ticked, in runs of equal counts.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.0.array_windows().filter(|[step, _]| step.1 > 0).map(|[step, next]| (step.0..next.0, step.1))
    }

    /// Writes the clock for people to read: `{"0-3": 7, "5": 1}`.
    pub fn by_rank<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.runs().map(|(ranks, count)| match ranks.len() {
            1 => (ranks.start.to_string(), count),
            _ => (format!("{}-{}", ranks.start, ranks.end - 1), count),
        }))
    }

    /// The inverse of `by_rank`.
    pub fn from_ranks<'d, D: Deserializer<'d>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut clock, number) =
            (Self::default(), |text: &str| text.parse::<usize>().map_err(serde::de::Error::custom));
        for (ranks, count) in BTreeMap::<String, u64>::deserialize(deserializer)? {
            let (first, last) = ranks.split_once('-').unwrap_or((&ranks, &ranks));
            clock.merge(&Self(vec![(number(first)?, count), (number(last)? + 1, 0)]));
        }
        Ok(clock)
    }

    fn zip(&self, other: &Self, pick: impl Fn(u64, u64) -> u64) -> Self {
        let (mut steps, mut left, mut right, mut last) = (Vec::new(), 0, 0, 0);
        for change in self.0.iter().merge_join_by(&other.0, |a, b| a.0.cmp(&b.0)) {
            let rank;
            (rank, left, right) = match change {
                EitherOrBoth::Left(a) => (a.0, a.1, right),
                EitherOrBoth::Right(b) => (b.0, left, b.1),
                EitherOrBoth::Both(a, b) => (a.0, a.1, b.1),
            };
            if pick(left, right) != last {
                last = pick(left, right);
                steps.push((rank, last));
            }
        }
        Self(steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_behave_as_plain_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut clocks, mut plain) = (vec![Clock::default(); 6], [[0; 6]; 6]);
        for _ in 0..500 {
            let (from, to) = (random.usize(..6), random.usize(..6));
            clocks[from].tick(from);
            plain[from][from] += 1;
            let news = clocks[from].news(&clocks[to]);
            let ahead = (0..6).filter(|&rank| plain[from][rank] > plain[to][rank]);
            assert!(news.runs().flat_map(|(ranks, _)| ranks).eq(ahead));
            clocks[to].merge(&news);
            plain[to] = std::array::from_fn(|rank| plain[to][rank].max(plain[from][rank]));
            assert_eq!(std::array::from_fn(|rank| clocks[to].of(rank)), plain[to]);
        }
    }

    #[test]
    fn ranks_that_tick_in_step_share_an_entry() {
        let mut clock = Clock::default();
        (0..4096).for_each(|rank| clock.tick(rank));
        assert_eq!(clock.runs().collect_vec(), [(0..4096, 1)]);
    }
}
