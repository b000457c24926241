//! `sciagents check`.

use clap::Args;
use itertools::Itertools;

use super::{Common, Exit, launch, text};
use crate::adviser::Recommendation;
use crate::bus::{Bus, local};
use crate::mesh::point::{rounded, significant};
use crate::run::Overview;

const MOST_ADVICE: usize = 60;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// Show the placement on this many ranks [default: those that run this command]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    ranks: Option<u32>,
}

pub async fn execute(bus: &Bus<'_>, Arguments { common, ranks }: Arguments) -> Exit {
    let (census, job) = (launch::start_threads(bus, common.threads).await, common.job());
    let outcome = match ranks {
        None => crate::run::check(bus, &census, &job).await,
        Some(_) if !bus.is_root() => Ok(None),
        Some(ranks) => {
            let census = census.imagined(ranks as usize);
            local::run(ranks as usize, 0, async |bus| crate::run::check(bus, &census, &job).await).swap_remove(0)
        }
    };
    match outcome {
        Ok(Some(overview)) if common.json => {
            text::print(&serde_json::to_string_pretty(&overview).expect("an overview holds plain data"), Exit::Solved)
        }
        Ok(Some(overview)) => text::print(&readable(&overview), Exit::Solved),
        Err(fault) if bus.is_root() => super::report(&fault),
        _ => Exit::Solved,
    }
}

fn readable(overview: &Overview) -> String {
    let Overview { dimension, unknowns, ranks, .. } = overview;
    let headline = format!(
        "The model is valid: {dimension}D, {unknowns} unknowns on {ranks} rank(s). A * marks what was chosen for you"
    );
    let subdomains = overview.subdomains.iter().map(|(name, choices)| {
        let marked = |key: &str, value: String| if choices.advised.contains(&key) { value + " *" } else { value };
        let mesh = match (choices.size, &choices.cells) {
            (Some(size), _) => marked("size", format!("size {}", significant(size, 3))),
            (_, Some(cells)) => marked("cells", format!("{} cells", cells.iter().join(" x "))),
            _ if choices.is_generated => "sized by its shape".to_owned(),
            _ => "file".to_owned(),
        };
        let (element, split) =
            (marked("element", choices.element.to_owned()), marked("split", choices.split.to_string()));
        [name.clone(), element, mesh, split, choices.unknowns.to_string(), text::ranks(&choices.ranks)]
    });
    let interfaces = overview.interfaces.iter().map(|(name, interface)| {
        let meshes = if interface.matching { "matching" } else { "non-matching" };
        [name.clone(), rounded(interface.measure), meshes.to_owned(), interface.relaxation.to_owned()]
    });
    let boundaries = overview.boundaries.iter().map(|(name, boundary)| [name.clone(), rounded(boundary.measure)]);
    let solvers = overview.subdomains.iter();
    let solvers = solvers.filter_map(|(name, choices)| Some([name.clone(), format!("{:?}", choices.solver.as_ref()?)]));
    let paragraphs = [
        Some(overview.title.iter().chain([&headline]).join("\n")),
        text::table(["subdomain", "element", "mesh", "split", "unknowns", "ranks"], subdomains),
        extents(overview),
        fields(overview),
        text::table(["outside part", "solver, not started"], solvers),
        text::table(["interface", "measure", "meshes", "relaxation"], interfaces),
        text::table(["boundary", "measure"], boundaries),
        text::table(["choice", "for", "reason"], overview.advice.iter().take(MOST_ADVICE).map(recommendation)),
        (overview.advice.len() > MOST_ADVICE).then(|| format!("--json lists all {} choices", overview.advice.len())),
        Some(expectation(overview)),
    ];
    text::paragraphs(paragraphs, &overview.warnings)
}

/// The table of the parts' sizes, in which a wrong unit shows.
fn extents(overview: &Overview) -> Option<String> {
    let rows = overview.subdomains.iter().map(|(name, part)| {
        let [low, high] = &part.bounds;
        let (extent, low) = (low.iter().zip(high).map(|(low, high)| high - low).collect_vec(), low.iter().copied());
        let size = extent.iter().copied().fold(0.0, f64::max);
        let shown = |length: f64| significant(if length.abs() < 1e-6 * size { 0.0 } else { length }, 3);
        [
            name.clone(),
            significant(part.measure, 3),
            extent.into_iter().map(shown).join(" x "),
            format!("({})", low.map(shown).join(", ")),
        ]
    });
    text::table(["subdomain", if overview.dimension == 3 { "volume" } else { "area" }, "extent", "lowest corner"], rows)
}

/// The table of the parts' fields. A model of `u` alone needs none.
fn fields(overview: &Overview) -> Option<String> {
    let rows = overview.subdomains.iter().map(|(name, choices)| {
        let described = |field: &String| match choices.field_elements.get(field) {
            Some(element) => format!("{field} ({element})"),
            None => field.clone(),
        };
        [name.clone(), choices.fields.iter().map(described).join(", ")]
    });
    text::table(["subdomain", "fields"], rows).filter(|_| overview.subdomains.values().any(|it| it.fields != ["u"]))
}

fn recommendation(Recommendation { key, value, names, reason }: &Recommendation) -> [String; 3] {
    let names = match names.len() {
        0 => "the model".to_owned(),
        1..=3 => names.join(", "),
        count => format!("{} and {} more", names[..2].join(", "), count - 2),
    };
    [format!("{key} {value}"), names, reason.clone()]
}

fn expectation(Overview { expected, ranks, .. }: &Overview) -> String {
    let duration = |seconds: f64| match seconds {
        ..200.0 => format!("{} s", significant(seconds, 2)),
        ..10_000.0 => format!("{} min", significant(seconds / 60.0, 2)),
        _ => format!("{} h", significant(seconds / 3600.0, 2)),
    };
    let (time, range) = (duration(expected.seconds), expected.seconds_range.iter().map(|range| range.map(duration)));
    let range = range
        .map(|[least, most]| format!("\nWith the error estimate and any refinement, expect {least} to {most}"))
        .join("");
    let fitted = if expected.fitted_runs > 0 {
        format!(", fitted to {} earlier run(s)", expected.fitted_runs)
    } else {
        String::new()
    };
    let omitted = expected.omits.iter().map(|omitted| format!("\nThat leaves out {omitted}")).join("");
    format!(
        "Expect about {time} and {} on {ranks} rank(s) of {} thread(s){fitted}. It is worth asking for {} rank(s){range}{omitted}",
        text::bytes(expected.bytes),
        expected.threads,
        expected.worthwhile_ranks
    )
}
