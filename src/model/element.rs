//! `element`, and where finite differences apply.

use itertools::Itertools;

use super::layers::Layers;
use super::reader::Reader;
use super::vocabulary::ELEMENTS;
use super::{Diffusion, Element, ScalarEquation, Subdomain};
use crate::expr::Expr;
use crate::mesh::Order;
use crate::mesh::figure::Transform;

/// The off-diagonal diffusion that counts as zero, relative to the tensor's largest entry.
const ROUND_OFF: f64 = 1e-12;

pub fn read(reader: &mut Reader, layers: &Layers) -> Option<Element> {
    layers.get(reader, "element").and_then(|item| reader.choice(&item, ELEMENTS))
}

/// Replaces an element that is inherited but cannot apply.
pub fn drop_unfit(reader: &mut Reader, layers: &Layers, subdomain: &mut Subdomain) {
    let objection = |need: &str| format!("finite differences need {need}; use \"p1\" or \"p2\"");
    if subdomain.fluid.is_some() && subdomain.element.is_some_and(|element| element.order() == Order::First) {
        layers.forbid(reader, "element", "a `fluid` needs a velocity of second order at least; use \"p2\" or \"p3\"");
        subdomain.element = Some(Element::Lagrange(Order::Second));
    }
    // What a fluid carries is conserved only on the fluid's own element.
    for equation in subdomain.equations.values_mut().filter(|it| subdomain.fluid.is_some() && it.velocity.is_some()) {
        equation.element = None;
    }
    let main = subdomain.equations.values().find(|equation| equation.diffuses());
    if subdomain.element == Some(Element::Differences)
        && let Some(need) = unmet_need(subdomain, main)
    {
        layers.forbid(reader, "element", &objection(need));
        subdomain.element = None;
    }
    let unfit = subdomain.equations.iter().filter_map(|(&field, equation)| {
        (equation.element.or(subdomain.element) == Some(Element::Differences)).then_some(())?;
        Some((field, unmet_need(subdomain, Some(equation))?))
    });
    for (field, need) in unfit.collect_vec() {
        let (name, fields) = (reader.scope.field_name(field).to_owned(), layers.nested(reader, "field"));
        if let Some(own) = fields.as_ref().and_then(|fields| fields.nested(reader, &name)) {
            own.forbid(reader, "element", &objection(need));
        }
        let instead = (subdomain.element == Some(Element::Differences)).then_some(Element::Lagrange(Order::First));
        subdomain.equations.entry(field).and_modify(|equation| equation.element = instead);
    }
}

fn unmet_need(subdomain: &Subdomain, equation: Option<&ScalarEquation>) -> Option<&'static str> {
    if subdomain.geometry.value.grid_dim().is_none() {
        Some("a box, or a rectangle without holes")
    } else if !equation.is_some_and(ScalarEquation::diffuses) {
        Some("a part with `diffusion`")
    } else if let Diffusion::Tensor(rows) = &equation?.diffusion.value
        && !is_diagonal_along_sides(rows, &subdomain.transform)
    {
        Some("a `diffusion` that is diagonal along the sides of the shape")
    } else {
        None
    }
}

fn is_diagonal_along_sides(rows: &[Vec<Expr>], transform: &Transform) -> bool {
    let rotation = Transform { scale: 1.0, translate: [0.0; 3], ..*transform };
    let side = |axis: usize| rotation.apply(std::array::from_fn(|i| f64::from(i == axis)));
    let largest = rows.iter().flatten().filter_map(Expr::as_constant).map(f64::abs).fold(0.0, f64::max);
    let pairs = (0..rows.len()).cartesian_product(0..rows.len());
    pairs.clone().filter(|(a, b)| a < b).all(|(a, b)| {
        let (a, b) = (side(a), side(b));
        let weighted = pairs.clone().map(|(i, j)| (a[i] * b[j], &rows[i][j])).filter(|term| term.0.abs() > ROUND_OFF);
        let coupling: Option<f64> = weighted.map(|(weight, entry)| Some(weight * entry.as_constant()?)).sum();
        coupling.is_some_and(|coupling| coupling.abs() <= ROUND_OFF * largest)
    })
}
