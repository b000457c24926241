//! Guessing which name a misspelt one was meant to be.

/// Longer names get no suggestion: people type none so long, and comparing costs the product of the lengths.
const LONGEST_NAME: usize = 200;

/// The known name that is closest to `name`, if any is close enough to be a slip.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let length = name.chars().count();
    let slips = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&name, &candidate);
        let shorter = length.min(candidate.chars().count());
        let abbreviated = shorter >= 3 && (candidate.contains(&name) || name.contains(&candidate));
        (edits <= (length + 1) / 3 || abbreviated).then_some(edits)
    };
    known.into_iter().filter_map(|known| Some((slips(known)?, known))).min_by_key(|found| found.0).map(|found| found.1)
}
