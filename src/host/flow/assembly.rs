//! The residual, the Jacobian and the masses of one piece's unknowns.

use itertools::{Itertools, izip};

use super::piece::{FlowPiece, Kind};
use super::stream::{Stage, Stream};
use crate::fault::Result;
use crate::host::scalars::Scalars;
use crate::linalg::{SparseMatrix, Symmetry, Triplets, axpy};
use crate::local::LocalSystem;
use crate::mesh::Point;
use crate::physics::inputs::Locus;
use crate::physics::{Reach, Term};
use crate::protocol::TimeLevel;
use crate::space::{Layout, NONE};

/// The pressure's diagonal gains this fraction of its Schur complement, which spares the factors a pivot of zero.
const REGULARISATION: f64 = 1e-12;

/// The diagonal that holds an unknown at its value, whatever other pieces add to its row.
const KEPT: f64 = 1e100;

impl Stage {
    fn keeps(self, local: &LocalSystem) -> bool {
        self.is_instant && local.layout().equation.is_some_and(|equation| equation.capacity.is_some())
    }
}

/// Adds a block to a matrix. `entries` has a row of this `stride` for each of the `rows`, which are unknowns or `NONE`.
fn add_block(triplets: &mut Triplets, [rows, columns]: [&[u32]; 2], entries: &[f64], stride: usize) {
    for (&row, entries) in izip!(rows, entries.chunks_exact(stride.max(1))).filter(|it| *it.0 != NONE) {
        izip!(columns, entries)
            .filter(|it| *it.0 != NONE)
            .for_each(|(&column, &entry)| triplets.add(row, column, entry));
    }
}

impl FlowPiece<'_> {
    /// The loads less the forces, by unknown.
    pub fn residual(&self, all: &Scalars, stage: Stage) -> Result<Vec<f64>> {
        let mut residual = vec![0.0; self.kinds.len()];
        let mut add =
            |unknown: u32, more: f64| residual.get_mut(unknown as usize).into_iter().for_each(|sum| *sum += more);
        if let Some(stream) = &self.stream {
            stream.each_term(&stream.state(all.inputs_of(self.id), stage), false, |_, term| {
                izip!(&term.dofs, &term.residual).for_each(|(&dof, force)| add(stream.unknowns[dof], -force));
            })?;
        }
        for (local, unknowns) in self.locals(all).filter(|it| !stage.keeps(it.0)) {
            izip!(unknowns, local.weak_residual(stage.time_level, &local.values, Reach::Whole, None)?)
                .for_each(|(&it, more)| add(it, more));
        }
        Ok(residual)
    }

    /// The Jacobian with this much more `diagonal`, and the magnitude of each unknown's pivot. It lacks the terms that are
    /// not local, and those between two scalar fields.
    pub fn jacobian(&self, all: &Scalars, stage: Stage, diagonal: &[f64]) -> Result<(SparseMatrix, Vec<f64>)> {
        let size = self.kinds.len();
        let (mut triplets, mut pivots) = (Triplets::sized(Symmetry::General, size, 80 * size), vec![0.0; size]);
        let (mut rows, mut columns) = (Vec::new(), Vec::new());
        let list = |list: &mut Vec<u32>, unknowns: &[u32], dofs: &mut dyn Iterator<Item = usize>| {
            list.clear();
            list.extend(dofs.map(|dof| unknowns[dof]));
        };
        if let Some(stream) = &self.stream {
            let (layout, mut cells) = (&stream.form.layout, 0..stream.form.layout.mesh.cell_count());
            stream.each_term(&stream.state(all.inputs_of(self.id), stage), true, |cell, term| {
                let (count, nodes) = (term.dofs.len(), layout.cell_nodes(cell).len());
                list(&mut rows, &stream.unknowns, &mut term.dofs.iter().copied());
                add_block(&mut triplets, [&rows, &rows], &term.jacobian, count);
                let (velocities, entry) = (count - stream.form.pressure_dofs(cell).count(), |i: usize, j: usize| {
                    term.jacobian[i * count + j]
                });
                let stiffness = (0..velocities).map(|i| entry(i, i).abs()).sum::<f64>() / velocities as f64;
                // A surface lacks the inertia, and so would overrate the pressure's pivot in a short time step.
                let counted = if cells.next().is_some() { count } else { velocities };
                for (i, &row) in rows[..counted].iter().enumerate().filter(|it| *it.1 != NONE && stiffness > 0.0) {
                    let of_pressure = || (0..velocities).map(|j| entry(i, j).powi(2)).sum::<f64>() / stiffness;
                    pivots[row as usize] += if i < velocities { entry(i, i).abs() } else { of_pressure() };
                }
                for (field, slopes) in &term.slopes {
                    let (local, unknowns) =
                        self.locals(all).find(|it| it.0.layout().field == *field).expect("the fluid reads it");
                    list(&mut columns, unknowns, &mut local.layout().cell_nodes(cell).iter().map(|&it| it as usize));
                    add_block(&mut triplets, [&rows, &columns], slopes, nodes);
                }
            })?;
        }
        for (local, unknowns) in self.locals(all) {
            if stage.keeps(local) {
                for &unknown in unknowns.iter().filter(|it| **it != NONE) {
                    triplets.add(unknown, unknown, KEPT);
                    pivots[unknown as usize] += KEPT;
                }
                continue;
            }
            let (layout, state, mut slopes) = (local.layout(), local.state(stage.time_level), Vec::new());
            let mut term = Term::new(1, Symmetry::General);
            let carrier =
                self.stream.as_ref().filter(|_| layout.subdomain.carries(layout.field) && stage.convective > 0.0);
            for index in 0..local.equation.term_count() {
                local.equation.term(index, &state, &mut term)?;
                list(&mut rows, unknowns, &mut term.dofs.iter().map(|&it| it as usize));
                add_block(&mut triplets, [&rows, &rows], &term.matrix, rows.len());
                rows.iter()
                    .enumerate()
                    .filter(|it| *it.1 != NONE)
                    .for_each(|(i, &row)| pivots[row as usize] += term.entry(i, i).abs());
                if let Some(stream) = carrier.filter(|_| index < layout.mesh.cell_count()) {
                    local.equation.slopes_by_velocity(index, &state, &mut slopes)?;
                    let dofs = (0..layout.space.dim).cartesian_product(layout.cell_nodes(index));
                    list(&mut columns, &stream.unknowns, &mut dofs.map(|(axis, &node)| stream.form.dof(node, axis)));
                    add_block(&mut triplets, [&rows, &columns], &slopes, columns.len());
                }
            }
        }
        for (unknown, (kind, pivot)) in izip!(0.., izip!(&self.kinds, &pivots)) {
            let more = if *kind == Kind::Pressure {
                -REGULARISATION * pivot
            } else {
                diagonal.get(unknown as usize).copied().unwrap_or(0.0)
            };
            triplets.add(unknown, unknown, more);
        }
        axpy(&mut pivots[..diagonal.len()], 1.0, diagonal);
        Ok((SparseMatrix::new(size, &triplets), pivots))
    }

    /// The density or the capacity that each unknown stands for, with each cell shared evenly among its nodes.
    pub fn masses(&self, all: &Scalars, time_level: TimeLevel) -> Vec<f64> {
        let mut masses = vec![0.0; self.kinds.len()];
        let mut spread =
            |layout: &Layout, unknowns: &[u32], components: usize, density: &dyn Fn(usize, Point) -> f64| {
                for cell in 0..layout.mesh.cell_count() {
                    let (map, nodes) = (layout.mesh.cell_map(cell), layout.cell_nodes(cell));
                    let mass = density(cell, map.middle()) * map.measure() * layout.space.circumference(map.middle())
                        / nodes.len() as f64;
                    let own =
                        nodes.iter().flat_map(|&node| &unknowns[node as usize * layout.components..][..components]);
                    own.filter(|it| **it != NONE).for_each(|&unknown| masses[unknown as usize] += mass);
                }
            };
        if let Some(Stream { form, unknowns, .. }) = &self.stream {
            spread(&form.layout, unknowns, form.layout.space.dim, &|_, _| form.fluid.density);
        }
        for (local, unknowns) in self.locals(all) {
            let (layout, state) = (local.layout(), local.state(time_level));
            let Some(capacity) = layout.equation.and_then(|it| it.capacity.as_ref()) else { continue };
            let at = |cell: usize, x: Point| {
                let u = local.values[layout.cell_nodes(cell)[0] as usize];
                layout.evaluator_at(&state, Locus::Cell(cell, None)).at(x, u).unchecked(&capacity.value).value
            };
            spread(layout, unknowns, 1, &at);
        }
        masses
    }
}
