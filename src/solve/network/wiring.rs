//! Sets up the network: gives each face its relaxer, and each piece its ports.
//!
//! A face is what two pieces alone share of one interface. What three or more share belongs to no one interface, and
//! goes to the coarse problem.

use itertools::Itertools;
use ndarray::Axis;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::modes::Modes;
use super::port::{Link, Port};
use super::relaxer::{Relaxer, Seat};
use super::side::Side;
use super::solver_agent::SolverAgent;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::linalg::Symmetry;
use crate::model::{InterfaceId, Model};
use crate::protocol::{Label, PieceId, Topic, Unknown};
use crate::solve::Solver;
use crate::solve::bddc::stiffness::LocalStiffness;
use crate::solve::formula::{self, Vector};
use crate::solve::halo::Halo;
use crate::solve::sharing::Glob;
use crate::solve::small::{Matrix, is_finite};
use crate::threads;

/// For a node of a piece and a neighbouring subdomain, the interface there and the node's part of its measure.
pub type Sites = FxHashMap<(Label, usize), (InterfaceId, f64)>;

/// A piece's stiffness on a glob, as it is sent to the glob's first sharer.
#[derive(Serialize, Deserialize)]
struct Offer {
    glob: Unknown,
    place: usize,
    /// The piece's number on its rank, and the glob's first row in it.
    piece: usize,
    start: usize,
    side: Side,
}

/// A port, with its rank and its piece's number there.
type Addressed = (usize, (usize, Port));

pub async fn wire(
    bus: &Bus<'_>,
    model: &Model,
    halo: &Halo,
    solvers: &[&dyn Solver],
    sites: &[Sites],
    blame: impl Fn(PieceId) -> Fault + Sync,
) -> Result<(Vec<SolverAgent>, Vec<Relaxer>), Agreed> {
    let scales = |(piece, solver): (usize, &&dyn Solver)| LocalStiffness::new(halo, piece, solver.stiffness()).scales;
    let scales = solvers.iter().enumerate().map(scales).collect_vec();
    let (diagonal, matrices) = (halo.sum(bus, &scales).await, matrices(bus, halo, solvers).await);
    let offers = threads::map(0..solvers.len(), |piece| offers(halo, piece, &matrices[piece], &scales[piece]));
    let mut offers: Vec<Offer> = bus.deliver(Topic::Wiring, offers.flatten()).await;
    offers.sort_by_key(|offer| (offer.glob, offer.place));

    let seat = |offers: &[Offer]| {
        let index = halo.globs.binary_search_by_key(&offers[0].glob, Glob::name).expect("the first sharer is here");
        let (glob, diagonal) = (&halo.globs[index], diagonal.slice(ndarray::s![halo.values.of(index)]).to_owned());
        seat(model, glob, [&offers[0], &offers[1]], &diagonal, &sites[offers[0].piece])
            .ok_or_else(|| blame(glob.sharers[0].piece))
    };
    let coupled = bus.agree(Fault::collect(threads::map(offers.chunks(2), seat).collect::<Vec<_>>())).await?;
    let (relaxers, addressed): (Vec<_>, Vec<_>) = coupled.into_iter().flatten().unzip();

    let mut ports = (0..solvers.len()).map(|piece| cross_points(halo, piece, &diagonal)).collect_vec();
    let addressed = bus.deliver(Topic::Wiring, addressed.into_iter().flatten()).await;
    addressed.into_iter().for_each(|(piece, port): (usize, Port)| ports[piece].push(port));
    let agent = |(piece, mut ports): (usize, Vec<Port>)| {
        ports.sort_by_key(|port| port.name);
        SolverAgent::new(&matrices[piece], ports).ok_or_else(|| blame(halo.pieces[piece].0))
    };
    let agents = Fault::collect(threads::map(ports.into_iter().enumerate(), agent).collect::<Vec<_>>());
    Ok((bus.agree(agents).await?, relaxers.into_iter().flatten().collect()))
}

/// Each piece's Schur complement. Convection takes from the stiffness where it enters a piece and adds to it where it
/// leaves. The sharers trade that term, which leaves their sum as it is.
async fn matrices(bus: &Bus<'_>, halo: &Halo, solvers: &[&dyn Solver]) -> Vec<Matrix> {
    let shift = |solver: &&dyn Solver| match solver.stiffness().shift {
        [] => vec![0.0; solver.load().len()],
        shift => shift.to_vec(),
    };
    let shifts = solvers.iter().map(shift).collect_vec();
    let mean = halo.mean(bus, &shifts).await;
    let matrix = |(piece, solver): (usize, &&dyn Solver)| {
        let (stiffness, mean) = (solver.stiffness().matrix, halo.values_of(piece, &mean));
        let mut matrix = Matrix::from_shape_fn([mean.len(); 2], |(i, j)| stiffness.entry(i, j));
        let traded = shifts[piece].iter().zip(mean).map(|(own, mean)| own - mean);
        matrix.diag_mut().into_iter().zip(traded).for_each(|(entry, traded)| *entry += traded);
        matrix
    };
    threads::map(solvers.iter().enumerate(), matrix).collect()
}

pub fn symmetry(solver: &dyn Solver) -> Symmetry {
    let stiffness = solver.stiffness();
    if stiffness.shift.is_empty() { stiffness.matrix.symmetry() } else { Symmetry::General }
}

fn place(halo: &Halo, piece: usize, glob: &Glob) -> usize {
    glob.sharers.iter().position(|sharer| sharer.piece == halo.pieces[piece].0).expect("a piece shares its globs")
}

fn offers(halo: &Halo, piece: usize, matrix: &Matrix, scales: &[f64]) -> Vec<(usize, Offer)> {
    let whole = Side::new(matrix, scales);
    let faces = halo.globs_of(piece).filter(|(glob, _)| glob.sharers.len() == 2);
    let offer = |(glob, rows): (&Glob, std::ops::Range<usize>)| {
        let (place, start) = (place(halo, piece, glob), rows.start);
        (glob.sharers[0].rank as usize, Offer { glob: glob.name(), place, piece, start, side: whole.on(rows) })
    };
    faces.map(offer).collect()
}

fn cross_points(halo: &Halo, piece: usize, diagonal: &Vector) -> Vec<Port> {
    let scales = Vector::from(halo.values_of(piece, diagonal)).sqrt().recip();
    let port = |(glob, rows): (&Glob, std::ops::Range<usize>)| Port {
        name: glob.name(),
        basis: Matrix::from_diag(&scales.slice(ndarray::s![rows.clone()])),
        rows: rows.collect(),
        side: place(halo, piece, glob),
        link: None,
    };
    halo.globs_of(piece).filter(|(glob, _)| glob.sharers.len() > 2).map(port).collect()
}

/// For each face of a glob, its relaxer if it needs one, and its two ports. Returns none if the stiffness gives no
/// finite modes.
fn seat(
    model: &Model,
    glob: &Glob,
    offers: [&Offer; 2],
    diagonal: &Vector,
    sites: &Sites,
) -> Option<Vec<(Option<Relaxer>, [Addressed; 2])>> {
    let subdomains = [0, 1].map(|side| glob.sharers[side].piece.subdomain);
    let ranks = [0, 1].map(|side| glob.sharers[side].rank as usize);
    let site = |row: usize| sites.get(&(glob.unknowns[row].label, subdomains[1] as usize));
    let faces = (0..glob.unknowns.len()).into_group_map_by(|&row| site(row).map(|site| site.0));
    let seat_face = |(interface, rows): (Option<InterfaceId>, Vec<usize>)| {
        let (sides, diagonal) = (offers.map(|offer| offer.side.among(&rows)), diagonal.select(Axis(0), &rows));
        let components = rows.iter().map(|&row| glob.unknowns[row].component).collect_vec();
        let modes = Some(Modes::new(&sides, &diagonal, &components)).filter(|modes| is_finite(&modes.basis))?;
        let (name, recipe) = (glob.unknowns[rows[0]], model.recipe(interface));

        let (mut links, mut relaxer) = ([None, None], None);
        if modes.relaxed > 0 {
            let measures = rows.iter().map(|&row| site(row).map_or(0.0, |site| site.1)).collect();
            let face = modes.face(&sides, &diagonal, &measures);
            let formula = formula::choose(recipe.relaxation, &face, recipe.omega);
            for (side, condition) in formula.conditions().into_iter().enumerate() {
                let padding = formula.pulled_sides().contains(&side).then(|| face.padding(side));
                links[side] = Some(Link { rank: ranks[0], shares: part(&face.shares, side), condition, padding });
            }
            let (basis, shares) = (modes.relaxed_basis(), face.shares);
            relaxer = Some(Relaxer::new(Seat { name, interface, subdomains, ranks, recipe, basis, shares }, formula));
        }
        let ports = [0, 1].map(|side| {
            let (rows, basis) = (rows.iter().map(|row| offers[side].start + row).collect(), modes.basis.clone());
            (ranks[side], (offers[side].piece, Port { name, rows, basis, side, link: links[side].take() }))
        });
        Some((relaxer, ports))
    };
    faces.into_iter().sorted_by_key(|(_, rows)| rows[0]).map(seat_face).collect()
}

/// One side's part of the stiffness in each mode. The parts of the two sides add up to one.
fn part(shares: &[Vector; 2], side: usize) -> Vector {
    &shares[side] / (&shares[0] + &shares[1])
}
