//! Checks that an outside solver can do what the model asks of it.

use super::connection::solver_of;
use crate::agent::part::Part;
use crate::expr::Variable;
use crate::mesh::Mesh;
use crate::model::{Coupling, Extent, Field, Probe, ProbeKind, Reaction, as_settings};
use crate::outside::Offer;

/// Each need that the solver does not meet, as the end of a sentence about the solver. The part still has the mesh of
/// its shape, and `stated` is the solver's mesh.
pub fn unmet(part: &Part, stated: &Mesh, offer: &Offer, saves: bool) -> Vec<String> {
    let (model, solver, mut causes) = (part.model, solver_of(part.subdomain), Vec::new());
    if model.time.is_some() && !offer.can_roll_back && solver.coupling == Coupling::Implicit {
        let may_be_explicit = matches!(solver.fields[..], [field] if field.is_scalar());
        let other = if may_be_explicit { "or set `solver.explicit = true`" } else { "which may be an empty list" };
        let fix = format!("name its `state`, {other}");
        causes.push(format!("cannot roll back a time step, which [time] needs; {fix}"));
    }
    if model.time.is_some() && saves && !offer.can_checkpoint {
        causes.push("cannot hand over its state, which --checkpoint needs in a transient run".to_owned());
    }
    if model.time.is_some() && offer.supply.is_some() {
        causes.push("states a `supply`, which has no meaning with [time]; remove it".to_owned());
    }
    if part.subdomain.elasticity.is_some() && !part.subdomain.exchanges(Field::DISPLACEMENT) && !offer.has_field {
        causes.push("does not hand over its mesh and its field, which `elasticity` needs".to_owned());
    }
    for probe in model.probes.iter().filter(|probe| probe.reaches(part.index()) && !offer.has_field) {
        if looks_inside(part, stated, probe) {
            let fix = "narrow the probe with `subdomain`, or let the solver hand it over";
            causes.push(format!("does not hand over its field, which probe \"{}\" needs; {fix}", probe.name));
        }
    }
    for probe in model.probes.iter().filter(|probe| probe.reaches(part.index()) && offer.has_field) {
        let Some(field) = sloped_fields(probe).find(|&field| !part.subdomain.has_law(field)) else { continue };
        if matches!(probe.kind, ProbeKind::Reduce { .. }) || !stated.locate(&probe.points(), part.tolerance).is_empty()
        {
            let (what, law) = if field.is_scalar() { ("flux", "diffusion") } else { ("stress", "elasticity") };
            let fix = format!("give the subdomain the solver's `{law}`, or narrow the probe with `subdomain`");
            causes.push(format!("does not tell the {what} that probe \"{}\" needs; {fix}", probe.name));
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
            && solver_of(&changed.subdomains[part.index()]).parameters != solver.parameters
            && !offer.follows_parameters
        {
            causes.push(format!("reads its parameters only at the start, but watch \"{}\" sets one", watch.name));
        }
    }
    let is_known = |&field: &Field| field.is_scalar() && model.equations(field).all(|it| it.exact.is_some());
    if !offer.has_field && solver.fields.iter().any(is_known) {
        causes.push("does not hand over its field, which `exact` needs; remove `exact` from this subdomain".to_owned());
    }
    causes
}

/// The fields whose flux, gradient or stress a probe reads.
fn sloped_fields(probe: &Probe) -> impl Iterator<Item = Field> {
    let derived = probe.of.inputs().iter().filter(|input| input.is_derived()).filter_map(|input| input.field());
    let flux = probe.of.uses_any(&Variable::FLUX).then_some(probe.subject);
    derived.chain(flux).chain(probe.of.uses_any(&Variable::STRESS).then_some(Field::DISPLACEMENT))
}

/// Whether a probe needs more than the values on the faces where the solver meets the model.
fn looks_inside(part: &Part, stated: &Mesh, probe: &Probe) -> bool {
    let needs_slope = sloped_fields(probe).next().is_some();
    let ProbeKind::Reduce { over, .. } = probe.kind else {
        let points = probe.points();
        let on_skin = stated.locate_on_skin(&points, part.tolerance);
        let is_hidden = |point: usize| needs_slope || on_skin.iter().all(|known| known.point != point);
        return part.mesh.locate(&points, part.tolerance).iter().any(|found| is_hidden(found.point));
    };
    over == Extent::Cells || needs_slope
}
