//! The steps of one model, moved with its events to where another model has them. Both then take equally many steps
//! between their events, so that their results differ smoothly.

use itertools::{Itertools, izip};

use super::{Schedule, Stretch, stops};
use crate::agent::executive::step_control::Divisions;
use crate::expr::Event;
use crate::fault::Result;
use crate::model::{Model, Time};

pub struct Shifted {
    pub schedule: Schedule,
    pub divisions: Divisions,
    /// The largest relative change of the time between two events.
    pub distortion: f64,
}

/// For each of the `old` stops, the `new` ones that it has become. Events that fell together may have parted.
fn successors(old: &[Event], new: &[Event]) -> Vec<Vec<Event>> {
    let mut all = vec![Vec::new(); old.len()];
    let last = old.len() - 1;
    for (index, &stop) in new.iter().enumerate().take(new.len() - 1) {
        let after = old.partition_point(|it| it.time < stop.time).clamp(1, last);
        let nearest = if stop.time - old[after - 1].time <= old[after].time - stop.time { after - 1 } else { after };
        all[if old.len() == new.len() || index == 0 { index } else { nearest }].push(stop);
    }
    // An event that has come in just before the end, as the next of a row of pulses does, would change what is read there.
    all[last] = vec![new[new.len() - 1]];
    izip!(&mut all, old).filter(|it| it.0.is_empty()).for_each(|(own, &stop)| own.push(stop));
    all
}

impl Schedule {
    /// The schedule of the first model and the `divisions` of its steps, for the second model.
    pub fn shifted([(from, then), (to, now)]: [(&Model, &Time); 2], divisions: &Divisions) -> Result<Shifted> {
        let (schedule, old) = (Self::new(from, then)?, stops(from, then, Vec::new())?);
        let new = successors(&old, &stops(to, now, Vec::new())?);
        let spans = new.iter().tuple_windows().map(|(a, b)| [a[a.len() - 1], b[0]]).collect_vec();
        let rate = |span: usize| (spans[span][1].time - spans[span][0].time) / (old[span + 1].time - old[span].time);
        let slack = 2e-13 * then.start.abs().max(then.end.abs());
        let (mut stretches, mut taken, mut added) = (Vec::new(), 0, vec![(0, 0)]);
        for &Stretch { start, end, steps } in &schedule.stretches {
            let span = (old.partition_point(|it| it.time <= start.time + slack) - 1).min(spans.len() - 1);
            let moved = |time: f64| spans[span][0].time + rate(span) * (time - old[span].time);
            let is_first = start.time <= old[span].time + slack;
            if is_first && new[span].len() > 1 {
                let slivers = new[span].iter().tuple_windows();
                stretches.extend(slivers.map(|(&start, end)| Stretch { start, end: end.time, steps: 1 }));
                added.push((taken, added[added.len() - 1].1 + new[span].len() - 1));
            }
            let start = Event { time: if is_first { spans[span][0].time } else { moved(start.time) }, ..start };
            let end = if end >= old[span + 1].time - slack { spans[span][1].time } else { moved(end) };
            stretches.push(Stretch { start, end, steps });
            taken += steps;
        }
        let renumbered = |step: usize| step + added[added.partition_point(|it| it.0 <= step) - 1].1;
        Ok(Shifted {
            divisions: divisions.iter().map(|&(step, done)| (renumbered(step), done)).collect(),
            distortion: (0..spans.len()).map(|span| (rate(span) - 1.0).abs()).fold(0.0, f64::max),
            schedule: Self { step_count: renumbered(taken), origin: (0, now.start), stretches, ..schedule },
        })
    }
}
