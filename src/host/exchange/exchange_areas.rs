//! The exchange areas of all pairs of zones that see each other: a sparse, symmetric matrix whose rows the ranks share.

use itertools::{Itertools, izip};

use crate::bus::Bus;
use crate::linalg::axpy;
use crate::physics::radiation::{Finish, Radiator, Row, Tracer};
use crate::protocol::Topic;
use crate::threads;

/// The rounds of the scaling that takes the rays' noise out of the rows' sums.
const SCALINGS: usize = 12;
/// Neighbouring zones go to one rank and thread in runs of this many.
const RUN: usize = 32;

/// The matrix is the rows plus their transpose, plus a diagonal. With `open`, each row adds up to its zone's area exactly,
/// so no heat is created.
pub struct ExchangeAreas {
    rows: Vec<Row>,
    diagonal: Vec<f64>,
    /// For each zone, the area that sees the surroundings.
    pub open: Vec<f64>,
    /// For each zone, the boundary whose radiation reaches it first. `None` if it takes no part in the exchange.
    pub sources: Vec<Option<usize>>,
}

impl ExchangeAreas {
    /// Traces the rays of the zones that emit, then those of the zones that these see, and so on.
    pub async fn trace(bus: &Bus<'_>, tracer: &Tracer<'_>) -> Self {
        let emitter = |it: &Radiator| if let Finish::Grey(boundary) = it.finish { Some(boundary) } else { None };
        let (mut sources, mut rows) = (tracer.zones.iter().map(emitter).collect_vec(), Vec::new());
        let mut wave = sources.iter().positions(Option::is_some).collect_vec();
        while !wave.is_empty() {
            let (own, first) = (wave.chunks(RUN).skip(bus.rank()).step_by(bus.ranks()), rows.len());
            rows.extend(threads::map(own, |run| run.iter().map(|&zone| tracer.trace(zone)).collect_vec()).flatten());
            let links = rows[first..].iter().flat_map(|row| row.links.iter().map(|link| (link.0 as usize, row.zone)));
            let reached = links.filter(|link| sources[link.0].is_none()).map(|(zone, from)| (zone, sources[from]));
            let union = |some: Vec<_>, more: Vec<_>| {
                some.into_iter().chain(more).sorted_unstable().dedup_by(|a: &(usize, _), b| a.0 == b.0).collect()
            };
            let own = reached.into_grouping_map().min().into_iter().collect();
            let reached: Vec<(usize, Option<usize>)> =
                bus.combine(Topic::Exchange, union(own, Vec::new()), union).await;
            reached.iter().for_each(|&(zone, source)| sources[zone] = source);
            wave = reached.into_iter().map(|it| it.0).collect();
        }
        let mut open = vec![0.0; tracer.zones.len()];
        rows.iter().for_each(|row| open[row.zone] = row.open);
        Self { rows, diagonal: vec![0.0; open.len()], open: bus.sums(open).await, sources }
    }

    /// Scales rows and columns alike until the rows about add up to the `areas`, and leaves the rest to the diagonal.
    /// What escapes from a zone that is not `may_leak` returns to it.
    pub async fn balance(&mut self, bus: &Bus<'_>, areas: &[f64], may_leak: impl Fn(usize) -> bool) {
        let mut unpaired = vec![0.0; areas.len()];
        self.rows.iter().for_each(|row| unpaired[row.zone] = row.open + row.blind);
        let (unpaired, mut scales) = (bus.sums(unpaired).await, vec![1.0; areas.len()]);
        for _ in 0..SCALINGS {
            let paired = self.times(bus, &scales).await;
            for (scale, area, paired, unpaired) in
                izip!(&mut scales, areas, paired, &unpaired).filter(|it| it.2 + it.3 > 0.0)
            {
                *scale = (*scale * area / (paired + unpaired)).sqrt();
            }
        }
        threads::each(self.rows.chunks_mut(RUN), |rows| {
            for Row { zone, links, .. } in rows {
                links.iter_mut().for_each(|(other, area)| *area *= (scales[*zone] * scales[*other as usize]) as f32);
            }
        });
        let paired = self.times(bus, &vec![1.0; areas.len()]).await;
        for zone in 0..areas.len() {
            self.open[zone] *= if may_leak(zone) { scales[zone] } else { 0.0 };
            self.diagonal[zone] = areas[zone] - self.open[zone] - paired[zone];
        }
    }

    /// The product with a vector that all ranks have.
    pub async fn times(&self, bus: &Bus<'_>, x: &[f64]) -> Vec<f64> {
        let of_rows = |rows: &[Row]| {
            let mut sums = vec![0.0; x.len()];
            for Row { zone, links, .. } in rows {
                let (own, mut gathered) = (x[*zone], 0.0);
                for &(other, area) in links {
                    gathered += f64::from(area) * x[other as usize];
                    sums[other as usize] += f64::from(area) * own;
                }
                sums[*zone] += gathered;
            }
            sums
        };
        let mut own = vec![0.0; x.len()];
        let shares = self.rows.chunks(self.rows.len().div_ceil(threads::count()).max(RUN));
        threads::map(shares, of_rows).for_each(|more| axpy(&mut own, 1.0, &more));
        izip!(bus.sums(own).await, &self.diagonal, x).map(|(sum, diagonal, x)| sum + diagonal * x).collect()
    }
}
