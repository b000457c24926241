//! The network of subdomains and interfaces, as the leads found it, checked against the model.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::agent::messages::Report;
use crate::fault::{Fault, Result};
use crate::mesh::point;
use crate::model::{Boundary, Extent, Field, InterfaceId, Joint, Model, Probe, ProbeKind, Selector};

#[derive(Clone)]
pub struct Interface {
    pub measure: f64,
    pub is_matching: bool,
    /// The pairs of subdomains that touch in the interface, the lower index first.
    pub pairs: Vec<(usize, usize)>,
}

#[derive(Clone)]
pub struct Network {
    pub dim: usize,
    /// The leads' reports, by subdomain.
    pub subdomains: Vec<Report>,
    pub interfaces: BTreeMap<InterfaceId, Interface>,
    /// The measure of each boundary.
    pub boundaries: Vec<f64>,
    pub warnings: Vec<String>,
}

impl Network {
    pub fn new(model: &Model, dim: usize, reports: Vec<Vec<Report>>, mut warnings: Vec<String>) -> Result<Self> {
        let subdomains = reports.into_iter().flatten().sorted_by_key(|report| report.subdomain).collect_vec();
        let (mut interfaces, mut boundaries) = (BTreeMap::new(), vec![0.0; model.boundaries.len()]);
        let mut gaps = BTreeMap::new();
        for report in &subdomains {
            let pair = |other: usize| (other.min(report.subdomain), other.max(report.subdomain));
            for (&(id, other), &(measure, is_matching)) in &report.interfaces {
                let interface =
                    interfaces.entry(id).or_insert(Interface { measure: 0.0, is_matching, pairs: Vec::new() });
                interface.measure += measure;
                interface.is_matching &= is_matching;
                interface.pairs.push(pair(other));
            }
            report.boundaries.iter().for_each(|(&boundary, measure)| boundaries[boundary] += measure);
            report.gaps.iter().for_each(|&(other, width, at)| _ = gaps.entry(pair(other)).or_insert((width, at)));
            warnings.extend(report.warnings.iter().cloned());
        }
        let touching = interfaces.values().flat_map(|interface| &interface.pairs);
        warnings.extend(super::layout_warnings::lonely_parts(model, touching.chain(gaps.keys()).copied()));
        // Curved faces in contact part further than any `gap` reaches.
        let contacts = interfaces.iter().filter(|it| model.joint(*it.0) == Joint::Contact);
        contacts.flat_map(|it| &it.1.pairs).for_each(|pair| _ = gaps.remove(pair));
        warnings.extend(gaps.into_iter().map(|((a, b), (width, at))| {
            let (a, b, at) = (&model.subdomains[a].name, &model.subdomains[b].name, point::describe(at, dim));
            let width = point::significant(width, 3);
            format!("a gap of {width} separates subdomains \"{a}\" and \"{b}\" at {at}, so nothing flows across; if they should touch, close it, or bridge it with the `gap` of an interface")
        }));

        let network = Self { dim, subdomains, interfaces, boundaries, warnings };
        let boundaries = model
            .boundaries
            .iter()
            .enumerate()
            .filter_map(|(index, boundary)| network.boundary_fault(model, index, boundary));
        let interfaces = (0..model.interfaces.len()).filter_map(|index| network.interface_fault(model, index));
        Fault::any(
            boundaries
                .chain(interfaces)
                .chain(model.probes.iter().filter_map(|probe| network.probe_fault(model, probe))),
        )?;
        Ok(network)
    }

    pub fn unknowns(&self) -> usize {
        self.subdomains.iter().map(|report| report.unknowns).sum()
    }

    /// Each interface that a running job's settings have named must be a contact that has no other name.
    pub fn check_tuned(&self, model: &Model) -> Result<()> {
        let stray = model.tuned.iter().filter(|tuned| {
            !self.interfaces.keys().any(|&id| matches!(id, InterfaceId::Found(a, b) if tuned.joins(a, b)))
        });
        let fix = "`control status` lists the interfaces";
        Fault::any(stray.map(|tuned| Fault::run(format!("there is no interface \"{}\"; {fix}", tuned.name))))
    }

    fn boundary_fault(&self, model: &Model, index: usize, boundary: &Boundary) -> Option<Fault> {
        let name = &boundary.name;
        if let Selector::Faces { on: Some(on), .. } = &boundary.selector {
            let known = || boundary.subdomains.iter().flat_map(|&subdomain| &self.subdomains[subdomain].side_names);
            if let Some(unknown) = on.value.iter().find(|&wanted| !known().contains(wanted)) {
                let known = known().unique().map(|name| format!("\"{name}\"")).take(20).join(", ");
                let fix = if known.is_empty() {
                    "no side has a name, so use `where`".to_owned()
                } else {
                    format!("use `where`, or `on` with one of {known}")
                };
                let cause =
                    format!("boundary \"{name}\": no side or physical group of faces is called \"{unknown}\"; {fix}");
                return Some(Fault::input(&on.place, cause));
            }
        }
        let has_faces = |field: &Field| self.subdomains.iter().any(|report| report.claimed.contains(&(index, *field)));
        let lacks = |field: &Field| boundary.subdomains.iter().any(|&it| !model.subdomains[it].ties(*field));
        if boundary.laws.keys().any(|field| field.is_named())
            && !matches!(boundary.selector, Selector::Rest)
            && let Some(&field) = boundary.laws.keys().find(|field| lacks(field) && !has_faces(field))
        {
            let field = model.name_of(field);
            let cause = format!(
                "boundary \"{name}\" has a condition for {field}, but claims no face of a subdomain in which {field} \
                 diffuses; give that subdomain the field, check the selectors, or remove the condition"
            );
            return Some(Fault::input(&boundary.place, cause));
        }
        let cause = match boundary.selector {
            _ if boundary
                .subdomains
                .iter()
                .any(|&subdomain| self.subdomains[subdomain].boundaries.contains_key(&index)) =>
            {
                return None;
            }
            Selector::At(_) => "its point lies outside the elastic parts; give it in model coordinates, after `place`",
            _ if boundary.is_on_edges => {
                "no edge of the mesh lies where its `where` holds; put the support on an edge of the shape"
            }
            Selector::Rest => "other boundaries and interfaces leave none; remove it",
            Selector::Faces { .. } if model.is_axisymmetric => {
                "it applies to outer faces only, not to interfaces or the axis, which needs no condition, and `where` must \
                 hold at all corners of a face; check its selectors, or remove it"
            }
            Selector::Faces { .. } => {
                "it applies to outer faces only, not to interfaces, and `where` must hold at all corners of a face; check its \
                 selectors, or use a finer mesh"
            }
        };
        Some(Fault::input(&boundary.place, format!("boundary \"{name}\" claims no face: {cause}")))
    }

    fn interface_fault(&self, model: &Model, index: usize) -> Option<Fault> {
        let declared = &model.interfaces[index];
        let ([a, b], name) = (&declared.sides, &declared.name);
        let scope = if declared.condition.is_some() { " where its `where` holds" } else { "" };
        let cause = format!(
            "interface \"{name}\": \"{a}\" and \"{b}\" do not touch{scope}; move them together, or bridge the distance with `gap`"
        );
        // A `gap` of zero may be there just to say that the two sides do not touch.
        let is_missing = !self.interfaces.contains_key(&InterfaceId::Declared(index));
        (is_missing && !(declared.gap == Some(0.0) && declared.laws.keys().all(|&field| declared.is_continuous(field))))
            .then(|| Fault::input(&declared.place, cause))
    }

    fn probe_fault(&self, model: &Model, probe: &Probe) -> Option<Fault> {
        let cause = match probe.kind {
            ProbeKind::Reduce { over: Extent::Interface(id), .. } => match self.interfaces.get(&id) {
                None => format!(
                    "there is no interface \"{}\"; `sciagents check` lists the interfaces",
                    model.interface_name(id)
                ),
                Some(found) if found.pairs.iter().any(|&(a, b)| probe.reaches(a) || probe.reaches(b)) => return None,
                Some(_) => "`subdomain` is on neither side of the interface; name one of the two".to_owned(),
            },
            ProbeKind::Reduce { over: Extent::Boundary(boundary), .. } => {
                let mut reached = self.subdomains.iter().filter(|report| probe.reaches(report.subdomain));
                if reached.any(|report| report.boundaries.get(&boundary).is_some_and(|&measure| measure > 0.0)) {
                    return None;
                }
                format!(
                    "boundary \"{}\" has no face in {}; name another",
                    model.boundaries[boundary].name,
                    model.describe_scope(probe)
                )
            }
            _ => return None,
        };
        Some(Fault::input(&probe.place, format!("probe \"{}\": {cause}", probe.name)))
    }
}
