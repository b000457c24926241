//! The flow of all fluids, solved as one system together with the scalar fields that act on it.

mod assembly;
mod bodies;
mod continuation;
mod equations;
mod forces;
mod held;
mod newton;
mod piece;
mod profile;
mod regime;
mod stability;
mod stream;
mod vectors;

use itertools::{Itertools, izip};

use bodies::Body;
use equations::Equations;
pub use equations::Factors;
pub use forces::FlowMeasurements;
use piece::FlowPiece;
use profile::Profiles;
use stream::{Stage, Stream};

use super::scalars::Scalars;
use super::trail::Trail;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::expr::Input;
use crate::mesh::Coordinates;
use crate::model::{Block, Field, FlowFields};
use crate::protocol::{PieceId, TimeLevel};
use crate::solve::Halo;
use crate::threads;

/// The fraction of both the viscous and the driven speed below which a flow counts as none.
const CREEPING: f64 = 1e-3;

pub struct Flow<'m> {
    fields: FlowFields,
    space: Coordinates,
    /// The block of the flow, and the scalar fields in it.
    block: Block,
    scalars: Vec<Field>,
    pieces: Vec<FlowPiece<'m>>,
    halo: Halo,
    bodies: Vec<Body>,
    profiles: Profiles,
    /// Whether the Jacobian lacks some terms, so that Newton's method needs acceleration to converge.
    is_lagged: bool,
    /// Whether a body force reads a field that is solved together with the flow.
    is_buoyant: bool,
    pub factors: Option<Factors>,
    /// Whether they stay after the last solve, for a later model.
    pub keeps_factors: bool,
    trail: Trail,
    /// The largest magnitude of the velocity in any solve so far.
    top_speed: f64,
    /// The speed that a unit of pressure drives across the widest body, and that at which the Reynolds number is one.
    mobility: f64,
    viscous_speed: f64,
    /// As in `Regime`, after the first solve.
    driven_speed: f64,
    /// Whether each `pressure` counts as a total pressure, since no stable flow was found otherwise.
    pub enters_from_rest: bool,
    /// As in `Stage`.
    pub is_instant: bool,
    /// How the last steady flow is unstable, if it is.
    instability: Option<String>,
}

impl<'m> Flow<'m> {
    pub async fn new(bus: &Bus<'_>, all: &Scalars<'m>, fields: FlowFields, dim: usize) -> Result<Self, Agreed> {
        let model = all.model;
        let block =
            model.blocks().into_iter().find(|it| it.fields.contains(&fields.main())).expect("the flow is solved");
        let scalars = block.fields.iter().copied().filter(|&it| !model.is_flow(it)).collect_vec();
        let pieces = threads::map(&all.space.pieces, |piece| FlowPiece::new(all, piece.id, fields, &scalars));
        let mut pieces = pieces.flatten().collect_vec();
        let halo = Halo::connect(bus, pieces.iter().map(|piece| (piece.id, piece.candidates())).collect()).await;
        let shared = (0..pieces.len()).map(|index| halo.shared_by(index)).collect_vec();
        let counts = halo.sum(bus, &shared.iter().map(|it| vec![1.0; it.len()]).collect_vec()).await;
        threads::each(izip!(0.., &mut pieces, shared), |(index, piece, shared)| {
            piece.order(
                all,
                izip!(shared, halo.values_of(index, &counts)).map(|(it, count)| (it, count as u32)).collect(),
            );
        });
        let bodies = bodies::find(bus, pieces.iter_mut().flat_map(|piece| &mut piece.stream).collect()).await;
        let profiles = profile::find(bus, pieces.iter().flat_map(|piece| &piece.stream)).await?;

        let of_flow =
            fields.all().into_iter().flat_map(|field| model.expressions_of(field)).flat_map(|(expr, _)| expr.inputs());
        let is_assembled =
            |input: &Input| matches!(input, Input::Value(field) if !model.is_flow(*field)) || !block.has(*input);
        let is_lagged = scalars.len() > 1
            || !block.probes.is_empty()
            || (scalars.contains(&Field::U) && model.has_surface_exchange())
            || !of_flow.into_iter().all(is_assembled);
        let equations = model.subdomains.iter().flat_map(|it| &it.equations).filter(|it| model.is_flow(*it.0));
        let is_buoyant = equations.flat_map(|it| it.1.source.value.expr().inputs()).any(|input| block.has(*input));
        Ok(Self {
            fields,
            space: Coordinates { dim, is_axisymmetric: model.is_axisymmetric },
            block,
            scalars,
            pieces,
            halo,
            bodies,
            profiles,
            is_lagged,
            is_buoyant,
            factors: None,
            keeps_factors: false,
            trail: Trail::default(),
            top_speed: 0.0,
            mobility: 0.0,
            viscous_speed: 0.0,
            driven_speed: 0.0,
            enters_from_rest: false,
            is_instant: false,
            instability: None,
        })
    }

    fn streams(&self) -> impl Iterator<Item = (PieceId, &Stream<'m>)> {
        self.pieces.iter().filter_map(|piece| Some((piece.id, piece.stream.as_ref()?)))
    }

    /// The equations whose solution is wanted.
    fn stage(&self, time_level: TimeLevel) -> Stage {
        Stage {
            time_level,
            viscous: 1.0,
            convective: 1.0,
            from_rest: f64::from(self.enters_from_rest),
            is_instant: self.is_instant,
        }
    }

    pub fn is_in(&self, block: &Block) -> bool {
        block.fields.contains(&self.fields.main())
    }

    /// Solves for a steady state or a time step. Afterwards the expressions see the new values, even if that has failed.
    pub async fn solve(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        all: &mut Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        supervisor.newton.clear();
        let mut equations = Equations::new(bus, supervisor, all, self, time_level);
        let outcome = if time_level.weights[0] == 0.0 { equations.settle().await } else { equations.step().await };
        equations.finish().await;
        outcome
    }

    /// Refuses conditions that no flow can meet, unless they wait for probes.
    pub async fn check(&mut self, bus: &Bus<'_>, all: &Scalars<'m>, time_level: TimeLevel) -> Result<(), Agreed> {
        let is_known = !all.model.inputs_of(self.fields.main()).iter().any(|input| matches!(input, Input::Probe(_)));
        if is_known { self.hold_boundaries(bus, all, self.stage(time_level)).await } else { Ok(()) }
    }

    /// A speed so low that a flow below it carries nothing of note.
    pub fn least_speed(&self) -> f64 {
        CREEPING * self.viscous_speed.min(self.driven_speed)
    }

    pub fn retire(&mut self) {
        self.factors.take_if(|_| !self.keeps_factors);
    }
}
