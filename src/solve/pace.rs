//! Tells when an iteration is slow enough to pay for a stronger preconditioner.

/// An iteration is slow if this many steps leave more than `SLOW` of the energy. At that pace it would need over 30.
const WINDOW: usize = 8;
const SLOW: f64 = 1e-4;
/// After this many steps an iteration is slow in any case.
const PATIENCE: usize = 50;

/// Which globs BDDC should make primal, the cheaper choice first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    StrainedGlobs,
    /// For closed streamlines and short waves, which have slow modes that no single piece shows.
    AllGlobs,
}

#[derive(Default)]
pub struct Pace {
    energies: Vec<f64>,
}

impl Pace {
    /// Takes the energy before each step, and returns a remedy if the iteration is slow.
    pub fn note(&mut self, energy: f64) -> Option<Remedy> {
        let is_slow = self.energies.iter().nth_back(WINDOW - 1).is_some_and(|earlier| energy > SLOW * earlier);
        self.energies.push(energy);
        if self.energies.len() >= PATIENCE { Some(Remedy::AllGlobs) } else { is_slow.then_some(Remedy::StrainedGlobs) }
    }
}
