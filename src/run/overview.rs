//! What `check` found, whose members are the keys of `check --json`.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::Run;
use super::expectation::Expectation;
use crate::adviser::Recommendation;
use crate::agent::messages::Report;
use crate::mesh::figure::Resolution;
use crate::model::{Model, Subdomain};

#[derive(Debug, Serialize)]
pub struct Overview {
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub dimension: usize,
    pub unknowns: usize,
    pub ranks: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    pub subdomains: IndexMap<String, Choices>,
    pub interfaces: IndexMap<String, Interface>,
    pub boundaries: IndexMap<String, Boundary>,
    pub advice: Vec<Recommendation>,
    pub expected: Expectation,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Choices {
    /// Of an outside part, the words of its command, or the name of its linked solver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solver: Option<Vec<String>>,
    /// The names of the fields that the part has: `u`, `displacement` and the named ones.
    pub fields: Vec<String>,
    /// The area or the volume, and the corners of the box around the part.
    pub measure: f64,
    pub bounds: [Vec<f64>; 2],
    pub element: &'static str,
    /// The elements of the named fields that differ from the part's.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub field_elements: IndexMap<String, &'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cells: Option<Vec<usize>>,
    #[serde(skip)]
    pub is_generated: bool,
    pub split: usize,
    /// Those of the keys above that the user left open.
    pub advised: Vec<&'static str>,
    pub unknowns: usize,
    pub ranks: Vec<usize>,
}

#[derive(Debug, Serialize)]
pub struct Interface {
    pub from: String,
    pub to: String,
    pub measure: f64,
    pub matching: bool,
    pub relaxation: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Boundary {
    pub measure: f64,
}

impl Overview {
    /// Only the root has an overview.
    pub(super) fn new(run: &Run) -> Option<Self> {
        let (supervisor, network, adviser) =
            (&run.supervisor, run.network.as_ref()?, run.adviser_client.adviser.as_ref()?);
        let (model, pieces) = (supervisor.model, network.subdomains.iter().map(|report| report.pieces).collect_vec());
        let interfaces = network.interfaces.iter().map(|(&id, found)| {
            let ([from, to], relaxation) = (model.interface_sides(id), supervisor.relaxation(id).name());
            let interface = Interface { from, to, measure: found.measure, matching: found.is_matching, relaxation };
            (model.interface_name(id), interface)
        });
        let subdomains = model.subdomains.iter().zip(&network.subdomains);
        let boundaries = model.boundaries.iter().zip(&network.boundaries);
        Some(Self {
            status: "valid",
            title: model.title.clone(),
            dimension: network.dim,
            unknowns: network.unknowns(),
            ranks: run.bus.ranks(),
            steps: run.schedule.as_ref().map(|schedule| schedule.step_count),
            subdomains: subdomains
                .map(|(subdomain, report)| {
                    (
                        subdomain.name.clone(),
                        Choices::new(model, subdomain, report, adviser.outline(report.subdomain).measure, network.dim),
                    )
                })
                .collect(),
            interfaces: interfaces.collect(),
            boundaries: boundaries.map(|(boundary, &measure)| (boundary.name.clone(), Boundary { measure })).collect(),
            advice: adviser.recommendations(model, &pieces, &network.interfaces.keys().copied().collect_vec()),
            expected: run.expectation(adviser),
            warnings: network.warnings.clone(),
        })
    }
}

impl Choices {
    fn new(model: &Model, subdomain: &Subdomain, report: &Report, measure: f64, dim: usize) -> Self {
        let (size, cells) = match report.resolution {
            Some(Resolution::Size(size)) => (Some(size), None),
            Some(Resolution::Cells(counts) | Resolution::AboutCells(counts)) => (None, Some(counts[..dim].to_vec())),
            None => (None, None),
        };
        let open = [
            ("element", subdomain.element.is_none()),
            ("size", size.is_some() && subdomain.resolution.is_none()),
            ("cells", cells.is_some() && subdomain.resolution.is_none()),
            ("split", subdomain.split.is_none()),
        ];
        let field_elements = subdomain.equations.iter().filter_map(|(&field, equation)| {
            let own = equation.element.filter(|&own| own != report.element)?;
            Some((model.name_of(field).to_owned(), own.name()))
        });
        Self {
            solver: subdomain.solver.as_ref().map(|solver| solver.program.words().to_vec()),
            fields: subdomain.fields().map(|field| model.name_of(field).to_owned()).collect(),
            measure,
            bounds: [report.bounds.low, report.bounds.high].map(|corner| corner[..dim].to_vec()),
            element: report.element.name(),
            field_elements: field_elements.collect(),
            size,
            cells,
            is_generated: subdomain.mesh_file().is_none(),
            split: report.pieces,
            advised: open.into_iter().filter_map(|(key, is_open)| is_open.then_some(key)).collect(),
            unknowns: report.unknowns,
            ranks: report.ranks.clone(),
        }
    }
}
