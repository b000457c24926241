//! The velocities at which boundaries hold their nodes.
//!
//! A wall wins over a given velocity where the two meet, and an inlet would thereby lose some of its flow. So each boundary's
//! nodal velocities are scaled until they pass the volume that it states.

use itertools::{Itertools, izip};

use super::Flow;
use super::profile::{Profiles, inlet_of};
use super::stream::{Stage, Stream};
use crate::bus::{Agreed, Bus};
use crate::expr::{Input, Values};
use crate::fault::{Fault, Result};
use crate::host::scalars::Scalars;
use crate::host::system::agree_on_pieces;
use crate::linalg::axpy;
use crate::mesh::{Point, point};
use crate::model::{FluidLaw, Model};
use crate::physics::flow::{Condition, FlowState, FlowSurface};
use crate::protocol::SharedNode;
use crate::threads;

/// The share of all that crosses its skin by which a closed fluid's inflow and outflow may differ.
const IMBALANCE: f64 = 5e-3;
const DEGREE: usize = 10;

/// Integrals over some faces: of the stated outward velocity, of its magnitude, of the stated speed, of the outward velocity
/// that the nodes give, and of the stated one where no nodes are held.
type Passage = [f64; 5];

/// The velocity at a node before any scaling, and the one boundary that it comes from.
fn nodal(stream: &Stream, state: &FlowState, profiles: &Profiles, node: &SharedNode) -> Result<(Point, Option<usize>)> {
    let model = stream.form.layout.model;
    if let Some(inlet) = inlet_of(model, node) {
        return Ok((profiles.get(&node.label).copied().unwrap_or_default(), Some(inlet)));
    }
    let holders = node.constraints.iter().filter(|it| it.component == 1).map(|it| it.boundary.map(|it| it as usize));
    let moving = |holder: Option<usize>| match model.boundaries[holder?].fluid.as_ref()? {
        law @ FluidLaw::Velocity(velocity) if !law.is_wall_at_rest() => Some(velocity),
        _ => None,
    };
    let Some(stated) = holders.clone().map(moving).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) else {
        return Ok(Default::default());
    };
    let velocities = Fault::collect(stated.into_iter().map(|it| stream.form.stated_velocity(it, state, node.at)))?;
    Ok((point::mean(velocities), holders.exactly_one().ok().flatten()))
}

/// Sets a stream's `held` velocities, each times the factor of its boundary.
fn hold(stream: &Stream, state: &FlowState, profiles: &Profiles, factors: &[f64]) -> Result<Vec<f64>> {
    let mut held = vec![0.0; stream.values.len()];
    for (node, _, shared_node) in stream.form.layout.shared_nodes() {
        let (velocity, boundary) = nodal(stream, state, profiles, shared_node)?;
        let factor = boundary.and_then(|it| factors.get(it)).copied().unwrap_or(1.0);
        for constraints in shared_node.constraints.chunk_by(|a, b| a.component == b.component) {
            let component = usize::from(constraints[0].component);
            held[stream.form.dof(node as u32, component)] =
                if constraints[0].boundary.is_some() { factor * velocity[component] } else { 0.0 };
        }
    }
    Ok(held)
}

/// The passage of each surface with a given velocity, with its boundary and its body.
fn passages(stream: &Stream, state: &FlowState) -> Result<Vec<(usize, usize, Passage)>> {
    let (form, layout) = (&stream.form, &stream.form.layout);
    let moving = form
        .surfaces
        .iter()
        .filter_map(|it| Some((it, form.law(it).filter(|law| law.gives_velocity() && !law.is_wall_at_rest())?)));
    let of_surface = |(it, law): (&FlowSurface, &FluidLaw)| {
        let (nodes, mut sums) = (layout.facet_nodes(&it.surface), Passage::default());
        for at in it.surface.region.quadrature(layout.space, &layout.maps(&it.surface).1, DEGREE) {
            let shares = layout.facet_basis(&it.surface, at.xi);
            let of_node = |node: u32| {
                (0..layout.space.dim).map(|axis| state.held[form.dof(node, axis)] * at.normal[axis]).sum::<f64>()
            };
            let nodal = izip!(&nodes, shares).map(|(&node, share)| share * of_node(node)).sum();
            let FluidLaw::Velocity(velocity) = law else {
                sums[3] += at.weight * nodal;
                continue;
            };
            let stated = form.stated_velocity(velocity, state, at.at)?;
            let outward = point::dot(stated, at.normal);
            let [nodal, weak] = if it.condition == Condition::Held { [nodal, 0.0] } else { [0.0, outward] };
            axpy(&mut sums, at.weight, &[outward, outward.abs(), point::norm(stated), nodal, weak]);
        }
        Ok((it.boundary.expect("it has a law"), stream.bodies[nodes[0] as usize] as usize, sums))
    };
    moving.map(of_surface).collect()
}

/// The factor on a boundary's nodal velocities. `probes` has the values of the model's probes.
fn factor(
    model: &Model,
    index: usize,
    [stated, crossing, speed, nodal, weak]: Passage,
    (stage, probes): (Stage, &[f64]),
) -> Result<f64> {
    let boundary = &model.boundaries[index];
    let Some(FluidLaw::VolumeFlow(flow)) = &boundary.fluid else {
        let (factor, is_one_way) = ((stated - weak) / nodal, stated.abs() > (0.5 * crossing).max(0.1 * speed));
        return Ok(if is_one_way && (0.5..=2.0).contains(&factor) { factor } else { 1.0 });
    };
    let reader = Input::reader_of_probes(probes);
    let inflow =
        flow.value.eval(&Values::default().when(stage.time_level.time, stage.time_level.inside).reading(&reader));
    match () {
        _ if !inflow.is_finite() => {
            Err(Fault::run(format!("{}: `volume_flow` is {inflow}; make it a finite number", flow.place)))
        }
        _ if nodal == 0.0 => {
            let cause = "has no whole face of a fluid, and so no profile for its `volume_flow`; use a finer mesh, or give a `velocity`";
            Err(Fault::input(&boundary.place, format!("boundary \"{}\" {cause}", boundary.name)))
        }
        _ => Ok(-inflow / nodal),
    }
}

impl<'m> Flow<'m> {
    async fn set_held(
        &mut self,
        bus: &Bus<'_>,
        all: &Scalars<'m>,
        stage: Stage,
        factors: &[f64],
    ) -> Result<(), Agreed> {
        let of_stream = |(id, stream): (_, &Stream)| {
            (id, hold(stream, &stream.state(all.inputs_of(id), stage), &self.profiles, factors))
        };
        let held = agree_on_pieces(bus, threads::map(self.streams(), of_stream).collect()).await?;
        izip!(self.pieces.iter_mut().flat_map(|it| &mut it.stream), held).for_each(|(stream, held)| stream.held = held);
        Ok(())
    }

    /// Sets the held velocities for a time level, and refuses an inflow that a closed fluid cannot take.
    pub(super) async fn hold_boundaries(
        &mut self,
        bus: &Bus<'_>,
        all: &Scalars<'m>,
        stage: Stage,
    ) -> Result<(), Agreed> {
        self.set_held(bus, all, stage, &[]).await?;
        let own = threads::map(self.streams(), |(id, stream)| {
            (id, passages(stream, &stream.state(all.inputs_of(id), stage)))
        });
        let own = agree_on_pieces(bus, own.collect()).await?.concat();
        let model = all.model;
        let mut sums = vec![Passage::default(); model.boundaries.len()];
        own.iter().for_each(|(boundary, _, more)| axpy(&mut sums[*boundary], 1.0, more));
        let sums = bus.sums(sums.into_flattened()).await;
        let factors = Fault::collect(
            sums.as_chunks().0.iter().enumerate().map(|(index, &it)| factor(model, index, it, (stage, &all.probes))),
        );
        let factors = bus.agree(if bus.is_root() { factors } else { Ok(factors.unwrap_or_default()) }).await?;

        let mut of_bodies = vec![[0.0; 3]; self.bodies.len()];
        for (boundary, body, [stated, crossing, speed, nodal, _]) in own {
            let developed = if speed == 0.0 { nodal * factors[boundary] } else { 0.0 };
            axpy(&mut of_bodies[body], 1.0, &[stated + developed, crossing + developed.abs(), speed]);
        }
        let of_bodies = bus.sums(of_bodies.into_flattened()).await;
        let closed = izip!(&self.bodies, of_bodies.as_chunks().0).filter(|(body, _)| !body.is_open && bus.is_root());
        let unbalanced = closed.filter(|(_, [net, crossing, speed])| net.abs() > IMBALANCE * crossing + 1e-6 * speed);
        let faults = unbalanced.map(|(body, [net, crossing, _])| {
            let [entering, leaving] = [crossing - net, crossing + net].map(|it| point::significant(0.5 * it, 4));
            let when = model.time.as_ref().map(|_| format!(" at t = {}", point::rounded(stage.time_level.time))).unwrap_or_default();
            let part = &model.subdomains[body.subdomain];
            let cause = format!(
                "a volume of {entering} enters its fluid and {leaving} leaves{when}, but an incompressible fluid cannot store the \
                 difference; make an outlet an opening with `fluid.pressure = 0`, or let the velocities balance"
            );
            part.fault_at(&part.place, cause)
        });
        bus.agree(Fault::any(faults.collect_vec())).await?;
        self.set_held(bus, all, stage, &factors).await
    }
}
