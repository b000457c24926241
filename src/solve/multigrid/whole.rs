//! The system on all unknowns, as the Krylov iterations see it.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::finest::UnknownMap;
use super::{Multigrid, split};
use crate::bus::Bus;
use crate::linalg::{Symmetry, dot, max_abs};
use crate::protocol::{Evidence, Progress};
use crate::solve::halo::plain;
use crate::solve::pace::Remedy;
use crate::solve::problem::{InnerProduct, Iterate, Problem};
use crate::threads;

/// A block, and its part of a vector.
type Part<'v> = (&'v UnknownMap, &'v [f64]);

/// The system with its multigrid preconditioner. A rank's vector has its blocks' unknowns, one block after the other.
pub struct Whole<'a> {
    bus: &'a Bus<'a>,
    multigrid: &'a Multigrid,
    pub amplification: f64,
    load: Array1<f64>,
    /// For each piece, the largest of its Dirichlet values.
    held: Vec<f64>,
    solves: usize,
}

impl<'a> Whole<'a> {
    /// `loads` has each piece's load, by unknown, and `held` each piece's largest Dirichlet value.
    pub async fn new(bus: &'a Bus<'a>, multigrid: &'a Multigrid, loads: &[Vec<f64>], held: Vec<f64>) -> Self {
        let mut load = multigrid.gather(loads, |sum, term| *sum += multigrid.unit * term);
        multigrid.add_up(bus, &mut load).await;
        Self { bus, multigrid, amplification: multigrid.amplification, load: load.into(), held, solves: 0 }
    }

    /// The rank's vector of the pieces' values. Where pieces disagree, the value of one of them is taken.
    pub async fn values(&self, of_pieces: &[Vec<f64>]) -> Array1<f64> {
        let mut values = self.multigrid.gather(of_pieces, |value, given| *value = given);
        self.multigrid.share_out(&mut values);
        self.multigrid.add_up(self.bus, &mut values).await;
        values.into()
    }

    fn blocks<'v>(&'v self, vector: &'v Array1<f64>) -> Vec<Part<'v>> {
        let mut rest = plain(vector);
        self.multigrid
            .unknown_maps
            .iter()
            .map(|chart| (chart, rest.split_off(..chart.size()).expect("the blocks fill the vector")))
            .collect()
    }

    /// This rank's part of the sum over all unknowns of `term`, which gets each one's index in the rank's vector.
    fn partial_sum(&self, term: impl Fn(usize) -> f64) -> f64 {
        let starts = self.multigrid.sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let of_block = |(chart, start): (&UnknownMap, usize)| -> f64 {
            (0..chart.size()).filter(|&place| chart.counts(place)).map(|place| term(start + place)).sum()
        };
        self.multigrid.unknown_maps.iter().zip(starts).map(of_block).sum()
    }

    async fn leaks(&self, values: &Array1<f64>) -> Vec<f64> {
        let mut leaks = vec![0.0; values.len()];
        for (product, (_, values), leaks) in
            izip!(&self.multigrid.products, self.blocks(values), split(&mut leaks, &self.multigrid.sizes))
        {
            product.add_leaks(values, leaks);
        }
        self.multigrid.add_up(self.bus, &mut leaks).await;
        leaks
    }
}

impl Problem for Whole<'_> {
    fn bus(&self) -> &Bus<'_> {
        self.bus
    }

    fn symmetry(&self) -> Symmetry {
        self.multigrid.symmetry
    }

    fn solves(&self) -> usize {
        self.solves
    }

    fn partial_dot(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        let of_block = |((chart, a), (_, b)): (Part, Part)| {
            let on_interface =
                (chart.inner..chart.size()).filter(|&place| chart.counts(place)).map(|place| a[place] * b[place]);
            dot(&a[..chart.inner], b) + on_interface.sum::<f64>()
        };
        threads::map(izip!(self.blocks(a), self.blocks(b)), of_block).sum()
    }

    async fn load(&self) -> Array1<f64> {
        self.load.clone()
    }

    async fn best_level(&self) -> Array1<f64> {
        let mut level = 0.0;
        if self.symmetry() == Symmetry::Definite && self.multigrid.width == 1 {
            let ones = Array1::ones(self.load.len());
            let sums = self.products([(&ones, &self.load), (&ones, &self.leaks(&ones).await.into())]).await;
            level = if sums[1] > 0.0 { sums[0] / sums[1] } else { 0.0 };
        }
        Array1::from_elem(self.load.len(), level)
    }

    /// The rows of the interface nodes come first, so that their sums travel while the inner rows are multiplied.
    async fn apply(&mut self, values: &Array1<f64>) -> Array1<f64> {
        self.solves += 1;
        let (Multigrid { products, sizes, width, cycle, .. }, mut fluxes) = (self.multigrid, vec![0.0; values.len()]);
        let mut work = izip!(products, self.blocks(values), split(&mut fluxes, sizes)).collect_vec();
        let on_rims = threads::map(&mut work, |(product, (chart, values), fluxes)| {
            product.add_product(chart.inner..chart.size(), values, fluxes);
            fluxes[chart.inner..].to_vec()
        });
        let on_rims: Vec<_> = on_rims.collect();
        let inside = || {
            threads::each(&mut work, |(product, (chart, values), fluxes)| {
                product.add_product(0..chart.inner, values, fluxes)
            })
        };
        let sums = cycle.interface_nodes().sum_while(self.bus, *width, &on_rims, inside).await;
        work.into_iter()
            .zip(sums)
            .for_each(|((_, (chart, _), fluxes), sums)| fluxes[chart.inner..].copy_from_slice(&sums));
        fluxes.into()
    }

    async fn residual(&mut self, values: &Array1<f64>) -> (Array1<f64>, Evidence) {
        let (leaks, held) = (
            self.leaks(values).await,
            self.multigrid.diagonal().zip(values).map(|(diagonal, value)| (diagonal * value).abs()),
        );
        let round_off = 4.0 * f64::EPSILON * held.sum::<f64>();
        let evidence = Evidence { traffic: self.partial_sum(|i| (self.load[i] - leaks[i]).abs()), round_off };
        (-self.apply(values).await + &self.load, evidence)
    }

    async fn precondition(&self, residual: &Array1<f64>) -> Array1<f64> {
        self.multigrid.precondition(self.bus, residual.to_vec()).await.into()
    }

    fn has_linear_preconditioner(&self) -> bool {
        false
    }

    fn yielding(&self, mut fluxes: Array1<f64>) -> Array1<f64> {
        fluxes
            .iter_mut()
            .zip(self.multigrid.diagonal())
            .filter(|entry| entry.1 != 0.0)
            .for_each(|(flux, diagonal)| *flux /= diagonal.abs());
        fluxes
    }

    fn note_amplification(&mut self, ratio: f64) {
        self.amplification = self.amplification.max(ratio);
    }

    async fn strengthen(&mut self, _: Remedy) -> bool {
        false
    }

    fn progress(&self, now: &Iterate, evidence: Option<Evidence>) -> Progress {
        let blocks = izip!(self.blocks(&now.values), self.blocks(&now.residual), self.blocks(&now.correction));
        let held = &self.held;
        let regions = threads::map(blocks, |((chart, values), (_, residual), (_, correction))| {
            regions(chart, held, [values, residual, correction])
        });
        let (mut corrections, mut magnitudes, mut residual) = (BTreeMap::new(), BTreeMap::new(), 0.0);
        let raise = |known: &mut f64, value: f64| *known = max_abs(&[*known, value]);
        for region in regions.flatten() {
            raise(corrections.entry(region.pair).or_default(), region.correction);
            region
                .pair
                .into_iter()
                .for_each(|subdomain| raise(magnitudes.entry(subdomain).or_default(), region.magnitude));
            residual += region.defect.abs();
        }
        Progress {
            corrections: corrections.into_iter().collect(),
            magnitudes: magnitudes.into_iter().collect(),
            amplification: self.amplification,
            energy: self.partial_energy(now),
            residual,
            evidence,
        }
    }
}

/// The inside of a piece, or what two subdomains share.
struct Region {
    pair: [u32; 2],
    magnitude: f64,
    correction: f64,
    /// The net residual. What cancels between neighbouring nodes spoils no flow.
    defect: f64,
}

fn regions(chart: &UnknownMap, held: &[f64], [values, residual, correction]: [&[f64]; 3]) -> Vec<Region> {
    let insides = chart.insides.iter().zip(&held[chart.members.clone()]).map(|((subdomain, range), &held)| Region {
        pair: [*subdomain; 2],
        magnitude: max_abs(&[max_abs(&values[range.clone()]), held]),
        correction: max_abs(&correction[range.clone()]),
        defect: ndarray::aview1(&residual[range.clone()]).sum(),
    });
    let joints = chart.joints.iter().map(|(pair, places)| {
        let pick = |vector: &[f64]| places.iter().map(|&place| vector[place as usize]).collect_vec();
        let counted = places.iter().map(|&place| place as usize).filter(|&place| chart.counts(place));
        Region {
            pair: *pair,
            magnitude: max_abs(&pick(values)),
            correction: max_abs(&pick(correction)),
            defect: counted.map(|place| residual[place]).sum(),
        }
    });
    insides.chain(joints).collect()
}
