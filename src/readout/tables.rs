//! Notices where the solution leaves the range of a table.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Fields;
use crate::expr::Expr;
use crate::fault::Place;
use crate::mesh::point::rounded;
use crate::mesh::quadrature;
use crate::physics::MaterialPoint;
use crate::physics::inputs::Locus;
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
    /// The tables whose range the piece's solution leaves. Both sides of an interface count as having this side's
    /// value.
    pub fn excursions(&self) -> Excursions {
        let (layout, mut excursions) = (self.layout, Excursions::default());
        let mut test = |expr: &Expr, point: &MaterialPoint| {
            point.tables_exceeded(expr, &mut |table, argument| excursions.note(table.name(), table.span(), argument));
        };
        let has_table = |(expr, _): &(&Expr, &Place)| expr.has_table_of_solution();
        let solid = self.elastic.and(layout.subdomain.elasticity.as_ref()).into_iter().flat_map(|it| it.expressions());
        let in_cells =
            layout.equation.into_iter().flat_map(|it| it.expressions()).chain(solid).filter(has_table).collect_vec();
        for cell in (0..layout.mesh.cell_count()).take_while(|_| !in_cells.is_empty()) {
            let shape = layout.mesh.shapes[cell];
            for (&node, at) in layout.cell_nodes(cell).iter().zip(quadrature::nodes(shape, layout.element)) {
                let evaluator = layout.evaluator_at(&self.state, Locus::Cell(cell, Some(at)));
                let point = evaluator.at(layout.mesh.point(node), self.nodal_value(node));
                in_cells.iter().for_each(|(expr, _)| test(expr, &point));
            }
        }
        for surface in layout.surfaces.iter() {
            let (exprs, locus): (Vec<_>, _) = match surface.role {
                Role::Boundary { index, .. } => {
                    let law = layout.model.boundaries[index].laws.get(&layout.field);
                    (
                        law.into_iter().flat_map(|law| law.expressions()).filter(has_table).collect(),
                        Locus::Face(surface),
                    )
                }
                Role::Interface { id, .. } => {
                    let law = layout.model.transmission(id, layout.field);
                    (
                        law.into_iter().flat_map(|law| law.expressions()).filter(has_table).collect(),
                        Locus::Interface(surface),
                    )
                }
            };
            for node in layout.facet_nodes(surface).into_iter().take_while(|_| !exprs.is_empty()) {
                let sides = [self.nodal_value(node).into(); 2];
                let point = layout.evaluator_at(&self.state, locus).between(layout.mesh.point(node), sides);
                exprs.iter().for_each(|(expr, _)| test(expr, &point));
            }
        }
        excursions
    }

    fn nodal_value(&self, node: u32) -> f64 {
        self.heat.as_ref().map_or(f64::NAN, |(heat, _)| heat.values[node as usize])
    }
}
