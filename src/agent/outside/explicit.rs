//! A solver that cannot roll back, and so cannot be probed. Its stand-in starts as the plain staggered scheme would
//! have it: soft if the solver takes values, and stiff if it takes fluxes. That is unstable if the solver is the
//! opposite, so the stand-in learns the solver's stiffness from the steps themselves.

use itertools::{Itertools, izip};

use super::link::Link;
use super::pair::{Pair, distance};
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::mesh::point::{rounded, significant};
use crate::outside::Data;
use crate::protocol::TimeLevel;

/// The contrast of the first stand-in with the neighbours.
const CONTRAST: f64 = 100.0;
/// The weight that the evidence of earlier steps keeps in each new one.
const MEMORY: f64 = 0.5;
/// The drift starts slowly after a step that has shown the stiffness, so that an instability shows while it is small.
const DRIFT_GROWTH: f64 = 1.03;
const FASTEST_DRIFT: f64 = 2.0;
/// A smaller change of a stiffness than this factor is not worth a new assembly.
const NOTABLE: f64 = 1.2;
/// An answer may move the values by this fraction of their size, or twice as far as the last one did. A longer move may
/// be the overshoot of a stand-in that is far too soft, and the solver could not take back a step with such data.
const TRUSTED: f64 = 0.1;
/// A mismatch above this fraction of the range of the values gets a warning.
const ACCEPTABLE: f64 = 0.01;
/// A mismatch that has grown in this many steps in a row, to a third of the range, shows that the run diverges.
const GROWING: usize = 12;

/// One stiffness of the stand-in, with the sums of a regression of fluxes on values.
struct Stiffness {
    first: f64,
    /// The best estimate. The stand-in has the `present` one.
    best: f64,
    present: f64,
    /// The factor by which the estimate returns to the first in a step that speaks against it.
    drift: f64,
    /// The sums of values times values, values times fluxes, and fluxes times fluxes.
    sums: [f64; 3],
}

impl Stiffness {
    fn new(first: f64) -> Self {
        Self { first, best: first, drift: FASTEST_DRIFT, present: first, sums: [0.0; 3] }
    }

    fn set(&mut self, stiffness: f64) {
        (self.best, self.present) = (stiffness, stiffness);
    }

    /// Takes in a change of the values and the fluxes, where a stiffness of one would give the energy `unit`. Changes
    /// that the neighbours cause show the solver's stiffness. Those that the solver causes have the opposite sign, and
    /// lead back to the first stiffness.
    fn learn(&mut self, kind: Data, change: &Pair, unit: f64, noise: f64) -> bool {
        let Pair { values, fluxes } = change;
        if max_abs(values) <= noise || unit <= 0.0 {
            return false;
        }
        let sums = [unit, dot(values, fluxes), dot(fluxes, fluxes) * dot(values, values) / unit];
        izip!(&mut self.sums, sums).for_each(|(sum, new)| *sum = MEMORY * *sum + new);
        let [unit, energy, square] = self.sums;
        let is_clear = energy > 0.5 * (unit * square).sqrt();
        self.drift = if is_clear { 1.0 } else { (self.drift * DRIFT_GROWTH).min(FASTEST_DRIFT) };
        let drift = self.drift;
        self.best = match kind {
            Data::Values | Data::Fluxes if energy <= 0.0 => self.first.clamp(self.best / drift, self.best * drift),
            _ if !is_clear => self.best,
            Data::Values => (energy / unit).max(self.first),
            Data::Fluxes => (energy / unit).min(self.first),
            Data::Robin => energy / unit,
        };
        let is_notable = !(1.0 / NOTABLE..NOTABLE).contains(&(self.best / self.present));
        self.present = if is_notable { self.best } else { self.present };
        is_notable
    }
}

pub struct Explicit {
    /// The stand-in's conductivity factor and its leak.
    factor: Stiffness,
    leak: Stiffness,
    /// The solver's last two solutions, the latest first.
    history: Vec<Pair>,
    /// The size of the model's values, where those at the ports are smaller.
    typical_value: f64,
    /// The largest flux for each unit of area by which the last answer has differed from the stand-in's.
    surplus: f64,
    /// The time of the solver's last step.
    pub time: f64,
    /// The lowest and the highest value at the ports so far.
    range: [f64; 2],
    /// The last mismatch, the steps in a row in which it has grown, its integral over time, and that time.
    mismatch: f64,
    growing: usize,
    integrals: [f64; 2],
}

impl Explicit {
    /// Gives the replica its first fit. `start` is a guess at the solver's solution at the start.
    pub fn new(link: &Link, replica: &mut SurrogateOperator, start: &Pair, typical_value: f64) -> Self {
        let [softest, stiffest] = link.comparable;
        let (factor, leakiness) = match link.kind {
            Data::Values if link.subdomain.has_law(link.field) => (1.0, (softest / CONTRAST).min(1.0) / CONTRAST),
            Data::Values => (softest / CONTRAST, 1.0 / CONTRAST),
            Data::Robin => (stiffest, 0.1),
            Data::Fluxes => (stiffest * CONTRAST, 1.0),
        };
        replica.factor = factor;
        let leak = leakiness * replica.diagonal().iter().sum::<f64>() / link.ports.areas.iter().sum::<f64>();
        let explicit = Self {
            factor: Stiffness::new(factor),
            leak: Stiffness::new(leak),
            history: vec![start.clone()],
            typical_value: if typical_value == 0.0 { 1.0 } else { typical_value.abs() },
            surplus: 0.0,
            time: f64::NAN,
            range: [f64::INFINITY, f64::NEG_INFINITY],
            mismatch: 0.0,
            growing: 0,
            integrals: [0.0; 2],
        };
        explicit.apply(replica);
        explicit
    }

    fn apply(&self, replica: &mut SurrogateOperator) {
        replica.factor = self.factor.present;
        replica.set_even_leak(self.leak.present);
    }

    /// The solver's solution of the step before its last.
    pub fn earlier_answer(&self) -> Option<&Pair> {
        self.history.get(1)
    }

    /// Goes on from a checkpoint, whose fit the replica has.
    pub fn resume(&mut self, replica: &SurrogateOperator) {
        self.factor.set(replica.factor);
        self.leak.set(max_abs(replica.leaks()));
        (self.history, self.time) = (Vec::new(), f64::NAN);
    }

    /// Fits the replica to what is unexpected in the solver's new solution. Tells whether the replica has changed.
    pub fn learn(
        &mut self,
        link: &Link,
        replica: &mut SurrogateOperator,
        [asked, pair]: [&Pair; 2],
        step: TimeLevel,
    ) -> bool {
        let surpluses = izip!(&pair.fluxes, &asked.fluxes, &link.ports.areas).map(|(a, b, area)| (a - b) / area);
        self.surplus =
            if link.kind == Data::Values { max_abs(&surpluses.filter(|it| it.is_finite()).collect_vec()) } else { 0.0 };
        let expected = match &self.history[..] {
            [last, before] if step.lengths[1] > 0.0 => {
                last.plus((step.lengths[0] / step.lengths[1]).min(2.0), &last.plus(-1.0, before))
            }
            history => history.first().unwrap_or(pair).clone(),
        };
        self.history.insert(0, pair.clone());
        // The guess at the start is no solution to extrapolate from.
        self.history.truncate(if self.time.is_nan() { 1 } else { 2 });
        self.time = step.time;

        let (change, areas) = (pair.plus(-1.0, &expected), &link.ports.areas);
        let (area, noise) = (areas.iter().sum::<f64>(), 1e-6 * max_abs(&pair.values));
        let (rise, total) = (dot(&change.values, areas) / area, change.fluxes.iter().sum::<f64>());
        let level = Pair { values: vec![rise], fluxes: vec![total] };
        let leaks_otherwise = self.leak.learn(link.kind, &level, area * rise * rise, noise);

        let values = change.values.iter().map(|value| value - rise).collect_vec();
        let leaked = izip!(replica.leaked(&values), areas)
            .map(|(leaked, share)| leaked * self.leak.present / max_abs(replica.leaks()) + total * share / area);
        let fluxes = izip!(&change.fluxes, leaked).map(|(flux, leaked)| flux - leaked).collect();
        let unit = dot(&values, &replica.conducted(&values));
        let conducts_otherwise = self.factor.learn(link.kind, &Pair { values, fluxes }, unit, noise);
        self.apply(replica);
        leaks_otherwise || conducts_otherwise
    }

    /// Stiffens the replica if the answer has moved the `values` too far from the `asked` ones, and tells whether it has.
    pub fn restrain(&mut self, replica: &mut SurrogateOperator, asked: &[f64], values: &[f64]) -> bool {
        let limit = (TRUSTED * max_abs(asked).max(self.typical_value)).max(2.0 * self.mismatch);
        let overshoots = distance(asked, values) > 2.0 * limit && self.surplus / limit > NOTABLE * self.leak.present;
        if overshoots {
            self.leak.set(self.surplus / limit);
            self.apply(replica);
        }
        overshoots
    }

    /// Notes how far the `values` at the end of a step are from those that the solver was `asked` about. Returns the
    /// cause if the run diverges.
    pub fn note(&mut self, asked: &[f64], values: &[f64], length: f64) -> Option<String> {
        let mismatch = distance(asked, values);
        values.iter().for_each(|&value| self.range = [self.range[0].min(value), self.range[1].max(value)]);
        self.growing = if mismatch > self.mismatch { self.growing + 1 } else { 0 };
        self.mismatch = mismatch;
        self.integrals = [self.integrals[0] + mismatch * length, self.integrals[1] + length];
        (self.growing >= GROWING && 3.0 * mismatch > self.range[1] - self.range[0]).then(|| {
            format!(
                "the explicit coupling diverges, and at t = {} the two sides differ by {}; check the sign of its \
                 fluxes, let it take the other kind of data, or let it roll back",
                rounded(self.time),
                significant(mismatch, 2)
            )
        })
    }

    /// A warning, as the end of a sentence about the solver, if the two sides have differed much.
    pub fn doubt(&self) -> Option<String> {
        let (mean, range) = (self.integrals[0] / self.integrals[1], self.range[1] - self.range[0]);
        let least = (ACCEPTABLE * range).max(1e-6 * max_abs(&self.range));
        (mean.max(self.mismatch) > least).then(|| {
            format!(
                "is coupled explicitly, and its interface differs from the model's by {} in the mean and {} at the end, \
                 where the values span {}; shorten `time.step`",
                significant(mean, 2),
                significant(self.mismatch, 2),
                significant(range, 2)
            )
        })
    }
}
