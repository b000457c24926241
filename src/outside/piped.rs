//! A solver in a child process, which speaks the protocol of `docs/protocol.md` over two named pipes.

use std::io::{self, BufReader, Read};
use std::path::{Path, absolute};

use ciborium::Value;
use itertools::{Itertools, izip};
use serde::Serialize;
use tempfile::TempDir;

use super::pipes::{Pipes, open_pipe};
use super::process::{self, Deadline, Logs};
use super::wire::{Array, Outgoing, entries, number, read_reply};
use super::{Answer, Data, Error, Field, Offer, Part, Request, Solver};
use crate::model::Command;
use crate::signals;

/// The newest version of the protocol. A solver may answer in any up to this.
const VERSION: u32 = 1;
/// Seconds in which a solver may write its own results at the end, unless its `timeout` says otherwise.
const FAREWELL: f64 = 30.0;
const KINDS: [(Data, &str); 3] = [(Data::Values, "values"), (Data::Robin, "robin"), (Data::Fluxes, "fluxes")];

pub struct Piped {
    pipes: BufReader<Pipes>,
    /// The folder that holds the pipes' names until the solver has opened them.
    folder: Option<TempDir>,
    timeout: Option<f64>,
    point_count: usize,
    fields: Vec<Field>,
    knows_interface: bool,
    /// Whether a request has had no proper reply.
    is_broken: bool,
}

fn unknown(key: &str) -> Error {
    format!("its reply has the key `{key}`, which version {VERSION} of the protocol does not have there").into()
}

fn words<'v>(key: &str, value: &'v Value) -> Result<Vec<&'v str>, Error> {
    let words = value.as_array().and_then(|list| list.iter().map(Value::as_text).collect());
    words.ok_or_else(|| format!("its `{key}` must be a list of words").into())
}

impl Piped {
    pub fn start(command: &Command, stem: &Path) -> Result<Self, Error> {
        let make = || {
            let folder = tempfile::Builder::new().prefix("sciagents-").tempdir()?;
            let paths = [absolute(folder.path().join("requests"))?, absolute(folder.path().join("replies"))?];
            io::Result::Ok((open_pipe(&paths[0], true)?, open_pipe(&paths[1], false)?, paths, folder))
        };
        let (requests, replies, paths, folder) =
            make().map_err(|error| format!("cannot make its pipes: {error}; set TMPDIR to a local folder"))?;
        let variables = [("SCIAGENTS_REQUESTS", paths[0].as_path()), ("SCIAGENTS_REPLIES", paths[1].as_path())];
        let process = process::start(command, &command.words, &command.folder, &variables, &Logs::create(stem)?)?;
        let pipes =
            Pipes { requests: Some(requests), replies, process, deadline: Deadline::after(None), has_replied: false };
        Ok(Self {
            pipes: BufReader::with_capacity(1 << 16, pipes),
            folder: Some(folder),
            timeout: command.timeout,
            point_count: 0,
            fields: Vec::new(),
            knows_interface: false,
            is_broken: true,
        })
    }

    /// Sends a request. `hear` takes each entry of the reply, and reads its arrays.
    fn ask(
        &mut self,
        verb: &str,
        content: Outgoing,
        mut hear: impl FnMut(&str, &Value, &mut BufReader<Pipes>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (self.is_broken, self.pipes.get_mut().deadline) = (true, Deadline::for_answer(self.timeout));
        self.pipes.get_mut().send(&content.into_bytes(verb))?;
        let entries = read_reply(&mut self.pipes, verb)?;
        if self.folder.take().is_some() {
            let version = entries.iter().find(|entry| entry.0 == "version").and_then(|entry| number(&entry.1));
            match version.ok_or("its first reply has no `version`")? {
                version if version == f64::from(VERSION) => {}
                other => Err(format!("it speaks version {other} of the protocol, and this program version {VERSION}"))?,
            }
        }
        entries.iter().try_for_each(|(key, value)| hear(key, value, &mut self.pipes))?;
        self.is_broken = false;
        Ok(())
    }

    fn order(&mut self, verb: &str, content: Outgoing) -> Result<(), Error> {
        self.ask(verb, content, |key, _, _| Err(unknown(key)))
    }
}

fn shape(field: &Field, points: usize) -> Vec<usize> {
    if field.components == 1 { vec![points] } else { vec![points, field.components] }
}

/// Reads a field's numbers at so many `points`. The shape is checked first, since bytes that are announced in error
/// never come.
fn list(key: &str, value: &Value, (field, points): (&Field, usize), from: &mut impl Read) -> Result<Vec<f64>, Error> {
    let wanted = shape(field, points);
    let array = Array::new(key, value, wanted.len())?;
    match array.shape[..] {
        _ if array.shape == wanted => array.floats(from),
        [given, width] if given == points => {
            Err(format!("its {key} have {width} components, but the {} has {}", field.name, field.components).into())
        }
        _ => Err(format!("it answered with {} {key} for {points} points", array.shape[0]).into()),
    }
}

/// Adds the keys that belong to each of the `fields`. If there are several, those stand in the table `fields`.
fn with_fields(content: Outgoing, fields: &[Field], add: impl Fn(Outgoing, usize) -> Outgoing) -> Outgoing {
    if fields.len() == 1 {
        return add(content, 0);
    }
    let nest =
        |all: Outgoing, (index, field): (usize, &Field)| all.nested(&field.name, add(Outgoing::default(), index));
    content.nested("fields", fields.iter().enumerate().fold(Outgoing::default(), nest))
}

/// The entries that one entry of a reply has for the fields, each with the index of its field.
fn of_fields(fields: &[Field], key: &str, value: &Value) -> Result<Vec<(usize, String, Value)>, Error> {
    match key {
        "fields" => {}
        _ if fields.len() == 1 => return Ok(vec![(0, key.into(), value.clone())]),
        _ => return Err(format!("it exchanges several fields, so its `{key}` must stand under `fields`").into()),
    }
    let (form, mut all) = ("its `fields` must hold a table for each field", Vec::new());
    for (name, own) in entries(value.clone()).ok_or(form)? {
        let index = fields.iter().position(|field| field.name == name);
        let index = index.ok_or(format!("it answers for the field {name}, which is not in `solver.fields`"))?;
        all.extend(entries(own).ok_or(form)?.into_iter().map(|(key, value)| (index, key, value)));
    }
    Ok(all)
}

fn kinds(value: &Value) -> Result<Vec<Data>, Error> {
    let kind = |word: &str| {
        let known = KINDS.iter().find(|kind| kind.1 == word);
        Ok(known.ok_or(format!("it takes `{word}`; expected values, fluxes or robin"))?.0)
    };
    words("takes", value)?.into_iter().map(kind).collect()
}

fn hear_offer(offer: &mut Offer, part: &Part, key: &str, value: &Value, from: &mut impl Read) -> Result<(), Error> {
    let dim = part.dimension;
    match key {
        "version" => {}
        "takes" => offer.takes = kinds(value)?,
        "fields" => {
            for (index, key, value) in of_fields(&part.fields, key, value)? {
                let takes = if key == "takes" { kinds(&value)? } else { Err(unknown(&key))? };
                offer.takes_by_field.insert(part.fields[index].name.clone(), takes);
            }
        }
        "can" => {
            for word in words(key, value)? {
                *match word {
                    "field" => &mut offer.has_field,
                    "roll_back" => &mut offer.can_roll_back,
                    "checkpoint" => &mut offer.can_checkpoint,
                    "parameters" => &mut offer.follows_parameters,
                    _ => Err(format!("it can `{word}`; expected field, roll_back, checkpoint or parameters"))?,
                } = true;
            }
        }
        "points" => {
            let array = Array::new(key, value, 2)?;
            let (count, width) = (array.shape[0], array.shape[1]);
            if count == 0 || !(dim..=3).contains(&width) {
                return Err(format!("its `points` are {count} rows of {width}; give a row of {dim} for each").into());
            }
            let point = |row: &[f64]| std::array::from_fn(|axis| if axis < dim { row[axis] } else { 0.0 });
            offer.points = array.floats(from)?.chunks(width).map(point).collect();
        }
        "cells" | "faces" => {
            for block in value.as_array().ok_or(format!("its `{key}` must be a list of tables"))? {
                let rows = Array::new(key, block, 2)?.rows(from)?;
                if key == "cells" { &mut offer.cells } else { &mut offer.faces }.extend(rows);
            }
        }
        "per_area" => offer.is_per_area = value.as_bool().ok_or("its `per_area` must be true or false")?,
        "supply" => offer.supply = Some(number(value).ok_or("its `supply` must be a number")?),
        _ => return Err(unknown(key)),
    }
    Ok(())
}

#[derive(Serialize)]
struct Step {
    time: f64,
    length: f64,
    weights: [f64; 2],
}

impl Solver for Piped {
    fn offer(&mut self, part: &Part) -> Result<Offer, Error> {
        let (dim, mut offer) = (part.dimension, Offer::default());
        let content = (Outgoing::default().with("version", VERSION).with("name", &part.name).with("dimension", dim))
            .with("axisymmetric", part.is_axisymmetric)
            .with("time", part.time)
            .with("parameters", &part.parameters)
            .floats("points", &[part.points.len(), dim], part.points.iter().flat_map(|x| &x[..dim]).copied())
            .blocks("cells", &part.cells)
            .with("exchanges", part.fields.iter().map(|field| &field.name).collect_vec());
        let content = with_fields(content, &part.fields, |content, index| {
            let initial = &part.fields[index].initial;
            content.floats("initial", &[initial.len()], initial.iter().copied())
        });
        self.fields = part.fields.iter().map(|field| Field { initial: Vec::new(), ..field.clone() }).collect();
        self.ask("get_capabilities", content, |key, value, from| hear_offer(&mut offer, part, key, value, from))?;
        self.point_count = if offer.points.is_empty() { part.points.len() } else { offer.points.len() };
        Ok(offer)
    }

    fn solve(&mut self, request: &Request) -> Result<Answer, Error> {
        Ok(self.solve_fields(std::slice::from_ref(request))?.remove(0))
    }

    fn solve_fields(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Error> {
        let fields = self.fields.clone();
        if !std::mem::replace(&mut self.knows_interface, true) {
            let content = with_fields(Outgoing::default(), &fields, |content, index| {
                let Request { points, areas, .. } = requests[index];
                content.indices("indices", points).floats("areas", &[points.len()], areas.iter().copied())
            });
            self.order("interface", content)?;
        }
        let step = requests[0].step.map(|step| Step { time: step.time, length: step.length, weights: step.weights });
        let content = Outgoing::default().with("step", step).with("parameters", requests[0].parameters);
        let content = with_fields(content, &fields, |content, index| {
            let Request { field, points, kind, data, conductances, .. } = requests[index];
            let with = |content: Outgoing, key: &str, list: &[f64]| {
                content.floats(key, &shape(field, points.len()), list.iter().copied())
            };
            match kind {
                Data::Values => with(content, "values", data),
                Data::Fluxes => with(content, "fluxes", data),
                Data::Robin => with(with(content, "loads", data), "conductances", conductances),
            }
        });
        let mut answers = vec![Answer::default(); requests.len()];
        self.ask("next_iteration", content, |key, value, from| {
            for (index, key, value) in of_fields(&fields, key, value)? {
                let place = match key.as_str() {
                    "values" => &mut answers[index].values,
                    "fluxes" => &mut answers[index].fluxes,
                    _ => return Err(unknown(&key)),
                };
                *place = list(&key, &value, (&fields[index], requests[index].points.len()), from)?;
            }
            Ok(())
        })?;
        Ok(answers)
    }

    fn field(&mut self) -> Result<Vec<f64>, Error> {
        let (count, fields) = (self.point_count, self.fields.clone());
        let mut all = vec![Vec::new(); fields.len()];
        self.ask("get_solution", Outgoing::default(), |key, value, from| {
            for (index, key, value) in of_fields(&fields, key, value)? {
                all[index] = if key == "values" {
                    list(&key, &value, (&fields[index], count), from)?
                } else {
                    Err(unknown(&key))?
                };
            }
            Ok(())
        })?;
        let is_known = all.iter().any(|values| !values.is_empty());
        let whole =
            |(values, field): (Vec<f64>, &Field)| values.into_iter().pad_using(count * field.components, |_| f64::NAN);
        Ok(izip!(all, &fields).filter(|_| is_known).flat_map(whole).collect())
    }

    fn save_step(&mut self) -> Result<(), Error> {
        self.order("save_step", Outgoing::default())
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        self.order("roll_back", Outgoing::default())
    }

    fn state(&mut self) -> Result<Vec<u8>, Error> {
        let mut state = Vec::new();
        self.ask("get_state", Outgoing::default(), |key, value, from| match key {
            "state" => Array::new(key, value, 1)?.bytes(from).map(|bytes| state = bytes),
            _ => Err(unknown(key)),
        })?;
        Ok(state)
    }

    fn set_state(&mut self, state: &[u8]) -> Result<(), Error> {
        self.order("set_state", Outgoing::default().raw("state", state))
    }
}

impl Drop for Piped {
    /// Closing the requests tells the solver to finish. A solver that has failed gets only the time to say why.
    fn drop(&mut self) {
        let pipes = self.pipes.get_mut();
        pipes.requests = None;
        let patience = match self.is_broken {
            true if signals::is_urgent() => 0.0,
            true => 0.5,
            false => self.timeout.unwrap_or(FAREWELL),
        };
        let deadline = Deadline::after(Some(patience));
        _ = pipes.process.wait(|_| deadline.check());
    }
}
