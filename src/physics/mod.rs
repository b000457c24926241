//! The laws that a part can obey, one to a module, and the evaluation of their coefficients.

mod batch;
mod batch_balance;
mod batch_inputs;
pub mod channel;
pub mod coefficients;
pub mod conductivity;
pub mod diffusion;
mod dual;
pub mod elasticity;
mod evaluator;
pub mod finite_difference;
pub mod flow;
pub mod inputs;
mod law_integral;
pub mod patches;
mod penalty;
mod pointwise;
pub mod radiation;
pub mod stand_in;
mod supply;
mod term;
mod terms;
mod time_dependence;
mod trace;
mod weak_form;

pub use dual::Dual;
pub use evaluator::{Evaluator, MaterialPoint, Sign};
pub use law_integral::{LawIntegral, has_gentle_laws};
pub use penalty::facet_ratio;
pub use term::{MAX_TERM_NODES, Term};
pub use terms::{Terms, packed};
pub use trace::Trace;
pub use weak_form::{ElasticLoads, Jacobian, Law, Properties, Reach, State, WeakForm};

/// The laws of the scalar fields. The first that claims a field on a piece gives its equation.
pub const LAWS: &[Law] = &[flow::claim, stand_in::claim, pointwise::claim, finite_difference::claim, diffusion::claim];
