//! The JSON Schema of the model file. Its keys and choices are the reader's own; `meaning` adds their forms.
//!
//! It requires no key, since materials, defaults and included files may supply any.

use serde_json::{Map, Value, json};

use super::keys::Keys;
use super::values::Choices;
use super::vocabulary::*;

pub fn schema() -> Value {
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "sciagents model" });
    schema["definitions"] = json!({ "subdomain": table("subdomain", &SUBDOMAIN) });
    merged(schema, table("", &TOP))
}

fn merged(mut one: Value, other: Value) -> Value {
    if let (Some(one), Value::Object(other)) = (one.as_object_mut(), other) {
        one.extend(other);
    }
    one
}

fn table(section: &str, keys: &Keys) -> Value {
    let property = |key: &str| {
        let described = meaning(section, key).map(|(form, text)| merged(json!({ "description": text }), form));
        (key.to_owned(), described.unwrap_or(json!({})))
    };
    json!({ "type": "object", "properties": Map::from_iter(keys.known().map(property)), "additionalProperties": false })
}

/// A table whose keys are the user's own names.
fn named(entry: Value) -> Value {
    json!({ "type": "object", "additionalProperties": entry })
}

fn list(entry: Value) -> Value {
    json!({ "type": "array", "items": entry })
}

fn sized(entry: Value, least: usize, most: usize) -> Value {
    merged(list(entry), json!({ "minItems": least, "maxItems": most }))
}

fn either(one: Value, other: Value) -> Value {
    json!({ "anyOf": [one, other] })
}

fn one_or_many(entry: Value) -> Value {
    either(entry.clone(), list(entry))
}

/// The schema of a fixed choice. Editors offer the words as listed, and the pattern lets any letter case pass.
fn choice<T>(choices: Choices<T>) -> Value {
    let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
    let any_case = |letter: char| match letter {
        'a'..='z' => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        _ => letter.to_string(),
    };
    let pattern: String = words.join("|").chars().map(any_case).collect();
    either(json!({ "enum": words }), json!({ "type": "string", "pattern": format!("^({pattern})$") }))
}

#[rustfmt::skip]
fn meaning(section: &str, key: &str) -> Option<(Value, &'static str)> {
    // An expression in quotes may stand for any number, and a number for any name.
    let number = || json!({ "type": ["number", "string"] });
    let (text, flag, no) = (|| json!({ "type": "string" }), || json!({ "type": "boolean" }), || json!({ "const": false }));
    let (names, vector) = (|| one_or_many(number()), || sized(number(), 2, 3));
    let (pair, subdomain) = (|| sized(number(), 2, 2), || json!({ "allOf": [{ "$ref": "#/definitions/subdomain" }] }));
    Some(match (section, key) {
        ("", "title") => (number(), "Free text for the summary and the report"),
        ("", "format") => (number(), "The version of this format: 1"),
        ("", "include") => (one_or_many(text()), "Other model files to merge"),
        ("", "coordinates") => (choice(COORDINATES), "If axisymmetric, x is the radius and y the axis"),
        ("", "absolute_zero") => (number(), "On the scale of u, such as -273.15; radiation needs it"),
        ("", "stefan_boltzmann") => (number(), "For `emissivity`; the value in SI units by default"),
        ("", "channel") => (named(table(key, &CHANNEL)), "Coolants with one mixed temperature at each station"),
        ("", "ignore_groups") => (names(), "Cell groups of mesh files that are left out on purpose"),
        ("", "ignore_solids") => (names(), "Solids of CAD files that are left out on purpose"),
        ("", "parameters") => (named(number()), "Named numbers, or expressions of each other"),
        ("", "table") => (named(table(key, &TABLE)), "Piecewise linear functions, by name"),
        ("", "material") => (named(table("subdomain", &MATERIAL)), "Subdomain keys, by the name of a material"),
        ("", "defaults") => (subdomain(), "Subdomain keys for all parts of this file"),
        ("", "subdomain") => (named(subdomain()), "The parts, each with a shape and an equation"),
        ("", "boundary") => (named(table(key, &BOUNDARY)), "Conditions on outer faces"),
        ("", "interface") => (named(table(key, &INTERFACE)), "Changes to the contacts, which are found by themselves"),
        ("", "probe") => (named(table(key, &PROBE)), "Values to report"),
        ("", "watch") => (named(table(key, &WATCH)), "Conditions to detect while the run goes on"),
        ("", "labels") => (named(text()), "Words to show for fields, parameters and t, such as u = \"Temperature, °C\""),
        ("", "solve") => (table(key, &SOLVE), "The iteration between the parts"),
        ("", "time") => (table(key, &TIME), "Makes the model transient"),

        ("channel", "from" | "to") => (vector(), "A point at this end of the channel"),
        ("channel", "mass_flow") => (number(), "The mass that passes in a unit of time"),
        ("channel", "specific_heat") => (number(), "Per unit mass"),
        ("channel", "inlet") => (number(), "u where the coolant enters, or the name of the channel before this one"),
        ("channel", "viscosity") => (number(), "Dynamic; gives the Reynolds number, and serves the correlations"),
        ("channel", "conductivity") => (number(), "With `viscosity`, lets walls leave out `convection`"),
        ("channel", "density") => (number(), "Gives the pressure drop, and lets the coolant store heat"),
        ("channel", "hydraulic_diameter") => (number(), "Replaces the one that the walls give"),
        ("channel", "area") => (number(), "Of the cross-section; replaces the one that the walls give"),

        ("subdomain", "fluid") => (either(table(key, &FLUID), no()), "Makes the part an incompressible, laminar fluid"),
        ("fluid", "density") => (number(), "A constant; buoyancy belongs in `body_force`"),
        ("fluid", "viscosity") => (number(), "Dynamic; may depend on the fields"),
        ("fluid", "body_force") => (vector(), "Per unit volume; may depend on the fields"),
        ("fluid", "initial") => (
            either(either(vector(), text()), table("earlier", &EARLIER)),
            "The velocity at the start, or a first guess; \"steady\", or an earlier result; zero by default",
        ),

        ("earlier", "from") => (text(), "The result file of an earlier run, on any mesh"),
        ("earlier", "field") => (text(), "Its field to read; by default the one of the same name"),
        ("earlier", "time") => (number(), "The time to read it at; by default its last"),

        ("table", "points") => (list(pair()), "Pairs of argument and value, with rising arguments"),
        ("table", "file") => (text(), "A file of columns, such as CSV"),
        ("table", "columns") => (pair(), "The argument and the value, by header or by number from 1"),
        ("table", "events") => (flag(), "Whether time steps land on the points; true by default"),

        (_, "rectangle") => (sized(pair(), 2, 2), "Two opposite corners; the sides are left, right, bottom and top"),
        (_, "box") => (sized(sized(number(), 3, 3), 2, 2), "Two opposite corners; z runs from bottom to top"),
        (_, "polygon") => (list(pair()), "Its corners, in either direction"),
        (_, "disk") => (table(key, &DISK), "A centre and a radius"),
        ("disk", "center") => (pair(), "[x, y]"),
        ("disk", "radius") => (number(), "Positive"),
        ("subdomain", "mesh") => (text(), "A Gmsh file, version 2.2 or 4.1"),
        ("subdomain", "group") => (names(), "Physical groups of the mesh file"),
        ("subdomain", "cad") => (text(), "A STEP or BREP file, which the program gmsh meshes"),
        ("subdomain", "solid") => (names(), "Solids of the CAD file, by name or by number from 1; * is a wildcard"),
        ("subdomain", "extrude") => (pair(), "[z0, z1]: makes a solid of a 2D shape"),
        (_, "repeat") => (one_or_many(table(key, &REPEAT)), "Copies in a row; a list of two makes a grid"),
        ("repeat", "count") => (number(), "How many there are in all"),
        ("repeat", "step") => (vector(), "From each to the next, in the shape's own coordinates"),
        ("subdomain", "given") => (either(number(), table("earlier", &EARLIER)), "u as an expression or from an earlier result, instead of a solve"),
        ("subdomain", "holes") => (one_or_many(table("hole", &HOLE)), "Shapes to cut out, in 2D"),
        ("subdomain", "place") => (table(key, &PLACE), "Scales, turns and moves the shape, in that order"),
        ("place", "scale") => (number(), "0.001 turns millimetres into metres"),
        ("place", "rotate") => (number(), "Degrees, anticlockwise about the origin"),
        ("place", "axis") => (sized(number(), 3, 3), "Of the rotation in 3D; [0, 0, 1] by default"),
        ("place", "translate") => (vector(), "The last of the three moves"),
        ("subdomain", "element") => (choice(ELEMENTS), "First, second or third order, or finite differences"),
        ("subdomain", "size") => (number(), "The edge length to aim for"),
        ("subdomain", "cells") => (vector(), "A uniform grid on a rectangle or a box"),
        ("subdomain", "adapt") => (flag(), "Whether the mesh may be refined; true unless the mesh is given"),
        ("subdomain", "latent") => (either(table(key, &LATENT), no()), "A latent heat, as of melting"),
        ("latent", "heat") => (number(), "Per unit volume"),
        ("latent", "from") => (number(), "Where it starts to be taken up"),
        ("latent", "to") => (number(), "Where all is taken up; may equal `from`"),
        ("subdomain", "split") => (number(), "Pieces to cut the part into, for speed"),
        ("subdomain", "material") => (number(), "The name of a [material]"),
        ("subdomain", "diffusion") => (
            either(either(number(), no()), sized(either(number(), vector()), 2, 3)),
            "The conductivity: a scalar, a diagonal or a matrix; false for a purely elastic part",
        ),
        ("subdomain", "source") => (number(), "Per unit volume"),
        ("subdomain", "total_source") => (number(), "A total, spread evenly over the part"),
        ("subdomain", "reaction") => (number(), "The factor of u in the equation"),
        ("subdomain", "velocity") => (vector(), "A given flow that carries u"),
        ("subdomain", "capacity") => (number(), "Density times specific heat"),
        ("subdomain", "initial") => (either(number(), table("earlier", &EARLIER)), "u at the start, or a first guess; \"steady\", or an earlier result"),
        ("subdomain", "exact") => (number(), "A known solution, to measure the error"),
        ("subdomain", "substeps") => (number(), "The part's own time steps in each global one"),
        ("subdomain", "field") => (
            either(named(either(table(section, &FIELD), no())), no()),
            "Further scalar fields by name, each with the keys of u",
        ),
        ("subdomain", "elasticity") => (either(table(key, &ELASTICITY), no()), "Makes the part deform"),
        ("subdomain", "solver") => (either(table(key, &SOLVER), no()), "Lets an outside program solve the part"),
        ("solver", "command") => (list(text()), "The program and its arguments; no shell reads them"),
        ("solver", "name") => (number(), "Instead of a command: a solver that is linked into the program"),
        ("solver", "timeout") => (number(), "Seconds for one answer"),
        ("solver", "parameters") => (named(number()), "Numbers for the solver, by name"),
        ("solver", "explicit") => (flag(), "The solver cannot roll back, and is asked once a step"),
        ("solver", "pseudo_time") => (flag(), "A steady solver that advances a little with each call"),
        ("solver", "fields") => (one_or_many(text()), "The field that the solver exchanges; by default u"),
        ("solver", "precice") => (table(key, &PRECICE), "The command is an unchanged preCICE participant"),
        ("solver" | "precice", "config") => (text(), "The file that the participant opens; by default precice-config.xml"),
        ("precice", "participant") => (text(), "The participant's name for itself"),
        ("precice", "mesh") => (text(), "The participant's name for its mesh"),
        ("precice", "value_mesh") => (text(), "Its name for the mesh of its values, if that is another one"),
        ("precice", "reads") => (table("exchanged", &EXCHANGED), "The participant's names for the data that it reads"),
        ("precice", "writes") => (table("exchanged", &EXCHANGED), "The participant's names for the data that it writes"),
        ("precice", "network") => (text(), "The network interface of preCICE's sockets; by default loopback"),
        ("precice", "python") => (text(), "The interpreter that has pyprecice and sciagents; by default python3"),
        ("exchanged", "value") => (text(), "The value on the interface"),
        ("exchanged", "influx") => (text(), "What enters the participant, per unit area"),
        ("exchanged", "outflux") => (text(), "What leaves the participant, per unit area"),
        ("exchanged", "force") => (text(), "In a solid, the force at each point"),
        ("exchanged", "ambient") => (text(), "Robin data: the value behind the conductance"),
        ("exchanged", "conductance") => (text(), "Robin data: the coefficient of heat transfer"),
        ("solver", "input") => (text(), "File mode: the file that the program reads"),
        ("solver", "output") => (text(), "File mode: the file of its answer"),
        ("solver", "takes") => (choice(TAKEN), "What the input holds"),
        ("solver", "points") => (text(), "A file with the coordinates of the program's interface points"),
        ("solver", "template") => (text(), "The text of the input, with places such as {value}"),
        ("solver", "columns") => (names(), "What the answer's columns are: x, y, z, value, flux, or any other word"),
        ("solver", "field") => (text(), "The file in which the program lists all points with their values"),
        ("solver", "state") => (one_or_many(text()), "The files that a time step changes"),
        ("solver", "files") => (one_or_many(text()), "Files to copy into the program's working folder"),
        ("solver", "per_area") => (flag(), "Its fluxes are for each unit of area"),
        ("solver", "outward") => (flag(), "Its fluxes count what leaves the part"),
        ("solver", "supply") => (number(), "The total source of a part that takes fluxes and has no fixed level"),
        ("elasticity", "young") => (number(), "Young's modulus"),
        ("elasticity", "poisson") => (number(), "Above -1 and below 0.5"),
        ("elasticity", "expansion") => (number(), "The thermal strain is expansion (u - reference)"),
        ("elasticity", "reference") => (number(), "The u at which there is no thermal strain"),
        ("elasticity", "body_force") => (vector(), "Per unit volume"),
        ("elasticity", "plane") => (choice(PLANES), "In 2D: strain for a long body, stress for a thin one, generalised for a long free one"),

        (_, "where") => (text(), "A condition on x, y and z, such as \"y == 0\""),
        (_, "subdomain") => (names(), "Only these parts; * is a wildcard"),
        (_, "at") => (vector(), "One point"),
        ("boundary", "on") => (names(), "Sides or physical groups; by default the boundary's own name"),
        ("boundary", "rest") => (flag(), "All faces that no other boundary claims"),
        ("boundary", "value") => (number(), "u is held at this"),
        ("boundary", "influx") => (number(), "Flows in, per unit area"),
        ("boundary", "total_influx") => (number(), "Flows in, over the whole boundary"),
        ("boundary", "uniform") => (flag(), "The boundary has one unknown value, as a terminal has"),
        ("boundary", "field") => (named(table(section, &FIELD_LAW)), "Conditions on named fields"),
        ("boundary", "convection") => (number(), "h, where h (u - ambient) flows out"),
        ("boundary", "radiation") => (number(), "Emissivity times the Stefan-Boltzmann constant"),
        ("boundary", "ambient") => (number(), "u in the surroundings"),
        ("boundary", "radiation_ambient") => (number(), "Replaces ambient for radiation"),
        ("boundary", "emissivity") => (number(), "From 0 to 1; the faces exchange radiation with all that they see"),
        ("boundary", "mirror") => (flag(), "A plane of symmetry for radiation"),
        ("boundary", "channel") => (number(), "The [channel] whose coolant wets these faces"),
        ("boundary", "fluid") => (table("fluid boundary", &FLUID_LAW), "The condition on a fluid; the default is a wall at rest"),
        ("fluid boundary", "velocity") => (vector(), "The velocity is held at this"),
        ("fluid boundary", "volume_flow") => (number(), "Flows in, with the developed profile of the cross-section"),
        ("fluid boundary", "pressure") => (number(), "An opening to this pressure"),
        ("fluid boundary", "total_pressure") => (number(), "An opening to surroundings at rest, which have this pressure"),
        ("fluid boundary", "slip") => (flag(), "A plane of symmetry"),
        ("boundary", "displacement") => (table(key, &DISPLACEMENT), "The components to fix"),
        ("displacement", "x" | "y" | "z") => (number(), "The displacement along this axis"),
        ("displacement", "normal") => (number(), "The displacement along the outward normal"),
        ("boundary", "edges") => (flag(), "Selects the edges on which `where` holds, instead of faces"),
        ("boundary", "force") => (vector(), "A total load, spread evenly over the boundary"),
        ("boundary", "traction") => (vector(), "A force per unit area"),
        ("boundary", "pressure") => (number(), "Pushes inward if positive"),

        ("interface", "between") => (pair(), "The two sides, a and b; q is the flux that leaves a"),
        ("interface", "gap") => (number(), "Faces this far apart still touch"),
        ("interface", "resistance" | "ratio" | "jump") => (number(), "ua = ratio ub + jump + resistance q"),
        ("interface", "transfer") => (number(), "q, as an expression of ua and ub"),
        ("interface", "source") => (number(), "q + source enters b"),
        ("interface", "field") => (named(table(section, &TRANSMISSION)), "Laws of named fields"),
        ("interface", "mechanical") => (choice(JOINTS), "How elastic parts are joined"),
        ("interface", "interference") => (number(), "The overlap that a contact must take up"),

        (_, "relaxation") => (choice(RELAXATIONS), "How the parts come to agree"),
        (_, "acceleration") => (choice(ACCELERATIONS), "What speeds the relaxation up"),
        (_, "omega") => (number(), "The relaxation's own parameter"),
        (_, "tolerance") => (number(), "The relative error that the iteration may leave; 1e-8 by default"),
        ("solve", "max_iterations") => (number(), "For one solve; 500 by default"),
        ("solve", "policy") => (choice(POLICIES), "Who waits for whom"),
        ("solve", "accuracy") => (either(number(), flag()), "The relative error to reach; 0.005 by default, or false for no estimate"),
        ("solve", "max_unknowns") => (number(), "Where refinement stops"),

        ("time", "start") => (number(), "The first time; 0 by default"),
        ("time", "end") => (number(), "The last time"),
        ("time", "step") => (number(), "The longest step, and the spacing of the probes' rows"),
        ("time", "write_at") => (one_or_many(number()), "Times to land on and to write"),
        ("time", "scheme") => (choice(SCHEMES), "Of second order by default"),
        ("time", "write_every") => (number(), "Steps between the fields in the result"),

        ("probe", "line") => (sized(vector(), 2, 2), "The two ends"),
        ("probe", "points") => (number(), "On the line; 101 by default"),
        ("probe", "reduce") => (choice(REDUCTIONS), "Over the cells, or over a boundary or an interface"),
        ("probe", "boundary" | "interface") => (number(), "The surface that reduce runs over"),
        ("probe", "of") => (number(), "The expression to measure; u by default"),
        ("probe", "each") => (names(), "One value for each of these parts; * is a wildcard"),
        ("probe", "time_when") => (text(), "Reports when a condition on the value p first holds, such as \"p < 10\""),
        ("probe", "unit") => (text(), "Shown after the value; nothing is converted"),
        ("probe", "over_time") => (choice(REDUCTIONS), "Reported instead of the last step's value"),

        ("watch", "all" | "any") => (named(text()), "Conditions by subdomain, such as { chip = \"max_u > 85\" }"),
        ("watch", "then") => (either(choice(REACTIONS), table(key, &THEN)), "What to do once it holds"),
        ("then", "set") => (named(number()), "New values of parameters"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(schema: &Value) -> Vec<String> {
        let keys = schema["properties"].as_object().into_iter().flatten();
        let own = keys.filter(|(_, form)| form["description"].is_null()).map(|(key, _)| key.clone());
        let inner = schema.as_object().into_iter().flat_map(Map::values).chain(schema.as_array().into_iter().flatten());
        own.chain(inner.flat_map(undescribed)).collect()
    }

    #[test]
    fn every_key_of_the_reader_is_described() {
        assert_eq!(undescribed(&schema()), [""; 0]);
        assert_eq!(undescribed(&table("place", &TIME)).len(), TIME.known().count());
    }
}
