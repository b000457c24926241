//! The cells that tie a solver's faces to a mesh of its shape, if it states no cells of its own.

use ndarray::{Array1, Array2, Axis};

use super::Body;
use crate::mesh::contact::Region;
use crate::mesh::{Order, point};
use crate::physics::Term;
use crate::physics::conductivity::along;
use crate::physics::elasticity::rigid_motions;

/// The part of its resistance to rotation that a fin keeps, so that fins with a common tip form no hinge.
const TURNING: f64 = 1e-8;

impl Body<'_> {
    /// Springs among the face's nodes and to the fin's tips, about as stiff as a layer of cells would be.
    pub(super) fn fin_term(&self, cell: usize, side: usize, factor: f64, term: &mut Term) {
        let (shape, nodes, map) = (self.mesh.shapes[cell], self.mesh.cell(cell), self.mesh.facet_map(cell, side));
        let on_face = shape.sides()[side].nodes(self.mesh.order);
        let tips: Vec<usize> = (0..shape.node_count(Order::First)).filter(|local| !on_face.contains(local)).collect();
        let (tip, spacing) = (self.mesh.point(nodes[tips[0]]), self.spacing(&map));
        let k = factor * along(&self.stiffness(point::between(map.middle(), tip, 0.1)), map.normal());
        let conductance = k * Region::Whole
            .measure(self.space, &map)
            .max(1e-3 * spacing * map.measure() * f64::from(self.space.is_axisymmetric))
            / on_face.len() as f64;
        let sideways = conductance
            / (spacing * (self.mesh.order as usize).pow(self.mesh.dim as u32 - 1) as f64 * (self.mesh.dim - 1) as f64);
        let inward = 2.0 * conductance / ((spacing * point::distance(tip, map.middle())).sqrt() * tips.len() as f64);
        let spring = |i: usize, j: usize| match [i, j].map(|local| (on_face.contains(&local), tips.contains(&local))) {
            _ if i == j => 0.0,
            [(true, _), (true, _)] => sideways,
            [(_, true), (_, false)] | [(_, false), (_, true)] => inward,
            _ => 0.0,
        };
        let count = nodes.len();
        let entry = |i: usize, j: usize| if i == j { (0..count).map(|it| spring(i, it)).sum() } else { -spring(i, j) };
        if self.components == 1 {
            return term.add(count, entry);
        }
        // Springs along each axis would resist a rotation, and so be far too stiff for a slender solid.
        let (dim, size) = (self.components, count * self.components);
        let springs =
            Array2::from_shape_fn((size, size), |(i, j)| f64::from(i % dim == j % dim) * entry(i / dim, j / dim));
        let mut freed = springs.clone();
        for rotation in if dim == 2 { 5..6 } else { 3..6 } {
            let motion = Array1::from_shape_fn(size, |dof| {
                let direction = std::array::from_fn(|axis| f64::from(axis == dof % dim));
                rigid_motions(point::sub(self.mesh.point(nodes[dof / dim]), tip), direction)[rotation]
            });
            let forces = freed.dot(&motion);
            let (energy, forces) = (forces.dot(&motion), forces.insert_axis(Axis(1)));
            freed -= &(forces.dot(&forces.t()) / energy);
        }
        term.add(size, |i, j| freed[(i, j)] + TURNING * springs[(i, j)]);
    }
}
