//! The tests of `sciagents conform`. Each needs nothing but the solver, and knows only what holds for any diffusion
//! and any elastic solid.

use std::collections::BTreeMap;
use std::sync::Mutex;

use itertools::{Itertools, izip};
use serde::Serialize;

use super::connection::solver_of;
use super::link::Link;
use super::pair::Pair;
use super::prober::Prober;
use crate::agent::part::Part;
use crate::fault::Result;
use crate::linalg::{dot, max_abs};
use crate::local::SurrogateOperator;
use crate::mesh::point::{self, significant};
use crate::model::Program;
use crate::outside::Data;
use crate::protocol::TimeLevel;

/// How many points are disturbed alone.
const POKES: usize = 5;
/// Answers that differ by less than this fraction of a disturbance are the same.
pub const SAME: f64 = 1e-3;
/// Two discretisations of one material may differ by this factor.
const SCALE: f64 = 3.0;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The property that should hold.
    pub test: &'static str,
    /// What is wrong and what to do about it, if anything.
    pub problem: Option<String>,
}

/// A run of `sciagents conform`: only these subdomains' solvers start, and each is tested.
pub struct Trial {
    pub subdomains: Vec<usize>,
    pub findings: Mutex<BTreeMap<usize, Vec<Finding>>>,
}

impl Trial {
    /// Adds the findings on one field of a subdomain. Of all its fields, a test keeps the first problem.
    pub(super) fn record(&self, subdomain: usize, link: &Link, findings: &[Finding]) {
        let mut all = self.findings.lock().expect("a panic ends the run");
        for Finding { test, problem } in findings {
            let (known, problem) = (all.entry(subdomain).or_default(), problem.as_ref().map(|it| link.in_field(it)));
            match known.iter_mut().find(|known| known.test == *test) {
                Some(known) => known.problem = known.problem.take().or(problem),
                None => known.push(Finding { test, problem }),
            }
        }
    }
}

/// Tests an explicit solver, which can only go on: it takes one step with the `wish`, and one with a ripple on that.
pub fn examine_explicit(
    link: &mut Link,
    replica: &mut SurrogateOperator,
    wish: Pair,
    first: TimeLevel,
) -> Result<Vec<Finding>> {
    let (base, length) = (link.solve(&wish, first)?, first.lengths[0]);
    link.accept()?;
    let amplitude = Some(0.1 * max_abs(&base.values)).filter(|size| size.is_normal()).unwrap_or(1.0);
    let time_level = TimeLevel::step(first.time + length, length, Some(length));
    let mut prober = Prober::about(link, replica, wish, time_level);
    (prober.base, prober.amplitude) = (base, amplitude);
    let Pair { values, fluxes } = prober.disturb(&prober.signs())?;
    // The solver's own progress in the second step is mostly even, and the ripple is not.
    let waves = prober.waves(&values);
    (prober.energy, prober.ripple) = (dot(&waves, &fluxes), Pair { values: waves, fluxes });
    let has_waves = max_abs(&prober.ripple.values) > 1e-9 * max_abs(&values);
    let mut findings = vec![Finding { test: "it takes its steps", problem: None }];
    findings.extend(has_waves.then(|| Finding { test: "fluxes have the right sign", problem: prober.wrong_sign() }));
    Ok(findings)
}

impl Prober<'_, '_> {
    pub fn examine(&mut self, part: &Part, faces: &[usize]) -> Result<Vec<Finding>> {
        if faces.is_empty() && self.link.has_other_fields() {
            return Ok(Vec::new());
        } else if faces.is_empty() {
            let problem = "no neighbour touches the part and no boundary claims a face, so there is nothing to try";
            return Ok(vec![Finding { test: "it meets the model", problem: Some(problem.into()) }]);
        }
        let is_transient = part.model.time.is_some();
        let test = if is_transient { "a roll-back restores the state" } else { "the same data give the same answer" };
        let mut findings = vec![Finding { test, problem: self.unrepeatable(is_transient, SAME)? }];
        // Each test trusts what those before it have shown.
        type Test<'t, B> = (&'static str, bool, &'t dyn Fn(&mut B) -> Result<Option<String>>);
        let offer = self.link.offer.clone();
        // A lumped solver has no places, and the map to samples blurs a disturbance at one port.
        let is_local = !self.link.is_lumped && self.link.sampling.is_none();
        // A force at one point may move a slender solid most at its far end.
        let shows_order = is_local && (self.link.field.is_scalar() || self.link.kind == Data::Values);
        // preCICE's adapters take their fluxes from gradients, which conserve only for smooth fields.
        let is_adapted = matches!(solver_of(self.link.subdomain).program, Program::Participant(..));
        let tests: [Test<Self>; 7] = [
            ("the answer follows the data", true, &|prober| Ok(prober.deaf())),
            ("the points are in the stated order", shows_order, &|prober| prober.disordered(part, faces)),
            ("fluxes have the right sign", true, &|prober| Ok(prober.wrong_sign())),
            ("fluxes conserve", is_local && !is_adapted, &Self::unconserved),
            ("the field agrees with the answers", offer.has_field, &Self::stray_field),
            ("all kinds of data give the same solution", offer.takes.len() > 1, &Self::discordant),
            ("a checkpoint restores the state", offer.can_checkpoint && is_transient, &Self::unresumable),
        ];
        for (test, _, run) in tests.into_iter().filter(|test| test.1) {
            if findings.iter().all(|finding| finding.problem.is_none()) {
                findings.push(Finding { test, problem: run(self)? });
            }
        }
        Ok(findings)
    }

    fn at(&self, port: usize) -> String {
        point::describe(self.link.ports.positions[port], self.link.space.dim)
    }

    /// The size of a difference between two answers, relative to the response to the ripple.
    fn size(&self, difference: &Pair) -> f64 {
        let part = |own: &[f64], of: &[f64]| if max_abs(own) == 0.0 { 0.0 } else { max_abs(own) / max_abs(of) };
        part(&difference.values, &self.ripple.values).max(part(&difference.fluxes, &self.ripple.fluxes))
    }

    pub fn unrepeatable(&mut self, is_transient: bool, same: f64) -> Result<Option<String>> {
        let again = self.disturb(&vec![0.0; self.wish.values.len()])?;
        let fix = match is_transient {
            true => {
                "the roll-back does not restore all that a step changes; save every array, counter and file of the state"
            }
            false => "it keeps something from one solve to the next, or stops its own iteration too early",
        };
        Ok((self.size(&again) > same).then(|| format!("the same request got another answer the second time: {fix}")))
    }

    pub fn deaf(&self) -> Option<String> {
        let problem = "its answer does not change with the data; apply them at the points of the request";
        let is_still = max_abs(&self.ripple.values) == 0.0 || max_abs(&self.ripple.fluxes) == 0.0;
        (is_still && !self.has_nothing_to_tell()).then(|| problem.into())
    }

    /// Whether the solver has only one value, and leaves that open.
    fn has_nothing_to_tell(&self) -> bool {
        self.link.is_lumped && self.link.leaves_level_open()
    }

    pub fn wrong_sign(&self) -> Option<String> {
        let other = match self.link.field.is_scalar() {
            _ if self.link.kind != Data::Fluxes || self.link.leaves_level_open() => "",
            true => "; or if nothing in the solver fixes its level, state its `supply`",
            false => "; or if the solver has no support of its own, let it take values or Robin data",
        };
        (self.energy <= 0.0 && !self.has_nothing_to_tell()).then(|| {
            format!(
                "where its values rise, its fluxes fall, so the sign of the flux is wrong; a flux counts what enters \
                 the part, as the residual `A u - b` does (in file mode, see `outward`; with preCICE, swap `influx` and `outflux`){other}"
            )
        })
    }

    /// Tests the size of the fluxes. Once the replica is fitted, its factor is the solver's diffusion over the
    /// subdomain's.
    pub fn scale(&self) -> Finding {
        let (law, test) = match self.link.field.is_scalar() {
            true => ("diffusion", "fluxes have the size that `diffusion` gives"),
            false => ("elasticity", "forces have the size that `elasticity` gives"),
        };
        let problem = (!(1.0 / SCALE..SCALE).contains(&self.replica.factor)).then(|| {
            format!(
                "its fluxes are {} times as large as the subdomain's `{law}` would make them; check their units, \
                 and say `per_area` if they are densities",
                significant(self.replica.factor, 2)
            )
        });
        Finding { test, problem }
    }

    /// A few ports that the solver does not constrain, spread over the list but not evenly.
    fn samples(&self) -> Vec<usize> {
        let (values, size) = (&self.ripple.values, max_abs(&self.ripple.values));
        let free = values.iter().positions(|value| value.abs() > 1e-9 * size).collect_vec();
        (0..POKES).map(|poke| free[((0.618 * poke as f64).fract() * free.len() as f64) as usize]).unique().collect()
    }

    fn poke(&mut self, port: usize) -> Result<Pair> {
        self.disturb(&(0..self.wish.values.len()).map(|other| f64::from(other == port)).collect_vec())
    }

    /// Tests the order of the points. Diffusion is local: a disturbed point answers most strongly, then those near it.
    fn disordered(&mut self, part: &Part, faces: &[usize]) -> Result<Option<String>> {
        let fix = "so the lists are not in the order of the points that it stated";
        for port in self.samples() {
            let (change, ports) = (self.poke(port)?, &self.link.ports);
            let loudest = change.values.iter().map(|value| value.abs()).position_max_by(f64::total_cmp);
            if let Some(other) = loudest.filter(|&other| self.link.kind == Data::Values && other != port) {
                return Ok(Some(format!("a value for {} comes back at {}, {fix}", self.at(port), self.at(other))));
            }
            let echo = if self.link.kind == Data::Values { change.fluxes } else { change.values };
            let mut strongest = (0..echo.len()).sorted_by(|&a, &b| echo[b].abs().total_cmp(&echo[a].abs()));
            let own = faces
                .iter()
                .map(|&face| &part.skin.faces[face])
                .filter(|face| face.nodes.contains(&((ports.dofs[port] / self.link.components) as u32)));
            // Bare points may be the nodes of second-order faces, each of which then counts as two.
            let reach = if part.has_fins() { 4.5 } else { 3.0 }
                * own.map(|face| face.map.bounds().diagonal()).fold(0.0, f64::max);
            let distance = |other: usize| point::distance(ports.positions[other], ports.positions[port]);
            let [first, second, third] = [strongest.next(), strongest.next(), strongest.next()];
            let is_loud = |other: &usize| echo[*other].abs() > 1e-3 * echo[port].abs();
            let first = first.filter(|&first| echo[first].abs() > 2.0 * echo[port].abs());
            let far = [second, third].into_iter().flatten().filter(is_loud).find(|&other| distance(other) > reach);
            if let Some(other) = first.or(far) {
                return Ok(Some(format!(
                    "a change at {} alone shows most at {}, {fix}",
                    self.at(port),
                    self.at(other)
                )));
            }
        }
        Ok(None)
    }

    /// Tests conservation: what a disturbance at one port sends into the part must be what leaks out of it, which the
    /// rise of the level tells.
    fn unconserved(&mut self) -> Result<Option<String>> {
        let level = self.raise(0)?;
        for port in self.samples() {
            let poked = self.poke(port)?;
            let defect = dot(&level.values, &poked.fluxes) - dot(&poked.values, &level.fluxes);
            let traffic: f64 = izip!(&level.values, &poked.fluxes).map(|(value, flux)| (value * flux).abs()).sum();
            if defect.abs() > 0.01 * traffic {
                return Ok(Some(format!(
                    "of the flux that a change at {} sets moving, {}% is lost or made, so it does not conserve; return the \
                     residual `A u - b`, not a gradient, and say `per_area` if it is a density (a part with a flow, or a \
                     strongly nonlinear one, fails this test without being wrong)",
                    self.at(port),
                    significant(100.0 * defect.abs() / traffic, 2)
                )));
            }
        }
        Ok(None)
    }

    fn stray_field(&mut self) -> Result<Option<String>> {
        let values = self
            .disturb(&self.ripple.values.iter().map(|value| value.signum()).collect_vec())?
            .plus(1.0, &self.base)
            .values;
        let (field, size) = (self.link.solved_field()?, max_abs(&self.ripple.values));
        let stray =
            izip!(&self.link.ports.dofs, values).position(|(&dof, value)| (field[dof] - value).abs() > 0.01 * size);
        Ok(stray.map(|port| {
            format!(
                "at {}, its field is not the value of its answer, so it is not in the order of the points",
                self.at(port)
            )
        }))
    }

    fn discordant(&mut self) -> Result<Option<String>> {
        let (usual, solution) = (self.link.kind, self.base.plus(1.0, &self.ripple));
        self.link.conductances = self.replica.diagonal();
        for kind in self.link.offer.takes.clone().into_iter().filter(|&kind| kind != usual) {
            self.link.kind = kind;
            let answer = self.link.solve(&solution, self.time_level);
            self.link.kind = usual;
            if max_abs(&answer?.plus(-1.0, &solution).values) > 0.05 * max_abs(&self.ripple.values) {
                let kind = if kind == Data::Robin { "Robin data" } else { "fluxes" };
                return Ok(Some(format!(
                    "given its own solution as {kind}, it finds another; check their sign and their units"
                )));
            }
        }
        Ok(None)
    }

    /// Takes two steps, returns to the state after the first, and takes the second again. Ends where it began.
    fn unresumable(&mut self) -> Result<Option<String>> {
        let (length, wish) = (self.time_level.lengths[0], self.wish.plus(1.0, &self.ripple));
        let second = TimeLevel::step(self.time_level.time + length, length, Some(length));
        self.link.roll_back()?;
        let start = self.link.state()?;
        self.link.solve(&wish, self.time_level).and_then(|_| self.link.accept())?;
        let (saved, straight) = (self.link.state()?, self.link.solve(&self.wish, second)?);
        self.link.accept().and_then(|()| self.link.restore(&saved))?;
        let resumed = self.link.solve(&self.wish, second)?;
        self.link.restore(&start)?;
        let problem =
            "a step from a restored checkpoint differs from the same step without it; hand over all of the state";
        Ok((self.size(&resumed.plus(-1.0, &straight)) > SAME).then(|| problem.into()))
    }
}
