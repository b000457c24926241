//! The cores and the memory that the ranks have.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::adviser::Machine;
use crate::bus::Bus;
use crate::protocol::Topic;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Census {
    pub machine: Machine,
    /// This rank's fair share of its host's cores.
    pub threads: usize,
}

#[derive(Serialize, Deserialize)]
struct Resources {
    host: String,
    host_cores: usize,
    /// The cores that this process may run on.
    own_cores: usize,
    host_memory: f64,
    own_memory: f64,
}

impl Resources {
    fn measure() -> Self {
        let mut system = System::new().expect("MPI runs only on systems that can be asked");
        system.refresh_memory();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        let process = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, ProcessRefreshKind::nothing());
        // A container or a batch job has a control group, and `ulimit -v` limits one process.
        let group = system.process(process).and_then(|process| process.cgroup_limits());
        let host_memory = system.total_memory().min(group.map_or(u64::MAX, |group| group.total_memory));
        let own_memory = host_memory.min(rlimit::Resource::AS.get_soft().unwrap_or(u64::MAX));
        Self {
            host: System::host_name().unwrap_or_default(),
            host_cores: system.cpus().len(),
            own_cores: std::thread::available_parallelism().map_or(1, usize::from),
            host_memory: host_memory as f64,
            own_memory: own_memory as f64,
        }
    }
}

impl Census {
    pub async fn take(bus: &Bus<'_>) -> Self {
        bus.consult(Topic::Census, Resources::measure(), |ranks| Self::share_out(&ranks)).await
    }

    fn share_out(ranks: &[Resources]) -> Vec<Self> {
        let ranks_on = ranks.iter().counts_by(|rank| &rank.host);
        let machine = Machine {
            total_memory: ranks
                .iter()
                .map(|rank| rank.own_memory.min(rank.host_memory / ranks_on[&rank.host] as f64))
                .sum(),
            rank_memory: ranks.iter().map(|rank| rank.own_memory).fold(f64::INFINITY, f64::min),
        };
        let threads = |rank: &Resources| rank.own_cores.min(rank.host_cores / ranks_on[&rank.host]).max(1);
        ranks.iter().map(|rank| Self { machine, threads: threads(rank) }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_on_one_host_share_its_memory_and_cores() {
        let rank = |host: &str, own_cores| Resources {
            host: host.into(),
            host_cores: 8,
            own_cores,
            host_memory: 100.0,
            own_memory: 100.0,
        };
        let shares = Census::share_out(&[rank("a", 8), rank("a", 8), rank("b", 2)]);
        assert_eq!(shares.iter().map(|share| share.threads).collect_vec(), [4, 4, 2]);
        assert_eq!((shares[0].machine.total_memory, shares[0].machine.rank_memory), (200.0, 100.0));
    }
}
