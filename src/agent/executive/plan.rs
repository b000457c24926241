//! Turns a model into a brief for each subdomain's lead.

use itertools::Itertools;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::groups::check_groups;
use crate::adviser::{Adviser, Outline, Platform, Preview, Timetable};
use crate::agent::messages::{Brief, Neighbour, Survey};
use crate::fault::{Fault, Result};
use crate::model::{Field, Geometry, Model, Subdomain};

/// A gap narrower than this fraction of the smaller body's diagonal looks unintended.
const SUSPICIOUS_GAP: f64 = 5e-3;

pub struct Plan {
    pub dim: usize,
    pub adviser: Adviser,
    pub typical_value: f64,
    /// For each rank, the briefs of the subdomains that it leads.
    pub briefs: Vec<Vec<Brief>>,
    pub warnings: Vec<String>,
}

impl Plan {
    /// `surveys` has, for each rank, the subdomains whose meshes it holds.
    pub fn new(
        model: &Model,
        surveys: &[Vec<Survey>],
        platform: Platform,
        (refinements, will_adapt): (u32, bool),
        timetable: Timetable,
    ) -> Result<Self> {
        let mut read = vec![None; model.subdomains.len()];
        for (rank, surveys) in surveys.iter().enumerate() {
            surveys.iter().for_each(|survey| read[survey.subdomain] = Some((rank, survey)));
        }
        let all_surveys = read.iter().flatten().map(|read| read.1).collect_vec();
        let outlines = Fault::collect(
            model.subdomains.iter().zip(&read).map(|(subdomain, read)| outline(subdomain, read.map(|read| read.1))),
        );
        let (dim, warnings) = (dimension(model, &all_surveys), check_groups(model, &all_surveys));
        Fault::any(
            [outlines.as_ref().err(), dim.as_ref().err(), warnings.as_ref().err()].into_iter().flatten().cloned(),
        )?;
        let (outlines, dim, mut warnings) = (outlines?, dim?, warnings?);

        Fault::any(model.subdomains.iter().filter_map(|subdomain| plane_fault(model, subdomain, dim)))?;
        let neighbours = find_neighbours(model, &outlines);
        warnings.extend(super::layout_warnings::mixed_units(model, &outlines, &neighbours));
        let typical_value = model.typical_value(Field::U, outlines[0].bounds.centre());
        let preview = Preview {
            dim,
            outlines: &outlines,
            neighbours: &neighbours,
            typical_value,
            refinements,
            timetable,
            will_adapt,
        };
        let adviser = Adviser::new(model, &preview, platform)?;

        let shares = adviser.shares(model);
        let lead = |subdomain: usize| read[subdomain].map_or(shares[subdomain].rank_at(0.5), |(reader, _)| reader);
        let mut briefs = vec![Vec::new(); surveys.len()];
        for (subdomain, near) in neighbours.iter().enumerate() {
            let introduce = |&other: &usize| {
                let bounds = outlines[other].bounds;
                Neighbour {
                    subdomain: other,
                    lead: lead(other),
                    bounds,
                    reach: reach(model, &outlines, subdomain, other),
                }
            };
            let thinnest =
                near.iter().map(|&other| outlines[other].thickness).fold(outlines[subdomain].thickness, f64::min);
            let neighbours = near.iter().map(introduce).collect();
            briefs[lead(subdomain)].push(Brief {
                subdomain,
                advice: adviser.advice(subdomain),
                method: adviser.method,
                share: shares[subdomain].clone(),
                neighbours,
                ridges: read[subdomain].map(|read| read.1.ridges.clone()).unwrap_or_default(),
                thinnest,
                typical_value,
            });
        }
        Ok(Self { dim, adviser, briefs, warnings, typical_value })
    }
}

fn outline(subdomain: &Subdomain, survey: Option<&Survey>) -> Result<Outline> {
    let (Geometry::Figure(figure), None) = (&subdomain.geometry.value, survey) else {
        return Ok(survey.expect("every mesh file is read").outline);
    };
    figure.check().map_err(|cause| subdomain.fault(cause))?;
    Ok(Outline::of(figure, &subdomain.transform))
}

fn dimension(model: &Model, surveys: &[&Survey]) -> Result<usize> {
    let first_file = || (surveys[0].dim, &model.subdomains[surveys[0].subdomain].geometry.place);
    let (dim, place) = model.dim.as_ref().map_or_else(first_file, |dim| (dim.value, &dim.place));
    let clash = |survey: &&Survey| {
        let cause = format!(
            "its mesh is {}D, but {place} makes the model {dim}D; give every mesh, point and tensor the same dimension",
            survey.dim
        );
        model.subdomains[survey.subdomain].fault(cause)
    };
    Fault::any(surveys.iter().filter(|survey| survey.dim != dim).map(clash)).map(|()| dim)
}

/// Refuses a 2D solid without a `plane`. Only a mesh file can leave the dimension unknown until now.
fn plane_fault(model: &Model, subdomain: &Subdomain, dim: usize) -> Option<Fault> {
    let elasticity = subdomain.elasticity.as_ref().filter(|_| subdomain.has_law(Field::DISPLACEMENT))?;
    let cause = "its mesh is 2D, so `elasticity` needs a `plane`; give \"strain\", \"stress\" or \"generalised\"";
    (dim == 2 && !model.is_axisymmetric && elasticity.plane.is_none())
        .then(|| subdomain.fault_at(&elasticity.young.place, cause))
}

fn reach(model: &Model, outlines: &[Outline], a: usize, b: usize) -> f64 {
    SUSPICIOUS_GAP * outlines[a].bounds.diagonal().min(outlines[b].bounds.diagonal()) + model.bridged_gap(a, b)
}

/// For each subdomain, in rising order, the others whose bounds are within reach.
fn find_neighbours(model: &Model, outlines: &[Outline]) -> Vec<Vec<usize>> {
    let bounds = |index: usize| outlines[index].bounds;
    let boxes = (0..outlines.len())
        .map(|index| GeomWithData::new(Rectangle::from_corners(bounds(index).low, bounds(index).high), index));
    let tree = RTree::bulk_load(boxes.collect());
    let widest_gap = model.interfaces.iter().filter_map(|interface| interface.gap).fold(0.0, f64::max);
    let mut neighbours = vec![Vec::new(); outlines.len()];
    for own in 0..outlines.len() {
        let around = bounds(own).grown(SUSPICIOUS_GAP * bounds(own).diagonal() + widest_gap);
        for other in
            tree.locate_in_envelope_intersecting(AABB::from_corners(around.low, around.high)).map(|found| found.data)
        {
            if own < other && bounds(own).grown(reach(model, outlines, own, other)).meets(bounds(other)) {
                neighbours[own].push(other);
                neighbours[other].push(own);
            }
        }
    }
    neighbours.iter_mut().for_each(|near| near.sort_unstable());
    neighbours
}
