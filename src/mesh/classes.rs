//! Union-find.

/// For each of `count` items, the lowest item to which a chain of links joins it.
pub fn classes(count: usize, links: impl Iterator<Item = [usize; 2]>) -> Vec<usize> {
    let mut parents: Vec<usize> = (0..count).collect();
    for link in links {
        let [a, b] = link.map(|mut item| {
            while parents[item] != item {
                parents[item] = parents[parents[item]];
                item = parents[item];
            }
            item
        });
        parents[a.max(b)] = a.min(b);
    }
    for item in 0..count {
        parents[item] = parents[parents[item]];
    }
    parents
}
