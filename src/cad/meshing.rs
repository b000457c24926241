//! Has Gmsh mesh solids with straight tetrahedra, and tell their true surfaces.

use std::path::Path;

use itertools::Itertools;

use super::gmsh::Failure;
use super::grading::Grading;
use super::motion::Motion;
use super::{Assembly, Solid};
use crate::mesh::blending::{Blending, DEGREE};
use crate::mesh::figure::Transform;
use crate::mesh::gmsh::{File, Patches};
use crate::mesh::{Coordinates, Mesh, Order, Point, classes, point};

/// Where Gmsh fails, or curved facets fold the cells behind them, it is asked for a graded mesh with this many times the
/// facets on a circle.
const RETRIES: [f64; 6] = [1.0, 1.0, 1.1, 1.4, 2.0, 3.5];
/// Gmsh's time limit in seconds: for any solid, for each face, and for each cell.
const SECONDS: [f64; 3] = [60.0, 0.1, 5e-4];
const MOST_CELLS: f64 = 1e8;
/// The volume of a regular tetrahedron with edges of length one.
const REGULAR_VOLUME: f64 = 0.118;

#[derive(Clone, Copy, PartialEq)]
pub struct Fineness {
    /// The longest edge, in the file's unit.
    pub size: f64,
    /// The fewest facets around a circle.
    pub chords: f64,
}

pub struct Meshed {
    pub blending: Blending,
    /// How many cells had to be straightened.
    pub straightened: usize,
}

/// The straight cells of some solids as Gmsh has made them, each facet labelled with its face's number.
struct Part {
    cells: Mesh,
    patches: Patches,
    /// The motion to the solids' place, after Gmsh's lengths have been turned into the file's.
    motion: Motion,
}

impl Assembly {
    /// The solid that is meshed in place of this one.
    pub fn original(&self, solid: usize) -> usize {
        self.solids[solid].original.0
    }

    /// Meshes solids as one part. `size_of` gives the fineness for a solid of some area.
    pub fn mesh(&self, solids: &[usize], size_of: &dyn Fn(f64) -> Fineness) -> Result<Meshed, String> {
        let near = |&[a, b]: &[usize; 2]| {
            let [a, b] = [a, b].map(|it| self.solids[solids[it]].bounds);
            a.grown(1e-6 * a.diagonal()).meets(b)
        };
        let clusters = classes(solids.len(), (0..solids.len()).array_combinations().filter(near));
        let clusters = clusters.into_iter().zip(solids.iter().copied()).into_group_map().into_values().sorted();
        let mut parts = Vec::new();
        for cluster in clusters {
            let alone = |&solid: &usize| self.mesh_alone(solid, size_of(self.solids[self.original(solid)].area()));
            let each: Vec<Part> = cluster.iter().map(alone).try_collect()?;
            match each.len() {
                1 => parts.extend(each),
                _ => parts.push(self.mesh_joined(&cluster, &each, size_of)?),
            }
        }
        let mut blending = self.blend(&parts.iter().collect_vec());
        Ok(Meshed { straightened: blending.unfold(), blending })
    }

    /// A copy of the mesh of the solid's original, with the names of its own faces.
    fn mesh_alone(&self, solid: usize, fineness: Fineness) -> Result<Part, String> {
        let Solid { original: (original, motion), faces, .. } = &self.solids[solid];
        let mut part = self.attempt(&[*original], fineness).map_err(|cause| self.refusal(&[solid], &cause))?;
        for names in part.cells.labels.iter_mut().filter(|names| !names.is_empty()) {
            let own = self.solids[*original].faces.iter().position(|face| names.contains(&face.tag.to_string()));
            let own = own.map(|index| &faces[index]).into_iter();
            *names = own.flat_map(|face| face.name.clone().into_iter().chain([face.tag.to_string()])).collect();
        }
        Ok(Part { motion: *motion, ..part })
    }

    /// Solids that touch get one conforming mesh. That renumbers their faces, which therefore take the names that the meshes
    /// of the solids `alone` have in the same place.
    fn mesh_joined(&self, solids: &[usize], alone: &[Part], size_of: &dyn Fn(f64) -> Fineness) -> Result<Part, String> {
        let largest = solids.iter().map(|&solid| self.solids[solid].area()).fold(0.0, f64::max);
        let mut part = self.attempt(solids, size_of(largest)).map_err(|cause| self.refusal(solids, &cause))?;
        let curved = |blending: Blending| {
            let mut mesh = blending.cells.clone().elevated();
            blending.bend(&mut mesh, &(0..blending.cells.cell_count() as u32).collect_vec());
            mesh
        };
        let [joined, apart] = [vec![&part], alone.iter().collect()].map(|parts| curved(self.blend(&parts)));
        let [volume, sum] = [&joined, &apart].map(|mesh| mesh.measure(Coordinates::default()));
        if sum - volume
            > 1e-3 * solids.iter().map(|&it| self.solids[it].volume).fold(f64::INFINITY, f64::min) + 2e-4 * sum
        {
            return Err(format!(
                "solids {} of {} overlap; cut one out of the other",
                self.list(solids),
                self.path.display()
            ));
        }
        for (facet, own_label) in joined.skin.iter().zip(part.cells.skin.iter().map(|it| it.label)).unique_by(|it| it.1)
        {
            let own = joined.facet_map(facet.cell as usize, facet.side.into());
            let (x, normal) = (own.position_at(own.shape.centre()), own.normal());
            let maps = apart.skin.iter().map(|it| (it.label, apart.facet_map(it.cell as usize, it.side.into())));
            let near = maps.filter(|(_, map)| {
                map.bounds().grown(map.bounds().diagonal()).contains(x) && point::dot(map.normal(), normal) > 0.0
            });
            let misses =
                near.map(|(label, map)| (point::distance(map.position_at(map.shape.clamp(map.locate(x))), x), label));
            let label = misses.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |nearest| nearest.1);
            part.cells.labels[own_label as usize].clone_from(&apart.labels[label as usize]);
        }
        Ok(part)
    }

    fn refusal(&self, solids: &[usize], cause: &str) -> String {
        format!("cannot mesh solid {} of {}: {cause}", self.list(solids), self.path.display())
    }

    /// Meshes with ever more facets on the curves, until the cells can follow those. Failing that, it takes the mesh with
    /// the fewest folded cells.
    fn attempt(&self, solids: &[usize], Fineness { size, chords }: Fineness) -> Result<Part, String> {
        let all = || solids.iter().map(|&solid| &self.solids[solid]);
        let cells = all().map(|solid| solid.volume / (REGULAR_VOLUME * size.powi(3))).sum::<f64>();
        if cells > MOST_CELLS {
            return Err(format!(
                "its mesh would have about {cells:.1e} cells; give a larger `size`, in the model's unit"
            ));
        }
        let seconds = SECONDS[0] + SECONDS[1] * all().map(|it| it.faces.len() as f64).sum::<f64>() + SECONDS[2] * cells;
        let (mut best, mut failure) = (None::<(usize, Part)>, String::new());
        let mut grading = Grading::default();
        for factor in RETRIES {
            let size = size * self.unit.unwrap_or(1.0) / factor.sqrt();
            let script = script(&all().map(|it| it.tag).collect_vec(), size, chords * factor, &grading.script());
            match self.folder.outcome_of(&script, seconds).and_then(|done| read(&done).map_err(Failure::Refused)) {
                Ok(part) => {
                    let folded = self.blend(&[&part]).folded().len();
                    log::debug!(
                        "solid {} has {} cells, and {folded} are folded",
                        self.list(solids),
                        part.cells.cell_count()
                    );
                    if folded == 0 {
                        return Ok(part);
                    }
                    // Finer meshes no longer help once the folded cells have stopped getting far fewer.
                    let is_last = factor > RETRIES[2] && best.as_ref().is_some_and(|best| best.0 < 2 * folded);
                    grading.learn(&part.cells, &part.patches, size);
                    best = best.filter(|best| best.0 <= folded).or(Some((folded, part)));
                    if is_last {
                        break;
                    }
                }
                Err(Failure::Refused(cause)) => failure = cause,
                Err(Failure::Final(cause)) => return Err(cause),
            }
        }
        best.map(|best| best.1)
            .ok_or(format!("{failure}; repair the solid or remove its tiny details, or try a `size`"))
    }

    /// Puts parts in their places, as one mesh that can be bent onto their surfaces.
    fn blend(&self, parts: &[&Part]) -> Blending {
        let place = |part: &Part, at: Point| part.motion.apply(point::scale(at, 1.0 / self.unit.unwrap_or(1.0)));
        let (mut cells, mut owners) = (Mesh::new(3, Order::First), Vec::new());
        for &part in parts {
            owners.extend(part.cells.skin.iter().map(|_| (part, cells.points.len() as u32)));
            cells.append(&part.cells, |at| place(part, at));
        }
        Blending::new(cells, |facet, corners, sixths| {
            let (part, first) = owners[facet];
            Some(place(part, part.patches.node(corners.map(|it| part.cells.point(it - first)), sixths)?))
        })
    }
}

/// Sizes by curvature would fall to nothing at the tip of a cone, so they stop at a fraction of the shortest edge.
const LEAST_SIZE: &str = "curves() = Curve{:};
shortest = chords * size;
For i In {0 : #curves() - 1}
  length = Mass Curve{curves(i)};
  If (length > 1e-4 * size && length < shortest)
    shortest = length;
  EndIf
EndFor
Mesh.MeshSizeMin = shortest / (4 * chords);
";

fn script(tags: &[u32], size: f64, chords: f64, grading: &str) -> String {
    let join = if tags.len() > 1 { "BooleanFragments{Volume{Volume{:}}; Delete;}{}" } else { "" };
    // Gmsh 4.8 takes the count of chords from the second option, and later versions from the first.
    format!(
        "others() = Volume{{:}};\nothers() -= {{{tags}}};\nRecursive Delete {{Volume{{others()}};}}\n{join}
size = {size:.3e};\nchords = {chords:.0};\n{LEAST_SIZE}Mesh.MeshSizeMax = size;\nMesh.MeshSizeFromCurvature = chords;\nMesh.MinimumElementsPerTwoPi = chords;
Mesh.MinimumCirclePoints = chords;\nMesh.MeshOnlyVisible = 1;\nMesh.Binary = 1;
{grading}Hide {{:}}\nRecursive Show {{Volume{{Volume{{:}}}};}}
faces() = Unique(Abs(CombinedBoundary{{Volume{{Volume{{:}}}};}}));
For i In {{0 : #faces() - 1}}\n  Physical Surface(faces(i)) = {{faces(i)}};\nEndFor
Physical Volume(1) = {{Volume{{:}}}};\nMesh 3;\nSave \"cells.msh\";
Delete {{Volume{{Volume{{:}}}};}}\nSetOrder {DEGREE};\nSave \"patches.msh\";\n",
        tags = tags.iter().join(", ")
    )
}

fn read(folder: &Path) -> Result<Part, String> {
    let unusable = |_| "Gmsh has made no sound cells of it".to_owned();
    let file = File::read(&folder.join("cells.msh")).map_err(unusable)?;
    let (cells, _) = file.pick(None, "").and_then(|all| file.mesh(&all, &Transform::default())).map_err(unusable)?;
    let patches = Patches::read(&folder.join("patches.msh")).map_err(unusable)?;
    let corners = |facet| cells.facet_nodes(facet, Order::First).map(|node| cells.point(node)).collect_array();
    let has_patch = |facet| corners(facet).and_then(|corners| patches.node(corners, [2; 3])).is_some();
    match cells.dim == 3 && cells.skin.iter().all(has_patch) {
        true => Ok(Part { cells, patches, motion: Motion::NONE }),
        false => Err(unusable(String::new())),
    }
}
