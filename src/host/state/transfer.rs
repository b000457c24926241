//! Carries a state to other pieces: those of a changed model, of other ranks, or of another mesh.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::{GlobalState, State};
use crate::agent::Supervisor;
use crate::agent::executive::{Route, Step};
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::host::Host;
use crate::local::{Assembly, LocalSystem};
use crate::mesh::{Bounds, Location, Point};
use crate::model::Field;
use crate::physics::Jacobian;
use crate::protocol::{Piece, PieceId, Shard, TimeLevel, Topic};
use crate::space::{FunctionSpace, interpolate};
use crate::threads;

impl<'m> Host<'m> {
    /// A host for the supervisor's model, whose parameters have changed. In a transient run it takes over the values. A
    /// steady run starts afresh, since an interrupted iterate may lie where the laws are not valid.
    pub async fn successor(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'m>) -> Result<Self, Agreed> {
        self.retire();
        let mut successor = self.renewed(bus, supervisor, self.space.clone()).await?;
        let mut state = self.state();
        if self.model.time.is_some() {
            successor.earlier_flows = self.flows(bus).await;
        } else {
            state.shards.clear();
            state.global_state.iter_mut().for_each(|global_state| global_state.distortion = Default::default());
        }
        successor.take_up(bus, state).await;
        for outside in self.outside.values() {
            bus.agree(outside.check(supervisor.model)).await?;
        }
        Ok(successor)
    }

    /// Finds out whether the `next` time step and the displacement can be assembled, and changes nothing.
    pub async fn rehearse(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        next: Option<Step>,
    ) -> Result<(), Agreed> {
        for (system, step) in self
            .scalars
            .systems
            .values_mut()
            .filter(|it| !self.model.is_flow(it.field))
            .filter_map(|system| Some((system, next?)))
        {
            system.locals.iter_mut().for_each(LocalSystem::begin_step);
            let assembly =
                Assembly { time_level: step.time_level(), jacobian: Jacobian::Picard, ..Assembly::default() };
            system.assemble(bus, supervisor, assembly).await?;
            system.locals.iter_mut().for_each(LocalSystem::abandon_step);
            system.retire();
        }
        let is_guessed = supervisor.is_nonlinear || !self.model.inputs_of(Field::DISPLACEMENT).is_empty();
        match &mut self.solid {
            // A first guess may lie where the solid's laws are not valid.
            Some(solid) if next.is_some() || !is_guessed => {
                solid.check_loads(bus, &self.scalars, self.time_level).await?;
                solid.assemble(bus, supervisor, &self.scalars, self.time_level).await
            }
            _ => Ok(()),
        }
    }

    /// Sends off the pieces whose `routes`, by subdomain, lead to other ranks, and goes on with those that are then
    /// here.
    pub async fn migrate(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'m>,
        routes: &BTreeMap<usize, Route>,
    ) -> Result<(), Agreed> {
        self.retire();
        let mut state = self.state();
        let mut leaving = std::mem::take(&mut state.shards).into_iter().into_group_map_by(|entry| entry.0.0);
        let address = |piece: &Arc<Piece>| {
            let (route, mut piece) = (&routes[&piece.subdomain()], Piece::clone(piece));
            piece.borrowed.iter_mut().for_each(|(number, rank)| *rank = route.of_point(*number as usize) as u32);
            (route.of_piece(piece.id.index), (leaving.remove(&piece.id).unwrap_or_default(), piece))
        };
        let arrivals = bus.deliver(Topic::Pieces, self.space.pieces.iter().map(address).collect_vec()).await;
        let (shards, pieces): (Vec<_>, _) = arrivals.into_iter().unzip();
        state.shards = shards.into_iter().flatten().collect();
        *self = self.renewed(bus, supervisor, FunctionSpace::new(supervisor.model, pieces).into()).await?;
        self.take_up(bus, state).await;
        Ok(())
    }

    /// Interpolates a `state` from other meshes of the same subdomains. `space` has this rank's pieces of those meshes.
    pub async fn take_up_interpolated(
        &mut self,
        bus: &Bus<'_>,
        space: &FunctionSpace,
        state: &State,
    ) -> Result<(), Agreed> {
        let extent = |piece: &Arc<Piece>| (piece.subdomain(), bus.rank(), piece.mesh.bounds().grown(reach(piece)));
        let extents =
            bus.combine(Topic::Pieces, space.pieces.iter().map(extent).collect_vec(), |a, b| [a, b].concat()).await;
        let extents = extents.into_iter().into_group_map_by(|extent| extent.0);
        let (mut shards, mut is_whole) = (BTreeMap::new(), true);
        // Most fields have the same nodes, which are then located once.
        let mut located = BTreeMap::<(usize, PieceId), (Vec<Point>, Vec<Location>)>::new();
        let tables = self.scalars.systems.values().map(|system| (system, super::table_of(self.model, system.field)));
        for (system, table) in tables.chain(self.substeps.iter().map(|it| (&it.system, super::IN_SUBSTEPS.to_owned())))
        {
            let nodes = system.locals.iter().map(nodes_of).collect_vec();
            let mut questions = BTreeMap::<(usize, usize), Vec<([usize; 2], Point)>>::new();
            for (piece, nodes) in nodes.iter().enumerate() {
                for (node, &(subdomain, x)) in nodes.iter().enumerate() {
                    let near = extents[&subdomain].iter().filter(|extent: &&(_, _, Bounds)| extent.2.contains(x));
                    near.map(|it| it.1)
                        .unique()
                        .for_each(|rank| questions.entry((rank, subdomain)).or_default().push(([piece, node], x)));
                }
            }
            let questions =
                questions.into_iter().map(|((rank, subdomain), points)| (rank, (bus.rank(), subdomain, points)));
            let mut answers = Vec::new();
            for (rank, subdomain, points) in bus.deliver(Topic::Pieces, questions).await {
                let (indices, points): (Vec<_>, Vec<_>) = points.into_iter().unzip();
                let pieces = space.pieces.iter().filter(|piece| piece.subdomain() == subdomain).collect_vec();
                let new = pieces.iter().filter(|piece| located.get(&(rank, piece.id)).is_none_or(|it| it.0 != points));
                let found = threads::map(new.collect_vec(), |piece| {
                    ((rank, piece.id), (points.clone(), nearest_cells(piece, &points)))
                });
                located.extend(found);
                for piece in pieces {
                    let Some(old) = state.shard(piece.id, &table).or_else(|| state.shard(piece.id, "u")) else {
                        continue;
                    };
                    let row = |at: &Location| (indices[at.point], at.miss, sample(piece, system.field, old, at));
                    answers.push((rank, located[&(rank, piece.id)].1.iter().map(row).collect_vec()));
                }
            }
            let mut best = nodes.iter().map(|nodes| vec![(f64::INFINITY, Vec::new()); nodes.len()]).collect_vec();
            for ([piece, node], miss, row) in bus.deliver(Topic::Pieces, answers).await.into_iter().flatten() {
                if miss < best[piece][node].0 {
                    best[piece][node] = (miss, row);
                }
            }
            for (local, rows) in izip!(&system.locals, best) {
                is_whole &= rows.iter().all(|row| row.0.is_finite());
                let column =
                    |column: usize| rows.iter().map(|row| row.1.get(column).copied().unwrap_or(f64::NAN)).collect();
                let (piece, columns) = (local.layout().piece.id, (0..rows[0].1.len()).map(column).collect());
                let shard =
                    Shard { table: table.clone(), subdomain: piece.subdomain as usize, keys: Vec::new(), columns };
                shards.insert((piece, table.clone()), shard);
            }
        }
        bus.agree(if is_whole { Ok(()) } else { Err(Fault::run("the new meshes reach beyond the old ones")) }).await?;
        // The heat that the substeps have drawn belongs to the old nodes, so their time scheme must start afresh.
        let restart = |global_state: &GlobalState| {
            let lengths = if self.substeps.is_some() { [0.0; 2] } else { global_state.time_level.lengths };
            GlobalState { time_level: TimeLevel { lengths, ..global_state.time_level }, ..global_state.clone() }
        };
        let (global_state, imprints) = (state.global_state.as_ref().map(restart), state.imprints.clone());
        self.take_up(bus, State { global_state, shards, imprints }).await;
        Ok(())
    }
}

impl State {
    fn shard(&self, piece: PieceId, table: &str) -> Option<&Shard> {
        self.shards.get(&(piece, table.to_owned()))
    }
}

/// How far outside its cells a piece still gives values, since a finer mesh follows a curve more closely.
fn reach(piece: &Piece) -> f64 {
    piece.tolerance
        + 0.05 * piece.mesh.bounds().diagonal() / (piece.mesh.cell_count() as f64).powf(1.0 / piece.mesh.dim as f64)
}

/// The subdomain and the position of each node, ghosts included.
fn nodes_of(local: &LocalSystem) -> Vec<(usize, Point)> {
    let layout = local.layout();
    let own = layout.mesh.points.iter().map(|&x| (layout.piece.subdomain(), x));
    own.chain(layout.ghosts.iter().map(|ghost| (ghost.subdomain, ghost.shared_node.at))).collect()
}

/// For each of the `points` that lies in the piece or near it, the nearest cell.
fn nearest_cells(piece: &Piece, points: &[Point]) -> Vec<Location> {
    let found = piece.mesh.locate(points, reach(piece));
    let nearest = found.into_iter().into_grouping_map_by(|at| at.point).min_by(|_, a, b| a.miss.total_cmp(&b.miss));
    // Outside the cell, its polynomial is extrapolated.
    let unclamped = |at: Location| Location { xi: piece.mesh.cell_map(at.cell).locate(points[at.point]), ..at };
    nearest.into_values().map(|at| if at.miss == 0.0 { at } else { unclamped(at) }).collect()
}

/// The shard's columns at a place in the piece.
fn sample(piece: &Piece, field: Field, shard: &Shard, at: &Location) -> Vec<f64> {
    let order = piece.conditions[&field].element.order();
    let (nodes, weights) =
        (piece.mesh.cell_nodes(at.cell, order), piece.mesh.shapes[at.cell].basis(order, at.xi).values);
    shard.columns.iter().map(|column| interpolate(column, nodes, &weights)).collect()
}
