//! The time step of explicit solvers. The model is first solved with their stand-ins alone, whose loads are
//! extrapolated. Each solver then takes its one step with those data, and the model is solved again with its answer.

use itertools::Itertools;

use super::Outside;
use super::coupled_solver::CoupledSolver;
use super::rounds::fresh_monitor;
use crate::agent::executive::monitor::Monitor;
use crate::agent::outside::Pair;
use crate::agent::{Supervisor, on_threads};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::host::inner_problem::InnerProblem;
use crate::outside::Data;
use crate::protocol::{Ending, TimeLevel, Topic};

/// The step of one explicit solver: the solution that it was asked about, and its answer.
struct Exchange {
    asked: Pair,
    answer: Pair,
    /// Whether the stand-in has a new fit that its pieces do not know yet.
    is_refitted: bool,
}

impl CoupledSolver<'_> {
    /// If the solver is explicit and has yet to take this step, has it do so with the data that its stand-in has.
    fn step_explicitly(&mut self, step: TimeLevel) -> Result<Option<Exchange>> {
        let solver = &mut self.outside_solver;
        let is_step = solver.link.instant.is_some_and(|instant| step.lengths[0] > instant);
        let Some(explicit) = solver.explicit.as_mut().filter(|it| it.time != step.time && is_step) else {
            return Ok(None);
        };
        if solver.link.kind == Data::Robin {
            solver.link.conductances = explicit.conductances(&solver.replica, &solver.link.ports.areas);
        }
        let answer = solver.link.solve(&solver.pair, step)?;
        let is_refitted = explicit.learn(&mut solver.replica, &answer, step);
        Ok(Some(Exchange { asked: solver.pair.clone(), answer, is_refitted }))
    }
}

impl<'m> Outside<'m> {
    /// Completes a time step that has converged with the explicit solvers' stand-ins.
    pub(super) async fn step_explicitly(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        inner: &mut InnerProblem<'_, 'm>,
    ) -> Result<Ending, Agreed> {
        let (step, mut ending) = (inner.time_level, Ending::Converged);
        let anywhere = async |is_so: bool| bus.combine(Topic::Progress, is_so, |a, b| a || b).await;
        let mut exchanges = bus.agree(on_threads(&mut self.coupled, |coupled| coupled.step_explicitly(step))).await?;
        if !anywhere(exchanges.iter().any(Option::is_some)).await {
            return Ok(ending);
        }
        for is_last in [false, true] {
            for (coupled, exchange) in self.coupled.iter_mut().zip(&exchanges) {
                exchange.iter().for_each(|exchange| coupled.adopt_answer(&exchange.answer));
            }
            if anywhere(exchanges.iter().flatten().any(|exchange| exchange.is_refitted)).await {
                bus.agree(self.install(inner.system(self.field))).await?;
            } else if is_last {
                break;
            }
            *monitor = fresh_monitor(supervisor);
            ending = self.iterate(bus, supervisor, monitor, inner).await?;
            for (coupled, exchange) in self.coupled.iter_mut().zip(&mut exchanges).filter(|_| !is_last) {
                let (values, solver) = (coupled.values(&inner.system(self.field).locals), &mut coupled.outside_solver);
                if let Some((explicit, exchange)) = solver.explicit.as_mut().zip(exchange.as_mut()) {
                    exchange.is_refitted =
                        explicit.review(&mut solver.replica, [&exchange.asked, &exchange.answer], &values);
                }
            }
        }
        let locals = &inner.system(self.field).locals;
        let faults = self.coupled.iter_mut().zip(exchanges).filter_map(|(coupled, exchange)| {
            let (values, solver) = (coupled.values(locals), &mut coupled.outside_solver);
            let Exchange { asked, answer, .. } = exchange?;
            let cause = solver.explicit.as_mut()?.note(&solver.replica, [&asked, &answer], &values, step.lengths[0])?;
            Some(solver.link.fail(cause))
        });
        bus.agree(Fault::any(faults.collect_vec())).await.map(|()| ending)
    }
}
