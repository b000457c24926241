//! The model that `new --from` writes for a CAD file.

use std::path::{Path, absolute};

use itertools::Itertools;

use crate::cad::{Assembly, Solid};
use crate::mesh::point::{self, rounded, significant};

const MILLIMETRE: f64 = 1e-3;
const MOST_FACE_NAMES: usize = 12;

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007F")
}

fn subdomain(solid: &Solid, scale: f64) -> String {
    let lengths = |vector| {
        point::scale(vector, scale).map(|it| if it.abs() < 1e-5 * scale * solid.bounds.diagonal() { 0.0 } else { it })
    };
    let [low, extent] = [solid.bounds.low, point::sub(solid.bounds.high, solid.bounds.low)]
        .map(|it| lengths(it).map(|it| significant(it, 4)));
    let faces = solid.face_names().take(MOST_FACE_NAMES).map(|name| quoted(name)).join(", ");
    let faces = if faces.is_empty() { faces } else { format!("; faces {faces}") };
    let is_bare = solid.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    format!(
        "{} = {{ material = \"metal\" }}  # volume {}; {} from ({}){faces}",
        if is_bare { solid.name.clone() } else { quoted(&solid.name) },
        significant(solid.volume * scale.powi(3), 4),
        extent.join(" x "),
        low.join(", ")
    )
}

/// The text of a model that is to be saved as `model`.
pub fn of_assembly(assembly: &Assembly, model: &Path) -> String {
    let [cad, model] = [&assembly.path, model].map(|path| absolute(path).unwrap_or_else(|_| path.into()));
    let path = model.parent().and_then(|folder| cad.strip_prefix(folder).ok()).unwrap_or(&cad);
    let (scale, unit) = match assembly.unit {
        Some(unit) => (unit * MILLIMETRE, "turns the unit that the file states into metres"),
        None => (1.0, "the file states no unit; if the extents below are millimetres, make this 0.001"),
    };
    format!(
        r#"# A first model of a CAD file, in metres, watts and degrees Celsius. The material and the cooling are only examples.
# `sciagents check` shows which solids touch, and `sciagents run` solves.

[defaults]
cad = {path}
place.scale = {scale}  # {unit}

[material]
metal = {{ diffusion = 200 }}

# Each solid is a subdomain, and those that touch are joined. Give one a `total_source` to heat it. A name with a wildcard,
# such as "cell*", stands for all the solids that match it.
[subdomain]
{subdomains}

# Pick other faces with `where`, or with `on` and the name or the number of a face.
[boundary.air]
rest = true
convection = 10
ambient = 20

[probe]
hottest = {{ reduce = "max" }}
"#,
        path = quoted(&path.to_string_lossy()),
        subdomains = assembly.solids.iter().map(|solid| subdomain(solid, scale)).join("\n"),
        scale = rounded(scale),
    )
}
