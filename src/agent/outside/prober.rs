//! Fits a stand-in (a surrogate) to an outside solver, from three solves: one at a plausible level, one with that level
//! raised, and one with a ripple on it. The ripple tells the conductivity. The raised level tells what leaks away, and
//! at which points the solver has Dirichlet constraints of its own.

use itertools::{Itertools, izip};

use super::link::{Link, Pair};
use crate::agent::part::Part;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::outside::Data;
use crate::protocol::TimeLevel;

/// The size of a disturbance, relative to the values: small enough to see a nonlinear solver's slope, and large enough
/// for a solver that answers with few digits.
const AMPLITUDE: f64 = 0.01;
const MAX_TRIES: usize = 9;
/// The troughs of a ripple whose mean must not vanish.
const UNEVEN_TROUGH: f64 = -0.6;
/// The stand-in of a lumped solver is this many times stiffer than its neighbours, and than its own leak.
const RIGID: f64 = 1e3;

/// An outside solver in the state about which it is probed.
pub(super) struct Prober<'b, 'm> {
    pub link: &'b mut Link<'m>,
    pub replica: &'b mut SurrogateOperator,
    pub time_level: TimeLevel,
    /// The undisturbed request. `base` is the solver's answer to it.
    pub wish: Pair,
    pub base: Pair,
    pub amplitude: f64,
    /// The response to the ripple. `base_field` is the solver's field without the ripple.
    pub ripple: Pair,
    base_field: Vec<f64>,
    /// The `base` at the solver's own points, and the energy of the ripple there.
    own_base: Pair,
    pub energy: f64,
}

impl<'b, 'm> Prober<'b, 'm> {
    /// A prober that has solved nothing yet.
    pub fn about(
        link: &'b mut Link<'m>,
        replica: &'b mut SurrogateOperator,
        wish: Pair,
        time_level: TimeLevel,
    ) -> Self {
        let (base, ripple, base_field, own_base) = Default::default();
        Self { link, replica, time_level, wish, base, amplitude: 0.0, ripple, base_field, own_base, energy: 0.0 }
    }

    /// The shape of the ripple.
    pub fn signs(&self) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(1);
        // A few samples might all lie where an even ripple crosses zero.
        let trough = if self.link.sampling.is_some() { UNEVEN_TROUGH } else { -1.0 };
        (0..self.wish.values.len())
            .map(|port| if port == 0 || port > 1 && random.bool() { 1.0 } else { trough })
            .collect()
    }

    /// Solves for the base state and the ripple. Nothing is known of the solver's units, so this tries until the
    /// response is neither lost in round-off nor far too large.
    pub fn new(
        link: &'b mut Link<'m>,
        replica: &'b mut SurrogateOperator,
        wish: Pair,
        time_level: TimeLevel,
    ) -> Result<Self> {
        let mut prober = Self::about(link, replica, wish, time_level);
        let (count, mut signs) = (prober.wish.values.len(), prober.signs());
        let (stiffest, mut is_comparable) = (prober.link.comparable[1], prober.link.is_lumped);
        if is_comparable {
            prober.replica.factor = stiffest;
        }
        for attempt in 1..=MAX_TRIES {
            if prober.amplitude == 0.0 || prober.link.kind == Data::Robin {
                prober.link.conductances = prober.replica.diagonal();
                prober.solve_base()?;
                let size = [&prober.own_base.values, &prober.base_field, &prober.wish.values].map(|list| max_abs(list));
                // What is left of an earlier ripple does not count as the size of the values.
                prober.amplitude =
                    AMPLITUDE * size.into_iter().find(|&size| size > 1e-12 * prober.amplitude).unwrap_or(1.0);
            }
            if count == 0 {
                break;
            }
            prober.ripple = prober.disturb(&signs)?;
            prober.note_energy();
            let (Pair { values, fluxes }, diagonal) = (&prober.ripple, prober.replica.diagonal());
            // A good conductor only shifts its level, which tells nothing of how good it is.
            let mean = values.iter().sum::<f64>() / count as f64;
            let waves = values.iter().map(|value| value - mean).collect_vec();
            let ratio = dot(&waves, fluxes).abs() / izip!(&waves, diagonal).map(|(u, d)| d * u * u).sum::<f64>();
            let is_lost = |change: &[f64], base: &[f64]| max_abs(change) <= 1e-5 * max_abs(base);
            let own = &prober.link.answer.values;
            let is_even = own.iter().all(|value| (value - own[0]).abs() <= 1e-9 * value.abs());
            match prober.link.kind {
                _ if attempt == MAX_TRIES => {}
                // A lumped solver sees only the ripple's mean.
                Data::Values if is_lost(fluxes, &prober.base.fluxes) && signs.contains(&-1.0) => {
                    signs.iter_mut().for_each(|sign| *sign = sign.max(UNEVEN_TROUGH));
                }
                // The level rises with the ripple, which could otherwise lead below absolute zero.
                Data::Values if is_lost(fluxes, &prober.base.fluxes) => {
                    let rise = 100.0 * std::mem::take(&mut prober.amplitude) / AMPLITUDE;
                    prober.wish.values.iter_mut().for_each(|value| *value += rise);
                }
                Data::Values => break,
                // Fluxes that would ripple any neighbour leave this solver even.
                _ if is_even && is_comparable => {
                    if !std::mem::replace(&mut prober.link.is_lumped, true) && prober.link.sampling.is_some() {
                        prober.solve_base()?;
                    }
                    prober.ripple = prober.raise()?;
                    prober.note_energy();
                    break;
                }
                _ if is_even => (prober.replica.factor, is_comparable) = (stiffest, true),
                _ if is_lost(&waves, &prober.base.values) => prober.replica.factor *= 1e4,
                _ if !ratio.is_normal() => prober.replica.factor *= 1e-6,
                _ if (0.03..30.0).contains(&ratio) => break,
                _ => prober.replica.factor *= ratio,
            }
        }
        Ok(prober)
    }

    pub fn solve_base(&mut self) -> Result<()> {
        self.base = self.link.solve(&self.wish, self.time_level)?;
        self.own_base.clone_from(&self.link.answer);
        self.link.solved_field().map(|field| self.base_field = field)
    }

    fn note_energy(&mut self) {
        let Pair { values, fluxes } = self.link.answer.plus(-1.0, &self.own_base);
        self.energy = dot(&values, &fluxes);
    }

    /// The change in the answer if the values are asked to move by `shape`, in units of the amplitude.
    pub fn disturb(&mut self, shape: &[f64]) -> Result<Pair> {
        let fluxes = shape.iter().zip(self.replica.diagonal()).map(|(value, diagonal)| value * diagonal).collect();
        self.push(&Pair { values: shape.to_vec(), fluxes })
    }

    fn push(&mut self, change: &Pair) -> Result<Pair> {
        Ok(self.link.solve(&self.wish.plus(self.amplitude, change), self.time_level)?.plus(-1.0, &self.base))
    }

    /// The change in the answer if all values are asked to rise.
    pub fn raise(&mut self) -> Result<Pair> {
        let (count, ports) = (self.wish.values.len(), &self.link.ports);
        if self.link.leaves_level_open() {
            return Ok(Pair { values: vec![self.amplitude; count], fluxes: vec![0.0; count] });
        }
        let (diagonal, area) = (self.replica.diagonal(), ports.areas.iter().sum::<f64>());
        let total = if self.link.kind == Data::Fluxes { max_abs(&diagonal) } else { 0.0 };
        let fluxes = ports.areas.iter().map(|share| total * share / area).collect();
        self.push(&Pair { values: vec![1.0; count], fluxes })
    }

    /// The ports that the solver constrains: those that have moved neither with the ripple nor with the `level`.
    pub fn held(&self, level: &Pair) -> Vec<usize> {
        let is_still = |change: &Pair, port: usize, size: f64| change.values[port].abs() <= 1e-9 * size;
        let sizes = [level, &self.ripple].map(|change| max_abs(&change.values));
        (0..level.values.len())
            .filter(|&it| is_still(level, it, sizes[0]) && is_still(&self.ripple, it, sizes[1]))
            .collect()
    }

    /// The nodes of the skin, other than ports, that the last solve has left exactly as they were.
    pub fn still_nodes(&mut self, part: &Part) -> Result<Vec<usize>> {
        let field = if self.link.leaves_level_open() { Vec::new() } else { self.link.solved_field()? };
        let on_skin = part.skin.faces.iter().flat_map(|face| &face.nodes).map(|&node| node as usize);
        let is_still = |&node: &usize| {
            field.get(node).is_some_and(|value| (value - self.base_field[node]).abs() <= 1e-13 * self.amplitude)
        };
        Ok(on_skin
            .filter(is_still)
            .filter(|node| self.link.ports.nodes.binary_search(node).is_err())
            .sorted()
            .dedup()
            .collect())
    }

    /// Gives the replica the factor and the leaks with which it has the solver's energies.
    pub fn fit(&mut self, level: &Pair, held: &[usize]) {
        let (replica, ripple) = (&mut *self.replica, &self.ripple);
        if self.link.is_lumped {
            let areas = &self.link.ports.areas;
            let leak = (level.fluxes.iter().sum::<f64>() / dot(&level.values, areas)).max(0.0);
            replica.factor = 1.0;
            replica.set_even_leak(0.0);
            let as_stiff_as_leak = leak * areas.iter().sum::<f64>() / replica.diagonal().iter().sum::<f64>();
            replica.factor = RIGID * self.link.comparable[1].max(as_stiff_as_leak);
            return replica.set_even_leak(leak);
        }
        let mut around = vec![0.0; level.values.len()];
        replica.faces.iter().for_each(|face| face.ports.iter().for_each(|&port| around[port] += face.area));
        // The energy at the ports includes that of patterns which samples do not see, but it is only approximate.
        let (energy, unit_energy) = (
            dot(&ripple.values, &ripple.fluxes).max(self.energy),
            dot(&ripple.values, &replica.conducted(&ripple.values)),
        );
        let (conducted, risen) = (replica.conducted(&level.values), max_abs(&level.values));
        let noise = 1e-14 * risen * (risen + max_abs(&self.base.values));

        let mut leaks = replica.leaks().to_vec();
        replica.factor = if unit_energy > 0.0 { energy / unit_energy } else { replica.factor };
        let most = replica.factor;
        for round in 0..4 {
            if round > 0 && unit_energy > 0.0 {
                let rest = energy - dot(&ripple.values, &replica.leaked(&ripple.values));
                replica.factor = (rest / unit_energy).max(0.05 * most);
            }
            let mut lost =
                izip!(&level.fluxes, &conducted).map(|(flux, part)| flux - replica.factor * part).collect_vec();
            held.iter().for_each(|&port| lost[port] = 0.0);
            for face in replica.faces.iter().filter(|face| face.area > 0.0) {
                let rise = face.ports.iter().map(|&port| level.values[port]).fold(1e-3 * risen, f64::max);
                let density: f64 = face.ports.iter().map(|&port| lost[port] / around[port]).sum();
                leaks[face.number] = (density / rise).max(0.0);
            }
            replica.set_leaks(&leaks);
            let (wanted, got) = (dot(&level.values, &lost), dot(&level.values, &replica.leaked(&level.values)));
            let is_real = got > 0.0 && wanted > noise * replica.diagonal().iter().sum::<f64>();
            leaks.iter_mut().for_each(|leak| *leak = if is_real { *leak * wanted / got } else { 0.0 });
            replica.set_leaks(&leaks);
        }
    }
}
