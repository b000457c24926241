//! A whole stand-in as a Dirichlet-to-Neumann map on its outside solver's points, the ports: values in, fluxes out.
//! Each component of a vector field counts as a node and as a port of its own.

use itertools::Itertools;

use crate::linalg::{Singular, SparseFactor, SparseMatrix, Symmetry, Triplets};
use crate::mesh::classes;
use crate::physics::Term;
use crate::physics::stand_in::Body;

const NONE: u32 = u32::MAX;

pub struct SurrogateOperator {
    /// The stiffness matrix on all nodes, for a `factor` of one.
    matrix: SparseMatrix,
    ports: Vec<usize>,
    components: usize,
    /// The nodes that are neither ports nor constrained to zero. `inner_factor` factors their matrix.
    inner: Vec<usize>,
    inner_factor: Option<SparseFactor>,
    /// The nodes, other than ports, that are constrained to zero.
    pub held: Vec<usize>,
    pub factor: f64,
    /// The facets of the skin that have ports.
    pub faces: Vec<Face>,
    /// The leak coefficients, as in `SurrogateParameters`. `leak` is their matrix on the ports.
    leaks: Vec<f64>,
    leak: SparseMatrix,
}

/// One component of the leak through one facet.
pub struct Face {
    /// The leak's place among all.
    pub number: usize,
    pub component: usize,
    pub ports: Vec<usize>,
    pub area: f64,
    /// The lower triangle of the facet's mass matrix, by port.
    mass: Vec<(usize, usize, f64)>,
}

impl Face {
    fn new(body: &Body, [facet, component]: [usize; 2], port_of: &[u32], term: &mut Term) -> Self {
        body.leak_term(&body.mesh.skin[facet], &[1.0; 3][..body.components], term);
        let rows = (component..term.dofs.len()).step_by(body.components).collect_vec();
        let ports = rows.iter().map(|&row| port_of[term.dofs[row] as usize] as usize).collect_vec();
        let pairs = (0..ports.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let mass = pairs.map(|(i, j)| (ports[i], ports[j], term.entry(rows[i], rows[j]))).collect_vec();
        let area = mass.iter().map(|&(i, j, entry)| if i == j { entry } else { 2.0 * entry }).sum();
        Self { number: facet * body.components + component, component, ports, area, mass }
    }
}

fn add(entries: &mut Triplets, term: &Term, number: impl Fn(u32) -> u32) {
    for (i, &row) in term.dofs.iter().enumerate() {
        (0..=i).for_each(|j| entries.add(number(row), number(term.dofs[j]), term.entry(i, j)));
    }
}

fn numbers(count: usize, members: &[usize]) -> Vec<u32> {
    let mut numbers = vec![NONE; count];
    (0..).zip(members).for_each(|(number, &node)| numbers[node] = number);
    numbers
}

impl SurrogateOperator {
    /// The replica cannot `apply_schur` until `constrain` has been called.
    pub fn new(body: &Body, ports: &[usize], faces: &[usize]) -> Self {
        let (components, size) = (body.components, body.mesh.points.len() * body.components);
        let (mut entries, mut term) = (Triplets::new(Symmetry::Definite, 0), Term::new(components, Symmetry::Definite));
        for cell in 0..body.mesh.cell_count() {
            body.cell_term(cell, 1.0, &mut term);
            add(&mut entries, &term, |node| node);
        }
        let port_of = numbers(size, ports);
        let faces = faces.iter().cartesian_product(0..components);
        Self {
            faces: faces.map(|(&facet, component)| Face::new(body, [facet, component], &port_of, &mut term)).collect(),
            leaks: vec![0.0; body.mesh.skin.len() * components],
            matrix: SparseMatrix::new(size, &entries),
            components,
            ports: ports.to_vec(),
            inner: Vec::new(),
            inner_factor: None,
            held: Vec::new(),
            factor: 1.0,
            leak: SparseMatrix::new(ports.len(), &Triplets::new(Symmetry::Definite, 0)),
        }
    }

    /// The diagonal at the ports: the flux that raises one port by a unit while all other nodes stay fixed.
    pub fn diagonal(&self) -> Vec<f64> {
        let all = self.matrix.diagonal();
        self.ports.iter().zip(self.leak.diagonal()).map(|(&node, leak)| self.factor * all[node] + leak).collect()
    }

    /// Constrains these nodes to zero, and also each body that has no port or constraint: at one node, or a solid
    /// at every node.
    pub fn constrain(&mut self, held: Vec<usize>) -> Result<(), Singular> {
        let size = self.matrix.size();
        let pairs = || (0..size).flat_map(|column| self.matrix.pairs_of(column));
        let body_of = classes(size, pairs().map(|(i, j, _)| [i as usize, j as usize]));
        let (mut is_given, mut is_fixed) = (vec![false; size], vec![false; size]);
        self.ports.iter().chain(&held).for_each(|&node| (is_given[node], is_fixed[body_of[node]]) = (true, true));
        let is_loose = |&node: &usize| !is_fixed[body_of[node]] && (body_of[node] == node || self.components > 1);
        let loose = (0..size).filter(is_loose).collect_vec();
        loose.iter().for_each(|&node| is_given[node] = true);
        let inner = is_given.iter().positions(|is_given| !is_given).collect_vec();

        let (numbers, mut entries) = (numbers(size, &inner), Triplets::new(Symmetry::Definite, 0));
        let diagonal = (0..).zip(self.matrix.diagonal()).map(|(i, value)| (i, i, value));
        for (i, j, value) in diagonal.chain(pairs().map(|(i, j, values)| (i, j, values[0]))) {
            let [i, j] = [i, j].map(|node| numbers[node as usize]);
            if i != NONE && j != NONE {
                entries.add(i, j, value);
            }
        }
        let factor = (!inner.is_empty()).then(|| SparseFactor::new(&SparseMatrix::new(inner.len(), &entries)));
        (self.inner, self.inner_factor, self.held) = (inner, factor.transpose()?, [held, loose].concat());
        Ok(())
    }

    pub fn leaks(&self) -> &[f64] {
        &self.leaks
    }

    /// Sets the leak coefficients. Only the replica's `faces` may have one.
    pub fn set_leaks(&mut self, leaks: &[f64]) {
        let mut entries = Triplets::new(Symmetry::Definite, 0);
        for face in self.faces.iter().filter(|face| leaks[face.number] != 0.0) {
            face.mass.iter().for_each(|&(i, j, entry)| entries.add(i as u32, j as u32, leaks[face.number] * entry));
        }
        (self.leaks, self.leak) = (leaks.to_vec(), SparseMatrix::new(self.ports.len(), &entries));
    }

    /// Gives all the replica's `faces` the same leak coefficient.
    pub fn set_even_leak(&mut self, leak: f64) {
        let mut leaks = vec![0.0; self.leaks.len()];
        self.faces.iter().for_each(|face| leaks[face.number] = leak);
        self.set_leaks(&leaks);
    }

    /// The fluxes that sustain these values at the ports, for a `factor` of one and no leak.
    pub fn conducted(&self, values: &[f64]) -> Vec<f64> {
        // Round-off in a constant offset would drown the fluxes of a good conductor.
        let level = values.first().copied().filter(|_| self.held.is_empty() && self.components == 1).unwrap_or(0.0);
        let mut field = vec![0.0; self.matrix.size()];
        self.ports.iter().zip(values).for_each(|(&node, value)| field[node] = value - level);
        let residual = |field: &[f64], nodes: &[usize]| {
            let mut all = vec![0.0; field.len()];
            self.matrix.multiply_add(1.0, field, &mut all);
            nodes.iter().map(|&node| all[node]).collect_vec()
        };
        if let Some(factor) = &self.inner_factor {
            let mut inside = residual(&field, &self.inner);
            factor.solve(&mut inside);
            self.inner.iter().zip(inside).for_each(|(&node, value)| field[node] = -value);
        }
        residual(&field, &self.ports)
    }

    pub fn leaked(&self, values: &[f64]) -> Vec<f64> {
        let mut fluxes = vec![0.0; values.len()];
        self.leak.multiply_add(1.0, values, &mut fluxes);
        fluxes
    }

    pub fn apply_schur(&self, values: &[f64]) -> Vec<f64> {
        let both = self.conducted(values).into_iter().zip(self.leaked(values));
        both.map(|(conducted, leaked)| self.factor * conducted + leaked).collect()
    }
}
