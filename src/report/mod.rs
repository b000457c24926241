//! One HTML page about a result, a sweep or a fit, which needs no other file and no network.
//!
//! The page is the same for every result. What differs is one JSON object, from which its scripts build the document.

mod arrows;
mod channel;
mod charts;
mod collapse;
mod cuts;
mod outputs;
mod picture;
mod study;
mod surface;
mod tables;

use std::path::Path;

use serde_json::{Value, json};

pub use self::study::study_page;
use crate::fault::Result;
use crate::store::Stored;

/// The bytes that the data may take, so that the page can go by e-mail.
const BUDGET: usize = 4_700_000;
/// The bytes that the picture may take, however long the names and the tables are.
const LEAST_FOR_PICTURE: usize = 500_000;
/// The model's files are shown if they are shorter than this.
const MAX_MODEL_BYTES: usize = 100_000;

/// What every page starts with, and what the page of a result adds.
const COMMON_SCRIPT: &str =
    concat!(include_str!("page/numbers.js"), include_str!("page/document.js"), include_str!("page/chart.js"));
const RESULT_SCRIPT: &str = concat!(
    include_str!("page/network.js"),
    include_str!("page/raster.js"),
    include_str!("page/scene.js"),
    include_str!("page/annotations.js"),
    include_str!("page/viewer.js"),
    include_str!("page/results.js"),
    include_str!("page/sections.js"),
);

/// Whether the page shows the model's files. A page is made to be sent, and its model may be confidential.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModelText {
    Shown,
    LeftOut,
}

/// The page of a result, or of a stored sweep or fit.
pub fn page(result: &Path, model_text: ModelText) -> Result<String> {
    if study::is_study(result) {
        return study::stored_page(result);
    }
    let stored = Stored::open(result)?;
    let mut summary: Value = serde_json::from_str(&stored.texts("summary")?.concat())
        .map_err(|error| stored.damaged(format!("its summary is not JSON: {error}")))?;
    if !summary.is_object() {
        return Err(stored.damaged("its summary is not an object"));
    }
    let named: Vec<String> = summary["fields"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
    let parts = stored.texts("subdomains")?;
    let of_model = |name: &str| if model_text == ModelText::Shown { stored.texts(name) } else { Ok(Vec::new()) };
    let texts = of_model("model/texts")?;
    let is_short = texts.iter().map(String::len).sum::<usize>() <= MAX_MODEL_BYTES;
    let mut data = json!({
        "file": result.file_name().unwrap_or_default().to_string_lossy(),
        "network": tables::network(&stored, &summary, &parts)?,
        "parts": parts,
        "labels": summary["labels"],
        "units": summary["units"],
        "readings": tables::probes(&summary),
        "sensitivities": tables::sensitivities(&summary),
        "loads": tables::loads(&summary),
        "cooling": tables::cooling(&summary),
        "convergence": charts::convergence(&stored)?,
        "probes": charts::probes(&stored, &summary)?,
        "model": {
            "paths": of_model("model/paths")?,
            "texts": if is_short { texts } else { Vec::new() },
            "overrides": stored.texts("model/overrides")?,
        },
        "omitted": tables::shorten(&mut summary),
        "summary": summary,
    });
    let budget = BUDGET.saturating_sub(embedded(&data).len()).max(LEAST_FOR_PICTURE);
    data["picture"] = picture::picture(&stored, &named, budget)?;
    Ok(assembled(data, RESULT_SCRIPT))
}

fn assembled(mut data: Value, script: &str) -> String {
    data["program"] = env!("CARGO_PKG_VERSION").into();
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/style.css"),
        data = embedded(&data),
        script = [COMMON_SCRIPT, script].concat()
    )
}

/// The data as JSON without a `<`, so that no name can end the script element that holds them.
fn embedded(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// At most `most` of the numbers below `count`, evenly spread, with the first and the last.
fn spread(count: usize, most: usize) -> Vec<usize> {
    let kept = count.min(most);
    (0..kept).map(|index| index * (count - 1) / (kept - 1).max(1)).collect()
}
