//! `field.NAME`: the names of the scalar fields beside `u`, and their tables in subdomains, boundaries and interfaces.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};

use super::files::Files;
use super::item::{Item, Table, Value};
use super::keys::Keys;
use super::layers::Layers;
use super::reader::Reader;
use super::vocabulary::FIELD;
use super::{FieldInfo, Geometry, Model, ScalarEquation, Subdomain, equation, fluid};
use crate::expr::{Field, Interval, is_name, is_reserved};

const MAX_FIELDS: usize = 1000;
/// Names that no field may have: the result's other arrays, and what a watch reads.
const TAKEN: [&str; 8] = ["flux", "displacement", "stress", "min_u", "max_u", "mean_u", "iteration", "residual"];

/// Puts the name of each field that a subdomain, a material or some defaults define into the reader's scope.
pub fn define(reader: &mut Reader, files: &Files) {
    let owners = files.all.iter().flat_map(|file| {
        let sections = ["subdomain", "material"].into_iter().filter_map(|key| file.top.get(key)?.as_table());
        sections.flat_map(Table::values).chain(file.top.get("defaults"))
    });
    let has_fluid = owners.clone().any(|owner| owner.as_table().is_some_and(|keys| keys.contains_key("fluid")));
    let mut named = BTreeMap::<&str, &Item>::new();
    let mut opted_out = Vec::new();
    for (name, item) in owners.filter_map(|owner| owner.as_table()?.get("field")?.as_table()).flatten() {
        match item.value {
            Value::Flag(false) => opted_out.push((name, item)),
            _ => _ = named.entry(name).or_insert(item),
        }
    }
    for (&name, &item) in &named {
        match objection(reader, name, item, &named) {
            Some(objection) => {
                reader.report(item, objection);
                reader.excused_names.insert(name.into());
            }
            None => {
                let field = Field((Field::FIRST_NAMED + reader.scope.fields.len()) as u16);
                reader.scope.fields.insert(name.into(), field);
            }
        }
    }
    for (name, item) in opted_out.into_iter().filter(|(name, _)| !named.contains_key(name.as_str())) {
        reader.no_such::<()>(item, "field", name, named.keys().copied());
    }
    if has_fluid {
        fluid::define(reader);
    }
}

fn objection(reader: &Reader, name: &str, item: &Item, all: &BTreeMap<&str, &Item>) -> Option<String> {
    let stem = |suffix: &&str| name.strip_suffix(suffix).filter(|&stem| stem == "u" || all.contains_key(stem));
    Some(match () {
        _ if item.as_table().is_none() && FIELD.has(name) => format!("a field needs a name; write field.NAME.{name}"),
        _ if name == "u" => "the keys of u stand in the subdomain itself; write them without `field.u.`".into(),
        _ if is_reserved(name) || TAKEN.contains(&name) => "this name is built in; choose another for the field".into(),
        _ if !is_name(name) => {
            "an expression could not use this name; use letters, digits and `_`, and start with a letter".into()
        }
        _ if reader.scope.parameters.contains_key(name) => format!("`{name}` is a parameter too; rename one of them"),
        _ if reader.scope.tables.contains_key(name) => format!("`{name}` is a table too; rename one of them"),
        _ if let Some(stem) = ["a", "b"].iter().find_map(stem) => {
            format!("`{name}` is also field {stem} on one side of an interface; rename one of the two fields")
        }
        _ if let Some(stem) = stem(&"_flux") => {
            format!("`{name}` is the result's name for the flux of {stem}; rename it")
        }
        _ if reader.scope.fields.len() >= MAX_FIELDS => format!("a model may have {MAX_FIELDS} fields at most"),
        _ => return None,
    })
}

/// The key that gives a subdomain the field.
pub fn key(reader: &Reader, field: Field) -> String {
    match field {
        Field::U => "diffusion".into(),
        Field::DISPLACEMENT => "elasticity".into(),
        _ if is_of_flow(reader, field) => "fluid".into(),
        _ => format!("field.{}", reader.scope.field_name(field)),
    }
}

pub fn is_of_flow(reader: &Reader, field: Field) -> bool {
    reader.flow.is_some_and(|flow| field >= flow.main())
}

/// Runs `read` with this field as the subject of the expressions that it reads.
pub fn within<T>(reader: &mut Reader, field: Field, read: impl FnOnce(&mut Reader) -> T) -> T {
    let outer = std::mem::replace(&mut reader.scope.subject, field);
    let result = read(reader);
    reader.scope.subject = outer;
    result
}

/// The named fields that a subdomain has, each with its equation unless that is faulty.
pub fn read_equations(reader: &mut Reader, layers: &Layers, is_fluid: bool) -> Vec<(Field, Option<ScalarEquation>)> {
    let Some(all) = layers.nested(reader, "field") else { return Vec::new() };
    let read = |name: String| {
        // A name that was refused leaves the subdomain faulty.
        let Some(field) = reader.scope.fields.get(&name).copied() else {
            return reader.excused_names.contains(&name).then_some((Field::U, None));
        };
        let own = all.nested(reader, &name)?;
        Some((field, within(reader, field, |reader| equation::read_named(reader, &own, is_fluid))))
    };
    all.keys().into_iter().filter_map(read).collect()
}

/// What `read` makes of each table under the `field` key of a boundary or an interface.
pub fn read_each<T>(
    reader: &mut Reader,
    owner: &Table,
    keys: &Keys,
    read: impl Fn(&mut Reader, Field, &Item, &Table) -> Option<T>,
) -> Vec<(Field, Option<T>)> {
    let Some(item) = owner.get("field") else { return Vec::new() };
    let Some(entries) = item.as_table() else {
        return vec![(Field::U, reader.expected(item, "a table for each field, as in field.V = { ... }"))];
    };
    let read_one = |(name, item): (&String, &Item)| {
        let Some(field) = reader.scope.fields.get(name).copied().filter(|&it| !is_of_flow(reader, it)) else {
            let known = reader.scope.fields.iter().filter(|it| !is_of_flow(reader, *it.1)).map(|it| it.0.clone());
            let known = known.collect_vec();
            let refused = match () {
                _ if reader.excused_names.contains(name) => None,
                _ if name == "u" => reader.reject(item, "write the keys of u without `field.u.`"),
                _ if keys.has(name) => reader.reject(item, format!("does not name its field; write field.NAME.{name}")),
                _ => reader.no_such(item, "field", name, known.iter().map(String::as_str)),
            };
            return (Field::U, refused);
        };
        let table = match keys.check(reader, item) {
            Some(_) if item.as_table().is_some_and(Table::is_empty) => {
                reader.reject(item, format!("sets nothing; give one of {}", keys.known().join(", ")))
            }
            table => table,
        };
        (field, table.and_then(|table| within(reader, field, |reader| read(reader, field, item, &table))))
    };
    entries.iter().map(read_one).collect()
}

/// Refuses each expression of a subdomain that reads a field which the subdomain lacks.
pub fn check_present(reader: &mut Reader, subdomain: &Subdomain) {
    let of_equations = subdomain.equations.values().flat_map(ScalarEquation::expressions);
    for (expr, place) in chain!(of_equations, subdomain.elasticity.iter().flat_map(|it| it.expressions())) {
        let mut read = expr.inputs().iter().filter_map(|input| input.field());
        if let Some(field) = read.find(|&field| !subdomain.has(field)) {
            let message =
                lacking(subdomain, (field, is_of_flow(reader, field)), |field| reader.scope.field_name(field));
            reader.report_at(place.clone(), message);
        }
    }
}

/// Says that an expression reads a field on a part that lacks it.
fn lacking<'n>(subdomain: &Subdomain, (field, is_flow): (Field, bool), name_of: impl Fn(Field) -> &'n str) -> String {
    let (name, own) = (name_of(field), subdomain.equations.keys().map(|&own| name_of(own)));
    let key = match field {
        Field::U => "diffusion".to_owned(),
        _ if is_flow => "fluid".to_owned(),
        _ => format!("field.{name}"),
    };
    let hint =
        crate::expr::nearest(name, own).map(|meant| format!("did you mean `{meant}`? Else ")).unwrap_or_default();
    format!(
        "the expression reads field `{name}`, which subdomain \"{}\" lacks; {hint}give that part `{key}`, or keep the \
         expression away from it",
        subdomain.name
    )
}

/// The name and the typical value of each field, by index.
pub fn describe(reader: &Reader, model: &Model) -> Vec<FieldInfo> {
    let centre = |subdomain: &Subdomain| match &subdomain.geometry.value {
        Geometry::Figure(figure) if figure.check().is_ok() => Some(figure.bounds(&subdomain.transform).centre()),
        _ => None,
    };
    let somewhere = model.subdomains.first().and_then(centre).unwrap_or_default();
    let names = ["u", "displacement"].into_iter().chain(reader.scope.fields.keys().map(String::as_str));
    let info = |(index, name): (u16, &str)| FieldInfo {
        smoothing: 0.0,
        given: Interval::EMPTY,
        bounds: Interval::WHOLE,
        name: name.into(),
        typical: model.typical_value(Field(index), somewhere),
    };
    (0..).zip(names).map(info).collect()
}

impl Model {
    /// Says that an expression reads a field on a part that lacks it.
    pub fn lacking(&self, subdomain: &Subdomain, field: Field) -> String {
        lacking(subdomain, (field, self.is_flow(field)), |field| self.name_of(field))
    }
}
