//! The derivatives of all outputs by some parameters.
//!
//! They are those of the discrete problem: the run's own meshes and time steps serve a model whose parameter has changed a
//! little. In a steady model that starts from the run's solution and factors, and so amounts to a solve of the linearised
//! equations with the change of the residual as their load.

mod outputs;
mod stencil;

use itertools::Itertools;
use serde_json::{Value, json};

use outputs::Outputs;
use stencil::Differences;

use super::baseline::Baseline;
use super::{Census, PROGRESS, Summary};
use crate::bus::Bus;
use crate::fault::{Fault, Place, Result};
use crate::model::Model;
use crate::protocol::Topic;
use crate::signals;

/// Refuses a name that is no parameter, or one that has no derivatives because it only counts or sizes something. Returns
/// whether a small change of it changes the model at all.
pub fn check_parameter(model: &Model, name: &str, place: &Place) -> Result<bool> {
    let value = model.parameter(name, place)?;
    let at = |change: f64| model.varied(&[(name.to_owned(), value + change)]);
    let refusal =
        |cause: &str| Err(Fault::input(place, format!("`{name}` {cause}; compare some values with `sciagents sweep`")));
    let (problem, step, mut near) = (model.digest_of_problem(), stencil::first_step(value), Vec::new());
    for outcome in [step, -step].into_iter().map(at) {
        if outcome.as_ref().is_ok_and(|it| it.digest_of_problem() != problem) {
            return Ok(true);
        }
        near.push(outcome);
    }
    let is_other = |it: &Result<Model>| it.as_ref().is_ok_and(|it| it.digest() != model.digest());
    match &near[..] {
        [Err(fault), Err(_)] => refusal(&format!("is a count, and cannot change by a little ({})", fault.messages[0])),
        _ if near.iter().any(is_other) => {
            refusal("changes only how the model is meshed or solved, and not the model itself")
        }
        _ if value.fract() == 0.0 && [1.0, -1.0].map(at).iter().any(is_other) => {
            refusal("changes the model only in whole steps, as a count does")
        }
        _ => Ok(false),
    }
}

pub fn check_parameters(model: &Model, names: &[String]) -> Result<()> {
    let place = |name: &String| Place { source: format!("--sensitivity {name}"), line: None };
    Fault::collect(names.iter().map(|name| check_parameter(model, name, &place(name)))).map(drop)
}

/// Gives the root's summary its `sensitivities`. What cannot be found is null, and a warning says why. Returns the reason
/// if a signal has cut that short.
pub async fn add_sensitivities(
    bus: &Bus<'_>,
    census: &Census,
    baseline: Result<&mut Baseline, &str>,
    (model, names): (&Model, &[String]),
    summary: &mut Option<Summary>,
) -> Option<String> {
    let outputs: Outputs = bus.broadcast(Topic::Readings, summary.as_ref().map(Outputs::of)).await;
    let values: Value = names.iter().map(|name| (name.clone(), model.parameters[name])).collect();
    let mut tree = json!({ "parameters": values, "probes": {}, "boundaries": {}, "interfaces": {} });
    let (mut warnings, mut interruption) = (Vec::new(), None);
    let mut differences = match baseline {
        Ok(baseline) => Differences::new(bus, census, baseline, &outputs).await,
        Err(cause) => Err(Fault::run(cause)),
    };
    for name in names.iter().unique() {
        interruption = bus.combine(Topic::Control, signals::reason(), Option::or).await;
        let found = match &mut differences {
            _ if let Some(reason) = &interruption => Err(Fault::run(reason)),
            Ok(differences) => {
                bus.is_root().then(|| log::info!(target: PROGRESS, "the sensitivities to {name}"));
                differences.slopes(name, &mut warnings).await
            }
            Err(fault) => Err(fault.clone()),
        };
        let slopes = found.unwrap_or_else(|fault| {
            warnings.push(format!("the sensitivities to `{name}` are not known: {}", fault.messages[0]));
            vec![f64::NAN; outputs.each().count()]
        });
        let size = Some(model.parameters[name].abs()).filter(|&size| size > stencil::STEP_FROM_ZERO);
        outputs.enter(&mut tree, (name, size.unwrap_or(0.0)), &slopes);
    }
    if let Some(summary) = summary {
        let acting = model.watches.iter().filter(|watch| watch.alters_run(model) && summary.watches[&watch.name].fired);
        warnings.extend(acting.map(|watch| {
            format!("the sensitivities take watch \"{}\" to fire at the same step, whatever the parameters", watch.name)
        }));
        summary.warnings.extend(warnings);
        summary.sensitivities = Some(tree);
    }
    interruption.or(bus.combine(Topic::Control, signals::reason(), Option::or).await)
}
