//! A batch of cells of one form, side by side, one in each SIMD lane.

use arrayvec::ArrayVec;

use super::quadrature::{self, QuadraturePoint};
use super::{Coordinates, Form, MAX_NODES, Mesh, Order};
use crate::linalg::{LANES, Lanes, vectorised};

pub type Points = [Lanes; 3];

/// The Jacobian determinants and inverse Jacobians of the cells' maps at one point. In 2D, whatever belongs to the
/// third axis is zero.
#[derive(Clone, Copy, Default)]
pub struct Frames {
    pub measure: Lanes,
    duals: [Points; 3],
}

/// Up to `LANES` cells of one form. Lanes beyond the last cell repeat it.
pub struct CellBatch {
    pub form: Form,
    pub dim: usize,
    pub cells: ArrayVec<u32, LANES>,
    /// For each local node, its number in the mesh, by lane.
    pub nodes: [[u32; LANES]; MAX_NODES],
    /// The first corner, and the map's other points relative to it.
    points: [Points; MAX_NODES],
    affine: Frames,
}

impl Mesh {
    /// Visits these cells in batches. Cells of one form keep their order.
    pub fn try_in_batches<E>(
        &self,
        cells: impl Iterator<Item = usize>,
        mut visit: impl FnMut(&CellBatch) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut batch = CellBatch {
            form: self.form(0),
            dim: self.dim,
            cells: ArrayVec::new(),
            nodes: [[0; LANES]; MAX_NODES],
            points: [Points::default(); MAX_NODES],
            affine: Frames::default(),
        };
        let mut send = |form: Form, cells: &mut ArrayVec<u32, LANES>| {
            (batch.form, batch.cells) = (form, cells.take());
            batch.gather(self);
            visit(&batch)
        };
        let mut waiting: Vec<(Form, ArrayVec<u32, LANES>)> = Vec::new();
        let mut last = 0;
        for cell in cells {
            let form = self.form(cell);
            if waiting.get(last).is_none_or(|queue| queue.0 != form) {
                last = waiting.iter().position(|queue| queue.0 == form).unwrap_or(waiting.len());
                waiting.resize(waiting.len().max(last + 1), (form, ArrayVec::new()));
            }
            let queue = &mut waiting[last].1;
            queue.push(cell as u32);
            if queue.is_full() {
                send(form, queue)?;
            }
        }
        waiting.iter_mut().filter(|queue| !queue.1.is_empty()).try_for_each(|(form, cells)| send(*form, cells))
    }

    pub fn in_batches(&self, cells: impl Iterator<Item = usize>, mut visit: impl FnMut(&CellBatch)) {
        let Ok(()) = self.try_in_batches::<std::convert::Infallible>(cells, |batch| {
            visit(batch);
            Ok(())
        });
    }

    pub fn measure(&self, space: Coordinates) -> f64 {
        let mut measure = 0.0;
        self.in_batches(0..self.cell_count(), |batch| {
            let Form { shape, order, is_affine } = batch.form;
            let mut frames = Frames::default();
            for at in quadrature::rule(shape, if is_affine { 1 } else { 3 * order as usize }) {
                measure += batch.total(batch.weights(space, at, batch.frames(at, &mut frames)));
            }
        });
        measure
    }
}

impl CellBatch {
    fn gather(&mut self, mesh: &Mesh) {
        let Form { shape, order, is_affine } = self.form;
        let (count, mapped) = (shape.node_count(mesh.order), shape.node_count(order));
        for lane in 0..LANES {
            let nodes = &mesh.cell(self.cells[lane.min(self.cells.len() - 1)] as usize)[..count];
            self.nodes.iter_mut().zip(nodes).for_each(|(lanes, &node)| lanes[lane] = node);
        }
        for (nodes, [x, y, z]) in self.nodes.iter().zip(&mut self.points[..mapped]) {
            for (lane, &node) in nodes.iter().enumerate() {
                [x.0[lane], y.0[lane], z.0[lane]] = mesh.point(node);
            }
        }
        for lane in (0..LANES).filter(|_| (mesh.order, order) == (Order::Third, Order::Second)) {
            let nodes = mesh.cell_nodes(self.cells[lane.min(self.cells.len() - 1)] as usize, order);
            for (&node, [x, y, z]) in nodes.iter().zip(&mut self.points) {
                [x.0[lane], y.0[lane], z.0[lane]] = mesh.point(node);
            }
        }
        vectorised(
            #[inline(always)]
            || {
                let (origin, others) = self.points[..mapped].split_first_mut().expect("a cell has corners");
                for point in others {
                    for axis in 0..self.dim {
                        point[axis] = point[axis] - origin[axis];
                    }
                }
                if is_affine {
                    let gradients = &quadrature::nodes(shape, Order::First)[0].basis(Order::First).gradients;
                    self.affine.set(self.dim, &self.points[..mapped], gradients);
                }
            },
        );
    }

    #[inline(always)]
    fn map_points(&self) -> &[Points] {
        &self.points[..self.form.shape.node_count(self.form.order)]
    }

    /// The sum of `values` over the lanes that have a cell of their own.
    #[inline(always)]
    pub fn total(&self, values: Lanes) -> f64 {
        values.0[..self.cells.len()].iter().sum()
    }

    /// A field's values at one of the cells' nodes.
    #[inline(always)]
    pub fn read(&self, node: usize, field: impl Fn(usize) -> f64) -> Lanes {
        Lanes::from_fn(|lane| field(self.nodes[node][lane] as usize))
    }

    /// Adds to a field at one of the cells' nodes.
    #[inline(always)]
    pub fn spread(&self, node: usize, values: &Lanes, field: &mut [f64]) {
        for (&node, value) in self.nodes[node][..self.cells.len()].iter().zip(&values.0) {
            field[node as usize] += value;
        }
    }

    #[inline(always)]
    pub fn position(&self, at: &QuadraturePoint) -> Points {
        let mut position = self.points[0];
        for (axis, coordinate) in position[..self.dim].iter_mut().enumerate() {
            let mut offset = Lanes::ZERO;
            for (point, &value) in self.map_points()[1..].iter().zip(&at.basis(self.form.order).values[1..]) {
                offset += point[axis] * value;
            }
            *coordinate += offset;
        }
        position
    }

    /// The frames at a quadrature point. For cells that are not affine, they are computed in `room`.
    #[inline(always)]
    pub fn frames<'a>(&'a self, at: &QuadraturePoint, room: &'a mut Frames) -> &'a Frames {
        if self.form.is_affine {
            return &self.affine;
        }
        room.set(self.dim, self.map_points(), &at.basis(self.form.order).gradients);
        room
    }

    /// The volumes that a quadrature point stands for.
    #[inline(always)]
    pub fn weights(&self, space: Coordinates, at: &QuadraturePoint, frames: &Frames) -> Lanes {
        let weights = frames.measure * at.weight;
        if !space.is_axisymmetric {
            return weights;
        }
        let radius = self.position(at)[0];
        weights * Lanes::from_fn(|lane| space.circumference([radius.0[lane], 0.0, 0.0]))
    }
}

impl Frames {
    #[inline(always)]
    fn set(&mut self, dim: usize, points: &[Points], gradients: &[super::Point]) {
        let mut tangents = [Points::default(); 3];
        for (point, gradient) in points[1..].iter().zip(&gradients[1..]) {
            for (tangent, &slope) in tangents.iter_mut().zip(gradient).filter(|(_, slope)| **slope != 0.0) {
                for axis in 0..dim {
                    tangent[axis] += point[axis] * slope;
                }
            }
        }
        let [a, b, c] = &tangents;
        if dim == 2 {
            self.measure = a[0] * b[1] - a[1] * b[0];
            let inverse = Lanes::from(1.0) / self.measure;
            [self.duals[0][0], self.duals[0][1]] = [b[1] * inverse, -b[0] * inverse];
            [self.duals[1][0], self.duals[1][1]] = [-a[1] * inverse, a[0] * inverse];
            return;
        }
        for (dual, (p, q)) in self.duals.iter_mut().zip([(b, c), (c, a), (a, b)]) {
            *dual = [p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]];
        }
        self.measure = Lanes::dot(&self.duals[2], c, 3);
        let inverse = Lanes::from(1.0) / self.measure;
        for entry in self.duals.as_flattened_mut() {
            *entry = *entry * inverse;
        }
    }

    /// A gradient in model coordinates, from that in reference coordinates.
    #[inline(always)]
    pub fn gradient(&self, dim: usize, reference: &Points) -> Points {
        let mut gradient = Points::default();
        for (axis, entry) in gradient[..dim].iter_mut().enumerate() {
            let planar = self.duals[0][axis] * reference[0] + self.duals[1][axis] * reference[1];
            *entry = if dim == 2 { planar } else { planar + self.duals[2][axis] * reference[2] };
        }
        gradient
    }

    /// The transpose of `gradient`: a flux in reference coordinates.
    #[inline(always)]
    pub fn pulled_back(&self, dim: usize, flux: &Points) -> Points {
        let mut reference = Points::default();
        for (entry, dual) in reference[..dim].iter_mut().zip(&self.duals) {
            *entry = Lanes::dot(dual, flux, dim);
        }
        reference
    }

    /// Gradients in model coordinates, from those in reference coordinates.
    #[inline(always)]
    pub fn gradients(&self, dim: usize, reference: &[super::Point], gradients: &mut [Points]) {
        for (gradient, slopes) in gradients.iter_mut().zip(reference) {
            for (axis, entry) in gradient[..dim].iter_mut().enumerate() {
                let planar = self.duals[0][axis] * slopes[0] + self.duals[1][axis] * slopes[1];
                *entry = if dim == 2 { planar } else { planar + self.duals[2][axis] * slopes[2] };
            }
        }
    }
}
