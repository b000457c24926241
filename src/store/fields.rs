//! The fields of a result at any point and time, in the basis of its own cells.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Array, Quantity, Stored};
use crate::expr::Variable;
use crate::fault::Result;
use crate::mesh::{Bounds, CellTree, Location, Order, Point, point};
use crate::model::Field;

/// A curved surface may lie this fraction of a cell's size outside the cell, at first and at second order.
const SAG: [f64; 2] = [0.1, 0.02];
/// Nor does it lie further outside the box around the part than this fraction of the box's extent.
const BEYOND_BOX: f64 = 0.02;

pub struct StoredFields {
    pub stored: Stored,
    pub source: String,
    pub dim: usize,
    /// Those of the written steps; none in a steady result.
    pub times: Vec<f64>,
    pub has_converged: bool,
    /// The scalar fields other than `u`, with those of the flow.
    pub named: Vec<String>,
    pub parts: Vec<Part>,
    /// The array and the component of each scalar, by its name in expressions.
    pub(super) columns: IndexMap<String, (Array, usize)>,
    loaded: Mutex<FxHashMap<(String, usize), PointValues>>,
}

/// A value for each point of the result.
pub type PointValues = Arc<[f64]>;

pub struct Part {
    pub name: String,
    /// The part's rows in the fields.
    pub(super) rows: Range<usize>,
    pub bounds: Bounds,
    pub(super) order: Order,
    cells: (usize, Range<usize>),
    /// Read when first asked for, since a rank needs only the parts that it has pieces of.
    tree: OnceLock<Option<CellTree>>,
}

/// The place in a part that is nearest to some point.
#[derive(Clone, Copy)]
pub struct Found<'f> {
    pub part: &'f Part,
    tree: &'f CellTree,
    at: Location,
    point: Point,
}

impl fmt::Debug for StoredFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

/// The names in expressions of an array's components.
fn components(array: &Array, named: &[String]) -> Vec<String> {
    let of_variables = |variables: &[Variable]| variables.iter().map(|it| it.name().into()).collect();
    let of_flow = |name: String| if named.contains(&name) { format!("fluid.{name}") } else { name };
    match (array.quantity, array.name.strip_suffix("_flux")) {
        (Quantity::Value | Quantity::VonMises, _) => vec![array.name.clone()],
        (Quantity::Flux, None) => of_variables(&Variable::FLUX),
        (Quantity::Flux, Some(field)) => Variable::FLUX.map(|it| format!("{}({field})", it.name())).into(),
        (Quantity::Displacement, _) => of_variables(&Variable::DISPLACEMENT),
        (Quantity::Stress, _) => of_variables(&Variable::STRESS[..6]),
        (Quantity::Velocity, _) => ['x', 'y', 'z'].map(|axis| of_flow(format!("vel_{axis}"))).into(),
    }
}

impl StoredFields {
    pub fn open(path: &Path) -> Result<Self> {
        let stored = Stored::open(path)?;
        let summary: serde_json::Value =
            serde_json::from_str(&stored.texts("summary")?.concat()).map_err(|error| stored.damaged(error))?;
        let own = summary["fields"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect_vec();
        let of_own = own.iter().flat_map(|name| Array::of_field(Field(Field::FIRST_NAMED as u16), name));
        let of_flow = Array::of_flow([Field::U; 2], |name| own.iter().any(|it| it == name));
        let [of_u, of_solid] = [Field::U, Field::DISPLACEMENT].map(|field| Array::of_field(field, ""));
        let (mut columns, mut named) = (IndexMap::new(), Vec::new());
        for array in of_u.into_iter().chain(of_own).chain(of_flow).chain(of_solid).filter(|it| stored.has(it)) {
            let names = components(&array, &own);
            let is_named = matches!(array.quantity, Quantity::Value | Quantity::Velocity) && array.name != "u";
            named.extend(names.iter().filter(|_| is_named).cloned());
            columns.extend(names.into_iter().enumerate().map(|(index, name)| (name, (array.clone(), index))));
        }
        let (names, mut parts, mut dim) = (stored.texts("subdomains")?, Vec::new(), None);
        for cells in stored.cells_of_parts()? {
            let name = names.get(cells.0).ok_or_else(|| stored.damaged("a cell belongs to no subdomain"))?.clone();
            let super::StoredPart { first_point, mesh, .. } = stored.part(cells.0, cells.1.clone())?;
            if !mesh.points.as_flattened().iter().all(|it| it.is_finite()) {
                return Err(stored.damaged("a point is not finite"));
            }
            let (rows, bounds) = (first_point..first_point + mesh.points.len(), mesh.bounds());
            parts.push(Part { name, rows, bounds, order: mesh.order, cells, tree: OnceLock::new() });
            dim = Some(mesh.dim);
        }
        Ok(Self {
            source: path.display().to_string(),
            dim: dim.filter(|dim| (2..=3).contains(dim)).ok_or_else(|| stored.damaged("it has no cells"))?,
            times: stored.written_times()?.unwrap_or_default(),
            has_converged: summary["status"] == "converged",
            loaded: Mutex::default(),
            stored,
            named,
            parts,
            columns,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.contains_key(name)
    }

    /// The values of a scalar that the result `has`, at one written step.
    pub fn values(&self, name: &str, step: usize) -> Result<PointValues> {
        let (mut loaded, key) = (self.loaded.lock().expect("a panic ends the job"), (name.to_owned(), step));
        if let Some(values) = loaded.get(&key) {
            return Ok(values.clone());
        }
        let (array, component) = &self.columns[name];
        let values: PointValues = self.stored.field(array, step)?.column(*component).iter().copied().collect();
        Ok(loaded.entry(key).or_insert(values).clone())
    }

    /// The one or two written steps that give the fields at a time, each with its weight.
    pub fn steps_at(&self, time: f64) -> impl Iterator<Item = (usize, f64)> + use<> {
        let after = self.times.partition_point(|&it| it < time).min(self.times.len().saturating_sub(1));
        let share = after
            .checked_sub(1)
            .map_or(1.0, |before| ((time - self.times[before]) / (self.times[after] - self.times[before])).min(1.0));
        [(after.saturating_sub(1), 1.0 - share), (after, share)].into_iter().filter(|it| it.1 > 0.0)
    }

    pub fn find<'f>(&'f self, part: &'f Part, point: Point) -> Option<Found<'f>> {
        let read = || Some(CellTree::new(self.stored.part(part.cells.0, part.cells.1.clone()).ok()?.mesh));
        let tree = part.tree.get_or_init(read).as_ref()?;
        Some(Found { part, tree, at: tree.nearest(point)?, point })
    }
}

impl Part {
    /// Whether the point is near enough to be looked for in the cells.
    pub fn may_hold(&self, point: Point) -> bool {
        let (Bounds { low, high }, slack) = (self.bounds, self.bounds.round_off());
        let margin = point::add(point::scale(self.bounds.extent(), BEYOND_BOX), [slack; 3]);
        Bounds { low: point::sub(low, margin), high: point::add(high, margin) }.contains(point)
    }

    /// Whether the part has a field with these values.
    pub fn has(&self, values: &PointValues) -> bool {
        !values[self.rows.clone()].iter().all(|value| value.is_nan())
    }
}

impl Found<'_> {
    /// How far the point lies outside the cells.
    pub fn miss(&self) -> f64 {
        self.at.miss
    }

    /// Whether the point is in the part, or no further off than a curved surface may be from its cells. `slack` is allowed
    /// in any case.
    pub fn is_within(&self, slack: f64) -> bool {
        let sag = SAG[usize::from(self.part.order > Order::First)];
        let size = || self.tree.mesh.cell_map(self.at.cell).bounds().diagonal();
        self.at.miss == 0.0 || (self.part.may_hold(self.point) && self.at.miss <= slack.max(sag * size()))
    }

    /// A field's value and gradient. The field is taken relative to one node, so that a uniform one stays exact.
    pub fn read(&self, values: &PointValues) -> (f64, Point) {
        let (mesh, Location { cell, xi, .. }) = (&self.tree.mesh, self.at);
        let (nodes, values) = (mesh.cell(cell), &values[self.part.rows.clone()]);
        let (level, mut rise, mut slopes) = (values[nodes[0] as usize], 0.0, [0.0; 3]);
        mesh.shapes[cell].each_basis_function(mesh.order, xi, |node, weight, gradient| {
            let difference = values[nodes[node] as usize] - level;
            (rise, slopes) = (rise + weight * difference, point::add(slopes, point::scale(gradient, difference)));
        });
        (level + rise, mesh.cell_map(cell).frame_at(xi).gradient(slopes))
    }
}
