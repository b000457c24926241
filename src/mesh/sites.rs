//! The sites of a mesh's cells, and sets of them that can be bisected.
//!
//! Cells that follow each other mostly lie together, so sites are kept in batches, and most batches stay whole in a cut.

use std::ops::Range;

use arrayvec::ArrayVec;
use rayon::prelude::*;

use super::bisect::{Cut, Site, Spread};
use super::point::{self, Bounds, Point};
use super::{Mesh, Shape};

/// A bit for each site of a batch.
type Mask = u32;
/// The cells that a thread takes at a time. No block of a grid straddles two shares.
const SHARE: usize = 3 << 13;

/// Up to 32 consecutive sites. A site stands for the cells from its own to the next site's.
struct Batch {
    sites: ArrayVec<Site, { Mask::BITS as usize }>,
    /// The cell after the batch's last.
    end: u32,
    spread: Spread,
}

/// The sites of all cells of a mesh. A cell's site is the centre of its bounding box. The simplices of one grid cell
/// thus coincide, and no cut runs between them.
pub struct Sites {
    shares: Vec<Vec<Batch>>,
    /// The mean extent of a cell along each axis, in units of the mesh's diagonal.
    pub cell_extent: Point,
}

impl Sites {
    /// With `merges`, one site stands for each run of cells that coincide.
    pub fn of(mesh: &Mesh, merges: bool) -> Self {
        let (bounds, cells) = (mesh.bounds(), mesh.cell_count());
        let of_share = |share: usize| {
            let mut placer = Placer { mesh, bounds, merges, sites: Vec::new(), extent: [0.0; 3] };
            let end = cells.min((share + 1) * SHARE);
            placer.place(share * SHARE..end);
            (batches(&placer.sites, end as u32), placer.extent)
        };
        let (shares, extents): (_, Vec<_>) = (0..cells.div_ceil(SHARE)).into_par_iter().map(of_share).unzip();
        let extent = extents.into_iter().fold([0.0; 3], point::add);
        Self { shares, cell_extent: point::scale(extent, 1.0 / (bounds.diagonal() * cells as f64)) }
    }

    pub fn all(&self) -> Selection<'_> {
        Selection(self.shares.iter().flatten().map(|batch| Pick { batch, mask: batch.whole() }).collect())
    }
}

fn batches(sites: &[Site], end: u32) -> Vec<Batch> {
    let chunks = sites.chunks(Mask::BITS as usize);
    let ends = chunks.clone().skip(1).map(|next| next[0].index).chain([end]);
    let batch = |(sites, end): (&[Site], u32)| Batch {
        sites: sites.try_into().expect("a chunk fits"),
        end,
        spread: Spread::of(sites),
    };
    chunks.zip(ends).map(batch).collect()
}

struct Placer<'m> {
    mesh: &'m Mesh,
    bounds: Bounds,
    merges: bool,
    sites: Vec<Site>,
    /// The sum of the cells' extents.
    extent: Point,
}

impl Placer<'_> {
    fn place(&mut self, cells: Range<usize>) {
        self.sites.reserve(cells.len());
        let mut first = cells.start;
        for alike in self.mesh.shapes[cells].chunk_by(|a, b| a == b) {
            let cells = first..first + alike.len();
            first = cells.end;
            match alike[0] {
                Shape::Line => self.place_alike::<2, 3>(cells),
                Shape::Triangle => self.place_alike::<3, 2>(cells),
                Shape::Quadrangle => self.place_alike::<4, 2>(cells),
                Shape::Tetrahedron => self.place_alike::<4, 3>(cells),
                Shape::Prism => self.place_alike::<6, 3>(cells),
                Shape::Hexahedron => self.place_alike::<8, 3>(cells),
            }
        }
    }

    fn place_alike<const CORNERS: usize, const DIM: usize>(&mut self, cells: Range<usize>) {
        let (mesh, origin, unit) = (self.mesh, self.bounds.low, self.bounds.diagonal().recip());
        let nodes = &mesh.nodes[mesh.starts[cells.start] as usize..mesh.starts[cells.end] as usize];
        let (points, mut extent, mut last) = (&mesh.points[..], self.extent, None::<Site>);
        for (nodes, cell) in nodes.chunks_exact(nodes.len() / cells.len()).zip(cells.start as u32..) {
            let corners: &[u32; CORNERS] = nodes.first_chunk().expect("the corners come first");
            let own = Bounds::around::<CORNERS>(std::array::from_fn(|corner| points[corners[corner] as usize]));
            let (mut at, centre, size) = ([0.0; 3], own.centre(), own.extent());
            for axis in 0..DIM {
                at[axis] = (centre[axis] - origin[axis]) * unit;
                extent[axis] += size[axis];
            }
            let site = Site::new(at, cell);
            if !(self.merges && last.replace(site).is_some_and(|last| last.coincides(&site))) {
                self.sites.push(site);
            }
        }
        self.extent = extent;
    }
}

impl Batch {
    fn whole(&self) -> Mask {
        Mask::MAX >> (Mask::BITS as usize - self.sites.len())
    }

    fn first_cell(&self, place: usize) -> u32 {
        self.sites.get(place).map_or(self.end, |site| site.index)
    }
}

/// Some sites of a batch, one at least.
#[derive(Clone, Copy)]
struct Pick<'s> {
    batch: &'s Batch,
    mask: Mask,
}

impl Pick<'_> {
    /// The places of the picked sites in their batch, in runs.
    #[inline]
    fn runs(self) -> impl Iterator<Item = Range<usize>> {
        let mut rest = self.mask;
        std::iter::from_fn(move || {
            let first = (rest != 0).then(|| rest.trailing_zeros())?;
            let end = first + (rest >> first).trailing_ones();
            rest &= Mask::MAX.unbounded_shl(end);
            Some(first as usize..end as usize)
        })
    }

    #[inline]
    fn add_to(self, spread: &mut Spread) {
        if self.mask == self.batch.whole() {
            return spread.add(&self.batch.spread);
        }
        self.runs().for_each(|run| spread.add(&Spread::of(&self.batch.sites[run])));
    }

    #[inline]
    fn before(self, cut: Cut) -> Mask {
        let of_run = |run: Range<usize>| {
            let sites = self.batch.sites[run.clone()].iter().rev();
            sites.fold(0, |mask: Mask, site| mask << 1 | Mask::from(cut.has_before(site))) << run.start
        };
        match cut.has_all_before(&self.batch.spread) {
            Some(true) => self.mask,
            Some(false) => 0,
            None => self.runs().map(of_run).sum(),
        }
    }
}

/// Some sites, in the order of their cells.
pub struct Selection<'s>(Vec<Pick<'s>>);

impl Selection<'_> {
    pub fn count(&self) -> usize {
        self.0.iter().map(|pick| pick.mask.count_ones() as usize).sum()
    }

    /// The selected cells, as runs in rising order.
    pub fn cells(&self) -> Vec<Range<u32>> {
        let mut runs: Vec<Range<u32>> = Vec::with_capacity(self.0.len());
        for pick in &self.0 {
            for run in pick.runs().map(|run| pick.batch.first_cell(run.start)..pick.batch.first_cell(run.end)) {
                match runs.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => runs.push(run),
                }
            }
        }
        runs
    }

    /// About `fraction` of two or more sites, and the rest, as `Spread::cut` parts them.
    pub fn bisect(self, fraction: f64, units: Point) -> [Self; 2] {
        let mut spread = Spread::EMPTY;
        self.0.iter().for_each(|pick| pick.add_to(&mut spread));
        if let Some(cut) = spread.cut(fraction, units) {
            return self.divide(|pick| pick.before(cut));
        }
        let mut turns = [true, false].into_iter().cycle();
        self.divide(|pick| {
            pick.runs().flatten().zip(&mut turns).map(|(place, is_before)| Mask::from(is_before) << place).sum()
        })
    }

    fn divide(self, mut before: impl FnMut(Pick) -> Mask) -> [Self; 2] {
        let mut sides = [(); 2].map(|()| Vec::with_capacity(self.0.len()));
        for pick in self.0 {
            let front = before(pick);
            for (side, mask) in sides.iter_mut().zip([front, pick.mask ^ front]).filter(|side| side.1 != 0) {
                side.push(Pick { mask, ..pick });
            }
        }
        sides.map(Self)
    }
}
