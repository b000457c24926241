//! Quadrature rules on the reference cells, with the bases tabulated at their points.

use std::sync::OnceLock;

use itertools::Itertools;

use super::{Basis, Order, Point, Shape};

const MAX_DEGREE: usize = 14;

/// A point of a reference cell with the bases evaluated there.
#[derive(Clone, Debug)]
pub struct QuadraturePoint {
    pub xi: Point,
    pub weight: f64,
    shape: Shape,
    bases: [Basis; 2],
    /// The bases of third and fourth order, which are made on demand.
    higher: [OnceLock<Box<Basis>>; 2],
    /// From second order on.
    surpluses: [OnceLock<Box<[f64]>>; 3],
}

impl QuadraturePoint {
    pub fn new(shape: Shape, xi: Point, weight: f64) -> Self {
        let bases = [Order::First, Order::Second].map(|order| shape.basis(order, xi));
        Self { xi, weight, shape, bases, higher: Default::default(), surpluses: Default::default() }
    }

    #[inline]
    pub fn basis(&self, order: Order) -> &Basis {
        let higher = || self.higher[order as usize - 3].get().map_or_else(|| self.higher_basis(order), Box::as_ref);
        self.bases.get(order as usize - 1).unwrap_or_else(higher)
    }

    /// Each basis function of an order above the first, less its interpolant of the order below.
    #[inline]
    pub fn surplus(&self, order: Order) -> &[f64] {
        self.surpluses[order as usize - 2].get_or_init(|| {
            let lower = order.previous().expect("the order is above the first");
            let mut surplus: Box<[f64]> = self.basis(order).values[..self.shape.node_count(order)].into();
            for (node, share) in nodes(self.shape, lower).iter().zip(&self.basis(lower).values) {
                surplus.iter_mut().zip(&node.basis(order).values).for_each(|(sum, value)| *sum -= share * value);
            }
            surplus
        })
    }

    #[inline(never)]
    fn higher_basis(&self, order: Order) -> &Basis {
        self.higher[order as usize - 3].get_or_init(|| Box::new(self.shape.basis(order, self.xi)))
    }
}

/// A quadrature rule with positive weights that is exact up to this degree: the total one on simplices, else that of
/// each factor.
#[inline]
pub fn rule(shape: Shape, degree: usize) -> &'static [QuadraturePoint] {
    static RULES: [[OnceLock<Vec<QuadraturePoint>>; MAX_DEGREE + 1]; 6] =
        [const { [const { OnceLock::new() }; MAX_DEGREE + 1] }; 6];
    RULES[shape as usize][degree].get_or_init(|| {
        points(shape, degree).into_iter().map(|(xi, weight)| QuadraturePoint::new(shape, xi, weight)).collect()
    })
}

/// The rule of one side of a cell, with the positions and the bases of the cell.
#[inline]
pub fn on_side(shape: Shape, side: usize, degree: usize) -> &'static [QuadraturePoint] {
    static RULES: [[OnceLock<Vec<Vec<QuadraturePoint>>>; MAX_DEGREE + 1]; 6] =
        [const { [const { OnceLock::new() }; MAX_DEGREE + 1] }; 6];
    let of_side = |side: usize| {
        let own = rule(shape.sides()[side].shape, degree).iter();
        own.map(|at| QuadraturePoint::new(shape, shape.side_to_cell(side, at.xi), at.weight)).collect()
    };
    &RULES[shape as usize][degree].get_or_init(|| (0..shape.sides().len()).map(of_side).collect())[side]
}

/// The nodes of an element, as quadrature points without weight.
#[inline]
pub fn nodes(shape: Shape, order: Order) -> &'static [QuadraturePoint] {
    static NODES: [[OnceLock<Vec<QuadraturePoint>>; 4]; 6] = [const { [const { OnceLock::new() }; 4] }; 6];
    NODES[shape as usize][order as usize - 1]
        .get_or_init(|| shape.nodes_of(order).iter().map(|&node| QuadraturePoint::new(shape, node, 0.0)).collect())
}

fn points(shape: Shape, degree: usize) -> Vec<(Point, f64)> {
    // All orderings of some barycentric coordinates, each with this share of the cell.
    let orbit = |coordinates: &[f64], share: f64| -> Vec<(Point, f64)> {
        let orderings = coordinates.iter().copied().permutations(coordinates.len());
        let distinct = orderings.unique_by(|b| b.iter().map(|x| x.to_bits()).collect_vec());
        distinct.map(|b| ([b[1], b[2], b.get(3).copied().unwrap_or(0.0)], share * shape.measure())).collect()
    };
    let triple = |a: f64, share: f64| orbit(&[a, a, 1.0 - 2.0 * a], share);
    let quadruple = |a: f64, share: f64| orbit(&[a, a, a, 1.0 - 3.0 * a], share);
    let scalene = |a: f64, b: f64, share: f64| orbit(&[a, b, 1.0 - a - b], share);
    let sextuple = |a: f64, share: f64| orbit(&[a, a, 0.5 - a, 0.5 - a], share);
    let dozen = |a: f64, b: f64, share: f64| orbit(&[a, a, b, 1.0 - 2.0 * a - b], share);
    match (shape, degree) {
        (_, 0 | 1) => vec![(shape.centre(), shape.measure())],
        (Shape::Line, _) => gauss(degree).into_iter().map(|(x, weight)| ([x, 0.0, 0.0], weight)).collect(),
        (Shape::Triangle, 2) => triple(1.0 / 6.0, 1.0 / 3.0),
        (Shape::Triangle, 3 | 4) => [
            triple(0.445_948_490_915_964_9, 0.223_381_589_678_011_47),
            triple(0.091_576_213_509_770_74, 0.109_951_743_655_321_87),
        ]
        .concat(),
        (Shape::Tetrahedron, 2) => quadruple((5.0 - 5f64.sqrt()) / 20.0, 0.25),
        (Shape::Tetrahedron, 3..=5) => [
            quadruple(0.310_885_919_263_300_6, 0.112_687_925_718_015_8),
            quadruple(0.092_735_250_310_891_23, 0.073_493_043_116_361_96),
            sextuple(0.045_503_704_125_649_65, 0.042_546_020_777_081_47),
        ]
        .concat(),
        // Keast's rule.
        (Shape::Tetrahedron, 6) => [
            quadruple(0.214_602_871_259_151_68, 0.039_922_750_258_167_87),
            quadruple(0.040_673_958_534_611_34, 0.010_077_211_055_320_657),
            quadruple(0.322_337_890_142_275_65, 0.055_357_181_543_654_39),
            dozen(0.063_661_001_875_017_53, 0.269_672_331_458_315_9, 27.0 / 560.0),
        ]
        .concat(),
        // Radon's rule.
        (Shape::Triangle, 5) => {
            let root = 15f64.sqrt();
            let around = [1.0, -1.0].map(|sign| triple((6.0 + sign * root) / 21.0, (155.0 + sign * root) / 1200.0));
            [orbit(&[1.0 / 3.0; 3], 0.225), around.concat()].concat()
        }
        // The points of these rules solve the moment equations for their orbits.
        (Shape::Triangle, 6) => [
            triple(0.219_429_982_549_782_77, 0.171_333_124_152_981_4),
            triple(0.480_137_964_112_215_04, 0.080_731_089_593_030_9),
            scalene(0.019_371_724_361_240_444, 0.141_619_015_923_968_25, 0.040_634_559_793_660_54),
        ]
        .concat(),
        (Shape::Triangle, 7 | 8) => [
            orbit(&[1.0 / 3.0; 3], 0.144_315_607_677_787_23),
            triple(0.459_292_588_292_723_1, 0.095_091_634_267_284_6),
            triple(0.170_569_307_751_760_19, 0.103_217_370_534_718_26),
            triple(0.050_547_228_317_030_99, 0.032_458_497_623_198_114),
            scalene(0.008_394_777_409_957_602, 0.263_112_829_634_638_33, 0.027_230_314_174_434_996),
        ]
        .concat(),
        (Shape::Tetrahedron, 7 | 8) => [
            quadruple(0.314_375_020_744_859_35, 0.040_788_403_062_446_09),
            quadruple(0.184_488_333_746_239_4, 0.053_886_011_460_321_265),
            quadruple(0.104_250_926_081_665_61, 0.025_026_117_341_224_133),
            quadruple(0.040_757_793_723_445_39, 0.006_838_829_961_726_458),
            sextuple(0.063_806_531_808_354_56, 0.035_934_443_736_102_14),
            dozen(0.021_582_164_657_748_558, 0.237_836_090_341_799_06, 0.007_169_969_732_616_986),
            dozen(0.204_336_190_180_575_14, 0.009_501_064_277_424_698, 0.016_016_354_457_425_96),
        ]
        .concat(),
        (Shape::Triangle, _) => extruded(Shape::Line, degree, true),
        (Shape::Tetrahedron, _) => extruded(Shape::Triangle, degree, true),
        (Shape::Quadrangle, _) => extruded(Shape::Line, degree, false),
        (Shape::Hexahedron, _) => extruded(Shape::Quadrangle, degree, false),
        (Shape::Prism, _) => extruded(Shape::Triangle, degree, false),
    }
}

/// The rule of `base` swept along the next axis, and if `tapered`, shrinking to a point on the way.
fn extruded(base: Shape, degree: usize, tapered: bool) -> Vec<(Point, f64)> {
    let axis = base.dim();
    let heights = gauss(degree + if tapered { axis } else { 0 });
    let sweep = |((xi, weight), (height, height_weight)): ((Point, f64), (f64, f64))| {
        let shrink = if tapered { 1.0 - height } else { 1.0 };
        let mut xi = super::point::scale(xi, shrink);
        xi[axis] = height;
        (xi, weight * height_weight * shrink.powi(axis as i32))
    };
    points(base, degree).into_iter().cartesian_product(heights).map(sweep).collect()
}

/// Gauss-Legendre points and weights on 0..1, by Newton's method on the Legendre polynomial.
fn gauss(degree: usize) -> Vec<(f64, f64)> {
    let count = degree / 2 + 1;
    let legendre = |x: f64| {
        let next = |(before, last): (f64, f64), k: f64| (last, ((2.0 * k - 1.0) * x * last - (k - 1.0) * before) / k);
        let (before, value) = (2..=count).map(|k| k as f64).fold((1.0, x), next);
        (value, count as f64 * (x * value - before) / (x * x - 1.0))
    };
    let root = |i: usize| {
        let guess = (std::f64::consts::PI * (i as f64 + 0.75) / (count as f64 + 0.5)).cos();
        let x = (0..8).fold(guess, |x, _| x - legendre(x).0 / legendre(x).1);
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * legendre(x).1.powi(2)))
    };
    (0..count).map(root).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_integrate_monomials_exactly() {
        let factorial = |n: usize| (1..=n).product::<usize>() as f64;
        let on_simplex = |powers: &[usize]| {
            powers.iter().map(|&p| factorial(p)).product::<f64>()
                / factorial(powers.iter().sum::<usize>() + powers.len())
        };
        for (shape, degree) in Shape::ALL.into_iter().cartesian_product(0..=10) {
            for powers in (0..shape.dim()).map(|_| 0..=degree).multi_cartesian_product() {
                let factors = match shape {
                    Shape::Prism => powers.chunks(2),
                    _ => powers.chunks(if shape.is_simplex() { 3 } else { 1 }),
                };
                if factors.clone().all(|factor| factor.iter().sum::<usize>() <= degree) {
                    let exact: f64 = factors.map(on_simplex).product();
                    let monomial = |xi: Point| powers.iter().zip(xi).map(|(&p, x)| x.powi(p as i32)).product::<f64>();
                    let sum: f64 = rule(shape, degree).iter().map(|at| at.weight * monomial(at.xi)).sum();
                    assert!((sum / exact - 1.0).abs() < 1e-13, "{shape:?}, degree {degree}, {powers:?}");
                }
            }
        }
    }
}
