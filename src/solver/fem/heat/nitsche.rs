//! Nitsche's terms, which tie a facet to a neighbour's facet by an interface's law, or a part of it to a given value.
//!
//! Let `f(u) = n · diffusion grad u` on the own side, and let the law be `d = R q`, where `d = u - K u_other - g` and `q`
//! leaves the own side. The term is the integral of `((c d - f(u)) (v - v_other) - (d + R f(u)) f(v)) / (1 + c R)`.

use ndarray::{Array2, s};
use ndarray_linalg::{Eigh, UPLO};

use super::HeatEquation;
use crate::expr::Variable;
use crate::fault::{Fault, Result};
use crate::linalg::Symmetry;
use crate::mesh::contact::Region;
use crate::mesh::{MAX_NODES, Point, point};
use crate::model::{InterfaceId, InterfaceLaw};
use crate::protocol::{Hold, Moment, Role, Surface};
use crate::solver::conductivity::{along, times};
use crate::solver::direct::{MAX_TERM_NODES, State, Term};
use crate::solver::dual::Dual;
use crate::solver::fem::penalty::{facet_ratio, geometric_bound, penalties};
use crate::solver::fem::{Trace, gradient};
use crate::solver::physics::held_value;
use crate::solver::scene::Sign;

/// What multiplies each kind of test function.
struct Exchange {
    /// The jump.
    outflow: Dual,
    /// The other side's value.
    source: Dual,
    /// The own side's flux.
    misfit: Dual,
}

impl HeatEquation<'_> {
    /// If so, the penalty follows the diffusion at each point.
    fn has_live_diffusion(&self) -> bool {
        [Variable::U, Variable::T].into_iter().any(|variable| self.physics.conductivity.uses(variable))
    }

    pub(super) fn find_penalties(&self) -> Result<Vec<f64>> {
        let (layout, conductivity) = (&self.layout, &self.physics.conductivity);
        penalties(layout, |surface| {
            if self.has_live_diffusion() {
                return Ok([2.0 * geometric_bound(layout, surface), 1.0]);
            }
            let (cell, facet) = layout.maps(surface);
            let k =
                conductivity.unchecked(&layout.scene(Moment::default()).beside(facet.middle(), cell.middle(), 0.0))[0];
            let across = along(&k, facet.normal());
            let ratio = || facet_ratio(&cell, &facet, layout.element);
            Ok([
                if self.has_polynomial_flux(cell.form()) { across * ratio() } else { self.flux_bound(surface)? },
                across,
            ])
        })
    }

    /// The greatest ratio of `f(v)²` on the surface's whole facet to the energy of `v` in its cell.
    fn flux_bound(&self, surface: &Surface) -> Result<f64> {
        let (layout, (cell, facet)) = (&self.layout, self.layout.maps(surface));
        let (nodes, mut term) = (layout.cell_nodes(surface.cell as usize), Term::new(1, Symmetry::Definite));
        term.reset(nodes, &[]);
        self.add_diffusion::<MAX_NODES>(nodes, &cell, &State::default(), &mut term)?;
        let energy = Array2::from_shape_fn((nodes.len(), nodes.len()), |(i, j)| term.entry(i, j));
        let mut squared_flux = Array2::<f64>::zeros(energy.dim());
        for at in Region::Whole.quadrature(layout.space, &facet, layout.full_degree(cell.form())) {
            let k =
                self.physics.conductivity.unchecked(&layout.scene(Moment::default()).beside(at.at, cell.middle(), 0.0))
                    [0];
            let fluxes = Trace::new(&cell, layout.element, surface, &at)
                .gradients
                .map(|slope| point::dot(times(&k, at.normal), slope));
            squared_flux.indexed_iter_mut().for_each(|((i, j), entry)| *entry += at.weight * fluxes[i] * fluxes[j]);
        }
        // Constants have neither flux nor energy, and leaving out one node leaves them out.
        let pencil = (squared_flux.slice_move(s![1.., 1..]), energy.slice_move(s![1.., 1..]));
        let largest = pencil.eigh(UPLO::Lower).ok().and_then(|(ratios, _)| ratios.last().copied());
        largest.ok_or_else(|| {
            let (name, x) = (&layout.subdomain.name, point::describe(cell.middle(), layout.space.dim));
            Fault::run(format!(
                "subdomain \"{name}\": the cell at {x} is too thin to couple, or `diffusion` is not finite on its side"
            ))
        })
    }

    pub(super) fn nitsche_term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        let (layout, surface) = (&self.layout, &self.layout.surfaces[index]);
        let ((cell, _, points), nodes) = (layout.quadrature(surface), layout.cell_nodes(surface.cell as usize));
        term.reset(nodes, &layout.partners[index]);
        let count = term.dofs.len();
        for at in points {
            let trace = Trace::new(&cell, layout.element, surface, &at);
            let [own, other] = self.sides(&trace, &term.dofs, state);
            let [k, k_slope] =
                self.physics.conductivity.unchecked(&layout.scene(state.moment).beside(at.at, cell.middle(), own));
            let [conormal, conormal_slope] =
                [k, if state.is_frozen { Default::default() } else { k_slope }].map(|k| times(&k, at.normal));

            // The third variable is the flux at a fixed diffusion.
            let slope =
                self.iterate(state).map_or([0.0; 3], |u| gradient(|node| u[node as usize], nodes, &trace.gradients));
            let flux =
                Dual { value: point::dot(conormal, slope), slopes: [point::dot(conormal_slope, slope), 0.0, 1.0] };
            let across = own.mapped(point::dot(conormal, at.normal), point::dot(conormal_slope, at.normal));
            // A diffusion that fades on this side alone must not open the joint.
            let at_other = || {
                let spot = layout.scene(state.moment).beside(at.at, cell.middle(), Dual::variable(other.value, 0));
                let [k, slope] = self.physics.conductivity.unchecked(&spot).map(|k| along(&k, at.normal));
                if surface.coupling().is_some() {
                    other.mapped(k, if state.is_frozen { 0.0 } else { slope }).abs()
                } else {
                    across
                }
            };
            let penalty = if self.has_live_diffusion() {
                across.max(at_other()) * self.penalties[index]
            } else {
                self.penalties[index].into()
            };
            let exchange = self.exchange(surface, at.at, state.moment, [own, other, flux], penalty)?;

            let of_own = |weights: Point| -> [f64; MAX_TERM_NODES] {
                std::array::from_fn(|i| if i < trace.own { point::dot(weights, trace.gradients[i]) } else { 0.0 })
            };
            let (fluxes, flux_slopes, variables) =
                (of_own(conormal), of_own(conormal_slope), [own.value, other.value, flux.value]);
            let ghosts: [f64; MAX_TERM_NODES] =
                std::array::from_fn(|i| if i < trace.own { 0.0 } else { trace.jumps[i] });
            let through_diffusion = own.mapped(0.0, exchange.misfit.value);
            for (tests, factor) in [
                (&trace.jumps, exchange.outflow),
                (&ghosts, exchange.source),
                (&fluxes, exchange.misfit),
                (&flux_slopes, through_diffusion),
            ] {
                if factor.value == 0.0 && factor.slopes == [0.0; 3] {
                    continue;
                }
                let factor = factor * at.weight;
                let [by_own, by_other, by_flux] = factor.slopes;
                let slope = |j: usize| {
                    if j < trace.own {
                        by_own * trace.jumps[j] + by_flux * fluxes[j]
                    } else {
                        -by_other * trace.jumps[j]
                    }
                };
                term.add(count, |i, j| tests[i] * slope(j));
                for (i, test) in tests[..count].iter().enumerate() {
                    term.leak[i] += test * (by_own + by_other);
                    term.load[i] -= test * factor.intercept(variables);
                }
            }
        }
        Ok(())
    }

    fn exchange(
        &self,
        surface: &Surface,
        x: Point,
        moment: Moment,
        [own, other, flux]: [Dual; 3],
        penalty: Dual,
    ) -> Result<Exchange> {
        let layout = &self.layout;
        let tie = |defect: Dual, resistance: Dual, source: Dual| {
            let softening = penalty * resistance + 1.0;
            Exchange {
                outflow: (penalty * defect - flux) / softening,
                source,
                misfit: -(defect + resistance * flux) / softening,
            }
        };
        let zero = Dual::default();
        let (id, interface) = match surface.role {
            Role::Boundary { index, .. } => {
                return Ok(tie(
                    own - held_value(layout, Hold { component: 0, boundary: Some(index as u32) }, x, moment)?,
                    zero,
                    zero,
                ));
            }
            Role::Interface { id: InterfaceId::Found(..), .. } => return Ok(tie(own - other, zero, zero)),
            Role::Interface { id: id @ InterfaceId::Declared(index), .. } => (id, &layout.model.interfaces[index]),
        };
        let is_a = layout.model.is_first_side(id, layout.piece.subdomain());
        let spot = layout.scene(moment).between(x, if is_a { [own, other] } else { [other, own] });
        // The law is for each unit of the area of side `a`.
        let area = surface.coupling().filter(|_| !is_a).map_or(1.0, |coupling| coupling.area_ratio);
        let source = interface
            .source
            .as_ref()
            .map_or(Ok(zero), |source| spot.read_supply("source", &source.value, &source.place))?
            * area;
        Ok(match &interface.law {
            InterfaceLaw::Transfer(transfer) => {
                let leaving_a = spot.read("transfer", transfer, Sign::Any)? * area;
                Exchange { outflow: if is_a { leaving_a } else { -leaving_a - source }, source, misfit: zero }
            }
            InterfaceLaw::Jump(law) => {
                let (resistance, ratio) = (
                    spot.read("resistance", &law.resistance, Sign::NotNegative)? / area,
                    spot.read("ratio", &law.ratio, Sign::Positive)?,
                );
                let jump = spot.read("jump", &law.jump, Sign::Any)?;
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
