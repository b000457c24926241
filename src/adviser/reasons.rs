//! Each choice that was made for the user, with its reason.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::Adviser;
use crate::mesh::figure::Resolution;
use crate::mesh::point::significant;
use crate::model::{Acceleration, InterfaceId, Model, Policy, Recipe, Relaxation};

/// An entry of `advice` in `check --json`.
#[derive(Debug, Serialize)]
pub struct Recommendation {
    pub key: &'static str,
    pub value: String,
    /// The subdomains or interfaces that the choice is for. Empty if it concerns the whole model.
    #[serde(rename = "for")]
    pub names: Vec<String>,
    pub reason: String,
}

/// A key, its value and the reason.
type Reasoned = (&'static str, String, String);

impl Adviser {
    /// All choices made for the user. `pieces` counts each subdomain's pieces. Parts that got the same value for the
    /// same reason share an entry.
    pub fn recommendations(&self, model: &Model, pieces: &[usize], interfaces: &[InterfaceId]) -> Vec<Recommendation> {
        let mut all = IndexMap::<Reasoned, Vec<String>>::new();
        for (index, subdomain) in model.subdomains.iter().enumerate() {
            let choices = self.for_subdomain(model, index, pieces[index]);
            choices.for_each(|choice| all.entry(choice).or_default().push(subdomain.name.clone()));
        }
        all.sort_by_key(|choice, _| ["element", "size", "cells", "split"].iter().position(|&key| key == choice.0));
        if model.has_formulas() {
            for &id in interfaces {
                for_interface(model, id)
                    .for_each(|choice| all.entry(choice).or_default().push(model.interface_name(id)));
            }
        } else {
            all.extend(self.for_iteration(model).map(|choice| (choice, Vec::new())));
        }
        all.into_iter().map(|((key, value, reason), names)| Recommendation { key, value, names, reason }).collect()
    }

    fn for_subdomain(&self, model: &Model, index: usize, pieces: usize) -> impl Iterator<Item = Reasoned> {
        let (subdomain, choice) = (&model.subdomains[index], &self.choices[index]);
        let element =
            choice.element_reason.clone().map(|reason| ("element", choice.advice.element.name().into(), reason));
        let start = if self.will_adapt && subdomain.adapts { "; a start, which `accuracy` refines" } else { "" };
        let mesh =
            choice.advice.resolution.zip(choice.mesh_reason.clone()).map(|(resolution, reason)| match resolution {
                Resolution::Size(size) => ("size", significant(size, 3), reason + start),
                Resolution::Cells(counts) | Resolution::AboutCells(counts) => {
                    ("cells", counts[..self.dim].iter().join(" x "), reason + start)
                }
            });
        let each = significant(self.method.piece_unknowns, 2);
        let reason = match self.method.relaxation {
            _ if pieces > super::piece_count(subdomain, self.dim, choice.nodes, self.method) && choice.ghosts > 0.0 => {
                "pieces are kept small beside a much finer neighbour".to_owned()
            }
            _ if pieces == 1 => "the part is too small to gain from a cut".to_owned(),
            Relaxation::Multilevel => format!("pieces of about {each} unknowns let the ranks share the work evenly"),
            _ => format!("pieces of about {each} unknowns cost the least to factor and to iterate on"),
        };
        [element, mesh, subdomain.split.is_none().then(|| ("split", pieces.to_string(), reason))].into_iter().flatten()
    }

    fn for_iteration(&self, model: &Model) -> impl Iterator<Item = Reasoned> {
        let contrast = match self.contrast {
            ..10.0 => String::new(),
            contrast => format!("; its weights follow the contrast of {} between neighbours", significant(contrast, 2)),
        };
        let relaxation = ("relaxation", self.method.relaxation.name().into(), self.method_reason.clone() + &contrast);
        let acceleration = ("acceleration", "krylov".into(), why_accelerate(Acceleration::Krylov).into());
        let open = [model.solve.relaxation == Relaxation::Auto, model.solve.acceleration == Acceleration::Auto];
        [relaxation, acceleration].into_iter().zip(open).filter(|choice| choice.1).map(|choice| choice.0)
    }
}

fn for_interface(model: &Model, id: InterfaceId) -> impl Iterator<Item = Reasoned> {
    let Recipe { relaxation, acceleration, omega, .. } = model.recipe(Some(id));
    let own = if let InterfaceId::Declared(index) = id { model.interfaces[index].wishes } else { Default::default() };
    let why_relax = match model.solve.policy {
        Policy::Global => "its coarse problem keeps the iterations few",
        _ => "each side can solve on its own with old data, as the policy needs",
    };
    let choices = [
        (
            [own.relaxation, model.solve.relaxation] == [Relaxation::Auto; 2],
            "relaxation",
            relaxation.name().to_owned(),
            why_relax,
        ),
        (
            [own.acceleration, model.solve.acceleration] == [Acceleration::Auto; 2],
            "acceleration",
            format!("{acceleration:?}").to_lowercase(),
            why_accelerate(acceleration),
        ),
        (
            omega.is_none(),
            "omega",
            "auto".to_owned(),
            "the formula takes it from the two sides' stiffness, once they are factored",
        ),
    ];
    choices.into_iter().filter(|choice| choice.0).map(|(_, key, value, reason)| (key, value, reason.to_owned()))
}

fn why_accelerate(acceleration: Acceleration) -> &'static str {
    match acceleration {
        Acceleration::Krylov => "all interfaces move in step, so it can make the best of all earlier iterates",
        Acceleration::None | Acceleration::Auto => "stale data, or the formula's own secant, would mislead any",
        Acceleration::Aitken | Acceleration::Anderson => "each interface can apply it on its own",
    }
}
