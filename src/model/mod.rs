//! Model files, read and checked into plain types.

mod boundary;
mod definitions;
mod diffusion;
mod dimension;
mod files;
mod geometry;
mod item;
mod keys;
mod layers;
mod overrides;
mod parameters;
mod probe;
mod queries;
mod reader;
mod roster;
mod settings;
mod subdomain;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod values;
mod vocabulary;

use std::path::Path;

use definitions::Definitions;
use files::Files;
use overrides::Override;
use reader::Reader;
use roster::Roster;
pub use types::*;

use crate::fault;

/// Reads a model file with all that it includes, applies the `--set` arguments, and reports all faults together.
pub fn read(path: &Path, overrides: &[String]) -> fault::Result<Model> {
    let mut reader = Reader::default();
    let model = assemble(&mut reader, path, overrides);
    reader.finish(model)
}

fn assemble(reader: &mut Reader, path: &Path, arguments: &[String]) -> Option<Model> {
    let overrides = arguments.iter().filter_map(|argument| Override::parse(reader, argument));
    let (includes, others): (Vec<_>, Vec<_>) = overrides.partition(Override::sets_includes);
    let mut files = Files::load(reader, path, includes.last().map(Override::value))?;
    for change in &others {
        change.apply(reader, &mut files);
    }
    parameters::define(reader, &files);

    let subdomains = Definitions::of_parts(reader, &files, "subdomain").sorted();
    let boundaries = Definitions::of_parts(reader, &files, "boundary");
    let roster = Roster::new(&subdomains, &files);
    let subdomains = subdomain::read_all(reader, &subdomains, &files);
    let probes = probe::read_all(reader, &files, &roster, &boundaries);
    let boundaries = boundary::read_all(reader, &boundaries, &roster);
    let (title, ignore_groups) = settings::read_headers(reader, &files);
    Some(Model {
        title,
        subdomains,
        boundaries,
        probes,
        solve: settings::read_solve(reader, &files),
        dim: dimension::settle(reader),
        ignore_groups,
        files: files.into_sources(),
        overrides: arguments.to_vec(),
        warnings: Vec::new(),
    })
}
