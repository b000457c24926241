//! The measurements of a fit: a table whose columns are named for probes, for `t`, or for parameters.

use indexmap::IndexMap;
use itertools::{Itertools, chain, izip};

use super::Fit;
use crate::expr::nearest;
use crate::fault::{Fault, Place, Result};
use crate::mesh::point::rounded;
use crate::model::{DataFile, Model, ProbeKind, read_data, without_unit};

const MAX_EXPERIMENTS: usize = 1000;
const MAX_LISTED: usize = 20;

pub struct Measurement {
    pub line: usize,
    pub probe: usize,
    /// Without a time, the measurement is of the value that the probe reports.
    pub time: Option<f64>,
    pub value: f64,
}

/// The measurements that one run of the model is compared with.
pub struct Experiment {
    pub set: Vec<(String, f64)>,
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Column {
    Time,
    Probe(usize),
    Parameter(String),
}

/// The items of this name: as it is written, or else in any letter case.
fn named<'a, T>(header: &str, items: &'a [(&str, T)]) -> Option<Vec<&'a T>> {
    let with = |is_name: &dyn Fn(&str) -> bool| items.iter().filter(|it| is_name(it.0)).map(|it| &it.1).collect_vec();
    let tries = [with(&|name| name == header), with(&|name| name.to_lowercase() == header.to_lowercase())];
    tries.into_iter().find(|found| !found.is_empty())
}

impl Fit {
    /// What each column is, or `None` for one that is ignored.
    fn columns(&self, model: &Model, file: &DataFile) -> Result<Vec<Option<Column>>> {
        let place = Place { source: file.source.clone(), line: Some(file.header_line) };
        let headers = file.headers.iter().enumerate().map(|(index, it)| (it.as_str(), index)).collect_vec();
        let mut names = file.headers.iter().map(|it| Some(it.as_str())).collect_vec();
        let renamed = self.renamed.iter().map(|(header, name)| (header, Some(name.as_str())));
        for (header, name) in renamed.chain(self.ignored.iter().map(|header| (header, None))) {
            let Some(found) = named(without_unit(header), &headers) else {
                let known = file.headers.iter().take(MAX_LISTED).map(|it| format!("`{it}`")).join(", ");
                return Err(Fault::input(&place, format!("there is no column `{header}`; the file has {known}")));
            };
            found.into_iter().for_each(|&index| names[index] = name);
        }
        let probes = model.probes.iter().enumerate().map(|(index, it)| (it.name.as_str(), Column::Probe(index)));
        let parameters = model.parameters.keys().map(|name| (name.as_str(), Column::Parameter(name.clone())));
        let own = chain!(probes, parameters).collect_vec();
        let times = ["t", "time"].into_iter().filter(|&it| it == "t" || own.iter().all(|own| own.0 != it));
        let known =
            chain!(times.map(|it| (it, Column::Time)), own.iter().filter(|it| it.0 != "t").cloned()).collect_vec();
        let column = |(index, name): (usize, Option<&str>)| {
            let Some(name) = name else { return Ok(None) };
            let has_numbers = file.rows.iter().any(|row| row.1[index].is_some());
            let cause = match named(name, &known).as_deref() {
                // Loggers write dates and remarks beside their numbers.
                None if !has_numbers => return Ok(None),
                Some(_) if !has_numbers => "has no numbers; fill it in".into(),
                Some([Column::Time]) if model.time.is_none() => {
                    "is for times, but the model is steady; add [time]".into()
                }
                Some([Column::Probe(probe)]) if matches!(model.probes[*probe].kind, ProbeKind::Line { .. }) => {
                    "is named for a line probe, which has many values; give each measured point a probe with `at`"
                        .into()
                }
                Some([Column::Parameter(name)]) if self.free.iter().any(|it| it.name == *name) => {
                    "gives a parameter that is to be found; leave it out of --free".into()
                }
                Some(&[column]) => return Ok(Some(column.clone())),
                Some(_) => "may mean more than one probe or parameter; rename one of them".into(),
                None => match nearest(name, known.iter().map(|it| it.0)) {
                    Some(meant) => {
                        format!("is no probe, parameter or `t`; did you mean `{meant}`? Say so with --column")
                    }
                    None => format!(
                        "is no probe, parameter or `t`; name it with --column as one of {}",
                        known.iter().map(|it| it.0).take(MAX_LISTED).join(", ")
                    ),
                },
            };
            Err(Fault::input(&place, format!("the column `{name}` {cause}, or leave it out with --ignore")))
        };
        let columns = Fault::collect(names.into_iter().enumerate().map(column))?;
        let once =
            izip!(&file.headers, &columns).filter(|it| matches!(it.1, Some(Column::Time | Column::Parameter(_))));
        match once.duplicates_by(|it| it.1).next() {
            Some((header, _)) => {
                Err(Fault::input(&place, format!("the column `{header}` repeats another; keep one of them")))
            }
            None => Ok(columns),
        }
    }

    /// Reads the data file. Rows with the same parameters make one experiment.
    pub(super) fn experiments(&self, model: &Model) -> Result<Vec<Experiment>> {
        let file = read_data(&self.data)?;
        let (columns, place) = (self.columns(model, &file)?, |line| Place { source: file.source.clone(), line });
        let mut all = IndexMap::<Vec<u64>, Experiment>::new();
        for &(line, ref cells) in &file.rows {
            let (mut time, mut set, mut read, mut lacking) = (None, Vec::new(), Vec::new(), None);
            for (column, &cell, header) in izip!(&columns, cells, &file.headers) {
                match (column, cell) {
                    (Some(Column::Probe(probe)), Some(value)) => read.push((*probe, value)),
                    (Some(Column::Time), Some(value)) => time = Some(value),
                    (Some(Column::Parameter(name)), Some(value)) => set.push((name.clone(), value)),
                    (Some(Column::Time | Column::Parameter(_)), None) => lacking = Some(header),
                    _ => {}
                }
            }
            if let Some(header) = lacking.filter(|_| !read.is_empty()) {
                return Err(Fault::input(
                    &place(Some(line)),
                    format!("this row has no `{header}`; fill it in, or remove the row"),
                ));
            }
            if !read.is_empty() {
                let key = set.iter().map(|it| it.1.to_bits()).collect();
                let experiment = all.entry(key).or_insert_with(|| Experiment { set, measurements: Vec::new() });
                experiment.measurements.extend(read.into_iter().map(|(probe, value)| Measurement {
                    line,
                    probe,
                    time,
                    value,
                }));
            }
        }
        let (count, free) = (all.values().map(|it| it.measurements.len()).sum::<usize>(), self.free.len());
        if count < free {
            let cause = format!("it has {count} measurement(s) in columns of probes, too few for {free} parameter(s)");
            return Err(Fault::input(&place(None), format!("{cause}; add measurements, or free fewer parameters")));
        }
        if all.len() > MAX_EXPERIMENTS {
            let cause = format!("its parameters differ in {} rows, each of which needs a run", all.len());
            let fix = "a value that changes in time belongs in a table of the model";
            return Err(Fault::input(&place(None), format!("{cause}, and the limit is {MAX_EXPERIMENTS}; {fix}")));
        }
        for Experiment { set, measurements } in all.values() {
            let refusal = |line: usize, cause: String| Fault::input(&place(Some(line)), cause);
            let own = model
                .varied(set)
                .map_err(|it| refusal(measurements[0].line, format!("with this row's values, {it}")))?;
            let Some([start, end]) = own.time.map(|it| [it.start, it.end]) else { continue };
            let slack = 1e-9 * (end - start);
            let mut times = measurements.iter().filter_map(|it| Some((it.line, it.time?)));
            if let Some((line, time)) = times.find(|it| !(start - slack..=end + slack).contains(&it.1)) {
                let [time, start, end] = [time, start, end].map(rounded);
                let fix = "change `time.start` or `time.end`, or remove the rows beyond them";
                return Err(refusal(
                    line,
                    format!("t = {time} is outside the run, which goes from {start} to {end}; {fix}"),
                ));
            }
        }
        Ok(all.into_values().collect())
    }
}
