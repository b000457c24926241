//! Makes one run of several jobs, each of which hosts some of the subdomains.

mod gathering;
mod roster;

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use gathering::Gathering;
use roster::{Card, Roster};

use super::{Job, Status, Summary, files, read_model};
use crate::bus::bridge::{Bridge, Chain, Door, random};
use crate::bus::{Agreed, Bus};
use crate::fault::{Fault, Place, Result};
use crate::model::Model;
use crate::protocol::Topic;
use crate::signals;
use crate::store::meeting::Rendezvous;

/// Jobs that start together get this many seconds to meet, however short their time limit.
const LEAST_WAIT: f64 = 10.0;

pub struct Joining {
    /// Names of subdomains, or patterns.
    pub only: Vec<String>,
    pub folder: PathBuf,
    /// How many seconds to wait for the other jobs.
    pub timeout: f64,
    /// A host's name or address, with or without a port.
    pub listen: String,
}

/// What a job knows of the run once it has joined.
#[derive(Clone, Debug)]
pub struct Joined {
    /// The model as it was compared with the other jobs', whatever has become of the files since.
    pub(super) model: Model,
    /// Whether the root has a file for the trace.
    pub(super) is_traced: bool,
}

/// Why a job has not joined.
#[derive(Clone, Serialize, Deserialize)]
enum Halt {
    Refused(Fault),
    Failed(String),
    Suspended(String),
}

fn refusal(option: &str, value: impl Display, cause: impl Display) -> Fault {
    Fault::input(&Place { source: format!("{option} {value}"), line: None }, cause)
}

/// Debian maps a host's own name to 127.0.1.1. Other hosts know better, so they must look the name up themselves.
fn is_own_name_on_loopback(name: &str, host: &str, resolved: &[SocketAddr]) -> bool {
    let [short, own] = [name, host].map(|name| name.split('.').next().unwrap_or_default().to_lowercase());
    let is_own = short == own || resolved.iter().any(|it| it.ip() == Ipv4Addr::new(127, 0, 1, 1));
    is_own && short != "localhost" && name.parse::<IpAddr>().is_err() && resolved.iter().any(|it| it.ip().is_loopback())
}

impl Joining {
    fn refusal(&self, cause: impl Display) -> Halt {
        Halt::Refused(refusal("--join", self.folder.display(), cause))
    }

    /// Meets the other jobs, and runs `task` on a bus that has the ranks of all. The error is what `solve` would
    /// return, on a job that has not joined.
    ///
    /// If a job is lost, another thread calls `abandon` with a summary, and that must end the process.
    pub async fn run<T>(
        &self,
        bus: &Bus<'_>,
        job: &Job,
        output: &Path,
        abandon: impl Fn(Summary) + Send + Sync + 'static,
        task: impl AsyncFnOnce(&Bus<'_>, Job) -> T,
    ) -> Result<T, Result<Option<Summary>>> {
        let read = read_model(bus, job);
        let checked = (*read).as_ref().map_err(Fault::clone).and_then(|model| Ok((model, self.hosted(model)?)));
        let (model, hosted) = bus.agree(checked).await.map_err(|fault| Err(Agreed::into_fault(fault)))?;
        let met = bus.is_root().then(|| self.meet(bus, model, hosted, job, output, abandon));
        let roster = met.as_ref().map(|met| met.as_ref().map(|met| met.0.clone()).map_err(Halt::clone));
        let roster: Roster = bus.broadcast(Topic::Census, roster).await.map_err(|halt| {
            let summary = Summary::empty(model, bus.ranks());
            let summary = match halt {
                Halt::Refused(fault) => return Err(fault),
                Halt::Failed(reason) => summary.failed(reason),
                Halt::Suspended(reason) => {
                    Summary { status: Status::Stopped, reason: Some(reason), is_suspended: true, ..summary }
                }
            };
            Ok(bus.is_root().then_some(summary))
        })?;
        let (meeting, chain) = met.and_then(Result::ok).map(|(_, meeting, chain)| (meeting, chain)).unzip();
        let Roster { jobs, own, homes, is_traced } = roster;
        Ok(Bridge::new(bus, jobs, own, chain).run(homes, async |bus| {
            // Only now has every job seen every card.
            bus.sum(0.0).await;
            meeting.iter().for_each(|meeting| _ = meeting.begin());
            let result =
                task(bus, Job { joined: Some(Joined { model: model.clone(), is_traced }), ..job.clone() }).await;
            // Leave the meeting before any job ends, so that the next run finds the folder free.
            drop(meeting);
            result
        }))
    }

    /// The subdomains that `--only` names. A name may contain a comma, so commas separate patterns only where the whole
    /// text matches nothing.
    fn hosted(&self, model: &Model) -> Result<Vec<usize>> {
        let named = |text: &String| {
            let part = |pattern: &str| match model.subdomains_named(pattern.trim()) {
                found if found.is_empty() => {
                    let all = model.list_subdomains(&(0..model.subdomains.len()).collect_vec());
                    Err(refusal("--only", text, format!("no subdomain is named `{pattern}`; the model has {all}")))
                }
                found => Ok(found),
            };
            match model.subdomains_named(text) {
                found if found.is_empty() => Ok(Fault::collect(text.split(',').map(part))?.concat()),
                found => Ok(found),
            }
        };
        Ok(Fault::collect(self.only.iter().map(named))?.concat().into_iter().sorted().dedup().collect())
    }

    /// Listens for the next job. Also returns the address to call, and whether only this host can reach it.
    fn open_door(&self, secret: [u8; 32], host: &str) -> std::io::Result<(Door, String, bool)> {
        let listen = self.listen.as_str();
        let (name, port) = match (listen.parse::<IpAddr>(), listen.rsplit_once(':')) {
            (Err(_), Some((name, port))) => {
                (name.trim_matches(['[', ']']), port.parse().map_err(std::io::Error::other)?)
            }
            _ => (listen, 0),
        };
        let resolved = (name, port).to_socket_addrs()?.collect_vec();
        let stands_for_host = is_own_name_on_loopback(name, host, &resolved);
        let everywhere = [SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
        let door = Door::open(if stands_for_host { &everywhere } else { &resolved[..] }, secret)?;
        let bound = door.address()?;
        let address = match bound.ip().is_unspecified() {
            true => format!("{}:{}", if stands_for_host { name } else { host }, bound.port()),
            false => bound.to_string(),
        };
        Ok((door, address, bound.ip().is_loopback()))
    }

    /// Meets the other jobs and connects to the chain. Only the head calls this.
    fn meet(
        &self,
        bus: &Bus<'_>,
        model: &Model,
        hosted: Vec<usize>,
        job: &Job,
        output: &Path,
        abandon: impl Fn(Summary) + Send + Sync + 'static,
    ) -> Result<(Roster, Rendezvous, Chain), Halt> {
        let host = sysinfo::System::host_name().unwrap_or_default();
        let enter = || {
            let id = *random()?.first_chunk().expect("there are more");
            Rendezvous::enter(&self.folder, u64::from_le_bytes(id), random()?)
        };
        let mut meeting = enter().map_err(|error| self.refusal(error))?;
        let (door, address, is_loopback) = self.open_door(meeting.secret, &host).map_err(|error| {
            let cause =
                format!("cannot listen there: {error}; give a name or an address of this host, as HOST or HOST:PORT");
            Halt::Refused(refusal("--listen", &self.listen, cause))
        })?;
        log::info!("listening on {address}");
        let card = Card {
            id: meeting.id.clone(),
            program_version: env!("CARGO_PKG_VERSION").into(),
            name: format!("the job with {} (process {} on {host})", model.list_subdomains(&hosted), std::process::id()),
            host,
            address,
            is_loopback,
            ranks: bus.ranks(),
            facts: model.facts(job.refinements),
            hosted,
            output: files::identity(output).unwrap_or_else(|| output.into()).to_string_lossy().into_owned(),
            saves: job.keeping.is_some(),
            traces: job.trace.is_some(),
        };
        meeting.present(&card).map_err(|error| self.refusal(error))?;

        let limit = job.keeping.as_ref().and_then(|keeping| keeping.time_limit);
        let is_late = || limit.is_some_and(|limit| bus.seconds() > limit.max(LEAST_WAIT));
        let interruption = || signals::reason().or_else(|| is_late().then(|| "the job reached its time limit".into()));
        let mut gathering = Gathering {
            model,
            joining: self,
            meeting: &meeting,
            door,
            timer: &|| bus.seconds(),
            interruption: &interruption,
        };
        let cards = gathering.collect(card)?;
        let roster = Roster::new(&cards, &meeting.id);
        let ranks = roster.jobs[cards.len() - 1].end;
        let summary = Summary::empty(model, ranks);
        let alarm = move |reason: &str| abandon(summary.clone().failed(reason.into()));
        let chain = gathering.connect(&cards, &roster, Arc::new(alarm))?;
        log::info!("joined as job {} of {}, with {ranks} rank(s) in all", roster.own + 1, cards.len());
        Ok((roster, meeting, chain))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_name_of_the_host_reaches_beyond_loopback() {
        let reaches = |name: &str, address: &str| {
            super::is_own_name_on_loopback(name, "node7", &[format!("{address}:0").parse().unwrap()])
        };
        assert!(
            reaches("node7", "127.0.1.1") && reaches("Node7.example.org", "127.0.0.1") && reaches("n7", "127.0.1.1")
        );
        assert!(
            !reaches("localhost", "127.0.0.1") && !reaches("127.0.1.1", "127.0.1.1") && !reaches("node7", "192.0.2.7")
        );
    }
}
