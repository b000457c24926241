//! `[channel.NAME]`: a coolant with one mixed temperature at each station of its way, and the boundaries that are its walls.

use itertools::{Itertools, chain};

use super::definitions::Definitions;
use super::item::{Item, Table};
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::vocabulary::CHANNEL;
use super::{Model, Placed};
use crate::expr::Expr;
use crate::fault::Place;
use crate::mesh::Point;

/// The expressions are functions of time and probes.
#[derive(Clone, Debug)]
pub struct Channel {
    pub name: String,
    pub place: Place,
    /// The points `from` and `to`.
    pub ends: [Point; 2],
    pub mass_flow: Placed<Expr>,
    pub specific_heat: Placed<Expr>,
    pub inlet: Inlet,
    pub viscosity: Option<Placed<Expr>>,
    pub conductivity: Option<Placed<Expr>>,
    pub density: Option<Placed<Expr>>,
    /// The hydraulic diameter and the area of the cross-section, where they are stated and not found from the walls.
    pub diameter: Option<f64>,
    pub area: Option<f64>,
}

#[derive(Clone, Debug)]
pub enum Inlet {
    Given(Placed<Expr>),
    /// The outlet of the channel with this index.
    After(usize),
}

#[derive(Clone, Debug)]
pub struct ChannelWall {
    pub channel: usize,
    /// The film coefficient. Without one, it comes from a correlation.
    pub convection: Option<Placed<Expr>>,
}

impl Channel {
    pub fn given_inlet(&self) -> Option<&Placed<Expr>> {
        if let Inlet::Given(inlet) = &self.inlet { Some(inlet) } else { None }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Placed<Expr>> {
        let properties = chain!(&self.viscosity, &self.conductivity, &self.density);
        chain!([&self.mass_flow, &self.specific_heat], self.given_inlet(), properties)
    }
}

impl Model {
    /// Whether some wall of a channel takes its film coefficient from a correlation.
    pub fn is_correlated(&self, channel: usize) -> bool {
        let mut walls = self.boundaries.iter().flat_map(|boundary| &boundary.wall);
        walls.any(|wall| wall.channel == channel && wall.convection.is_none())
    }
}

pub fn read_all(reader: &mut Reader, definitions: &Definitions) -> Vec<Channel> {
    definitions.by_name.iter().filter_map(|(name, it)| read(reader, name, &it.item, definitions)).collect()
}

fn read(reader: &mut Reader, name: &str, owner: &Item, all: &Definitions) -> Option<Channel> {
    let table = CHANNEL.check(reader, owner)?;
    let required = ["from", "to", "mass_flow", "specific_heat", "inlet"];
    let missing = required.iter().filter(|&&key| !table.contains_key(key)).map(|key| format!("`{key}`")).join(", ");
    if !missing.is_empty() {
        return reader.reject(owner, format!("lacks {missing}; a channel needs its two ends and its coolant"));
    }
    let [from, to] = ["from", "to"].map(|key| reader.point(&table[key]));
    if from.is_some() && from == to {
        return reader.reject(&table["to"], "is the same point as `from`; give the two ends of the channel");
    }
    let mass_flow = reader.limited(&table["mass_flow"], Context::TOTAL, &Range::NOT_NEGATIVE);
    let [specific_heat, viscosity, conductivity, density] = ["specific_heat", "viscosity", "conductivity", "density"]
        .map(|key| table.get(key).map(|item| reader.limited(item, Context::TOTAL, &Range::POSITIVE)));
    let [diameter, area] = ["hydraulic_diameter", "area"].map(|key| table.get(key).map(|item| reader.positive(item)));
    let inlet = inlet(reader, name, &table["inlet"], all);
    Some(Channel {
        name: name.into(),
        place: owner.place(),
        ends: [from?, to?],
        mass_flow: mass_flow?,
        specific_heat: specific_heat??,
        inlet: inlet?,
        viscosity: optional(viscosity)?,
        conductivity: optional(conductivity)?,
        density: optional(density)?,
        diameter: optional(diameter)?,
        area: optional(area)?,
    })
}

fn inlet(reader: &mut Reader, name: &str, item: &Item, all: &Definitions) -> Option<Inlet> {
    let named = item.as_text().map(str::trim).filter(|text| !reader.scope.parameters.contains_key(*text));
    match named.and_then(|text| all.by_name.get_index_of(text)) {
        Some(_) if named == Some(name) => {
            reader.reject(item, "names this channel itself; give a value, or another channel")
        }
        Some(index) => Some(Inlet::After(index)),
        None => reader.placed_expr(item, Context::TOTAL).map(Inlet::Given),
    }
}

/// Reads a boundary whose `channel` is this `item`.
pub fn read_wall(reader: &mut Reader, item: &Item, table: &Table, channels: &Definitions) -> Option<ChannelWall> {
    let name = reader.name(item)?;
    let Some((channel, _, definition)) = channels.by_name.get_full(&name) else {
        return reader.no_such(item, "channel", &name, channels.names());
    };
    let convection = table.get("convection").map(|it| reader.limited(it, Context::COEFFICIENT, &Range::NOT_NEGATIVE));
    let lacks = |key: &str| definition.item.as_table().is_some_and(|keys| !keys.contains_key(key));
    if convection.is_none() && (lacks("viscosity") || lacks("conductivity")) {
        let fix = format!("give `convection` here, or give channel \"{name}\" `viscosity` and `conductivity`");
        return reader.reject(item, format!("has no film coefficient; {fix}"));
    }
    Some(ChannelWall { channel, convection: optional(convection)? })
}

/// Refuses a channel that no boundary names.
pub fn check_walls(reader: &mut Reader, model: &Model) {
    for (index, Channel { name, place, .. }) in model.channels.iter().enumerate() {
        if !model.boundaries.iter().flat_map(|boundary| &boundary.wall).any(|wall| wall.channel == index) {
            let fix = format!("give the boundary that the coolant wets `channel = \"{name}\"`");
            reader.report_at(place.clone(), format!("channel.{name}: has no wall; {fix}"));
        }
    }
}
