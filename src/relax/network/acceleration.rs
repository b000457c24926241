//! What earlier rounds add to a formula, for one relaxer or for all that have asked for the same.
//!
//! Each method works on a defect that is zero when the sides agree. Those that mix rounds do so before the formula
//! acts, so a formula may change from round to round.

use crate::bus::Bus;
use crate::model::Acceleration;
use crate::relax::anderson::{Anderson, add_up};
use crate::relax::formula::Vector;

/// The rounds that a part of the model keeps. The rest moves on meanwhile, so that older ones would mislead.
const SHORT_MEMORY: usize = 3;
/// GMRES starts again with this many directions.
const DIRECTIONS: usize = 150;
/// A direction is round-off if less than this part of it is new.
const NOVELTY: f64 = 1e-10;
/// The bounds on Aitken's factor. Near zero it would come to rest short of the solution.
const FACTORS: [f64; 2] = [0.1, 100.0];

pub enum Accelerator {
    None,
    /// The last defect and factor.
    Aitken(Option<(Vector, f64)>),
    Anderson(Anderson),
    Krylov(Gmres),
}

impl Accelerator {
    /// It `is_whole` if it serves every relaxer of the model.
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

/// The factor that would have made the last step's defect least.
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

/// Flexible GMRES, in the form of conjugate residuals. Each pair is a defect and its round.
pub struct Gmres {
    capacity: usize,
    best: Option<[Vector; 2]>,
    /// Differences of pairs, with orthonormal defects.
    directions: Vec<[Vector; 2]>,
}

impl Gmres {
    fn new(capacity: usize) -> Self {
        Self { capacity, best: None, directions: Vec::new() }
    }

    async fn mix(&mut self, bus: Option<&Bus<'_>>, defect: Vector, round: Vector) -> Vector {
        if let Some(mut best) = self.best.take().filter(|_| self.directions.len() < self.capacity)
            && let Some(new) = self.orthonormal(bus, [&defect - &best[0], &round - &best[1]]).await
        {
            let length = add_up(bus, ndarray::array![new[0].dot(&best[0])]).await[0];
            subtract(&mut best, length, &new);
            self.directions.push(new);
            return self.best.insert(best)[1].clone();
        }
        self.directions.clear();
        self.best.insert([defect, round])[1].clone()
    }

    /// Classical Gram-Schmidt, done twice.
    async fn orthonormal(&self, bus: Option<&Bus<'_>>, mut new: [Vector; 2]) -> Option<[Vector; 2]> {
        let (count, mut squares) = (self.directions.len(), [0.0; 2]);
        for square in &mut squares {
            let parts = add_up(bus, self.directions.iter().chain([&new]).map(|other| other[0].dot(&new[0])).collect());
            let parts: Vector = parts.await;
            self.directions.iter().zip(&parts).for_each(|(other, &part)| subtract(&mut new, part, other));
            *square = parts[count];
        }
        let length = squares[1].sqrt();
        (length > NOVELTY * squares[0].sqrt()).then(|| new.map(|vector| vector / length))
    }
}

fn subtract(pair: &mut [Vector; 2], part: f64, other: &[Vector; 2]) {
    pair.iter_mut().zip(other).for_each(|(own, other)| own.scaled_add(-part, other));
}
