//! Dynamic load balancing: decides, between time steps, whether to move pieces away from ranks that delay the others.
//!
//! A rank's speed is its work over the time that it did not spend waiting. A move makes every piece factor again, so it
//! needs a delay that has lasted, and enough steps ahead to win its cost back.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::adviser::{Layout, Line, Seat};
use crate::protocol::PieceId;

/// The first steps after a start factor the pieces, so they show what a move costs, and nothing of the ranks' speeds.
pub const FIRST_STEPS: usize = 2;
const SECONDS_A_REVIEW: f64 = 0.25;
/// The fraction of a step's time that a move must save.
const NOTABLE: f64 = 0.12;
/// A move costs this many times the first steps, since it also loses the earlier solutions that speed up each step.
const COST_IN_FIRST_STEPS: f64 = 1.5;
/// The least cost that is assumed for a move, in seconds.
const LEAST_COST: f64 = 0.25;

/// What a rank has done since the last review.
#[derive(Serialize, Deserialize)]
pub struct Effort {
    pub seconds: f64,
    pub waiting: f64,
    /// The rank's pieces, each with its number of cells and its first point.
    pub pieces: Vec<(PieceId, usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub enum Directive {
    /// No piece moves, and the next review comes after this many steps.
    Stay(usize),
    /// The new route of each subdomain that the rank has pieces of.
    Move(BTreeMap<usize, Route>),
}

/// For each run of a subdomain's pieces that go to one rank: the first one's index, its first point, and the rank.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Route(Vec<(u32, usize, usize)>);

impl Route {
    pub fn of_piece(&self, index: u32) -> usize {
        self.0[self.0.partition_point(|run| run.0 <= index) - 1].2
    }

    pub fn of_point(&self, number: usize) -> usize {
        self.0[self.0.partition_point(|run| run.1 <= number) - 1].2
    }

    pub fn ranks(&self) -> Vec<usize> {
        self.0.iter().map(|run| run.2).sorted().dedup().collect()
    }
}

/// Sums over the reviews since the ranks were last in balance.
#[derive(Default)]
struct Delay {
    reviews: usize,
    steps: f64,
    seconds: f64,
    /// The seconds that each rank did not spend waiting.
    busy: Vec<f64>,
}

pub struct LoadBalancer {
    layout: Layout,
    /// The seconds that a move costs. `None` until the first steps are taken.
    cost: Option<f64>,
    /// A factor on `cost`, which doubles whenever a move has not paid.
    caution: f64,
    delay: Delay,
    /// The seconds of a step before the last move, and the reviews left in which the move may still prove its worth.
    promise: Option<(f64, usize)>,
    /// The routes of the last move, by subdomain, and the rank that it relieved most.
    pub last_move: (BTreeMap<usize, Route>, usize),
}

impl LoadBalancer {
    pub fn new(layout: Layout) -> Self {
        Self { layout, cost: None, caution: 1.0, delay: Delay::default(), promise: None, last_move: Default::default() }
    }

    /// A directive for each rank. The ranks' `efforts` cover the last `steps` time steps, and `left` steps remain.
    pub fn review(&mut self, efforts: &[Effort], steps: usize, left: usize) -> Vec<Directive> {
        let seconds = efforts.iter().map(|effort| effort.seconds).fold(0.0, f64::max);
        let next = ((SECONDS_A_REVIEW * steps as f64 / seconds).ceil() as usize).clamp(1, 8 * steps);
        let stay = || efforts.iter().map(|_| Directive::Stay(next)).collect();
        let Some(cost) = self.cost.map(|cost| cost * self.caution) else {
            self.cost = Some(LEAST_COST.max(COST_IN_FIRST_STEPS * seconds));
            return stay();
        };
        self.judge_last_move(seconds / steps as f64);
        let Delay { reviews, steps: all_steps, seconds: all_seconds, busy } = &mut self.delay;
        (*reviews, *all_steps, *all_seconds) = (*reviews + 1, *all_steps + steps as f64, *all_seconds + seconds);
        busy.resize(efforts.len(), 0.0);
        busy.iter_mut().zip(efforts).for_each(|(busy, effort)| *busy += (effort.seconds - effort.waiting).max(1e-9));

        let work = efforts.iter().map(|effort| effort.pieces.iter().map(|it| self.work(it)).sum()).collect_vec();
        let (speeds, longest) = (speeds(&work, &self.delay.busy), self.delay.busy.iter().copied().fold(0.0, f64::max));
        let Delay { reviews, steps, seconds, .. } = self.delay;
        let is_worthwhile = |lost: f64| lost > NOTABLE * seconds && lost * left as f64 / steps > 2.0 * cost;
        let lost = longest - work.iter().sum::<f64>() / speeds.iter().sum::<f64>();
        if !is_worthwhile(lost) {
            self.delay = Delay::default();
            return stay();
        }
        if reviews < 2 || lost < 0.5 * cost {
            return stay();
        }
        let (routes, new_work) = self.plan(efforts, &speeds);
        let busy = std::mem::take(&mut self.delay).busy;
        if !is_worthwhile(longest - new_work.iter().zip(&speeds).map(|(work, speed)| work / speed).fold(0.0, f64::max))
        {
            return stay();
        }
        let directive = |effort: &Effort| {
            let subdomains = effort.pieces.iter().map(|piece| piece.0.subdomain as usize).dedup();
            Directive::Move(subdomains.map(|subdomain| (subdomain, routes[&subdomain].clone())).collect())
        };
        let directives = efforts.iter().map(directive).collect();
        let slowest = busy.iter().position_max_by(|a, b| a.total_cmp(b)).expect("there are ranks");
        (self.cost, self.promise, self.last_move) = (None, Some((seconds / steps, 8)), (routes, slowest));
        directives
    }

    fn judge_last_move(&mut self, seconds_a_step: f64) {
        self.promise = match self.promise {
            Some((before, _)) if seconds_a_step < (1.0 - NOTABLE / 2.0) * before => None,
            Some((_, 0)) => {
                self.caution *= 2.0;
                None
            }
            promise => promise.map(|(before, reviews)| (before, reviews - 1)),
        };
    }

    fn work(&self, &(id, cells, _): &(PieceId, usize, usize)) -> f64 {
        cells as f64 * self.layout.work_a_cell[id.subdomain as usize]
    }

    /// The routes by subdomain, and the work that each rank then has.
    fn plan(&self, efforts: &[Effort], speeds: &[f64]) -> (BTreeMap<usize, Route>, Vec<f64>) {
        let Layout { places, seats, room, .. } = &self.layout;
        let pieces = efforts.iter().flat_map(|effort| &effort.pieces);
        let pieces = pieces.sorted_by_key(|piece| (places[piece.0.subdomain as usize], piece.0)).collect_vec();
        let seats = seats.iter().zip(speeds).map(|(&seat, &strength)| Seat { strength, ..seat });
        let work = pieces.iter().map(|piece| self.work(piece)).collect_vec();
        let shares = Line::new(seats.enumerate(), *room).shares(&work);
        let (mut routes, mut loads) = (BTreeMap::<usize, Route>::new(), vec![0.0; efforts.len()]);
        for (&(id, _, first), work, share) in itertools::izip!(pieces, work, shares) {
            let (rank, Route(runs)) = (share.rank_at(0.5), routes.entry(id.subdomain as usize).or_default());
            loads[rank] += work;
            if runs.last().is_none_or(|run| run.2 != rank) {
                runs.push((id.index, first, rank));
            }
        }
        (routes, loads)
    }
}

/// Each rank's work a second. A rank without pieces is taken to be as slow as the slowest.
fn speeds(work: &[f64], busy: &[f64]) -> Vec<f64> {
    let measured = || work.iter().zip(busy).map(|(work, busy)| work / busy);
    let slowest = measured().filter(|&speed| speed > 0.0).fold(f64::INFINITY, f64::min);
    measured().map(|speed| speed.max(slowest)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two ranks share so many equal `pieces` for 1000 steps of 0.1 s, while `slowness` says how slow each is. Returns
    /// the step of each move, and the pieces that the second rank then has.
    fn moves(pieces: u32, slowness: impl Fn(usize) -> [f64; 2]) -> Vec<(usize, usize)> {
        let layout = Layout { places: vec![0], work_a_cell: vec![1.0], seats: vec![Seat::default(); 2], room: 9.0 };
        let (mut load_balancer, mut moves) = (LoadBalancer::new(layout), Vec::new());
        let mut ranks = (0..pieces).map(|index| usize::from(2 * index >= pieces)).collect_vec();
        let (mut taken, mut steps, mut factoring) = (0, FIRST_STEPS, 1.0);
        while taken + steps < 1000 {
            let held = |rank: usize| ranks.iter().positions(move |&holder| holder == rank);
            let busy = |rank: usize| {
                let slowness: f64 = (taken..taken + steps).map(|step| slowness(step)[rank]).sum();
                factoring + 0.2 * slowness * held(rank).count() as f64 / f64::from(pieces)
            };
            let (seconds, piece) = (busy(0).max(busy(1)), |index| PieceId { subdomain: 0, index: index as u32 });
            let effort = |rank| Effort {
                seconds,
                waiting: seconds - busy(rank),
                pieces: held(rank).map(|index| (piece(index), 1, index)).collect(),
            };
            let efforts = [effort(0), effort(1)];
            taken += steps;
            (steps, factoring) = match load_balancer.review(&efforts, steps, 1000 - taken).remove(0) {
                Directive::Stay(steps) => (steps, 0.0),
                Directive::Move(routes) => {
                    ranks = (0..pieces).map(|index| routes[&0].of_piece(index)).collect();
                    moves.push((taken, ranks.iter().sum()));
                    (FIRST_STEPS, 1.0)
                }
            };
        }
        moves
    }

    #[test]
    fn pieces_leave_a_slow_rank_and_return_when_it_recovers() {
        let moves = moves(60, |step| [1.0, if (100..500).contains(&step) { 2.0 } else { 1.0 }]);
        assert!(matches!(moves[..], [(100..130, 20 | 21), (500..560, 29..=31)]), "{moves:?}");
    }

    #[test]
    fn nothing_moves_unless_it_pays() {
        let slow_during =
            |steps: std::ops::Range<usize>| move |step| [1.0, if steps.contains(&step) { 2.0 } else { 1.0 }];
        assert_eq!(moves(60, slow_during(100..106)), [], "a hiccup");
        assert_eq!(moves(60, slow_during(960..1000)), [], "too near the end");
        assert_eq!(moves(2, slow_during(100..1000)), [], "too few pieces");
        assert_eq!(moves(60, |_| [1.0, 1.15]), [], "too small a difference");
        assert_eq!(moves(60, |step| if step / 5 % 2 == 0 { [1.0, 2.0] } else { [2.0, 1.0] }), [], "each in turn");
    }
}
