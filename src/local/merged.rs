//! Several fields of one piece as one matrix, with the terms by which they read each other there.

use itertools::Itertools;

use super::LocalSystem;
use super::assemble::Operator;
use super::condensed::Condensed;
use crate::fault::Result;
use crate::linalg::{SparseMatrix, Symmetry, Triplets};
use crate::mesh::quadrature;
use crate::model::Field;
use crate::physics::inputs::{Inputs, NodalValues, Tangent};
use crate::physics::{Reach, State, Term};
use crate::protocol::TimeLevel;
use crate::solve::Solver;
use crate::space::{NONE, ordering};

/// One field of a piece, with the factors that bring its rows and its columns to order one.
#[derive(Clone, Copy)]
pub struct ScaledField<'a, 'm> {
    pub local: &'a LocalSystem<'m>,
    pub rows: f64,
    pub columns: f64,
}

pub struct MergedSystem {
    condensed: Condensed,
    size: usize,
    /// For each field, the merged unknown of each degree of freedom, or `NONE`.
    unknowns: Vec<Vec<u32>>,
}

impl MergedSystem {
    /// Factors the fields as they were last assembled. Each of `shared` is an index into `fields`, and one into that
    /// field's shared unknowns.
    pub fn new(fields: &[ScaledField], shared: &[(usize, usize)], time_level: TimeLevel) -> Result<Self> {
        let starts = fields.iter().scan(0, |end, it| Some(std::mem::replace(end, *end + it.local.numbering.count)));
        let starts = starts.collect_vec();
        let unknown_of = |&(field, index): &(usize, usize)| {
            let local = fields[field].local;
            starts[field] as u32 + local.numbering.unknowns[local.shared[index] as usize]
        };
        let numberings = fields.iter().map(|it| (it.local.layout(), &it.local.numbering)).collect_vec();
        let (positions, dissection) = ordering::order(&numberings, &shared.iter().map(unknown_of).collect_vec());
        let place = |(field, &start): (&ScaledField, &usize)| {
            let moved = |&unknown: &u32| if unknown == NONE { NONE } else { positions[start + unknown as usize] };
            field.local.numbering.unknowns.iter().map(moved).collect_vec()
        };
        let (unknowns, size) = (fields.iter().zip(&starts).map(place).collect_vec(), positions.len());

        let mut entries = Triplets::sized(Symmetry::General, size, 0);
        let [mut leak, mut slack, mut shift] = [(); 3].map(|()| vec![0.0; size]);
        for ((field, &start), rows) in fields.iter().zip(&starts).zip(&unknowns) {
            let (own, factor) =
                (field.local.operator.as_ref().expect("assembly comes first"), field.rows * field.columns);
            let positions = &positions[start..];
            for (column, diagonal) in own.matrix.diagonal().into_iter().enumerate() {
                let j = positions[column];
                entries.add(j, j, factor * diagonal);
                for (row, _, [below, beside]) in own.matrix.pairs_of(column) {
                    entries.add(positions[row as usize], j, factor * below);
                    entries.add(j, positions[row as usize], factor * beside);
                }
            }
            for (merged, own) in [(&mut leak, &own.leak), (&mut slack, &own.slack), (&mut shift, &own.shift)] {
                own.iter().zip(positions).for_each(|(value, &position)| merged[position as usize] = factor * value);
            }
            for (input, columns) in fields.iter().zip(&unknowns) {
                field.local.cross_terms(input, time_level, |row, column, value| {
                    if rows[row] != NONE && columns[column] != NONE {
                        entries.add(rows[row], columns[column], field.rows * value);
                        leak[rows[row] as usize] += field.rows * value;
                    }
                })?;
            }
        }
        let operator = Operator { matrix: SparseMatrix::new(size, &entries), leak, slack, shift, is_anchored: true };
        let condensed = Condensed::new(&operator, &dissection, None);
        let condensed = condensed.map_err(|_| super::singular(fields[0].local.layout().subdomain))?;
        Ok(Self { condensed, size, unknowns })
    }

    /// Takes a scaled load for each field, by degree of freedom.
    pub fn set_loads(&mut self, loads: &[Vec<f64>]) {
        let mut merged = vec![0.0; self.size];
        for (&unknown, load) in self.unknowns.iter().flatten().zip(loads.iter().flatten()) {
            merged.get_mut(unknown as usize).into_iter().for_each(|sum| *sum += load);
        }
        self.condensed.set_load(self.condensed.forward(merged), 0.0, true);
    }

    pub fn solver(&self) -> &dyn Solver {
        &self.condensed
    }

    /// The scaled solution for each field, by degree of freedom, that goes with these shared values.
    pub fn expand(&self, shared: &[f64]) -> Vec<Vec<f64>> {
        let solved = self.condensed.expand(shared);
        let value = |&unknown: &u32| solved.get(unknown as usize).copied().unwrap_or(0.0);
        self.unknowns.iter().map(|unknowns| unknowns.iter().map(value).collect()).collect()
    }
}

impl LocalSystem<'_> {
    /// Passes on the derivative of each term's residual along each basis function of `input` on the term's cell, times
    /// the scale of that field's columns. Rows and columns are degrees of freedom.
    fn cross_terms(
        &self,
        input: &ScaledField,
        time_level: TimeLevel,
        mut add: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let (layout, read, properties) = (self.layout(), input.local.layout(), self.equation.properties());
        let (mesh, cells, reach) = (&layout.mesh, layout.mesh.cell_count(), properties.inputs_reach);
        let reads = |field: Field| layout.model.inputs_of(layout.field).iter().any(|it| it.field() == Some(field));
        if reach == Reach::Nothing || !reads(read.field) {
            return Ok(());
        }
        let (mut direction, mut term) = (Inputs::default(), Term::new(1, properties.symmetry));
        direction.set(read.field, NodalValues { own: vec![0.0; mesh.points.len()], opposite: Vec::new() });
        let (surfaces, first) = (&layout.surfaces, if reach == Reach::Surfaces { cells } else { 0 });
        for index in first..self.equation.term_count().min(cells + 2 * surfaces.len()) {
            let cell = if index < cells { index } else { surfaces[(index - cells) % surfaces.len()].cell as usize };
            term.wants_stiffness = reach == Reach::Whole || index >= cells;
            // Sources enter linearly, so a long difference is exact, and loses no digits where they all but cancel.
            let step = if term.wants_stiffness || properties.symmetry == Symmetry::General { 1e-6 } else { 1.0 };
            let mut residuals = |tangent: Option<Tangent>| -> Result<Vec<(usize, f64)>> {
                self.equation.term(index, &State { tangent, ..self.state(time_level) }, &mut term)?;
                Ok(term
                    .dofs
                    .iter()
                    .enumerate()
                    .map(|(i, &dof)| (dof as usize, term.residual(i, &self.values)))
                    .collect())
            };
            let (reference, nodes) = (residuals(None)?, mesh.cell_nodes(cell, layout.piece.order));
            for (j, &column) in read.cell_nodes(cell).iter().enumerate() {
                for (&node, at) in nodes.iter().zip(quadrature::nodes(mesh.shapes[cell], layout.piece.order)) {
                    direction.own_mut(read.field)[node as usize] = input.columns * at.basis(read.element).values[j];
                }
                for ((row, moved), (_, before)) in
                    residuals(Some(Tangent { direction: &direction, step }))?.into_iter().zip(&reference)
                {
                    add(row, column as usize, (moved - before) / step);
                }
            }
            nodes.iter().for_each(|&node| direction.own_mut(read.field)[node as usize] = 0.0);
        }
        Ok(())
    }
}
