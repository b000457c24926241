//! Sharp peaks of a figure's source, of its initial value, and of the loads on its sides.

use itertools::{Itertools, chain};

use super::FeatureFinder;
use super::peaks::{LoadProfile, Peak};
use crate::expr::{Expr, Field, Variable};
use crate::mesh::Point;
use crate::mesh::figure::Figure;
use crate::mesh::generate::{Focus, Patch};
use crate::model::{Boundary, Law, Source, Subdomain};
use crate::physics::Evaluator;
use crate::protocol::TimeLevel;

/// A load that moves is sampled at this number of times.
const TIMES: usize = 8;
/// More peaks than this are a band or a pattern, and get one focus around them all.
const MOST_PEAKS: usize = 6;
/// A peak counts if it holds this fraction of the whole load, at the time when the whole load is greatest.
const NOTABLE: f64 = 0.01;

#[derive(Clone, Copy)]
enum Load<'m> {
    Source(Field),
    Initial(Field),
    OnSides(Field, &'m Boundary, &'m Expr),
}

impl<'m> Load<'m> {
    fn of(self, subdomain: &'m Subdomain) -> Option<&'m Expr> {
        match self {
            Self::Source(field) => match &subdomain.equations.get(&field)?.source.value {
                Source::Density(density) => Some(density),
                Source::Total(_) => None,
            },
            Self::Initial(field) => Some(&subdomain.equations.get(&field)?.initial.as_ref()?.value),
            Self::OnSides(_, _, load) => Some(load),
        }
    }
}

/// Each `sharp_` method gives foci at the peaks that a mesh with these `edges` along the figure's axes is too coarse
/// for.
impl<'m> FeatureFinder<'m> {
    pub fn sharp_source(&self, figure: &Figure, edges: Point) -> Vec<Focus> {
        let fields = self.subdomain.equations.keys();
        fields.flat_map(|&field| self.foci(Load::Source(field), figure, &[Patch::body(figure)], edges)).collect()
    }

    pub fn sharp_initial(&self, figure: &Figure, edges: Point) -> Vec<Focus> {
        let body = self.model.time.as_ref().map(|_| Patch::body(figure));
        let fields = self.subdomain.equations.keys();
        fields.flat_map(|&field| self.foci(Load::Initial(field), figure, body.as_slice(), edges)).collect()
    }

    pub fn sharp_loads(&self, figure: &Figure, edges: Point) -> Vec<Focus> {
        let of_boundary = |(_, boundary): (usize, &'m Boundary)| {
            let influxes = boundary.laws.iter().filter_map(|(&field, law)| match law {
                Law::Flux(law) => Some((field, &law.influx.as_ref()?.value)),
                Law::Value(_) => None,
            });
            let pressure = boundary.support.iter().flat_map(|support| &support.pressure);
            let traction = boundary.support.iter().flat_map(|support| &support.traction).flat_map(|it| &it.value);
            let forces = pressure.map(|it| &it.value).chain(traction).map(|load| (Field::DISPLACEMENT, load));
            chain(influxes, forces).map(|(field, load)| Load::OnSides(field, boundary, load))
        };
        let (loads, sides) = (self.model.boundaries_on(self.index).flat_map(of_boundary), Patch::sides(figure));
        loads.flat_map(|load| self.foci(load, figure, &sides, edges)).collect()
    }

    fn foci(&self, load: Load, figure: &Figure, patches: &[Patch], edges: Point) -> Vec<Focus> {
        let Some(own) = load.of(self.subdomain).filter(|own| own.uses_any(&Variable::POSITION)) else {
            return Vec::new();
        };
        let (start, end) = self.model.time.as_ref().map_or((0.0, 0.0), |time| (time.start, time.end));
        let moves = end > start && own.uses(Variable::T) && !matches!(load, Load::Initial(_));
        let (mut greatest, mut peaks) = (0_f64, Vec::new());
        for index in 0..if moves { TIMES } else { 1 } {
            let time = start + (end - start) * index as f64 / (TIMES - 1) as f64;
            let (wholes, found): (Vec<f64>, Vec<_>) =
                patches.iter().map(|patch| self.peaks(load, figure, patch, edges, time)).unzip();
            greatest = greatest.max(wholes.iter().sum());
            peaks.extend(found.into_iter().flatten());
        }
        let foci = peaks.iter().filter(|peak| peak.content >= NOTABLE * greatest).map(|peak| peak.focus).collect_vec();
        if moves || foci.len() > MOST_PEAKS { Vec::from_iter(foci.into_iter().reduce(hull)) } else { foci }
    }

    /// The whole load on a patch, and its peaks in the figure's coordinates.
    fn peaks(&self, load: Load, figure: &Figure, patch: &Patch, edges: Point, time: f64) -> (f64, Vec<Peak>) {
        let Self { model, subdomain, dim, typical_value, .. } = *self;
        let (place, slack) = (subdomain.transform.mapping(), figure.bounds(&subdomain.transform).round_off());
        let height_in = |subdomain: &Subdomain, at: Point| {
            let evaluator =
                Evaluator::new(model, subdomain, dim, TimeLevel { time, inside: time, ..TimeLevel::default() });
            let (Load::Source(field) | Load::Initial(field) | Load::OnSides(field, ..)) = load;
            let height = evaluator
                .of(field)
                .at(at, model.first_guess(field, typical_value))
                .unchecked(load.of(subdomain)?)
                .value
                .abs();
            Some(if height.is_finite() { height } else { 0.0 })
        };
        let height = |within: Point| {
            let at = patch.at(within);
            let applies = match load {
                Load::OnSides(_, boundary, _) => super::may_claim(boundary, patch, &[place(at)], slack),
                _ => figure.covers(at),
            };
            applies.then(|| height_in(subdomain, place(at)))?
        };
        let beyond = |within: Point| {
            let at = place(patch.at(within));
            let there = self.neighbours.iter().filter(|(other, bounds)| {
                bounds.grown(slack).contains(at)
                    && !matches!(load, Load::OnSides(_, it, _) if it.subdomains.binary_search(other).is_err())
            });
            there.filter_map(|&(other, _)| height_in(&model.subdomains[other], at)).fold(0.0, f64::max)
        };
        let (extent, counts) = (patch.extent, patch.counts(edges));
        let (whole, peaks) = LoadProfile { height: &height, beyond: &beyond, extent, dim: patch.dim, counts }.peaks();
        (whole, peaks.into_iter().map(|peak| Peak { focus: patch.placed(peak.focus), ..peak }).collect())
    }
}

fn hull(a: Focus, b: Focus) -> Focus {
    Focus { bounds: a.bounds.union(b.bounds), sizes: std::array::from_fn(|axis| a.sizes[axis].min(b.sizes[axis])) }
}
