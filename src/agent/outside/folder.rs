//! Claims a solver's logs and its working folder, which every run writes afresh.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::chain;

use super::connection::solver_of;
use crate::fault::{Fault, Result};
use crate::model::{Model, Program, Subdomain};
use crate::outside::has_foreign_config;
use crate::store::{Lock, explained};

/// How long to wait for the lock, since the ranks of a killed `mpirun` outlive it by a second.
const PATIENCE: Duration = Duration::from_millis(1500);

/// Locks the logs and the working folder, whose names begin with `stem`. Refuses a user's files, or another run's.
pub fn claim(model: &Model, subdomain: &Subdomain, stem: &Path) -> Result<Lock> {
    let folder = stem.parent().expect("logs lie in a folder");
    let refusal = |path: &Path, cause: &str| {
        let cause = format!("its solver would replace {}, {cause}; move that elsewhere", path.display());
        subdomain.fault_at(&solver_of(subdomain).place, cause)
    };
    if let Program::Participant(_, participant) = &solver_of(subdomain).program
        && has_foreign_config(participant)
    {
        return Err(refusal(&participant.config, "which sciagents has not written"));
    }
    let failure = |error| Fault::run(format!("cannot write logs in {}: {}", folder.display(), explained(error)));
    let lock = fs::create_dir_all(folder).and_then(|()| Lock::take(&Lock::beside(stem), PATIENCE)).map_err(failure)?;
    let lock = lock.map_err(|holder| {
        Fault::run(format!("another run ({holder}) uses {}; give this one's result another stem", folder.display()))
    })?;

    let paths = ["out", "err", "work"].map(|ending| stem.with_added_extension(ending));
    // A run writes both logs before anything else.
    let has_run = paths[..2].iter().all(|log| log.symlink_metadata().is_ok_and(|found| found.is_file()));
    for path in paths.iter().filter(|path| path.symlink_metadata().is_ok()) {
        if !has_run {
            return Err(refusal(path, "which no run has written"));
        }
        let Ok(replaced) = path.canonicalize() else { continue };
        if let Some(input) = inputs(model).find(|input| input.canonicalize().is_ok_and(|it| it.starts_with(&replaced)))
        {
            return Err(refusal(&input, "which the model needs"));
        }
    }
    Ok(lock)
}

/// All files that the model names, and every word of its commands that may name a file.
fn inputs(model: &Model) -> impl Iterator<Item = PathBuf> {
    let of_solver = |program: &Program| -> Vec<PathBuf> {
        match program {
            Program::Linked(_) => Vec::new(),
            Program::Piped(command) | Program::Participant(command, _) => {
                command.words.iter().map(|word| command.folder.join(word)).collect()
            }
            Program::Files(command, mode) => {
                let beside = command.words.iter().map(|word| command.folder.join(word));
                beside.chain(chain!(&mode.points, &mode.template, &mode.files).cloned()).collect()
            }
        }
    };
    let meshes = model.subdomains.iter().filter_map(|subdomain| subdomain.geometry.value.file()).map(Path::to_owned);
    let solvers = model.subdomains.iter().flat_map(|subdomain| &subdomain.solver);
    chain!(model.files.iter().map(|file| file.path.clone()), meshes, solvers.flat_map(move |it| of_solver(&it.program)))
}
