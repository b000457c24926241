//! What is left of a face once its neighbours have covered their parts.

use super::fragment::{Fragment, HalfSpace};
use super::skin::{Face, Skin};
use super::touch::Touch;

#[derive(Clone)]
pub enum Exposure {
    None,
    Part(Vec<Fragment>),
    Whole,
    /// Several neighbours cover the same part.
    Contested,
}

/// What `touches`, all on this face and each with the neighbour's face, leave uncovered. A strip no wider than `slack` counts for nothing.
pub fn exposure(skin: &Skin, face: usize, touches: &[(&Touch, &Face)], slack: f64) -> Exposure {
    if touches.is_empty() {
        return Exposure::Whole;
    }
    let tiles = skin.tiles(face);
    let whole: f64 = tiles.iter().map(|tile| tile.fragment.measure()).sum();
    let covered: f64 = touches.iter().map(|(touch, _)| touch.measure).sum();
    let rim = if skin.dim == 2 { 1.0 } else { skin.faces[face].map.bounds().diagonal() };
    let strip = (slack * rim).min(0.25 * whole);
    // Facets of curved neighbours may overlap a little where they meet; a bridged gap has no such excuse.
    let is_bridged = touches.iter().any(|(touch, _)| !touch.is_within(0.0));
    if covered > if is_bridged { 1.01 * whole + strip } else { 1.5 * whole } {
        return Exposure::Contested;
    }
    if covered >= whole - strip {
        return Exposure::None;
    }
    if touches.iter().all(|(touch, _)| touch.width <= slack.min(1e-3 * tiles[0].fragment.width())) {
        return Exposure::Whole;
    }
    let mut exposed = Vec::new();
    for (index, tile) in tiles.iter().enumerate() {
        let dust = 1e-10 * tile.fragment.width();
        let on_tile = touches.iter().filter(|(touch, _)| touch.tile == index);
        exposed.extend(on_tile.fold(vec![tile.fragment.clone()], |left, (touch, theirs)| {
            let shadow = match &touch.image {
                Some(image) => image.shadow(tile.normal),
                None => theirs.tiles()[touch.their_tile].shadow(tile.normal),
            };
            subtract(left, touch, &shadow, dust)
        }));
    }
    Exposure::Part(exposed)
}

/// Subtracts a touch from the fragments. It peels off what lies outside each wall of the touch's shadow in turn, so
/// every remainder is convex.
fn subtract(fragments: Vec<Fragment>, touch: &Touch, shadow: &[HalfSpace], dust: f64) -> Vec<Fragment> {
    let reach = touch.fragment.bounds().grown(dust);
    let mut left = Vec::with_capacity(fragments.len() + 2);
    for fragment in fragments {
        let is_beside = |wall: &HalfSpace| fragment.positions().all(|x| wall.depth(x) <= dust);
        if !fragment.bounds().meets(reach) || shadow.iter().any(is_beside) {
            left.push(fragment);
            continue;
        }
        shadow.iter().try_fold(fragment, |inside, &wall| {
            left.extend(inside.clipped(wall.opposite()).filter(|outside| outside.width() > dust));
            inside.clipped(wall)
        });
    }
    left
}
