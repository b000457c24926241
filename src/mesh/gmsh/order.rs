//! Puts cells that lie together next to each other. Meshers write them in nearly random order, and every later pass
//! over a large mesh would wait for memory at each node.

use super::Block;
use crate::mesh::{Bounds, Point};

/// The bits of each of the two digits of the radix sort.
const DIGIT: usize = 11;

/// The blocks' elements along a Z-order (Morton) curve through their first corners, each as its block and its place
/// there.
pub fn along_curve(blocks: &[&Block], points: &[Point], dim: usize) -> Vec<[u32; 2]> {
    let corners = |step: usize| {
        let firsts = blocks.iter().flat_map(move |block| block.nodes.iter().step_by(step * block.kind.node_count));
        firsts.map(|&node| points[node as usize])
    };
    // A sample's bounds will do, since what lies beyond them counts as on them.
    let (bounds, bits) = (Bounds::of(corners(16)), 2 * DIGIT / dim);
    let spread: Vec<u32> = (0..1 << bits).map(|n| (0..bits).map(|bit| (n >> bit & 1) << (bit * dim)).sum()).collect();
    let scales = bounds.extent().map(|extent| spread.len() as f64 / extent);
    let step = |x: Point, axis: usize| (((x[axis] - bounds.low[axis]) * scales[axis]) as usize).min(spread.len() - 1);
    let mut keys = Vec::with_capacity(blocks.iter().map(|block| block.tags.len()).sum());
    corners(1).for_each(|x| keys.push((0..dim).map(|axis| spread[step(x, axis)] << axis).sum::<u32>()));

    // The cells of each high digit fit in the cache, where the low digit sorts them.
    let (mut sorted, mut next) = (vec![[0; 2]; keys.len()], starts(keys.iter().map(|key| key >> DIGIT)));
    let (mut lows, mut keys) = (vec![0_u16; keys.len()], keys.into_iter());
    for (number, block) in (0..).zip(blocks) {
        for (element, key) in (0..block.tags.len() as u32).zip(&mut keys) {
            let place = &mut next[(key >> DIGIT) as usize];
            (sorted[*place], lows[*place]) = ([number, element], (key % (1 << DIGIT)) as u16);
            *place += 1;
        }
    }
    let (mut first, mut unsorted) = (0, Vec::new());
    for end in next {
        let (cells, lows) = (&mut sorted[first..end], &lows[first..end]);
        if cells.len() > 64 {
            let mut next = starts(lows.iter().map(|&low| low.into()));
            (*cells).clone_into(&mut unsorted);
            for (&cell, &low) in unsorted.iter().zip(lows) {
                cells[next[usize::from(low)]] = cell;
                next[usize::from(low)] += 1;
            }
        }
        first = end;
    }
    sorted
}

/// For each digit, how many of these are lower.
fn starts(digits: impl Iterator<Item = u32>) -> Vec<usize> {
    let (mut starts, mut total) = (vec![0; 1 << DIGIT], 0);
    digits.for_each(|digit| starts[digit as usize] += 1);
    starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    starts
}
