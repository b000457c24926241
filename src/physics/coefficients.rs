//! The coefficients and boundary laws of a scalar equation at one point, whatever discretises them.

use itertools::Itertools;

use super::LawIntegral;
use super::conductivity::Conductivity;
use super::inputs::Locus;
use super::supply::Supplies;
use super::time_dependence::TimeDependence;
use super::{Dual, MaterialPoint, Properties, Reach, Sign, State, Term};
use crate::expr::{Expr, Interval, Variable};
use crate::fault::{Place, Result};
use crate::linalg::Symmetry;
use crate::mesh::{Point, quadrature};
use crate::model::{Field, FluxLaw, InterfaceLaw, Law, Placed, ScalarEquation, Source, Transmission};
use crate::protocol::{DirichletConstraint, Role};
use crate::space::Layout;

pub struct Coefficients<'m> {
    pub equation: &'m ScalarEquation,
    pub conductivity: Conductivity<'m>,
    pub properties: Properties,
    pub supplies: Supplies,
    pub time_dependence: TimeDependence<'m>,
    /// The capacity that a `Balance` has in place of the equation's, if the caller stores the rest at the nodes.
    pub sensible_capacity: Option<f64>,
    absolute_zero: f64,
    /// The measure of the whole subdomain, over which a `total_source` is spread.
    pub(super) measure: f64,
}

/// The equation at a point, without diffusion: `rate + carriage · grad u`.
pub struct Balance {
    /// Storage and reaction, less the source.
    pub rate: Dual,
    /// The negative slope that a negative `reaction` gives the rate. It makes waves, so the stability test omits it.
    wave_slope: f64,
    pub capacity: Dual,
    /// Capacity times velocity.
    pub carriage: [Dual; 3],
}

impl Balance {
    /// The rate that a term is to use in this state: `rate` itself, except in a stability test.
    #[inline]
    pub fn rate_in(&self, state: &State, term: &mut Term) -> Dual {
        let slope = self.rate.slopes[0] - self.wave_slope;
        let supply = term.note_gain(-slope, state);
        if state.perturbation.is_none() {
            return self.rate;
        }
        Dual { value: self.rate.value - supply, slopes: [slope, 0.0, 0.0] }
    }
}

/// The mean of a capacity between the material point's `u` and `other`. Times the difference of those values, it gives
/// the change in the stored quantity.
#[inline]
pub fn mean_capacity(capacity: &Expr, point: &MaterialPoint, other: Dual) -> Dual {
    if !capacity.uses(Variable::U) {
        return point.unchecked(capacity);
    }
    let mut mean = Dual::default();
    capacity.each_point_of_mean(Interval::between(other.value, point.u.value), &point.values(), |u, weight| {
        let share = (u - other.value) / (point.u.value - other.value);
        let between = (point.u - other) * if share.is_finite() { share } else { 0.5 } + other;
        mean = mean + point.evaluator.at(point.x, between).unchecked(capacity) * weight;
    });
    mean
}

/// The integral of a law over `u` from one value to another. For a capacity, it is the change of the enthalpy.
pub fn integral_between(law: &Expr, point: &MaterialPoint, from: f64, to: f64) -> f64 {
    if from == to { 0.0 } else { (to - from) * mean_capacity(law, &point.evaluator.at(point.x, to), from.into()).value }
}

impl<'m> Coefficients<'m> {
    pub fn new(layout: &Layout<'m>) -> Self {
        let equation = layout.equation.expect("the field is a scalar");
        let conductivity = Conductivity::new(&equation.diffusion, layout.space.dim);
        let absolute_zero = layout.model.absolute_zero.unwrap_or(0.0);
        let (properties, time_dependence) = properties(layout, equation);
        Self {
            equation,
            conductivity,
            properties,
            time_dependence,
            supplies: Supplies::new(equation.capacity.is_some()),
            sensible_capacity: None,
            absolute_zero,
            measure: layout.piece.measure,
        }
    }

    /// The value of a source or an influx, as the time step sees it.
    #[inline]
    pub fn read_supply(&self, point: &MaterialPoint, key: &str, supply: &Expr, place: &Place) -> Result<Dual> {
        point.read_at(key, &self.supplies.over_step(supply, point.evaluator.time_level), place, Sign::Any)
    }

    /// The source for each unit of volume.
    #[inline]
    pub fn source(&self, point: &MaterialPoint) -> Result<Dual> {
        let source = &self.equation.source;
        match &source.value {
            Source::Density(density) => self.read_supply(point, "source", density, &source.place),
            Source::Total(total) => Ok(self.read_supply(point, "total_source", total, &source.place)? / self.measure),
        }
    }

    /// The `Balance` at a material point. `past` has `u` there at the last two time levels.
    #[inline]
    pub fn balance(&self, point: &MaterialPoint, weights: [f64; 2], past: [f64; 2]) -> Result<Balance> {
        let (ScalarEquation { reaction, velocity, capacity, .. }, supply) = (self.equation, self.source(point)?);
        let reaction = point.read("reaction", reaction, Sign::Any)?;
        let absorbed = reaction * point.u;
        let mut balance = Balance {
            rate: absorbed - supply,
            wave_slope: if reaction.value < 0.0 { absorbed.slopes[0].min(0.0) } else { 0.0 },
            capacity: Dual::default(),
            carriage: Default::default(),
        };
        let Some(capacity) = capacity else { return Ok(balance) };
        balance.capacity = match self.sensible_capacity {
            Some(sensible) => sensible.into(),
            None => point.read("capacity", capacity, Sign::NotNegative)?,
        };
        if let Some(velocity) = velocity {
            balance.carriage = point.read_vector("velocity", velocity)?.map(|speed| speed * balance.capacity);
        }
        if weights[0] != 0.0 {
            // Storage is a difference of enthalpies, so that none is lost when the capacity changes within a step.
            let (stored, before) = match capacity.value.uses(Variable::U) && self.sensible_capacity.is_none() {
                true => {
                    let change = |from: f64, to: f64| integral_between(&capacity.value, point, from, to);
                    let before = if weights[1] == 0.0 { 0.0 } else { change(past[1], past[0]) };
                    (point.u.mapped(change(past[0], point.u.value), balance.capacity.value), before)
                }
                false => ((point.u - past[0]) * balance.capacity, (past[0] - past[1]) * balance.capacity.value),
            };
            balance.rate = balance.rate + stored * weights[0] - before * weights[1];
        }
        Ok(balance)
    }

    /// A boundary law at a point. `measure` is the whole boundary's, for a `total_influx`.
    pub fn exchange(&self, law: &FluxLaw, measure: Option<f64>, point: &MaterialPoint) -> Result<Exchange> {
        let mut influx = Dual::default();
        if let Some(given) = &law.influx {
            influx = self.read_supply(point, "influx", &given.value, &given.place)?;
        }
        if let Some((total, measure)) = law.total_influx.as_ref().zip(measure) {
            influx = self.read_supply(point, "total_influx", &total.value, &total.place)? / measure;
        }
        let pair = |key: &str, [factor, ambient]: &[Placed<Expr>; 2]| {
            Ok([point.read(key, factor, Sign::NotNegative)?, point.read("ambient", ambient, Sign::Any)?])
        };
        let convection: Option<Result<_>> = law.convection.as_ref().map(|it| pair("convection", it));
        let (convection, radiation) = (convection.transpose()?, law.radiation.as_ref().map(|it| pair("radiation", it)));
        Ok(Exchange { influx, convection, radiation: radiation.transpose()?, absolute_zero: self.absolute_zero })
    }

    /// The outward flux of a boundary law, per unit area.
    pub fn outflow(&self, law: &FluxLaw, measure: Option<f64>, point: &MaterialPoint) -> Result<Dual> {
        Ok(self.exchange(law, measure, point)?.outflow(point.u))
    }
}

/// The coefficients of a boundary law at one point. Each pair has a factor and an ambient value.
pub struct Exchange {
    influx: Dual,
    convection: Option<[Dual; 2]>,
    radiation: Option<[Dual; 2]>,
    absolute_zero: f64,
}

impl Exchange {
    /// The outward flux, per unit area.
    #[inline(always)]
    pub fn outflow(&self, u: Dual) -> Dual {
        let mut outflow = -self.influx;
        if let Some([film, ambient]) = self.convection {
            outflow = outflow + film * (u - ambient);
        }
        if let Some([emission, ambient]) = self.radiation {
            // An odd power, so that an iterate below absolute zero is drawn back.
            let power = |u: Dual| {
                let absolute = u - self.absolute_zero;
                absolute * absolute * absolute * absolute.abs()
            };
            outflow = outflow + emission * (power(u) - power(ambient));
        }
        outflow
    }
}

pub fn dirichlet_value(
    layout: &Layout,
    constraint: DirichletConstraint,
    at: Point,
    locus: Locus,
    state: &State,
) -> Result<f64> {
    let law = constraint.boundary.and_then(|index| layout.model.boundaries[index as usize].laws.get(&layout.field));
    let Some(Law::Value(value)) = law else { unreachable!("only a value holds a scalar field") };
    Ok(layout.evaluator_at(state, locus).at(at, 0.0).read("value", value, Sign::Any)?.value)
}

/// The transmission conditions that the piece assembles.
fn transmissions<'m>(layout: &Layout<'m>) -> Vec<&'m Transmission> {
    let coupled = layout.surfaces.iter().filter(|surface| surface.coupling().is_some());
    let ids = coupled.filter_map(|surface| if let Role::Interface { id, .. } = surface.role { Some(id) } else { None });
    ids.dedup().unique().filter_map(|id| layout.model.transmission(id, layout.field)).collect()
}

/// The boundary laws on the piece's surfaces and nodes.
fn boundary_laws<'m>(layout: &Layout<'m>) -> Vec<&'m Law> {
    let on_surfaces = layout
        .surfaces
        .iter()
        .filter_map(|surface| if let Role::Boundary { index, .. } = surface.role { Some(index) } else { None });
    let on_nodes = layout
        .shared_nodes()
        .flat_map(|(_, _, shared_node)| &shared_node.constraints)
        .filter_map(|constraint| Some(constraint.boundary? as usize));
    let indices = on_surfaces.chain(on_nodes).dedup().unique();
    indices.filter_map(|index| layout.model.boundaries[index].laws.get(&layout.field)).collect()
}

fn properties<'m>(layout: &Layout<'m>, equation: &'m ScalarEquation) -> (Properties, TimeDependence<'m>) {
    let (model, boundaries, transmissions) = (layout.model, boundary_laws(layout), transmissions(layout));
    // This piece assembles the convection into its neighbours, so their velocities count too.
    let neighbours = layout.ghosts.iter().map(|ghost| ghost.subdomain).dedup().unique();
    let neighbours = neighbours.filter_map(|index| model.subdomains[index].equations.get(&layout.field));
    let carriers =
        [equation].into_iter().chain(neighbours).filter(|equation| equation.velocity.is_some()).collect_vec();
    let carriage = || {
        carriers.iter().flat_map(|equation| {
            equation
                .velocity
                .iter()
                .flat_map(|velocity| &velocity.value)
                .chain(equation.capacity.iter().map(|c| &c.value))
        })
    };

    let exchanging =
        layout.surfaces.iter().filter(|_| layout.field == Field::U).filter_map(|it| layout.boundary_of(it));
    let exchanging = exchanging.filter(|it| it.exchanges()).unique_by(|it| std::ptr::from_ref(*it)).collect_vec();
    let (emits, walls) =
        (exchanging.iter().any(|it| it.emission.is_some()), || exchanging.iter().flat_map(|it| &it.wall));
    let reads_afar = emits || walls().next().is_some();
    let of_exchange = || exchanging.iter().flat_map(|it| it.exchange_expressions());
    let on_boundaries =
        || boundaries.iter().flat_map(|law| law.expressions()).chain(of_exchange()).map(|(expr, _)| expr);
    let correlated = walls().filter(|wall| wall.convection.is_none());
    let of_films =
        correlated.flat_map(|wall| model.channels[wall.channel].expressions()).map(|it| &it.value).collect_vec();
    let all = || {
        let placed = equation.expressions().chain(transmissions.iter().flat_map(|it| it.expressions()));
        placed.map(|(expr, _)| expr).chain(on_boundaries()).chain(carriage()).chain(of_films.iter().copied())
    };
    let (source, reacts) = (equation.source.value.expr(), equation.reaction.value.as_constant() != Some(0.0));
    let uses_solution = |expr: &Expr| expr.uses_any(&Variable::SOLUTION);
    let varies = |expr: &Expr| expr.uses(Variable::T) || expr.has_inputs();
    let is_linear = equation.is_linear()
        && !emits
        && !of_exchange().any(|(expr, _)| uses_solution(expr))
        && boundaries.iter().all(|law| law.is_linear())
        && transmissions.iter().all(|it| it.is_linear());
    let is_general_law =
        |it: &&Transmission| !matches!(&it.law, InterfaceLaw::Jump(law) if law.ratio.value.as_constant() == Some(1.0));
    // A gentle capacity only weights the mass matrix.
    let is_weight = |expr: &Expr| {
        equation.capacity.as_ref().is_some_and(|it| std::ptr::eq(expr, &it.value))
            && LawIntegral::new(expr).is_some_and(|it| !it.is_abrupt)
    };
    let is_general = all().any(|expr| uses_solution(expr) && !is_weight(expr))
        || !carriers.is_empty()
        || transmissions.iter().any(is_general_law)
        || may_be_negative(layout, &equation.reaction.value);

    let in_load_alone = |expr: &Expr| {
        let mut of_boundaries = boundaries.iter().flat_map(|law| match law {
            Law::Value(value) => [Some(value), None],
            Law::Flux(flux) => [
                flux.influx.as_ref().or(flux.total_influx.as_ref()),
                flux.convection.as_ref().map(|[_, ambient]| ambient),
            ],
        });
        std::ptr::eq(expr, source)
            || of_boundaries.any(|known| known.is_some_and(|known| std::ptr::eq(expr, &known.value)))
    };
    let anchors = |law: &&Law| match law {
        Law::Value(_) => true,
        Law::Flux(flux) => {
            flux.convection.iter().chain(&flux.radiation).any(|[film, _]| film.value.as_constant() != Some(0.0))
                || flux.inflow.is_some()
        }
    };
    let inputs_reach = match () {
        _ if equation.diffusion.value.entries().any(Expr::has_inputs) => Reach::Whole,
        _ if equation.expressions().any(|(expr, _)| expr.has_inputs()) => Reach::Sources,
        _ if reads_afar || all().any(Expr::has_inputs) => Reach::Surfaces,
        _ => Reach::Nothing,
    };
    // The loads of the last assembly stand for the source in the flows, unless that may have changed since, or the flow
    // assembles the field.
    let has_plain_source =
        source.as_constant() == Some(0.0) || !(varies(source) || layout.field.is_named() || model.flow.is_some());
    let is_in_matrix = |expr: &Expr| uses_solution(expr) || !in_load_alone(expr);
    let is_supply = |expr: &Expr| {
        let laws = boundaries.iter().filter_map(|law| if let Law::Flux(flux) = law { Some(flux) } else { None });
        let mut influxes = laws.flat_map(|flux| flux.influx.iter().chain(&flux.total_influx));
        std::ptr::eq(expr, source) || influxes.any(|influx| std::ptr::eq(expr, &influx.value))
    };
    let time_dependence = TimeDependence {
        of_matrix: all().filter(|expr| is_in_matrix(expr)).flat_map(Expr::parts_of_time).collect(),
        loads: all().filter(|expr| varies(expr) && !is_in_matrix(expr)).map(|expr| (expr, is_supply(expr))).collect(),
    };
    let properties = Properties {
        symmetry: if is_general { Symmetry::General } else { Symmetry::Definite },
        is_nonlinear: !is_linear || carriage().any(uses_solution),
        matrix_varies: all().any(|expr| varies(expr) && is_in_matrix(expr)),
        load_varies: reads_afar || all().any(varies),
        has_feedback: [source, &equation.reaction.value].into_iter().chain(on_boundaries()).any(uses_solution),
        absorbs: equation.capacity.is_some() || reacts || uses_solution(source) || !has_plain_source,
        is_anchored: reacts
            || reads_afar
            || boundaries.iter().any(anchors)
            || (model.time.is_some() && equation.capacity.is_some()),
        inputs_reach,
    };
    (properties, time_dependence)
}

fn may_be_negative(layout: &Layout, reaction: &Expr) -> bool {
    let is_negative_in = |cell: usize| {
        let map = layout.mesh.cell_map(cell);
        quadrature::rule(map.shape, layout.full_degree(map.form())).iter().any(|at| reaction.at(map.position(at)) < 0.0)
    };
    reaction.as_constant().map_or_else(
        || reaction.uses(Variable::T) || reaction.has_inputs() || (0..layout.mesh.cell_count()).any(is_negative_in),
        |constant| constant < 0.0,
    )
}
