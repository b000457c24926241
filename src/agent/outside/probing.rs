//! The first probing of an outside solver, which fits its stand-in.

use itertools::Itertools;

use super::explicit::Explicit;
use super::greeting::{Arrival, initial_value};
use super::link::{Pair, solver_of};
use super::ports::tied;
use super::prober::Prober;
use super::trial::{Finding, SAME, examine_explicit};
use super::{Launch, OutsideSolver};
use crate::agent::part::Part;
use crate::agent::relaxer::{Marks, Subrelaxer};
use crate::expr::Values;
use crate::fault::Result;
use crate::local::{SurrogateOperator, singular};
use crate::mesh::point;
use crate::model::{Coupling, Law, Model};
use crate::physics::stand_in::Body;
use crate::protocol::{DirichletConstraint, Role, Surface, TimeLevel};

/// The time level of the probing solves: a step of the usual length from the start.
fn probing_time_level(model: &Model) -> TimeLevel {
    model.time.as_ref().map_or_else(TimeLevel::default, |time| {
        let length = (time.end - time.start) / ((time.end - time.start) / time.step * (1.0 - 1e-9)).ceil().max(1.0);
        TimeLevel::step(time.start + length, length, None)
    })
}

impl Prober<'_, '_> {
    /// Fits the replica, and returns the ports that the solver constrains itself.
    fn first_fit(&mut self, part: &Part, subrelaxers: &[Subrelaxer], claimed: &[Surface]) -> Result<Vec<usize>> {
        if self.wish.values.is_empty() {
            return self.replica.constrain(Vec::new()).map(|()| Vec::new()).map_err(|_| singular(part.subdomain));
        }
        let level = self.raise()?;
        let (still, held) = (self.still_nodes(part)?, self.held(&level));
        self.check_claims(part, subrelaxers, claimed, &held)?;
        self.replica.constrain(still).map_err(|_| singular(part.subdomain))?;
        if held.len() < level.values.len() {
            if let Some(problem) = self.deaf().or_else(|| self.wrong_sign()) {
                return Err(self.link.fail(format!("{problem}; `sciagents conform` may tell more")));
            }
            self.fit(&level, &held);
        }
        Ok(held)
    }

    /// Refuses a face that the solver constrains itself while the model prescribes something else there.
    fn check_claims(&self, part: &Part, subrelaxers: &[Subrelaxer], claimed: &[Surface], held: &[usize]) -> Result<()> {
        let (ports, mesh) = (&self.link.ports, &part.mesh);
        let held_port = |node: u32| {
            ports.nodes.binary_search(&(node as usize)).ok().filter(|port| held.binary_search(port).is_ok())
        };
        for surface in claimed {
            let Role::Boundary { index, .. } = surface.role else { continue };
            let locals = mesh.shapes[surface.cell as usize].sides()[usize::from(surface.side)].nodes(mesh.order);
            let on_face = locals.iter().map(|&local| held_port(mesh.cell(surface.cell as usize)[local]));
            let (Some(on_face), boundary) = (on_face.collect::<Option<Vec<_>>>(), &part.model.boundaries[index]) else {
                continue;
            };
            let agrees = |&port: &usize| {
                let Some(Law::Value(value)) = boundary.laws.get(&solver_of(part.subdomain).field) else { return false };
                let wanted = value
                    .value
                    .eval(&Values::at(ports.positions[port]).when(self.time_level.time, self.time_level.inside));
                (wanted - self.base.values[port]).abs() <= 1e-4 * self.amplitude + 1e-6 * wanted.abs()
            };
            if !on_face.iter().any(agrees) {
                let (name, at) = (&boundary.name, point::describe(ports.positions[on_face[0]], mesh.dim));
                let fix = "narrow the boundary with `subdomain`, or leave that face to the model";
                return Err(self.link.refusal(format!("holds u itself at {at}, against boundary \"{name}\"; {fix}")));
            }
        }
        for subrelaxer in tied(part, subrelaxers).filter(|it| !it.covers.is_empty()) {
            let mut nodes = subrelaxer.covers.iter().flat_map(|cover| &part.skin.faces[cover.face].nodes);
            if nodes.all(|&node| held_port(node).is_some())
                && subrelaxer.covers.iter().map(|it| it.face).dedup().count() > 1
            {
                let other = &part.model.subdomains[subrelaxer.neighbour.subdomain].name;
                let cause =
                    format!("holds u itself wherever it touches subdomain \"{other}\"; let it take the data there");
                return Err(self.link.refusal(cause));
            }
        }
        Ok(())
    }
}

impl<'m> Arrival<'m> {
    /// Gives the part its surrogate parameters, and adds the solver's own Dirichlet constraints to `marks`. `claimed`
    /// are the surfaces of the part's boundaries.
    pub fn probe(
        mut self,
        part: &mut Part<'m>,
        subrelaxers: &[Subrelaxer],
        (claimed, marks): (&[Surface], &mut Marks),
        launch: &Launch,
    ) -> Result<OutsideSolver<'m>> {
        let (faces, mut link, model) = (self.open(part, subrelaxers, claimed)?, self.link, part.model);
        let index = part.index();
        let body =
            Body::new(model, part.subdomain, part.mesh.clone().into(), part.has_fins(), part.brief.typical_value);
        let mut replica = SurrogateOperator::new(&body, &link.ports.nodes, &faces);
        let first_field = if model.time.is_some() { link.accept().and_then(|()| link.field())? } else { Vec::new() };
        let has_start =
            model.time.is_none() || !first_field.is_empty() || initial_value(model, part.subdomain, [0.0; 3]).is_some();
        if part.subdomain.elasticity.is_some() && !has_start {
            return Err(link.refusal("has no field at the start, which `elasticity` needs; give the part an `initial`"));
        }
        let first_state = (launch.saves && model.time.is_some()).then(|| link.state()).transpose()?;
        let guess = |(&node, &x): (&usize, &_)| {
            let touching = tied(part, subrelaxers).filter(|it| !it.covers.is_empty() && model.time.is_some());
            let mut neighbours = touching.map(|it| &model.subdomains[it.neighbour.subdomain]);
            let known = (first_field.get(node).copied().or_else(|| initial_value(model, part.subdomain, x)))
                .or_else(|| neighbours.find_map(|neighbour| initial_value(model, neighbour, x)));
            known.filter(|value| value.is_finite()).unwrap_or(part.brief.typical_value)
        };
        let values = link.ports.nodes.iter().zip(&link.ports.positions).map(guess).collect();
        let wish = Pair { values, fluxes: vec![0.0; link.ports.nodes.len()] };

        let record = |findings: Vec<Finding>| {
            let trial = launch.trial.iter().map(|trial| trial.findings.lock().expect("a panic ends the run"));
            trial.for_each(|mut all| all.entry(index).or_default().extend(findings.clone()));
        };
        let (time_level, mut explicit) = (probing_time_level(model), None);
        let (pair, held) = if solver_of(part.subdomain).coupling == Coupling::Explicit {
            replica.constrain(Vec::new()).map_err(|_| singular(part.subdomain))?;
            explicit = Some(Explicit::new(&link, &mut replica, &wish, part.brief.typical_value));
            link.conductances = replica.diagonal();
            if launch.trial.is_some() {
                record(examine_explicit(&mut link, &mut replica, wish.clone(), time_level)?);
            }
            (wish, Vec::new())
        } else {
            let mut prober = Prober::new(&mut link, &mut replica, wish, time_level)?;
            if launch.trial.is_some() {
                record(prober.examine(part, &faces)?);
            } else if model.time.is_some() && !faces.is_empty() {
                // A solver whose roll-back is incomplete may well converge, to a wrong result.
                let problem = prober.unrepeatable(true, SAME.max(1e3 * model.solve.tolerance))?;
                problem.map_or(Ok(()), |problem| Err(prober.link.fail(problem)))?;
            }
            let held = prober.first_fit(part, subrelaxers, claimed)?;
            if held.len() < prober.wish.values.len() && part.subdomain.has_flux() && model.time.is_none() {
                record(Vec::from_iter((!prober.link.is_lumped).then(|| prober.scale())));
            }
            let pair = prober.base;
            link.roll_back()?;
            (pair, held)
        };
        link.conductances = replica.diagonal();
        for node in held.iter().map(|&port| link.ports.nodes[port]).chain(replica.held.iter().copied()) {
            marks.constrain(&part.mesh, node as u32, DirichletConstraint { component: 0, boundary: None }, [0.0; 3]);
        }
        let surrogate = part.surrogate.as_mut().expect("the part has been greeted");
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
            first_field,
            first_state,
            probing_solves,
        })
    }
}
