//! The laws of heat at one point, whatever discretises them.

use itertools::Itertools;

use super::conductivity::Conductivity;
use super::direct::{Layout, Nature, State, Term};
use super::dual::Dual;
use super::scene::{Sign, Spot};
use crate::expr::{Expr, Variable};
use crate::fault::Result;
use crate::linalg::Symmetry;
use crate::mesh::{Point, Shape, quadrature};
use crate::model::{FluxLaw, Heat, Interface, InterfaceId, InterfaceLaw, Law, Source};
use crate::protocol::{Hold, Moment, Role};

pub struct Physics<'m> {
    pub heat: &'m Heat,
    pub conductivity: Conductivity<'m>,
    pub nature: Nature,
    absolute_zero: f64,
    /// That of the whole subdomain.
    measure: f64,
}

/// The equation at a point, without diffusion: `rate + carriage · grad u`.
pub struct Balance {
    /// Storage and reaction, less the source.
    pub rate: Dual,
    /// The negative slope that a negative `reaction` gives the rate. It makes waves, which stability leaves out.
    wave_slope: f64,
    pub capacity: Dual,
    /// Capacity times velocity.
    pub carriage: [Dual; 3],
}

impl Balance {
    /// The rate that a term is to use in this state.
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

/// The mean of a capacity between the spot's `u` and `other`. Times their difference, it is that of the stored heat.
#[inline]
pub fn mean_capacity(capacity: &Expr, spot: &Spot, other: Dual) -> Dual {
    if !capacity.uses(Variable::U) {
        return spot.unchecked(capacity);
    }
    let rule = quadrature::rule(Shape::Line, 3);
    let shares = (0..8).flat_map(|part| rule.iter().map(move |at| (f64::from(part) + at.xi[0]) / 8.0));
    let values = shares.map(|s| spot.scene.at(spot.x, (spot.u - other) * s + other).unchecked(capacity));
    values.fold(Dual::default(), |a, b| a + b) / 16.0
}

impl<'m> Physics<'m> {
    pub fn new(layout: &Layout<'m>) -> Self {
        let heat = layout.subdomain.heat.as_ref().expect("the subdomain has this field");
        let conductivity = Conductivity::new(&heat.diffusion, layout.space.dim);
        let absolute_zero = layout.model.absolute_zero.unwrap_or(0.0);
        Self { heat, conductivity, nature: nature(layout, heat), absolute_zero, measure: layout.piece.measure }
    }

    /// `past` has `u` at this point in the last two time steps.
    #[inline]
    pub fn balance(&self, spot: &Spot, weights: [f64; 2], past: [f64; 2]) -> Result<Balance> {
        let Heat { source, reaction, velocity, capacity, .. } = self.heat;
        let supply = match &source.value {
            Source::Density(density) => spot.read_supply("source", density, &source.place)?,
            Source::Total(total) => spot.read_supply("total_source", total, &source.place)? / self.measure,
        };
        let reaction = spot.read("reaction", reaction, Sign::Any)?;
        let absorbed = reaction * spot.u;
        let mut balance = Balance {
            rate: absorbed - supply,
            wave_slope: if reaction.value < 0.0 { absorbed.slopes[0].min(0.0) } else { 0.0 },
            capacity: Dual::default(),
            carriage: Default::default(),
        };
        let Some(capacity) = capacity else { return Ok(balance) };
        balance.capacity = spot.read("capacity", capacity, Sign::NotNegative)?;
        if let Some(velocity) = velocity {
            balance.carriage = spot.read_vector("velocity", velocity)?.map(|speed| speed * balance.capacity);
        }
        // Differences of the stored heat, so that none is lost when the capacity changes within a step.
        let stored = |from: f64, to: Dual| {
            if !capacity.value.uses(Variable::U) {
                return (to - from) * balance.capacity;
            }
            (to - from) * mean_capacity(&capacity.value, &spot.scene.at(spot.x, to), from.into())
        };
        if weights[0] != 0.0 {
            balance.rate = balance.rate + stored(past[0], spot.u) * weights[0]
                - stored(past[1], past[0].into()).value * weights[1];
        }
        Ok(balance)
    }

    /// For each unit of area.
    pub fn outflow(&self, law: &FluxLaw, spot: &Spot) -> Result<Dual> {
        let mut outflow = Dual::default();
        if let Some(influx) = &law.influx {
            outflow = -spot.read_supply("influx", &influx.value, &influx.place)?;
        }
        if let Some([film, ambient]) = &law.convection {
            outflow = outflow
                + spot.read("convection", film, Sign::NotNegative)?
                    * (spot.u - spot.read("ambient", ambient, Sign::Any)?);
        }
        if let Some([emission, ambient]) = &law.radiation {
            // An odd power, so that an iterate below absolute zero is drawn back.
            let power = |u: Dual| {
                let absolute = u - self.absolute_zero;
                absolute * absolute * absolute * absolute.abs()
            };
            let ambient = spot.read("ambient", ambient, Sign::Any)?;
            outflow = outflow + spot.read("radiation", emission, Sign::NotNegative)? * (power(spot.u) - power(ambient));
        }
        Ok(outflow)
    }
}

pub fn held_value(layout: &Layout, hold: Hold, at: Point, moment: Moment) -> Result<f64> {
    let law = hold.boundary.and_then(|index| layout.model.boundaries[index as usize].law.as_ref());
    let Some(Law::Value(value)) = law else { unreachable!("only a value holds u") };
    Ok(layout.scene(moment).at(at, 0.0).read("value", value, Sign::Any)?.value)
}

/// The declared interfaces that the piece assembles.
fn laws<'m>(layout: &Layout<'m>) -> impl Iterator<Item = &'m Interface> {
    let declared = layout.surfaces.iter().filter(|surface| surface.coupling().is_some()).filter_map(|surface| {
        match surface.role {
            Role::Interface { id: InterfaceId::Declared(index), .. } => Some(index),
            _ => None,
        }
    });
    declared.dedup().unique().map(|index| &layout.model.interfaces[index])
}

fn nature(layout: &Layout, heat: &Heat) -> Nature {
    let model = layout.model;
    let on_surfaces = layout
        .surfaces
        .iter()
        .filter_map(|surface| if let Role::Boundary { index, .. } = surface.role { Some(index) } else { None });
    let on_nodes = layout.tags().flat_map(|(_, _, tag)| &tag.holds).filter_map(|hold| Some(hold.boundary? as usize));
    let boundaries = on_surfaces
        .chain(on_nodes)
        .dedup()
        .unique()
        .filter_map(|index| model.boundaries[index].law.as_ref())
        .collect_vec();
    // What flows into a neighbour is this piece's to assemble.
    let neighbours = layout
        .ghosts
        .iter()
        .map(|ghost| ghost.0)
        .dedup()
        .unique()
        .filter_map(|index| model.subdomains[index].heat.as_ref());
    let carriers = [heat].into_iter().chain(neighbours).filter(|heat| heat.velocity.is_some()).collect_vec();
    let carriage = || {
        carriers.iter().flat_map(|heat| {
            heat.velocity.iter().flat_map(|velocity| &velocity.value).chain(heat.capacity.iter().map(|c| &c.value))
        })
    };

    let all = || {
        let placed = heat
            .expressions()
            .chain(boundaries.iter().flat_map(|law| law.expressions()))
            .chain(laws(layout).flat_map(Interface::expressions));
        placed.map(|(expr, _)| expr).chain(carriage())
    };
    let (Source::Density(source) | Source::Total(source)) = &heat.source.value;
    let uses_solution = |expr: &Expr| expr.uses_any(&Variable::SOLUTION);
    let is_linear =
        heat.is_linear() && boundaries.iter().all(|law| law.is_linear()) && laws(layout).all(Interface::is_linear);
    let is_general_law = |interface: &Interface| !matches!(&interface.law, InterfaceLaw::Jump(law) if law.ratio.value.as_constant() == Some(1.0));
    let is_general = all().any(uses_solution)
        || !carriers.is_empty()
        || laws(layout).any(is_general_law)
        || may_be_negative(layout, &heat.reaction.value);

    let in_load_alone = |expr: &Expr| {
        let mut of_boundaries = boundaries.iter().flat_map(|law| match law {
            Law::Value(value) => [Some(value), None],
            Law::Flux(flux) => [flux.influx.as_ref(), flux.convection.as_ref().map(|[_, ambient]| ambient)],
        });
        std::ptr::eq(expr, source)
            || of_boundaries.any(|known| known.is_some_and(|known| std::ptr::eq(expr, &known.value)))
    };
    Nature {
        symmetry: if is_general { Symmetry::General } else { Symmetry::Definite },
        is_nonlinear: !is_linear || carriage().any(uses_solution),
        matrix_varies: all().any(|expr| expr.uses(Variable::T) && (uses_solution(expr) || !in_load_alone(expr))),
        load_varies: all().any(|expr| expr.uses(Variable::T)),
        has_feedback: [source, &heat.reaction.value]
            .into_iter()
            .chain(boundaries.iter().flat_map(|law| law.expressions()).map(|(expr, _)| expr))
            .any(uses_solution),
        absorbs: heat.capacity.is_some() || heat.reaction.value.as_constant() != Some(0.0) || uses_solution(source),
    }
}

fn may_be_negative(layout: &Layout, reaction: &Expr) -> bool {
    let is_negative_in = |cell: usize| {
        let map = layout.mesh.cell_map(cell);
        quadrature::rule(map.shape, layout.full_degree(map.form())).iter().any(|at| reaction.at(map.position(at)) < 0.0)
    };
    reaction.as_constant().map_or_else(
        || reaction.uses(Variable::T) || (0..layout.mesh.cell_count()).any(is_negative_in),
        |constant| constant < 0.0,
    )
}
