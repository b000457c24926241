//! What the interface iterations know of a piece's solver.

use crate::linalg::{Dense, SparseMatrix};
use crate::mesh::{FlatCells, Mesh, Order, Point};

/// A piece's equation as a map on the unknowns that it shares: values in, fluxes out.
/// The flux that enters the piece is `apply_schur(values) - load()`.
pub trait Solver: Sync {
    /// The Schur complement times `values`: the fluxes that go with them when all the piece's own data are zero.
    fn apply_schur(&self, values: &[f64], fluxes: &mut [f64]);

    fn load(&self) -> &[f64];

    /// A size that the solution inside the piece reaches, given the largest of the values on its interface nodes.
    fn magnitude(&self, largest_value: f64) -> f64;

    fn stiffness(&self) -> Stiffness<'_>;
}

/// The Schur complement that `Solver::apply_schur` applies, for relaxers that build a preconditioner from it.
pub struct Stiffness<'s> {
    pub matrix: &'s Dense,
    /// The matrix times a vector of ones, free of the cancellation in that product. For scalar problems only.
    pub leak: Option<&'s [f64]>,
    /// A little more diagonal for unknowns that the piece barely sees, which makes its Neumann problem solvable.
    pub slack: &'s [f64],
    /// Minus half the convective outflow at each unknown, or empty. On the diagonal it turns the Neumann problem into a
    /// Robin problem. It adds up to about zero over the sharers.
    pub shift: &'s [f64],
    /// The point of each unknown, with the same bits on all sharers. Empty for scalar problems.
    pub positions: &'s [Point],
}

/// A piece's whole matrix, for relaxers that work on all its unknowns.
pub struct Assembled<'s> {
    pub matrix: &'s SparseMatrix,
    /// The matrix's row sums, free of cancellation. For scalar problems only.
    pub leak: &'s [f64],
    pub mesh: &'s Mesh,
    pub element: Order,
    pub flat_cells: &'s FlatCells,
    /// The points of the nodes that follow the mesh's.
    pub ghosts: Vec<Point>,
    /// The nodes of `uniform` boundaries, each of which has one unknown for all its nodes.
    pub terminal_nodes: Vec<usize>,
    /// For each component of each node, its unknown or `u32::MAX`.
    pub unknowns: &'s [u32],
    /// The unknowns that the piece shares, in the order of a `Solver`'s values.
    pub shared: Vec<u32>,
}

impl Assembled<'_> {
    pub fn point(&self, node: usize) -> Point {
        self.mesh.points.get(node).copied().unwrap_or_else(|| self.ghosts[node - self.mesh.points.len()])
    }
}
