//! A rank's part in detecting termination, as a state machine.
//!
//! The counter counts the messages that can give work to an agent, and divides the rank's time into states for the
//! executive's detector: one for each rest, and one for each stretch of work.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Read,
    AboutToSend,
    /// Every relaxer on the rank is suspended, and no agent can act without another letter.
    Idle,
}

/// A change between work and rest. Each begins a new state of the rank's vector clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Wakes,
    /// The rank comes to rest, and must tell the executive how many more messages it has sent than read.
    Rests {
        surplus: i64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TerminationCounter {
    surplus: i64,
    is_resting: bool,
}

impl TerminationCounter {
    pub fn handle(&mut self, event: Event) -> Option<Change> {
        self.surplus += i64::from(event == Event::AboutToSend) - i64::from(event == Event::Read);
        let was_resting = std::mem::replace(&mut self.is_resting, event == Event::Idle);
        match (was_resting, self.is_resting) {
            (false, true) => Some(Change::Rests { surplus: self.surplus }),
            (true, false) => Some(Change::Wakes),
            _ => None,
        }
    }
}
