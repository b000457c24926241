//! A part of a piece's interface nodes as the piece sees it: one side of a face, or a glob that the coarse problem
//! takes whole.

use serde::{Deserialize, Serialize};

use crate::protocol::Unknown;
use crate::solve::formula::{Condition, Vector};
use crate::solve::small::Matrix;

#[derive(Serialize, Deserialize)]
pub struct Port {
    /// The port's first unknown.
    pub name: Unknown,
    /// The port's unknowns among the piece's.
    pub rows: Vec<usize>,
    /// A column for each mode, the relaxed ones first.
    pub basis: Matrix,
    /// The piece's place among the sharers. The first speaks for the coarse modes.
    pub side: usize,
    /// The link to the face's relaxer; none if all modes are coarse.
    pub link: Option<Link>,
}

/// What the face's relaxer has asked of the piece.
#[derive(Serialize, Deserialize)]
pub struct Link {
    /// The relaxer's rank.
    pub rank: usize,
    /// The piece's part of the stiffness in each relaxed mode.
    pub shares: Vector,
    pub condition: Condition,
    /// The impedance on this face in the piece's second solve, if the formula asks for one.
    pub padding: Option<Vector>,
}

impl Port {
    pub fn relaxed(&self) -> usize {
        self.link.as_ref().map_or(0, |link| link.shares.len())
    }
}
