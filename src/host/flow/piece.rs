//! The flow of one piece and the scalar fields that act on it, as one system of unknowns.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use crate::fault::Result;
use crate::host::scalars::Scalars;
use crate::linalg::{Dissection, SparseMatrix, Symmetry, Triplets, axpy};
use crate::local::LocalSystem;
use crate::mesh::{Point, quadrature};
use crate::model::{Field, FlowFields};
use crate::physics::flow::{Condition, FlowForm, FlowState, FlowTerm};
use crate::physics::inputs::{Inputs, Locus, NodalValues};
use crate::physics::{Reach, Term};
use crate::protocol::{PieceId, TimeLevel, Unknown};
use crate::space::{Layout, NONE, Numbering, interpolate, ordering};

/// The scalar fields' unknowns have the components from this one on.
const FIRST_SCALAR: usize = 4;
/// The pressure's diagonal gains this fraction of its Schur complement, which spares the factors a pivot of zero.
const REGULARISATION: f64 = 1e-12;

/// The diagonal that holds an unknown at its value, whatever other pieces add to its row.
const KEPT: f64 = 1e100;

/// What an unknown is a value of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Velocity,
    Pressure,
    /// The scalar field with this index in the block.
    Scalar(u8),
}

impl Kind {
    /// The kind's place in a list of all kinds.
    pub fn slot(self) -> usize {
        match self {
            Self::Velocity => 0,
            Self::Pressure => 1,
            Self::Scalar(index) => 2 + usize::from(index),
        }
    }
}

/// The flow on one piece. Its lists are by degree of freedom.
pub struct Stream<'m> {
    pub form: FlowForm<'m>,
    pub values: Vec<f64>,
    pub history: Vec<f64>,
    pub held: Vec<f64>,
    /// The unknown of each degree of freedom, or `NONE`.
    pub unknowns: Vec<u32>,
    /// For each node, the connected body of fluid that it belongs to.
    pub bodies: Vec<u32>,
    /// The integral of each of the pressure's basis functions, with its degree of freedom.
    pub pressure_weights: Vec<(usize, f64)>,
    rises: BTreeMap<Field, Inputs>,
}

pub struct FlowPiece<'m> {
    pub id: PieceId,
    pub stream: Option<Stream<'m>>,
    /// Each scalar field of the block that the piece has, with the unknown of each of its degrees of freedom.
    pub scalars: Vec<(Field, Vec<u32>)>,
    pub kinds: Vec<Kind>,
    /// The unknowns that other pieces may share.
    candidates: BTreeMap<Unknown, u32>,
    /// The last unknowns, which are shared, each with the number of its pieces.
    pub shared: Vec<(Unknown, u32)>,
    pub dissection: Dissection,
    numberings: Vec<Numbering>,
}

/// The point of the homotopy at which the equations are evaluated, as in `FlowState`.
#[derive(Clone, Copy, PartialEq)]
pub struct Stage {
    pub time_level: TimeLevel,
    pub viscous: f64,
    pub convective: f64,
    pub from_rest: f64,
    /// Whether the scalar fields keep their values wherever they have a capacity.
    pub is_instant: bool,
}

impl Stage {
    fn keeps(self, local: &LocalSystem) -> bool {
        self.is_instant && local.layout().equation.is_some_and(|equation| equation.capacity.is_some())
    }
}

impl<'m> Stream<'m> {
    fn new(main: &Layout<'m>, scalars: &[Field]) -> (Self, Numbering) {
        let (form, dim, mesh) = (FlowForm::new(main), main.space.dim, &main.mesh);
        let count = form.layout.dof_count();
        let (mut is_absent, mut weights) =
            ((0..count).map(|dof| dof % (dim + 1) == dim).collect_vec(), vec![0.0; count]);
        for cell in 0..mesh.cell_count() {
            form.pressure_dofs(cell).for_each(|dof| is_absent[dof] = false);
            let map = mesh.cell_map(cell);
            for at in quadrature::rule(map.shape, main.load_degree(map.form())) {
                let weight = main.space.weight(&map, at, &map.frame(at));
                form.pressure_dofs(cell)
                    .zip(&at.basis(form.lower).values)
                    .for_each(|(dof, share)| weights[dof] += weight * share);
            }
        }
        let rise = |&field: &Field| {
            let mut inputs = Inputs::default();
            inputs.set(field, NodalValues { own: vec![1.0; mesh.points.len()], opposite: Vec::new() });
            (field, inputs)
        };
        let numbering = Numbering::without(&form.layout, |_| false, &is_absent);
        let stream = Self {
            rises: scalars.iter().map(rise).collect(),
            values: vec![0.0; count],
            history: Vec::new(),
            held: vec![0.0; count],
            unknowns: Vec::new(),
            bodies: Vec::new(),
            pressure_weights: (dim..count)
                .step_by(dim + 1)
                .filter(|&dof| !is_absent[dof])
                .map(|dof| (dof, weights[dof]))
                .collect(),
            form,
        };
        (stream, numbering)
    }

    pub fn state<'s>(
        &'s self,
        inputs: &'s Inputs,
        Stage { time_level, viscous, convective, from_rest, .. }: Stage,
    ) -> FlowState<'s> {
        let Self { values, history, held, rises, .. } = self;
        FlowState { time_level, values, history, held, inputs, viscous, convective, from_rest, rises }
    }

    /// Visits the terms of all cells and surfaces, each with its cell.
    pub fn each_term(
        &self,
        state: &FlowState,
        wants_jacobian: bool,
        mut visit: impl FnMut(usize, &FlowTerm),
    ) -> Result<()> {
        let (form, mut term) = (&self.form, FlowTerm::new(wants_jacobian));
        for cell in 0..form.layout.mesh.cell_count() {
            form.cell_term(cell, state, &mut term)?;
            visit(cell, &term);
        }
        for surface in form.surfaces.iter().filter(|it| it.condition != Condition::Held) {
            form.surface_term(surface, state, &mut term)?;
            visit(surface.surface.cell as usize, &term);
        }
        Ok(())
    }

    /// Takes the values and the history from the flow's fields. Ghosts are left as they are.
    pub fn read_fields(&mut self, [x, y, z, pressure]: [&LocalSystem; 4], [new, old]: [f64; 2]) {
        let (form, layout) = (&self.form, &self.form.layout);
        self.history = vec![0.0; if new == 0.0 { 0 } else { self.values.len() }];
        for (axis, local) in [x, y, z].into_iter().enumerate().take(layout.space.dim) {
            for node in 0..layout.mesh.points.len() {
                let dof = form.dof(node as u32, axis);
                self.values[dof] = local.values[node];
                if let Some(history) = self.history.get_mut(dof) {
                    *history = new * local.past[0][node] + old * (local.past[0][node] - local.past[1][node]);
                }
            }
        }
        for (cell, &shape) in layout.mesh.shapes.iter().enumerate() {
            for (dof, at) in form.pressure_dofs(cell).zip(quadrature::nodes(shape, form.lower)) {
                self.values[dof] =
                    interpolate(&pressure.values, layout.cell_nodes(cell), &at.basis(layout.element).values);
            }
        }
    }

    /// Gives a field of the flow its values. The pressure's are interpolated at the velocity's nodes.
    pub fn write_field(&self, component: usize, local: &mut LocalSystem) {
        let (form, layout) = (&self.form, &self.form.layout);
        if component < layout.space.dim {
            local.values.iter_mut().zip(0..).for_each(|(value, node)| *value = self.values[form.dof(node, component)]);
        }
        for (cell, &shape) in layout.mesh.shapes.iter().enumerate().take_while(|_| component == 3) {
            for (&node, at) in izip!(layout.cell_nodes(cell), quadrature::nodes(shape, layout.element)) {
                local.values[node as usize] = izip!(form.pressure_dofs(cell), &at.basis(form.lower).values)
                    .map(|(dof, share)| share * self.values[dof])
                    .sum();
            }
        }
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

impl<'m> FlowPiece<'m> {
    /// `None` if the piece has neither the flow nor any of the block's `scalars`.
    pub fn new(all: &Scalars<'m>, id: PieceId, fields: FlowFields, scalars: &[Field]) -> Option<Self> {
        let piece = &all.space.pieces[all.space.position(id)];
        let layout = |field: Field| piece.conditions.contains_key(&field).then(|| Layout::new(all.model, piece, field));
        let (stream, of_stream) = layout(fields.main()).map(|main| Stream::new(&main, scalars)).unzip();
        let own = scalars
            .iter()
            .enumerate()
            .filter_map(|(index, &field)| Some((index, field, Numbering::new(&layout(field)?, |_| false))));
        let (mut kinds, mut candidates, mut numberings, mut scalars) =
            (Vec::new(), BTreeMap::new(), Vec::new(), Vec::new());
        let members = of_stream
            .map(|numbering| (None, numbering))
            .into_iter()
            .chain(own.map(|(index, field, it)| (Some((index, field)), it)));
        for (scalar, numbering) in members {
            let first = kinds.len();
            kinds
                .resize(first + numbering.count, scalar.map_or(Kind::Velocity, |(index, _)| Kind::Scalar(index as u8)));
            for (unknown, &dof) in &numbering.labelled {
                let component = scalar.map_or(unknown.component, |(index, _)| (FIRST_SCALAR + index) as u8);
                candidates.insert(Unknown { component, ..*unknown }, first as u32 + numbering.unknowns[dof as usize]);
            }
            for &(dof, _) in stream.iter().filter(|_| scalar.is_none()).flat_map(|it| &it.pressure_weights) {
                kinds[numbering.unknowns[dof] as usize] = Kind::Pressure;
            }
            scalars.extend(scalar.map(|(_, field)| (field, Vec::new())));
            numberings.push(numbering);
        }
        let (shared, dissection) = Default::default();
        (!numberings.is_empty()).then_some(Self {
            id,
            stream,
            scalars,
            kinds,
            candidates,
            shared,
            dissection,
            numberings,
        })
    }

    pub fn candidates(&self) -> Vec<Unknown> {
        self.candidates.keys().copied().collect()
    }

    /// Numbers the unknowns in the order of their elimination, with the `shared` ones last.
    pub fn order(&mut self, all: &Scalars, shared: Vec<(Unknown, u32)>) {
        let of_scalars =
            self.scalars.iter().map(|(field, _)| all.of(*field, self.id).expect("the piece has it").layout());
        let layouts = self.stream.iter().map(|it| &it.form.layout).chain(of_scalars);
        let (last, numberings) =
            (shared.iter().map(|it| self.candidates[&it.0]).collect_vec(), std::mem::take(&mut self.numberings));
        let (positions, dissection) = ordering::order(&izip!(layouts, &numberings).collect_vec(), &last);
        let (lists, mut rest) = (
            self.stream.iter_mut().map(|it| &mut it.unknowns).chain(self.scalars.iter_mut().map(|it| &mut it.1)),
            &positions[..],
        );
        for (list, numbering) in izip!(lists, &numberings) {
            let own = rest.split_off(..numbering.count).expect("all unknowns have positions");
            *list = numbering.unknowns.iter().map(|&it| if it == NONE { NONE } else { own[it as usize] }).collect();
        }
        let natural = self.kinds.clone();
        izip!(&positions, natural).for_each(|(&position, kind)| self.kinds[position as usize] = kind);
        (self.shared, self.dissection, self.candidates) = (shared, dissection, BTreeMap::new());
    }

    fn locals<'a>(&'a self, all: &'a Scalars) -> impl Iterator<Item = (&'a LocalSystem<'a>, &'a [u32])> {
        self.scalars.iter().map(|(field, unknowns)| (all.of(*field, self.id).expect("the piece has it"), &unknowns[..]))
    }

    /// Visits each free degree of freedom of an own node: its unknown, its value and its position.
    pub fn each_own(&self, all: &Scalars, mut visit: impl FnMut(usize, f64, Point)) {
        let of_stream = self.stream.iter().map(|it| (&it.form.layout, &it.values[..], &it.unknowns[..]));
        for (layout, values, unknowns) in
            of_stream.chain(self.locals(all).map(|(local, it)| (local.layout(), &local.values[..], it)))
        {
            let positions = layout.mesh.points.iter().flat_map(|&x| std::iter::repeat_n(x, layout.components));
            izip!(unknowns, values, positions)
                .filter(|it| *it.0 != NONE)
                .for_each(|(&unknown, &value, x)| visit(unknown as usize, value, x));
        }
    }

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
