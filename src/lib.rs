//! Simulates systems made of many parts, each with its own geometry, equation and mesh. Agents relax the conditions
//! on the interfaces until the parts agree.
//!
//! The model file and the command line are the interface; `docs/architecture.md` describes the inside.
//! [`outside`] lets a program add solvers of its own.

mod adviser;
mod agent;
mod bus;
mod cad;
mod characters;
mod child;
mod cli;
mod expr;
mod fault;
mod folders;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod host;
mod linalg;
mod local;
mod memory;
mod mesh;
mod model;
mod monitor;
pub mod outside;
mod physics;
mod protocol;
mod readout;
mod report;
mod run;
mod signals;
mod solve;
mod space;
mod store;
mod threads;

pub use cli::main;
