//! The equations of the flow's block as Newton's method sees them: one vector of all pieces' unknowns, its residual, and the
//! factors of its Jacobian.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::Flow;
use super::piece::{FlowPiece, Kind};
use super::stream::Stage;
use super::vectors::{adopt, split};
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::bus::{Agreed, Bus};
use crate::host::scalars::Scalars;
use crate::host::system::agree_on_pieces;
use crate::linalg::axpy;
use crate::local::singular;
use crate::model::Field;
use crate::protocol::{TimeLevel, Topic};
use crate::solve::{DirectSolver, Leaf};
use crate::threads;

pub struct Factors {
    solver: DirectSolver,
    /// The scale of each row and column, which brings the pivots near one.
    scales: Array1<f64>,
    /// The weight of the time scheme in the matrix.
    pub weight: f64,
    /// The fewest iterations that a time step has taken with these factors, and the sum of all beyond that.
    pub fewest: usize,
    pub waste: usize,
}

pub struct Equations<'a, 's, 'm> {
    pub bus: &'a Bus<'a>,
    pub supervisor: &'a mut Supervisor<'s>,
    pub all: &'a mut Scalars<'m>,
    pub flow: &'a mut Flow<'m>,
    pub stage: Stage,
    /// For each unknown, its kind, and one over the number of the pieces that have it.
    pub kinds: Vec<Kind>,
    pub shares: Array1<f64>,
    /// The steps of Newton's method so far.
    pub steps: usize,
}

impl<'a, 's, 'm> Equations<'a, 's, 'm> {
    pub fn new(
        bus: &'a Bus<'a>,
        supervisor: &'a mut Supervisor<'s>,
        all: &'a mut Scalars<'m>,
        flow: &'a mut Flow<'m>,
        time_level: TimeLevel,
    ) -> Self {
        let kinds = flow.pieces.iter().flat_map(|piece| &piece.kinds).copied().collect();
        let shares = flow.pieces.iter().flat_map(|FlowPiece { kinds, shared, .. }| {
            std::iter::repeat_n(1.0, kinds.len() - shared.len()).chain(shared.iter().map(|it| f64::from(it.1).recip()))
        });
        let (shares, stage) = (shares.collect(), flow.stage(time_level));
        Self { bus, supervisor, all, flow, stage, kinds, shares, steps: 0 }
    }

    /// Makes an iterate the present values, which the expressions then see.
    pub async fn take(&mut self, iterate: &Array1<f64>) -> Result<(), Agreed> {
        let (bus, time_level, parts) = (self.bus, self.stage.time_level, split(&self.flow.pieces, iterate));
        for (piece, own) in izip!(&self.flow.pieces, &parts) {
            piece
                .scalars
                .iter()
                .for_each(|(field, unknowns)| adopt(&mut self.all.of_mut(*field, piece.id).values, unknowns, own));
        }
        for &field in &self.flow.scalars {
            self.all[field].each(bus, |_, local| local.apply_dirichlet(time_level)).await?;
        }
        if !self.flow.block.probes.is_empty() {
            self.flow.hold_boundaries(bus, self.all, self.stage).await?;
        }
        self.flow.hold(iterate);
        if self.flow.is_lagged || !self.flow.scalars.is_empty() {
            self.finish().await;
        }
        Ok(())
    }

    /// The iterate that a step leads to, if it stops short at some nodes, as where they start to melt.
    pub async fn limit_step(&mut self, start: &Array1<f64>, end: &Array1<f64>) -> Option<Array1<f64>> {
        let model = self.all.model;
        let melts = |&field: &Field| model.equations(field).any(|it| it.latent.is_some());
        self.flow.scalars.iter().any(melts).then_some(())?;
        let (pieces, mut is_limited) = (&self.flow.pieces, false);
        for (piece, start, end) in izip!(pieces, split(pieces, start), split(pieces, end)) {
            for (field, unknowns) in &piece.scalars {
                let local = self.all.of_mut(*field, piece.id);
                let mut before = local.values.clone();
                adopt(&mut before, unknowns, start);
                adopt(&mut local.values, unknowns, end);
                is_limited |= local.limit_step(&before);
            }
        }
        (self.bus.sum(f64::from(is_limited)).await > 0.0).then_some(())?;
        let limited = self.flow.nodal(self.bus, self.all, |_, value, _| value).await;
        Some(
            izip!(&self.kinds, limited, end)
                .map(|(kind, limited, &end)| if matches!(kind, Kind::Scalar(_)) { limited } else { end })
                .collect(),
        )
    }

    /// Gives the flow's fields the present values, with a mean pressure of zero in each closed body, and publishes the block.
    pub async fn finish(&mut self) {
        let mut integrals = vec![0.0; self.flow.bodies.len()];
        for (_, stream) in self.flow.streams() {
            let body = |dof: usize| stream.bodies[dof / stream.form.layout.components] as usize;
            stream
                .pressure_weights
                .iter()
                .for_each(|&(dof, weight)| integrals[body(dof)] += weight * stream.values[dof]);
        }
        let means = izip!(self.bus.sums(integrals).await, &self.flow.bodies)
            .map(|(sum, body)| if body.is_open { 0.0 } else { sum / body.volume });
        let means = means.collect_vec();
        for stream in self.flow.pieces.iter_mut().flat_map(|piece| &mut piece.stream) {
            for &(dof, _) in &stream.pressure_weights {
                stream.values[dof] -= means[stream.bodies[dof / stream.form.layout.components] as usize];
            }
        }
        let streams = self.flow.streams().map(|it| it.1).collect_vec();
        for (component, field) in self.flow.fields.all().into_iter().enumerate() {
            threads::each(izip!(&streams, &mut self.all[field].locals), |(stream, local)| {
                stream.write_field(component, local)
            });
        }
        let block = &self.flow.block;
        self.all.publish(self.bus, &block.fields, &block.probes, self.stage.time_level).await;
    }

    /// The loads less the forces at an iterate, which becomes the present one. The pieces' entries at a shared unknown add up.
    pub async fn residual(&mut self, iterate: &Array1<f64>) -> Result<Array1<f64>, Agreed> {
        self.supervisor.enter(Phase::Assembly);
        self.take(iterate).await?;
        let (all, stage) = (&*self.all, self.stage);
        let parts = threads::map(&self.flow.pieces, |piece| (piece.id, piece.residual(all, stage)));
        Ok(agree_on_pieces(self.bus, parts.collect()).await?.concat().into())
    }

    /// Factors the Jacobian at the present iterate, with this much more `diagonal`, which may be empty.
    pub async fn factor(&mut self, diagonal: &Array1<f64>) -> Result<(), Agreed> {
        self.supervisor.enter(Phase::Assembly);
        self.flow.factors = None;
        let (bus, all, stage, pieces) = (self.bus, &*self.all, self.stage, &self.flow.pieces);
        let own = threads::map(izip!(pieces, split(pieces, diagonal)), |(piece, diagonal)| {
            (piece.id, piece.jacobian(all, stage, diagonal))
        });
        let (matrices, pivots): (Vec<_>, Vec<_>) = agree_on_pieces(bus, own.collect()).await?.into_iter().unzip();
        self.supervisor.enter(Phase::Setup);
        let scales =
            self.flow.assembled(bus, pivots).await.mapv(|pivot| if pivot > 0.0 { pivot.sqrt().recip() } else { 1.0 });
        let leaves = threads::map(izip!(pieces, matrices, split(pieces, &scales)), |(piece, mut matrix, scales)| {
            matrix.scale(scales);
            let middle = all.space.pieces[all.space.position(piece.id)].mesh.bounds().centre();
            Leaf { matrix, dissection: &piece.dissection, shared: &piece.shared, middle }
        });
        let solver = DirectSolver::new(bus, leaves.collect()).await;
        self.supervisor.work.factorisations += bus.sum(pieces.len() as f64).await as usize;
        let fluid = &all.model.subdomains[self.flow.bodies[0].subdomain];
        bus.agree(if solver.is_none() && bus.is_root() { Err(singular(fluid)) } else { Ok(()) }).await?;
        self.flow.factors = solver.map(|solver| Factors {
            solver,
            scales,
            weight: stage.time_level.weights[0],
            fewest: usize::MAX,
            waste: 0,
        });
        Ok(())
    }

    /// Each of the pressure's unknowns that lies in a closed body, with that body.
    fn enclosed_pressures(&self) -> Vec<(usize, usize)> {
        let (mut first, mut found) = (0, Vec::new());
        for piece in self.flow.pieces.iter().take_while(|_| self.flow.bodies.iter().any(|body| !body.is_open)) {
            if let Some(stream) = &piece.stream {
                let own = stream.pressure_weights.iter().map(|&(dof, _)| {
                    (first + stream.unknowns[dof] as usize, stream.bodies[dof / stream.form.layout.components] as usize)
                });
                found.extend(own.filter(|&(_, body)| !self.flow.bodies[body].is_open));
            }
            first += piece.kinds.len();
        }
        found
    }

    /// The increment that the factors make of a residual. In a closed body, the interpolation of the held velocities leaves a
    /// little net inflow, which is spread over the body, and the level of the pressure's increment is arbitrary.
    pub async fn solve(&mut self, residual: &Array1<f64>) -> Array1<f64> {
        self.supervisor.enter(Phase::Solve);
        let (Factors { solver, scales, .. }, enclosed) =
            (self.flow.factors.as_ref().expect("factoring comes first"), self.enclosed_pressures());
        let weight = |unknown: usize| self.shares[unknown] / scales[unknown].powi(2);
        let means = async |term: &dyn Fn(usize) -> f64| {
            let mut sums = vec![[0.0; 2]; self.flow.bodies.len()];
            enclosed.iter().for_each(|&(unknown, body)| axpy(&mut sums[body], 1.0, &[term(unknown), weight(unknown)]));
            self.bus.sums(sums.into_flattened()).await.chunks(2).map(|sums| sums[0] / sums[1]).collect_vec()
        };
        let (mut load, inflows) = (residual.clone(), means(&|unknown| residual[unknown]).await);
        enclosed.iter().for_each(|&(unknown, body)| load[unknown] -= weight(unknown) * inflows[body]);
        let loads = split(&self.flow.pieces, &(load * scales)).into_iter().map(<[f64]>::to_vec).collect_vec();
        let mut increment = Array1::from(solver.solve(self.bus, &loads).await.concat()) * scales;
        let levels = means(&|unknown| weight(unknown) * increment[unknown]).await;
        enclosed.iter().for_each(|&(unknown, body)| increment[unknown] -= levels[body]);
        self.supervisor.work.iterations += 1;
        self.flow.block.fields.iter().for_each(|&field| self.all[field].solves += 1);
        increment
    }

    /// The largest of each list's entries on any rank.
    pub async fn largest(&self, own: Vec<f64>) -> Vec<f64> {
        self.bus.combine(Topic::Newton, own, |some, more| izip!(some, more).map(|(a, b)| a.max(b)).collect()).await
    }
}
