//! A linear equation with its storage apart from the rest, so that a step of another length needs no assembly.

use super::LocalSystem;
use super::assemble::{Load, Operator, assemble};
use crate::fault::Result;
use crate::linalg::{Pencil, SparseMatrix, axpy};
use crate::physics::State;
use crate::protocol::TimeLevel;

/// It is valid for as long as the unknowns keep their numbers.
pub struct Stiffness {
    /// The stiffness, plus the time scheme's weight times the storage.
    matrices: Pencil,
    /// The row sums of the storage matrix.
    storage_leak: Vec<f64>,
    /// The rest of the `Operator` and the load, both without storage.
    leak: Vec<f64>,
    slack: Vec<f64>,
    shift: Vec<f64>,
    is_anchored: bool,
    load: Load,
}

impl LocalSystem<'_> {
    fn storage(&self) -> &SparseMatrix {
        self.storage.as_ref().expect("the equation keeps its storage")
    }

    pub(super) fn assemble_stiffness(&self, time_level: TimeLevel) -> Result<Stiffness> {
        let state = State { past: None, ..self.state(TimeLevel { weights: [0.0; 2], ..time_level }) };
        let (load, operator) = assemble(&*self.equation, &self.numbering, &state, true, 0.0)?;
        let Operator { matrix, leak, slack, shift, is_anchored } = operator.expect("it was asked for");
        let count = self.numbering.count;
        let (storage, mut storage_leak) =
            (self.storage().restricted(&self.numbering.unknowns, count), vec![0.0; count]);
        storage.multiply_add(1.0, &vec![1.0; count], &mut storage_leak);
        Ok(Stiffness { matrices: Pencil::new(&matrix, &storage), storage_leak, leak, slack, shift, is_anchored, load })
    }

    /// The load of a step with this `weight`, for an equation whose data are constant.
    pub(super) fn constant_load(&self, stiffness: &Stiffness, weight: f64) -> Load {
        let (mut load, mut given, mut stored) =
            (stiffness.load.clone(), vec![0.0; self.values.len()], vec![0.0; self.values.len()]);
        self.constrained().for_each(|dof| given[dof] = self.values[dof]);
        self.storage().multiply_add(weight, &given, &mut stored);
        axpy(&mut load.values, -1.0, &self.by_unknown(&stored));
        load
    }
}

impl Stiffness {
    /// The operator of a step with this `weight`.
    pub fn operator(&self, weight: f64) -> Operator {
        let (mut leak, slack, shift) = (self.leak.clone(), self.slack.clone(), self.shift.clone());
        axpy(&mut leak, weight, &self.storage_leak);
        Operator {
            matrix: self.matrices.at(weight),
            leak,
            slack,
            shift,
            is_anchored: self.is_anchored || weight != 0.0,
        }
    }
}
