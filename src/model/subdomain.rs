//! `[subdomain.NAME]`: a shape, its mesh and its equation.

use super::definitions::Definitions;
use super::files::Files;
use super::item::Table;
use super::layers::{Heritage, Layers, checked};
use super::reader::Reader;
use super::values::{Context, MAX_COUNT};
use super::vocabulary::{ELEMENTS, RESOLUTIONS, SOURCES, SUBDOMAIN};
use super::{Geometry, Placed, Source, Subdomain, diffusion, geometry};
use crate::expr::Expr;
use crate::fault::Place;
use crate::mesh::figure::{Figure, Outline, Resolution};

pub fn read_all(reader: &mut Reader, definitions: &Definitions, files: &Files) -> Vec<Subdomain> {
    let mut sections = files.all.iter().filter_map(|file| file.top.get("subdomain"));
    if sections.all(|section| section.as_table().is_some_and(Table::is_empty)) {
        let place = Place { source: files.all[files.main()].source.path.display().to_string(), line: None };
        reader.report_at(place, "the model has no subdomain; add [subdomain.NAME] with a shape and a diffusion".into());
    }
    let heritage = Heritage::read(reader, files);
    let subdomains = definitions.by_name.iter().filter_map(|(name, definition)| {
        let own = checked(reader, &SUBDOMAIN, &definition.item)?;
        let layers = heritage.layers(reader, definition, &own);
        read(reader, name, &layers)
    });
    subdomains.collect()
}

fn read(reader: &mut Reader, name: &str, layers: &Layers) -> Option<Subdomain> {
    let geometry = geometry::read(reader, layers);
    let resolution = resolution(reader, layers, geometry.as_ref().map(|geometry| &geometry.value));
    let transform = layers.get(reader, "place").and_then(|item| geometry::transform(reader, &item));
    let element = layers.get(reader, "element").and_then(|item| reader.choice(&item, &ELEMENTS));
    let split = layers.get(reader, "split").and_then(|item| Some(item.placed(reader.count(&item, 1, MAX_COUNT)?)));
    let diffusion = match layers.get(reader, "diffusion") {
        Some(item) => diffusion::read(reader, &item).map(|diffusion| item.placed(diffusion)),
        None => layers.missing(reader, "has no `diffusion`; give it here, in its material or under [defaults]"),
    };
    let source = source(reader, layers);
    let reaction = reaction(reader, layers);
    let exact = layers.get(reader, "exact").and_then(|item| Some(item.placed(reader.expr(&item, Context::EXACT)?)));
    Some(Subdomain {
        name: name.into(),
        place: layers.owner.place(),
        geometry: geometry?,
        transform: transform.unwrap_or_default(),
        element,
        resolution,
        split,
        diffusion: diffusion?,
        source: source?,
        reaction: reaction?,
        exact,
    })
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
        Some(Geometry::Figure(Figure::Box { .. })) => Some(3),
        Some(Geometry::Figure(Figure::Plane { outline: Outline::Rectangle { .. }, holes })) if holes.is_empty() => {
            Some(2)
        }
        Some(Geometry::Figure(Figure::Plane { .. })) => {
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

fn source(reader: &mut Reader, layers: &Layers) -> Option<Placed<Source>> {
    match layers.one_of(reader, SOURCES) {
        Some(("total_source", item)) => {
            Some(item.placed(Source::Total(reader.expr(&item, Context::TOTAL)?.as_constant()?)))
        }
        density => {
            let Placed { value, place } = reader.coefficient(density.as_ref().map(|found| &found.1), layers.owner)?;
            Some(Placed { value: Source::Density(value), place })
        }
    }
}

fn reaction(reader: &mut Reader, layers: &Layers) -> Option<Placed<Expr>> {
    let item = layers.get(reader, "reaction");
    let reaction = reader.coefficient(item.as_ref(), layers.owner)?;
    match item {
        Some(item) if reaction.value.as_constant().is_some_and(|value| value < 0.0) => {
            reader.unsupported(&item, "a negative `reaction`", "a loss in proportion to u has a positive one")
        }
        _ => Some(reaction),
    }
}
