//! Calls on an outside solver for one of its fields, whose answers are checked.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use itertools::{Itertools, izip};

use super::connection::{self, Conditions, Connection, solver_of};
use super::pair::{Pair, Ports, component};
use super::pseudo_time::PseudoTime;
use super::sampling::Sampling;
use super::substeps::Substeps;
use crate::agent::part::Part;
use crate::fault::{Fault, Result};
use crate::mesh::{Coordinates, point};
use crate::model::{Coupling, Field, Subdomain};
use crate::outside::{Data, Error, Offer, Solver, Step};
use crate::protocol::TimeLevel;

/// A transient solver cannot solve without a step. To find what follows the other fields at once, it takes one of this
/// fraction of `time.step`, which is rolled back.
const INSTANT: f64 = 1e-4;

pub struct Link<'m> {
    pub subdomain: &'m Subdomain,
    pub space: Coordinates,
    pub field: Field,
    pub components: usize,
    connection: Arc<Mutex<Connection<'m>>>,
    /// The field's place among those of the solver. The link of the first saves and restores the solver's state.
    pub place: usize,
    /// What the solver has said it can do for this field, without its mesh.
    pub offer: Offer,
    pub point_count: usize,
    pub ports: Ports,
    /// The solver's own points, to which the lists of requests and answers refer.
    pub(super) own_points: Ports,
    /// Present if the solver's points are samples, and the ports are the nodes of faces that lie under them.
    pub sampling: Option<Sampling>,
    pub kind: Data,
    /// The factors with which the stand-in would be as stiff as the softest and as the stiffest neighbour.
    pub comparable: [f64; 2],
    /// Whether the solver has one value for all its points, whatever fluxes it gets.
    pub is_lumped: bool,
    /// What the solver was last asked at the ports, and its answer at its own points.
    pub wish: Pair,
    pub answer: Pair,
    pub(super) pseudo_time: Option<PseudoTime>,
    /// The coefficient of the Robin data at each port.
    pub conductances: Vec<f64>,
    pub parameters: BTreeMap<String, f64>,
    /// Present if the solver takes substeps, once its ports are known.
    pub(super) substeps: Option<Substeps>,
    /// In a transient model, the length of a step in which nothing that is stored changes notably.
    pub instant: Option<f64>,
    /// Whether the solver has taken the subdomain's mesh as it is, and hands over its field there.
    pub shows_mesh: bool,
    pub solves: usize,
    /// The seconds that the solves took, from the request to the answer.
    pub seconds: f64,
    /// What was added to the last values of a solver that leaves its level open.
    shift: f64,
}

impl<'m> Link<'m> {
    /// The link for the field at this `place`. The `offer` has some kind of data for that field.
    pub fn new(part: &Part<'m>, connection: Arc<Mutex<Connection<'m>>>, place: usize, offer: &Offer) -> Self {
        let (model, subdomain, solver) = (part.model, part.subdomain, solver_of(part.subdomain));
        let field = solver.fields[place];
        let takes = offer.kinds_for(model.name_of(field)).to_vec();
        Self {
            subdomain,
            space: part.space,
            field,
            components: field.components(part.space.dim),
            connection,
            place,
            kind: takes.iter().copied().min().expect("the offer has been checked"),
            offer: Offer { takes, ..offer.clone() },
            point_count: 0,
            ports: Ports::default(),
            own_points: Ports::default(),
            sampling: None,
            comparable: [1.0; 2],
            is_lumped: false,
            wish: Pair::default(),
            answer: Pair::default(),
            pseudo_time: (solver.coupling == Coupling::PseudoTime).then(|| PseudoTime::new(model.solve.tolerance)),
            conductances: Vec::new(),
            parameters: solver.parameters.clone(),
            substeps: None,
            instant: model.time.as_ref().map(|time| INSTANT * time.step),
            shows_mesh: false,
            solves: 0,
            seconds: 0.0,
            shift: 0.0,
        }
    }

    fn connection(&self) -> MutexGuard<'_, Connection<'m>> {
        self.connection.lock().expect("a panic ends the run")
    }

    /// The field's name, as the solver knows it.
    pub fn name(&self) -> String {
        self.connection().fields[self.place].name.clone()
    }

    pub fn has_other_fields(&self) -> bool {
        solver_of(self.subdomain).fields.len() > 1
    }

    /// The fault for a failed solver, which this ends.
    pub fn fail(&self, cause: impl Display) -> Fault {
        self.connection().fail(cause)
    }

    /// The same where the answers for this field are at fault.
    pub fn fail_in_field(&self, cause: impl Display) -> Fault {
        self.fail(self.in_field(cause))
    }

    /// Names the field in a message about a solver that has several.
    pub fn in_field(&self, cause: impl Display) -> String {
        if self.has_other_fields() { format!("for {}, {cause}", self.name()) } else { cause.to_string() }
    }

    pub fn refusal(&self, cause: impl Display) -> Fault {
        connection::refusal(self.subdomain, cause)
    }

    fn call<T>(&self, call: impl FnOnce(&mut dyn Solver) -> Result<T, Error>) -> Result<T> {
        self.connection().call(call)
    }

    /// Makes the solver's present state the one that steps start from.
    pub fn accept(&mut self) -> Result<()> {
        self.connection().has_stepped = false;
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
        let has_stepped = std::mem::take(&mut self.connection().has_stepped);
        match has_stepped {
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
        let pair = match self.instant.filter(|_| time_level.weights[0] == 0.0) {
            Some(instant) => self.ask(wish, TimeLevel::step(time_level.time, instant, None))?,
            None => self.take_substeps(wish, time_level)?,
        };
        self.wish.clone_from(wish);
        if self.sampling.is_none() {
            self.answer.clone_from(&pair);
        }
        Ok(pair)
    }

    /// Gets one solution, which starts from the solver's present state.
    pub(super) fn ask(&mut self, wish: &Pair, time_level: TimeLevel) -> Result<Pair> {
        let (own, conductances) = self.at_own_points(wish);
        let answer = self.settled(|link| link.request(&own, &conductances, time_level))?;
        let Some(sampling) = &self.sampling else { return Ok(answer) };
        let pair = sampling.to_ports(self, wish, &own, &answer);
        self.answer = answer;
        Ok(pair)
    }

    /// Gives the solver these data with each request for its other fields, until it is asked about this one.
    pub fn stand_by(&mut self, wish: &Pair) {
        let (own, conductances) = self.at_own_points(wish);
        self.post(&own, &conductances);
    }

    /// A wish at the solver's own points, with the conductances there if it takes Robin data.
    fn at_own_points(&self, wish: &Pair) -> (Pair, Vec<f64>) {
        let (own, conductances) = match &self.sampling {
            Some(sampling) => sampling.to_samples(self, wish),
            None => (wish.clone(), self.conductances.clone()),
        };
        (own, if self.kind == Data::Robin { conductances } else { Vec::new() })
    }

    /// The flux through one of the solver's own points that the solver counts as one.
    fn unit(&self, port: usize) -> f64 {
        solver_of(self.subdomain).flux_factor * if self.offer.is_per_area { self.own_points.areas[port] } else { 1.0 }
    }

    /// Sets the field's conditions for the next request, and returns their data in terms of whole points.
    fn post(&self, wish: &Pair, conductances: &[f64]) -> Vec<f64> {
        let ports = &self.own_points;
        let mut data = if self.kind == Data::Values { &wish.values } else { &wish.fluxes }.clone();
        izip!(&mut data, conductances, &wish.values)
            .for_each(|(load, conductance, value)| *load += conductance * value);
        if let Some(supply) = self.offer.supply.filter(|_| self.leaves_level_open()) {
            let excess = (data.iter().sum::<f64>() + supply * solver_of(self.subdomain).flux_factor)
                / ports.areas.iter().sum::<f64>();
            data.iter_mut().zip(&ports.areas).for_each(|(flux, area)| *flux -= excess * area);
        }
        let divided = |list: &[f64]| list.iter().enumerate().map(|(port, entry)| entry / self.unit(port)).collect_vec();
        let conditions = Conditions {
            points: ports.dofs.iter().step_by(self.components).map(|dof| dof / self.components).collect(),
            areas: component(&ports.areas, 0, self.components),
            kind: self.kind,
            data: if self.kind == Data::Values { data.clone() } else { divided(&data) },
            conductances: divided(conductances),
        };
        self.connection().conditions.insert(self.place, conditions);
        data
    }

    /// Sends one request, in terms of the solver's own points.
    fn request(&mut self, wish: &Pair, conductances: &[f64], time_level: TimeLevel) -> Result<Pair> {
        let (data, TimeLevel { time, weights, lengths, .. }) = (self.post(wish, conductances), time_level);
        let (step, asked) = ((weights[0] != 0.0).then_some(Step { time, length: lengths[0], weights }), Instant::now());
        let answer = self.connection().solve(self.place, step, &self.parameters);
        (self.solves, self.seconds) = (self.solves + 1, self.seconds + asked.elapsed().as_secs_f64());
        let answer = answer.map_err(|error| self.fail(error))?;
        let pair = self.check("values", &answer.values).and(self.check("fluxes", &answer.fluxes)).and_then(|()| {
            let fluxes = answer.fluxes.iter().enumerate().map(|(port, flux)| flux * self.unit(port)).collect();
            self.completed(Pair { values: answer.values, fluxes }, data, conductances)
        });
        let mut pair = pair.map_err(|error| self.fail_in_field(error))?;
        if self.leaves_level_open() {
            let gaps = wish.values.iter().zip(&pair.values).map(|(wished, value)| wished - value);
            self.shift = gaps.sum::<f64>() / wish.values.len().max(1) as f64;
            pair.values.iter_mut().for_each(|value| *value += self.shift);
        }
        Ok(pair)
    }

    fn check(&self, what: &str, list: &[f64]) -> Result<(), Error> {
        let (given, wanted) = (list.len(), self.own_points.dofs.len());
        match list.iter().position(|entry| !entry.is_finite()) {
            _ if given != 0 && given != wanted => {
                Err(format!("it answered with {given} {what} for {}", self.points_in_words(wanted / self.components)))?
            }
            Some(port) => {
                let at = point::describe(self.own_points.positions[port], self.space.dim);
                Err(format!("its {what} hold {} at {at}", list[port]))?
            }
            None => Ok(()),
        }
    }

    fn points_in_words(&self, count: usize) -> String {
        if self.components == 1 {
            format!("{count} points")
        } else {
            format!("{count} points of {} components", self.components)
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
        let all = if self.offer.has_field { self.call(|solver| solver.field())? } else { Vec::new() };
        let sizes = self.connection().fields.iter().map(|field| field.components * self.point_count).collect_vec();
        if !all.is_empty() && all.len() != sizes.iter().sum::<usize>() {
            return Err(self.fail(format!(
                "its field has {} values for {}",
                all.len(),
                self.points_in_words(self.point_count)
            )));
        }
        let field = all.into_iter().skip(sizes[..self.place].iter().sum()).take(sizes[self.place]).collect_vec();
        match field.iter().position(|value| !value.is_finite()) {
            _ if self.has_other_fields() && field.iter().all(|value| value.is_nan()) => Ok(Vec::new()),
            Some(dof) => {
                Err(self.fail_in_field(format!("its field holds {} at point {}", field[dof], dof / self.components)))
            }
            None => Ok(field.into_iter().map(|value| value + self.shift).collect()),
        }
    }

    /// The field that goes with the last solve. Empty if the solver offers none.
    pub fn solved_field(&mut self) -> Result<Vec<f64>> {
        let field = self.field()?;
        if field.is_empty() && self.offer.has_field {
            Err(self.fail_in_field("it has no field after a solve"))
        } else {
            Ok(field)
        }
    }
}
