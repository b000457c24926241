//! The built-in pieces' problem for `u` at one moment. Outside solvers have it solved once a round.

use super::substeps::Substeps;
use super::system::System;
use crate::agent::executive::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::protocol::Moment;
use crate::solver::direct::Direct;

pub struct Conduction<'a, 'm> {
    pub heat: &'a mut System<'m>,
    substeps: Option<&'a mut Substeps<'m>>,
    pub moment: Moment,
}

impl<'a, 'm> Conduction<'a, 'm> {
    pub fn steady(heat: &'a mut System<'m>) -> Self {
        Self { heat, substeps: None, moment: Moment::default() }
    }

    /// The present values become the past.
    pub fn begin_step(heat: &'a mut System<'m>, mut substeps: Option<&'a mut Substeps<'m>>, moment: Moment) -> Self {
        heat.directs.iter_mut().for_each(Direct::begin_step);
        substeps.iter_mut().for_each(|substeps| substeps.begin_step());
        Self { heat, substeps, moment }
    }

    pub async fn solve(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        match &mut self.substeps {
            Some(substeps) => substeps.solve(bus, supervisor, self.heat, self.moment).await,
            None => self.heat.settle(bus, supervisor, self.moment).await,
        }
    }

    pub fn abandon_step(&mut self) {
        self.heat.directs.iter_mut().for_each(Direct::abandon_step);
        self.substeps.iter_mut().for_each(|substeps| substeps.take_back());
    }
}
