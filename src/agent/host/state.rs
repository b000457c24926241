//! All that the pieces must remember to go on, in terms that no splitting or placement changes.
//!
//! A node goes by its number in its subdomain's whole mesh, and a ghost by its subdomain and its label.

use itertools::{Itertools, chain};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Host;
use super::system::System;
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::protocol::{Field, Moment, Piece, PieceId, Shard, Tag, Topic};
use crate::solver::direct::{Direct, Layout};
use crate::solver::field::Excursions;

/// The positions of some nodes, which show whether a mesh is still the same.
const LANDMARKS: &str = "landmarks";
const NODES_A_LANDMARK: u32 = 61;
/// The one table whose rows add up over the pieces that have them. In the others, those rows are equal.
const HEAT_DRAWN: &str = "heat drawn";

/// The part of a transient state that belongs to no node.
#[derive(Serialize, Deserialize)]
pub struct Bearings {
    pub moment: Moment,
    last_substep: Moment,
    /// By subdomain.
    solves: Vec<usize>,
    excursions: Excursions,
}

/// Where one piece keeps its rows of a table. Each vector holds `components` numbers for each key.
pub(super) struct Slot<'a> {
    table: &'static str,
    pub piece: PieceId,
    keys: Vec<u64>,
    components: usize,
    vectors: Vec<&'a mut [f64]>,
}

impl Slot<'_> {
    pub fn into_shard(self) -> Shard {
        let columns = self.vectors.iter().flat_map(|vector| {
            (0..self.components).map(|first| vector.iter().skip(first).step_by(self.components).copied().collect())
        });
        Shard {
            table: self.table.into(),
            subdomain: self.piece.subdomain as usize,
            columns: columns.collect(),
            keys: self.keys,
        }
    }

    pub fn fill(self, shard: &Shard) {
        for (vector, columns) in self.vectors.into_iter().zip(shard.columns.chunks(self.components)) {
            for (first, column) in columns.iter().enumerate() {
                let places = vector.iter_mut().skip(first).step_by(self.components);
                places.zip(column).for_each(|(place, &value)| *place = value);
            }
        }
    }
}

fn keys(layout: &Layout) -> Vec<u64> {
    // Where two neighbours share a node, a piece has a ghost of it for each.
    let key = |&(neighbour, Tag { label, .. }): &(usize, &Tag)| {
        let subdomains = (((neighbour as u32) << 16) ^ label.subdomain) | (1 << 31);
        u64::from(subdomains) << 32 | u64::from(label.node)
    };
    let ghosts = layout.ghosts.iter().map(key);
    layout.piece.nodes.iter().map(|&node| node.into()).chain(ghosts).collect()
}

/// A slot without its vectors.
fn slot<'a>(layout: &Layout, table: Option<&'static str>) -> Slot<'a> {
    let table = table.unwrap_or(if layout.field == Field::Heat { "u" } else { "displacement" });
    Slot { table, piece: layout.piece.id, keys: keys(layout), components: layout.components, vectors: Vec::new() }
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

fn landmarks(piece: &Piece) -> Shard {
    let marked = piece.nodes.iter().zip(&piece.mesh.points).filter(|(node, _)| *node % NODES_A_LANDMARK == 0);
    let (keys, points): (Vec<u64>, Vec<_>) = marked.map(|(&node, &point)| (u64::from(node), point)).unzip();
    let columns = (0..3).map(|axis| points.iter().map(|point| point[axis]).collect()).collect();
    Shard { table: LANDMARKS.into(), subdomain: piece.subdomain(), keys, columns }
}

/// The state of a steady piece with these values.
pub fn shards_of(direct: &Direct, mut values: Vec<f64>) -> [Shard; 2] {
    [Slot { vectors: vec![&mut values], ..slot(direct.layout(), None) }.into_shard(), landmarks(direct.layout().piece)]
}

impl System<'_> {
    /// In a steady model.
    pub(super) fn shards(&self) -> Vec<Shard> {
        self.directs.iter().flat_map(|direct| shards_of(direct, direct.values.clone())).collect()
    }
}

impl Host<'_> {
    pub(super) fn slots(&mut self) -> Vec<Slot<'_>> {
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
        let merge = |mut some: Excursions, more| {
            some.merge(more);
            some
        };
        let own = self.own_bearings();
        Some(Bearings { excursions: bus.fold(Topic::Save, own.excursions, merge).await?, ..own })
    }

    pub(super) fn own_bearings(&self) -> Bearings {
        Bearings {
            excursions: self.excursions.clone(),
            moment: self.moment,
            last_substep: self.substeps.as_ref().map_or_else(Moment::default, |substeps| substeps.moment),
            solves: (0..self.model.subdomains.len()).map(|subdomain| self.solves(subdomain)).collect(),
        }
    }

    pub(super) fn take_bearings(&mut self, Bearings { moment, last_substep, solves, excursions }: Bearings) {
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

/// One table of one subdomain, whole.
#[derive(Default)]
struct Table {
    rows: FxHashMap<u64, usize>,
    columns: Vec<Vec<f64>>,
    is_summed: bool,
}

impl Table {
    fn new(shards: Vec<Shard>, is_summed: bool) -> Self {
        let mut table = Self { is_summed, ..Self::default() };
        table.rows.reserve(shards.iter().map(|shard| shard.keys.len()).sum());
        for Shard { keys, columns, .. } in shards {
            table.columns.resize(columns.len(), Vec::new());
            for (index, key) in keys.into_iter().enumerate() {
                let next = table.rows.len();
                let row = *table.rows.entry(key).or_insert(next);
                for (whole, part) in table.columns.iter_mut().zip(&columns) {
                    if row == next {
                        whole.push(part[index]);
                    } else if is_summed {
                        whole[row] += part[index];
                    }
                }
            }
        }
        table
    }

    /// None if a key is unknown. The first to ask for a sum gets all of it.
    fn take(&mut self, keys: &[u64]) -> Option<Vec<Vec<f64>>> {
        let keys = keys.iter().take_while(|_| !self.columns.is_empty());
        let rows: Vec<usize> = keys.map(|key| self.rows.get(key).copied()).collect::<Option<_>>()?;
        let take = |value: &mut f64| if self.is_summed { std::mem::take(value) } else { *value };
        Some(self.columns.iter_mut().map(|column| rows.iter().map(|&row| take(&mut column[row])).collect()).collect())
    }
}

/// Those that the last rank has wanted, since the next is likely to want some too.
#[derive(Default)]
struct Tables(FxHashMap<(String, usize), Table>);

impl Tables {
    fn fill(
        &mut self,
        mut wanted: Vec<Shard>,
        read: impl Fn(&str, usize) -> Result<Vec<Shard>>,
        mismatch: impl Fn(usize) -> Fault,
    ) -> Result<Vec<Shard>> {
        let subdomains = wanted.iter().map(|shard| shard.subdomain).sorted().dedup().collect_vec();
        self.0.retain(|(_, subdomain), table| {
            table.is_summed || subdomains.is_empty() || subdomains.binary_search(subdomain).is_ok()
        });
        for shard in &mut wanted {
            let name = (shard.table.clone(), shard.subdomain);
            if !self.0.contains_key(&name) {
                self.0.insert(name.clone(), Table::new(read(&name.0, name.1)?, name.0 == HEAT_DRAWN));
            }
            let table = self.0.get_mut(&name).expect("it was just read");
            shard.columns = table.take(&shard.keys).ok_or_else(|| mismatch(shard.subdomain))?;
        }
        Ok(wanted)
    }
}
