//! The totals of flows and sources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::protocol::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Account {
    /// Out of the model.
    Boundary(usize),
    /// From the subdomain with the lower index to the other.
    Interface(usize, usize),
}

impl Account {
    /// The account that a surface of this subdomain belongs to.
    pub(super) fn of(subdomain: usize, role: &Role) -> Self {
        match (role, role.neighbour()) {
            (Role::Boundary(boundary), _) => Self::Boundary(*boundary),
            (_, neighbour) => {
                let neighbour = neighbour.expect("every other role has a neighbour");
                Self::Interface(subdomain.min(neighbour), subdomain.max(neighbour))
            }
        }
    }

    /// What one unit that leaves `subdomain` adds to this account.
    pub(super) fn sign(self, subdomain: usize) -> f64 {
        if matches!(self, Self::Interface(_, to) if to == subdomain) { -1.0 } else { 1.0 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub flows: BTreeMap<Account, f64>,
    /// The sources, less the reactions and the flows out of the model.
    pub(super) defect: f64,
    /// The sum of their magnitudes, cell by cell and node by node.
    pub(super) turnover: f64,
    /// The sum of the magnitudes of the terms that cancel in those flows.
    pub(super) cancelled: f64,
}

impl Ledger {
    pub(super) fn book(&mut self, account: Account, flow: f64) {
        *self.flows.entry(account).or_default() += flow;
        if let Account::Boundary(_) = account {
            self.defect -= flow;
            self.turnover += flow.abs();
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.flows.into_iter().for_each(|(account, flow)| *self.flows.entry(account).or_default() += flow);
        self.defect += other.defect;
        self.turnover += other.turnover;
        self.cancelled += other.cancelled;
    }

    /// In a model at rest all flows are round-off, and their ratio would mean nothing.
    pub fn balance(&self) -> f64 {
        let is_at_rest = self.turnover <= 1e-12 * self.cancelled;
        if self.defect == 0.0 {
            0.0
        } else {
            self.defect.abs() / if is_at_rest { self.cancelled } else { self.turnover }
        }
    }
}
