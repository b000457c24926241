//! The heat that surfaces exchange with others afar: through coolants, and by radiation.
//!
//! The exchange is an input of `u`'s equation, as a probe is. It is brought up to date whenever `u` is published, and
//! Newton's method applies its derivative without a matrix.

mod channels;
mod enclosure;
mod exchange_areas;

use std::sync::Arc;

use itertools::{Itertools, izip};

use channels::Channels;
pub use channels::{ChannelReading, CoolantLevels};
use enclosure::Enclosure;

use super::system::System;
use crate::bus::{Agreed, Bus, Payload};
use crate::fault::Result;
use crate::local::LocalSystem;
use crate::mesh::Coordinates;
use crate::model::{Boundary, Model};
use crate::physics::MaterialPoint;
use crate::physics::inputs::Locus;
use crate::physics::patches::{Incidence, Patch};
use crate::protocol::{TimeLevel, Topic};
use crate::space::{FunctionSpace, interpolate};
use crate::threads;

pub struct SurfaceExchange<'m> {
    /// The patches of each piece of `u`.
    patches: Vec<Arc<[Patch]>>,
    enclosure: Option<Enclosure<'m>>,
    pub channels: Channels<'m>,
}

/// One piece's patches, with the present values on them.
#[derive(Clone, Copy)]
struct Patches<'a> {
    heat: &'a LocalSystem<'a>,
    all: &'a [Patch],
}

impl<'a> Patches<'a> {
    fn boundary(self, patch: &Patch) -> &'a Boundary {
        let layout = self.heat.layout();
        layout.boundary_of(&layout.surfaces[patch.surface]).expect("a patch is on a boundary")
    }

    /// Visits each point of a patch, with its place among the piece's points and its weight.
    fn each_point(
        self,
        patch: &Patch,
        time_level: TimeLevel,
        mut visit: impl FnMut(usize, &MaterialPoint, f64) -> Result<()>,
    ) -> Result<()> {
        let (layout, state) = (self.heat.layout(), self.heat.state(time_level));
        let surface = &layout.surfaces[patch.surface];
        let (evaluator, nodes) = (layout.evaluator_at(&state, Locus::Face(surface)), layout.facet_nodes(surface));
        izip!(patch.first_point.., &patch.points).try_for_each(|(place, (at, _))| {
            let u = interpolate(state.values, &nodes, &layout.facet_basis(surface, at.xi));
            visit(place, &evaluator.at(at.at, u), at.weight)
        })
    }
}

fn pieces<'a>(heat: &'a System, patches: &'a [Arc<[Patch]>]) -> Vec<Patches<'a>> {
    izip!(&heat.locals, patches).map(|(heat, all)| Patches { heat, all }).collect()
}

/// The items of all ranks in their order, and where this rank's start.
async fn gathered<T: Payload + Clone>(bus: &Bus<'_>, own: Vec<T>) -> (Vec<T>, usize) {
    let all = bus.combine(Topic::Exchange, vec![own], |some, more| some.into_iter().chain(more).collect()).await;
    let first = all[..bus.rank()].iter().map(Vec::len).sum();
    (all.concat(), first)
}

impl<'m> SurfaceExchange<'m> {
    pub async fn new(
        bus: &Bus<'_>,
        model: &'m Model,
        dim: usize,
        functions: &FunctionSpace,
        heat: &System<'m>,
    ) -> Result<Self, Agreed> {
        let space = Coordinates { dim, is_axisymmetric: model.is_axisymmetric };
        let patches = threads::map(&heat.locals, |local| local.layout().patches().into()).collect_vec();
        let own = pieces(heat, &patches);
        let channels = Channels::new(bus, model, space, &own).await?;
        let enclosure = match model.has_view_factors() {
            true => Some(Enclosure::new(bus, model, space, functions, &own).await?),
            false => None,
        };
        Ok(Self { patches, enclosure, channels })
    }

    /// What reaches each piece of `heat` at its present values. `probes` has the values of the model's probes.
    pub async fn update(
        &mut self,
        bus: &Bus<'_>,
        heat: &System<'m>,
        time_level: TimeLevel,
        probes: &[f64],
    ) -> Vec<Incidence> {
        let blank = |patches: &Arc<[Patch]>| Incidence {
            patches: patches.clone(),
            irradiation: Vec::new(),
            coolant: Vec::new(),
            fault: None,
        };
        let (own, mut incidences) = (pieces(heat, &self.patches), self.patches.iter().map(blank).collect_vec());
        self.channels.update(bus, &own, time_level, probes, &mut incidences).await;
        if let Some(enclosure) = &mut self.enclosure {
            enclosure.update(bus, &own, time_level, &mut incidences).await;
        }
        incidences
    }
}
