//! The surface and the fields on it, packed as little-endian binary in Base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use ndarray::Array2;
use serde_json::{Value, json};

use super::surface::Surface;
use super::{arrows, spread};
use crate::fault::Result;
use crate::mesh::{Bounds, point};
use crate::model::Field;
use crate::store::{Array, Quantity, Stored};

const MAX_STEPS: usize = 41;
/// The most frames, each one channel at one step, before fluxes and then steps give way to leave room for the mesh.
const MAX_FRAMES: usize = 8 * MAX_STEPS;
/// Values are 16-bit steps between a field's extremes, and this stands for no value.
const NO_VALUE: u16 = u16::MAX;
/// A vertex costs three coordinates and two triangles.
const GEOMETRY_BYTES_A_VERTEX: usize = 3 * 4 + 2 * 3 * 4;
/// A patch costs its entry in `patches`.
const BYTES_A_PATCH: usize = 16;
/// A frame costs its entry in `ranges`, and its share of the channel's names.
const BYTES_A_FRAME: usize = 100;

/// A scalar to colour by.
struct Channel {
    name: String,
    array: Array,
    /// The array's column to show, or None for the length of a vector.
    component: Option<usize>,
}

impl Channel {
    /// The channels of a result, with the main one first. Of stress in time there is only von Mises's equivalent, to
    /// leave room for the mesh.
    fn all(stored: &Stored, named: &[String], dim: usize, is_transient: bool) -> Vec<Self> {
        let stresses = ["stress_xx", "stress_yy", "stress_zz", "stress_xy", "stress_yz", "stress_xz"];
        let channels = |array: Array| {
            let channel = |name: &str, component| Self { name: name.into(), array: array.clone(), component };
            let components =
                |names: &[&str]| names.iter().zip(0..).map(|(name, it)| channel(name, Some(it))).collect_vec();
            match array.quantity {
                Quantity::Value | Quantity::VonMises => vec![channel(&array.name, Some(0))],
                Quantity::Flux => vec![channel(&array.name, None)],
                Quantity::Displacement => [channel(&array.name, None)]
                    .into_iter()
                    .chain(components(&["disp_x", "disp_y", "disp_z"][..dim]))
                    .collect(),
                Quantity::Velocity => [channel(&array.name, None)]
                    .into_iter()
                    .chain(components(&["vel_x", "vel_y", "vel_z"][..dim]))
                    .collect(),
                Quantity::Stress => components(&stresses[..if is_transient { 0 } else { 2 * dim }]),
            }
        };
        let of_named =
            (Field::FIRST_NAMED as u16..).zip(named).flat_map(|(index, name)| Array::of_field(Field(index), name));
        let of_flow = Array::of_flow([Field::U; 2], |name| named.iter().any(|it| it == name));
        let mut solid = Array::of_field(Field::DISPLACEMENT, "");
        solid.rotate_right(1);
        let all = Array::of_field(Field::U, "").into_iter().chain(of_named).chain(of_flow).chain(solid);
        all.filter(|array| stored.has(array)).flat_map(channels).collect()
    }

    /// The channel's name on the page, where bars mark the length of a vector.
    fn label(&self) -> String {
        if self.component.is_some() { self.name.clone() } else { format!("|{}|", self.name) }
    }

    fn is_named_flux(&self) -> bool {
        self.array.field.is_named() && self.array.quantity == Quantity::Flux
    }

    /// The channel's extremes in the whole model, and how far between them it lies at each vertex.
    fn shades(&self, table: &Array2<f64>, surface: &Surface) -> ([f64; 2], Vec<f64>) {
        let values = match self.component {
            Some(column) => table.column(column).to_vec(),
            None => table.rows().into_iter().map(|row| point::norm([row[0], row[1], row[2]])).collect(),
        };
        let finite = values.iter().copied().filter(|value| value.is_finite());
        let (low, high) = finite.minmax().into_option().unwrap_or((f64::NAN, f64::NAN));
        let span = (high - low).max(f64::MIN_POSITIVE);
        ([low, high], surface.vertices.iter().map(|vertex| (values[vertex.row] - low) / span).collect())
    }
}

/// The picture, in at most `budget` bytes of JSON, or null if the result has no field. `named` are the fields beside `u`.
pub fn picture(stored: &Stored, named: &[String], budget: usize) -> Result<Value> {
    let (mut surface, times) = (Surface::of(stored)?, stored.written_times()?);
    let written = times.as_ref().map_or(1, Vec::len);
    let mut channels = Channel::all(stored, named, surface.dim, times.is_some());
    let lacks_fluxes = channels.len() * written.min(MAX_STEPS) > MAX_FRAMES;
    channels.retain(|channel| !(lacks_fluxes && channel.is_named_flux()));
    let steps = spread(written, (MAX_FRAMES / channels.len().max(1)).clamp(2, MAX_STEPS));
    let (Some(main), Some(&last), false) = (channels.first(), steps.last(), surface.triangles.is_empty()) else {
        return Ok(Value::Null);
    };

    let lists = BYTES_A_PATCH * surface.patches.len() + BYTES_A_FRAME * channels.len() * steps.len();
    let velocity = channels.iter().map(|channel| &channel.array).find(|array| array.quantity == Quantity::Velocity);
    let lists = lists + velocity.map_or(0, |_| arrows::BYTES_A_STEP * (steps.len() + 2));
    let bytes = budget.saturating_sub(lists).max(budget / 2) / 4 * 3;
    let (most, all) = (bytes / (GEOMETRY_BYTES_A_VERTEX + 2 * channels.len() * steps.len()), surface.vertices.len());
    if all > most {
        surface = surface.simplified(most, &main.shades(&stored.field(&main.array, last)?, &surface).1);
    }

    let mut fields = vec![(Vec::new(), Vec::new()); channels.len()];
    for (array, group) in &channels.iter().zip(&mut fields).chunk_by(|(channel, _)| &channel.array) {
        let mut group = group.collect_vec();
        for &step in &steps {
            let table = stored.field(array, step)?;
            for (channel, (ranges, bytes)) in &mut group {
                let (range, shades) = channel.shades(&table, &surface);
                ranges.push(range);
                bytes.extend(shades.into_iter().flat_map(|shade| quantised(shade).to_le_bytes()));
            }
        }
    }
    let field = |(channel, (ranges, bytes)): (&Channel, (Vec<[f64; 2]>, Vec<u8>))| {
        // A field without `diffusion` has no flux to show.
        let is_blank = channel.is_named_flux() && ranges.iter().all(|&range| range == [0.0; 2]);
        let values = BASE64_STANDARD.encode(bytes);
        (!is_blank)
            .then(|| json!({ "name": channel.name, "label": channel.label(), "ranges": ranges, "values": values }))
    };

    // Single precision suffices once the model is centred and scaled.
    let bounds = Bounds::of(surface.vertices.iter().map(|vertex| vertex.at));
    let (centre, size) = (bounds.centre(), bounds.diagonal());
    let position = |at| point::sub(at, centre).map(|x| x / size);
    let points = surface.vertices.iter().flat_map(|vertex| position(vertex.at)).map(|x| x as f32);
    let arrows = velocity.map(|array| arrows::arrows(stored, array, &steps, surface.dim, position)).transpose()?;
    let corners = surface.triangles.as_flattened().iter();
    Ok(json!({
        "dimension": surface.dim,
        "centre": centre,
        "size": size,
        "vertices": [surface.vertices.len(), all],
        "points": BASE64_STANDARD.encode(points.flat_map(f32::to_le_bytes).collect_vec()),
        "triangles": BASE64_STANDARD.encode(corners.flat_map(|corner| corner.to_le_bytes()).collect_vec()),
        "patches": surface.patches.iter().map(|patch| [patch.subdomain, patch.triangles.end]).collect_vec(),
        "written": times.as_ref().map(Vec::len),
        "times": times.map(|times| steps.iter().map(|&step| times[step]).collect_vec()),
        "fields": channels.iter().zip(fields).filter_map(field).collect_vec(),
        "arrows": arrows,
        "lacksFluxes": lacks_fluxes,
    }))
}

fn quantised(shade: f64) -> u16 {
    if shade.is_finite() { (shade * f64::from(NO_VALUE - 1)).round() as u16 } else { NO_VALUE }
}
