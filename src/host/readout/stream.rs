//! The fields as blocks of the result. A block is made only when it can be written, so no rank holds the whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;

use crate::bus::Bus;
use crate::host::Host;
use crate::linalg::axpy;
use crate::protocol::{Field, Piece, Topic};
use crate::readout::{Fields, Nodal};
use crate::store::{Array, Block, Cells, Quantity};
use crate::threads;

impl Host<'_> {
    /// `write` gets the block of every piece, numbered within its subdomain: on the head of the piece's job, or if the blocks
    /// `stay`, on the piece's own rank.
    pub async fn stream(
        &self,
        bus: &Bus<'_>,
        arrays: &[Array],
        [with_mesh, with_nodes]: [bool; 2],
        stay: bool,
        write: impl FnMut(Block),
    ) {
        // The displacement is read together with `u`.
        let subject = |array: &Array| if array.field.is_scalar() { array.field } else { Field::U };
        let is_flow = |array: &Array| self.model.is_flow(array.field);
        let subjects = arrays.iter().filter(|it| !is_flow(it)).map(subject).dedup().collect_vec();
        let fields = subjects.iter().map(|&field| self.fields(field)).collect_vec();
        let mut nodal = BTreeMap::new();
        for (&subject, fields) in subjects.iter().zip(&fields) {
            nodal.insert(subject, self.nodal_values(bus, fields).await);
        }
        let block = |(index, piece): (usize, &Arc<Piece>)| {
            let table = |array: &Array| match nodal.get(&subject(array)).and_then(|all| all[index].as_ref()) {
                _ if is_flow(array) => self.flow_table(piece, array),
                Some(nodal) => self.known(piece, array, nodal.table(array, piece.owned_points)),
                None => Array2::from_elem((piece.owned_points, array.width()), f64::NAN),
            };
            Block {
                subdomain: piece.subdomain(),
                first: piece.first,
                mesh: with_mesh.then(|| cells(piece)),
                nodes: if with_nodes { piece.nodes[..piece.owned_points].to_vec() } else { Vec::new() },
                arrays: arrays.iter().map(table).collect(),
            }
        };
        let blocks = self.space.pieces.iter().enumerate().map(block);
        if stay { blocks.for_each(write) } else { bus.funnel(Topic::Field, blocks, write).await }
    }

    /// The values of the velocity or the pressure at a piece's points, which are NaN outside the fluids.
    fn flow_table(&self, piece: &Piece, array: &Array) -> Array2<f64> {
        let mut table = Array2::from_elem((piece.owned_points, array.width()), f64::NAN);
        for (mut column, field) in table.columns_mut().into_iter().zip(array.field.0..) {
            let Some(local) = self.scalars.of(Field(field), piece.id) else { continue };
            let mut values = local.values.clone();
            local.layout().fill_other_points(&mut values);
            column.assign(&ndarray::aview1(&values[..piece.owned_points]));
        }
        table
    }

    /// Returns `table` with NaN for the values that an outside solver does not report.
    fn known(&self, piece: &Piece, array: &Array, mut table: Array2<f64>) -> Array2<f64> {
        let Some(surrogate) = piece.surrogates.get(&array.field) else { return table };
        let link = &self.outside_solver(piece.subdomain(), array.field).expect("a stand-in is beside its solver").link;
        for (mut row, &node) in table.rows_mut().into_iter().zip(&piece.nodes) {
            let is_known = match array.quantity {
                Quantity::Value | Quantity::Displacement => {
                    surrogate.has_field || link.ports.dofs.binary_search(&(node as usize * link.components)).is_ok()
                }
                _ => surrogate.has_field && link.subdomain.has_law(array.field),
            };
            if !is_known {
                row.fill(f64::NAN);
            }
        }
        table
    }

    /// The nodal values of each piece. A point on a cut sums over the cells of all pieces around it, so that cuts do
    /// not show.
    async fn nodal_values<'a>(&self, bus: &Bus<'_>, fields: &'a [Option<Fields<'a>>]) -> Vec<Option<Nodal<'a>>> {
        let mut nodal: Vec<_> = threads::map(fields.iter(), |fields| fields.as_ref().map(Nodal::new)).collect();
        let with_field =
            self.space.pieces.iter().zip(&nodal).filter_map(|(piece, nodal)| Some((piece, nodal.as_ref()?)));
        let lent = with_field.flat_map(|(piece, nodal)| {
            let borrowed = piece.borrowed.iter().zip(&nodal.sums[piece.owned_points..]);
            borrowed.map(|(&(number, rank), sums)| (rank as usize, (piece.subdomain(), number as usize, *sums)))
        });
        let starts = self.space.pieces.iter().map(|piece| (piece.subdomain(), piece.first.points)).collect_vec();
        for (subdomain, number, sums) in bus.deliver(Topic::Field, lent.collect_vec()).await {
            let owner = starts.partition_point(|&start| start <= (subdomain, number)) - 1;
            axpy(
                &mut nodal[owner].as_mut().expect("all pieces of a subdomain have the same fields").sums
                    [number - starts[owner].1],
                1.0,
                &sums,
            );
        }
        nodal
    }
}

fn cells(piece: &Piece) -> Cells {
    let (mesh, owned) = (&piece.mesh, piece.owned_points);
    let number = |&node: &u32| match (node as usize).checked_sub(owned) {
        None => piece.first.points as u32 + node,
        Some(borrowed) => piece.borrowed[borrowed].0,
    };
    let connectivity = match mesh.order == mesh.geometry() {
        true => mesh.nodes.iter().map(number).collect(),
        false => (0..mesh.cell_count()).flat_map(|cell| mesh.cell_nodes(cell, mesh.geometry())).map(number).collect(),
    };
    let points = Array2::from(mesh.points[..owned].to_vec());
    Cells { order: mesh.geometry(), shapes: mesh.shapes.clone(), connectivity, points }
}
