//! A checked model: names resolved, parameters folded into expressions, materials and defaults applied.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Acceleration, Channel, ChannelWall, Emission, FlowFields, Fluid, FluidLaw, Policy, Wishes};
use crate::cad::Assembly;
use crate::expr::{Condition, Expr, Field, Interval};
use crate::fault::Place;
use crate::mesh::figure::{Figure, Resolution, Transform};
use crate::mesh::{Order, Point};

/// A value with the place where the user wrote it.
#[derive(Clone, Debug)]
pub struct Placed<T> {
    pub value: T,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub title: Option<String>,
    /// The words to show for fields, parameters and `t`, by name.
    pub labels: indexmap::IndexMap<String, String>,
    /// The number of dimensions, on which the whole model agrees. `None` if only the mesh files can tell.
    pub dim: Option<Placed<usize>>,
    /// The fields by index: `u`, the displacement, the named fields in byte order, and those of the `flow`. Some may be in
    /// no subdomain.
    pub fields: Vec<FieldInfo>,
    /// Set if some subdomain is a fluid.
    pub flow: Option<FlowFields>,
    pub channels: Vec<Channel>,
    /// The subdomains in byte order of their names; everything else refers to one by its index here.
    pub subdomains: Vec<Subdomain>,
    pub boundaries: Vec<Boundary>,
    pub interfaces: Vec<Interface>,
    /// The declarations on each subdomain, which save a search of `boundaries` and `interfaces`.
    pub declared_on: Vec<Declared>,
    /// Interfaces that only a running job's settings have named. They give methods to contacts that stay undeclared.
    pub tuned: Vec<Interface>,
    pub probes: Vec<Probe>,
    pub watches: Vec<super::Watch>,
    pub solve: Solve,
    pub time: Option<Time>,
    /// Whether `x` is the radius and `y` the axis; the model is then 2D.
    pub is_axisymmetric: bool,
    /// Absolute zero on the scale of `u`. Set whenever a boundary radiates.
    pub absolute_zero: Option<f64>,
    pub stefan_boltzmann: f64,
    /// The mesh files' cell groups to leave out: names, or numbers written in decimal.
    pub ignore_groups: Vec<Placed<String>>,
    /// The main file first, then those it includes, then those of the tables, but for large ones of many columns.
    pub files: Vec<SourceFile>,
    pub earlier: super::EarlierResults,
    pub series: Vec<super::Series>,
    /// The `--set` arguments, as typed.
    pub overrides: Vec<String>,
    /// The values of the parameters, which the expressions have taken in.
    pub parameters: IndexMap<String, f64>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FieldInfo {
    pub name: String,
    /// A value at which the model's laws are likely to make sense.
    pub typical: f64,
    /// The values that the maximum principle allows the field, as far as the model's text proves it.
    pub bounds: Interval,
    /// The range of its initial, boundary and ambient values.
    pub given: Interval,
    /// How far the field's values may be off because a latent heat is spread over a range.
    pub smoothing: f64,
}

/// The indices of the boundaries and interfaces that name one subdomain, in rising order.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub boundaries: Vec<usize>,
    pub interfaces: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Subdomain {
    pub name: String,
    /// The name of the subdomain that this one is a copy of, or else its own.
    pub stem: String,
    pub place: Place,
    pub geometry: Placed<Geometry>,
    pub transform: Transform,
    pub element: Option<Element>,
    /// `Size` or `Cells`. A mesh file has a size only if it is extruded.
    pub resolution: Option<Placed<Resolution>>,
    /// Whether the mesh may be refined.
    pub adapts: bool,
    pub split: Option<Placed<usize>>,
    /// The equations of `u`, the named fields and those of the flow. There is at least one, or else `elasticity`.
    pub equations: BTreeMap<Field, ScalarEquation>,
    pub elasticity: Option<Elasticity>,
    pub fluid: Option<Fluid>,
    /// With an outside solver, only `u` has an equation, with no more than `diffusion`, `initial` and `exact`.
    pub solver: Option<super::OutsideSolver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    Lagrange(Order),
    /// Finite differences, on a box or a rectangle without holes, with a diffusion that is diagonal along its sides.
    /// The displacement, if there is one, has first-order elements on the same grid.
    Differences,
}

/// `capacity (du/dt + velocity · grad u) - div(diffusion grad u) + reaction u = source`.
#[derive(Clone, Debug)]
pub struct ScalarEquation {
    /// Zero if the field does not diffuse, and so obeys its equation at each point alone.
    pub diffusion: Placed<Diffusion>,
    /// The field's own element, where it does not take the subdomain's.
    pub element: Option<Element>,
    pub source: Placed<Source>,
    pub reaction: Placed<Expr>,
    /// The velocity, with as many entries as the model has dimensions.
    pub velocity: Option<Placed<Vec<Expr>>>,
    /// Set if there is a velocity. Without a capacity, a field of a transient model is in equilibrium at every time.
    pub capacity: Option<Placed<Expr>>,
    /// A latent heat. Once the model is read, `capacity` includes it.
    pub latent: Option<Latent>,
    /// The initial value, a function of position and time. Set if the field is stored in a transient model, unless it
    /// `starts_steady`; otherwise a first guess.
    pub initial: Option<Placed<Expr>>,
    /// Whether the field starts from the steady state, and so has no `initial`.
    pub starts_steady: bool,
    /// A known solution to measure the error against, a function of position and time.
    pub exact: Option<Placed<Expr>>,
    /// The field's time steps in each global one; 1 in a steady model.
    pub substeps: usize,
}

/// A heat for each unit of volume that is taken up over a range of the field, which may be a single value.
#[derive(Clone, Copy, Debug)]
pub struct Latent {
    pub heat: f64,
    pub range: Interval,
}

/// A subdomain's elastic material and body force. The expressions use only fields that the subdomain has.
#[derive(Clone, Debug)]
pub struct Elasticity {
    pub young: Placed<Expr>,
    pub poisson: Placed<Expr>,
    /// `expansion` and `reference`; set only if the subdomain has `u`.
    pub thermal: Option<[Placed<Expr>; 2]>,
    /// The force per unit volume, with as many entries as the model has dimensions.
    pub body_force: Option<Placed<Vec<Expr>>>,
    /// What a 2D model assumes along z, where the user gave it.
    pub plane: Option<Placed<Plane>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Strain,
    Stress,
    /// A uniform strain along z, with no force along z.
    Generalised,
}

#[derive(Clone, Debug)]
pub enum Geometry {
    Figure(Figure),
    /// A mesh file. `groups` holds names, or numbers written in decimal; `None` asks for the default.
    File {
        path: PathBuf,
        groups: Option<Placed<Vec<String>>>,
    },
    /// Some solids of a CAD file, by their indices.
    Cad {
        assembly: Arc<Assembly>,
        solids: Vec<usize>,
    },
    /// A 2D figure or mesh file, swept from one z to a higher one.
    Extrusion {
        base: Box<Geometry>,
        ends: [f64; 2],
    },
}

#[derive(Clone, Debug)]
pub enum Diffusion {
    Scalar(Expr),
    /// The rows of a matrix, as many as the model has dimensions. Constant entries are symmetric.
    Tensor(Vec<Vec<Expr>>),
}

#[derive(Clone, Debug)]
pub enum Source {
    Density(Expr),
    /// The source of the whole subdomain, a function of time and probes alone.
    Total(Expr),
}

#[derive(Clone, Debug)]
pub struct Boundary {
    pub name: String,
    pub place: Place,
    /// The subdomains that the boundary may reach, in rising order: those of its file, narrowed by `subdomain`.
    pub subdomains: Vec<usize>,
    pub selector: Selector,
    /// Whether the selector picks edges of the faces, which can only be held.
    pub is_on_edges: bool,
    /// The laws by field. A boundary has a law or a support, and for each, one of `subdomains` has that field.
    pub laws: BTreeMap<Field, Law>,
    pub support: Option<Support>,
    pub fluid: Option<FluidLaw>,
    /// A boundary with any of the next three has a law for `u` too, if only an empty one.
    pub wall: Option<ChannelWall>,
    pub emission: Option<Emission>,
    pub is_mirror: bool,
}

#[derive(Clone, Debug)]
pub enum Selector {
    /// Faces that bear one of the names in `on`, if it is given, and meet `condition`, if it is given.
    Faces {
        on: Option<Placed<Vec<String>>>,
        condition: Option<Condition>,
    },
    Rest,
    /// One point, which takes `displacement` and no other condition.
    At(Point),
}

#[derive(Clone, Debug)]
pub enum Law {
    /// A Dirichlet value, a function of position, time, other fields and probes.
    Value(Placed<Expr>),
    Flux(Box<FluxLaw>),
}

/// Neumann, convection and radiation conditions, whose fluxes add up.
#[derive(Clone, Debug)]
pub struct FluxLaw {
    pub influx: Option<Placed<Expr>>,
    /// The influx over the whole boundary, a function of time and probes alone.
    pub total_influx: Option<Placed<Expr>>,
    /// Whether the boundary has one unknown value, as a terminal has.
    pub is_uniform: bool,
    /// The convection coefficient and its ambient value.
    pub convection: Option<[Placed<Expr>; 2]>,
    pub radiation: Option<[Placed<Expr>; 2]>,
    /// The value that a fluid brings where it enters through an opening.
    pub inflow: Option<Placed<Expr>>,
}

/// A boundary's conditions for elasticity.
#[derive(Clone, Debug)]
pub struct Support {
    /// The prescribed displacement along each axis, a function of position and time.
    pub displacement: [Option<Placed<Expr>>; 3],
    /// The prescribed displacement along the outward normal.
    pub normal: Option<Placed<Expr>>,
    /// A force that is spread evenly over the whole boundary, a function of time and probes alone.
    pub force: Option<Placed<Vec<Expr>>>,
    /// The force per unit area, with as many entries as the model has dimensions.
    pub traction: Option<Placed<Vec<Expr>>>,
    pub pressure: Option<Placed<Expr>>,
}

/// A declared interface.
#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub place: Place,
    /// The subdomains on side `a` and on side `b`, each in rising order. Either all are on both, or none.
    pub between: [Vec<usize>; 2],
    /// The two entries of `between`, as typed.
    pub sides: [String; 2],
    pub condition: Option<Condition>,
    /// How far apart faces may be and still touch. Zero says that the shapes are exact, so that no rounding closes a
    /// clearance.
    pub gap: Option<f64>,
    /// The transmission conditions by field. A field that has none is continuous.
    pub laws: BTreeMap<Field, Transmission>,
    pub mechanical: Joint,
    /// The overlap that a contact must take up, a function of position and time.
    pub interference: Option<Placed<Expr>>,
    pub wishes: Wishes,
}

/// The transmission conditions of one field. `q` is the flux that leaves side `a`. The expressions may use `ua` and
/// `ub`, and `u`, which is their mean.
#[derive(Clone, Debug)]
pub struct Transmission {
    pub law: InterfaceLaw,
    pub source: Option<Placed<Expr>>,
}

#[derive(Clone, Debug)]
pub enum InterfaceLaw {
    /// `u_a = ratio u_b + jump + resistance q`. What the user left out is 1 or 0.
    Jump(Box<JumpLaw>),
    /// The flux `q`, given directly.
    Transfer(Placed<Expr>),
}

#[derive(Clone, Debug)]
pub struct JumpLaw {
    pub resistance: Placed<Expr>,
    pub ratio: Placed<Expr>,
    pub jump: Placed<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joint {
    Bonded,
    Sliding,
    /// No friction, no tension and no penetration.
    Contact,
    Free,
}

/// An interface under the name that it goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum InterfaceId {
    /// What no declaration claims of the contact of two subdomains, the lower index first.
    Found(usize, usize),
    /// An index into `Model::interfaces`.
    Declared(usize),
}

#[derive(Clone, Debug)]
pub struct Time {
    pub start: f64,
    /// The last time, which is after `start`.
    pub end: f64,
    /// The longest step. Unless the model `has_step`, it is a fraction of the span.
    pub step: f64,
    pub has_step: bool,
    pub scheme: Scheme,
    pub write_every: Option<usize>,
    pub write_at: Vec<f64>,
    /// Further times that steps land on: those of the measurements in a fit.
    pub landings: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    BackwardEuler,
    Bdf2,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    pub place: Place,
    pub of: Expr,
    /// The field that `Variable::U` stands for in `of`.
    pub subject: Field,
    /// The subdomains to measure in, in rising order; `None` is all of them. Each has the fields that `of` uses.
    pub subdomains: Option<Vec<usize>>,
    /// A probe of `contact_pressure` is read on the side that has it, so its `subdomain` picks contacts instead.
    pub contacts_of: Option<Vec<usize>>,
    pub kind: ProbeKind,
    /// The reduction over the time steps. Set only in a transient model.
    pub over_time: Option<Reduction>,
    /// A condition on the time and on the measured value, which is `Variable::U`. The probe reports when it first holds.
    pub time_when: Option<Expr>,
    pub unit: Option<String>,
    /// A probe with `each` becomes one for each subdomain, named `STEM.PART`. This is the length of `STEM`.
    pub stem_length: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum ProbeKind {
    At(Point),
    Line { from: Point, to: Point, points: usize },
    Reduce { how: Reduction, over: Extent },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Integral,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Cells,
    Boundary(usize),
    /// An interface, which only the meshes can show to exist.
    Interface(InterfaceId),
}

#[derive(Clone, Copy, Debug)]
pub struct Solve {
    pub tolerance: f64,
    pub is_tolerance_stated: bool,
    pub max_iterations: usize,
    pub relaxation: Relaxation,
    pub acceleration: Acceleration,
    pub omega: Option<f64>,
    pub policy: Policy,
    /// `None` if errors are not estimated.
    pub accuracy: Option<f64>,
    pub is_accuracy_stated: bool,
    pub max_unknowns: Option<usize>,
}

impl Default for Solve {
    fn default() -> Self {
        Self {
            tolerance: 1e-8,
            max_iterations: 500,
            relaxation: Relaxation::Auto,
            acceleration: Acceleration::Auto,
            omega: None,
            policy: Policy::Global,
            accuracy: Some(0.005),
            is_accuracy_stated: false,
            is_tolerance_stated: false,
            max_unknowns: None,
        }
    }
}

impl Solve {
    /// The defaults, with an iteration whose error is small beside that of the meshes.
    pub fn reaching(accuracy: Option<f64>) -> Self {
        let usual = Self::default();
        let tolerance = accuracy.map_or(usual.tolerance, |accuracy| (accuracy / 100.0).clamp(1e-12, usual.tolerance));
        Self { tolerance, accuracy, ..usual }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Relaxation {
    #[default]
    Auto,
    Balancing,
    Multilevel,
    Robin,
    DirichletNeumann,
    Average,
    Geometric,
    InterfaceNewton,
    Schur,
    Shooting,
    SteklovPoincare,
}

impl Relaxation {
    /// The method's name in a model file.
    pub fn name(self) -> &'static str {
        let known = super::vocabulary::RELAXATIONS.iter().find(|known| known.1 == self);
        known.expect("every method has a name").0
    }
}
