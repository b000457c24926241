//! Shares out the runs of a sweep, and orders them so that each can reuse much of the one before.

use itertools::{Itertools, izip};

use super::axis::number;
use super::{Row, Sweep};
use crate::model::Model;

/// What runs that differ along one axis have in common, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Common {
    /// The key is no parameter, and may change anything.
    Nothing,
    /// The parameter changes the shapes.
    Laws,
    Meshes,
    Matrices,
}

impl Sweep {
    /// What each axis leaves alone, judged by one other value of it. `model` is that of the `row`.
    pub(super) fn classify(&self, row: &Row, model: &Model) -> Vec<Common> {
        let of_axis = |index: usize| {
            let (axis, mut other) = (&self.axes[index], row.clone());
            other[index] = (row[index] + 1) % axis.values.len();
            match self.model_of(&other) {
                _ if !model.parameters.contains_key(axis.key.trim_start_matches("parameters.")) => Common::Nothing,
                Ok(other) if !model.shares_pieces_with(&other) => Common::Laws,
                Ok(other) if model.digest_without_loads() == other.digest_without_loads() => Common::Matrices,
                _ => Common::Meshes,
            }
        };
        (0..self.axes.len()).map(of_axis).collect()
    }

    /// The `rows` that fall to one of so many groups of ranks, in the order in which it is to solve them.
    pub(super) fn share(&self, rows: Vec<Row>, common: &[Common], [group, groups]: [usize; 2]) -> Vec<Row> {
        let axes = (0..common.len()).sorted_by_key(|&axis| common[axis]).collect_vec();
        let below =
            |row: &Row, limit: Common| axes.iter().filter(|&&it| common[it] < limit).map(|&it| row[it]).collect_vec();
        let rows =
            rows.into_iter().sorted_by_cached_key(|row| axes.iter().map(|&axis| row[axis]).collect_vec()).collect_vec();
        // Runs that share no meshes are dealt in turn, since their cost tends to grow along an axis.
        if common.iter().all(|&it| it < Common::Meshes) {
            return rows.into_iter().skip(group).step_by(groups).collect();
        }
        let mut own = rows[group * rows.len() / groups..(group + 1) * rows.len() / groups].to_vec();
        // The extreme loads come first, since their error bars then bound those of the loads between them.
        for run in own.chunk_by_mut(|a, b| below(a, Common::Matrices) == below(b, Common::Matrices)) {
            let value = |row: &Row, axis: usize| number(&self.axes[axis].values[row[axis]]);
            let ends = (0..common.len())
                .map(|axis| run.iter().map(|row| value(row, axis)).minmax().into_option())
                .collect_vec();
            let is_inner = |row: &Row, axis: usize, ends: &Option<_>| {
                ends.is_some_and(|(low, high)| ![low, high].contains(&value(row, axis)))
            };
            run.sort_by_cached_key(|row| izip!(0.., &ends).filter(|&(axis, ends)| is_inner(row, axis, ends)).count());
        }
        own
    }
}
