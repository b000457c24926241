//! The pieces on one rank that solve one field together, with their subrelaxers.

use itertools::Itertools;
use ndarray::Array1;

use super::chord::Chords;
use super::linear::LinearSolver;
use crate::agent::Supervisor;
use crate::agent::executive::Phase;
use crate::bus::{Agreed, Bus};
use crate::expr::Expr;
use crate::fault::{Fault, Result};
use crate::local::{Assembly, LocalSystem};
use crate::mesh::Point;
use crate::model::{Field, InterfaceLaw, Placed};
use crate::physics::{Law, Sign};
use crate::protocol::{PieceId, TimeLevel, Topic};
use crate::solve::{Halo, NearNullSpace};
use crate::space::{FunctionSpace, Layout};
use crate::threads;

pub struct System<'m> {
    pub field: Field,
    /// The local systems, sorted by piece.
    pub locals: Vec<LocalSystem<'m>>,
    pub halo: Halo,
    pub solver: LinearSolver,
    /// Whether its equations are nonlinear in the field itself, anywhere in the model.
    pub is_nonlinear: bool,
    /// Whether its matrix changes from one time step to the next, anywhere in the model.
    pub matrix_varies: bool,
    /// Whether the pieces' values are a useful initial guess.
    pub has_guess: bool,
    /// How often each piece has been solved.
    pub solves: usize,
    /// `None` unless the chord method suits the field.
    pub chords: Option<Chords>,
}

/// The magnitude of the matrix's diagonal. Residuals are divided by it, so that good and poor conductors count alike.
pub struct Diagonal {
    inner: Vec<Vec<f64>>,
    shared: Array1<f64>,
}

/// Agrees on the pieces' results across all ranks. Every piece of a subdomain would report the same fault, each at a
/// point of its own, so only the first does.
pub async fn agree_on_pieces<T>(bus: &Bus<'_>, results: Vec<(PieceId, Result<T>)>) -> Result<Vec<T>, Agreed> {
    let (values, faults): (Vec<_>, Vec<_>) =
        results.into_iter().map(|(id, result)| result.map_err(|fault| (id, fault))).partition_result();
    let first_faults = |faults: Vec<Vec<(PieceId, Fault)>>| {
        let faults = faults.into_iter().flatten().sorted_by_key(|fault| fault.0);
        Fault::any(faults.dedup_by(|a, b| a.0.subdomain == b.0.subdomain).map(|fault| fault.1))
    };
    bus.review(Topic::Faults, faults, first_faults).await?;
    Ok(values)
}

impl<'m> System<'m> {
    /// The system of a scalar field, with its first values. Subdomains for which `is_given` is true are left out, and
    /// the caller sets their ghosts.
    pub async fn scalar(
        bus: &Bus<'_>,
        supervisor: &Supervisor<'m>,
        space: &FunctionSpace,
        (field, laws): (Field, &[Law]),
        time_level: TimeLevel,
        is_given: impl Fn(usize) -> bool + Sync,
    ) -> Result<Self, Agreed> {
        let (model, is_nonlinear) = (supervisor.model, !supervisor.model.is_linear_in(field));
        let typical = model.first_guess(field, supervisor.typical_value);
        // A law such as natural convection across a gap has no slope while its two sides are equal.
        let has_transfer =
            model.transmissions(field).any(|it| matches!(it.law, InterfaceLaw::Transfer(_)) && !it.is_linear());
        let spread = if has_transfer { (0.1 * typical.abs()).max(1.0) } else { 0.0 };
        let needs_guess = is_nonlinear || !model.inputs_of(field).is_empty();
        let guess = |subdomain: usize| {
            if needs_guess { typical + spread * (0.618 * (subdomain + 1) as f64).fract() } else { 0.0 }
        };
        let local = |layout: &Layout<'m>| {
            let values = first_values(layout, time_level, guess)?;
            let equation = laws.iter().find_map(|claim| claim(layout)).expect("the last law claims every field")?;
            Ok(LocalSystem::new(equation, &is_given).starting_from(values))
        };
        let layouts = space.layouts(model, field).into_iter().filter(|layout| !is_given(layout.piece.subdomain()));
        let locals = threads::map(layouts, |layout| (layout.piece.id, local(&layout)));
        let locals = agree_on_pieces(bus, locals.collect()).await?;
        // A law may be nonlinear though the model's expressions are not.
        let all = || locals.iter().map(|local| local.equation.properties());
        let own = [is_nonlinear || all().any(|it| it.is_nonlinear), all().any(|it| it.matrix_varies)];
        let [is_nonlinear, matrix_varies] = bus.combine(Topic::Newton, own, |a, b| [a[0] || b[0], a[1] || b[1]]).await;
        let system = Self::connect(bus, field, locals, LinearSolver::new(model, field, NearNullSpace::Level)).await;
        Ok(Self {
            is_nonlinear,
            matrix_varies,
            chords: Chords::new(model, field),
            has_guess: model.equations(field).any(|it| it.initial.is_some()),
            ..system
        })
    }

    /// Finds out with whom the pieces share unknowns.
    pub async fn connect(bus: &Bus<'_>, field: Field, mut locals: Vec<LocalSystem<'m>>, solver: LinearSolver) -> Self {
        let candidates = locals.iter().map(|local| (local.layout().piece.id, local.candidates()));
        let halo = Halo::connect(bus, candidates.collect()).await;
        threads::each(locals.iter_mut().enumerate(), |(index, local)| local.share(&halo.shared_by(index)));
        Self {
            field,
            locals,
            halo,
            solver,
            is_nonlinear: false,
            matrix_varies: false,
            has_guess: false,
            solves: 0,
            chords: None,
        }
    }

    pub fn position(&self, piece: PieceId) -> Option<usize> {
        self.locals.binary_search_by_key(&piece, |local| local.layout().piece.id).ok()
    }

    pub fn of(&self, piece: PieceId) -> Option<&LocalSystem<'m>> {
        self.position(piece).map(|index| &self.locals[index])
    }

    /// Runs fallible `work` on every piece, with the piece's index, and agrees on the faults.
    pub async fn each<T: Send>(
        &mut self,
        bus: &Bus<'_>,
        work: impl Fn(usize, &mut LocalSystem<'m>) -> Result<T> + Sync,
    ) -> Result<Vec<T>, Agreed> {
        let results = threads::map(self.locals.iter_mut().enumerate(), |(index, local)| {
            (local.layout().piece.id, work(index, local))
        });
        agree_on_pieces(bus, results.collect()).await
    }

    pub async fn assemble(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        assembly: Assembly<'_>,
    ) -> Result<(), Agreed> {
        supervisor.enter(Phase::Assembly);
        self.each(bus, |_, local| local.assemble(assembly)).await.map(drop)
    }

    /// Averages the values at shared nodes, where subdomains may start from different values.
    pub async fn level_shared_values(&mut self, bus: &Bus<'_>) {
        let mean = self.halo.mean(bus, &self.locals.iter().map(LocalSystem::shared_values).collect_vec()).await;
        let halo = &self.halo;
        threads::each(self.locals.iter_mut().enumerate(), |(index, local)| {
            local.set_shared_values(&halo.values_of(index, &mean))
        });
        self.has_guess = true;
    }

    /// Adds up the pieces' vectors, which are by unknown, where they share unknowns.
    pub async fn summed(&self, bus: &Bus<'_>, mut vectors: Vec<Vec<f64>>) -> (Vec<Vec<f64>>, Array1<f64>) {
        let shared = vectors.iter_mut().zip(&self.locals).map(|(vector, local)| vector.split_off(local.sizes()[0]));
        let shared = self.halo.sum(bus, &shared.collect_vec()).await;
        (vectors, shared)
    }

    /// The diagonal of the matrix as it was last assembled.
    pub async fn diagonal(&mut self, bus: &Bus<'_>) -> Diagonal {
        let magnitudes = |local: &mut LocalSystem| local.diagonal().into_iter().map(f64::abs).collect();
        let diagonals = threads::map(&mut self.locals, magnitudes).collect();
        let (inner, shared) = self.summed(bus, diagonals).await;
        Diagonal { inner, shared }
    }

    /// The squared norm of the pieces' `residuals`, which are by unknown, with each entry divided by the diagonal.
    pub async fn squared_norm(&self, bus: &Bus<'_>, residuals: Vec<Vec<f64>>, diagonal: &Diagonal) -> f64 {
        let (inner, shared) = self.summed(bus, residuals).await;
        let on_shared = self.halo.counted_values(&shared).zip(self.halo.counted_values(&diagonal.shared));
        let inside = inner.iter().flatten().copied().zip(diagonal.inner.iter().flatten().copied());
        let terms = inside.chain(on_shared).filter(|&(_, diagonal)| diagonal > 0.0);
        bus.sum(terms.map(|(residual, diagonal)| (residual / diagonal).powi(2)).sum()).await
    }

    /// Frees the matrices and, unless they are to be reused, the factors and preconditioners. The values stay.
    pub fn retire(&mut self) {
        if !self.solver.is_kept {
            self.solver.forget_matrices();
        }
        self.locals.iter_mut().for_each(LocalSystem::retire);
    }
}

/// The first value of each node: the `initial` of the node's own subdomain, or else the `guess` for that subdomain.
fn first_values(layout: &Layout, time_level: TimeLevel, guess: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
    let initial = |subdomain: usize| layout.model.subdomains[subdomain].equations.get(&layout.field)?.initial.as_ref();
    let value = |subdomain: usize, initial: Option<&Placed<Expr>>, x: Point| match initial {
        Some(Placed { value, place }) if let Some(cause) = value.as_sampled().and_then(|it| it.objection(x)) => {
            Err(layout.model.subdomains[subdomain].fault_at(place, cause))
        }
        Some(initial) => Ok(layout.evaluator(time_level).at(x, 0.0).read("initial", initial, Sign::Any)?.value),
        None => Ok(guess(subdomain)),
    };
    let (subdomain, own) = (layout.piece.subdomain(), initial(layout.piece.subdomain()));
    let ghosts =
        layout.ghosts.iter().map(|ghost| value(ghost.subdomain, initial(ghost.subdomain), ghost.shared_node.at));
    layout.mesh.points.iter().map(|&x| value(subdomain, own, x)).chain(ghosts).collect()
}
