//! The surface and the fields on it, packed as little-endian binary in Base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::{Value, json};

use super::channel::{Channel, extremes};
use super::surface::Surface;
use super::{arrows, cuts, spread};
use crate::fault::Result;
use crate::mesh::point;
use crate::store::{Quantity, Stored};

const MAX_STEPS: usize = 41;
/// The most frames, each one channel at one step, before fluxes and then steps give way to leave room for the mesh.
const MAX_FRAMES: usize = 8 * MAX_STEPS;
/// Values are 16-bit steps between a field's extremes, and this stands for no value.
const NO_VALUE: u16 = u16::MAX;
/// A vertex costs three coordinates and two triangles.
const GEOMETRY_BYTES_A_VERTEX: usize = 3 * 4 + 2 * 3 * 4;
/// A patch costs its entry in `patches`.
const BYTES_A_PATCH: usize = 20;
/// A frame costs its entry in `ranges`, and its share of the channel's names.
const BYTES_A_FRAME: usize = 100;

/// The most fields that guide the thinning, counting each of their steps.
const MAX_GUIDES: usize = 9;
/// Thinning stops at collapses of this cost, as long as planes or steps can give way.
const TOLERANCE: f64 = 0.005;
/// So many planes and steps stay before the other gives way.
const FEW_PLANES: usize = 21;
const FEW_STEPS: usize = 11;
/// More planes than the few get at least this many vertices each.
const VERTICES_A_PLANE: usize = 700;

/// The fields that guide the thinning, each scaled to a range of 1. The first is the main one at the last step.
fn guides(stored: &Stored, channels: &[Channel], steps: &[usize]) -> Result<Vec<Vec<f64>>> {
    let times = [steps.len() - 1, steps.len() / 2, steps.len().div_ceil(8).min(steps.len() - 1)];
    let mut guides = Vec::new();
    for channel in channels.iter().filter(|channel| channel.is_primary()) {
        let at = |&index: &usize| Ok(channel.values(&stored.field(&channel.array, steps[index])?));
        let fields = times.iter().dedup().map(at).collect::<Result<Vec<_>>>()?;
        let [low, high] = extremes(&fields.iter().flat_map(|field| extremes(field)).collect_vec());
        // A uniform field has only its round-off to show.
        if high - low > 1e-7 * low.abs().max(high.abs()) {
            guides.extend(fields.iter().map(|field| field.iter().map(|value| value / (high - low)).collect_vec()));
        }
        if guides.len() >= MAX_GUIDES {
            break;
        }
    }
    Ok(guides)
}

/// Joins the outside and the cuts within `room`, which is the size that fits beside a number of steps. Shapes and
/// fields stay true for as long as planes and `steps` can give way. Also tells whether they did not.
fn fitted(
    outside: Surface,
    mut cuts: Surface,
    guides: &[Vec<f64>],
    steps: &mut usize,
    room: impl Fn(usize) -> usize,
) -> (Surface, bool) {
    let whole = room(*steps);
    let outside = outside.thinned(whole - cuts.size().min(whole / 2), TOLERANCE, guides);
    let rest = whole.saturating_sub(outside.size()).max(whole / 3);
    cuts = cuts.with_planes_within(rest, FEW_PLANES.max(rest / VERTICES_A_PLANE)).thinned(rest, TOLERANCE, guides);
    cuts = cuts.with_planes_within(rest, FEW_PLANES);
    while *steps > FEW_STEPS && outside.size() + cuts.size() > room(*steps) {
        *steps -= 1;
    }
    let whole = room(*steps);
    cuts = cuts.with_planes_within(whole.saturating_sub(outside.size()).max(whole / 5), 0);
    let rest = whole - cuts.size();
    let is_rough = outside.size() > rest;
    let mut surface = outside.thinned(rest, f64::INFINITY, guides).clustered(rest);
    surface.append(cuts);
    (surface, is_rough)
}

/// The picture, in at most `budget` bytes of JSON, or null if the result has no field. `named` are the fields beside `u`.
pub fn picture(stored: &Stored, named: &[String], budget: usize) -> Result<Value> {
    let (outside, times) = (Surface::of(stored)?, stored.written_times()?);
    let written = times.as_ref().map_or(1, Vec::len);
    let mut channels = Channel::all(stored, named, outside.dim, times.is_some());
    let lacks_fluxes = channels.len() * written.min(MAX_STEPS) > MAX_FRAMES;
    channels.retain(|channel| !(lacks_fluxes && channel.is_named_flux()));
    let mut steps = written.min((MAX_FRAMES / channels.len().max(1)).clamp(2, MAX_STEPS));
    if channels.is_empty() || steps == 0 || outside.triangles.is_empty() {
        return Ok(Value::Null);
    }

    let guides = guides(stored, &channels, &spread(written, steps))?;
    let planes = cuts::planes(stored, &outside, guides.first())?;
    let cuts = cuts::cuts(stored, &planes)?;
    let lists = BYTES_A_PATCH * outside.patches.len() + BYTES_A_FRAME * channels.len() * steps;
    let velocity = channels.iter().map(|channel| &channel.array).find(|array| array.quantity == Quantity::Velocity);
    let lists = lists + velocity.map_or(0, |_| arrows::BYTES_A_STEP * (steps + 2));
    let (bytes, all) = (budget.saturating_sub(lists).max(budget / 2) / 4 * 3, outside.vertices.len());
    let room = |steps: usize| bytes / (GEOMETRY_BYTES_A_VERTEX + 2 * channels.len() * steps);
    let (surface, is_rough) = fitted(outside, cuts, &guides, &mut steps, room);
    let steps = spread(written, steps);

    let mut fields = vec![(Vec::new(), Vec::new()); channels.len()];
    for (array, group) in &channels.iter().zip(&mut fields).chunk_by(|(channel, _)| &channel.array) {
        let mut group = group.collect_vec();
        for &step in &steps {
            let table = stored.field(array, step)?;
            for (channel, (ranges, bytes)) in &mut group {
                let values = channel.values(&table);
                let [low, high] = extremes(&values);
                let shade = |value: f64| (value - low) / (high - low).max(f64::MIN_POSITIVE);
                ranges.push([low, high]);
                bytes.extend(surface.vertices.iter().flat_map(|it| quantised(shade(it.value(&values))).to_le_bytes()));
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
    let bounds = surface.bounds();
    let (centre, size) = (bounds.centre(), bounds.diagonal());
    let position = |at| point::sub(at, centre).map(|x| x / size);
    let points = surface.vertices.iter().flat_map(|vertex| position(vertex.at)).map(|x| x as f32);
    let arrows = velocity.map(|array| arrows::arrows(stored, array, &steps, surface.dim, position)).transpose()?;
    let corners = surface.triangles.as_flattened().iter();
    let outside = surface.patches.iter().take_while(|patch| patch.plane.is_none()).last();
    let kept = surface.triangles[..outside.map_or(0, |patch| patch.triangles.end)].as_flattened().iter().max();
    let used = surface.patches.iter().filter_map(|patch| patch.plane).max().map_or(0, |last| last + 1);
    Ok(json!({
        "isRough": is_rough,
        "planes": planes[..used],
        "dimension": surface.dim,
        "centre": centre,
        "size": size,
        "vertices": [kept.map_or(0, |&last| last as usize + 1), all],
        "points": BASE64_STANDARD.encode(points.flat_map(f32::to_le_bytes).collect_vec()),
        "triangles": BASE64_STANDARD.encode(corners.flat_map(|corner| corner.to_le_bytes()).collect_vec()),
        "patches": surface.patches.iter().map(|patch| (patch.subdomain, patch.triangles.end, patch.plane)).collect_vec(),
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
