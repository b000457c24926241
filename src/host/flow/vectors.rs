//! Vectors of the unknowns of all pieces on a rank, one piece after the other.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::Flow;
use super::piece::{FlowPiece, Kind};
use super::stream::Stage;
use crate::bus::{Agreed, Bus};
use crate::host::nonlinear::plain;
use crate::host::scalars::Scalars;
use crate::space::NONE;
use crate::threads;

/// Cuts a vector of all unknowns into those of the pieces.
pub fn split<'v>(pieces: &[FlowPiece], whole: &'v Array1<f64>) -> Vec<&'v [f64]> {
    let mut rest = plain(whole);
    pieces.iter().map(|piece| rest.split_off(..piece.kinds.len()).unwrap_or_default()).collect()
}

pub fn adopt(values: &mut [f64], unknowns: &[u32], own: &[f64]) {
    izip!(values, unknowns).filter(|it| *it.1 != NONE).for_each(|(value, &unknown)| *value = own[unknown as usize]);
}

impl<'m> Flow<'m> {
    /// Joins the pieces' vectors, with the sum over all pieces at each shared unknown.
    pub async fn assembled(&self, bus: &Bus<'_>, mut parts: Vec<Vec<f64>>) -> Array1<f64> {
        let shared =
            izip!(&mut parts, &self.pieces).map(|(part, piece)| part.split_off(part.len() - piece.shared.len()));
        let sums = self.halo.sum(bus, &shared.collect_vec()).await;
        parts
            .into_iter()
            .enumerate()
            .flat_map(|(index, part)| part.into_iter().chain(self.halo.values_of(index, &sums)))
            .collect()
    }

    /// A vector with the mean of a function of the own nodes' values and positions at each unknown.
    pub async fn nodal(
        &self,
        bus: &Bus<'_>,
        all: &Scalars<'m>,
        of_node: impl Fn(Kind, f64, [f64; 3]) -> f64,
    ) -> Array1<f64> {
        let of_piece = |piece: &FlowPiece| {
            let (mut sums, mut counts) = (vec![0.0; piece.kinds.len()], vec![0.0; piece.kinds.len()]);
            piece.each_own(all, |unknown, value, x| {
                sums[unknown] += of_node(piece.kinds[unknown], value, x);
                counts[unknown] += 1.0;
            });
            (sums, counts)
        };
        let (sums, counts) = self.pieces.iter().map(of_piece).unzip();
        self.assembled(bus, sums).await / self.assembled(bus, counts).await
    }

    /// Gives the streams the fields' values, with the history and the held velocities of a time level. Returns that iterate.
    pub async fn load(&mut self, bus: &Bus<'_>, all: &Scalars<'m>, stage: Stage) -> Result<Array1<f64>, Agreed> {
        let (fields, weights) = (self.fields.all(), stage.time_level.weights);
        threads::each(&mut self.pieces, |FlowPiece { id, stream, .. }| {
            stream.iter_mut().for_each(|it| {
                it.read_fields(fields.map(|field| all.of(field, *id).expect("a fluid has all")), weights)
            });
        });
        self.hold_boundaries(bus, all, stage).await?;
        let iterate = self.nodal(bus, all, |_, value, _| value).await;
        self.hold(&iterate);
        Ok(iterate)
    }

    /// Gives the streams the values of an iterate, and those at which they are held.
    pub fn hold(&mut self, iterate: &Array1<f64>) {
        let parts = split(&self.pieces, iterate);
        for (stream, own) in
            izip!(&mut self.pieces, parts).filter_map(|(piece, own)| Some((piece.stream.as_mut()?, own)))
        {
            stream.values.clone_from(&stream.held);
            adopt(&mut stream.values, &stream.unknowns, own);
        }
    }
}
