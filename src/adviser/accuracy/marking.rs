//! Blames the errors of the outputs on cells.
//!
//! An output's error is a sum over the cells of the solution's error times that of the output's dual solution, both in
//! energy. No dual problem is solved. For a flow or an integral the dual is taken to resemble the solution, and for a
//! value at a place, to resemble the response to a point load there.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;

use super::goal::Demand;
use crate::mesh::{Mesh, Order, point};
use crate::model::Field;
use crate::readout::Indicator;

/// The numbers of the sets of indicators: at the end of the run, in the mean over it, and at the times of extremes.
pub const END: usize = 0;
pub const OVER_TIME: usize = 1;
pub const FIRST_EXTREME: usize = 2;

/// A vertex is a tip if the cells that touch it have this many times the share of the cells around those.
const POINTED: f64 = 2.5;
/// How many of the vertices with the largest shares are tested for that.
const TIP_CANDIDATES: usize = 64;

/// One subdomain's indicators: for each field and each set, an entry for each cell.
pub type Indicators = BTreeMap<Field, Vec<Vec<Indicator>>>;

/// For one demand and one field, each cell's weight in each term of the error, before these are normalised.
pub struct Weights {
    indicators: Vec<Indicator>,
    /// The terms of the whole model, and those near the demand's place.
    terms: [Vec<f64>; 2],
}

impl Weights {
    /// `sets` are the indicators that count, and `stiffness` is that at the demand's place.
    pub fn new(
        mesh: &Mesh,
        order: Order,
        sets: &[&[Indicator]],
        demand: &Demand,
        (stiffness, is_gradient): (f64, bool),
    ) -> Self {
        let mut indicators = vec![Indicator::default(); mesh.cell_count()];
        sets.iter().for_each(|set| izip!(&mut indicators, *set).for_each(|(sum, more)| sum.add(more, 1.0)));
        // A field that does not diffuse has no energy.
        let whole = |it: &Indicator| if demand.output.is_some() && it.stiffness > 0.0 { it.energy } else { it.square };
        let near = |(cell, it): (usize, &Indicator)| {
            let (map, place) = (mesh.cell_map(cell), demand.place?);
            let size = 0.5 * map.bounds().diagonal();
            let distance = size + (point::distance(map.middle(), place) - 0.5 * size).max(0.0);
            let gradient = distance.powi(1 - mesh.dim as i32 - i32::from(is_gradient)) / it.stiffness.max(stiffness);
            let dual = (it.stiffness * map.measure()).sqrt() * gradient * (size / distance).powi(order as i32);
            Some(if it.stiffness > 0.0 {
                it.energy.sqrt() * dual
            } else {
                it.square.sqrt() * (size / distance).powi(8)
            })
        };
        let terms = [indicators.iter().map(whole).collect(), indicators.iter().enumerate().map_while(near).collect()];
        Self { indicators, terms }
    }

    /// The sums of the two terms, of the error's energy and of the solution's.
    pub fn sums(&self) -> [f64; 4] {
        let energies = |of: fn(&Indicator) -> f64| self.indicators.iter().map(of).sum();
        [
            self.terms[0].iter().sum(),
            self.terms[1].iter().sum(),
            energies(|it| it.energy),
            energies(|it| it.whole_energy),
        ]
    }
}

/// The shares that one subdomain's cells have in the errors, which add up to one where these are just allowed.
#[derive(Default)]
pub struct Errors {
    pub cells: Vec<f64>,
    /// For each cell, how much of its error lies along each axis of its figure, in any unit.
    pub along: Vec<[f64; 3]>,
}

impl Errors {
    pub fn none(cells: usize) -> Self {
        Self { cells: vec![0.0; cells], along: vec![[0.0; 3]; cells] }
    }

    /// Adds the terms of some weights, each times its factor. `homes` has the cell in which each of their cells lies.
    pub fn add(&mut self, weights: &Weights, factors: [f64; 2], homes: &[u32]) {
        for (cell, (indicator, &home)) in izip!(&weights.indicators, homes).enumerate() {
            let share: f64 =
                izip!(&weights.terms, factors).map(|(terms, factor)| factor * terms.get(cell).unwrap_or(&0.0)).sum();
            let (home, whole) = (home as usize, indicator.along.iter().sum::<f64>());
            self.cells[home] += share;
            let along = if whole > 0.0 { indicator.along.map(|part| share * (part / whole)) } else { [0.0; 3] };
            self.along[home] = point::add(self.along[home], along);
        }
    }

    pub fn total(&self) -> f64 {
        self.cells.iter().sum()
    }

    /// The vertices at which the solution is singular, or looks so on this mesh, each with the share of its cells.
    pub fn tips(&self, mesh: &Mesh) -> BTreeMap<u32, f64> {
        let (mut stars, corners) = (vec![0.0; mesh.points.len()], |cell: usize| mesh.cell_nodes(cell, Order::First));
        self.cells
            .iter()
            .enumerate()
            .for_each(|(cell, share)| corners(cell).iter().for_each(|&it| stars[it as usize] += share));
        let largest = (0..stars.len() as u32)
            .k_largest_by(TIP_CANDIDATES, |&a, &b| stars[a as usize].total_cmp(&stars[b as usize]));
        let mut neighbours: BTreeMap<u32, FxHashSet<u32>> =
            largest.map(|vertex| (vertex, FxHashSet::default())).collect();
        for corners in (0..mesh.cell_count()).map(corners) {
            corners.iter().for_each(|corner| neighbours.get_mut(corner).into_iter().for_each(|it| it.extend(corners)));
        }
        let near: FxHashSet<u32> = neighbours.values().flatten().copied().collect();
        let cells =
            (0..mesh.cell_count()).filter(|&cell| corners(cell).iter().any(|it| near.contains(it))).collect_vec();
        let is_tip = |(vertex, neighbours): &(u32, FxHashSet<u32>)| {
            let is_around = |&&cell: &&usize| {
                !corners(cell).contains(vertex) && corners(cell).iter().any(|it| neighbours.contains(it))
            };
            let (share, around) =
                (stars[*vertex as usize], cells.iter().filter(is_around).map(|&cell| self.cells[cell]).sum::<f64>());
            share > POINTED * around
                && neighbours.iter().all(|&other| other == *vertex || stars[other as usize] < share)
        };
        neighbours.into_iter().filter(is_tip).map(|(vertex, _)| (vertex, stars[vertex as usize])).collect()
    }
}
