//! The quadrature rules of a piece's cells and surfaces, divided where the model's expressions are not smooth.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::Layout;
use crate::expr::Expr;
use crate::mesh::contact::{FacetPoint, Region};
use crate::mesh::subdivision::{CellRule, Integrand, LEAST_DEGREE, Simplex};
use crate::mesh::{Bounds, CellBatch, CellMap, FacetMap};
use crate::protocol::{Role, Surface, TimeLevel};

/// This many cells are tested together before any is tested alone.
const CELLS_A_GROUP: usize = 32;

/// The simplices of each cell or surface that is divided.
type Divisions = FxHashMap<usize, Arc<[Simplex]>>;

/// Divisions that are found once, or anew at each time level if what is rough moves.
struct Cache {
    moves: bool,
    found: Mutex<Option<([f64; 2], Arc<Divisions>)>>,
}

impl Cache {
    fn new(moves: bool) -> Self {
        Self { moves, found: Mutex::new(None) }
    }

    fn get(&self, time_level: TimeLevel, find: impl FnOnce([f64; 2]) -> Divisions) -> Arc<Divisions> {
        let times = if self.moves { [time_level.time, time_level.inside] } else { [f64::NAN; 2] };
        let mut found = self.found.lock().expect("a panic ends the job");
        found.take_if(|known| self.moves && known.0 != times);
        found.get_or_insert_with(|| (times, find(times).into())).1.clone()
    }
}

/// The rules for some expressions in the cells. `None` stands for the plain rules throughout.
pub struct CellRules<'m>(Option<(Integrand<'m>, Cache)>);

impl<'m> CellRules<'m> {
    pub fn new(layout: &Layout, exprs: impl IntoIterator<Item = &'m Expr>) -> Self {
        let integrand = Integrand::new(exprs, layout.element, [f64::NAN; 2]);
        let rules = Self(integrand.map(|integrand| (integrand.clone(), Cache::new(integrand.moves()))));
        let is_plain = |(_, cache): &(Integrand, Cache)| {
            !cache.moves && rules.divisions(layout, TimeLevel::default()).is_none_or(|divisions| divisions.is_empty())
        };
        if rules.0.as_ref().is_some_and(is_plain) { Self(None) } else { rules }
    }

    #[inline(always)]
    fn divisions(&self, layout: &Layout, time_level: TimeLevel) -> Option<Arc<Divisions>> {
        let (integrand, cache) = self.0.as_ref()?;
        Some(cache.get(time_level, |times| divide_cells(layout, &integrand.at(times))))
    }

    /// Whether all cells of a batch have the plain rule.
    #[inline(always)]
    pub fn are_plain(&self, layout: &Layout, batch: &CellBatch, time_level: TimeLevel) -> bool {
        self.divisions(layout, time_level)
            .is_none_or(|all| batch.cells.iter().all(|&it| !all.contains_key(&(it as usize))))
    }

    #[inline(always)]
    pub fn simplices(&self, layout: &Layout, cell: usize, time_level: TimeLevel) -> Option<Arc<[Simplex]>> {
        self.divisions(layout, time_level)?.get(&cell).cloned()
    }

    #[inline(always)]
    pub fn of(&self, layout: &Layout, cell: usize, degree: usize, time_level: TimeLevel) -> CellRule<Arc<[Simplex]>> {
        CellRule::new(layout.mesh.shapes[cell], degree, self.simplices(layout, cell, time_level))
    }
}

fn divide_cells(layout: &Layout, integrand: &Integrand) -> Divisions {
    let mesh = &layout.mesh;
    if integrand.is_smooth_in(mesh.bounds()) {
        return Divisions::default();
    }
    let groups =
        (0..mesh.cell_count()).step_by(CELLS_A_GROUP).map(|first| first..mesh.cell_count().min(first + CELLS_A_GROUP));
    let is_rough = |cells: &std::ops::Range<usize>| {
        let nodes = &mesh.nodes[mesh.starts[cells.start] as usize..mesh.starts[cells.end] as usize];
        !integrand.is_smooth_in(Bounds::of(nodes.iter().map(|&node| mesh.point(node))))
    };
    let divided = |cell: usize| Some((cell, integrand.divide_cell(&mesh.cell_map(cell))?.into()));
    groups.filter(is_rough).flatten().filter_map(divided).collect()
}

/// The rules for the laws of a field's boundaries and interfaces.
pub struct SurfaceRules<'m> {
    /// The integrand of each boundary and declared interface that has one.
    integrands: FxHashMap<(bool, usize), Integrand<'m>>,
    cache: Cache,
}

/// Whether a surface is on an interface, and the index of its declaration.
fn declaration(surface: &Surface) -> Option<(bool, usize)> {
    match surface.role {
        _ if surface.is_strong() && !matches!(surface.role, Role::Boundary { is_loaded: true, .. }) => None,
        Role::Boundary { index, .. } => Some((false, index)),
        Role::Interface { id: crate::model::InterfaceId::Declared(index), .. } => {
            surface.coupling().map(|_| (true, index))
        }
        Role::Interface { .. } => None,
    }
}

impl<'m> SurfaceRules<'m> {
    pub fn new(layout: &Layout<'m>) -> Self {
        let (model, field, subdomain) = (layout.model, layout.field, layout.piece.subdomain());
        let integrand =
            |exprs: Vec<(&'m Expr, _)>| Integrand::new(exprs.into_iter().map(|it| it.0), layout.element, [f64::NAN; 2]);
        let of_boundaries = model.boundaries_on(subdomain).filter_map(|(index, boundary)| {
            let support = boundary.support.iter().filter(|_| !field.is_scalar()).flat_map(|it| it.expressions());
            Some((
                (false, index),
                integrand(
                    boundary.laws.get(&field).into_iter().flat_map(|it| it.expressions()).chain(support).collect(),
                )?,
            ))
        });
        let of_interfaces = model.interfaces_on(subdomain).filter_map(|(index, interface)| {
            Some(((true, index), integrand(interface.laws.get(&field)?.expressions().collect())?))
        });
        let integrands: FxHashMap<_, _> = of_boundaries.chain(of_interfaces).collect();
        Self { cache: Cache::new(integrands.values().any(Integrand::moves)), integrands }
    }

    fn divide(&self, layout: &Layout, times: [f64; 2]) -> Divisions {
        let integrands: FxHashMap<_, _> = self.integrands.iter().map(|(key, it)| (key, it.at(times))).collect();
        let divided = |(index, surface): (usize, &Surface)| {
            let (integrand, facet) = (integrands.get(&declaration(surface)?)?, layout.maps(surface).1);
            Some((index, integrand.divide_region(&surface.region, &facet)?.into()))
        };
        layout.surfaces.iter().enumerate().filter_map(divided).collect()
    }

    /// The quadrature of a surface, if it is divided.
    pub fn divided(
        &self,
        layout: &Layout,
        index: usize,
        time_level: TimeLevel,
    ) -> Option<(CellMap, FacetMap, Vec<FacetPoint>)> {
        (!self.integrands.is_empty()).then_some(())?;
        let simplices = self.cache.get(time_level, |times| self.divide(layout, times)).get(&index)?.clone();
        Some(layout.quadrature_on(&layout.surfaces[index], &simplices))
    }

    pub fn of(&self, layout: &Layout, index: usize, time_level: TimeLevel) -> (CellMap, FacetMap, Vec<FacetPoint>) {
        self.divided(layout, index, time_level).unwrap_or_else(|| layout.quadrature(&layout.surfaces[index]))
    }
}

impl Layout<'_> {
    /// Like `quadrature`, with a rule on each of the simplices that make up the surface.
    pub fn quadrature_on(&self, surface: &Surface, simplices: &[Simplex]) -> (CellMap, FacetMap, Vec<FacetPoint>) {
        let (cell, facet) = self.maps(surface);
        let (other, degree) = self.surface_degree(surface, &cell, &facet);
        let region = Region::Part(simplices.iter().map(|simplex| simplex.fragment(&facet)).collect());
        let points = region.quadrature_against(self.space, &facet, other, degree.max(LEAST_DEGREE));
        (cell, facet, points)
    }
}
