//! Thins a surface by half-edge collapses, the least harmful first. Vertices that stay keep their places and values.
//!
//! The cost of a collapse is a share, like the relative error of a field. It counts how far triangles turn from the
//! surface that they first stood for, which does not depend on size, so that a small bore stays as round as a large drum.

use itertools::Itertools;

use super::surface::Surface;
use crate::mesh::{Point, point};
use crate::threads;

/// Triangles whose normals have a smaller cosine meet in a crease.
const CREASE: f64 = 0.8;
/// The cost of turning a triangle or a ridge by a right angle.
const TURN_COST: f64 = 2.0;
/// The cost of moving the surface by the model's size.
const DISTANCE_COST: f64 = 5.0;
/// The cost of an edge as long as the model. It keeps vertices everywhere, for the fields that do not guide the thinning.
const LENGTH_COST: f64 = 0.5;

#[derive(Clone, Copy)]
enum Role {
    Smooth,
    /// On a crease or an outline, between these neighbours. It may move only along that.
    Ridge([u32; 2]),
    Corner,
}

#[derive(Clone, Copy)]
struct Collapse {
    cost: f64,
    onto: u32,
}

const IMPOSSIBLE: Collapse = Collapse { cost: f64::INFINITY, onto: u32::MAX };

struct Thinning {
    /// In units of the model's size.
    points: Vec<Point>,
    /// For each guiding field, its value at each vertex.
    shades: Vec<Vec<f64>>,
    triangles: Vec<[u32; 3]>,
    first_normals: Vec<Point>,
    /// The triangles around each vertex.
    fans: Vec<Vec<u32>>,
    roles: Vec<Role>,
}

fn normal([a, b, c]: [Point; 3]) -> Point {
    point::cross(point::sub(b, a), point::sub(c, a))
}

impl Surface {
    /// Thins this surface to a size of `most`, or as far as collapses that cost no more than `limit` can. `guides` are
    /// fields in the result's rows, scaled to a range of 1. Where they bend, more vertices stay.
    pub fn thinned(self, most: usize, limit: f64, guides: &[Vec<f64>]) -> Self {
        if self.size() <= most {
            return self;
        }
        let mut thinning = Thinning::new(&self, guides);
        thinning.reduce(self.size() - most, limit);
        self.with_triangles(&thinning.triangles)
    }
}

impl Thinning {
    fn new(surface: &Surface, guides: &[Vec<f64>]) -> Self {
        let size = surface.bounds().diagonal();
        let mut fans = vec![Vec::new(); surface.vertices.len()];
        for (triangle, corners) in (0..).zip(&surface.triangles) {
            corners.iter().for_each(|&corner| fans[corner as usize].push(triangle));
        }
        let mut thinning = Self {
            points: surface.vertices.iter().map(|vertex| point::scale(vertex.at, size.recip())).collect(),
            shades: guides.iter().map(|guide| surface.vertices.iter().map(|it| it.value(guide)).collect()).collect(),
            triangles: surface.triangles.clone(),
            first_normals: surface.triangles.iter().map(|&it| point::unit(normal(surface.corners(it)))).collect(),
            fans,
            roles: Vec::new(),
        };
        thinning.roles = (0..surface.vertices.len() as u32).map(|vertex| thinning.role(vertex)).collect();
        thinning
    }

    fn at(&self, vertex: u32) -> Point {
        self.points[vertex as usize]
    }

    /// The triangles around a vertex, each with its other two corners in their order.
    fn fan(&self, vertex: u32) -> impl Iterator<Item = (usize, u32, u32)> + Clone {
        self.fans[vertex as usize].iter().map(move |&triangle| match self.triangles[triangle as usize] {
            [first, a, b] | [b, first, a] | [a, b, first] if first == vertex => (triangle as usize, a, b),
            _ => unreachable!("a fan's triangles have its vertex"),
        })
    }

    fn neighbours(&self, vertex: u32) -> Vec<u32> {
        let mut all = Vec::with_capacity(2 * self.fans[vertex as usize].len());
        self.fan(vertex).for_each(|(_, a, b)| all.extend([a, b]));
        all.sort_unstable();
        all.dedup();
        all
    }

    fn role(&self, vertex: u32) -> Role {
        let is_ridge = |&other: &u32| {
            let sides = self.fan(vertex).filter(|&(_, a, b)| a == other || b == other);
            let normals = sides.map(|(triangle, ..)| self.first_normals[triangle]);
            normals.collect_tuple().is_none_or(|(a, b)| point::dot(a, b) < CREASE)
        };
        match self.neighbours(vertex).into_iter().filter(is_ridge).collect_vec()[..] {
            [] => Role::Smooth,
            [a, b] => Role::Ridge([a, b]),
            _ => Role::Corner,
        }
    }

    /// Removes `excess` vertices in passes. Each takes the cheapest collapses that do not touch each other.
    fn reduce(&mut self, mut excess: usize, limit: f64) {
        let mut live = (0..self.points.len() as u32).collect_vec();
        let (mut best, mut is_stale) = (vec![IMPOSSIBLE; live.len()], vec![true; live.len()]);
        while excess > 0 {
            live.retain(|&vertex| !self.fans[vertex as usize].is_empty());
            let stale = live.iter().copied().filter(|&vertex| is_stale[vertex as usize]).collect_vec();
            let found = threads::map(stale.chunks(1024), |chunk| chunk.iter().map(|&it| self.best(it)).collect_vec());
            for (&vertex, collapse) in stale.iter().zip(found.flatten()) {
                (best[vertex as usize], is_stale[vertex as usize]) = (collapse, false);
            }
            // The bits of a positive number sort as it does.
            let costs = live.iter().map(|&vertex| (best[vertex as usize].cost, vertex));
            let allowed = costs.filter(|(cost, _)| cost.is_finite() && *cost <= limit);
            let mut queue = allowed.map(|(cost, vertex)| (cost.to_bits(), vertex)).collect_vec();
            if queue.is_empty() {
                return;
            }
            let taken = (2 * excess).min(live.len().div_ceil(2)).min(queue.len());
            queue.select_nth_unstable(taken - 1);
            queue[..taken].sort_unstable();
            for &(_, vertex) in &queue[..taken] {
                let onto = best[vertex as usize].onto;
                if std::mem::replace(&mut is_stale[vertex as usize], true) || excess == 0 {
                    continue;
                }
                let ring = self.neighbours(vertex);
                if self.keeps_topology(vertex, onto, &ring) {
                    ring.iter().for_each(|&other| is_stale[other as usize] = true);
                    self.collapse(vertex, onto);
                    excess -= 1;
                }
            }
        }
    }

    fn best(&self, vertex: u32) -> Collapse {
        let ring = self.neighbours(vertex);
        let targets = match &self.roles[vertex as usize] {
            Role::Smooth => &ring[..],
            Role::Ridge(ends) => ends,
            Role::Corner => &[],
        };
        let length_cost = |onto: u32| {
            let edges = ring.iter().map(|&other| point::sub(self.at(other), self.at(onto)));
            LENGTH_COST * edges.map(|edge| point::dot(edge, edge)).fold(0.0, f64::max)
        };
        let mut best = IMPOSSIBLE;
        for (least, onto) in targets.iter().map(|&it| (length_cost(it), it)).sorted_by(|a, b| a.0.total_cmp(&b.0)) {
            if least >= best.cost {
                break;
            }
            let cost = least + self.harm(vertex, onto).unwrap_or(f64::INFINITY);
            if cost < best.cost && self.keeps_topology(vertex, onto, &ring) {
                best = Collapse { cost, onto };
            }
        }
        best
    }

    /// What a collapse does to the shape and the fields. None if it would fold a triangle over, or flatten one.
    fn harm(&self, vertex: u32, onto: u32) -> Option<f64> {
        let (from, to) = (self.at(vertex), self.at(onto));
        // The nearest point of the new surface, as weights of vertices.
        let (mut cosine, mut nearest, mut inside) = (1.0_f64, None, f64::NEG_INFINITY);
        for (triangle, a, b) in self.fan(vertex).filter(|&(_, a, b)| a != onto && b != onto) {
            let (at_a, at_b) = (self.at(a), self.at(b));
            let (before, after) = (normal([from, at_a, at_b]), normal([to, at_a, at_b]));
            if point::dot(before, after) <= 1e-3 * point::dot(before, before) {
                return None;
            }
            let square = point::dot(after, after);
            cosine = cosine.min(point::dot(after, self.first_normals[triangle]) / square.sqrt());
            let [first, second] = [before, normal([to, from, at_b])].map(|part| point::dot(part, after) / square);
            let least = first.min(second).min(1.0 - first - second);
            if least > inside {
                (inside, nearest) = (least, Some([(onto, first), (a, second), (b, 1.0 - first - second)]));
            }
        }
        if let Some(other) = self.beyond(vertex, onto) {
            let (back, ahead) = (point::sub(from, to), point::sub(self.at(other), from));
            cosine = cosine.min(point::dot(point::unit(back), point::unit(ahead)));
            let share = point::norm(back) / (point::norm(back) + point::norm(ahead));
            nearest = Some([(onto, 1.0 - share), (other, share), (other, 0.0)]);
        }
        let weights = nearest?;
        let change = |value: &dyn Fn(usize) -> f64| {
            weights.iter().map(|&(of, weight)| weight * value(of as usize)).sum::<f64>() - value(vertex as usize)
        };
        let distance = point::norm([0, 1, 2].map(|axis| change(&|of| self.points[of][axis])));
        let shade = self.shades.iter().map(|shade| change(&|of| shade[of]).abs()).fold(0.0, f64::max);
        Some((TURN_COST * (1.0 - cosine)).max(DISTANCE_COST * distance).max(shade))
    }

    /// The other neighbour of a vertex on its ridge.
    fn beyond(&self, vertex: u32, neighbour: u32) -> Option<u32> {
        let Role::Ridge([a, b]) = self.roles[vertex as usize] else { return None };
        Some(if a == neighbour { b } else { a })
    }

    /// Whether the collapse would neither close a hole nor join two sheets.
    fn keeps_topology(&self, vertex: u32, onto: u32, ring: &[u32]) -> bool {
        let is_shared = |other: &&u32| **other != onto && self.fan(onto).any(|(_, a, b)| [a, b].contains(other));
        let closes_ridge = self.beyond(vertex, onto).is_some_and(|other| self.beyond(onto, vertex) == Some(other));
        let vanishing = self.fan(vertex).filter(|&(_, a, b)| a == onto || b == onto).count();
        !closes_ridge && ring.iter().filter(is_shared).count() == vanishing
    }

    fn collapse(&mut self, vertex: u32, onto: u32) {
        for (end, other) in self.beyond(vertex, onto).into_iter().flat_map(|other| [(onto, other), (other, onto)]) {
            if let Role::Ridge(ends) = &mut self.roles[end as usize] {
                *ends = ends.map(|it| if it == vertex { other } else { it });
            }
        }
        for triangle in std::mem::take(&mut self.fans[vertex as usize]) {
            let corners = self.triangles[triangle as usize];
            self.triangles[triangle as usize] = corners.map(|it| if it == vertex { onto } else { it });
            if corners.contains(&onto) {
                corners.iter().for_each(|&corner| self.fans[corner as usize].retain(|&it| it != triangle));
            } else {
                self.fans[onto as usize].push(triangle);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::{Mesh, Order, Shape};
    use crate::store::StoredPart;

    /// A box of `n` by `n` hexahedra in one layer.
    fn add_plate(surface: &mut Surface, low: Point, [width, thickness]: [f64; 2], n: u32) {
        let mut mesh = Mesh::new(3, Order::First);
        let offset = |(k, j, i): (u32, u32, u32)| {
            [width * f64::from(i) / f64::from(n), width * f64::from(j) / f64::from(n), thickness * f64::from(k)]
        };
        mesh.points = itertools::iproduct!(0..2, 0..=n, 0..=n).map(|index| point::add(low, offset(index))).collect();
        for first in (0..n).cartesian_product(0..n).map(|(j, i)| j * (n + 1) + i) {
            let square = [first, first + 1, first + n + 2, first + n + 1];
            mesh.push_cell(Shape::Hexahedron, [square, square.map(|node| node + (n + 1) * (n + 1))].concat());
        }
        mesh.skin = mesh.find_skin().unwrap();
        surface.add(&StoredPart { subdomain: surface.patches.len(), first_point: 0, mesh });
    }

    fn volume(surface: &Surface, patch: usize) -> f64 {
        let cones = surface.triangles[surface.patches[patch].triangles.clone()].iter().map(|&it| surface.corners(it));
        cones.map(|[a, b, c]| point::dot(a, point::cross(b, c)) / 6.0).sum()
    }

    #[test]
    fn a_foil_and_a_speck_keep_their_volumes() {
        let mut surface = Surface::default();
        add_plate(&mut surface, [0.0; 3], [1.0, 1e-4], 60);
        add_plate(&mut surface, [0.5, 0.5, 1e-4], [1e-2, 1e-2], 10);
        let simple = surface.thinned(400, f64::INFINITY, &[]);
        assert!((200..=400).contains(&simple.vertices.len()), "{}", simple.vertices.len());
        for (patch, wanted) in [1e-4, 1e-6].into_iter().enumerate() {
            assert!((volume(&simple, patch) / wanted - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_hot_spot_between_the_cells_stays() {
        let mut surface = Surface::default();
        add_plate(&mut surface, [0.0; 3], [1.0, 0.1], 60);
        let spot = [17.0 / 60.0, 43.0 / 60.0, 0.1];
        let mut shade = vec![0.0; surface.vertices.len()];
        surface.vertices.iter().for_each(|vertex| shade[vertex.rows[0]] = f64::from(vertex.at == spot));
        assert!(surface.thinned(800, f64::INFINITY, &[shade]).vertices.iter().any(|vertex| vertex.at == spot));
    }

    #[test]
    fn more_parts_than_vertices_still_fit() {
        let mut surface = Surface::default();
        for (i, j) in (0..30).cartesian_product(0..30) {
            add_plate(&mut surface, [i.into(), j.into(), 0.0], [1.0, 1.0], 1);
        }
        let simple = surface.thinned(500, f64::INFINITY, &[]).clustered(500);
        assert!((30..=500).contains(&simple.vertices.len()) && simple.triangles.len() <= 1000);
    }
}
