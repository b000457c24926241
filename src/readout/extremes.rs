//! The least or the greatest value of a quantity on a piece.

use arrayvec::ArrayVec;

use super::peaks::Peaks;
use super::readings::{Extreme, Reading};
use super::{Fields, Quantity, range};
use crate::expr::{Values, Variable};
use crate::linalg::max_abs;
use crate::mesh::contact::Region;
use crate::mesh::quadrature::{self, QuadraturePoint};
use crate::mesh::{MAX_NODES, Order, Point};
use crate::model::Reduction;
use crate::protocol::Surface;
use crate::space::interpolate;

fn sign(how: Reduction) -> f64 {
    if how == Reduction::Max { 1.0 } else { -1.0 }
}

impl Fields<'_> {
    /// The least and the greatest value of the scalar field.
    pub fn range(&self) -> Option<[f64; 2]> {
        let values = &self.heat.as_ref().filter(|_| !self.layout.piece.is_opaque())?.0.values;
        let [least, greatest] = range(self.layout, values);
        let between = |how, known| self.between_nodes(how, known, |_, u| u).map_or(known, |extreme| extreme.value);
        Some([between(Reduction::Min, least), between(Reduction::Max, greatest)])
    }

    /// Whether a cell is free of jumps in the Dirichlet values, which a polynomial overshoots. Such a cell has nodes
    /// that are held at one value, and another that is held at a different one.
    fn has_smooth_constraints(&self, cell: usize) -> bool {
        let Some((heat, _)) = &self.heat else { return true };
        let held = self.layout.cell_nodes(cell).iter().filter(|&&node| heat.is_constrained(node as usize));
        let mut held: ArrayVec<f64, MAX_NODES> = held.map(|&node| heat.values[node as usize]).collect();
        held.sort_by(f64::total_cmp);
        let is_flat = |pair: Option<&[f64; 2]>| pair.is_some_and(|[a, b]| a == b);
        held.first() == held.last() || !(is_flat(held.first_chunk()) || is_flat(held.last_chunk()))
    }

    /// The extreme of a function of the position and the scalar field, if it exceeds that at the nodes, which is `known`.
    fn between_nodes(&self, how: Reduction, known: f64, function: impl Fn(Point, f64) -> f64) -> Option<Extreme> {
        let (layout, values, bounds) = (self.layout, &self.heat.as_ref()?.0.values, self.bounds());
        // A field that does not diffuse has its values at the nodes alone.
        (layout.element > Order::First && layout.subdomain.ties(layout.field)).then_some(())?;
        let (mesh, mut peaks, mut nodal) =
            (&layout.mesh, Peaks::new(sign(how), layout.element, known), [0.0; MAX_NODES]);
        for (cell, &shape) in mesh.shapes.iter().enumerate() {
            let nodes = mesh.cell_nodes(cell, Order::Second);
            for (index, (value, &node)) in nodal.iter_mut().zip(nodes).enumerate() {
                let u = match layout.element {
                    Order::Third => self.value(cell, &quadrature::nodes(shape, Order::Second)[index]),
                    _ => values[node as usize],
                };
                *value = function(mesh.point(node), bounds.nearest(u));
            }
            peaks.offer(cell, shape, &nodal[..nodes.len()], || self.has_smooth_constraints(cell));
        }
        let at = |cell: usize, xi: Point| {
            let u = interpolate(values, layout.cell_nodes(cell), &mesh.shapes[cell].basis(layout.element, xi).values);
            function(mesh.cell_map(cell).position_at(xi), bounds.nearest(u))
        };
        let (cell, xi, value) = peaks.find(known, at)?;
        Some(Extreme { value, at: mesh.cell_map(cell).position_at(xi) })
    }

    /// The extreme of an expression of the position, the time and the scalar field. This is far quicker than `extreme`.
    pub(super) fn plain_extreme(&self, quantity: Quantity, how: Reduction) -> Option<Reading> {
        let (layout, heat, mut reading) = (self.layout, self.heat.as_ref()?.0, Reading::default());
        let (values, is_field) =
            (Values::default().when(self.time_level.time, self.time_level.inside), quantity.expr.is_unknown());
        let at = |[x, y, z]: Point, u: f64| match is_field {
            true => u,
            false => quantity
                .expr
                .eval(&values.with(Variable::X, x).with(Variable::Y, y).with(Variable::Z, z).with(Variable::U, u)),
        };
        let (bounds, is_node) = (
            self.bounds(),
            (!layout.mesh.is_filled_by(layout.element)).then(|| layout.mesh.node_flags(layout.element)),
        );
        // A straight line has its extremes where the field has them.
        let is_straight = quantity.is_affine() && max_abs(&heat.values).is_finite();
        let [low, high] = if is_straight { range(layout, &heat.values) } else { [f64::INFINITY; 2] };
        let inside = |u: f64| low < u && u < high;
        for (node, (&x, &u)) in layout.mesh.points.iter().zip(&heat.values).enumerate().filter(|it| !inside(*it.1.1)) {
            if is_node.as_ref().is_none_or(|is_node| is_node[node]) {
                reading.consider(Extreme { value: at(x, bounds.nearest(u)), at: x }, how);
            }
        }
        reading.extreme = self.between_nodes(how, reading.extreme?.value, at).or(reading.extreme);
        Some(reading)
    }

    /// The extreme of any quantity over the cells, or over these surfaces.
    pub(super) fn extreme(&self, quantity: Quantity, how: Reduction, surfaces: Option<&[&Surface]>) -> Reading {
        let (layout, mesh, mut reading) = (self.layout, &self.layout.mesh, Reading::default());
        // Other fields may be of a higher order than the probe's own.
        let order = if quantity.expr.has_inputs() { layout.piece.order } else { layout.element };
        let (lattice, mut peaks) = (order.min(Order::Second), Peaks::new(sign(how), order, f64::NAN));
        let place = |index: usize| surfaces.map_or((index, None), |all| (all[index].cell as usize, Some(all[index])));
        let read = |index: usize, xi: Point| {
            let ((cell, on), shape) = (place(index), mesh.shapes[place(index).0]);
            let (map, at) = (
                mesh.cell_map(cell),
                QuadraturePoint::new(shape, on.map_or(xi, |it| shape.side_to_cell(it.side.into(), xi)), 0.0),
            );
            Extreme { value: self.evaluate(quantity, cell, &map, &at, on), at: map.position(&at) }
        };
        let mut values = Vec::new();
        for index in 0..surfaces.map_or(mesh.cell_count(), <[_]>::len) {
            let (cell, on) = place(index);
            let (map, mut shape) = (mesh.cell_map(cell), mesh.shapes[cell]);
            let mut note = |extreme: Extreme| {
                values.push(extreme.value);
                reading.consider(extreme, how);
            };
            if let Some(surface) = on {
                let facet = layout.maps(surface).1;
                surface.region.nodes(&facet, lattice).into_iter().for_each(|xi| note(read(index, xi)));
                shape = facet.shape;
            } else {
                let at_node =
                    |at| Extreme { value: self.evaluate(quantity, cell, &map, at, None), at: map.position(at) };
                quadrature::nodes(shape, lattice).iter().map(at_node).for_each(note);
            }
            if lattice == Order::Second
                && on.is_none_or(|it| matches!(it.region, Region::Whole))
                && layout.subdomain.ties(layout.field)
            {
                peaks.offer(index, shape, &values, || self.has_smooth_constraints(cell));
            }
            values.clear();
        }
        let found = reading.extreme.and_then(|known| peaks.find(known.value, |index, xi| read(index, xi).value));
        found.into_iter().for_each(|(index, xi, _)| reading.consider(read(index, xi), how));
        reading
    }
}
