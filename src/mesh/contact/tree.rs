//! A bounding volume hierarchy, which finds the boxes that meet a given one. It is built and searched several times
//! faster than an R-tree.

use crate::mesh::bisect::{Site, bisect};
use crate::mesh::{Bounds, Point, point};

/// The most boxes that a leaf holds.
const LEAF: usize = 6;
/// No tree is deeper, since each fork leaves either side a fair share of its boxes.
const MAX_DEPTH: usize = 256;

struct Branch {
    bounds: Bounds,
    /// The first branch that is not below this one.
    next: u32,
    /// The boxes of a leaf; none for a fork.
    boxes: [u32; 2],
}

pub struct Tree {
    /// The branches in preorder: each comes before those below it.
    branches: Vec<Branch>,
    /// The boxes, leaf after leaf, each with its index.
    boxes: Vec<(Bounds, usize)>,
}

impl Tree {
    pub fn new(boxes: &[Bounds]) -> Self {
        let whole = boxes.iter().copied().fold(Bounds::EMPTY, Bounds::union);
        let scale = 1.0 / whole.diagonal();
        let site = |(bounds, index): (&Bounds, u32)| {
            Site::new(point::scale(point::sub(bounds.centre(), whole.low), scale), index)
        };
        let mut sites: Vec<Site> = boxes.iter().zip(0..).map(site).collect();
        let mut tree = Self { branches: Vec::with_capacity(boxes.len() / 2), boxes: Vec::with_capacity(boxes.len()) };
        tree.grow(&mut sites, boxes);
        tree
    }

    fn grow(&mut self, sites: &mut [Site], boxes: &[Bounds]) -> Bounds {
        let (index, first) = (self.branches.len(), self.boxes.len());
        self.branches.push(Branch { bounds: Bounds::EMPTY, next: 0, boxes: [0; 2] });
        let (bounds, own) = if sites.len() > LEAF {
            let middle = bisect(sites, [1.0; 3]);
            let (front, back) = sites.split_at_mut(middle);
            (self.grow(front, boxes).union(self.grow(back, boxes)), 0)
        } else {
            self.boxes.extend(sites.iter().map(|site| (boxes[site.index as usize], site.index as usize)));
            (self.boxes[first..].iter().fold(Bounds::EMPTY, |all, one| all.union(one.0)), sites.len())
        };
        let boxes = [first, first + own].map(|end| end as u32);
        self.branches[index] = Branch { bounds, next: self.branches.len() as u32, boxes };
        bounds
    }

    pub fn bounds(&self) -> Bounds {
        self.branches[0].bounds
    }

    /// For each branch, the bounds of its boxes' `vectors`.
    fn spans(&self, vectors: &[Point]) -> Vec<Bounds> {
        let mut spans = vec![Bounds::EMPTY; self.branches.len()];
        for index in (0..spans.len()).rev() {
            spans[index] = match self.children(index) {
                Some([one, other]) => spans[one].union(spans[other]),
                None => Bounds::of(self.leaf(index).iter().map(|one| vectors[one.1])),
            };
        }
        spans
    }

    fn children(&self, branch: usize) -> Option<[usize; 2]> {
        (self.branches[branch].next as usize > branch + 1)
            .then(|| [branch + 1, self.branches[branch + 1].next as usize])
    }

    #[inline]
    fn leaf(&self, branch: usize) -> &[(Bounds, usize)] {
        let [first, end] = self.branches[branch].boxes;
        &self.boxes[first as usize..end as usize]
    }

    /// Visits each pair of boxes that lie within `reach` of each other, and whose vectors' dot product is below
    /// `limit`.
    pub fn opposed_pairs(&self, reach: f64, vectors: &[Point], limit: f64, mut visit: impl FnMut(usize, usize)) {
        let (spans, mut waiting) = (self.spans(vectors), vec![[0, 0]]);
        while let Some([a, b]) = waiting.pop() {
            let [one, other] = [a, b].map(|index| &self.branches[index]);
            if !one.bounds.grown(reach).meets(other.bounds) || least_product(spans[a], spans[b]) >= limit {
                continue;
            }
            match (self.children(a), self.children(b)) {
                (Some([left, right]), _) if a == b => waiting.extend([[left, left], [left, right], [right, right]]),
                (Some(parts), _) if one.next as usize - a >= other.next as usize - b => {
                    waiting.extend(parts.map(|a| [a, b]))
                }
                (_, Some(parts)) => waiting.extend(parts.map(|b| [a, b])),
                _ => {
                    for (&(bounds, i), &(its_bounds, j)) in itertools::iproduct!(self.leaf(a), self.leaf(b)) {
                        if (a != b || i < j)
                            && point::dot(vectors[i], vectors[j]) < limit
                            && bounds.grown(reach).meets(its_bounds)
                        {
                            visit(i, j);
                        }
                    }
                }
            }
        }
    }

    /// The first thing that a ray meets, with its distance. `entry` gives a distance before which the ray stays outside
    /// some bounds, and `hit` gives that to the thing in a box. Both give infinity for a miss.
    #[inline(always)]
    pub fn first_hit(&self, entry: impl Fn(&Bounds) -> f64, hit: impl Fn(usize) -> f64) -> Option<(usize, f64)> {
        let (mut best, mut waiting) = ((0, f64::INFINITY), arrayvec::ArrayVec::<(usize, f64), MAX_DEPTH>::new());
        waiting.push((0, 0.0));
        while let Some((branch, distance)) = waiting.pop() {
            if distance >= best.1 {
                continue;
            }
            let Some(children) = self.children(branch) else {
                for (bounds, index) in self.leaf(branch) {
                    let distance = if entry(bounds) < best.1 { hit(*index) } else { f64::INFINITY };
                    best = if distance < best.1 { (*index, distance) } else { best };
                }
                continue;
            };
            let [one, other] = children.map(|child| (child, entry(&self.branches[child].bounds)));
            let ordered = if one.1 < other.1 { [other, one] } else { [one, other] };
            ordered.into_iter().filter(|child| child.1 < best.1).for_each(|child| waiting.push(child));
        }
        Some(best).filter(|best| best.1.is_finite())
    }

    /// The indices of the boxes that meet these bounds.
    #[inline]
    pub fn meeting(&self, bounds: Bounds) -> impl Iterator<Item = usize> {
        let (mut index, mut boxes) = (0, self.boxes[..0].iter());
        std::iter::from_fn(move || {
            loop {
                if let Some(found) = boxes.find(|one| one.0.meets(bounds)) {
                    return Some(found.1);
                }
                let branch = self.branches.get(index)?;
                if branch.bounds.meets(bounds) {
                    (index, boxes) = (index + 1, self.leaf(index).iter());
                } else {
                    index = branch.next as usize;
                }
            }
        })
    }
}

/// The least dot product of two vectors within these bounds.
fn least_product(a: Bounds, b: Bounds) -> f64 {
    let least = |i: usize| {
        (a.low[i] * b.low[i]).min(a.low[i] * b.high[i]).min((a.high[i] * b.low[i]).min(a.high[i] * b.high[i]))
    };
    least(0) + least(1) + least(2)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn it_finds_what_testing_every_box_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any_box = || Bounds::of([[random.f64(), random.f64(), random.f64()]]).grown(0.2 * random.f64().powi(3));
        let mut boxes = (0..500).map(|_| any_box()).collect_vec();
        boxes.extend([boxes[0]; 20]);
        let (tree, mut hits) = (Tree::new(&boxes), 0);
        for bounds in (0..200).map(|_| any_box()).chain([boxes[0]]) {
            let expected = boxes.iter().positions(|one| one.meets(bounds)).collect_vec();
            assert_eq!(tree.meeting(bounds).sorted().collect_vec(), expected);
            hits += expected.len();
        }
        assert!(hits > 500);

        let vectors = boxes.iter().map(|one| point::sub(one.low, [0.5; 3])).collect_vec();
        let is_pair =
            |&[i, j]: &[usize; 2]| boxes[i].grown(0.1).meets(boxes[j]) && point::dot(vectors[i], vectors[j]) < 0.1;
        let (expected, mut found) = ((0..boxes.len()).array_combinations().filter(is_pair).collect_vec(), Vec::new());
        tree.opposed_pairs(0.1, &vectors, 0.1, |i, j| found.push([i.min(j), i.max(j)]));
        assert!(expected.len() > 100 && found.into_iter().sorted().eq(expected));
    }
}
