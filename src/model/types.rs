//! A checked model: names resolved, parameters folded into expressions, materials and defaults applied.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Acceleration, Policy, Wishes};
use crate::expr::{Condition, Expr, Field};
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
    /// Everything that implies 2 or 3 dimensions agrees. `None` if only the mesh files can tell.
    pub dim: Option<Placed<usize>>,
    /// By index: `u`, the displacement, and the named fields in byte order. Some may be in no subdomain.
    pub fields: Vec<FieldInfo>,
    /// In byte order of their names; everything else refers to a subdomain by its index here.
    pub subdomains: Vec<Subdomain>,
    pub boundaries: Vec<Boundary>,
    pub interfaces: Vec<Interface>,
    /// By subdomain, so that none searches the two lists above.
    pub declared_on: Vec<Declared>,
    /// Those that only a running job's settings have named. They give methods to contacts that stay undeclared.
    pub tuned: Vec<Interface>,
    pub probes: Vec<Probe>,
    pub watches: Vec<super::Watch>,
    pub solve: Solve,
    pub time: Option<Time>,
    /// `x` is the radius and `y` the axis; the model is then 2D.
    pub is_axisymmetric: bool,
    /// Set whenever a boundary radiates.
    pub absolute_zero: Option<f64>,
    /// Names, or numbers written in decimal.
    pub ignore_groups: Vec<Placed<String>>,
    /// The main file first, then those it includes, then those of the tables.
    pub files: Vec<SourceFile>,
    /// The `--set` arguments, as typed.
    pub overrides: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FieldInfo {
    pub name: String,
    /// A value at which the model's laws are likely to make sense.
    pub typical: f64,
}

/// The indices of those that name one subdomain, in rising order.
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
    pub place: Place,
    pub geometry: Placed<Geometry>,
    pub transform: Transform,
    pub element: Option<Element>,
    /// `Size` or `Cells`; never set for a mesh file.
    pub resolution: Option<Placed<Resolution>>,
    pub split: Option<Placed<usize>>,
    /// Those of `u` and the named fields. There is at least one, or else `elasticity`.
    pub equations: BTreeMap<Field, ScalarEquation>,
    pub elasticity: Option<Elasticity>,
    /// With one, the only equation is that of `u`, and it has no more than `diffusion`, `initial` and `exact`.
    pub solver: Option<super::OutsideSolver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    Lagrange(Order),
    /// On a box or a rectangle without holes, with a diffusion that is diagonal along its sides. The displacement,
    /// if there is one, has first-order elements on the same grid.
    Differences,
}

/// `capacity (du/dt + velocity · grad u) - div(diffusion grad u) + reaction u = source`.
#[derive(Clone, Debug)]
pub struct ScalarEquation {
    /// Zero if the field does not diffuse, and so obeys its equation at each point alone.
    pub diffusion: Placed<Diffusion>,
    /// If it is not the subdomain's.
    pub element: Option<Element>,
    pub source: Placed<Source>,
    pub reaction: Placed<Expr>,
    /// As many entries as the model has dimensions.
    pub velocity: Option<Placed<Vec<Expr>>>,
    /// Set if there is a velocity. Without it, a field of a transient model is in equilibrium at every time.
    pub capacity: Option<Placed<Expr>>,
    /// Of position and time. Set if the field is stored in a transient model; otherwise a first guess.
    pub initial: Option<Placed<Expr>>,
    /// Of position and time.
    pub exact: Option<Placed<Expr>>,
    /// 1 in a steady model.
    pub substeps: usize,
}

/// Its expressions use only fields that the subdomain has.
#[derive(Clone, Debug)]
pub struct Elasticity {
    pub young: Placed<Expr>,
    pub poisson: Placed<Expr>,
    /// `expansion` and `reference`; set only if the subdomain has `u`.
    pub thermal: Option<[Placed<Expr>; 2]>,
    /// As many entries as the model has dimensions.
    pub body_force: Option<Placed<Vec<Expr>>>,
    /// `plane`, where the user gave it.
    pub plane: Option<Placed<Plane>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Strain,
    Stress,
}

#[derive(Clone, Debug)]
pub enum Geometry {
    Figure(Figure),
    /// `groups` holds names, or numbers written in decimal; `None` asks for the default.
    File {
        path: PathBuf,
        groups: Option<Placed<Vec<String>>>,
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
    /// Of time and probes alone.
    Total(Expr),
}

#[derive(Clone, Debug)]
pub struct Boundary {
    pub name: String,
    pub place: Place,
    /// The subdomains it may reach, in rising order: those of its file, narrowed by `subdomain`.
    pub subdomains: Vec<usize>,
    pub selector: Selector,
    /// There is a law or a support, and for each, one of `subdomains` has that field.
    pub laws: BTreeMap<Field, Law>,
    pub support: Option<Support>,
}

#[derive(Clone, Debug)]
pub enum Selector {
    /// Faces that bear one of the names in `on`, if it is given, and meet `condition`, if it is given.
    Faces {
        on: Option<Placed<Vec<String>>>,
        condition: Option<Condition>,
    },
    Rest,
    /// Only with `displacement`, and no other condition.
    At(Point),
}

#[derive(Clone, Debug)]
pub enum Law {
    /// Of position, time, other fields and probes.
    Value(Placed<Expr>),
    Flux(Box<FluxLaw>),
}

/// The fluxes add up.
#[derive(Clone, Debug)]
pub struct FluxLaw {
    pub influx: Option<Placed<Expr>>,
    /// Over the whole boundary; of time and probes alone.
    pub total_influx: Option<Placed<Expr>>,
    /// The boundary has one unknown value, as a terminal has.
    pub is_uniform: bool,
    /// The coefficient and its ambient.
    pub convection: Option<[Placed<Expr>; 2]>,
    pub radiation: Option<[Placed<Expr>; 2]>,
}

/// A boundary's conditions for elasticity.
#[derive(Clone, Debug)]
pub struct Support {
    /// By axis; of position and time.
    pub displacement: [Option<Placed<Expr>>; 3],
    /// As many entries as the model has dimensions.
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
    /// Zero says that the shapes are exact, so that no rounding closes a clearance.
    pub gap: Option<f64>,
    /// A field that has none is continuous.
    pub laws: BTreeMap<Field, Transmission>,
    pub mechanical: Joint,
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
    /// `q` itself.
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
    /// After `start`.
    pub end: f64,
    pub step: f64,
    pub scheme: Scheme,
    pub write_every: Option<usize>,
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
    /// In rising order; `None` is all of them. Each has the fields that `of` uses.
    pub subdomains: Option<Vec<usize>>,
    pub kind: ProbeKind,
    /// Set only in a transient model.
    pub over_time: Option<Reduction>,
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
    /// Only the meshes can tell whether it exists.
    Interface(InterfaceId),
}

#[derive(Clone, Copy, Debug)]
pub struct Solve {
    pub tolerance: f64,
    pub max_iterations: usize,
    pub relaxation: Relaxation,
    pub acceleration: Acceleration,
    pub omega: Option<f64>,
    pub policy: Policy,
    pub accuracy: Option<f64>,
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
            accuracy: None,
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
    /// As a model file has it.
    pub fn name(self) -> &'static str {
        let known = super::vocabulary::RELAXATIONS.iter().find(|known| known.1 == self);
        known.expect("every method has a name").0
    }
}
