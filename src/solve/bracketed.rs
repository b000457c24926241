//! A fixed-point iteration for maps that overshoot and have kinks, as those through a contact do. Anderson's
//! acceleration proposes each step, and regula falsi shortens one along which the defect changes its sign.

use ndarray::Array1;

use super::Anderson;
use crate::bus::{Agreed, Bus};
use crate::linalg::max_abs;
use crate::protocol::Topic;

const DEPTH: usize = 30;
/// A step stands if it leaves no more than this share of the defect along it, with the other sign.
const OVERSHOOT: f64 = 0.5;
/// A shortened step stands if it leaves no more than this share with either sign.
const LEFT: f64 = 0.2;

/// Applies the `map` until the largest entry of its defect is within the tolerance that it returns with its image, and
/// tells whether that took at most this many `rounds`. The last state that the map has seen is the answer.
pub async fn find_bracketed(
    bus: &Bus<'_>,
    mut state: Array1<f64>,
    rounds: usize,
    mut map: impl AsyncFnMut(&Array1<f64>) -> Result<(Array1<f64>, f64), Agreed>,
) -> Result<bool, Agreed> {
    let mut anderson = Anderson::with_depth(DEPTH);
    let mut search = None::<Search>;
    let largest = async |vector: &Array1<f64>| {
        bus.combine(Topic::Sum, max_abs(vector.as_slice().expect("it is contiguous")), f64::max).await
    };
    for _ in 0..rounds {
        let (image, tolerance) = map(&state).await?;
        let defect = &image - &state;
        let size = largest(&defect).await;
        log::debug!("fixed point: a defect of {size:e}, where {tolerance:e} is allowed");
        if size <= tolerance {
            return Ok(true);
        }
        if let Some(search) = &mut search
            && let Some(share) = search.shortened(bus.sum(defect.dot(&search.step)).await)
        {
            state = &search.start + &(&search.step * share);
            continue;
        }
        let mut step = anderson.mix(Some(bus), defect.clone(), image).await - &state;
        let mut along = bus.sum(defect.dot(&step)).await;
        if along.is_nan() || along <= 0.0 {
            (anderson, along, step) = (Anderson::with_depth(DEPTH), bus.sum(defect.dot(&defect)).await, defect);
        }
        let ends = [[0.0, along], [1.0, f64::NAN]];
        let search = search.insert(Search { start: state, step, along, share: 1.0, ends, kept: None });
        state = &search.start + &search.step;
    }
    Ok(false)
}

struct Search {
    start: Array1<f64>,
    step: Array1<f64>,
    /// The product of the step with the defect at the start.
    along: f64,
    /// The share of the step that is being tried.
    share: f64,
    /// The shares that bracket the root, each with its product, and the end that the last trial left in place.
    ends: [[f64; 2]; 2],
    kept: Option<usize>,
}

impl Search {
    /// The next share to try, given the product at the present one. `None` if the present one stands.
    fn shortened(&mut self, product: f64) -> Option<f64> {
        let is_whole = self.ends[1][1].is_nan();
        let is_narrow = self.ends[1][0] - self.ends[0][0] < 1e-6;
        if is_narrow || if is_whole { product >= -OVERSHOOT * self.along } else { product.abs() <= LEFT * self.along } {
            return None;
        }
        let kept = usize::from(product > 0.0);
        self.ends[1 - kept] = [self.share, product];
        // The Illinois rule keeps one end from staying for ever.
        if self.kept.replace(kept) == Some(kept) {
            self.ends[kept][1] *= 0.5;
        }
        let [[low, above], [high, below]] = self.ends;
        self.share = low + (high - low) * above / (above - below);
        Some(self.share)
    }
}
