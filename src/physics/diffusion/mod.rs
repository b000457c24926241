//! `capacity (du/dt + velocity · grad u) - div(diffusion grad u) + reaction u = source`, in weak form.

mod batch;
mod bounds;
mod carried;
mod cell;
mod crossing;
mod exchange;
mod latent;
mod nitsche;
mod surface;
mod wall;

use rustc_hash::{FxHashMap, FxHashSet};
pub use wall::wall_quadrature;

use super::coefficients::Coefficients;
use super::law_integral::LawIntegral;
use super::{Properties, Reach, State, Term, Terms, WeakForm};
use crate::expr::Variable;
use crate::fault::Result;
use crate::linalg::{vectorised, widest};
use crate::mesh::{CellBatch, Point, point};
use crate::protocol::{Surface, SurrogateParameters, TimeLevel};
use crate::space::{CellRules, Layout, SurfaceRules};

/// The weak form of a scalar field on one piece. Its terms are in this order: cells, surfaces, convection across each
/// surface, walls, and the weak surfaces of a fluid.
pub struct DiffusionForm<'m> {
    layout: Layout<'m>,
    pub coefficients: Coefficients<'m>,
    /// Nitsche's penalty for each surface. It is per unit of diffusion if that depends on more than position.
    pub(super) penalties: Vec<f64>,
    /// The outward direction at each Dirichlet node of a part with convection.
    outward: FxHashMap<u32, Point>,
    /// The cell and the side of each wall facet.
    walls: FxHashSet<(u32, u8)>,
    uniform_boundaries: FxHashSet<usize>,
    /// Whether a fluid carries the field, and where Nitsche's method holds that fluid.
    is_carried: bool,
    weak_surfaces: Vec<Surface>,
    /// Whether the cells have no convection, and no tensor that depends on the solution.
    has_plain_cells: bool,
    enthalpy: Option<LawIntegral<'m>>,
    /// Kirchhoff's potential of an abrupt diffusion. The cells interpolate it, so that no quadrature can miss a peak.
    potential: Option<LawIntegral<'m>>,
    /// The quadrature rules of the diffusion, of the cells' other terms, and of the surfaces.
    diffusion_rules: CellRules<'m>,
    pub(super) balance_rules: CellRules<'m>,
    surface_rules: SurfaceRules<'m>,
}

/// The default law, for every scalar field that no other law claims.
pub fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    Some(DiffusionForm::new(layout.clone()).map(|equation| Box::new(equation) as _))
}

impl<'m> DiffusionForm<'m> {
    pub fn new(layout: Layout<'m>) -> Result<Self> {
        let coefficients = Coefficients::new(&layout);
        let held = layout
            .shared_nodes()
            .filter(|(_, _, shared_node)| coefficients.equation.velocity.is_some() && shared_node.outward != [0.0; 3]);
        let outward = held.map(|(node, _, shared_node)| (node as u32, point::unit(shared_node.outward))).collect();
        let (is_still, scalar) = (coefficients.equation.velocity.is_none(), coefficients.conductivity.as_scalar());
        let has_plain_cells = is_still && (scalar.is_some() || !coefficients.conductivity.uses(Variable::U));
        let walls = layout.walls().iter().map(|wall| (wall.cell, wall.side)).collect();
        let entries = || coefficients.equation.diffusion.value.entries();
        let others = coefficients.equation.expressions().map(|(expr, _)| expr).skip(entries().count());
        let mut equation = Self {
            diffusion_rules: CellRules::new(&layout, entries()),
            balance_rules: CellRules::new(&layout, others),
            surface_rules: SurfaceRules::new(&layout),
            enthalpy: coefficients.equation.capacity.as_ref().and_then(|it| LawIntegral::new(&it.value)),
            potential: scalar.and_then(LawIntegral::new).filter(|it| it.is_abrupt && is_still),
            uniform_boundaries: surface::uniform_boundaries(&layout),
            is_carried: layout.subdomain.carries(layout.field),
            weak_surfaces: carried::weak_surfaces(&layout),
            coefficients,
            outward,
            walls,
            layout,
            has_plain_cells,
            penalties: Vec::new(),
        };
        equation.coefficients.sensible_capacity = equation
            .enthalpy
            .as_ref()
            .and_then(|it| it.foot(equation.layout.model.fields[equation.layout.field.index()].given))
            .filter(|_| is_still);
        equation.penalties = match equation.layout.surrogate() {
            Some(surrogate) => crate::physics::stand_in::penalties(&equation.layout, surrogate),
            None => equation.find_penalties()?,
        };
        Ok(equation)
    }

    /// The iterate to linearise about, or `None` for zero. A linear equation is linearised about zero, so that its load
    /// has no cancellation in it, unless it is perturbed or differentiated along its inputs.
    #[inline(always)]
    pub fn iterate<'s>(&self, state: &State<'s>) -> Option<&'s [f64]> {
        let Properties { is_nonlinear, inputs_reach, .. } = self.coefficients.properties;
        (is_nonlinear || state.perturbation.is_some() || inputs_reach != Reach::Nothing).then_some(state.values)
    }
}

impl WeakForm for DiffusionForm<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.layout
    }

    fn refit(&mut self, surrogate: SurrogateParameters) {
        self.penalties = crate::physics::stand_in::penalties(&self.layout, &surrogate);
    }

    fn properties(&self) -> Properties {
        self.coefficients.properties
    }

    fn term_count(&self) -> usize {
        self.layout.mesh.cell_count()
            + 2 * self.layout.surfaces.len()
            + self.layout.walls().len()
            + self.weak_surfaces.len()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let surfaces = self.layout.surfaces.len();
        match index.checked_sub(self.layout.mesh.cell_count()) {
            None => self.cell_term(index, state, term),
            Some(surface) if surface < surfaces => {
                self.surface_term(surface, state, term)?;
                self.add_exchange_term(surface, state, term)
            }
            Some(beyond) if beyond < 2 * surfaces => self.upwind_term(beyond - surfaces, state, term),
            Some(beyond) if self.is_carried => {
                self.weak_surface_term(&self.weak_surfaces[beyond - 2 * surfaces], state, term)
            }
            Some(beyond) => {
                self.wall_term(&self.layout.walls()[beyond - 2 * surfaces], state, term);
                Ok(())
            }
        }
    }

    fn is_fixed(&self, index: usize) -> bool {
        self.layout.surfaces.get(index - self.layout.mesh.cell_count()).is_some_and(|it| self.is_fixed_on(it))
    }

    fn slopes_by_velocity(&self, cell: usize, state: &State, slopes: &mut Vec<f64>) -> Result<()> {
        self.convection_slopes(cell, state, slopes)
    }

    fn limit_step(&self, start: &[f64], end: &mut [f64], is_free: &dyn Fn(usize) -> bool) {
        let own = self.layout.mesh.points.len();
        let is_stored = self.layout.model.time.is_some();
        for integral in self.potential.iter().chain(self.enthalpy.iter().filter(|_| is_stored)) {
            integral.limit_step(&start[..own], &mut end[..own], is_free);
        }
    }

    fn has_cell_loads(&self, state: &State) -> bool {
        let source =
            self.coefficients.supplies.over_step(self.coefficients.equation.source.value.expr(), state.time_level);
        source.as_constant() != Some(0.0) || state.past.is_some() || self.iterate(state).is_some()
    }

    fn matrix_data(&self, time_level: TimeLevel) -> Vec<f64> {
        self.coefficients.time_dependence.in_matrix(time_level)
    }

    fn load_factors(&self, time_level: TimeLevel) -> Option<Vec<f64>> {
        self.coefficients.time_dependence.in_load(&self.coefficients.supplies, time_level)
    }

    fn storage(&self, cell: usize, state: &State, term: &mut Term) -> Result<()> {
        self.storage_term(cell, state, term)
    }

    fn terms(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        widest(
            #[inline(always)]
            || self.batch_terms(batch, state, terms),
        )
    }

    fn storages(&self, batch: &CellBatch, state: &State, terms: &mut Terms) -> Option<()> {
        vectorised(
            #[inline(always)]
            || self.storage_terms(batch, state, terms),
        )
    }
}
