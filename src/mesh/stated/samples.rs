//! Points that sample a surface without describing it, such as the centres of faces or Gauss points. Each stands for
//! a cell of the smooth patch that it lies on: that of its grid if there is one, and else its Voronoi cell.

use itertools::Itertools;
use rstar::RTree;
use rstar::primitives::GeomWithData;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Outline;
use super::lattice::Lattice;
use super::spans::SMOOTH;
use crate::mesh::contact::{Fragment, HalfSpace, Skin};
use crate::mesh::point::{self, Bounds, Point};

/// On a curved surface, a sample may lie on a chord: this fraction of the samples' spacing away from the shape.
const CHORD: f64 = 0.2;
/// How far a cell's centroid may lie from its sample, in distances to the next sample behind: on the border of the
/// samples, and among them.
const OFF_CENTRE: [f64; 2] = [0.67, 3.0];

type Sites = RTree<GeomWithData<Point, usize>>;

/// Samples, with the faces of a skin that they lie on.
pub struct Seating<'s> {
    skin: &'s Skin,
    points: &'s [Point],
    patch_of: Vec<usize>,
    /// For each sample, the nearest face of each patch that it lies on, the nearest of all first.
    seats: Vec<Vec<usize>>,
    trees: FxHashMap<usize, Sites>,
}

impl<'s> Seating<'s> {
    /// The error is a sentence about the solver.
    pub fn new(outline: &Outline<'s>, points: &'s [Point]) -> Result<Self, String> {
        let (skin, patch_of) = (outline.skin, outline.patches(SMOOTH));
        let whole: f64 = skin.faces.iter().map(|face| face.map.measure()).sum();
        let chord = CHORD * (whole / points.len() as f64).powf(1.0 / (skin.dim - 1) as f64);
        let seat = |&x: &Point| -> Result<Vec<usize>, String> {
            let mut under = outline.faces_at(x, 0.0).collect_vec();
            if under.is_empty() {
                under = outline.faces_at(x, chord).filter(|found| skin.faces[found.0].is_curved()).collect();
            }
            under.sort_by(|a, b| a.1.total_cmp(&b.1));
            let stray = || format!("its point {} is not on the surface of the shape", point::describe(x, skin.dim));
            let reach = under.first().ok_or_else(stray)?.1 + outline.slack();
            // A point on the rim of a hole lies on the flat face there, but beside the chords of the hole's wall.
            let is_near = |&(face, distance): &(usize, f64)| distance <= reach + 1.05 * skin.faces[face].sag.concave;
            Ok(under.iter().copied().filter(is_near).map(|found| found.0).unique_by(|&face| patch_of[face]).collect())
        };
        let seats: Vec<Vec<usize>> = points.iter().map(seat).try_collect()?;
        let members = seats.iter().enumerate().flat_map(|(sample, faces)| {
            faces.iter().map(|&face| (patch_of[face], GeomWithData::new(points[sample], sample))).collect_vec()
        });
        let trees = members.into_group_map().into_iter().map(|(patch, sites)| (patch, RTree::bulk_load(sites)));
        Ok(Self { skin, points, trees: trees.collect(), patch_of, seats })
    }

    /// Whether a sample lies on an edge of the shape, as nodes do, and centres and Gauss points never.
    pub fn reaches_an_edge(&self) -> bool {
        self.seats.iter().any(|faces| faces.len() > 1)
    }

    /// The faces of the patches that are sampled. A patch that has samples only on its border is not, if those lie on
    /// another that is.
    pub fn sampled_faces(&self) -> Vec<usize> {
        let patches = |faces: &Vec<usize>| faces.iter().map(|&face| self.patch_of[face]).collect_vec();
        let sure: FxHashSet<usize> = self.seats.iter().filter(|faces| faces.len() == 1).flat_map(patches).collect();
        let needed = self.seats.iter().map(patches).filter(|patches| !patches.iter().any(|it| sure.contains(it)));
        let all: FxHashSet<usize> = needed.flatten().chain(sure.iter().copied()).collect();
        self.patch_of.iter().positions(|patch| all.contains(patch)).collect()
    }

    /// The usual distance between the samples.
    pub fn spacing(&self) -> f64 {
        let (faces, power) = (self.sampled_faces(), 1.0 / (self.skin.dim - 1) as f64);
        let (bounds, count) = (Bounds::of(self.points.iter().copied()), self.points.len() as f64);
        let usual = |faces: &mut dyn Iterator<Item = &usize>| {
            (faces.map(|&face| self.skin.faces[face].map.measure()).sum::<f64>() / count).powf(power)
        };
        // The samples may cover only a stretch of a patch.
        let near: FxHashSet<usize> = self.skin.near(bounds.grown(usual(&mut faces.iter()))).collect();
        usual(&mut faces.iter().filter(|face| near.contains(face)))
    }

    /// The face under a sample, and the sample's reference coordinates there.
    pub fn foot(&self, sample: usize) -> (usize, Point) {
        let (face, map) = (self.seats[sample][0], &self.skin.faces[self.seats[sample][0]].map);
        (face, map.shape.clamp(map.locate(self.points[sample])))
    }

    /// Cuts parts of faces into the samples' cells. Each cell comes with its sample and its face.
    pub fn cells(&self, regions: &[(usize, Fragment)]) -> Vec<(usize, usize, Fragment)> {
        let (by_patch, mut cells) = (regions.iter().into_group_map_by(|region| self.patch_of[region.0]), Vec::new());
        for (patch, regions) in by_patch.into_iter().sorted_by_key(|group| group.0) {
            let Some(tree) = self.trees.get(&patch) else { continue };
            let lattice = self.lattice(tree, &regions);
            for (face, region) in regions {
                let cut = lattice.as_ref().map_or_else(|| Self::voronoi_cells(tree, region), |it| it.cells(region));
                cells.extend(cut.into_iter().map(|(sample, cell)| (sample, *face, cell)));
            }
        }
        cells
    }

    fn lattice(&self, tree: &Sites, regions: &[&(usize, Fragment)]) -> Option<Lattice> {
        let normal = self.skin.faces[regions[0].0].map.normal();
        let is_flat = regions.iter().all(|it| point::dot(self.skin.faces[it.0].map.normal(), normal) > 1.0 - 1e-9);
        let samples = tree.iter().map(|site| (site.data, *site.geom())).collect_vec();
        let next = tree.nearest_neighbor_iter(samples[0].1).nth(1).filter(|_| is_flat)?;
        let first = point::unit(point::sub(*next.geom(), samples[0].1));
        // An axis of the model is exact, while the direction between two samples has their rounding.
        let first = if first.iter().any(|it| it.abs() > 1.0 - 1e-6) { first.map(f64::round) } else { first };
        let corners = regions.iter().flat_map(|region| region.1.positions()).collect_vec();
        Lattice::new(&[first, point::cross(normal, first)][..self.skin.dim - 1], &samples, &corners)
    }

    fn voronoi_cells(tree: &Sites, fragment: &Fragment) -> Vec<(usize, Fragment)> {
        let mut waiting = tree.nearest_neighbor_iter(point::mean(fragment.positions())).take(1).collect_vec();
        let (mut seen, mut cells) = (waiting.iter().map(|site| site.data).collect::<FxHashSet<_>>(), Vec::new());
        while let Some(site) = waiting.pop() {
            let (x, mut cell, mut rivals) = (*site.geom(), Some(fragment.clone()), Vec::new());
            for other in tree.nearest_neighbor_iter(x).filter(|other| other.data != site.data) {
                let (y, Some(rest)) = (*other.geom(), &cell) else { break };
                if rest.positions().all(|corner| 2.0 * point::distance(corner, x) < point::distance(x, y)) {
                    break;
                }
                let own_side = HalfSpace { origin: point::between(x, y, 0.5), inward: point::sub(x, y) };
                if rest.positions().any(|corner| own_side.depth(corner) <= 0.0) {
                    cell = rest.clipped(own_side);
                    rivals.push(other);
                }
            }
            if let Some(cell) = cell {
                waiting.extend(rivals.into_iter().filter(|other| seen.insert(other.data)));
                cells.push((site.data, cell));
            }
        }
        cells
    }

    /// Whether a cell with this centroid reaches so far beyond its sample that samples must be missing there.
    pub fn is_overstretched(&self, sample: usize, centroid: Point) -> bool {
        let ((face, xi), x) = (self.foot(sample), self.points[sample]);
        let (tree, map) = (&self.trees[&self.patch_of[face]], &self.skin.faces[face].map);
        let (offset, normal) = (point::sub(centroid, map.position_at(xi)), map.normal());
        let offset = point::sub(offset, point::scale(normal, point::dot(offset, normal)));
        let is_rivalled = |along: f64| {
            let y = point::add(x, point::scale(offset, along));
            let nearest = tree.nearest_neighbor_iter(y).next();
            nearest.is_some_and(|site| point::distance(*site.geom(), y) < 0.999 * point::distance(x, y))
        };
        is_rivalled(-0.5 / OFF_CENTRE[usize::from(is_rivalled(4.0))])
    }
}
