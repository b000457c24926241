//! The first probing of an outside solver, which fits its stand-in.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::connection::solver_of;
use super::explicit::Explicit;
use super::greeting::{Arrival, initial_value};
use super::link::Link;
use super::pair::Pair;
use super::ports::tied;
use super::prober::Prober;
use super::trial::{SAME, examine_explicit};
use super::{Launch, OutsideSolver};
use crate::agent::part::Part;
use crate::agent::relaxer::{Marks, Subrelaxer};
use crate::expr::Values;
use crate::fault::Result;
use crate::local::{SurrogateOperator, singular};
use crate::mesh::point;
use crate::model::{Coupling, Field, Law, Model};
use crate::physics::stand_in::Body;
use crate::protocol::{DirichletConstraint, Role, Surface, TimeLevel};

/// For one field of a part, the surfaces of its boundaries, and the marks that take the solver's own constraints.
type Claims<'c> = (&'c [Surface], &'c mut Marks);

/// The time level of the probing solves: a step of the usual length from the start.
fn probing_time_level(model: &Model) -> TimeLevel {
    model.time.as_ref().map_or_else(TimeLevel::default, |time| {
        let length = (time.end - time.start) / ((time.end - time.start) / time.step * (1.0 - 1e-9)).ceil().max(1.0);
        TimeLevel::step(time.start + length, length, None)
    })
}

impl Prober<'_, '_> {
    /// Fits the replica, and returns the ports that the solver constrains itself.
    fn first_fit(&mut self, part: &Part, subrelaxers: &[Subrelaxer], (claimed, marks): &Claims) -> Result<Vec<usize>> {
        let (width, mut levels) = (self.link.components, Vec::new());
        // Beside the ports, the model constrains only the axis.
        let of_node = |node: u32| {
            marks
                .shared_node(&part.mesh, node)
                .constraints
                .into_iter()
                .map(move |it| node as usize * width + usize::from(it.component))
        };
        let is_inner = |dof: &usize| self.link.ports.dofs.binary_search(dof).is_err();
        let mut still = marks.marked().flat_map(of_node).filter(is_inner).collect_vec();
        for component in (0..width).take(self.wish.values.len()) {
            levels.push(self.raise(component)?);
            still.extend(self.still_dofs(part, component)?);
        }
        let held = self.held(&levels);
        self.check_claims(part, subrelaxers, claimed, &held)?;
        self.replica.constrain(still.into_iter().sorted().dedup().collect()).map_err(|_| singular(part.subdomain))?;
        if held.len() < self.wish.values.len() {
            if let Some(problem) = self.deaf().or_else(|| self.wrong_sign()) {
                return Err(self.link.fail_in_field(format!("{problem}; `sciagents conform` may tell more")));
            }
            self.fit(&levels, &held);
        }
        Ok(held)
    }

    /// Refuses a face that the solver constrains itself while the model prescribes something else there.
    fn check_claims(&self, part: &Part, subrelaxers: &[Subrelaxer], claimed: &[Surface], held: &[usize]) -> Result<()> {
        let (Link { ports, field, components, .. }, mesh) = (&*self.link, &part.mesh);
        let held_port = |node: u32, component: usize| {
            let port = ports.dofs.binary_search(&(node as usize * components + component)).ok();
            port.filter(|port| held.binary_search(port).is_ok())
        };
        let what = if field.is_scalar() { self.link.name() } else { "the displacement".into() };
        for surface in claimed {
            let Role::Boundary { index, is_loaded, .. } = surface.role else { continue };
            let (cell, boundary) = (surface.cell as usize, &part.model.boundaries[index]);
            let locals = mesh.shapes[cell].sides()[usize::from(surface.side)].nodes(mesh.order);
            let on_face =
                |component| locals.iter().map(|&local| held_port(mesh.cell(cell)[local], component)).collect();
            let on_face: Vec<Option<Vec<usize>>> = (0..*components).map(on_face).collect();
            let agrees = |&port: &usize| {
                let given = match boundary.laws.get(field) {
                    Some(Law::Value(value)) => Some(value),
                    _ => boundary
                        .support
                        .as_ref()
                        .filter(|_| !field.is_scalar())
                        .and_then(|it| it.displacement[port % components].as_ref()),
                };
                // A load still acts along the axes that the solver leaves free.
                let Some(given) = given else { return !is_loaded || on_face.contains(&None) };
                let wanted = given
                    .value
                    .eval(&Values::at(ports.positions[port]).when(self.time_level.time, self.time_level.inside));
                (wanted - self.base.values[port]).abs() <= 1e-4 * self.amplitude + 1e-6 * wanted.abs()
            };
            if let Some(on_face) = on_face.iter().flatten().find(|on_face| !on_face.iter().any(agrees)) {
                let (name, at) = (&boundary.name, point::describe(ports.positions[on_face[0]], mesh.dim));
                let fix = "narrow the boundary with `subdomain`, or leave that face to the model";
                return Err(self
                    .link
                    .refusal(format!("holds {what} itself at {at}, against boundary \"{name}\"; {fix}")));
            }
        }
        for subrelaxer in tied(part, subrelaxers, *field).filter(|it| !it.covers.is_empty()) {
            let nodes = subrelaxer.covers.iter().flat_map(|cover| &part.skin.faces[cover.face].nodes);
            if nodes.cartesian_product(0..*components).all(|(&node, component)| held_port(node, component).is_some())
                && subrelaxer.covers.iter().map(|it| it.face).dedup().count() > 1
            {
                let other = &part.model.subdomains[subrelaxer.neighbour.subdomain].name;
                let cause = format!(
                    "holds {what} itself wherever it touches subdomain \"{other}\"; let it take the data there"
                );
                return Err(self.link.refusal(cause));
            }
        }
        Ok(())
    }
}

/// One field of a solver whose ports are known, before its first solve.
struct Opened<'m> {
    link: Link<'m>,
    faces: Vec<usize>,
    replica: SurrogateOperator,
    /// A guess at the solver's solution.
    wish: Pair,
    first_field: Vec<f64>,
    first_state: Option<Vec<u8>>,
}

impl<'m> Opened<'m> {
    fn new(
        part: &Part<'m>,
        subrelaxers: &[Subrelaxer],
        (mut link, faces): (Link<'m>, Vec<usize>),
        saves: bool,
    ) -> Result<Self> {
        let (model, field, surrogate) = (part.model, link.field, &part.surrogates[&link.field]);
        let body = Body::new((model, part.subdomain, field), part.mesh.clone().into(), surrogate);
        let replica = SurrogateOperator::new(&body, &link.ports.dofs, &faces);
        let keeps_state = model.time.is_some() && link.place == 0;
        if keeps_state {
            link.accept()?;
        }
        let first_field = if model.time.is_some() { link.field()? } else { Vec::new() };
        let initial = |subdomain, x| initial_value(model, subdomain, field, x);
        let has_start = model.time.is_none() || !first_field.is_empty() || initial(part.subdomain, [0.0; 3]).is_some();
        if field == Field::U
            && part.subdomain.elasticity.is_some()
            && !part.subdomain.exchanges(Field::DISPLACEMENT)
            && !has_start
        {
            return Err(link.refusal("has no field at the start, which `elasticity` needs; give the part an `initial`"));
        }
        let first_state = (saves && keeps_state).then(|| link.state()).transpose()?;
        let guess = |(&dof, &x): (&usize, &_)| {
            let touching = tied(part, subrelaxers, field).filter(|it| !it.covers.is_empty() && model.time.is_some());
            let mut neighbours = touching.map(|it| &model.subdomains[it.neighbour.subdomain]);
            let known = (first_field.get(dof).copied().or_else(|| initial(part.subdomain, x)))
                .or_else(|| neighbours.find_map(|neighbour| initial(neighbour, x)));
            known.filter(|value| value.is_finite()).unwrap_or(if field.is_scalar() {
                surrogate.typical_value
            } else {
                0.0
            })
        };
        let values = link.ports.dofs.iter().zip(&link.ports.positions).map(guess).collect();
        let wish = Pair { values, fluxes: vec![0.0; link.ports.dofs.len()] };
        link.conductances = replica.diagonal();
        link.stand_by(&wish);
        Ok(Self { link, faces, replica, wish, first_field, first_state })
    }

    fn probe(
        self,
        part: &mut Part<'m>,
        subrelaxers: &[Subrelaxer],
        claims: Claims,
        launch: &Launch,
    ) -> Result<OutsideSolver<'m>> {
        let Self { mut link, faces, mut replica, wish, first_field, first_state } = self;
        let (model, index, field, mut findings) = (part.model, part.index(), link.field, Vec::new());
        let (time_level, mut explicit, mut own_ripple) = (probing_time_level(model), None, Pair::default());
        let probed = (|| {
            if solver_of(part.subdomain).coupling == Coupling::Explicit {
                replica.constrain(Vec::new()).map_err(|_| singular(part.subdomain))?;
                explicit = Some(Explicit::new(&link, &mut replica, &wish, part.surrogates[&field].typical_value));
                link.conductances = replica.diagonal();
                if launch.trial.is_some() {
                    findings = examine_explicit(&mut link, &mut replica, wish.clone(), time_level)?;
                }
                return Ok((wish.clone(), Vec::new()));
            }
            let mut prober = Prober::new(&mut link, &mut replica, wish.clone(), time_level)?;
            if launch.trial.is_some() {
                findings = prober.examine(part, &faces)?;
            } else if model.time.is_some() && !faces.is_empty() {
                // A solver whose roll-back is incomplete may well converge, to a wrong result.
                let problem = prober.unrepeatable(true, SAME.max(1e3 * model.solve.tolerance))?;
                problem.map_or(Ok(()), |problem| Err(prober.link.fail(problem)))?;
            }
            let held = prober.first_fit(part, subrelaxers, &claims)?;
            if held.len() < prober.wish.values.len() && part.subdomain.has_law(field) && model.time.is_none() {
                findings.extend((!prober.link.is_lumped).then(|| prober.scale()));
            }
            (prober.link.answer, own_ripple) = (prober.own_base, prober.own_ripple);
            prober.link.roll_back().map(|()| (prober.base, held))
        })();
        launch.trial.iter().for_each(|trial| trial.record(index, &link, &findings));
        let (pair, held) = probed?;
        link.conductances = replica.diagonal();
        link.stand_by(&wish);
        for dof in held.iter().map(|&port| link.ports.dofs[port]).chain(replica.held.iter().copied()) {
            let constraint = DirichletConstraint { component: (dof % link.components) as u8, boundary: None };
            claims.1.constrain(&part.mesh, (dof / link.components) as u32, constraint, [0.0; 3]);
        }
        let surrogate = part.surrogates.get_mut(&field).expect("the part has been greeted");
        (surrogate.factor, surrogate.leaks) = (replica.factor, replica.leaks().to_vec());
        let probing_solves = link.solves;
        (link.solves, link.seconds) = (0, 0.0);
        let fitted_at = explicit.is_none().then(|| pair.values.clone());
        Ok(OutsideSolver {
            index,
            link,
            replica,
            explicit,
            held,
            pair,
            fitted_at,
            own_ripple,
            first_field,
            first_state,
            probing_solves,
        })
    }
}

impl<'m> Arrival<'m> {
    /// Gives the part its surrogate parameters, and marks the solver's own Dirichlet constraints.
    pub fn probe(
        mut self,
        part: &mut Part<'m>,
        subrelaxers: &[Subrelaxer],
        mut claims: BTreeMap<Field, Claims>,
        launch: &Launch,
    ) -> Result<Vec<OutsideSolver<'m>>> {
        // Each request has data for all fields, so all are opened before any is probed.
        let open = |link: &mut Link| link.open(part, &self.bare, subrelaxers, claims[&link.field].0);
        let faces: Vec<_> = self.links.iter_mut().map(open).try_collect()?;
        let opened: Vec<_> =
            izip!(self.links, faces).map(|it| Opened::new(part, subrelaxers, it, launch.saves)).try_collect()?;
        let probe = |opened: Opened<'m>| {
            let claims = claims.remove(&opened.link.field).expect("an outside part has its fields");
            opened.probe(part, subrelaxers, claims, launch)
        };
        opened.into_iter().map(probe).collect()
    }
}
