//! The coarse modes of a rank's pieces, whose values the root finds for the whole model.

use indexmap::IndexSet;
use itertools::{Itertools, iproduct};

use super::station::Station;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::Symmetry;
use crate::relax::gathered::Gathered;

/// The pieces' coarse matrices may have this many entries in all, since the root must hold them.
const MAX_ENTRIES: f64 = 1e8;

pub struct CoarseModes {
    pub system: Gathered,
    /// For each piece, the number of each of its coarse modes among the rank's.
    numbers: Vec<Vec<usize>>,
    count: usize,
}

impl CoarseModes {
    pub async fn new(bus: &Bus<'_>, symmetry: Symmetry, stations: &[Station]) -> Result<Self, Agreed> {
        let size = bus.sum(stations.iter().map(|station| station.coarse_matrix().len() as f64).sum()).await;
        let too_large = "the coarse problem of these relaxers is too large for the root; remove `relaxation`, \
                         `acceleration`, `omega` and `policy`, or use a smaller `split`";
        bus.agree(if size > MAX_ENTRIES { Err(Fault::run(too_large)) } else { Ok(()) }).await?;

        let (mut names, mut numbers, mut entries) = (IndexSet::new(), Vec::new(), Vec::new());
        for station in stations {
            let modes = station.ports.iter().flat_map(|port| (port.relaxed()..port.rows.len()).map(|k| (port.name, k)));
            let own = modes.map(|(name, mode)| names.insert_full((name, mode as u32)).0).collect_vec();
            let (matrix, all) = (station.coarse_matrix(), iproduct!(0..own.len(), 0..own.len()));
            let stored = all.filter(|(i, j)| symmetry == Symmetry::General || i >= j);
            entries.extend(stored.map(|(i, j)| (own[i] as u32, own[j] as u32, matrix[[i, j]])));
            numbers.push(own);
        }
        let count = names.len();
        Ok(Self { system: Gathered::new(bus, symmetry, (names.into_iter().collect(), entries)).await?, numbers, count })
    }

    pub fn load(&self, stations: &[Station]) -> Vec<f64> {
        let mut load = vec![0.0; self.count];
        for (numbers, station) in self.numbers.iter().zip(stations) {
            numbers.iter().zip(station.coarse_load()).for_each(|(&number, own)| load[number] += own);
        }
        load
    }

    pub fn hand_out(&self, values: &[f64], stations: &mut [Station]) {
        for (numbers, station) in self.numbers.iter().zip(stations) {
            station.take_coarse(numbers.iter().map(|&number| values[number]).collect());
        }
    }
}
