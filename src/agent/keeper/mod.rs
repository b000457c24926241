//! The keeper of a run: it turns signals into orders. With a checkpoint folder, it does the same for limits and the
//! user's commands, and saves the run. Every rank has a keeper, and only the first rank of each job, its head, has the
//! folder.
//!
//! The keeper acts at cuts, where all ranks are at the same point with no message in flight: after each round of an
//! iteration, and after each time step. Where cuts follow each other quickly, the ranks poll only at some, which the
//! root names.

mod bulletin;
mod memory;
mod poll;
mod resume;
mod save;

use std::cell::Cell;
use std::path::PathBuf;

use serde::Serialize;

pub use memory::{Intervention, Memory};
use poll::{Pace, Poller};
pub use resume::Saved;

use crate::bus::Agreed;
use crate::model::Model;
use crate::protocol::{Command, Shard};
use crate::store::checkpoint::CheckpointFolder;
use crate::store::checkpoint::mailbox::Answer;

#[derive(Clone, Debug)]
pub struct Keeping {
    pub folder: PathBuf,
    /// The seconds from one checkpoint to the next.
    pub every: f64,
    pub time_limit: Option<f64>,
    pub resumes: bool,
}

/// What the run is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Solving a steady model's `u`; `Deforming` then solves its displacement. In both, a save has the iterate, and the
    /// iteration goes on.
    Settling,
    Deforming,
    /// Taking a time step, which is abandoned if the run must stop.
    Stepping,
    /// Doing whatever follows a step. Orders wait until that is done.
    Accepting,
    /// The last checkpoint has been saved.
    Ending,
}

/// The summary's entry `checkpoints`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub saved: usize,
    pub seconds: f64,
    pub resumed: bool,
}

pub struct Keeper {
    pub activity: Activity,
    /// In a transient run, the steps taken and the time that they led to.
    pub steps: Option<(usize, f64)>,
    /// In a steady run, what a checkpoint needs besides the iterate: the `u` that Newton's step starts from, or that
    /// the displacement follows.
    pub basis: Vec<Shard>,
    pub interventions: Vec<Intervention>,
    /// The totals of the saves so far. `None` in a run without a checkpoint folder.
    pub tally: Option<Tally>,
    /// Whether the ranks have polled at any cut yet.
    pub has_polled: bool,
    /// Whether a signal, a limit or the user has ordered the run to end.
    pub is_interrupted: bool,
    /// Why a save has failed.
    pub failure: Option<Agreed>,
    pub checkpoint_folder: Option<CheckpointFolder>,
    poller: Poller,
    pace: Pace,
    /// The cuts until the next poll.
    countdown: Cell<u32>,
    /// The jobs that have asked for the next save.
    askers: Vec<usize>,
    /// How many of the model's overrides the run started with.
    first_overrides: usize,
}

impl Keeper {
    /// A keeper that heeds only signals.
    pub fn new(model: &Model) -> Self {
        Self {
            activity: Activity::Accepting,
            steps: None,
            basis: Vec::new(),
            interventions: Vec::new(),
            tally: None,
            has_polled: false,
            is_interrupted: false,
            failure: None,
            checkpoint_folder: None,
            poller: Poller::default(),
            pace: Pace::default(),
            countdown: Cell::new(0),
            askers: Vec::new(),
            first_overrides: model.overrides.len(),
        }
    }

    /// Whether the run has a checkpoint folder. The same on all ranks.
    pub fn saves(&self) -> bool {
        self.tally.is_some()
    }

    /// All that watches and users have set to arrive at this model, in order.
    pub fn settings<'m>(&self, model: &'m Model) -> &'m [String] {
        &model.overrides[self.first_overrides..]
    }

    /// Counts a cut, and tells whether the ranks poll at it.
    pub fn passes_cut(&self) -> bool {
        self.countdown.update(|left| left.saturating_sub(1));
        self.is_due()
    }

    pub fn is_due(&self) -> bool {
        self.countdown.get() == 0 && self.activity != Activity::Ending
    }

    /// Makes the ranks poll at the next cut.
    pub fn hasten(&self) {
        self.countdown.set(0);
    }

    /// Answers all users of this job who wait for this command.
    pub fn answer(&mut self, command: &Command, answer: &Answer) {
        self.poller.answer(command, answer);
    }
}
