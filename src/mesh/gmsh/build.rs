//! Makes a checked mesh of some of a file's cells.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbering::Numbering;
use super::order::along_curve;
use super::{Block, File, Selection};
use crate::mesh::buckets::{Buckets, lowest_and_rest};
use crate::mesh::elevate::MISSING;
use crate::mesh::figure::Transform;
use crate::mesh::skin::Flaw;
use crate::mesh::{Facet, Mesh, Order, Sag, point};

/// A mesh in the file's coordinates, with what its parts are called in the file.
struct Draft {
    mesh: Mesh,
    /// For each cell, its block among those selected, and its place there.
    elements: Vec<[u32; 2]>,
    /// The file's index of each point that came from it.
    file_nodes: Vec<u32>,
    /// How many cells proved tangled once their missing nodes were made.
    straightened: usize,
}

impl File {
    /// The mesh of a selection, and how many of its cells had to be straightened beyond the file's `straightened`. The cost
    /// follows the size of the selection, not that of the file.
    pub fn mesh(&self, selection: &Selection, transform: &Transform) -> Result<(Mesh, usize), String> {
        let blocks = selection.blocks.iter().map(|&block| &self.blocks[block]).collect_vec();
        let mut draft = self.gather(&blocks)?;
        let mut joined = draft.join();
        // Copies of a cell never join, so only a mesh that fails pays for the search for them.
        if joined.is_err() {
            draft = self.gather(&blocks)?;
            draft.drop_repeats();
            joined = draft.join();
        }
        joined.map_err(|flaw| format!("{}: {}", self.source, draft.describe(&flaw, &blocks)))?;
        self.label(&mut draft);
        draft.mesh.estimate_sag();
        Ok((draft.mesh.placed(transform)?, draft.straightened))
    }

    fn gather(&self, blocks: &[&Block]) -> Result<Draft, String> {
        let order = blocks.iter().map(|block| block.kind.order()).max().unwrap_or(Order::First);
        let slots: usize = blocks.iter().map(|block| block.tags.len() * block.kind.shape.node_count(order)).sum();
        if slots >= u32::MAX as usize {
            return Err(format!("{} has too many cells for one subdomain; divide them among several", self.source));
        }
        let elements = along_curve(blocks, &self.points, self.dim);
        let mut mesh = Mesh::new(self.dim, order);
        mesh.nodes.reserve_exact(slots);
        mesh.starts.reserve_exact(elements.len());
        mesh.shapes.reserve_exact(elements.len());
        // The nodes are copied before they are numbered, so that these reads from memory do not wait for each other.
        for &[block, element] in &elements {
            let block = blocks[block as usize];
            mesh.push_incomplete_cell(block.kind.shape, block.element(element as usize));
        }
        let (mut numbering, mut file_nodes) = (Numbering::new(16 * slots), Vec::new());
        for node in mesh.nodes.iter_mut().filter(|node| **node != MISSING) {
            let number = numbering.number((*node).into(), file_nodes.len() as u32);
            if number as usize == file_nodes.len() {
                file_nodes.push(*node);
            }
            *node = number;
        }
        let mut draft = Draft { mesh, elements, file_nodes, straightened: 0 };
        draft.mesh.points = draft.file_nodes.iter().map(|&node| self.points[node as usize]).collect();
        if self.dim == 2 {
            self.flatten(&mut draft.mesh)?;
        }
        Ok(draft)
    }

    fn flatten(&self, mesh: &mut Mesh) -> Result<(), String> {
        let bounds = mesh.bounds();
        // Some writers keep only single precision.
        if bounds.extent()[2] > 1e-7 * bounds.diagonal() + bounds.round_off() {
            return Err(format!(
                "{} holds 2D cells that are not in a plane of constant z: z runs from {} to {}; draw a 2D model in the \
                 xy plane, or for a 3D one mesh with `gmsh -3` and put the volumes in a physical group",
                self.source,
                point::rounded(bounds.low[2]),
                point::rounded(bounds.high[2])
            ));
        }
        mesh.points.iter_mut().for_each(|at| at[2] = 0.0);
        Ok(())
    }

    /// Labels the skin, and finds the sides between two cells that are in a group.
    fn label(&self, Draft { mesh, file_nodes, .. }: &mut Draft) {
        let key = |mesh: &Mesh, facet: &Facet| {
            lowest_and_rest(mesh.facet_nodes(facet, Order::First).map(|node| file_nodes[node as usize]))
        };
        let mut labels = FxHashMap::<Vec<i64>, u32>::default();
        let mut label = |mesh: &mut Mesh, (lowest, rest): (u32, [u32; 3])| {
            let bucket = self.facets.get(lowest);
            let same =
                bucket[bucket.partition_point(|facet| facet.0 < rest)..].iter().take_while(|facet| facet.0 == rest);
            let groups = same.flat_map(|&(_, block)| &self.blocks[block as usize].groups).copied();
            let groups = groups.sorted().dedup().collect_vec();
            if groups.is_empty() {
                return 0;
            }
            *labels.entry(groups).or_insert_with_key(|groups| {
                mesh.labels.push(groups.iter().flat_map(|&number| self.group(self.dim - 1, number).names()).collect());
                mesh.labels.len() as u32 - 1
            })
        };
        let mut seen = FxHashSet::default();
        for number in 0..mesh.skin.len() {
            let key = key(mesh, &mesh.skin[number]);
            mesh.skin[number].label = label(mesh, key);
            seen.extend(Some(key).filter(|_| mesh.skin[number].label != 0));
        }

        let has_other_facet = |&node: &u32| {
            let is_other = |&(rest, block): &([u32; 3], u32)| {
                !self.blocks[block as usize].groups.is_empty() && !seen.contains(&(node, rest))
            };
            self.facets.get(node).iter().any(is_other)
        };
        let is_suspect = file_nodes.iter().map(has_other_facet).collect_vec();
        for cell in 0..if is_suspect.contains(&true) { mesh.cell_count() } else { 0 } {
            let is_near = mesh.cell_nodes(cell, Order::First).iter().any(|&node| is_suspect[node as usize]);
            for side in (0..mesh.shapes[cell].sides().len() as u8).take_while(|_| is_near) {
                let facet = Facet { cell: cell as u32, side, label: 0, sag: Sag::default() };
                let key = key(mesh, &facet);
                let label = label(mesh, key);
                if label != 0 && seen.insert(key) {
                    mesh.inner.push(Facet { label, ..facet });
                }
            }
        }
    }
}

impl Draft {
    /// Keeps the first copy of each cell. Format 2.2 has one for each time that a group lists the cell, and a file may
    /// hold its mesh twice.
    fn drop_repeats(&mut self) {
        let mesh = &self.mesh;
        let cells = (0..mesh.cell_count()).map(|cell| {
            let (lowest, rest) = lowest_and_rest::<7>(mesh.cell_nodes(cell, Order::First).iter().copied());
            (lowest, (rest, cell as u32))
        });
        let mut is_kept = vec![false; mesh.cell_count()];
        Buckets::new(mesh.points.len(), cells).runs(|cell| cell.0).for_each(|run| is_kept[run[0].1 as usize] = true);
        let kept = || is_kept.iter().positions(|&is_kept| is_kept);
        let mut once = Mesh::new(mesh.dim, mesh.order);
        kept().for_each(|cell| once.push_cell(mesh.shapes[cell], mesh.cell(cell).iter().copied()));
        self.elements = kept().map(|cell| self.elements[cell]).collect();
        self.mesh = Mesh { points: std::mem::take(&mut self.mesh.points), ..once };
    }

    /// Completes and orients the cells, and finds their skin.
    fn join(&mut self) -> Result<(), Flaw> {
        if self.mesh.order == Order::Second {
            self.mesh.complete()?;
        }
        if self.mesh.orient().is_err() {
            self.straightened = self.mesh.untangle();
            self.mesh.orient()?;
        }
        self.mesh.skin = self.mesh.find_skin()?;
        Ok(())
    }

    fn describe(&self, Flaw { cells, problem }: &Flaw, blocks: &[&Block]) -> String {
        let corners = self.mesh.cell_nodes(cells[0] as usize, Order::First);
        let at = point::describe(point::mean(corners.iter().map(|&node| self.mesh.point(node))), self.mesh.dim);
        let elements = cells.iter().map(|&cell| self.elements[cell as usize]);
        let tags = elements.map(|[block, element]| blocks[block as usize].tags[element as usize]).sorted().join(", ");
        let subject = if cells.len() == 1 { "element" } else { "elements" };
        format!("{subject} {tags} near {at} {problem}; repair the geometry there, or mesh it more finely")
    }
}
