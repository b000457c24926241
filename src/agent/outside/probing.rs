//! Fits a stand-in to a solver, from three solves: one at a plausible level, one with that level raised, and one with
//! a ripple on it. The ripple tells the conductivity. The level tells what leaks away, and which points the solver
//! holds itself.

use itertools::{Itertools, izip};

use super::Launch;
use super::greeting::{Arrival, initial_value};
use super::link::{Link, Pair};
use super::trial::{Finding, SAME};
use crate::agent::relaxer::{Marks, Subrelaxer};
use crate::agent::solver::Part;
use crate::expr::Values;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::mesh::contact::Region;
use crate::mesh::point;
use crate::model::{Law, Model};
use crate::outside::Data;
use crate::protocol::{Hold, Moment, Role, Surface};
use crate::solver::outside::{Body, Replica};
use crate::solver::singular;

/// Of the size of the values: small enough to see a nonlinear solver's slope, and large enough for one of few digits.
const AMPLITUDE: f64 = 0.01;
const MAX_TRIES: usize = 8;

/// A solver with its stand-in.
pub struct Guest<'m> {
    pub index: usize,
    pub link: Link<'m>,
    pub replica: Replica,
    /// The ports that the solver holds itself.
    pub held: Vec<usize>,
    /// Its latest solution.
    pub pair: Pair,
    /// Its field at the start of a transient run, if it has told.
    pub first_field: Vec<f64>,
    /// Its state at the start of a transient run that may be told to start over.
    pub first_state: Option<Vec<u8>>,
    pub probing_solves: usize,
}

/// A solver in a state about which it is probed.
pub(super) struct Bench<'b, 'm> {
    pub link: &'b mut Link<'m>,
    pub replica: &'b mut Replica,
    pub moment: Moment,
    /// What it was asked, and what it answered.
    pub wish: Pair,
    pub base: Pair,
    pub amplitude: f64,
    /// The response to a ripple, and the field before it.
    pub ripple: Pair,
    base_field: Vec<f64>,
}

/// A step of the usual length from the start.
fn probing_moment(model: &Model) -> Moment {
    model.time.as_ref().map_or_else(Moment::default, |time| {
        let length = (time.end - time.start) / ((time.end - time.start) / time.step * (1.0 - 1e-9)).ceil().max(1.0);
        Moment::step(time.start + length, length, None)
    })
}

impl<'b, 'm> Bench<'b, 'm> {
    /// Nothing is known of the solver's units, so it tries until the ripple is neither lost nor wild.
    fn new(link: &'b mut Link<'m>, replica: &'b mut Replica, values: Vec<f64>, moment: Moment) -> Result<Self> {
        let (count, mut random) = (values.len(), fastrand::Rng::with_seed(1));
        let signs =
            (0..count).map(|port| if port == 0 || port > 1 && random.bool() { 1.0 } else { -1.0 }).collect_vec();
        let (wish, (base, ripple, base_field)) = (Pair { values, fluxes: vec![0.0; count] }, Default::default());
        let mut bench = Self { link, replica, moment, wish, base, amplitude: 0.0, ripple, base_field };
        for _ in 0..MAX_TRIES {
            if bench.amplitude == 0.0 || bench.link.kind == Data::Robin {
                bench.link.conductances = bench.replica.diagonal();
                bench.base = bench.link.solve(&bench.wish, moment)?;
                bench.base_field = bench.link.solved_field()?;
                let size = [&bench.base.values, &bench.base_field, &bench.wish.values].map(|list| max_abs(list));
                bench.amplitude = AMPLITUDE * size.into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
            }
            if count == 0 {
                break;
            }
            bench.ripple = bench.disturb(&signs)?;
            let (Pair { values, fluxes }, diagonal) = (&bench.ripple, bench.replica.diagonal());
            let ratio = dot(values, fluxes).abs() / izip!(values, diagonal).map(|(u, d)| d * u * u).sum::<f64>();
            let is_lost = |change: &[f64], base: &[f64]| max_abs(change) <= 1e-5 * max_abs(base);
            match bench.link.kind {
                Data::Values if is_lost(fluxes, &bench.base.fluxes) => bench.amplitude *= 1e4,
                Data::Values => break,
                _ if is_lost(values, &bench.base.values) => bench.replica.factor *= 1e4,
                _ if !ratio.is_normal() => bench.replica.factor *= 1e-6,
                _ if (0.03..30.0).contains(&ratio) => break,
                _ => bench.replica.factor *= ratio,
            }
        }
        Ok(bench)
    }

    /// What changes if the values are to move by `shape`, in units of the amplitude.
    pub fn disturb(&mut self, shape: &[f64]) -> Result<Pair> {
        let fluxes = shape.iter().zip(self.replica.diagonal()).map(|(value, diagonal)| value * diagonal).collect();
        self.push(&Pair { values: shape.to_vec(), fluxes })
    }

    fn push(&mut self, change: &Pair) -> Result<Pair> {
        Ok(self.link.solve(&self.wish.plus(self.amplitude, change), self.moment)?.plus(-1.0, &self.base))
    }

    /// What changes if all values are to rise.
    pub fn raise(&mut self) -> Result<Pair> {
        let (count, ports) = (self.wish.values.len(), &self.link.ports);
        if self.link.leaves_level_open() {
            return Ok(Pair { values: vec![self.amplitude; count], fluxes: vec![0.0; count] });
        }
        let (diagonal, area) = (self.replica.diagonal(), ports.areas.iter().sum::<f64>());
        let total = if self.link.kind == Data::Fluxes { max_abs(&diagonal) } else { 0.0 };
        let fluxes = ports.areas.iter().map(|share| total * share / area).collect();
        self.push(&Pair { values: vec![1.0; count], fluxes })
    }

    /// The ports that have moved neither with the ripple nor with the `level`.
    pub fn held(&self, level: &Pair) -> Vec<usize> {
        let is_still = |change: &Pair, port: usize, size: f64| change.values[port].abs() <= 1e-9 * size;
        let sizes = [level, &self.ripple].map(|change| max_abs(&change.values));
        (0..level.values.len())
            .filter(|&it| is_still(level, it, sizes[0]) && is_still(&self.ripple, it, sizes[1]))
            .collect()
    }

    /// The other nodes of the skin that the last solve has left exactly as they were.
    fn still_nodes(&mut self, part: &Part) -> Result<Vec<usize>> {
        let field = if self.link.leaves_level_open() { Vec::new() } else { self.link.solved_field()? };
        let on_skin = part.skin.faces.iter().flat_map(|face| &face.nodes).map(|&node| node as usize);
        let is_still = |&node: &usize| {
            field.get(node).is_some_and(|value| (value - self.base_field[node]).abs() <= 1e-13 * self.amplitude)
        };
        Ok(on_skin
            .filter(is_still)
            .filter(|node| self.link.ports.nodes.binary_search(node).is_err())
            .sorted()
            .dedup()
            .collect())
    }

    /// Finds the factor and the leaks with which the replica has the solver's energies. Returns the leaks.
    fn fit(&mut self, part: &Part, body: &Body, faces: &[usize], level: &Pair, held: &[usize]) -> Vec<f64> {
        let (replica, ripple, nodes) = (&mut *self.replica, &self.ripple, &self.link.ports.nodes);
        let ports_of = |face: usize| {
            part.skin.faces[face].nodes.iter().filter_map(|&node| nodes.binary_search(&(node as usize)).ok())
        };
        let area_of = |face: usize| Region::Whole.measure(part.space, &part.skin.faces[face].map);
        let mut around = vec![0.0; nodes.len()];
        faces.iter().for_each(|&face| ports_of(face).for_each(|port| around[port] += area_of(face)));
        let (energy, unit_energy) =
            (dot(&ripple.values, &ripple.fluxes), dot(&ripple.values, &replica.conducted(&ripple.values)));
        let (conducted, risen) = (replica.conducted(&level.values), max_abs(&level.values));
        let noise = 1e-14 * risen * (risen + max_abs(&self.base.values));

        let mut leaks = vec![0.0; part.skin.faces.len()];
        replica.factor = if unit_energy > 0.0 { energy / unit_energy } else { replica.factor };
        let most = replica.factor;
        for round in 0..4 {
            if round > 0 && unit_energy > 0.0 {
                let rest = energy - dot(&ripple.values, &replica.leaked(&ripple.values));
                replica.factor = (rest / unit_energy).max(0.05 * most);
            }
            let mut lost =
                izip!(&level.fluxes, &conducted).map(|(flux, part)| flux - replica.factor * part).collect_vec();
            held.iter().for_each(|&port| lost[port] = 0.0);
            for &face in faces {
                let rise = ports_of(face).map(|port| level.values[port]).fold(1e-3 * risen, f64::max);
                leaks[face] = (ports_of(face).map(|port| lost[port] / around[port]).sum::<f64>() / rise).max(0.0);
            }
            replica.set_leaks(body, &leaks);
            let (wanted, got) = (dot(&level.values, &lost), dot(&level.values, &replica.leaked(&level.values)));
            let is_real = got > 0.0 && wanted > noise * replica.diagonal().iter().sum::<f64>();
            leaks.iter_mut().for_each(|leak| *leak = if is_real { *leak * wanted / got } else { 0.0 });
            replica.set_leaks(body, &leaks);
        }
        leaks
    }

    /// A face that the solver holds itself cannot take what the model prescribes there, unless that is the same.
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
                let Some(Law::Value(value)) = &boundary.law else { return false };
                let wanted =
                    value.value.eval(&Values::at(ports.positions[port]).when(self.moment.time, self.moment.inside));
                (wanted - self.base.values[port]).abs() <= 1e-4 * self.amplitude + 1e-6 * wanted.abs()
            };
            if !on_face.iter().any(agrees) {
                let (name, at) = (&boundary.name, point::describe(ports.positions[on_face[0]], mesh.dim));
                let fix = "narrow the boundary with `subdomain`, or leave that face to the model";
                return Err(self.link.refusal(format!("holds u itself at {at}, against boundary \"{name}\"; {fix}")));
            }
        }
        for subrelaxer in subrelaxers.iter().filter(|subrelaxer| !subrelaxer.covers.is_empty()) {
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
    /// Gives the part its likeness, and `marks` the nodes that the solver holds. `claimed` are its boundaries' surfaces.
    pub fn probe(
        mut self,
        part: &mut Part<'m>,
        subrelaxers: &[Subrelaxer],
        (claimed, marks): (&[Surface], &mut Marks),
        launch: &Launch,
    ) -> Result<Guest<'m>> {
        let (faces, mut link, model) = (self.open(part, subrelaxers, claimed)?, self.link, part.model);
        let index = part.index();
        let body = Body::new(model, part.subdomain, &part.mesh, part.has_fins(), part.brief.typical_value);
        let mut replica = Replica::new(&body, &link.ports.nodes);
        let first_field = if model.time.is_some() { link.accept().and_then(|()| link.field())? } else { Vec::new() };
        let first_state =
            (launch.saves && model.time.is_some()).then(|| link.call(|solver| solver.state())).transpose()?;
        let guess = |(&node, &x): (&usize, &_)| {
            let known = first_field.get(node).copied().or_else(|| initial_value(part, x));
            known.filter(|value| value.is_finite()).unwrap_or(part.brief.typical_value)
        };
        let values = link.ports.nodes.iter().zip(&link.ports.positions).map(guess).collect();

        let mut bench = Bench::new(&mut link, &mut replica, values, probing_moment(model))?;
        let record = |findings: Vec<Finding>| {
            let trial = launch.trial.iter().map(|trial| trial.findings.lock().expect("a panic ends the run"));
            trial.for_each(|mut all| all.entry(index).or_default().extend(findings.clone()));
        };
        if launch.trial.is_some() {
            record(bench.examine(part, &faces)?);
        } else if model.time.is_some() && !faces.is_empty() {
            // Such a solver may well converge, to a wrong result.
            let problem = bench.unrepeatable(true, SAME.max(1e3 * model.solve.tolerance))?;
            problem.map_or(Ok(()), |problem| Err(bench.link.fail(problem)))?;
        }
        let (mut held, mut leaks) = (Vec::new(), vec![0.0; part.skin.faces.len()]);
        if faces.is_empty() {
            bench.replica.hold(Vec::new()).map_err(|_| singular(part.subdomain))?;
        } else {
            let level = bench.raise()?;
            let still = bench.still_nodes(part)?;
            held = bench.held(&level);
            bench.check_claims(part, subrelaxers, claimed, &held)?;
            bench.replica.hold(still).map_err(|_| singular(part.subdomain))?;
            if held.len() < level.values.len() {
                if let Some(problem) = bench.deaf().or_else(|| bench.wrong_sign()) {
                    return Err(bench.link.fail(format!("{problem}; `sciagents conform` may tell more")));
                }
                leaks = bench.fit(part, &body, &faces, &level, &held);
                if part.subdomain.has_flux() && model.time.is_none() {
                    record(vec![bench.scale()]);
                }
            }
        }
        let pair = bench.base;
        if model.time.is_some() {
            link.roll_back()?;
        }
        link.conductances = replica.diagonal();
        for node in held.iter().map(|&port| link.ports.nodes[port]).chain(replica.held.iter().copied()) {
            marks.hold(&part.mesh, node as u32, Hold { component: 0, boundary: None }, [0.0; 3]);
        }
        let likeness = part.likeness.as_mut().expect("the part has been greeted");
        (likeness.factor, likeness.leaks) = (replica.factor, leaks);
        let probing_solves = link.solves;
        (link.solves, link.seconds) = (0, 0.0);
        Ok(Guest { index, link, replica, held, pair, first_field, first_state, probing_solves })
    }
}
