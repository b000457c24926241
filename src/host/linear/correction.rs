//! Defect correction: a solve with the factors of a nearby matrix.

use itertools::izip;

use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::host::system::System;
use crate::linalg::{axpy, max_abs};
use crate::local::LocalSystem;
use crate::protocol::{TimeLevel, Topic};
use crate::threads;

const MAX_CORRECTIONS: usize = 8;
/// The least and the largest fraction of its increment that a solve may leave.
const FORCING: [f64; 2] = [1e-4, 0.1];
/// Corrections that fall more slowly than this are at their round-off if they are that small, and else need new factors.
const SLOWEST: f64 = 0.3;
const ROUND_OFF: f64 = 1e-7;

impl System<'_> {
    /// Solves the system if some of its factors are stale, and tells whether it has. If not, none are stale any more.
    pub(super) async fn correct_defects(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        time_level: TimeLevel,
    ) -> Result<bool, Agreed> {
        if bus.sum(self.locals.iter().filter(|local| local.has_stale_factors).count() as f64).await == 0.0 {
            return Ok(false);
        }
        self.level_shared_values(bus).await;
        let (tolerance, mut forcing, mut last) =
            (supervisor.model.solve.tolerance / supervisor.margin(), FORCING[0], None);
        for _ in 0..MAX_CORRECTIONS {
            let defects = threads::map(&self.locals, LocalSystem::defect).collect();
            let increments = Box::pin(self.solve_increment(bus, supervisor, time_level, defects, forcing)).await?;
            let mut own = [0.0_f64; 2];
            for (local, increment) in izip!(&mut self.locals, &increments) {
                axpy(&mut local.values, 1.0, increment);
                own = [own[0].max(max_abs(increment)), own[1].max(max_abs(&local.values))];
            }
            let [change, size] = bus.combine(Topic::Newton, own, |a, b| [a[0].max(b[0]), a[1].max(b[1])]).await;
            let change = if change > 0.0 { change / size } else { 0.0 };
            let rate = last.replace(change).map(|last| change / last);
            if rate.map_or(1.0, |rate| rate.clamp(forcing, 1.0)) * change <= tolerance {
                return Ok(true);
            }
            if rate > Some(SLOWEST) && change < ROUND_OFF {
                supervisor.round_off = supervisor.round_off.max(change);
                return Ok(true);
            }
            if rate > Some(SLOWEST) {
                break;
            }
            forcing = (0.1 * tolerance / (change * rate.unwrap_or(0.0).max(forcing))).clamp(FORCING[0], FORCING[1]);
        }
        self.locals.iter_mut().for_each(LocalSystem::drop_stale_factors);
        Ok(false)
    }
}
