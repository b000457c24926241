//! Warns of arrangements of parts that can be solved, but are more likely a mistake than meant.

use itertools::Itertools;

use crate::adviser::Outline;
use crate::mesh::point::significant;
use crate::model::Model;

/// A leap in the sorted sizes of the parts by this factor suggests two units of length: the first if no small part
/// lies near a large one, the second in any case.
const SUSPICIOUS_LEAP: [f64; 2] = [50.0, 400.0];

/// `neighbours` lists, for each subdomain, those whose bounds are near its own.
pub fn mixed_units(model: &Model, outlines: &[Outline], neighbours: &[Vec<usize>]) -> Option<String> {
    let size = |subdomain: usize| outlines[subdomain].bounds.extent().into_iter().fold(0.0, f64::max);
    let leap = |&(small, large): &(usize, usize)| size(large) / size(small);
    let by_size = (0..outlines.len()).sorted_by(|&a, &b| size(a).total_cmp(&size(b)));
    let (small, large) = by_size.tuple_windows().max_by(|a, b| leap(a).total_cmp(&leap(b)))?;
    let is_large = |subdomain: usize| size(subdomain) > size(small);
    let meet = neighbours.iter().enumerate().any(|(own, near)| near.iter().any(|&it| is_large(it) != is_large(own)));
    (leap(&(small, large)) >= SUSPICIOUS_LEAP[usize::from(meet)]).then(|| {
        let [large, small] =
            [large, small].map(|it| format!("\"{}\" is {}", model.subdomains[it].name, significant(size(it), 3)));
        format!(
            "subdomain {large} across but {small}, which suggests two units of length; if one is in millimetres and \
             the model in metres, give it `place = {{ scale = 0.001 }}`"
        )
    })
}

/// Warns of parts that touch no other. `pairs` are the subdomains that touch, or between which a gap was reported.
pub fn lonely_parts(model: &Model, pairs: impl Iterator<Item = (usize, usize)>) -> Option<String> {
    let mut is_lonely = vec![model.subdomains.len() > 1; model.subdomains.len()];
    pairs.for_each(|(a, b)| (is_lonely[a], is_lonely[b]) = (false, false));
    let exchanging = model.boundaries.iter().filter(|boundary| boundary.exchanges());
    exchanging.flat_map(|boundary| &boundary.subdomains).for_each(|&subdomain| is_lonely[subdomain] = false);
    let lonely = is_lonely.into_iter().positions(|is_lonely| is_lonely).collect_vec();
    let (noun, verb) = if lonely.len() == 1 { ("subdomain", "touches") } else { ("subdomains", "each touch") };
    (!lonely.is_empty()).then(|| {
        format!(
            "{noun} {} {verb} no other part along a side, so nothing flows to the rest; if that is not meant, check \
             the coordinates and `place`",
            model.list_subdomains(&lonely)
        )
    })
}
