//! Solves the scalar fields and the displacement in turn, where the law of an interface reads `contact_pressure`.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::Host;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::max_abs;
use crate::protocol::{TimeLevel, Topic};
use crate::solve::find_bracketed;

const MAX_ROUNDS: usize = 300;
/// The fields agree once a round changes them by one tolerance. The noise of their solves may keep them from that, so each
/// round allows this many times more, up to that many tolerances.
const TOLERANCES: [f64; 2] = [1.3, 50.0];

impl Host<'_> {
    /// The values of all scalar fields, each in its unit.
    fn scaled_values(&self, units: &[f64]) -> Array1<f64> {
        let systems = izip!(self.scalars.systems.values(), units);
        systems
            .flat_map(|(system, unit)| system.locals.iter().flat_map(|it| &it.values).map(move |it| it / unit))
            .collect()
    }

    /// Calls `solve` for the scalar fields: once, or until they agree with the pressure that they cause.
    pub(super) async fn with_contact<'s>(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'s>,
        time_level: TimeLevel,
        mut solve: impl AsyncFnMut(&mut Self, &mut Supervisor<'s>) -> Result<(), Agreed>,
    ) -> Result<(), Agreed> {
        solve(self, supervisor).await?;
        if !self.model.is_tied_by_contact() {
            return Ok(());
        }
        let systems = self.scalars.systems.values();
        let own =
            systems.map(|it| it.locals.iter().map(|local| max_abs(&local.values)).fold(1e-100, f64::max)).collect_vec();
        let units = bus.combine(Topic::Newton, own, |a, b| izip!(a, b).map(|(a, b)| a.max(b)).collect()).await;
        let (start, mut tolerances) = (self.scaled_values(&units), 1.0);
        let round = async |state: &Array1<f64>| {
            let systems = izip!(self.scalars.systems.values_mut(), &units);
            let places = systems
                .flat_map(|(it, unit)| it.locals.iter_mut().flat_map(|it| &mut it.values).map(move |it| (it, unit)));
            izip!(places, state).for_each(|((place, unit), value)| *place = value * unit);
            self.scalars.publish_all(bus, time_level).await;
            self.solid.as_mut().expect("a contact has elastic parts").outdate();
            self.solve_solid(bus, supervisor, time_level).await?;
            solve(self, supervisor).await?;
            let image = self.scaled_values(&units);
            let size = bus.combine(Topic::Newton, max_abs(super::nonlinear::plain(&image)), f64::max).await;
            tolerances = TOLERANCES[1].min(tolerances * TOLERANCES[0]);
            Ok((image, tolerances * self.model.solve.tolerance * size))
        };
        if find_bracketed(bus, start, MAX_ROUNDS, round).await? {
            return Ok(());
        }
        supervisor.is_nonlinear = true;
        let names =
            self.model.interfaces.iter().filter(|it| it.reads_contact_pressure()).map(|it| format!("\"{}\"", it.name));
        let cause = format!(
            "the `contact_pressure` and the fields across interface {} do not agree after {MAX_ROUNDS} rounds: the joint may \
             open and close for ever; make its law continuous in the pressure, with some conductance where the pressure is zero",
            names.format(", ")
        );
        bus.agree(Err(Fault::run(cause))).await
    }
}
