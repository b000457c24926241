mod boundaries;
mod elasticity;
mod includes;
mod interfaces;
mod overrides;
mod parameters;
mod probes;
mod refusals;
mod subdomains;
mod tables;
mod time;
mod watches;

use std::fs;

use super::{Diffusion, Model, Placed, ScalarEquation, Subdomain, read};
use crate::expr::Expr;
use crate::fault::Blame;

/// Three lines that make a valid model, and end inside the subdomain's table.
const PLATE: &str = "[subdomain.plate]\nrectangle = [[0, 0], [1, 1]]\ndiffusion = 1\n";

/// Reads the first of the files. Messages come without the folder that holds them.
fn try_files(files: &[(&str, &str)], overrides: &[&str]) -> Result<Model, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    read(&folder.path().join(files[0].0), &overrides, None).map_err(|fault| {
        assert_eq!(fault.blame, Blame::Input);
        fault.messages.iter().map(|message| message.replace(&format!("{}/", folder.path().display()), "")).collect()
    })
}

fn model(text: &str) -> Model {
    try_files(&[("m.toml", text)], &[]).unwrap()
}

fn faults(text: &str) -> Vec<String> {
    try_files(&[("m.toml", text)], &[]).unwrap_err()
}

/// There are no other messages than these, each given by a part of it.
#[track_caller]
fn assert_messages(messages: &[String], expected: &[&str]) {
    let agree =
        messages.len() == expected.len() && messages.iter().zip(expected).all(|(text, part)| text.contains(part));
    assert!(agree, "expected {expected:#?}, but found {messages:#?}");
}

/// Each text, written after `start`, has exactly one fault.
#[track_caller]
fn assert_refused(start: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_messages(&faults(&format!("{start}{text}")), &[expected]);
    }
}

fn heat(subdomain: &Subdomain) -> &ScalarEquation {
    subdomain.heat().unwrap()
}

fn constant(term: &Placed<Expr>) -> f64 {
    term.value.as_constant().unwrap()
}

fn conductivity(subdomain: &Subdomain) -> f64 {
    let Diffusion::Scalar(expr) = &heat(subdomain).diffusion.value else { panic!("{subdomain:?} has a tensor") };
    expr.as_constant().unwrap()
}

fn conductivities(model: &Model) -> Vec<f64> {
    model.subdomains.iter().map(conductivity).collect()
}
