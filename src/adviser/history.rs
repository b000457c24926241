//! Fits the forecasts to the runs that were measured. It changes no choice, so no solution depends on it.
//!
//! The logarithm of measured over expected cost is taken to be a constant of the node, plus a part that similar runs
//! have in common. Each is a weighted mean that starts from a guess.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Raised whenever the formulas of `forecast` change, since older entries then describe other errors.
pub const FORMULAS: u32 = 1;
const MOST_ALIKE: usize = 5;
const MOST_RUNS: usize = 300;
/// The weights of the two prior guesses, each as a number of runs.
const GUESS_OF_NODE: f64 = 2.0;
const GUESS_OF_KIND: f64 = 0.1;

/// What makes two runs alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    pub node: String,
    pub ranks: usize,
    pub threads: usize,
    pub dimension: usize,
    pub relaxation: String,
    pub unknowns: f64,
    pub cells: f64,
    pub subdomains: usize,
    /// The number of time steps, or one in a steady run.
    pub steps: usize,
    pub elastic: bool,
    pub nonlinear: bool,
    /// Whether the model has convection or waves.
    pub indefinite: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    /// The sum of the ranks' peak memory.
    pub bytes: f64,
}

/// An entry of the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experience {
    pub formulas: u32,
    #[serde(flatten)]
    pub traits: Traits,
    /// The cost that the formulas alone expected.
    pub expected: Cost,
    pub measured: Cost,
}

impl Traits {
    /// The squared distance between two runs. It is about one where they cease to tell much of each other.
    fn distance(&self, other: &Self) -> f64 {
        let scales = |it: &Self| {
            let [cores, subdomains, steps] = [it.ranks * it.threads, it.subdomains, it.steps].map(|count| count as f64);
            [(it.unknowns, 1.5), (it.cells / it.unknowns, 0.7), (cores, 1.5), (subdomains, 1.5), (steps, 2.0)]
        };
        let kinds = |it: &Self| [it.dimension == 3, it.elastic, it.nonlinear, it.indefinite];
        let unlike = kinds(self).into_iter().zip(kinds(other)).filter(|(a, b)| a != b).count()
            + usize::from(self.relaxation != other.relaxation);
        let apart =
            scales(self).into_iter().zip(scales(other)).map(|((a, unit), (b, _))| ((a / b).ln() / unit).powi(2));
        4.0 * unlike as f64 + apart.sum::<f64>()
    }
}

/// Adds a run, and forgets the oldest of its kind, or of all, if there are too many.
pub fn remember(history: &mut Vec<Experience>, run: Experience) {
    let is_alike = |old: &Experience| old.traits.node == run.traits.node && old.traits.distance(&run.traits) < 0.1;
    let alike = history.iter().positions(is_alike).collect_vec();
    if alike.len() >= MOST_ALIKE {
        history.remove(alike[0]);
    }
    history.push(run);
    history.drain(..history.len().saturating_sub(MOST_RUNS));
}

/// The `expected` cost in the light of the history, and the number of runs that were fitted. `slowness` is the guess of
/// how many times longer this node takes than the formulas say.
pub fn fitted(history: &[Experience], traits: &Traits, expected: Cost, slowness: f64) -> (Cost, usize) {
    let is_sound = |run: &&Experience| {
        let costs = [run.expected, run.measured].map(|cost| [cost.seconds, cost.bytes]);
        run.formulas == FORMULAS
            && costs.as_flattened().iter().all(|cost| (1e-9..1e18).contains(cost))
            && run.traits.distance(traits).is_finite()
    };
    let sound = history.iter().filter(is_sound).collect_vec();
    let here = sound.iter().copied().filter(|run| run.traits.node == traits.node).collect_vec();
    // The nodes of a cluster are mostly alike, and the one that runs `check` often runs nothing else.
    let runs = if here.is_empty() { sound } else { here };
    let factor = |cost: fn(&Cost) -> f64, trifle: f64, guess: f64| {
        // Short or small runs are mostly noise and start-up, and tell nothing of larger ones.
        let weight = |run: &Experience| cost(&run.expected) / (cost(&run.expected) + trifle);
        let excess = |run: &Experience| (cost(&run.measured) / cost(&run.expected)).ln();
        let mean = |guess: f64, of_guess: f64, weight: &dyn Fn(&Experience) -> f64| {
            let sum: f64 = runs.iter().map(|run| weight(run) * (excess(run) - guess)).sum();
            guess + sum / (of_guess + runs.iter().map(|run| weight(run)).sum::<f64>())
        };
        let of_node = mean(guess.ln(), GUESS_OF_NODE, &weight);
        mean(of_node, GUESS_OF_KIND, &|run| (-run.traits.distance(traits)).exp()).exp()
    };
    let seconds = expected.seconds * factor(|cost| cost.seconds, 0.2, slowness);
    (Cost { seconds, bytes: expected.bytes * factor(|cost| cost.bytes, 2e8, 1.0) }, runs.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPECTED: Cost = Cost { seconds: 10.0, bytes: 4e9 };

    fn traits(dimension: usize, unknowns: f64) -> Traits {
        Traits {
            node: "here".into(),
            ranks: 1,
            threads: 1,
            dimension,
            relaxation: "balancing".into(),
            unknowns,
            cells: 2.0 * unknowns,
            subdomains: 4,
            steps: 1,
            elastic: false,
            nonlinear: false,
            indefinite: false,
        }
    }

    fn run(traits: Traits, seconds: f64) -> Experience {
        Experience { formulas: FORMULAS, traits, expected: EXPECTED, measured: Cost { seconds, bytes: 5e9 } }
    }

    #[test]
    fn each_kind_learns_its_own_error_and_a_new_kind_that_of_the_node() {
        let seconds = |history: &[_], traits| fitted(history, &traits, EXPECTED, 1.5).0.seconds;
        assert!((seconds(&[], traits(2, 1e6)) - 15.0).abs() < 1e-9);
        let history = [vec![run(traits(2, 1e6), 20.0); 5], vec![run(traits(3, 1e6), 80.0); 5]].concat();
        let [flat, solid] = [2, 3].map(|dimension| seconds(&history, traits(dimension, 1.5e6)));
        assert!((flat / 20.0 - 1.0).abs() < 0.1 && (solid / 80.0 - 1.0).abs() < 0.1, "{flat} {solid}");
        let new = seconds(&history, Traits { elastic: true, nonlinear: true, ..traits(2, 1e6) });
        assert!((30.0..40.0).contains(&new), "{new}");
        assert!((fitted(&history, &traits(2, 1e6), EXPECTED, 1.0).0.bytes / 5e9 - 1.0).abs() < 0.01);
    }

    #[test]
    fn senseless_and_outdated_entries_are_passed_over() {
        let outdated = Experience { formulas: 0, ..run(traits(2, 1e6), 99.0) };
        let history = [run(traits(2, 1e6), -1.0), run(traits(2, 0.0), 99.0), outdated];
        let (cost, runs) = fitted(&history, &traits(2, 1e6), EXPECTED, 1.0);
        assert_eq!((cost.seconds, runs), (10.0, 0));
    }

    #[test]
    fn a_sweep_of_one_model_drives_no_other_out_and_the_history_stays_small() {
        let mut history = vec![run(traits(3, 1e6), 1.0)];
        (0..1000).for_each(|_| remember(&mut history, run(traits(2, 1e4), 1.0)));
        assert_eq!((history.len(), history[0].traits.dimension), (1 + MOST_ALIKE, 3));
        (0..400).for_each(|node| remember(&mut history, run(Traits { node: node.to_string(), ..traits(2, 1e4) }, 1.0)));
        assert_eq!(history.len(), MOST_RUNS);
    }
}
