//! One solve by `balancing`: the pieces are factored, and the iteration runs on the unknowns that they share.

use itertools::Itertools;

use super::Matrices;
use super::formulas::Pieces;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::agent::{Supervisor, on_threads};
use crate::bus::{Agreed, Bus};
use crate::host::observer::judge_round;
use crate::host::system::System;
use crate::local::{LocalSystem, singular};
use crate::protocol::{Ending, PieceId};
use crate::solve::{self, Bddc, Interfaces, Problem, Recycler, Relaxed};
use crate::threads;

impl System<'_> {
    pub(super) async fn balance(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        monitor: &mut Monitor,
        matrices: Matrices,
    ) -> Result<Ending, Agreed> {
        let (model, halo) = (supervisor.model, &self.halo);
        let to_factor = bus.sum(self.locals.iter().filter(|local| !local.is_factored()).count() as f64).await;
        supervisor.work.factorisations += to_factor as usize;
        let (is_level, mut span) = (supervisor.solves_time_level(), None);
        if to_factor > 0.0 {
            span = self.solver.balancing.take().filter(|_| is_level).map(|(_, recycler)| recycler.into_span());
            self.solver.formulas.network = None;
        }
        supervisor.enter(if self.solver.balancing.is_none() { Phase::Setup } else { Phase::Solve });
        bus.agree(on_threads(&mut self.locals, |local| local.condense(matrices == Matrices::Kept, !monitor.is_rough)))
            .await?;
        let solvers = self.locals.iter().map(LocalSystem::solver).collect_vec();
        let (balancing, recycler) = match &mut self.solver.balancing {
            Some(relaxer) => relaxer,
            unbuilt => {
                let blame = |piece: PieceId| singular(&model.subdomains[piece.subdomain as usize]);
                unbuilt.insert((
                    Bddc::new(bus, halo, &solvers, self.solver.near_null_space, blame).await?,
                    Recycler::default(),
                ))
            }
        };

        supervisor.enter(Phase::Solve);
        let start = match self.has_guess {
            true => Some(halo.mean(bus, &self.locals.iter().map(LocalSystem::shared_values).collect_vec()).await),
            false => None,
        };
        let mut problem = Interfaces::new(bus, halo, &solvers, balancing);
        if let Some(span) = span {
            *recycler = Recycler::spanning(&mut problem, span).await;
        }
        let (locals, is_repeated) = (&self.locals, (to_factor == 0.0 || !recycler.is_empty()) && !monitor.is_rough);
        let judge = async |progress, values: &_| {
            let field = |index: usize| locals[index].expanded(&halo.values_of(index, values));
            judge_round(bus, supervisor, monitor, progress, locals, field).await
        };
        let Relaxed { values, ending } = match model.time {
            _ if model.has_formulas() => {
                self.solver
                    .formulas
                    .relax(supervisor, monitor, Pieces { bus, locals, halo }, &mut problem, start)
                    .await?
            }
            Some(_) if is_repeated => recycler.iterate(&mut problem, start, judge).await,
            _ => solve::iterate(&mut problem, start, judge).await,
        };
        self.solves += problem.solves() + 1;
        threads::each(self.locals.iter_mut().enumerate(), |(index, local)| {
            local.expand(&halo.values_of(index, &values));
            local.presubstitute();
        });
        Ok(ending)
    }
}
