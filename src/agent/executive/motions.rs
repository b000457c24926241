//! The rigid-body motions that nothing constrains: where to pin them, and whether the loads on them balance.

use itertools::Itertools;
use ndarray::{Array1, Array2, aview1};

use super::bodies::free_clusters;
use crate::fault::{Fault, Result};
use crate::linalg::max_abs;
use crate::mesh::{Coordinates, Point, point};
use crate::model::{Joint, Model};
use crate::physics::elasticity::{Freedom, Rigid, rigid_motions};
use crate::protocol::{DirichletConstraint, Pin, TimeLevel};

/// Loads balance if their resultant is at most this fraction of their sum. Quadrature on a coarse mesh leaves less.
const BALANCED: f64 = 1e-3;
/// A greater imbalance moves a loose body until it rests on a contact, unless curved joints could explain it.
const AT_REST: f64 = 1e-6;
/// A pin stays unless another would stop this many times the motion, so that the rounds of a contact solve one problem.
const KEEPING: f64 = 10.0;

/// A piece, by its rank and its place there.
type Address = (usize, usize);

struct Cluster {
    /// Each piece, with the free motions in terms of its own rigid-body motions, a column each. The free motions are
    /// orthonormal over the cluster's volume.
    motions: Vec<(Address, Array2<f64>)>,
    /// For each piece in `motions`, how freely it moves along each axis, from 0 to 1.
    mobility: Vec<Point>,
    /// For each piece in `motions`, its subdomain.
    subdomains: Vec<usize>,
    volume: f64,
    /// The angle by which the normals of its curved joints may err, if it has any. The free motions err by a part of that.
    normal_error: Option<f64>,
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
            let slides = || members().flat_map(|freedom| freedom.sliding.values());
            let curved: f64 = slides().map(|it| it.curved.diag().iter().take(3).sum::<f64>()).sum();
            clusters.push(Cluster {
                normal_error: (curved > 0.0)
                    .then(|| (slides().map(|it| it.noise[(0, 0)]).sum::<f64>() / curved).sqrt()),
                subdomains: members().map(|freedom| freedom.piece.subdomain as usize).collect(),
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
        combine(parts, self.clusters.iter().map(|it| (it, it.amounts(|(rank, place)| parts[rank][place]))))
    }

    /// For each piece, the motion in which unbalanced `loads` would set it, and the work that all loads do on that motion.
    /// Each resultant comes with the sizes of its loads.
    pub fn acceleration(&self, loads: &[Vec<(Rigid, Point)>]) -> (Vec<Vec<Rigid>>, f64) {
        let moving = self
            .clusters
            .iter()
            .filter(|it| it.imbalance(loads) > it.normal_error.map_or(AT_REST, |_| it.most_imbalance()));
        let amounts = moving.map(|it| (it, it.amounts(|(rank, place)| loads[rank][place].0))).collect_vec();
        let work = amounts.iter().map(|(_, amounts)| amounts.dot(amounts)).sum();
        (combine(loads, amounts), work)
    }

    /// Inertia relief: for each piece, the force that balances the `loads`. Fails if they are far from balance.
    pub fn relief(
        &self,
        model: &Model,
        loads: &[Vec<(Rigid, Point)>],
        time_level: TimeLevel,
    ) -> Result<Vec<Vec<Rigid>>> {
        let unbalanced = self
            .clusters
            .iter()
            .filter(|it| it.imbalance(loads) > if model.has_contact() { it.most_imbalance() } else { BALANCED });
        Fault::any(unbalanced.map(|cluster| cluster.refusal(model, loads, time_level)))?;
        Ok(combine(loads, self.clusters.iter().map(|it| (it, -it.amounts(|(rank, place)| loads[rank][place].0)))))
    }
}

/// For each piece that has an entry in `ranks`, the sum of these amounts of its cluster's free motions.
fn combine<'a, T>(ranks: &[Vec<T>], amounts: impl IntoIterator<Item = (&'a Cluster, Array1<f64>)>) -> Vec<Vec<Rigid>> {
    let mut sums = ranks.iter().map(|own| vec![Rigid::default(); own.len()]).collect_vec();
    for (cluster, amounts) in amounts {
        for ((rank, place), motions) in &cluster.motions {
            let motion = motions.dot(&amounts);
            sums[*rank][*place] = Rigid(std::array::from_fn(|i| motion[i]));
        }
    }
    sums
}

impl Cluster {
    fn amounts(&self, part: impl Fn(Address) -> Rigid) -> Array1<f64> {
        let of_piece = |(address, motions): &(Address, Array2<f64>)| motions.t().dot(&aview1(&part(*address).0));
        self.motions.iter().map(of_piece).reduce(|sum, part| sum + part).expect("a body has pieces")
    }

    /// The imbalance that a body may have and still rest on its contacts.
    fn most_imbalance(&self) -> f64 {
        BALANCED.max(0.1 * self.normal_error.unwrap_or(0.0))
    }

    /// The resultant of the loads on the free motions, as a fraction of their sum. NaN if there are no loads.
    fn imbalance(&self, loads: &[Vec<(Rigid, Point)>]) -> f64 {
        let amounts = self.amounts(|(rank, place)| loads[rank][place].0);
        let sizes = self.motions.iter().map(|((rank, place), _)| loads[*rank][*place].1);
        let gross: f64 = sizes.zip(&self.mobility).map(|(size, &mobility)| point::dot(size, mobility)).sum();
        (amounts.dot(&amounts) * self.volume).sqrt() / gross
    }

    /// The fault of loads that do not balance, which names the subdomains that they move.
    fn refusal(&self, model: &Model, loads: &[Vec<(Rigid, Point)>], time_level: TimeLevel) -> Fault {
        let amounts = self.amounts(|(rank, place)| loads[rank][place].0);
        let speeds = self.motions.iter().map(|(_, motions)| max_abs(&motions.dot(&amounts).to_vec())).collect_vec();
        let moved = self.subdomains.iter().zip(&speeds).filter(|it| *it.1 >= 1e-6 * max_abs(&speeds));
        let moved = moved.map(|it| *it.0).sorted().dedup().collect_vec();
        let (names, place) = (model.list_subdomains(&moved), &model.subdomains[moved[0]].place);
        let when =
            model.time.as_ref().map_or(String::new(), |_| format!(" at t = {}", point::rounded(time_level.time)));
        let left = point::significant(100.0 * self.imbalance(loads).min(1.0), 2);
        let mut contacts = moved.iter().flat_map(|&subdomain| model.interfaces_on(subdomain));
        if contacts.any(|(_, interface)| interface.mechanical == Joint::Contact) {
            return Fault::run(format!(
                "{place}: the body made of {names} flies away{when}: its contacts have no friction and take no tension, so they \
                 cannot bear its loads; hold it with a `displacement`, or widen the `gap` if it \
                 should come to rest on a face further off"
            ));
        }
        let cause = format!(
            "the loads on the body made of {names} do not balance{when}, and nothing holds it against them: {left}% of them is \
             left as a force or a moment; hold it with a `displacement`"
        );
        Fault::input(place, cause)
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
            let pin = Pin { cell, xi, constraint: DirichletConstraint { component: axis as u8, boundary: None } };
            let preference = if freedom.pins.contains(&pin) { KEEPING } else { 1.0 };
            candidates.push((travel(freedom, motions, x, axis) * preference, (place, pin)));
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
