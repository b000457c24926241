//! The pieces that one rank hosts, from their first values to their measurements.

mod bounds;
mod chord;
mod coupled;
mod exchange;
mod flow;
mod inheritance;
mod inner_problem;
mod linear;
mod monolithic;
mod nonlinear;
mod norm;
mod observer;
mod opposite;
mod outside;
mod readiness;
mod readout;
mod scalars;
mod solid;
mod stability;
mod state;
mod steady_start;
mod stepper;
mod substeps;
mod sweeps;
mod system;
mod thermal_contact;
mod time_error;
mod trail;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use exchange::ChannelReading;
use flow::Flow;
pub use flow::FlowMeasurements;
pub use inheritance::Factors;
use outside::Outside;
pub use readout::{FieldMeasurements, Measurements};
use scalars::Scalars;
use solid::Solid;
pub use state::{GlobalState, State};
use substeps::Substeps;
use system::System;
use time_error::TimeData;

use crate::agent::Supervisor;
use crate::agent::outside::OutsideSolver;
use crate::bus::{Agreed, Bus};
use crate::expr::Variable;
use crate::model::{Block, Field, Model};
use crate::physics::Law;
use crate::protocol::TimeLevel;
use crate::readout::{Excursions, FlowTotals};
use crate::space::FunctionSpace;

pub struct Host<'m> {
    model: &'m Model,
    pub space: Arc<FunctionSpace>,
    laws: &'static [Law],
    scalars: Scalars<'m>,
    /// The blocks of scalar fields, in the order in which they are solved.
    blocks: Arc<[Block]>,
    /// Present if some parts take substeps and others do not.
    substeps: Option<Substeps<'m>>,
    solid: Option<Solid<'m>>,
    flow: Option<Flow<'m>>,
    /// On all ranks, an entry for each field that outside solvers exchange, once those have started.
    outside: BTreeMap<Field, Outside<'m>>,
    /// The time level of the present values.
    time_level: TimeLevel,
    /// Whether the step that is being tried passes over a level.
    skips_level: bool,
    time_data: TimeData,
    excursions: Excursions,
    /// By subdomain, the number of solves before the model last changed.
    earlier_solves: Vec<usize>,
    /// The flows of the last time step, if the model has changed since.
    earlier_flows: Option<BTreeMap<Field, FlowTotals>>,
}

impl<'m> Host<'m> {
    /// Gives the pieces their first values, and finds out with whom they share unknowns.
    pub async fn new(
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'m>,
        space: Arc<FunctionSpace>,
        laws: &'static [Law],
        time_level: TimeLevel,
    ) -> Result<Self, Agreed> {
        let model = supervisor.model;
        let mut host = Self {
            scalars: Scalars::new(bus, supervisor, &space, laws, time_level).await?,
            blocks: model.blocks().into(),
            model,
            space,
            laws,
            substeps: None,
            solid: None,
            flow: None,
            outside: BTreeMap::new(),
            time_level,
            skips_level: false,
            time_data: TimeData::new(model),
            excursions: Excursions::default(),
            earlier_solves: Vec::new(),
            earlier_flows: None,
        };
        if model.has_subcycling() {
            let is_slow = |subdomain: usize| !model.subdomains[subdomain].has_substeps();
            let system = System::scalar(bus, supervisor, &host.space, (Field::U, laws), time_level, is_slow).await?;
            host.substeps = Some(Substeps::new(system, model.substeps()));
        }
        if let Some(fields) = model.flow {
            let flow = host.flow.insert(Flow::new(bus, &host.scalars, fields, supervisor.dim).await?);
            flow.check(bus, &host.scalars, time_level).await?;
        }
        if model.has_solids() {
            let solid = host.solid.insert(Solid::new(bus, model, supervisor.dim, &host.space).await?);
            // Loads that follow other fields can be judged only once those are known, and so can those of outside solvers.
            let supports = model.boundaries.iter().flat_map(|boundary| &boundary.support);
            let loads = supports.flat_map(|support| support.expressions()).map(|(expr, _)| expr);
            let solids = model.subdomains.iter().flat_map(|subdomain| &subdomain.elasticity);
            let forces = solids.flat_map(|solid| &solid.body_force).flat_map(|force| &force.value);
            let has_own_loads = model.exchanged_fields().contains(&Field::DISPLACEMENT);
            if !has_own_loads && !loads.chain(forces).any(|expr| expr.uses(Variable::U) || expr.has_inputs()) {
                solid.check_loads(bus, &host.scalars, time_level).await?;
            }
        }
        Ok(host)
    }

    /// A new host on `space` for the supervisor's model, at the start time of the run.
    pub async fn renewed(
        &self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'m>,
        space: Arc<FunctionSpace>,
    ) -> Result<Self, Agreed> {
        let start = self.model.time.as_ref().map_or(0.0, |time| time.start);
        Self::new(bus, supervisor, space, self.laws, TimeLevel { time: start, inside: start, ..TimeLevel::default() })
            .await
    }

    /// Frees all matrices and preconditioners, to make room for other work.
    pub fn free_matrices(&mut self) {
        self.flow.iter_mut().for_each(Flow::retire);
        for system in self.scalars.systems.values_mut().chain(self.solid.as_mut().map(|solid| &mut solid.system)) {
            system.solver.forget_matrices();
            system.locals.iter_mut().for_each(|local| local.free_matrices());
        }
    }

    /// Couples the outside solvers of this rank to their stand-ins. All ranks call this, or none.
    pub async fn attach_outside_solvers(
        &mut self,
        bus: &Bus<'_>,
        mut outside_solvers: Vec<OutsideSolver<'m>>,
    ) -> Result<(), Agreed> {
        let model = self.model;
        for field in model.exchanged_fields() {
            let own = outside_solvers.extract_if(.., |it| it.link.field == field).collect();
            let system = self.systems_mut().find(|system| system.field == field).expect("the outside parts have it");
            let outside = Outside::new(bus, own, field, system).await?;
            if model.time.is_some() {
                outside.show_start(&mut system.locals);
            }
            self.outside.insert(field, outside);
        }
        Ok(())
    }

    fn systems(&self) -> impl Iterator<Item = &System<'m>> {
        let others = self.substeps.iter().map(|it| &it.system).chain(self.solid.iter().map(|it| &it.system));
        self.scalars.systems.values().chain(others)
    }

    fn systems_mut(&mut self) -> impl Iterator<Item = &mut System<'m>> {
        let substeps = self.substeps.iter_mut().map(|it| &mut it.system);
        self.scalars.systems.values_mut().chain(substeps).chain(self.solid.iter_mut().map(|it| &mut it.system))
    }

    pub fn time(&self) -> f64 {
        self.time_level.time
    }

    /// Sets the time `inside`, which tells on which side of a jump at the present time the model is read. Returns its
    /// previous value.
    pub fn look_from(&mut self, inside: f64) -> f64 {
        std::mem::replace(&mut self.time_level.inside, inside)
    }

    /// Brings the displacement up to date.
    pub async fn deform(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        match self.outside.contains_key(&Field::DISPLACEMENT) {
            true => Box::pin(self.deform_outside(bus, supervisor)).await,
            false => self.solve_solid(bus, supervisor, self.time_level).await,
        }
    }

    /// Frees the matrices, factors and preconditioners, and keeps the values.
    pub fn retire(&mut self) {
        self.systems_mut().for_each(System::retire);
        self.flow.iter_mut().for_each(Flow::retire);
    }

    pub fn has_solved(&self) -> bool {
        match self.outside.is_empty() {
            true => self.systems().any(|system| system.solves > 0),
            false => self.outside.values().any(|outside| outside.has_solved),
        }
    }

    pub fn has_solved_for(&self, field: Field) -> bool {
        self.systems().any(|system| system.field == field && system.solves > 0)
    }

    /// How often each piece of a subdomain was solved.
    pub fn solves(&self, index: usize) -> usize {
        let (subdomain, earlier) = (&self.model.subdomains[index], self.earlier_solves.get(index).unwrap_or(&0));
        let substeps = self.substeps.iter().filter(|_| subdomain.has_substeps()).map(|substeps| &substeps.system);
        let systems = self.scalars.systems.values().chain(self.solid.iter().map(|solid| &solid.system));
        let own = systems.filter(|system| subdomain.has(system.field)).chain(substeps);
        earlier + own.map(|system| system.solves + system.solver.formulas.solves(index)).sum::<usize>()
    }
}
