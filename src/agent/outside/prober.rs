//! Fits a stand-in (a surrogate) to an outside solver, from three solves: one at a plausible level, one with that level
//! raised, and one with a ripple on it. The ripple tells the conductivity. The raised level tells what leaks away, and
//! at which points the solver has Dirichlet constraints of its own. A solid is raised along each axis in turn.

use itertools::{Itertools, izip};

use super::link::Link;
use super::pair::Pair;
use crate::agent::part::Part;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::outside::Data;
use crate::protocol::TimeLevel;

/// The size of a disturbance, relative to the values: small enough to see a nonlinear solver's slope, and large enough
/// for a solver that answers with few digits.
const AMPLITUDE: f64 = 0.01;
/// A solid is disturbed by this strain, or if that is more, by this fraction of its displacement.
const STRAIN: f64 = 1e-4;
/// Noise correlates with a ripple by less than this many standard deviations.
const COHERENT: f64 = 2.5;
const MAX_TRIES: usize = 9;
/// The troughs of a ripple. Its mean must not vanish, since a lumped solver or a few samples may see nothing else.
const TROUGH: f64 = -0.6;
const SMOOTHINGS: usize = 3;
/// A solid that has any support of its own gets at least this fraction of its largest leak along every axis. The
/// support may well hold a rotation that the leaks along the other axes do not.
const LEAST_LEAK: f64 = 1e-3;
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
    /// The `base` and the `ripple` at the solver's own points, and the energy of the ripple there.
    pub own_base: Pair,
    pub own_ripple: Pair,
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
        let (base, ripple, base_field, own_base, own_ripple) = Default::default();
        Self {
            link,
            replica,
            time_level,
            wish,
            base,
            amplitude: 0.0,
            ripple,
            base_field,
            own_base,
            own_ripple,
            energy: 0.0,
        }
    }

    /// The shape of the ripple.
    pub fn signs(&self) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(1);
        let Link { ports, components, .. } = &*self.link;
        let is_crest = |port: usize| port == 0 || port > 1 && random.bool();
        let mut signs = (0..ports.dofs.len()).map(is_crest).map(|it| if it { 1.0 } else { TROUGH }).collect_vec();
        // Samples do not see the shortest waves, which would make their solver seem far softer than it is.
        for _ in 0..if self.link.sampling.is_some() { SMOOTHINGS } else { 0 } {
            let mut sums = vec![[0.0; 2]; signs.len()];
            for face in &self.replica.faces {
                let mean = face.ports.iter().map(|&port| signs[port]).sum::<f64>() / face.ports.len() as f64;
                face.ports.iter().for_each(|&port| sums[port] = [sums[port][0] + mean, sums[port][1] + 1.0]);
            }
            izip!(&mut signs, sums).for_each(|(sign, [sum, count])| *sign = (*sign + 2.0 * sum / count) / 3.0);
        }
        // A net force or moment would bend a slender solid so far that the ripple is lost.
        if *components == 1 { signs } else { ports.waves(&signs, *components, &self.replica.diagonal()) }
    }

    /// The size of disturbances about the `base`.
    fn suitable_amplitude(&self) -> f64 {
        let size = [&self.own_base.values, &self.base_field, &self.wish.values].map(|list| max_abs(list));
        match self.link.field.is_scalar() {
            // What is left of an earlier ripple does not count as the size of the values.
            true => AMPLITUDE * size.into_iter().find(|&size| size > 1e-12 * self.amplitude).unwrap_or(1.0),
            false => STRAIN * self.link.ports.spacing(self.link.space).max(10.0 * size[0]),
        }
    }

    /// The values without what a good conductor or a stiff solid would show too.
    pub fn waves(&self, values: &[f64]) -> Vec<f64> {
        self.link.ports.waves(values, self.link.components, &vec![1.0; values.len()])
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
        let (count, is_scalar) = (prober.wish.values.len(), prober.link.field.is_scalar());
        let (stiffest, mut is_comparable) = (prober.link.comparable[1], prober.link.is_lumped);
        if is_comparable {
            prober.replica.factor = stiffest;
        }
        for attempt in 1..=MAX_TRIES {
            if prober.amplitude == 0.0 || prober.link.kind == Data::Robin {
                prober.link.conductances = prober.replica.diagonal();
                prober.solve_base()?;
                prober.amplitude = prober.suitable_amplitude();
            }
            if count == 0 {
                break;
            }
            prober.ripple = prober.disturb(&prober.signs())?;
            prober.note_energy();
            let (Pair { values, fluxes }, diagonal) = (&prober.ripple, prober.replica.diagonal());
            let waves = prober.waves(values);
            let ratio = dot(&waves, fluxes).abs() / izip!(&waves, diagonal).map(|(u, d)| d * u * u).sum::<f64>();
            let is_lost = |change: &[f64], base: &[f64]| max_abs(change) <= 1e-5 * max_abs(base);
            let own = &prober.link.answer.values;
            let is_even = is_scalar && own.iter().all(|value| (value - own[0]).abs() <= 1e-9 * value.abs());
            match prober.link.kind {
                _ if attempt == MAX_TRIES => {}
                // The level rises with the ripple, which could otherwise lead below absolute zero.
                Data::Values if is_scalar && is_lost(fluxes, &prober.base.fluxes) => {
                    let rise = 100.0 * std::mem::take(&mut prober.amplitude) / AMPLITUDE;
                    prober.wish.values.iter_mut().for_each(|value| *value += rise);
                }
                Data::Values => break,
                // Fluxes that would ripple any neighbour leave this solver even.
                _ if is_even && is_comparable => {
                    if !std::mem::replace(&mut prober.link.is_lumped, true) && prober.link.sampling.is_some() {
                        prober.solve_base()?;
                    }
                    prober.ripple = prober.raise(0)?;
                    prober.note_energy();
                    break;
                }
                _ if is_even => (prober.replica.factor, is_comparable) = (stiffest, true),
                _ if ratio > 1.0 && prober.is_coherent() => break,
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
        self.own_ripple = self.link.answer.plus(-1.0, &self.own_base);
        self.energy = dot(&self.own_ripple.values, &self.own_ripple.fluxes);
    }

    /// Whether the values follow the ripple of the fluxes as no noise would, however little they move.
    fn is_coherent(&self) -> bool {
        let (Link { own_points, components, .. }, Pair { values, fluxes }) = (&*self.link, &self.own_ripple);
        let waves = own_points.waves(values, *components, &vec![1.0; values.len()]);
        let cosine = dot(&waves, fluxes) / (dot(&waves, &waves) * dot(fluxes, fluxes)).sqrt();
        cosine * (values.len() as f64).sqrt() > COHERENT && max_abs(&waves) > 1e-10 * max_abs(&self.own_base.values)
    }

    /// The change in the answer if the values are asked to move by `shape`, in units of the amplitude.
    pub fn disturb(&mut self, shape: &[f64]) -> Result<Pair> {
        let fluxes = shape.iter().zip(self.replica.diagonal()).map(|(value, diagonal)| value * diagonal).collect();
        self.push(&Pair { values: shape.to_vec(), fluxes })
    }

    fn push(&mut self, change: &Pair) -> Result<Pair> {
        Ok(self.link.solve(&self.wish.plus(self.amplitude, change), self.time_level)?.plus(-1.0, &self.base))
    }

    /// The `list` with zeros for all but one component.
    fn only(&self, component: usize, list: &[f64]) -> Vec<f64> {
        list.iter()
            .enumerate()
            .map(|(port, &it)| if port % self.link.components == component { it } else { 0.0 })
            .collect()
    }

    /// The change in the answer if all values of a component are asked to rise.
    pub fn raise(&mut self, component: usize) -> Result<Pair> {
        let (count, areas) = (self.wish.values.len(), self.only(component, &self.link.ports.areas));
        if self.link.leaves_level_open() {
            return Ok(Pair { values: vec![self.amplitude; count], fluxes: vec![0.0; count] });
        }
        let (diagonal, area) = (self.replica.diagonal(), areas.iter().sum::<f64>());
        let total = if self.link.kind == Data::Fluxes { max_abs(&diagonal) } else { 0.0 };
        let fluxes = areas.iter().map(|share| total * share / area).collect();
        self.push(&Pair { values: self.only(component, &vec![1.0; count]), fluxes })
    }

    /// The ports that the solver constrains: those that have moved neither with the ripple nor with their component's
    /// level.
    pub fn held(&self, levels: &[Pair]) -> Vec<usize> {
        let stillness = |change: &Pair| {
            let size = max_abs(&change.values);
            change.values.iter().map(|value| value.abs() <= 1e-9 * size).collect_vec()
        };
        let (in_ripple, in_levels) = (stillness(&self.ripple), levels.iter().map(stillness).collect_vec());
        (0..in_ripple.len()).filter(|&port| in_ripple[port] && in_levels[port % levels.len()][port]).collect()
    }

    /// The degrees of freedom of a component on the skin, other than ports, that the last solve has left exactly as
    /// they were.
    pub fn still_dofs(&mut self, part: &Part, component: usize) -> Result<Vec<usize>> {
        let field = if self.link.leaves_level_open() { Vec::new() } else { self.link.solved_field()? };
        let nodes = part.skin.faces.iter().flat_map(|face| &face.nodes);
        let on_skin = nodes.map(|&node| node as usize * self.link.components + component);
        let is_still = |&dof: &usize| {
            field.get(dof).is_some_and(|value| (value - self.base_field[dof]).abs() <= 1e-13 * self.amplitude)
        };
        Ok(on_skin.filter(is_still).filter(|dof| self.link.ports.dofs.binary_search(dof).is_err()).collect())
    }

    /// Gives the replica the factor and the leaks with which it has the solver's energies.
    pub fn fit(&mut self, levels: &[Pair], held: &[usize]) {
        if self.link.is_lumped {
            return self.fit_lump(&levels[0]);
        }
        // The energy at the ports includes that of patterns which samples do not see, but it is only approximate.
        let ripple = &self.ripple.values;
        let (energy, unit_energy) =
            (dot(ripple, &self.ripple.fluxes).max(self.energy), dot(ripple, &self.replica.conducted(ripple)));
        let conducted = levels.iter().map(|level| self.replica.conducted(&level.values)).collect_vec();
        self.replica.factor = if unit_energy > 0.0 { energy / unit_energy } else { self.replica.factor };
        let most = self.replica.factor;
        for round in 0..4 {
            if round > 0 && unit_energy > 0.0 {
                let rest = energy - dot(&self.ripple.values, &self.replica.leaked(&self.ripple.values));
                self.replica.factor = (rest / unit_energy).max(0.05 * most);
            }
            for (component, (level, conducted)) in izip!(levels, &conducted).enumerate() {
                let mut lost =
                    izip!(&level.fluxes, conducted).map(|(flux, it)| flux - self.replica.factor * it).collect_vec();
                held.iter().for_each(|&port| lost[port] = 0.0);
                self.fit_leaks(component, &self.only(component, &level.values), &lost);
            }
        }
        let (mut leaks, width) = (self.replica.leaks().to_vec(), levels.len());
        if width > 1 && !self.link.offer.has_field {
            let least = LEAST_LEAK * max_abs(&leaks);
            let is_free = (0..width).map(|axis| max_abs(&self.only(axis, &leaks)) == 0.0).collect_vec();
            self.replica
                .faces
                .iter()
                .filter(|face| is_free[face.component])
                .for_each(|face| leaks[face.number] = least);
            self.replica.set_leaks(&leaks);
        }
    }

    fn fit_lump(&mut self, level: &Pair) {
        let (replica, areas) = (&mut *self.replica, &self.link.ports.areas);
        let leak = (level.fluxes.iter().sum::<f64>() / dot(&level.values, areas)).max(0.0);
        replica.factor = 1.0;
        replica.set_even_leak(0.0);
        let as_stiff_as_leak = leak * areas.iter().sum::<f64>() / replica.diagonal().iter().sum::<f64>();
        replica.factor = RIGID * self.link.comparable[1].max(as_stiff_as_leak);
        replica.set_even_leak(leak);
    }

    /// Gives the replica the leaks of a component that draw the `lost` fluxes at these `risen` values.
    fn fit_leaks(&mut self, component: usize, risen: &[f64], lost: &[f64]) {
        let (replica, highest) = (&mut *self.replica, max_abs(risen));
        let (mut leaks, mut around) = (replica.leaks().to_vec(), vec![0.0; risen.len()]);
        let faces = || replica.faces.iter().filter(|face| face.component == component && face.area > 0.0);
        faces().for_each(|face| face.ports.iter().for_each(|&port| around[port] += face.area));
        for face in faces() {
            let rise = face.ports.iter().map(|&port| risen[port]).fold(1e-3 * highest, f64::max);
            let density: f64 = face.ports.iter().map(|&port| lost[port] / around[port]).sum();
            leaks[face.number] = (density / rise).max(0.0);
        }
        replica.set_leaks(&leaks);
        let (wanted, got) = (dot(risen, lost), dot(risen, &replica.leaked(risen)));
        let noise = 1e-14 * highest * (highest + max_abs(&self.base.values));
        let is_real = got > 0.0 && wanted > noise * replica.diagonal().iter().sum::<f64>();
        let own = leaks.iter_mut().skip(component).step_by(self.link.components);
        own.for_each(|leak| *leak = if is_real { *leak * wanted / got } else { 0.0 });
        replica.set_leaks(&leaks);
    }
}
