//! Collects what the pieces measure, on the root.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::agent::host::Host;
use crate::agent::host::system::agree_on_pieces;
use crate::bus::{Agreed, Bus};
use crate::model::Probe;
use crate::protocol::{Label, Topic};
use crate::solver::direct::Direct;
use crate::solver::field::{Distortion, ErrorNorms, Excursions, Fields, Junction, Ledger, Reading, flows, inflow};
use crate::threads;

/// All of the summary but the probes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measurements {
    /// None before the first time step, which the flows need.
    pub ledger: Option<Ledger>,
    /// The least and the greatest `u`, by subdomain.
    pub ranges: BTreeMap<usize, [f64; 2]>,
    /// By outside part, the solves in the iteration, those in probing, and the seconds that the former took.
    pub solves: BTreeMap<usize, (usize, usize, f64)>,
    pub error: ErrorNorms,
    pub excursions: Excursions,
    pub distortion: Distortion,
}

impl Measurements {
    fn merged(mut self, other: Self) -> Self {
        other.ledger.into_iter().for_each(|ledger| self.ledger.get_or_insert_default().merge(ledger));
        for (subdomain, [low, high]) in other.ranges {
            let range = self.ranges.entry(subdomain).or_insert([low, high]);
            *range = [range[0].min(low), range[1].max(high)];
        }
        self.excursions.merge(other.excursions);
        self.solves.extend(other.solves);
        Self { error: self.error.merged(other.error), distortion: self.distortion.max(other.distortion), ..self }
    }
}

impl Host<'_> {
    /// Every probe's reading of the present fields. Also notes the tables that they exceed.
    pub async fn read_probes(&mut self, bus: &Bus<'_>, has_tables: bool) -> Option<Vec<Reading>> {
        let (probes, fields) = (&self.model.probes, self.fields());
        let read = |(index, probe): (usize, &Probe)| {
            let reached = fields
                .iter()
                .zip(&self.locations)
                .filter(|(fields, _)| probe.reaches(fields.layout().piece.subdomain()));
            let readings: Vec<_> =
                threads::map(reached, |(fields, locations)| fields.reading(probe, &locations[index])).collect();
            readings.into_iter().fold(Reading::default(), |sum, reading| sum.merged(reading, probe))
        };
        let own: Vec<Reading> = probes.iter().enumerate().map(read).collect();
        let excursions: Vec<_> =
            threads::map(fields.iter().filter(|_| has_tables), |fields| fields.excursions()).collect();
        drop(fields);
        excursions.into_iter().for_each(|found| self.excursions.merge(found));
        let merge = |sums: Vec<Reading>, more: Vec<Reading>| {
            itertools::izip!(sums, more, probes).map(|(sum, more, probe)| sum.merged(more, probe)).collect()
        };
        bus.gather(Topic::Readings, own).await?.into_iter().reduce(merge)
    }

    pub async fn measure(&mut self, bus: &Bus<'_>) -> Option<Measurements> {
        let of_piece = |fields: &Fields| Measurements {
            ranges: fields.range().map(|range| (fields.layout().piece.subdomain(), range)).into_iter().collect(),
            error: fields.error_norms().unwrap_or_default(),
            ..Measurements::default()
        };
        let of_pieces: Vec<_> = threads::map(self.fields().iter(), of_piece).collect();
        let ledger = self.flows(bus).await;
        let solves = self
            .guests()
            .map(|guest| (guest.index, (guest.link.solves, guest.probing_solves, guest.link.seconds)))
            .collect();
        let (excursions, distortion) = (self.excursions.clone(), self.distortion());
        let own = Measurements { ledger, solves, excursions, distortion, ..Measurements::default() };
        let own = of_pieces.into_iter().fold(own, Measurements::merged);
        bus.gather(Topic::Readings, own).await?.into_iter().reduce(Measurements::merged)
    }

    /// The largest on this rank so far.
    pub(in crate::agent::host) fn distortion(&self) -> Distortion {
        self.solid.as_ref().map(|solid| solid.distortion).unwrap_or_default()
    }

    /// This rank's part, for the present values.
    pub async fn flows(&self, bus: &Bus<'_>) -> Option<Ledger> {
        if self.earlier_flows.is_some() || (self.model.time.is_some() && self.moment.weights[0] == 0.0) {
            return self.earlier_flows.clone();
        }
        // An iterate that failed may lie where the laws do not hold; its flows are then unknown.
        self.ledger(bus).await.ok()
    }

    /// The mean `u` of all that flows in.
    async fn carried_level(&self, bus: &Bus<'_>, directs: &[Direct<'_>]) -> f64 {
        if self.model.subdomains.iter().flat_map(|it| &it.heat).all(|heat| heat.velocity.is_none()) {
            return 0.0;
        }
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let own = threads::map(directs.iter(), |direct| inflow(direct, self.moment)).fold([0.0; 2], add);
        let [flow, carried] = bus.combine(Topic::Flows, own, add).await;
        if flow > 0.0 { carried / flow } else { 0.0 }
    }

    async fn ledger(&self, bus: &Bus<'_>) -> Result<Ledger, Agreed> {
        let directs = self.heat.as_ref().map_or(&[][..], |heat| &heat.directs);
        let of_solver = |(index, direct): (usize, &Direct)| {
            let seated = self.outside.as_ref().and_then(|outside| outside.behind(index));
            seated.map_or_else(Vec::new, |seated| seated.fluxes_in(index, direct.values.len()))
        };
        let fluxes: Vec<_> = directs.iter().enumerate().map(of_solver).collect();
        let level = self.carried_level(bus, directs).await;
        let of_piece = |(index, direct): (usize, &Direct)| {
            let piece = direct.layout().piece.id;
            match self.substeps.as_ref().and_then(|substeps| Some((substeps, substeps.system.position(piece)?))) {
                Some((substeps, index)) => {
                    (piece, flows(&substeps.system.directs[index], substeps.moment, &substeps.in_transit(index), level))
                }
                None => (piece, flows(direct, self.moment, &fluxes[index], level)),
            }
        };
        let (ledgers, junctions): (Vec<_>, Vec<_>) =
            agree_on_pieces(bus, threads::map(directs.iter().enumerate(), of_piece).collect())
                .await?
                .into_iter()
                .unzip();
        let mut ledger = Ledger::default();
        ledgers.into_iter().for_each(|own| ledger.merge(own));

        let homeward =
            junctions.into_iter().flatten().map(|(label, junction)| (label.home as usize, (label, junction)));
        let mut junctions = IndexMap::<Label, Junction, rustc_hash::FxBuildHasher>::default();
        for (label, junction) in bus.deliver(Topic::Flows, homeward).await {
            junctions.entry(label).or_default().merge(junction);
        }
        junctions.values().for_each(|junction| junction.settle(&mut ledger));
        Ok(ledger)
    }
}
