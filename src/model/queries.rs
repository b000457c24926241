//! Questions that the rest of the program asks of a checked model.

use std::fmt::Display;
use std::iter::once;
use std::path::Path;

use itertools::{Either, Itertools, chain};

use super::types::*;
use crate::expr::{Expr, Field, Values, Variable};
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

    /// The names of the side that an interface's flow leaves, and of the side that it enters.
    pub fn interface_sides(&self, id: InterfaceId) -> [String; 2] {
        match id {
            InterfaceId::Found(a, b) => [a, b].map(|side| self.subdomains[side].name.clone()),
            InterfaceId::Declared(index) => self.interfaces[index].sides.clone(),
        }
    }

    /// The names of these subdomains in quotes, for a message.
    pub fn list_subdomains(&self, subdomains: &[usize]) -> String {
        const SHOWN: usize = 8;
        let names: Vec<_> =
            subdomains.iter().take(SHOWN).map(|&index| format!("\"{}\"", self.subdomains[index].name)).collect();
        let more =
            if subdomains.len() > SHOWN { format!(" and {} more", subdomains.len() - SHOWN) } else { String::new() };
        names.join(", ") + &more
    }

    /// The subdomains that match a name or a pattern.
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

    /// The number of substeps that every subdomain with `substeps` takes: the most that any asks for.
    pub fn substeps(&self) -> usize {
        self.equations(Field::U).map(|heat| heat.substeps).max().unwrap_or(1)
    }

    /// The files that the model reads, besides its `files`: meshes, solids, long tables and earlier results.
    pub fn large_files(&self) -> Vec<&Path> {
        let shapes = self.subdomains.iter().filter_map(|subdomain| subdomain.geometry.value.file());
        let all = chain!(shapes, self.series.iter().map(|it| &*it.path), self.earlier.opened.iter().map(|it| &*it.0));
        all.unique().filter(|path| self.files.iter().all(|file| file.path != *path)).collect()
    }

    pub fn name_of(&self, field: Field) -> &str {
        &self.fields[field.index()].name
    }

    /// The fields that some subdomain has, in rising order.
    pub fn solved_fields(&self) -> Vec<Field> {
        self.subdomains.iter().flat_map(Subdomain::fields).sorted().dedup().collect()
    }

    /// The solved fields other than the displacement, in rising order.
    pub fn scalar_fields(&self) -> Vec<Field> {
        self.solved_fields().into_iter().filter(|field| field.is_scalar()).collect()
    }

    /// The equations of one field, in all subdomains.
    pub fn equations(&self, field: Field) -> impl Iterator<Item = &ScalarEquation> + Clone {
        self.subdomains.iter().filter_map(move |subdomain| subdomain.equations.get(&field))
    }

    pub fn boundary_laws(&self, field: Field) -> impl Iterator<Item = &Law> + Clone {
        self.boundaries.iter().filter_map(move |boundary| boundary.laws.get(&field))
    }

    pub fn transmissions(&self, field: Field) -> impl Iterator<Item = &Transmission> + Clone {
        self.interfaces.iter().filter_map(move |interface| interface.laws.get(&field))
    }

    /// A field's transmission conditions on an interface. None if the model states none, so the field is continuous.
    pub fn transmission(&self, id: InterfaceId, field: Field) -> Option<&Transmission> {
        let InterfaceId::Declared(index) = id else { return None };
        self.interfaces[index].laws.get(&field)
    }

    pub fn joint(&self, id: InterfaceId) -> Joint {
        if let InterfaceId::Declared(index) = id { self.interfaces[index].mechanical } else { Joint::Bonded }
    }

    pub fn has_solids(&self) -> bool {
        self.subdomains.iter().any(|subdomain| subdomain.elasticity.is_some())
    }

    pub fn has_forces(&self) -> bool {
        self.has_solids() || self.flow.is_some()
    }

    pub fn has_contact(&self) -> bool {
        self.interfaces.iter().any(|interface| interface.mechanical == Joint::Contact)
    }

    /// Whether the displacement acts back on other fields, through an interface's law that reads `contact_pressure`.
    pub fn is_tied_by_contact(&self) -> bool {
        self.interfaces.iter().any(Interface::reads_contact_pressure)
    }

    /// The uniform first guess of a field. `of_u` is the typical value of `u` from the executive, which knows where the
    /// mesh files lie.
    pub fn first_guess(&self, field: Field, of_u: f64) -> f64 {
        if field.is_named() { self.fields[field.index()].typical } else { of_u }
    }

    /// A value of the field at which the model's laws are likely to make sense: the mean of those that its boundaries
    /// give, or else of its initial ones. `at` is any point of the model.
    pub fn typical_value(&self, field: Field, at: Point) -> f64 {
        let values = Values::at(at).with(Variable::T, self.time.as_ref().map_or(0.0, |time| time.start));
        let given = self.boundaries.iter().flat_map(|boundary| self.levels_given_by(boundary, field));
        let mean = |exprs: Vec<&Placed<Expr>>| {
            let finite: Vec<f64> =
                exprs.iter().map(|expr| expr.value.eval(&values)).filter(|value| value.is_finite()).collect();
            (!finite.is_empty()).then(|| finite.iter().sum::<f64>() / finite.len() as f64)
        };
        let initial = || mean(self.equations(field).flat_map(|equation| &equation.initial).collect());
        let is_held = self.boundary_laws(field).any(|law| matches!(law, Law::Value(_)));
        match (mean(given.collect()).or_else(initial), self.absolute_zero.filter(|_| field == Field::U)) {
            // Radiation has no slope at absolute zero, so any other start is better.
            (typical, Some(zero)) if typical.is_none_or(|typical| typical <= zero) => zero + 300.0,
            _ if self.is_flow(field) => 0.0,
            (Some(typical), _) if is_held || field.is_named() => typical,
            // Natural convection has no slope at the ambient value, and then nothing would fix the level.
            (Some(typical), _) if typical != 0.0 => typical + 0.1 * typical.abs(),
            // A degree of cure or the like lies between 0 and 1, and its laws may fail at either end.
            _ if field.is_named() => 0.5,
            _ => 1.0,
        }
    }

    /// The values towards which a boundary draws a field: its own `value`, or those of its surroundings.
    pub fn levels_given_by<'m>(&'m self, boundary: &'m Boundary, field: Field) -> Vec<&'m Placed<Expr>> {
        let of_law = match boundary.laws.get(&field) {
            None => Vec::new(),
            Some(Law::Value(value)) => vec![value],
            Some(Law::Flux(law)) => {
                chain!(&law.convection, &law.radiation).map(|[_, ambient]| ambient).chain(&law.inflow).collect()
            }
        };
        let inlets = boundary.wall.iter().flat_map(|wall| self.channels[wall.channel].given_inlet());
        let of_u = inlets.chain(boundary.emission.iter().flat_map(|it| &it.ambient)).filter(|_| field == Field::U);
        of_law.into_iter().chain(of_u).collect()
    }

    /// Whether surfaces exchange heat with each other, through coolants or by radiation.
    pub fn has_surface_exchange(&self) -> bool {
        !self.channels.is_empty() || self.has_view_factors()
    }

    pub fn has_view_factors(&self) -> bool {
        self.boundaries.iter().any(|boundary| boundary.emission.is_some())
    }

    /// The interfaces declared between two subdomains, in either order, with their indices.
    pub fn interfaces_between(&self, own: usize, other: usize) -> impl Iterator<Item = (usize, &Interface)> {
        let fewer = std::cmp::min_by_key(own, other, |&side| self.declared_on[side].interfaces.len());
        self.interfaces_on(fewer).filter(move |(_, interface)| interface.joins(own, other))
    }

    /// The expressions of a subdomain's equations, and of the boundaries and interfaces that may reach it.
    pub fn expressions_on(&self, subdomain: usize) -> impl Iterator<Item = &Expr> {
        let own = &self.subdomains[subdomain];
        let boundaries = || self.boundaries_on(subdomain).map(|(_, boundary)| boundary);
        let all = chain!(
            own.equations.values().flat_map(|equation| equation.expressions().chain(scalars(&equation.initial))),
            own.elasticity.iter().flat_map(Elasticity::expressions),
            boundaries().flat_map(|it| it.laws.values()).flat_map(Law::expressions),
            boundaries().flat_map(|it| &it.support).flat_map(Support::expressions),
            boundaries().flat_map(|it| &it.fluid).flat_map(super::FluidLaw::expressions),
            boundaries().flat_map(Boundary::exchange_expressions),
            scalars(boundaries().flat_map(|it| &it.wall).flat_map(|wall| self.channels[wall.channel].expressions())),
            self.interfaces_on(subdomain).flat_map(|(_, interface)| interface.expressions()),
        );
        all.map(|(expr, _)| expr)
    }

    /// The expressions of one field's equations, boundaries and interfaces.
    pub fn expressions_of(&self, field: Field) -> impl Iterator<Item = (&Expr, &Place)> {
        let (is_elastic, is_heat, is_flow) =
            (field == Field::DISPLACEMENT, field == Field::U, self.is_main_flow(field));
        let solids = self.subdomains.iter().take_while(move |_| is_elastic).flat_map(|it| &it.elasticity);
        let supports = self.boundaries.iter().take_while(move |_| is_elastic).flat_map(|it| &it.support);
        chain!(
            self.equations(field).flat_map(ScalarEquation::expressions),
            solids.flat_map(Elasticity::expressions),
            self.boundary_laws(field).flat_map(Law::expressions),
            supports.flat_map(Support::expressions),
            self.boundaries
                .iter()
                .take_while(move |_| is_flow)
                .flat_map(|it| &it.fluid)
                .flat_map(super::FluidLaw::expressions),
            self.boundaries.iter().take_while(move |_| is_heat).flat_map(Boundary::exchange_expressions),
            scalars(self.channels.iter().take_while(move |_| is_heat).flat_map(super::Channel::expressions)),
            scalars(self.interfaces.iter().take_while(move |_| is_elastic).flat_map(|it| &it.interference)),
            self.transmissions(field).flat_map(Transmission::expressions),
        )
    }

    /// The expressions of all equations, boundaries and interfaces.
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        self.solved_fields().into_iter().flat_map(|field| self.expressions_of(field))
    }
}

impl Declared {
    /// The declarations on each of `count` subdomains.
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

impl Diffusion {
    pub fn entries(&self) -> impl Iterator<Item = &Expr> {
        match self {
            Self::Scalar(scalar) => Either::Left(once(scalar)),
            Self::Tensor(rows) => Either::Right(rows.iter().flatten()),
        }
    }
}

impl Source {
    pub fn expr(&self) -> &Expr {
        let (Self::Density(source) | Self::Total(source)) = self;
        source
    }
}

impl ScalarEquation {
    pub fn diffuses(&self) -> bool {
        !matches!(&self.diffusion.value, Diffusion::Scalar(k) if k.as_constant() == Some(0.0))
    }

    /// The expressions in the equation itself, so neither `initial` nor `exact`.
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        chain!(
            self.diffusion.value.entries().map(|entry| (entry, &self.diffusion.place)),
            [(self.source.value.expr(), &self.source.place)],
            scalars([&self.reaction]),
            components(self.velocity.as_ref()),
            scalars(&self.capacity),
        )
    }
}

impl Elasticity {
    pub fn is_generalised(&self) -> bool {
        self.plane.as_ref().is_some_and(|plane| plane.value == super::Plane::Generalised)
    }

    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        scalars(chain!([&self.young, &self.poisson], self.thermal.iter().flatten()))
            .chain(components(self.body_force.as_ref()))
    }
}

impl Law {
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        scalars(match self {
            Self::Value(value) => Either::Left(once(value)),
            Self::Flux(law) => Either::Right(chain!(
                &law.influx,
                &law.total_influx,
                &law.inflow,
                chain!(&law.convection, &law.radiation).flatten()
            )),
        })
    }
}

impl Support {
    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        let held = scalars(self.displacement.iter().flatten().chain(&self.normal));
        chain!(held, components(self.traction.as_ref()), components(self.force.as_ref()), scalars(&self.pressure))
    }

    pub fn is_loaded(&self) -> bool {
        self.traction.is_some() || self.force.is_some() || self.pressure.is_some()
    }
}

impl Interface {
    /// Whether two subdomains are on opposite sides of this interface, in either order.
    pub fn joins(&self, own: usize, other: usize) -> bool {
        let is_on = |side: usize, subdomain: usize| self.between[side].binary_search(&subdomain).is_ok();
        (is_on(0, own) && is_on(1, other)) || (is_on(0, other) && is_on(1, own))
    }

    pub fn expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        self.laws.values().flat_map(Transmission::expressions)
    }

    pub fn reads_contact_pressure(&self) -> bool {
        self.expressions().any(|(expr, _)| expr.reads_contact_pressure())
    }

    /// Whether the field and its flux are the same on both sides.
    pub fn is_continuous(&self, field: Field) -> bool {
        if field == Field::DISPLACEMENT {
            return self.mechanical == Joint::Bonded;
        }
        self.laws.get(&field).is_none_or(|Transmission { law, source }| {
            let InterfaceLaw::Jump(law) = law else { return false };
            let constants = [&law.resistance, &law.ratio, &law.jump].map(|term| term.value.as_constant());
            source.is_none() && constants == [Some(0.0), Some(1.0), Some(0.0)]
        })
    }

    /// Whether the interface passes no flux of the field.
    pub fn insulates(&self, field: Field) -> bool {
        match self.laws.get(&field) {
            Some(Transmission { law: InterfaceLaw::Transfer(q), source: None }) => q.value.as_constant() == Some(0.0),
            _ => field == Field::DISPLACEMENT && self.mechanical == Joint::Free,
        }
    }
}

impl Transmission {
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

    /// The element's name in a model file.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lagrange(Order::First) => "p1",
            Self::Lagrange(Order::Second) => "p2",
            Self::Lagrange(Order::Third) => "p3",
            Self::Lagrange(Order::Fourth) => "p4",
            Self::Differences => "fd",
        }
    }
}

impl Subdomain {
    /// The equation of `u`.
    pub fn heat(&self) -> Option<&ScalarEquation> {
        self.equations.get(&Field::U)
    }

    pub fn has(&self, field: Field) -> bool {
        if field == Field::DISPLACEMENT { self.elasticity.is_some() } else { self.equations.contains_key(&field) }
    }

    /// Whether the part is a fluid that carries the field.
    pub fn carries(&self, field: Field) -> bool {
        self.fluid.is_some() && self.equations.get(&field).is_some_and(|equation| equation.velocity.is_some())
    }

    /// Whether the subdomain has the field, and that field takes conditions on boundaries and interfaces.
    pub fn ties(&self, field: Field) -> bool {
        self.equations.get(&field).map_or_else(|| self.has(field), ScalarEquation::diffuses)
    }

    /// The subdomain's fields, in rising order.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        self.equations.keys().copied().chain(self.elasticity.as_ref().map(|_| Field::DISPLACEMENT)).sorted()
    }

    fn stated_element(&self, field: Field, advised: Element) -> Element {
        self.equations.get(&field).and_then(|equation| equation.element).unwrap_or(advised)
    }

    /// A field's element: its own if it has one, or else the one `advised` for the subdomain. A subdomain has only one
    /// order beside the first.
    pub fn element_of(&self, field: Field, advised: Element) -> Element {
        let stated = self.stated_element(field, advised);
        if stated.order() == Order::First { stated } else { Element::Lagrange(self.order(advised)) }
    }

    /// The highest order among the elements of the subdomain's fields.
    pub fn order(&self, advised: Element) -> Order {
        self.fields().map(|field| self.stated_element(field, advised).order()).max().expect("a subdomain has a field")
    }

    /// Whether some field uses finite differences, and so needs the cells of a grid whole.
    pub fn has_differences(&self, advised: Element) -> bool {
        self.fields().any(|field| self.stated_element(field, advised) == Element::Differences)
    }

    pub fn has_substeps(&self) -> bool {
        self.heat().is_some_and(|heat| heat.substeps > 1)
    }

    pub fn mesh_file(&self) -> Option<&Path> {
        self.geometry.value.mesh_file()
    }

    /// Whether `u` is `given`, and so not solved for.
    pub fn has_given(&self) -> bool {
        self.has(Field::U) && !self.ties(Field::U)
    }

    /// Bad input, placed at the subdomain's shape.
    pub fn fault(&self, cause: impl Display) -> Fault {
        self.fault_at(&self.geometry.place, cause)
    }

    pub fn fault_at(&self, place: &Place, cause: impl Display) -> Fault {
        Fault::input(place, format!("subdomain \"{}\": {cause}", self.name))
    }
}

impl Boundary {
    /// The field whose faces give the boundary's extent on a subdomain: `preferred`, if the boundary has a law for it.
    pub fn measuring(&self, subdomain: &Subdomain, preferred: Field) -> Field {
        let mut fields = once(preferred).filter(|field| self.laws.contains_key(field)).chain(self.laws.keys().copied());
        let flow = subdomain.fluid.as_ref().map(|fluid| fluid.fields.main());
        fields.find(|&field| subdomain.ties(field)).or(flow).unwrap_or(Field::DISPLACEMENT)
    }

    /// Whether the boundary's faces radiate to others, reflect their rays, or are wetted by a coolant.
    pub fn exchanges(&self) -> bool {
        self.wall.is_some() || self.emission.is_some() || self.is_mirror
    }

    /// The expressions of the boundary's exchange with a coolant and with the faces that it sees.
    pub fn exchange_expressions(&self) -> impl Iterator<Item = (&Expr, &Place)> {
        let of_emission = self.emission.iter().flat_map(|it| once(&it.emissivity).chain(&it.ambient));
        scalars(self.wall.iter().flat_map(|wall| &wall.convection).chain(of_emission))
    }
}

impl Probe {
    pub fn reaches(&self, subdomain: usize) -> bool {
        self.subdomains.as_ref().is_none_or(|narrowed| narrowed.binary_search(&subdomain).is_ok())
    }

    /// The points at which the probe samples; none if it reduces.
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
