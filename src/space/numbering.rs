//! Which degrees of freedom are unknown, and their numbers.

use rustc_hash::FxHashMap;

use super::Layout;
use crate::protocol::{Label, Unknown};

/// Marks a degree of freedom that has no unknown.
pub const NONE: u32 = u32::MAX;

pub struct Numbering {
    /// The number of each degree of freedom's unknown, or `NONE`.
    pub unknowns: Vec<u32>,
    pub count: usize,
    /// The unknowns that other pieces may share, each with one of its degrees of freedom.
    pub labelled: FxHashMap<Unknown, u32>,
}

impl Numbering {
    /// Numbers the labelled unknowns first. The ghosts of subdomains for which `is_given` holds get no unknowns.
    pub fn new(layout: &Layout, is_given: impl Fn(usize) -> bool) -> Self {
        Self::without(layout, is_given, &[])
    }

    /// Like `new`. The degrees of freedom that `is_absent` marks get no unknowns either.
    pub fn without(layout: &Layout, is_given: impl Fn(usize) -> bool, is_absent: &[bool]) -> Self {
        const PENDING: u32 = NONE - 1;
        let (mesh, components) = (&*layout.mesh, layout.components);
        let mut unknowns = vec![PENDING; layout.dof_count()];
        if !mesh.is_filled_by(layout.element) {
            unknowns.fill(NONE);
            for &node in (0..mesh.cell_count()).flat_map(|cell| layout.cell_nodes(cell)) {
                unknowns[node as usize * components..][..components].fill(PENDING);
            }
        }
        unknowns.iter_mut().zip(is_absent).filter(|it| *it.1).for_each(|it| *it.0 = NONE);
        let mut labelled = FxHashMap::<Unknown, u32>::default();
        for (node, subdomain, shared_node) in layout.shared_nodes() {
            for component in 0..components as u8 {
                let (dof, next) = (node * components + usize::from(component), labelled.len() as u32);
                unknowns[dof] = if is_given(subdomain)
                    || is_absent.get(dof) == Some(&true)
                    || shared_node.constraints.iter().any(|constraint| constraint.component == component)
                {
                    NONE
                } else {
                    let label = shared_node.terminal().map_or(shared_node.label, Label::of_terminal);
                    let first = *labelled.entry(Unknown { label, component }).or_insert(dof as u32) as usize;
                    if first == dof { next } else { unknowns[first] }
                };
            }
        }
        let mut count = labelled.len();
        for unknown in unknowns.iter_mut().filter(|unknown| **unknown == PENDING) {
            *unknown = count as u32;
            count += 1;
        }
        Self { unknowns, count, labelled }
    }

    /// Each free degree of freedom, with the number of its unknown.
    pub fn free(&self) -> impl Iterator<Item = (usize, usize)> {
        self.unknowns
            .iter()
            .enumerate()
            .filter(|(_, unknown)| **unknown != NONE)
            .map(|(dof, &unknown)| (dof, unknown as usize))
    }
}
