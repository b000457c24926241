//! Cuts a subdomain into pieces that stand alone, and gives each a rank.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::adviser;
use crate::agent::part::Part;
use crate::agent::relaxer::Marks;
use crate::mesh::split::split;
use crate::mesh::{Excerpt, Facet, Mesh, Order, Point};
use crate::model::Source;
use crate::protocol::{Conditions, Field, Opening, Piece, PieceId, Pin, Slice, Surface, SurrogateParameters, Wall};
use crate::threads;

const NOWHERE: u32 = u32::MAX;
/// Stands for the number of a point that the result does not have.
const HIDDEN: u32 = NOWHERE - 1;

/// One field's conditions on a whole subdomain.
pub struct FieldConditions {
    pub surfaces: Vec<Surface>,
    pub pins: Vec<Pin>,
    /// The boundaries that hold edges or points.
    pub on_ridges: Vec<usize>,
    pub openings: Vec<Opening>,
    /// As in `Piece`. Only the conditions of `u` have any.
    pub reflectors: Vec<Opening>,
    /// The curved walls that a flow must follow, by face.
    pub walls: BTreeMap<usize, Wall>,
    pub marks: Marks,
    pub warnings: Vec<String>,
    /// Where a flow enters with nothing to say what it brings.
    pub open_inlet: Option<Point>,
    /// By boundary with a `total_influx` or a `force`, its measure in the whole model.
    pub measures: BTreeMap<usize, f64>,
}

/// The conditions on each field of the model. They are empty for a field that the subdomain lacks.
pub type SubdomainConditions = BTreeMap<Field, FieldConditions>;

/// Which piece each point belongs to: the first that has it.
struct Ownership {
    /// For each point, its number in the result, where the pieces' own points follow each other.
    numbers: Vec<u32>,
    is_shared_node: Vec<bool>,
    /// For each order that leaves some points out, whether it has a node at each point.
    is_node: BTreeMap<Order, Vec<bool>>,
    /// Where each piece starts, and where the last ends.
    firsts: Vec<Slice>,
}

impl Ownership {
    fn new(part: &Part, excerpts: &[Excerpt], subdomain_conditions: &SubdomainConditions) -> Self {
        let mesh = &part.mesh;
        let (mut numbers, mut is_shared_node) = (vec![NOWHERE; mesh.points.len()], vec![false; mesh.points.len()]);
        let (mut firsts, mut next) = (vec![Slice::default()], Slice::default());
        let orders = part.subdomain.fields().map(|field| part.element_of(field).order()).chain([mesh.geometry()]);
        let partial = orders.filter(|&order| !mesh.is_filled_by(order)).unique();
        let is_node: BTreeMap<_, _> = partial.map(|order| (order, mesh.node_flags(order))).collect();
        let is_shown = is_node.get(&mesh.geometry());
        for excerpt in excerpts {
            for &point in &excerpt.points {
                if numbers[point as usize] != NOWHERE {
                    is_shared_node[point as usize] = true;
                } else if is_shown.is_none_or(|is_shown| is_shown[point as usize]) {
                    numbers[point as usize] = next.points as u32;
                    next.points += 1;
                } else {
                    numbers[point as usize] = HIDDEN;
                }
            }
            next =
                next + Slice { points: 0, cells: excerpt.mesh.cell_count(), connectivity: connectivity(&excerpt.mesh) };
            firsts.push(next);
        }
        subdomain_conditions
            .values()
            .flat_map(|field_conditions| field_conditions.marks.marked())
            .for_each(|node| is_shared_node[node as usize] = true);
        Self { numbers, is_shared_node, is_node, firsts }
    }

    fn rank_of(&self, part: &Part, piece: usize) -> usize {
        let middle = 0.5 * (self.firsts[piece].cells + self.firsts[piece + 1].cells) as f64;
        part.sole_rank.unwrap_or_else(|| part.brief.share.rank_at(middle / part.mesh.cell_count() as f64))
    }

    /// A piece without its surfaces, pins and skin.
    fn piece(
        &self,
        part: &Part,
        index: usize,
        excerpt: Excerpt,
        subdomain_conditions: &SubdomainConditions,
        home: usize,
    ) -> Piece {
        let (first, owned) = (self.firsts[index], self.firsts[index + 1].points - self.firsts[index].points);
        let class = |point: u32| match self.numbers[point as usize] {
            HIDDEN => 2,
            number => usize::from((number as usize) < first.points),
        };
        let cells = excerpt.cells.clone();
        let (mesh, points) = sorted_by_class(&part.mesh, excerpt, class);
        let borrow = |&point: &u32| {
            let number = self.numbers[point as usize];
            let owner = self.firsts.partition_point(|first| first.points <= number as usize) - 1;
            (number, self.rank_of(part, owner) as u32)
        };
        let conditions = |field: Field| {
            let (element, field_conditions) = (part.element_of(field), &subdomain_conditions[&field]);
            let is_node = self.is_node.get(&element.order());
            let has_unknown = |point: usize| is_node.is_none_or(|is_node| is_node[point]);
            let tagged = (0..)
                .zip(&points)
                .filter(|&(_, &point)| self.is_shared_node[point as usize] && has_unknown(point as usize));
            let shared_nodes =
                tagged.map(|(local, &point)| (local, field_conditions.marks.shared_node(&part.mesh, point))).collect();
            let (measures, surfaces) = (field_conditions.measures.clone(), Arc::default());
            (
                field,
                Conditions {
                    element,
                    surfaces,
                    measures,
                    shared_nodes,
                    pins: Vec::new(),
                    openings: Vec::new(),
                    walls: Vec::new(),
                },
            )
        };
        Piece {
            id: PieceId { subdomain: part.index() as u32, index: index as u32 },
            order: part.element(),
            mesh: mesh.into(),
            conditions: part.subdomain.fields().map(conditions).collect(),
            home: home as u32,
            opposite_nodes: Vec::new(),
            measure: 0.0,
            tolerance: part.tolerance,
            first,
            cells,
            owned_points: owned,
            borrowed: points[owned..].iter().take_while(|&&point| class(point) == 1).map(borrow).collect(),
            surrogates: (part.surrogates.iter())
                .map(|(&field, whole)| (field, SurrogateParameters { leaks: Vec::new(), places: Vec::new(), ..*whole }))
                .collect(),
            nodes: points,
            reflectors: Vec::new(),
        }
    }
}

/// The pieces, each with its rank. Where the cuts lie does not change the solution. `home` is the lead's rank.
pub fn cut(
    part: &Part,
    nodes: usize,
    mut subdomain_conditions: SubdomainConditions,
    home: usize,
) -> Vec<(usize, Piece)> {
    let mesh = &part.mesh;
    let excerpts = excerpts(part, nodes, &subdomain_conditions);
    let ownership = Ownership::new(part, &excerpts, &subdomain_conditions);
    let places = places(mesh, &excerpts, &subdomain_conditions);
    let has_total = part.subdomain.equations.values().any(|heat| matches!(heat.source.value, Source::Total(_)));
    let measure = if has_total { mesh.measure(part.space) } else { 0.0 };
    let piece = |(index, excerpt)| {
        (
            ownership.rank_of(part, index),
            Piece { measure, ..ownership.piece(part, index, excerpt, &subdomain_conditions, home) },
        )
    };
    let mut pieces: Vec<_> = threads::map(excerpts.into_iter().enumerate(), piece).collect();

    subdomain_conditions.values_mut().for_each(|field_conditions| {
        field_conditions.surfaces.sort_by_cached_key(|surface| (surface.cell, surface.side))
    });
    for (field, FieldConditions { surfaces, pins, openings, reflectors, walls, .. }) in subdomain_conditions {
        for surface in surfaces {
            let (piece, cell) = places[&surface.cell];
            Arc::make_mut(&mut conditions(&mut pieces, piece, field).surfaces).push(Surface { cell, ..surface });
        }
        for opening in openings {
            let (piece, cell) = places[&opening.cell];
            conditions(&mut pieces, piece, field).openings.push(Opening { cell, ..opening });
        }
        for reflector in reflectors {
            let (piece, cell) = places[&reflector.cell];
            pieces[piece as usize].1.reflectors.push(Opening { cell, ..reflector });
        }
        for wall in walls.into_values() {
            let (piece, cell) = places[&wall.cell];
            conditions(&mut pieces, piece, field).walls.push(Wall { cell, ..wall });
        }
        for pin in pins {
            let (piece, cell) = places[&pin.cell];
            conditions(&mut pieces, piece, field).pins.push(Pin { cell, ..pin });
        }
    }
    for (face, &facet) in mesh.skin.iter().enumerate() {
        let (piece, cell) = places[&facet.cell];
        let piece = &mut pieces[piece as usize].1;
        Arc::make_mut(&mut piece.mesh).skin.push(Facet { cell, label: 0, ..facet });
        for (own, whole) in piece.surrogates.values_mut().zip(part.surrogates.values()) {
            let components = whole.leaks.len() / mesh.skin.len();
            let places = face * components..(face + 1) * components;
            own.leaks.extend(&whole.leaks[places.clone()]);
            own.places.extend(places.map(|place| place as u32));
        }
    }
    for (_, piece) in &mut pieces {
        let surfaces = piece.conditions.values().flat_map(|conditions| conditions.surfaces.iter());
        let opposite =
            surfaces.flat_map(|surface| &surface.opposite).flat_map(|opposite| opposite.nodes.iter().copied());
        piece.opposite_nodes = opposite.sorted_unstable().dedup().collect();
    }
    pieces
}

fn conditions(pieces: &mut [(usize, Piece)], piece: u32, field: Field) -> &mut Conditions {
    pieces[piece as usize].1.conditions.get_mut(&field).expect("only a field of the subdomain has conditions")
}

/// For each cell with a facet or a pin, its piece and its number there.
fn places(mesh: &Mesh, excerpts: &[Excerpt], subdomain_conditions: &SubdomainConditions) -> FxHashMap<u32, (u32, u32)> {
    let mut is_wanted = vec![false; mesh.cell_count()];
    let pinned = subdomain_conditions.values().flat_map(|field_conditions| &field_conditions.pins).map(|pin| pin.cell);
    mesh.skin
        .iter()
        .chain(&mesh.inner)
        .map(|facet| facet.cell)
        .chain(pinned)
        .for_each(|cell| is_wanted[cell as usize] = true);
    let mut places = FxHashMap::with_capacity_and_hasher(mesh.skin.len(), Default::default());
    for (piece, excerpt) in (0..).zip(excerpts) {
        let mut first = 0;
        for run in &excerpt.cells {
            let flags = &is_wanted[run.start as usize..run.end as usize];
            if flags.iter().fold(false, |any, &is_wanted| any | is_wanted) {
                let wanted = (0..).zip(flags).filter(|flag| *flag.1);
                places.extend(wanted.map(|(step, _)| (run.start + step, (piece, first + step))));
            }
            first += run.end - run.start;
        }
    }
    places
}

fn excerpts(part: &Part, nodes: usize, subdomain_conditions: &SubdomainConditions) -> Vec<Excerpt> {
    let mesh = &part.mesh;
    let coupled = subdomain_conditions.values().flat_map(|field_conditions| &field_conditions.surfaces);
    let mut coupled: Vec<_> = coupled.filter_map(|surface| Some((surface.cell, surface.coupling()?))).collect();
    coupled.sort_unstable_by_key(|coupled| coupled.0);
    let has_too_many_ghosts = |cells: &[Range<u32>]| {
        let from = |cell: u32| &coupled[coupled.partition_point(|coupled| coupled.0 < cell)..];
        let couplings = cells.iter().flat_map(|run| from(run.start).iter().take_while(|coupled| coupled.0 < run.end));
        let ghosts: FxHashSet<_> =
            couplings.flat_map(|coupled| &coupled.1.shared_nodes).map(|shared_node| shared_node.label).collect();
        ghosts.len() * adviser::unknowns_a_node(part.subdomain, mesh.dim) > adviser::ghost_limit(mesh.dim)
    };
    // A change spreads along each axis as the root of the diffusion there.
    let first = part.subdomain.fields().find(|&field| part.subdomain.ties(field)).unwrap_or_default();
    let k = part.stiffness(if part.subdomain.elasticity.is_some() { Field::DISPLACEMENT } else { first }, 0);
    let reach = std::array::from_fn(|axis| if k[axis][axis] > 0.0 { k[axis][axis].sqrt() } else { 1.0 });
    split(
        mesh,
        adviser::piece_count(part.subdomain, mesh.dim, nodes as f64, part.brief.method),
        reach,
        &has_too_many_ghosts,
    )
}

/// The length of a mesh's list of nodes in the result.
pub fn connectivity(mesh: &Mesh) -> usize {
    match mesh.order == mesh.geometry() {
        true => mesh.nodes.len(),
        false => mesh.shapes.iter().map(|shape| shape.node_count(mesh.geometry())).sum(),
    }
}

/// An excerpt's mesh with its points sorted into three classes, and its points' numbers in the whole.
fn sorted_by_class(whole: &Mesh, excerpt: Excerpt, class: impl Fn(u32) -> usize) -> (Mesh, Vec<u32>) {
    let mut counts = [0; 3];
    excerpt.points.iter().for_each(|&point| counts[class(point)] += 1);
    let (mut points, mut next) = (vec![0; excerpt.points.len()], [0_u32, counts[0], counts[0] + counts[1]]);
    let renumber = |&point: &u32| {
        let next = &mut next[class(point)];
        points[*next as usize] = point;
        std::mem::replace(next, *next + 1)
    };
    let numbers: Vec<u32> = excerpt.points.iter().map(renumber).collect();
    let mut mesh = excerpt.mesh;
    if (counts[0] as usize) < points.len() {
        mesh.nodes.iter_mut().for_each(|node| *node = numbers[*node as usize]);
    }
    mesh.points = points.iter().map(|&point| whole.point(point)).collect();
    (mesh, points)
}
