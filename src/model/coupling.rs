//! Which fields and probes depend on which, and so in what order they are solved.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::reader::Reader;
use super::{Extent, FlowFields, Law, Model, ProbeKind};
use crate::expr::{Expr, Field, Input};

/// Scalar fields and probes that all depend on each other, and so are solved together.
#[derive(Clone, Debug)]
pub struct Block {
    /// The fields in the order in which a sweep solves them. Empty if the block is one probe that nothing feeds back
    /// into.
    pub fields: Vec<Field>,
    /// How many of the first fields have their gradient read by the others.
    pub differentiated: usize,
    pub probes: Vec<usize>,
    /// Whether some equation reads an input that belongs to the block.
    pub is_coupled: bool,
}

impl Block {
    pub fn has(&self, input: Input) -> bool {
        match input {
            Input::Probe(probe) => self.probes.contains(&probe),
            _ => input.field().is_some_and(|field| self.fields.contains(&field)),
        }
    }
}

impl Model {
    /// What a field's equations and conditions read, in rising order. Through a coolant or by radiation, `u` reads its own
    /// values on other surfaces.
    pub fn inputs_of(&self, field: Field) -> Vec<Input> {
        let of_flow = self.flow.filter(|_| self.is_flow(field)).into_iter().flat_map(FlowFields::all);
        let afar = (field == Field::U && self.has_surface_exchange()).then_some(field);
        let implied = of_flow.chain(afar).map(Input::Value);
        self.expressions_of(field)
            .flat_map(|(expr, _)| expr.inputs())
            .copied()
            .chain(implied)
            .sorted()
            .dedup()
            .collect()
    }

    /// The probes that equations and conditions read, in rising order.
    pub fn input_probes(&self) -> Vec<usize> {
        let inputs = self.expressions().flat_map(|(expr, _)| expr.inputs());
        inputs
            .filter_map(|input| if let Input::Probe(probe) = *input { Some(probe) } else { None })
            .sorted()
            .dedup()
            .collect()
    }

    /// The fields that any expression reads as an input, in rising order.
    pub fn input_fields(&self) -> Vec<Field> {
        let all = self.expressions().map(|(expr, _)| expr).chain(self.probes.iter().map(|probe| &probe.of));
        all.flat_map(Expr::inputs).filter_map(|input| input.field()).sorted().dedup().collect()
    }

    /// The blocks in the order of solution: each depends only on those before it.
    pub fn blocks(&self) -> Vec<Block> {
        let (fields, probes) = (self.scalar_fields(), self.input_probes());
        let inputs = fields.iter().map(|&field| self.inputs_of(field)).collect_vec();
        let mut graph = DiGraph::<(), ()>::new();
        (0..fields.len() + probes.len()).for_each(|_| _ = graph.add_node(()));
        let of_field = |field: Field| fields.binary_search(&field).ok();
        let node = |input: &Input| match *input {
            Input::Probe(probe) => Some(fields.len() + probes.binary_search(&probe).ok()?),
            _ => of_field(input.field()?),
        };
        let of_fields = inputs.iter().map(|inputs| inputs.iter().filter_map(node).collect_vec());
        let of_probes =
            probes.iter().map(|&probe| self.probes[probe].fields().into_iter().filter_map(of_field).collect());
        for (reader, read) in of_fields.chain(of_probes).enumerate() {
            read.into_iter().for_each(|read| _ = graph.update_edge(NodeIndex::new(reader), NodeIndex::new(read), ()));
        }
        let block = |members: Vec<NodeIndex>| {
            let is_coupled = members.len() > 1 || graph.contains_edge(members[0], members[0]);
            let (own, others): (Vec<_>, Vec<_>) =
                members.iter().map(|it| it.index()).sorted().partition(|&it| it < fields.len());
            let is_differentiated = |index: usize| {
                let mut read = own.iter().filter(|&&other| other != index).flat_map(|&other| &inputs[other]);
                read.any(|input| input.is_derived() && input.field() == Some(fields[index]))
            };
            // Heat is mostly the effect of the other fields, so `u` comes last.
            let ordered = own.iter().sorted_by_key(|&&index| (!is_differentiated(index), fields[index] == Field::U));
            Block {
                fields: ordered.map(|&index| fields[index]).collect(),
                differentiated: own.iter().filter(|&&index| is_differentiated(index)).count(),
                probes: others.into_iter().map(|index| probes[index - fields.len()]).collect(),
                is_coupled,
            }
        };
        tarjan_scc(&graph).into_iter().map(block).collect()
    }

    /// Whether some expression needs the fields on the far side of an interface.
    pub fn reads_across_interfaces(&self) -> bool {
        let reads_a_field = |expr: &Expr| expr.inputs().iter().any(|input| input.field().is_some_and(Field::is_scalar));
        let equations = self.subdomains.iter().flat_map(|subdomain| subdomain.equations.values());
        let mut carriage = equations
            .filter_map(|equation| equation.velocity.as_ref().zip(equation.capacity.as_ref()))
            .flat_map(|(velocity, capacity)| velocity.value.iter().chain([&capacity.value]));
        let mut laws = self.boundaries.iter().flat_map(|boundary| boundary.laws.values());
        let mut probes =
            self.probes.iter().filter(|it| matches!(it.kind, ProbeKind::Reduce { over: Extent::Interface(_), .. }));
        self.interfaces.iter().flat_map(|it| it.expressions()).any(|(expr, _)| reads_a_field(expr))
            || carriage.any(reads_a_field)
            || laws.any(|law| matches!(law, Law::Value(value) if reads_a_field(&value.value)))
            || probes.any(|probe| probe.of.inputs().iter().any(|input| matches!(input, Input::Dissipation(_))))
    }

    /// Whether only the parts with `substeps` take substeps. That needs `u` to be the one scalar field, with local
    /// terms alone. In any other model, all parts take them.
    pub fn has_subcycling(&self) -> bool {
        self.substeps() > 1
            && self.scalar_fields() == [Field::U]
            && self.inputs_of(Field::U).is_empty()
            && !self.boundary_laws(Field::U).any(|law| matches!(law, Law::Flux(law) if law.is_uniform))
    }
}

/// Refuses probes that an equation cannot read.
pub(super) fn check(reader: &mut Reader, model: &Model) {
    for (expr, place) in model.expressions() {
        for input in expr.inputs() {
            let Input::Probe(probe) = *input else { continue };
            let probe = &model.probes[probe];
            let objection = match () {
                _ if matches!(probe.kind, ProbeKind::Line { .. }) => "is a line of many values; use `at` or `reduce`",
                _ if probe.stem_length.is_some() => "has a value for `each` part; use a probe with one `subdomain`",
                _ if probe.time_when.is_some() => "has `time_when`, so it has no present value; use a second probe",
                _ if probe.over_time.is_some() => {
                    "has `over_time`, so it has no present value; to integrate a probe in time, make it the `source` of a \
                     field with `capacity = 1`"
                }
                _ if probe.fields().contains(&Field::DISPLACEMENT) => {
                    "reads the displacement or the stress, which do not act back; measure a scalar field"
                }
                _ => continue,
            };
            reader.report_at(place.clone(), format!("probe({0}): probe \"{0}\" {objection}", probe.stem_and_part().0));
        }
    }
}
