//! Error indicators from the hierarchical surplus: the part of a solution that the next lower order cannot represent.
//!
//! The surplus is local, so it shows the cells that cause the lower order's error, not those that the error reaches.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::linalg::dot;
use crate::local::LocalSystem;
use crate::mesh::{MAX_NODES, Order, Point, Shape, point, quadrature};
use crate::physics::conductivity::{stiffness_at, times};
use crate::physics::inputs::Locus;
use crate::protocol::TimeLevel;
use crate::space::gradient;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Indicator {
    /// The energy of the surplus in the cell, and that of the solution.
    pub energy: f64,
    pub whole_energy: f64,
    /// The integral of the squared surplus.
    pub square: f64,
    /// The largest diffusion or stiffness along an axis.
    pub stiffness: f64,
    /// How much of the surplus lies along each axis of the cell's figure, in any unit.
    pub along: [f64; 3],
}

impl Indicator {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.energy += weight * other.energy;
        self.whole_energy += weight * other.whole_energy;
        self.square += weight * other.square;
        self.stiffness = self.stiffness.max(other.stiffness);
        self.along = point::add(self.along, point::scale(other.along, weight));
    }
}

/// The indicator of each cell of a piece. There are none at first order.
pub fn indicators(local: &LocalSystem, time_level: TimeLevel) -> Vec<Indicator> {
    let (layout, state) = (local.layout(), local.state(time_level));
    let (order, components, is_flow) = (layout.element, layout.components, layout.model.is_flow(layout.field));
    let Some(lower) = order.previous() else { return Vec::new() };
    let axes = layout.subdomain.transform.axes().map(point::unit);
    let edges = Shape::ALL
        .map(|shape| if shape.is_simplex() || order == Order::Second { edges(shape, order) } else { Vec::new() });
    let locals: Vec<u32> = (0..MAX_NODES as u32).collect();
    let of_cell = |cell: usize| {
        let (map, nodes) = (layout.mesh.cell_map(cell), layout.cell_nodes(cell));
        let (count, mut indicator) = (nodes.len(), Indicator::default());
        let level = nodes.iter().map(|&node| local.values[node as usize * components]).sum::<f64>() / count as f64;
        let typical = if layout.field.is_scalar() { level } else { layout.model.fields[0].typical };
        let k =
            stiffness_at(layout.field, &layout.evaluator_at(&state, Locus::Cell(cell, None)).at(map.middle(), typical));
        let k = if k.as_flattened().iter().all(|entry| entry.is_finite()) { k } else { Default::default() };
        indicator.stiffness = (0..3).map(|axis| k[axis][axis].abs()).fold(0.0, f64::max);
        for component in 0..components {
            let at_node = |i: usize| local.values[nodes[i] as usize * components + component];
            let values: [f64; MAX_NODES] =
                std::array::from_fn(|i| if i < count { at_node(i) - at_node(0) } else { 0.0 });
            let mut surplus = values;
            for (j, at) in quadrature::nodes(map.shape, lower).iter().enumerate() {
                let value = dot(&values[..count], &at.basis(order).values[..count]);
                surplus
                    .iter_mut()
                    .zip(quadrature::nodes(map.shape, order))
                    .for_each(|(it, at)| *it -= value * at.basis(lower).values[j]);
            }
            for at in quadrature::rule(map.shape, 2 * lower as usize) {
                let (basis, frame) = (at.basis(order), map.frame(at));
                let weight = layout.space.weight(&map, at, &frame);
                let slopes = [&surplus, &values]
                    .map(|it| frame.gradient(gradient(|i| it[i as usize], &locals[..count], &basis.gradients)));
                let [own, whole] = slopes.map(|slope| weight * point::dot(slope, times(&k, slope)).abs());
                indicator.energy += own;
                indicator.whole_energy += whole;
                // A flow is zero on the edges along its walls, and the error of a duct's cross-section leaves a surplus along
                // the duct too. So an axis counts by how both the surplus and the flow change along it.
                for (along, &axis) in indicator.along.iter_mut().zip(&axes).filter(|_| is_flow) {
                    let (low, high) =
                        map.corners().iter().map(|&x| point::dot(x, axis)).minmax().into_option().unwrap_or_default();
                    *along += weight
                        * (point::dot(slopes[0], axis) * point::dot(slopes[1], axis)).abs()
                        * (high - low).powi(2);
                }
                indicator.square += weight * dot(&surplus[..count], &basis.values[..count]).powi(2);
            }
            for ([from, to], inner) in edges[map.shape as usize].iter().filter(|_| !is_flow) {
                let direction = point::unit(point::sub(map.corners()[*to], map.corners()[*from]));
                if let Some(axis) = axes.iter().position(|&axis| point::dot(axis, direction).abs() > 1.0 - 1e-12) {
                    indicator.along[axis] += inner.iter().map(|&node| surplus[node].powi(2)).sum::<f64>();
                }
            }
        }
        indicator
    };
    (0..layout.mesh.cell_count()).map(of_cell).collect()
}

/// The ends of each edge of a cell, with the element's nodes between them.
fn edges(shape: Shape, order: Order) -> Vec<([usize; 2], Vec<usize>)> {
    let (nodes, corners) = (shape.nodes_of(order), shape.corner_count());
    let of_edge = |[from, to]: [usize; 2]| {
        let detour = |x: Point| {
            point::distance(nodes[from], x) + point::distance(x, nodes[to]) - point::distance(nodes[from], nodes[to])
        };
        ([from, to], (corners..nodes.len()).filter(|&node| detour(nodes[node]) < 1e-9).collect())
    };
    shape.middle_nodes().iter().filter_map(|&ends| ends.try_into().ok()).map(of_edge).collect()
}
