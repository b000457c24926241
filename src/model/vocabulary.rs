//! Every key and fixed choice of the format: those that work, and those that are refused until they do.

use super::Reduction;
use super::keys::{Keys, Later};
use super::values::Choices;
use crate::expr::Variable;
use crate::mesh::Order;

pub const SHAPES: &[&str] = &["rectangle", "box", "polygon", "disk", "mesh"];
pub const RESOLUTIONS: &[&str] = &["size", "cells"];
pub const SOURCES: &[&str] = &["source", "total_source"];
/// A subdomain has one key of each set at most.
pub const ALTERNATIVES: [&[&str]; 3] = [SHAPES, RESOLUTIONS, SOURCES];

pub const OUTLINES: &[&str] = &["rectangle", "polygon", "disk"];
pub const PROBE_KINDS: &[&str] = &["at", "line", "reduce"];

/// The tables whose keys are the user's own names, each with the word for one of its entries.
pub const SECTIONS: [(&str, &str); 5] =
    [PARAMETERS, ("material", "material"), ("subdomain", "subdomain"), ("boundary", "boundary"), ("probe", "probe")];
pub const PARAMETERS: (&str, &str) = ("parameters", "parameter");

/// The top-level keys that are not tables.
pub const HEADER: &[&str] = &["title", "format", "include", "coordinates", "ignore_groups"];

pub const TOP: Keys = Keys {
    known: &[HEADER, &["parameters", "material", "defaults", "subdomain", "boundary", "probe", "solve"]],
    later: &[
        Later::key("time"),
        Later::key("table"),
        Later::key("interface"),
        Later::key("watch"),
        Later::key("absolute_zero"),
    ],
    synonyms: &[("boundaries", "boundary"), ("domain", "subdomain"), ("part", "subdomain"), ("params", "parameters")],
};

const GEOMETRY: &[&str] = &["holes", "group", "place", "element", "split"];
const EQUATION: &[&str] = &["diffusion", "reaction", "exact"];

pub const MATERIAL: Keys = Keys {
    known: &[SHAPES, GEOMETRY, RESOLUTIONS, EQUATION, SOURCES],
    later: &[
        Later::key("velocity"),
        Later::key("capacity"),
        Later::key("initial"),
        Later::key("substeps"),
        Later::key("solver").instead_of("diffusion"),
        Later::key("elasticity").instead_of("diffusion"),
    ],
    synonyms: &[
        ("conductivity", "diffusion"),
        ("diffusivity", "diffusion"),
        ("k", "diffusion"),
        ("circle", "disk"),
        ("order", "element"),
        ("mesh_size", "size"),
        ("power", "total_source"),
    ],
};

/// Also those of `[defaults]`.
pub const SUBDOMAIN: Keys =
    Keys { known: &[SHAPES, GEOMETRY, RESOLUTIONS, EQUATION, SOURCES, &["material"]], ..MATERIAL };

pub const HOLE: Keys = Keys { known: &[OUTLINES], later: &[], synonyms: &[("circle", "disk")] };
pub const DISK: Keys = Keys { known: &[&["center", "radius"]], later: &[], synonyms: &[("r", "radius")] };
pub const PLACE: Keys =
    Keys { known: &[&["scale", "rotate", "axis", "translate"]], later: &[], synonyms: &[("rotation", "rotate")] };

pub const BOUNDARY: Keys = Keys {
    known: &[&["on", "where", "rest", "subdomain", "value", "influx", "convection", "ambient"]],
    later: &[
        Later::key("radiation").instead_of("convection"),
        Later::key("radiation_ambient"),
        Later::key("displacement").instead_of("influx"),
        Later::key("traction").instead_of("influx"),
        Later::key("pressure").instead_of("influx"),
        Later::key("at"),
    ],
    synonyms: &[("temperature", "value"), ("dirichlet", "value"), ("neumann", "influx"), ("h", "convection")],
};

pub const PROBE: Keys = Keys {
    known: &[PROBE_KINDS, &["points", "of", "subdomain", "boundary", "interface"]],
    later: &[Later::key("over_time")],
    synonyms: &[("point", "at")],
};

pub const SOLVE: Keys = Keys {
    known: &[&["tolerance", "max_iterations", "policy", "relaxation", "acceleration"]],
    later: &[Later::key("omega"), Later::key("accuracy")],
    synonyms: &[],
};

pub const ELEMENTS: Choices<Order> = Choices { known: &[("p1", Order::First), ("p2", Order::Second)], later: &["fd"] };

pub const REDUCTIONS: Choices<Reduction> = Choices {
    known: &[
        ("integral", Reduction::Integral),
        ("mean", Reduction::Mean),
        ("min", Reduction::Min),
        ("max", Reduction::Max),
    ],
    later: &[],
};

pub const COORDINATES: Choices<()> = Choices { known: &[("cartesian", ())], later: &["axisymmetric"] };
pub const POLICIES: Choices<()> = Choices { known: &[("global", ())], later: &["local", "asynchronous"] };

pub const RELAXATIONS: Choices<()> = Choices {
    known: &[("auto", ()), ("balancing", ())],
    later: &[
        "multilevel",
        "robin",
        "dirichlet-neumann",
        "average",
        "geometric",
        "interface-newton",
        "schur",
        "shooting",
        "steklov-poincare",
    ],
};

pub const ACCELERATIONS: Choices<()> =
    Choices { known: &[("auto", ()), ("krylov", ())], later: &["none", "aitken", "anderson"] };

pub const LATER_COEFFICIENT_VARIABLES: &[Variable] = &[Variable::T, Variable::U];
pub const LATER_VARIABLES: &[Variable] = &[Variable::T];

pub const LATER_QUANTITIES: &[&str] = &[
    "disp_x",
    "disp_y",
    "disp_z",
    "stress_xx",
    "stress_yy",
    "stress_zz",
    "stress_xy",
    "stress_xz",
    "stress_yz",
    "von_mises",
];
