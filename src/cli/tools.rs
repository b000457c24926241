//! The commands that solve nothing and need no second rank.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Subcommand};

use super::{Cli, Exit, text};
use crate::fault::{Fault, Place, Result};
use crate::store::Target;

#[derive(Subcommand)]
pub enum Tool {
    /// Write one self-contained HTML page about a result
    #[command(after_help = "Example:\n  sciagents report plate.hdf -o review.html")]
    Report {
        /// The result file of a run
        #[arg(value_name = "OUT")]
        result: PathBuf,
        /// The page [default: the result's stem plus .html, in the current folder]
        #[arg(short, long, value_name = "PAGE")]
        output: Option<PathBuf>,
    },
    /// Write a commented model to start from
    #[command(after_help = "Example:\n  sciagents new oven.toml && sciagents run oven.toml")]
    New {
        /// The file to create; one that exists is never replaced
        #[arg(default_value = "model.toml")]
        model: PathBuf,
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
        Tool::Report { result, output } => {
            report(&result, &output.unwrap_or_else(|| super::named_after(&result, "html")))
        }
        Tool::New { model } => new(&if model.extension().is_some() { model } else { model.with_extension("toml") }),
        Tool::Schema => Ok(format!("{:#}", crate::model::schema())),
        Tool::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sciagents", &mut script);
            Ok(String::from_utf8_lossy(&script).into())
        }
    };
    printed.map_or_else(|fault| super::report(&fault), |printed| text::print(&printed, Exit::Solved))
}

fn report(result: &Path, page: &Path) -> Result<String> {
    let is_the_result = page.canonicalize().is_ok_and(|page| result.canonicalize().is_ok_and(|result| result == page));
    let holds_work =
        page.extension().is_some_and(|ending| ["hdf", "toml", "msh", "csv"].iter().any(|it| ending == *it));
    if is_the_result || holds_work && page.exists() {
        return Err(refusal(page, "the page would replace a result or a file of a model; choose another name with -o"));
    }
    let text = crate::report::page(result)?;
    Target::claim(page)?.write(text.as_bytes())?;
    Ok(format!("The report is in {}", page.display()))
}

fn new(model: &Path) -> Result<String> {
    let name = model.display();
    let created = std::fs::File::create_new(model).and_then(|mut file| file.write_all(include_bytes!("new.toml")));
    match created {
        Ok(()) => Ok(format!("Wrote {name}. Edit it, then solve it with: sciagents run {name}")),
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            Err(refusal(model, "it exists already; choose another name"))
        }
        Err(error) => Err(Fault::run(format!("cannot write {name}: {error}; check the folder and its free space"))),
    }
}

fn refusal(path: &Path, cause: &str) -> Fault {
    Fault::input(&Place { source: path.display().to_string(), line: None }, cause)
}
