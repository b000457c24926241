//! Decides from the jobs' cards whether they make one run.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Facts, Model};

/// What a job says of itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    pub id: String,
    pub program_version: String,
    /// The job's parts, process and host, for messages.
    pub name: String,
    pub host: String,
    pub address: String,
    pub is_loopback: bool,
    pub ranks: usize,
    pub facts: Facts,
    /// The subdomains that the job hosts, in rising order.
    pub hosted: Vec<usize>,
    pub output: String,
    pub saves: bool,
    pub traces: bool,
}

/// How the ranks and the subdomains of a run are shared among its jobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roster {
    pub jobs: Vec<Range<usize>>,
    /// This job's index in `jobs`.
    pub own: usize,
    /// The job of each subdomain.
    pub homes: Vec<usize>,
    pub is_traced: bool,
}

impl Roster {
    /// `cards` must have all jobs, in the order of the chain.
    pub fn new(cards: &[Card], id: &str) -> Self {
        let ends = cards.iter().scan(0, |end, card| {
            *end += card.ranks;
            Some(*end - card.ranks..*end)
        });
        let jobs = ends.collect_vec();
        let homes = cards.iter().enumerate().flat_map(|(job, card)| card.hosted.iter().map(move |&it| (it, job)));
        Self {
            homes: homes.sorted().map(|home| home.1).collect(),
            own: cards.iter().position(|card| card.id == id).expect("a job has its own card"),
            is_traced: cards[0].traces,
            jobs,
        }
    }
}

/// The subdomains that no job hosts yet, or why these jobs cannot work together. The cards are in the order of the
/// chain.
pub fn review(model: &Model, cards: &[Card]) -> Result<Vec<usize>, String> {
    if let Some(cause) = cards.iter().skip(1).find_map(|other| mismatch(&cards[0], other)) {
        return Err(cause);
    }
    if let Some(cause) = cards.iter().array_combinations().find_map(|[one, other]| clash(model, one, other)) {
        return Err(cause);
    }
    if let Some(card) = cards.iter().find(|card| card.traces && card.hosted[0] != 0) {
        let (name, first) = (&card.name, model.list_subdomains(&[0]));
        return Err(format!("{name} has --trace; give it to the job with {first} alone, which traces all jobs"));
    }
    let is_hosted = |subdomain: &usize| cards.iter().any(|card| card.hosted.binary_search(subdomain).is_ok());
    Ok((0..model.subdomains.len()).filter(|subdomain| !is_hosted(subdomain)).collect())
}

fn mismatch(one: &Card, other: &Card) -> Option<String> {
    let both = format!("{} and {}", one.name, other.name);
    if one.program_version != other.program_version {
        let versions = format!("{} and {}", one.program_version, other.program_version);
        return Some(format!("{both} run sciagents {versions}; give all jobs the same version"));
    }
    if let Some(differences) = one.facts.differences(&other.facts, ["in the first", "in the second"]) {
        return Some(format!(
            "{both} have different models: {differences}; give all the same files, --set and --refine"
        ));
    }
    (one.saves != other.saves).then(|| format!("only one of {both} has --checkpoint; give each job a folder, or none"))
}

fn clash(model: &Model, one: &Card, other: &Card) -> Option<String> {
    let twice = one.hosted.iter().copied().filter(|it| other.hosted.binary_search(it).is_ok()).collect_vec();
    let cause = match () {
        _ if !twice.is_empty() => {
            format!("both host {}; name each subdomain in the --only of one job", model.list_subdomains(&twice))
        }
        _ if one.output == other.output => format!("both write {}; give each its own -o", one.output),
        _ if one.host != other.host && (one.is_loopback || other.is_loopback) => {
            "are on different hosts, but one listens on loopback; give each job --listen with its host's name".into()
        }
        _ => return None,
    };
    Some(format!("{} and {} {cause}", one.name, other.name))
}
