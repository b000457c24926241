//! What a simulated network and its ranks are like. All times are virtual seconds.

use fastrand::Rng;

/// A letter occupies its sender for `overhead + bytes / bandwidth`, travels for `latency` and some `jitter`, and
/// occupies its receiver as long as it did the sender.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub latency: f64,
    pub overhead: f64,
    /// The bandwidth in bytes a second. If it is infinite, bytes are not counted.
    pub bandwidth: f64,
    /// The longest random delay of a letter. Letters between two ranks still keep their order.
    pub jitter: f64,
    /// Each rank starts at a random time before this time.
    pub latest_start: f64,
    pub stalls: Option<Stalls>,
    /// How many times longer work takes, given the rank and the time.
    pub slowness: Option<fn(usize, f64) -> f64>,
    /// Reads the seconds of processor time used so far. Without it, work takes what `Bus::spend` declares, and the
    /// seed decides the whole run.
    pub stopwatch: Option<fn() -> f64>,
}

/// Each rank freezes now and then, whatever it is doing. Both fields are means of exponential distributions.
#[derive(Clone, Copy, Debug)]
pub struct Stalls {
    /// The time from the end of one stall to the start of the next.
    pub every: f64,
    pub lasting: f64,
}

impl Conditions {
    pub const INSTANT: Self = Self {
        latency: 0.0,
        overhead: 0.0,
        bandwidth: f64::INFINITY,
        jitter: 0.0,
        latest_start: 0.0,
        stalls: None,
        slowness: None,
        stopwatch: None,
    };

    /// A rank's share of a cluster's interconnect.
    #[cfg(test)]
    pub const CLUSTER: Self = Self { latency: 2e-6, overhead: 5e-7, bandwidth: 1e9, ..Self::INSTANT };

    pub(super) fn handling(&self, bytes: usize) -> f64 {
        self.overhead + bytes as f64 / self.bandwidth
    }
}

/// One rank's virtual time. Its stalls depend on the seed alone, so that two methods can meet the same ones.
pub(super) struct Timeline {
    pub now: f64,
    stalls: Option<Stalls>,
    /// The start and the end of the present or the next stall.
    stall: [f64; 2],
    random: Rng,
}

impl Timeline {
    pub fn new(conditions: &Conditions, mut random: Rng) -> Self {
        let now = conditions.latest_start * random.f64();
        Self { now, stalls: conditions.stalls, stall: [0.0; 2], random }
    }

    /// Advances the time by this much work, outside the stalls. Even no work lasts until the present stall is over.
    pub fn work(&mut self, mut seconds: f64) {
        if let Some(Stalls { every, lasting }) = self.stalls {
            while self.stall[0] <= self.now + seconds {
                seconds -= (self.stall[0] - self.now).max(0.0);
                self.now = self.now.max(self.stall[1]);
                let [pause, length] = [every, lasting].map(|mean| -mean * (1.0 - self.random.f64()).ln());
                self.stall = [self.stall[1] + pause, self.stall[1] + pause + length];
            }
        }
        self.now += seconds.max(0.0);
    }
}
