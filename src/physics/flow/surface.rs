//! The surface integrals of the flow: openings, and Nitsche's method for what is not held at nodes.
//!
//! The side that assembles a coupling gives the stress, and its continuity equation takes the jump of the normal velocity.
//! The volume that crosses is therefore exactly that of the other side.

use itertools::{Itertools, iproduct};

use super::{FlowForm, FlowState, FlowTerm, Sample};
use crate::fault::Result;
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::{Basis, CellMap, Point, point};
use crate::model::{FluidLaw, Inflow};
use crate::physics::conductivity::times;
use crate::physics::inputs::Locus;
use crate::physics::penalty::geometric_bound;
use crate::physics::{Sign, Trace};
use crate::protocol::{Opening, Role, Surface};
use crate::space::Layout;

/// The penalty over the viscosity and the bound on the flux. The stress has twice the viscosity, and two sides of a cell may
/// share its energy.
const PENALTY: f64 = 8.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The nodes are held, so there is no term.
    Held,
    /// Part of a facet has a given velocity.
    Given,
    Slip,
    Open,
    Coupled,
}

pub struct FlowSurface {
    /// A wall that no boundary claims has the role of boundary `usize::MAX`.
    pub surface: Surface,
    pub condition: Condition,
    pub boundary: Option<usize>,
    ghosts: Vec<u32>,
}

/// The flow's surfaces, apart from those that the other side assembles or shares.
pub fn classify(layout: &Layout) -> Vec<FlowSurface> {
    let held = |region: &Region| if matches!(region, Region::Whole) { Condition::Held } else { Condition::Given };
    let stated = layout.surfaces.iter().zip(&*layout.partners).filter_map(|(surface, ghosts)| {
        let boundary = if let Role::Boundary { index, .. } = surface.role { Some(index) } else { None };
        let condition = match boundary.and_then(|it| layout.model.boundaries[it].fluid.as_ref()) {
            None => surface.coupling().map(|_| Condition::Coupled)?,
            Some(FluidLaw::Slip) => Condition::Slip,
            Some(FluidLaw::Pressure(..)) => Condition::Open,
            Some(_) => held(&surface.region),
        };
        Some(FlowSurface { surface: surface.clone(), condition, boundary, ghosts: ghosts.to_vec() })
    });
    let walls = layout.conditions().openings.iter().map(|Opening { cell, side, region }| {
        let role = Role::Boundary { index: usize::MAX, constraints: [true; 3], is_guided: false, is_loaded: false };
        let surface = Surface { cell: *cell, side: *side, region: region.clone(), role, opposite: None };
        FlowSurface { surface, condition: held(region), boundary: None, ghosts: Vec::new() }
    });
    stated.chain(walls).collect()
}

impl FlowForm<'_> {
    pub fn law(&self, surface: &FlowSurface) -> Option<&FluidLaw> {
        self.layout.model.boundaries[surface.boundary?].fluid.as_ref()
    }

    /// The basis functions and the flow at a point of a surface.
    pub fn trace(&self, values: &[f64], surface: &Surface, map: &CellMap, at: &FacetPoint) -> (Trace, Basis, Sample) {
        let trace = Trace::new(map, self.layout.element, surface, at);
        let lower = map.shape.basis(self.lower, map.shape.side_to_cell(surface.side.into(), at.xi));
        let sample = self.sample(values, surface.cell as usize, (&trace.jumps, &trace.gradients), &lower);
        (trace, lower, sample)
    }

    /// The velocity beyond a surface: that of the other side, or the one that is given.
    pub fn beyond(&self, it: &FlowSurface, state: &FlowState, trace: &Trace, at: &FacetPoint) -> Result<Point> {
        let mix = |values: &[f64], nodes: &[u32], shares: &[f64]| {
            let component =
                |axis: usize| nodes.iter().zip(shares).map(|(&node, share)| share * values[self.dof(node, axis)]).sum();
            std::array::from_fn(|axis| if axis < self.layout.space.dim { component(axis) } else { 0.0 })
        };
        Ok(match self.law(it) {
            Some(FluidLaw::Velocity(velocity)) => self.stated_velocity(velocity, state, at.at)?,
            Some(FluidLaw::VolumeFlow(_)) => {
                mix(state.held, self.layout.cell_nodes(it.surface.cell as usize), &trace.jumps)
            }
            _ => point::scale(mix(state.values, &it.ghosts, &trace.jumps[trace.own..]), -1.0),
        })
    }

    pub fn surface_term(&self, it: &FlowSurface, state: &FlowState, term: &mut FlowTerm) -> Result<()> {
        let (surface, dim) = (&it.surface, self.layout.space.dim);
        term.reset(self, surface.cell as usize, &it.ghosts);
        let ((map, _, points), bound) =
            (self.layout.quadrature(surface), PENALTY * geometric_bound(&self.layout, surface));
        let count = self.layout.cell_nodes(surface.cell as usize).len() + it.ghosts.len();
        for at @ &FacetPoint { normal, weight, .. } in &points {
            let (trace, lower, flow) = self.trace(state.values, surface, &map, at);
            let place = (Locus::Cell(surface.cell as usize, None), at.at);
            let (viscosity, rows) = (self.viscosity(state, place, None)?, || iproduct!(0..dim, 0..count).enumerate());
            if let Some(FluidLaw::Pressure(pressure, inflow)) = self.law(it) {
                // The opening's condition has only the first half of the viscous stress, so the other half stays.
                let pressure = self.read(("pressure", pressure, Sign::Any), state, place, None)?;
                // Fluid that enters from rest pays for its kinetic energy.
                let (outward, share) = (
                    point::dot(flow.velocity, normal),
                    if *inflow == Inflow::FromRest { 1.0 } else { state.from_rest },
                );
                let drag = if outward < 0.0 { -0.5 * share * state.convective * self.fluid.density } else { 0.0 };
                for (row, (a, i)) in rows() {
                    let transposed: f64 = (0..dim).map(|b| flow.gradient[b][a] * normal[b]).sum();
                    term.residual[row] += weight
                        * trace.jumps[i]
                        * (pressure * normal[a] - viscosity * transposed + drag * outward * flow.velocity[a]);
                    for (column, (b, j)) in rows().take(term.jacobian.len()) {
                        let of_drag =
                            drag * trace.jumps[j] * (f64::from(a == b) * outward + flow.velocity[a] * normal[b]);
                        term.add(
                            row,
                            column,
                            weight * trace.jumps[i] * (of_drag - viscosity * trace.gradients[j][a] * normal[b]),
                        );
                    }
                }
                continue;
            }
            let held = |v: Point| {
                if it.condition == Condition::Slip { point::scale(normal, point::dot(v, normal)) } else { v }
            };
            let beyond = self.beyond(it, state, &trace, at)?;
            let jump = held(point::sub(flow.velocity, beyond));
            let crossing = state.convective * self.fluid.density * point::dot(beyond, normal);
            // For each degree of freedom: its jump, its traction, and the weight of its jump in the penalty and the upwind term.
            let of_velocity = rows().map(|(_, (axis, i))| {
                let (unit, is_own) = (std::array::from_fn(|it| f64::from(it == axis)), i < trace.own);
                let slope = if is_own { trace.gradients[i] } else { [0.0; 3] };
                let strain =
                    point::add(point::scale(unit, point::dot(slope, normal)), point::scale(slope, normal[axis]));
                let upwind = if is_own == (crossing < 0.0) { crossing.abs() } else { 0.0 };
                (held(point::scale(unit, trace.jumps[i])), point::scale(strain, viscosity), bound * viscosity + upwind)
            });
            let of_pressure = lower.values.iter().map(|share| ([0.0; 3], point::scale(normal, -share), 0.0));
            let basis = of_velocity.chain(of_pressure).take(term.dofs.len()).collect_vec();
            let traction = times(&flow.stress(viscosity), normal);
            for (row, &(test, test_traction, stiffness)) in basis.iter().enumerate() {
                let on_jump = point::sub(point::scale(test, stiffness), test_traction);
                let form =
                    |jump: Point, traction: Point| weight * (point::dot(on_jump, jump) - point::dot(test, traction));
                term.residual[row] += form(jump, traction);
                let entries = term.jacobian.iter_mut().skip(row * basis.len());
                entries.zip(&basis).for_each(|(sum, &(jump, traction, _))| *sum += form(jump, traction));
            }
        }
        Ok(())
    }
}
