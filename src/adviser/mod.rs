//! Chooses what the user left open, foresees what a model costs, and places the work.
//!
//! The adviser decides from what it is told, with no bus or file inside. `agent::adviser_client` carries the questions.

pub mod accuracy;
mod choices;
mod cost;
pub mod experience;
mod features;
mod forecast;
pub mod history;
mod meshing;
mod method;
mod placement;
mod reasons;

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use choices::Choice;
pub use choices::{Advice, Outline, smallest_contact};
pub use cost::{Machine, check_bytes, ghost_limit, gibibytes, piece_bytes, piece_count, unknowns_a_node};
use features::FeatureFinder;
pub use forecast::{Forecast, Timetable, slowness};
pub use method::Method;
pub use placement::{Line, Seat, Share};
pub use reasons::Recommendation;

use crate::fault::Result;
use crate::model::{Model, Subdomain};
use crate::threads;

/// A run that is expected to take this many seconds can afford to measure its ranks for a fiftieth of that.
const WORTH_A_TRIAL: f64 = 3.0;
const LONGEST_TRIAL: f64 = 0.3;

/// What the solvers have told before any mesh is made.
pub struct Preview<'a> {
    pub dim: usize,
    pub outlines: &'a [Outline],
    /// For each subdomain, the others whose bounds are near its own.
    pub neighbours: &'a [Vec<usize>],
    pub typical_value: f64,
    pub refinements: u32,
    pub timetable: Timetable,
    /// Whether the meshes that may adapt are going to.
    pub will_adapt: bool,
}

/// The machine and the ranks that a run has.
pub struct Platform {
    pub machine: Machine,
    /// What each rank has to work with.
    pub seats: Vec<Seat>,
    /// By subdomain, the ranks of the job that hosts it.
    pub homes: Vec<Range<usize>>,
}

/// What a solver and its subrelaxers know once they have meshed and met their neighbours.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub subdomain: usize,
    pub nodes: usize,
    pub cells: usize,
    pub ghosts: usize,
    pub nodes_a_cell: usize,
    /// The number of nodes through the subdomain's thickness.
    pub layers: f64,
    /// By field, the diffusion or the stiffness of the solid; zero without that field.
    pub stiffness: Vec<f64>,
    pub neighbours: Vec<usize>,
}

/// What one rank tells the adviser when it asks for the method and the placement.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub findings: Vec<Findings>,
    /// The unknowns that the rank factors in a second, if it was asked to measure that.
    pub strength: Option<f64>,
}

/// What it takes to place the pieces anew.
pub struct Layout {
    /// By subdomain, its place along the line of `placement`.
    pub places: Vec<usize>,
    pub work_a_cell: Vec<f64>,
    pub seats: Vec<Seat>,
    /// How many times the mean share of the work a rank has memory for.
    pub room: f64,
}

pub struct Adviser {
    dim: usize,
    timetable: Timetable,
    will_adapt: bool,
    machine: Machine,
    /// What each rank has to work with.
    seats: Vec<Seat>,
    /// By subdomain, the ranks of the job that hosts it.
    homes: Vec<Range<usize>>,
    choices: Vec<Choice>,
    pub method: Method,
    method_reason: String,
    /// The largest ratio of the stiffnesses across an interface.
    contrast: f64,
}

impl Adviser {
    pub fn outline(&self, subdomain: usize) -> &Outline {
        &self.choices[subdomain].outline
    }

    /// Refuses a model that cannot fit in memory.
    pub fn new(model: &Model, preview: &Preview, Platform { machine, mut seats, homes }: Platform) -> Result<Self> {
        let Preview { dim, outlines, neighbours, typical_value, refinements, timetable, will_adapt } = *preview;
        let choose = |(index, subdomain): (usize, &Subdomain)| {
            let near: &Vec<usize> = &neighbours[index];
            let neighbours = &near.iter().map(|&other| (other, outlines[other].bounds)).collect_vec();
            Choice::new(
                &FeatureFinder {
                    model,
                    subdomain,
                    index,
                    neighbours,
                    dim,
                    typical_value,
                    is_start: will_adapt && subdomain.adapts,
                },
                outlines[index],
                refinements,
            )
        };
        let choices = threads::map(model.subdomains.iter().enumerate(), choose).collect_vec();
        let (method, method_reason) = method::choose(model, dim, &choices, machine, seats.len());
        cost::check_memory(model, dim, &choices, method, machine)?;
        cost::check_history(model, timetable, machine)?;
        placement::ignore_noise(&mut seats);
        Ok(Self { dim, timetable, will_adapt, machine, seats, homes, choices, method, method_reason, contrast: 1.0 })
    }

    /// The unknowns of the whole model, as far as they are known.
    pub fn unknowns(&self, model: &Model) -> f64 {
        model
            .subdomains
            .iter()
            .zip(&self.choices)
            .map(|(part, it)| it.nodes * unknowns_a_node(part, self.dim) as f64)
            .sum()
    }

    pub fn advice(&self, subdomain: usize) -> Advice {
        self.choices[subdomain].advice.clone()
    }

    /// For how many seconds the ranks should benchmark their factoring rate, if at all.
    pub fn trial(&self, model: &Model) -> Option<f64> {
        let is_telling = self.seats.len() > 1 && self.seats.iter().all(|seat| seat.has_own_cores);
        let seconds = is_telling.then(|| self.forecast(model).cost(self.seats.len(), self.seats[0].threads).seconds)?;
        (seconds >= WORTH_A_TRIAL).then(|| LONGEST_TRIAL.min(seconds / 50.0))
    }

    /// For each rank, the method and the shares of the subdomains that it asked about.
    pub fn answer(&mut self, model: &Model, questions: Vec<Question>) -> Vec<(Method, Vec<Share>)> {
        let all =
            questions.iter().flat_map(|question| &question.findings).sorted_by_key(|it| it.subdomain).collect_vec();
        for (choice, found) in self.choices.iter_mut().zip(&all) {
            (choice.nodes, choice.cells, choice.ghosts) = (found.nodes as f64, found.cells as f64, found.ghosts as f64);
            (choice.nodes_a_cell, choice.layers) = (found.nodes_a_cell as f64, found.layers);
            let ratios = found.neighbours.iter().flat_map(|&other| found.stiffness.iter().zip(&all[other].stiffness));
            self.contrast =
                ratios.map(|(own, other)| own / other).filter(|it| it.is_finite()).fold(self.contrast, f64::max);
        }
        for (seat, question) in self.seats.iter_mut().zip(&questions) {
            seat.strength = question.strength.unwrap_or(seat.strength);
        }
        placement::ignore_noise(&mut self.seats);
        (self.method, self.method_reason) =
            method::choose(model, self.dim, &self.choices, self.machine, self.seats.len());
        let shares = self.shares(model);
        let of_rank = |question: &Question| question.findings.iter().map(|it| shares[it.subdomain].clone()).collect();
        questions.iter().map(|question| (self.method, of_rank(question))).collect()
    }

    pub fn forecast(&self, model: &Model) -> Forecast {
        Forecast::new(self, model)
    }

    pub fn layout(&self, model: &Model) -> Layout {
        let centres = self.choices.iter().map(|choice| choice.outline.bounds.centre()).collect_vec();
        let (mut places, forecast) = (vec![0; centres.len()], self.forecast(model));
        placement::arrangement(&centres)
            .into_iter()
            .enumerate()
            .for_each(|(place, subdomain)| places[subdomain] = place);
        let work_a_cell = forecast.work.iter().zip(&self.choices).map(|(work, choice)| work / choice.cells).collect();
        let room = self.machine.total_memory / forecast.cost(self.seats.len(), 1).bytes;
        Layout { places, work_a_cell, seats: self.seats.clone(), room }
    }

    /// Each subdomain's stretch of the line of ranks. Each job has a line of its own.
    pub fn shares(&self, model: &Model) -> Vec<Share> {
        let Layout { places, work_a_cell, seats, room } = self.layout(model);
        let along = (0..places.len()).sorted_by_key(|&subdomain| places[subdomain]);
        let of_job = |(ranks, hosted): (Range<usize>, Vec<usize>)| {
            let work = hosted.iter().map(|&it| work_a_cell[it] * self.choices[it].cells).collect_vec();
            hosted.into_iter().zip(Line::new(ranks.map(|rank| (rank, seats[rank])), room).shares(&work))
        };
        let shares = along.into_group_map_by(|&subdomain| self.homes[subdomain].clone()).into_iter().flat_map(of_job);
        shares.sorted_by_key(|share| share.0).map(|share| share.1).collect()
    }
}
