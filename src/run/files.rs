//! Claims the files that a run writes, before it solves anything.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf, absolute};

use crate::fault::{Fault, Place, Result};
use crate::model::Model;
use crate::store::{Kind, Target, explained};

pub fn claim_output(model: &Model, output: &Path) -> Result<Target> {
    if is_input(model, output) {
        return Err(refusal("-o", output, "the result would replace a file of the model"));
    }
    Target::for_result(output)
}

pub fn claim_trace(model: &Model, path: &Path, output: &Path) -> Result<Box<dyn Write>> {
    if is_input(model, path) {
        return Err(refusal("--trace", path, "the trace would replace a file of the model"));
    }
    if identity(path).is_some_and(|trace| identity(output) == Some(trace)) {
        return Err(refusal("--trace", path, "this is the result file too"));
    }
    if !Kind::Trace.may_replace(path).map_err(|error| trace_failure(path, &error))? {
        return Err(Fault::input(&place("--trace", path), Kind::Trace.refusal()));
    }
    Ok(Box::new(BufWriter::new(File::create(path).map_err(|error| trace_failure(path, &error))?)))
}

/// The canonical path of a file, which need not exist yet.
pub fn identity(path: &Path) -> Option<PathBuf> {
    let whole = absolute(path).ok()?;
    whole.canonicalize().ok().or_else(|| Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?)))
}

pub fn trace_failure(path: &Path, error: &io::Error) -> Fault {
    Fault::run(format!("cannot write the trace {}: {}", path.display(), explained(error)))
}

fn is_input(model: &Model, path: &Path) -> bool {
    let mut inputs = model.files.iter().map(|file| file.path.as_path()).chain(model.large_files());
    path.canonicalize().is_ok_and(|existing| inputs.any(|input| input.canonicalize().is_ok_and(|it| it == existing)))
}

fn place(option: &str, path: &Path) -> Place {
    Place { source: format!("{option} {}", path.display()), line: None }
}

fn refusal(option: &str, path: &Path, cause: &str) -> Fault {
    Fault::input(&place(option, path), format!("{cause}; choose another name"))
}
