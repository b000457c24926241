//! The totals of flows and sources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::InterfaceId;
use crate::protocol::{Role, Surface};
use crate::space::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Account {
    Boundary(usize),
    Interface(InterfaceId),
    /// The flow through the Dirichlet constraints that outside solvers impose themselves. It counts only in the
    /// balance.
    Drain,
}

/// The direction in which an account counts: from one subdomain to another, or out of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Route {
    pub account: Account,
    pub from: usize,
    pub to: Option<usize>,
}

impl Route {
    pub fn of(layout: &Layout, surface: &Surface) -> Self {
        let own = layout.piece.subdomain();
        match surface.role {
            Role::Boundary { index, .. } => Self { account: Account::Boundary(index), from: own, to: None },
            Role::Interface { id, neighbour, .. } => {
                let (from, to) =
                    if layout.model.is_first_side(id, own, neighbour) { (own, neighbour) } else { (neighbour, own) };
                Self { account: Account::Interface(id), from, to: Some(to) }
            }
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlowTotals {
    pub flows: BTreeMap<Account, f64>,
    /// By boundary, the integral of `capacity u velocity · n`.
    pub carried: BTreeMap<usize, f64>,
    /// The sources, less what is stored or absorbed, and less what is conducted or carried out of the model.
    pub(super) defect: f64,
    /// The part of `defect` that is due to convection: what its terms take from the cells, less what the flow takes
    /// out.
    convective_defect: f64,
    /// The sum of the magnitudes of the contributions to `defect`, cell by cell and node by node.
    pub turnover: f64,
    /// The sum of the magnitudes of the terms that cancel within the flows, which sets their round-off.
    pub cancelled: f64,
    /// The `turnover` that the tolerance of a coupled solve may leave in a model at rest.
    pub(super) noise: f64,
    /// Whether a source is known to put the model out of rest.
    pub(super) is_driven: bool,
}

impl FlowTotals {
    /// Adds to an account's flow, without counting it in the balance.
    pub fn note(&mut self, account: Account, flow: f64) {
        *self.flows.entry(account).or_default() += flow;
    }

    pub fn book(&mut self, account: Account, flow: f64) {
        self.note(account, flow);
        if let Account::Boundary(_) | Account::Drain = account {
            self.absorb(flow);
        }
    }

    pub(super) fn absorb(&mut self, loss: f64) {
        self.defect -= loss;
        self.turnover += loss.abs();
    }

    pub(super) fn carry_out(&mut self, heat: f64) {
        self.absorb(heat);
        self.convective_defect -= heat;
    }

    /// Notes the residual of a term of convection. It is no loss: only the outer faces tell what the flow takes away.
    pub(super) fn convect(&mut self, heat: f64) {
        self.convective_defect += heat;
    }

    /// The heat that the flow makes out of nothing, if that is most of the defect.
    pub fn created_by_flow(&self) -> Option<f64> {
        (self.convective_defect.abs() > 0.5 * self.defect.abs()).then_some(-self.convective_defect)
    }

    pub fn merge(&mut self, other: Self) {
        other.flows.into_iter().for_each(|(account, flow)| *self.flows.entry(account).or_default() += flow);
        other.carried.into_iter().for_each(|(boundary, heat)| *self.carried.entry(boundary).or_default() += heat);
        self.defect += other.defect;
        self.convective_defect += other.convective_defect;
        self.turnover += other.turnover;
        self.cancelled += other.cancelled;
        self.noise += other.noise;
        self.is_driven |= other.is_driven;
    }

    /// The defect relative to the turnover. In a model at rest all flows are round-off and that ratio would mean
    /// nothing, so the scale is then `cancelled`.
    pub fn balance(&self) -> f64 {
        let is_at_rest = !self.is_driven && self.turnover <= 1e-12 * self.cancelled;
        // A solution that has decayed this far is zero to the iteration.
        if self.defect.abs() < 1e-100 {
            0.0
        } else {
            self.defect.abs() / if is_at_rest { self.cancelled } else { self.turnover.max(self.noise) }
        }
    }
}
