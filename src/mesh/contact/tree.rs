//! Finds the boxes that meet a given one. It is built and searched several times faster than an R-tree.

use crate::mesh::bisect::{Site, bisect};
use crate::mesh::{Bounds, point};

/// The most boxes that a leaf holds.
const LEAF: usize = 6;

struct Branch {
    bounds: Bounds,
    /// The first branch that is not below this one.
    next: u32,
    /// The boxes of a leaf; none for a fork.
    boxes: [u32; 2],
}

pub struct Tree {
    /// Each comes before those below it.
    branches: Vec<Branch>,
    /// Leaf after leaf, each with its index.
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
            let middle = bisect(sites, 0.5, [1.0; 3]);
            let (front, back) = sites.split_at_mut(middle);
            (self.grow(front, boxes).union(self.grow(back, boxes)), 0)
        } else {
            self.boxes.extend(sites.iter().map(|site| (boxes[site.cell as usize], site.cell as usize)));
            (self.boxes[first..].iter().fold(Bounds::EMPTY, |all, one| all.union(one.0)), sites.len())
        };
        let boxes = [first, first + own].map(|end| end as u32);
        self.branches[index] = Branch { bounds, next: self.branches.len() as u32, boxes };
        bounds
    }

    pub fn bounds(&self) -> Bounds {
        self.branches[0].bounds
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
                    (index, boxes) = (index + 1, self.boxes[branch.boxes[0] as usize..branch.boxes[1] as usize].iter());
                } else {
                    index = branch.next as usize;
                }
            }
        })
    }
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
    }
}
