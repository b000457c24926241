//! `[probe.NAME]`: what to measure, and where.

use indexmap::IndexMap;
use itertools::Itertools;

use super::definitions::{Definition, Definitions};
use super::item::{Item, Table, Value};
use super::keys::one_of;
use super::reader::Reader;
use super::roster::Roster;
use super::values::Context;
use super::vocabulary::{PROBE, PROBE_KINDS, REDUCTIONS};
use super::{Extent, Interface, InterfaceId, Joint, Model, Probe, ProbeKind, Reduction, fields};
use crate::expr::{Expr, Field, Scope, Variable, names_in};

const DEFAULT_POINTS: usize = 101;
const MAX_POINTS: usize = 1_000_000;

/// Keys that make sense only beside another.
const COMPANIONS: [(&str, &str); 4] =
    [("points", "line"), ("each", "reduce"), ("boundary", "reduce"), ("interface", "reduce")];

/// All that a probe may name.
pub struct Targets<'a> {
    pub roster: &'a Roster<'a>,
    pub boundaries: &'a Definitions,
    /// The declared interfaces by name; `None` for one that is faulty.
    pub interfaces: &'a IndexMap<String, Option<Interface>>,
}

/// Expressions know a probe by the index of its definition, so all but the first that `each` makes come last.
pub fn read_all(reader: &mut Reader, definitions: &Definitions, targets: &Targets) -> Vec<Probe> {
    let (mut probes, mut further) = (Vec::new(), Vec::new());
    for (name, Definition { item, .. }) in &definitions.by_name {
        let mut made = read(reader, name, item, targets).into_iter().flatten();
        probes.extend(made.next());
        further.extend(made);
    }
    probes.append(&mut further);
    for probe in probes.iter().duplicates_by(|probe| &probe.name) {
        let message = format!("two probes are named \"{}\", one of them by `each`; rename one", probe.name);
        reader.report_at(probe.place.clone(), message);
    }
    probes
}

fn read(reader: &mut Reader, name: &str, owner: &Item, targets: &Targets) -> Option<Vec<Probe>> {
    let table = PROBE.check(reader, owner)?;
    let default_of = Item { value: Value::Text("u".into()), ..owner.clone() };
    let of_item = table.get("of").unwrap_or(&default_of);
    let of = measured(reader, of_item);
    let fields = of.as_ref().map(|(of, subject)| fields_of(of, *subject)).unwrap_or_default();
    let chosen = one_of(reader, &table, &["subdomain", "each"]);
    let subdomains = narrowed(reader, chosen.map(|it| it.1), of_item, &fields, targets.roster);
    let mut within =
        |subdomains| read_within(reader, (name, owner, &table), (of.clone(), of_item), subdomains, targets);
    if chosen.is_none_or(|it| it.0 != "each") {
        return Some(vec![within(subdomains)?]);
    }
    let member = |part: usize| {
        let (probe, name_of_part) = (within(Some(vec![part]))?, targets.roster.name(part));
        Some(Probe { name: format!("{name}.{name_of_part}"), stem_length: Some(name.len()), ..probe })
    };
    subdomains?.into_iter().map(member).collect()
}

fn read_within(
    reader: &mut Reader,
    (name, owner, table): (&str, &Item, &Table),
    (of, of_item): (Option<(Expr, Field)>, &Item),
    subdomains: Option<Vec<usize>>,
    targets: &Targets,
) -> Option<Probe> {
    let mut unit = table.get("unit").and_then(|item| reader.caption(item)).filter(|unit| !unit.is_empty());
    let (over_time, time_when) = match one_of(reader, table, &["over_time", "time_when"]) {
        Some((key, item)) if reader.setting.frozen_at.is_some() => {
            reader.used_names.extend(names_in(item.as_text().unwrap_or_default()).map(String::from));
            if key == "time_when" || reader.choice(item, REDUCTIONS) == Some(Reduction::Integral) {
                let cause = format!("probe \"{name}\" gives the steady value, since --steady leaves its `{key}` out");
                reader.warnings.insert(format!("{}: {cause}", item.place()));
                unit = None;
            }
            (None, None)
        }
        Some((_, item)) if !reader.setting.is_transient => {
            (reader.reject(item, "has no effect in a steady model; add [time], or remove this"), None)
        }
        Some(("over_time", item)) => (reader.choice(item, REDUCTIONS), None),
        Some((_, item)) if table.contains_key("line") => {
            (None, reader.reject(item, "needs one value, but a `line` has many; use `at` or `reduce`"))
        }
        found => (None, found.and_then(|(_, item)| criterion(reader, item))),
    };
    let Some((key, item)) = one_of(reader, table, PROBE_KINDS) else {
        return reader.reject(owner, "does not say where to measure; give `at`, `line` or `reduce`");
    };
    for (key, needed) in COMPANIONS {
        if let Some(item) = table.get(key).filter(|_| !table.contains_key(needed)) {
            reader.report(item, format!("applies only to a probe with `{needed}`; remove it"));
        }
    }
    let kind = match key {
        "at" => ProbeKind::At(reader.point(item)?),
        "line" => line(reader, item, table)?,
        _ => {
            let how = reader.choice(item, REDUCTIONS);
            let over = match one_of(reader, table, &["boundary", "interface"]) {
                Some(("boundary", item)) => boundary(reader, item, targets.boundaries)?,
                Some((_, item)) => interface(reader, item, targets, subdomains.as_deref())?,
                None => Extent::Cells,
            };
            ProbeKind::Reduce { how: how?, over }
        }
    };
    let (of, subject) = of?;
    let mut probe = Probe {
        name: name.into(),
        place: owner.place(),
        of,
        subject,
        subdomains,
        contacts_of: None,
        kind,
        over_time,
        time_when,
        unit,
        stem_length: None,
    };
    if probe.of.reads_contact_pressure() {
        check_contact(reader, of_item, &probe, targets)?;
        let elastic = narrowed(reader, None, of_item, &probe.fields(), targets.roster);
        probe.contacts_of = std::mem::replace(&mut probe.subdomains, elastic);
    }
    Some(probe)
}

/// Refuses a probe of `contact_pressure` that is not on a contact, or that reads a field of one side too.
fn check_contact(reader: &mut Reader, item: &Item, Probe { of, kind, .. }: &Probe, targets: &Targets) -> Option<()> {
    let is_contact = |it: &Option<Interface>| it.as_ref().is_none_or(|it| it.mechanical == Joint::Contact);
    let is_on_contact = match *kind {
        ProbeKind::Reduce { over: Extent::Interface(InterfaceId::Declared(index)), .. } => {
            is_contact(&targets.interfaces[index])
        }
        ProbeKind::Reduce { .. } => false,
        _ => targets.interfaces.values().any(is_contact),
    };
    let mut others = Variable::ALL.into_iter().filter(|it| !Variable::POSITION.contains(it) && *it != Variable::T);
    match () {
        _ if !is_on_contact => reader.reject(
            item,
            "`contact_pressure` exists only on an interface with `mechanical = \"contact\"`; name one in `interface`, or a point of one in `at`",
        ),
        _ if of.inputs().len() > 1 || others.any(|variable| of.uses(variable)) => {
            reader.reject(item, "`contact_pressure` belongs to neither side, so it combines only with x, y, z and t; use two probes")
        }
        _ => Some(()),
    }
}

/// Reads a probe's `of`, with its subject field. A probe of named fields alone takes the first as its subject, and is
/// then read as quickly as one of `u`.
fn measured(reader: &mut Reader, item: &Item) -> Option<(Expr, Field)> {
    let of = reader.expr(item, Context::PROBE)?;
    match fields_of(&of, Field::U).first() {
        Some(&field) if field.is_named() => {
            Some((fields::within(reader, field, |it| it.expr(item, Context::PROBE))?, field))
        }
        _ => Some((of, Field::U)),
    }
}

/// The fields that an expression reads, in rising order.
fn fields_of(expr: &Expr, subject: Field) -> Vec<Field> {
    let own = (expr.uses(Variable::U) || expr.uses_any(&Variable::FLUX)).then_some(subject);
    let others = expr.inputs().iter().filter_map(|input| input.field());
    others.chain(own).chain(expr.reads_solid().then_some(Field::DISPLACEMENT)).sorted().dedup().collect()
}

impl Model {
    /// Where a probe can measure, for messages.
    pub fn describe_scope(&self, probe: &Probe) -> String {
        let Some(reached) = &probe.subdomains else { return "the model".into() };
        let fields = probe.fields();
        let able = self.subdomains.iter().filter(|subdomain| fields.iter().all(|&field| subdomain.has(field)));
        match able.count() == reached.len() {
            true => format!("the subdomains that have {}", fields.iter().map(|&it| self.name_of(it)).join(" and ")),
            false => "its `subdomain`".into(),
        }
    }
}

impl Probe {
    /// The name of the probe as the model defines it, and the subdomain if that has `each`.
    pub fn stem_and_part(&self) -> (&str, Option<&str>) {
        self.stem_length.map_or((&self.name, None), |length| (&self.name[..length], Some(&self.name[length + 1..])))
    }

    /// Whether the probe's value may come from between the rows.
    pub fn reads_inner_steps(&self) -> bool {
        self.over_time.is_some() || self.time_when.is_some()
    }

    /// The fields that the probe reads, in rising order.
    pub fn fields(&self) -> Vec<Field> {
        fields_of(&self.of, self.subject)
    }
}

/// The subdomains that are named and have the fields; `None` for all.
fn narrowed(
    reader: &mut Reader,
    named: Option<&Item>,
    of: &Item,
    fields: &[Field],
    roster: &Roster,
) -> Option<Vec<usize>> {
    let qualifies = |subdomain| fields.iter().all(|&field| roster.has(subdomain, field) != Some(false));
    let keys = fields.iter().map(|&field| format!("`{}`", fields::key(reader, field))).join(" and ");
    let advice = format!("{keys}, which measuring {} needs; add that, or set `of` to something else", of.describe());
    if let Some(item) = named {
        return roster.select(reader, item, qualifies, &format!("does not have {advice}"));
    }
    match (0..roster.count()).filter(|&subdomain| qualifies(subdomain)).collect_vec() {
        all if all.len() == roster.count() => None,
        none if none.is_empty() => reader.reject(of, format!("no subdomain has {advice}")),
        some => Some(some),
    }
}

/// Reads `time_when`. There, `p` is the probe's value, whatever else has that name.
fn criterion(reader: &mut Reader, item: &Item) -> Option<Expr> {
    let subject = Field(Field::FIRST_NAMED as u16);
    let mut scope = Scope { fields: [("p".to_owned(), subject)].into(), subject, ..reader.scope.clone() };
    scope.parameters.shift_remove("p");
    scope.tables.shift_remove("p");
    let outer = std::mem::replace(&mut reader.scope, scope);
    let condition = reader.expr(item, Context::CRITERION);
    reader.scope = outer;
    let condition = Some(condition?).filter(|it| it.is_condition() && it.uses(Variable::U));
    condition.or_else(|| reader.expected(item, "a condition on the probe's value `p`, such as \"p < 10\""))
}

fn line(reader: &mut Reader, item: &Item, table: &Table) -> Option<ProbeKind> {
    let points = table.get("points").map_or(Some(DEFAULT_POINTS), |points| reader.count(points, 2, MAX_POINTS));
    let ends = reader.tuple(item, 2, "two ends, [[x0, y0], [x1, y1]]")?;
    let ends = reader.each(ends, Reader::point)?;
    if ends[0] == ends[1] {
        return reader.reject(item, "has both ends at one point; move one, or use `at`");
    }
    Some(ProbeKind::Line { from: ends[0], to: ends[1], points: points? })
}

fn boundary(reader: &mut Reader, item: &Item, boundaries: &Definitions) -> Option<Extent> {
    let name = reader.name(item)?;
    let index = boundaries.by_name.get_index_of(&name);
    index.or_else(|| reader.no_such(item, "boundary", &name, boundaries.names())).map(Extent::Boundary)
}

fn interface(reader: &mut Reader, item: &Item, targets: &Targets, narrowed: Option<&[usize]>) -> Option<Extent> {
    let name = reader.name(item)?;
    let (id, sides) = match (targets.interfaces.get_full(&name), name.split_once('|')) {
        (Some((index, _, declared)), _) => (InterfaceId::Declared(index), declared.as_ref()?.between.concat()),
        (None, Some((a, b))) => {
            let [a, b] = [a, b].map(|name| targets.roster.matching(reader, item, name));
            match (&a?[..], &b?[..]) {
                (&[a], &[b]) if a != b => (contact_of(a, b, targets), vec![a, b]),
                _ => return reader.expected(item, "exactly two different subdomains, as in \"a|b\""),
            }
        }
        (None, None) if targets.interfaces.is_empty() => {
            return reader.expected(item, "the names of two subdomains, as in \"a|b\"");
        }
        (None, None) => return reader.no_such(item, "interface", &name, targets.interfaces.keys().map(String::as_str)),
    };
    if narrowed.is_some_and(|subdomains| sides.iter().all(|side| subdomains.binary_search(side).is_err())) {
        let fix = "name one of its sides in `subdomain`, and measure what that side has";
        return reader.reject(item, format!("has neither side among the probe's subdomains; {fix}"));
    }
    Some(Extent::Interface(id))
}

/// `a|b` still names the contact of the two when one declaration covers it all, and nothing else.
fn contact_of(a: usize, b: usize, targets: &Targets) -> InterfaceId {
    let declared = targets.interfaces.values().enumerate().filter_map(|(index, it)| Some((index, it.as_ref()?)));
    match declared.filter(|(_, interface)| interface.joins(a, b)).exactly_one() {
        Ok((index, only)) if only.condition.is_none() && only.between.iter().all(|side| side.len() == 1) => {
            InterfaceId::Declared(index)
        }
        _ => InterfaceId::Found(a.min(b), a.max(b)),
    }
}
