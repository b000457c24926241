//! A piece's rigid motions: what constrains them, and what loads them. Rotations are about the piece's first point.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use ndarray::Array2;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ElasticityForm;
use super::nitsche::joint_normal;
use crate::fault::Result;
use crate::mesh::point::{self, Point};
use crate::mesh::{CellMap, Order};
use crate::model::Joint;
use crate::physics::{State, Trace};
use crate::protocol::{Label, PieceId, Pin, Role, SharedNode, Surface, TimeLevel};

/// The amounts of three translations and three rotations, or the forces and moments that do work on them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rigid(pub [f64; 6]);

impl Rigid {
    pub fn at(self, arm: Point) -> Point {
        let [x, y, z, about_x, about_y, about_z] = self.0;
        point::add([x, y, z], point::cross([about_x, about_y, about_z], arm))
    }

    pub fn add(&mut self, arm: Point, vector: Point) {
        self.0.iter_mut().zip(rigid_motions(arm, vector)).for_each(|(sum, work)| *sum += work);
    }
}

/// How far each rigid motion moves the point at `arm` along `direction`.
pub fn rigid_motions(arm: Point, direction: Point) -> [f64; 6] {
    let ([x, y, z], [a, b, c]) = (direction, point::cross(arm, direction));
    [x, y, z, a, b, c]
}

/// What constrains a piece's rigid motions. Each matrix sums the products of two rigid motions' displacements.
#[derive(Debug, Serialize, Deserialize)]
pub struct Freedom {
    pub piece: PieceId,
    pub origin: Point,
    /// The products integrated over the volume.
    pub mass: Array2<f64>,
    /// The products at the points and in the directions that have Dirichlet constraints.
    pub held: Array2<f64>,
    /// The sliding joints and closed contacts, keyed by the piece across. The key is `None` where the nodes across are
    /// all constrained, and for a support along the normal.
    pub sliding: BTreeMap<Option<PieceId>, Slide>,
    pub bonded: BTreeSet<PieceId>,
    /// Corners far apart, where the piece could be pinned: the cell, and the position in it and in space.
    pub corners: Vec<(u32, Point, Point)>,
    /// The pins that stop its free motions so far.
    pub pins: Vec<Pin>,
}

/// The products of two rigid motions' normal displacements, integrated over a sliding joint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Slide {
    pub flat: Array2<f64>,
    pub curved: Array2<f64>,
    /// How much of `curved` the faceting may cause.
    pub noise: Array2<f64>,
}

impl Default for Slide {
    fn default() -> Self {
        let [flat, curved, noise] = [(); 3].map(|()| Array2::zeros((6, 6)));
        Self { flat, curved, noise }
    }
}

/// What is known of a piece's rigid motions whatever holds it: `mass` and `corners` as in `Freedom`.
#[derive(Clone)]
pub(super) struct Inertia {
    mass: Array2<f64>,
    corners: Vec<(u32, Point, Point)>,
}

fn add_products(matrix: &mut Array2<f64>, arm: Point, direction: Point, weight: f64) {
    let motions = rigid_motions(arm, direction);
    matrix.indexed_iter_mut().for_each(|((i, j), entry)| *entry += weight * motions[i] * motions[j]);
}

const AXES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

impl ElasticityForm<'_> {
    pub fn arm(&self, x: Point) -> Point {
        point::sub(x, self.layout.mesh.points[0])
    }

    /// Visits each quadrature point of each cell, with its position, the basis there and its weight.
    fn over_cells(
        &self,
        time_level: TimeLevel,
        mut visit: impl FnMut(usize, &CellMap, Point, &[f64], f64) -> Result<()>,
    ) -> Result<()> {
        let layout = &self.layout;
        for cell in 0..layout.mesh.cell_count() {
            let map = layout.mesh.cell_map(cell);
            let mut rule = self.cell_rules.of(layout, cell, layout.full_degree(map.form()), time_level);
            while let Some(at) = rule.next_point() {
                visit(
                    cell,
                    &map,
                    map.position(at),
                    &at.basis(layout.element).values,
                    layout.space.weight(&map, at, &map.frame(at)),
                )?;
            }
        }
        Ok(())
    }

    /// The mass matrix of the rigid motions, which follows from the volume and its first and second moments.
    fn mass(&self) -> Array2<f64> {
        let mut mass = Array2::zeros((6, 6));
        let mut moments = [[0.0; 4]; 4];
        _ = self.over_cells(TimeLevel::default(), |_, _, x, _, weight| {
            let [x, y, z] = self.arm(x);
            moments
                .iter_mut()
                .zip([1.0, x, y, z])
                .for_each(|(row, a)| row.iter_mut().zip([1.0, x, y, z]).for_each(|(sum, b)| *sum += weight * a * b));
            Ok(())
        });
        for (direction, i, j) in itertools::iproduct!(AXES, 0..4, 0..4) {
            let part = |index: usize| match index.checked_sub(1) {
                None => rigid_motions([0.0; 3], direction),
                Some(axis) => {
                    std::array::from_fn(|mode| if mode < 3 { 0.0 } else { rigid_motions(AXES[axis], direction)[mode] })
                }
            };
            mass.indexed_iter_mut().for_each(|((a, b), entry)| *entry += moments[i][j] * part(i)[a] * part(j)[b]);
        }
        mass
    }

    /// What constrains this piece's rigid motions. `holders` lists, for each shared node, the pieces that have it, and
    /// `closed` is as in `ElasticLoads`.
    pub fn freedom(&self, holders: &FxHashMap<Label, Vec<PieceId>>, closed: &[Vec<bool>]) -> Freedom {
        let (layout, mesh) = (&self.layout, &self.layout.mesh);
        let shared_nodes: FxHashMap<usize, &SharedNode> =
            layout.shared_nodes().map(|(node, _, shared_node)| (node, shared_node)).collect();
        let holding = |node: usize, subdomain: usize| {
            let all =
                shared_nodes.get(&node).and_then(|shared_node| holders.get(&shared_node.label)).into_iter().flatten();
            all.copied().filter(move |piece| piece.subdomain as usize == subdomain)
        };
        let mut fixed = shared_nodes.keys().copied().filter(|&node| node < mesh.points.len()).sorted().collect_vec();
        let mut bonded: BTreeSet<PieceId> =
            fixed.iter().flat_map(|&node| holding(node, layout.piece.subdomain())).collect();
        let (mut held, mut sliding) = (Array2::zeros((6, 6)), BTreeMap::new());
        let ties =
            layout.surfaces.iter().enumerate().filter(|(_, surface)| surface.is_penalised() || surface.is_strong());
        for (index, surface) in ties {
            let ghosts = &layout.partners[index];
            let nodes = if ghosts.is_empty() { layout.facet_nodes(surface) } else { ghosts.clone() };
            let across = surface
                .neighbour()
                .and_then(|other| nodes.iter().find_map(|&node| holding(node as usize, other).next()));
            let slides = match surface.role {
                Role::Interface { id, .. } if layout.model.joint(id) == Joint::Bonded => {
                    bonded.extend(across);
                    fixed.extend(ghosts.iter().map(|&ghost| ghost as usize));
                    false
                }
                Role::Interface { .. } => true,
                Role::Boundary { constraints, is_guided, .. } => {
                    for at in if surface.is_strong() { Vec::new() } else { layout.quadrature(surface).2 } {
                        let axes = AXES.into_iter().zip(constraints).filter(|it| it.1);
                        axes.for_each(|(axis, _)| add_products(&mut held, self.arm(at.at), axis, 1.0));
                    }
                    is_guided
                }
            };
            let closed = closed.get(index).map_or(&[][..], Vec::as_slice);
            if slides && (closed.is_empty() || closed.contains(&true)) {
                self.add_slide(sliding.entry(across).or_default(), surface, closed);
            }
        }
        let on_nodes = fixed
            .iter()
            .map(|node| shared_nodes[node])
            .flat_map(|shared_node| shared_node.constraints.iter().map(|constraint| (shared_node.at, *constraint)));
        let on_pins =
            self.pins.iter().map(|pin| (mesh.cell_map(pin.cell as usize).position_at(pin.xi), pin.constraint));
        on_nodes.chain(on_pins).for_each(|(x, constraint)| {
            add_products(&mut held, self.arm(x), AXES[usize::from(constraint.component)], 1.0)
        });
        // A stand-in's leaks stand for the supports that its solver has of its own.
        let leaks = layout.surrogate().into_iter().flat_map(|surrogate| surrogate.leaks.chunks(layout.space.dim));
        for (facet, leaks) in mesh.skin.iter().zip(leaks) {
            let axes = AXES.into_iter().zip(leaks).filter(|it| *it.1 > 0.0);
            for (node, (axis, _)) in mesh.facet_nodes(facet, Order::First).cartesian_product(axes) {
                add_products(&mut held, self.arm(mesh.point(node)), axis, 1.0);
            }
        }
        let Inertia { mass, corners } =
            self.inertia.get_or_init(|| Inertia { mass: self.mass(), corners: self.far_corners() }).clone();
        Freedom {
            piece: layout.piece.id,
            origin: mesh.points[0],
            mass,
            held,
            sliding,
            bonded,
            corners,
            pins: Vec::new(),
        }
    }

    fn add_slide(&self, slide: &mut Slide, surface: &Surface, closed: &[bool]) {
        let (error, points) = (self.normal_error(surface), self.layout.quadrature(surface).2);
        for (_, at) in points.iter().enumerate().filter(|(number, _)| closed.get(*number) != Some(&false)) {
            let (arm, normal) = (self.arm(at.at), joint_normal(self.layout.model, surface, at.normal));
            add_products(if error == 0.0 { &mut slide.flat } else { &mut slide.curved }, arm, normal, at.weight);
            AXES.into_iter().for_each(|axis| add_products(&mut slide.noise, arm, axis, at.weight * error * error));
        }
    }

    /// By what angle a curved facet's normal may miss that of the surface which it stands for. Flat facets count as
    /// they are, since a polygon does constrain a rotation.
    pub(super) fn normal_error(&self, surface: &Surface) -> f64 {
        let (mesh, facet) = (&self.layout.mesh, self.layout.maps(surface).1);
        if joint_normal(self.layout.model, surface, facet.normal()) != facet.normal() {
            return 0.0;
        }
        let sags = self.sags.get_or_init(|| {
            mesh.skin.iter().map(|skin| ((skin.cell, skin.side), skin.sag.convex + skin.sag.concave)).collect()
        });
        let sag = sags.get(&(surface.cell, surface.side)).filter(|_| facet.order == Order::Second);
        sag.map_or(0.0, |sag| 4.0 * sag / facet.bounds().diagonal()).powi(2)
    }

    /// The extreme corners along each axis, and those of one cell. Pinning them all constrains every rigid motion.
    fn far_corners(&self) -> Vec<(u32, Point, Point)> {
        let mesh = &*self.layout.mesh;
        let of_cell = |cell: usize| {
            let corners = mesh.cell_nodes(cell, Order::First).iter().zip(mesh.shapes[cell].nodes());
            corners.map(move |(&node, &xi)| (cell as u32, xi, mesh.point(node)))
        };
        let extremes = |axis: usize| {
            (0..mesh.cell_count()).flat_map(of_cell).minmax_by(|a, b| a.2[axis].total_cmp(&b.2[axis])).into_option()
        };
        (0..mesh.dim).filter_map(extremes).flat_map(|(low, high)| [low, high]).chain(of_cell(0)).collect()
    }

    /// The resultant of the loads that the model gives, and along each axis the sum of their magnitudes. Both add to
    /// those of `other` loads.
    pub fn resultant(&self, state: &State, other: (Rigid, Point)) -> Result<(Rigid, Point)> {
        let (layout, (mut resultant, mut magnitude)) = (&self.layout, other);
        let mut apply = |x: Point, force: Point, weight: f64| {
            resultant.add(self.arm(x), point::scale(force, weight));
            magnitude = point::add(magnitude, force.map(|component| weight * component.abs()));
        };
        if self.elasticity.body_force.is_some() {
            self.over_cells(state.time_level, |cell, map, x, values, weight| {
                self.body_force(&self.point(cell, map, x, values, state)).map(|force| apply(x, force, weight))
            })?;
        }
        let is_loaded =
            |(_, surface): &(usize, &Surface)| matches!(surface.role, Role::Boundary { is_loaded: true, .. });
        for (index, surface) in layout.surfaces.iter().enumerate().filter(is_loaded) {
            let (map, _, points) = self.surface_rules.of(layout, index, state.time_level);
            for at in points {
                let point = self.point(
                    surface.cell as usize,
                    &map,
                    at.at,
                    &Trace::new(&map, layout.element, surface, &at).jumps,
                    state,
                );
                apply(at.at, self.surface_load(surface, &at, &point)?, at.weight);
            }
        }
        Ok((resultant, magnitude))
    }

    /// The integral of each rigid motion times this displacement.
    pub fn rigid_part(&self, displacement: &[f64]) -> Result<Rigid> {
        let (dim, mut part) = (self.layout.space.dim, Rigid::default());
        self.over_cells(TimeLevel::default(), |cell, _, x, values, weight| {
            let nodes = self.layout.cell_nodes(cell).iter().zip(values);
            let component = |axis: usize| {
                nodes.clone().map(|(&node, value)| weight * value * displacement[node as usize * dim + axis]).sum()
            };
            part.add(self.arm(x), std::array::from_fn(|axis| if axis < dim { component(axis) } else { 0.0 }));
            Ok(())
        })?;
        Ok(part)
    }
}
