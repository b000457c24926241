//! Checks that an outside solver can do what the model asks of it.

use super::link::{Link, solver_of};
use crate::agent::part::Part;
use crate::expr::Variable;
use crate::mesh::Mesh;
use crate::model::{Coupling, Extent, Probe, ProbeKind, Reaction, as_settings};

/// Each need that the solver does not meet, as the end of a sentence about the solver. The part still has the mesh of
/// its shape, and `stated` is the solver's mesh.
pub fn unmet(part: &Part, stated: &Mesh, link: &Link, saves: bool) -> Vec<String> {
    let (model, offer, mut causes) = (part.model, &link.offer, Vec::new());
    if model.time.is_some() && !offer.can_roll_back && solver_of(part.subdomain).coupling == Coupling::Implicit {
        let fix = "name its `state`, or set `solver.explicit = true`";
        causes.push(format!("cannot roll back a time step, which [time] needs; {fix}"));
    }
    if model.time.is_some() && saves && !offer.can_checkpoint {
        causes.push("cannot hand over its state, which --checkpoint needs in a transient run".to_owned());
    }
    if model.time.is_some() && offer.supply.is_some() {
        causes.push("states a `supply`, which has no meaning with [time]; remove it".to_owned());
    }
    if part.subdomain.elasticity.is_some() && !offer.has_field {
        causes.push("does not hand over its mesh and its field, which `elasticity` needs".to_owned());
    }
    for probe in model.probes.iter().filter(|probe| probe.reaches(part.index()) && !offer.has_field) {
        if looks_inside(part, stated, probe) {
            let fix = "narrow the probe with `subdomain`, or let the solver hand it over";
            causes.push(format!("does not hand over its field, which probe \"{}\" needs; {fix}", probe.name));
        }
    }
    for probe in model.probes.iter().filter(|probe| probe.reaches(part.index()) && !part.subdomain.has_flux()) {
        let is_here = matches!(probe.kind, ProbeKind::Reduce { .. })
            || !stated.locate(&probe.points(), part.tolerance).is_empty();
        if is_here && offer.has_field && reads_slope(probe) {
            let fix = "give the subdomain the solver's `diffusion`, or narrow the probe with `subdomain`";
            causes.push(format!("does not tell the flux that probe \"{}\" needs; {fix}", probe.name));
        }
    }
    // While the parts iterate, the interior of an outside part is that of its stand-in.
    for probe in model.input_probes().into_iter().map(|probe| &model.probes[probe]) {
        if probe.reaches(part.index()) && looks_inside(part, stated, probe) {
            let fix = "narrow the probe with `subdomain`, or move it to an interface";
            causes.push(format!("cannot feed its inside back into the model, as probe({}) asks; {fix}", probe.name));
        }
    }
    for watch in &model.watches {
        let mut terms = watch.terms.iter().filter(|term| term.0 == part.index() && !offer.has_field);
        if terms.any(|term| term.1.reads_a_field()) {
            causes.push(format!("does not hand over its field, which watch \"{}\" needs", watch.name));
        }
        if let Reaction::Set(changes) = &watch.then
            && let Ok(changed) = model.changed(&as_settings(changes))
            && solver_of(&changed.subdomains[part.index()]).parameters != link.parameters
            && !offer.follows_parameters
        {
            causes.push(format!("reads its parameters only at the start, but watch \"{}\" sets one", watch.name));
        }
    }
    if !offer.has_field && model.equations(model.exchanged_field()).all(|heat| heat.exact.is_some()) {
        causes.push("does not hand over its field, which `exact` needs; remove `exact` from this subdomain".to_owned());
    }
    causes
}

fn reads_slope(probe: &Probe) -> bool {
    probe.of.uses_any(&Variable::FLUX) || probe.of.inputs().iter().any(|input| input.is_derived())
}

/// Whether a probe needs more than the values on the faces where the solver meets the model.
fn looks_inside(part: &Part, stated: &Mesh, probe: &Probe) -> bool {
    let needs_slope = reads_slope(probe);
    let ProbeKind::Reduce { over, .. } = probe.kind else {
        let points = probe.points();
        let on_skin = stated.locate_on_skin(&points, part.tolerance);
        let is_hidden = |point: usize| needs_slope || on_skin.iter().all(|known| known.point != point);
        return part.mesh.locate(&points, part.tolerance).iter().any(|found| is_hidden(found.point));
    };
    over == Extent::Cells || needs_slope
}
