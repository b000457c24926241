//! The probes' values over the run.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use ndarray::{Array2, aview1};
use serde::{Deserialize, Serialize};

use crate::mesh::Point;
use crate::model::{Model, Probe, ProbeKind, Reduction};
use crate::readout::{ProbeJump, Reading};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ProbeValue {
    One(f64),
    Line(Vec<f64>),
}

#[cfg(test)]
impl ProbeValue {
    pub fn values(&self) -> &[f64] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Line(values) => values,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Track {
    /// A row for each time level, and a column for each of the probe's points.
    values: Array2<f64>,
    /// The probe's values at the start of the present step. After a jump, they differ from those at the end of the last
    /// step.
    start: Vec<f64>,
    /// Each point's integral over time, by the trapezoidal rule.
    integrals: Vec<f64>,
    /// The position and the value of the extreme, at the time level that the probe reports.
    location: Option<(Point, f64)>,
    is_undefined: bool,
    /// The highest straddle so far. Not every checkpoint has it.
    #[serde(default)]
    straddle: Option<ProbeJump>,
}

/// All that a `ProbeLog` has recorded.
#[derive(Serialize, Deserialize)]
pub struct ProbeHistory {
    times: Vec<f64>,
    tracks: Vec<Track>,
}

pub struct ProbeLog<'m> {
    probes: &'m [Probe],
    pub times: Vec<f64>,
    tracks: Vec<Track>,
}

impl<'m> ProbeLog<'m> {
    pub fn new(probes: &'m [Probe]) -> Self {
        let track = |probe: &Probe| {
            let zeros = vec![0.0; probe.points().len().max(1)];
            Track {
                values: Array2::zeros((0, zeros.len())),
                start: zeros.clone(),
                integrals: zeros,
                location: None,
                is_undefined: false,
                straddle: None,
            }
        };
        Self { probes, times: Vec::new(), tracks: probes.iter().map(track).collect() }
    }

    pub fn record(&mut self, time: f64, readings: Vec<Reading>) {
        let length = self.times.last().map_or(0.0, |last| time - last);
        self.times.push(time);
        for (probe, track, reading) in izip!(self.probes, &mut self.tracks, readings) {
            let row = reading.values(probe);
            izip!(&mut track.integrals, &track.start, &row)
                .for_each(|(integral, start, end)| *integral += 0.5 * (start + end) * length);
            track.start.clone_from(&row);
            track.values.push_row(aview1(&row)).expect("a probe keeps its points");
            track.is_undefined |= !reading.is_finite();
            let straddles = track.straddle.into_iter().chain(reading.straddle(row.len()));
            track.straddle = straddles.max_by(|a, b| a.height().total_cmp(&b.height()));
            let is_reported = |&(_, value): &(Point, f64)| match (probe.over_time, track.location) {
                (Some(Reduction::Max), Some((_, best))) => value > best,
                (Some(Reduction::Min), Some((_, best))) => value < best,
                (over_time, _) => !matches!(over_time, Some(Reduction::Integral | Reduction::Mean)),
            };
            track.location =
                reading.extreme.map(|extreme| (extreme.at, extreme.value)).filter(is_reported).or(track.location);
        }
    }

    /// Starts the next step's integrals from the readings just after a jump at the last recorded time.
    pub fn resume(&mut self, readings: Vec<Reading>) {
        izip!(self.probes, &mut self.tracks, readings)
            .for_each(|(probe, track, reading)| track.start = reading.values(probe));
    }

    pub fn history(&self) -> ProbeHistory {
        ProbeHistory { times: self.times.clone(), tracks: self.tracks.clone() }
    }

    pub fn recall(&mut self, ProbeHistory { times, tracks }: ProbeHistory) {
        (self.times, self.tracks) = (times, tracks);
    }

    pub fn is_unread(&self) -> bool {
        self.times.is_empty()
    }

    pub fn histories(&self) -> Vec<&Array2<f64>> {
        self.tracks.iter().map(|track| &track.values).collect()
    }

    pub fn values(&self) -> IndexMap<String, ProbeValue> {
        let value = |(probe, track): (&Probe, &Track)| {
            let values = track
                .values
                .columns()
                .into_iter()
                .zip(&track.integrals)
                .map(|(history, &integral)| self.over_time(probe.over_time, &history.to_vec(), integral))
                .collect_vec();
            (
                probe.name.clone(),
                if matches!(probe.kind, ProbeKind::Line { .. }) {
                    ProbeValue::Line(values)
                } else {
                    ProbeValue::One(values[0])
                },
            )
        };
        self.probes.iter().zip(&self.tracks).map(value).collect()
    }

    fn over_time(&self, how: Option<Reduction>, history: &[f64], integral: f64) -> f64 {
        match how {
            _ if history.is_empty() || (how.is_some() && history.iter().any(|value| value.is_nan())) => f64::NAN,
            None => history[history.len() - 1],
            Some(Reduction::Min) => history.iter().copied().fold(f64::INFINITY, f64::min),
            Some(Reduction::Max) => history.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            Some(Reduction::Integral) => integral,
            Some(Reduction::Mean) => integral / (self.times[self.times.len() - 1] - self.times[0]),
        }
    }

    pub fn locations(&self, dim: usize) -> IndexMap<String, Vec<f64>> {
        self.probes
            .iter()
            .zip(&self.tracks)
            .filter_map(|(probe, track)| Some((probe.name.clone(), track.location?.0[..dim].to_vec())))
            .collect()
    }

    pub fn warnings(&self, model: &Model) -> impl Iterator<Item = String> {
        let undefined = self.probes.iter().zip(&self.tracks).filter(|(_, track)| track.is_undefined);
        let straddles =
            izip!(self.probes, &self.tracks).filter_map(|(probe, track)| track.straddle?.warning(model, probe));
        undefined
            .map(|(probe, _)| format!("{}: probe \"{}\" is not finite; check its `of`", probe.place, probe.name))
            .chain(straddles)
    }
}
