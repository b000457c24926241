//! Picks the bus and starts the threads.

use super::Exit;
use crate::bus::{Bus, local, mpi};
use crate::memory::{self, MEBIBYTE};
use crate::protocol::Topic;
use crate::run::Census;
use crate::store::Notebook;

/// The address space that must be free for MPI. Open MPI maps less as it starts, and may crash if it cannot.
const ROOM_FOR_MPI: usize = 160 * MEBIBYTE;

#[derive(Clone, Copy, PartialEq)]
enum Launcher {
    OpenMpi,
    /// MPICH's launcher, and others that use its process management interface.
    Pmi,
    Slurm,
}

/// Each launcher, with the variables that tell a process how many were started and which one it is. Slurm comes last,
/// since the others may run inside its jobs.
const LAUNCHERS: [(Launcher, [&str; 2]); 3] = [
    (Launcher::OpenMpi, ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"]),
    (Launcher::Pmi, ["PMI_SIZE", "PMI_RANK"]),
    (Launcher::Slurm, ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"]),
];

struct Launch {
    launcher: Launcher,
    processes: usize,
    is_first: bool,
}

/// Runs `command` under MPI if a launcher started this process, else as the only rank. All ranks exit as the root does.
pub fn on_every_rank(command: impl AsyncFn(&Bus<'_>) -> Exit) -> Exit {
    let is_alone = is_in_interactive_shell();
    let launch = Launch::find().filter(|_| !is_alone);
    // MPICH would abort as it starts, with no word of the cause.
    if let Some(launch @ Launch { launcher: Launcher::OpenMpi, .. }) = &launch
        && mpi::library().starts_with("MPICH")
    {
        return launch.refuse();
    }
    let on_rank = async |bus: &Bus<'_>| match &launch {
        // Each process would solve the whole model alone.
        Some(launch) if launch.processes > 1 && bus.ranks() == 1 => launch.refuse(),
        _ => bus.reduce(Topic::Faults, command(bus).await, |exits| exits[0]).await,
    };
    if mpi::is_launched() && !is_alone {
        memory::require(ROOM_FOR_MPI, "MPI");
        return mpi::run(on_rank);
    }
    std::panic::set_hook(Box::new(|panic| {
        log::error!("{panic}");
        std::process::exit(Exit::Failed as i32)
    }));
    local::run(1, 0, on_rank)[0]
}

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Whether the shell of `srun --pty` started this process, which then inherits the variables of a task but is none.
fn is_in_interactive_shell() -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    let is_under_mpirun = is_set("OMPI_COMM_WORLD_SIZE") || is_set("MPI_LOCALNRANKS");
    // The tasks of an `srun` that is typed in that shell inherit the port too, but have no terminal.
    let is_shell = |task: usize| {
        task != std::process::id() as usize
            && std::fs::read_link(format!("/proc/{task}/fd/0")).is_ok_and(|input| input.starts_with("/dev/pts"))
    };
    is_set("SLURM_PTY_PORT")
        && !is_under_mpirun
        && number("SLURM_PROCID").is_none_or(|task| task == 0)
        && number("SLURM_TASK_PID").is_none_or(is_shell)
}

impl Launch {
    fn find() -> Option<Self> {
        LAUNCHERS.into_iter().find_map(|(launcher, [size, rank])| {
            Some(Self { launcher, processes: number(size)?, is_first: number(rank).is_none_or(|rank| rank == 0) })
        })
    }

    fn refuse(&self) -> Exit {
        if !self.is_first {
            // A launcher ends the job when one process fails, and the first must have had its say by then.
            std::thread::sleep(std::time::Duration::from_secs(1));
        } else if self.launcher == Launcher::Slurm {
            let tasks = self.processes;
            log::error!("srun started {tasks} tasks that cannot reach each other; use `srun --mpi=pmix`, or mpirun");
        } else {
            log::error!(
                "the launcher belongs to another MPI; this program was built with {}: start it with that one's mpirun, \
                 or build it again with the launcher's MPI",
                mpi::library()
            );
        }
        Exit::BadInput
    }
}

pub async fn start_threads(bus: &Bus<'_>, wanted: Option<u16>) -> Census {
    let census = Census::take(bus, wanted.map(usize::from), Notebook::scores().as_ref()).await;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(census.seat.threads);
    let is_limited = memory::limit().is_some();
    if is_limited {
        memory::require(census.seat.threads * Census::THREAD_BYTES, "starting the threads");
    }
    pool.use_current_thread().build_global().expect("the threads start");
    if is_limited {
        crate::linalg::reserve_lapack_buffers();
    }
    census
}
