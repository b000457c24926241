//! Convergence acceleration: what earlier rounds add to a formula, for one relaxer or for all that have asked for the
//! same method.
//!
//! Each method works on a defect that is zero when the sides agree. Methods that mix rounds do so before the formula
//! acts, so a formula may change from round to round.

use crate::bus::Bus;
use crate::model::Acceleration;
use crate::solve::InnerProduct;
use crate::solve::anderson::{Anderson, add_up};
use crate::solve::formula::Vector;
use crate::solve::krylov::{Basis, Direction};

/// How many rounds an accelerator keeps if it serves only part of the model. The rest of the model moves on meanwhile,
/// so older rounds would mislead.
const SHORT_MEMORY: usize = 3;
/// GMRES restarts when it has this many directions.
const DIRECTIONS: usize = 150;
/// The bounds on Aitken's factor. With a factor near zero the iteration would come to rest short of the solution.
const FACTORS: [f64; 2] = [0.1, 100.0];

pub enum Accelerator {
    None,
    /// The last defect and factor.
    Aitken(Option<(Vector, f64)>),
    Anderson(Anderson),
    Krylov(Gmres),
}

impl Accelerator {
    /// `is_whole` says that the accelerator serves every relaxer of the model.
    pub fn new(acceleration: Acceleration, is_whole: bool) -> Self {
        match (acceleration, is_whole) {
            (Acceleration::Auto | Acceleration::None, _) => Self::None,
            (Acceleration::Aitken, _) => Self::Aitken(None),
            (Acceleration::Anderson, true) => Self::Anderson(Anderson::default()),
            (Acceleration::Anderson, false) => Self::Anderson(Anderson::with_depth(SHORT_MEMORY)),
            (Acceleration::Krylov, true) => Self::Krylov(Gmres::new(DIRECTIONS)),
            (Acceleration::Krylov, false) => Self::Krylov(Gmres::new(SHORT_MEMORY)),
        }
    }

    /// The round to relax from, and the factor on the formula's step. Without a bus, it takes no sums over ranks.
    pub async fn improve(&mut self, bus: Option<&Bus<'_>>, defect: Vector, round: Vector) -> (Vector, f64) {
        match self {
            Self::None => (round, 1.0),
            Self::Aitken(last) => (round, aitken(bus, last, defect).await),
            Self::Anderson(anderson) => (anderson.mix(bus, defect, round).await, 1.0),
            Self::Krylov(gmres) => (gmres.mix(bus, defect, round).await, 1.0),
        }
    }
}

/// Aitken's factor: the one that would have made the last step's defect least.
async fn aitken(bus: Option<&Bus<'_>>, last: &mut Option<(Vector, f64)>, defect: Vector) -> f64 {
    let mut factor = 1.0;
    if let Some((before, last_factor)) = last {
        let change = &defect - &*before;
        let sums = add_up(bus, ndarray::array![before.dot(&change), change.dot(&change)]).await;
        let best = -*last_factor * sums[0] / sums[1];
        if best > 0.0 {
            factor = best.clamp(FACTORS[0], FACTORS[1]);
        }
    }
    *last = Some((defect, factor));
    factor
}

/// Flexible GMRES, in the form of conjugate residuals. A direction's values are a round, and its gauge is that
/// round's defect.
pub struct Gmres {
    capacity: usize,
    best: Option<Direction>,
    basis: Basis,
}

impl Gmres {
    fn new(capacity: usize) -> Self {
        Self { capacity, best: None, basis: Basis::new(|direction| &direction.gauge) }
    }

    async fn mix(&mut self, bus: Option<&Bus<'_>>, defect: Vector, round: Vector) -> Vector {
        let (newest, count) =
            (Direction { values: round, fluxes: Vector::zeros(0), gauge: defect }, self.basis.directions.len());
        if let Some(mut best) = self.best.take().filter(|_| count < self.capacity) {
            let mut change = newest.clone();
            change.add(-1.0, &best);
            self.basis.extend(&Euclidean(bus), change).await;
            if let Some(new) = self.basis.directions.get(count) {
                let length = Euclidean(bus).products([(&new.gauge, &best.gauge)]).await[0];
                best.add(-length, new);
                return self.best.insert(best).values.clone();
            }
        }
        self.basis.directions.clear();
        self.best.insert(newest).values.clone()
    }
}

/// The plain dot product, summed over the ranks if there is a bus.
struct Euclidean<'a, 'b>(Option<&'a Bus<'b>>);

impl InnerProduct for Euclidean<'_, '_> {
    async fn products<'v>(&self, pairs: impl IntoIterator<Item = (&'v Vector, &'v Vector)>) -> Vec<f64> {
        add_up(self.0, pairs.into_iter().map(|(a, b)| a.dot(b)).collect()).await.to_vec()
    }
}
