//! `[interface.NAME]`: which contacts, and what conditions apply across them.

use indexmap::IndexMap;

use super::definitions::{Definitions, check_name};
use super::files::Files;
use super::item::{Item, Table};
use super::methods::read_wishes;
use super::reader::Reader;
use super::roster::Roster;
use super::values::{Context, Range, optional};
use super::vocabulary::{INTERFACE, JOINTS, JUMP_TERMS, TRANSMISSION};
use super::{Interface, InterfaceLaw, Joint, JumpLaw, Solve, Transmission, fields};
use crate::expr::{Expr, Field};

/// The keys that say that the two sides are not simply one body.
const SEPARATING: [&str; 3] = ["gap", "resistance", "transfer"];

/// Reads the declared interfaces, by name; `None` for one that is faulty.
pub fn read_all(
    reader: &mut Reader,
    files: &Files,
    roster: &Roster,
    solve: &Solve,
) -> IndexMap<String, Option<Interface>> {
    let mut definitions = Definitions::gather(reader, files, "interface");
    definitions.keep_tables(reader, "interface");
    definitions.by_name.iter().map(|(name, it)| (name.clone(), read(reader, name, &it.item, roster, solve))).collect()
}

fn read(reader: &mut Reader, name: &str, owner: &Item, roster: &Roster, solve: &Solve) -> Option<Interface> {
    let table = INTERFACE.check(reader, owner)?;
    let wishes = read_wishes(reader, &table, solve.policy, Some(solve));
    let condition = table.get("where").map(|item| reader.condition(item));
    let gap = table.get("gap").map(|item| reader.number_in(item, &Range::NOT_NEGATIVE));
    let of_u = TRANSMISSION.known().find_map(|key| table.get(key));
    let of_u = of_u.map(|item| (Field::U, Some(item.clone()).zip(transmission(reader, owner, &table))));
    let named = fields::read_each(reader, &table, &TRANSMISSION, |reader, _, item, keys| {
        Some((item.clone(), transmission(reader, item, keys)?))
    });
    let mechanical = table.get("mechanical").map_or(Some(Joint::Bonded), |item| reader.choice(item, JOINTS));
    let interference = table.get("interference").map(|item| reader.placed_expr(item, Context::GIVEN));
    let sides = sides(reader, name, owner, &table)?;
    let between = between(reader, table.get("between").unwrap_or(owner), &sides, roster)?;
    let stated =
        of_u.into_iter().chain(named).map(|(field, read)| read.map(|(item, law)| ((field, item), (field, law))));
    let (items, laws): (Vec<_>, _) = stated.collect::<Option<Vec<_>>>()?.into_iter().unzip();
    let interface = Interface {
        name: name.into(),
        place: owner.place(),
        between,
        sides,
        condition: optional(condition)?,
        gap: optional(gap)?,
        laws,
        mechanical: mechanical?,
        interference: optional(interference)?,
        wishes,
    };
    check_fields(reader, &table, items, &interface, roster);
    Some(interface)
}

/// The names of an interface's two sides, from `between` or else from a name like `a|b`.
fn sides(reader: &mut Reader, name: &str, owner: &Item, table: &Table) -> Option<[String; 2]> {
    let named = name.split_once('|').map(<[&str; 2]>::from);
    named.unwrap_or([name; 2]).into_iter().try_for_each(|part| check_name(reader, owner, part))?;
    if let (Some(_), Some(item)) = (named, table.get("where")) {
        let cause = "a name with `|` stands for the whole contact of two subdomains";
        reader.report(item, format!("{cause}; give this piece a name of its own, and `between`"));
    }
    let Some(item) = table.get("between") else {
        let named = named.or_else(|| reader.reject(owner, "does not say where it is; add between = [\"a\", \"b\"]"));
        return named.map(|sides| sides.map(String::from));
    };
    let entries = reader.tuple(item, 2, "two subdomains, as in [\"a\", \"b\"]")?;
    let sides: [String; 2] = reader.each(entries, Reader::name)?.try_into().ok()?;
    if named.is_some_and(|[a, b]| sides != [a, b] && sides != [b, a]) {
        return reader.reject(item, "names other subdomains than the interface's own name; rename the interface");
    }
    Some(sides)
}

/// The subdomains on each side. A wider pattern leaves out what the other side names, so that `["die", "*"]` is the die
/// and all the rest. One pattern on both sides stands for the contacts among its subdomains.
fn between(reader: &mut Reader, item: &Item, sides: &[String; 2], roster: &Roster) -> Option<[Vec<usize>; 2]> {
    let [a, b] = sides.each_ref().map(|side| roster.matching(reader, item, side));
    let (a, b) = (a?, b?);
    let without = |own: &[usize], other: &[usize]| -> Vec<usize> {
        own.iter().copied().filter(|subdomain| other.binary_search(subdomain).is_err()).collect()
    };
    let (only_a, only_b) = (without(&a, &b), without(&b, &a));
    match (only_a.len(), only_b.len()) {
        (0, 1..) => Some([a, only_b]),
        (1.., 0) => Some([only_a, b]),
        (0, 0) if a.len() > 1 => Some([a, b]),
        (count, _) if count == a.len() => Some([a, b]),
        _ => reader.reject(item, "has the same subdomain on both sides; name two sides that have none in common"),
    }
}

fn transmission(reader: &mut Reader, owner: &Item, table: &Table) -> Option<Transmission> {
    let law = law(reader, owner, table);
    let source = table.get("source").map(|item| reader.placed_expr(item, Context::INTERFACE_SOURCE));
    Some(Transmission { law: law?, source: optional(source)? })
}

fn law(reader: &mut Reader, owner: &Item, table: &Table) -> Option<InterfaceLaw> {
    let terms = JUMP_TERMS.map(|key| table.get(key));
    if let Some(transfer) = table.get("transfer") {
        terms.into_iter().flatten().for_each(|term| reader.contradiction(term, transfer));
        return reader.placed_expr(transfer, Context::INTERFACE).map(InterfaceLaw::Transfer);
    }
    let [resistance, ratio, jump] = terms;
    let [resistance, ratio] = [(resistance, 0.0, Range::NOT_NEGATIVE), (ratio, 1.0, Range::POSITIVE)].map(
        |(item, default, range)| match item {
            Some(item) => reader.limited(item, Context::INTERFACE, &range),
            None => Some(owner.placed(Expr::constant(default))),
        },
    );
    let jump = reader.expr_or(jump, Context::INTERFACE, 0.0, owner);
    Some(InterfaceLaw::Jump(JumpLaw { resistance: resistance?, ratio: ratio?, jump: jump? }.into()))
}

/// Refuses a law for a field that one side cannot tie, and a missing `mechanical` between separate elastic parts.
/// `stated` has each field that has a law, with a key of that law.
fn check_fields(
    reader: &mut Reader,
    table: &Table,
    stated: Vec<(Field, Item)>,
    interface: &Interface,
    roster: &Roster,
) {
    let mechanical = table.get("mechanical");
    for (field, item) in stated.into_iter().chain(mechanical.map(|item| (Field::DISPLACEMENT, item.clone()))) {
        if let Some(side) = interface.between.iter().position(|side| roster.none_diffuses(side, field)) {
            let key = fields::key(reader, field) + if field.is_named() { ".diffusion" } else { "" };
            let cause = format!("needs `{key}` on both sides, but `{}` has none", interface.sides[side]);
            reader.report(&item, format!("{cause}; add that, or remove this"));
        }
    }
    let is_elastic = |side: &Vec<usize>| side.iter().any(|&it| roster.has(it, Field::DISPLACEMENT) == Some(true));
    if let (None, Some(item)) = (mechanical, SEPARATING.into_iter().find_map(|key| table.get(key)))
        && interface.between.iter().all(is_elastic)
    {
        reader.report(
            item,
            "between elastic parts needs `mechanical`; add \"bonded\", \"sliding\", \"contact\" or \"free\"",
        );
    }
    if interface.mechanical != Joint::Contact {
        let fix = "needs `mechanical = \"contact\"` on this interface; add that, or remove this";
        table.get("interference").into_iter().for_each(|item| reader.report(item, fix));
        for (_, place) in interface.expressions().filter(|(expr, _)| expr.reads_contact_pressure()) {
            reader.report_at(place.clone(), format!("interface \"{}\": `contact_pressure` {fix}", interface.name));
        }
    }
}
