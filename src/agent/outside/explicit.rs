//! A solver that cannot roll back, and so cannot be probed. Its stand-in starts as the plain staggered scheme would
//! have it: soft if the solver takes values, and stiff if it takes fluxes. That is unstable if the solver is the
//! opposite, so the stand-in takes on the solver's stiffness as the steps show it. Robin data have the stiffness of
//! the neighbours, so that the solver answers as if it were joined to them, and its stand-in has that of the softer side.

use itertools::izip;

use super::gain::Gain;
use super::link::Link;
use super::mismatch::Mismatch;
use super::pair::Pair;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::outside::Data;
use crate::protocol::TimeLevel;

/// The contrast of the first stand-in with the neighbours.
const CONTRAST: f64 = 100.0;
/// The stand-in's conduction beside its leak. It is small, since a solver may be no stiffer against ripples.
const CONDUCTION: f64 = 0.1;
/// A smaller change of the stiffness than this factor is not worth a new assembly.
const NOTABLE: f64 = 1.2;
/// Until the gain is measured, an answer may move the values by this fraction of their size, or twice as far as the last
/// one did. A longer move may be an overshoot, and the solver could not take back a step with such data.
const TRUSTED: f64 = 0.1;
/// The factor by which that restraint eases in each step.
const EASING: f64 = 1.5;
/// The share of its last change with which a soft solver's flux goes on. With all of it, one that stores heat swings up.
const MOMENTUM: f64 = 0.5;

pub struct Explicit {
    kind: Data,
    /// The solver's stiffness if it takes values, and its compliance if it takes fluxes.
    gain: Gain,
    /// The gain that keeps the steps within what is trusted, and the one that the stand-in has.
    restraint: f64,
    present: f64,
    first: f64,
    /// The stiffness of the softest neighbour.
    softest: f64,
    /// The stiffness of the neighbours in a step, for Robin data.
    neighbours: f64,
    /// The leak of a stand-in with a stiffness of one.
    unit_leak: f64,
    /// The solver's last solution, and the one before it.
    last: Option<Pair>,
    before: Option<Pair>,
    /// The size of the model's values, where those at the ports are smaller.
    typical_value: f64,
    /// The time of the solver's last step.
    pub time: f64,
    /// How the last answer has moved the values from those that were predicted.
    last_move: Vec<f64>,
    pub mismatch: Mismatch,
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    izip!(a, b).map(|(a, b)| a - b).collect()
}

/// Turns a stiffness into a gain, or back.
fn inverted_if_fluxes(kind: Data, number: f64) -> f64 {
    if kind == Data::Fluxes { number.recip() } else { number }
}

/// Scales fluxes so that each port counts by its area in their products.
fn weighted(replica: &SurrogateOperator, lists: [&[f64]; 2]) -> [Vec<f64>; 2] {
    let diagonal = replica.diagonal();
    let mean = diagonal.iter().sum::<f64>() / diagonal.len() as f64;
    lists.map(|fluxes| izip!(fluxes, &diagonal).map(|(flux, own)| flux * (mean / own).sqrt()).collect())
}

impl Explicit {
    /// Gives the replica its first fit. `start` is a guess at the solver's solution at the start.
    pub fn new(link: &Link, replica: &mut SurrogateOperator, start: &Pair, typical_value: f64) -> Self {
        let [softest, stiffest] = link.comparable;
        let first = match link.kind {
            Data::Values => softest / (CONTRAST * CONTRAST),
            Data::Robin => stiffest / 2.0,
            Data::Fluxes => 1.0 / (stiffest * CONTRAST),
        };
        replica.factor = 1.0;
        let explicit = Self {
            kind: link.kind,
            gain: Gain::new(first, first),
            restraint: 0.0,
            present: first,
            first,
            softest,
            neighbours: first,
            unit_leak: replica.diagonal().iter().sum::<f64>() / link.ports.areas.iter().sum::<f64>(),
            last: Some(start.clone()),
            before: None,
            typical_value: if typical_value == 0.0 { 1.0 } else { typical_value.abs() },
            time: f64::NAN,
            last_move: vec![0.0; start.values.len()],
            mismatch: Mismatch::new(start.values.len()),
        };
        explicit.apply(replica);
        explicit
    }

    fn apply(&self, replica: &mut SurrogateOperator) {
        let stiffness = inverted_if_fluxes(self.kind, self.present);
        // The first conduction decides which side gives the flux. A weak one would leave that to the stand-in's
        // multipliers, which are less accurate. Their penalty follows it, and would pass for a stiff neighbour.
        replica.factor = CONDUCTION
            * match self.kind {
                Data::Values => stiffness.max(self.softest),
                Data::Robin => stiffness.min(self.softest),
                Data::Fluxes => stiffness,
            };
        replica.set_even_leak(self.unit_leak * stiffness);
    }

    /// The stand-in's fluxes for these values, as far as they follow the gain.
    fn response(&self, replica: &SurrogateOperator, values: &[f64]) -> Vec<f64> {
        let factor = CONDUCTION * inverted_if_fluxes(self.kind, self.present);
        izip!(replica.conducted(values), replica.leaked(values)).map(|(a, b)| factor * a + b).collect()
    }

    /// Gives the replica the present gain, and tells whether it has changed.
    fn refit(&mut self, replica: &mut SurrogateOperator) -> bool {
        let gain = self.gain.estimate.max(self.restraint);
        let is_notable = !(1.0 / NOTABLE..NOTABLE).contains(&(gain / self.present));
        if is_notable {
            self.present = gain;
            self.apply(replica);
        }
        is_notable
    }

    /// The conductances of Robin data.
    pub fn conductances(&self, replica: &SurrogateOperator, areas: &[f64]) -> Vec<f64> {
        let diagonal = replica.diagonal();
        let scale = self.neighbours * self.unit_leak * areas.iter().sum::<f64>() / diagonal.iter().sum::<f64>();
        diagonal.into_iter().map(|own| scale * own).collect()
    }

    /// The solution from which the solver's last one is extrapolated.
    pub fn earlier_answer(&self) -> Option<Pair> {
        let (last, mut before) = (self.last.as_ref()?, self.before.clone()?);
        if self.kind == Data::Fluxes && self.gain.is_measured {
            izip!(&mut before.fluxes, &last.fluxes).for_each(|(flux, last)| *flux = last + MOMENTUM * (*flux - last));
        }
        Some(before)
    }

    /// Goes on from a checkpoint, whose fit the replica has.
    pub fn resume(&mut self, replica: &SurrogateOperator) {
        self.present = inverted_if_fluxes(self.kind, max_abs(replica.leaks()) / self.unit_leak);
        (self.gain, self.restraint) = (Gain::new(self.first, self.present), 0.0);
        (self.last, self.before, self.time) = (None, None, f64::NAN);
    }

    /// Fits the replica to what is unexpected in the solver's new solution. Tells whether the replica has changed.
    pub fn learn(&mut self, replica: &mut SurrogateOperator, answer: &Pair, step: TimeLevel) -> bool {
        let mut change = answer.plus(-1.0, self.last.as_ref().unwrap_or(answer));
        if let Some((last, before)) = self.last.as_ref().zip(self.earlier_answer()).filter(|_| step.lengths[1] > 0.0) {
            change = change.plus((step.lengths[0] / step.lengths[1]).min(2.0), &before.plus(-1.0, last));
        }
        // The guess at the start is no solution to extrapolate from.
        self.before = self.last.replace(answer.clone()).filter(|_| !self.time.is_nan());
        self.time = step.time;
        if max_abs(&change.values) > 1e-9 * max_abs(&answer.values) {
            let [of_values, of_fluxes] = weighted(replica, [&self.response(replica, &change.values), &change.fluxes]);
            match self.kind {
                Data::Values => self.gain.learn(self.present, &of_values, &of_fluxes),
                Data::Fluxes => self.gain.learn(self.present, &of_fluxes, &of_values),
                Data::Robin => self.gain.bound = self.gain.at_most(self.present, &of_values, &of_fluxes),
            }
        }
        self.restraint = if self.gain.is_measured { 0.0 } else { self.restraint / EASING };
        self.refit(replica)
    }

    /// Fits the replica to the `values` that the model has with the solver's answer. Tells whether it has changed.
    pub fn review(&mut self, replica: &mut SurrogateOperator, [asked, answer]: [&Pair; 2], values: &[f64]) -> bool {
        let [step, gap] = [asked, answer].map(|from| difference(values, &from.values));
        let (moved, size) = (max_abs(&step), max_abs(&asked.values));
        let limit = (TRUSTED * size.max(self.typical_value)).max(2.0 * self.mismatch.last);
        let swings = dot(&step, &self.last_move) < 0.0;
        let needs_fit = match self.kind {
            Data::Robin => moved > 1e-6 * size,
            _ => moved > 2.0 * limit && (swings || !self.gain.is_measured),
        };
        if !needs_fit {
            return false;
        }
        // The neighbours alone have made the step from the asked data to the new ones, so it shows their stiffness.
        let work = dot(&step, &asked.fluxes) - dot(&step, &answer.fluxes) - dot(&step, &replica.apply_schur(&gap));
        let contrast = (work / dot(&step, &self.response(replica, &step))).max(1e-12);
        if self.kind == Data::Robin {
            let least = self.softest / (CONTRAST * CONTRAST);
            self.neighbours = (self.present * contrast).min(CONTRAST * self.neighbours).max(least);
            self.gain.estimate = self.neighbours.min(self.gain.bound).max(least);
        } else {
            // A swing that grows so fast disproves the bound.
            self.gain.bound = if swings { f64::INFINITY } else { self.gain.bound };
            let whole = self.present * (1.0 + inverted_if_fluxes(self.kind, contrast));
            self.restraint = (whole * moved / limit).min(self.gain.bound);
        }
        self.refit(replica)
    }

    /// Notes how the model's `values` at the end of a step differ from the solver's. Returns the cause if they diverge.
    pub fn note(
        &mut self,
        replica: &SurrogateOperator,
        [asked, answer]: [&Pair; 2],
        values: &[f64],
        length: f64,
    ) -> Option<String> {
        self.last_move = difference(values, &asked.values);
        let excesses = replica.apply_schur(&difference(values, &answer.values));
        self.mismatch.note(answer, values, &excesses, length);
        self.mismatch.divergence(self.time, TRUSTED * self.typical_value)
    }
}
