//! Definitions that stand for several subdomains: a name with a wildcard, and `repeat`.
//!
//! A definition that has the name of such a member, and no shape of its own, changes the keys of that one member.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use itertools::Itertools;

use super::definitions::{Definition, Definitions, check_name};
use super::files::Files;
use super::item::{Item, Table, Value};
use super::layers::{Heritage, Layers, checked};
use super::overrides::amend;
use super::reader::Reader;
use super::vocabulary::{SHAPES, SUBDOMAIN};
use super::{Pattern, repeat, solids};
use crate::mesh::gmsh::File;

/// The definitions, with the members of each family in its place.
pub fn expanded(reader: &mut Reader, definitions: Definitions, heritage: &Heritage, files: &Files) -> Definitions {
    let (patterns, by_name) = definitions.by_name.into_iter().partition(|(name, _)| name.contains('*'));
    let mut all = Expansion { reader, heritage, definitions: Definitions { by_name }, taken: HashSet::new() };
    if !patterns.is_empty() {
        all.note_taken();
    }
    // Of two patterns that match a solid or a group, the more specific takes it.
    for (name, pattern) in patterns.iter().sorted_by_key(|(name, _)| Reverse(name.replace('*', "").len())) {
        all.add_matches(name, pattern, files);
    }
    for name in all.definitions.by_name.keys().cloned().collect_vec() {
        all.add_copies(&name);
    }
    all.definitions
}

struct Expansion<'a> {
    reader: &'a mut Reader,
    heritage: &'a Heritage<'a>,
    definitions: Definitions,
    /// The solids and the groups that some subdomain has, each with its file.
    taken: HashSet<(PathBuf, String)>,
}

/// The solids of a CAD file, or the named groups of cells of a mesh file.
struct Members {
    path: PathBuf,
    /// The key that picks one.
    key: &'static str,
    /// Each one's name, and the value of the key that picks it.
    all: Vec<(String, Value)>,
}

/// The members of a subdomain's file that an item stands for.
fn members(reader: &mut Reader, layers: &Layers, item: &Item) -> Option<Members> {
    match layers.one_of(reader, SHAPES) {
        Some(("cad", file)) => {
            let assembly = solids::assembly(reader, &file)?;
            let member = |solid: usize| (assembly.solids[solid].name.clone(), Value::Number(solid as f64 + 1.0));
            let all = solids::matching(&assembly, item).into_iter().map(member).collect();
            Some(Members { path: assembly.path.clone(), key: "solid", all })
        }
        Some(("mesh", file)) => {
            let (path, pattern) = (reader.path(&file)?, Pattern::new(item.as_text().unwrap_or_default()));
            let names = File::cell_group_names(&path).map_or_else(|cause| reader.reject(&file, cause), Some)?;
            let matches = names.into_iter().unique().filter(|name| pattern.matches(name));
            Some(Members {
                path,
                key: "group",
                all: matches.map(|name| (name.clone(), Value::Text(name.into()))).collect(),
            })
        }
        _ => Some(Members { path: PathBuf::new(), key: "", all: Vec::new() }),
    }
}

fn text(name: &str, like: &Item) -> Item {
    Item { value: Value::Text(name.into()), ..like.clone() }
}

impl Expansion<'_> {
    fn with_layers<T>(&mut self, definition: &Definition, read: impl FnOnce(&mut Reader, &Layers) -> T) -> T {
        let own = checked(self.reader, &SUBDOMAIN, &definition.item).unwrap_or_default();
        let layers = self.heritage.layers(self.reader, definition, &own);
        read(self.reader, &layers)
    }

    /// Notes what the subdomains that are defined one by one have picked.
    fn note_taken(&mut self) {
        for (name, definition) in self.definitions.by_name.clone() {
            let picked = self.with_layers(&definition, |reader, layers| {
                let picker =
                    layers.one_of(reader, &["solid", "group"]).map_or_else(|| text(&name, layers.owner), |it| it.1);
                picker.one_or_many().iter().filter_map(|item| members(reader, layers, item)).collect_vec()
            });
            for Members { path, all, .. } in picked {
                self.taken.extend(all.into_iter().map(|member| (path.clone(), member.0)));
            }
        }
    }

    fn add_matches(&mut self, name: &str, pattern: &Definition, files: &Files) -> Option<()> {
        let owner = &pattern.item;
        let ignored = files.all.iter().flat_map(|file| ["ignore_solids", "ignore_groups"].map(|key| file.top.get(key)));
        let (Members { path, key, all }, ignored) = self.with_layers(pattern, |reader, layers| {
            ["solid", "group"]
                .iter()
                .for_each(|key| layers.forbid(reader, key, "the wildcard in the name picks; remove this"));
            let ignored =
                ignored.flatten().flat_map(Item::one_or_many).filter_map(|item| members(reader, layers, item));
            let ignored: HashSet<String> = ignored.flat_map(|it| it.all).map(|member| member.0).collect();
            Some((members(reader, layers, &text(name, owner))?, ignored))
        })?;
        if key.is_empty() {
            let fix = "give `cad` or `mesh`, or make copies of a shape with `repeat`";
            return self
                .reader
                .reject(owner, format!("a name with `*` stands for the solids or groups of a file; {fix}"));
        }
        let mut count = 0;
        for (member, value) in all.into_iter().filter(|member| !ignored.contains(&member.0)) {
            if self.taken.insert((path.clone(), member.clone())) || self.is_amendment(&member) {
                let mut definition = pattern.clone();
                definition.item.as_table_mut()?.insert(key.into(), Item { value, ..owner.clone() });
                self.add(member, definition);
                count += 1;
            }
        }
        let fix = "`sciagents new --from` lists the solids of a CAD file";
        let cause = format!("no {key} of {} that is left has a name like this; {fix}", path.display());
        if count == 0 { self.reader.reject(owner, cause) } else { Some(()) }
    }

    fn add_copies(&mut self, name: &str) -> Option<()> {
        let original = self.definitions.by_name.get(name).filter(|it| it.copy.is_none())?.clone();
        let offsets = self.with_layers(&original, |reader, layers| {
            let item = layers.get(reader, "repeat")?;
            repeat::offsets(reader, &item)
        })?;
        self.definitions.by_name.swap_remove(name);
        for (number, offset) in (1..).zip(offsets) {
            self.add(format!("{name}_{number}"), Definition { copy: Some((name.into(), offset)), ..original.clone() });
        }
        Some(())
    }

    fn is_amendment(&self, name: &str) -> bool {
        let has_shape =
            |own: &Table| SHAPES.iter().chain(&["solid", "group", "repeat"]).any(|&key| own.contains_key(key));
        self.definitions.by_name.get(name).and_then(|it| it.item.as_table()).is_some_and(|own| !has_shape(own))
    }

    fn add(&mut self, name: String, mut member: Definition) {
        check_name(self.reader, &member.item, &name);
        match self.definitions.by_name.get(&name) {
            Some(own) if self.is_amendment(&name) => amend(self.reader, &mut member.item, &as_change(&own.item)),
            Some(other) => {
                let cause =
                    format!("makes a subdomain \"{name}\", and so does {}; rename one of the two", other.item.place());
                self.reader.report(&member.item, cause);
            }
            None => {}
        }
        self.definitions.by_name.insert(name, member);
    }
}

/// A subdomain's table as a change of another. As in all inheritance, only `elasticity` and the fields merge key by key.
fn as_change(own: &Item) -> Item {
    fn partial(item: &mut Item) -> Option<&mut Table> {
        item.partial = true;
        item.as_table_mut()
    }
    let mut change = own.clone();
    for (key, item) in partial(&mut change).into_iter().flatten() {
        match key.as_str() {
            "elasticity" => _ = partial(item),
            "field" => partial(item).into_iter().flat_map(Table::values_mut).for_each(|field| _ = partial(field)),
            _ => {}
        }
    }
    change
}
