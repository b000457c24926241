//! Decides after each pass whether to go on, and how far, and says what stands in the way of the request.

use itertools::Itertools;

use super::Outlook;
use crate::adviser::gibibytes;
use crate::mesh::point::significant;
use crate::model::Model;

/// Refinement aims at this fraction of the allowed squared error. A pass that just misses costs more than a few cells
/// too many.
const AIM: f64 = 0.55;
/// Forecasts from a coarse mesh are rough, so a pass multiplies the cells by at most this.
const GROWTH: f64 = 8.0;
/// The fraction of the memory that the check, the solve with every edge halved, may be expected to take.
const ROOM: f64 = 0.5;
/// Once the checks take this much memory, a forecast that the request is far out of reach can be trusted.
const TRUSTED_BYTES: f64 = 4e8;
const MOST_PASSES: usize = 40;
/// Smaller errors are lost among those of the iteration and of round-off.
const FINEST: f64 = 1e-11;

/// What one pass found. All errors here are squared.
pub struct Standing {
    pub now: Outlook,
    /// The error that no refinement removes, including that of the meshes which the user gave.
    pub least: f64,
    /// Each subdomain whose mesh the user gave, with its error.
    pub given: Vec<(usize, f64)>,
    pub of_time_steps: f64,
}

pub enum Verdict {
    Met,
    /// Refine until the squared error of the meshes is `wanted`, with no more cells and bytes than `most` has.
    Refine {
        wanted: f64,
        most: Outlook,
    },
    Limited(Limit),
}

pub enum Limit {
    GivenMeshes(Vec<usize>),
    TimeStep(f64),
    Singularity,
    RoundOff,
    /// Memory is too short; the number is the bytes that would be needed.
    Memory(f64),
    Passes,
    /// A trial solve failed for this reason.
    Failure(String),
}

pub struct Goal {
    accuracy: f64,
    memory: f64,
    passes: usize,
    /// The squared error that the last refinement was to leave.
    promised: f64,
}

impl Goal {
    pub fn new(accuracy: f64, memory: f64) -> Self {
        Self { accuracy, memory, passes: 0, promised: f64::INFINITY }
    }

    pub fn allowed(&self) -> f64 {
        self.accuracy.max(FINEST).powi(2)
    }

    pub fn fits(&self, bytes: f64) -> bool {
        bytes <= ROOM * self.memory
    }

    pub fn judge(&mut self, standing: &Standing) -> Verdict {
        self.passes += 1;
        let (fixed, open) = (standing.least + standing.of_time_steps, standing.now.squared_error - standing.least);
        // Beside an error that must stay, a much smaller one is not worth removing.
        let allowed = if fixed < self.allowed() { (self.allowed() - fixed).max(0.01 * fixed) } else { 0.1 * fixed };
        let is_met = fixed + open <= self.accuracy.powi(2);
        if self.passes < MOST_PASSES && open > allowed {
            let caution = (self.promised / standing.now.squared_error).clamp(0.3, 1.0);
            let most = Outlook { cells: GROWTH * standing.now.cells, bytes: ROOM * self.memory, ..standing.now };
            return Verdict::Refine { wanted: standing.least + AIM * caution * allowed, most };
        }
        let of_given: f64 = standing.given.iter().map(|given| given.1).sum();
        let at_tips = standing.least - of_given;
        Verdict::Limited(match () {
            _ if is_met => return Verdict::Met,
            _ if open > allowed => Limit::Passes,
            _ if fixed + open <= FINEST * FINEST => Limit::RoundOff,
            _ if standing.of_time_steps > of_given.max(at_tips) => Limit::TimeStep(standing.of_time_steps.sqrt()),
            _ if at_tips > of_given => Limit::Singularity,
            _ => {
                let worst = standing.given.iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
                let notable = worst.iter().take_while(|given| given.1 >= 0.1 * worst[0].1);
                Limit::GivenMeshes(notable.map(|given| given.0).collect())
            }
        })
    }

    /// Whether the refinement that is `taken` is worth a pass, where the one that is `needed` would meet the request.
    pub fn approve(&mut self, now: Outlook, taken: Outlook, needed: Outlook) -> Result<(), Limit> {
        self.promised = taken.squared_error;
        let is_hopeless = now.bytes > TRUSTED_BYTES && needed.bytes > 10.0 * self.memory;
        if is_hopeless || (!self.fits(needed.bytes) && taken.bytes < 1.3 * now.bytes) {
            return Err(Limit::Memory(needed.bytes / ROOM));
        }
        Ok(())
    }

    /// The warning that a limit kept the run from its `accuracy`, or `None` if that is met all the same. `estimate` is
    /// NaN if there is none.
    pub fn warning(&self, model: &Model, estimate: f64, limit: &Limit) -> Option<String> {
        let cause = match limit {
            _ if estimate <= self.accuracy => return None,
            Limit::GivenMeshes(subdomains) => format!(
                "it is limited by the given mesh of {}; use a finer one, --refine, or leave `size` and `cells` open",
                model.list_subdomains(subdomains)
            ),
            Limit::TimeStep(error) => {
                format!("it is limited by the time steps, which leave {}; shorten `time.step`", significant(*error, 2))
            }
            Limit::Singularity => "it is limited by a singular point, around which the cells are as small as they can \
                                   be; round that corner, or lessen the contrast there"
                .to_owned(),
            Limit::RoundOff => format!("it is limited by round-off; ask for {FINEST:e} or more"),
            Limit::Memory(bytes) => format!(
                "it is limited by memory, since finer meshes and their check need about {} GiB, and {} GiB are there; ask \
                 for less, or run on more nodes",
                gibibytes(*bytes),
                gibibytes(self.memory)
            ),
            Limit::Passes => {
                format!("it still falls too slowly after {MOST_PASSES} refinements of the meshes; ask for less")
            }
            Limit::Failure(reason) => format!("a trial on finer meshes failed: {reason}"),
        };
        let accuracy = significant(self.accuracy, 3);
        Some(match estimate.is_nan() {
            true => format!("`accuracy` = {accuracy} is not assured: the error could not be estimated, as {cause}"),
            false => format!(
                "`accuracy` = {accuracy} is not met: the estimated error is {}, and {cause}",
                significant(estimate, 2)
            ),
        })
    }
}
