//! Reads the subdomains that come from mesh files. The rank that reads one becomes its lead.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::adviser::Outline;
use crate::agent::on_threads;
use crate::fault::{Fault, Result};
use crate::mesh::gmsh::{File, Group};
use crate::mesh::{Mesh, Space};
use crate::model::{Geometry, Model, Subdomain};

/// The meshes that this rank has read, by subdomain.
pub type Stored = BTreeMap<usize, Mesh>;

/// What the executive needs to know of a subdomain from a mesh file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub subdomain: usize,
    pub dim: usize,
    pub outline: Outline,
    pub used_groups: Vec<Group>,
    /// Of the whole file; only the first subdomain that a rank reads from it tells.
    pub file: Option<Contents>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub groups: Vec<Group>,
    pub ungrouped_cells: usize,
}

/// Each rank takes an equal run of the subdomains, sorted by file, so that few ranks read any one file.
pub fn read_mesh_files(model: &Model, rank: usize, ranks: usize) -> Result<(Stored, Vec<Survey>)> {
    let all =
        model.subdomains.iter().enumerate().filter_map(|(index, subdomain)| Some((subdomain.mesh_file()?, index)));
    let all = all.sorted().collect_vec();
    let own = &all[(rank * all.len()).div_ceil(ranks)..((rank + 1) * all.len()).div_ceil(ranks)];
    let files = own.chunk_by(|a, b| a.0 == b.0).collect_vec();
    let read = on_threads(files, |users| read_file(model, users[0].0, &users.iter().map(|user| user.1).collect_vec()))?;
    Ok(read.into_iter().flatten().map(|(mesh, survey)| ((survey.subdomain, mesh), survey)).unzip())
}

fn read_file(model: &Model, path: &Path, users: &[usize]) -> Result<Vec<(Mesh, Survey)>> {
    // The same words on every rank that reads the file, so that they are printed once.
    let first_user = model.subdomains.iter().find(|subdomain| subdomain.mesh_file() == Some(path));
    let place = &first_user.expect("the file has users").geometry.place;
    let file = File::read(path).map_err(|cause| Fault::input(place, cause))?;
    on_threads(users, |&index| {
        let subdomain = &model.subdomains[index];
        let (mesh, used_groups) = extract(&file, subdomain)?;
        let sag = mesh.skin.iter().map(|facet| facet.sag.convex + facet.sag.concave).fold(0.0, f64::max);
        let surface: f64 =
            mesh.skin.iter().map(|facet| mesh.facet_map(facet.cell as usize, facet.side.into()).measure()).sum();
        let thickness = 2.0 * mesh.measure(Space::default()) / surface;
        let outline = Outline {
            bounds: mesh.bounds().grown(2.0 * sag),
            thickness,
            stored: Some((mesh.order, mesh.points.len())),
        };
        let contents = || Contents { groups: file.cell_groups(), ungrouped_cells: file.ungrouped_cells() };
        let survey =
            Survey { subdomain: index, dim: mesh.dim, outline, used_groups, file: (index == users[0]).then(contents) };
        Ok((mesh, survey))
    })
}

fn extract(file: &File, subdomain: &Subdomain) -> Result<(Mesh, Vec<Group>)> {
    let Geometry::File { groups, .. } = &subdomain.geometry.value else { unreachable!("only files are read") };
    let place = groups.as_ref().map_or(&subdomain.geometry.place, |groups| &groups.place);
    let wanted = groups.as_ref().map(|groups| &groups.value[..]);
    let selection = file.pick(wanted, &subdomain.name).map_err(|cause| subdomain.fault_at(place, cause))?;
    let mesh = file.mesh(&selection, &subdomain.transform).map_err(|cause| subdomain.fault(cause))?;
    Ok((mesh, selection.groups().to_vec()))
}
