//! Where the wall time goes.

use std::time::Instant;

use serde::Serialize;

#[derive(Clone, Copy)]
pub enum Phase {
    Mesh,
    Assembly,
    Setup,
    Solve,
    Write,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    pub mesh: f64,
    pub assembly: f64,
    pub setup: f64,
    pub solve: f64,
    pub write: f64,
    pub total: f64,
}

pub struct Stopwatch {
    phase: Phase,
    since: Instant,
    spent: [f64; 5],
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { phase: Phase::Mesh, since: Instant::now(), spent: [0.0; 5] }
    }

    pub fn enter(&mut self, phase: Phase) {
        let now = Instant::now();
        self.spent[self.phase as usize] += (now - self.since).as_secs_f64();
        (self.phase, self.since) = (phase, now);
    }

    pub fn read(&mut self) -> Seconds {
        self.enter(self.phase);
        let [mesh, assembly, setup, solve, write] = self.spent;
        Seconds { mesh, assembly, setup, solve, write, total: self.spent.iter().sum() }
    }
}
