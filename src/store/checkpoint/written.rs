//! The time steps that a run has written, kept so that a resumed run can write them again, however it is split.

use itertools::Itertools;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::archive::{Archive, Attempt};
use super::{CheckpointFolder, name, unreadable};
use crate::fault::Result;
use crate::mesh::point::rounded;
use crate::protocol::{Shard, Slice};
use crate::store::{Array, Block, Writer};

#[derive(Clone, Serialize, Deserialize)]
pub struct StepsFile {
    pub serial: u64,
    pub checksum: String,
    pub times: Vec<f64>,
}

impl StepsFile {
    /// The times that the file covers, as words for a message.
    pub fn span(&self) -> String {
        match self.times[..] {
            [first, .., last] => format!("from t = {} to {}", rounded(first), rounded(last)),
            _ => format!("at t = {}", self.times.iter().map(|&time| rounded(time)).join("")),
        }
    }
}

fn table(step: usize) -> String {
    format!("step {step}")
}

impl CheckpointFolder {
    /// Begins a time step: the blocks that follow belong to this time.
    pub fn begin_step(&mut self, time: f64) {
        let (draft, mut times) = self.open_steps.take().unwrap_or_else(|| (self.draft("steps"), Vec::new()));
        times.push(time);
        self.open_steps = Some((draft, times));
    }

    /// Adds a block to the present step. The block's `nodes` must be filled in.
    pub fn keep(&mut self, block: &Block) {
        let (draft, times) = self.open_steps.as_mut().expect("a step has begun");
        draft.add(Shard {
            table: table(times.len() - 1),
            subdomain: block.subdomain,
            keys: block.nodes.iter().map(|&node| node.into()).collect(),
            columns: block.arrays.iter().flat_map(|table| table.columns()).map(|column| column.to_vec()).collect(),
        });
    }

    pub fn check_steps(&self) -> Result<()> {
        self.open_steps.iter().try_for_each(|(draft, _)| draft.check()).map_err(|error| self.failure(error))
    }

    pub(super) fn close_steps(&mut self) -> Attempt<()> {
        if let Some((draft, times)) = self.open_steps.take() {
            let checksum = draft.seal(&[], &self.folder.join(name("steps", self.serial)))?;
            self.steps.push(StepsFile { serial: self.serial, checksum, times });
        }
        Ok(())
    }

    pub fn forget_steps(&mut self) {
        (self.steps, self.open_steps) = (Vec::new(), None);
    }

    /// Writes the kept steps to a new result. `rows` has, for each subdomain, the place of each of its nodes in that
    /// result.
    pub fn replay(&self, writer: &mut Writer, arrays: &[Array], rows: &[Vec<u32>]) -> Result<()> {
        for file in self.steps.iter().filter(|file| !self.lost.contains(&file.serial)) {
            let path = self.folder.join(name("steps", file.serial));
            let archive = Archive::open(&path).map_err(|error| unreadable(&path, error))?;
            for (step, &time) in file.times.iter().enumerate() {
                writer.begin_step(time);
                for (subdomain, rows) in rows.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
                    let shards = archive.shards(&table(step), subdomain).map_err(|error| unreadable(&path, error))?;
                    let arrays = arrange(&shards, arrays, rows).ok_or_else(|| unreadable(&path, "its mesh differs"))?;
                    writer.write(Block { subdomain, first: Slice::default(), mesh: None, nodes: Vec::new(), arrays });
                }
            }
        }
        writer.check()
    }
}

fn arrange(shards: &[Shard], arrays: &[Array], rows: &[u32]) -> Option<Vec<Array2<f64>>> {
    let mut tables = arrays.iter().map(|array| Array2::zeros((rows.len(), array.width()))).collect_vec();
    for shard in shards {
        let places: Vec<u32> =
            shard.keys.iter().map(|&node| rows.get(node as usize).copied()).collect::<Option<_>>()?;
        for (mut column, values) in tables.iter_mut().flat_map(|table| table.columns_mut()).zip(&shard.columns) {
            places.iter().zip(values).for_each(|(&row, &value)| column[row as usize] = value);
        }
    }
    (shards.iter().map(|shard| shard.keys.len()).sum::<usize>() == rows.len()).then_some(tables)
}
