//! Finds which points of the contacts are closed, by Newton's method on a convex energy that is quadratic in pieces.
//!
//! Each round solves with the closed points tied, and then closes the points that are pressed and opens the others. A
//! body that has come loose first moves rigidly with its loads, until contacts bear them.

use itertools::{Itertools, izip};
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::motions::Resultants;
use super::{ElasticPiece, Solid};
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::host::scalars::Scalars;
use crate::linalg::{axpy, max_abs};
use crate::local::LocalSystem;
use crate::mesh::Point;
use crate::physics::elasticity::{ContactPoint, Rigid};
use crate::physics::{State, WeakForm};
use crate::protocol::{Role, TimeLevel, Topic};
use crate::readout::Distortion;

const MAX_ROUNDS: usize = 200;
/// Whole steps converge fastest, but may cycle. After this many without a new least misfit, each is cut at the least energy.
const PATIENCE: usize = 4;
const BISECTIONS: usize = 14;
/// Each move of the loose bodies stops at least one of their motions.
const MAX_MOVES: usize = 1000;
/// A face that approaches by less than this fraction of its slip would have to slide too far to close.
const LEAST_SLOPE: f64 = 1e-3;
/// The force by which the pressures miss the contact's law is at most this many tolerances of the force that they bear.
const TOLERANCES: f64 = 50.0;
/// The relative error of the pressures should be at most this many tolerances, as far as that margin can bring it about.
const MOST_AMPLIFICATION: f64 = 1e4;
const MOST_MARGIN: f64 = 1e4;

/// The contacts that one piece assembles.
#[derive(Default)]
pub struct Contacts {
    pub points: Vec<ContactPoint>,
    /// For each point, the pressure that the displacement is in balance with.
    borne: Vec<f64>,
    /// As in `ElasticLoads`.
    pub closed: Vec<Vec<bool>>,
}

impl Contacts {
    pub fn exist(&self) -> bool {
        !self.points.is_empty()
    }

    fn are_closed(&self) -> impl Iterator<Item = bool> {
        self.closed.iter().flatten().copied()
    }

    /// Closes the points for which the test holds, given whether they are closed now, and opens the others.
    fn close(&mut self, local: &mut LocalSystem, test: impl Fn(&ContactPoint, bool) -> bool) {
        let mut closed = vec![Vec::new(); local.layout().surfaces.len()];
        for (point, is_closed) in self.points.iter().zip(self.are_closed().chain(std::iter::repeat(true))) {
            closed[point.surface].push(test(point, is_closed));
        }
        if closed != self.closed && self.exist() {
            self.closed = closed;
            local.free_matrices();
        }
    }
}

impl ElasticPiece<'_> {
    /// How far the closed contacts are from what the theory assumes.
    pub(super) fn distortion(&self) -> Distortion {
        let layout = self.form.layout();
        let of_point = |point: &ContactPoint| {
            let surface = &layout.surfaces[point.surface];
            let (Role::Interface { id, .. }, coupling) = (&surface.role, surface.coupling()?) else { return None };
            (point.pressure > 0.0).then(|| match point.is_at_end_of_gap {
                true => Distortion::at_end_of_gap(*id, point.at),
                false => Distortion::of_slip(*id, point.slip / coupling.interface_size, point.at),
            })
        };
        self.contacts.points.iter().filter_map(of_point).fold(Distortion::default(), Distortion::max)
    }
}

/// A point of a contact, with its pressure over its penalty, which means the same on any mesh.
pub type Imprint = (Point, f64);

/// How a round has fared, over all ranks.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct Round {
    /// The force that the contacts bear, and that by which they miss their law.
    force: f64,
    misfit: f64,
    /// The largest displacement, and the largest change at a point of a contact in the same unit.
    displacement: f64,
    change: f64,
    /// The integral of the penalty over the closed points.
    stiffness: f64,
}

impl Round {
    /// How many times more exact than the tolerance a solve must be, so that its error hardly shows in the pressures. It is
    /// more than one where light loads move a body a long way.
    fn margin(self) -> f64 {
        (self.displacement * self.stiffness / (MOST_AMPLIFICATION * self.force).max(f64::MIN_POSITIVE))
            .clamp(1.0, MOST_MARGIN)
    }

    fn merged(self, other: Self) -> Self {
        Self {
            force: self.force + other.force,
            misfit: self.misfit + other.misfit,
            stiffness: self.stiffness + other.stiffness,
            displacement: self.displacement.max(other.displacement),
            change: self.change.max(other.change),
        }
    }
}

/// One piece's `pressure` and `borne` at each point before a round.
struct Start {
    pressures: Vec<f64>,
    borne: Vec<f64>,
}

impl<'m> Solid<'m> {
    /// The points of each piece's contacts under these displacements, or else under the present ones.
    async fn contact_points(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
        displacements: Option<&[Vec<f64>]>,
    ) -> Result<Vec<Vec<ContactPoint>>, Agreed> {
        let pieces = &self.pieces;
        let points = |index: usize, local: &mut LocalSystem| {
            let state = pieces[index].state(local, scalars, time_level);
            pieces[index]
                .form
                .contact_points(&State { values: displacements.map_or(state.values, |it| &it[index]), ..state })
        };
        self.system.each(bus, points).await
    }

    fn close(&mut self, test: impl Fn(&ContactPoint, bool) -> bool + Copy) {
        izip!(&mut self.pieces, &mut self.system.locals).for_each(|(piece, local)| piece.contacts.close(local, test));
    }

    pub fn imprints(&self) -> Vec<Imprint> {
        self.pieces
            .iter()
            .flat_map(|piece| &piece.contacts.points)
            .map(|it| (it.at, it.pressure / it.penalty))
            .collect()
    }

    /// Lets the contacts start as they were on other meshes, of which this rank had these `imprints`.
    pub async fn expect(&mut self, bus: &Bus<'_>, imprints: &[Imprint]) {
        if self.model.has_contact() {
            self.expected = bus.combine(Topic::Pieces, imprints.to_vec(), |some, more| [some, more].concat()).await;
        }
    }

    /// Closes the points that touch, and tells whether open contacts could leave a body free.
    async fn begin_contact(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<bool, Agreed> {
        let all = self.contact_points(bus, scalars, time_level, None).await?;
        let expected = std::mem::take(&mut self.expected).into_iter().map(|(at, depth)| GeomWithData::new(at, depth));
        let expected = RTree::bulk_load(expected.collect());
        for (piece, mut points) in izip!(&mut self.pieces, all) {
            // A displacement that was taken over is in balance with the heat, and none at all is not.
            for point in points.iter_mut().filter(|_| !self.system.has_guess) {
                point.pressure =
                    point.penalty * expected.nearest_neighbor(point.at).map_or(-point.clearance, |it| it.data);
            }
            piece.contacts = Contacts { borne: vec![0.0; points.len()], points, closed: Vec::new() };
        }
        self.close(|_, _| false);
        self.pin_free_motions(bus).await?;
        self.close(|point, _| point.pressure >= 0.0);
        Ok(self.is_free)
    }

    pub(super) async fn solve_contact(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let may_come_loose = match self.may_come_loose {
            Some(known) => known,
            None => self.begin_contact(bus, scalars, time_level).await?,
        };
        self.may_come_loose = Some(may_come_loose);
        let resultants = if may_come_loose { Some(self.resultants(bus, scalars, time_level).await?) } else { None };
        let (tolerance, mut least, mut setbacks) = (self.model.solve.tolerance, f64::INFINITY, 0);
        for number in 0..MAX_ROUNDS {
            supervisor.enter(Phase::Assembly);
            if let Some(resultants) = &resultants {
                self.bring_to_rest(bus, scalars, time_level, resultants).await?;
            }
            let before = self.system.locals.iter().map(|local| local.values.clone()).collect_vec();
            supervisor.contact_margin = self.margin;
            let solved = self.solve_linear(bus, supervisor, scalars, time_level, Some(&before)).await;
            supervisor.contact_margin = 1.0;
            solved?;
            supervisor.work.contact_rounds += 1;
            let all = self.contact_points(bus, scalars, time_level, None).await?;
            let (starts, round) = self.adopt(bus, all).await;
            log::debug!("contact: a force of {:e} misses the law by {:e}", round.force, round.misfit);
            // Where the sides touch with no force at all, the points open and close by the noise of the iteration.
            let is_still = number > 0 && round.change <= tolerance / self.margin * round.displacement;
            if round.misfit <= TOLERANCES * tolerance * round.force || is_still {
                if round.margin() <= 3.0 * self.margin {
                    return Ok(());
                }
                self.margin = round.margin();
                continue;
            }
            setbacks = if round.misfit < least && setbacks < PATIENCE { 0 } else { setbacks + 1 };
            least = least.min(round.misfit);
            if setbacks >= PATIENCE {
                self.cut_step(bus, &starts, &before).await;
            }
            let noise = 1e-4 * tolerance / self.margin * round.displacement;
            self.close(|point, is_closed| point.pressure > point.penalty * if is_closed { -noise } else { noise });
        }
        let cause = format!(
            "the contacts still open and close after {MAX_ROUNDS} rounds; look for a body that balances on a point or an edge, \
             and hold it with a `displacement`"
        );
        bus.agree(Err(Fault::run(cause))).await
    }

    /// Takes the points of a new solution, and returns those of the last one.
    async fn adopt(&mut self, bus: &Bus<'_>, all: Vec<Vec<ContactPoint>>) -> (Vec<Start>, Round) {
        let (mut starts, mut round) = (Vec::new(), Round::default());
        for (ElasticPiece { contacts, .. }, local, points) in izip!(&mut self.pieces, &self.system.locals, all) {
            let borne = izip!(&points, contacts.are_closed())
                .map(|(it, is_closed)| f64::from(is_closed) * it.pressure)
                .collect_vec();
            round.displacement = round.displacement.max(max_abs(&local.values));
            for (point, borne, old) in izip!(&points, &borne, &contacts.points) {
                round.force += point.weight * borne.abs();
                round.stiffness += f64::from(*borne != 0.0) * point.weight * point.penalty;
                round.misfit += point.weight * (point.pressure.max(0.0) - borne).abs();
                round.change = round.change.max((point.pressure - old.pressure).abs() / point.penalty);
            }
            let pressures = std::mem::replace(&mut contacts.points, points).iter().map(|it| it.pressure).collect();
            starts.push(Start { pressures, borne: std::mem::replace(&mut contacts.borne, borne) });
        }
        (starts, bus.combine(Topic::Newton, round, Round::merged).await)
    }

    /// Goes back along the last step to where the energy is least. Both ends of the step are in balance with the pressures
    /// that they bear, so the slope of the energy is a sum over the points of the contacts alone.
    async fn cut_step(&mut self, bus: &Bus<'_>, starts: &[Start], before: &[Vec<f64>]) {
        let between = |start: f64, end: f64, share: f64| start + share * (end - start);
        let slope = |share: f64| {
            let of_piece = |(ElasticPiece { contacts, .. }, start): (&ElasticPiece, &Start)| -> f64 {
                let points = izip!(&contacts.points, &contacts.borne, &start.pressures, &start.borne);
                let slopes = points.map(|(point, &borne, &old, &old_borne)| {
                    let misfit = between(old, point.pressure, share).max(0.0) - between(old_borne, borne, share);
                    point.weight * misfit * (point.pressure - old) / point.penalty
                });
                slopes.sum()
            };
            bus.sum(izip!(&self.pieces, starts).map(of_piece).sum())
        };
        let [mut low, mut share] = [0.0, 1.0];
        for _ in 0..BISECTIONS {
            let middle = 0.5 * (low + share);
            *(if slope(middle).await < 0.0 { &mut low } else { &mut share }) = middle;
        }
        // A step that does not lead downhill at all belongs to other pins or other loads, and so stands.
        let share = if low == 0.0 { 1.0 } else { share };
        for (ElasticPiece { contacts, .. }, local, start, before) in
            izip!(&mut self.pieces, &mut self.system.locals, starts, before)
        {
            let pressures = izip!(contacts.points.iter_mut().map(|it| &mut it.pressure), &start.pressures);
            let all = pressures.chain(izip!(&mut contacts.borne, &start.borne)).chain(izip!(&mut local.values, before));
            all.for_each(|(end, &start)| *end = between(start, *end, share));
        }
    }

    /// Moves the bodies whose loads do not balance until contacts hold them, and pins what is then still free.
    async fn bring_to_rest(
        &mut self,
        bus: &Bus<'_>,
        scalars: &Scalars<'m>,
        time_level: TimeLevel,
        resultants: &Resultants,
    ) -> Result<(), Agreed> {
        for _ in 0..MAX_MOVES {
            self.pin_free_motions(bus).await?;
            let accelerate = |ranks: Vec<Resultants>| {
                let (motions, work) = self.free_motions().acceleration(&ranks);
                motions.into_iter().map(|motions| (motions, work)).collect()
            };
            let (motions, work): (Vec<Rigid>, f64) = bus.consult(Topic::Freedom, resultants.clone(), accelerate).await;
            if work == 0.0 {
                break;
            }
            let motions = self.rigid_displacements(bus, &motions).await;
            let moved = self.contact_points(bus, scalars, time_level, Some(&motions)).await?;
            let Some(distance) = self.distance_to_rest(bus, &moved, &motions, work).await else { break };
            for (piece, local, motion, moved) in izip!(&mut self.pieces, &mut self.system.locals, motions, moved) {
                axpy(&mut local.values, distance, &motion);
                izip!(&mut piece.contacts.points, moved)
                    .for_each(|(it, moved)| it.pressure += distance * it.penalty * moved.approach);
            }
            self.close(|point, is_closed| is_closed || point.pressure > 0.0);
        }
        self.relieve(bus, resultants.clone(), time_level).await
    }

    /// The multiple of some rigid `motions` at which the points that they close bear the loads, which do this `work` on
    /// them. `None` if they close no point.
    async fn distance_to_rest(
        &self,
        bus: &Bus<'_>,
        moved: &[Vec<ContactPoint>],
        motions: &[Vec<f64>],
        work: f64,
    ) -> Option<f64> {
        let fastest =
            bus.combine(Topic::Newton, motions.iter().map(|it| max_abs(it)).fold(0.0, f64::max), f64::max).await;
        let all = izip!(&self.pieces, moved)
            .flat_map(|(it, moved)| izip!(&it.contacts.points, it.contacts.are_closed(), moved));
        // Faces that slide along each other seem to approach by round-off, and by the errors of their normals.
        let closing = all.filter(|(_, is_closed, it)| {
            !is_closed && it.approach > 1e-7 * fastest + it.normal_error.max(LEAST_SLOPE) * it.slip
        });
        // The work of each point's force is the positive part of a line in the distance.
        let lines = closing.map(|(point, _, it)| {
            [point.pressure, point.penalty * it.approach].map(|part| point.weight * it.approach * part)
        });
        let lines = lines.collect_vec();
        let alone = lines.iter().map(|[start, slope]| (work - start) / slope).fold(f64::INFINITY, f64::min);
        let mut distance = Some(bus.combine(Topic::Newton, alone, f64::min).await).filter(|it| it.is_finite())?;
        // The sum is convex, so Newton's method falls to its root from above, in a finite number of steps.
        loop {
            let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
            let own = lines.iter().copied().filter(|[start, slope]| start + distance * slope > 0.0).fold([0.0; 2], add);
            let [start, slope] = bus.combine(Topic::Newton, own, add).await;
            match (work - start) / slope {
                next if next < distance => distance = next,
                // A slight load would leave its points pressed by less than round-off.
                _ => return Some(distance * (1.0 + 1e-9)),
            }
        }
    }
}
