//! Tells two facetings of one curved surface from two surfaces that are nearer than their facets' sag.
//!
//! The facets cannot tell, but their nodes lie on the true surfaces. So each side's nodes are measured against a smooth
//! fit to the other side's, patch by connected patch.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reach::Reach;
use super::skin::{Face, Skin};
use super::smooth::SmoothSurface;
use super::touch::{Doubt, Touch};
use crate::mesh::{Bounds, Point, point};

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

/// What is known of the curved faces that have a clearance between them.
#[derive(Default)]
pub struct Clearances {
    /// The width and the place of the first clearance found.
    pub first: Option<(f64, Point)>,
    /// How far the two facetings differ at the clearances.
    pub misfit: f64,
}

/// Sorts the `chosen` touches into patches between two smooth surfaces, each with the separations of both sides.
fn patches(
    skin: &Skin,
    (theirs, drawn): (&[Face], u32),
    reach: &Reach,
    (touches, chosen): (&[Touch], fn(&Touch) -> bool),
) -> Vec<(Vec<usize>, [Vec<Separation>; 2])> {
    let chosen = touches.iter().positions(chosen).collect_vec();
    let Some(bounds) = chosen.iter().map(|&touch| skin.faces[touches[touch].face].bounds()).reduce(Bounds::union)
    else {
        return Vec::new();
    };
    let own = SmoothSurface::new(&skin.faces, skin.near(bounds).sorted_unstable(), skin.drawn);
    let other = SmoothSurface::new(theirs, 0..theirs.len(), drawn);
    let stretches = [
        own.stretches(chosen.iter().map(|&touch| touches[touch].face)),
        other.stretches(chosen.iter().map(|&touch| touches[touch].their_face)),
    ];
    let mut patches = BTreeMap::<[usize; 2], Vec<usize>>::new();
    for touch in chosen {
        let key = [stretches[0][&touches[touch].face], stretches[1][&touches[touch].their_face]];
        patches.entry(key).or_default().push(touch);
    }
    let measured = |patch: Vec<usize>| {
        let pairs = || patch.iter().map(|&touch| touches[touch].faces());
        let separations = [
            separations([&own, &other], &skin.faces, pairs(), reach),
            separations([&other, &own], theirs, pairs().map(|[own, other]| [other, own]), reach),
        ];
        (patch, separations)
    };
    patches.into_values().map(measured).collect()
}

/// Gives the touches of concentric faces their `even_gap`.
pub fn find_even_gaps(skin: &Skin, theirs: (&[Face], u32), reach: &Reach, touches: &mut [Touch]) {
    for (patch, separations) in patches(skin, theirs, reach, (touches, |touch| touch.faceting > 0.0)) {
        let even_gap = separations.iter().find_map(|side| even_gap(side, reach.most_rounding()));
        patch.into_iter().for_each(|touch| touches[touch].even_gap = even_gap);
    }
}

/// Gives the touches across a clearance the clearance's true width, and marks the touches that cannot be judged.
pub fn judge(skin: &Skin, (theirs, drawn): (&[Face], u32), reach: &Reach, touches: &mut [Touch]) -> Clearances {
    let (faces, mut joined, mut clearances) = ([&skin.faces[..], theirs], Vec::new(), Clearances::default());
    for (patch, separations) in patches(skin, (theirs, drawn), reach, (touches, Touch::is_loose)) {
        let pairs = || patch.iter().map(|&touch| touches[touch].faces());
        let narrowest = patch.iter().map(|&it| touches[it].gap[0] - touches[it].rounding);
        let verdict = match parallel_gap(&patch.iter().map(|&touch| &touches[touch]).collect_vec()) {
            Some(distance) => Verdict::Clearance(Separation { distance, error: reach.most_rounding() }),
            None => decide(&separations, narrowest.fold(f64::INFINITY, f64::min)),
        };
        let at = skin.faces[touches[patch[0]].face].map.middle();
        log::debug!("{} curved touches near {at:?}: {verdict:?}", patch.len());
        let whole =
            |side: usize| pairs().map(|it| it[side]).unique().map(|it| faces[side][it].map.measure()).sum::<f64>();
        // Leaning facets cast shadows beyond their edges, as a bolt's head does on the wall of the hole below it.
        let is_shadow = patch.iter().map(|&touch| touches[touch].measure).sum::<f64>() < 0.25 * whole(0).min(whole(1));
        for &index in &patch {
            let touch = &mut touches[index];
            match verdict {
                Verdict::OneSurface => joined.push(index),
                Verdict::Doubtful(_) if is_shadow => touch.faceting = 0.0,
                Verdict::Doubtful(doubt) => touch.doubt = Some(doubt),
                Verdict::Clearance(Separation { distance, error }) => {
                    clearances.misfit = clearances.misfit.max(touch.misfit());
                    clearances.first.get_or_insert((distance, at));
                    (touch.gap, touch.rounding) = ([distance; 2], error.min(0.5 * distance));
                    (touch.faceting, touch.leeway, touch.bulge) = (0.0, 0.0, 0.0);
                }
            }
        }
    }
    close_holes(faces, joined, touches);
    clearances
}

/// The gap between planes that seem curved because they run into fillets. A patch is made of such planes if most of it
/// keeps one distance.
fn parallel_gap(patch: &[&Touch]) -> Option<f64> {
    let is_parallel = |touch: &&&Touch| touch.gap[0] > touch.rounding && touch.gap[1] - touch.gap[0] <= touch.rounding;
    let parallel = patch.iter().filter(is_parallel).collect_vec();
    let widest = parallel.iter().max_by(|a, b| a.measure.total_cmp(&b.measure))?.gap[0];
    let alike = parallel.iter().filter(|touch| (touch.gap[0] - widest).abs() <= touch.rounding).collect_vec();
    let share =
        alike.iter().map(|touch| touch.measure).sum::<f64>() / patch.iter().map(|touch| touch.measure).sum::<f64>();
    // A small pad may be parallel to the one facet under it by chance.
    let spans_faces = (0..2).all(|side| !alike.iter().map(|touch| touch.faces()[side]).all_equal());
    (share > 0.55 && spans_faces).then_some(widest)
}

/// Closes the holes in a curved joint by giving the faces beside it their leeway. Holes arise near an inflection, where
/// neither faceting need bulge where the other dips.
fn close_holes(faces: [&[Face]; 2], mut joined: Vec<usize>, touches: &mut [Touch]) {
    let nodes = |touch: &Touch| {
        let sides = touch.faces().into_iter().enumerate();
        sides.flat_map(|(side, face)| faces[side][face].nodes.iter().map(move |&node| (side, node)))
    };
    let is_hole = |touch: &Touch| !touch.is_within(0.0) && touch.widest_gap() <= touch.leeway;
    for _ in 0..2 {
        let holes = touches.iter().positions(is_hole).collect_vec();
        let seeds = joined.iter().take_while(|_| !holes.is_empty());
        let rim: FxHashSet<_> = seeds.flat_map(|&touch| nodes(&touches[touch])).collect();
        joined = holes.into_iter().filter(|&touch| nodes(&touches[touch]).any(|node| rim.contains(&node))).collect();
        joined.iter().for_each(|&touch| touches[touch].faceting = touches[touch].leeway);
    }
}

/// The separations of the `measured` surface's nodes from the `fitted` surface. `pairs` has the faces of the two that
/// lie across from each other.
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

/// The distance that all nodes have, if they differ by no more than `rounding` explains, or than a trifle of it.
fn even_gap(side: &[Separation], rounding: f64) -> Option<f64> {
    let [least, median, most] = [0.05, 0.5, 0.95].map(|share| quantile(side, share, |it| it.distance));
    (side.len() >= 8 && most - least <= rounding.max(5e-3 * median)).then_some(if median > rounding {
        median
    } else {
        0.0
    })
}

/// Judges a patch from the separations of both sides. `narrowest` is the least distance of the facets, less what
/// rounding explains.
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
    let leans = |side: &[Separation], positive: f64, errors: f64| {
        side.len() >= 8
            && quantile(side, 1.0 - positive, |it| it.distance) > 0.0
            && quantile(side, 0.5, |it| it.distance / it.error) > errors
    };
    match () {
        _ if holds(1.0) => Verdict::Clearance(Separation { distance: size, error: error(surer) }),
        // Two facetings of one surface both have their corners on it, so they meet or cross somewhere.
        _ if narrowest > 0.0 && size + error(surer) > narrowest => {
            Verdict::Clearance(Separation { distance: narrowest, error: 0.0 })
        }
        _ if holds(-1.0) => Verdict::Doubtful(Doubt::Overlap(size)),
        _ if sides.iter().all(|side| share(side, 0.1) + share(side, -0.1) >= 0.25) => {
            Verdict::Doubtful(Doubt::Misfit(size))
        }
        // The fits are too rough to measure a clearance, but nearly all nodes hint at one.
        _ if (leans(surer, 0.95, 1.0)
            && (error(other) > 3.0 * error(surer) || quantile(other, 0.5, |it| it.distance) > 0.0))
            || sides.iter().all(|side| leans(side, 0.85, 0.2)) =>
        {
            Verdict::Doubtful(Doubt::Misfit(size))
        }
        _ => Verdict::OneSurface,
    }
}
