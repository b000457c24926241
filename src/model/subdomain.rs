//! `[subdomain.NAME]`: a shape, its mesh and its equation.

use std::collections::BTreeMap;

use super::definitions::{Definition, Definitions};
use super::files::Files;
use super::item::{Table, Value};
use super::layers::{Heritage, Layers, checked};
use super::reader::Reader;
use super::values::{MAX_COUNT, optional};
use super::vocabulary::{HEAT, ORIGINS_OF_U, RESOLUTIONS, SOURCES, SUBDOMAIN};
use super::{
    Elasticity, Element, Fluid, Geometry, Placed, ScalarEquation, Subdomain, elasticity, element, equation, fields,
    fluid, geometry, solver,
};
use crate::expr::Field;
use crate::fault::Place;
use crate::mesh::Order;
use crate::mesh::figure::{Resolution, Transform};

/// Reads a subdomain for each definition; `None` where that is faulty.
pub fn read_all(
    reader: &mut Reader,
    definitions: &Definitions,
    heritage: &Heritage,
    files: &Files,
) -> Vec<Option<Subdomain>> {
    let mut sections = files.all.iter().filter_map(|file| file.top.get("subdomain"));
    if sections.all(|section| section.as_table().is_some_and(Table::is_empty)) {
        let place = Place { source: files.all[files.main()].source.path.display().to_string(), line: None };
        reader.report_at(place, "the model has no subdomain; add [subdomain.NAME] with a shape and a diffusion".into());
    }
    let definitions = &definitions.by_name;
    let own: Vec<Table> =
        definitions.values().map(|it| checked(reader, &SUBDOMAIN, &it.item).unwrap_or_default()).collect();
    let layers: Vec<Layers> =
        definitions.values().zip(&own).map(|(it, own)| heritage.layers(reader, it, own)).collect();
    let any_conducts = layers.iter().any(|layers| conducts(reader, layers) == Some(true));
    definitions.iter().zip(&layers).map(|(definition, layers)| read(reader, definition, layers, any_conducts)).collect()
}

/// Whether the subdomain has a `diffusion` for `u`; `None` if it does not say.
fn conducts(reader: &mut Reader, layers: &Layers) -> Option<bool> {
    layers
        .one_of(reader, ORIGINS_OF_U)
        .map(|(key, item)| key == "diffusion" && !matches!(item.value, Value::Flag(false)))
}

fn read(
    reader: &mut Reader,
    (name, definition): (&String, &Definition),
    layers: &Layers,
    any_conducts: bool,
) -> Option<Subdomain> {
    let (stem, offset) = definition.copy.clone().unwrap_or_else(|| (name.clone(), [0.0; 3]));
    reader.subdomain.clone_from(name);
    let geometry = geometry::read(reader, &stem, layers);
    let resolution = resolution(reader, layers, geometry.as_ref().map(|geometry| &geometry.value));
    let transform = layers.get(reader, "place").and_then(|item| geometry::transform(reader, &item)).unwrap_or_default();
    let element = element::read(reader, layers);
    let split = layers.get(reader, "split").and_then(|item| Some(item.placed(reader.count(&item, 1, MAX_COUNT)?)));
    let ((equations, elasticity, fluid), solver) = match layers.nested(reader, "solver") {
        Some(keys) => {
            layers.forbid(reader, "given", "cannot stand beside an outside `solver`; keep one of the two");
            layers.forbid(reader, "fluid", "cannot stand beside an outside `solver`; keep one of the two");
            let (solver, laws) = solver::read(reader, layers, &keys)?;
            ((laws.equations, laws.elasticity, None), Some(solver))
        }
        None => (equations(reader, layers, any_conducts)?, None),
    };
    let is_open = resolution.is_none() && geometry.as_ref().is_some_and(|it| it.value.mesh_file().is_none());
    let mut subdomain = Subdomain {
        name: name.into(),
        stem,
        place: layers.owner.place(),
        geometry: geometry?,
        transform: Transform { translate: transform.apply(offset), ..transform },
        element,
        resolution,
        adapts: layers.get(reader, "adapt").and_then(|item| reader.flag(&item)).unwrap_or(is_open),
        split,
        equations,
        elasticity,
        fluid,
        solver,
    };
    element::drop_unfit(reader, layers, &mut subdomain);
    fields::check_present(reader, &subdomain);
    if subdomain.solver.is_some() {
        subdomain.element.get_or_insert(Element::Lagrange(Order::First));
    }
    Some(subdomain)
}

type Equations = (BTreeMap<Field, ScalarEquation>, Option<Elasticity>, Option<Fluid>);

fn equations(reader: &mut Reader, layers: &Layers, any_conducts: bool) -> Option<Equations> {
    let (elastic, fluid) = (layers.nested(reader, "elasticity"), layers.nested(reader, "fluid"));
    let (is_fluid, named) = (fluid.is_some(), fields::read_equations(reader, layers, fluid.is_some()));
    if is_fluid && elastic.is_some() {
        return layers.missing(reader, "has both `fluid` and `elasticity`; set one of the two to false");
    }
    let has_named = !named.is_empty();
    let needs_u = !has_named && (any_conducts || (elastic.is_none() && !is_fluid) || !layers.complete);
    let has_heat = conducts(reader, layers).unwrap_or(needs_u);
    let given = layers.one_of(reader, ORIGINS_OF_U).filter(|(key, _)| *key == "given");
    let heat = match &given {
        Some((_, item)) => Some((Field::U, equation::given(reader, layers, item))),
        None => has_heat.then(|| (Field::U, equation::read(reader, layers, elastic.is_some(), is_fluid))),
    };
    let has_heat = heat.is_some();
    if !has_heat {
        if elastic.is_none() && !has_named && !is_fluid {
            return layers.missing(reader, "has `diffusion = false` and no `elasticity`; give it one of the two");
        }
        let reason = match has_named {
            true => "belongs to u, which this part lacks; give `diffusion`, or move this under `field.NAME`",
            false if is_fluid => "belongs to u, which this part lacks; give `diffusion`, or remove this",
            false => "has no effect on a purely elastic part; remove it, or give `diffusion`",
        };
        HEAT.iter().chain(SOURCES).for_each(|key| layers.forbid(reader, key, reason));
    }
    let elasticity = elastic.map(|layers| elasticity::read(reader, &layers, has_heat));
    let equations = heat.into_iter().chain(named).map(|(field, equation)| Some((field, equation?)));
    let (fluid, of_flow) = optional(fluid.map(|layers| fluid::read(reader, &layers)))?.unzip();
    let equations = equations.chain(of_flow.into_iter().flatten().map(Some));
    let mut equations: BTreeMap<Field, ScalarEquation> = equations.collect::<Option<_>>()?;
    // What a fluid carries is steady only in the steady flow.
    let is_unstated = layers.nested(reader, "fluid").is_some_and(|keys| keys.get(reader, "initial").is_none());
    if let Some(fluid) = fluid.as_ref().filter(|_| is_unstated && equations.values().any(|it| it.starts_steady)) {
        equations.range_mut(fluid.fields.main()..).for_each(|(_, equation)| equation.starts_steady = true);
    }
    Some((equations, optional(elasticity)?, fluid))
}

fn resolution(reader: &mut Reader, layers: &Layers, geometry: Option<&Geometry>) -> Option<Placed<Resolution>> {
    let grid_dim = match geometry {
        Some(Geometry::File { .. }) => {
            for key in RESOLUTIONS {
                layers.forbid(
                    reader,
                    key,
                    "a mesh file brings its own cells; remove this, and use --refine for finer ones",
                );
            }
            return None;
        }
        Some(geometry) if let Some(dim) = geometry.grid_dim() => Some(dim),
        Some(_) => {
            layers.forbid(reader, "cells", "a grid fits only a box, or a rectangle without holes; use `size` instead");
            None
        }
        None => None,
    };
    let (key, item) = layers.one_of(reader, if grid_dim.is_some() { RESOLUTIONS } else { &["size"] })?;
    let Some(dim) = grid_dim.filter(|_| key == "cells") else {
        return Some(item.placed(Resolution::Size(reader.positive(&item)?)));
    };
    let counts =
        reader.tuple(&item, dim, if dim == 2 { "[nx, ny] for a rectangle" } else { "[nx, ny, nz] for a box" })?;
    let counts = reader.each(counts, |reader, count| reader.count(count, 1, MAX_COUNT))?;
    Some(item.placed(Resolution::Cells(std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)))))
}
