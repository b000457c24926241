//! The heat that a flow carries out of the model, integrated over the outer faces. The terms of the equation play no
//! part in it, so it shows whether they conserve.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::flow_totals::FlowTotals;
use crate::local::LocalSystem;
use crate::mesh::contact::Region;
use crate::model::FluidLaw;
use crate::physics::MaterialPoint;
use crate::physics::coefficients::mean_capacity;
use crate::physics::inputs::Locus;
use crate::protocol::{Role, Surface, TimeLevel};
use crate::space::{Layout, interpolate};

/// Visits the quadrature points of a region of a facet, each with the volume flow out through it.
fn each_outflow(
    heat: &LocalSystem,
    time_level: TimeLevel,
    (cell, side, region): (u32, u8, &Region),
    mut visit: impl FnMut(&MaterialPoint, f64),
) {
    let (layout, state) = (heat.layout(), heat.state(time_level));
    let Some(velocity) = layout.equation.and_then(|heat| heat.velocity.as_ref()) else { return };
    let (map, facet) = (layout.mesh.cell_map(cell as usize), layout.mesh.facet_map(cell as usize, side.into()));
    for at in region.quadrature(layout.space, &facet, layout.full_degree(map.form()) + 2) {
        let weights = map.shape.basis(layout.element, map.shape.side_to_cell(side.into(), at.xi)).values;
        let u = interpolate(&heat.values, layout.cell_nodes(cell as usize), &weights);
        let point = layout.evaluator_at(&state, Locus::Cell(cell as usize, None)).beside(at.at, map.middle(), u);
        let speeds = velocity.value.iter().zip(at.normal).map(|(speed, n)| point.unchecked(speed).value * n);
        visit(&point, at.weight * speeds.sum::<f64>());
    }
}

/// Tells the facets that a fluid does not cross, though its velocity may be held only weakly there.
fn closed_to_fluid(layout: &Layout) -> impl Fn(u32, u8) -> bool + use<> {
    let open = layout.subdomain.fluid.as_ref().map(|fluid| {
        let is_open = |law: &FluidLaw| !(matches!(law, FluidLaw::Slip) || law.is_wall_at_rest());
        let surfaces = layout.piece.conditions[&fluid.fields.main()].surfaces.iter();
        let open = surfaces.filter(|it| layout.boundary_of(it).and_then(|it| it.fluid.as_ref()).is_some_and(is_open));
        open.map(|it| (it.cell, it.side)).collect::<FxHashSet<_>>()
    });
    move |cell, side| open.as_ref().is_some_and(|open| !open.contains(&(cell, side)))
}

/// The outer faces, and those towards outside parts, whose own flows are unknown.
fn openings<'d>(heat: &'d LocalSystem) -> impl Iterator<Item = (u32, u8, &'d Region)> {
    let layout = heat.layout();
    let is_to_outside = |surface: &&Surface| {
        surface.neighbour().is_some_and(|other| layout.model.subdomains[other].exchanges(layout.field))
    };
    let to_outside = layout.surfaces.iter().filter(is_to_outside).map(|it| (it.cell, it.side, &it.region));
    let closed = closed_to_fluid(layout);
    let outer = layout.conditions().openings.iter().filter(move |it| !closed(it.cell, it.side));
    outer.map(|it| (it.cell, it.side, &it.region)).chain(to_outside)
}

/// The volume that flows in through the outer faces, and its integral of `u`. Their ratio over the model is the
/// reference level of carried heat, so that the balance is the same in kelvins as in degrees.
pub fn inflow(heat: &LocalSystem, time_level: TimeLevel) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for opening in openings(heat) {
        each_outflow(heat, time_level, opening, |point, volume| {
            sums = [sums[0] - volume.min(0.0), sums[1] - volume.min(0.0) * point.u.value];
        });
    }
    sums
}

/// Adds to the totals the heat above `level` that the flow takes out, and what each boundary reports as `carried`.
pub fn book_carried(heat: &LocalSystem, time_level: TimeLevel, level: f64, flow_totals: &mut FlowTotals) {
    let layout = heat.layout();
    let flowing = layout.equation.filter(|heat| heat.velocity.is_some());
    let Some(capacity) = flowing.and_then(|heat| heat.capacity.as_ref()).map(|it| &it.value) else { return };
    for opening in openings(heat) {
        each_outflow(heat, time_level, opening, |point, volume| {
            let rate = volume * mean_capacity(capacity, point, level.into()).value;
            flow_totals.carry_out(rate * (point.u.value - level));
            flow_totals.cancelled += (rate * point.u.value).abs();
        });
    }
    let mut open: FxHashSet<_> = layout.mesh.skin.iter().map(|facet| (facet.cell, facet.side)).collect();
    layout.walls().iter().for_each(|wall| _ = open.remove(&(wall.cell, wall.side)));
    let closed = closed_to_fluid(layout);
    open.retain(|&(cell, side)| !closed(cell, side));
    let mut carried = BTreeMap::<usize, f64>::new();
    for (&field, conditions) in &layout.piece.conditions {
        for surface in conditions.surfaces.iter() {
            if let Role::Boundary { index, .. } = surface.role
                && layout.model.boundaries[index].measuring(layout.subdomain, layout.field) == field
                && open.contains(&(surface.cell, surface.side))
            {
                each_outflow(heat, time_level, (surface.cell, surface.side, &surface.region), |point, volume| {
                    *carried.entry(index).or_default() += volume * point.unchecked(capacity).value * point.u.value;
                });
            }
        }
    }
    flow_totals.carried = carried;
}
