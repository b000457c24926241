//! The fields that an outside solver exchanges, and what the model says of their laws.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};

use super::layers::Layers;
use super::reader::Reader;
use super::start::{self, Start};
use super::values::{Context, optional};
use super::vocabulary::{HEAT, SOURCES};
use super::{
    Block, Diffusion, Elasticity, Interface, Joint, Model, ScalarEquation, Source, Subdomain, diffusion, elasticity,
    equation, fields,
};
use crate::expr::{Expr, Field};

/// Poisson's ratio of a solid whose `elasticity` is not stated.
const USUAL_POISSON: f64 = 0.3;
const OWNED_BY_SOLVER: &str = "has no effect on a part that an outside `solver` solves; remove it, or hand the solver a number with `solver.parameters`";

/// The laws of an outside part, as far as the model describes them.
#[derive(Default)]
pub struct Laws {
    pub equations: BTreeMap<Field, ScalarEquation>,
    pub elasticity: Option<Elasticity>,
    /// As in `OutsideSolver`.
    pub stated: Vec<Field>,
    pub substeps: usize,
    /// The constant coefficients, of which the solver hears.
    pub constants: BTreeMap<String, f64>,
}

/// Reads `fields` from the `keys` under `solver`.
pub fn fields(reader: &mut Reader, keys: &Layers) -> Option<Vec<Field>> {
    let Some(item) = keys.get(reader, "fields") else { return Some(vec![Field::U]) };
    let named = reader.scope.fields.clone().into_iter().filter(|it| !fields::is_of_flow(reader, it.1));
    let built_in = [("u".into(), Field::U), ("displacement".into(), Field::DISPLACEMENT)];
    let (known, names) = (named.chain(built_in).collect::<BTreeMap<String, Field>>(), reader.names(&item)?.value);
    let find = |name: &String| {
        known.get(name).copied().or_else(|| reader.no_such(&item, "field", name, known.keys().map(String::as_str)))
    };
    names.iter().map(find).collect()
}

/// Reads the laws of the exchanged `fields` from the subdomain's `layers`, and refuses those of other scalar fields.
pub fn laws(reader: &mut Reader, layers: &Layers, fields: &[Field]) -> Option<Laws> {
    let names = fields.iter().map(|&field| reader.scope.field_name(field).to_owned()).collect_vec();
    let reason = format!(
        "the outside `solver` exchanges only {}; remove this, or name its field in `solver.fields`",
        names.join(" and ")
    );
    let named = layers.nested(reader, "field");
    for (all, other) in named.iter().flat_map(|all| all.keys().into_iter().map(move |other| (all, other))) {
        if !names.contains(&other) && all.nested(reader, &other).is_some() {
            all.forbid(reader, &other, &reason);
        }
    }
    if !fields.contains(&Field::U) {
        let of_u = chain!(HEAT, SOURCES, &["diffusion"]);
        of_u.for_each(|key| layers.forbid(reader, key, &format!("belongs to u, but {reason}")));
    }
    let mut laws = Laws { substeps: 1, ..Laws::default() };
    let mut outcomes = vec![laws.read_elasticity(reader, layers, fields)];
    for (&field, name) in fields.iter().zip(&names).filter(|it| it.0.is_scalar()) {
        let (own, none) = (named.as_ref().and_then(|all| all.nested(reader, name)), layers.emptied());
        let own = if field == Field::U { layers } else { own.as_ref().unwrap_or(&none) };
        if fields.len() > 1 {
            own.forbid(reader, "substeps", "cannot serve a solver that exchanges several fields; remove it");
        }
        let key = if field == Field::U || fields.len() == 1 { "diffusion".into() } else { format!("diffusion_{name}") };
        outcomes.push(fields::within(reader, field, |reader| laws.read_equation(reader, own, field, key)));
    }
    outcomes.iter().all(Option::is_some).then_some(laws)
}

impl Laws {
    /// `layers` hold the keys of the `field`. The solver hears of a constant diffusion under the name `key`.
    fn read_equation(&mut self, reader: &mut Reader, layers: &Layers, field: Field, key: String) -> Option<()> {
        chain!(&["reaction", "velocity", "capacity"], SOURCES)
            .for_each(|key| layers.forbid(reader, key, OWNED_BY_SOLVER));
        let constant = |value: f64| layers.owner.placed(Expr::constant(value));
        // A default `diffusion` may be meant for other parts. The solver hears of it, but no flux is computed from it.
        let is_stated = layers.stated(reader, "diffusion").is_some();
        let given = layers.get(reader, "diffusion").map(|item| Some(item.placed(diffusion::read(reader, &item)?)));
        let initial = layers.get(reader, "initial").and_then(|item| start::read(reader, &item));
        let (starts_steady, initial) =
            (reader.setting.is_transient && matches!(initial, Some(Start::Steady)), initial.and_then(Start::given));
        let exact = layers.get(reader, "exact").and_then(|item| reader.placed_expr(&item, Context::GIVEN));
        if layers.has_own("substeps") {
            self.substeps = equation::substeps(reader, layers).unwrap_or(1);
        }
        let given = optional(given)?;
        if let Some(Diffusion::Scalar(k)) = given.as_ref().map(|given| &given.value) {
            self.constants.extend(k.as_constant().map(|k| (key, k)));
        }
        let stated = given.filter(|_| is_stated);
        if let Some(stated) = stated.as_ref().filter(|it| it.value.entries().any(Expr::has_inputs)) {
            reader.report_at(stated.place.clone(), cannot_read_inputs("diffusion"));
        }
        self.stated.extend(is_stated.then_some(field));
        let equation = ScalarEquation {
            latent: None,
            diffusion: stated.unwrap_or_else(|| layers.owner.placed(Diffusion::Scalar(Expr::constant(1.0)))),
            element: None,
            source: layers.owner.placed(Source::Density(Expr::constant(0.0))),
            reaction: constant(0.0),
            velocity: None,
            capacity: None,
            initial,
            starts_steady,
            exact,
            substeps: 1,
        };
        self.equations.insert(field, equation);
        Some(())
    }

    /// The law of the solver's displacement if it exchanges that, and else of one that is solved on its mesh.
    fn read_elasticity(&mut self, reader: &mut Reader, layers: &Layers, fields: &[Field]) -> Option<()> {
        let [has_heat, is_exchanged] = [Field::U, Field::DISPLACEMENT].map(|field| fields.contains(&field));
        if !has_heat && !is_exchanged {
            layers.forbid(reader, "elasticity", "needs u or the displacement in `solver.fields`; remove it");
            return Some(());
        }
        // An inherited `elasticity` may be meant for other parts, or for those whose temperature is known.
        let is_stated =
            if is_exchanged { layers.stated(reader, "elasticity").is_some() } else { layers.has_own("elasticity") };
        let keys = is_stated.then(|| layers.nested(reader, "elasticity")).flatten();
        self.elasticity = optional(keys.as_ref().map(|keys| elasticity::read(reader, keys, has_heat)))?;
        match self.elasticity.as_mut().zip(keys) {
            _ if !is_exchanged => {}
            Some((stated, keys)) => {
                keys.forbid(reader, "body_force", OWNED_BY_SOLVER);
                stated.body_force = None;
                if let Some((_, place)) = stated.expressions().find(|it| it.0.has_inputs()) {
                    reader.report_at(place.clone(), cannot_read_inputs("elasticity"));
                }
                let moduli = [("young", &stated.young), ("poisson", &stated.poisson)].into_iter();
                self.constants.extend(moduli.filter_map(|(key, it)| Some((key.into(), it.value.as_constant()?))));
                self.stated.push(Field::DISPLACEMENT);
            }
            None => {
                let [young, poisson] = [1.0, USUAL_POISSON].map(|value| layers.owner.placed(Expr::constant(value)));
                self.elasticity = Some(Elasticity { young, poisson, thermal: None, body_force: None, plane: None });
            }
        }
        Some(())
    }
}

fn cannot_read_inputs(key: &str) -> String {
    format!("the `{key}` of a part with an outside `solver` cannot use other fields or probes; remove them")
}

/// Refuses what cannot work beside an outside solver.
pub fn check(reader: &mut Reader, model: &Model) {
    let mut refuse = |part: &Subdomain, cause: String| {
        reader.report_at(part.place.clone(), format!("subdomain.{}: {cause}", part.name));
    };
    let exchanging = |field: Field| model.subdomains.iter().positions(move |part| part.exchanges(field));
    let is_of_flow = |block: &Block| block.fields.iter().any(|&it| model.is_flow(it));
    let blocks = if model.has_outside_parts() { model.blocks() } else { Vec::new() };
    for field in blocks.into_iter().filter(is_of_flow).flat_map(|block| block.fields) {
        let name = model.name_of(field);
        if let Some(part) = exchanging(field).next() {
            let cause = format!(
                "an outside `solver` cannot serve in a model whose `fluid` depends on {name}; make the fluid's data independent of {name}"
            );
            refuse(&model.subdomains[part], cause);
        }
    }
    if model.has_outside_parts()
        && !model.has_subcycling()
        && let Some(part) = model.subdomains.iter().find(|part| part.has_substeps())
    {
        let cause = "`substeps` cannot serve beside an outside `solver` in a model with named fields, `uniform`, probe(), a fluid, a channel or `emissivity`";
        refuse(part, format!("{cause}; shorten `time.step` instead"));
    }
    let solids = exchanging(Field::DISPLACEMENT).collect_vec();
    let is_generalised = |part: &&Subdomain| part.elasticity.as_ref().is_some_and(Elasticity::is_generalised);
    if let Some(part) = model.subdomains.iter().find(is_generalised).filter(|_| !solids.is_empty()) {
        let cause = "an outside solver exchanges no force along z, which `plane = \"generalised\"` needs; use \"strain\" or \"stress\"";
        refuse(part, cause.into());
    }
    for [&one, &other] in solids.iter().array_combinations() {
        if let Some((_, interface)) = model.interfaces_between(one, other).find(|it| it.1.needs_built_in_solid()) {
            let (name, other) = (&interface.name, &model.subdomains[other].name);
            let cause = format!(
                "interface \"{name}\" has a contact or a `gap` towards \"{other}\", but outside solvers solve both solids; \
                 bond them without a gap, or let one be built in"
            );
            refuse(&model.subdomains[one], cause);
        }
    }
}

impl Interface {
    /// Whether the joint's terms need the true stresses or rotations on one side, which no stand-in has.
    pub fn needs_built_in_solid(&self) -> bool {
        self.mechanical == Joint::Contact || self.mechanical != Joint::Free && self.gap.is_some_and(|gap| gap > 0.0)
    }
}

impl Subdomain {
    /// Whether an outside solver solves this field of the subdomain.
    pub fn exchanges(&self, field: Field) -> bool {
        self.solver.as_ref().is_some_and(|solver| solver.fields.contains(&field))
    }

    /// Whether the model knows the law that gives a field's flux or stress in this subdomain.
    pub fn has_law(&self, field: Field) -> bool {
        !self.exchanges(field) || self.solver.as_ref().is_some_and(|solver| solver.stated.contains(&field))
    }
}

impl Model {
    /// The fields that any outside solver exchanges, in rising order.
    pub fn exchanged_fields(&self) -> Vec<Field> {
        self.subdomains.iter().flat_map(|it| &it.solver).flat_map(|it| &it.fields).copied().sorted().dedup().collect()
    }

    pub fn has_outside_parts(&self) -> bool {
        self.subdomains.iter().any(|subdomain| subdomain.solver.is_some())
    }
}
