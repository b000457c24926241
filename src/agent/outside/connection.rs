//! A running outside solver, which the links of all its fields share. Its faults name the part and the command.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use itertools::{Itertools, izip};

use super::folder;
use crate::fault::{Fault, Result};
use crate::model::{Model, OutsideSolver, Program, Subdomain};
use crate::outside::{self, Answer, Data, Error, Request, Solver, Step};
use crate::store::Lock;

const ENDED: &str = "it has ended";

/// One field's part of a request, as in `Request`.
#[derive(Clone)]
pub struct Conditions {
    pub points: Vec<usize>,
    pub areas: Vec<f64>,
    pub kind: Data,
    pub data: Vec<f64>,
    pub conductances: Vec<f64>,
}

pub struct Connection<'m> {
    subdomain: &'m Subdomain,
    /// `None` once the solver has failed.
    solver: Option<Box<dyn Solver>>,
    stem: PathBuf,
    /// The lock on the solver's logs and working folder, kept until the solver has ended.
    _lock: Option<Lock>,
    pub fields: Vec<outside::Field>,
    /// By the place of each field, its latest conditions. They stand while another field iterates.
    pub conditions: BTreeMap<usize, Conditions>,
    /// Whether the solver has taken a step since the last accepted one.
    pub has_stepped: bool,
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

pub fn solver_of(subdomain: &Subdomain) -> &OutsideSolver {
    subdomain.solver.as_ref().expect("this is an outside part")
}

/// Names a subdomain's solver, for a message.
pub fn title(subdomain: &Subdomain) -> String {
    let quoted = |word: &String| if word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() };
    format!("its solver `{}`", solver_of(subdomain).program.words().iter().map(quoted).join(" "))
}

/// Bad input: the model asks what the subdomain's solver cannot do.
pub fn refusal(subdomain: &Subdomain, cause: impl Display) -> Fault {
    subdomain.fault_at(&solver_of(subdomain).place, format!("{} {cause}", title(subdomain)))
}

impl<'m> Connection<'m> {
    pub fn start(model: &'m Model, index: usize, folder: &Path) -> Result<Self> {
        let subdomain = &model.subdomains[index];
        let is_whole = subdomain.name.chars().count() <= 60;
        let name = file_name(&subdomain.name) + &if is_whole { String::new() } else { format!("+{index}") };
        let stem = folder.join(name);
        let is_linked = matches!(solver_of(subdomain).program, Program::Linked(_));
        let _lock = (!is_linked).then(|| folder::claim(model, subdomain, &stem)).transpose()?;
        let (solver, fields, conditions, has_stepped) = Default::default();
        let mut connection = Self { subdomain, solver, stem, _lock, fields, conditions, has_stepped };
        let solver = outside::start(solver_of(subdomain), &connection.stem);
        connection.solver = Some(solver.map_err(|error| connection.fail(error))?);
        Ok(connection)
    }

    /// The fault for a failed solver. Ends the solver first, so that its log is whole.
    pub fn fail(&mut self, cause: impl Display) -> Fault {
        let has_log = self.solver.take().is_some() && !matches!(solver_of(self.subdomain).program, Program::Linked(_));
        let (place, name) = (&solver_of(self.subdomain).place, &self.subdomain.name);
        let headline = format!("{place}: subdomain \"{name}\": {} failed: {cause}", title(self.subdomain));
        let words = if has_log { outside::last_words(&self.stem) } else { Vec::new() };
        Fault::run([headline].into_iter().chain(words).join("\n"))
    }

    pub fn call<T>(&mut self, call: impl FnOnce(&mut dyn Solver) -> Result<T, Error>) -> Result<T> {
        let outcome = match self.solver.as_deref_mut() {
            Some(solver) => call(solver),
            None => Err(ENDED.into()),
        };
        outcome.map_err(|error| self.fail(error))
    }

    /// Has the solver solve under the present conditions, and returns its answer for the field at this `place`.
    pub fn solve(
        &mut self,
        place: usize,
        step: Option<Step>,
        parameters: &BTreeMap<String, f64>,
    ) -> Result<Answer, Error> {
        let requests = izip!(&self.fields, self.conditions.values()).map(|(field, conditions)| {
            let Conditions { points, areas, kind, data, conductances } = conditions;
            Request { field, points, areas, kind: *kind, data, conductances, step, parameters }
        });
        self.has_stepped = step.is_some();
        let answers = self.solver.as_mut().ok_or(ENDED)?.solve_fields(&requests.collect_vec())?;
        Ok(answers.into_iter().nth(place).ok_or("it has not answered for all of its fields")?)
    }
}
