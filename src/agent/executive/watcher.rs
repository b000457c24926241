//! The model's watches, on the root: puts each subdomain's state together from its ranks' observations, hands the
//! terms to the detectors, and turns what they find into orders.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Network;
use crate::mesh::point::{rounded, significant};
use crate::model::{Gauge, Model, Reaction, Watch};
use crate::monitor::{Conjunction, Predicate, Sighting};
use crate::protocol::{Clock, Observation, Order, Spreads};

const OF_ITERATION: [Gauge; 2] = [Gauge::Iteration, Gauge::Residual];

/// Whether a watch reads the iteration. Only such a watch sees iterates; any other waits for the solution.
pub fn is_about_iteration(watch: &Watch) -> bool {
    watch.terms.iter().any(|(_, term)| term.reads_the_iteration())
}

/// How far the run has come.
#[derive(Clone, Copy, Default)]
pub struct Stage {
    /// The model's time, in a transient run.
    pub time: Option<f64>,
    pub iteration: usize,
    /// Whether the values are those of an iteration that still goes on.
    pub is_iterate: bool,
}

/// A subdomain as the watches' terms see it.
#[derive(Clone)]
struct State {
    stage: Stage,
    spreads: Spreads,
    residual: f64,
}

impl State {
    fn read(&self, gauge: Gauge) -> f64 {
        match gauge {
            // A field that is not solved yet meets no bound.
            Gauge::Min(field) => Some(self.spreads.of(field).min).filter(|it| it.is_finite()).unwrap_or(f64::NAN),
            Gauge::Max(field) => Some(self.spreads.of(field).max).filter(|it| it.is_finite()).unwrap_or(f64::NAN),
            Gauge::Mean(field) => self.spreads.of(field).integral / self.spreads.of(field).measure,
            Gauge::Iteration => self.stage.iteration as f64,
            Gauge::Residual => self.residual,
        }
    }

    /// Whether the term at `place` in the watch holds. An iterate's `u` may lie far from the solution, so it fires
    /// nothing by itself: `max_u > 9 || iteration > 50` waits for its second half, and `max_u > 9 && residual < 1e-4`
    /// holds as it is written.
    fn satisfies(&self, watch: &Watch, place: usize) -> bool {
        let (term, time) = (&watch.terms[place].1, self.stage.time.unwrap_or(0.0));
        let holds = term.holds(time, |gauge| self.read(gauge));
        if !holds || !self.stage.is_iterate {
            return holds;
        }
        if !term.reads_the_iteration() {
            return watch.needs_all && is_about_iteration(watch);
        }
        // Whether, for this `u` or for one that meets no bound, the term needs the iteration to be where it is.
        let needs_iteration = |u: Option<f64>| {
            let holds_at = |[iteration, residual]: [f64; 2]| {
                term.holds(time, |gauge| match gauge {
                    Gauge::Iteration => iteration,
                    Gauge::Residual => residual,
                    _ => u.unwrap_or_else(|| self.read(gauge)),
                })
            };
            let extremes = [[0.0, 0.0], [0.0, f64::MAX], [f64::MAX, 0.0], [f64::MAX, f64::MAX]];
            holds_at(OF_ITERATION.map(|gauge| self.read(gauge))) && !extremes.into_iter().all(holds_at)
        };
        !term.reads_a_field() || [None, Some(f64::MIN), Some(f64::MAX), Some(f64::NAN)].into_iter().any(needs_iteration)
    }
}

struct Watched {
    /// The ranks that host the subdomain's pieces, in rising order.
    ranks: Vec<usize>,
    /// The newest observation from each rank. Together they describe the subdomain whenever they make a consistent cut.
    newest: Conjunction<Spreads>,
    /// For each term on the subdomain: its watch, its index in the watch, and the first of its places in the detector,
    /// which has one place for each rank.
    terms: Vec<[usize; 3]>,
}

/// A watch's entry in the summary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Firing {
    pub fired: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iteration: Option<usize>,
    /// The witness of each subdomain whose term holds, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub cut: IndexMap<String, Witness>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub set: IndexMap<String, f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Witness {
    #[serde(flatten)]
    pub gauges: IndexMap<String, f64>,
    #[serde(serialize_with = "Clock::by_rank", deserialize_with = "Clock::from_ranks")]
    pub clock: Clock,
}

#[derive(Default)]
pub struct Watcher {
    subdomains: BTreeMap<usize, Watched>,
    /// The detector of each watch, until it fires. A state comes with the index of its term.
    detectors: Vec<Option<Predicate<(usize, State)>>>,
    pub firings: IndexMap<String, Firing>,
}

impl Watcher {
    pub fn new(model: &Model, network: &Network) -> Self {
        let mut watcher = Self::default();
        for (index, watch) in model.watches.iter().enumerate() {
            let mut places = Vec::new();
            for (term, &(subdomain, _)) in watch.terms.iter().enumerate() {
                let watched = watcher.subdomains.entry(subdomain).or_insert_with(|| {
                    let ranks = network.subdomains[subdomain].ranks.iter().copied().sorted().dedup().collect_vec();
                    Watched { newest: Conjunction::new(ranks.iter().copied()), ranks, terms: Vec::new() }
                });
                watched.terms.push([index, term, places.len()]);
                places.extend(&watched.ranks);
            }
            watcher.detectors.push(Some(Predicate::new(watch.needs_all, places.into_iter())));
            watcher.firings.insert(watch.name.clone(), Firing::default());
        }
        watcher
    }

    /// Restores the firings from a checkpoint, so that those watches do not fire again.
    pub fn recall(&mut self, firings: IndexMap<String, Firing>) {
        let fired = self.detectors.iter_mut().zip(firings.values()).filter(|(_, firing)| firing.fired);
        fired.for_each(|(detector, _)| *detector = None);
        self.firings = firings;
    }

    /// Takes in one rank's observation. `residual` gives each subdomain's residual.
    pub fn hear(&mut self, model: &Model, observation: Observation, stage: Stage, residual: impl Fn(usize) -> f64) {
        // The time is rounded, so that `t >= 0.3` holds at the step that is meant to end there.
        let stage = Stage { time: stage.time.map(|time| significant(time, 14).parse().unwrap_or(time)), ..stage };
        for (subdomain, spread) in observation.spreads {
            let watched = self.subdomains.get_mut(&subdomain).expect("only watched subdomains are observed");
            let place = watched.ranks.binary_search(&observation.rank).expect("the network lists every host");
            watched.newest.discard(place);
            watched.newest.report(place, observation.clock.clone(), Some(spread));
            let Some(cut) = watched.newest.cut().map(Vec::from_iter) else { continue };
            let spreads = cut.iter().map(|sighting| &sighting.state).fold(Spreads::default(), Spreads::merged);
            let state = State { stage, spreads, residual: residual(subdomain) };
            for &[watch, term, first] in &watched.terms {
                let Some(detector) = &mut self.detectors[watch] else { continue };
                let holds = state.satisfies(&model.watches[watch], term);
                for (place, sighting) in (first..).zip(&cut) {
                    detector.report(place, sighting.clock.clone(), holds.then(|| (term, state.clone())));
                }
            }
        }
    }

    /// Fires the watches that have come true, each once in a run.
    pub fn react(&mut self, model: &Model, is_trial: bool) -> Vec<Order> {
        let mut orders = Vec::new();
        for ((watch, detector), firing) in model.watches.iter().zip(&mut self.detectors).zip(self.firings.values_mut())
        {
            let witnesses = detector.as_ref().map_or_else(Vec::new, Predicate::witnesses);
            if witnesses.is_empty() {
                continue;
            }
            (*firing, *detector) = (Firing::new(model, watch, &witnesses), None);
            let news = format!("watch \"{}\" fired {}", watch.name, firing.describe());
            match &watch.then {
                Reaction::Log | Reaction::Save if is_trial => {}
                Reaction::Log => log::info!("{news}"),
                Reaction::Save => {
                    log::info!("{news}; saving");
                    orders.push(Order::Save);
                }
                Reaction::Stop => orders.push(Order::GlobalStop(news)),
                Reaction::Set(parameters) => {
                    let changes = parameters.iter().map(|(name, value)| format!("{name} = {}", rounded(*value)));
                    log::log!(
                        if is_trial { log::Level::Debug } else { log::Level::Info },
                        "{news}; setting {}",
                        changes.format(", ")
                    );
                    firing.set = parameters.iter().cloned().collect();
                    orders.extend(parameters.iter().map(|(name, value)| Order::Parameter(name.clone(), *value)));
                }
            }
        }
        orders.extend(self.detectors.iter().all(Option::is_none).then_some(Order::StopObserving));
        orders
    }
}

impl Firing {
    fn new(model: &Model, watch: &Watch, witnesses: &[&Sighting<(usize, State)>]) -> Self {
        let mut cut = IndexMap::<String, Witness>::new();
        for Sighting { clock, state: (term, state) } in witnesses {
            let (subdomain, term) = &watch.terms[*term];
            let witness = cut.entry(model.subdomains[*subdomain].name.clone()).or_default();
            witness.gauges.extend(term.gauges().map(|(gauge, name)| (name.to_owned(), state.read(gauge))));
            witness.clock.merge(clock);
        }
        let stages = || witnesses.iter().map(|sighting| sighting.state.1.stage);
        let time = stages().filter_map(|stage| stage.time).reduce(f64::max);
        let iteration = stages().map(|stage| stage.iteration).max().filter(|_| time.is_none());
        Self { fired: true, time, iteration, cut, set: IndexMap::new() }
    }

    /// When and why the watch fired, for a message.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 4;
        let in_iteration = || format!("in iteration {}", self.iteration.unwrap_or(0));
        let when = self.time.map_or_else(in_iteration, |time| format!("at t = {}", rounded(time)));
        let readings = self.cut.iter().flat_map(|(name, witness)| {
            witness.gauges.iter().map(move |(gauge, &value)| format!(", {gauge} = {} in \"{name}\"", rounded(value)))
        });
        when + &readings.take(SHOWN).join("")
    }
}
