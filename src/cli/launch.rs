//! Picks the bus and starts the threads.

use super::Exit;
use crate::bus::{Bus, local, mpi};
use crate::protocol::Topic;
use crate::run::Census;

/// Runs `command` under MPI if a launcher started this process, else as the only rank. All ranks exit as the root does.
pub fn on_every_rank(command: impl AsyncFn(&Bus<'_>) -> Exit) -> Exit {
    if mpi::is_launched() {
        return mpi::run(async |bus| {
            let own = command(bus).await;
            bus.reduce(Topic::Faults, own, |exits| exits[0]).await
        });
    }
    let variable = |name: &str| std::env::var(name).ok().and_then(|value| value.parse::<usize>().ok());
    if let Some(tasks @ 2..) = variable("SLURM_STEP_NUM_TASKS") {
        if variable("SLURM_PROCID") == Some(0) {
            log::error!("srun started {tasks} tasks that cannot reach each other; use `srun --mpi=pmix`, or mpirun");
        }
        return Exit::BadInput;
    }
    std::panic::set_hook(Box::new(|panic| {
        log::error!("{panic}");
        std::process::exit(Exit::Failed as i32)
    }));
    local::run(1, 0, command)[0]
}

pub async fn start_threads(bus: &Bus<'_>, wanted: Option<u16>) -> Census {
    let census = Census::take(bus).await;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(wanted.map_or(census.threads, usize::from));
    pool.use_current_thread().build_global().expect("the threads start");
    census
}
