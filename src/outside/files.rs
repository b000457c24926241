//! File mode: for each solve, writes the data to a file, runs the command, and reads its answer.

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};
use std::{fs, io};

use itertools::{Itertools, chain};

use super::process::{self, Deadline, Logs};
use super::template::{AXES, Template, component_names, data_names};
use super::{Answer, Data, Error, Offer, Part, Request, Solver, rows};
use crate::child::describe;
use crate::mesh::Point;
use crate::model::{Command, FileMode};

pub struct Files {
    command: Command,
    mode: FileMode,
    /// The part's own working folder, made afresh for each run.
    folder: PathBuf,
    logs: Logs,
    /// The templates of the input file, and then of the words of the command.
    templates: Vec<Template>,
    points: Vec<Point>,
    dim: usize,
    components: usize,
    /// The contents of the state files at the last accepted step; none for a file that was not there.
    saved: Vec<Option<Vec<u8>>>,
    has_solved: bool,
}

fn failure(what: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let place = format!("cannot {what} {}", path.display());
    move |error| format!("{place}: {error}").into()
}

/// Turns the error of a missing file into `None`.
fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// Writes a file, or without `bytes`, removes it.
fn put(path: &Path, bytes: Option<&[u8]>) -> Result<(), Error> {
    if_there(fs::remove_file(path)).map_err(failure("remove", path))?;
    bytes.map_or(Ok(()), |bytes| fs::write(path, bytes)).map_err(failure("write", path))
}

impl Files {
    pub fn new(command: &Command, mode: &FileMode, stem: &Path) -> Result<Self, Error> {
        let (logs, folder) = (Logs::create(stem)?, stem.with_added_extension("work"));
        process::fresh_folder(&folder)?;
        let first_states = mode.state.iter().flatten().map(|name| command.folder.join(name));
        for path in mode.files.iter().cloned().chain(first_states.filter(|path| path.exists())) {
            fs::copy(&path, folder.join(path.file_name().unwrap_or_default())).map_err(failure("copy", &path))?;
        }
        let (command, mode, (templates, points, saved)) = (command.clone(), mode.clone(), Default::default());
        Ok(Self { command, mode, folder, logs, templates, points, dim: 0, components: 1, saved, has_solved: false })
    }

    fn sign(&self) -> f64 {
        if self.mode.is_outward { -1.0 } else { 1.0 }
    }

    fn states(&self) -> impl Iterator<Item = PathBuf> {
        self.mode.state.iter().flatten().map(|name| self.folder.join(name))
    }

    /// The program runs elsewhere, so an argument that names a file beside the model becomes that file's path.
    fn argument(&self, word: String) -> OsString {
        let FileMode { input, output, field, state, .. } = &self.mode;
        let is_own = chain!([input, output], field, state.iter().flatten())
            .any(|name| name == word.strip_prefix("./").unwrap_or(&word));
        let beside = absolute(self.command.folder.join(&word)).ok().filter(|path| !is_own && path.is_file());
        beside.map_or(word.into(), PathBuf::into_os_string)
    }

    fn run(&self, request: &Request) -> Result<(), Error> {
        let mut texts = self.templates.iter().map(|template| template.fill(request, &self.points, self.sign()));
        put(&self.folder.join(&self.mode.input), texts.next().as_deref().map(str::as_bytes))?;
        let answers = || chain!([&self.mode.output], &self.mode.field).map(|name| self.folder.join(name));
        answers().try_for_each(|path| put(&path, None))?;
        let words = chain!(texts.next().map(OsString::from), texts.map(|word| self.argument(word))).collect_vec();
        let mut process = process::start(&self.command, &words, &self.folder, &[], &self.logs)?;
        let deadline = Deadline::for_answer(self.command.timeout);
        let status = process.wait(|_| deadline.check())?;
        match answers().find(|path| !path.exists()) {
            _ if !status.success() => Err(describe(status).into()),
            Some(path) => Err(format!("it ended without writing {}", path.display()).into()),
            None => Ok(()),
        }
    }

    /// The names of the answer's columns.
    fn columns(&self, path: &Path, width: usize) -> Result<Vec<String>, Error> {
        let answer = component_names(if self.mode.takes == Data::Values { "flux" } else { "value" }, self.components);
        let with_point = chain!(AXES[..self.dim].iter().map(|&axis| axis.into()), answer.clone()).collect_vec();
        match &self.mode.columns {
            Some(names) if names.len() == width => Ok(names.clone()),
            None if width == answer.len() => Ok(answer),
            None if width == with_point.len() => Ok(with_point),
            _ => Err(format!(
                "the rows of {} have {width} numbers; name each in `columns`, as in {with_point:?}",
                path.display()
            ))?,
        }
    }
}

impl Solver for Files {
    fn offer(&mut self, part: &Part) -> Result<Offer, Error> {
        self.components = part.fields[0].components;
        let (mode, dim, data) = (&self.mode, part.dimension, data_names(self.mode.takes, self.components));
        let parameters = part.parameters.keys().map(String::as_str).collect_vec();
        let text = match &mode.template {
            Some(path) => fs::read_to_string(path).map_err(failure("read", path))?,
            None => chain!(AXES[..dim].iter().copied(), data.iter().map(String::as_str))
                .map(|name| format!("{{{name}}}"))
                .join(" "),
        };
        let input = Template::new(&text, &data, &parameters).map_err(|it| format!("in its `template`, {it}"));
        let word =
            |word: &String| Template::new(word, &[], &parameters).map_err(|it| format!("in its `command`, {it}"));
        self.templates = chain!([input], self.command.words.iter().map(word)).try_collect()?;

        let mut offer = Offer::new(&[mode.takes]);
        if let Some(path) = &mode.points {
            let rows = rows::read(path)?;
            if !(dim..=3).contains(&rows[0].len()) {
                return Err(format!("each row of {} must be the {dim} coordinates of a point", path.display()).into());
            }
            offer.points = rows.iter().map(|row| rows::point_of(row, &[0, 1, 2][..dim])).collect();
        }
        (self.dim, self.points) = (dim, if mode.points.is_some() { &offer.points } else { &part.points }.clone());
        Ok(Offer {
            has_field: mode.field.is_some(),
            can_roll_back: mode.state.is_some(),
            can_checkpoint: mode.state.is_some(),
            follows_parameters: true,
            is_per_area: mode.is_per_area,
            supply: mode.supply,
            ..offer
        })
    }

    fn solve(&mut self, request: &Request) -> Result<Answer, Error> {
        self.run(request)?;
        self.has_solved = true;
        let path = self.folder.join(&self.mode.output);
        let (rows, count) = (rows::read(&path)?, request.points.len());
        let columns = self.columns(&path, rows[0].len())?;
        let column = |name: &str| columns.iter().position(|column| column == name);
        let order = match AXES[..self.dim].iter().map(|axis| column(axis)).collect::<Option<Vec<_>>>() {
            Some(axes) => {
                rows::find(&path, &rows, &axes, &request.points.iter().map(|&i| self.points[i]).collect_vec())?
            }
            None if rows.len() == count => (0..count).collect(),
            None => Err(format!("{} has {} rows of numbers for {count} points", path.display(), rows.len()))?,
        };
        let list = |name: &str, sign: f64| {
            let found: Option<Vec<usize>> =
                component_names(name, self.components).iter().map(|it| column(it)).collect();
            order
                .iter()
                .cartesian_product(found.unwrap_or_default())
                .map(|(&row, column)| sign * rows[row][column])
                .collect()
        };
        Ok(Answer::new(list("value", 1.0), list("flux", self.sign())))
    }

    fn field(&mut self) -> Result<Vec<f64>, Error> {
        let Some(name) = self.mode.field.as_ref().filter(|_| self.has_solved) else { return Ok(Vec::new()) };
        let path = self.folder.join(name);
        let rows = rows::read(&path)?;
        if rows[0].len() < self.dim + self.components {
            return Err(format!("each row of {} must be a point and then its value", path.display()).into());
        }
        let order = rows::find(&path, &rows, &[0, 1, 2][..self.dim], &self.points)?;
        Ok(order.into_iter().flat_map(|row| &rows[row][self.dim..][..self.components]).copied().collect())
    }

    fn save_step(&mut self) -> Result<(), Error> {
        self.saved =
            self.states().map(|path| if_there(fs::read(&path)).map_err(failure("read", &path))).try_collect()?;
        Ok(())
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        self.has_solved = false;
        self.states().zip(&self.saved).try_for_each(|(path, bytes)| put(&path, bytes.as_deref()))
    }

    fn state(&mut self) -> Result<Vec<u8>, Error> {
        Ok(postcard::to_stdvec(&self.saved)?)
    }

    fn set_state(&mut self, state: &[u8]) -> Result<(), Error> {
        self.saved = postcard::from_bytes(state)?;
        self.roll_back()
    }
}
