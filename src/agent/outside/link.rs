//! Calls on an outside solver, whose answers are checked, and whose faults name the part and the command.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use itertools::{Itertools, izip};

use super::folder;
use super::pseudo_time::PseudoTime;
use super::sampling::Sampling;
use super::substeps::Substeps;
use crate::fault::{Fault, Result};
use crate::linalg::max_abs;
use crate::mesh::{Point, point};
use crate::model::{Coupling, Model, OutsideSolver, Program, Subdomain};
use crate::outside::{self, Data, Error, Offer, Request, Solver, Step};
use crate::protocol::TimeLevel;
use crate::store::Lock;

/// Values at a solver's ports, and the fluxes that enter there.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    pub values: Vec<f64>,
    pub fluxes: Vec<f64>,
}

impl Pair {
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let sum = |own: &[f64], other: &[f64]| own.iter().zip(other).map(|(a, b)| a + factor * b).collect();
        Self { values: sum(&self.values, &other.values), fluxes: sum(&self.fluxes, &other.fluxes) }
    }
}

/// The largest difference between two lists.
pub fn distance(one: &[f64], other: &[f64]) -> f64 {
    max_abs(&izip!(one, other).map(|(a, b)| a - b).collect_vec())
}

/// The solver's points at which it meets the model.
#[derive(Default)]
pub struct Ports {
    pub nodes: Vec<usize>,
    pub positions: Vec<Point>,
    pub areas: Vec<f64>,
}

pub struct Link<'m> {
    pub subdomain: &'m Subdomain,
    pub dim: usize,
    /// `None` once the solver has failed. The mutex is never locked: it spares solvers from being `Sync`.
    solver: Option<Mutex<Box<dyn Solver>>>,
    stem: PathBuf,
    /// The lock on the solver's logs and working folder, kept until the solver has ended.
    _lock: Option<Lock>,
    /// What the solver has said it can do, without its mesh.
    pub offer: Offer,
    pub point_count: usize,
    pub ports: Ports,
    /// Present if the solver's points are samples, and the ports are the nodes of faces that lie under them.
    pub sampling: Option<Sampling>,
    pub kind: Data,
    /// The factors with which the stand-in would be as stiff as the softest and as the stiffest neighbour.
    pub comparable: [f64; 2],
    /// Whether the solver has one value for all its points, whatever fluxes it gets.
    pub is_lumped: bool,
    /// The solver's last answer, at its own points.
    pub answer: Pair,
    pub(super) pseudo_time: Option<PseudoTime>,
    /// The coefficient of the Robin data at each port.
    pub conductances: Vec<f64>,
    pub parameters: BTreeMap<String, f64>,
    /// Present if the solver takes substeps, once its ports are known.
    pub(super) substeps: Option<Substeps>,
    /// Whether the solver has taken the subdomain's mesh as it is, and hands over its field there.
    pub shows_mesh: bool,
    pub solves: usize,
    /// The seconds that the solves took, from the request to the answer.
    pub seconds: f64,
    /// Whether the solver has taken a step since the last accepted one.
    has_stepped: bool,
    /// What was added to the last values of a solver that leaves its level open.
    shift: f64,
}

/// Escapes a subdomain's name, which may be any text, for use as a file name.
fn file_name(name: &str) -> String {
    let mut safe = String::new();
    for letter in name.chars().take(60) {
        match letter {
            _ if letter.is_alphanumeric() || "-_".contains(letter) => safe.push(letter),
            _ => write!(safe, "%{:02X}", u32::from(letter)).expect("a text can grow"),
        }
    }
    safe
}

fn living(solver: &mut Option<Mutex<Box<dyn Solver>>>) -> Result<&mut dyn Solver, Error> {
    Ok(solver.as_mut().ok_or("it has ended")?.get_mut().expect("the lock is never taken").as_mut())
}

pub fn solver_of(subdomain: &Subdomain) -> &OutsideSolver {
    subdomain.solver.as_ref().expect("this is an outside part")
}

impl<'m> Link<'m> {
    pub fn start(model: &'m Model, index: usize, dim: usize, folder: &Path) -> Result<Self> {
        let subdomain = &model.subdomains[index];
        let is_whole = subdomain.name.chars().count() <= 60;
        let name = file_name(&subdomain.name) + &if is_whole { String::new() } else { format!("+{index}") };
        let stem = folder.join(name);
        let is_linked = matches!(solver_of(subdomain).program, Program::Linked(_));
        let mut link = Self {
            subdomain,
            dim,
            solver: None,
            _lock: (!is_linked).then(|| folder::claim(model, subdomain, &stem)).transpose()?,
            stem,
            offer: Offer::default(),
            point_count: 0,
            ports: Ports::default(),
            sampling: None,
            kind: Data::Values,
            comparable: [1.0; 2],
            is_lumped: false,
            answer: Pair::default(),
            pseudo_time: (solver_of(subdomain).coupling == Coupling::PseudoTime)
                .then(|| PseudoTime::new(model.solve.tolerance)),
            conductances: Vec::new(),
            parameters: solver_of(subdomain).parameters.clone(),
            substeps: None,
            shows_mesh: false,
            solves: 0,
            seconds: 0.0,
            has_stepped: false,
            shift: 0.0,
        };
        let solver = outside::start(solver_of(subdomain), &link.stem);
        link.solver = Some(Mutex::new(solver.map_err(|error| link.fail(error))?));
        Ok(link)
    }

    /// Names the solver, for a message.
    pub fn title(&self) -> String {
        let quoted =
            |word: &String| if word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() };
        format!("its solver `{}`", solver_of(self.subdomain).program.words().iter().map(quoted).join(" "))
    }

    /// The fault for a failed solver. Ends the solver first, so that its log is whole.
    pub fn fail(&mut self, cause: impl Display) -> Fault {
        let has_log = self.solver.take().is_some() && !matches!(solver_of(self.subdomain).program, Program::Linked(_));
        let (place, name) = (&solver_of(self.subdomain).place, &self.subdomain.name);
        let headline = format!("{place}: subdomain \"{name}\": {} failed: {cause}", self.title());
        let words = if has_log { outside::last_words(&self.stem) } else { Vec::new() };
        Fault::run([headline].into_iter().chain(words).join("\n"))
    }

    /// Bad input: the model asks what the solver cannot do.
    pub fn refusal(&self, cause: impl Display) -> Fault {
        self.subdomain.fault_at(&solver_of(self.subdomain).place, format!("{} {cause}", self.title()))
    }

    pub fn call<T>(&mut self, call: impl FnOnce(&mut dyn Solver) -> Result<T, Error>) -> Result<T> {
        let outcome = living(&mut self.solver).and_then(call);
        outcome.map_err(|error| self.fail(error))
    }

    /// Makes the solver's present state the one that steps start from.
    pub fn accept(&mut self) -> Result<()> {
        self.has_stepped = false;
        self.substeps.iter_mut().for_each(Substeps::accept);
        if self.offer.can_roll_back { self.call(|solver| solver.save_step()) } else { Ok(()) }
    }

    /// The state that steps start from, as bytes.
    pub fn state(&mut self) -> Result<Vec<u8>> {
        let mut state = self.call(|solver| solver.state())?;
        state.extend(self.substeps.iter_mut().flat_map(Substeps::bytes));
        Ok(state)
    }

    /// Makes an earlier `state` the one that steps start from.
    pub fn restore(&mut self, state: &[u8]) -> Result<()> {
        let state = self.substeps.as_mut().map_or(Some(state), |substeps| substeps.take_from(state));
        let state = state.ok_or_else(|| self.refusal("has other points than when the checkpoint was saved"))?;
        self.call(|solver| solver.set_state(state)).and_then(|()| self.accept())
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.substeps.iter_mut().for_each(Substeps::roll_back);
        match std::mem::take(&mut self.has_stepped) {
            true if self.offer.can_roll_back => self.call(|solver| solver.roll_back()),
            true => Err(self.fail("a step must be taken again, but it cannot roll back")),
            false => Ok(()),
        }
    }

    pub fn leaves_level_open(&self) -> bool {
        self.kind == Data::Fluxes && self.offer.supply.is_some()
    }

    /// Gives the solver the kind of data that it takes from `wish`, and returns its solution.
    pub fn solve(&mut self, wish: &Pair, time_level: TimeLevel) -> Result<Pair> {
        self.roll_back()?;
        let pair = self.take_substeps(wish, time_level)?;
        if self.sampling.is_none() {
            self.answer.clone_from(&pair);
        }
        Ok(pair)
    }

    /// Gets one solution, which starts from the solver's present state.
    pub(super) fn ask(&mut self, wish: &Pair, time_level: TimeLevel) -> Result<Pair> {
        let (own, conductances) = match &self.sampling {
            Some(sampling) => sampling.to_samples(self, wish),
            None => (wish.clone(), self.conductances.clone()),
        };
        let conductances = if self.kind == Data::Robin { &conductances[..] } else { &[] };
        let answer = self.settled(|link| link.request(&own, conductances, time_level))?;
        let Some(sampling) = &self.sampling else { return Ok(answer) };
        let pair = sampling.to_ports(self, wish, &own, &answer);
        self.answer = answer;
        Ok(pair)
    }

    /// The points that the lists of requests and answers refer to.
    fn own_points(&self) -> &Ports {
        self.sampling.as_ref().map_or(&self.ports, |sampling| &sampling.samples)
    }

    /// Sends one request, in terms of the solver's own points.
    fn request(&mut self, wish: &Pair, conductances: &[f64], time_level: TimeLevel) -> Result<Pair> {
        let ports = self.sampling.as_ref().map_or(&self.ports, |sampling| &sampling.samples);
        let mut data = if self.kind == Data::Values { &wish.values } else { &wish.fluxes }.clone();
        izip!(&mut data, conductances, &wish.values)
            .for_each(|(load, conductance, value)| *load += conductance * value);
        if let Some(supply) = self.offer.supply.filter(|_| self.leaves_level_open()) {
            let excess = (data.iter().sum::<f64>() + supply) / ports.areas.iter().sum::<f64>();
            data.iter_mut().zip(&ports.areas).for_each(|(flux, area)| *flux -= excess * area);
        }
        let unit = |port: usize| if self.offer.is_per_area { ports.areas[port] } else { 1.0 };
        let divided = |list: &[f64]| list.iter().enumerate().map(|(port, entry)| entry / unit(port)).collect_vec();
        let request = Request {
            points: &ports.nodes,
            areas: &ports.areas,
            kind: self.kind,
            data: &if self.kind == Data::Values { data.clone() } else { divided(&data) },
            conductances: &divided(conductances),
            step: (time_level.weights[0] != 0.0).then_some(Step {
                time: time_level.time,
                length: time_level.lengths[0],
                weights: time_level.weights,
            }),
            parameters: &self.parameters,
        };
        (self.solves, self.has_stepped) = (self.solves + 1, request.step.is_some());
        let asked = Instant::now();
        let answer = living(&mut self.solver).and_then(|solver| solver.solve(&request));
        self.seconds += asked.elapsed().as_secs_f64();
        let pair = answer.and_then(|answer| {
            self.check("values", &answer.values)?;
            self.check("fluxes", &answer.fluxes)?;
            let fluxes = answer.fluxes.iter().enumerate().map(|(port, flux)| flux * unit(port)).collect();
            self.completed(Pair { values: answer.values, fluxes }, data, conductances)
        });
        let mut pair = pair.map_err(|error| self.fail(error))?;
        if self.leaves_level_open() {
            let gaps = wish.values.iter().zip(&pair.values).map(|(wished, value)| wished - value);
            self.shift = gaps.sum::<f64>() / wish.values.len().max(1) as f64;
            pair.values.iter_mut().for_each(|value| *value += self.shift);
        }
        Ok(pair)
    }

    fn check(&self, what: &str, list: &[f64]) -> Result<(), Error> {
        let (given, wanted) = (list.len(), self.own_points().nodes.len());
        match list.iter().position(|entry| !entry.is_finite()) {
            _ if given != 0 && given != wanted => Err(format!("it answered with {given} {what} for {wanted} points"))?,
            Some(port) => {
                let at = point::describe(self.own_points().positions[port], self.dim);
                Err(format!("its {what} hold {} at {at}", list[port]))?
            }
            None => Ok(()),
        }
    }

    /// Completes an answer that has only values or only fluxes, from the `data` of the request.
    fn completed(&self, Pair { values, fluxes }: Pair, data: Vec<f64>, conductances: &[f64]) -> Result<Pair, Error> {
        let robin = |known: &[f64], other: fn(f64, f64, f64) -> f64| {
            izip!(&data, conductances, known).map(|(&load, &tie, &known)| other(load, tie, known)).collect()
        };
        Ok(match (self.kind, values.is_empty(), fluxes.is_empty()) {
            (_, false, false) => Pair { values, fluxes },
            _ if data.is_empty() => Pair::default(),
            (Data::Values, _, false) => Pair { values: data, fluxes },
            (Data::Fluxes, false, _) => Pair { values, fluxes: data },
            (Data::Robin, false, _) => Pair { fluxes: robin(&values, |load, tie, value| load - tie * value), values },
            (Data::Robin, _, false) => Pair { values: robin(&fluxes, |load, tie, flux| (load - flux) / tie), fluxes },
            (Data::Values, ..) => Err("it was given values, but answered with no fluxes")?,
            _ => Err("it answered with no values")?,
        })
    }

    /// The solver's field at its points. Empty if it has none to give.
    pub fn field(&mut self) -> Result<Vec<f64>> {
        let field = if self.offer.has_field { self.call(|solver| solver.field())? } else { Vec::new() };
        let (given, wanted) = (field.len(), self.point_count);
        match field.iter().position(|value| !value.is_finite()) {
            _ if given != 0 && given != wanted => {
                Err(self.fail(format!("its field has {given} values for {wanted} points")))
            }
            Some(node) => Err(self.fail(format!("its field holds {} at point {node}", field[node]))),
            None => Ok(field.into_iter().map(|value| value + self.shift).collect()),
        }
    }

    /// The field that goes with the last solve. Empty if the solver offers none.
    pub fn solved_field(&mut self) -> Result<Vec<f64>> {
        let field = self.field()?;
        if field.is_empty() && self.offer.has_field {
            Err(self.fail("it has no field after a solve"))
        } else {
            Ok(field)
        }
    }
}
