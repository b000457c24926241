//! The pieces' problem for one block of scalar fields or for the displacement, at one time level. With outside solvers,
//! it is solved once a round.

use super::nonlinear::{BlockEquations, Members};
use super::scalars::Scalars;
use super::solid::Solid;
use super::substeps::Substeps;
use super::system::System;
use crate::agent::Supervisor;
use crate::bus::{Agreed, Bus};
use crate::model::{Block, Field};
use crate::protocol::TimeLevel;

pub enum Equations<'a, 'm> {
    Block(&'a Block, Option<&'a mut Substeps<'m>>),
    Solid(&'a mut Solid<'m>),
}

pub struct InnerProblem<'a, 'm> {
    pub scalars: &'a mut Scalars<'m>,
    pub equations: Equations<'a, 'm>,
    pub time_level: TimeLevel,
}

impl<'m> InnerProblem<'_, 'm> {
    pub fn system(&mut self, field: Field) -> &mut System<'m> {
        match &mut self.equations {
            Equations::Block(..) => &mut self.scalars[field],
            Equations::Solid(solid) => &mut solid.system,
        }
    }

    pub async fn solve(&mut self, bus: &Bus<'_>, supervisor: &mut Supervisor<'_>) -> Result<(), Agreed> {
        let Self { scalars, equations, time_level } = self;
        match equations {
            Equations::Block(_, Some(substeps)) => {
                substeps.solve(bus, supervisor, &mut scalars[Field::U], *time_level).await
            }
            Equations::Block(block, None) => {
                BlockEquations::new(bus, supervisor, Members::Of(scalars, block), *time_level).solve().await
            }
            Equations::Solid(solid) => solid.solve(bus, supervisor, scalars, *time_level).await,
        }
    }
}
