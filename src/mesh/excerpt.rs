//! Some cells of a mesh, numbered on their own.

use std::ops::Range;

use super::{Mesh, classes};

const NOWHERE: u32 = u32::MAX;

pub struct Excerpt {
    /// Runs of the whole mesh's cells, in rising order.
    pub cells: Vec<Range<u32>>,
    /// The number of each point in the whole mesh, in the order in which the cells name them.
    pub points: Vec<u32>,
    /// The cells as a mesh, without points or skin.
    pub mesh: Mesh,
}

/// Makes excerpts of one mesh.
pub struct Copier<'m> {
    whole: &'m Mesh,
    /// For each point of the whole mesh, its number in the present excerpt.
    locals: Vec<u32>,
}

impl<'m> Copier<'m> {
    pub fn new(whole: &'m Mesh) -> Self {
        Self { whole, locals: vec![NOWHERE; whole.points.len()] }
    }

    /// The parts of a set of cells that hang together by their nodes.
    pub fn connected(&mut self, cells: Vec<Range<u32>>) -> Vec<Excerpt> {
        let excerpt = self.excerpt(cells);
        let Some(classes) = classes_of_points(&excerpt) else { return vec![excerpt] };
        let mut sets = vec![Vec::new(); classes.iter().max().map_or(0, |last| last + 1)];
        for (local, cell) in excerpt.cells.into_iter().flatten().enumerate() {
            sets[classes[excerpt.mesh.cell(local)[0] as usize]].push(cell..cell + 1);
        }
        sets.into_iter().filter(|cells| !cells.is_empty()).map(|cells| self.excerpt(cells)).collect()
    }

    fn excerpt(&mut self, cells: Vec<Range<u32>>) -> Excerpt {
        let (whole, mut mesh) = (self.whole, Mesh::new(self.whole.dim, self.whole.order));
        let runs = cells.iter().map(|run| run.start as usize..run.end as usize);
        let slots = |run: &Range<usize>| whole.starts[run.start] as usize..whole.starts[run.end] as usize;
        let count = runs.clone().map(|run| run.len()).sum();
        mesh.shapes.reserve_exact(count);
        mesh.starts.reserve_exact(count);
        mesh.nodes.reserve_exact(runs.clone().map(|run| slots(&run).len()).sum());
        for run in runs {
            let skipped = whole.starts[run.start] - mesh.nodes.len() as u32;
            mesh.starts.extend(whole.starts[run.start + 1..=run.end].iter().map(|start| start - skipped));
            mesh.nodes.extend_from_slice(&whole.nodes[slots(&run)]);
            mesh.shapes.extend_from_slice(&whole.shapes[run]);
        }
        Excerpt { cells, points: self.renumber(&mut mesh.nodes), mesh }
    }

    /// Numbers the nodes in the order in which they first appear, and returns their old numbers. Every node is written
    /// down as if it were new, which spares a branch.
    fn renumber(&mut self, nodes: &mut [u32]) -> Vec<u32> {
        let (locals, mut count) = (&mut self.locals[..], 0);
        let mut points = vec![0; nodes.len().min(locals.len() + 1)];
        for node in nodes {
            points[count as usize] = *node;
            let local = &mut locals[*node as usize];
            let known = *local;
            *node = known.min(count);
            *local = *node;
            count += u32::from(known == NOWHERE);
        }
        let points = points[..count as usize].to_vec();
        points.iter().for_each(|&point| locals[point as usize] = NOWHERE);
        points
    }
}

/// The connected component of each point, or none if there is only one. A cell that meets no earlier one starts an
/// island, and later cells bridge the islands.
fn classes_of_points(Excerpt { mesh, points, .. }: &Excerpt) -> Option<Vec<usize>> {
    let cells = || mesh.starts.windows(2).map(|ends| &mesh.nodes[ends[0] as usize..ends[1] as usize]);
    let mut newest = 0;
    let meets_earlier = |nodes: &[u32]| {
        let meets = nodes.iter().any(|&node| node <= newest);
        newest = nodes.iter().fold(newest, |newest, &node| newest.max(node));
        meets
    };
    if cells().all(meets_earlier) {
        return None;
    }
    let (mut island_of, mut islands, mut bridges) = (vec![NOWHERE; points.len()], 0, Vec::new());
    for nodes in cells() {
        let island = nodes.iter().fold(islands, |oldest, &node| oldest.min(island_of[node as usize]));
        islands += u32::from(island == islands);
        for &node in nodes {
            let other = std::mem::replace(&mut island_of[node as usize], island);
            if (other != island) & (other != NOWHERE) {
                bridges.push([island as usize, other as usize]);
            }
        }
    }
    let classes = classes(islands as usize, bridges.into_iter());
    classes.iter().any(|&class| class != 0).then(|| island_of.iter().map(|&island| classes[island as usize]).collect())
}
