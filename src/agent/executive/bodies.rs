//! Finds the rigid motions that nothing holds. Bonded pieces make a body, and sliding joints tie bodies into a cluster.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1, s};
use ndarray_linalg::{Eigh, UPLO};

use crate::fault::{Fault, Result};
use crate::mesh::Space;
use crate::mesh::point::{self, Point};
use crate::model::Model;
use crate::protocol::{Hold, Moment, PieceId, Pin};
use crate::solver::fem::elastic::{Freedom, Rigid, rigid_motions};

/// Loads balance if their resultant is at most this part of their sum. Quadrature on a coarse mesh leaves less.
const BALANCED: f64 = 1e-3;

/// For each rank, its elastic pieces with their neighbours.
type Reports = [Vec<(Freedom, Vec<PieceId>)>];

/// A piece, by its rank and its place there.
type Address = (usize, usize);

struct Cluster {
    /// Each piece, with the free motions as its own rigid ones, a column each. They are orthonormal over the volume.
    motions: Vec<(Address, Array2<f64>)>,
    subdomains: Vec<usize>,
    volume: f64,
}

pub struct FreeMotions {
    clusters: Vec<Cluster>,
}

struct Body {
    pieces: Vec<usize>,
    centre: Point,
    /// The motions that its own supports leave free, a column each, as rigid ones about the centre.
    free: Array2<f64>,
}

/// Turns a rigid motion about `from` into the same about `to`.
fn shift(from: Point, to: Point) -> Array2<f64> {
    let mut matrix = Array2::eye(6);
    for axis in 0..3 {
        let direction = std::array::from_fn(|i| f64::from(i == axis));
        matrix.row_mut(axis).assign(&aview1(&rigid_motions(point::sub(to, from), direction)));
    }
    matrix
}

fn eigen(matrix: &Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    if matrix.is_empty() {
        (Array1::zeros(0), matrix.clone())
    } else {
        matrix.eigh(UPLO::Lower).expect("the matrix is finite and symmetric")
    }
}

/// The combinations of the columns of `basis` on which `products` is at most `floor`.
fn null_space(basis: &Array2<f64>, products: &Array2<f64>, floor: f64) -> Array2<f64> {
    let (values, vectors) = eigen(&basis.t().dot(products).dot(basis));
    basis.dot(&vectors.slice(s![.., ..values.iter().take_while(|&&value| value <= floor).count()]))
}

/// The connected sets of `count` items.
fn components(count: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut sets = petgraph::unionfind::UnionFind::new(count);
    edges.into_iter().for_each(|(a, b)| _ = sets.union(a, b));
    let by_root = sets.into_labeling().into_iter().zip(0..).into_group_map();
    by_root.into_values().sorted().collect()
}

impl Body {
    fn new(space: Space, pieces: Vec<usize>, freedoms: &[&Freedom]) -> Self {
        let about = |centre: Point, matrix: fn(&Freedom) -> &Array2<f64>| {
            let moved = |&piece: &usize| {
                let shift = shift(centre, freedoms[piece].origin);
                shift.t().dot(matrix(freedoms[piece])).dot(&shift)
            };
            pieces.iter().map(moved).fold(Array2::zeros((6, 6)), |sum, part| sum + part)
        };
        let (origin, mass) = (freedoms[pieces[0]].origin, about(freedoms[pieces[0]].origin, |freedom| &freedom.mass));
        let centre = point::add(origin, point::scale([mass[(1, 5)], mass[(2, 3)], mass[(0, 4)]], 1.0 / mass[(0, 0)]));
        let radius = (about(centre, |freedom| &freedom.mass).diag().slice(s![3..]).sum() / mass[(0, 0)]).sqrt();
        let possible: &[usize] = match space {
            Space { dim: 3, .. } => &[0, 1, 2, 3, 4, 5],
            Space { is_axisymmetric: true, .. } => &[1],
            _ => &[0, 1, 5],
        };
        let units = Array2::from_diag(&aview1(&[1.0, 1.0, 1.0, 1.0 / radius, 1.0 / radius, 1.0 / radius]))
            .select(Axis(1), possible);
        let held = about(centre, |freedom| &freedom.held);
        Self { free: null_space(&units, &held, 1e-13 * held.diag().slice(s![..3]).sum()), pieces, centre }
    }
}

impl FreeMotions {
    /// Also returns, for each rank and piece, the pins that hold the free motions and no more.
    pub fn find(space: Space, ranks: &Reports) -> (Self, Vec<Vec<Vec<Pin>>>) {
        let addressed = ranks
            .iter()
            .enumerate()
            .flat_map(|(rank, own)| own.iter().enumerate().map(move |(place, report)| ((rank, place), report)));
        let (addresses, reports): (Vec<Address>, Vec<_>) =
            addressed.sorted_by_key(|(_, report)| report.0.piece).unzip();
        let freedoms = reports.iter().map(|report| &report.0).collect_vec();
        let index: BTreeMap<PieceId, usize> = freedoms.iter().map(|freedom| freedom.piece).zip(0..).collect();
        let neighbours =
            |piece: usize| reports[piece].1.iter().map(|neighbour| (neighbour.subdomain as usize, index[neighbour]));
        let is_bonded = |piece: usize, subdomain: usize| {
            freedoms[piece].piece.subdomain as usize == subdomain || freedoms[piece].bonded.contains(&subdomain)
        };
        let bonds = (0..freedoms.len()).flat_map(|piece| {
            neighbours(piece).filter(move |other| is_bonded(piece, other.0)).map(move |other| (piece, other.1))
        });
        let bodies = components(freedoms.len(), bonds)
            .into_iter()
            .map(|pieces| Body::new(space, pieces, &freedoms))
            .collect_vec();
        let body_of: BTreeMap<usize, usize> = bodies
            .iter()
            .enumerate()
            .flat_map(|(body, own)| own.pieces.iter().map(move |&piece| (piece, body)))
            .collect();

        // Each sliding joint, as its piece, the body across it, and what the piece found. A neighbour whose nodes there
        // are all held shares nothing, and stands still.
        let joints = (0..freedoms.len())
            .flat_map(|piece| freedoms[piece].sliding.iter().map(move |(&subdomain, found)| (piece, subdomain, found)));
        let joints = joints
            .map(|(piece, subdomain, found)| {
                (piece, neighbours(piece).find(|other| other.0 == subdomain).map(|other| body_of[&other.1]), found)
            })
            .collect_vec();
        let ties = joints.iter().filter_map(|&(piece, across, _)| Some((body_of[&piece], across?)));

        let mut pins = ranks.iter().map(|own| vec![Vec::new(); own.len()]).collect_vec();
        let mut clusters = Vec::new();
        for members in components(bodies.len(), ties) {
            let starts = members
                .iter()
                .scan(0, |start, &body| Some(std::mem::replace(start, *start + bodies[body].free.ncols())))
                .collect_vec();
            let count: usize = members.iter().map(|&body| bodies[body].free.ncols()).sum();
            // A body's motion about a point, for each of the cluster's coordinates.
            let motion = |body: usize, about: Point| {
                let (mut matrix, own) = (Array2::zeros((6, count)), &bodies[body]);
                let start = starts[members.binary_search(&body).expect("it is a member")];
                matrix
                    .slice_mut(s![.., start..start + own.free.ncols()])
                    .assign(&shift(own.centre, about).dot(&own.free));
                matrix
            };
            let (mut resistance, mut floor) = (Array2::zeros((count, count)), 0.0);
            for &(piece, across, (products, noise)) in
                joints.iter().filter(|joint| members.binary_search(&body_of[&joint.0]).is_ok())
            {
                let about = freedoms[piece].origin;
                let slip =
                    across.into_iter().fold(motion(body_of[&piece], about), |own, other| own - motion(other, about));
                resistance += &slip.t().dot(products).dot(&slip);
                floor += 2.0 * noise + 1e-12 * products.diag().slice(s![..3]).sum();
            }
            let free = null_space(&Array2::eye(count), &resistance, floor);
            if free.ncols() == 0 {
                continue;
            }
            let pieces = members.iter().flat_map(|&body| &bodies[body].pieces).copied().collect_vec();
            let raw =
                pieces.iter().map(|&piece| motion(body_of[&piece], freedoms[piece].origin).dot(&free)).collect_vec();
            let masses =
                pieces.iter().zip(&raw).map(|(&piece, motions)| motions.t().dot(&freedoms[piece].mass).dot(motions));
            let (values, vectors) = eigen(&masses.reduce(|sum, part| sum + part).expect("a body has pieces"));
            let motions = raw.iter().map(|motions| motions.dot(&(&vectors / &values.mapv(f64::sqrt)))).collect_vec();
            for (place, pin) in choose_pins(space, pieces.iter().map(|&piece| freedoms[piece]).zip(&motions)) {
                let (rank, place) = addresses[pieces[place]];
                pins[rank][place].push(pin);
            }
            clusters.push(Cluster {
                subdomains: pieces
                    .iter()
                    .map(|&piece| freedoms[piece].piece.subdomain as usize)
                    .sorted()
                    .dedup()
                    .collect(),
                volume: pieces.iter().map(|&piece| freedoms[piece].mass[(0, 0)]).sum(),
                motions: pieces.iter().map(|&piece| addresses[piece]).zip(motions).collect(),
            });
        }
        (Self { clusters }, pins)
    }

    pub fn exist(&self) -> bool {
        !self.clusters.is_empty()
    }

    /// For each piece, the free motion that has the same products with all free motions as a field with these `parts`.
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

    /// For each piece, the force that balances these resultants, each of which comes with the sum of its loads' sizes.
    pub fn relief(&self, model: &Model, loads: &[Vec<(Rigid, f64)>], moment: Moment) -> Result<Vec<Vec<Rigid>>> {
        let unbalanced = |cluster: &Cluster| {
            let amounts = cluster.amounts(|(rank, place)| loads[rank][place].0);
            let (net, gross) = (
                (amounts.dot(&amounts) * cluster.volume).sqrt(),
                cluster.motions.iter().map(|((rank, place), _)| loads[*rank][*place].1).sum::<f64>(),
            );
            let when =
                if model.time.is_some() { format!(" at t = {}", point::rounded(moment.time)) } else { String::new() };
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

/// One pin for each motion, each time where what is still free moves most. Each comes with the index of its piece.
fn choose_pins<'a>(space: Space, pieces: impl Iterator<Item = (&'a Freedom, &'a Array2<f64>)>) -> Vec<(usize, Pin)> {
    let mut candidates = Vec::new();
    for (place, (freedom, motions)) in pieces.enumerate() {
        for (&(cell, xi, x), axis) in freedom.corners.iter().cartesian_product(0..space.dim) {
            let along = rigid_motions(point::sub(x, freedom.origin), std::array::from_fn(|i| f64::from(i == axis)));
            candidates.push((
                motions.t().dot(&aview1(&along)),
                (place, Pin { cell, xi, hold: Hold { component: axis as u8, boundary: None } }),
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
