//! How the model is solved, and in pieces of what size.

use serde::{Deserialize, Serialize};

use super::choices::Choice;
use super::cost::model_bytes;
use super::{Machine, unknowns_a_node};
use crate::mesh::point::significant;
use crate::mesh::{Bounds, Order};
use crate::model::{Model, Relaxation, Subdomain};

/// The unknowns of a piece that is factored. Smaller pieces are cheaper to factor; larger ones have fewer shared
/// unknowns, and a smaller coarse problem.
const FACTORED_PIECE: f64 = 2000.0;
/// The unknowns of a piece in a linear transient model in 2D, which takes many time steps for each factorisation. Those
/// steps gain from fewer shared unknowns.
const STEPPED_PIECE: f64 = 4000.0;
/// The steps of a linear transient model in 2D also need fewer iterations if the parts stay whole, which pays up to
/// this many unknowns if each rank gets a few parts.
const LARGEST_WHOLE_PART: f64 = 25_000.0;
const WHOLE_PARTS_A_RANK: f64 = 6.0;
/// The most unknowns of a piece under multigrid. It merges the pieces again, so they are as large as still lets the
/// ranks share the work evenly, and lets `balancing` take over.
const LARGEST_PIECE: f64 = 12_000.0;
const PIECES_A_RANK: f64 = 16.0;
/// A part is slender if its thickness is less than this fraction of its diagonal.
const SLENDER: f64 = 0.05;
/// A plate with fewer nodes through its thickness is about as cheap to factor as a model in 2D.
const FEW_LAYERS: f64 = 8.0;
/// From this many unknowns on, multigrid is the faster in 3D.
const MULTILEVEL_FROM: f64 = 10_000.0;
const STEPPED_MULTILEVEL_FROM: f64 = 40_000.0;
const HIGH_ORDER_MULTILEVEL_FROM: f64 = 250_000.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Method {
    /// Never `Auto`, once it is chosen.
    pub relaxation: Relaxation,
    /// Whether `balancing` may take over from a `multilevel` that proves slow.
    pub has_fallback: bool,
    pub piece_unknowns: f64,
    /// A part with fewer unknowns is not cut.
    pub whole_unknowns: f64,
}

/// What slows an iteration down, at its worst in the model.
#[derive(Clone, Copy)]
pub struct Conditioning {
    /// The cell Peclet number.
    pub peclet: f64,
    /// How many wavelengths fit across the parts that have waves.
    pub waves: f64,
    pub poisson: f64,
    /// The fraction of the nodes that lie in plates of flat cells which are free to bend, or which take time steps.
    pub in_plates: f64,
    /// The fraction of the nodes that belong to elements above second order, in parts that are no solids.
    pub of_high_order: f64,
}

impl Conditioning {
    pub fn of(model: &Model, dim: usize, choices: &[Choice]) -> Self {
        let worst = |of: &dyn Fn(&Choice) -> f64| choices.iter().map(of).fold(0.0, f64::max);
        let with_waves = choices.iter().filter(|choice| choice.features.wavelength.is_finite());
        let span = with_waves.map(|choice| choice.outline.bounds).reduce(Bounds::union).map_or(0.0, Bounds::diagonal);
        let solids = || model.subdomains.iter().zip(choices).filter(|it| it.0.elasticity.is_some()).map(|it| it.1);
        let is_plate = |(part, choice): &(&Subdomain, &Choice)| {
            let outline = &choice.outline;
            let is_flat = |spacings: f64| outline.thickness < spacings * choice.spacing(dim);
            outline.thickness < SLENDER * outline.bounds.diagonal()
                && match part.elasticity {
                    Some(_) => is_flat(1.5) && !is_backed(choice, solids()),
                    None => model.time.is_some() && is_flat(2.5) && choice.layers < FEW_LAYERS,
                }
        };
        let in_plates: f64 = model.subdomains.iter().zip(choices).filter(is_plate).map(|part| part.1.nodes).sum();
        let nodes: f64 = choices.iter().map(|choice| choice.nodes).sum();
        // The graded tetrahedra of solids make pieces whose factors cost several times as much as multigrid.
        let plain = model.subdomains.iter().zip(choices).filter(|it| !it.0.geometry.value.is_solid()).map(|it| it.1);
        let of_high_order: f64 = plain.filter(|it| it.advice.element.order() > Order::Second).map(|it| it.nodes).sum();
        Self {
            of_high_order: of_high_order / nodes,
            peclet: worst(&|choice| choice.peclet(dim)),
            waves: worst(&|choice| span / choice.features.wavelength),
            poisson: worst(&|choice| choice.features.poisson),
            in_plates: in_plates / nodes,
        }
    }

    /// What makes multigrid slower than factorisation, if anything does.
    fn against_multigrid(self, unknowns: f64, is_stepped: bool) -> Option<String> {
        let Self { peclet, waves, poisson, in_plates, of_high_order } = self;
        Some(match () {
            _ if peclet > 100.0 => format!("a cell Peclet number of {}", significant(peclet, 2)),
            _ if waves > 4.0 => format!("{} waves across the model", significant(waves, 2)),
            _ if poisson > 0.497 => format!("a Poisson's ratio of {}", significant(poisson, 4)),
            _ if in_plates > 0.7 => "thin plates, whose pieces are cheap to factor".to_owned(),
            _ if is_stepped && unknowns < STEPPED_MULTILEVEL_FROM => {
                "many time steps for each factorisation".to_owned()
            }
            _ if of_high_order > 0.25 && unknowns < HIGH_ORDER_MULTILEVEL_FROM => "elements of high order".to_owned(),
            _ => return None,
        })
    }
}

/// Whether a thin part lies in a stack of `solids` that is too thick to bend like a plate.
fn is_backed<'c>(part: &Choice, solids: impl Iterator<Item = &'c Choice>) -> bool {
    let (bounds, extent) = (part.outline.bounds, part.outline.bounds.extent());
    let across = (0..3).min_by(|&a, &b| extent[a].total_cmp(&extent[b])).expect("there are three axes");
    let lies_behind = |other: &&Choice| {
        let common = bounds.intersection(other.outline.bounds).extent();
        (0..3).all(|axis| axis == across || common[axis] > 0.5 * extent[axis])
    };
    let by_height = |other: &&Choice| [other.outline.bounds.low[across], other.outline.bounds.high[across]];
    let mut layers: Vec<_> = solids.filter(lies_behind).map(|it| (by_height(&it), it.outline.thickness)).collect();
    layers.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let mut stacks = layers.chunk_by(|below, above| above.0[0] <= below.0[1] + 1e3 * bounds.round_off());
    let own = stacks.find(|stack| stack.iter().any(|layer| layer.0 == by_height(&part))).unwrap_or_default();
    own.iter().map(|layer| layer.1).sum::<f64>() >= SLENDER * bounds.diagonal()
}

/// The unknowns of a factored piece in 3D. Above second order, `FACTORED_PIECE` would be a few dozen cells. Their ragged
/// faces slow the iteration, and then fill the coarse problem.
fn piece_of_order(choices: &[Choice]) -> f64 {
    let of_part = |choice: &Choice| {
        let order = choice.advice.element.order().max(Order::Second);
        choice.nodes * (f64::from(order as u8) / 2.0).powi(2)
    };
    let nodes: f64 = choices.iter().map(|choice| choice.nodes).sum();
    FACTORED_PIECE * choices.iter().map(of_part).sum::<f64>() / nodes
}

/// The method, with the reason for it, which counts only if the user left `relaxation` open.
pub fn choose(model: &Model, dim: usize, choices: &[Choice], machine: Machine, ranks: usize) -> (Method, String) {
    let parts = model.subdomains.iter().zip(choices);
    let unknowns: f64 = parts.map(|(part, choice)| choice.nodes * unknowns_a_node(part, dim) as f64).sum();
    let plain = |relaxation, piece_unknowns| Method { relaxation, piece_unknowns, ..Method::default() };
    let fits = |method: Method, times: f64| times * model_bytes(model, dim, choices, method) <= machine.total_memory;
    let is_stepped = dim == 2 && model.time.is_some() && model.is_linear();
    let whole_unknowns = (unknowns / (WHOLE_PARTS_A_RANK * ranks.max(2) as f64)).min(LARGEST_WHOLE_PART);
    let balancing = match is_stepped {
        true => Method { whole_unknowns, ..plain(Relaxation::Balancing, STEPPED_PIECE) },
        false if dim == 3 => {
            let shared_out = unknowns / (2 * ranks.max(2)) as f64;
            plain(Relaxation::Balancing, piece_of_order(choices).min(shared_out).max(FACTORED_PIECE))
        }
        false => plain(Relaxation::Balancing, FACTORED_PIECE),
    };
    let large = (unknowns / (PIECES_A_RANK * ranks as f64)).clamp(FACTORED_PIECE, LARGEST_PIECE);
    let (multilevel, conditioning) = (plain(Relaxation::Multilevel, large), Conditioning::of(model, dim, choices));
    let (method, reason) = match model.solve.relaxation {
        Relaxation::Multilevel => (multilevel, ""),
        _ if model.has_formulas() => (plain(Relaxation::Balancing, FACTORED_PIECE), ""),
        Relaxation::Auto if !fits(balancing, 1.0) => (multilevel, "factors would not fit in memory"),
        Relaxation::Auto if dim == 3 && unknowns >= MULTILEVEL_FROM => {
            // On hard models, `balancing` enlarges its coarse problem.
            if let Some(obstacle) = conditioning
                .against_multigrid(unknowns, model.time.is_some() && model.is_linear())
                .filter(|_| fits(balancing, 2.0))
            {
                return (balancing, format!("multigrid would be slower, with {obstacle}"));
            }
            let is_calm = conditioning.peclet == 0.0 && conditioning.waves == 0.0 && conditioning.poisson <= 0.48;
            let is_safe = is_calm && fits(plain(Relaxation::Balancing, large), 1.0);
            let piece_unknowns = if is_safe { large } else { FACTORED_PIECE };
            (Method { has_fallback: true, piece_unknowns, ..multilevel }, "in 3D, multigrid costs less than factors")
        }
        _ if dim == 2 => (balancing, "in 2D, factors cost less than multigrid"),
        _ => (balancing, "the model is small enough to factor"),
    };
    (method, reason.to_owned())
}
