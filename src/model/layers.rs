//! Where a subdomain's keys come from: its own table, its material, and the defaults of the files that reach it.

use indexmap::IndexMap;
use itertools::Itertools;

use super::definitions::{Definition, Definitions};
use super::files::Files;
use super::item::{Item, Table, Value};
use super::keys::{Keys, one_of};
use super::overrides::amend;
use super::reader::Reader;
use super::vocabulary::{ALTERNATIVES, ELASTICITY, FIELD, FLUID, LATENT, MATERIAL, SOLVER, SOURCES, SUBDOMAIN};

/// All that subdomains may inherit.
pub struct Heritage<'a> {
    files: &'a Files,
    includers: Vec<Vec<usize>>,
    materials: IndexMap<String, Table>,
    /// The `[defaults]` of each file.
    defaults: Vec<Option<Table>>,
}

/// A table of subdomain keys, checked for unknown ones and for contradictions.
pub fn checked(reader: &mut Reader, keys: &Keys, item: &Item) -> Option<Table> {
    let mut table = keys.check(reader, item)?;
    for (key, keys) in [("elasticity", ELASTICITY), ("fluid", FLUID)] {
        if let Some(nested) = table.get_mut(key).and_then(Item::as_table_mut) {
            *nested = keys.check_entries(reader, nested);
        }
    }
    check_latent(reader, &mut table);
    let fields = table.get_mut("field").and_then(Item::as_table_mut).into_iter().flat_map(Table::values_mut);
    for field in fields.filter_map(Item::as_table_mut) {
        *field = FIELD.check_entries(reader, field);
        check_latent(reader, field);
        one_of(reader, field, SOURCES);
    }
    if let Some(solver) = table.get_mut("solver").and_then(Item::as_table_mut) {
        *solver = SOLVER.check_entries(reader, solver);
        one_of(reader, solver, &["command", "name"]);
    }
    for alternatives in ALTERNATIVES {
        one_of(reader, &table, alternatives);
    }
    Some(table)
}

impl<'a> Heritage<'a> {
    pub fn read(reader: &mut Reader, files: &'a Files) -> Self {
        let mut materials = Definitions::gather(reader, files, "material");
        materials.keep_tables(reader, "material");
        let materials = materials.by_name.into_iter();
        let materials =
            materials.filter_map(|(name, it)| Some((name, checked(reader, &MATERIAL, &it.item)?))).collect();
        let defaults = files.all.iter().map(|file| checked(reader, &SUBDOMAIN, file.top.get("defaults")?)).collect();
        Self { files, includers: files.includers(), materials, defaults }
    }

    pub fn layers(&'a self, reader: &mut Reader, subdomain: &'a Definition, own: &'a Table) -> Layers<'a> {
        let includers = subdomain.files.iter().flat_map(|&file| &self.includers[file]).sorted_unstable().dedup();
        let defaults =
            includers.filter_map(|&file| Some(Layer { table: self.defaults[file].as_ref()?, file: Some(file) }));
        let stack = [Layer { table: own, file: None }].into_iter().chain(defaults).collect();
        let mut layers = Layers { owner: &subdomain.item, own: Some(own), files: self.files, stack, complete: true };
        if let Some(item) = layers.get(reader, "material") {
            match self.material(reader, &item) {
                Some(table) => layers.stack.insert(1, Layer { table, file: None }),
                None => layers.complete = false,
            }
        }
        layers
    }

    fn material(&self, reader: &mut Reader, item: &Item) -> Option<&Table> {
        let name = reader.name(item)?;
        let known = self.materials.keys().map(String::as_str);
        self.materials.get(&name).or_else(|| reader.no_such(item, "material", &name, known))
    }
}

struct Layer<'a> {
    table: &'a Table,
    /// The file whose defaults these are.
    file: Option<usize>,
}

pub struct Layers<'a> {
    pub owner: &'a Item,
    /// The subdomain's own table.
    own: Option<&'a Table>,
    files: &'a Files,
    /// The layers, strongest first.
    stack: Vec<Layer<'a>>,
    /// False if a layer is faulty, such as an unknown material, and so may have been meant to supply any key.
    pub complete: bool,
}

impl Layers<'_> {
    pub fn get(&self, reader: &mut Reader, key: &'static str) -> Option<Item> {
        self.one_of(reader, &[key]).map(|(_, item)| item)
    }

    /// Each key that any layer has, in byte order.
    pub fn keys(&self) -> Vec<String> {
        self.stack.iter().flat_map(|layer| layer.table.keys()).sorted().dedup().cloned().collect()
    }

    pub fn has_own(&self, key: &str) -> bool {
        self.own.is_some_and(|own| own.contains_key(key))
    }

    /// A key of the subdomain itself or of its material, but not of the defaults.
    pub fn stated(&self, reader: &mut Reader, key: &'static str) -> Option<Item> {
        let is_stated = self.stack.iter().any(|layer| layer.file.is_none() && layer.table.contains_key(key));
        is_stated.then(|| self.get(reader, key))?
    }

    /// Of alternative keys, the one in the strongest layer that has any.
    pub fn one_of(&self, reader: &mut Reader, keys: &[&'static str]) -> Option<(&'static str, Item)> {
        let find = |table: &Table| keys.iter().find_map(|&key| Some((key, table.get(key)?.clone())));
        let found: Vec<_> = self.stack.iter().filter_map(|layer| Some((layer.file, find(layer.table)?))).collect();
        let (file, (key, item)) = found.first()?;
        // Of two files that include the subdomain but not each other, neither is the nearer.
        for (position, (rival_file, (rival_key, rival))) in found.iter().enumerate().skip(1) {
            let (Some(_), Some(rival_file)) = (file, rival_file) else { break };
            let reach = &self.files.all[*rival_file].reach;
            let overruled = found[..position].iter().any(|nearer| nearer.0.is_some_and(|file| reach.contains(&file)));
            if !overruled && (key != rival_key || !item.agrees_as(key, rival)) {
                let (owner, other) = (&self.owner.path, item.place());
                reader.report(
                    rival,
                    format!("differs from the default at {other}, and both reach {owner}; set it there"),
                );
            }
        }
        // `--set subdomain.a.place.rotate=90` keeps the rest of an inherited `place`.
        let same_key = found.iter().map(|(_, entry)| entry).take_while(|entry| entry.0 == *key).map(|entry| &entry.1);
        let amendments: Vec<&Item> = same_key.take_while_inclusive(|item| item.partial).collect();
        let (&base, changes) = amendments.split_last()?;
        let mut merged = base.clone();
        changes.iter().rev().for_each(|change| amend(reader, &mut merged, change));
        Some((key, merged))
    }

    /// The layers of the tables under a key, down to the first that is `false`. `None` if that leaves none.
    pub fn nested(&self, reader: &mut Reader, key: &str) -> Option<Layers<'_>> {
        let found = self.stack.iter().filter_map(|layer| Some((layer.file, layer.table.get(key)?)));
        let mut found = found.take_while(|(_, item)| !matches!(item.value, Value::Flag(false))).peekable();
        found.peek()?;
        let mut nested = Layers { own: self.own.and_then(|own| own.get(key)?.as_table()), stack: Vec::new(), ..*self };
        for (file, item) in found {
            match item.as_table().or_else(|| reader.expected(item, "a table in braces, or false")) {
                Some(table) => nested.stack.push(Layer { table, file }),
                None => nested.complete = false,
            }
        }
        Some(nested)
    }

    /// Layers of the same subdomain that have no keys.
    pub fn emptied(&self) -> Layers<'_> {
        Layers { own: None, stack: Vec::new(), ..*self }
    }

    /// Refuses a key that cannot apply to this subdomain. Only its own key is an error; an inherited one is passed
    /// over.
    pub fn forbid(&self, reader: &mut Reader, key: &str, reason: &str) {
        if let Some(item) = self.own.and_then(|own| own.get(key)) {
            reader.report(item, reason);
        }
    }

    pub fn require(&self, reader: &mut Reader, key: &'static str, reason: &str) -> Option<Item> {
        let fix = "give it here, in its material or under [defaults]";
        let subject = reader.scope.subject;
        let path =
            if subject.is_named() { format!("{}.{key}", super::fields::key(reader, subject)) } else { key.into() };
        self.get(reader, key).or_else(|| self.missing(reader, &format!("has no `{path}`, {reason}; {fix}")))
    }

    pub fn missing<T>(&self, reader: &mut Reader, message: &str) -> Option<T> {
        if self.complete { reader.reject(self.owner, message) } else { None }
    }
}

fn check_latent(reader: &mut Reader, owner: &mut Table) {
    if let Some(latent) = owner.get_mut("latent").and_then(Item::as_table_mut) {
        *latent = LATENT.check_entries(reader, latent);
    }
}
