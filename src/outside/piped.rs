//! A solver in a child process, which speaks the protocol of `docs/protocol.md` over two named pipes.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, absolute};

use ciborium::Value;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde::Serialize;
use tempfile::TempDir;

use super::process::{self, Deadline, Logs};
use super::wire::{Array, Outgoing, number, read_reply};
use super::{Answer, Data, Error, Offer, Part, Request, Solver};
use crate::child::{Child, describe};
use crate::model::Command;
use crate::signals;

/// The newest version of the protocol. A solver may answer in any up to this.
const VERSION: u32 = 1;
/// Seconds in which a solver may write its own results at the end, unless its `timeout` says otherwise.
const FAREWELL: f64 = 30.0;
const KINDS: [(Data, &str); 3] = [(Data::Values, "values"), (Data::Robin, "robin"), (Data::Fluxes, "fluxes")];

/// The pipes to a solver. Reads and writes fail once the process has ended or the deadline has passed.
struct Pipes {
    /// The pipe for requests, which is closed to tell the solver to finish.
    requests: Option<File>,
    replies: File,
    process: Child,
    deadline: Deadline,
    has_replied: bool,
}

impl Pipes {
    /// Whether the pipe became ready within 20 ms.
    fn poll(file: &File, events: PollFlags) -> bool {
        let timeout = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        poll(&mut [PollFd::new(file, events)], Some(&timeout)).is_ok_and(|ready| ready > 0)
    }

    fn check(&mut self) -> io::Result<()> {
        match self.process.ending() {
            Some(status) if self.has_replied => Err(io::Error::other(describe(status))),
            Some(status) => Err(io::Error::other(format!("{} before its first reply", describe(status)))),
            None => self.deadline.check().map_err(io::Error::other),
        }
    }

    fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut requests = self.requests.as_ref().expect("the pipe is open until the end");
            match requests.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(_) if Self::poll(requests, PollFlags::OUT) => {}
                Err(_) => self.check()?,
            }
        }
        Ok(())
    }
}

impl Read for Pipes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // What a process wrote before it ended still counts.
            let verdict = self.check();
            Self::poll(&self.replies, PollFlags::IN);
            match self.replies.read(buffer) {
                Ok(0) if self.has_replied => {
                    let deadline = Deadline::after(Some(2.0));
                    let ending = self.process.wait(|_| deadline.check());
                    return Err(io::Error::other(ending.map_or("it closed its pipe".into(), describe)));
                }
                Ok(0) | Err(_) => verdict?,
                Ok(count) => {
                    self.has_replied = true;
                    return self.deadline.check().map(|()| count).map_err(io::Error::other);
                }
            }
        }
    }
}

pub struct Piped {
    pipes: BufReader<Pipes>,
    /// The folder that holds the pipes' names until the solver has opened them.
    folder: Option<TempDir>,
    timeout: Option<f64>,
    point_count: usize,
    knows_interface: bool,
    /// Whether a request has had no proper reply.
    is_broken: bool,
}

fn open_pipe(path: &Path, writes: bool) -> io::Result<File> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    // A writer that may also read need not wait for the other end.
    OpenOptions::new().read(true).write(writes).custom_flags(libc::O_NONBLOCK).open(path)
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

/// Reads a list of `length` numbers. The length is checked first, since bytes that are announced in error never come.
fn list(key: &str, value: &Value, length: usize, from: &mut impl Read) -> Result<Vec<f64>, Error> {
    let array = Array::new(key, value, 1)?;
    match array.shape[0] {
        given if given == length => array.floats(from),
        given => Err(format!("it answered with {given} {key} for {length} points").into()),
    }
}

fn hear_offer(offer: &mut Offer, dim: usize, key: &str, value: &Value, from: &mut impl Read) -> Result<(), Error> {
    match key {
        "version" => {}
        "takes" => {
            for word in words(key, value)? {
                let kind = KINDS.iter().find(|kind| kind.1 == word);
                offer.takes.push(kind.ok_or(format!("it takes `{word}`; expected values, fluxes or robin"))?.0);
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
            .floats("initial", &[part.initial.len()], part.initial.iter().copied());
        self.ask("get_capabilities", content, |key, value, from| hear_offer(&mut offer, dim, key, value, from))?;
        self.point_count = if offer.points.is_empty() { part.points.len() } else { offer.points.len() };
        Ok(offer)
    }

    fn solve(&mut self, request: &Request) -> Result<Answer, Error> {
        let (count, mut answer) = (request.points.len(), Answer::default());
        let with_list =
            |content: Outgoing, key: &str, list: &[f64]| content.floats(key, &[count], list.iter().copied());
        if !std::mem::replace(&mut self.knows_interface, true) {
            let content = Outgoing::default().indices("indices", request.points);
            self.order("interface", with_list(content, "areas", request.areas))?;
        }
        let step = request.step.map(|step| Step { time: step.time, length: step.length, weights: step.weights });
        let content = Outgoing::default().with("step", step).with("parameters", request.parameters);
        let content = match request.kind {
            Data::Values => with_list(content, "values", request.data),
            Data::Fluxes => with_list(content, "fluxes", request.data),
            Data::Robin => with_list(with_list(content, "loads", request.data), "conductances", request.conductances),
        };
        self.ask("next_iteration", content, |key, value, from| {
            let place = match key {
                "values" => &mut answer.values,
                "fluxes" => &mut answer.fluxes,
                _ => return Err(unknown(key)),
            };
            list(key, value, count, from).map(|list| *place = list)
        })?;
        Ok(answer)
    }

    fn field(&mut self) -> Result<Vec<f64>, Error> {
        let (count, mut field) = (self.point_count, Vec::new());
        self.ask("get_solution", Outgoing::default(), |key, value, from| match key {
            "values" => list(key, value, count, from).map(|list| field = list),
            _ => Err(unknown(key)),
        })?;
        Ok(field)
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
