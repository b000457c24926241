//! Solvers that are not built in. A program that links this library can add its own:
//!
//! 1. implement [`Solver`];
//! 2. [`register`] it under a name, and call [`main`](crate::main);
//! 3. give a subdomain `solver = { name = "…" }`.
//!
//! `examples/fin.rs` does all of that. Programs behind pipes and in file mode implement the same trait.

mod files;
mod participant;
mod piped;
mod pipes;
mod process;
mod rows;
mod template;
mod wire;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use itertools::Itertools;

pub use crate::model::Data;
use crate::model::{Coupling, OutsideSolver, Program};
pub(crate) use participant::has_foreign_config;

/// A solver's error. Its text reaches the user, after the name of the part.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A part's equation, as a map on some of its points. Any error ends the job.
pub trait Solver: Send {
    /// Says where the solver's points are and what it can do. It is called first, and once.
    fn offer(&mut self, part: &Part) -> Result<Offer, Error>;

    /// Solves the part; in a transient model, takes one step from its present state.
    fn solve(&mut self, request: &Request) -> Result<Answer, Error>;

    /// Solves for all of [`Part::fields`] at once, with a request and an answer for each. A solver of one field needs
    /// only [`solve`](Self::solve).
    fn solve_fields(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Error> {
        let [request] = requests else { return Err("it solves for one field, but the model exchanges several".into()) };
        Ok(vec![self.solve(request)?])
    }

    /// The present value at every point, or nothing if there is none yet. Several fields follow each other, and one
    /// that is not known yet has only NaN. Asked if [`Offer::has_field`].
    fn field(&mut self) -> Result<Vec<f64>, Error> {
        Err("it offers its field, but does not hand it over".into())
    }

    /// Accepts the present state as the one to roll back to. Asked if [`Offer::can_roll_back`].
    fn save_step(&mut self) -> Result<(), Error> {
        Err("it offers to roll back, but cannot save a step".into())
    }

    /// Returns to the state of the last [`save_step`](Self::save_step).
    fn roll_back(&mut self) -> Result<(), Error> {
        Err("it offers to roll back, but cannot".into())
    }

    /// The state of the last [`save_step`](Self::save_step), for another process. Asked if [`Offer::can_checkpoint`].
    fn state(&mut self) -> Result<Vec<u8>, Error> {
        Err("it offers checkpoints, but does not hand over its state".into())
    }

    /// Makes what [`state`](Self::state) returned the present state.
    fn set_state(&mut self, _state: &[u8]) -> Result<(), Error> {
        Err("it offers checkpoints, but does not take a state".into())
    }
}

/// What the model says of the part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    pub name: String,
    pub dimension: usize,
    /// Whether the model is axisymmetric. If so, fluxes and areas cover the full turn.
    pub is_axisymmetric: bool,
    /// The start and the end time, in a transient model.
    pub time: Option<[f64; 2]>,
    pub parameters: BTreeMap<String, f64>,
    /// The points of a mesh of the part's shape, which the solver may use.
    pub points: Vec<[f64; 3]>,
    /// The points of each cell, in VTK's order.
    pub cells: Vec<Vec<usize>>,
    /// The `initial` of the first of the `fields`.
    pub initial: Vec<f64>,
    /// The fields that the solver exchanges, in the order of `solver.fields`.
    pub fields: Vec<Field>,
}

/// A field that a solver exchanges.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    /// The numbers at each point, which stand together in all lists. Only the displacement has more than one.
    pub components: usize,
    /// The subdomain's `initial` at each of the part's points. Empty if it has none.
    pub initial: Vec<f64>,
}

/// Where a solver's points are, and what it can do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Offer {
    pub takes: Vec<Data>,
    /// By name, the fields for which the solver takes other kinds of data than `takes`.
    pub takes_by_field: BTreeMap<String, Vec<Data>>,
    /// The solver's points; empty if it uses the mesh of the [`Part`]. With neither cells nor faces, they are the
    /// points of the interface alone.
    pub points: Vec<[f64; 3]>,
    /// The solver's whole mesh: each cell's corners, and then any middle nodes.
    pub cells: Vec<Vec<usize>>,
    /// In place of `cells`, the faces of the solver's interface, in the same form.
    pub faces: Vec<Vec<usize>>,
    /// Whether the solver implements [`Solver::field`], which needs a mesh.
    pub has_field: bool,
    pub can_roll_back: bool,
    pub can_checkpoint: bool,
    /// Whether the solver reads [`Request::parameters`], so that they may change during a run.
    pub follows_parameters: bool,
    /// Whether the solver's fluxes, loads and conductances are for each unit of area.
    pub is_per_area: bool,
    /// For a part that takes only fluxes, and whose level nothing fixes: the total of its sources. The fluxes then
    /// always balance that, and its values may be off by any constant.
    pub supply: Option<f64>,
}

impl Offer {
    /// The offer of a solver that uses the mesh of the [`Part`], and can do nothing but solve.
    pub fn new(takes: &[Data]) -> Self {
        Self { takes: takes.to_vec(), ..Self::default() }
    }

    pub(crate) fn kinds_for(&self, field: &str) -> &[Data] {
        self.takes_by_field.get(field).unwrap_or(&self.takes)
    }
}

/// The conditions for one solve. Lists have an entry for each of `points`, or for each of their components.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    pub field: &'a Field,
    /// The solver's points on interfaces and on the model's boundaries, in rising order. They never change.
    pub points: &'a [usize],
    /// The integral of each point's basis function over those faces.
    pub areas: &'a [f64],
    pub kind: Data,
    /// The values, the Robin loads or the fluxes, as `kind` says.
    pub data: &'a [f64],
    /// The conductances of a Robin condition; empty unless the kind is [`Data::Robin`].
    pub conductances: &'a [f64],
    pub step: Option<Step>,
    pub parameters: &'a BTreeMap<String, f64>,
}

/// A step in time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The time at which the step ends. The data belong to this time.
    pub time: f64,
    pub length: f64,
    /// In the model's scheme, `du/dt` is `weights[0] (u - last) - weights[1] (last - before last)`.
    pub weights: [f64; 2],
}

/// The solution at the points of a [`Request`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answer {
    pub values: Vec<f64>,
    /// What enters the part at each point: the residual `A u - b` of its equations, without the request's terms.
    pub fluxes: Vec<f64>,
}

impl Answer {
    /// A list that follows from the request and the other list may be empty.
    pub fn new(values: Vec<f64>, fluxes: Vec<f64>) -> Self {
        Self { values, fluxes }
    }
}

type Maker = Box<dyn Fn() -> Box<dyn Solver> + Send>;

static LINKED: Mutex<BTreeMap<String, Maker>> = Mutex::new(BTreeMap::new());

/// Lets models name a solver. `make` is called once for each part that does.
pub fn register<S: Solver + 'static>(name: &str, make: impl Fn() -> S + Send + 'static) {
    LINKED.lock().expect("a panic ends the run").insert(name.into(), Box::new(move || Box::new(make())));
}

/// Starts a solver. The names of its logs and working folders begin with `stem`.
pub(crate) fn start(solver: &OutsideSolver, stem: &Path) -> Result<Box<dyn Solver>, Error> {
    match &solver.program {
        Program::Participant(command, names) => {
            Ok(Box::new(participant::start(command, names, solver.coupling == Coupling::Implicit, stem)?))
        }
        Program::Piped(command) => Ok(Box::new(piped::Piped::start(command, stem)?)),
        Program::Files(command, mode) => Ok(Box::new(files::Files::new(command, mode, stem)?)),
        Program::Linked(name) => {
            let linked = LINKED.lock().expect("a panic ends the run");
            let known = if linked.is_empty() { "none".to_owned() } else { linked.keys().join(", ") };
            let make = linked.get(name).ok_or(format!("no solver of that name is linked; this program has {known}"))?;
            Ok(make())
        }
    }
}

/// The end of what a solver has written to its standard error, as lines for a message.
pub(crate) fn last_words(stem: &Path) -> Vec<String> {
    process::end_of_log(stem)
}
