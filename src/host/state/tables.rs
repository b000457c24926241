//! A checkpoint's tables on a head, which hands each rank the rows that it wants.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::fault::{Fault, Result};
use crate::protocol::Shard;

/// The one table whose rows add up over the pieces that have them. In other tables, rows with the same key are equal.
pub const HEAT_DRAWN: &str = "heat drawn";

/// One table of one subdomain, whole.
#[derive(Default)]
struct Table {
    rows: FxHashMap<u64, usize>,
    columns: Vec<Vec<f64>>,
    is_summed: bool,
}

impl Table {
    fn new(shards: Vec<Shard>, is_summed: bool) -> Self {
        let mut table = Self { is_summed, ..Self::default() };
        table.rows.reserve(shards.iter().map(|shard| shard.keys.len()).sum());
        for Shard { keys, columns, .. } in shards {
            table.columns.resize(columns.len(), Vec::new());
            for (index, key) in keys.into_iter().enumerate() {
                let next = table.rows.len();
                let row = *table.rows.entry(key).or_insert(next);
                for (whole, part) in table.columns.iter_mut().zip(&columns) {
                    if row == next {
                        whole.push(part[index]);
                    } else if is_summed {
                        whole[row] += part[index];
                    }
                }
            }
        }
        table
    }

    /// The columns at these keys, or `None` if a key is unknown. The first caller to ask for a summed row gets the
    /// whole sum.
    fn take(&mut self, keys: &[u64]) -> Option<Vec<Vec<f64>>> {
        let keys = keys.iter().take_while(|_| !self.columns.is_empty());
        let rows: Vec<usize> = keys.map(|key| self.rows.get(key).copied()).collect::<Option<_>>()?;
        let take = |value: &mut f64| if self.is_summed { std::mem::take(value) } else { *value };
        Some(self.columns.iter_mut().map(|column| rows.iter().map(|&row| take(&mut column[row])).collect()).collect())
    }
}

/// A cache of the tables that the last rank has asked for, since the next is likely to need some of them too.
#[derive(Default)]
pub struct Tables(FxHashMap<(String, usize), Table>);

impl Tables {
    pub fn fill(
        &mut self,
        mut wanted: Vec<Shard>,
        read: impl Fn(&str, usize) -> Result<Vec<Shard>>,
        other_mesh: impl Fn(usize) -> Fault,
    ) -> Result<Vec<Shard>> {
        let subdomains = wanted.iter().map(|shard| shard.subdomain).sorted().dedup().collect_vec();
        self.0.retain(|(_, subdomain), table| {
            table.is_summed || subdomains.is_empty() || subdomains.binary_search(subdomain).is_ok()
        });
        for shard in &mut wanted {
            let name = (shard.table.clone(), shard.subdomain);
            if !self.0.contains_key(&name) {
                self.0.insert(name.clone(), Table::new(read(&name.0, name.1)?, name.0 == HEAT_DRAWN));
            }
            let table = self.0.get_mut(&name).expect("it was just read");
            shard.columns = table.take(&shard.keys).ok_or_else(|| other_mesh(shard.subdomain))?;
        }
        Ok(wanted)
    }
}
