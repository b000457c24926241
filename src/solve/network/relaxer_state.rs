//! When a relaxer works and when it rests: figure 11 of the SciAgents paper, as a state machine.

/// What a relaxer learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A side has answered for the data with this serial number. It answers again whenever its solution moves.
    Answer { side: usize, serial: u32 },
    /// The executive wants another accuracy.
    Goal,
}

/// What follows from a look at the sides' answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Give the sides new data, with the next serial number.
    Relax,
    /// Like `Relax`, after a suspension.
    Resume,
    /// Leave the sides their present data.
    Suspend,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RelaxerState {
    /// The serial number of the data that the sides were given last.
    serial: u32,
    has_answered: [bool; 2],
    has_news: bool,
    is_suspended: bool,
}

impl RelaxerState {
    pub fn serial(&self) -> u32 {
        self.serial
    }

    /// Records an event, and tells whether it counts. An answer for older data does not.
    pub fn handle(&mut self, event: Event) -> bool {
        match event {
            Event::Answer { serial, .. } if serial != self.serial => return false,
            Event::Answer { side, .. } => self.has_answered[side] = true,
            Event::Goal => {}
        }
        self.has_news = true;
        true
    }

    pub fn is_due(&self) -> bool {
        self.has_news && self.has_answered == [true; 2]
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    /// Whether the relaxer is suspended, and has no news that it has not looked at.
    pub fn is_resting(&self) -> bool {
        self.is_suspended && !self.has_news
    }

    /// Looks at the answers, if that is due.
    pub fn check(&mut self, is_converged: bool) -> Option<Duty> {
        if !self.is_due() {
            return None;
        }
        self.has_news = false;
        let was_suspended = std::mem::replace(&mut self.is_suspended, is_converged);
        if is_converged {
            return (!was_suspended).then_some(Duty::Suspend);
        }
        (self.serial, self.has_answered) = (self.serial + 1, [false; 2]);
        Some(if was_suspended { Duty::Resume } else { Duty::Relax })
    }
}
