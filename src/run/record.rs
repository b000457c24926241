//! What a result file keeps of its run besides the fields.

use itertools::Itertools;
use ndarray::Array2;

use super::Summary;
use super::probes::ProbeLog;
use crate::agent::Supervisor;
use crate::agent::executive::Network;
use crate::store::Record;

pub fn record(
    summary: &Summary,
    network: &Network,
    supervisor: &Supervisor,
    probes: &ProbeLog,
    refinements: u32,
) -> Record {
    let (history, interfaces) = (&supervisor.history, network.interfaces.values().collect_vec());
    let error = |(round, interface): (usize, usize)| {
        let errors =
            interfaces[interface].pairs.iter().filter_map(|&(a, b)| history.pairs[round].get(&[a as u32, b as u32]));
        errors.copied().fold(0.0, f64::max)
    };
    Record {
        refinements,
        summary: summary.to_json(),
        errors: history.overall.clone(),
        interfaces: summary.interfaces.keys().cloned().collect(),
        interface_errors: Array2::from_shape_fn((history.pairs.len(), interfaces.len()), error),
        contacts: (interfaces.iter().zip(0..))
            .flat_map(|(found, index)| found.pairs.iter().map(move |&(a, b)| [index, a as u32, b as u32]))
            .collect(),
        newton: supervisor.newton.clone(),
        times: probes.times.clone(),
        probes: probes.histories().into_iter().cloned().collect(),
    }
}
