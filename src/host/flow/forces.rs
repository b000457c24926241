//! What the summary says of the flow: the volume and the force that pass each boundary and interface.
//!
//! The force on held faces is the residual at their nodes. The stress on each face tells how a node's force is shared among
//! the faces around it, and what that leaves over goes by their areas.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Flow;
use super::regime::Regime;
use super::stream::Stream;
use crate::bus::{Agreed, Bus};
use crate::fault::Result;
use crate::host::scalars::Scalars;
use crate::host::system::agree_on_pieces;
use crate::mesh::{Point, point};
use crate::model::{Field, FluidLaw, Law};
use crate::physics::conductivity::times;
use crate::physics::flow::{Condition, FlowState, FlowSurface, FlowTerm};
use crate::physics::inputs::Locus;
use crate::protocol::{Label, Role, Surface, Tie, TimeLevel, Topic};
use crate::readout::{Account, FlowTotals, ForceTotals};
use crate::threads;

/// Fluid that enters with nothing to say what it brings is worth a warning above this share of all that enters.
const NOTABLE_INFLOW: f64 = 0.01;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FlowMeasurements {
    pub volumes: FlowTotals,
    pub forces: ForceTotals,
    /// The faces at whose rim a given velocity jumps to that of a wall.
    pub sheared: BTreeSet<Account>,
    /// The rest is the same on all ranks.
    pub regime: Regime,
    pub warnings: Vec<String>,
}

/// What one piece knows of a held node.
#[derive(Default, Serialize, Deserialize)]
struct Reaction {
    at: Point,
    /// The node's residual less the stress on the held faces around it, and the area of those.
    remainder: Point,
    area: f64,
    /// The accounts that share in the remainder, each with its area, which has the sign of the account.
    accounts: Vec<(Account, f64)>,
    /// Whether a boundary states another velocity than the node has.
    is_sheared: bool,
}

struct Tally<'a> {
    stream: &'a Stream<'a>,
    state: FlowState<'a>,
    totals: FlowMeasurements,
    reactions: FxHashMap<u32, (Label, Reaction)>,
    /// By field and boundary, the volume that enters where the field has no condition. `None` has all that enters.
    unstated: BTreeMap<Option<(Field, usize)>, f64>,
}

impl Tally<'_> {
    /// A surface's account, and the sign of what the surroundings exert there on the fluid.
    fn account(&self, surface: &Surface) -> (Account, f64) {
        let layout = &self.stream.form.layout;
        match surface.role {
            Role::Boundary { index, .. } => (Account::Boundary(index), 1.0),
            Role::Interface { id, neighbour, .. } => (
                Account::Interface(id),
                if layout.model.is_first_side(id, layout.piece.subdomain(), neighbour) { -1.0 } else { 1.0 },
            ),
        }
    }

    /// The force that the stress on a surface puts on each node of its facet, and the volume that leaves through it.
    fn stresses(&self, surface: &Surface) -> Result<(Vec<(u32, Point)>, f64)> {
        let (form, (map, _, points)) = (&self.stream.form, self.stream.form.layout.quadrature(surface));
        let (mut forces, mut volume) =
            (form.layout.facet_nodes(surface).into_iter().map(|node| (node, [0.0; 3])).collect_vec(), 0.0);
        for at in &points {
            let flow = form.trace(self.state.values, surface, &map, at).2;
            let viscosity = form.viscosity(&self.state, (Locus::Cell(surface.cell as usize, None), at.at), None)?;
            let traction = times(&flow.stress(viscosity), at.normal);
            for ((_, force), share) in izip!(&mut forces, form.layout.facet_basis(surface, at.xi)) {
                *force = point::add(*force, point::scale(traction, at.weight * share));
            }
            volume += at.weight * point::dot(flow.velocity, at.normal);
        }
        Ok((forces, volume))
    }

    fn book(&mut self, (account, sign): (Account, f64), node: u32, force: Point) {
        let layout = &self.stream.form.layout;
        self.totals.forces.book_on_face(account, layout.space, layout.mesh.point(node), point::scale(force, sign));
    }

    fn area_a_node(&self, surface: &Surface) -> f64 {
        let layout = &self.stream.form.layout;
        surface.region.measure(layout.space, &layout.maps(surface).1) / layout.facet_nodes(surface).len() as f64
    }

    /// Books the stress on a surface without a term. If its facet `is_held`, it also shares in its nodes' remainders.
    fn add_view(&mut self, surface: &Surface, is_held: bool) -> Result<f64> {
        let ((account, sign), area, (forces, volume)) =
            (self.account(surface), self.area_a_node(surface), self.stresses(surface)?);
        for (node, force) in forces {
            self.book((account, sign), node, force);
            self.reactions
                .get_mut(&node)
                .filter(|_| is_held)
                .into_iter()
                .for_each(|it| it.1.accounts.push((account, sign * area)));
        }
        Ok(volume)
    }

    fn add_surface(&mut self, it: &FlowSurface, term: &mut FlowTerm) -> Result<()> {
        let (form, surface) = (&self.stream.form, &it.surface);
        let (layout, account, is_named) =
            (&form.layout, self.account(surface), it.boundary.is_some() || it.condition == Condition::Coupled);
        let (forces, mut volume) = self.stresses(surface)?;
        if it.condition == Condition::Held {
            let area = self.area_a_node(surface);
            let stated = if let Some(FluidLaw::Velocity(velocity)) = form.law(it) { Some(velocity) } else { None };
            let speed_at =
                |x: Point| stated.map_or(Ok(0.0), |it| form.stated_velocity(it, &self.state, x).map(point::norm));
            let typical = speed_at(layout.maps(surface).1.middle())?;
            for (node, force) in forces {
                let reaction = &mut self.reactions.get_mut(&node).expect("the node is held").1;
                let is_still = self.state.held[form.dof(node, 0)..][..layout.space.dim].iter().all(|&it| it == 0.0);
                reaction.is_sheared |= is_still && speed_at(reaction.at)? > 0.1 * typical;
                (reaction.remainder, reaction.area) = (point::sub(reaction.remainder, force), reaction.area + area);
            }
            is_named.then(|| self.add_view(surface, true)).transpose()?;
        } else {
            form.surface_term(it, &self.state, term)?;
            for (&dof, residual) in izip!(&term.dofs, &term.residual).filter(|_| is_named) {
                let (node, axis) = (dof / layout.components, dof % layout.components);
                if node < layout.mesh.points.len() && axis < layout.space.dim {
                    self.book(account, node as u32, std::array::from_fn(|it| if it == axis { -residual } else { 0.0 }));
                }
            }
            // The pressure's rows add up to the jump of the velocity, which does not pass.
            volume -= term.residual.iter().rev().take(form.pressure_dofs(surface.cell as usize).count()).sum::<f64>();
        }
        match account {
            _ if !is_named => {}
            (Account::Interface(_), sign) => self.totals.volumes.book(account.0, -sign * volume),
            _ => self.totals.volumes.book(account.0, volume),
        }
        if let Some(boundary) = it.boundary.filter(|_| volume < 0.0 && !matches!(form.law(it), Some(FluidLaw::Slip))) {
            *self.unstated.entry(None).or_default() -= volume;
            for field in layout
                .subdomain
                .fields()
                .filter(|&field| layout.subdomain.carries(field) && !self.is_stated(field, surface))
                .collect_vec()
            {
                *self.unstated.entry(Some((field, boundary))).or_default() -= volume;
            }
        }
        Ok(())
    }

    /// Whether some boundary says what value of a field enters through a surface's facet.
    fn is_stated(&self, field: Field, Surface { cell, side, .. }: &Surface) -> bool {
        let layout = &self.stream.form.layout;
        let surfaces = &layout.piece.conditions[&field].surfaces;
        let on_facet = surfaces[surfaces.partition_point(|it| (it.cell, it.side) < (*cell, *side))..]
            .iter()
            .take_while(|it| (it.cell, it.side) == (*cell, *side));
        on_facet.filter_map(|it| layout.boundary_of(it)?.laws.get(&field)).any(|law| match law {
            Law::Value(_) => true,
            Law::Flux(flux) => flux.convection.is_some() || flux.inflow.is_some(),
        })
    }

    fn add_all(&mut self) -> Result<()> {
        let (stream, layout) = (self.stream, &self.stream.form.layout);
        let (reactions, totals, dim) = (&mut self.reactions, &mut self.totals, layout.space.dim);
        stream.each_term(&self.state, false, |cell, term| {
            for (&dof, residual) in izip!(&term.dofs, &term.residual).filter(|it| it.0 % layout.components < dim) {
                reactions
                    .get_mut(&((dof / layout.components) as u32))
                    .into_iter()
                    .for_each(|it| it.1.remainder[dof % layout.components] += residual);
                totals.forces.cancel(layout.mesh.point(layout.cell_nodes(cell)[0]), *residual);
            }
        })?;
        let mut term = FlowTerm::new(false);
        stream.form.surfaces.iter().try_for_each(|it| self.add_surface(it, &mut term))?;
        let held = stream.form.surfaces.iter().filter(|it| it.condition == Condition::Held);
        let held: FxHashSet<_> = held.map(|it| (it.surface.cell, it.surface.side)).collect();
        // Boundaries with conditions on other fields alone, and interfaces without a term, are views of the same faces.
        for (&field, surface) in
            layout.piece.conditions.iter().flat_map(|(field, it)| it.surfaces.iter().map(move |it| (field, it)))
        {
            let (account, sign) = self.account(surface);
            let (is_view, outward) = match &surface.role {
                Role::Boundary { index, .. } => {
                    let boundary = &layout.model.boundaries[*index];
                    (boundary.fluid.is_none() && boundary.measuring(layout.subdomain, Field::U) == field, 1.0)
                }
                Role::Interface { tie, neighbour, .. } => {
                    let is_wall = layout.model.subdomains[*neighbour].fluid.is_none();
                    (
                        field == layout.field && (is_wall || (matches!(tie, Tie::Joined) && sign < 0.0)),
                        if is_wall { 0.0 } else { 1.0 },
                    )
                }
            };
            if is_view {
                let volume = self.add_view(surface, held.contains(&(surface.cell, surface.side)))?;
                self.totals.volumes.note(account, outward * volume);
            }
        }
        Ok(())
    }
}

impl<'m> Flow<'m> {
    /// This rank's part of the measurements.
    pub async fn measure(
        &mut self,
        bus: &Bus<'_>,
        all: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<FlowMeasurements, Agreed> {
        let stage = self.stage(time_level);
        self.load(bus, all, stage).await?;
        let of_stream = |(id, stream): (_, &Stream)| {
            let held = stream.form.layout.shared_nodes().filter(|it| !it.2.constraints.is_empty());
            let reactions = held
                .map(|(node, _, it)| (node as u32, (it.label, Reaction { at: it.at, ..Reaction::default() })))
                .collect();
            let state = stream.state(all.inputs_of(id), stage);
            let mut tally =
                Tally { stream, state, totals: FlowMeasurements::default(), reactions, unstated: BTreeMap::new() };
            let outcome = tally.add_all();
            (id, outcome.map(|()| (tally.totals, tally.reactions, tally.unstated)))
        };
        let (mut totals, mut homeward, mut unstated) = (FlowMeasurements::default(), Vec::new(), Vec::new());
        for (own, reactions, inflows) in agree_on_pieces(bus, threads::map(self.streams(), of_stream).collect()).await?
        {
            totals = totals.merged(own);
            homeward.extend(reactions.into_values().map(|it| (it.0.home as usize, it)));
            unstated.extend(inflows);
        }
        let reactions = bus.deliver(Topic::Flows, homeward).await.into_iter().sorted_by_key(|it| it.0).collect_vec();
        for parts in reactions.chunk_by(|a, b| a.0 == b.0) {
            let (remainder, area) = parts
                .iter()
                .fold(([0.0; 3], 0.0), |sums, (_, it)| (point::add(sums.0, it.remainder), sums.1 + it.area));
            let accounts = parts.iter().flat_map(|it| &it.1.accounts).map(|it| it.0);
            totals.sheared.extend(accounts.filter(|_| parts.iter().any(|it| it.1.is_sheared)));
            for &(account, share) in parts.iter().flat_map(|it| &it.1.accounts).filter(|_| area > 0.0) {
                totals.forces.book_on_face(account, self.space, parts[0].1.at, point::scale(remainder, share / area));
            }
        }
        (totals.regime, totals.warnings) = self.regime(bus, all, stage).await;
        let unstated = bus
            .combine(Topic::Flows, unstated, |some, more| [some, more].concat())
            .await
            .into_iter()
            .into_grouping_map()
            .sum();
        let notable =
            unstated.iter().filter(|it| *it.1 > NOTABLE_INFLOW * unstated[&None]).filter_map(|it| *it.0).sorted();
        totals.warnings.extend(notable.map(|(field, boundary)| {
            let (boundary, name) = (&all.model.boundaries[boundary], all.model.name_of(field));
            format!(
                "{}: fluid enters through boundary \"{}\", where nothing says what {name} it brings; give that a `value`, or beside \
                 `fluid.pressure` an `ambient`",
                boundary.place, boundary.name
            )
        }));
        Ok(totals)
    }
}

impl FlowMeasurements {
    pub fn merged(mut self, other: Self) -> Self {
        self.volumes.merge(other.volumes);
        self.sheared.extend(other.sheared);
        Self { forces: self.forces.merged(other.forces), ..self }
    }
}
