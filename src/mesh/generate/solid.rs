//! Refinements that the sketch of a solid needs before anything is solved on it, and the error of its shape.

use super::Sketch;
use crate::mesh::{Bisections, Bounds, Facet, Mesh, Order, Shape, point, quadrature};

/// The most rounds of bisection. Three of them halve an edge.
const MAX_ROUNDS: usize = 24;

impl Sketch {
    /// Bisects the cell behind each of some facets of the skin once, and tells whether there were any.
    fn bisect_behind(&mut self, facets: Vec<Facet>) -> bool {
        let mut cells = vec![0; self.plain.cell_count()];
        facets.iter().for_each(|facet| cells[facet.cell as usize] = 1);
        if !facets.is_empty() {
            self.bisect(&Bisections { cells, ..Bisections::default() }, [1.0; 3]);
        }
        !facets.is_empty()
    }

    /// Refines until no facet within each of some `patches` has an edge longer than its size. Both are in model coordinates.
    pub fn resolve(&mut self, patches: &[(Bounds, f64)]) {
        for _ in 0..MAX_ROUNDS {
            let (mesh, place) = (&self.plain, self.transform.mapping());
            let is_too_large = |facet: &&Facet| {
                let corners: Vec<_> = mesh.facet_nodes(facet, Order::First).map(|it| place(mesh.point(it))).collect();
                let longest = (0..3).map(|i| point::distance(corners[i], corners[(i + 1) % 3])).fold(0.0, f64::max);
                let bounds = Bounds::of(corners);
                patches.iter().any(|&(patch, size)| longest > size && patch.grown(0.05 * longest).meets(bounds))
            };
            if !self.bisect_behind(mesh.skin.iter().filter(is_too_large).copied().collect()) {
                break;
            }
        }
    }

    /// For each facet of the skin, its share of the `shape_error`.
    fn shape_errors(&self) -> Vec<f64> {
        let Some((blending, roots)) = &self.blending else { return Vec::new() };
        let mut cell = Mesh::new(3, Order::Second);
        cell.push_cell(Shape::Tetrahedron, 0..10);
        let of_facet = |facet: &Facet| {
            let (root, side) = (roots[facet.cell as usize] as usize, usize::from(facet.side));
            if !blending.is_bent(root) {
                return [0.0; 3];
            }
            let straight = self.plain.cell_map(facet.cell as usize);
            let bent = blending.bending(root);
            let exact = |xi| bent(straight.position_at(xi));
            cell.points = Shape::Tetrahedron.nodes().iter().map(|&xi| exact(xi)).collect();
            let (map, mut between, mut bulge) = (cell.facet_map(0, side), 0.0, 0.0);
            let chord = Shape::Triangle.nodes().iter().take(3).map(|&xi| map.position_at(xi)).collect::<Vec<_>>();
            let across = point::unit(point::cross(point::sub(chord[1], chord[0]), point::sub(chord[2], chord[0])));
            for at in quadrature::rule(Shape::Triangle, 4) {
                let (frame, x) = (map.frame(at), map.position(at));
                let miss = point::sub(exact(Shape::Tetrahedron.side_to_cell(side, at.xi)), x);
                between += at.weight * frame.measure * point::dot(miss, frame.normal()).abs();
                bulge = point::dot(point::sub(x, chord[0]), across).abs().max(bulge);
            }
            let size = map.bounds().diagonal();
            [between, 16.0 * bulge / (size * size), if bulge > 1e-8 * size { map.measure() } else { 0.0 }]
        };
        let facets: Vec<[f64; 3]> = self.plain.skin.iter().map(of_facet).collect();
        let curved_area = facets.iter().map(|it| it[2]).sum::<f64>().max(f64::MIN_POSITIVE);
        let volume = self.plain.measure(Default::default());
        facets.iter().map(|[between, curvature, _]| between * (1.0 / volume + curvature / curved_area)).collect()
    }

    /// The relative error of the volume plus that of the curved area, where second-order facets stand for the surfaces.
    /// What lies outside and inside them does not cancel.
    pub fn shape_error(&self) -> f64 {
        self.shape_errors().iter().sum()
    }

    /// Refines the curved facets until the `shape_error` is at most `allowed`, or the cells have grown this many times.
    pub fn follow_surfaces(&mut self, allowed: f64, growth: usize) {
        let most_cells = growth * self.plain.cell_count();
        for _ in 0..MAX_ROUNDS {
            let errors = self.shape_errors();
            if errors.iter().sum::<f64>() <= allowed || self.plain.cell_count() > most_cells {
                break;
            }
            let worst = errors.iter().copied().fold(0.0, f64::max);
            let facets = self.plain.skin.iter().zip(errors).filter(|it| it.1 > 0.1 * worst);
            self.bisect_behind(facets.map(|it| *it.0).collect());
        }
    }
}
