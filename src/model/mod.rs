//! Model files, read and checked into plain types.

mod boundary;
mod bounds;
mod change;
mod channel;
mod coupling;
mod data_file;
mod definitions;
mod diffusion;
mod dimension;
mod elasticity;
mod element;
mod emission;
mod equation;
mod exchanged;
mod facts;
mod families;
mod fields;
mod files;
mod fluid;
mod geometry;
mod header;
mod interface;
mod item;
mod keys;
mod labels;
mod law;
mod layers;
mod linearity;
mod methods;
mod numeral;
mod overrides;
mod parameters;
mod participant;
mod probe;
mod queries;
mod reader;
mod regularisation;
mod repeat;
mod roster;
mod schema;
mod settings;
mod sheet;
mod solids;
mod solver;
mod start;
mod subdomain;
mod support;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod tolerance;
mod types;
mod values;
mod variation;
mod vocabulary;
mod watch;

use std::path::Path;

pub use change::{as_settings, is_method};
pub use channel::{Channel, ChannelWall, Inlet};
pub use coupling::Block;
use data_file::Series;
pub use data_file::{DataFile, read_data};
use definitions::Definitions;
pub use emission::Emission;
pub use facts::Facts;
use files::Files;
pub use fluid::{FlowFields, Fluid, FluidLaw, Inflow};
use layers::Heritage;
pub use methods::{Acceleration, Policy, Recipe, Wishes};
use overrides::Override;
pub use participant::Participant;
use probe::Targets;
use reader::Reader;
pub use roster::Pattern;
use roster::Roster;
pub use schema::schema;
pub use sheet::without_unit;
pub use solver::{Command, Coupling, Data, FileMode, OutsideSolver, Program};
pub use start::{EarlierResult, EarlierResults, OpenResult, doubt_of_times};
pub use tolerance::{Where, settled_on_faces};
pub use types::*;
pub use variation::digest;
pub use watch::{Gauge, Reaction, Watch};

pub use crate::expr::Field;
use crate::fault;

/// Among the overrides, this leaves `[time]` out.
pub const STEADY: &str = "--steady";

/// Reads a model file with all that it includes, applies the `--set` arguments, and reports all faults together.
/// `open` reads the earlier results that the model names.
pub fn read(path: &Path, overrides: &[String], open: Option<OpenResult>) -> fault::Result<Model> {
    let mut reader = Reader::default();
    reader.earlier.open = open;
    let model = assemble(&mut reader, path, overrides);
    let mut model = reader.finish(model).map(tolerance::settled)?;
    model.warnings.extend(table::outlasted(&model));
    Ok(regularisation::regularised(model, true))
}

/// The parameters and the tables of a model whose texts a result has kept, as far as they can still be worked out.
pub fn names_of(files: Vec<SourceFile>, overrides: &[String]) -> crate::expr::Scope {
    let (mut reader, main) = (Reader::default(), files.first().map(|file| file.path.clone()));
    reader.kept = files;
    if let Some(files) = main.and_then(|main| load(&mut reader, &main, overrides)) {
        parameters::define(&mut reader, &files);
    }
    reader.scope.parameters.retain(|_, value| !value.is_nan());
    reader.scope
}

/// The files' tables, with the `--set` arguments applied.
fn load(reader: &mut Reader, path: &Path, arguments: &[String]) -> Option<Files> {
    let overrides =
        arguments.iter().filter(|it| *it != STEADY).filter_map(|argument| Override::parse(reader, argument));
    let (includes, others): (Vec<_>, Vec<_>) = overrides.partition(Override::sets_includes);
    let mut files = Files::load(reader, path, includes.last().map(Override::value))?;
    for change in &others {
        change.apply(reader, &mut files);
    }
    Some(files)
}

fn assemble(reader: &mut Reader, path: &Path, arguments: &[String]) -> Option<Model> {
    let files = load(reader, path, arguments)?;
    let names = parameters::define(reader, &files);
    reader.setting = settings::read_setting(reader, &files, arguments.iter().any(|it| it == STEADY));
    fields::define(reader, &files);
    let probes = Definitions::of_parts(reader, &files, "probe");
    reader.scope.probes = probes.by_name.keys().cloned().collect();

    let (definitions, heritage) = (Definitions::of_parts(reader, &files, "subdomain"), Heritage::read(reader, &files));
    let definitions = families::expanded(reader, definitions, &heritage, &files).sorted();
    let subdomains = subdomain::read_all(reader, &definitions, &heritage, &files);
    let roster = Roster::new(&definitions, &subdomains, &files);
    let boundaries = Definitions::of_parts(reader, &files, "boundary");
    let mut solve = settings::read_solve(reader, &files);
    // An estimate runs the whole model again, which a user must ask for where that runs another program.
    let has_outside_parts = subdomains.iter().flatten().any(|subdomain| subdomain.solver.is_some());
    solve.accuracy = solve.accuracy.filter(|_| solve.is_accuracy_stated || !has_outside_parts);
    let interfaces = interface::read_all(reader, &files, &roster, &solve);
    let probes = probe::read_all(
        reader,
        &probes,
        &Targets { roster: &roster, boundaries: &boundaries, interfaces: &interfaces },
    );
    let channels = Definitions::of_parts(reader, &files, "channel");
    let boundaries = boundary::read_all(reader, &boundaries, &roster, &channels);
    let channels = channel::read_all(reader, &channels);
    // The watches of a transient model follow its time, so `--steady` only checks them.
    let frozen_at = reader.setting.frozen_at.take();
    reader.setting.is_transient |= frozen_at.is_some();
    let watches = Some(watch::read_all(reader, &files, &roster)).filter(|_| frozen_at.is_none()).unwrap_or_default();
    let (title, ignore_groups) = settings::read_headers(reader, &files);
    header::check(reader);
    let interfaces: Vec<_> = interfaces.into_values().flatten().collect();
    let subdomains: Vec<_> = subdomains.into_iter().flatten().collect();
    // A faulty subdomain may have been meant for any solid.
    let of_solids = if reader.is_sound() { solids::check_used(reader, &files, &subdomains) } else { Vec::new() };
    let of_data = reader.series.iter().filter_map(|it| it.warning.clone()).chain(reader.warnings.clone()).collect();
    let model = Model {
        title,
        labels: labels::read(reader, &files),
        fields: Vec::new(),
        flow: subdomains.iter().find_map(|subdomain| Some(subdomain.fluid.as_ref()?.fields)),
        channels,
        declared_on: Declared::on_each(definitions.by_name.len(), &boundaries, &interfaces),
        subdomains,
        boundaries,
        interfaces,
        tuned: Vec::new(),
        probes,
        watches,
        solve,
        time: time::read(reader, &files, solve.accuracy.is_some() && !has_outside_parts)
            .filter(|_| frozen_at.is_none()),
        is_axisymmetric: reader.setting.is_axisymmetric,
        absolute_zero: reader.setting.absolute_zero.flatten(),
        stefan_boltzmann: reader.setting.stefan_boltzmann.unwrap_or(emission::STEFAN_BOLTZMANN),
        dim: dimension::settle(reader),
        ignore_groups,
        files: files.into_sources().into_iter().chain(std::mem::take(&mut reader.table_files).into_values()).collect(),
        overrides: arguments.to_vec(),
        warnings: [parameters::unused(reader, &names), of_solids, of_data].concat(),
        earlier: std::mem::take(&mut reader.earlier),
        series: std::mem::take(&mut reader.series),
        parameters: reader.scope.parameters.clone(),
    };
    // Stop after any fault, because the model's lists lack their faulty entries.
    reader.is_sound().then_some(())?;
    let model = Model { fields: fields::describe(reader, &model), ..model };
    coupling::check(reader, &model);
    exchanged::check(reader, &model);
    start::check(reader, &model);
    channel::check_walls(reader, &model);
    Some(if frozen_at.is_some() { start::without_history(model) } else { model })
}
