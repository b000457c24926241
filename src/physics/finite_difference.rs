//! `element = "fd"`: finite differences on a grid, with five points in 2D and seven in 3D, in conservative form.
//!
//! Each node stands for the box that reaches halfway to its neighbours. The stencil is summed block by block, so that a
//! cut or a boundary leaves each node its share of that box. Boundaries and interfaces see the values between the
//! nodes by linear interpolation along each axis. A node's flow is weighted as that interpolation weights its value, so
//! that the stencil conserves exactly what the faces see enter and leave.

use super::coefficients::Balance;
use super::conductivity::along;
use super::diffusion::DiffusionForm;
use super::inputs::Locus;
use super::{Dual, Jacobian, Properties, State, Term, WeakForm};
use crate::expr::Variable;
use crate::fault::Result;
use crate::mesh::point::{self, Point};
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::subdivision::CellRule;
use crate::mesh::{CellMap, Order};
use crate::model::Element;
use crate::space::Layout;

pub struct Differences<'m> {
    /// The finite element form on the same grid, which gives the coefficients and the terms of the surfaces.
    interpolated: DiffusionForm<'m>,
}

/// One corner of a block of the grid.
struct Corner {
    x: Point,
    u: f64,
    /// The volume of the part of the block that is nearest to this corner.
    volume: f64,
    balance: Balance,
}

/// The finite difference form, if the piece's element is `fd`.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    let differences = || Ok(Box::new(Differences { interpolated: DiffusionForm::new(layout.clone())? }) as _);
    (layout.conditions().element == Element::Differences).then(differences)
}

impl Differences<'_> {
    fn corners(&self, cell: usize, block: &CellMap, state: &State) -> Result<Vec<Corner>> {
        let (layout, middle) = (self.layout(), block.middle());
        let share = block.measure() / block.corners().len() as f64;
        // Storage and convection must match the interpolated field, whose weight lies further from the node.
        let centroid = if self.interpolated.coefficients.equation.capacity.is_some() { 2.0 / 3.0 } else { 0.5 };
        let corner = |((&node, &x), at): ((&u32, &Point), &'static QuadraturePoint)| {
            let u = self.interpolated.iterate(state).map_or(0.0, |u| u[node as usize]);
            let point = layout.evaluator_at(state, Locus::Cell(cell, Some(at))).beside(x, middle, Dual::variable(u, 0));
            let past = state.past.map_or([0.0; 2], |past| past.map(|field| field[node as usize]));
            let balance = self.interpolated.coefficients.balance(&point, state.time_level.weights, past)?;
            Ok(Corner {
                x,
                u,
                volume: share * layout.space.circumference(point::between(x, middle, centroid)),
                balance,
            })
        };
        layout
            .cell_nodes(cell)
            .iter()
            .zip(block.corners())
            .zip(quadrature::nodes(block.shape, Order::First))
            .map(corner)
            .collect()
    }

    fn block_term(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        let block = self.layout().mesh.cell_map(cell);
        let mut corners = self.corners(cell, &block, state)?;
        self.average_carriage(cell, &block, &mut corners, state);
        term.reset(self.layout().cell_nodes(cell), &[]);
        for (i, corner) in corners.iter().enumerate() {
            let rate = corner.balance.rate_in(state, term);
            add(term, &corners, i, [i, i], rate * corner.volume);
        }
        self.integrate_rough_source(cell, &block, &corners, state, term)?;
        for edge in block.shape.middle_nodes().iter().filter_map(|ends| <[usize; 2]>::try_from(*ends).ok()) {
            self.add_edge(cell, &block, &corners, edge, state, term)?;
        }
        Ok(())
    }

    /// Replaces the source at the corners by its integral, in a block where it jumps or has a narrow peak.
    fn integrate_rough_source(
        &self,
        cell: usize,
        block: &CellMap,
        corners: &[Corner],
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let (layout, coefficients) = (self.layout(), &self.interpolated.coefficients);
        let Some(simplices) = self.interpolated.balance_rules.simplices(layout, cell, state.time_level) else {
            return Ok(());
        };
        let source = |x: Point, u: f64| {
            let point = layout.evaluator_at(state, Locus::Cell(cell, None)).beside(x, block.middle(), u);
            coefficients.source(&point).map(|source| source.value)
        };
        for (load, corner) in term.load.iter_mut().zip(corners) {
            *load -= source(corner.x, corner.u)? * corner.volume;
        }
        let mut rule = CellRule::new(block.shape, 2, Some(simplices));
        while let Some(at) = rule.next_point() {
            let weight = layout.space.weight(block, at, &block.frame(at));
            for ((load, corner), share) in term.load.iter_mut().zip(corners).zip(at.basis(Order::First).values) {
                *load += weight * share * source(block.position(at), corner.u)?;
            }
        }
        Ok(())
    }

    /// Gives each corner the block's mean of capacity times velocity, weighted by the corner's basis function.
    fn average_carriage(&self, cell: usize, block: &CellMap, corners: &mut [Corner], state: &State) {
        let (layout, coefficients) = (self.layout(), &self.interpolated.coefficients);
        let Some((velocity, capacity)) =
            coefficients.equation.velocity.as_ref().zip(coefficients.equation.capacity.as_ref())
        else {
            return;
        };
        let terms = || velocity.value.iter().chain([&capacity.value]);
        if !terms().any(|term| term.uses_any(&Variable::POSITION) || term.has_inputs()) {
            return;
        }
        let follows_solution = terms().any(|term| term.uses(Variable::U));
        corners.iter_mut().for_each(|corner| corner.balance.carriage = Default::default());
        for at in quadrature::rule(block.shape, layout.full_degree(block.form()) + 1) {
            let (x, weight) = (block.position(at), layout.space.weight(block, at, &block.frame(at)));
            let mut carriage = [Dual::default(); 3];
            for (i, (corner, share)) in corners.iter_mut().zip(at.basis(Order::First).values).enumerate() {
                if i == 0 || follows_solution {
                    carriage = layout
                        .evaluator_at(state, Locus::Cell(cell, Some(at)))
                        .at(x, Dual::variable(corner.u, 0))
                        .carriage();
                }
                let share = share * weight / corner.volume;
                corner.balance.carriage = std::array::from_fn(|k| corner.balance.carriage[k] + carriage[k] * share);
            }
        }
    }

    /// Adds one edge's central differences, with enough artificial diffusion to prevent oscillation: upwind at worst.
    fn add_edge(
        &self,
        cell: usize,
        block: &CellMap,
        corners: &[Corner],
        edge: [usize; 2],
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let [from, to] = edge.map(|end| &corners[end]);
        let (length, direction) = (point::distance(from.x, to.x), point::unit(point::sub(to.x, from.x)));
        let (rise, mean) = (
            Dual::variable(to.u, 1) - Dual::variable(from.u, 0),
            (Dual::variable(from.u, 0) + Dual::variable(to.u, 1)) * 0.5,
        );
        let point = self.layout().evaluator_at(state, Locus::Cell(cell, None)).beside(
            point::between(from.x, to.x, 0.5),
            block.middle(),
            Dual::variable(mean.value, 0),
        );
        let [k, slope] = self.interpolated.coefficients.conductivity.at(&point)?.map(|k| along(&k, direction));
        let diffusion = mean.mapped(k, if state.jacobian == Jacobian::Picard { 0.0 } else { slope })
            * ((from.volume + to.volume) / (length * length));

        let carried = [0, 1].map(|end| {
            let Corner { u, volume, balance, .. } = &corners[edge[end]];
            let along_edge =
                |part: fn(&Dual) -> f64| point::dot(balance.carriage.each_ref().map(part), direction) * volume / length;
            Dual::variable(*u, end).mapped(along_edge(|c| c.value), along_edge(|c| c.slopes[0]))
        });
        let conductance = diffusion.max(carried[0]).max(-carried[1]);
        add(term, corners, edge[0], edge, (carried[0] - conductance) * rise);
        add(term, corners, edge[1], edge, (carried[1] + conductance) * rise);
        let outflow = carried[0].value + carried[1].value;
        term.outflow[edge[0]] -= outflow;
        term.outflow[edge[1]] += outflow;
        Ok(())
    }
}

/// Adds to the equation of node `row` a residual whose two variables are the values at the `nodes`.
fn add(term: &mut Term, corners: &[Corner], row: usize, nodes: [usize; 2], residual: Dual) {
    for (node, slope) in nodes.into_iter().zip(residual.slopes) {
        term.matrix[row * corners.len() + node] += slope;
    }
    term.leak[row] += residual.slopes[0] + residual.slopes[1];
    term.load[row] -= residual.intercept([corners[nodes[0]].u, corners[nodes[1]].u, 0.0]);
}

impl WeakForm for Differences<'_> {
    fn layout(&self) -> &Layout<'_> {
        self.interpolated.layout()
    }

    fn properties(&self) -> Properties {
        self.interpolated.properties()
    }

    fn term_count(&self) -> usize {
        self.interpolated.term_count()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        if index < self.layout().mesh.cell_count() {
            self.block_term(index, state, term)
        } else {
            self.interpolated.term(index, state, term)
        }
    }

    fn storage(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        let corners = self.corners(cell, &self.layout().mesh.cell_map(cell), state)?;
        term.reset(self.layout().cell_nodes(cell), &[]);
        term.add(
            corners.len(),
            |i, j| if i == j { corners[i].volume * corners[i].balance.capacity.value } else { 0.0 },
        );
        Ok(())
    }
}
