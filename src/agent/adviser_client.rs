//! How solvers and relaxers ask the adviser, who lives on the root.
//!
//! They ask twice. A solver's first question goes with its survey, and is answered in its brief. Once it has meshed
//! and its subrelaxers know the interfaces, they ask how to relax, into what pieces to cut, and where to send them.

use super::part::Part;
use super::relaxer::{Link, Subrelaxer};
use crate::adviser::experience::factored_in;
use crate::adviser::{Adviser, Findings, Method, Question, Share};
use crate::bus::Bus;
use crate::mesh::Shape;
use crate::model::Model;
use crate::physics::conductivity::Tensor;
use crate::protocol::{Field, Topic};

#[derive(Default)]
pub struct AdviserClient {
    /// Present on the root, once the surveys are in.
    pub adviser: Option<Adviser>,
    /// For how many seconds the adviser wants each rank to benchmark its factoring rate, if at all.
    pub trial: Option<f64>,
    /// The method in the adviser's last answer.
    pub method: Method,
}

impl AdviserClient {
    /// Asks the adviser, and updates the method and the share in each part's brief.
    pub async fn ask(&mut self, bus: &Bus<'_>, model: &Model, parts: &mut [Part<'_>], subrelaxers: &[Vec<Subrelaxer>]) {
        let findings = parts.iter().zip(subrelaxers).map(|(part, subrelaxers)| findings(part, subrelaxers)).collect();
        let question = Question { findings, strength: self.trial.map(|seconds| strength(bus, seconds)) };
        let answer = |questions| self.adviser.as_mut().expect("the root has the adviser").answer(model, questions);
        let (method, shares): (Method, Vec<Share>) = bus.consult(Topic::Advice, question, answer).await;
        self.method = method;
        for (part, share) in parts.iter_mut().zip(shares) {
            (part.brief.method, part.brief.share) = (method, share);
        }
    }
}

/// The unknowns that this rank factors in a second.
fn strength(bus: &Bus<'_>, seconds: f64) -> f64 {
    let (started, factored) = (bus.seconds(), factored_in(seconds));
    bus.spend(seconds);
    factored / (bus.seconds() - started)
}

fn findings(part: &Part, subrelaxers: &[Subrelaxer]) -> Findings {
    let linked = subrelaxers.iter().filter(|subrelaxer| subrelaxer.links.iter().any(|&link| link != Link::Apart));
    let coupled = linked.clone().filter(|subrelaxer| subrelaxer.links.contains(&Link::Couples));
    let trace = |k: Tensor| k[0][0] + k[1][1] + k[2][2];
    let shape = part.mesh.shapes[0];
    // A plate of one layer has two faces on its skin for each hexahedron or prism, and for three tetrahedra.
    let cells_a_layer = if shape == Shape::Tetrahedron { 3.0 } else { 1.0 };
    let cell_layers = 2.0 * part.mesh.cell_count() as f64 / (cells_a_layer * part.mesh.skin.len() as f64);
    Findings {
        nodes_a_cell: shape.node_count(part.element()),
        layers: 1.0 + cell_layers * f64::from(part.element() as u8),
        subdomain: part.index(),
        nodes: part.mesh.node_count(part.element()),
        cells: part.mesh.cell_count(),
        ghosts: coupled.map(|subrelaxer| subrelaxer.own.wanted.len()).sum(),
        stiffness: (0..part.model.fields.len() as u16)
            .map(|field| trace(part.stiffness(Field(field), part.mesh.cell_count() / 2)))
            .collect(),
        neighbours: linked.map(|subrelaxer| subrelaxer.neighbour.subdomain).collect(),
    }
}
