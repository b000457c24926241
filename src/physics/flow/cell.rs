//! The cell integrals of the flow.
//!
//! Convection has its skew-symmetric form, which creates no kinetic energy on any mesh. A penalty on the divergence
//! (grad-div) keeps the error of the pressure out of the velocity where the viscosity is small.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use itertools::izip;

use super::{FlowForm, FlowState, FlowTerm, Sample};
use crate::fault::Result;
use crate::linalg::{axpy, vectorised};
use crate::mesh::{MAX_NODES, point, quadrature};
use crate::physics::inputs::Locus;

/// The penalty on the divergence, as a multiple of the density, the speed and the spacing of the nodes.
const GRAD_DIV: f64 = 0.5;

/// What the integrands at one point are made of.
struct Local {
    weight: f64,
    /// The inverse of the radius about an axis, and else zero.
    hoop: f64,
    flow: Sample,
    viscosity: f64,
    penalty: f64,
    /// The density in the convection, and its product with the time scheme's weight.
    convective: f64,
    inertial: f64,
}

#[inline(always)]
fn plus(sum: [f64; 4], factor: f64, more: [f64; 4]) -> [f64; 4] {
    std::array::from_fn(|s| sum[s] + factor * more[s])
}

/// Applies weights on the value and on the gradient to each basis function. The `columns` have those of all functions.
#[inline(always)]
fn test<const DIM: usize>(tested: &mut [f64], columns: &[[f64; MAX_NODES]; 4], weights: [f64; 4]) {
    for (i, entry) in tested.iter_mut().enumerate().take(MAX_NODES) {
        let in_plane = weights[0] * columns[0][i] + weights[1] * columns[1][i] + weights[2] * columns[2][i];
        *entry = if DIM == 2 { in_plane } else { in_plane + weights[3] * columns[3][i] };
    }
}

impl Local {
    #[inline(always)]
    fn divergence(&self) -> f64 {
        let Sample { velocity, gradient, .. } = &self.flow;
        gradient[0][0] + gradient[1][1] + gradient[2][2] + self.hoop * velocity[0]
    }

    /// The divergence of a component's basis function, as its weights on the function and on its gradient.
    #[inline(always)]
    fn divergence_of(&self, axis: usize) -> [f64; 4] {
        std::array::from_fn(|s| if s == 0 && axis == 0 { self.hoop } else { f64::from(s == axis + 1) })
    }

    /// A row of momentum, as its weights on the test function and on its gradient. `force` is all but the stress.
    #[inline(always)]
    fn momentum(&self, axis: usize, force: f64, viscosity: f64, pressure: f64) -> [f64; 4] {
        let Sample { velocity, gradient, .. } = &self.flow;
        let hoop_stress = if axis == 0 { 2.0 * viscosity * self.hoop * self.hoop * velocity[0] } else { 0.0 };
        let of_divergence = self.divergence_of(axis);
        let viscous = |s: usize| {
            if s == 0 { force + hoop_stress } else { viscosity * (gradient[axis][s - 1] + gradient[s - 1][axis]) }
        };
        std::array::from_fn(|s| self.weight * (viscous(s) - pressure * of_divergence[s]))
    }

    /// The derivative of component `a`'s `momentum` by the value (`t = 0`) or by a slope of component `b`.
    #[inline(always)]
    fn slope(&self, a: usize, b: usize, t: usize) -> [f64; 4] {
        let (Sample { velocity, gradient, .. }, spreads) = (&self.flow, self.divergence_of(b)[t]);
        let mut weights = self.divergence_of(a).map(|it| self.penalty * spreads * it);
        weights[0] += 0.5 * self.convective * velocity[a] * spreads;
        if t == 0 {
            weights[0] += self.convective * gradient[a][b];
            if a == b {
                let hoop = if a == 0 { 2.0 * self.viscosity * self.hoop * self.hoop } else { 0.0 };
                weights[0] += self.inertial + 0.5 * self.convective * self.divergence() + hoop;
            }
        } else {
            if a == b {
                weights[0] += self.convective * velocity[t - 1];
                weights[t] += self.viscosity;
            }
            if t == a + 1 {
                weights[b + 1] += self.viscosity;
            }
        }
        weights.map(|it| self.weight * it)
    }
}

impl FlowForm<'_> {
    pub fn cell_term(&self, cell: usize, state: &FlowState, term: &mut FlowTerm) -> Result<()> {
        vectorised(
            #[inline(always)]
            || {
                if self.layout.space.dim == 2 {
                    self.integrate::<2>(cell, state, term)
                } else {
                    self.integrate::<3>(cell, state, term)
                }
            },
        )
    }

    #[inline(always)]
    fn integrate<const DIM: usize>(&self, cell: usize, state: &FlowState, term: &mut FlowTerm) -> Result<()> {
        term.reset(self, cell, &[]);
        let (layout, density) = (&self.layout, self.fluid.density);
        let (nodes, map) = (layout.cell_nodes(cell), layout.mesh.cell_map(cell));
        let (count, rule) = (nodes.len(), quadrature::rule(map.shape, layout.full_degree(map.form()).max(5)));
        let squares = term.dofs[..DIM * count].iter().map(|&dof| state.values[dof].powi(2)).sum::<f64>();
        let spacing = layout.mesh.shortest_edge(cell) / layout.element as usize as f64;
        let penalty = GRAD_DIV * state.convective * density * (squares / count as f64).sqrt() * spacing;

        // The block of the velocities is one product: of the tested slopes, and of the basis with its gradients.
        let mut factors = term.factors.take().unwrap_or_else(|| [(); 3].map(|()| Mat::new()));
        let rises =
            state.rises.iter().filter(|(field, _)| term.wants_jacobian && self.reads(**field)).collect::<Vec<_>>();
        if term.wants_jacobian {
            let (rows, depth) = (DIM * DIM * count, (DIM + 1) * rule.len());
            factors
                .iter_mut()
                .zip([[rows, depth], [count, depth], [count, rows]])
                .for_each(|(it, [m, n])| it.resize_with(m, n, |_, _| 0.0));
            term.slopes.extend(rises.iter().map(|(field, _)| (**field, vec![0.0; DIM * count * count])));
        }
        let (mut room, mut forces) = ([[0.0; 4]; MAX_NODES], [[[0.0; 4]; DIM]; MAX_NODES]);
        let at_nodes = |list: &[f64]| {
            let mut own = [[0.0; DIM]; MAX_NODES];
            own.iter_mut()
                .zip(nodes)
                .take(list.len())
                .for_each(|(own, &node)| own.copy_from_slice(&list[self.dof(node, 0)..][..DIM]));
            own
        };
        let (velocities, histories, mut pressures) =
            (at_nodes(state.values), at_nodes(state.history), [0.0; MAX_NODES]);
        pressures.iter_mut().zip(&term.dofs[DIM * count..]).for_each(|(own, &dof)| *own = state.values[dof]);
        let mut columns = [[0.0; MAX_NODES]; 4];
        let uniform = self.uniform.map(|(viscosity, force)| (state.viscous * viscosity, force));
        for (index, at) in rule.iter().enumerate() {
            let (frame, basis, lower, x) =
                (map.frame(at), at.basis(layout.element), at.basis(self.lower), map.position(at));
            let (mut sums, mut earlier, place) = ([[0.0; 4]; DIM], [0.0; DIM], (Locus::Cell(cell, Some(at)), x));
            let duals = frame.duals.map(|[x, y, z]| [0.0, x, y, z]);
            for (own, &value, slope, velocity, history) in
                izip!(&mut room[..count], &basis.values, &basis.gradients, &velocities, &histories)
            {
                *own = (0..DIM).fold([value, 0.0, 0.0, 0.0], |sum, along| plus(sum, slope[along], duals[along]));
                for axis in 0..DIM {
                    sums[axis] = plus(sums[axis], velocity[axis], *own);
                    earlier[axis] += value * history[axis];
                }
            }
            let lower = &lower.values[..term.dofs.len() - DIM * count];
            let mut flow = Sample {
                pressure: lower.iter().zip(&pressures).map(|(share, own)| share * own).sum(),
                ..Sample::default()
            };
            for (axis, [value, x, y, z]) in sums.into_iter().enumerate() {
                (flow.velocity[axis], flow.gradient[axis]) = (value, [x, y, z]);
            }
            let (viscosity, force) = match uniform {
                Some(uniform) => uniform,
                None => (self.viscosity(state, place, None)?, self.body_force(state, place, None)?),
            };
            let local = Local {
                weight: at.weight * frame.measure * layout.space.circumference(x),
                hoop: if layout.space.is_axisymmetric { x[0].recip() } else { 0.0 },
                flow,
                viscosity,
                convective: state.convective * density,
                inertial: state.time_level.weights[0] * density,
                penalty,
            };
            let (divergence, Sample { velocity, gradient, pressure }) = (local.divergence(), &local.flow);
            for axis in 0..DIM {
                let inertia = local.inertial * velocity[axis] - density * earlier[axis];
                let convection =
                    local.convective * (point::dot(*velocity, gradient[axis]) + 0.5 * divergence * velocity[axis]);
                let weights = local.momentum(
                    axis,
                    inertia + convection - force[axis],
                    local.viscosity,
                    pressure - penalty * divergence,
                );
                for (sums, own) in forces.iter_mut().zip(&room[..count]) {
                    sums[axis] = std::array::from_fn(|s| sums[axis][s] + weights[s] * own[s]);
                }
            }
            term.residual[DIM * count..]
                .iter_mut()
                .zip(lower)
                .for_each(|(sum, share)| *sum -= local.weight * share * divergence);
            if !term.wants_jacobian {
                continue;
            }
            for (i, own) in room[..count].iter().enumerate() {
                (0..=DIM).for_each(|s| columns[s][i] = own[s]);
            }
            let [tested, trials, _] = &mut factors;
            for t in 0..=DIM {
                trials.col_as_slice_mut(index * (DIM + 1) + t).copy_from_slice(&columns[t][..count]);
                for (pair, rows) in tested.col_as_slice_mut(index * (DIM + 1) + t).chunks_exact_mut(count).enumerate() {
                    test::<DIM>(rows, &columns, local.slope(pair / DIM, pair % DIM, t));
                }
            }
            let (size, mut row) = (term.dofs.len(), [0.0; MAX_NODES]);
            for axis in 0..DIM {
                test::<DIM>(&mut row[..count], &columns, local.divergence_of(axis));
                for (sums, share) in term.jacobian[DIM * count * size..].chunks_exact_mut(size).zip(lower) {
                    axpy(&mut sums[axis * count..][..count], -local.weight * share, &row[..count]);
                }
            }
            for ((field, rise), (_, slopes)) in rises.iter().zip(&mut term.slopes) {
                let thickening = self.viscosity(state, place, Some(rise))? - local.viscosity;
                let push = point::sub(self.body_force(state, place, Some(rise))?, force);
                let shares = &at.basis(layout.piece.conditions[*field].element.order()).values[..count];
                for (axis, slopes) in slopes.chunks_exact_mut(count * count).enumerate() {
                    test::<DIM>(&mut row[..count], &columns, local.momentum(axis, -push[axis], thickening, 0.0));
                    for (sums, &tested) in slopes.chunks_exact_mut(count).zip(&row) {
                        axpy(sums, tested, shares);
                    }
                }
            }
        }
        for (axis, rows) in term.residual.chunks_exact_mut(count).take(DIM).enumerate() {
            izip!(rows, &forces).for_each(|(sum, parts)| *sum = parts[axis].iter().sum());
        }
        if term.wants_jacobian {
            let ([tested, trials, product], size) = (&mut factors, term.dofs.len());
            matmul(product.as_mut(), Accum::Replace, trials.as_ref(), tested.transpose(), 1.0, Par::Seq);
            let (of_velocity, of_pressure) = term.jacobian.split_at_mut(DIM * count * size);
            for (row, entries) in of_velocity.chunks_exact_mut(size).enumerate() {
                for b in 0..DIM {
                    entries[b * count..][..count]
                        .copy_from_slice(product.col_as_slice((row / count * DIM + b) * count + row % count));
                }
                izip!(&mut entries[DIM * count..], of_pressure.chunks_exact(size))
                    .for_each(|(entry, mirrored)| *entry = mirrored[row]);
            }
        }
        term.factors = Some(factors);
        Ok(())
    }
}
