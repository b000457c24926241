//! The rigid motions that nothing constrains.
//!
//! Each gets a pin, which bears no load once the loads balance, and is projected out of the solution afterwards. The
//! imbalance that quadrature leaves in the loads is spread over the body as a force.

use itertools::{Itertools, izip};

use super::{ElasticPiece, Solid};
use crate::agent::executive::FreeMotions;
use crate::bus::{Agreed, Bus};
use crate::host::scalars::Scalars;
use crate::linalg::axpy;
use crate::local::LocalSystem;
use crate::mesh::{Point, point};
use crate::physics::elasticity::{Freedom, Rigid};
use crate::protocol::{Pin, TimeLevel, Topic};
use crate::threads;

/// For each piece, the resultant of its loads and their sizes.
pub type Resultants = Vec<(Rigid, Point)>;

/// A force on a point of a stand-in, along one axis. Whether loads balance is judged against its `size`.
pub struct OutsideLoad {
    pub piece: usize,
    pub at: Point,
    pub axis: usize,
    pub force: f64,
    pub size: f64,
}

impl<'m> Solid<'m> {
    pub(super) fn freedoms(&self) -> Vec<Freedom> {
        let of_piece = |piece: &ElasticPiece| Freedom {
            pins: piece.pins.clone(),
            ..piece.form.freedom(&piece.holders, &piece.contacts.closed)
        };
        threads::map(&self.pieces, of_piece).collect()
    }

    /// Finds the motions that are free as the contacts are now, and pins them.
    pub(super) async fn pin_free_motions(&mut self, bus: &Bus<'_>) -> Result<(), Agreed> {
        let reports = self.freedoms();
        let find = |ranks: Vec<Vec<_>>| {
            let (found, pins) = FreeMotions::find(self.space, &ranks);
            let is_free = self.motions.insert(found).exist();
            pins.into_iter().map(|pins| (is_free, pins)).collect()
        };
        let (is_free, pins): (bool, Vec<Vec<Pin>>) = bus.consult(Topic::Freedom, reports, find).await;
        let pieces = &self.pieces;
        let pin = |index: usize, local: &mut LocalSystem<'m>| {
            if pins[index] != pieces[index].pins {
                local.equation.pin(pins[index].clone());
                local.free_matrices();
            } else if !pins[index].is_empty() {
                local.outdate();
            }
            Ok(())
        };
        self.system.each(bus, pin).await?;
        izip!(&mut self.pieces, pins).for_each(|(piece, pins)| piece.pins = pins);
        self.is_free = is_free;
        Ok(())
    }

    pub(super) fn free_motions(&self) -> &FreeMotions {
        self.motions.as_ref().expect("this is the root")
    }

    pub(super) async fn resultants(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<Resultants, Agreed> {
        let pieces = &self.pieces;
        let resultant = |index: usize, local: &mut LocalSystem| {
            let piece = &pieces[index];
            piece.form.resultant(&piece.state(local, scalars, time_level), piece.outside_loads)
        };
        self.system.each(bus, resultant).await
    }

    /// Notes the loads that outside solvers have of their own. They count where a body is free.
    pub fn take_outside_loads(&mut self, loads: impl Iterator<Item = OutsideLoad>) {
        self.pieces.iter_mut().for_each(|piece| piece.outside_loads = Default::default());
        for OutsideLoad { piece, at, axis, force, size } in loads {
            let piece = &mut self.pieces[piece];
            let (arm, (resultant, sizes)) = (piece.form.arm(at), &mut piece.outside_loads);
            resultant.add(arm, std::array::from_fn(|other| if other == axis { force } else { 0.0 }));
            sizes[axis] += size;
        }
    }

    /// Inertia relief: gives each piece the force that cancels the loads' imbalance on the free motions. Fails if that
    /// imbalance is large.
    pub(super) async fn relieve(
        &mut self,
        bus: &Bus<'_>,
        resultants: Resultants,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let relief = |ranks: Vec<_>| self.free_motions().relief(self.model, &ranks, time_level);
        let forces: Vec<Rigid> = bus.try_consult(Topic::Freedom, Ok(resultants), relief).await?;
        for (piece, local, force) in izip!(&mut self.pieces, &mut self.system.locals, forces) {
            if std::mem::replace(&mut piece.relief, force).0 != force.0 {
                local.outdate();
            }
        }
        Ok(())
    }

    /// The displacement of each piece under its rigid motion. Ghosts move with their own pieces.
    pub(super) async fn rigid_displacements(&self, bus: &Bus<'_>, motions: &[Rigid]) -> Vec<Vec<f64>> {
        let (locals, halo) = (&self.system.locals, &self.system.halo);
        let on_own_nodes = |local: &LocalSystem, at: &dyn Fn(Point) -> Point| {
            let mesh = &local.layout().mesh;
            let own = mesh.points.iter().flat_map(|&x| at(point::sub(x, mesh.points[0])).into_iter().take(mesh.dim));
            own.pad_using(local.values.len(), |_| 0.0).collect_vec()
        };
        let mut moved = izip!(locals, motions).map(|(local, it)| on_own_nodes(local, &|arm| it.at(arm))).collect_vec();
        let sums = izip!(locals, &moved).map(|(local, own)| local.take_shared_loads(&mut own.clone())).collect_vec();
        let counts =
            locals.iter().map(|local| local.take_shared_loads(&mut on_own_nodes(local, &|_| [1.0; 3]))).collect_vec();
        let means = halo.sum(bus, &sums).await / halo.sum(bus, &counts).await;
        for (index, (local, own)) in izip!(locals, &mut moved).enumerate() {
            local.put_ghosts(own, &halo.values_of(index, &means));
        }
        moved
    }

    /// Takes the free motions out of a displacement that shows the fields of outside solvers, whose means differ from
    /// those of their stand-ins. A body that only contacts hold stays where it is.
    pub async fn centre_free_bodies(&mut self, bus: &Bus<'_>) -> Result<(), Agreed> {
        if self.is_free && !self.model.has_contact() { self.remove_drift(bus, None).await } else { Ok(()) }
    }

    /// Takes the free motions out of the displacement, or out of its change since `before`.
    pub(super) async fn remove_drift(&mut self, bus: &Bus<'_>, before: Option<&[Vec<f64>]>) -> Result<(), Agreed> {
        let pieces = &self.pieces;
        let part = |index: usize, local: &mut LocalSystem| {
            let mut change = local.values.clone();
            before.iter().for_each(|before| axpy(&mut change, -1.0, &before[index]));
            pieces[index].form.rigid_part(&change)
        };
        let parts = self.system.each(bus, part).await?;
        let drifts: Vec<Rigid> = bus.consult(Topic::Freedom, parts, |ranks| self.free_motions().project(&ranks)).await;
        let drifts = self.rigid_displacements(bus, &drifts).await;
        izip!(&mut self.system.locals, drifts).for_each(|(local, drift)| axpy(&mut local.values, -1.0, &drift));
        Ok(())
    }
}
