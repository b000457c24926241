//! All that the pieces must remember to go on, in terms that no splitting or placement changes.

mod luggage;
pub mod slot;
mod succession;
mod tables;

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

pub use luggage::Luggage;
use slot::{Slot, landmarks, shards_of, slot};
use tables::{HEAT_DRAWN, Tables};

use super::Host;
use super::system::System;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::protocol::{Moment, Piece, Shard, Topic};
use crate::solver::field::{Distortion, Excursions};

/// The part of a transient state that belongs to no node.
#[derive(Serialize, Deserialize)]
pub struct Bearings {
    pub moment: Moment,
    last_substep: Moment,
    /// By subdomain.
    solves: Vec<usize>,
    excursions: Excursions,
    /// Not every checkpoint has it.
    #[serde(default)]
    distortion: Distortion,
}

/// The values of each piece, and this many earlier time steps.
fn slots<'a>(system: &'a mut System, table: Option<&'static str>, earlier: usize) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for direct in &mut system.directs {
        let (empty, size) = (slot(direct.layout(), table), direct.values.len());
        direct.past[..earlier].iter_mut().for_each(|past| past.resize(size, 0.0));
        let vectors = chain!([&mut direct.values], &mut direct.past[..earlier]).map(Vec::as_mut_slice).collect();
        slots.push(Slot { vectors, ..empty });
    }
    slots
}

impl System<'_> {
    /// In a steady model.
    pub(super) fn shards(&self) -> Vec<Shard> {
        self.directs.iter().flat_map(|direct| shards_of(direct, direct.values.clone())).collect()
    }
}

impl Host<'_> {
    fn slots(&mut self) -> Vec<Slot<'_>> {
        let earlier = if self.moment.weights[0] == 0.0 { 0 } else { 2 };
        let mut all = self.heat.as_mut().map_or_else(Vec::new, |heat| slots(heat, None, earlier));
        all.extend(self.solid.iter_mut().flat_map(|solid| slots(&mut solid.system, None, 0)));
        if let Some(substeps) = &mut self.substeps {
            let (system, accounts) = substeps.accounts();
            for (direct, account) in system.directs.iter().zip(accounts) {
                for (table, vectors) in [(HEAT_DRAWN, account.heat), ("values seen", account.values)] {
                    let whole = slot(direct.layout(), Some(table));
                    let keys = account.ghosts.iter().map(|&ghost| whole.keys[ghost]).collect();
                    all.push(Slot { keys, vectors, ..whole });
                }
            }
            all.extend(slots(system, Some("u in substeps"), earlier));
        }
        all
    }

    /// This rank's part of the state, between two solves.
    pub fn shards(&mut self) -> Vec<Shard> {
        let pieces = self.pieces;
        self.slots().into_iter().map(Slot::into_shard).chain(pieces.iter().map(landmarks)).collect()
    }

    /// The part of a steady state that stays while the displacement is solved.
    pub fn shards_of_heat(&self) -> Vec<Shard> {
        self.heat.iter().filter(|_| self.solid.is_some()).flat_map(System::shards).collect()
    }

    /// On the root.
    pub async fn bearings(&self, bus: &Bus<'_>) -> Option<Bearings> {
        let merge = |mut some: (Excursions, Distortion), more: (Excursions, Distortion)| {
            some.0.merge(more.0);
            (some.0, some.1.max(more.1))
        };
        let own = self.own_bearings();
        let (excursions, distortion) = bus.fold(Topic::Save, (own.excursions, own.distortion), merge).await?;
        Some(Bearings { excursions, distortion, ..own })
    }

    fn own_bearings(&self) -> Bearings {
        Bearings {
            excursions: self.excursions.clone(),
            distortion: self.distortion(),
            moment: self.moment,
            last_substep: self.substeps.as_ref().map_or_else(Moment::default, |substeps| substeps.moment),
            solves: (0..self.model.subdomains.len()).map(|subdomain| self.solves(subdomain)).collect(),
        }
    }

    fn take_bearings(&mut self, Bearings { moment, last_substep, solves, excursions, distortion }: Bearings) {
        self.solid.iter_mut().for_each(|solid| solid.distortion = distortion);
        (self.moment, self.earlier_solves, self.excursions) = (moment, solves, excursions);
        self.substeps.iter_mut().for_each(|substeps| substeps.moment = last_substep);
    }

    /// Takes up a state. On each job's first rank, `read` gives all shards of a table of a subdomain. What it has no
    /// table for stays as it is.
    pub async fn restore(
        &mut self,
        bus: &Bus<'_>,
        bearings: Option<Bearings>,
        read: impl Fn(&str, usize) -> Result<Vec<Shard>>,
    ) -> Result<(), Agreed> {
        bearings.into_iter().for_each(|bearings| self.take_bearings(bearings));
        self.restore_guests(bus, &read).await?;
        let model = self.model;
        let other_mesh = |subdomain: usize| {
            let cause = "its mesh is not the one in the checkpoint; resume with the same version of the program, and under `accuracy` with the same `time.end`";
            model.subdomains[subdomain].fault(cause)
        };
        let wanted = self.shards().into_iter().map(|shard| Shard { columns: Vec::new(), ..shard }).collect_vec();
        let mut tables = Tables::default();
        let found = bus.ask_head(Topic::Save, wanted, |wanted| tables.fill(wanted, &read, other_mesh)).await;
        let mut found = bus.agree(found).await?;

        let marks = found.split_off(found.len() - self.pieces.len());
        let has_moved = |(piece, saved): &(&Piece, &Shard)| {
            let own = landmarks(piece).columns;
            own.iter().flatten().zip(saved.columns.iter().flatten()).any(|(a, b)| (a - b).abs() > piece.tolerance)
        };
        let moved = self.pieces.iter().zip(&marks).filter(has_moved).map(|(piece, _)| other_mesh(piece.subdomain()));
        bus.agree(Fault::any(moved)).await?;

        let has_displacement = found.iter().any(|shard| shard.table == "displacement" && !shard.columns.is_empty());
        let has_displacement = bus.combine(Topic::Save, has_displacement, |a, b| a || b).await;
        self.slots().into_iter().zip(&found).for_each(|(slot, shard)| slot.fill(shard));
        let fast = self.substeps.iter_mut().map(|substeps| &mut substeps.system);
        let solid = self.solid.iter_mut().filter(|_| has_displacement).map(|solid| &mut solid.system);
        chain!(&mut self.heat, fast, solid).for_each(|system| system.has_guess = true);
        Ok(())
    }
}
