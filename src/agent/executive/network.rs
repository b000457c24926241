//! The network of subdomains and interfaces, as the leads found it, checked against the model.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::agent::solver::Report;
use crate::fault::{Fault, Result};
use crate::mesh::point;
use crate::model::{Boundary, Extent, Geometry, Model, Placed, Probe, ProbeKind, Selector, Subdomain};

pub struct Interface {
    pub measure: f64,
    pub is_matching: bool,
}

pub struct Network {
    pub dim: usize,
    /// By subdomain.
    pub subdomains: Vec<Report>,
    /// By the two subdomains, the lower index first.
    pub interfaces: BTreeMap<(usize, usize), Interface>,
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
            interfaces.extend(
                report
                    .interfaces
                    .iter()
                    .map(|(&other, &(measure, is_matching))| (pair(other), Interface { measure, is_matching })),
            );
            report.boundaries.iter().for_each(|(&boundary, measure)| boundaries[boundary] += measure);
            report.gaps.iter().for_each(|&(other, width, at)| _ = gaps.entry(pair(other)).or_insert((width, at)));
            warnings.extend(report.warnings.iter().cloned());
        }
        warnings.extend(gaps.into_iter().map(|((a, b), (width, at))| {
            let (a, b, at) = (&model.subdomains[a].name, &model.subdomains[b].name, point::describe(at, dim));
            let width = point::significant(width, 3);
            format!("a gap of {width} separates subdomains \"{a}\" and \"{b}\" at {at}, so nothing flows across; close it if they should touch")
        }));

        warnings.extend(interfaces.keys().filter_map(|&(a, b)| circle_misfit(model, a, b)));

        let network = Self { dim, subdomains, interfaces, boundaries, warnings };
        let boundaries =
            model.boundaries.iter().enumerate().filter_map(|(index, boundary)| network.boundary_fault(index, boundary));
        Fault::any(boundaries.chain(model.probes.iter().filter_map(|probe| network.probe_fault(model, probe))))?;
        Ok(network)
    }

    pub fn unknowns(&self) -> usize {
        self.subdomains.iter().map(|report| report.unknowns).sum()
    }

    fn boundary_fault(&self, index: usize, boundary: &Boundary) -> Option<Fault> {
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
                let cause = format!(
                    "boundary \"{name}\": no side or physical group on the outside is called \"{unknown}\"; {fix}"
                );
                return Some(Fault::input(&on.place, cause));
            }
        }
        let cause = match boundary.selector {
            _ if self.boundaries[index] > 0.0 => return None,
            Selector::Rest => "other boundaries and interfaces leave none; remove it",
            Selector::Faces { .. } => {
                "it applies to outer faces only, not to interfaces, and `where` must hold at all corners of a face; check its \
                 selectors, or use a finer mesh"
            }
        };
        Some(Fault::input(&boundary.place, format!("boundary \"{name}\" claims no face: {cause}")))
    }

    fn probe_fault(&self, model: &Model, probe: &Probe) -> Option<Fault> {
        let cause = match probe.kind {
            ProbeKind::Reduce { over: Extent::Interface(a, b), .. } if !self.interfaces.contains_key(&(a, b)) => {
                format!(
                    "there is no interface \"{}\", since the two do not touch; `sciagents check` lists the interfaces",
                    model.interface_name(a, b)
                )
            }
            ProbeKind::Reduce { over: Extent::Interface(a, b), .. } if !probe.reaches(a) && !probe.reaches(b) => {
                "`subdomain` is on neither side of the interface; name one of the two".to_owned()
            }
            ProbeKind::Reduce { over: Extent::Boundary(boundary), .. } if self.boundaries[boundary] > 0.0 => {
                let mut reached = self.subdomains.iter().filter(|report| probe.reaches(report.subdomain));
                if reached.any(|report| report.boundaries.contains_key(&boundary)) {
                    return None;
                }
                format!("boundary \"{}\" has no face on its `subdomain`; name another", model.boundaries[boundary].name)
            }
            _ => return None,
        };
        Some(Fault::input(&probe.place, format!("probe \"{}\": {cause}", probe.name)))
    }
}

/// Two circles touch wherever their facets cross, which hides a misfit that is smaller than the facets' sag.
fn circle_misfit(model: &Model, a: usize, b: usize) -> Option<String> {
    let circles = |index: usize| match &model.subdomains[index] {
        Subdomain { geometry: Placed { value: Geometry::Figure(figure), .. }, transform, .. } => {
            figure.circles(transform)
        }
        _ => Vec::new(),
    };
    let misfit =
        circles(a).into_iter().cartesian_product(circles(b)).find_map(|((centre, radius), (other, its_radius))| {
            let misfit = point::distance(centre, other) + (radius - its_radius).abs();
            (1e-7 * radius < misfit && misfit < 0.05 * radius).then_some(misfit)
        })?;
    Some(format!(
        "the circles of interface \"{}\" differ by a gap or an overlap of {}, which the meshes cannot resolve, so they count \
         as touching; give both one centre and radius, or use finer meshes",
        model.interface_name(a, b),
        point::significant(misfit, 3)
    ))
}
