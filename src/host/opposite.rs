//! Brings each piece the values that any field has on the far side of its interfaces.

use itertools::Itertools;

use crate::bus::Bus;
use crate::protocol::{Label, Piece, Unknown};
use crate::solve::Halo;
use crate::space::FunctionSpace;

/// A piece's index for a node that some pieces own and others read.
#[derive(Clone, Copy)]
enum Seat {
    Own(usize),
    /// An index into the piece's `opposite_nodes`.
    Opposite(usize),
}

pub struct OppositeExchange {
    halo: Halo,
    /// For each piece, its exchanged nodes in the halo's order.
    seats: Vec<Vec<Seat>>,
}

/// The nodes of a piece's skin, which a neighbour may read, and those that it reads itself.
fn candidates(piece: &Piece) -> Vec<(Label, Seat)> {
    let on_skin = piece.mesh.skin.iter().flat_map(|facet| piece.mesh.facet_nodes(facet, piece.order)).unique();
    let label = |node: usize| Label { subdomain: piece.id.subdomain, node: piece.nodes[node], home: piece.home };
    let own = on_skin.map(|node| (label(node as usize), Seat::Own(node as usize)));
    let opposite = piece.opposite_nodes.iter().enumerate().map(|(place, &label)| (label, Seat::Opposite(place)));
    own.chain(opposite).sorted_by_key(|candidate| candidate.0).collect()
}

impl OppositeExchange {
    pub async fn new(bus: &Bus<'_>, space: &FunctionSpace) -> Self {
        let all = space.pieces.iter().map(|piece| candidates(piece)).collect_vec();
        let unknowns =
            |own: &Vec<(Label, Seat)>| own.iter().map(|&(label, _)| Unknown { label, component: 0 }).collect();
        let halo =
            Halo::connect(bus, space.pieces.iter().map(|piece| piece.id).zip(all.iter().map(unknowns)).collect()).await;
        let seats = |(index, own): (usize, &Vec<(Label, Seat)>)| {
            let seat = |unknown: Unknown| own[own.partition_point(|known| known.0 < unknown.label)].1;
            halo.shared_by(index).into_iter().map(seat).collect()
        };
        Self { seats: all.iter().enumerate().map(seats).collect(), halo }
    }

    /// Returns the values at each piece's `opposite_nodes`. `own` has each piece's nodal values, or none if the piece
    /// lacks the field; its neighbours then read NaN.
    pub async fn exchange(&self, bus: &Bus<'_>, space: &FunctionSpace, own: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let offered = |term: fn(f64) -> f64| {
            let of_piece = |(seats, values): (&Vec<Seat>, &Vec<f64>)| {
                let of_seat = |seat: &Seat| if let Seat::Own(node) = *seat { values.get(node).copied() } else { None };
                seats.iter().map(|seat| of_seat(seat).map_or(0.0, term)).collect_vec()
            };
            self.seats.iter().zip(own).map(of_piece).collect_vec()
        };
        let means = self.halo.sum(bus, &offered(|value| value)).await / self.halo.sum(bus, &offered(|_| 1.0)).await;
        let of_piece = |(index, seats): (usize, &Vec<Seat>)| {
            let mut values = vec![f64::NAN; space.pieces[index].opposite_nodes.len()];
            for (seat, mean) in seats.iter().zip(self.halo.values_of(index, &means)) {
                if let Seat::Opposite(place) = *seat {
                    values[place] = mean;
                }
            }
            values
        };
        self.seats.iter().enumerate().map(of_piece).collect()
    }
}
