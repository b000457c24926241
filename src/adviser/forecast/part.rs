//! What one subdomain costs. The constants are microseconds and bytes, fitted to runs on pairs of squares and cubes. A
//! change to any constant needs a new `history::FORMULAS`.

use super::Timetable;
use crate::adviser::choices::Choice;
use crate::adviser::method::Conditioning;
use crate::adviser::{Method, piece_count};
use crate::expr::{Expr, Variable};
use crate::fault::Place;
use crate::mesh::figure::Resolution;
use crate::model::{Element, Geometry, Model, Relaxation, Subdomain};
use crate::physics::has_gentle_laws;

/// What all parts have in common.
pub struct Setting {
    dim: usize,
    method: Method,
    timetable: Timetable,
    conditioning: Conditioning,
    has_formulas: bool,
    is_nonlinear: bool,
    has_gentle_laws: bool,
    has_varying_boundary: bool,
    has_substeps: bool,
    is_axisymmetric: bool,
    /// How many times the displacement is solved.
    deformations: f64,
}

/// The microseconds and the bytes for each unknown of one field.
struct Rates {
    setup: f64,
    iteration: f64,
    /// What each solve takes besides its iterations.
    solve: f64,
    bytes: f64,
}

/// The cost of one subdomain. Times are in seconds of one core.
pub struct Part {
    pub meshing: f64,
    pub work: f64,
    pub writing: f64,
    pub pieces: f64,
    pub bytes: f64,
}

impl Setting {
    pub fn new(model: &Model, dim: usize, choices: &[Choice], method: Method, timetable: Timetable) -> Self {
        let is_read = model.probes.iter().any(|probe| probe.of.reads_solid());
        let laws = model.boundaries.iter().flat_map(|boundary| boundary.laws.values());
        Self {
            dim,
            method,
            timetable,
            conditioning: Conditioning::of(model, dim, choices),
            has_formulas: model.has_formulas(),
            is_nonlinear: !model.is_linear(),
            has_gentle_laws: model.scalar_fields().into_iter().all(|field| has_gentle_laws(model, field)),
            has_varying_boundary: any_uses(laws.flat_map(|law| law.expressions()), &[Variable::T]),
            has_substeps: model.has_subcycling(),
            is_axisymmetric: model.is_axisymmetric,
            deformations: (1 + if is_read { timetable.steps } else { timetable.written_steps }) as f64,
        }
    }

    fn is_multilevel(&self) -> bool {
        self.method.relaxation == Relaxation::Multilevel
    }

    /// The number of linear solves of the heat equation.
    fn solves(&self) -> f64 {
        match (self.timetable.steps as f64, self.is_nonlinear) {
            (0.0, false) => 1.0,
            (0.0, true) => 6.0,
            (steps, false) => steps,
            (steps, true) => 2.4 * steps,
        }
    }

    /// The iterations of one solve that has no initial guess.
    fn first_iterations(&self, is_solid: bool) -> f64 {
        let Conditioning { peclet, waves, poisson, .. } = self.conditioning;
        match () {
            _ if self.has_formulas => 30.0,
            _ if !self.is_multilevel() => 9.0 + if is_solid { 3.0 } else { 0.0 },
            _ if is_solid => 10.0 / (1.0 - 2.0 * poisson.min(0.499)).sqrt(),
            _ => 11.0 + 8.0 * peclet.min(100.0).sqrt() + 5.0 * waves.min(6.0).powi(2),
        }
    }

    /// The iterations of all solves of the heat equation. Later solves start from earlier ones, and so take fewer.
    pub fn iterations(&self) -> f64 {
        let (first, solves) = (self.first_iterations(false), self.solves());
        match self.timetable {
            Timetable { steps: 0, .. } => first * solves.powf(0.8),
            _ if self.is_nonlinear => 0.25 * first * solves,
            Timetable { starts, .. } => 2.0 * first * starts as f64 * (solves / starts as f64).ln_1p() + 0.2 * solves,
        }
    }

    fn rates(&self, choice: &Choice, pieces: f64, components: f64, is_general: bool) -> Rates {
        let (is_solid, is_flat) = (components > 1.0, self.dim == 2);
        let either = |heat: f64, solid: f64| if is_solid { solid } else { heat };
        let sides = if is_general { 2.0 } else { 1.0 };
        let in_time = if self.timetable.steps > 0 && !is_solid { 1.0 } else { 0.0 };
        let kept_matrix = if self.is_nonlinear && !is_solid { 250.0 } else { 0.0 };
        if self.is_multilevel() {
            // Rows are longer in 3D, and with more nodes in a cell.
            let row = if is_flat { 0.6 } else { 0.7 + 0.07 * choice.nodes_a_cell };
            let own_bytes =
                if is_flat { either(440.0, 600.0) } else { either(540.0 + 24.0 * choice.nodes_a_cell, 1450.0) };
            let directions =
                16.0 * self.iterations().min(30.0) * in_time + 16.0 * (sides - 1.0) * self.first_iterations(false);
            return Rates {
                setup: row * either(0.8, 1.3) * sides,
                iteration: row * either(0.06, 0.11) * sides,
                solve: 0.15,
                bytes: own_bytes * (0.6 + 0.4 * sides + 0.4 * in_time) + directions + kept_matrix,
            };
        }
        let size = choice.nodes * components / pieces / 2000.0;
        let mut rates = if is_flat {
            let bytes = either(510.0, 790.0) * size.powf(0.1) + 160.0 * in_time;
            Rates {
                setup: either(0.5, 1.05) * size.powf(0.2),
                iteration: either(0.01, 0.03),
                solve: either(0.06, 0.1),
                bytes,
            }
        } else {
            // A piece of a sheet has cuts along its edges only.
            let is_sheet = choice.nodes > 100.0 * choice.layers.powi(3);
            let fullness = if is_sheet { (choice.layers / (choice.nodes / pieces).cbrt()).min(1.0) } else { 1.0 };
            let dense = fullness * size.powf(0.7).min(size.powf(0.4));
            let bytes = either(3000.0, 5600.0) * (0.25 + 0.75 * fullness) * size.powf(0.35) + 300.0 * in_time;
            Rates { setup: either(5.7, 16.0) * dense, iteration: either(0.14, 0.4) * dense, solve: 0.22, bytes }
        };
        let Conditioning { peclet, waves, poisson, .. } = self.conditioning;
        // Where the iteration is slow, whole faces join the coarse problem.
        let (slower, larger) = match () {
            _ if self.has_formulas => (if is_flat { 5.0 } else { 2.5 }, 1.9),
            _ if is_solid && poisson > 0.48 => (3.5, 3.2),
            _ if !is_solid && waves > if is_flat { 6.0 } else { 2.0 } => (4.0, 2.6),
            _ if !is_solid && peclet > 30.0 && !is_flat => (2.0, 1.7),
            _ => (1.0, 1.0),
        };
        rates.setup *= sides * slower;
        rates.iteration *= sides;
        rates.bytes = rates.bytes * (0.25 + 0.75 * sides) * larger + kept_matrix;
        rates
    }
}

fn any_uses<'e>(all: impl Iterator<Item = (&'e Expr, &'e Place)>, variables: &[Variable]) -> bool {
    all.into_iter().any(|(expr, _)| expr.uses_any(variables))
}

impl Part {
    pub fn new(setting: &Setting, subdomain: &Subdomain, choice: &Choice) -> Self {
        let (dim, Choice { nodes, cells, nodes_a_cell, ghosts, .. }) = (setting.dim as f64, choice);
        let pieces = (piece_count(subdomain, setting.dim, *nodes, setting.method) as f64).min(*cells);
        let making = match (&subdomain.geometry.value, choice.advice.resolution) {
            (Geometry::File { .. } | Geometry::Cad { .. } | Geometry::Extrusion { .. }, _) => 0.7,
            (Geometry::Figure(figure), Some(Resolution::Size(_)))
                if figure.grid_extent(&subdomain.transform).is_none() =>
            {
                0.65
            }
            _ => 0.0,
        };
        let meshing = 60.0
            + (0.1 * dim - 0.15) * nodes
            + (0.05 + making * choice.unrefined) * cells
            + (15.0 * dim - 25.0) * ghosts;
        let scalars = subdomain.equations.values().map(|equation| Self::heat(setting, equation, choice, pieces));
        let heat = scalars.fold([0.0; 2], |sum, more| [sum[0] + more[0], sum[1] + more[1]]);
        let solid = Self::solid(setting, subdomain, choice, pieces);
        let arrays = subdomain.equations.len() as f64 + 4.0 * subdomain.elasticity.iter().count() as f64;
        let writing = arrays * (0.3 * nodes + 0.015 * (dim - 1.0) * nodes_a_cell * cells);
        Self {
            meshing: 1e-6 * meshing,
            work: 1e-6 * (heat[0] + solid[0] + 50.0 * pieces),
            writing: 1e-6 * writing * (1.0 + 0.6 * setting.timetable.written_steps as f64),
            pieces,
            // A steady run frees the factors of `u` before it makes those of the displacement.
            bytes: if setting.timetable.steps > 0 { heat[1] + solid[1] } else { heat[1].max(solid[1] + 0.3 * heat[1]) },
        }
    }

    /// The entries of all element matrices, counted more often where they need more quadrature points.
    fn entries(setting: &Setting, choice: &Choice) -> f64 {
        let is_simplex = [[3.0, 6.0], [4.0, 10.0]][setting.dim - 2].contains(&choice.nodes_a_cell);
        let points = if is_simplex { 1.0 } else { 2.0 } * if setting.is_axisymmetric { 1.5 } else { 1.0 };
        choice.cells * choice.nodes_a_cell.powi(2) * points
    }

    /// The work and the memory of one scalar equation.
    fn heat(setting: &Setting, heat: &crate::model::ScalarEquation, choice: &Choice, pieces: f64) -> [f64; 2] {
        let Timetable { steps, starts, .. } = setting.timetable;
        let (flows, follows_u) =
            (heat.velocity.is_some(), heat.expressions().any(|(it, _)| it.uses(Variable::U) || it.has_inputs()));
        let assembly = match () {
            _ if choice.advice.element == Element::Differences => (1.5 * setting.dim as f64 - 1.8) * choice.cells,
            _ if flows && choice.peclet(setting.dim) > 1.0 => 0.22 * Self::entries(setting, choice),
            _ if flows => 0.14 * Self::entries(setting, choice),
            _ if follows_u => 0.085 * Self::entries(setting, choice),
            _ if any_uses(heat.expressions(), &Variable::POSITION) => 0.015 * Self::entries(setting, choice),
            _ => 0.009 * Self::entries(setting, choice),
        };
        let is_general = flows || !heat.is_linear() || choice.features.wavelength.is_finite();
        let rates = setting.rates(choice, pieces, 1.0, is_general);
        let solves = setting.solves();
        let fresh = if steps > 0 { 2.0 * starts as f64 } else { 1.0 };
        let varies = |expr: &Expr| expr.uses(Variable::T);
        let in_matrix =
            heat.expressions().filter(|(_, place)| **place != heat.source.place).any(|(expr, _)| varies(expr));
        let in_load = heat.expressions().any(|(expr, _)| varies(expr)) || setting.has_varying_boundary;
        let (assemblies, setups) = match () {
            // The chord method needs few new matrices, and a residual for each solve.
            _ if steps > 0 && setting.has_gentle_laws && (setting.is_nonlinear || in_matrix) => {
                (4.0 * fresh + 0.1 * solves, 4.0 * fresh + 0.03 * solves)
            }
            _ if !heat.is_linear() || (steps > 0 && in_matrix) => (solves + 1.0, 0.8 * solves),
            // Only the pieces along a nonlinear boundary or interface change.
            _ if setting.is_nonlinear => {
                (fresh + 0.7 * solves, solves * if setting.is_multilevel() { 1.0 } else { 0.5 })
            }
            _ if steps > 0 && in_load => (2.0 * fresh + 0.6 * solves, 0.85 * fresh),
            _ if steps > 0 => (2.0 * fresh, 0.85 * fresh),
            _ => (1.0, 1.0),
        };
        let solving = setting.iterations() * rates.iteration + solves * rates.solve;
        // The two sides of a step with substeps are iterated.
        let rounds = if setting.has_substeps { 3.0 * heat.substeps as f64 } else { 1.0 };
        // Flows are read by assembling again.
        let assembling = assembly * (assemblies + if flows { 1.0 } else { 0.2 });
        let work = assembling + choice.nodes * (setups * rates.setup + rounds * solving);
        [work, (choice.nodes + choice.ghosts) * rates.bytes * heat.substeps.min(2) as f64]
    }

    fn solid(setting: &Setting, subdomain: &Subdomain, choice: &Choice, pieces: f64) -> [f64; 2] {
        let Some(solid) = &subdomain.elasticity else { return [0.0; 2] };
        let (dim, solves) = (setting.dim as f64, setting.deformations);
        let varies = solid.thermal.is_some() || any_uses(solid.expressions(), &Variable::POSITION);
        let assembly = if varies { 0.014 } else { 0.009 } * dim * dim * Self::entries(setting, choice);
        let rates = setting.rates(choice, pieces, dim, false);
        let solving = setting.first_iterations(true) * solves.powf(0.6) * rates.iteration + solves * rates.solve;
        let work = assembly * (0.7 + 0.3 * solves) + dim * choice.nodes * (rates.setup + solving);
        [work, dim * (choice.nodes + choice.ghosts) * rates.bytes]
    }
}
