//! The rigid-body motions that nothing constrains: where to pin them, and whether the loads on them balance.

use itertools::Itertools;
use ndarray::{Array1, Array2, aview1};

use super::bodies::free_clusters;
use crate::fault::{Fault, Result};
use crate::mesh::{Coordinates, Point, point};
use crate::model::Model;
use crate::physics::elasticity::{Freedom, Rigid, rigid_motions};
use crate::protocol::{DirichletConstraint, Pin, TimeLevel};

/// Loads balance if their resultant is at most this fraction of their sum. Quadrature on a coarse mesh leaves less.
const BALANCED: f64 = 1e-3;

/// A piece, by its rank and its place there.
type Address = (usize, usize);

struct Cluster {
    /// Each piece, with the free motions in terms of its own rigid-body motions, a column each. The free motions are
    /// orthonormal over the cluster's volume.
    motions: Vec<(Address, Array2<f64>)>,
    /// For each piece in `motions`, how freely it moves along each axis, from 0 to 1.
    mobility: Vec<Point>,
    subdomains: Vec<usize>,
    volume: f64,
}

pub struct FreeMotions {
    clusters: Vec<Cluster>,
}

impl FreeMotions {
    /// Finds the free motions and, for each rank and piece, the pins that constrain them and nothing more.
    pub fn find(space: Coordinates, ranks: &[Vec<Freedom>]) -> (Self, Vec<Vec<Vec<Pin>>>) {
        let addresses = ranks.iter().enumerate().flat_map(|(rank, own)| (0..own.len()).map(move |place| (rank, place)));
        let addresses = addresses.sorted_by_key(|&(rank, place)| ranks[rank][place].piece).collect_vec();
        let freedoms = addresses.iter().map(|&(rank, place)| &ranks[rank][place]).collect_vec();

        let mut pins = ranks.iter().map(|own| vec![Vec::new(); own.len()]).collect_vec();
        let mut clusters = Vec::new();
        for motions in free_clusters(space, &freedoms) {
            for (member, pin) in choose_pins(space, motions.iter().map(|(piece, motions)| (freedoms[*piece], motions)))
            {
                let (rank, place) = addresses[motions[member].0];
                pins[rank][place].push(pin);
            }
            let members = || motions.iter().map(|(piece, _)| freedoms[*piece]);
            let volume = members().map(|freedom| freedom.mass[(0, 0)]).sum();
            clusters.push(Cluster {
                subdomains: members().map(|freedom| freedom.piece.subdomain as usize).sorted().dedup().collect(),
                mobility: motions.iter().map(|(piece, motions)| mobility(freedoms[*piece], motions, volume)).collect(),
                volume,
                motions: motions.into_iter().map(|(piece, motions)| (addresses[piece], motions)).collect(),
            });
        }
        (Self { clusters }, pins)
    }

    pub fn exist(&self) -> bool {
        !self.clusters.is_empty()
    }

    /// The orthogonal projection of a field on the free motions, for each piece. `parts` has the field's inner products
    /// with each piece's rigid-body motions.
    pub fn project(&self, parts: &[Vec<Rigid>]) -> Vec<Vec<Rigid>> {
        let mut projections = parts.iter().map(|own| vec![Rigid::default(); own.len()]).collect_vec();
        for cluster in &self.clusters {
            let amounts = cluster.amounts(|(rank, place)| parts[rank][place]);
            for ((rank, place), motions) in &cluster.motions {
                let motion = motions.dot(&amounts);
                projections[*rank][*place] = Rigid(std::array::from_fn(|i| motion[i]));
            }
        }
        projections
    }

    /// Inertia relief: for each piece, the force that balances the resultants in `loads`, each of which comes with the
    /// sizes of its loads. Fails if the loads are far from balance.
    pub fn relief(
        &self,
        model: &Model,
        loads: &[Vec<(Rigid, Point)>],
        time_level: TimeLevel,
    ) -> Result<Vec<Vec<Rigid>>> {
        let unbalanced = |cluster: &Cluster| {
            let amounts = cluster.amounts(|(rank, place)| loads[rank][place].0);
            let (net, gross) = (
                (amounts.dot(&amounts) * cluster.volume).sqrt(),
                cluster
                    .motions
                    .iter()
                    .zip(&cluster.mobility)
                    .map(|(((rank, place), _), &mobility)| point::dot(loads[*rank][*place].1, mobility))
                    .sum::<f64>(),
            );
            let when = if model.time.is_some() {
                format!(" at t = {}", point::rounded(time_level.time))
            } else {
                String::new()
            };
            let cause = format!(
                "the loads on the body made of {} do not balance{when}, and nothing holds it against them: {}% of them is left \
                 as a force or a moment; hold it with a `displacement`",
                model.list_subdomains(&cluster.subdomains),
                point::significant(100.0 * (net / gross).min(1.0), 2)
            );
            (net > BALANCED * gross).then(|| Fault::input(&model.subdomains[cluster.subdomains[0]].place, cause))
        };
        Fault::any(self.clusters.iter().filter_map(unbalanced))?;
        Ok(self.project(
            &loads
                .iter()
                .map(|own| own.iter().map(|(resultant, _)| Rigid(resultant.0.map(|part| -part))).collect())
                .collect_vec(),
        ))
    }
}

impl Cluster {
    fn amounts(&self, part: impl Fn(Address) -> Rigid) -> Array1<f64> {
        let of_piece = |(address, motions): &(Address, Array2<f64>)| motions.t().dot(&aview1(&part(*address).0));
        self.motions.iter().map(of_piece).reduce(|sum, part| sum + part).expect("a body has pieces")
    }
}

/// How far the free motions move a point of a piece along an axis.
fn travel(freedom: &Freedom, motions: &Array2<f64>, x: Point, axis: usize) -> Array1<f64> {
    let along = rigid_motions(point::sub(x, freedom.origin), std::array::from_fn(|i| f64::from(i == axis)));
    motions.t().dot(&aview1(&along))
}

/// How freely a piece moves along each axis, from 0 to 1. It weighs the loads, so that one in a constrained direction
/// does not hide one in a free direction. A little of each load always counts, for its round-off.
fn mobility(freedom: &Freedom, motions: &Array2<f64>, volume: f64) -> Point {
    std::array::from_fn(|axis| {
        let travels = freedom.corners.iter().map(|&(_, _, x)| travel(freedom, motions, x, axis));
        travels.map(|travel| (travel.dot(&travel) * volume).sqrt()).fold(1e-6, f64::max).min(1.0)
    })
}

/// One pin for each free motion, each placed where the motions still free move most, with the index of its piece.
fn choose_pins<'a>(
    space: Coordinates,
    pieces: impl Iterator<Item = (&'a Freedom, &'a Array2<f64>)>,
) -> Vec<(usize, Pin)> {
    let mut candidates = Vec::new();
    for (place, (freedom, motions)) in pieces.enumerate() {
        for (&(cell, xi, x), axis) in freedom.corners.iter().cartesian_product(0..space.dim) {
            candidates.push((
                travel(freedom, motions, x, axis),
                (place, Pin { cell, xi, constraint: DirichletConstraint { component: axis as u8, boundary: None } }),
            ));
        }
    }
    let count = candidates[0].0.len();
    let choose = |_| {
        let (moved, pin) = candidates
            .iter()
            .max_by(|a, b| a.0.dot(&a.0).total_cmp(&b.0.dot(&b.0)))
            .expect("a piece has corners")
            .clone();
        candidates.iter_mut().for_each(|(other, _)| *other -= &(&moved * (other.dot(&moved) / moved.dot(&moved))));
        pin
    };
    (0..count).map(choose).collect()
}
