//! Makes a mesh of simplices follow the surfaces on which a coefficient jumps. A cell that such a surface crosses cannot
//! bend its gradient there, and so converges at first order alone.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::splitting::{Edge, Splitter};
use super::{Mesh, Order, Point, point, quadrature};
use crate::expr::{Interval, Switch, Values, Variable};

/// A jump that is nearer than this fraction of an edge to its end passes through that end.
const AT_END: f64 = 1e-5;
/// A vertex moves onto a jump within this fraction of an edge, if its cells keep that much of their measure.
const SNAP: f64 = 0.25;
const MAX_ROUNDS: usize = 12;
/// Splitting stops once it has multiplied the cells by this.
const MAX_GROWTH: usize = 20;
/// The middle of an edge moves by at most this fraction of the edge.
const MAX_BEND: f64 = 0.15;

/// The fraction of a segment at which it crosses a jump. Of several, it is one in the middle.
fn crossing(jump: &Switch, from: Point, to: Point) -> Option<f64> {
    let value = |share: f64| jump.value(&Values::at(point::between(from, to, share)));
    let (mut low, mut high) = (AT_END, 1.0 - AT_END);
    let levels =
        jump.levels_within(Interval::between(value(low), value(high)), &Values::at(from)).take(1 << 12).collect_vec();
    let (level, rises) = (*levels.get(levels.len() / 2)?, value(high) > value(low));
    for _ in 0..48 {
        let middle = low.midpoint(high);
        *if (value(middle) > level) == rises { &mut high } else { &mut low } = middle;
    }
    Some(low)
}

/// Moves vertices onto the jumps, and splits the edges that still cross one. `position` gives a point in model
/// coordinates.
pub fn follow(mesh: &Mesh, splitter: &mut Splitter, jumps: &[Switch], position: &dyn Fn(Point) -> Point) {
    let mut fixed: FxHashSet<u32> = mesh.skin.iter().flat_map(|facet| mesh.facet_nodes(facet, Order::First)).collect();
    for jump in jumps {
        for round in 0..=MAX_ROUNDS {
            let mut crossings = FxHashMap::<Edge, Option<f64>>::default();
            for (edge, _) in splitter.cells.iter().flat_map(|cell| splitter.edges(cell)) {
                let [from, to] = edge.map(|end| position(splitter.points[end as usize]));
                crossings.entry(edge).or_insert_with(|| crossing(jump, from, to));
            }
            let crossings = crossings
                .into_iter()
                .filter_map(|(edge, share)| Some((edge, share?)))
                .sorted_by_key(|it| it.0)
                .collect_vec();
            if crossings.is_empty() || splitter.cells.len() > MAX_GROWTH * mesh.cell_count() {
                break;
            }
            if round == 0 {
                snap(splitter, mesh.dim, &crossings, &mut fixed);
                continue;
            }
            let first_new = splitter.points.len() as u32;
            split(splitter, &crossings.into_iter().collect());
            fixed.extend(first_new..splitter.points.len() as u32);
        }
    }
}

fn snap(splitter: &mut Splitter, dim: usize, crossings: &[(Edge, f64)], fixed: &mut FxHashSet<u32>) {
    let moves = crossings.iter().flat_map(|&([from, to], share)| {
        let at = point::between(splitter.points[from as usize], splitter.points[to as usize], share);
        [(share, from, at), (1.0 - share, to, at)]
    });
    let moves = moves.filter(|it| it.0 < SNAP).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let mut cells_of: FxHashMap<u32, Vec<[u32; 4]>> = moves.iter().map(|it| (it.1, Vec::new())).collect();
    for cell in &splitter.cells {
        cell.corners[..=dim]
            .iter()
            .for_each(|corner| cells_of.get_mut(corner).into_iter().for_each(|it| it.push(cell.corners)));
    }
    let measure = |points: &[Point], corners: &[u32; 4]| {
        let edge = |i: usize| {
            if i > dim { [0.0, 0.0, 1.0] } else { point::sub(points[corners[i] as usize], points[corners[0] as usize]) }
        };
        point::dot(point::cross(edge(1), edge(2)), edge(3))
    };
    for (_, vertex, at) in moves {
        let before = cells_of[&vertex].iter().map(|cell| measure(&splitter.points, cell)).collect_vec();
        let old = std::mem::replace(&mut splitter.points[vertex as usize], at);
        let is_sound = cells_of[&vertex]
            .iter()
            .zip(before)
            .all(|(cell, before)| measure(&splitter.points, cell) / before > 2.0 * SNAP);
        if !(is_sound && fixed.insert(vertex)) {
            splitter.points[vertex as usize] = old;
        }
    }
}

/// Splits these edges at these fractions. All cells take them in one order, so that they agree on their common sides.
fn split(splitter: &mut Splitter, crossings: &FxHashMap<Edge, f64>) {
    let (mut middles, mut index) = (FxHashMap::default(), 0);
    while let Some(&cell) = splitter.cells.get(index) {
        match splitter.edges(&cell).filter(|it| crossings.contains_key(&it.0)).min() {
            None => index += 1,
            Some((edge, ends)) => {
                let middle =
                    *middles.entry(edge).or_insert_with(|| splitter.add_point(&cell, (edge, ends), crossings[&edge]));
                splitter.split(index, ends, middle);
            }
        }
    }
}

/// Moves the middles of the inner edges that run along a curved jump onto it, where that leaves the cells sound.
pub fn bend(mesh: &mut Mesh, jumps: &[Switch]) {
    let mut seen: FxHashSet<u32> = mesh.skin.iter().flat_map(|facet| mesh.facet_nodes(facet, Order::Second)).collect();
    let mut moved = FxHashMap::default();
    for cell in 0..mesh.cell_count() {
        let (nodes, shape) = (mesh.cell(cell).to_vec(), mesh.shapes[cell]);
        for (ends, &middle) in
            shape.middle_nodes().iter().zip(&nodes[shape.corner_count()..]).filter(|it| seen.insert(*it.1))
        {
            let ends = [0, 1].map(|end| mesh.point(nodes[ends[end]]));
            if let Some(at) = jumps.iter().find_map(|jump| middle_on(jump, ends)) {
                moved.insert(middle, std::mem::replace(&mut mesh.points[middle as usize], at));
            }
        }
    }
    let is_spoilt = |mesh: &Mesh, cell: usize| {
        let map = mesh.cell_map(cell);
        quadrature::nodes(map.shape, Order::Second)
            .iter()
            .any(|at| map.frame(at).measure * map.shape.measure() <= 0.2 * map.measure().abs())
    };
    let mut count = 0;
    while std::mem::replace(&mut count, moved.len()) != count {
        for cell in 0..mesh.cell_count() {
            if mesh.cell(cell).iter().any(|node| moved.contains_key(node)) && is_spoilt(mesh, cell) {
                let undone = mesh.cell(cell).iter().filter_map(|node| moved.remove_entry(node)).collect_vec();
                undone.into_iter().for_each(|(node, at)| mesh.points[node as usize] = at);
            }
        }
    }
}

/// The point of a curved jump beside the middle of an edge, if both ends lie on that jump.
fn middle_on(jump: &Switch, [from, to]: [Point; 2]) -> Option<Point> {
    let gradient = |x: Point| Variable::POSITION.map(|axis| jump.line(&Values::at(x), axis).1);
    let (start, length, value) =
        (point::mean([from, to]), point::distance(from, to), |x: Point| jump.value(&Values::at(x)));
    let slack = 2.0 * AT_END * length * point::norm(gradient(start));
    let level =
        jump.levels_within(Interval::between(value(from) - slack, value(from) + slack), &Values::at(from)).next()?;
    ((value(to) - level).abs() < slack && (value(start) - level).abs() > 2.0 * slack).then_some(())?;
    let newton =
        |x: Point| point::sub(x, point::scale(gradient(x), (value(x) - level) / point::dot(gradient(x), gradient(x))));
    Some(newton(newton(newton(start))))
        .filter(|&x| point::distance(x, start) < MAX_BEND * length && (value(x) - level).abs() < slack)
}
