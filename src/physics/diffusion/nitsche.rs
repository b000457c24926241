//! Nitsche's terms, which tie a facet to a neighbour's facet by an interface's law, or a part of it to a given value.
//!
//! Let `f(u) = n · diffusion grad u` on the own side, and let the law be `d = R q`, where `d = u - K u_other - g` and `q`
//! leaves the own side. The term is the integral of `((c d - f(u)) (v - v_other) - (d + R f(u)) f(v)) / (1 + c R)`.
//! Where a flow `m` enters the own side, `q` is the flux upstream, and `(f(u) + m (u - u_other - d)) / (1 + m R)` takes
//! the place of `f(u)`.
//! On the stand-in of an outside solver, a given multiplier takes the place of `f(u)`, and `f(v)` is zero.

use super::DiffusionForm;
use super::crossing::Crossing;
use crate::fault::Result;
use crate::mesh::contact::FacetPoint;
use crate::mesh::{CellMap, Point, point};
use crate::model::InterfaceLaw;
use crate::physics::coefficients::dirichlet_value;
use crate::physics::conductivity::{along, times};
use crate::physics::inputs::Locus;
use crate::physics::{Dual, Jacobian, MAX_TERM_NODES, Sign, State, Term, Trace};
use crate::protocol::{DirichletConstraint, Role, Surface};
use crate::space::gradient;

/// The interface law or Dirichlet condition at one quadrature point, linearised.
struct Tie {
    /// The diffusion times the normal; `conormal_slope` is its derivative with respect to the own value.
    conormal: Point,
    conormal_slope: Point,
    /// The linearisation point: the own value, the other side's value, and the flux at a fixed diffusion.
    variables: Point,
    exchange: Exchange,
}

/// The factors of the test functions in Nitsche's term.
#[derive(Clone, Copy)]
struct Exchange {
    /// Multiplies the test function's jump.
    outflow: Dual,
    /// Multiplies the test function's value on the other side.
    source: Dual,
    /// Multiplies the test function's flux on the own side.
    misfit: Dual,
}

impl DiffusionForm<'_> {
    pub(super) fn nitsche_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        let is_uniform = self.is_uniform_along(surface);
        let divided = self.surface_rules.divided(layout, index, state.time_level);
        let (cell, _, points) = divided.unwrap_or_else(|| layout.quadrature_for(surface, is_uniform));
        let nodes = layout.cell_nodes(surface.cell as usize);
        term.reset(nodes, &layout.partners[index]);
        // The node counts of the commonest terms are known at compile time, so that their loops unroll.
        match (nodes.len(), term.dofs.len()) {
            (3, 5) => self.integrate_tie::<5>([3, 5], index, (&cell, &points, is_uniform), state, term),
            (4, 7) => self.integrate_tie::<7>([4, 7], index, (&cell, &points, is_uniform), state, term),
            (10, 16) => self.integrate_tie::<16>([10, 16], index, (&cell, &points, is_uniform), state, term),
            (own, all) => {
                self.integrate_tie::<MAX_TERM_NODES>([own, all], index, (&cell, &points, is_uniform), state, term)
            }
        }
    }

    /// Whether the `Tie` is the same at all points of a flat surface.
    pub(super) fn is_uniform_along(&self, surface: &Surface) -> bool {
        let has_constant_law = match surface.role {
            Role::Interface { id, .. } => {
                let transmission = self.layout.model.transmission(id, self.layout.field);
                transmission.iter().flat_map(|it| it.expressions()).all(|(expr, _)| expr.as_constant().is_some())
            }
            Role::Boundary { .. } => false,
        };
        has_constant_law
            && self.coefficients.conductivity.constant.is_some()
            && self.layout.surrogate().is_none()
            && self.flowing_neighbour(surface).is_none()
    }

    #[inline(always)]
    fn integrate_tie<const CAPACITY: usize>(
        &self,
        [own, count]: [usize; 2],
        index: usize,
        (cell, points, is_uniform): (&CellMap, &[FacetPoint], bool),
        state: &State,
        term: &mut Term,
    ) -> Result<()> {
        let (surface, mut trace, mut known) = (&self.layout.surfaces[index], Trace::blank(), None);
        for at in points {
            trace.move_to(cell, self.layout.element, surface, at);
            let tie = match &mut known {
                Some(tie) if is_uniform && cell.is_affine() => tie,
                known => known.insert(self.tie(index, cell, (at, &trace), state, term)?),
            };
            let of_own = |weights: Point| -> [f64; CAPACITY] {
                std::array::from_fn(|i| if i < own { point::dot(weights, trace.gradients[i]) } else { 0.0 })
            };
            let (jumps, fluxes) = (std::array::from_fn(|i| trace.jumps[i]), of_own(tie.conormal));
            let mut add = |tests: &[f64; CAPACITY], factor: Dual| {
                let [by_own, by_other, by_flux] = point::scale(factor.slopes, at.weight);
                let slope =
                    |j: usize| if j < own { by_own * jumps[j] + by_flux * fluxes[j] } else { -by_other * jumps[j] };
                let slopes: [f64; CAPACITY] = std::array::from_fn(slope);
                term.add(count, |i, j| tests[i] * slopes[j]);
                let intercept = at.weight * factor.intercept(tie.variables);
                for (i, test) in tests[..count].iter().enumerate() {
                    term.leak[i] += test * (by_own + by_other);
                    term.load[i] -= test * intercept;
                }
            };
            let (Exchange { outflow, source, misfit }, counts) =
                (tie.exchange, |it: Dual| it.value != 0.0 || it.slopes != [0.0; 3]);
            add(&jumps, outflow);
            add(&fluxes, misfit);
            if counts(source) {
                add(&std::array::from_fn(|i| if i < own { 0.0 } else { jumps[i] }), source);
            }
            if tie.conormal_slope != [0.0; 3] {
                add(&of_own(tie.conormal_slope), Dual::variable(tie.variables[0], 0).mapped(0.0, misfit.value));
            }
        }
        Ok(())
    }

    fn tie(
        &self,
        index: usize,
        cell: &CellMap,
        (at, trace): (&FacetPoint, &Trace),
        state: &State,
        term: &mut Term,
    ) -> Result<Tie> {
        let (layout, surface, conductivity) =
            (&self.layout, &self.layout.surfaces[index], &self.coefficients.conductivity);
        let [own, other] = self.sides(trace, &term.dofs, state);
        if layout.surrogate().is_some() {
            let locals = cell.shape.sides()[usize::from(surface.side)].nodes(layout.element);
            let multipliers = state.multipliers.get(index).into_iter().flatten().zip(locals);
            let flux: f64 = multipliers.map(|(multiplier, &local)| multiplier * trace.jumps[local]).sum();
            let (variables, penalty) = ([own, other, flux.into()], self.penalties[index].into());
            let exchange = self.exchange(surface, at.at, variables, (penalty, Crossing::default()), state, term)?;
            return Ok(Tie {
                conormal: [0.0; 3],
                conormal_slope: [0.0; 3],
                variables: [own.value, other.value, 0.0],
                exchange,
            });
        }
        let diffusion = |u: Dual| match conductivity.constant {
            Some(k) => [k, Default::default()],
            None => conductivity.unchecked(&layout.evaluator_at(state, Locus::Face(surface)).beside(
                at.at,
                cell.middle(),
                u,
            )),
        };
        let ([k, k_slope], is_frozen) = (diffusion(own), state.jacobian == Jacobian::Picard);
        let (conormal, conormal_slope) =
            (times(&k, at.normal), if is_frozen { [0.0; 3] } else { times(&k_slope, at.normal) });

        let slope_of = |u: &[f64]| gradient(|node| u[node as usize], &term.dofs[..trace.own], &trace.gradients);
        let slope = self.iterate(state).map_or([0.0; 3], slope_of);
        let flux = Dual { value: point::dot(conormal, slope), slopes: [point::dot(conormal_slope, slope), 0.0, 1.0] };
        let across = own.mapped(point::dot(conormal, at.normal), point::dot(conormal_slope, at.normal));
        // A diffusion that vanishes on this side alone must not take the penalty with it, and so open the interface.
        let at_other = || {
            let [k, slope] = diffusion(Dual::variable(other.value, 0)).map(|k| along(&k, at.normal));
            if surface.coupling().is_some() {
                other.mapped(k, if is_frozen { 0.0 } else { slope }).abs()
            } else {
                across
            }
        };
        let penalty = match self.has_live_diffusion() {
            true => across.max(at_other()) * self.penalties[index],
            false => self.penalties[index].into(),
        };
        let crossing = self.crossing(surface, (cell, at), [own, other], state)?;
        let exchange = self.exchange(surface, at.at, [own, other, flux], (penalty, crossing), state, term)?;
        Ok(Tie { conormal, conormal_slope, variables: [own.value, other.value, flux.value], exchange })
    }

    fn exchange(
        &self,
        surface: &Surface,
        x: Point,
        [own, other, flux]: [Dual; 3],
        (penalty, crossing): (Dual, Crossing),
        state: &State,
        term: &mut Term,
    ) -> Result<Exchange> {
        let (layout, zero) = (&self.layout, Dual::default());
        // An inflow that nothing upstream feeds needs a penalty as large as its rate.
        let (penalty, entering) = (penalty + crossing.unmatched, (-crossing.through).max(zero));
        let tie = |defect: Dual, resistance: Dual, source: Dual| {
            let share = Dual::from(1.0) / (entering * resistance + 1.0);
            let (penalty, flux) = (penalty * share, (flux + entering * (own - other - defect)) * share);
            let softening = penalty * resistance + 1.0;
            Exchange {
                outflow: (penalty * defect - flux) / softening,
                source,
                misfit: -(defect + resistance * flux) * share / softening,
            }
        };
        let (id, neighbour, interface) = match surface.role {
            Role::Boundary { index, .. } => {
                return Ok(tie(
                    own - dirichlet_value(
                        layout,
                        DirichletConstraint { component: 0, boundary: Some(index as u32) },
                        x,
                        Locus::Face(surface),
                        state,
                    )?,
                    zero,
                    zero,
                ));
            }
            Role::Interface { id, neighbour, .. } => match layout.model.transmission(id, layout.field) {
                Some(transmission) => (id, neighbour, transmission),
                None => return Ok(tie(own - other, zero, zero)),
            },
        };
        let is_a = layout.model.is_first_side(id, layout.piece.subdomain(), neighbour);
        let point = layout
            .evaluator_at(state, Locus::Interface(surface))
            .between(x, if is_a { [own, other] } else { [other, own] });
        // The interface law is per unit area of side `a`.
        let area = surface.coupling().filter(|_| !is_a).map_or(1.0, |coupling| coupling.area_ratio);
        let source =
            interface.source.as_ref().map_or(Ok(zero), |source| {
                self.coefficients.read_supply(&point, "source", &source.value, &source.place)
            })? * area;
        let source = source + term.note_gain(source.slopes[0] + source.slopes[1], state);
        Ok(match &interface.law {
            InterfaceLaw::Transfer(transfer) => {
                let leaving_a = point.read("transfer", transfer, Sign::Any)? * area;
                Exchange { outflow: if is_a { leaving_a } else { -leaving_a - source }, source, misfit: zero }
            }
            InterfaceLaw::Jump(law) => {
                let (resistance, ratio) = (
                    point.read("resistance", &law.resistance, Sign::NotNegative)? / area,
                    point.read("ratio", &law.ratio, Sign::Positive)?,
                );
                let jump = point.read("jump", &law.jump, Sign::Any)?;
                if is_a {
                    tie(own - ratio * other - jump, resistance, source)
                } else {
                    // The law solved for `u_b`, and for the flux that leaves `b`.
                    tie(own - (other - jump + resistance * source) / ratio, resistance / ratio, source)
                }
            }
        })
    }
}
