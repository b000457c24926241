//! The SARL Experience Index of Galland, Yasar, Shakshuki and Gaud (2017), and the rates behind it.

mod kernels;
mod tasks;

use serde::{Deserialize, Serialize};

pub use kernels::{Kernels, best_rate, factored_in};
pub use tasks::Durations;

const LOWEST: f64 = 1.0;
const HIGHEST: f64 = 5.9;
const TOLERANCE: f64 = 0.1;
const MIB: f64 = (1 << 20) as f64;

/// One node's entry in `score --json`, and in the cache.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    pub node: String,
    pub index: f64,
    pub processor: f64,
    pub memory: f64,
    /// The disk's sub-score. `None` if no file could be written.
    pub disk: Option<f64>,
    pub cores: usize,
    pub memory_bytes: f64,
    pub seconds: Durations,
    pub rates: Rates,
    pub kernels: Kernels,
}

/// The rate of each task, in bytes a second, or for `arithmetic` in calls of `atan2` a second.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rates {
    pub compression: f64,
    pub encryption: f64,
    pub arithmetic: f64,
    pub memory: f64,
    pub disk: Option<f64>,
}

impl Score {
    /// Scores this node, which takes a few seconds. The `weights` are for the processor, the memory and the disk.
    pub fn measure(node: String, cores: usize, memory_bytes: f64, weights: [f64; 3]) -> Self {
        let seconds = Durations::measure();
        let processor = processor_score(&seconds, cores);
        let memory = tenths(scale(1.0 - seconds.memory).min(memory_cap(memory_bytes)));
        let disk = seconds.disk.map(|disk| tenths(scale(1.0 - disk / 5.0)));
        let parts: Vec<_> = [Some(processor), Some(memory), disk]
            .into_iter()
            .zip(weights)
            .filter_map(|(it, by)| Some((it?, by)))
            .collect();
        let (index, rates, kernels) = (base_score(&parts), seconds.rates(), Kernels::measure());
        Self { node, index, processor, memory, disk, cores, memory_bytes, seconds, rates, kernels }
    }
}

/// The paper's `normalize`, read as a straight line from 1 for no merit to 6 for all.
fn scale(merit: f64) -> f64 {
    (LOWEST + 5.0 * merit).clamp(LOWEST, HIGHEST)
}

fn tenths(score: f64) -> f64 {
    (10.0 * score).round() / 10.0
}

fn processor_score(seconds: &Durations, cores: usize) -> f64 {
    let in_time = [(seconds.compression, 3.0), (seconds.encryption, 4.0), (seconds.arithmetic, 30.0)];
    let timed: f64 = in_time.iter().map(|(taken, allowed)| scale(1.0 - taken / allowed)).sum();
    tenths((timed + scale((cores + 1) as f64 / 16.0)) / 4.0)
}

fn memory_cap(bytes: f64) -> f64 {
    match bytes / MIB {
        ..=64.0 => 1.0,
        ..128.0 => 2.0,
        ..256.0 => 3.0,
        ..512.0 => 4.0,
        ..1024.0 => 5.0,
        _ => HIGHEST,
    }
}

/// The weighted mean, after each sub-score that is within the tolerance below another has risen to it.
fn base_score(parts: &[(f64, f64)]) -> f64 {
    let raised =
        |own: f64| parts.iter().map(|part| part.0).filter(|&other| other <= own + TOLERANCE + 1e-9).fold(own, f64::max);
    let weight: f64 = parts.iter().map(|part| part.1).sum();
    tenths(parts.iter().map(|&(score, weight)| weight * raised(score)).sum::<f64>() / weight).max(LOWEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unweighted(scores: [f64; 3]) -> f64 {
        base_score(&scores.map(|score| (score, 1.0)))
    }

    #[test]
    fn the_papers_two_computers_get_their_published_scores() {
        assert_eq!([unweighted([4.8, 5.0, 3.5]), unweighted([3.4, 5.0, 3.7])], [4.4, 4.0]);
    }

    #[test]
    fn a_near_miss_is_raised_once_and_weights_count() {
        assert_eq!([unweighted([3.9, 3.9, 4.0]), unweighted([3.8, 3.8, 4.0])], [4.0, 3.9]);
        assert_eq!(base_score(&[(3.8, 1.0), (3.9, 0.0), (4.0, 0.0)]), 3.9);
        assert_eq!(base_score(&[(2.0, 3.0), (4.0, 1.0), (5.9, 0.0)]), 2.5);
    }

    #[test]
    fn little_memory_caps_its_score() {
        let caps = [64.0, 65.0, 128.0, 511.0, 1023.0, 1024.0].map(|mib| memory_cap(mib * MIB));
        assert_eq!(caps, [1.0, 2.0, 3.0, 4.0, 5.0, 5.9]);
    }

    #[test]
    fn the_processor_score_spans_the_scale() {
        let taking = |part: f64| Durations {
            compression: 3.0 * part,
            encryption: 4.0 * part,
            arithmetic: 30.0 * part,
            memory: part,
            disk: None,
        };
        let scores = [(0.0, 64), (0.5, 7), (9.0, 1)].map(|(part, cores)| processor_score(&taking(part), cores));
        assert_eq!(scores, [5.9, 3.5, 1.2]);
    }
}
