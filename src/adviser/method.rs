//! How the model is solved, and in pieces of what size.

use serde::{Deserialize, Serialize};

use super::cost::model_bytes;
use super::{Advice, Machine, unknowns_a_node};
use crate::model::{Model, Relaxation, Subdomain};

/// Smaller pieces are cheaper to factor; larger ones have fewer shared unknowns, and a smaller coarse problem.
const FACTORED_PIECE: f64 = 2000.0;
/// A linear model in 2D takes many time steps for each factorisation, and those gain from fewer shared unknowns.
const STEPPED_PIECE: f64 = 4000.0;
/// Multigrid merges the pieces again, so they are as large as lets the ranks share the work evenly, and `balancing`
/// take over.
const LARGEST_PIECE: f64 = 12_000.0;
const PIECES_A_RANK: f64 = 16.0;
/// From this many unknowns on, multigrid is the faster in 3D.
const MULTILEVEL_FROM: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Method {
    /// Never `Auto`, once it is chosen.
    pub relaxation: Relaxation,
    /// Whether `balancing` may take over from a `multilevel` that proves slow.
    pub has_fallback: bool,
    pub piece_unknowns: f64,
}

pub fn choose_method(model: &Model, dim: usize, advice: &[Advice], machine: Machine, ranks: usize) -> Method {
    let unknowns: f64 = model
        .subdomains
        .iter()
        .zip(advice)
        .map(|(part, advice)| advice.nodes * unknowns_a_node(part, dim) as f64)
        .sum();
    let plain = |relaxation, piece_unknowns| Method { relaxation, has_fallback: false, piece_unknowns };
    let fits = |method: Method| model_bytes(model, dim, advice, method) <= machine.total_memory;
    let is_stepped = dim == 2 && model.time.is_some() && model.is_linear();
    let balancing = plain(Relaxation::Balancing, if is_stepped { STEPPED_PIECE } else { FACTORED_PIECE });
    let large = (unknowns / (PIECES_A_RANK * ranks as f64)).clamp(FACTORED_PIECE, LARGEST_PIECE);
    let multilevel = plain(Relaxation::Multilevel, large);
    match model.solve.relaxation {
        Relaxation::Multilevel => multilevel,
        _ if model.has_formulas() => plain(Relaxation::Balancing, FACTORED_PIECE),
        Relaxation::Auto if !fits(balancing) => multilevel,
        Relaxation::Auto if dim == 3 && unknowns >= MULTILEVEL_FROM => {
            let is_safe = !model.subdomains.iter().any(troubles_multigrid) && fits(plain(Relaxation::Balancing, large));
            Method { has_fallback: true, piece_unknowns: if is_safe { large } else { FACTORED_PIECE }, ..multilevel }
        }
        _ => balancing,
    }
}

/// Convection, waves and solids that are nearly incompressible may do so.
fn troubles_multigrid(subdomain: &Subdomain) -> bool {
    let is_negative = |reaction: Option<f64>| reaction.is_some_and(|reaction| reaction < 0.0);
    subdomain.heat.iter().any(|heat| heat.velocity.is_some() || is_negative(heat.reaction.value.as_constant()))
        || subdomain.elasticity.iter().any(|solid| solid.poisson.value.as_constant().is_some_and(|ratio| ratio > 0.48))
}
