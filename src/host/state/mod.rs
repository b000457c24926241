//! All that the pieces must remember to go on, in terms that no splitting or placement changes.

pub mod slot;
mod tables;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

use slot::{Slot, landmarks, shards_of, slot, table_of};
use tables::{HEAT_DRAWN, Tables};

use super::Host;
use super::exchange::CoolantLevels;
use super::solid::{Imprint, Solid};
use super::system::System;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::model::Field;
use crate::protocol::{Piece, PieceId, Shard, TimeLevel, Topic};
use crate::readout::{Distortion, Excursions};

const IN_SUBSTEPS: &str = "u in substeps";

/// The values and the history of every field on some pieces. A host restores a state after its model has changed, after
/// its pieces have moved, from a checkpoint, and on new meshes.
#[derive(Clone)]
pub struct State {
    /// `None` for the checkpoint of a steady run.
    global_state: Option<GlobalState>,
    /// The shards, keyed by piece and table name.
    shards: BTreeMap<(PieceId, String), Shard>,
    /// The state of the contacts, which is only a first guess.
    imprints: Vec<Imprint>,
}

/// The part of a transient state that belongs to no node.
#[derive(Clone, Serialize, Deserialize)]
pub struct GlobalState {
    #[serde(rename = "moment")]
    pub time_level: TimeLevel,
    last_substep: TimeLevel,
    /// The number of solves of each subdomain.
    solves: Vec<usize>,
    excursions: Excursions,
    /// Not every checkpoint has the distortion.
    #[serde(default)]
    distortion: Distortion,
    #[serde(default)]
    coolants: CoolantLevels,
    /// As in `Flow`.
    #[serde(default)]
    enters_from_rest: bool,
}

/// A slot for each piece, with its values and those of `earlier` past time levels.
fn slots<'a>(system: &'a mut System, table: Option<&'static str>, earlier: usize) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for local in &mut system.locals {
        let (empty, size) = (slot(local.layout(), table), local.values.len());
        local.past[..earlier].iter_mut().for_each(|past| past.resize(size, 0.0));
        let vectors = chain!([&mut local.values], &mut local.past[..earlier]).map(Vec::as_mut_slice).collect();
        slots.push(Slot { vectors, ..empty });
    }
    slots
}

impl System<'_> {
    /// This system's part of the state of a steady model.
    pub(super) fn shards(&self) -> Vec<Shard> {
        self.locals.iter().flat_map(|local| shards_of(local, local.values.clone())).collect()
    }
}

impl Host<'_> {
    fn slots(&mut self) -> Vec<Slot<'_>> {
        let earlier = if self.time_level.weights[0] == 0.0 { 0 } else { 2 };
        let mut all = self.scalars.systems.values_mut().flat_map(|system| slots(system, None, earlier)).collect_vec();
        all.extend(self.solid.iter_mut().flat_map(|solid| slots(&mut solid.system, None, 0)));
        if let Some(substeps) = &mut self.substeps {
            let (system, accounts) = substeps.accounts();
            for (local, account) in system.locals.iter().zip(accounts) {
                for (table, vectors) in [(HEAT_DRAWN, account.heat), ("values seen", account.values)] {
                    let whole = slot(local.layout(), Some(table));
                    let keys = account.ghosts.iter().map(|&ghost| whole.keys[ghost]).collect();
                    all.push(Slot { keys, vectors, ..whole });
                }
            }
            all.extend(slots(system, Some(IN_SUBSTEPS), earlier));
        }
        all
    }

    /// This rank's part of the state, between two solves.
    pub fn shards(&mut self) -> Vec<Shard> {
        let space = self.space.clone();
        self.slots()
            .into_iter()
            .map(Slot::into_shard)
            .chain(space.pieces.iter().map(|piece| landmarks(piece)))
            .collect()
    }

    /// A copy of this rank's state. Call it between two solves.
    pub fn state(&mut self) -> State {
        let shards =
            self.slots().into_iter().map(|slot| ((slot.piece, slot.table.clone()), slot.into_shard())).collect();
        let imprints = self.solid.as_ref().map(Solid::imprints).unwrap_or_default();
        State { global_state: Some(self.own_global_state()), shards, imprints }
    }

    /// Loads a state into the pieces. Values for which the state has no table stay as they are.
    async fn take_up(&mut self, bus: &Bus<'_>, State { global_state, shards, imprints }: State) {
        if let Some(solid) = &mut self.solid {
            solid.expect(bus, &imprints).await;
        }
        global_state.into_iter().for_each(|global_state| self.take_global_state(global_state));
        let mut filled = Vec::new();
        for slot in self.slots() {
            if let Some(shard) = shards.get(&(slot.piece, slot.table.clone())).filter(|it| !it.columns.is_empty()) {
                filled.push(slot.field);
                slot.fill(shard);
            }
        }
        let union = |some: Vec<Field>, more: Vec<Field>| some.into_iter().chain(more).sorted().dedup().collect();
        let filled = bus.combine(Topic::Save, union(filled, Vec::new()), union).await;
        self.systems_mut().for_each(|system| system.has_guess |= filled.contains(&system.field));
        self.scalars.publish_all(bus, self.time_level).await;
    }

    /// Takes the steady solution of another model on the same space as the first guess.
    pub async fn start_from(&mut self, bus: &Bus<'_>, state: &State) {
        let mut state = state.clone();
        if let Some(global) = &mut state.global_state {
            (global.solves, global.excursions, global.distortion) = Default::default();
        }
        self.take_up(bus, state).await;
    }

    /// The part of a steady state that stays while the displacement is solved.
    pub fn scalar_shards(&self) -> Vec<Shard> {
        if self.solid.is_some() { self.scalars.shards(&[]) } else { Vec::new() }
    }

    /// The global state, merged over all ranks. Only the root gets it.
    pub async fn global_state(&self, bus: &Bus<'_>) -> Option<GlobalState> {
        let merge = |mut some: (Excursions, Distortion), more: (Excursions, Distortion)| {
            some.0.merge(more.0);
            (some.0, some.1.max(more.1))
        };
        let own = self.own_global_state();
        let (excursions, distortion) = bus.fold(Topic::Save, (own.excursions, own.distortion), merge).await?;
        Some(GlobalState { excursions, distortion, ..own })
    }

    fn own_global_state(&self) -> GlobalState {
        GlobalState {
            excursions: self.excursions.clone(),
            distortion: self.distortion(),
            coolants: self.scalars.exchange.as_ref().map(|it| it.channels.levels.clone()).unwrap_or_default(),
            enters_from_rest: self.flow.as_ref().is_some_and(|flow| flow.enters_from_rest),
            time_level: self.time_level,
            last_substep: self.substeps.as_ref().map_or_else(TimeLevel::default, |substeps| substeps.time_level),
            solves: (0..self.model.subdomains.len()).map(|subdomain| self.solves(subdomain)).collect(),
        }
    }

    fn take_global_state(
        &mut self,
        GlobalState { time_level, last_substep, solves, excursions, distortion, coolants, enters_from_rest }: GlobalState,
    ) {
        self.flow.iter_mut().for_each(|flow| flow.enters_from_rest = enters_from_rest);
        if let Some(levels) = self.scalars.coolants() {
            *levels = coolants;
        }
        self.solid.iter_mut().for_each(|solid| solid.distortion = distortion);
        (self.time_level, self.earlier_solves, self.excursions) = (time_level, solves, excursions);
        self.substeps.iter_mut().for_each(|substeps| substeps.time_level = last_substep);
    }

    /// Takes up the state of a checkpoint. On each job's first rank, `read` gives all shards of a table of a subdomain.
    pub async fn restore(
        &mut self,
        bus: &Bus<'_>,
        global_state: Option<GlobalState>,
        read: impl Fn(&str, usize) -> Result<Vec<Shard>>,
    ) -> Result<(), Agreed> {
        // The time level tells how many earlier steps the tables have.
        self.time_level = global_state.as_ref().map_or(self.time_level, |global_state| global_state.time_level);
        self.restore_outside_solvers(bus, &read).await?;
        let model = self.model;
        let other_mesh = |subdomain: usize| {
            let cause = "its mesh is not the one in the checkpoint; resume with the same version of the program, and under `accuracy` with the same `time.end`";
            model.subdomains[subdomain].fault(cause)
        };
        let wanted = self.shards().into_iter().map(|shard| Shard { columns: Vec::new(), ..shard }).collect_vec();
        let mut tables = Tables::default();
        let found = bus.ask_head(Topic::Save, wanted, |wanted| tables.fill(wanted, &read, other_mesh)).await;
        let mut found = bus.agree(found).await?;

        let marks = found.split_off(found.len() - self.space.pieces.len());
        let has_moved = |(piece, saved): &(&Arc<Piece>, &Shard)| {
            let own = landmarks(piece).columns;
            own.iter().flatten().zip(saved.columns.iter().flatten()).any(|(a, b)| (a - b).abs() > piece.tolerance)
        };
        let moved =
            self.space.pieces.iter().zip(&marks).filter(has_moved).map(|(piece, _)| other_mesh(piece.subdomain()));
        bus.agree(Fault::any(moved)).await?;

        let shards = self.slots().into_iter().map(|slot| (slot.piece, slot.table)).zip(found).collect();
        self.take_up(bus, State { global_state, shards, imprints: Vec::new() }).await;
        // Outside solvers have solved for the displacement with the last step, and cannot repeat that.
        if self.outside.contains_key(&Field::DISPLACEMENT) && self.time_level.weights[0] != 0.0 && !model.has_contact()
        {
            self.solid.iter_mut().for_each(|solid| solid.count_for(self.time_level));
        }
        Ok(())
    }
}
