//! Says why an iteration has failed, where, and what to try.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Monitor, SAFETY};
use crate::mesh::point::significant;
use crate::model::{InterfaceId, Model};
use crate::protocol::Ending;

/// How many of the last errors of an interface or a cut are shown.
const SHOWN: usize = 3;

impl Monitor {
    /// Why the iteration failed, or `None` if it converged. `interfaces` has the pairs of subdomains that touch, rather
    /// than share a corner.
    pub fn reason(
        &self,
        model: &Model,
        ending: Ending,
        interfaces: &BTreeMap<(usize, usize), InterfaceId>,
    ) -> Option<String> {
        let after = |cause: &str| format!("no convergence: {cause} after {} iterations", self.iterations());
        let others = "or try `acceleration = \"krylov\"` with `policy = \"global\"`, or another `relaxation`";
        let (what, fix) = match ending {
            Ending::Converged => return None,
            Ending::OutOfIterations => {
                let more = if model.has_formulas() { format!(", {others}") } else { String::new() };
                let what = format!("no convergence in {} iterations", self.iterations());
                (what, format!("raise `solve.max_iterations`{more}"))
            }
            Ending::Stalled => {
                let key = if self.tolerances.is_empty() { "`solve.tolerance`" } else { "that `tolerance`" };
                (after("round-off stalled the iteration"), format!("raise {key}"))
            }
            Ending::Stagnated => (after("the iteration stalled"), format!("change `omega`, {others}")),
            Ending::Diverged => (after("the iteration diverged"), format!("lower `omega`, {others}")),
            Ending::Interrupted => return Some("the iteration was interrupted".to_owned()),
            Ending::NotFinite => {
                return Some(
                    "the solution is not finite; look for data near the limits of floating point, 1e±300".to_owned(),
                );
            }
        };
        Some(format!("{what}: {}; {fix}", self.places(model, interfaces)))
    }

    /// Describes the worst interface, and the worst cut if that is worse.
    fn places(&self, model: &Model, interfaces: &BTreeMap<(usize, usize), InterfaceId>) -> String {
        let worst = |wanted: &dyn Fn((usize, usize)) -> bool| {
            let last = self.history.pairs.last().into_iter().flatten();
            let excesses =
                last.map(|(pair, error)| ((pair[0] as usize, pair[1] as usize), error / self.tolerance(pair)));
            excesses.filter(|pair| wanted(pair.0)).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        };
        let is_suspect = |(a, b): (usize, usize)| match self.culprit {
            Some(InterfaceId::Declared(index)) => model.interfaces[index].joins(a, b),
            Some(found) => found == InterfaceId::Found(a, b),
            None => true,
        };
        let interface = worst(&|pair| interfaces.contains_key(&pair) && is_suspect(pair));
        let cut = worst(&|(a, b)| a == b).filter(|cut| interface.is_none_or(|interface| cut.1 > interface.1));
        let describe = |((a, b), _): ((usize, usize), f64)| {
            let place = match interfaces.get(&(a, b)) {
                Some(&id) => format!("the worst interface is \"{}\"", model.interface_name(self.culprit.unwrap_or(id))),
                None => format!("the worst cut is inside subdomain \"{}\"", model.subdomains[a].name),
            };
            let pair = [a as u32, b as u32];
            let last = self.history.pairs.iter().filter_map(|errors| errors.get(&pair)).tail(SHOWN);
            let errors = last.map(|error| significant(SAFETY * error, 2)).join(", ");
            format!(
                "{place}, whose last errors were {errors} against a tolerance of {}",
                significant(self.tolerance(&pair), 3)
            )
        };
        interface.into_iter().chain(cut).map(describe).join(", and ")
    }
}
