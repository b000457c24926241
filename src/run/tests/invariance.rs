//! Random layouts give one answer, however they are moved, turned, scaled, named and ordered, on any number of ranks.

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::mesh::Point;
use crate::mesh::figure::Transform;
use crate::mesh::point::{self, Bounds};

struct Block {
    bounds: Bounds,
    /// Its mesh, which moves with it.
    keys: String,
    diffusion: f64,
    source: f64,
}

/// The unit square or cube, cut again and again, so that sides meet in T-junctions and meshes rarely match.
struct Layout {
    dim: usize,
    blocks: Vec<Block>,
    /// Between the first block and all that it touches.
    resistance: f64,
    probe: Point,
}

impl Layout {
    fn random(rng: &mut Rng, dim: usize) -> Self {
        let mut boxes = vec![Bounds { low: [0.0; 3], high: [1.0, 1.0, (dim - 2) as f64] }];
        for _ in 0..rng.usize(2..=8 - dim) {
            let (index, axis) = (rng.usize(..boxes.len()), rng.usize(..dim));
            let (mut upper, cut) =
                (boxes[index], boxes[index].low[axis] + boxes[index].extent()[axis] * (0.3 + 0.4 * rng.f64()));
            (boxes[index].high[axis], upper.low[axis]) = (cut, cut);
            boxes.push(upper);
        }
        let block = |bounds: Bounds| {
            let cells = (0..dim).map(|_| rng.usize(2..=8 - 2 * dim + 1)).collect_vec();
            let keys = format!("cells = {cells:?}\nelement = '{}'", ["p1", "p2", "fd"][rng.usize(..3)]);
            Block { bounds, keys, diffusion: 1e3_f64.powf(rng.f64()), source: 10.0 * rng.f64() }
        };
        let blocks = boxes.into_iter().map(block).collect();
        let resistance = if rng.bool() { rng.f64() } else { 0.0 };
        Self { dim, blocks, resistance, probe: [rng.f64(), rng.f64(), rng.f64() * (dim - 2) as f64] }
    }

    /// With data that keep `u` the same. `order` lists the blocks, and `names` goes by block.
    fn model(&self, place: &Transform, names: &[String], order: &[usize]) -> String {
        let (dim, Transform { scale, degrees, axis, translate }) = (self.dim, place);
        let (shape, axis) = if dim == 2 { ("rectangle", String::new()) } else { ("box", format!("axis = {axis:?}, ")) };
        let subdomain = |&index: &usize| {
            let Block { bounds: Bounds { low, high }, keys, diffusion, source } = &self.blocks[index];
            let (name, corners, source) = (&names[index], [&low[..dim], &high[..dim]], source / scale / scale);
            format!(
                "[subdomain.'{name}']\n{shape} = {corners:?}\n{keys}\ndiffusion = {diffusion:?}\nsource = {source:?}\n"
            )
        };
        let joint =
            format!("[interface.joint]\nbetween = ['{}', '*']\nresistance = {:?}", names[0], self.resistance * scale);
        format!(
            "[defaults]\nplace = {{ scale = {scale:?}, rotate = {degrees:?}, {axis}translate = {:?} }}\n{}\n{joint}
            [boundary]\nleft.value = 1\nright = {{ convection = {:?}, ambient = 3 }}\n[solve]\ntolerance = 1e-11
            [probe]\nmean.reduce = 'mean'\npeak.reduce = 'max'\npoint.at = {:?}",
            &translate[..dim],
            order.iter().map(subdomain).join(""),
            5.0 / scale,
            &place.apply(self.probe)[..dim],
        )
    }

    /// What must not change: probes, flows, and each block's extremes.
    fn answer(&self, place: &Transform, names: &[String], order: &[usize], ranks: usize) -> Vec<f64> {
        let summary = Case::new(&self.model(place, names, order)).ranks(ranks).solve();
        let flows = summary.boundaries.values().map(|out| out.flow).chain([summary.interfaces["joint"].flow]);
        let ranges = names.iter().flat_map(|name| [summary.subdomains[name].min, summary.subdomains[name].max]);
        let probes = ["mean", "peak", "point"].map(|name| summary.probe(name));
        flows.map(|flow| flow / place.scale.powi(self.dim as i32 - 2)).chain(ranges).chain(probes).collect()
    }
}

fn try_seed(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let layout = Layout::random(rng, if seed % 3 == 2 { 3 } else { 2 });
    let mut order = (0..layout.blocks.len()).collect_vec();
    let mut names = order.iter().map(|index| format!("part {index}")).collect_vec();
    let plain = layout.answer(&Transform::default(), &names, &order, 1);

    let scale = 1e6_f64.powf(2.0 * rng.f64() - 1.0);
    let mut direction = || [rng.f64() - 0.5, rng.f64() - 0.5, (rng.f64() - 0.5) * (layout.dim - 2) as f64];
    let translate = point::scale(direction(), 100.0 * scale);
    let axis = if layout.dim == 2 { [0.0, 0.0, 1.0] } else { point::unit(direction()) };
    let place = Transform { scale, degrees: 360.0 * rng.f64(), axis, translate };
    names.iter_mut().for_each(|name| name.insert(0, rng.alphanumeric()));
    rng.shuffle(&mut order);
    let moved = layout.answer(&place, &names, &order, rng.usize(2..8));

    let size = plain.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
    let difference = plain.iter().zip(&moved).map(|(a, b)| (a - b).abs()).sum::<f64>();
    assert!(difference < 1e-6 * size, "seed {seed}:\n{plain:?}\n{moved:?}\n{}", layout.model(&place, &names, &order));
}

#[test]
fn a_layout_has_one_answer_in_any_place_under_any_names() {
    (0..24).for_each(try_seed);
}

#[test]
#[ignore = "slow"]
fn so_have_many_more() {
    (24..400).for_each(try_seed);
}
