//! `solver`: a subdomain that an outside program solves.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::Placed;
use super::exchanged::{self, Laws};
use super::item::Item;
use super::layers::Layers;
use super::participant::{self, Participant};
use super::reader::Reader;
use super::values::optional;
use super::vocabulary::{FILE_MODE, TAKEN};
use crate::expr::Field;
use crate::fault::Place;

/// What a solver is given at the points of its interface. A flux is what enters the part through one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Data {
    /// Dirichlet values at the points.
    Values,
    /// The loads in `flux + conductance * value = load`.
    Robin,
    Fluxes,
}

/// How often a solver may be asked, and what one answer is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coupling {
    /// It solves the same problem as often as it is asked.
    Implicit,
    /// It cannot roll back, and is asked once a step.
    Explicit,
    /// It comes a little nearer to its steady state with each call.
    PseudoTime,
}

#[derive(Clone, Debug)]
pub struct OutsideSolver {
    pub place: Place,
    pub program: Program,
    /// The fields that it exchanges, in the user's order.
    pub fields: Vec<Field>,
    pub coupling: Coupling,
    pub parameters: BTreeMap<String, f64>,
    /// The fields whose `diffusion` or `elasticity` the user has stated. The others have a law of size one.
    pub stated: Vec<Field>,
    /// The solver's steps in each global one. Its stand-in takes the long step.
    pub substeps: usize,
    /// The factor on its fluxes. It is one, except where a check finds what an error in them would do.
    pub flux_factor: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    /// A solver linked into the program, and registered under this name.
    Linked(String),
    Piped(Command),
    Files(Command, Box<FileMode>),
    Participant(Command, Box<Participant>),
}

impl Program {
    /// The words that name the program: its registered name, or its command line.
    pub fn words(&self) -> &[String] {
        match self {
            Self::Linked(name) => std::slice::from_ref(name),
            Self::Piped(command) | Self::Files(command, _) | Self::Participant(command, _) => &command.words,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub words: Vec<String>,
    /// The folder of the model file that gives the command.
    pub folder: PathBuf,
    /// The seconds allowed for one answer.
    pub timeout: Option<f64>,
}

/// How a program exchanges data through files. File names refer to the program's working folder.
#[derive(Clone, Debug, PartialEq)]
pub struct FileMode {
    pub input: String,
    pub output: String,
    pub field: Option<String>,
    pub state: Option<Vec<String>>,
    pub takes: Data,
    pub points: Option<PathBuf>,
    pub template: Option<PathBuf>,
    pub files: Vec<PathBuf>,
    pub columns: Option<Vec<String>>,
    pub is_per_area: bool,
    pub is_outward: bool,
    pub supply: Option<f64>,
}

/// `keys` are those under `solver`.
pub fn read(reader: &mut Reader, layers: &Layers, keys: &Layers) -> Option<(OutsideSolver, Laws)> {
    let fields = exchanged::fields(reader, keys)?;
    let (program, coupling) = (program(reader, keys, &fields), coupling(reader, keys));
    let (laws, parameters) = (exchanged::laws(reader, layers, &fields), parameters(reader, keys));
    if keys.get(reader, "precice").is_some() {
        let reason = "has no effect on a preCICE participant, which takes steps of its own; remove it";
        layers.forbid(reader, "substeps", reason);
        keys.forbid(reader, "parameters", "cannot reach a preCICE participant; pass them in its `command`");
    }
    let (mut laws, Placed { value: program, place }, coupling) = (laws?, program?, coupling?);
    let mut refuse = |key: &'static str, reason: &str| keys.get(reader, key).map(|item| reader.report(&item, reason));
    if !matches!(fields[..], [field] if field.is_scalar()) {
        let reason = "serves only a solver that exchanges one scalar field; remove it";
        if coupling == Coupling::Explicit {
            refuse("explicit", &format!("{reason}, and let the solver roll back"));
        }
        refuse("supply", reason);
    }
    if fields.len() > 1 {
        refuse("input", "means file mode, which exchanges one field; wrap the program in Python");
    }
    let parameters = std::mem::take(&mut laws.constants).into_iter().chain(parameters?).collect();
    let (stated, substeps) = (std::mem::take(&mut laws.stated), laws.substeps);
    Some((OutsideSolver { place, program, fields, coupling, parameters, stated, substeps, flux_factor: 1.0 }, laws))
}

fn coupling(reader: &mut Reader, keys: &Layers) -> Option<Coupling> {
    let [explicit, pseudo_time] = ["explicit", "pseudo_time"].map(|key| {
        let item = keys.get(reader, key);
        item.map_or(Some(None), |item| Some(reader.flag(&item)?.then_some(item)))
    });
    match (explicit?, pseudo_time?, reader.setting.is_transient) {
        (Some(item), _, false) => reader.reject(&item, "needs [time]; for a steady solver, see `pseudo_time`"),
        (_, Some(item), true) => reader.reject(&item, "is for steady models; with [time], see `explicit`"),
        (Some(_), ..) => Some(Coupling::Explicit),
        (_, Some(_), _) => Some(Coupling::PseudoTime),
        // The participant would take one step in time, which would pass for its steady state.
        _ if let Some(item) = keys.get(reader, "precice").filter(|_| reader.setting.frozen_at.is_some()) => reader
            .reject(
                &item,
                "cannot be told of --steady; set `solver.pseudo_time = true`, so that it steps on until it settles",
            ),
        _ => Some(Coupling::Implicit),
    }
}

fn parameters(reader: &mut Reader, keys: &Layers) -> Option<BTreeMap<String, f64>> {
    let Some(item) = keys.get(reader, "parameters") else { return Some(BTreeMap::new()) };
    let table = item.as_table().or_else(|| reader.expected(&item, "numbers by name, such as { power = 5 }"))?;
    let all: Vec<_> = table.iter().map(|(name, item)| Some((name.clone(), reader.number(item)?))).collect();
    all.into_iter().collect()
}

fn program(reader: &mut Reader, keys: &Layers, fields: &[Field]) -> Option<Placed<Program>> {
    let Some((key, item)) = keys.one_of(reader, &["command", "name"]) else {
        return keys.missing(reader, "has a `solver` with no `command`; give one, such as [\"python3\", \"pump.py\"]");
    };
    if key == "name" {
        let of_commands = FILE_MODE.iter().chain(&["timeout", "precice", "config"]);
        of_commands.for_each(|key| keys.forbid(reader, key, "needs a `command`; remove it"));
        return Some(item.placed(Program::Linked(reader.name(&item)?)));
    }
    let timeout = keys.get(reader, "timeout").map(|item| reader.positive(&item));
    let form = "a list of the program and its arguments, such as [\"python3\", \"pump.py\"]; no shell reads it";
    let words = item.as_list().filter(|words| !words.is_empty()).or_else(|| reader.expected(&item, form));
    let words = words.and_then(|words| reader.each(words, word));
    let participant =
        keys.get(reader, "precice").map(|precice| participant::read(reader, keys, [&precice, &item], fields));
    if participant.is_none() {
        keys.forbid(reader, "config", "belongs to a preCICE participant; give `precice` too, or remove it");
    }
    let files = if participant.is_some() {
        FILE_MODE.iter().for_each(|key| keys.forbid(reader, key, "belongs to file mode, not to `precice`; remove it"));
        None
    } else if keys.get(reader, "input").is_some() || keys.get(reader, "output").is_some() {
        Some(file_mode(reader, keys))
    } else {
        let reason = "belongs to file mode; give `input` and `output` too, or remove it";
        FILE_MODE.iter().for_each(|key| keys.forbid(reader, key, reason));
        None
    };
    let command = Command { words: words?, folder: item.origin.folder.clone(), timeout: optional(timeout)? };
    Some(item.placed(match (optional(files)?, optional(participant)?) {
        (Some(files), _) => Program::Files(command, Box::new(files)),
        (_, Some(participant)) => Program::Participant(command, Box::new(participant)),
        _ => Program::Piped(command),
    }))
}

fn word(reader: &mut Reader, item: &Item) -> Option<String> {
    let text = item.as_text().filter(|text| !text.contains('\0'));
    text.or_else(|| reader.expected(item, "a word of the command, in quotes")).map(str::to_owned)
}

/// Reads a file name without a folder. The file is deleted and rewritten, so it must stay in the working folder.
fn file_name(reader: &mut Reader, item: &Item) -> Option<String> {
    let is_plain = |text: &&str| matches!(Path::new(text).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
    let name = item.as_text().filter(is_plain);
    name.or_else(|| reader.expected(item, "the name of a file, without a folder")).map(str::to_owned)
}

fn file_mode(reader: &mut Reader, keys: &Layers) -> Option<FileMode> {
    let [input, output] = ["input", "output"].map(|key| {
        let missing = format!("has a `solver` in file mode with no `{key}`; name the file");
        let item = keys.get(reader, key).or_else(|| keys.missing(reader, &missing))?;
        file_name(reader, &item)
    });
    let field = keys.get(reader, "field").map(|item| file_name(reader, &item));
    let state = keys.get(reader, "state").map(|item| reader.each(item.one_or_many(), file_name));
    let takes = keys.get(reader, "takes").map_or(Some(Data::Values), |item| reader.choice(&item, TAKEN));
    let [points, template] = ["points", "template"].map(|key| keys.get(reader, key).map(|item| reader.path(&item)));
    let files = keys.get(reader, "files").map(|item| reader.each(item.one_or_many(), Reader::path));
    let columns = keys.get(reader, "columns").map(|item| reader.each(item.one_or_many(), Reader::name));
    let [is_per_area, is_outward] =
        ["per_area", "outward"].map(|key| keys.get(reader, key).map_or(Some(false), |item| reader.flag(&item)));
    let supply = keys.get(reader, "supply").map(|item| reader.number(&item));
    if points.is_some() {
        keys.forbid(reader, "field", "needs a mesh; remove `points`, and give the subdomain the program's `cells`");
    }
    if input.is_some() && input == output {
        keys.forbid(reader, "output", "is the `input` too, and could not be told from it; name another file");
    }
    Some(FileMode {
        input: input?,
        output: output?,
        field: optional(field)?,
        state: optional(state)?,
        takes: takes?,
        points: optional(points)?,
        template: optional(template)?,
        files: optional(files)?.unwrap_or_default(),
        columns: optional(columns)?,
        is_per_area: is_per_area?,
        is_outward: is_outward?,
        supply: optional(supply)?,
    })
}
