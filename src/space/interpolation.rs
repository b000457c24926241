//! A field's value and gradient at a point, from its values at the nodes.

use crate::linalg::Lanes;
use crate::mesh::point::{add, scale};
use crate::mesh::{Point, Points};

/// The sum of nodal values, each times its weight.
#[inline(always)]
pub fn interpolate(field: &[f64], nodes: &[u32], weights: &[f64]) -> f64 {
    nodes.iter().zip(weights).map(|(&node, weight)| weight * field[node as usize]).sum()
}

/// The gradient from differences of nodal values, which keep their digits where the field is nearly constant.
#[inline(always)]
pub fn gradient(field: impl Fn(u32) -> f64, nodes: &[u32], gradients: &[Point]) -> Point {
    let level = field(nodes[0]);
    nodes.iter().zip(gradients).map(|(&node, &slope)| scale(slope, field(node) - level)).fold([0.0; 3], add)
}

/// The gradient in reference coordinates in each lane, from nodal values less that of the first node.
#[inline(always)]
pub fn reference_gradient(dim: usize, rises: &[Lanes], slopes: &[Point]) -> Points {
    let mut gradient = Points::default();
    for (axis, entry) in gradient[..dim].iter_mut().enumerate() {
        let mut sum = Lanes::ZERO;
        for node in 1..rises.len() {
            sum += rises[node] * slopes[node][axis];
        }
        *entry = sum;
    }
    gradient
}

/// `interpolate` in each lane.
#[inline(always)]
pub fn mix(values: &[Lanes], weights: &[f64]) -> Lanes {
    let mut sum = Lanes::ZERO;
    for (&value, &weight) in values.iter().zip(weights) {
        sum += value * weight;
    }
    sum
}
