//! The other fields and the probes at one quadrature point of each cell of a batch. The commonest inputs are read in all
//! lanes at once, and the rest by a `PointReader` for each lane.

use super::batch::PointBatch;
use super::inputs::{Locus, PointReader};
use crate::expr::{Expr, Field, Input, InputReader};
use crate::linalg::{LANES, Lanes, vectorised};
use crate::mesh::{Frames, Points};
use crate::model::Diffusion;

/// The values of an input, and their rates along the state's tangent.
type Moving = [Lanes; 2];

impl PointBatch<'_> {
    #[inline(never)]
    pub(super) fn inputs(&self, expr: &Expr) -> Vec<(Input, [[f64; LANES]; 2])> {
        let read = |&input: &Input| {
            let at_once = vectorised(
                #[inline(always)]
                || self.at_once(input),
            );
            (input, at_once.unwrap_or_else(|| self.lane_by_lane(input)).map(|lanes| lanes.0))
        };
        expr.inputs().iter().map(read).collect()
    }

    fn lane_by_lane(&self, input: Input) -> Moving {
        let (positions, cells) = (self.position(), &self.batch.cells);
        let read = |lane: usize| {
            let locus = Locus::Cell(cells[lane.min(cells.len() - 1)] as usize, Some(self.at));
            PointReader::new(self.layout.evaluator_at(self.state, locus), positions.map(|it| it.0[lane])).read(input)
        };
        let all: [_; LANES] = std::array::from_fn(read);
        [Lanes(all.map(|it| it.0)), Lanes(all.map(|it| it.1))]
    }

    #[inline(always)]
    fn at_once(&self, input: Input) -> Option<Moving> {
        match input {
            Input::Probe(probe) => {
                let rate = self.state.tangent.and_then(|it| it.direction.probes.get(probe).copied());
                Some([*self.state.inputs?.probes.get(probe)?, rate.unwrap_or(0.0)].map(Lanes::from))
            }
            Input::Value(field) => self.value(field),
            Input::Gradient(field, axis) => Some(self.gradient(field)?.map(|it| it[usize::from(axis)])),
            Input::Dissipation(field) => {
                let Diffusion::Scalar(k) = &self.layout.subdomain.equations.get(&field)?.diffusion.value else {
                    return None;
                };
                let ([slope, rate], dim) = (self.gradient(field)?, self.batch.dim);
                let ([k, change], square) = (self.along(k, self.value(field)?), Lanes::dot(&slope, &slope, dim));
                Some([k * square, change * square + k * Lanes::dot(&slope, &rate, dim) * 2.0])
            }
            _ => None,
        }
    }

    /// A field's nodal values, and their rates if it moves.
    #[inline(always)]
    fn nodal(&self, field: Field) -> Option<[Option<&[f64]>; 2]> {
        Some([Some(self.state.inputs?.own(field)?), self.state.tangent.and_then(|it| it.direction.own(field))])
    }

    #[inline(always)]
    fn value(&self, field: Field) -> Option<Moving> {
        let (order, [values, rates]) = (self.layout.piece.order, self.nodal(field)?);
        let weights = &self.at.basis(order).values[..self.batch.form.shape.node_count(order)];
        let (mut sums, mut low, mut high) = ([Lanes::ZERO; 2], Lanes::from(f64::MAX), Lanes::from(f64::MIN));
        for (node, &weight) in weights.iter().enumerate() {
            let nodal = self.batch.read(node, |node| values.map_or(0.0, |it| it[node]));
            sums[0] += nodal * weight;
            low = Lanes::from_fn(|lane| low.0[lane].min(nodal.0[lane]));
            high = Lanes::from_fn(|lane| high.0[lane].max(nodal.0[lane]));
            if let Some(rates) = rates {
                sums[1] += self.batch.read(node, |node| rates[node]) * weight;
            }
        }
        if self.layout.subdomain.ties(field) {
            return Some(sums);
        }
        // A field without diffusion is kept within its nodal values. Only a `PointReader` follows it beyond round-off.
        let kept = Lanes::from_fn(|lane| sums[0].0[lane].max(low.0[lane]).min(high.0[lane]));
        ((kept - sums[0]).abs() - kept.abs() * 1e-13).all(|excess| excess <= 0.0).then_some([kept, sums[1]])
    }

    #[inline(always)]
    fn gradient(&self, field: Field) -> Option<[Points; 2]> {
        let (order, batch, mut room) = (self.layout.piece.order, self.batch, Frames::default());
        let (frames, mut gradients) = (batch.frames(self.at, &mut room), [Points::default(); 2]);
        for (gradient, nodal) in gradients.iter_mut().zip(self.nodal(field)?) {
            let Some(nodal) = nodal else { continue };
            let (level, mut reference) = (batch.read(0, |node| nodal[node]), Points::default());
            for node in 1..batch.form.shape.node_count(order) {
                let (rise, slopes) =
                    (batch.read(node, |node| nodal[node]) - level, self.at.basis(order).gradients[node]);
                for axis in 0..3 {
                    reference[axis] += rise * slopes[axis];
                }
            }
            *gradient = frames.gradient(batch.dim, &reference);
        }
        Some(gradients)
    }
}
