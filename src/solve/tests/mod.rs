mod awkward;
mod grid;
mod harness;
mod laws;
mod repeated;
