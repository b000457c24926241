//! Every key and fixed choice of the format.

use super::keys::Keys;
use super::values::Choices;
use super::watch::Reaction;
use super::{Acceleration, Data, Element, Joint, Plane, Policy, Reduction, Relaxation, Scheme};
use crate::mesh::Order;

pub const SHAPES: &[&str] = &["rectangle", "box", "polygon", "disk", "mesh", "cad"];
pub const RESOLUTIONS: &[&str] = &["size", "cells"];
pub const SOURCES: &[&str] = &["source", "total_source"];
pub const ORIGINS_OF_U: &[&str] = &["diffusion", "given"];
pub const TABLE_DATA: &[&str] = &["points", "file"];
/// Sets of alternative keys. A subdomain or a table has one key of each set at most.
pub const ALTERNATIVES: [&[&str]; 5] = [SHAPES, RESOLUTIONS, SOURCES, ORIGINS_OF_U, TABLE_DATA];

pub const OUTLINES: &[&str] = &["rectangle", "polygon", "disk"];
pub const PROBE_KINDS: &[&str] = &["at", "line", "reduce"];

/// The tables whose keys are the user's own names, each with the word for one of its entries.
pub const SECTIONS: [(&str, &str); 9] = [
    PARAMETERS,
    ("material", "material"),
    ("subdomain", "subdomain"),
    ("boundary", "boundary"),
    ("interface", "interface"),
    ("channel", "channel"),
    ("probe", "probe"),
    ("watch", "watch"),
    ("table", "table"),
];
pub const PARAMETERS: (&str, &str) = ("parameters", "parameter");

/// The top-level keys that are not tables.
pub const HEADER: &[&str] = &[
    "title",
    "format",
    "include",
    "coordinates",
    "absolute_zero",
    "stefan_boltzmann",
    "ignore_groups",
    "ignore_solids",
];
/// The top-level keys that count in an included file too.
pub const IN_ANY_FILE: &[&str] = &[
    "defaults",
    "labels",
    "solve",
    "time",
    "coordinates",
    "absolute_zero",
    "stefan_boltzmann",
    "ignore_groups",
    "ignore_solids",
];

pub const TOP: Keys = Keys {
    known: &[
        HEADER,
        &[
            "parameters",
            "table",
            "material",
            "defaults",
            "subdomain",
            "boundary",
            "interface",
            "channel",
            "probe",
            "watch",
            "labels",
            "solve",
            "time",
        ],
    ],
    synonyms: &[("boundaries", "boundary"), ("domain", "subdomain"), ("part", "subdomain"), ("params", "parameters")],
};

const GEOMETRY: &[&str] = &["holes", "group", "solid", "extrude", "repeat", "place", "element", "adapt", "split"];
const EQUATIONS: &[&str] = &["diffusion", "given", "field", "elasticity", "fluid", "solver"];
/// With `SOURCES`, the keys that need `diffusion`.
pub const HEAT: &[&str] = &["reaction", "velocity", "capacity", "latent", "initial", "exact", "substeps"];

pub const MATERIAL: Keys = Keys {
    known: &[SHAPES, GEOMETRY, RESOLUTIONS, EQUATIONS, HEAT, SOURCES],
    synonyms: &[
        ("conductivity", "diffusion"),
        ("diffusivity", "diffusion"),
        ("k", "diffusion"),
        ("circle", "disk"),
        ("step", "cad"),
        ("solids", "solid"),
        ("temperature", "given"),
        ("order", "element"),
        ("mesh_size", "size"),
        ("power", "total_source"),
        ("density", "capacity"),
        ("specific_heat", "capacity"),
        ("fields", "field"),
    ],
};

/// A subdomain's keys for a named field.
pub const FIELD: Keys = Keys {
    known: &[&["diffusion"], SOURCES, &["reaction", "velocity", "capacity", "latent", "initial", "exact", "element"]],
    synonyms: &[("conductivity", "diffusion"), ("diffusivity", "diffusion"), ("d", "diffusion"), ("order", "element")],
};

/// The keys of a subdomain, and of `[defaults]`.
pub const SUBDOMAIN: Keys =
    Keys { known: &[SHAPES, GEOMETRY, RESOLUTIONS, EQUATIONS, HEAT, SOURCES, &["material"]], ..MATERIAL };

pub const FILE_MODE: &[&str] = &[
    "input", "output", "takes", "points", "template", "columns", "field", "state", "files", "per_area", "outward",
    "supply",
];
pub const SOLVER: Keys = Keys {
    known: &[
        &["command", "name", "timeout", "parameters", "explicit", "pseudo_time", "fields", "precice", "config"],
        FILE_MODE,
    ],
    synonyms: &[("program", "command"), ("args", "command"), ("params", "parameters")],
};
pub const PRECICE: Keys = Keys {
    known: &[&["participant", "mesh", "value_mesh", "reads", "writes", "config", "network", "python"]],
    synonyms: &[("name", "participant")],
};
pub const EXCHANGED: Keys = Keys {
    known: &[&["value", "influx", "outflux", "force", "ambient", "conductance"]],
    synonyms: &[("temperature", "value"), ("flux", "outflux"), ("displacement", "value"), ("traction", "influx")],
};
pub const TAKEN: Choices<Data> = &[("values", Data::Values), ("fluxes", Data::Fluxes), ("robin", Data::Robin)];

/// The keys of an `initial` or a `given` that comes from an earlier result.
pub const EARLIER: Keys =
    Keys { known: &[&["from", "field", "time"]], synonyms: &[("file", "from"), ("result", "from"), ("t", "time")] };
pub const LATENT: Keys =
    Keys { known: &[&["heat", "from", "to"]], synonyms: &[("solidus", "from"), ("liquidus", "to")] };
pub const HOLE: Keys = Keys { known: &[OUTLINES, &["repeat"]], synonyms: &[("circle", "disk")] };
pub const REPEAT: Keys = Keys { known: &[&["count", "step"]], synonyms: &[("n", "count"), ("pitch", "step")] };
pub const DISK: Keys = Keys { known: &[&["center", "radius"]], synonyms: &[("r", "radius")] };
pub const PLACE: Keys =
    Keys { known: &[&["scale", "rotate", "axis", "translate"]], synonyms: &[("rotation", "rotate")] };

pub const ELASTICITY: Keys = Keys {
    known: &[&["young", "poisson", "expansion", "reference", "body_force", "plane"]],
    synonyms: &[("e", "young"), ("nu", "poisson"), ("alpha", "expansion"), ("cte", "expansion")],
};

pub const FLUID: Keys = Keys {
    known: &[&["density", "viscosity", "body_force", "initial"]],
    synonyms: &[("rho", "density"), ("mu", "viscosity"), ("gravity", "body_force"), ("buoyancy", "body_force")],
};
/// A boundary's keys for a fluid, of which it has one.
pub const FLUID_LAWS: &[&str] = &["velocity", "volume_flow", "pressure", "total_pressure", "slip"];
pub const FLUID_LAW: Keys = Keys {
    known: &[FLUID_LAWS],
    synonyms: &[("symmetry", "slip"), ("flow_rate", "volume_flow"), ("mass_flow", "volume_flow")],
};

pub const CHANNEL: Keys = Keys {
    known: &[&[
        "from",
        "to",
        "mass_flow",
        "specific_heat",
        "inlet",
        "viscosity",
        "conductivity",
        "density",
        "hydraulic_diameter",
        "area",
    ]],
    synonyms: &[
        ("cp", "specific_heat"),
        ("capacity", "specific_heat"),
        ("diameter", "hydraulic_diameter"),
        ("diffusion", "conductivity"),
    ],
};

/// A boundary's keys for `u`.
pub const LAWS: &[&str] = &[
    "value",
    "influx",
    "total_influx",
    "uniform",
    "convection",
    "radiation",
    "emissivity",
    "ambient",
    "radiation_ambient",
    "channel",
    "mirror",
];
/// A boundary's keys for a named field.
pub const FIELD_LAW: Keys = Keys {
    known: &[&["value", "influx", "total_influx", "uniform", "convection", "ambient"]],
    synonyms: &[("dirichlet", "value"), ("neumann", "influx"), ("current", "total_influx"), ("h", "convection")],
};
/// A boundary's keys for elasticity. `LOADS` are those that are forces.
pub const SUPPORTS: &[&str] = &["displacement", "traction", "pressure", "force"];
pub const LOADS: &[&str] = SUPPORTS.split_at(1).1;

pub const BOUNDARY: Keys = Keys {
    known: &[&["on", "where", "rest", "at", "edges", "subdomain"], LAWS, &["field", "fluid"], SUPPORTS],
    synonyms: &[
        ("temperature", "value"),
        ("dirichlet", "value"),
        ("neumann", "influx"),
        ("h", "convection"),
        ("symmetry", "mirror"),
        ("fields", "field"),
    ],
};

pub const AXES: [&str; 3] = ["x", "y", "z"];
pub const DISPLACEMENT: Keys = Keys { known: &[&AXES, &["normal"]], synonyms: &[("r", "x"), ("n", "normal")] };

/// The terms of `u_a = ratio u_b + jump + resistance q`.
pub const JUMP_TERMS: [&str; 3] = ["resistance", "ratio", "jump"];

pub const INTERFACE: Keys = Keys {
    known: &[
        &["between", "where", "gap"],
        &JUMP_TERMS,
        &[
            "transfer",
            "source",
            "field",
            "mechanical",
            "interference",
            "relaxation",
            "acceleration",
            "omega",
            "tolerance",
        ],
    ],
    synonyms: &[("subdomains", "between"), ("clearance", "gap"), ("overlap", "interference")],
};

/// An interface's keys for one field.
pub const TRANSMISSION: Keys = Keys { known: &[&JUMP_TERMS, &["transfer", "source"]], synonyms: &[] };

pub const TABLE: Keys = Keys {
    known: &[TABLE_DATA, &["columns", "events"]],
    synonyms: &[("data", "points"), ("csv", "file"), ("usecols", "columns")],
};

pub const TIME: Keys = Keys {
    known: &[&["end", "step", "start", "scheme", "write_every", "write_at"]],
    synonyms: &[("dt", "step"), ("stop", "end"), ("duration", "end"), ("method", "scheme")],
};

pub const PROBE: Keys = Keys {
    known: &[
        PROBE_KINDS,
        &["points", "of", "subdomain", "boundary", "interface", "each", "over_time", "time_when", "unit"],
    ],
    synonyms: &[("point", "at"), ("when", "time_when"), ("for_each", "each")],
};

pub const JOINS: &[&str] = &["all", "any"];
pub const WATCH: Keys = Keys {
    known: &[JOINS, &["then"]],
    synonyms: &[("when", "all"), ("if", "all"), ("action", "then"), ("set", "then")],
};
pub const THEN: Keys = Keys { known: &[&["set"]], synonyms: &[] };
/// The words that a watch's `then` accepts.
pub const REACTIONS: Choices<&Reaction> =
    &[("log", &Reaction::Log), ("save", &Reaction::Save), ("stop", &Reaction::Stop)];

pub const SOLVE: Keys = Keys {
    known: &[&[
        "tolerance",
        "max_iterations",
        "policy",
        "relaxation",
        "acceleration",
        "omega",
        "accuracy",
        "max_unknowns",
    ]],
    synonyms: &[],
};

pub const ELEMENTS: Choices<Element> = &[
    named(Element::Lagrange(Order::First)),
    named(Element::Lagrange(Order::Second)),
    named(Element::Lagrange(Order::Third)),
    named(Element::Differences),
];

const fn named(element: Element) -> (&'static str, Element) {
    (element.name(), element)
}

pub const REDUCTIONS: Choices<Reduction> =
    &[("integral", Reduction::Integral), ("mean", Reduction::Mean), ("min", Reduction::Min), ("max", Reduction::Max)];

/// The words that `coordinates` accepts, each with whether it means axisymmetric.
pub const COORDINATES: Choices<bool> = &[("cartesian", false), ("axisymmetric", true)];
pub const PLANES: Choices<Plane> = &[
    ("strain", Plane::Strain),
    ("stress", Plane::Stress),
    ("generalised", Plane::Generalised),
    ("generalized", Plane::Generalised),
];
pub const JOINTS: Choices<Joint> =
    &[("bonded", Joint::Bonded), ("sliding", Joint::Sliding), ("contact", Joint::Contact), ("free", Joint::Free)];
pub const SCHEMES: Choices<Scheme> = &[("bdf2", Scheme::Bdf2), ("backward-euler", Scheme::BackwardEuler)];

pub const POLICIES: Choices<Policy> =
    &[("global", Policy::Global), ("local", Policy::Local), ("asynchronous", Policy::Asynchronous)];

pub const RELAXATIONS: Choices<Relaxation> = &[
    ("auto", Relaxation::Auto),
    ("balancing", Relaxation::Balancing),
    ("multilevel", Relaxation::Multilevel),
    ("robin", Relaxation::Robin),
    ("dirichlet-neumann", Relaxation::DirichletNeumann),
    ("average", Relaxation::Average),
    ("geometric", Relaxation::Geometric),
    ("interface-newton", Relaxation::InterfaceNewton),
    ("schur", Relaxation::Schur),
    ("shooting", Relaxation::Shooting),
    ("steklov-poincare", Relaxation::SteklovPoincare),
];

pub const ACCELERATIONS: Choices<Acceleration> = &[
    ("auto", Acceleration::Auto),
    ("none", Acceleration::None),
    ("aitken", Acceleration::Aitken),
    ("anderson", Acceleration::Anderson),
    ("krylov", Acceleration::Krylov),
];
