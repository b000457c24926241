//! The pieces that one rank hosts, from assembly to their measurements.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::adviser;
use crate::agent::on_threads;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::mesh::Point;
use crate::model::{Model, Probe};
use crate::protocol::{Ending, Label, Piece, PieceId, Progress, Topic, Verdict};
use crate::relax::{Balancing, Halo, conjugate_gradients};
use crate::solver::Solver;
use crate::solver::fem::{Assembled, Condensed, ErrorNorms, Junction, Ledger, Reading, Solution, Spot};

pub struct Host<'m> {
    model: &'m Model,
    pieces: Vec<Assembled<'m>>,
    /// For each piece.
    spots: Vec<Vec<Spot>>,
    halo: Halo,
}

/// What the executive checks of one piece before anything is factored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub piece: PieceId,
    pub is_anchored: bool,
    pub neighbours: Vec<PieceId>,
    pub somewhere: Point,
    pub bytes: f64,
    /// The points of probes that lie in it, each as the probe's index and the point's.
    pub found: Vec<(usize, usize)>,
}

pub struct Solved<'m> {
    pub(super) solutions: Vec<Solution<'m>>,
    spots: Vec<Vec<Spot>>,
    pub ending: Ending,
    /// How often each piece was solved.
    pub solves: usize,
}

/// One rank's part of the summary.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measurements {
    pub ledger: Ledger,
    /// By probe.
    pub readings: BTreeMap<usize, Reading>,
    /// The least and the greatest value, by subdomain.
    pub ranges: BTreeMap<usize, [f64; 2]>,
    pub error: ErrorNorms,
}

impl Measurements {
    pub fn merged(mut self, other: Self, probes: &[Probe]) -> Self {
        self.ledger.merge(other.ledger);
        for (probe, reading) in other.readings {
            self.readings.entry(probe).or_default().merge(reading, &probes[probe]);
        }
        for (subdomain, [low, high]) in other.ranges {
            let range = self.ranges.entry(subdomain).or_insert([low, high]);
            *range = [range[0].min(low), range[1].max(high)];
        }
        Self { error: self.error.merged(other.error), ..self }
    }
}

impl<'m> Host<'m> {
    /// Assembles the pieces, and finds out with whom they share unknowns.
    pub async fn new(bus: &Bus<'_>, model: &'m Model, pieces: Vec<Piece>) -> Result<Self, Agreed> {
        // Every piece of a subdomain would report the same slip, each at a point of its own.
        let assembled: Vec<_> = pieces.into_par_iter().map(|piece| (piece.id, Assembled::new(model, piece))).collect();
        let (pieces, faults): (Vec<_>, Vec<_>) =
            assembled.into_iter().map(|(id, result)| result.map_err(|fault| (id, fault))).partition_result();
        let first_faults = |faults: Vec<Vec<(PieceId, Fault)>>| {
            let faults = faults.into_iter().flatten().sorted_by_key(|fault| fault.0);
            Fault::any(faults.dedup_by(|a, b| a.0.subdomain == b.0.subdomain).map(|fault| fault.1))
        };
        bus.review(Topic::Faults, faults, first_faults).await?;

        let points = model.probes.iter().map(Probe::points).collect_vec();
        let spots = pieces.par_iter().map(|piece: &Assembled| piece.find_spots(&points)).collect();
        let halo =
            Halo::connect(bus, pieces.iter().map(|piece| (piece.piece().id, piece.candidates())).collect()).await;
        Ok(Self { model, pieces, spots, halo })
    }

    pub fn readiness(&self) -> Vec<Readiness> {
        let describe = |(index, (assembled, spots)): (usize, (&Assembled, &Vec<Spot>))| {
            let (mesh, shared) = (&assembled.piece().mesh, self.halo.shared_by(index).len());
            Readiness {
                piece: assembled.piece().id,
                is_anchored: assembled.is_anchored,
                neighbours: self.halo.neighbours_of(index),
                somewhere: mesh.cell_map(0).middle(),
                bytes: adviser::piece_bytes(mesh.dim, (assembled.unknown_count() - shared) as f64, shared as f64),
                found: spots.iter().map(|spot| (spot.probe, spot.point)).collect(),
            }
        };
        self.pieces.iter().zip(&self.spots).enumerate().map(describe).collect()
    }

    /// Factors the pieces, calls `on_factored`, and relaxes the interfaces for as long as the root's `judge` says.
    pub async fn solve(
        self,
        bus: &Bus<'_>,
        on_factored: impl FnOnce(),
        judge: impl FnMut(Vec<Progress>) -> Verdict,
    ) -> Result<Solved<'m>, Agreed> {
        let Self { model, pieces, spots, halo } = self;
        let condense = |(index, piece)| Condensed::new(piece, &halo.shared_by(index));
        let condensed = bus.agree(on_threads(pieces.into_par_iter().enumerate(), condense)).await?;
        let solvers = condensed.iter().map(|piece| piece as &dyn Solver).collect_vec();
        let blame = |piece: PieceId| crate::solver::singular(&model.subdomains[piece.subdomain as usize]);
        let preconditioner = Balancing::new(bus, &halo, &solvers, blame).await?;
        on_factored();

        let relaxed = conjugate_gradients(bus, &halo, &solvers, &preconditioner, judge).await;
        drop(preconditioner);
        let expand = |(index, piece): (usize, Condensed<'m>)| piece.expand(&halo.values_of(index, &relaxed.values));
        let solutions = condensed.into_par_iter().enumerate().map(expand).collect();
        Ok(Solved { solutions, spots, ending: relaxed.ending, solves: relaxed.solves + 1 })
    }
}

impl Solved<'_> {
    /// The whole model's measurements, on the root.
    pub async fn measure(&self, bus: &Bus<'_>, model: &Model) -> Result<Option<Measurements>, Agreed> {
        let measure_piece = |(solution, spots): (&Solution, &Vec<Spot>)| {
            let (ledger, junctions) = solution.flows()?;
            let mut readings = BTreeMap::<usize, Reading>::new();
            for (probe, reading) in solution.readings(spots) {
                readings.entry(probe).or_default().merge(reading, &model.probes[probe]);
            }
            let range = solution
                .values()
                .iter()
                .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], &u| [low.min(u), high.max(u)]);
            let ranges = BTreeMap::from([(solution.piece().subdomain(), range)]);
            Ok((
                Measurements { ledger, readings, ranges, error: solution.error_norms().unwrap_or_default() },
                junctions,
            ))
        };
        let measured = bus.agree(on_threads((&self.solutions, &self.spots), measure_piece)).await?;
        let (measurements, junctions): (Vec<_>, Vec<_>) = measured.into_iter().unzip();
        let merge = |all: Vec<Measurements>| {
            all.into_iter().fold(Measurements::default(), |sum, one| sum.merged(one, &model.probes))
        };
        let mut own = merge(measurements);

        let homeward =
            junctions.into_iter().flatten().map(|(label, junction)| (label.home as usize, (label, junction)));
        let mut junctions = IndexMap::<Label, Junction, rustc_hash::FxBuildHasher>::default();
        for (label, junction) in bus.deliver(Topic::Flows, homeward).await {
            junctions.entry(label).or_default().merge(junction);
        }
        junctions.values().for_each(|junction| junction.settle(&mut own.ledger));
        Ok(bus.gather(Topic::Readings, own).await.map(merge))
    }
}
