//! Numbers a piece's unknowns, and sums its terms into one system.

use rustc_hash::FxHashMap;

use super::problem::Problem;
use super::terms::Term;
use crate::fault::Result;
use crate::linalg::{SymmetricMatrix, Triplets};
use crate::model::Model;
use crate::protocol::{Label, Piece, Role, Unknown};

/// In place of the unknown of a node that has none.
pub const NONE: u32 = u32::MAX;

pub struct Numbering {
    /// For each node.
    pub unknowns: Vec<u32>,
    pub count: usize,
    /// For each node: the value that it is held at, or zero.
    pub given: Vec<f64>,
    /// The unknowns that other pieces may hold too.
    pub labelled: FxHashMap<Label, u32>,
}

impl Numbering {
    fn new(problem: &Problem) -> Self {
        const PENDING: u32 = NONE - 1;
        let (mesh, nodes) = (&problem.piece.mesh, problem.node_count());
        let mut unknowns = vec![PENDING; nodes];
        if problem.piece.element != mesh.order {
            unknowns.fill(NONE);
            (0..mesh.cell_count())
                .flat_map(|cell| problem.cell_nodes(cell))
                .for_each(|&node| unknowns[node as usize] = PENDING);
        }
        let (mut given, mut labelled) = (vec![0.0; nodes], FxHashMap::default());
        for (node, _, tag) in problem.tags() {
            let next = labelled.len() as u32;
            (unknowns[node], given[node]) = match tag.value {
                Some(value) => (NONE, value),
                None => (*labelled.entry(tag.label).or_insert(next), 0.0),
            };
        }
        let mut count = labelled.len();
        for unknown in unknowns.iter_mut().filter(|unknown| **unknown == PENDING) {
            *unknown = count as u32;
            count += 1;
        }
        Self { unknowns, count, given, labelled }
    }
}

/// What the cells add to the balance of flows.
#[derive(Default)]
pub struct Bulk {
    pub source: f64,
    pub source_magnitude: f64,
    /// For each node, what the reaction absorbs for each unit of `u` there. Empty if there is no reaction.
    pub absorption: Vec<f64>,
}

struct Sums {
    entries: Triplets,
    load: Vec<f64>,
    leak: Vec<f64>,
}

impl Sums {
    /// Nodes that are held at a value move to the right-hand side.
    #[inline(always)]
    fn add(&mut self, term: &Term, numbering: &Numbering) {
        let count = term.nodes.len();
        for (i, &node) in term.nodes.iter().enumerate() {
            let row = numbering.unknowns[node as usize];
            if row != NONE {
                self.load[row as usize] += term.load[i];
                self.leak[row as usize] += term.leak[i];
                self.entries.add(row, row, term.matrix[i * count + i]);
            }
            for (&other, &entry) in term.nodes[..i].iter().zip(&term.matrix[i * count..]) {
                match (row, numbering.unknowns[other as usize]) {
                    (NONE, NONE) => {}
                    (NONE, free) => self.hold(free, entry, numbering.given[node as usize]),
                    (free, NONE) => self.hold(free, entry, numbering.given[other as usize]),
                    // A ghost may be the same unknown as an own node, and then both triangles fall on the diagonal.
                    (row, column) => self.entries.add(row, column, if row == column { 2.0 * entry } else { entry }),
                }
            }
        }
    }

    fn hold(&mut self, free: u32, entry: f64, value: f64) {
        self.load[free as usize] -= entry * value;
        self.leak[free as usize] -= entry;
    }
}

pub struct Assembled<'m> {
    pub(super) problem: Problem<'m>,
    pub(super) numbering: Numbering,
    pub(super) matrix: SymmetricMatrix,
    pub(super) load: Vec<f64>,
    pub(super) leak: Vec<f64>,
    pub(super) bulk: Bulk,
    /// Whether the piece's own conditions fix the level of its solution.
    pub is_anchored: bool,
}

impl<'m> Assembled<'m> {
    pub fn new(model: &'m Model, piece: Piece) -> Result<Self> {
        let problem = Problem::new(model, piece)?;
        let numbering = Numbering::new(&problem);
        let (mesh, count) = (&problem.piece.mesh, numbering.count);
        let entries = Triplets::with_capacity(mesh.nodes.len() * (problem.cell_nodes(0).len() + 1) / 2);
        let mut sums = Sums { entries, load: vec![0.0; count], leak: vec![0.0; count] };
        let (mut term, mut bulk) = (Term::new(), Bulk::default());
        if problem.subdomain.reaction.value.as_constant() != Some(0.0) {
            bulk.absorption = vec![0.0; mesh.points.len()];
        }

        for cell in 0..mesh.cell_count() {
            problem.cell_term(cell, &mut term)?;
            sums.add(&term, &numbering);
            let source: f64 = term.load[..term.nodes.len()].iter().sum();
            bulk.source += source;
            bulk.source_magnitude += source.abs();
            if !bulk.absorption.is_empty() {
                term.nodes.iter().zip(&term.leak).for_each(|(&node, leak)| bulk.absorption[node as usize] += leak);
            }
        }
        let mut is_anchored =
            problem.tags().any(|(_, _, tag)| tag.value.is_some()) || bulk.absorption.iter().any(|&a| a > 0.0);
        for surface in 0..problem.piece.surfaces.len() {
            problem.surface_term(surface, &mut term)?;
            sums.add(&term, &numbering);
            is_anchored |= term.leak[..term.nodes.len()].iter().any(|&leak| leak > 0.0);
        }
        let matrix = SymmetricMatrix::new(count, &sums.entries);
        Ok(Self { problem, numbering, matrix, load: sums.load, leak: sums.leak, bulk, is_anchored })
    }

    pub fn piece(&self) -> &Piece {
        &self.problem.piece
    }

    pub fn unknown_count(&self) -> usize {
        self.numbering.count
    }

    /// The unknowns that other pieces may hold too.
    pub fn candidates(&self) -> Vec<Unknown> {
        self.numbering.labelled.keys().map(|&label| Unknown { label, component: 0 }).collect()
    }

    /// For each unknown, a thousandth of the penalty that it would get from the parts of its facets which lie across
    /// from no cell of this piece. A sliver alone leaves its ghosts all but undetermined.
    pub(super) fn slack(&self) -> Vec<f64> {
        let problem = &self.problem;
        let mut unseen = indexmap::IndexMap::new();
        for (index, surface) in problem.piece.surfaces.iter().enumerate() {
            if let Role::Coupled(coupling) = &surface.role {
                let first_sight = || (coupling.map.measure(), problem.penalties[index]);
                unseen.entry(&problem.partners[index]).or_insert_with(first_sight).0 -=
                    surface.region.measure(&problem.maps(surface).1);
            }
        }
        let mut slack = vec![0.0; self.numbering.count];
        for (ghosts, (measure, penalty)) in unseen {
            for unknown in
                ghosts.iter().map(|&ghost| self.numbering.unknowns[ghost as usize]).filter(|&unknown| unknown != NONE)
            {
                slack[unknown as usize] += 1e-3 * penalty * measure.max(0.0) / ghosts.len() as f64;
            }
        }
        slack
    }
}
