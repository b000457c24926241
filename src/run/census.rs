//! The cores and the memory that the ranks have.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::expectation::complain;
use crate::adviser::experience::Score;
use crate::adviser::{Machine, Seat};
use crate::bus::Bus;
use crate::linalg::LAPACK_BUFFER;
use crate::memory::{self, MEBIBYTE};
use crate::protocol::Topic;
use crate::store::Notebook;
use crate::threads;

/// The fraction of the memory under `ulimit` that threads may take, unless the user asks for more.
const ROOM_FOR_THREADS: f64 = 0.25;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Census {
    pub machine: Machine,
    pub seat: Seat,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Resources {
    pub host: String,
    pub host_cores: usize,
    /// The cores that this process may run on.
    affinity: Vec<usize>,
    /// How many cores this process may keep busy. A control group's quota makes them fewer than those in `affinity`.
    own_cores: usize,
    pub host_memory: f64,
    /// The bytes that `ulimit` leaves to this process, before it starts its threads.
    room: f64,
    /// The number of threads, if the user has asked for one.
    threads: Option<usize>,
}

impl Resources {
    pub fn measure() -> Self {
        let mut system = System::new().expect("MPI runs only on systems that can be asked");
        system.refresh_memory();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        let process = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, ProcessRefreshKind::nothing());
        // A container or a batch job has a control group.
        let group = system.process(process).and_then(|process| process.cgroup_limits());
        let host_memory = system.total_memory().min(group.map_or(u64::MAX, |group| group.total_memory));
        Self {
            host: System::host_name().unwrap_or_default(),
            host_cores: system.cpus().len(),
            affinity: threads::affinity(),
            own_cores: std::thread::available_parallelism().map_or(1, usize::from),
            host_memory: host_memory as f64,
            room: memory::room().map_or(f64::INFINITY, |room| room as f64),
            threads: None,
        }
    }
}

impl Census {
    /// The bytes that a memory limit counts for a thread, though it touches few of them: its stack, and its buffer in
    /// OpenBLAS.
    pub const THREAD_BYTES: usize = LAPACK_BUFFER + 3 * MEBIBYTE;

    /// By default a rank's threads are its fair share of the cores that it may run on. The `scores` tell hosts apart.
    pub async fn take(bus: &Bus<'_>, threads: Option<usize>, scores: Option<&Notebook>) -> Self {
        let share_out = |ranks: Vec<Resources>| {
            let scores = scores.filter(|_| !ranks.iter().map(|rank| &rank.host).all_equal()).map(Notebook::read);
            Self::share_out(&ranks, &scores.and_then(|scores| scores.inspect_err(complain).ok()).unwrap_or_default())
        };
        bus.consult(Topic::Census, Resources { threads, ..Resources::measure() }, share_out).await
    }

    /// The census for the ranks of a `group`, which has its share of the memory of a job with so many `ranks`.
    pub async fn of_group(&self, group: &Bus<'_>, ranks: usize) -> Self {
        let own = Self::take(group, Some(self.seat.threads), None).await;
        let total_memory = self.machine.total_memory * group.ranks() as f64 / ranks as f64;
        Self {
            machine: Machine { total_memory, rank_memory: own.machine.rank_memory.min(total_memory) },
            seat: Seat { has_own_cores: self.seat.has_own_cores, ..own.seat },
        }
    }

    /// The census for one of `ranks` simulated ranks of a core each, on nodes like those counted.
    pub fn imagined(self, ranks: usize) -> Self {
        if ranks == 1 { self } else { Self { seat: Seat::default(), ..self } }
    }

    fn share_out(ranks: &[Resources], scores: &[Score]) -> Vec<Self> {
        let ranks_on = ranks.iter().counts_by(|rank| &rank.host);
        let users = ranks.iter().flat_map(|rank| rank.affinity.iter().map(|core| (&rank.host, core))).counts();
        let cores = |rank: &Resources| {
            let shares = rank.affinity.iter().map(|core| 1.0 / users[&(&rank.host, core)] as f64);
            let share = (shares.sum::<f64>() + 1e-6) as usize;
            // A quota is for all ranks on the host together.
            if rank.own_cores < rank.affinity.len() { share.min(rank.own_cores / ranks_on[&rank.host]) } else { share }
        };
        let affordable = |rank: &Resources| (ROOM_FOR_THREADS * rank.room / Self::THREAD_BYTES as f64) as usize;
        let threads = |rank: &Resources| rank.threads.unwrap_or_else(|| cores(rank).min(affordable(rank)).max(1));
        let own_memory =
            |rank: &Resources| (rank.room - (threads(rank) * Self::THREAD_BYTES) as f64).clamp(0.0, rank.host_memory);
        let shares = ranks.iter().map(|rank| own_memory(rank).min(rank.host_memory / ranks_on[&rank.host] as f64));
        let machine = Machine {
            total_memory: shares.sum(),
            rank_memory: ranks.iter().map(own_memory).fold(f64::INFINITY, f64::min),
        };
        let rates = scores.iter().map(|score| (&score.node, score.kernels.factoring));
        let rates: HashMap<_, _> =
            rates.filter(|rate| ranks_on.contains_key(rate.0) && (1.0..1e15).contains(&rate.1)).collect();
        let usual = if rates.is_empty() { 1.0 } else { rates.values().sum::<f64>() / rates.len() as f64 };
        let mut firsts = HashMap::new();
        let seat = |(index, rank): (usize, &Resources)| Seat {
            node: *firsts.entry(rank.host.clone()).or_insert(index),
            threads: threads(rank),
            strength: threads(rank) as f64 * rates.get(&rank.host).unwrap_or(&usual),
            has_own_cores: threads(rank) <= cores(rank),
        };
        ranks.iter().enumerate().map(seat).map(|seat| Self { machine, seat }).collect()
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
            affinity: (0..own_cores).collect(),
            own_cores,
            host_memory: 100.0,
            room: f64::INFINITY,
            threads: None,
        };
        let shares = Census::share_out(&[rank("a", 8), rank("a", 8), rank("b", 2)], &[]);
        assert_eq!(shares.iter().map(|share| share.seat.threads).collect_vec(), [4, 4, 2]);
        assert_eq!(shares.iter().map(|share| share.seat.node).collect_vec(), [0, 0, 2]);
        assert_eq!((shares[0].machine.total_memory, shares[0].machine.rank_memory), (200.0, 100.0));
    }

    #[test]
    fn ranks_share_only_the_cores_that_the_job_has() {
        let threads = |masks: &[std::ops::Range<usize>], quota: usize| {
            let rank = |mask: &std::ops::Range<usize>| Resources {
                host_cores: 64,
                affinity: mask.clone().collect(),
                own_cores: mask.len().min(quota),
                ..Resources::measure()
            };
            Census::share_out(&masks.iter().map(rank).collect_vec(), &[]).iter().map(|it| it.seat.threads).collect_vec()
        };
        assert_eq!(threads(&[8..14, 8..14, 8..14], 64), [2, 2, 2]);
        assert_eq!(threads(&[0..8, 0..8, 32..40, 40..41], 64), [4, 4, 8, 1]);
        assert_eq!(threads(&[0..64, 0..64], 6), [3, 3]);
        assert_eq!(threads(&[0..2, 0..2, 0..2], 64), [1, 1, 1]);
    }

    #[test]
    fn cached_scores_give_each_host_its_strength_and_others_their_mean() {
        let rank = |host: &str| Resources { host: host.into(), threads: Some(2), ..Resources::measure() };
        let score = |node: &str, factoring: f64| {
            let tasks = serde_json::json!({ "compression": 1, "encryption": 1, "arithmetic": 1, "memory": 1 });
            let entry = serde_json::json!({
                "node": node, "index": 5, "processor": 5, "memory": 5, "cores": 8, "memory_bytes": 1e9,
                "seconds": tasks, "rates": tasks, "kernels": { "factoring": factoring, "substitution": 1 },
            });
            serde_json::from_value::<Score>(entry).unwrap()
        };
        let scores = [score("old", 1e6), score("new", 3e6), score("elsewhere", 9e6), score("broken", -1.0)];
        let shares = Census::share_out(&["old", "new", "unscored", "broken"].map(rank), &scores);
        assert_eq!(shares.iter().map(|share| share.seat.strength).collect_vec(), [2e6, 6e6, 4e6, 4e6]);
    }
}
