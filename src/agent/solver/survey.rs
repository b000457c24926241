//! Reads the subdomains that come from mesh files. The rank that reads one becomes its lead.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::Path;

use itertools::Itertools;

use crate::adviser::Outline;
use crate::agent::messages::{Contents, Survey};
use crate::agent::on_threads;
use crate::bus::Bus;
use crate::fault::{Fault, Result};
use crate::mesh::gmsh::{File, Selection};
use crate::mesh::{Coordinates, Mesh};
use crate::model::{Geometry, Model, Subdomain};

/// The meshes that this rank has read, by subdomain.
pub type Stored = BTreeMap<usize, Mesh>;

/// Each rank reads the files of an equal run of its job's subdomains, sorted by file, so that few ranks read any one.
pub fn read_mesh_files(model: &Model, bus: &Bus<'_>) -> Result<(Stored, Vec<Survey>)> {
    let (rank, ranks) = (bus.rank() - bus.job_ranks().start, bus.job_ranks().len());
    let hosted = model.subdomains.iter().enumerate().filter(|(index, _)| bus.hosts(*index));
    let all = hosted.filter_map(|(index, subdomain)| Some((subdomain.mesh_file()?, index))).sorted().collect_vec();
    let with_readers = all.iter().enumerate().map(|(place, &(path, user))| (path, user, place * ranks / all.len()));
    let with_readers = with_readers.collect_vec();
    let of_file = |users: &[(&Path, usize, usize)]| {
        let readers = users.iter().map(|user| user.2).dedup().collect_vec();
        let Some(reader) = readers.iter().position(|&reader| reader == rank) else { return Ok(Vec::new()) };
        read_file(model, users[0].0, &users.iter().map(|user| user.1).collect_vec(), [reader, readers.len()])
    };
    let read = on_threads(with_readers.chunk_by(|a, b| a.0 == b.0).collect_vec(), of_file)?;
    Ok(read.into_iter().flatten().map(|(mesh, survey)| ((survey.subdomain, mesh), survey)).unzip())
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
fn read_file(model: &Model, path: &Path, users: &[usize], turn: [usize; 2]) -> Result<Vec<(Mesh, Survey)>> {
    // The fault has the same words on every rank that reads the file, so that it is printed once.
    let file = File::read(path).map_err(|cause| Fault::input(&model.subdomains[users[0]].geometry.place, cause))?;
    let size = |user: usize| select(&file, &model.subdomains[user]).map_or(0, |selection| file.cell_count(&selection));
    let users = share_of(users, size, turn);
    on_threads(&users, |&index| {
        let subdomain = &model.subdomains[index];
        let selection = select(&file, subdomain)?;
        let mesh = file.mesh(&selection, &subdomain.transform).map_err(|cause| subdomain.fault(cause))?;
        let used_groups = selection.groups().to_vec();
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
        let contents = || Contents {
            groups: file.cell_groups(),
            ungrouped_cells: file.ungrouped_cells(),
            is_periodic: file.is_periodic(),
        };
        let survey =
            Survey { subdomain: index, dim: mesh.dim, outline, used_groups, file: (index == users[0]).then(contents) };
        Ok((mesh, survey))
    })
}

fn select(file: &File, subdomain: &Subdomain) -> Result<Selection> {
    let Geometry::File { groups, .. } = &subdomain.geometry.value else { unreachable!("only files are read") };
    let place = groups.as_ref().map_or(&subdomain.geometry.place, |groups| &groups.place);
    let wanted = groups.as_ref().map(|groups| &groups.value[..]);
    file.pick(wanted, &subdomain.name).map_err(|cause| subdomain.fault_at(place, cause))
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
