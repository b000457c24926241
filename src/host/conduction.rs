//! The built-in pieces' problem for one block at one time level. With outside solvers, it is solved once a
//! round.

use super::nonlinear::{BlockEquations, Members};
use super::scalars::Scalars;
use super::substeps::Substeps;
use super::system::System;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::model::{Block, Field};
use crate::protocol::TimeLevel;

pub struct Conduction<'a, 'm> {
    pub scalars: &'a mut Scalars<'m>,
    pub block: &'a Block,
    pub substeps: Option<&'a mut Substeps<'m>>,
    pub time_level: TimeLevel,
    pub exchanged_field: Field,
}

impl<'m> Conduction<'_, 'm> {
    /// The system that has the stand-ins of outside solvers.
    pub fn exchanged(&mut self) -> &mut System<'m> {
        &mut self.scalars[self.exchanged_field]
    }

    pub async fn solve(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        match &mut self.substeps {
            Some(substeps) => substeps.solve(bus, supervisor, &mut self.scalars[Field::U], self.time_level).await,
            None => {
                BlockEquations::new(bus, supervisor, Members::Of(self.scalars, self.block), self.time_level)
                    .solve()
                    .await
            }
        }
    }
}
