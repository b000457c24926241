//! The maps between the nodes of a stand-in's faces and a solver's samples. A sample takes the value at its place, and
//! its flux enters evenly through its cell, so no heat is lost, and a linear field is passed exactly. Each component of
//! a vector is mapped alone.

use itertools::{Itertools, izip};

use super::connection::solver_of;
use super::link::Link;
use super::pair::{Pair, Ports, component, interleaved};
use crate::agent::part::Part;
use crate::linalg::{SparseFactor, SparseMatrix, Symmetry, Triplets, dot};
use crate::mesh::contact::{Fragment, Region};
use crate::mesh::stated::Seating;
use crate::mesh::{Order, Point, point};
use crate::model::Coupling;
use crate::outside::Data;

/// Nodal patterns that the samples cannot see are damped with this weight, whose effect on all others the sweeps undo.
const DAMPING: f64 = 0.02;
const SWEEPS: usize = 10;

/// For each sample, some ports with their weights, which sum to one.
type Rows = Vec<Vec<(usize, f64)>>;

pub struct Sampling {
    pub samples: Ports,
    /// The ports' basis functions at the samples; `means` has their means over the samples' cells.
    at_samples: Rows,
    means: Rows,
    port_count: usize,
    /// The factor of the damped normal equations of `means`.
    normal: SparseFactor,
}

/// The area of each sample's cell. `regions` are the parts of faces that the samples stand for. The error has the place
/// of a stretch without samples.
pub fn cell_areas(
    part: &Part,
    (seating, points): (&Seating, &[Point]),
    regions: &[(usize, Fragment)],
) -> Result<Vec<f64>, Point> {
    let (mut areas, mut moments) = (vec![0.0; points.len()], vec![[0.0; 3]; points.len()]);
    for (sample, face, cell) in seating.cells(regions) {
        for at in Region::Part(vec![cell]).quadrature(part.space, &part.skin.faces[face].map, 2) {
            areas[sample] += at.weight;
            moments[sample] = point::add(moments[sample], point::scale(at.at, at.weight));
        }
    }
    for (sample, (&area, moment)) in izip!(&areas, moments).enumerate() {
        let centroid = point::scale(moment, area.recip());
        if area <= 0.0 || seating.is_overstretched(sample, centroid) {
            return Err(if area > 0.0 { centroid } else { points[sample] });
        }
    }
    Ok(areas)
}

impl Sampling {
    /// `nodes` are the ports. The rest is as in `cell_areas`.
    pub fn new(
        part: &Part,
        (seating, points): (&Seating, &[Point]),
        regions: &[(usize, Fragment)],
        nodes: &[usize],
    ) -> Result<Self, Point> {
        let shares = |face: usize, xi: Point, weight: f64| {
            let face = &part.skin.faces[face];
            let port = |node: &u32| nodes.binary_search(&(*node as usize)).expect("the nodes of open faces are ports");
            let values = face.map.shape.basis(Order::First, xi).values;
            face.nodes.iter().map(port).zip(values.map(|value| weight * value))
        };
        let (mut means, areas) = (vec![Vec::new(); points.len()], cell_areas(part, (seating, points), regions)?);
        for (sample, face, cell) in seating.cells(regions) {
            for at in Region::Part(vec![cell]).quadrature(part.space, &part.skin.faces[face].map, 2) {
                means[sample].extend(shares(face, at.xi, at.weight / areas[sample]));
            }
        }
        let means = means.iter().map(|row| merged(row)).collect_vec();
        let feet = (0..points.len()).map(|sample| seating.foot(sample));
        let at_samples = feet.map(|(face, xi)| shares(face, xi, 1.0).collect()).collect();

        let mut entries = Triplets::new(Symmetry::Definite, 0);
        for (row, area) in means.iter().zip(&areas) {
            let pairs = row.iter().cartesian_product(row).filter(|(a, b)| a.0 >= b.0);
            pairs.for_each(|(a, b)| entries.add(a.0 as u32, b.0 as u32, area * a.1 * b.1));
        }
        for face in regions.iter().map(|region| region.0).unique() {
            let weight = DAMPING * Region::Whole.measure(part.space, &part.skin.faces[face].map);
            for [a, b] in shares(face, [0.0; 3], 0.0).map(|share| share.0 as u32).array_combinations() {
                [(a, a, weight), (b, b, weight), (a, b, -weight)]
                    .into_iter()
                    .for_each(|(i, j, it)| entries.add(i, j, it));
            }
        }
        let normal = SparseFactor::new(&SparseMatrix::new(nodes.len(), &entries)).map_err(|_| points[0])?;
        let samples = Ports { dofs: (0..points.len()).collect(), positions: points.to_vec(), areas };
        Ok(Self { samples, at_samples, means, port_count: nodes.len(), normal })
    }

    /// The values at the samples.
    fn sampled(&self, values: &[f64]) -> Vec<f64> {
        self.at_samples.iter().map(|row| row.iter().map(|&(port, weight)| weight * values[port]).sum()).collect()
    }

    fn weighted(&self, densities: &[f64]) -> Vec<f64> {
        izip!(densities, &self.samples.areas).map(|(density, area)| density * area).collect()
    }

    /// The fluxes at the ports, from those through the samples' cells.
    fn spread(&self, fluxes: &[f64]) -> Vec<f64> {
        let mut loads = vec![0.0; self.port_count];
        for (row, flux) in self.means.iter().zip(fluxes) {
            row.iter().for_each(|&(port, weight)| loads[port] += weight * flux);
        }
        loads
    }

    /// The nodal density whose samples spread to these loads as nearly as they can, and to exactly their total.
    fn density(&self, loads: &[f64]) -> Vec<f64> {
        let mut density = vec![0.0; self.port_count];
        let rest = |density: &[f64]| {
            izip!(loads, self.spread(&self.weighted(&self.sampled(density))))
                .map(|(all, some)| all - some)
                .collect_vec()
        };
        for _ in 0..SWEEPS {
            let mut change = rest(&density);
            self.normal.solve(&mut change);
            izip!(&mut density, change).for_each(|(own, change)| *own += change);
        }
        let shift = rest(&density).iter().sum::<f64>() / self.samples.areas.iter().sum::<f64>();
        density.into_iter().map(|own| own + shift).collect()
    }

    /// The conductance of Robin data for each unit of area, from those of the ports. Only an even one conserves heat.
    fn conductance(&self, at_ports: &[f64]) -> f64 {
        at_ports.iter().sum::<f64>() / self.samples.areas.iter().sum::<f64>()
    }

    /// A wish at the ports as one at the samples, with the samples' conductances.
    pub fn to_samples(&self, link: &Link, wish: &Pair) -> (Pair, Vec<f64>) {
        let map = |index: usize| {
            let wish = wish.component(index, link.components);
            let fluxes = match link.kind {
                Data::Values => Vec::new(),
                _ => self.weighted(&self.sampled(&self.density(&wish.fluxes))),
            };
            let conductance = self.conductance(&component(&link.conductances, index, link.components));
            let conductances = self.samples.areas.iter().map(|area| conductance * area).collect_vec();
            (Pair { values: self.sampled(&wish.values), fluxes }, conductances)
        };
        let (pairs, conductances): (Vec<_>, Vec<_>) = (0..link.components).map(map).unzip();
        (Pair::of_components(pairs), interleaved(&conductances))
    }

    /// The answer at the ports, from that at the samples. `asked` is the `wish` at the samples.
    pub fn to_ports(&self, link: &Link, wish: &Pair, asked: &Pair, answer: &Pair) -> Pair {
        let map = |index: usize| {
            let pairs = [wish, asked, answer].map(|pair| pair.component(index, link.components));
            self.component_to_ports(link, &component(&link.conductances, index, link.components), pairs)
        };
        Pair::of_components((0..link.components).map(map).collect())
    }

    fn component_to_ports(&self, link: &Link, conductances: &[f64], [mut wish, asked, answer]: [Pair; 3]) -> Pair {
        let is_explicit = solver_of(link.subdomain).coupling == Coupling::Explicit;
        if link.kind == Data::Robin && is_explicit && !link.is_lumped {
            // The pattern that the samples do not see is dropped, since a soft stand-in would not feel values give way.
            wish.fluxes = self.spread(&asked.fluxes);
        }
        let changes = match link.kind {
            Data::Values => return Pair { values: wish.values, fluxes: self.spread(&answer.fluxes) },
            _ if link.is_lumped => wish.values.iter().map(|wished| answer.values[0] - wished).collect_vec(),
            _ => {
                let gaps = izip!(&answer.values, &asked.values).map(|(value, asked)| value - asked).collect_vec();
                let seen = self.density(&self.spread(&self.weighted(&gaps)));
                // The solver cannot take a pattern of fluxes that its samples do not see, so the values give way to it.
                let unseen = izip!(&wish.fluxes, self.spread(&asked.fluxes), conductances)
                    .map(|(all, seen, conductance)| (all - seen) / conductance)
                    .collect_vec();
                let mean = dot(&self.sampled(&unseen), &self.samples.areas) / self.samples.areas.iter().sum::<f64>();
                izip!(seen, unseen).map(|(seen, unseen)| seen + unseen - mean).collect()
            }
        };
        let tie = if link.kind == Data::Robin { self.conductance(conductances) } else { 0.0 };
        let relief = self.spread(&self.weighted(&self.sampled(&changes)));
        wish.plus(1.0, &Pair { values: changes, fluxes: relief.iter().map(|relief| -tie * relief).collect() })
    }
}

/// The row with one entry for each port.
fn merged(row: &[(usize, f64)]) -> Vec<(usize, f64)> {
    let sorted = row.iter().copied().sorted_by_key(|entry| entry.0);
    sorted.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
}
