//! The numbers that are exchanged with an outside solver. The components of a vector at one point stand together.

use itertools::{Itertools, izip};

use crate::linalg::{axpy, max_abs};
use crate::mesh::{Bounds, Coordinates, Point, point};
use crate::physics::elasticity::rigid_motions;

/// Values at a solver's ports, and the fluxes that enter there.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    pub values: Vec<f64>,
    pub fluxes: Vec<f64>,
}

impl Pair {
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let sum = |own: &[f64], other: &[f64]| own.iter().zip(other).map(|(a, b)| a + factor * b).collect();
        Self { values: sum(&self.values, &other.values), fluxes: sum(&self.fluxes, &other.fluxes) }
    }

    pub fn component(&self, index: usize, components: usize) -> Self {
        let [values, fluxes] = [&self.values, &self.fluxes].map(|list| component(list, index, components));
        Self { values, fluxes }
    }

    pub fn of_components(components: Vec<Self>) -> Self {
        let (values, fluxes): (Vec<_>, Vec<_>) = components.into_iter().map(|it| (it.values, it.fluxes)).unzip();
        Self { values: interleaved(&values), fluxes: interleaved(&fluxes) }
    }
}

pub fn component(list: &[f64], index: usize, components: usize) -> Vec<f64> {
    list.iter().skip(index).step_by(components).copied().collect()
}

pub fn interleaved(components: &[Vec<f64>]) -> Vec<f64> {
    (0..components[0].len()).flat_map(|point| components.iter().map(move |list| list[point])).collect()
}

/// The largest difference between two lists.
pub fn distance(one: &[f64], other: &[f64]) -> f64 {
    max_abs(&izip!(one, other).map(|(a, b)| a - b).collect_vec())
}

/// Where a solver meets the model. Each component at each of its points there is a port.
#[derive(Clone, Default)]
pub struct Ports {
    /// The degree of freedom of each port, which is `node * components + component`.
    pub dofs: Vec<usize>,
    pub positions: Vec<Point>,
    pub areas: Vec<f64>,
}

impl Ports {
    /// The ports of a field with so many components, from those of a scalar.
    pub fn with_components(&self, components: usize) -> Self {
        let points = || (0..self.dofs.len()).cartesian_product(0..components);
        Self {
            dofs: points().map(|(point, component)| self.dofs[point] * components + component).collect(),
            positions: points().map(|(point, _)| self.positions[point]).collect(),
            areas: points().map(|(point, _)| self.areas[point]).collect(),
        }
    }

    /// About the distance between the points of a vector field.
    pub fn spacing(&self, Coordinates { dim, .. }: Coordinates) -> f64 {
        Bounds::of(self.positions.iter().copied()).diagonal()
            / ((self.dofs.len() / dim) as f64).powf(1.0 / (dim - 1) as f64)
    }

    /// The `values` without their mean, or without their rigid motion. The ports count with these `weights`.
    pub fn waves(&self, values: &[f64], components: usize, weights: &[f64]) -> Vec<f64> {
        let product = |a: &[f64], b: &[f64]| izip!(a, b, weights).map(|(a, b, weight)| a * b * weight).sum::<f64>();
        let centre = point::mean(self.positions.iter().copied());
        let motion = |mode: usize| {
            let along = |port: usize| std::array::from_fn(|axis| f64::from(axis == port % components));
            let ports = self.positions.iter().enumerate();
            ports.map(|(port, &x)| rigid_motions(point::sub(x, centre), along(port))[mode]).collect_vec()
        };
        let modes: &[usize] = [&[0][..], &[0, 1, 5], &[0, 1, 2, 3, 4, 5]][components - 1];
        let mut lists = modes.iter().map(|&mode| motion(mode)).chain([values.to_vec()]).collect_vec();
        for done in 0..modes.len() {
            let (mode, rest) = lists[done..].split_first_mut().expect("the values come last");
            let size = product(mode, mode);
            for list in rest.iter_mut().filter(|_| size > 0.0) {
                let share = product(list, mode) / size;
                axpy(list, -share, mode);
            }
        }
        lists.pop().expect("the values come last")
    }
}
