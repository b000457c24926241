//! Runs the `gmsh` program.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::child::{Child, describe};
use crate::mesh::point::significant;
use crate::signals;

/// The environment variable that replaces every time limit.
const TIME_LIMIT: &str = "SCIAGENTS_GMSH_SECONDS";

pub struct Gmsh {
    pub path: PathBuf,
}

pub enum Failure {
    /// Gmsh has ended with this error, which other sizes may avoid.
    Refused(String),
    /// Trying again is of no use.
    Final(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Final(format!("Gmsh cannot be run: {error}; check the program `gmsh`, and the room in the cache"))
    }
}

impl Gmsh {
    pub fn find() -> Result<Self, String> {
        let is_program =
            |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&folders).map(|folder| folder.join("gmsh")).find(is_program);
        found.and_then(|path| Some(Self { path: std::path::absolute(path).ok()? })).ok_or_else(|| {
            "CAD files need the program `gmsh`, which is not on the PATH; install it with `apt install gmsh`, \
             `conda install -c conda-forge gmsh` or `pip install gmsh`"
                .into()
        })
    }

    /// Runs a script in a folder, for at most this many `seconds`.
    pub fn run(&self, script: &str, folder: &Path, seconds: f64) -> Result<(), Failure> {
        let seconds = std::env::var(TIME_LIMIT).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(seconds);
        fs::write(folder.join("script.geo"), format!("{script}Printf(\"done\") > \"done\";\n"))?;
        let (log, mut command) = (File::create(folder.join("log"))?, Command::new(&self.path));
        // With a home of its own, Gmsh does not read the user's settings.
        command.args(["script.geo", "-", "-v", "2"]).current_dir(folder).env("GMSH_HOME", folder);
        command.env("OMP_NUM_THREADS", "1").stdout(log.try_clone()?).stderr(log);
        let goes_on = |waited: Duration| match () {
            _ if signals::is_urgent() => Err(Failure::Final("the job was told to stop while Gmsh was at work".into())),
            _ if waited.as_secs_f64() <= seconds => Ok(()),
            _ => Err(Failure::Final(format!(
                "Gmsh has not finished within its time limit of {} s; simplify the solid, give a larger `size`, or allow \
                 more seconds with the environment variable {TIME_LIMIT}",
                significant(seconds, 3)
            ))),
        };
        let status = Child::start(command)?.wait(goes_on)?;
        let log = String::from_utf8_lossy(&fs::read(folder.join("log"))?).into_owned();
        let error = log.lines().find_map(|line| Some(line.split_once("Error")?.1.trim_start_matches([' ', ':'])));
        match error {
            Some(error) => Err(Failure::Refused(format!("Gmsh says \"{}\"", printable(error)))),
            None if status.success() && folder.join("done").exists() => Ok(()),
            None => {
                let last = log.lines().next_back().map(|line| format!(", after \"{}\"", printable(line)));
                Err(Failure::Refused(format!("Gmsh has failed: {}{}", describe(status), last.unwrap_or_default())))
            }
        }
    }
}

fn printable(line: &str) -> String {
    line.chars().filter(|c| !c.is_control()).take(300).collect()
}
