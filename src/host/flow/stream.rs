//! The velocity and the pressure on one piece, and their passage to and from the flow's fields.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use crate::fault::Result;
use crate::local::LocalSystem;
use crate::mesh::quadrature;
use crate::model::Field;
use crate::physics::flow::{Condition, FlowForm, FlowState, FlowTerm};
use crate::physics::inputs::{Inputs, NodalValues};
use crate::protocol::TimeLevel;
use crate::space::{Layout, Numbering, interpolate};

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

impl<'m> Stream<'m> {
    pub fn new(main: &Layout<'m>, scalars: &[Field]) -> (Self, Numbering) {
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
