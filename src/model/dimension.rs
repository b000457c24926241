//! Whether the model is 2D or 3D, and what disagrees with that.

use super::Placed;
use super::item::Item;
use super::reader::Reader;

/// Something that makes sense in one number of dimensions only.
pub struct Clue {
    item: Item,
    dim: usize,
    what: String,
    is_shape: bool,
}

impl Reader {
    pub fn implies_dimension(&mut self, item: &Item, dim: usize, what: impl Into<String>) {
        self.clues.push(Clue { item: item.clone(), dim, what: what.into(), is_shape: false });
    }

    pub fn shape_has_dimension(&mut self, item: &Item, dim: usize) {
        self.clues.push(Clue { item: item.clone(), dim, what: "this shape".into(), is_shape: true });
    }
}

/// Decides the dimension, and reports the clues that disagree. Shapes decide if there are any, and among equals the
/// majority, so that the odd one out is blamed.
pub fn settle(reader: &mut Reader) -> Option<Placed<usize>> {
    let clues = std::mem::take(&mut reader.clues);
    let (shapes, others): (Vec<_>, Vec<_>) =
        clues.iter().filter(|clue| !clue.item.excused).partition(|clue| clue.is_shape);
    let voters = if shapes.is_empty() { &others } else { &shapes };
    let first = voters.first()?;
    let dissenters: Vec<_> = voters.iter().filter(|clue| clue.dim != first.dim).collect();
    let witness = if 2 * dissenters.len() > voters.len() { dissenters[0] } else { first };
    // While the shapes disagree, blame no other clue: each may be right for the shape that it belongs to.
    let suspects = if dissenters.is_empty() { &others } else { voters };
    for clue in suspects.iter().filter(|clue| clue.dim != witness.dim) {
        let reason = format!("{} ({}) makes the model {}D", witness.item.path, witness.item.place(), witness.dim);
        reader.report(&clue.item, format!("{} is for {}D, but {reason}; make them agree", clue.what, clue.dim));
    }
    if witness.dim == 2 {
        std::mem::take(&mut reader.faults_in_2d).iter().for_each(|(item, message)| reader.report(item, message));
    }
    Some(witness.item.placed(witness.dim))
}
