//! One solve by `balancing`: the pieces are factored, and the iteration runs on the unknowns that they share.

use itertools::Itertools;

use super::Matrices;
use super::formulas::Pieces;
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::agent::executive::monitor::Monitor;
use crate::agent::on_threads;
use crate::bus::{Agreed, Bus};
use crate::host::observer::judge_round;
use crate::host::system::System;
use crate::protocol::{Ending, PieceId};
use crate::relax::{self, Balancing, Interfaces, Problem, Recycler, Relaxed};
use crate::solver::direct::Direct;
use crate::solver::singular;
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
        let to_factor = bus.sum(self.directs.iter().filter(|direct| !direct.is_factored()).count() as f64).await;
        supervisor.factorisations += to_factor as usize;
        if to_factor > 0.0 {
            (self.solver.balancing, self.solver.formulas.network) = (None, None);
        }
        supervisor.enter(if self.solver.balancing.is_none() { Phase::Setup } else { Phase::Solve });
        bus.agree(on_threads(&mut self.directs, |direct| direct.condense(matrices == Matrices::Kept))).await?;
        let solvers = self.directs.iter().map(Direct::solver).collect_vec();
        let (balancing, recycler) = match &mut self.solver.balancing {
            Some(relaxer) => relaxer,
            unbuilt => {
                let blame = |piece: PieceId| singular(&model.subdomains[piece.subdomain as usize]);
                unbuilt.insert((
                    Balancing::new(bus, halo, &solvers, self.solver.motion, blame).await?,
                    Recycler::default(),
                ))
            }
        };

        supervisor.enter(Phase::Solve);
        let start = match self.has_guess {
            true => Some(halo.mean(bus, &self.directs.iter().map(Direct::shared_values).collect_vec()).await),
            false => None,
        };
        let mut problem = Interfaces::new(bus, halo, &solvers, balancing);
        let directs = &self.directs;
        let judge = async |progress, values: &_| {
            let field = |index: usize| directs[index].expanded(&halo.values_of(index, values));
            judge_round(bus, supervisor, monitor, progress, directs, field).await
        };
        let Relaxed { values, ending } = match model.time {
            _ if model.has_formulas() => {
                self.solver
                    .formulas
                    .relax(supervisor, monitor, Pieces { bus, directs, halo }, &mut problem, start)
                    .await?
            }
            Some(_) if to_factor == 0.0 => recycler.iterate(&mut problem, start, judge).await,
            _ => relax::iterate(&mut problem, start, judge).await,
        };
        self.solves += problem.solves() + 1;
        threads::each(self.directs.iter_mut().enumerate(), |(index, direct)| {
            direct.expand(&halo.values_of(index, &values));
            direct.foresee();
        });
        Ok(ending)
    }
}
