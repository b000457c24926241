//! What a subdomain's subrelaxers found, seen from its faces: what is covered, what is bare, and what is amiss.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::agent::part::Part;
use crate::agent::relaxer::{Cover, Link, Subrelaxer};
use crate::expr::Input;
use crate::fault::{Fault, Result};
use crate::mesh::contact::{self, Contact, Exposure, Face, Reach, Region, Touch};
use crate::mesh::{Order, Sag, point};
use crate::model::{InterfaceId, Joint};
use crate::protocol::{Coupling, Field, Label, Opposite, Role, SharedNode, Surface, Tie};

impl Part<'_> {
    pub fn surface(&self, face: usize, region: Region, role: Role) -> Surface {
        let facet = self.mesh.skin[face];
        Surface { cell: facet.cell, side: facet.side, region, role, opposite: None }
    }

    /// Each neighbour that reaches into this subdomain, with a point where it does.
    pub fn overlaps(&self, subrelaxers: &[Subrelaxer]) -> Vec<(usize, point::Point)> {
        let overlap = |subrelaxer: &Subrelaxer| {
            // Two facetings of a curved surface pass through each other by as much as they part.
            let depth = subrelaxer.reach.most_rounding() + 2.0 * subrelaxer.own.misfit.max(subrelaxer.theirs.misfit);
            Some((subrelaxer.neighbour.subdomain, contact::overlap(&self.skin, subrelaxer.singles(), depth)?))
        };
        // An open skin has no inside.
        subrelaxers.iter().filter(|_| !self.has_fins()).filter_map(overlap).collect()
    }

    /// What these neighbours leave bare of each face.
    pub fn exposures(&self, subrelaxers: &[&Subrelaxer]) -> Result<Vec<Exposure>> {
        let rounding = subrelaxers.iter().map(|it| it.reach.most_rounding()).fold(self.tolerance, f64::max);
        let mut touches: Vec<Vec<(&Touch, &Face)>> = vec![Vec::new(); self.skin.faces.len()];
        // Where curved faces touch, their borders differ by their misfit, and so do the flat faces beside them.
        let mut gaps = FxHashMap::<u32, f64>::default();
        for (touch, offer) in
            subrelaxers.iter().flat_map(|it| it.contact.touches.iter().map(|touch| (touch, &it.offer)))
        {
            touches[touch.face].push((touch, &offer.faces[touch.their_face]));
            for &node in self.skin.faces[touch.face].nodes.iter().filter(|_| touch.misfit() > self.tolerance) {
                let gap = gaps.entry(node).or_default();
                *gap = gap.max(touch.misfit());
            }
        }
        let expose = |(face, touches): (usize, &Vec<(&Touch, &Face)>)| {
            let gap = self.skin.faces[face].nodes.iter().filter_map(|node| gaps.get(node)).copied().fold(0.0, f64::max);
            match self.skin.faces[face].map.points().iter().all(|&x| self.is_on_axis(x)) {
                true => Exposure::None,
                false => contact::exposure(&self.skin, face, touches, rounding + 2.0 * gap),
            }
        };
        let mut exposures = touches.iter().enumerate().map(expose).collect_vec();
        subrelaxers.iter().flat_map(|subrelaxer| &subrelaxer.contact.twins).for_each(|&(face, _)| {
            let is_bridged_too =
                touches[face].iter().any(|(touch, _)| !touch.is_within(0.0) && touch.width > self.tolerance);
            exposures[face] = if is_bridged_too { Exposure::Contested } else { Exposure::None };
        });
        match exposures.iter().position(|exposure| matches!(exposure, Exposure::Contested)) {
            None => Ok(exposures),
            Some(face) => Err(self.subdomain.fault(format!(
                "several faces touch its face at {}; if a thin layer lies there, give it and its neighbours meshes fine \
                 enough that their facets do not cross it; if a `gap` reaches past another part, narrow it with `where`",
                point::describe(self.skin.faces[face].map.middle(), self.mesh.dim)
            ))),
        }
    }

    /// Each neighbour that just misses this subdomain, with the width and the place of the gap.
    pub fn gaps(&self, subrelaxers: &[Subrelaxer], exposures: &[Exposure]) -> Vec<(usize, f64, point::Point)> {
        let is_bare = |face: usize| matches!(exposures[face], Exposure::Whole);
        let gap = |subrelaxer: &Subrelaxer| {
            let between_facets =
                || contact::narrowest_gap(&self.skin, subrelaxer.singles(), is_bare, subrelaxer.neighbour.reach);
            let unbridged = subrelaxer.contact.clearance.filter(|&(width, _)| width > 2.0 * subrelaxer.reach.bridged);
            let (width, at) = unbridged.or_else(between_facets)?;
            Some((subrelaxer.neighbour.subdomain, width, at))
        };
        subrelaxers.iter().filter_map(gap).collect()
    }

    pub fn warnings(&self, subrelaxers: &[Subrelaxer]) -> Vec<String> {
        let coupled = subrelaxers
            .iter()
            .filter(|subrelaxer| subrelaxer.links.iter().any(|link| matches!(link, Link::Couples | Link::Lends)));
        let unresolved =
            coupled.filter(|subrelaxer| subrelaxer.own.face_measure > 2.0 * subrelaxer.own.measure).collect_vec();
        let too_coarse = unresolved.iter().min_by(|a, b| a.own.measure.total_cmp(&b.own.measure)).map(|smallest| {
            let others = if unresolved.len() > 1 { format!(", as are {} more", unresolved.len() - 1) } else { String::new() };
            format!(
                "interface \"{}\" is smaller than the faces of subdomain \"{}\" under it{others}, so values near it are rough; \
                 give that subdomain a `size` below {}",
                self.model.interface_name(smallest.covers[0].id),
                self.subdomain.name,
                point::significant(smallest.size(self.mesh.dim) / 2.0, 2)
            )
        });
        too_coarse
            .into_iter()
            .chain(self.faceted_slide(subrelaxers))
            .chain(self.insulated_from_given(subrelaxers))
            .chain(self.crack().or_else(|| self.bodies_in_each_other()))
            .chain(self.subdomain.fields().filter_map(|field| self.unresolved_waves(field)))
            .collect()
    }

    fn insulated_from_given(&self, subrelaxers: &[Subrelaxer]) -> Option<String> {
        let mut touching = subrelaxers.iter().filter(|it| !it.covers.is_empty() && self.subdomain.ties(Field::U));
        let given =
            touching.find_map(|it| Some(&self.model.subdomains[it.neighbour.subdomain]).filter(|it| it.has_given()))?;
        Some(format!(
            "no heat passes between subdomain \"{}\" and \"{}\", whose u is `given`; to hold the face between them, claim it \
             with a boundary",
            self.subdomain.name, given.name
        ))
    }

    /// Warns of a sliding joint on flat facets: two polygons cannot slide on each other as their curves do.
    fn faceted_slide(&self, subrelaxers: &[Subrelaxer]) -> Option<String> {
        let slides = |cover: &&Cover| matches!(self.model.joint(cover.id), Joint::Sliding | Joint::Contact);
        let is_faceted = |cover: &&Cover| {
            self.mesh.skin[cover.face].sag != Sag::default() && self.skin.faces[cover.face].map.order == Order::First
        };
        let coupled =
            subrelaxers.iter().filter(|subrelaxer| subrelaxer.links[Field::DISPLACEMENT.index()] == Link::Couples);
        let cover = coupled.flat_map(|subrelaxer| &subrelaxer.covers).filter(slides).find(is_faceted)?;
        Some(format!(
            "interface \"{}\" slides along a curve that is made of flat facets, whose corners catch and spoil the stress near \
             it; use second-order cells on both sides",
            self.model.interface_name(cover.id)
        ))
    }

    /// Warns of cells that touch without sharing nodes. Mesh files often hold volumes that were meshed one by one and
    /// never merged.
    fn crack(&self) -> Option<String> {
        self.subdomain.mesh_file()?;
        let facing = self.skin.facing_itself(self.tolerance);
        let contact = Contact::find(&self.skin, (&facing, self.skin.drawn), &Reach::exact(self.tolerance));
        let flush = contact.touches.iter().filter(|touch| touch.widest_gap() <= self.tolerance).map(|touch| touch.face);
        let face = contact.twins.iter().map(|twin| twin.0).chain(flush).next()?;
        Some(format!(
            "cells of subdomain \"{}\" touch at {} without sharing their nodes, so nothing flows between them; if that is no \
             crack, merge the nodes (`Coherence` in Gmsh) or make them separate subdomains",
            self.subdomain.name,
            point::describe(self.skin.faces[face].map.middle(), self.mesh.dim)
        ))
    }

    /// Warns of a shape that was drawn over another in a mesh file, and never cut out of it.
    fn bodies_in_each_other(&self) -> Option<String> {
        self.subdomain.mesh_file().filter(|_| !self.has_fins())?;
        Some(format!(
            "cells of subdomain \"{}\" overlap at {}, and are solved as separate bodies; cut one shape out of the other \
             (`BooleanFragments` in Gmsh)",
            self.subdomain.name,
            point::describe(contact::self_overlap(&self.skin, self.tolerance)?, self.mesh.dim)
        ))
    }

    /// Refuses a law that reads a field on a side which lacks it.
    pub fn check_laws(&self, subrelaxer: &Subrelaxer) -> Result<()> {
        let (model, neighbour) = (self.model, subrelaxer.neighbour.subdomain);
        for id in subrelaxer.covers.iter().map(|cover| cover.id).dedup().unique() {
            let InterfaceId::Declared(index) = id else { continue };
            let (interface, own_side) =
                (&model.interfaces[index], u8::from(!model.is_first_side(id, self.index(), neighbour)));
            let laws = interface.laws.iter().filter(|(field, _)| subrelaxer.links[field.index()] != Link::Apart);
            for (expr, place) in laws.flat_map(|(_, law)| law.expressions()) {
                let is_needed = |input: &&Input| match **input {
                    Input::Value(field) => self.index() < neighbour && !model.subdomains[neighbour].has(field),
                    Input::Side(_, side) => side == own_side,
                    _ => matches!(input, Input::Flux(..) | Input::ContactPressure),
                };
                let mut needed = expr.inputs().iter().filter(is_needed).filter_map(|input| input.field());
                if let Some(field) = needed.find(|&field| !self.subdomain.has(field)) {
                    let cause = model.lacking(self.subdomain, field);
                    return Err(Fault::input(place, format!("interface \"{}\": {cause}", interface.name)));
                }
            }
        }
        Ok(())
    }

    /// The neighbour's facet opposite each cover of a subrelaxer.
    pub fn opposites(&self, subrelaxer: &Subrelaxer) -> Vec<Arc<Opposite>> {
        let (neighbour, stiffnesses) =
            (subrelaxer.neighbour, subrelaxer.own.stiffness.iter().zip(&subrelaxer.theirs.stiffness));
        let compliances = stiffnesses.map(|(own, theirs)| 0.25 / own.abs().min(theirs.abs()).max(1e-100)).collect_vec();
        let opposite = |cover: &Cover| {
            let theirs = &subrelaxer.offer.faces[cover.their_face];
            let label =
                |&node: &u32| Label { subdomain: neighbour.subdomain as u32, node, home: neighbour.lead as u32 };
            Arc::new(Opposite {
                map: theirs.map.clone(),
                order: subrelaxer.offer.element,
                nodes: theirs.nodes.iter().map(label).collect(),
                pairing: cover.pairing(&subrelaxer.contact).map(Box::new),
                compliances: compliances.clone(),
            })
        };
        subrelaxer.covers.iter().map(opposite).collect()
    }

    /// One field's surfaces towards one neighbour. `shared_nodes` has an entry for each node that the subrelaxer
    /// wanted, and `opposites` has one for each cover, or is empty.
    pub fn interface_surfaces(
        &self,
        field: Field,
        subrelaxer: &Subrelaxer,
        shared_nodes: &[SharedNode],
        opposites: &[Arc<Opposite>],
    ) -> Vec<Surface> {
        let (link, neighbour) = (subrelaxer.links[field.index()], subrelaxer.neighbour.subdomain);
        let (interface_size, is_bridged) = (subrelaxer.size(self.mesh.dim), subrelaxer.reach.bridged > 0.0);
        let mut stretched = BTreeMap::<InterfaceId, f64>::new();
        for cover in subrelaxer.covers.iter().take_while(|_| is_bridged && link == Link::Couples) {
            *stretched.entry(cover.id).or_default() +=
                self.stretch(subrelaxer, cover) * cover.area(self, &subrelaxer.contact);
        }
        // The ratios are scaled so that they add up to the other side's true area.
        let area_ratio = |cover: &Cover| {
            let whole = subrelaxer.theirs.areas.get(&cover.id);
            whole.map_or(1.0, |whole| self.stretch(subrelaxer, cover) * whole / stretched[&cover.id])
        };
        let coupling = |cover: &Cover| {
            let theirs = &subrelaxer.offer.faces[cover.their_face];
            let element = subrelaxer.offer.elements[field.index()];
            Arc::new(Coupling {
                map: theirs.map.clone(),
                element,
                shared_nodes: theirs
                    .nodes_of(element)
                    .iter()
                    .map(|&node| shared_nodes[subrelaxer.own.place_of(node)].clone())
                    .collect(),
                interface_size,
                area_ratio: area_ratio(cover),
                even_gap: cover.even_gap(&subrelaxer.contact),
                pairing: cover.pairing(&subrelaxer.contact).map(Box::new),
            })
        };
        let mut couplings = vec![None; subrelaxer.offer.faces.len()];
        let mut surfaces = Vec::with_capacity(if link == Link::Lends { 0 } else { subrelaxer.covers.len() });
        for on_face in subrelaxer.covers.chunk_by(|a, b| (a.face, a.id) == (b.face, b.id)) {
            let (&Cover { face, id, .. }, contact) = (&on_face[0], &subrelaxer.contact);
            let surface = |region: Region, tie: Tie| self.surface(face, region, Role::Interface { id, neighbour, tie });
            if link == Link::Couples && !self.parts(id, neighbour, field) {
                surfaces.extend(on_face.iter().map(|cover| {
                    let known = &mut couplings[cover.their_face];
                    let coupling =
                        if is_bridged { coupling(cover) } else { known.get_or_insert_with(|| coupling(cover)).clone() };
                    surface(cover.region(contact), Tie::Coupled(coupling))
                }));
                continue;
            }
            let (tie, map) =
                (if link == Link::Joined { Tie::Joined } else { Tie::Passive }, &self.skin.faces[face].map);
            let covered = || on_face.iter().map(|cover| cover.measure(contact, map)).sum::<f64>();
            if opposites.is_empty() && map.is_affine() && (covered() / map.measure() - 1.0).abs() < 1e-12 {
                surfaces.push(surface(Region::Whole, tie));
            } else {
                surfaces.extend(on_face.iter().map(|cover| surface(cover.region(contact), tie.clone())));
            }
        }
        surfaces.iter_mut().zip(opposites).for_each(|(surface, opposite)| surface.opposite = Some(opposite.clone()));
        surfaces
    }

    /// The area across a gap that faces a unit of a cover's own.
    fn stretch(&self, subrelaxer: &Subrelaxer, cover: &Cover) -> f64 {
        let Some(pairing) = cover.pairing(&subrelaxer.contact) else { return 1.0 };
        let here = point::mean(subrelaxer.contact.touches[cover.touches.start].fragment.positions());
        let (across, xi) = (&subrelaxer.offer.faces[cover.their_face].map, pairing.across(here));
        let girths = self.space.circumference(across.position_at(xi)) / self.space.circumference(here);
        pairing.stretch() * across.frame_at(xi).measure * if girths.is_finite() { girths } else { 1.0 }
    }

    /// Whether an interface lets nothing of this field across. A flow passes even where nothing is conducted.
    fn parts(&self, id: InterfaceId, neighbour: usize, field: Field) -> bool {
        let InterfaceId::Declared(index) = id else { return false };
        let flows =
            |side: usize| self.model.subdomains[side].equations.get(&field).is_some_and(|it| it.velocity.is_some());
        self.model.interfaces[index].insulates(field) && !(flows(self.index()) && flows(neighbour))
    }
}
