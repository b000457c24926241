//! The command line.

mod check;
mod conclusion;
mod conform;
mod control;
mod environment;
mod first_model;
mod fit;
mod interrupt;
mod launch;
mod logging;
mod probe;
mod run;
mod score;
mod sensitivities;
mod study;
mod summary;
mod sweep;
mod text;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::fault::{Blame, Fault};
use crate::run::Job;
use crate::store::Notebook;

const EXAMPLES: &str = "\
Examples:
  sciagents new oven.toml               write a commented model
  sciagents run oven.toml               solve it into oven.hdf
  mpirun -n 4 sciagents run oven.toml   the same, on four ranks
  sciagents report oven.hdf             write oven.html";

const RUN_EXAMPLES: &str = "\
Examples:
  sciagents run oven.toml --set power=600 -o hot.hdf
  sciagents run oven.toml --refine 1 --json > fine.json
  mpirun -n 2 --bind-to none sciagents run oven.toml --threads 4

Exit status: 0 solved, 1 failed, 2 bad input, 3 stopped on request, 4 stopped by a signal or the time limit";

const SWEEP_EXAMPLES: &str = "\
Examples:
  sciagents sweep oven.toml --vary power=400,600,800
  mpirun -n 8 sciagents sweep oven.toml --vary power=400:800:5 --vary wall=0.1,0.2

Exit status: 0 all runs solved, 1 some failed, 2 bad input, 4 stopped by a signal";

/// Simulates systems made of many parts. Runs alone, under mpirun or under srun.
#[derive(Parser)]
#[command(name = "sciagents", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Solve a model
    #[command(after_help = RUN_EXAMPLES)]
    Run(run::Arguments),
    /// Solve a model for all combinations of some values, and compare the runs
    #[command(after_help = SWEEP_EXAMPLES)]
    Sweep(sweep::Arguments),
    /// Find parameters from measurements, by least squares
    #[command(after_help = "Example:\n  sciagents fit oven.toml --free h=1:100 --data readings.csv")]
    Fit(fit::Arguments),
    /// Validate a model and show its network, the choices made for it and the placement; solve nothing
    #[command(after_help = "Example:\n  sciagents check oven.toml --ranks 64")]
    Check(check::Arguments),
    /// Steer a running job through its checkpoint folder
    Control(control::Arguments),
    /// Try the outside solvers of a model, each alone, and say what is wrong with them
    Conform(conform::Arguments),
    /// Measure each node's experience index, and the messages between ranks
    Score(score::Arguments),
    #[command(flatten)]
    Tool(tools::Tool),
}

#[derive(Args)]
struct Common {
    /// The model file
    model: PathBuf,
    /// Override a parameter, or any key by its dotted path: --set solve.tolerance=1e-10
    #[arg(long = "set", value_name = "K=V")]
    overrides: Vec<String>,
    /// Leave [time] out, and solve for the steady state under the conditions at time.start
    #[arg(long)]
    steady: bool,
    /// Halve every mesh's edges N times
    #[arg(long, value_name = "N", default_value_t = 0)]
    refine: u32,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Threads a rank [default: the rank's share of the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Neither read nor add to the history of measured runs
    #[arg(long)]
    no_history: bool,
}

impl Common {
    fn job(&self) -> Job {
        Job {
            model: self.model.clone(),
            overrides: self.overrides.iter().cloned().chain(self.steady.then(|| crate::model::STEADY.into())).collect(),
            refinements: self.refine,
            history: Notebook::history().filter(|_| !self.no_history),
            ..Job::default()
        }
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
enum Exit {
    Solved = 0,
    Failed = 1,
    BadInput = 2,
    Stopped = 3,
    Suspended = 4,
}

/// The default name of what is made from a file, in the current folder.
fn named_after(source: &Path, extension: &str) -> PathBuf {
    PathBuf::from(source.file_stem().unwrap_or_default()).with_added_extension(extension)
}

fn trimmed(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}

/// The most error messages that are printed. More are a cascade that nobody reads.
const MAX_MESSAGES: usize = 50;

fn report(fault: &Fault) -> Exit {
    fault.messages.iter().take(MAX_MESSAGES).for_each(|message| log::error!("{message}"));
    if fault.messages.len() > MAX_MESSAGES {
        log::error!("and {} more", fault.messages.len() - MAX_MESSAGES);
    }
    if fault.blame == Blame::Input { Exit::BadInput } else { Exit::Failed }
}

/// Runs the `sciagents` program with this process's arguments, and returns its exit status. Call it before the
/// process starts any thread, since it sets an environment variable.
pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    crate::heap::keep_freed_memory();
    environment::turn_off_hdf5_locks();
    crate::signals::survive_file_size_limit();
    crate::memory::on_exhaustion(crate::store::temporary::remove_all);
    logging::start();
    crate::linalg::use_one_lapack_thread();
    // The arguments are first parsed before MPI starts, which takes a while, and which `control` has no use for.
    match Cli::try_parse() {
        Ok(Cli { command: Command::Control(arguments) }) => return ExitCode::from(control::execute(arguments) as u8),
        Ok(Cli { command: Command::Run(_) }) if let Err(error) = interrupt::listen() => {
            let fault = Fault::run(format!("cannot wait for signals: {error}; check the limits in `ulimit -a`"));
            return ExitCode::from(report(&fault) as u8);
        }
        _ => {}
    }
    let exit = launch::on_every_rank(async |bus| match Cli::try_parse() {
        Ok(Cli { command: Command::Control(_) }) => unreachable!("it has been carried out"),
        Ok(Cli { command: Command::Run(arguments) }) => run::execute(bus, arguments).await,
        Ok(Cli { command: Command::Sweep(arguments) }) => Box::pin(sweep::execute(bus, arguments)).await,
        Ok(Cli { command: Command::Fit(arguments) }) => Box::pin(fit::execute(bus, arguments)).await,
        Ok(Cli { command: Command::Check(arguments) }) => check::execute(bus, arguments).await,
        Ok(Cli { command: Command::Conform(arguments) }) => conform::execute(bus, arguments).await,
        Ok(Cli { command: Command::Score(arguments) }) => score::execute(bus, arguments).await,
        Ok(Cli { command: Command::Tool(tool) }) if bus.is_root() => tools::execute(tool),
        Ok(Cli { command: Command::Tool(_) }) => Exit::Solved,
        Err(_) if !bus.is_root() => Exit::Solved,
        Err(usage) => {
            // A closed pipe is no reason to fail `--help`.
            _ = usage.print();
            let remark = usage.use_stderr().then(|| crate::characters::remark(&usage.to_string())).flatten();
            remark.inspect(|remark| log::error!("check the command line, since {remark}"));
            if usage.use_stderr() { Exit::BadInput } else { Exit::Solved }
        }
    });
    ExitCode::from(exit as u8)
}
