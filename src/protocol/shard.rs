//! Values in a subdomain's own numbering, which no splitting or placement changes.

use serde::{Deserialize, Serialize};

/// Some rows of one of a subdomain's tables. Several shards may have the same key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    pub table: String,
    pub subdomain: usize,
    pub keys: Vec<u64>,
    /// Each column has a value for each key.
    pub columns: Vec<Vec<f64>>,
}
