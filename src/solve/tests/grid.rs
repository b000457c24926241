//! Model problems on a grid of multilinear cells that is cut into cubic pieces.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use crate::linalg::Symmetry;
use crate::mesh::Point;
use crate::mesh::point::dot;
use crate::protocol::{Label, Unknown};
use crate::solve::NearNullSpace;

/// A piece's equations, on unknowns of the whole model.
pub struct Equations {
    pub symmetry: Symmetry,
    pub entries: Vec<(Unknown, Unknown, f64)>,
    pub shift: BTreeMap<Unknown, f64>,
    /// All the piece's unknowns, each with its load and point.
    pub unknowns: BTreeMap<Unknown, (f64, Point)>,
}

#[derive(Clone, Copy)]
pub enum Law {
    /// Convection, diffusion and reaction, stabilised along the streamlines. The velocity has no divergence.
    Scalar {
        velocity: fn(Point) -> Point,
        reaction: f64,
    },
    Elastic(NearNullSpace),
}

pub const DIFFUSION: Law = Law::Scalar { velocity: |_| [0.0; 3], reaction: 0.0 };

#[derive(Clone, Copy)]
pub struct Grid {
    pub law: Law,
    pub dim: usize,
    /// How many pieces lie along each axis of the unit square or cube.
    pub pieces: usize,
    /// How many cells lie along each axis of a piece.
    pub cells: usize,
    /// The coefficient on every other piece; on the rest it is one.
    pub contrast: f64,
    /// Whether a component is constrained to zero at this point.
    pub is_constrained: fn(Point, usize) -> bool,
}

/// A shape function's value and gradient.
type Shape = (f64, Point);

impl Grid {
    pub fn new(law: Law, dim: usize, pieces: usize, cells: usize) -> Self {
        Self { law, dim, pieces, cells, contrast: 1.0, is_constrained: |point, _| point[0] == 0.0 }
    }

    pub fn near_null_space(&self) -> NearNullSpace {
        if let Law::Elastic(near_null_space) = self.law { near_null_space } else { NearNullSpace::Level }
    }

    fn indices(&self, count: usize) -> impl Iterator<Item = [usize; 3]> + Clone + use<> {
        iproduct!(0..count, 0..count, 0..if self.dim == 3 { count } else { 1 }).map(Into::into)
    }

    fn spacing(&self) -> f64 {
        1.0 / (self.pieces * self.cells) as f64
    }

    pub fn equations(&self) -> Vec<Equations> {
        let cells = |piece: [usize; 3]| {
            self.indices(self.cells).map(move |cell| std::array::from_fn(|i| piece[i] * self.cells + cell[i]))
        };
        let coefficient = |piece: [usize; 3]| if piece.iter().sum::<usize>() % 2 == 1 { self.contrast } else { 1.0 };
        self.indices(self.pieces).map(|piece| self.assemble(cells(piece), coefficient(piece))).collect()
    }

    pub fn assemble(&self, cells: impl Iterator<Item = [usize; 3]>, coefficient: f64) -> Equations {
        let (symmetry, h) = (Symmetry::Definite, self.spacing());
        let mut piece = Equations { symmetry, entries: Vec::new(), shift: BTreeMap::new(), unknowns: BTreeMap::new() };
        let mut sums = BTreeMap::<_, f64>::new();
        let volume = (h / 2.0).powi(self.dim as i32);
        for (cell, gauss) in cells.cartesian_product(self.indices(2)) {
            let inside = gauss.map(|side| 0.5 + (side as f64 - 0.5) / 3.0_f64.sqrt());
            let at = std::array::from_fn(|i| (cell[i] as f64 + inside[i]) * h);
            let mut shapes = Vec::new();
            for (corner, component) in iproduct!(self.indices(2), 0..self.near_null_space().components()) {
                let node: [usize; 3] = std::array::from_fn(|i| cell[i] + corner[i]);
                let point = node.map(|index| index as f64 / (self.pieces * self.cells) as f64);
                let label = Label { subdomain: 0, node: (node[0] << 20 | node[1] << 10 | node[2]) as u32, home: 0 };
                if !(self.is_constrained)(point, component) {
                    shapes.push((Unknown { label, component: component as u8 }, point, self.shape(corner, inside)));
                }
            }
            for &(row, point, test) in &shapes {
                let source = (3.0 * at[0] + f64::from(row.component)).cos() + at[1];
                piece.unknowns.entry(row).or_insert((0.0, point)).0 += volume * source * test.0;
                for &(column, _, trial) in &shapes {
                    let components = [row, column].map(|unknown| usize::from(unknown.component));
                    let term = self.integrand(coefficient, at, [test, trial], components);
                    *sums.entry((row, column)).or_default() += volume * term;
                }
                if let Law::Scalar { velocity, reaction } = self.law
                    && (velocity(at) != [0.0; 3] || reaction < 0.0)
                {
                    piece.symmetry = Symmetry::General;
                    *piece.shift.entry(row).or_default() -= 0.5 * volume * dot(velocity(at), test.1);
                }
            }
        }
        piece.entries = sums.into_iter().map(|((row, column), value)| (row, column, value)).collect();
        piece
    }

    fn shape(&self, corner: [usize; 3], inside: Point) -> Shape {
        let factor = |i: usize| if corner[i] == 1 { inside[i] } else { 1.0 - inside[i] };
        let value: f64 = (0..self.dim).map(factor).product();
        let slope = |i: usize| value / factor(i) * (2.0 * corner[i] as f64 - 1.0) / self.spacing();
        (value, std::array::from_fn(|i| if i < self.dim { slope(i) } else { 0.0 }))
    }

    fn integrand(&self, coefficient: f64, at: Point, [(v, dv), (u, du)]: [Shape; 2], [i, j]: [usize; 2]) -> f64 {
        match self.law {
            Law::Scalar { velocity, reaction } => {
                let (a, h) = (velocity(at), self.spacing());
                let delay = (h * h / (12.0 * coefficient)).min(h / (2.0 * dot(a, a).sqrt()));
                coefficient * dot(dv, du) + (v + delay * dot(a, dv)) * (dot(a, du) + reaction * u)
            }
            Law::Elastic(near_null_space) => {
                let radius = (near_null_space == NearNullSpace::Axisymmetric).then_some(at[0] + 0.5);
                let hoop = |value: f64, component| radius.filter(|_| component == 0).map_or(0.0, |r| value / r);
                let shear = f64::from(i == j) * dot(dv, du) + dv[j] * du[i] + 2.0 * hoop(v, i) * hoop(u, j);
                coefficient * radius.unwrap_or(1.0) * (1.5 * (dv[i] + hoop(v, i)) * (du[j] + hoop(u, j)) + shear)
            }
        }
    }
}
