//! A steady solver that advances only a little with each call. It gets the same request until its answers settle.

use super::link::Link;
use super::pair::{Pair, distance};
use crate::fault::Result;
use crate::linalg::max_abs;
use crate::outside::Data;
use crate::signals;

/// What may be left of the change that a request causes. The first answer must be closer, since probing measures small
/// disturbances from it.
const LEFT: f64 = 2e-4;
const LEFT_OF_FIRST: f64 = 1e-6;
/// Answers that only wander, by less than this fraction of their size, have run out of digits.
const NOISE: f64 = 1e-5;
/// The calls over which answers must wander before they count as noise, and before they count as unsteady.
const WANDERING: [usize; 2] = [8, 256];
const MAX_CALLS: usize = 100_000;

pub struct PseudoTime {
    tolerance: f64,
    /// The settled answer to the last request. `size` is the largest entry of any.
    settled: Vec<f64>,
    size: f64,
}

impl PseudoTime {
    pub fn new(tolerance: f64) -> Self {
        Self { tolerance, settled: Vec::new(), size: 0.0 }
    }
}

impl Link<'_> {
    /// Repeats `call` until little is left to come. That is estimated from the paths of the answers over two equal
    /// stretches of calls, which grow with the calls so far.
    pub(super) fn settled(&mut self, mut call: impl FnMut(&mut Self) -> Result<Pair>) -> Result<Pair> {
        let (kind, mut pair, mut calls) = (self.kind, call(self)?, 1);
        let answer = |pair: &Pair| if kind == Data::Values { &pair.fluxes } else { &pair.values }.clone();
        let mut call = |link: &mut Self| match signals::is_urgent() {
            true => Err(link.fail("the job was told to stop before its answers had settled")),
            false => call(link),
        };
        while self.pseudo_time.is_some() {
            let (stretch, mut paths, mut midway) = ((calls / 8).max(1), [0.0; 2], Vec::new());
            for path in &mut paths {
                midway = answer(&pair);
                for _ in 0..stretch {
                    let before = std::mem::replace(&mut pair, call(self)?);
                    *path += distance(&answer(&before), &answer(&pair));
                }
            }
            calls += 2 * stretch;
            let (own, now) = (self.pseudo_time.as_mut().expect("the loop runs only then"), answer(&pair));
            let size = own.size.max(max_abs(&now));
            let allowed = match own.settled.is_empty() {
                true => LEFT_OF_FIRST * size,
                false => LEFT * distance(&now, &own.settled),
            };
            let to_come = paths[1] * (paths[1] / (paths[0] - paths[1]).max(0.0)).max(3.0);
            let (pace, is_drifting) = (paths[1] / stretch as f64 / size, 3.0 * distance(&now, &midway) > paths[1]);
            let wanders = |calls: usize| stretch >= calls && !is_drifting && paths[1] > 0.9 * paths[0];
            if paths[1] <= 1e-14 * size
                || to_come <= allowed.max(0.1 * own.tolerance * size)
                || wanders(WANDERING[0]) && pace < NOISE
            {
                (own.settled, own.size) = (now, size);
                break;
            }
            if wanders(WANDERING[1]) || calls > MAX_CALLS {
                return Err(self.fail(format!(
                    "its answers do not settle: after {calls} calls with the same data, each still changes them by \
                     {pace:.1e} of their size; it may have no steady state, or need more under-relaxation"
                )));
            }
        }
        Ok(pair)
    }
}
