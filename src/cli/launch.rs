//! Picks the bus and starts the threads.

use super::Exit;
use crate::bus::{Bus, local, mpi};
use crate::protocol::Topic;
use crate::run::Census;
use crate::store::Notebook;

/// For Open MPI, for MPICH and its kin, and for Slurm: the variables that tell a process how many were started and
/// which one it is. Slurm comes last, since the others may run inside its jobs.
const LAUNCHERS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"],
    ["PMI_SIZE", "PMI_RANK"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"],
];

/// Runs `command` under MPI if a launcher started this process, else as the only rank. All ranks exit as the root does.
pub fn on_every_rank(command: impl AsyncFn(&Bus<'_>) -> Exit) -> Exit {
    let on_rank = async |bus: &Bus<'_>| {
        if bus.ranks() == 1 && has_lost_peers() {
            return Exit::BadInput;
        }
        let own = command(bus).await;
        bus.reduce(Topic::Faults, own, |exits| exits[0]).await
    };
    if mpi::is_launched() {
        return mpi::run(on_rank);
    }
    std::panic::set_hook(Box::new(|panic| {
        log::error!("{panic}");
        std::process::exit(Exit::Failed as i32)
    }));
    local::run(1, 0, on_rank)[0]
}

/// Whether the launcher started more processes than this one, each of which would solve the whole model alone.
fn has_lost_peers() -> bool {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    let launcher = LAUNCHERS.iter().find_map(|[size, rank]| Some((number(size)?, number(rank), *size)));
    let Some((started @ 2.., rank, variable)) = launcher else { return false };
    if rank.is_some_and(|rank| rank > 0) {
        // A launcher ends the job when one process fails, and the first must have had its say by then.
        std::thread::sleep(std::time::Duration::from_secs(1));
    } else if variable.starts_with("SLURM") {
        log::error!("srun started {started} tasks that cannot reach each other; use `srun --mpi=pmix`, or mpirun");
    } else {
        log::error!(
            "the launcher started {started} processes that cannot reach each other, so it belongs to another MPI; this \
             program was built with {}: start it with that one's mpirun, or build it again with the launcher's MPI",
            mpi::library()
        );
    }
    true
}

pub async fn start_threads(bus: &Bus<'_>, wanted: Option<u16>) -> Census {
    let census = Census::take(bus, wanted.map(usize::from), Notebook::scores().as_ref()).await;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(census.seat.threads);
    pool.use_current_thread().build_global().expect("the threads start");
    census
}
