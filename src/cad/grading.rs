//! What Gmsh is told after a mesh whose curved facets have folded the cells behind them.
//!
//! Gmsh sizes each face by itself. A flat face just behind a narrow bore then gets large facets, and the cells between
//! the two are so flat that the bore's bulge folds them. And Gmsh's usual algorithm may leave overlong edges on a face
//! whose parameters are distorted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use itertools::Itertools;

use crate::mesh::gmsh::Patches;
use crate::mesh::{Mesh, Order, Point, point};

/// A cell is flat if it reaches this many times further than the edges of its facet are long.
const REACH: f64 = 2.0;

/// An edge is overlong at this many times the size that was asked for.
const OVERLONG: f64 = 1.8;

#[derive(Default)]
pub struct Grading {
    /// Places on the surfaces, by the size of their facets in half powers of two, and at most one in each box of two sizes.
    places: BTreeMap<i32, BTreeMap<[i64; 3], Point>>,
    /// The faces that need the slower algorithm MeshAdapt.
    distorted: BTreeSet<u32>,
}

fn size_of(class: i32) -> f64 {
    (0.5 * f64::from(class)).exp2()
}

impl Grading {
    /// Notes the curved facets that have flat cells behind them, or that are far larger than the `largest` size.
    pub fn learn(&mut self, cells: &Mesh, patches: &Patches, largest: f64) {
        for facet in &cells.skin {
            let corners = cells.facet_nodes(facet, Order::First).map(|node| cells.point(node)).collect_array();
            let Some(corners @ [a, b, c]) = corners else { continue };
            let (middle, normal) =
                (point::mean(corners), point::unit(point::cross(point::sub(b, a), point::sub(c, a))));
            let edges = [point::distance(a, b), point::distance(b, c), point::distance(c, a)];
            let size = edges.iter().sum::<f64>() / 3.0;
            let bulge =
                patches.node(corners, [2; 3]).map_or(0.0, |it| point::dot(point::sub(it, middle), normal).abs());
            let is_far = |&node: &u32| point::distance(cells.point(node), middle) > REACH * size;
            if bulge <= 1e-3 * size {
                continue;
            }
            if edges.iter().any(|&edge| edge > OVERLONG * largest) {
                self.distorted
                    .extend(cells.labels[facet.label as usize].iter().find_map(|name| name.parse::<u32>().ok()));
            }
            if cells.cell(facet.cell as usize).iter().any(is_far) {
                let class = (2.0 * size.log2()).ceil() as i32;
                let key = middle.map(|x| (x / (2.0 * size_of(class))).floor() as i64);
                self.places.entry(class).or_default().entry(key).or_insert(middle);
            }
        }
    }

    /// The lines that choose the algorithms, and limit the size to that of the nearest place plus the distance from it.
    pub fn script(&self) -> String {
        let mut script = self.distorted.iter().map(|face| format!("MeshAlgorithm Surface{{{face}}} = 1;\n")).join("");
        for (field, (&class, places)) in (2..).step_by(2).zip(&self.places) {
            script += "first = newp;\n";
            for (number, [x, y, z]) in places.values().enumerate() {
                _ = writeln!(script, "Point(first + {number}) = {{{x:e}, {y:e}, {z:e}}};");
            }
            let (last, next, size) = (places.len() - 1, field + 1, size_of(class));
            _ = writeln!(script, "Field[{field}] = Distance;\nField[{field}].PointsList = {{first : first + {last}}};");
            _ = writeln!(script, "Field[{next}] = MathEval;\nField[{next}].F = \"{size:.15} + F{field}\";");
        }
        if !self.places.is_empty() {
            let last = 2 * self.places.len() + 1;
            _ = writeln!(script, "Field[1] = Min;\nField[1].FieldsList = {{3 : {last} : 2}};\nBackground Field = 1;");
        }
        script
    }
}
