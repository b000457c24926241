//! The pieces on one rank that solve one field together, with their subrelaxers.

use itertools::Itertools;

use super::formulas::Formulas;
use crate::agent::executive::{Phase, Supervisor};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Result};
use crate::model::Relaxation;
use crate::protocol::{Moment, PieceId, Topic};
use crate::relax::{Balancing, Halo, Motion, Multilevel, Recycler};
use crate::solver::direct::{Direct, Drive};
use crate::threads;

pub struct System<'m> {
    /// In the order of their pieces.
    pub directs: Vec<Direct<'m>>,
    pub halo: Halo,
    pub(super) motion: Motion,
    /// For the present matrices.
    pub(super) relaxer: Option<(Balancing, Recycler)>,
    pub(super) multilevel: Option<(Multilevel, Recycler)>,
    pub(super) formulas: Formulas,
    /// Whether the pieces' values are worth starting from.
    pub has_guess: bool,
    /// How often each piece has been solved.
    pub solves: usize,
}

/// Every piece of a subdomain would report the same slip, each at a point of its own, so only the first does.
pub async fn agree_on_pieces<T>(bus: &Bus<'_>, results: Vec<(PieceId, Result<T>)>) -> Result<Vec<T>, Agreed> {
    let (values, faults): (Vec<_>, Vec<_>) =
        results.into_iter().map(|(id, result)| result.map_err(|fault| (id, fault))).partition_result();
    let first_faults = |faults: Vec<Vec<(PieceId, Fault)>>| {
        let faults = faults.into_iter().flatten().sorted_by_key(|fault| fault.0);
        Fault::any(faults.dedup_by(|a, b| a.0.subdomain == b.0.subdomain).map(|fault| fault.1))
    };
    bus.review(Topic::Faults, faults, first_faults).await?;
    Ok(values)
}

impl<'m> System<'m> {
    /// Finds out with whom the pieces share unknowns.
    pub async fn connect(bus: &Bus<'_>, mut directs: Vec<Direct<'m>>, motion: Motion) -> Self {
        let halo =
            Halo::connect(bus, directs.iter().map(|direct| (direct.layout().piece.id, direct.candidates())).collect())
                .await;
        threads::each(directs.iter_mut().enumerate(), |(index, direct)| direct.share(&halo.shared_by(index)));
        Self {
            directs,
            halo,
            motion,
            relaxer: None,
            multilevel: None,
            formulas: Formulas::default(),
            has_guess: false,
            solves: 0,
        }
    }

    pub fn position(&self, piece: PieceId) -> Option<usize> {
        self.directs.binary_search_by_key(&piece, |direct| direct.layout().piece.id).ok()
    }

    pub fn of(&self, piece: PieceId) -> Option<&Direct<'m>> {
        self.position(piece).map(|index| &self.directs[index])
    }

    /// Does something that may fail to every piece, which comes with its index.
    pub async fn each<T: Send>(
        &mut self,
        bus: &Bus<'_>,
        work: impl Fn(usize, &mut Direct<'m>) -> Result<T> + Sync,
    ) -> Result<Vec<T>, Agreed> {
        let results = threads::map(self.directs.iter_mut().enumerate(), |(index, direct)| {
            (direct.layout().piece.id, work(index, direct))
        });
        agree_on_pieces(bus, results.collect()).await
    }

    pub async fn assemble(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
        is_frozen: bool,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        self.each(bus, |_, direct| direct.assemble(moment, is_frozen, Drive::default())).await.map(drop)
    }

    /// Solves the system as it was last assembled. If it does not converge, the pieces keep the last iterate.
    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        moment: Moment,
        keeps_matrices: bool,
    ) -> Result<(), Agreed> {
        let mut monitor = supervisor.monitor();
        let relaxation = supervisor.method.relaxation;
        let ending = match relaxation {
            Relaxation::Multilevel if let Some(ending) = self.try_multigrid(bus, supervisor, &mut monitor).await? => {
                ending
            }
            _ => self.balance(bus, supervisor, &mut monitor, keeps_matrices).await?,
        };
        self.has_guess = true;
        let outcome = if bus.is_root() { supervisor.conclude(monitor, ending, moment) } else { Ok(()) };
        bus.agree(outcome).await?;
        self.each(bus, |_, direct| direct.check_finite(moment)).await.map(drop)
    }

    /// Frees all but the values.
    pub fn retire(&mut self) {
        (self.relaxer, self.multilevel, self.formulas.network) = (None, None, None);
        self.directs.iter_mut().for_each(Direct::retire);
    }
}
