//! The probes' values over the run.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, aview1};
use serde::{Deserialize, Serialize};

use super::ByProbe;
use super::crossing::CrossingSearch;
use crate::adviser::accuracy::{Output, Readings};
use crate::expr::Interval;
use crate::mesh::Point;
use crate::mesh::point::rounded;
use crate::model::{Model, Probe, ProbeKind, Reduction};
use crate::readout::{ProbeJump, Reading};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ProbeValue {
    One(f64),
    Line(Vec<f64>),
}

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
    /// Each point's range over all steps, inner ones included. A checkpoint of format 1 has only the rows.
    #[serde(default)]
    ranges: Vec<Interval>,
    /// The time at which the probe had the extreme that it reports, or the end of the step in which its `time_when` came
    /// to hold.
    #[serde(default)]
    moment: Option<f64>,
    #[serde(default)]
    measure: f64,
    /// The subdomain of the `location`.
    #[serde(default)]
    part: Option<usize>,
    #[serde(default)]
    search: CrossingSearch,
}

/// All that a `ProbeLog` has recorded.
#[derive(Serialize, Deserialize)]
pub struct ProbeHistory {
    times: Vec<f64>,
    tracks: Vec<Track>,
    #[serde(default)]
    read_at: Option<f64>,
}

pub struct ProbeLog<'m> {
    probes: &'m [Probe],
    /// The times of the rows, and that of the last reading, which may lie between two rows.
    pub times: Vec<f64>,
    read_at: Option<f64>,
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
                ranges: Vec::new(),
                moment: None,
                measure: 0.0,
                part: None,
                search: CrossingSearch::default(),
            }
        };
        Self { probes, times: Vec::new(), read_at: None, tracks: probes.iter().map(track).collect() }
    }

    pub fn record(&mut self, time: f64, readings: Vec<Reading>, is_row: bool) {
        let length = self.read_at.replace(time).or(self.times.last().copied()).map_or(0.0, |last| time - last);
        self.times.extend(is_row.then_some(time));
        for (probe, track, reading) in izip!(self.probes, &mut self.tracks, readings) {
            let row = reading.values(probe);
            izip!(&mut track.integrals, &track.start, &row)
                .for_each(|(integral, start, end)| *integral += 0.5 * (start + end) * length);
            track.start.clone_from(&row);
            if is_row {
                track.values.push_row(aview1(&row)).expect("a probe keeps its points");
            }
            track.ranges.resize(row.len(), Interval::EMPTY);
            let is_record = |(range, &value): (&Interval, &f64)| match probe.over_time {
                Some(Reduction::Max) => value > range.high,
                over_time => over_time == Some(Reduction::Min) && value < range.low,
            };
            (track.moment, track.measure) =
                (izip!(&track.ranges, &row).any(is_record).then_some(time).or(track.moment), reading.measure);
            izip!(&mut track.ranges, &row)
                .for_each(|(range, &value)| *range = range.hull(Interval { low: value, high: value }));
            track.is_undefined |= !reading.is_finite();
            let straddles = track.straddle.into_iter().chain(reading.straddle(row.len()));
            track.straddle = straddles.max_by(|a, b| a.height().total_cmp(&b.height()));
            let is_open = track.search.found.is_none();
            if let Some(condition) = probe.time_when.as_ref().filter(|_| is_open) {
                track.search.note(condition, [time, row[0]]);
                track.moment = track.search.found.map(|_| time);
            }
            let is_reported = |&(_, value): &(Point, f64)| match (probe.over_time, track.location) {
                _ if !is_open => false,
                (Some(Reduction::Max), Some((_, best))) => value > best,
                (Some(Reduction::Min), Some((_, best))) => value < best,
                (over_time, _) => !matches!(over_time, Some(Reduction::Integral | Reduction::Mean)),
            };
            if let Some(location) = reading.extreme.map(|extreme| (extreme.at, extreme.value)).filter(is_reported) {
                (track.location, track.part) = (Some(location), reading.part);
            }
        }
    }

    /// Starts the next step's integrals from the readings just after a jump at the last recorded time.
    pub fn resume(&mut self, readings: Vec<Reading>) {
        for (probe, track, reading) in izip!(self.probes, &mut self.tracks, readings) {
            track.start = reading.values(probe);
            if let Some((condition, time)) = probe.time_when.as_ref().zip(self.read_at) {
                track.search.note(condition, [time, track.start[0]]);
            }
        }
    }

    pub fn history(&self) -> ProbeHistory {
        ProbeHistory { times: self.times.clone(), tracks: self.tracks.clone(), read_at: self.read_at }
    }

    pub fn recall(&mut self, ProbeHistory { times, tracks, read_at }: ProbeHistory) {
        (self.times, self.tracks, self.read_at) = (times, tracks, read_at);
    }

    pub fn is_unread(&self) -> bool {
        self.times.is_empty()
    }

    pub fn histories(&self) -> Vec<&Array2<f64>> {
        self.tracks.iter().map(|track| &track.values).collect()
    }

    /// The one value that a probe reports, or those along its line.
    fn reported(&self, index: usize) -> Vec<f64> {
        let (probe, track) = (&self.probes[index], &self.tracks[index]);
        if probe.time_when.is_some() {
            return vec![track.search.found.map_or(f64::NAN, |crossing| crossing.time)];
        }
        let of_point = |(point, (history, &integral)): (usize, (ArrayView1<f64>, &f64))| {
            let inner = track.ranges.get(point).copied().unwrap_or(Interval::EMPTY);
            self.over_time(probe.over_time, &history.to_vec(), inner, integral)
        };
        track.values.columns().into_iter().zip(&track.integrals).enumerate().map(of_point).collect()
    }

    pub fn values(&self) -> ByProbe<ProbeValue> {
        ByProbe::new(self.probes, |index, probe| {
            Some(match probe.kind {
                ProbeKind::Line { .. } => ProbeValue::Line(self.reported(index)),
                _ => ProbeValue::One(self.reported(index)[0]),
            })
        })
    }

    fn over_time(&self, how: Option<Reduction>, history: &[f64], inner: Interval, integral: f64) -> f64 {
        match how {
            _ if history.is_empty() || (how.is_some() && history.iter().any(|value| value.is_nan())) => f64::NAN,
            None => history[history.len() - 1],
            Some(Reduction::Min) => history.iter().copied().fold(inner.low, f64::min),
            Some(Reduction::Max) => history.iter().copied().fold(inner.high, f64::max),
            Some(Reduction::Integral) => integral,
            Some(Reduction::Mean) => integral / (self.times[self.times.len() - 1] - self.times[0]),
        }
    }

    /// The probes' part of what an error estimate compares.
    pub fn readings(&self) -> Readings {
        Readings {
            values: (0..self.probes.len()).map(|index| (Output::Probe(index), self.reported(index))).collect(),
            crossings: self.tracks.iter().map(|track| track.search.found).collect(),
            times: self.times.clone(),
            histories: self.tracks.iter().map(|track| track.values.clone()).collect(),
            measures: self.tracks.iter().map(|track| track.measure).collect(),
            places: self.tracks.iter().map(|track| track.location.map(|location| location.0)).collect(),
            moments: self.tracks.iter().map(|track| track.moment).collect(),
            ..Readings::default()
        }
    }

    /// The place of a probe's extreme with its subdomain, unless it belongs to a time that never came.
    fn site(&self, index: usize) -> Option<(Point, Option<usize>)> {
        let track = &self.tracks[index];
        let is_reported = self.probes[index].time_when.is_none() || track.search.found.is_some();
        track.location.filter(|_| is_reported).map(|location| (location.0, track.part))
    }

    pub fn locations(&self, dim: usize) -> ByProbe<Vec<f64>> {
        ByProbe::new(self.probes, |index, _| Some(self.site(index)?.0[..dim].to_vec()))
    }

    pub fn parts(&self, model: &Model) -> ByProbe<String> {
        ByProbe::new(self.probes, |index, probe| {
            let part = self.site(index)?.1.filter(|_| probe.stem_length.is_none())?;
            Some(model.subdomains[part].name.clone())
        })
    }

    /// When each extreme over time came about. The points of a line have theirs at different times.
    pub fn moments(&self) -> ByProbe<f64> {
        ByProbe::new(self.probes, |index, probe| {
            self.tracks[index].moment.filter(|_| probe.over_time.is_some() && probe.points().len() < 2)
        })
    }

    fn unmet_conditions(&self) -> Vec<String> {
        let unmet =
            izip!(self.probes, &self.tracks).filter(|it| it.0.time_when.is_some() && it.1.search.found.is_none());
        let groups = unmet.filter(|it| !it.1.ranges.is_empty()).into_group_map_by(|it| it.0.stem_and_part().0);
        let warning = |(stem, members): (&str, Vec<(&Probe, &Track)>)| {
            let seen = members.iter().map(|it| it.1.ranges[0]).fold(Interval::EMPTY, Interval::hull);
            let parts = members.iter().filter_map(|it| it.0.stem_and_part().1).join(", ");
            format!(
                "{}: probe \"{stem}\" has no value{}, since its `time_when` never holds: p stays between {} and {} up to \
                 t = {}; run longer, or change the condition",
                members[0].0.place,
                if parts.is_empty() { parts } else { format!(" in {parts}") },
                rounded(seen.low),
                rounded(seen.high),
                rounded(self.read_at.unwrap_or_default())
            )
        };
        groups.into_iter().sorted_by_key(|group| group.0).map(warning).collect()
    }

    pub fn warnings(&self, model: &Model) -> impl Iterator<Item = String> {
        let undefined = self.probes.iter().zip(&self.tracks).filter(|(_, track)| track.is_undefined);
        let may_lack_start = model.has_outside_parts() && model.time.is_some();
        let other =
            if may_lack_start { ", or if it is so only at the start, give the outside parts an `initial`" } else { "" };
        let straddles =
            izip!(self.probes, &self.tracks).filter_map(|(probe, track)| track.straddle?.warning(model, probe));
        undefined
            .map(move |(probe, _)| {
                format!("{}: probe \"{}\" is not finite; check its `of`{other}", probe.place, probe.name)
            })
            .chain(straddles)
            .chain(self.unmet_conditions())
    }
}
