//! Questions that the rest of the program asks of a checked model.

use std::fmt::Display;
use std::iter::once;
use std::path::Path;

use itertools::{Either, Itertools, chain};

use super::types::*;
use crate::expr::{Expr, Values, Variable};
use crate::fault::{Fault, Place};
use crate::mesh::{Order, Point, point};

impl Model {
    /// The boundaries that may reach a subdomain, with their indices.
    pub fn boundaries_on(&self, subdomain: usize) -> impl Iterator<Item = (usize, &Boundary)> {
        self.declared_on[subdomain].boundaries.iter().map(|&index| (index, &self.boundaries[index]))
    }

    /// The declared interfaces that have a subdomain on one side, with their indices.
    pub fn interfaces_on(&self, subdomain: usize) -> impl Iterator<Item = (usize, &Interface)> {
        self.declared_on[subdomain].interfaces.iter().map(|&index| (index, &self.interfaces[index]))
    }

    pub fn interface_name(&self, id: InterfaceId) -> String {
        match id {
            InterfaceId::Found(a, b) => format!("{}|{}", self.subdomains[a].name, self.subdomains[b].name),
            InterfaceId::Declared(index) => self.interfaces[index].name.clone(),
        }
    }

    /// What its flow leaves and what it enters.
    pub fn interface_sides(&self, id: InterfaceId) -> [String; 2] {
        match id {
            InterfaceId::Found(a, b) => [a, b].map(|side| self.subdomains[side].name.clone()),
            InterfaceId::Declared(index) => self.interfaces[index].sides.clone(),
        }
    }

    /// Their names in quotes, for a message.
    pub fn list_subdomains(&self, subdomains: &[usize]) -> String {
        const SHOWN: usize = 8;
        let names: Vec<_> =
            subdomains.iter().take(SHOWN).map(|&index| format!("\"{}\"", self.subdomains[index].name)).collect();
        let more =
            if subdomains.len() > SHOWN { format!(" and {} more", subdomains.len() - SHOWN) } else { String::new() };
        names.join(", ") + &more
    }

    /// Those that match a name or a pattern.
    pub fn subdomains_named(&self, pattern: &str) -> Vec<usize> {
        let pattern = super::roster::Pattern::new(pattern);
        (0..self.subdomains.len()).filter(|&index| pattern.matches(&self.subdomains[index].name)).collect()
    }

    /// The widest `gap` that is declared between two subdomains.
    pub fn bridged_gap(&self, a: usize, b: usize) -> f64 {
        self.interfaces_between(a, b).filter_map(|(_, interface)| interface.gap).fold(0.0, f64::max)
    }

    /// Whether the flow of this interface leaves a subdomain for its neighbour, rather than the reverse.
    pub fn is_first_side(&self, id: InterfaceId, subdomain: usize, neighbour: usize) -> bool {
        let InterfaceId::Declared(index) = id else { return subdomain < neighbour };
        let is_first = |side: usize| self.interfaces[index].between[0].binary_search(&side).is_ok();
        is_first(subdomain) && (subdomain < neighbour || !is_first(neighbour))
    }

    /// All subdomains that ask for steps of their own take this many.
    pub fn substeps(&self) -> usize {
        self.subdomains.iter().flat_map(|it| &it.heat).map(|heat| heat.substeps).max().unwrap_or(1)
    }

    /// A value of `u` at which the model's laws are likely to make sense: the mean of those that its boundaries give,
    /// or else of its initial ones. `at` is any point of the model.
    pub fn typical_value(&self, at: Point) -> f64 {
        let values = Values::at(at).with(Variable::T, self.time.as_ref().map_or(0.0, |time| time.start));
        let given = self.boundaries.iter().flat_map(|it| &it.law).flat_map(|law| match law {
            Law::Value(value) => vec![value],
            Law::Flux(law) => chain!(&law.convection, &law.radiation).map(|[_, ambient]| ambient).collect(),
        });
        let mean = |exprs: Vec<&Placed<Expr>>| {
            let finite: Vec<f64> =
                exprs.iter().map(|expr| expr.value.eval(&values)).filter(|value| value.is_finite()).collect();
            (!finite.is_empty()).then(|| finite.iter().sum::<f64>() / finite.len() as f64)
        };
        let initial = || mean(self.subdomains.iter().flat_map(|it| &it.heat).flat_map(|heat| &heat.initial).collect());
        let is_held = self.boundaries.iter().any(|it| matches!(it.law, Some(Law::Value(_))));
        match (mean(given.collect()).or_else(initial), self.absolute_zero) {
            // Radiation has no slope at absolute zero, so any other start is better.
            (typical, Some(zero)) if typical.is_none_or(|typical| typical <= zero) => zero + 300.0,
            (Some(typical), _) if is_held => typical,
            // Nor has natural convection at the ambient, and then nothing would fix the level.
            (Some(typical), _) if typical != 0.0 => typical + 0.1 * typical.abs(),
            _ => 1.0,
        }
    }

    /// The declarations for two subdomains, in either order, with their indices.
    pub fn interfaces_between(&self, own: usize, other: usize) -> impl Iterator<Item = (usize, &Interface)> {
        let fewer = std::cmp::min_by_key(own, other, |&side| self.declared_on[side].interfaces.len());
        self.interfaces_on(fewer).filter(move |(_, interface)| interface.joins(own, other))
    }

    /// Those of a subdomain's equations, and of the boundaries and interfaces that may reach it.
    pub fn expressions_on(&self, subdomain: usize) -> impl Iterator<Item = &Expr> {
        let Subdomain { heat, elasticity, .. } = &self.subdomains[subdomain];
        let boundaries = || self.boundaries_on(subdomain).map(|(_, boundary)| boundary);
        let all = chain!(
            heat.iter().flat_map(|heat| heat.expressions().chain(scalars(&heat.initial))),
            elasticity.iter().flat_map(Elasticity::expressions),
            boundaries().flat_map(|it| &it.law).flat_map(Law::expressions),
            boundaries().flat_map(|it| &it.support).flat_map(Support::expressions),
            self.interfaces_on(subdomain).flat_map(|(_, interface)| interface.expressions()),
        );
        all.map(|(expr, _)| expr)
    }

    /// Those of all equations, boundaries and interfaces.
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        let heat = self.subdomains.iter().flat_map(|it| &it.heat).flat_map(Heat::expressions);
        let elasticity = self.subdomains.iter().flat_map(|it| &it.elasticity).flat_map(Elasticity::expressions);
        let laws = self.boundaries.iter().flat_map(|it| &it.law).flat_map(Law::expressions);
        let supports = self.boundaries.iter().flat_map(|it| &it.support).flat_map(Support::expressions);
        chain!(heat, elasticity, laws, supports, self.interfaces.iter().flat_map(Interface::expressions))
    }
}

impl Declared {
    /// For each of `count` subdomains.
    pub(super) fn on_each(count: usize, boundaries: &[Boundary], interfaces: &[Interface]) -> Vec<Self> {
        let mut each = vec![Self::default(); count];
        for (index, boundary) in boundaries.iter().enumerate() {
            boundary.subdomains.iter().for_each(|&subdomain| each[subdomain].boundaries.push(index));
        }
        for (index, interface) in interfaces.iter().enumerate() {
            interface.between.iter().dedup().flatten().for_each(|&subdomain| each[subdomain].interfaces.push(index));
        }
        each
    }
}

fn scalars<'a>(terms: impl IntoIterator<Item = &'a Placed<Expr>>) -> impl Iterator<Item = (&'a Expr, &'a Place)> {
    terms.into_iter().map(|term| (&term.value, &term.place))
}

fn components(vector: Option<&Placed<Vec<Expr>>>) -> impl Iterator<Item = (&Expr, &Place)> {
    vector.into_iter().flat_map(|vector| vector.value.iter().map(|component| (component, &vector.place)))
}

impl Heat {
    /// Those of the equation, so neither `initial` nor `exact`.
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        let diffusion = match &self.diffusion.value {
            Diffusion::Scalar(scalar) => Either::Left(once(scalar)),
            Diffusion::Tensor(rows) => Either::Right(rows.iter().flatten()),
        };
        let (Source::Density(source) | Source::Total(source)) = &self.source.value;
        chain!(
            diffusion.map(|entry| (entry, &self.diffusion.place)),
            [(source, &self.source.place)],
            scalars([&self.reaction]),
            components(self.velocity.as_ref()),
            scalars(&self.capacity),
        )
    }
}

impl Elasticity {
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        scalars(chain!([&self.young, &self.poisson], self.thermal.iter().flatten()))
            .chain(components(self.body_force.as_ref()))
    }
}

impl Law {
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        scalars(match self {
            Self::Value(value) => Either::Left(once(value)),
            Self::Flux(law) => Either::Right(chain!(&law.influx, chain!(&law.convection, &law.radiation).flatten())),
        })
    }
}

impl Support {
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        chain!(scalars(self.displacement.iter().flatten()), components(self.traction.as_ref()), scalars(&self.pressure))
    }
}

impl Interface {
    /// Whether the two are on its opposite sides, in either order.
    pub fn joins(&self, own: usize, other: usize) -> bool {
        let is_on = |side: usize, subdomain: usize| self.between[side].binary_search(&subdomain).is_ok();
        (is_on(0, own) && is_on(1, other)) || (is_on(0, other) && is_on(1, own))
    }

    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        let law = match &self.law {
            InterfaceLaw::Jump(law) => Either::Left([&law.resistance, &law.ratio, &law.jump].into_iter()),
            InterfaceLaw::Transfer(transfer) => Either::Right(once(transfer)),
        };
        scalars(law.chain(&self.source))
    }
}

impl Element {
    pub fn order(self) -> Order {
        match self {
            Self::Lagrange(order) => order,
            Self::Differences => Order::First,
        }
    }

    /// As a model file spells it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lagrange(Order::First) => "p1",
            Self::Lagrange(Order::Second) => "p2",
            Self::Differences => "fd",
        }
    }
}

impl Subdomain {
    pub fn has_substeps(&self) -> bool {
        self.heat.as_ref().is_some_and(|heat| heat.substeps > 1)
    }

    pub fn mesh_file(&self) -> Option<&Path> {
        match &self.geometry.value {
            Geometry::File { path, .. } => Some(path),
            Geometry::Figure(_) => None,
        }
    }

    /// Bad input, placed at the subdomain's shape.
    pub fn fault(&self, cause: impl Display) -> Fault {
        self.fault_at(&self.geometry.place, cause)
    }

    pub fn fault_at(&self, place: &Place, cause: impl Display) -> Fault {
        Fault::input(place, format!("subdomain \"{}\": {cause}", self.name))
    }
}

impl Probe {
    pub fn reaches(&self, subdomain: usize) -> bool {
        self.subdomains.as_ref().is_none_or(|narrowed| narrowed.binary_search(&subdomain).is_ok())
    }

    /// Where it samples the field; nowhere if it reduces.
    pub fn points(&self) -> Vec<Point> {
        match self.kind {
            ProbeKind::At(at) => vec![at],
            ProbeKind::Line { from, to, points } => {
                (0..points).map(|i| point::between(from, to, i as f64 / (points - 1).max(1) as f64)).collect()
            }
            ProbeKind::Reduce { .. } => Vec::new(),
        }
    }
}
