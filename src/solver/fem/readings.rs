//! One piece's part of the probes and of the error against a known solution.

use serde::{Deserialize, Serialize};

use super::solution::{Quantity, Solution};
use super::spots::Spot;
use crate::mesh::quadrature::{self, Station};
use crate::mesh::{CellMap, Point};
use crate::model::{Extent, Probe, ProbeKind, Reduction};
use crate::protocol::{Role, Surface};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub point: usize,
    pub miss: f64,
    pub value: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extreme {
    pub value: f64,
    pub at: Point,
}

impl Extreme {
    /// NaN beats all, so that it shows. Of equal values the first in space wins, wherever the cuts are.
    fn better(self, other: Self, how: Reduction) -> Self {
        let ahead = if how == Reduction::Max { other.value > self.value } else { other.value < self.value };
        if ahead || other.value.is_nan() || (other.value == self.value && other.at < self.at) { other } else { self }
    }
}

/// What is known of one probe so far. Readings of several pieces add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub samples: Vec<Sample>,
    pub integral: f64,
    pub measure: f64,
    pub extreme: Option<Extreme>,
}

impl Reading {
    pub fn merge(&mut self, other: Self, probe: &Probe) {
        self.samples.extend(other.samples);
        self.integral += other.integral;
        self.measure += other.measure;
        if let (Some(extreme), ProbeKind::Reduce { how, .. }) = (other.extreme, &probe.kind) {
            self.consider(extreme, *how);
        }
    }

    /// The value at each point: the mean over the cells that hold it, or else over the nearest. NaN if there are none.
    pub fn sampled(&self, points: usize) -> Vec<f64> {
        let mut misses = vec![f64::INFINITY; points];
        self.samples.iter().for_each(|sample| misses[sample.point] = misses[sample.point].min(sample.miss));
        let mut sums = vec![(0.0, 0.0); points];
        for sample in self.samples.iter().filter(|sample| sample.miss <= 1.000_001 * misses[sample.point]) {
            let (sum, count) = sums[sample.point];
            sums[sample.point] = (sum + sample.value, count + 1.0);
        }
        sums.into_iter().map(|(sum, count)| sum / count).collect()
    }

    fn consider(&mut self, candidate: Extreme, how: Reduction) {
        self.extreme = Some(self.extreme.map_or(candidate, |best| best.better(candidate, how)));
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ErrorNorms {
    pub squared_error: f64,
    pub squared_exact: f64,
    pub largest: f64,
}

impl ErrorNorms {
    pub fn merged(self, other: Self) -> Self {
        Self {
            squared_error: self.squared_error + other.squared_error,
            squared_exact: self.squared_exact + other.squared_exact,
            largest: crate::linalg::max_abs(&[self.largest, other.largest]),
        }
    }
}

impl Solution<'_> {
    /// The readings of the probes that reach this piece, by their index.
    pub fn readings(&self, spots: &[Spot]) -> Vec<(usize, Reading)> {
        let probes = &self.problem.model.probes;
        let sample = |spot: &Spot| {
            let map = self.piece().mesh.cell_map(spot.cell);
            let at = Station::new(map.shape, spot.xi, 0.0);
            let value = self.evaluate(Quantity::new(&probes[spot.probe].of), spot.cell, &map, &at);
            (
                spot.probe,
                Reading { samples: vec![Sample { point: spot.point, miss: spot.miss, value }], ..Reading::default() },
            )
        };
        let reduce = |(index, probe): (usize, &Probe)| match probe.kind {
            ProbeKind::Reduce { how, over } if probe.reaches(self.piece().subdomain()) => {
                Some((index, self.reduce(probe, how, over)))
            }
            _ => None,
        };
        spots.iter().map(sample).chain(probes.iter().enumerate().filter_map(reduce)).collect()
    }

    /// Integrals use quadrature points, and extremes the nodes.
    fn reduce(&self, probe: &Probe, how: Reduction, over: Extent) -> Reading {
        let (problem, quantity, mut reading) = (&self.problem, Quantity::new(&probe.of), Reading::default());
        let (element, is_integral) = (problem.piece.element, matches!(how, Reduction::Integral | Reduction::Mean));
        let mut read = |cell: usize, map: &CellMap, at: &Station, weight: f64| {
            let value = self.evaluate(quantity, cell, map, at);
            reading.integral += weight * value;
            reading.measure += weight;
            if !is_integral {
                reading.consider(Extreme { value, at: map.position(at) }, how);
            }
        };
        if over == Extent::Cells {
            for cell in 0..problem.piece.mesh.cell_count() {
                let map = problem.piece.mesh.cell_map(cell);
                let stations = match is_integral {
                    true => quadrature::rule(map.shape, problem.full_degree(&map)),
                    false => &quadrature::nodes(map.shape)[..map.shape.node_count(element)],
                };
                stations.iter().for_each(|at| read(cell, &map, at, at.weight * map.frame(at).measure));
            }
        }
        for surface in problem.piece.surfaces.iter().filter(|surface| self.is_read_on(surface, probe, over)) {
            let (map, facet) = problem.maps(surface);
            let points: Vec<(Point, f64)> = match is_integral {
                true => surface
                    .region
                    .quadrature(&facet, problem.full_degree(&map))
                    .iter()
                    .map(|at| (at.xi, at.weight))
                    .collect(),
                false => surface.region.nodes(&facet, element).into_iter().map(|xi| (xi, 0.0)).collect(),
            };
            for (xi, weight) in points {
                let at = Station::new(map.shape, map.shape.side_to_cell(surface.side.into(), xi), 0.0);
                read(surface.cell as usize, &map, &at, weight);
            }
        }
        reading
    }

    /// An interface is read on one side only: the first that the probe reaches.
    fn is_read_on(&self, surface: &Surface, probe: &Probe, over: Extent) -> bool {
        match over {
            Extent::Cells => false,
            Extent::Boundary(boundary) => matches!(surface.role, Role::Boundary(own) if own == boundary),
            Extent::Interface(a, b) => {
                let (side, across) = if probe.reaches(a) { (a, b) } else { (b, a) };
                self.piece().subdomain() == side && surface.role.neighbour() == Some(across)
            }
        }
    }

    pub fn error_norms(&self) -> Option<ErrorNorms> {
        let (problem, exact) = (&self.problem, &self.problem.subdomain.exact.as_ref()?.value);
        let (mesh, mut norms) = (&problem.piece.mesh, ErrorNorms::default());
        let mut errors = vec![None; mesh.points.len()];
        for cell in 0..mesh.cell_count() {
            let map = mesh.cell_map(cell);
            for at in quadrature::rule(map.shape, 2 * problem.piece.element as usize + 2) {
                let (exact, weight) = (exact.at(map.position(at)), at.weight * map.frame(at).measure);
                norms.squared_error += weight * (self.value(cell, at) - exact).powi(2);
                norms.squared_exact += weight * exact * exact;
            }
            for &node in problem.cell_nodes(cell) {
                errors[node as usize].get_or_insert_with(|| self.values[node as usize] - exact.at(mesh.point(node)));
            }
        }
        norms.largest = crate::linalg::max_abs(&errors.into_iter().flatten().collect::<Vec<_>>());
        Some(norms)
    }
}
