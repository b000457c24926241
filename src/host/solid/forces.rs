//! Collects the forces on the boundaries and interfaces.

use indexmap::IndexMap;
use itertools::izip;

use super::Solid;
use crate::bus::Bus;
use crate::host::scalars::Scalars;
use crate::host::system::agree_on_pieces;
use crate::mesh::Point;
use crate::protocol::{Field, TimeLevel, Topic, Unknown};
use crate::readout::{Fields, ForceTotals, Junction, forces};
use crate::threads;

impl<'m> Solid<'m> {
    /// This rank's part of the forces. `None` unless the displacement is that of this time level. `beyond` has
    /// the forces of the outside solver for each piece that is a stand-in.
    pub async fn forces(
        &self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
        beyond: &[Vec<f64>],
    ) -> Option<ForceTotals> {
        (self.is_solved_for(time_level)).then_some(())?;
        let own = threads::map(izip!(&self.pieces, &self.system.locals, beyond), |(piece, local, beyond)| {
            let id = local.layout().piece.id;
            let fields = Fields::new(scalars.of(Field::U, id), Some(local), time_level);
            (id, forces(local, &fields, &piece.state(local, scalars, time_level), beyond))
        });
        let (all, junctions): (Vec<_>, Vec<_>) = agree_on_pieces(bus, own.collect()).await.ok()?.into_iter().unzip();
        let mut totals = all.into_iter().fold(ForceTotals::default(), ForceTotals::merged);
        let homeward = junctions.into_iter().flatten().map(|it| (it.0.label.home as usize, it));
        let mut junctions = IndexMap::<Unknown, (Point, Junction), rustc_hash::FxBuildHasher>::default();
        for (unknown, at, junction) in bus.deliver(Topic::Flows, homeward).await {
            junctions.entry(unknown).or_insert((at, Junction::default())).1.merge(junction);
        }
        junctions.iter().for_each(|(unknown, (at, junction))| totals.settle(junction, *at, unknown.component.into()));
        Some(totals)
    }
}
