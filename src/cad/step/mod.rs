//! What a STEP file says beyond the shapes, which Gmsh reads: its unit, and the names of its parts, bodies and faces.

mod records;

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use records::{Record, Records};

use super::motion::Motion;
use crate::mesh::{Point, point};

/// Assemblies that nest deeper, or that have more parts, keep only the names found so far.
const MAX_DEPTH: usize = 64;
const MAX_PARTS: usize = 1_000_000;
const PREFIXES: [(&str, f64); 7] = [
    (".KILO.", 1e6),
    (".DECI.", 100.0),
    (".CENTI.", 10.0),
    (".MILLI.", 1.0),
    (".MICRO.", 1e-3),
    (".NANO.", 1e-6),
    (".PICO.", 1e-9),
];

pub struct Step {
    /// The unit of length of the whole assembly, in millimetres.
    pub unit: f64,
    pub bodies: Vec<Body>,
}

/// One occurrence of a solid.
pub struct Body {
    pub name: String,
    /// Whether its part has no other.
    pub is_alone: bool,
    /// The names of the instance and of the part at each level of the assembly, the body's own part last.
    pub path: Vec<(String, String)>,
    /// Each face's name and vertices, where they lie in the whole assembly.
    pub faces: Vec<(String, Vec<Point>)>,
}

/// The file's records, with the links that they do not have in the direction in which they are needed.
struct Structure<'a> {
    records: Records<'a>,
    /// By the definition of a part, its shape representations, and the occurrences of the parts in it.
    shapes: FxHashMap<u64, Vec<u64>>,
    children: FxHashMap<u64, Vec<u64>>,
    /// By occurrence, the relationship that places it.
    placements: FxHashMap<u64, Record<'a>>,
    unit: f64,
}

pub fn read(bytes: &[u8]) -> Step {
    let mut structure = Structure::new(Records::new(bytes));
    let occurrences = structure.children.values().flatten();
    let inner: FxHashSet<_> =
        occurrences.filter_map(|&it| structure.records.get(it).references().get(1).copied()).collect();
    let roots = structure.shapes.keys().copied().filter(|part| !inner.contains(part)).sorted().collect_vec();
    let mut of_roots = roots.iter().flat_map(|root| &structure.shapes[root]);
    let contexts =
        || structure.records.of_kind("GEOMETRIC_REPRESENTATION_CONTEXT").find_map(|it| structure.unit_in(it.1));
    structure.unit = of_roots.find_map(|&shape| structure.unit_of(shape)).or_else(contexts).unwrap_or(1.0);
    let (mut bodies, mut parts) = (Vec::new(), 0);
    let mut pending = roots.into_iter().rev().map(|root| (root, Motion::NONE, vec![], String::new())).collect_vec();
    while let Some((part, motion, mut path, instance)) = pending.pop().filter(|_| parts < MAX_PARTS) {
        parts += 1;
        let product = structure.records.follow(structure.records.follow(structure.records.get(part), 0), 0);
        path.push((instance, product.texts().take(2).filter(|it| !it.trim().is_empty()).last().unwrap_or_default()));
        bodies.extend(structure.bodies(part, &motion, &path));
        for &child in structure.children.get(&part).into_iter().flatten().rev().filter(|_| path.len() < MAX_DEPTH) {
            let occurrence = structure.records.get(child);
            let name = occurrence.texts().take(3).skip(1).find(|it| !it.trim().is_empty()).unwrap_or_default();
            let placed = motion.after(&structure.placement(child, part).unwrap_or(Motion::NONE));
            pending.extend(occurrence.references().get(1).map(|&inner| (inner, placed, path.clone(), name)));
        }
    }
    Step { unit: structure.unit, bodies }
}

impl<'a> Structure<'a> {
    fn new(records: Records<'a>) -> Self {
        let pair = |(_, record): (u64, Record)| record.references().first_chunk::<2>().copied();
        let pairs = |kind: &'static str| records.of_kind(kind).filter_map(pair);
        let defined = |shape: u64| records.get(shape).references().first().copied();
        let linked = pairs("SHAPE_REPRESENTATION_RELATIONSHIP").flat_map(|[a, b]| [(a, b), (b, a)]).into_group_map();
        let (mut shapes, mut children) = <(FxHashMap<u64, Vec<u64>>, FxHashMap<u64, Vec<u64>>)>::default();
        for [definition, shape] in pairs("SHAPE_DEFINITION_REPRESENTATION") {
            if let Some(part) =
                defined(definition).filter(|&it| records.get(it).kind().starts_with("PRODUCT_DEFINITION"))
            {
                shapes
                    .entry(part)
                    .or_default()
                    .extend([&shape].into_iter().chain(linked.get(&shape).into_iter().flatten()));
            }
        }
        for (id, occurrence) in records.of_kind("NEXT_ASSEMBLY_USAGE_OCCURRENCE") {
            occurrence.references().first().into_iter().for_each(|&part| children.entry(part).or_default().push(id));
        }
        let placed = pairs("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION");
        let placements = placed.filter_map(|[how, what]| Some((defined(what)?, records.get(how)))).collect();
        Self { records, shapes, children, placements, unit: 1.0 }
    }

    /// The length of a unit in millimetres. One that is no SI unit is a multiple of another.
    fn millimetres(&self, mut unit: Record<'a>) -> Option<f64> {
        let mut factor = 1.0;
        for _ in 0..MAX_DEPTH {
            if unit.has(".METRE.") {
                return Some(factor * PREFIXES.iter().find(|prefix| unit.has(prefix.0)).map_or(1e3, |prefix| prefix.1));
            }
            let mut parts = unit.references().into_iter().map(|id| self.records.get(id));
            let measure = parts.find(|it| it.words().any(|word| word.ends_with("MEASURE_WITH_UNIT")))?;
            (factor, unit) =
                (factor * measure.numbers().next().filter(|it| it.is_normal())?.abs(), self.records.follow(measure, 0));
        }
        None
    }

    fn unit_in(&self, context: Record) -> Option<f64> {
        self.millimetres(
            context.references().into_iter().map(|id| self.records.get(id)).find(|it| it.has("LENGTH_UNIT"))?,
        )
    }

    fn unit_of(&self, shape: u64) -> Option<f64> {
        self.unit_in(self.records.get(*self.records.get(shape).references().last()?))
    }

    /// The factor from the lengths of a shape representation to those of the whole assembly.
    fn scale_of(&self, shape: u64) -> f64 {
        self.unit_of(shape).map_or(1.0, |unit| unit / self.unit)
    }

    /// The motion from an occurrence's own coordinates to those of its `parent`.
    fn placement(&self, occurrence: u64, parent: u64) -> Option<Motion> {
        let [first, second, transformation] = *self.placements.get(&occurrence)?.references().first_chunk()?;
        let frame = |index: usize, shape: u64| {
            let axes = self.records.follow(self.records.get(transformation), index);
            let [origin, up, ahead] = [0, 1, 2].map(|it| self.records.follow(axes, it).numbers().next_array());
            let up = up.unwrap_or([0.0, 0.0, 1.0]);
            let ahead = ahead.unwrap_or(if up[1] == 0.0 && up[2] == 0.0 { [0.0, 1.0, 0.0] } else { [1.0, 0.0, 0.0] });
            Some(Motion::frame(point::scale(origin?, self.scale_of(shape)), up, ahead))
        };
        let motion = frame(1, second)?.after(&frame(0, first)?.inverse());
        // Some exporters name the parent first.
        Some(if self.shapes.get(&parent)?.contains(&first) { motion.inverse() } else { motion })
    }

    /// The records of the kinds that are `wanted` in the topology below a record.
    fn below(&self, record: Record<'a>, wanted: &[&str]) -> Vec<Record<'a>> {
        let (mut found, mut pending, mut seen) = (Vec::new(), VecDeque::from([record]), FxHashSet::default());
        let is_topology = |kind: &str| ["SHELL", "BOUND", "LOOP", "EDGE"].iter().any(|part| kind.contains(part));
        while let Some(record) = pending.pop_front() {
            for inner in record.references().into_iter().filter(|&id| seen.insert(id)).map(|id| self.records.get(id)) {
                match inner.kind() {
                    kind if wanted.contains(&kind) => found.push(inner),
                    kind if is_topology(kind) && !kind.starts_with("BOUNDED") => pending.push_back(inner),
                    _ => {}
                }
            }
        }
        found
    }

    fn bodies(&self, part: u64, motion: &Motion, path: &[(String, String)]) -> Vec<Body> {
        let shapes = self.shapes.get(&part).into_iter().flatten();
        let items =
            shapes.flat_map(|&shape| self.records.get(shape).references().into_iter().map(move |it| (shape, it)));
        let is_solid =
            |item: &(u64, u64)| ["MANIFOLD_SOLID_BREP", "BREP_WITH_VOIDS"].contains(&self.records.get(item.1).kind());
        let solids = items.filter(is_solid).unique_by(|item| item.1).collect_vec();
        let body = |&(shape, solid): &(u64, u64)| {
            let (solid, scale) = (self.records.get(solid), self.scale_of(shape));
            let place = |vertex: Record| {
                Some(motion.apply(point::scale(self.records.follow(vertex, 0).numbers().next_array()?, scale)))
            };
            let face = |face: Record<'a>| {
                let vertices = self.below(face, &["VERTEX_POINT"]).into_iter().filter_map(place);
                (
                    face.texts().next().unwrap_or_default(),
                    vertices.filter(|at| at.iter().all(|x| x.is_finite())).collect(),
                )
            };
            let faces = self.below(solid, &["ADVANCED_FACE", "FACE_SURFACE"]).into_iter().map(face).collect();
            Body {
                name: solid.texts().next().unwrap_or_default(),
                is_alone: solids.len() == 1,
                path: path.to_vec(),
                faces,
            }
        };
        solids.iter().map(body).collect()
    }
}
