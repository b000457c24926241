//! Numbers for keys that are usually dense but may be huge.

use rustc_hash::FxHashMap;

pub struct Numbering {
    /// Keys below this limit are looked up in a table, so the limit bounds the table's memory.
    limit: u64,
    table: Vec<u32>,
    others: FxHashMap<u64, u32>,
}

const NONE: u32 = u32::MAX;

impl Numbering {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit as u64, table: Vec::new(), others: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<u32> {
        let entry = if key < self.limit { self.table.get(key as usize) } else { self.others.get(&key) };
        entry.copied().filter(|&number| number != NONE)
    }

    /// The number that a key has, or else `fresh`, which it then has.
    #[inline]
    pub fn number(&mut self, key: u64, fresh: u32) -> u32 {
        if key >= self.limit {
            return *self.others.entry(key).or_insert(fresh);
        }
        if key as usize >= self.table.len() {
            self.table.resize(key as usize + 1, NONE);
        }
        let entry = &mut self.table[key as usize];
        if *entry == NONE {
            *entry = fresh;
        }
        *entry
    }
}
