//! Makes sure that no part of a mesh file is left out by accident.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::agent::messages::Survey;
use crate::fault::{Fault, Result};
use crate::mesh::gmsh::Group;
use crate::model::Model;

/// Refuses cell groups that no subdomain uses and the model does not ignore. Returns warnings.
pub fn check_groups(model: &Model, surveys: &[&Survey]) -> Result<Vec<String>> {
    let mut files = IndexMap::<_, Vec<&Survey>>::new();
    for survey in surveys {
        if let Some(path) = model.subdomains[survey.subdomain].mesh_file() {
            files.entry(path).or_default().push(survey);
        }
    }
    let is_ignored = |group: &Group| model.ignore_groups.iter().any(|name| group.is_called(&name.value));
    let (mut faults, mut all_groups) = (Vec::new(), Vec::new());
    let mut warnings = surveys.iter().flat_map(|survey| survey.warnings.clone()).collect_vec();
    for (path, users) in files {
        let (path, place) = (path.display(), &model.subdomains[users[0].subdomain].geometry.place);
        let contents = users.iter().find_map(|user| user.file.as_ref()).expect("the first reader tells");
        let used: std::collections::HashSet<i64> =
            users.iter().flat_map(|user| &user.used_groups).map(|group| group.number).collect();
        let unused =
            contents.groups.iter().filter(|group| !used.contains(&group.number) && !is_ignored(group)).join(", ");
        if !unused.is_empty() {
            let cause = format!(
                "no subdomain uses these cell groups of {path}: {unused}; give each a subdomain, or list it in `ignore_groups`"
            );
            faults.push(Fault::input(place, cause));
        }
        if contents.ungrouped_cells > 0 && contents.groups.len() > 1 {
            warnings.push(format!(
                "{} cells of {path} are in no physical group, and are left out",
                contents.ungrouped_cells
            ));
        }
        let straightened = contents.straightened + users.iter().map(|user| user.straightened).sum::<usize>();
        if straightened > 0 {
            warnings.push(format!(
                "{straightened} tangled cell(s) of {path} were straightened, which changes the shape a little there; a finer mesh \
                 or Gmsh's `-optimize_ho` avoids that"
            ));
        }
        if contents.is_periodic {
            warnings.push(format!(
                "{path} has periodic sides, which are not tied to each other: each is insulated and free unless a \
                 boundary claims it"
            ));
        }
        all_groups.extend(&contents.groups);
    }
    for name in model.ignore_groups.iter().filter(|name| !all_groups.iter().any(|group| group.is_called(&name.value))) {
        warnings.push(format!(
            "{}: no mesh file has the cell group \"{}\" that `ignore_groups` names",
            name.place, name.value
        ));
    }
    Fault::any(faults).map(|()| warnings)
}
