//! Makes the first meshes of the subdomains that are no plain figures. The rank that makes one becomes its lead.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::Path;

use itertools::Itertools;

use super::solids;
use crate::adviser::Outline;
use crate::agent::held::Held;
use crate::agent::messages::{Contents, Survey};
use crate::agent::on_threads;
use crate::bus::Bus;
use crate::cad::Meshed;
use crate::fault::{Fault, Result};
use crate::mesh::figure::Transform;
use crate::mesh::generate::Sketch;
use crate::mesh::gmsh::{File, Selection};
use crate::mesh::{Coordinates, Mesh, Order};
use crate::model::{Geometry, Model, Selector, Subdomain};

/// The meshes that this rank holds, by subdomain.
pub type Stored = BTreeMap<usize, Held>;

pub fn survey_shapes(model: &Model, bus: &Bus<'_>) -> Result<(Stored, Vec<Survey>)> {
    let turn = [bus.rank() - bus.job_ranks().start, bus.job_ranks().len()];
    let hosted = (0..model.subdomains.len()).filter(|&index| bus.hosts(index)).collect_vec();
    let all = Fault::collect([read_mesh_files(model, &hosted, turn), mesh_solids(model, &hosted, turn)])?;
    Ok(all.into_iter().flatten().map(|(held, survey)| ((survey.subdomain, held), survey)).unzip())
}

/// Each rank reads the files of an equal run of its job's subdomains, sorted by file, so that few ranks read any one.
fn read_mesh_files(model: &Model, hosted: &[usize], [rank, ranks]: [usize; 2]) -> Result<Vec<(Held, Survey)>> {
    let all =
        hosted.iter().filter_map(|&index| Some((model.subdomains[index].mesh_file()?, index))).sorted().collect_vec();
    let with_readers = all.iter().enumerate().map(|(place, &(path, user))| (path, user, place * ranks / all.len()));
    let with_readers = with_readers.collect_vec();
    let of_file = |users: &[(&Path, usize, usize)]| {
        let readers = users.iter().map(|user| user.2).dedup().collect_vec();
        let Some(reader) = readers.iter().position(|&reader| reader == rank) else { return Ok(Vec::new()) };
        read_file(model, users[0].0, &users.iter().map(|user| user.1).collect_vec(), [reader, readers.len()])
    };
    Ok(on_threads(with_readers.chunk_by(|a, b| a.0 == b.0).collect_vec(), of_file)?.into_iter().flatten().collect())
}

/// The ranks take the solids in turn. One of each shape comes first, so that Gmsh works on different shapes side by side,
/// and their copies find the meshes in the cache.
fn mesh_solids(model: &Model, hosted: &[usize], [rank, ranks]: [usize; 2]) -> Result<Vec<(Held, Survey)>> {
    let geometry = |index: usize| &model.subdomains[index].geometry.value;
    let shape = |index: usize| match geometry(index) {
        Geometry::Cad { assembly, solids } => (Some(&assembly.path), assembly.original(solids[0])),
        _ => (None, index),
    };
    let is_solid = |&index: &usize| geometry(index).figure().is_none() && geometry(index).mesh_file().is_none();
    let mut seen = std::collections::HashSet::new();
    let (firsts, copies): (Vec<_>, Vec<_>) =
        hosted.iter().copied().filter(is_solid).partition(|&it| seen.insert(shape(it)));
    let mesh = |index: usize| {
        let subdomain = &model.subdomains[index];
        solids::mesh(model, index)
            .and_then(|meshed| of_solid(subdomain, index, meshed))
            .map_err(|cause| subdomain.fault(cause))
    };
    let mut all = on_threads(firsts.iter().copied().skip(rank).step_by(ranks), mesh)?;
    all.extend(on_threads(
        copies.into_iter().skip((rank + ranks - firsts.len() % ranks) % ranks).step_by(ranks),
        mesh,
    )?);
    Ok(all)
}

fn of_solid(
    subdomain: &Subdomain,
    index: usize,
    Meshed { blending, straightened }: Meshed,
) -> Result<(Held, Survey), String> {
    let sketch = Sketch::of_solid(blending, &subdomain.transform);
    let mut survey = of_mesh(index, &sketch.mesh(Order::Second)?);
    survey.outline.stored = Some((Order::First, sketch.plain().points.len()));
    survey.warnings.extend((straightened > 0).then(|| {
        format!(
            "{straightened} cell(s) of subdomain \"{}\" were straightened, since its curved surfaces would have tangled them; the \
             error bars leave out that change of its shape, which a smaller `size` avoids",
            subdomain.name
        )
    }));
    Ok((Held::Solid(sketch), survey))
}

fn of_mesh(index: usize, mesh: &Mesh) -> Survey {
    let sag = mesh.skin.iter().map(|facet| facet.sag.convex + facet.sag.concave).fold(0.0, f64::max);
    let surface: f64 =
        mesh.skin.iter().map(|facet| mesh.facet_map(facet.cell as usize, facet.side.into()).measure()).sum();
    let measure = mesh.measure(Coordinates::default());
    let outline = Outline {
        bounds: mesh.bounds().grown(2.0 * sag),
        measure,
        thickness: 2.0 * measure / surface,
        stored: Some((mesh.order, mesh.points.len())),
    };
    Survey::new(index, mesh.dim, outline)
}

/// The subdomains of a file, its `users`, that fall to one of several readers, if each in turn, the largest first, goes
/// to the reader with the least work.
fn share_of(users: &[usize], size: impl Fn(usize) -> usize, [reader, readers]: [usize; 2]) -> Vec<usize> {
    let mut loads: BinaryHeap<_> = (0..readers).map(|reader| Reverse((0, reader))).collect();
    let mut own = Vec::new();
    for (Reverse(size), user) in users.iter().map(|&user| (Reverse(size(user) + 1), user)).sorted() {
        let Reverse((load, taker)) = &mut *loads.peek_mut().expect("there is a reader");
        *load += size;
        own.extend((*taker == reader).then_some(user));
    }
    own.sort_unstable();
    own
}

/// Reads this rank's share of a file's subdomains. `turn` says which of how many readers this rank is.
fn read_file(model: &Model, path: &Path, users: &[usize], turn: [usize; 2]) -> Result<Vec<(Held, Survey)>> {
    // The fault has the same words on every rank that reads the file, so that it is printed once.
    let file = File::read(path).map_err(|cause| Fault::input(&model.subdomains[users[0]].geometry.place, cause))?;
    let size = |user: usize| select(&file, &model.subdomains[user]).map_or(0, |selection| file.cell_count(&selection));
    let users = share_of(users, size, turn);
    on_threads(&users, |&index| {
        let subdomain = &model.subdomains[index];
        let selection = select(&file, subdomain)?;
        let ends = if let Geometry::Extrusion { ends, .. } = subdomain.geometry.value { Some(ends) } else { None };
        let transform = if ends.is_some() { Transform::default() } else { subdomain.transform };
        let (mesh, straightened) = file.mesh(&selection, &transform).map_err(|cause| subdomain.fault(cause))?;
        let (held, mut survey) = match ends {
            Some(ends) => solids::extrude_cells(model, index, &mesh, ends)
                .and_then(|blending| of_solid(subdomain, index, Meshed { blending, straightened: 0 }))
                .map_err(|cause| subdomain.fault(cause))?,
            None => {
                let names = model.boundaries_on(index).flat_map(|(_, boundary)| match &boundary.selector {
                    Selector::Faces { on: Some(on), .. } => &on.value[..],
                    _ => &[],
                });
                let ridges = file.ridges(&selection, &names.unique().collect_vec(), &transform);
                let survey = Survey { ridges, ..of_mesh(index, &mesh) };
                (Held::Mesh(mesh), survey)
            }
        };
        let contents = || Contents {
            groups: file.cell_groups(),
            ungrouped_cells: file.ungrouped_cells(),
            is_periodic: file.is_periodic(),
            straightened: file.straightened,
        };
        (survey.used_groups, survey.file) = (selection.groups().to_vec(), (index == users[0]).then(contents));
        survey.straightened = straightened;
        Ok((held, survey))
    })
}

fn select(file: &File, subdomain: &Subdomain) -> Result<Selection> {
    let shape = &subdomain.geometry.value;
    let shape = if let Geometry::Extrusion { base, .. } = shape { base } else { shape };
    let Geometry::File { groups, .. } = shape else { unreachable!("only files are read") };
    let place = groups.as_ref().map_or(&subdomain.geometry.place, |groups| &groups.place);
    let wanted = groups.as_ref().map(|groups| &groups.value[..]);
    file.pick(wanted, &subdomain.stem).map_err(|cause| subdomain.fault_at(place, cause))
}

#[cfg(test)]
mod tests {
    use super::share_of;

    #[test]
    fn the_readers_of_a_file_share_its_subdomains_by_size() {
        let share = |reader| share_of(&[0, 1, 2, 3, 4], |user| [20, 0, 100, 30, 40][user], [reader, 2]);
        assert_eq!([share(0), share(1)], [vec![2], vec![0, 1, 3, 4]]);
    }
}
