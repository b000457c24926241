//! Gives each bare face of a subdomain, and each named face inside it, to the boundaries that claim it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::cut::FieldConditions;
use super::ridges::nodes_on_ridges;
use super::walls::find_walls;
use crate::agent::part::Part;
use crate::agent::relaxer::Marks;
use crate::expr::Condition;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{Exposure, Fragment, Region};
use crate::mesh::subdivision::Integrand;
use crate::mesh::{Facet, Order, Point, point};
use crate::model::{Boundary, Element, FluidLaw, Law, Selector, settled_on_faces};
use crate::protocol::{DirichletConstraint, Field, Opening, Pin, Role, Surface};

/// What a boundary asks of one field.
#[derive(Clone, Copy)]
struct Claim<'m> {
    index: usize,
    boundary: &'m Boundary,
    /// The boundary's law for a scalar field. `None` for the displacement and for the flow.
    law: Option<&'m Law>,
    constraints: [bool; 3],
    /// Whether the displacement is held along the normal.
    is_guided: bool,
    is_loaded: bool,
}

impl<'m> Claim<'m> {
    fn of_fluid(index: usize, boundary: &'m Boundary, dim: usize) -> Option<Self> {
        let is_held = boundary.fluid.as_ref()?.gives_velocity();
        let constraints = std::array::from_fn(|axis| is_held && axis < dim);
        Some(Self { index, boundary, law: None, constraints, is_guided: false, is_loaded: !is_held })
    }

    fn new(index: usize, boundary: &'m Boundary, field: Field) -> Option<Self> {
        let law = boundary.laws.get(&field);
        let (constraints, is_loaded) = match (field, law, &boundary.support) {
            (_, Some(law), _) => ([matches!(law, Law::Value(_)), false, false], matches!(law, Law::Flux(_))),
            (Field::DISPLACEMENT, _, Some(support)) => {
                (support.displacement.each_ref().map(Option::is_some), support.is_loaded())
            }
            _ => return None,
        };
        let is_guided = law.is_none() && boundary.support.as_ref().is_some_and(|support| support.normal.is_some());
        Some(Self { index, boundary, law, constraints, is_guided, is_loaded })
    }

    fn asks_anything(&self) -> bool {
        self.is_loaded || self.is_guided || self.constraints.contains(&true)
    }

    fn held(self) -> impl Iterator<Item = DirichletConstraint> {
        (0..3)
            .filter(move |&component| self.constraints[usize::from(component)])
            .map(move |component| DirichletConstraint { component, boundary: Some(self.index as u32) })
    }

    fn selects(&self, names: &[String], holds: impl Fn(&Condition) -> bool) -> bool {
        let Selector::Faces { on, condition } = &self.boundary.selector else { return false };
        !self.boundary.is_on_edges
            && on.as_ref().is_none_or(|on| on.value.iter().any(|name| names.contains(name)))
            && condition.as_ref().is_none_or(holds)
    }

    fn condition(&self) -> Option<&'m Condition> {
        if let Selector::Faces { condition, .. } = &self.boundary.selector { condition.as_ref() } else { None }
    }

    fn settled_on(&self, part: &Part) -> Option<Condition> {
        let condition =
            self.condition().filter(|it| it.has_margin() && part.subdomain.geometry.value.figure().is_none())?;
        let named = (0..part.skin.faces.len())
            .filter(|&face| self.selects(&part.mesh.labels[part.mesh.skin[face].label as usize], |_| true));
        let faces = named.map(|face| (part.skin.faces[face].map.corners(), part.slacks(face)[0]));
        Some(settled_on_faces(condition, part.mesh.bounds(), faces))
    }

    fn sets_level(&self) -> bool {
        self.constraints[0] || matches!(self.law, Some(Law::Flux(flux)) if flux.convection.is_some())
    }

    fn has_ambient(&self) -> bool {
        matches!(self.law, Some(Law::Flux(flux)) if flux.convection.is_some() || flux.radiation.is_some())
    }

    fn is_uniform(&self) -> bool {
        matches!(self.law, Some(Law::Flux(flux)) if flux.is_uniform)
    }

    /// Refuses a condition that the part cannot have.
    fn check(&self, part: &Part, field: Field) -> Result<()> {
        let support = self.boundary.support.iter().filter(|_| !field.is_scalar()).flat_map(|it| it.expressions());
        let exchanges = self.boundary.exchanges() && field == Field::U;
        let of_exchange = self.boundary.exchange_expressions().filter(|_| exchanges);
        for (expr, place) in self.law.into_iter().flat_map(Law::expressions).chain(support).chain(of_exchange) {
            if let Some(field) =
                expr.inputs().iter().filter_map(|input| input.field()).find(|&it| !part.subdomain.has(it))
            {
                let cause = part.model.lacking(part.subdomain, field);
                return Err(Fault::input(place, format!("boundary \"{}\": {cause}", self.boundary.name)));
            }
        }
        if exchanges && (part.subdomain.solver.is_some() || part.element_of(field) == Element::Differences) {
            let cause = format!(
                "boundary \"{}\" has `channel`, `emissivity` or `mirror` on subdomain \"{}\", but those need finite elements, and \
                 neither \"fd\" nor an outside solver; change the `element`, or narrow the boundary with `subdomain`",
                self.boundary.name, part.subdomain.name
            );
            return Err(Fault::input(&self.boundary.place, cause));
        }
        if self.is_uniform() && part.subdomain.solver.is_some() {
            let cause = format!(
                "boundary \"{}\" is `uniform` on subdomain \"{}\", which an outside solver does not offer; narrow it with `subdomain`",
                self.boundary.name, part.subdomain.name
            );
            return Err(Fault::input(&self.boundary.place, cause));
        }
        Ok(())
    }

    /// What is left of the claim on a face inside a part, where a pressure pushes equally from both sides.
    fn inside(mut self, part: &Part, field: Field) -> Result<Option<Self>> {
        let support = self.boundary.support.as_ref().filter(|it| field == Field::DISPLACEMENT && it.pressure.is_some());
        let obstacle = match support {
            _ if part.subdomain.exchanges(field) => "which an outside solver does not offer",
            _ if part.model.is_flow(field) && !self.boundary.fluid.as_ref().is_some_and(FluidLaw::is_wall_at_rest) => {
                "where a fluid can only have a wall at rest"
            }
            _ if self.is_guided || (self.boundary.exchanges() && field == Field::U) => "which have no outward normal",
            Some(support) if support.traction.is_some() || support.force.is_some() => {
                "where its `pressure` has no direction"
            }
            _ => {
                self.is_loaded &= support.is_none();
                return Ok(self.asks_anything().then_some(self));
            }
        };
        let cause = format!(
            "boundary \"{}\" names faces inside subdomain \"{}\", {obstacle}; take them out of the physical group",
            self.boundary.name, part.subdomain.name
        );
        Err(Fault::input(&self.boundary.place, cause))
    }

    /// What is left of a `rest` boundary's claim after the `others`. A load claims every component.
    fn after(mut self, others: &[Self]) -> Option<Self> {
        for (component, constraints) in self.constraints.iter_mut().enumerate() {
            *constraints &=
                others.iter().all(|other| !other.constraints[component] && !other.is_loaded && !other.is_guided);
        }
        self.is_loaded &= others.is_empty();
        self.is_guided &= others.is_empty();
        self.asks_anything().then_some(self)
    }

    /// The name of what both claims set, if anything. Loads on a solid add up, and so do not clash.
    fn clash(&self, other: &Self, part: &Part, field: Field) -> Option<String> {
        match field.is_scalar() {
            true if part.model.is_flow(field) => Some("the condition on the fluid".into()),
            true => Some(part.model.name_of(field).to_owned()),
            false if self.is_guided && other.is_guided => Some("the displacement along the normal".into()),
            false => (0..3)
                .find(|&axis| self.constraints[axis] && other.constraints[axis])
                .map(|axis| format!("the displacement along {}", ["x", "y", "z"][axis])),
        }
    }
}

/// What the neighbours leave bare of each face.
#[derive(Clone, Copy)]
pub struct Exposures<'e> {
    pub outer: &'e [Exposure],
    /// What the neighbours with the field leave bare, if some lack it. Boundaries can select those faces, but `rest`
    /// does not claim them.
    pub for_field: Option<&'e [Exposure]>,
}

/// Gives the faces of one subdomain to the claims on one field.
struct Allotment<'a, 'm> {
    part: &'a Part<'m>,
    field: Field,
    claims: Vec<Claim<'m>>,
    /// By boundary, its `where` with the tolerances that only the faces of a mesh file show.
    settled: BTreeMap<usize, Condition>,
    field_conditions: FieldConditions,
    /// The boundaries that have been given a face.
    granted: BTreeSet<usize>,
    /// The fault for each pair of boundaries that set the same thing on a face.
    clashes: IndexMap<(usize, usize), Fault>,
}

/// The conditions that the boundaries put on one field. The nodes' home is this `rank`.
pub fn field_conditions(part: &Part, field: Field, exposures: Exposures, rank: usize) -> Result<FieldConditions> {
    let mut field_conditions = FieldConditions {
        reflectors: Vec::new(),
        surfaces: Vec::new(),
        pins: Vec::new(),
        on_ridges: Vec::new(),
        openings: Vec::new(),
        walls: find_walls(part, field),
        marks: Marks::new(part.index(), rank),
        warnings: Vec::new(),
        open_inlet: None,
        measures: BTreeMap::new(),
    };
    if !part.subdomain.ties(field) {
        for (facet, exposure) in part.mesh.skin.iter().zip(exposures.outer).filter(|_| notes_reflectors(part, field)) {
            field_conditions
                .reflectors
                .extend(bare_regions(exposure, part.mesh.dim).iter().map(|it| opening(*facet, it)));
        }
        return Ok(field_conditions);
    }
    let claims = part.model.boundaries_on(part.index());
    let claims = claims.filter_map(|(index, boundary)| match part.model.is_main_flow(field) {
        true => Claim::of_fluid(index, boundary, part.mesh.dim),
        false => Claim::new(index, boundary, field),
    });
    let claims = claims.collect_vec();
    let settled = claims.iter().filter_map(|claim| Some((claim.index, claim.settled_on(part)?))).collect();
    let mut allotment = Allotment {
        part,
        field,
        claims,
        settled,
        field_conditions,
        granted: BTreeSet::new(),
        clashes: IndexMap::new(),
    };
    (0..part.skin.faces.len()).for_each(|face| allotment.allot_outer(face, exposures));
    allotment.allot_inner()?;
    allotment.allot_ridges()?;
    allotment.note_covered_holds(exposures.for_field.unwrap_or(exposures.outer));

    let Allotment { claims, mut field_conditions, granted, clashes, .. } = allotment;
    Fault::collect(claims.iter().filter(|claim| granted.contains(&claim.index)).map(|claim| claim.check(part, field)))?;
    field_conditions.pins = claims.iter().flat_map(|&claim| pins(part, claim)).collect();
    let pinning = field_conditions.pins.iter().find_map(|pin| pin.constraint.boundary);
    if let Some(index) = pinning.filter(|_| part.subdomain.exchanges(field)) {
        let (Boundary { name, place, .. }, own) = (&part.model.boundaries[index as usize], &part.subdomain.name);
        let cause = format!(
            "boundary \"{name}\" holds a point of subdomain \"{own}\", which an outside solver does not offer; hold a face, \
             or narrow the boundary with `subdomain`"
        );
        return Err(Fault::input(place, cause));
    }
    if field == Field::DISPLACEMENT || part.model.is_main_flow(field) {
        let on_axis =
            part.skin.faces.iter().flat_map(|face| &face.nodes).filter(|&&node| part.is_on_axis(part.mesh.point(node)));
        on_axis.for_each(|&node| {
            field_conditions.marks.constrain(
                &part.mesh,
                node,
                DirichletConstraint { component: 0, boundary: None },
                [0.0; 3],
            )
        });
    }
    Fault::any(clashes.into_values()).map(|()| field_conditions)
}

impl<'m> Allotment<'_, 'm> {
    fn allot_outer(&mut self, face: usize, Exposures { outer, for_field }: Exposures) {
        let (part, facet, map) = (self.part, self.part.mesh.skin[face], &self.part.skin.faces[face].map);
        let has_flow = part.subdomain.equations.get(&self.field).is_some_and(|it| it.velocity.is_some());
        for (region, mut claims) in self.selections(face, &for_field.unwrap_or(outer)[face]) {
            if for_field.is_none() {
                claims.extend(self.rests(&claims));
                self.note_reflector(facet, &region, claims.iter());
            }
            if has_flow && !self.field_conditions.walls.contains_key(&face) {
                if self.field_conditions.open_inlet.is_none()
                    && !claims.iter().any(Claim::sets_level)
                    && part.is_inlet(self.field, face)
                {
                    self.field_conditions.open_inlet = Some(map.middle());
                }
                self.field_conditions.openings.push(opening(facet, &region));
            }
            let is_rest = |claim: &Claim| matches!(claim.boundary.selector, Selector::Rest);
            let is_left_to_rest =
                for_field.is_some() && matches!(outer[face], Exposure::Whole) && self.claims.iter().any(is_rest);
            if part.model.is_main_flow(self.field) && claims.is_empty() && !is_left_to_rest {
                self.hold_wall(facet, &region);
            }
            self.grant(facet, &region, &claims, map.normal());
        }
        // A facet that a solid covers in part is all wall.
        let for_field = for_field.filter(|_| !part.model.is_flow(self.field) || matches!(outer[face], Exposure::Whole));
        for (region, selecting) in for_field.map(|_| self.selections(face, &outer[face])).unwrap_or_default() {
            let rests = self.rests(&selecting);
            self.note_reflector(facet, &region, selecting.iter().chain(&rests));
            self.grant(facet, &region, &rests, map.normal());
        }
    }

    /// Makes a face of a fluid that no boundary claims a wall at rest.
    fn hold_wall(&mut self, facet: Facet, region: &Region) {
        let (mesh, conditions) = (&self.part.mesh, &mut self.field_conditions);
        conditions.openings.push(opening(facet, region));
        let nodes = mesh.facet_nodes(&facet, self.part.element()).filter(|_| matches!(region, Region::Whole));
        for (node, component) in nodes.cartesian_product(0..mesh.dim as u8) {
            conditions.marks.constrain(mesh, node, DirichletConstraint { component, boundary: None }, [0.0; 3]);
        }
    }

    fn note_reflector<'c>(&mut self, facet: Facet, region: &Region, mut claims: impl Iterator<Item = &'c Claim<'c>>) {
        if notes_reflectors(self.part, self.field)
            && !claims.any(|it| it.boundary.emission.is_some() || it.boundary.is_mirror)
        {
            self.field_conditions.reflectors.push(opening(facet, region));
        }
    }

    /// The regions of what is bare of an outer face, each with the claims that select it.
    fn selections(&self, face: usize, exposure: &Exposure) -> Vec<(Region, Vec<Claim<'m>>)> {
        bare_regions(exposure, self.part.mesh.dim).into_iter().flat_map(|region| self.select(face, region)).collect()
    }

    fn select(&self, face: usize, region: Region) -> Vec<(Region, Vec<Claim<'m>>)> {
        let part = self.part;
        let (map, names) = (&part.skin.faces[face].map, &part.mesh.labels[part.mesh.skin[face].label as usize]);
        let corners =
            LazyCell::new(|| region.nodes(map, Order::First).into_iter().map(|xi| map.position_at(xi)).collect_vec());
        let (mut whole, mut partial) = (Vec::new(), Vec::new());
        for &claim in self.claims.iter().filter(|claim| claim.selects(names, |_| true)) {
            match claim.condition().filter(|condition| !part.meets(condition, face, &corners)) {
                None => whole.push(claim),
                Some(it) if it.may_hold_within(map.bounds().low, map.bounds().high) => {
                    let it = self.settled.get(&claim.index).unwrap_or(it);
                    partial.extend(it.on_part_of(&corners, part.slacks(face)).map(|expr| (claim, expr)));
                }
                Some(_) => {}
            }
        }
        let integrand = Integrand::new(partial.iter().map(|it| &it.1), part.element(), [0.0; 2]);
        let Some(simplices) = integrand.and_then(|integrand| integrand.divide_region(&region, map)) else {
            return vec![(region.clone(), whole)];
        };
        // Of two claims that set the same thing, one on the whole face yields only where its own `where` fails.
        let claims_at = |x: Point| {
            let mut claims = whole.clone();
            for (claim, _) in partial.iter().filter(|(_, expr)| expr.at(x) == 1.0) {
                let clashes = |other: &Claim| claim.clash(other, part, self.field).is_some();
                claims
                    .retain(|it| !clashes(it) || it.condition().is_none_or(|condition| condition.holds_on(&[x], 0.0)));
                claims.extend((!claims.iter().any(clashes)).then_some(*claim));
            }
            claims
        };
        let mut groups = IndexMap::<Vec<usize>, (Vec<Fragment>, Vec<Claim>)>::new();
        for simplex in &simplices {
            let claims = claims_at(map.position_at(simplex.centre()));
            let key = claims.iter().map(|claim| claim.index).collect();
            groups.entry(key).or_insert((Vec::new(), claims)).0.push(simplex.fragment(map));
        }
        let is_uncut = groups.len() == 1;
        let of_group = |(fragments, claims)| (if is_uncut { region.clone() } else { Region::Part(fragments) }, claims);
        groups.into_values().map(of_group).collect()
    }

    fn rests(&self, selecting: &[Claim<'m>]) -> Vec<Claim<'m>> {
        let rests = self.claims.iter().filter(|claim| matches!(claim.boundary.selector, Selector::Rest));
        rests.filter_map(|claim| claim.after(selecting)).collect()
    }

    fn allot_ridges(&mut self) -> Result<()> {
        let part = self.part;
        for claim in &self.claims {
            let nodes = nodes_on_ridges(part, claim.boundary, part.element_of(self.field).order());
            if nodes.is_empty() {
                continue;
            }
            if claim.is_loaded || claim.is_guided || part.subdomain.exchanges(self.field) {
                let cause = format!(
                    "boundary \"{}\" names curves or points of subdomain \"{}\", which take only a `value` or a displacement \
                     along x, y and z, and none in an outside part; put the condition on faces",
                    claim.boundary.name, part.subdomain.name
                );
                return Err(Fault::input(&claim.boundary.place, cause));
            }
            for (node, constraint) in nodes.into_iter().cartesian_product(claim.held().collect_vec()) {
                self.field_conditions.marks.constrain_on_ridge(&part.mesh, node, constraint);
            }
            self.granted.insert(claim.index);
            self.field_conditions.on_ridges.push(claim.index);
        }
        Ok(())
    }

    /// Faces inside the part go to the boundaries that name their group.
    fn allot_inner(&mut self) -> Result<()> {
        let (part, mut cooled) = (self.part, BTreeMap::<usize, f64>::new());
        for &facet in &part.mesh.inner {
            let map = part.mesh.facet_map(facet.cell as usize, facet.side.into());
            let holds = |condition: &Condition| condition.holds_near(map.corners(), [part.tolerance; 2]);
            let names_it = |claim: &&Claim| {
                matches!(claim.boundary.selector, Selector::Faces { on: Some(_), .. })
                    && claim.selects(&part.mesh.labels[facet.label as usize], holds)
            };
            let claims = self.claims.iter().filter(names_it).map(|claim| claim.inside(part, self.field));
            let claims: Vec<Claim> = claims.flatten_ok().try_collect()?;
            for claim in claims.iter().filter(|claim| claim.has_ambient()) {
                *cooled.entry(claim.index).or_default() += Region::Whole.measure(part.space, &map);
            }
            self.grant(facet, &Region::Whole, &claims, [0.0; 3]);
        }
        self.field_conditions.warnings.extend(cooled.into_iter().map(|(index, measure)| {
            let Boundary { name, place, .. } = &part.model.boundaries[index];
            format!(
                "{place}: boundary \"{name}\" exchanges heat with its `ambient` on an area of {} inside subdomain \"{}\"; if \
                 that is not meant, take those faces out of the physical group",
                point::significant(measure, 3),
                part.subdomain.name
            )
        }));
        Ok(())
    }

    /// Warns of a physical group with a Dirichlet condition that runs on between two parts, where no boundary applies.
    fn note_covered_holds(&mut self, exposures: &[Exposure]) {
        let part = self.part;
        let is_covered = |&face: &usize| {
            matches!(exposures[face], Exposure::None) && !part.is_on_axis(part.skin.faces[face].map.middle())
        };
        let covered = (0..exposures.len()).filter(is_covered).take_while(|_| part.subdomain.mesh_file().is_some());
        for face in covered.unique_by(|&face| part.mesh.skin[face].label) {
            let names = &part.mesh.labels[part.mesh.skin[face].label as usize];
            let constraints =
                self.claims.iter().filter(|claim| claim.constraints.contains(&true) && claim.selects(names, |_| false));
            self.field_conditions.warnings.extend(constraints.map(|Claim { boundary, .. }| {
                format!(
                    "{}: boundary \"{}\" does not hold its faces near {}, where subdomain \"{}\" touches another; to hold \
                     them too, make the two one subdomain",
                    boundary.place,
                    boundary.name,
                    point::describe(part.skin.faces[face].map.middle(), part.mesh.dim),
                    part.subdomain.name
                )
            }));
        }
    }

    fn grant(&mut self, facet: Facet, region: &Region, claims: &[Claim<'m>], outward: Point) {
        let (part, Facet { cell, side, .. }) = (self.part, facet);
        for [first, second] in claims.iter().array_combinations() {
            if let Some(what) = first.clash(second, part, self.field) {
                self.clashes.entry((first.index, second.index)).or_insert_with(|| {
                    let map = part.mesh.facet_map(cell as usize, side.into());
                    let corners = region.nodes(&map, Order::First).into_iter().map(|xi| map.position_at(xi));
                    clash(part, [first, second], &what, point::mean(corners))
                });
            }
        }
        for &claim @ Claim { index, constraints, is_guided, is_loaded, .. } in claims {
            let nodes = part.mesh.facet_nodes(&facet, part.element_of(self.field).order());
            for node in nodes.clone().filter(|_| matches!(region, Region::Whole)) {
                claim.held().for_each(|constraint| {
                    self.field_conditions.marks.constrain(&part.mesh, node, constraint, outward)
                });
            }
            let is_most = || {
                let map = part.mesh.facet_map(cell as usize, side.into());
                region.measure(part.space, &map) >= 0.5 * Region::Whole.measure(part.space, &map)
            };
            if claim.is_uniform() && is_most() {
                nodes.for_each(|node| self.field_conditions.marks.join_terminal(&part.mesh, node, index as u32));
            }
            self.granted.insert(index);
            let role = Role::Boundary { index, constraints, is_guided, is_loaded };
            self.field_conditions.surfaces.push(Surface { cell, side, region: region.clone(), role, opposite: None });
        }
    }
}

fn notes_reflectors(part: &Part, field: Field) -> bool {
    field == Field::U && part.model.has_view_factors()
}

fn opening(Facet { cell, side, .. }: Facet, region: &Region) -> Opening {
    Opening { cell, side, region: region.clone() }
}

fn bare_regions(exposure: &Exposure, dim: usize) -> Vec<Region> {
    match exposure {
        Exposure::None | Exposure::Contested => Vec::new(),
        Exposure::Whole => vec![Region::Whole],
        // What is left of an edge on either side of a small neighbour may belong to two boundaries.
        Exposure::Part(fragments) if dim == 2 => fragments.iter().map(|one| Region::Part(vec![one.clone()])).collect(),
        Exposure::Part(fragments) => vec![Region::Part(fragments.clone())],
    }
}

fn pins(part: &Part, claim: Claim) -> Vec<Pin> {
    let Selector::At(x) = claim.boundary.selector else { return Vec::new() };
    let nearest = part.mesh.locate(&[x], part.tolerance).into_iter().min_by(|a, b| a.miss.total_cmp(&b.miss));
    nearest
        .into_iter()
        .flat_map(|found| claim.held().map(move |constraint| Pin { cell: found.cell as u32, xi: found.xi, constraint }))
        .collect()
}

fn clash(part: &Part, claims: [&Claim; 2], what: &str, at: Point) -> Fault {
    let [first, second] = claims.map(|claim| claim.boundary);
    let cause = format!(
        "boundaries \"{}\" and \"{}\" ({}) both set {what} on the face at {} of subdomain \"{}\"; narrow one with `where` or \
         `subdomain`, or give both conditions in one boundary",
        second.name,
        first.name,
        first.place,
        point::describe(at, part.mesh.dim),
        part.subdomain.name
    );
    Fault::input(&second.place, cause)
}
