//! `initial = "steady"`: a second host on the same pieces solves the model without its storage.

use itertools::{Itertools, chain, izip};

use super::Host;
use crate::agent::Supervisor;
use crate::agent::messages::Readiness;
use crate::bus::{Agreed, Bus};
use crate::model::{Block, Field};
use crate::protocol::TimeLevel;

impl Host<'_> {
    /// Whether a field keeps its stated `initial` while the steady state of the others is found.
    fn is_held_at_start(&self, field: Field) -> bool {
        let field = self.model.representative(field);
        !self.model.starts_steady_in(field) && self.model.equations(field).any(|it| it.capacity.is_some())
    }

    /// A host for the model at rest, which the `supervisor` has, under the conditions before any jump at the start.
    /// With it comes what the executive needs to see that it has a solution.
    pub async fn at_rest<'r>(
        &self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'r>,
    ) -> Result<(Host<'r>, Vec<Readiness>), Agreed> {
        let time_level = TimeLevel { time: self.time(), inside: self.model.earliest_time(), ..TimeLevel::default() };
        let mut host = Host::new(bus, supervisor, self.space.clone(), self.laws, time_level).await?;
        let is_free = |field: &Field| !self.is_held_at_start(*field);
        let without_held = |block: &Block| match block.fields.iter().copied().filter(is_free).collect_vec() {
            // A flow is solved as one with all that acts on it.
            fields if !fields.is_empty() && block.fields.iter().any(|&it| self.model.is_flow(it)) => block.clone(),
            fields => Block {
                differentiated: block.fields[..block.differentiated].iter().filter(|it| is_free(it)).count(),
                is_coupled: block.is_coupled && !fields.is_empty(),
                probes: block.probes.clone(),
                fields,
            },
        };
        host.blocks = host.blocks.iter().map(without_held).filter(|block| !block.fields.is_empty()).collect();
        let mut readiness = host.readiness(supervisor.method);
        readiness.iter_mut().for_each(|piece| piece.fields.retain(|it| is_free(&it.field)));
        Ok((host, readiness))
    }

    /// Takes over the values that a host `at_rest` has settled to, but for the parts with an `initial` of their own.
    pub async fn start_from_rest(&mut self, bus: &Bus<'_>, mut rest: Host<'_>) {
        let (model, substeps) = (self.model, self.substeps.iter_mut().map(|it| &mut it.system));
        for system in self.scalars.systems.values_mut().chain(substeps) {
            let field = system.field;
            let takes = |subdomain: usize| {
                let equation = model.subdomains[subdomain].equations.get(&field);
                equation.is_some_and(|it| it.starts_steady || it.capacity.is_none())
            };
            for local in &mut system.locals {
                let layout = local.layout();
                let own = std::iter::repeat_n(layout.piece.subdomain(), layout.mesh.points.len());
                let owners = chain!(own, layout.ghosts.iter().map(|ghost| ghost.subdomain)).collect_vec();
                let settled = &rest.scalars.of(field, layout.piece.id).expect("the hosts have the same pieces").values;
                izip!(&mut local.values, settled, owners).filter(|it| takes(it.2)).for_each(|it| *it.0 = *it.1);
            }
            system.has_guess = true;
        }
        if let Some((levels, settled)) = self.scalars.coolants().zip(rest.scalars.coolants())
            && model.starts_steady_in(Field::U)
        {
            levels.values.clone_from(&settled.values);
        }
        self.flow.iter_mut().zip(&rest.flow).for_each(|(flow, rest)| flow.enters_from_rest |= rest.enters_from_rest);
        self.scalars.publish_all(bus, self.time_level).await;
    }
}
