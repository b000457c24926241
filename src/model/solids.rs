//! `cad` and `solid`: which solids of a CAD file a subdomain has, and that none is left out by accident.

use std::sync::Arc;

use itertools::Itertools;

use super::files::Files;
use super::item::{Item, Value};
use super::layers::Layers;
use super::reader::Reader;
use super::{Geometry, Pattern, Subdomain};
use crate::cad::Assembly;
use crate::expr::nearest;

/// The CAD file that an item names. Each is read once.
pub fn assembly(reader: &mut Reader, item: &Item) -> Option<Arc<Assembly>> {
    let path = reader.path(item)?;
    let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
    if let Some(known) = reader.assemblies.get(&identity) {
        return known.clone();
    }
    let read = Assembly::read(&path).map_or_else(|cause| reader.reject(item, cause), |it| Some(Arc::new(it)));
    reader.assemblies.entry(identity).or_insert(read).clone()
}

/// The solids that a name, a pattern or a number stands for. A name wins over a number, unless that is written bare.
pub fn matching(assembly: &Assembly, item: &Item) -> Vec<usize> {
    let (named, number) = match &item.value {
        Value::Text(text) => (assembly.called(|name| Pattern::new(text).matches(name)), text.parse().ok()),
        Value::Number(number) => (Vec::new(), Some(*number as usize).filter(|_| number.fract() == 0.0)),
        _ => (Vec::new(), None),
    };
    let numbered = number.and_then(|number: usize| number.checked_sub(1)).filter(|&it| it < assembly.solids.len());
    if named.is_empty() { Vec::from_iter(numbered) } else { named }
}

/// What a file has to offer, for a message about a name that it lacks.
pub fn choices(assembly: &Assembly, name: &str) -> String {
    let all = assembly.list(&(0..assembly.solids.len()).collect_vec());
    let meant = nearest(name, assembly.solids.iter().map(|solid| solid.name.as_str()));
    format!("{}its solids are {all}", meant.map(|meant| format!("did you mean `{meant}`? Else ")).unwrap_or_default())
}

/// Reads the shape of the subdomain with this name, whose `cad` is `item`.
pub fn read(reader: &mut Reader, name: &str, layers: &Layers, item: &Item) -> Option<Geometry> {
    let assembly = assembly(reader, item)?;
    let (path, by_default) = (assembly.path.display(), assembly.called(|own| own == name));
    let solids = match layers.get(reader, "solid") {
        Some(item) => {
            reader.names(&item)?;
            let find = |reader: &mut Reader, item: &Item| match matching(&assembly, item) {
                none if none.is_empty() => {
                    let fix = choices(&assembly, item.as_text().unwrap_or_default());
                    reader.reject(item, format!("{path} has no solid {}; {fix}", item.describe()))
                }
                found => Some(found),
            };
            reader.each(item.one_or_many(), find)?.concat().into_iter().sorted().dedup().collect()
        }
        None if !by_default.is_empty() => by_default,
        None if assembly.solids.len() == 1 => vec![0],
        None => {
            let fix = choices(&assembly, name);
            return layers
                .missing(reader, &format!("no solid of {path} has this name, so pick one with `solid`; {fix}"));
        }
    };
    Some(Geometry::Cad { assembly, solids })
}

pub fn ignored(files: &Files) -> impl Iterator<Item = &Item> {
    files.all.iter().filter_map(|file| file.top.get("ignore_solids")).flat_map(Item::one_or_many)
}

/// Refuses solids that no subdomain uses and the model does not ignore. Returns warnings.
pub fn check_used(reader: &mut Reader, files: &Files, subdomains: &[Subdomain]) -> Vec<String> {
    let assemblies = reader.assemblies.values().flatten().cloned().collect_vec();
    for assembly in &assemblies {
        let (mut is_left, mut place) = (vec![true; assembly.solids.len()], None);
        ignored(files).flat_map(|item| matching(assembly, item)).for_each(|solid| is_left[solid] = false);
        for Subdomain { geometry, .. } in subdomains {
            if let Geometry::Cad { assembly: own, solids } = &geometry.value
                && Arc::ptr_eq(own, assembly)
            {
                solids.iter().for_each(|&solid| is_left[solid] = false);
                place.get_or_insert(&geometry.place);
            }
        }
        let left = is_left.into_iter().positions(|is_left| is_left).collect_vec();
        if let Some(place) = place.filter(|_| !left.is_empty()) {
            let (path, left) = (assembly.path.display(), assembly.list(&left));
            let fix = "give each a subdomain, or list it in `ignore_solids`";
            reader.report_at(place.clone(), format!("no subdomain uses these solids of {path}: {left}; {fix}"));
        }
    }
    let is_stray = |item: &&Item| assemblies.iter().all(|assembly| matching(assembly, item).is_empty());
    let warning = |item: &Item| {
        format!("{}: no CAD file has the solid {} that `ignore_solids` names", item.place(), item.describe())
    };
    ignored(files).filter(is_stray).map(warning).collect()
}
