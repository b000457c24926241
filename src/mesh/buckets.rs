//! Brings together the items that share a node, by a counting sort. This is several times faster than hashing.

#[derive(Debug)]
pub struct Buckets<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default + Ord> Buckets<T> {
    /// Takes pairs of a bucket below `count` and an item, and sorts each bucket.
    pub fn new(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.clone().for_each(|(bucket, _)| starts[bucket as usize] += 1);
        for bucket in 0..count {
            starts[bucket + 1] += starts[bucket];
        }
        let mut items = vec![T::default(); starts[count]];
        pairs.for_each(|(bucket, item)| {
            starts[bucket as usize] -= 1;
            items[starts[bucket as usize]] = item;
        });
        for ends in starts.windows(2) {
            items[ends[0]..ends[1]].sort_unstable();
        }
        Self { starts, items }
    }

    pub fn get(&self, bucket: u32) -> &[T] {
        &self.items[self.starts[bucket as usize]..self.starts[bucket as usize + 1]]
    }

    /// The runs of items that have one bucket and one key. The key must lead the items' order.
    pub fn runs<K: PartialEq>(&self, key: impl Fn(&T) -> K + Copy) -> impl Iterator<Item = &[T]> {
        let buckets = self.starts.windows(2).map(|ends| &self.items[ends[0]..ends[1]]);
        buckets.flat_map(move |bucket| bucket.chunk_by(move |a, b| key(a) == key(b)))
    }
}

/// The lowest of up to `N + 1` nodes, which is their bucket, and the others in order, padded with `u32::MAX`.
#[inline]
pub fn lowest_and_rest<const N: usize>(nodes: impl IntoIterator<Item = u32>) -> (u32, [u32; N]) {
    let (mut lowest, mut rest) = (u32::MAX, [u32::MAX; N]);
    for mut node in nodes {
        (lowest, node) = (lowest.min(node), lowest.max(node));
        for held in &mut rest {
            (*held, node) = (node.min(*held), node.max(*held));
        }
    }
    (lowest, rest)
}
