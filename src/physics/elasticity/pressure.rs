//! `contact_pressure`, as expressions read it.
//!
//! The pressure at a single point has the penalty times the error of the gap there, which cancels over a facet. Laws and
//! integrals read it as it is. Values at points and extremes are smoothed over each facet.

use std::sync::Arc;

use arrayvec::ArrayVec;
use itertools::{Itertools, izip};
use ndarray::{Array1, Array2};
use ndarray_linalg::Solve;
use rustc_hash::FxHashMap;

use super::contact::at_nodes;
use super::nitsche::TiedPoint;
use super::{ContactPoint, ElasticityForm, is_contact};
use crate::linalg::dot;
use crate::mesh::contact::FacetPoint;
use crate::mesh::{MAX_FACET_NODES, Order, Point, Shape, point};
use crate::physics::inputs::{Locus, Surroundings};
use crate::physics::{Evaluator, State, Trace};
use crate::protocol::{Field, Surface};
use crate::space::interpolate;

/// The strain of an everyday press fit. It gives the pressure that laws read before the displacement is known.
const TYPICAL_STRAIN: f64 = 1e-4;

/// A contact on less than this share of a facet is given its mean pressure.
const SMALL_SHARE: f64 = 0.3;

pub fn typical_pressure(evaluator: Evaluator, x: Point) -> f64 {
    let Some(elasticity) = &evaluator.subdomain.elasticity else { return 0.0 };
    let u = evaluator.model.fields[Field::U.index()].typical;
    TYPICAL_STRAIN
        * Evaluator { surroundings: None, ..evaluator }.at(x, u).unchecked(&elasticity.young.value).value.abs()
}

/// The smoothed pressure on a facet.
enum Smoothed {
    /// On a facet that is closed, the projection on the polynomials of one degree less than the element. It has their
    /// order, unless they are constants, and its values at their nodes.
    Projection(Option<Order>, Vec<f64>),
    /// Elsewhere, a mean over the quadrature points within this radius, each with its place, its weight and its pressure.
    Mean(f64, Vec<(Point, f64, f64)>),
}

impl Smoothed {
    fn at(&self, shape: Shape, xi: Point, x: Point) -> f64 {
        match self {
            Self::Projection(order, values) => dot(values, &shares(shape, *order, xi)).max(0.0),
            Self::Mean(radius, points) => {
                let nearest = points.iter().map(|it| point::distance(it.0, x)).fold(f64::INFINITY, f64::min);
                let share = |&(at, weight, _): &(Point, f64, f64)| {
                    weight * (nearest + radius - point::distance(at, x)).max(0.0).powi(2)
                };
                points.iter().map(|it| share(it) * it.2).sum::<f64>()
                    / points.iter().map(share).sum::<f64>().max(f64::MIN_POSITIVE)
            }
        }
    }
}

fn shares(shape: Shape, order: Option<Order>, xi: Point) -> Vec<f64> {
    order.map_or(vec![1.0], |order| shape.basis(order, xi).values[..shape.node_count(order)].to_vec())
}

impl ElasticityForm<'_> {
    /// `points` are those of the displacement in `state`.
    pub fn deformation(&self, state: &State, points: &[ContactPoint]) -> Deformation {
        let facet_of =
            |point: &ContactPoint| (self.layout.surfaces[point.surface].cell, self.layout.surfaces[point.surface].side);
        let facets = points.chunk_by(|a, b| facet_of(a) == facet_of(b));
        Deformation {
            displacement: state.values.to_vec(),
            temperature: state.drive.temperature.to_vec(),
            penalties: self.penalties.clone(),
            partners: self.layout.partners.clone(),
            smoothed: facets.map(|points| (facet_of(&points[0]), self.smoothed(points))).collect(),
        }
    }

    fn smoothed(&self, points: &[ContactPoint]) -> Smoothed {
        let mean = || {
            let size = self.layout.maps(&self.layout.surfaces[points[0].surface]).1.bounds().diagonal();
            let radius = size / (3 * self.layout.element as usize) as f64;
            Smoothed::Mean(radius, points.iter().map(|it| (it.at, it.weight, it.pressure.max(0.0))).collect())
        };
        points.iter().all(|it| it.pressure > 0.0).then(|| self.projection(points)).flatten().unwrap_or_else(mean)
    }

    fn projection(&self, points: &[ContactPoint]) -> Option<Smoothed> {
        let (layout, facet) = (&self.layout, self.layout.maps(&self.layout.surfaces[points[0].surface]).1);
        let whole = facet.measure() * layout.space.circumference(facet.middle());
        let order =
            layout.element.previous().filter(|_| points.iter().map(|it| it.weight).sum::<f64>() > SMALL_SHARE * whole);
        let count = order.map_or(1, |order| facet.shape.node_count(order));
        let (mut products, mut moments) = (Array2::zeros((count, count)), Array1::zeros(count));
        for point in points {
            let shares = shares(facet.shape, order, point.xi);
            products.indexed_iter_mut().for_each(|((i, j), sum)| *sum += point.weight * shares[i] * shares[j]);
            izip!(&mut moments, shares).for_each(|(sum, share)| *sum += point.weight * share * point.pressure);
        }
        Some(Smoothed::Projection(order, products.solve(&moments).ok()?.into_iter().collect_vec()))
    }
}

/// A solved displacement of a piece, with all that the pressure on its contacts follows from.
pub struct Deformation {
    displacement: Vec<f64>,
    temperature: Vec<f64>,
    penalties: Vec<f64>,
    partners: Arc<[ArrayVec<u32, MAX_FACET_NODES>]>,
    /// By cell and side.
    smoothed: FxHashMap<(u32, u8), Smoothed>,
}

impl Deformation {
    /// The pressure at a point of a surface of any field. NaN unless this side assembles a contact there.
    pub(in crate::physics) fn pressure(
        &self,
        evaluator: Evaluator,
        around: &Surroundings,
        on: &Surface,
        x: Point,
    ) -> f64 {
        let (layout, cell) = (around.layout, on.cell as usize);
        let (conditions, Some(across)) = (&layout.piece.conditions[&Field::DISPLACEMENT], on.coupling()) else {
            return f64::NAN;
        };
        let first = conditions.surfaces.partition_point(|it| (it.cell, it.side) < (on.cell, on.side));
        let mut on_facet =
            (first..).zip(&conditions.surfaces[first..]).take_while(|(_, it)| (it.cell, it.side) == (on.cell, on.side));
        let faces = |surface: &Surface| surface.coupling().is_some_and(|it| it.map.corners() == across.map.corners());
        let Some((index, surface)) = on_facet.find(|it| is_contact(layout.model, it.1) && faces(it.1)) else {
            return f64::NAN;
        };

        let ((map, facet), element) = (layout.maps(surface), conditions.element.order());
        let xi = facet.locate(x);
        if let Locus::Face(_) = around.locus {
            return self.smoothed.get(&(on.cell, on.side)).map_or(0.0, |it| it.at(facet.shape, xi, x));
        }
        let at = FacetPoint { xi, at: facet.position_at(xi), normal: facet.frame_at(xi).normal(), weight: 0.0 };
        let (trace, own) = (Trace::new(&map, element, surface, &at), layout.mesh.cell_nodes(cell, element));
        let u = if self.temperature.is_empty() { 0.0 } else { interpolate(&self.temperature, own, &trace.jumps) };
        let surroundings = Some(Surroundings { locus: Locus::Cell(cell, None), tangent: None, ..*around });
        let point = Evaluator { surroundings, ..evaluator.of(Field::U) }.beside(x, map.middle(), u);
        let nodes = [own, &self.partners[index]].concat();
        let tied = TiedPoint::new(layout, (surface, self.penalties[index], nodes.len()), (&at, &trace), &point);
        let values = at_nodes(&self.displacement, &nodes, layout.space.dim);
        tied.map_or(f64::NAN, |tied| tied.pressed(&values)[1].max(0.0))
    }
}
