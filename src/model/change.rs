//! New values for parameters while a job runs. The meshes, their pieces and what ties them together stay as they are.

use itertools::chain;

use super::overrides::split_path;
use super::reader::Reader;
use super::vocabulary::TOP;
use super::{Field, Interface, Model, Reaction, Watch, assemble};
use crate::fault::{Fault, Result};

/// Parameter values in the form that `--set` takes.
pub fn as_settings(parameters: &[(String, f64)]) -> Vec<String> {
    parameters.iter().map(|(name, value)| format!("parameters.{name}={value:?}")).collect()
}

fn keys(setting: &str) -> Vec<String> {
    setting.split_once('=').and_then(|(path, _)| split_path(path)).unwrap_or_default()
}

/// Whether a setting says only how the model is solved.
pub fn is_method(setting: &str) -> bool {
    match &keys(setting)[..] {
        [first, key] => first == "solve" && !["accuracy", "max_unknowns"].contains(&key.as_str()),
        [first, .., last] => {
            first == "interface" && ["relaxation", "acceleration", "omega", "tolerance"].contains(&last.as_str())
        }
        _ => false,
    }
}

impl Model {
    /// The `changed` model for settings from the user, refusing any key that a running job cannot change.
    pub fn steered(&self, settings: &[String]) -> Result<Self> {
        // A malformed setting or an unknown name is let through, because the reader explains it best.
        let is_allowed = |setting: &&String| match &keys(setting)[..] {
            [] => true,
            [name] => !TOP.has(name),
            [first, ..] => first == "parameters" || is_method(setting),
        };
        if let Some(setting) = settings.iter().find(|setting| !is_allowed(setting)) {
            return Err(Fault::run(format!(
                "set {setting}: a running job cannot change this key; set a parameter, a key of [solve] other than \
                 `accuracy` and `max_unknowns`, or an interface's `relaxation`, `acceleration`, `omega` or `tolerance`"
            )));
        }
        let model = self.changed(settings)?;
        model.check_reactions().map(|()| model)
    }

    /// The model read again from the texts kept since the start, with these further overrides.
    pub fn changed(&self, settings: &[String]) -> Result<Self> {
        let overrides = [&self.overrides, settings].concat();
        let going_on = |model: Self| super::regularisation::regularised(model, false);
        let mut model = going_on(self.reread(&overrides)?);
        // The pieces know their interfaces by index, so a newly named interface must stay out of `interfaces`.
        let is_new = |name: &String| self.interfaces.iter().all(|known| known.name != *name);
        let tuned: Vec<_> = model.interfaces.iter().filter(|it| is_new(&it.name)).cloned().collect();
        if !tuned.is_empty() {
            let tunes = |setting: &String| matches!(&keys(setting)[..], [first, name, _] if first == "interface" && is_new(name));
            let others: Vec<_> = overrides.iter().filter(|setting| !tunes(setting)).cloned().collect();
            model = Self { tuned, overrides, ..going_on(self.reread(&others)?) };
        }
        let moved = self.fixtures().zip(model.fixtures()).find(|(before, after)| before.1 != after.1);
        if let Some(((what, _), _)) = moved {
            return Err(Fault::run(format!(
                "it changes {what}, which a running job cannot; use another parameter there"
            )));
        }
        Fault::any(self.interfaces.iter().zip(&model.interfaces).filter_map(|(before, after)| retied(before, after)))?;
        Ok(model)
    }

    /// The model from the same texts and these overrides, before it is regularised.
    pub(super) fn reread(&self, overrides: &[String]) -> Result<Self> {
        let mut reader = Reader::default();
        (reader.kept, reader.kept_series) = (self.files.clone(), self.series.clone());
        reader.earlier = self.earlier.clone();
        let model = assemble(&mut reader, &self.files[0].path, overrides);
        reader.finish(model).map(super::tolerance::settled)
    }

    /// Tries every watch's `set`, so that none fails only after hours.
    pub fn check_reactions(&self) -> Result<()> {
        let faults = |watch: &Watch| {
            let Reaction::Set(parameters) = &watch.then else { return Vec::new() };
            let causes = self.changed(&as_settings(parameters)).err().map_or_else(Vec::new, |fault| fault.messages);
            let place =
                |cause| Fault::input(&watch.place, format!("watch \"{}\" cannot apply its `set`: {cause}", watch.name));
            causes.into_iter().map(place).collect()
        };
        Fault::any(self.watches.iter().flat_map(faults))
    }

    /// All that is fixed before assembly, each as a name for messages and a description to compare.
    pub(super) fn fixtures(&self) -> impl Iterator<Item = (String, String)> {
        let subdomains = self.subdomains.iter().map(|it| {
            let substeps = (it.heat().map(|heat| heat.substeps), it.solver.as_ref().map(|it| it.substeps));
            let facts = (&it.geometry, &it.transform, &it.resolution, &it.split, substeps);
            (format!("the shape, the mesh or the `substeps` of subdomain \"{}\"", it.name), format!("{facts:?}"))
        });
        let boundaries = self.boundaries.iter().map(|it| {
            (
                format!("where boundary \"{}\" is", it.name),
                format!("{:?}", (&it.selector, it.is_mirror, it.fluid.as_ref().map(std::mem::discriminant))),
            )
        });
        let interfaces = (self.interfaces.iter())
            .map(|it| (format!("where interface \"{}\" is", it.name), format!("{:?}", (&it.condition, it.gap))));
        let probes = self.probes.iter().map(|it| (format!("where probe \"{}\" is", it.name), format!("{:?}", it.kind)));
        let channels = self.channels.iter().map(|it| {
            (format!("the shape of channel \"{}\"", it.name), format!("{:?}", (it.ends, it.diameter, it.area)))
        });
        let time = self.time.iter().map(|it| {
            (
                "`time.start`, `time.end`, `time.write_every` or `time.write_at`".to_owned(),
                format!("{:?}", (it.start, it.end, it.write_every, &it.write_at)),
            )
        });
        let solvers = self.subdomains.iter().filter_map(|it| {
            let diffusions: Vec<_> = it.equations.values().map(|equation| &equation.diffusion.value).collect();
            let solid = it.elasticity.as_ref().filter(|_| it.exchanges(Field::DISPLACEMENT));
            let facts =
                (&it.solver.as_ref()?.program, diffusions, solid.map(|it| [&it.young.value, &it.poisson.value]));
            let law = if solid.is_some() { "`elasticity` or `diffusion`" } else { "`diffusion`" };
            Some((format!("the program or the {law} of outside subdomain \"{}\"", it.name), format!("{facts:?}")))
        });
        // A parameter in an `if` may decide which fields an expression reads.
        let coupling = (self.reads_across_interfaces(), self.has_subcycling());
        let coupling = ("which fields the laws read".to_owned(), format!("{coupling:?}"));
        chain!(subdomains, solvers, boundaries, interfaces, probes, channels, time, [coupling])
    }
}

/// Refuses a change of an interface's ties: sides that share nodes cannot part, and untied sides cannot be tied.
pub(super) fn retied(before: &Interface, after: &Interface) -> Option<Fault> {
    let (what, fix) = after.laws.keys().find_map(|&field| match () {
        _ if before.is_continuous(field) && !after.is_continuous(field) => Some(("has no jump", "a tiny `resistance`")),
        _ if before.insulates(field) && !after.insulates(field) => Some(("insulates", "a tiny `transfer`")),
        _ => None,
    })?;
    let name = &before.name;
    Some(Fault::run(format!("interface \"{name}\" {what} at the start, and must stay so; start it with {fix}")))
}
