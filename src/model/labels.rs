//! `[labels]`: the words that summaries and reports show for fields, parameters and the time.

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::definitions::Definitions;
use super::files::Files;
use super::reader::Reader;
use crate::expr::Variable;

/// The result's arrays that are no variables of expressions.
const ARRAYS: [&str; 4] = ["flux", "displacement", "stress", "velocity"];

pub fn read(reader: &mut Reader, files: &Files) -> IndexMap<String, String> {
    let own = reader.scope.fields.keys().chain(reader.scope.parameters.keys()).cloned();
    let known = chain!(own, chain!(Variable::ALL.map(Variable::name), ARRAYS).map(String::from)).collect_vec();
    let mut labels = IndexMap::new();
    for (name, item) in Definitions::merged(reader, files, "labels") {
        if known.contains(&name) {
            labels.extend(reader.caption(&item).map(|label| (name, label)));
        } else if reader.scope.probes.contains(&name) {
            reader.report(&item, "is a probe, which takes no label; give the probe a `unit`");
        } else {
            reader.no_such::<()>(&item, "field or parameter", &name, known.iter().map(String::as_str));
        }
    }
    labels
}
