//! A checked model: names resolved, parameters folded into expressions, materials and defaults applied.

use std::path::PathBuf;

use crate::expr::{Condition, Expr};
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
    /// In byte order of their names; everything else refers to a subdomain by its index here.
    pub subdomains: Vec<Subdomain>,
    pub boundaries: Vec<Boundary>,
    pub probes: Vec<Probe>,
    pub solve: Solve,
    /// Names, or numbers written in decimal.
    pub ignore_groups: Vec<Placed<String>>,
    /// The main file first, then those it includes.
    pub files: Vec<SourceFile>,
    /// The `--set` arguments, as typed.
    pub overrides: Vec<String>,
    pub warnings: Vec<String>,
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
    pub element: Option<Order>,
    /// `Size` or `Cells`; never set for a mesh file.
    pub resolution: Option<Placed<Resolution>>,
    pub split: Option<Placed<usize>>,
    pub diffusion: Placed<Diffusion>,
    pub source: Placed<Source>,
    pub reaction: Placed<Expr>,
    pub exact: Option<Placed<Expr>>,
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
    Total(f64),
}

#[derive(Clone, Debug)]
pub struct Boundary {
    pub name: String,
    pub place: Place,
    /// The subdomains it may reach, in rising order: those of its file, narrowed by `subdomain`.
    pub subdomains: Vec<usize>,
    pub selector: Selector,
    pub law: Law,
}

#[derive(Clone, Debug)]
pub enum Selector {
    /// Faces that bear one of the names in `on`, if it is given, and meet `condition`, if it is given.
    Faces {
        on: Option<Placed<Vec<String>>>,
        condition: Option<Condition>,
    },
    Rest,
}

#[derive(Clone, Debug)]
pub enum Law {
    Value(Placed<Expr>),
    /// `convection (u - ambient) - influx` flows out. What the user left out is zero.
    Flux {
        influx: Placed<Expr>,
        convection: Placed<Expr>,
        ambient: Placed<Expr>,
    },
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    pub place: Place,
    pub of: Expr,
    /// In rising order; `None` is all of them.
    pub subdomains: Option<Vec<usize>>,
    pub kind: ProbeKind,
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
    /// The two subdomains, the lower index first. Only the meshes can tell whether they touch.
    Interface(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Solve {
    pub tolerance: f64,
    pub max_iterations: usize,
}
