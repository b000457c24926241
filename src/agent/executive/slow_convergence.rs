//! Tells when a method is so slow that another should take over.

/// A method is too slow if its last `WINDOW` iterations promise no convergence within `PATIENCE` iterations.
const WINDOW: usize = 20;
const PATIENCE: f64 = 200.0;

/// `errors` has the error before the first iteration and after each.
pub fn is_too_slow(errors: &[f64], tolerance: f64) -> bool {
    // The first iterations find out how far the error exceeds the correction, and so seem to gain nothing.
    let Some(before) = errors.len().checked_sub(WINDOW).filter(|&before| before > WINDOW) else { return false };
    let least = |errors: &[f64]| errors.iter().copied().fold(f64::INFINITY, f64::min);
    let (gain, left) = ((least(&errors[..before]) / least(errors)).ln(), (least(errors) / tolerance).ln().max(1.0));
    errors.len() as f64 + WINDOW as f64 * left / gain > PATIENCE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_is_judged_by_where_it_leads() {
        let at_rate = |rate: f64, count: i32| (0..count).map(|round| rate.powi(round)).collect::<Vec<_>>();
        assert!(!is_too_slow(&at_rate(0.88, 60), 1e-8) && !is_too_slow(&at_rate(1.0, 30), 1e-8));
        assert!(is_too_slow(&at_rate(0.94, 60), 1e-8) && is_too_slow(&at_rate(1.0, 45), 1e-8));
    }
}
