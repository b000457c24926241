//! What pieces take along when they move to other ranks between two time steps.

use std::collections::{BTreeMap, VecDeque};

use itertools::chain;

use super::Bearings;
use crate::agent::executive::{Route, Supervisor};
use crate::agent::host::Host;
use crate::bus::{Agreed, Bus};
use crate::protocol::{Moment, Piece, PieceId, Shard, Topic};

pub struct Luggage {
    /// These stay with the rank.
    bearings: Bearings,
    /// For each piece, in the order of its slots.
    shards: BTreeMap<PieceId, VecDeque<Shard>>,
}

impl Luggage {
    /// Sends off the pieces whose `routes`, by subdomain, lead elsewhere, and takes in those that come here.
    pub async fn travel(&mut self, bus: &Bus<'_>, pieces: &mut Vec<Piece>, routes: &BTreeMap<usize, Route>) {
        let address = |mut piece: Piece| {
            let route = &routes[&piece.subdomain()];
            piece.borrowed.iter_mut().for_each(|(number, rank)| *rank = route.of_point(*number as usize) as u32);
            (route.of_piece(piece.id.index), (self.shards.remove(&piece.id).unwrap_or_default(), piece))
        };
        let leaving: Vec<_> = pieces.drain(..).map(address).collect();
        for (shards, piece) in bus.deliver(Topic::Pieces, leaving).await {
            self.shards.insert(piece.id, shards);
            pieces.push(piece);
        }
        pieces.sort_unstable_by_key(|piece| piece.id);
    }
}

impl<'m> Host<'m> {
    pub fn pack(mut self) -> Luggage {
        self.retire();
        let mut shards = BTreeMap::<_, VecDeque<_>>::new();
        self.slots().into_iter().for_each(|slot| shards.entry(slot.piece).or_default().push_back(slot.into_shard()));
        Luggage { bearings: self.own_bearings(), shards }
    }

    pub async fn unpack<'s: 'm>(
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'s>,
        pieces: &'m [Piece],
        Luggage { bearings, mut shards }: Luggage,
    ) -> Result<Self, Agreed> {
        let start = supervisor.model.time.as_ref().map_or(0.0, |time| time.start);
        let mut host =
            Self::new(bus, supervisor, pieces, Moment { time: start, inside: start, ..bearings.moment }).await?;
        host.take_bearings(bearings);
        for slot in host.slots() {
            let shard = shards.get_mut(&slot.piece).and_then(VecDeque::pop_front);
            slot.fill(&shard.expect("a piece has the same slots on any rank"));
        }
        let fast = host.substeps.iter_mut().map(|substeps| &mut substeps.system);
        let solid = host.solid.iter_mut().map(|solid| &mut solid.system);
        chain!(&mut host.heat, fast, solid).for_each(|system| system.has_guess = true);
        Ok(host)
    }
}
