//! The time and the memory that a run will take on any number of ranks.

mod part;

use itertools::Itertools;

use super::choices::Choice;
use super::cost::{check_bytes, contact_bytes, history_bytes};
use super::history::{Cost, Traits};
use super::{Adviser, unknowns_a_node};
use crate::model::{Model, Relaxation};
use part::Part;

/// `experience::best_rate` on the core to which the formulas were fitted.
const REFERENCE_RATE: f64 = 7e6;
/// The fraction of a run that goes into dense kernels, such as factoring.
const IN_KERNELS: f64 = 1.0 / 3.0;
const PROCESS_SECONDS: f64 = 0.01;
const PROCESS_BYTES: f64 = 2.9e7;
const MPI_BYTES: f64 = 1.2e7;
/// The seconds that the MPI launcher takes, which the summary does not count.
const MPI_SECONDS: f64 = 0.3;
/// The seconds that each doubling of the ranks adds to the sums and exchanges of one iteration.
const ROUND_SECONDS: f64 = 6e-5;
/// The serial fractions of the work on pieces (Amdahl's law): what a rank's other threads do not help with, and what
/// all ranks wait for.
const SERIAL_ON_THREADS: f64 = 0.1;
const SERIAL_ON_RANKS: f64 = 0.01;
/// The fraction of the writing that the root does alone.
const ROOTS_WRITING: f64 = 0.4;
/// Twice the ranks are worth asking for if they are this much faster.
const WORTHWHILE: f64 = 1.35;

/// How many times longer than the formulas say a core takes that factors at this `rate`. A slow core is slow at
/// everything, but a fast one owes its rate to wider vectors, from which only the kernels gain.
pub fn slowness(rate: f64) -> f64 {
    let of_kernels = REFERENCE_RATE / rate;
    of_kernels.max(1.0 - IN_KERNELS * (1.0 - of_kernels))
}

/// The numbers of time steps of a transient run. The default stands for a steady run.
#[derive(Clone, Copy, Default)]
pub struct Timetable {
    pub steps: usize,
    /// How often the step's length or the scheme starts afresh.
    pub starts: usize,
    pub written_steps: usize,
}

/// The expected work and memory of a run. Times are in seconds of one core.
pub struct Forecast {
    /// By subdomain, the seconds of all that is done on its pieces.
    pub work: Vec<f64>,
    /// By subdomain, the seconds of what its lead does alone.
    meshing: Vec<f64>,
    writing: f64,
    iterations: f64,
    pieces: f64,
    bytes: f64,
    /// The run's traits for the history, as if on one rank with one thread, and with no node's name.
    pub traits: Traits,
}

impl Forecast {
    pub(super) fn new(adviser: &Adviser, model: &Model) -> Self {
        let Adviser { dim, method, timetable, ref choices, .. } = *adviser;
        let setting = part::Setting::new(model, dim, choices, method, timetable);
        let parts = model.subdomains.iter().zip(choices);
        let unknowns = parts.clone().map(|(part, choice)| choice.nodes * unknowns_a_node(part, dim) as f64).sum();
        let checked = parts.clone().filter(|_| model.solve.accuracy.is_some());
        let of_check: f64 = checked.map(|(part, it)| check_bytes(part, dim, it.nodes, it.advice.element.order())).sum();
        let parts = parts.map(|(subdomain, choice)| Part::new(&setting, subdomain, choice)).collect_vec();
        let is_indefinite =
            |Choice { features, .. }: &Choice| features.wavelength.min(features.diffusion_length).is_finite();
        let relaxation = match model.has_formulas() {
            true => format!("{} ({:?})", model.recipe(None).relaxation.name(), model.solve.policy).to_lowercase(),
            false => Relaxation::name(method.relaxation).to_owned(),
        };
        Self {
            work: parts.iter().map(|part| part.work).collect(),
            meshing: parts.iter().map(|part| part.meshing).collect(),
            writing: parts.iter().map(|part| part.writing).sum(),
            iterations: setting.iterations(),
            pieces: parts.iter().map(|part| part.pieces).sum(),
            bytes: f64::max(parts.iter().map(|part| part.bytes).sum::<f64>() + of_check, contact_bytes(choices))
                + history_bytes(model, timetable),
            traits: Traits {
                node: String::new(),
                ranks: 1,
                threads: 1,
                dimension: dim,
                relaxation,
                unknowns,
                cells: choices.iter().map(|choice| choice.cells).sum(),
                subdomains: choices.len(),
                steps: timetable.steps.max(1),
                elastic: model.has_solids(),
                nonlinear: !model.is_linear(),
                indefinite: choices.iter().any(is_indefinite),
            },
        }
    }

    /// The time and the memory on so many ranks and threads. The seconds are those that the summary counts.
    pub fn cost(&self, ranks: usize, threads: usize) -> Cost {
        let (ranks, threads) = (ranks as f64, threads as f64);
        let shared = |serial: f64, among: f64| serial + (1.0 - serial) / among;
        let used = ranks.min(self.pieces);
        let on_pieces = shared(SERIAL_ON_RANKS, used) * shared(SERIAL_ON_THREADS, threads.min(self.pieces / used));
        let meshing = self.meshing.iter().copied().fold(self.meshing.iter().sum::<f64>() / (ranks * threads), f64::max);
        let writing = self.writing * (ROOTS_WRITING + (1.0 - ROOTS_WRITING) * on_pieces);
        let talking = ROUND_SECONDS * (self.iterations + 50.0) * ranks.log2();
        Cost {
            seconds: PROCESS_SECONDS + meshing + self.work.iter().sum::<f64>() * on_pieces + writing + talking,
            bytes: self.bytes + ranks * (PROCESS_BYTES + if ranks > 1.0 { MPI_BYTES } else { 0.0 }),
        }
    }

    /// How many ranks of one core each are worth asking for, if nodes take `slowness` times as long as the formulas
    /// say.
    pub fn worthwhile_ranks(&self, slowness: f64) -> usize {
        let seconds = |ranks: usize| slowness * self.cost(ranks, 1).seconds + if ranks > 1 { MPI_SECONDS } else { 0.0 };
        (0..20)
            .map(|doublings| 1 << doublings)
            .find(|&ranks| seconds(ranks) < WORTHWHILE * seconds(2 * ranks))
            .unwrap_or(1 << 20)
    }
}
