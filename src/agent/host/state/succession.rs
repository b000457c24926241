//! The same pieces under a model whose parameters have changed.

use crate::agent::executive::{Step, Supervisor};
use crate::agent::host::Host;
use crate::agent::host::system::System;
use crate::bus::{Agreed, Bus};
use crate::protocol::Moment;
use crate::solver::direct::Direct;

impl<'m> Host<'m> {
    /// A host for the supervisor's model. In a transient run it takes over the values, and a steady one starts afresh,
    /// since an iterate that was interrupted may lie where the laws do not hold.
    pub async fn successor<'s: 'm>(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'s>) -> Result<Self, Agreed> {
        self.retire();
        let start = self.model.time.as_ref().map_or(0.0, |time| time.start);
        let start = Moment { time: start, inside: start, ..self.moment };
        let mut successor = Self::new(bus, supervisor, self.pieces, start).await?;
        successor.moment = self.moment;
        successor.excursions = self.excursions.clone();
        successor.earlier_solves = (0..self.model.subdomains.len()).map(|subdomain| self.solves(subdomain)).collect();
        if self.model.time.is_some() {
            successor.solid.iter_mut().zip(&self.solid).for_each(|(new, old)| new.distortion = old.distortion);
            successor.earlier_flows = self.flows(bus).await;
            successor.heat.iter_mut().zip(&self.heat).for_each(|(new, old)| take_over(new, old));
            for (new, old) in successor.substeps.iter_mut().zip(&self.substeps) {
                take_over(&mut new.system, &old.system);
                new.moment = old.moment;
            }
        }
        if let Some(outside) = &self.outside {
            bus.agree(outside.check(supervisor.model)).await?;
        }
        Ok(successor)
    }

    /// Finds out whether the `next` time step and the displacement can be assembled, and changes nothing.
    pub async fn rehearse(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        next: Option<Step>,
    ) -> Result<(), Agreed> {
        if let Some((heat, step)) = self.heat.as_mut().zip(next) {
            heat.directs.iter_mut().for_each(Direct::begin_step);
            heat.assemble(bus, supervisor, step.moment(), true).await?;
            heat.directs.iter_mut().for_each(Direct::abandon_step);
            heat.retire();
        }
        match &mut self.solid {
            // A first guess of `u` may lie where the solid's laws do not hold.
            Some(solid) if next.is_some() || !supervisor.is_nonlinear => {
                solid.assemble(bus, supervisor, self.heat.as_ref(), self.moment).await
            }
            _ => Ok(()),
        }
    }
}

fn take_over(new: &mut System, old: &System) {
    for (new, old) in new.directs.iter_mut().zip(&old.directs) {
        (new.values, new.past) = (old.values.clone(), old.past.clone());
    }
}
