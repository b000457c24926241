//! Reads the error indicators and the scales off a check, as it runs.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::trial::flow_scale;
use crate::adviser::accuracy::{END, FIRST_EXTREME, Indicators, OVER_TIME};
use crate::bus::Bus;
use crate::host::Host;
use crate::model::{Field, Model};
use crate::protocol::{PieceId, Topic};
use crate::readout::{FlowTotals, Indicator, Spread};

/// A mesh must serve a transient run throughout, so it is judged at this many times, evenly spread.
const SAMPLES: f64 = 16.0;

#[derive(Default)]
pub struct Samples {
    /// The indicators of each subdomain that this rank leads.
    pub indicators: BTreeMap<usize, Indicators>,
    /// The spread of each probe's quantity, and after those, that of the displacement.
    pub spreads: Vec<Spread>,
    pub largest_flows: BTreeMap<Field, f64>,
}

pub struct Sampler {
    /// The time of the last even sample, the time between two, and the times of the probes' extremes.
    last: f64,
    spacing: f64,
    moments: Vec<f64>,
    /// By set, the indicators of each field on each piece.
    sets: Vec<BTreeMap<(Field, PieceId), Vec<Indicator>>>,
    samples: Samples,
}

impl Sampler {
    pub fn new(model: &Model, moments: Vec<f64>) -> Self {
        let (last, spacing) = model.time.as_ref().map_or((0.0, 0.0), |it| (it.start, (it.end - it.start) / SAMPLES));
        // A start that was computed has the first sample.
        let last = if model.has_computed_start() { last - spacing } else { last };
        let sets = vec![BTreeMap::new(); FIRST_EXTREME + moments.len()];
        Self { last, spacing, moments, sets, samples: Samples::default() }
    }

    /// A sampler that takes no indicators.
    pub fn of_scales(model: &Model) -> Self {
        Self { sets: Vec::new(), ..Self::new(model, Vec::new()) }
    }

    /// The sets that a step to this time adds to, each with its weight.
    pub fn due(&self, time: f64) -> Vec<(usize, f64)> {
        let share = (time - self.last) / self.spacing;
        let moments = self.moments.iter().positions(|moment| (moment - time).abs() <= 1e-12 * time.abs());
        let even = (share > 0.999).then_some((OVER_TIME, share / SAMPLES));
        moments.map(|index| (FIRST_EXTREME + index, 1.0)).chain(even).collect()
    }

    pub async fn take(&mut self, bus: &Bus<'_>, host: &Host<'_>, sets: &[(usize, f64)]) {
        for (key, indicators) in (!self.sets.is_empty()).then(|| host.indicators()).into_iter().flatten() {
            for &(set, weight) in sets {
                let sums = self.sets[set].entry(key).or_insert_with(|| vec![Indicator::default(); indicators.len()]);
                izip!(sums, &indicators).for_each(|(sum, more)| sum.add(more, weight));
            }
        }
        let spreads = host.spreads();
        self.samples.spreads.resize(spreads.len(), Spread::EMPTY);
        izip!(&mut self.samples.spreads, spreads).for_each(|(spread, more)| *spread = spread.merged(more));
        if sets.iter().any(|set| set.0 == OVER_TIME) {
            self.last = host.time();
            let merge = |mut some: BTreeMap<Field, FlowTotals>, more: BTreeMap<Field, FlowTotals>| {
                more.into_iter().for_each(|(field, totals)| some.entry(field).or_default().merge(totals));
                some
            };
            for (field, totals) in
                bus.fold(Topic::Accuracy, host.flows(bus).await.unwrap_or_default(), merge).await.unwrap_or_default()
            {
                let largest = self.samples.largest_flows.entry(field).or_default();
                *largest = largest.max(flow_scale(&totals).largest);
            }
        }
    }

    /// Takes the last sample, and sends the indicators to the `leads` of their subdomains.
    pub async fn finish(mut self, bus: &Bus<'_>, host: &Host<'_>, leads: &[usize]) -> Samples {
        self.take(bus, host, &[(END, 1.0)]).await;
        let (count, mut samples) = (self.sets.len(), self.samples);
        let all =
            self.sets.into_iter().enumerate().flat_map(|(set, of_set)| of_set.into_iter().map(move |it| (set, it)));
        let outgoing = all.map(|(set, ((field, id), indicators))| {
            let piece = &host.space.pieces[host.space.position(id)];
            (leads[piece.subdomain()], (piece.subdomain(), field, set, piece.cells.clone(), indicators))
        });
        for (subdomain, field, set, cells, indicators) in bus.deliver(Topic::Accuracy, outgoing).await {
            let sets = samples
                .indicators
                .entry(subdomain)
                .or_default()
                .entry(field)
                .or_insert_with(|| vec![Vec::new(); count]);
            let (whole, end) = (&mut sets[set], cells.last().map_or(0, |run| run.end as usize));
            whole.resize(whole.len().max(end), Indicator::default());
            cells.into_iter().flatten().zip(indicators).for_each(|(cell, indicator)| whole[cell as usize] = indicator);
        }
        let merge =
            |some: Vec<Spread>, more: Vec<Spread>| izip!(some, more).map(|(one, other)| one.merged(other)).collect();
        Samples { spreads: bus.combine(Topic::Accuracy, samples.spreads, merge).await, ..samples }
    }
}
