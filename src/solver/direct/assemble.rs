//! Sums an equation's terms into one system.

use indexmap::IndexMap;

use super::numbering::{NONE, Numbering};
use super::{Equation, State, Term};
use crate::fault::Result;
use crate::linalg::{SparseMatrix, Symmetry, Triplets};
use crate::mesh::Space;

/// By unknown.
pub struct Operator {
    pub matrix: SparseMatrix,
    pub leak: Vec<f64>,
    pub slack: Vec<f64>,
    pub shift: Vec<f64>,
    /// Whether any term fixes the level of the solution.
    pub is_anchored: bool,
}

#[derive(Default)]
pub struct Load {
    /// By unknown.
    pub values: Vec<f64>,
    /// The sum of the cells' loads, and that of their magnitudes.
    pub in_cells: [f64; 2],
}

struct Sums<'a> {
    numbering: &'a Numbering,
    given: &'a [f64],
    entries: Option<Triplets>,
    load: Vec<f64>,
    leak: Vec<f64>,
}

impl Sums<'_> {
    /// Degrees of freedom that are held at a value move to the right-hand side.
    #[inline(always)]
    fn add(&mut self, term: &Term) {
        let (count, unknowns) = (term.dofs.len(), &self.numbering.unknowns);
        let is_definite = term.symmetry == Symmetry::Definite;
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
        }
    }
}

/// The load, and if it is wanted, the operator.
pub fn assemble(
    equation: &dyn Equation,
    numbering: &Numbering,
    state: &State,
    wants_operator: bool,
) -> Result<(Load, Option<Operator>)> {
    let (layout, symmetry) = (equation.layout(), equation.nature().symmetry);
    let (cells, components, count) = (layout.mesh.cell_count(), layout.components, numbering.count);
    let per_cell = layout.cell_nodes(0).len() * components;
    let capacity = cells * per_cell * (per_cell - 1) / if symmetry == Symmetry::Definite { 2 } else { 1 };
    let entries = wants_operator.then(|| Triplets::new(symmetry, capacity));
    let mut sums = Sums { numbering, given: state.values, entries, load: vec![0.0; count], leak: vec![0.0; count] };
    let mut shift = vec![0.0; if symmetry == Symmetry::General { count } else { 0 }];
    let (mut term, mut in_cells, mut is_anchored, mut sights) =
        (Term::new(components, symmetry), [0.0; 2], false, Sights::default());

    let is_held = |&node: &u32| numbering.unknowns[node as usize * components..][..components].contains(&NONE);
    for index in 0..equation.term_count() {
        term.wants_stiffness = wants_operator || index >= cells || layout.cell_nodes(index).iter().any(is_held);
        equation.term(index, state, &mut term)?;
        sums.add(&term);
        let size = term.dofs.len();
        if index < cells {
            let load: f64 = term.load[..size].iter().sum();
            in_cells = [in_cells[0] + load, in_cells[1] + load.abs()];
        }
        if wants_operator {
            match index
                .checked_sub(cells)
                .filter(|&surface| layout.partners.get(surface).is_some_and(|ghosts| !ghosts.is_empty()))
            {
                Some(surface) => sights.add(layout, surface, &term),
                None => is_anchored = is_anchored || term.leak[..size].iter().any(|&leak| leak != 0.0),
            }
            for (&dof, outflow) in term.dofs.iter().zip(&term.outflow).take_while(|_| symmetry == Symmetry::General) {
                shift
                    .get_mut(numbering.unknowns[dof as usize] as usize)
                    .into_iter()
                    .for_each(|shift| *shift -= 0.5 * outflow);
            }
        }
    }
    let Sums { entries, load, leak, .. } = sums;
    let operator = entries.map(|entries| Operator {
        matrix: SparseMatrix::new(count, &entries),
        leak,
        slack: sights.slack(numbering, components),
        shift: if shift.iter().any(|&shift| shift != 0.0) { shift } else { Vec::new() },
        is_anchored: is_anchored || layout.tags().any(|(_, _, tag)| !tag.holds.is_empty()),
    });
    Ok((Load { values: load, in_cells }, operator))
}

/// The matrix that multiplies `du/dt`, by degree of freedom.
pub fn assemble_storage(equation: &dyn Equation, state: &State) -> Result<SparseMatrix> {
    let (layout, symmetry) = (equation.layout(), equation.nature().symmetry);
    let (mut term, mut entries) = (Term::new(layout.components, symmetry), Triplets::new(symmetry, 0));
    for cell in 0..layout.mesh.cell_count() {
        equation.storage(cell, state, &mut term)?;
        for (i, &row) in term.dofs.iter().enumerate() {
            let stored = if symmetry == Symmetry::Definite { &term.dofs[..=i] } else { &term.dofs };
            stored.iter().enumerate().for_each(|(j, &column)| entries.add(row, column, term.entry(i, j)));
        }
    }
    Ok(SparseMatrix::new(layout.dof_count(), &entries))
}

/// How much of each facet across an interface the piece sees, by that facet's ghosts.
#[derive(Default)]
struct Sights<'l>(IndexMap<&'l [u32], Sight>);

struct Sight {
    whole: f64,
    seen: f64,
    /// The sum of the ghosts' diagonal entries.
    stiffness: f64,
}

impl<'l> Sights<'l> {
    fn add(&mut self, layout: &'l super::Layout, index: usize, term: &Term) {
        let (surface, ghosts) = (&layout.surfaces[index], &layout.partners[index][..]);
        let whole = surface.coupling().map_or(0.0, |coupling| coupling.map.measure());
        let sight = self.0.entry(ghosts).or_insert(Sight { whole, seen: 0.0, stiffness: 0.0 });
        sight.seen += surface.region.measure(Space::default(), &layout.maps(surface).1);
        sight.stiffness += (term.dofs.len() - ghosts.len() * layout.components..term.dofs.len())
            .map(|i| term.entry(i, i).abs())
            .sum::<f64>();
    }

    /// For each unknown, a thousandth of the stiffness that it would get from the parts of its facets which the piece
    /// does not see. A sliver alone leaves its ghosts all but undetermined.
    fn slack(self, numbering: &Numbering, components: usize) -> Vec<f64> {
        let mut slack = vec![0.0; numbering.count];
        for (ghosts, Sight { whole, seen, stiffness }) in self.0.into_iter().filter(|(_, sight)| sight.seen > 0.0) {
            let each = 1e-3 * stiffness * (whole / seen - 1.0).max(0.0) / (ghosts.len() * components) as f64;
            let unknowns =
                ghosts.iter().flat_map(|&ghost| &numbering.unknowns[ghost as usize * components..][..components]);
            unknowns.filter(|&&unknown| unknown != NONE).for_each(|&unknown| slack[unknown as usize] += each);
        }
        slack
    }
}
