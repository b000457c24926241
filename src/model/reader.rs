//! What is learnt while a model is read, its faults above all.
//!
//! Reading goes on after a fault, to find the others. Throughout this module's siblings, `None` from a function that
//! takes the reader means that a fault has been reported, so whatever is built from then on is thrown away.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::SourceFile;
use super::dimension::Clue;
use super::header::Headers;
use super::item::{Item, shortened};
use super::settings::Setting;
use crate::cad::Assembly;
use crate::characters;
use crate::expr::{Scope, nearest};
use crate::fault::{self, Fault, Place};

const MAX_FAULTS: usize = 100;
/// The most existing names that a message lists.
const MAX_LISTED: usize = 20;

#[derive(Default)]
pub struct Reader {
    pub scope: Scope,
    /// Names whose definitions were reported; what mentions them fails silently.
    pub excused_names: FxHashSet<String>,
    /// The names that some expression has mentioned.
    pub used_names: FxHashSet<String>,
    pub setting: Setting,
    /// Set if some subdomain, material or defaults have a `fluid`.
    pub flow: Option<super::FlowFields>,
    pub table_files: IndexMap<PathBuf, SourceFile>,
    /// Files that are not to be read again, since they may have been edited while the job ran.
    pub kept: Vec<SourceFile>,
    /// The points from the tables' files: those read so far, and those that need not be read again.
    pub series: Vec<super::Series>,
    pub kept_series: Vec<super::Series>,
    /// By name, the headers of the tables that come from files.
    pub headers: IndexMap<String, Headers>,
    /// The CAD files so far; `None` for one that has been reported.
    pub assemblies: IndexMap<PathBuf, Option<Arc<Assembly>>>,
    pub earlier: super::EarlierResults,
    /// The name of the subdomain that is being read.
    pub subdomain: String,
    pub warnings: IndexSet<String>,
    pub clues: Vec<Clue>,
    /// Faults that count only if the model proves to be 2D.
    pub faults_in_2d: Vec<(Item, &'static str)>,
    /// The faults so far. A set, because a default is read once for each subdomain that inherits it.
    faults: IndexSet<(String, Option<usize>, String)>,
}

impl Reader {
    /// Whether the faults exceed the limit. Searches for the nearest name are then not worth their time.
    pub fn is_full(&self) -> bool {
        self.faults.len() > MAX_FAULTS
    }

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn report_at(&mut self, place: Place, message: String) {
        if !self.is_full() {
            self.faults.insert((place.source, place.line, message));
        }
    }

    pub fn report(&mut self, item: &Item, message: impl Display) {
        if !item.excused {
            let remark = item.one_or_many().iter().find_map(|entry| characters::remark(entry.as_text()?));
            let remark = remark.map(|remark| format!("; {remark}")).unwrap_or_default();
            self.report_at(item.place(), format!("{}: {message}{remark}", item.path));
        }
    }

    pub fn reject<T>(&mut self, item: &Item, message: impl Display) -> Option<T> {
        self.report(item, message);
        None
    }

    /// Rejects a value of the wrong kind.
    pub fn expected<T>(&mut self, item: &Item, what: impl Display) -> Option<T> {
        self.reject(item, format!("expected {what}, but found {}", item.describe()))
    }

    pub fn contradiction(&mut self, item: &Item, other: &Item) {
        if !other.excused {
            self.report(item, format!("contradicts {} ({}); keep one of them", other.path, other.place()));
        }
    }

    /// Rejects a reference to a subdomain, a material or the like that does not exist.
    pub fn no_such<'a, T>(
        &mut self,
        item: &Item,
        kind: &str,
        name: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<T> {
        if self.is_full() {
            return None;
        }
        let fix = match nearest(name, known.clone()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if known.clone().next().is_none() => "the model defines none".into(),
            None => {
                let more = if known.clone().nth(MAX_LISTED).is_some() { ", ..." } else { "" };
                format!("the model has {}{more}", known.take(MAX_LISTED).join(", "))
            }
        };
        self.reject(item, format!("there is no {kind} `{}`; {fix}", shortened(name)))
    }

    /// The result, or the faults in the order of their places.
    pub fn finish<T>(self, result: Option<T>) -> fault::Result<T> {
        let more = self.is_full().then(|| Fault::run(format!("only the first {MAX_FAULTS} errors are shown")));
        let faults = self.faults.into_iter().take(MAX_FAULTS).sorted_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        Fault::any(faults.map(|(source, line, message)| Fault::input(&Place { source, line }, message)).chain(more))?;
        Ok(result.expect("reading fails only after a fault is reported"))
    }
}
