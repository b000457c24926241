//! The commands that solve nothing and need no second rank.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Subcommand};

use super::{Cli, Exit, first_model, probe, text};
use crate::cad::Assembly;
use crate::fault::{Fault, Place, Result};
use crate::report::ModelText;
use crate::store::{Target, explained};

#[derive(Subcommand)]
pub enum Tool {
    /// Write one self-contained HTML page about a result, a sweep or a fit
    #[command(after_help = "Example:\n  sciagents report plate.hdf -o review.html")]
    Report {
        /// The result file of a run, or the sweep.json or fit.json of a study
        #[arg(value_name = "OUT")]
        result: PathBuf,
        /// The page [default: the result's stem plus .html, in the current folder]
        #[arg(short, long, value_name = "PAGE")]
        output: Option<PathBuf>,
        /// Put the text of the model's files in the page too
        #[arg(long)]
        with_model: bool,
    },
    /// Read a finished result at points, or along a line
    Probe(probe::Arguments),
    /// Write a commented model to start from
    #[command(
        after_help = "Examples:\n  sciagents new oven.toml && sciagents run oven.toml\n  sciagents new --from module.step"
    )]
    New {
        /// The file to create; one that exists is never replaced
        #[arg(default_value = "model.toml")]
        model: PathBuf,
        /// Give the model a subdomain for each solid of this STEP or BREP file
        #[arg(long, value_name = "CAD")]
        from: Option<PathBuf>,
    },
    /// Print the JSON Schema of the model file, for editors
    #[command(after_help = "Example:\n  sciagents schema > sciagents.schema.json\n\
        Then start a model with the line `#:schema ./sciagents.schema.json`.")]
    Schema,
    /// Print the script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(sciagents completions bash)")]
    Completions { shell: clap_complete::Shell },
}

pub fn execute(tool: Tool) -> Exit {
    let printed = match tool {
        Tool::Report { result, output, with_model } => {
            let page = output.unwrap_or_else(|| super::named_after(&result, "html"));
            report(&result, &page, if with_model { ModelText::Shown } else { ModelText::LeftOut })
        }
        Tool::Probe(arguments) => probe::execute(arguments),
        Tool::New { model, from } => {
            new(&if model.extension().is_some() { model } else { model.with_extension("toml") }, from.as_deref())
        }
        Tool::Schema => Ok(format!("{:#}", crate::model::schema())),
        Tool::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sciagents", &mut script);
            Ok(String::from_utf8_lossy(&script).into())
        }
    };
    printed.map_or_else(|fault| super::report(&fault), |printed| text::print(&printed, Exit::Solved))
}

fn report(result: &Path, page: &Path, model_text: ModelText) -> Result<String> {
    let record = ["sweep.json", "fit.json"].map(|name| result.join(name)).into_iter().find(|path| path.is_file());
    let result = record.as_deref().unwrap_or(result);
    let text = crate::report::page(result, model_text)?;
    Target::for_report(page, result)?.write(text.as_bytes())?;
    Ok(format!("The report is in {}", page.display()))
}

fn new(model: &Path, cad: Option<&Path>) -> Result<String> {
    let name = model.display();
    let text = match cad {
        Some(cad) => first_model::of_assembly(&Assembly::read(cad).map_err(|cause| refusal(model, &cause))?, model),
        None => include_str!("new.toml").to_owned(),
    };
    let fill = |mut file: File| file.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(model));
    let created = File::create_new(model).and_then(fill);
    match created {
        Ok(()) => Ok(format!("Wrote {name}. Edit it, then solve it with: sciagents run {name}")),
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            Err(refusal(model, "it exists already; choose another name"))
        }
        Err(error) => Err(Fault::run(format!("cannot write {name}: {}", explained(error)))),
    }
}

fn refusal(path: &Path, cause: &str) -> Fault {
    Fault::input(&Place { source: path.display().to_string(), line: None }, cause)
}
