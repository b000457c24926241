//! The group `/sciagents`: what was solved, and how it went.

use hdf5::types::VarLenUnicode;
use hdf5::{File, Group};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::model::{Model, ProbeKind};

/// The format version, raised whenever a reader of the earlier layout could misread the new one.
pub(super) const FORMAT_VERSION: i64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub refinements: u32,
    /// The summary of the run, as JSON.
    pub summary: String,
    /// The relative error before the first iteration of the last solve, and after each.
    pub errors: Vec<f64>,
    pub interfaces: Vec<String>,
    /// Like `errors`, with a column for each interface.
    pub interface_errors: Array2<f64>,
    /// For each pair of subdomains that touch: the interface, and the two subdomains.
    pub contacts: Vec<[u32; 3]>,
    /// The relative change in each step of the last nonlinear solve.
    pub newton: Vec<f64>,
    pub times: Vec<f64>,
    /// For each of the model's probes, a row for each time and a column for each of its points.
    pub probes: Vec<Array2<f64>>,
}

impl Record {
    pub(super) fn write(&self, file: &File, model: &Model) -> hdf5::Result<()> {
        let root = file.create_group("sciagents")?;
        root.new_attr::<i64>().create("format_version")?.write_scalar(&FORMAT_VERSION)?;
        root.new_attr::<VarLenUnicode>().create("program_version")?.write_scalar(&text(env!("CARGO_PKG_VERSION")))?;
        root.new_dataset::<VarLenUnicode>().create("summary")?.write_scalar(&text(&self.summary))?;
        write_texts(&root, "subdomains", model.subdomains.iter().map(|subdomain| &subdomain.name))?;
        root.new_dataset_builder().with_data(&Array2::from(self.contacts.clone())).create("contacts")?;

        let source = root.create_group("model")?;
        write_texts(&source, "paths", model.files.iter().map(|file| file.path.to_string_lossy()))?;
        write_texts(&source, "texts", model.files.iter().map(|file| &file.text))?;
        write_texts(&source, "overrides", &model.overrides)?;
        source.new_attr::<u32>().create("refine")?.write_scalar(&self.refinements)?;

        let convergence = root.create_group("convergence")?;
        convergence.new_dataset_builder().with_data(&self.errors).create("error")?;
        convergence.new_dataset_builder().with_data(&self.interface_errors).create("interface_error")?;
        write_texts(&convergence, "interfaces", &self.interfaces)?;

        convergence.new_dataset_builder().with_data(&self.newton).create("newton")?;

        root.new_dataset_builder().with_data(&self.times).create("times")?;
        let probes = root.create_group("probes")?;
        for (probe, values) in model.probes.iter().zip(&self.probes) {
            let history = probes.new_dataset_builder().with_data(values).create(probe_key(&probe.name))?;
            if let ProbeKind::Line { from, to, .. } = probe.kind {
                history.new_attr_builder().with_data(&Array2::from(vec![from, to])).create("line")?;
            }
        }
        Ok(())
    }
}

/// The name of a probe's dataset. HDF5 gives `.` a meaning of its own, and no probe has `|` in its name.
pub(super) fn probe_key(name: &str) -> &str {
    if name == "." { "|." } else { name }
}

fn text(text: &str) -> VarLenUnicode {
    text.replace('\0', "\u{fffd}").parse().expect("only a null character is refused")
}

fn write_texts(group: &Group, name: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> hdf5::Result<()> {
    let texts: Vec<_> = texts.into_iter().map(|one| text(one.as_ref())).collect();
    group.new_dataset_builder().with_data(&texts).create(name).map(drop)
}
