//! The flow of one piece and the scalar fields that act on it, as one list of unknowns.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::stream::Stream;
use crate::host::scalars::Scalars;
use crate::linalg::Dissection;
use crate::local::LocalSystem;
use crate::mesh::Point;
use crate::model::{Field, FlowFields};
use crate::protocol::{PieceId, Unknown};
use crate::space::{Layout, NONE, Numbering, ordering};

/// The scalar fields' unknowns have the components from this one on.
const FIRST_SCALAR: usize = 4;

/// What an unknown is a value of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Velocity,
    Pressure,
    /// The scalar field with this index in the block.
    Scalar(u8),
}

impl Kind {
    /// The kind's place in a list of all kinds.
    pub fn slot(self) -> usize {
        match self {
            Self::Velocity => 0,
            Self::Pressure => 1,
            Self::Scalar(index) => 2 + usize::from(index),
        }
    }
}

pub struct FlowPiece<'m> {
    pub id: PieceId,
    pub stream: Option<Stream<'m>>,
    /// Each scalar field of the block that the piece has, with the unknown of each of its degrees of freedom.
    pub scalars: Vec<(Field, Vec<u32>)>,
    pub kinds: Vec<Kind>,
    /// The unknowns that other pieces may share.
    candidates: BTreeMap<Unknown, u32>,
    /// The last unknowns, which are shared, each with the number of its pieces.
    pub shared: Vec<(Unknown, u32)>,
    pub dissection: Dissection,
    numberings: Vec<Numbering>,
}

impl<'m> FlowPiece<'m> {
    /// `None` if the piece has neither the flow nor any of the block's `scalars`.
    pub fn new(all: &Scalars<'m>, id: PieceId, fields: FlowFields, scalars: &[Field]) -> Option<Self> {
        let piece = &all.space.pieces[all.space.position(id)];
        let layout = |field: Field| piece.conditions.contains_key(&field).then(|| Layout::new(all.model, piece, field));
        let (stream, of_stream) = layout(fields.main()).map(|main| Stream::new(&main, scalars)).unzip();
        let own = scalars
            .iter()
            .enumerate()
            .filter_map(|(index, &field)| Some((index, field, Numbering::new(&layout(field)?, |_| false))));
        let (mut kinds, mut candidates, mut numberings, mut scalars) =
            (Vec::new(), BTreeMap::new(), Vec::new(), Vec::new());
        let members = of_stream
            .map(|numbering| (None, numbering))
            .into_iter()
            .chain(own.map(|(index, field, it)| (Some((index, field)), it)));
        for (scalar, numbering) in members {
            let first = kinds.len();
            kinds
                .resize(first + numbering.count, scalar.map_or(Kind::Velocity, |(index, _)| Kind::Scalar(index as u8)));
            for (unknown, &dof) in &numbering.labelled {
                let component = scalar.map_or(unknown.component, |(index, _)| (FIRST_SCALAR + index) as u8);
                candidates.insert(Unknown { component, ..*unknown }, first as u32 + numbering.unknowns[dof as usize]);
            }
            for &(dof, _) in stream.iter().filter(|_| scalar.is_none()).flat_map(|it| &it.pressure_weights) {
                kinds[numbering.unknowns[dof] as usize] = Kind::Pressure;
            }
            scalars.extend(scalar.map(|(_, field)| (field, Vec::new())));
            numberings.push(numbering);
        }
        let (shared, dissection) = Default::default();
        (!numberings.is_empty()).then_some(Self {
            id,
            stream,
            scalars,
            kinds,
            candidates,
            shared,
            dissection,
            numberings,
        })
    }

    pub fn candidates(&self) -> Vec<Unknown> {
        self.candidates.keys().copied().collect()
    }

    /// Numbers the unknowns in the order of their elimination, with the `shared` ones last.
    pub fn order(&mut self, all: &Scalars, shared: Vec<(Unknown, u32)>) {
        let of_scalars =
            self.scalars.iter().map(|(field, _)| all.of(*field, self.id).expect("the piece has it").layout());
        let layouts = self.stream.iter().map(|it| &it.form.layout).chain(of_scalars);
        let (last, numberings) =
            (shared.iter().map(|it| self.candidates[&it.0]).collect_vec(), std::mem::take(&mut self.numberings));
        let (positions, dissection) = ordering::order(&izip!(layouts, &numberings).collect_vec(), &last);
        let (lists, mut rest) = (
            self.stream.iter_mut().map(|it| &mut it.unknowns).chain(self.scalars.iter_mut().map(|it| &mut it.1)),
            &positions[..],
        );
        for (list, numbering) in izip!(lists, &numberings) {
            let own = rest.split_off(..numbering.count).expect("all unknowns have positions");
            *list = numbering.unknowns.iter().map(|&it| if it == NONE { NONE } else { own[it as usize] }).collect();
        }
        let natural = self.kinds.clone();
        izip!(&positions, natural).for_each(|(&position, kind)| self.kinds[position as usize] = kind);
        (self.shared, self.dissection, self.candidates) = (shared, dissection, BTreeMap::new());
    }

    pub fn locals<'a>(&'a self, all: &'a Scalars) -> impl Iterator<Item = (&'a LocalSystem<'a>, &'a [u32])> {
        self.scalars.iter().map(|(field, unknowns)| (all.of(*field, self.id).expect("the piece has it"), &unknowns[..]))
    }

    /// Visits each free degree of freedom of an own node: its unknown, its value and its position.
    pub fn each_own(&self, all: &Scalars, mut visit: impl FnMut(usize, f64, Point)) {
        let of_stream = self.stream.iter().map(|it| (&it.form.layout, &it.values[..], &it.unknowns[..]));
        for (layout, values, unknowns) in
            of_stream.chain(self.locals(all).map(|(local, it)| (local.layout(), &local.values[..], it)))
        {
            let positions = layout.mesh.points.iter().flat_map(|&x| std::iter::repeat_n(x, layout.components));
            izip!(unknowns, values, positions)
                .filter(|it| *it.0 != NONE)
                .for_each(|(&unknown, &value, x)| visit(unknown as usize, value, x));
        }
    }
}
