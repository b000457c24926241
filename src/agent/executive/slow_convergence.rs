//! Tells when a method is so slow that another should take over.

const WINDOW: usize = 20;

/// Whether the pace of the last `WINDOW` iterations promises no convergence within `patience` iterations. `energies` has
/// `Progress::energy` before each, which falls far more steadily than the error. That is `excess` times too large.
pub fn is_too_slow(energies: &[f64], excess: f64, patience: f64) -> bool {
    let Some(before) = energies.len().checked_sub(WINDOW).filter(|&before| before > WINDOW) else { return false };
    let least = |energies: &[f64]| energies.iter().copied().fold(f64::INFINITY, f64::min);
    let gain = 0.5 * (least(&energies[..before]) / least(energies)).ln();
    energies.len() as f64 + WINDOW as f64 * excess.ln().max(1.0) / gain > patience
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_is_judged_by_where_it_leads() {
        let is_slow = |rate: f64, count: i32| {
            let energies: Vec<_> = (0..count).map(|round| rate.powi(2 * round)).collect();
            is_too_slow(&energies, 1e8 * rate.powi(count), 200.0)
        };
        assert!(!is_slow(0.88, 60) && !is_slow(1.0, 30));
        assert!(is_slow(0.94, 60) && is_slow(1.0, 45));
    }
}
