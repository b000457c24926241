//! Notices where the solution leaves the range of a table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Fields;
use crate::expr::Expr;
use crate::mesh::point::rounded;
use crate::model::InterfaceId;
use crate::protocol::Role;

/// For each table, its span and the argument that lay farthest beyond it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excursions(BTreeMap<String, ([f64; 2], f64)>);

impl Excursions {
    fn note(&mut self, table: &str, span: [f64; 2], argument: f64) {
        let beyond = |argument: f64| (span[0] - argument).max(argument - span[1]);
        if self.0.get(table).is_none_or(|&(_, farthest)| beyond(argument) > beyond(farthest)) {
            self.0.insert(table.to_owned(), (span, argument));
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(table, (span, argument))| self.note(&table, span, argument));
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(table, ([low, high], argument))| {
            let [low, high, argument] = [*low, *high, *argument].map(rounded);
            format!("table \"{table}\" runs from {low} to {high}, but the solution reaches {argument}, where the table is taken as constant; extend it")
        })
    }
}

impl Fields<'_> {
    /// Both sides of an interface count as having this side's value.
    pub fn excursions(&self) -> Excursions {
        let (layout, mut excursions) = (self.layout, Excursions::default());
        let Some((heat, _)) = &self.heat else { return excursions };
        let mut test = |expr: &Expr, nodes: &mut dyn Iterator<Item = u32>| {
            for node in nodes.take_while(|_| expr.has_table_of_solution()) {
                let spot =
                    layout.scene(self.moment).between(layout.mesh.point(node), [heat.values[node as usize].into(); 2]);
                expr.tables_exceeded(&spot.values(), &mut |table, argument| {
                    excursions.note(table.name(), table.span(), argument)
                });
            }
        };
        let (subdomain, model) = (layout.subdomain, layout.model);
        let in_cells = subdomain
            .heat
            .iter()
            .flat_map(|heat| heat.expressions())
            .chain(subdomain.elasticity.iter().flat_map(|solid| solid.expressions()));
        for (expr, _) in in_cells {
            test(expr, &mut (0..layout.mesh.cell_count()).flat_map(|cell| layout.cell_nodes(cell)).copied());
        }
        for surface in layout.surfaces {
            let exprs: Vec<_> = match surface.role {
                Role::Boundary { index, .. } => {
                    model.boundaries[index].law.iter().flat_map(|law| law.expressions()).collect()
                }
                Role::Interface { id: InterfaceId::Declared(index), .. } => {
                    model.interfaces[index].expressions().collect()
                }
                Role::Interface { .. } => continue,
            };
            exprs.into_iter().for_each(|(expr, _)| test(expr, &mut layout.facet_nodes(surface).into_iter()));
        }
        excursions
    }
}
