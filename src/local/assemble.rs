//! Assembles the terms of a weak form into one piece's matrix and load.

use itertools::Itertools;

use super::ghost_weights::GhostWeights;
use crate::fault::Result;
use crate::linalg::{LANES, Lanes, SparseMatrix, Symmetry, Triplets, vectorised};
use crate::mesh::{CellBatch, MAX_NODES};
use crate::physics::{State, Term, Terms, WeakForm, packed};
use crate::space::{Layout, NONE, Numbering};

/// The assembled matrix, with the vectors that `Stiffness` describes. All are indexed by unknown.
pub struct Operator {
    pub matrix: SparseMatrix,
    pub leak: Vec<f64>,
    pub slack: Vec<f64>,
    pub shift: Vec<f64>,
    /// Whether any term fixes the level of the solution.
    pub is_anchored: bool,
}

#[derive(Clone, Default)]
pub struct Load {
    /// The right-hand side, by unknown.
    pub values: Vec<f64>,
    /// The sum of the cells' loads, and that of their magnitudes.
    pub in_cells: [f64; 2],
    /// By degree of freedom, whether it belongs to a term whose supply rises with `u`. Empty if no term's does.
    pub gains: Vec<bool>,
    /// By degree of freedom, what damping adds to the diagonal. Empty without damping.
    pub damping: Vec<f64>,
}

struct Sums<'a> {
    numbering: &'a Numbering,
    given: &'a [f64],
    entries: Option<Triplets>,
    load: Vec<f64>,
    /// The partial sums of `Load::in_cells`, one in each lane.
    in_lanes: [Lanes; 2],
    leak: Vec<f64>,
    /// The sums for `Operator::shift`. Empty unless the matrix is wanted and its symmetry is `General`.
    shift: Vec<f64>,
    is_anchored: bool,
    has_terminals: bool,
    gains: Vec<bool>,
    /// The fraction by which damping raises each cell's diagonal, and the sums for `Load::damping`.
    damping: (f64, Vec<f64>),
    /// The unknowns of the current batch, for each degree of freedom of its cells.
    unknowns: [[u32; LANES]; 3 * MAX_NODES],
}

impl Sums<'_> {
    /// Adds a term. The columns of constrained degrees of freedom move to the right-hand side.
    #[inline(always)]
    fn add(&mut self, term: &Term) {
        let (count, unknowns) = (term.dofs.len(), &self.numbering.unknowns);
        let is_definite = term.symmetry == Symmetry::Definite;
        if term.has_gain {
            self.gains.resize(unknowns.len(), false);
            term.dofs.iter().for_each(|&dof| self.gains[dof as usize] = true);
        }
        for (i, &dof) in term.dofs.iter().enumerate() {
            let row = unknowns[dof as usize];
            if row == NONE {
                let held = term.dofs.iter().enumerate().filter(|&(_, &other)| unknowns[other as usize] != NONE);
                for (j, &other) in held {
                    let (free, entry) = (unknowns[other as usize] as usize, term.entry(j, i));
                    self.load[free] -= entry * self.given[dof as usize];
                    self.leak[free] -= entry;
                }
                continue;
            }
            self.load[row as usize] += term.load[i];
            self.leak[row as usize] += term.leak[i];
            let Some(entries) = &mut self.entries else { continue };
            let stored = if is_definite { i + 1 } else { count };
            for (j, (&other, &entry)) in term.dofs[..stored].iter().zip(&term.matrix[i * count..]).enumerate() {
                let column = unknowns[other as usize];
                // A ghost may be the same unknown as an own node, and then both triangles fall on the diagonal.
                let is_doubled = is_definite && column == row && j != i;
                if column != NONE {
                    entries.add(row, column, if is_doubled { 2.0 * entry } else { entry });
                }
            }
            if let Some(shift) = self.shift.get_mut(row as usize) {
                *shift -= 0.5 * term.outflow[i];
            }
        }
    }

    /// Notes whether a term fixes the level of the solution. Not for the terms that couple subdomains.
    fn note_leak(&mut self, term: &Term) {
        self.is_anchored = self.is_anchored || term.leak[..term.dofs.len()].iter().any(|&leak| leak != 0.0);
    }

    fn damp(&mut self, term: &mut Term) {
        let ((share, sums), count) = (&mut self.damping, term.dofs.len());
        for (i, &dof) in term.dofs.iter().enumerate().take_while(|_| *share > 0.0) {
            let more = *share * term.matrix[i * count + i].abs();
            term.matrix[i * count + i] += more;
            term.leak[i] += more;
            sums[dof as usize] += more;
        }
    }

    fn add_cell(&mut self, term: &Term) {
        self.add(term);
        self.note_leak(term);
        let load: f64 = term.load[..term.dofs.len()].iter().sum();
        self.in_lanes[0].0[0] += load;
        self.in_lanes[1].0[0] += load.abs();
    }

    /// Finds the unknowns of a batch, and returns for each lane whether its cell must be added by itself.
    fn number(&mut self, layout: &Layout, batch: &CellBatch) -> [bool; LANES] {
        let (components, mut is_constrained) = (layout.components, [false; LANES]);
        let nodes = &batch.nodes[..batch.form.shape.node_count(layout.element)];
        for (of_node, nodes) in self.unknowns.chunks_mut(components).zip(nodes) {
            for (component, unknowns) in of_node.iter_mut().enumerate() {
                for lane in 0..LANES {
                    unknowns[lane] = self.numbering.unknowns[nodes[lane] as usize * components + component];
                    is_constrained[lane] |= unknowns[lane] == NONE;
                }
            }
        }
        // Nodes of a `uniform` boundary have one unknown, which the sums over lanes would count once for two entries.
        for lane in (0..LANES).filter(|_| self.has_terminals) {
            is_constrained[lane] |= !self.unknowns[..nodes.len() * components].iter().map(|it| it[lane]).all_unique();
        }
        is_constrained
    }

    /// Adds the terms of the batch that was last numbered. Lanes with constrained cells must have been cleared.
    #[inline(always)]
    fn add_lanes(&mut self, terms: &Terms) {
        let (unknowns, mut totals) = (&self.unknowns[..terms.size()], Lanes::ZERO);
        let spread = |rows: &[u32; LANES], values: &Lanes, sums: &mut [f64]| {
            rows.iter().zip(&values.0).for_each(|(&row, value)| sums[row as usize] += value);
        };
        for ((rows, load), leak) in unknowns.iter().zip(&terms.load).zip(&terms.leak) {
            totals += *load;
            if !load.all(|load| load == 0.0) {
                spread(rows, load, &mut self.load);
            }
            if self.entries.is_some() && !leak.all(|leak| leak == 0.0) {
                self.is_anchored = true;
                spread(rows, leak, &mut self.leak);
            }
        }
        self.in_lanes = [self.in_lanes[0] + totals, self.in_lanes[1] + totals.abs()];
        if let Some(entries) = &mut self.entries {
            add_matrices(entries, terms, unknowns);
        }
    }

    fn add_batch(
        &mut self,
        equation: &dyn WeakForm,
        batch: &CellBatch,
        state: &State,
        room: &mut Workspace,
    ) -> Result<()> {
        let (is_constrained, Workspace { term, terms }) = (self.number(equation.layout(), batch), room);
        let (lanes, any_is_constrained) = (0..batch.cells.len(), is_constrained != [false; LANES]);
        terms.wants_matrix = self.entries.is_some() || any_is_constrained;
        if self.damping.0 > 0.0 || equation.terms(batch, state, terms).is_none() {
            for lane in lanes {
                term.wants_stiffness = self.entries.is_some() || is_constrained[lane];
                equation.term(batch.cells[lane] as usize, state, term)?;
                self.damp(term);
                self.add_cell(term);
            }
            return Ok(());
        }
        for lane in (0..LANES).filter(|&lane| is_constrained[lane] || !lanes.contains(&lane)) {
            if lanes.contains(&lane) {
                terms.extract(batch, lane, term);
                self.add_cell(term);
            }
            terms.clear_lane(lane);
            self.unknowns[..terms.size()].iter_mut().for_each(|unknowns| unknowns[lane] = 0);
        }
        if self.numbering.count > 0 {
            vectorised(
                #[inline(always)]
                || self.add_lanes(terms),
            );
        }
        Ok(())
    }
}

/// Adds the element matrices of a batch. `numbers` has their rows in the piece's matrix.
#[inline(always)]
fn add_matrices(entries: &mut Triplets, terms: &Terms, numbers: &[[u32; LANES]]) {
    for (i, rows) in numbers.iter().enumerate() {
        if !terms.unsymmetric.is_empty() {
            for (j, columns) in numbers.iter().enumerate() {
                let entry = terms.entry(i, j);
                if i == j { entries.add_to_diagonal(rows, &entry) } else { entries.add_lanes(rows, columns, &entry) }
            }
            continue;
        }
        let row = &terms.matrix[packed(i, 0)..];
        entries.add_to_diagonal(rows, &row[i]);
        for (columns, values) in numbers[..i].iter().zip(row) {
            entries.add_mirrored(rows, columns, values);
        }
    }
}

struct Workspace {
    term: Term,
    terms: Terms,
}

impl Workspace {
    fn new(equation: &dyn WeakForm) -> Self {
        let components = equation.layout().components;
        Self { term: Term::new(components, equation.properties().symmetry), terms: Terms::new(components) }
    }
}

/// Empty triplets, with room for the entries of all cells.
fn no_entries(equation: &dyn WeakForm, size: usize) -> Triplets {
    let (layout, symmetry) = (equation.layout(), equation.properties().symmetry);
    let per_cell = layout.cell_nodes(0).len() * layout.components;
    Triplets::sized(symmetry, size, (layout.mesh.cell_count() + LANES) * packed(per_cell - 1, 0) * symmetry.sides())
}

/// Assembles the load and, if wanted, the operator, whose diagonal gains `damping` times the cells' diagonal.
pub fn assemble(
    equation: &dyn WeakForm,
    numbering: &Numbering,
    state: &State,
    wants_operator: bool,
    damping: f64,
) -> Result<(Load, Option<Operator>)> {
    let (layout, count, mut room) = (equation.layout(), numbering.count, Workspace::new(equation));
    let (cells, has_shift) = (layout.mesh.cell_count(), wants_operator && room.term.symmetry == Symmetry::General);
    let mut sums = Sums {
        numbering,
        given: state.values,
        load: vec![0.0; count],
        in_lanes: [Lanes::ZERO; 2],
        leak: vec![0.0; count],
        shift: vec![0.0; if has_shift { count } else { 0 }],
        is_anchored: layout.shared_nodes().any(|(_, _, shared_node)| !shared_node.constraints.is_empty()),
        has_terminals: layout.shared_nodes().any(|(_, _, shared_node)| shared_node.terminal().is_some()),
        gains: Vec::new(),
        damping: (damping, vec![0.0; if damping > 0.0 { state.values.len() } else { 0 }]),
        unknowns: [[0; LANES]; 3 * MAX_NODES],
        entries: wants_operator.then(|| no_entries(equation, count)),
    };
    // Without loads of their own, cells add to the load only through their Dirichlet values.
    let takes_all = wants_operator || equation.has_cell_loads(state);
    let is_held =
        |&node: &u32| numbering.unknowns[node as usize * layout.components..][..layout.components].contains(&NONE);
    let wanted = (0..cells).filter(|&cell| takes_all || layout.cell_nodes(cell).iter().any(is_held));
    layout.mesh.try_in_batches(wanted, |batch| sums.add_batch(equation, batch, state, &mut room))?;

    let (mut term, mut ghost_weights) = (room.term, GhostWeights::default());
    term.wants_stiffness = true;
    for (surface, index) in (cells..equation.term_count()).enumerate() {
        equation.term(index, state, &mut term)?;
        sums.add(&term);
        match layout.partners.get(surface) {
            Some(ghosts) if wants_operator && !ghosts.is_empty() => ghost_weights.add(layout, surface, &term),
            _ => sums.note_leak(&term),
        }
    }
    let Sums { entries, load, in_lanes, leak, shift, is_anchored, gains, damping: (_, damping), .. } = sums;
    let operator = entries.map(|entries| Operator {
        matrix: SparseMatrix::new(count, &entries),
        leak,
        slack: ghost_weights.slack(numbering, layout.components),
        shift: if shift.iter().any(|&shift| shift != 0.0) { shift } else { Vec::new() },
        is_anchored,
    });
    Ok((Load { values: load, in_cells: in_lanes.map(|sums| sums.0.iter().sum()), gains, damping }, operator))
}

/// The storage (mass) matrix, which multiplies `du/dt`, by degree of freedom.
pub fn assemble_storage(equation: &dyn WeakForm, state: &State) -> Result<SparseMatrix> {
    let (layout, Workspace { mut term, mut terms }) = (equation.layout(), Workspace::new(equation));
    let mut entries = no_entries(equation, layout.dof_count());
    layout.mesh.try_in_batches(0..layout.mesh.cell_count(), |batch| {
        if equation.storages(batch, state, &mut terms).is_some() {
            (batch.cells.len()..LANES).for_each(|lane| terms.clear_lane(lane));
            add_matrices(&mut entries, &terms, &batch.nodes[..terms.size()]);
            return Ok(());
        }
        for &cell in &batch.cells {
            equation.storage(cell as usize, state, &mut term)?;
            for (i, &row) in term.dofs.iter().enumerate() {
                let stored = if term.symmetry == Symmetry::Definite { &term.dofs[..=i] } else { &term.dofs };
                stored.iter().enumerate().for_each(|(j, &column)| entries.add(row, column, term.entry(i, j)));
            }
        }
        Result::Ok(())
    })?;
    Ok(SparseMatrix::new(layout.dof_count(), &entries))
}
