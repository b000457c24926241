//! A boundary's conditions for elasticity.

use super::item::{Item, Table};
use super::reader::Reader;
use super::values::{Context, optional};
use super::vocabulary::{DISPLACEMENT, LOADS};
use super::{Placed, Support};
use crate::expr::Expr;

pub fn read(reader: &mut Reader, table: &Table, loads: Context) -> Option<Support> {
    let [x, y, z, normal] = table.get("displacement").and_then(|item| displacement(reader, item)).unwrap_or_default();
    let (displacement, force) = ([x, y, z], table.get("force").map(|item| reader.vector(item, Context::TOTAL)));
    if let (Some(item), Some(_), None, None) = (table.get("pressure"), &normal, table.get("traction"), &force) {
        reader.report(item, "has no effect, because `displacement.normal` bears it; remove one of the two");
    }
    let traction = table.get("traction").map(|item| reader.vector(item, loads));
    let pressure = table.get("pressure").map(|item| reader.placed_expr(item, loads));
    let message = "has no effect, because `displacement` fixes every component; remove one of the two";
    for load in LOADS.iter().filter_map(|&key| table.get(key)) {
        match displacement {
            [Some(_), Some(_), Some(_)] => reader.report(load, message),
            [Some(_), Some(_), None] => reader.faults_in_2d.push((load.clone(), message)),
            _ => {}
        }
    }
    Some(Support {
        displacement,
        normal,
        force: optional(force)?,
        traction: optional(traction)?,
        pressure: optional(pressure)?,
    })
}

fn displacement(reader: &mut Reader, item: &Item) -> Option<[Option<Placed<Expr>>; 4]> {
    if item.as_table().is_none_or(Table::is_empty) {
        return reader.expected(item, "the components to fix, as in { x = 0, y = 0 }");
    }
    let table = DISPLACEMENT.check(reader, item)?;
    if let Some(z) = table.get("z") {
        reader.implies_dimension(z, 3, "a displacement along z");
    }
    Some(["x", "y", "z", "normal"].map(|key| reader.placed_expr(table.get(key)?, Context::GIVEN)))
}
