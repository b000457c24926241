//! One piece's rows of a table of the state.
//!
//! A node's key is its number in its subdomain's whole mesh. A ghost's key is made of its subdomain and its label.

use crate::local::LocalSystem;
use crate::model::Model;
use crate::protocol::{Field, Piece, PieceId, Shard};
use crate::space::{Ghost, Layout};

/// The table of the positions of some nodes, which show whether a mesh is still the same.
const LANDMARKS: &str = "landmarks";
const NODES_A_LANDMARK: u32 = 61;

/// Where one piece keeps its rows of a table. Each vector holds `components` numbers for each key.
pub struct Slot<'a> {
    pub table: String,
    pub field: Field,
    pub piece: PieceId,
    pub keys: Vec<u64>,
    pub components: usize,
    pub vectors: Vec<&'a mut [f64]>,
}

impl Slot<'_> {
    pub fn into_shard(self) -> Shard {
        let columns = self.vectors.iter().flat_map(|vector| {
            (0..self.components).map(|first| vector.iter().skip(first).step_by(self.components).copied().collect())
        });
        Shard {
            table: self.table,
            subdomain: self.piece.subdomain as usize,
            columns: columns.collect(),
            keys: self.keys,
        }
    }

    pub fn fill(self, shard: &Shard) {
        for (vector, columns) in self.vectors.into_iter().zip(shard.columns.chunks(self.components)) {
            for (first, column) in columns.iter().enumerate() {
                let places = vector.iter_mut().skip(first).step_by(self.components);
                places.zip(column).for_each(|(place, &value)| *place = value);
            }
        }
    }
}

fn keys(layout: &Layout) -> Vec<u64> {
    // Where two neighbours share a node, a piece has a ghost of it for each.
    let key = |ghost: &Ghost| {
        let label = ghost.shared_node.label;
        let subdomains = (((ghost.subdomain as u32) << 16) ^ label.subdomain) | (1 << 31);
        u64::from(subdomains) << 32 | u64::from(label.node)
    };
    let ghosts = layout.ghosts.iter().map(key);
    layout.piece.nodes.iter().map(|&node| node.into()).chain(ghosts).collect()
}

/// The name of the table of a field's values.
pub fn table_of(model: &Model, field: Field) -> String {
    let name = model.name_of(field);
    if field.is_named() { format!("field {name}") } else { name.into() }
}

/// A slot without its vectors.
pub fn slot<'a>(layout: &Layout, table: Option<&'static str>) -> Slot<'a> {
    let table = table.map_or_else(|| table_of(layout.model, layout.field), String::from);
    Slot {
        table,
        field: layout.field,
        piece: layout.piece.id,
        keys: keys(layout),
        components: layout.components,
        vectors: Vec::new(),
    }
}

pub fn landmarks(piece: &Piece) -> Shard {
    let marked = piece.nodes.iter().zip(&piece.mesh.points).filter(|(node, _)| *node % NODES_A_LANDMARK == 0);
    let (keys, points): (Vec<u64>, Vec<_>) = marked.map(|(&node, &point)| (u64::from(node), point)).unzip();
    let columns = (0..3).map(|axis| points.iter().map(|point| point[axis]).collect()).collect();
    Shard { table: LANDMARKS.into(), subdomain: piece.subdomain(), keys, columns }
}

/// The state of a steady piece with these values.
pub fn shards_of(local: &LocalSystem, mut values: Vec<f64>) -> [Shard; 2] {
    [Slot { vectors: vec![&mut values], ..slot(local.layout(), None) }.into_shard(), landmarks(&local.layout().piece)]
}
