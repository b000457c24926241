//! Adds a solver to sciagents: a long thin fin, which draws `sqrt(2 h k / thickness) (u - ambient)` through each unit
//! of its root's area. The program has all the commands of `sciagents`.
//!
//!     cargo run --release --example fin -- run inputs/outside/fin.toml

use std::process::ExitCode;

use sciagents::outside::{self, Answer, Data, Error, Offer, Part, Request, Solver};

struct Fin;

impl Solver for Fin {
    /// Its points are those of the part's lowest side, where its root is.
    fn offer(&mut self, part: &Part) -> Result<Offer, Error> {
        let root = part.points.iter().map(|point| point[1]).fold(f64::INFINITY, f64::min);
        let mut offer = Offer::new(&[Data::Values]);
        offer.points = part.points.iter().copied().filter(|point| point[1] == root).collect();
        offer.is_per_area = true;
        offer.follows_parameters = true;
        Ok(offer)
    }

    fn solve(&mut self, request: &Request) -> Result<Answer, Error> {
        let given = |name: &str| request.parameters.get(name).ok_or(format!("give `{name}` in `solver.parameters`"));
        let conductance = (2.0 * given("convection")? * given("diffusion")? / given("thickness")?).sqrt();
        let ambient = given("ambient")?;
        let fluxes = request.data.iter().map(|value| conductance * (value - ambient)).collect();
        Ok(Answer::new(request.data.to_vec(), fluxes))
    }
}

fn main() -> ExitCode {
    outside::register("fin", || Fin);
    sciagents::main()
}
