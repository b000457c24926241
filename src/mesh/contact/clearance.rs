//! Tells two facetings of one curved surface from two surfaces that are nearer than their facets' sag.
//!
//! The facets cannot tell, but their nodes lie on the true surfaces. So each side's nodes are measured against a smooth
//! fit to the other side's, patch by connected patch.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::reach::Reach;
use super::skin::{Face, Skin};
use super::smooth::SmoothSurface;
use super::touch::{Doubt, Touch};
use crate::mesh::{Bounds, Point, classes, point};

/// How many nodes of each side of a patch are measured.
const SAMPLES: usize = 32;

/// How far one node lies in front of the other side's surface, and how far that may be wrong.
#[derive(Clone, Copy, Debug)]
struct Separation {
    distance: f64,
    error: f64,
}

#[derive(Debug)]
enum Verdict {
    OneSurface,
    Clearance(Separation),
    Doubtful(Doubt),
}

/// Gives the touches across a clearance its true width, and marks those that cannot be judged. Returns the width and the
/// place of one clearance.
pub fn judge(
    skin: &Skin,
    (theirs, drawn): (&[Face], u32),
    reach: &Reach,
    touches: &mut [Touch],
) -> Option<(f64, Point)> {
    let loose = touches.iter().positions(Touch::is_loose).collect_vec();
    let bounds = loose.iter().map(|&touch| skin.faces[touches[touch].face].bounds()).reduce(Bounds::union)?;
    let own = SmoothSurface::new(&skin.faces, skin.near(bounds).sorted_unstable(), skin.drawn);
    let other = SmoothSurface::new(theirs, 0..theirs.len(), drawn);

    let faces = loose.iter().map(|&touch| touches[touch].face).sorted_unstable().dedup().collect_vec();
    let place = |face: usize| faces.binary_search(&face).ok();
    let links = (0..faces.len()).flat_map(|one| own.beside(faces[one]).filter_map(place).map(move |it| [one, it]));
    let (patch_of, mut patches) = (classes(faces.len(), links), BTreeMap::<usize, Vec<usize>>::new());
    for touch in loose {
        patches.entry(patch_of[place(touches[touch].face).expect("it is listed")]).or_default().push(touch);
    }

    let mut clearance = None;
    for patch in patches.into_values() {
        let pairs = || patch.iter().map(|&touch| [touches[touch].face, touches[touch].their_face]);
        let separations = [
            separations([&own, &other], &skin.faces, pairs(), reach),
            separations([&other, &own], theirs, pairs().map(|[own, other]| [other, own]), reach),
        ];
        let narrowest = patch.iter().map(|&it| touches[it].gap[0] - 0.02 * touches[it].faceting - touches[it].rounding);
        let verdict = decide(&separations, narrowest.fold(f64::INFINITY, f64::min));
        let at = skin.faces[touches[patch[0]].face].map.middle();
        log::debug!("{} curved touches near {at:?}: {verdict:?}, from {separations:?}", patch.len());
        for &touch in &patch {
            let touch = &mut touches[touch];
            match verdict {
                Verdict::OneSurface => {}
                Verdict::Doubtful(doubt) => touch.doubt = Some(doubt),
                Verdict::Clearance(Separation { distance, error }) => {
                    (touch.gap, touch.faceting, touch.rounding) = ([distance; 2], 0.0, error.min(0.5 * distance));
                    clearance.get_or_insert((distance, at));
                }
            }
        }
    }
    clearance
}

/// Of the second surface's nodes from the first surface. `pairs` has the faces of the two that lie across from each other.
fn separations(
    [fitted, measured]: [&SmoothSurface; 2],
    faces: &[Face],
    pairs: impl Iterator<Item = [usize; 2]>,
    reach: &Reach,
) -> Vec<Separation> {
    let mut nearest = FxHashMap::<u32, (f64, usize, Point)>::default();
    for [face, across] in pairs {
        let (middle, size) = (faces[face].map.middle(), faces[face].map.bounds().diagonal());
        for (node, x) in measured.nodes_on(across) {
            let distance = point::distance(x, middle);
            if distance <= size && nearest.get(&node).is_none_or(|known| distance < known.0) {
                nearest.insert(node, (distance, face, x));
            }
        }
    }
    let stride = nearest.len().div_ceil(SAMPLES).max(1);
    let measure = |(_, (_, face, x)): (u32, (f64, usize, Point))| {
        let [distance, error] = fitted.fit(face, reach.most_rounding() / 3.0)?.distance(x)?;
        (distance.is_finite() && error.is_finite()).then_some(Separation { distance, error: 3.0 * error })
    };
    nearest.into_iter().sorted_by_key(|entry| entry.0).step_by(stride).filter_map(measure).collect()
}

fn quantile(separations: &[Separation], share: f64, of: impl Fn(&Separation) -> f64) -> f64 {
    let place = (share * separations.len() as f64) as usize;
    separations.iter().map(of).sorted_by(f64::total_cmp).nth(place).unwrap_or(f64::INFINITY)
}

/// `narrowest` is the least distance of the facets, less what may be due to their sag.
fn decide(sides: &[Vec<Separation>; 2], narrowest: f64) -> Verdict {
    let error = |side: &[Separation]| if side.len() < 3 { f64::INFINITY } else { quantile(side, 0.5, |it| it.error) };
    let [surer, other] =
        if error(&sides[0]) <= error(&sides[1]) { [&sides[0], &sides[1]] } else { [&sides[1], &sides[0]] };
    // The part of the nodes whose distance, times `factor`, exceeds its error.
    let share = |side: &[Separation], factor: f64| {
        side.iter().filter(|it| factor * it.distance > it.error).count() as f64 / side.len().max(3) as f64
    };
    let size = quantile(surer, 0.9, |it| it.distance.abs());
    // A fit that errs to one side of the true surface shows a clearance from one body, and an overlap from the other.
    let holds = |sign: f64| share(surer, sign) >= 0.75 && share(other, -sign) < 0.5;
    match () {
        _ if holds(1.0) => Verdict::Clearance(Separation { distance: size, error: error(surer) }),
        // Two facetings of one surface both have their corners on it, so they meet or cross somewhere.
        _ if narrowest > 0.0 && size + error(surer) > narrowest => {
            Verdict::Clearance(Separation { distance: narrowest, error: 0.0 })
        }
        _ if holds(-1.0) => Verdict::Doubtful(Doubt::Overlap(size)),
        _ if share(surer, 0.2) + share(surer, -0.2) >= 0.25 => Verdict::Doubtful(Doubt::Misfit(size)),
        _ => Verdict::OneSurface,
    }
}
