//! Solves all fields of a block as one system, for where they are tied so closely that sweeps over them converge
//! slowly, as in a fast reaction. The matrix has the diagonal blocks and all coupling within each piece.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::nonlinear::{BlockEquations, Vectors};
use super::observer::judge_round;
use crate::agent::executive::{Phase, Unknowns};
use crate::agent::on_threads;
use crate::bus::Agreed;
use crate::linalg::max_abs;
use crate::local::{MergedSystem, ScaledField, singular};
use crate::protocol::{Label, PieceId, Topic, Unknown};
use crate::solve::{self, Bddc, Halo, Interfaces, NearNullSpace, Relaxed};
use crate::threads;

pub struct Monolithic {
    halo: Halo,
    pieces: Vec<MergedSystem>,
    /// For each piece, the members that it has, each with the piece's index in that member's system.
    members: Vec<Vec<(usize, usize)>>,
    bddc: Bddc,
    /// For each member, the factors on its rows and on its columns.
    scales: Vec<[f64; 2]>,
}

impl BlockEquations<'_, '_, '_> {
    /// Factors the fields as they were last assembled. `sizes` has the size of each.
    pub async fn merge_fields(&mut self, sizes: &[f64]) -> Result<Monolithic, Agreed> {
        let (bus, model, time_level, mut scales) = (self.bus, self.supervisor.model, self.time_level, Vec::new());
        self.supervisor.enter(Phase::Setup);
        for (member, &size) in sizes.iter().enumerate() {
            let own = self.members.system_mut(member).locals.iter_mut().map(|local| max_abs(&local.diagonal()));
            let stiffness = bus.combine(Topic::Newton, own.fold(0.0, f64::max), f64::max).await;
            let [stiffness, size] = [stiffness, size].map(|it| if it > 1e-150 { it } else { 1.0 });
            scales.push([(stiffness * size).recip(), size]);
        }
        let systems = self.members.systems().collect_vec();
        let mut members = BTreeMap::<PieceId, Vec<_>>::new();
        for (member, system) in systems.iter().enumerate() {
            for (index, local) in system.locals.iter().enumerate() {
                members.entry(local.layout().piece.id).or_default().push((member, index));
            }
        }
        // Labels of their own give each field its own means in the coarse problem.
        let parts = model.subdomains.len() as u32;
        let shared_by = |own: &Vec<(usize, usize)>| {
            let of_field = |(field, &(member, index)): (usize, &(usize, usize))| {
                systems[member].halo.shared_by(index).into_iter().enumerate().map(
                    move |(place, Unknown { label, component })| {
                        let subdomain = label.subdomain.min(parts) + member as u32 * (parts + 1);
                        (Unknown { label: Label { subdomain, ..label }, component }, (field, place))
                    },
                )
            };
            own.iter().enumerate().flat_map(of_field).collect::<BTreeMap<_, _>>()
        };
        let shared = members.values().map(shared_by).collect_vec();
        let candidates = izip!(members.keys(), &shared).map(|(&id, shared)| (id, shared.keys().copied().collect()));
        let halo = Halo::connect(bus, candidates.collect()).await;
        let members = members.into_values().collect_vec();
        let merge = |(piece, own): (usize, &Vec<(usize, usize)>)| {
            let scaled = |&(member, index): &(usize, usize)| {
                let [rows, columns] = scales[member];
                ScaledField { local: &systems[member].locals[index], rows, columns }
            };
            let order = halo.shared_by(piece).iter().map(|unknown| shared[piece][unknown]).collect_vec();
            MergedSystem::new(&own.iter().map(scaled).collect_vec(), &order, time_level)
        };
        let pieces = bus.agree(on_threads(members.iter().enumerate(), merge)).await?;
        self.supervisor.work.factorisations += bus.sum(pieces.len() as f64).await as usize;
        let (solvers, blame) = (pieces.iter().map(MergedSystem::solver).collect_vec(), |piece: PieceId| {
            singular(&model.subdomains[piece.subdomain as usize])
        });
        let bddc = Bddc::new(bus, &halo, &solvers, NearNullSpace::Level, blame).await?;
        Ok(Monolithic { halo, pieces, members, bddc, scales })
    }

    /// The increments of all fields for these `loads`, once `merge_fields` has made `monolithic`.
    pub async fn solve_merged(&mut self, mut loads: Vectors, tolerance: f64) -> Result<Vectors, Agreed> {
        let (bus, supervisor) = (self.bus, &mut *self.supervisor);
        let Monolithic { halo, pieces, members, bddc, scales } = self.monolithic.as_mut().expect("merging comes first");
        supervisor.enter(Phase::Solve);
        let mut unit = 0_f64;
        for (system, loads, [rows, _]) in izip!(self.members.systems(), &mut loads, &*scales) {
            unit = unit.max(rows * system.gather_shared_loads(bus, loads).await);
        }
        let unit = unit.max(1e-290);
        threads::each(pieces.iter_mut().zip(&*members), |(piece, own)| {
            let scaled = |&(member, index): &(usize, usize)| {
                loads[member][index].iter().map(|load| load * scales[member][0] / unit).collect()
            };
            piece.set_loads(&own.iter().map(scaled).collect_vec());
        });

        let outer = std::mem::replace(&mut supervisor.unknowns, Unknowns::Increment { tolerance });
        let (solvers, mut monitor) = (pieces.iter().map(MergedSystem::solver).collect_vec(), supervisor.monitor());
        let judge =
            async |progress, _: &_| judge_round(bus, supervisor, &mut monitor, progress, &[], |_| Vec::new()).await;
        let Relaxed { values, ending } =
            solve::iterate(&mut Interfaces::new(bus, halo, &solvers, bddc), None, judge).await;
        let field = self.members.systems().next().expect("a block has a field").field;
        let outcome = if bus.is_root() { supervisor.conclude(monitor, ending, field, self.time_level) } else { Ok(()) };
        supervisor.unknowns = outer;
        bus.agree(outcome).await?;

        let solved =
            threads::map(pieces.iter().enumerate(), |(index, piece)| piece.expand(&halo.values_of(index, &values)));
        for (&(member, index), solved) in members.iter().flatten().zip(solved.flatten()) {
            loads[member][index] = solved.into_iter().map(|value| value * scales[member][1] * unit).collect();
        }
        Ok(loads)
    }
}
