mod generated;
mod written;

use super::*;
use crate::mesh::Mesh;
use crate::mesh::figure::Transform;

fn mesh_of(file: &File, groups: Option<&[&str]>) -> Result<Mesh, String> {
    let groups: Option<Vec<String>> = groups.map(|groups| groups.iter().map(|group| group.to_string()).collect());
    let (mesh, _) = file.mesh(&file.pick(groups.as_deref(), "part")?, &Transform::default())?;
    mesh.assert_sound();
    Ok(mesh)
}
