//! `copperhead_init`.

use bulkhead_sdk::files::EntryKind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::{self, Report};
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::repo::{self, Project};
use crate::{git, run};

/// Sets a KiCad repository up for copperhead: design documents drawn from the schematic, a config, and a pre-commit
/// hook that runs the check. Uses no model, and never overwrites a document that was edited by hand. The user must
/// commit the new files before copperhead_do can run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The folder to search for the KiCad project, relative to the repository. The default is all of it.
    path: Option<String>,
}

#[derive(Deserialize)]
struct Scaffolded {
    created: Vec<String>,
    skipped: Vec<String>,
    refused: Vec<String>,
}

pub fn init(arguments: Arguments) -> Result<Envelope, Fault> {
    let folder = arguments.path.as_deref().filter(|path| !path.is_empty()).map(project_folder).transpose()?;
    let news = run::exclude_others()?;
    Project::read()?;
    let finished = match folder {
        Some(folder) => cli::run("init", &["--json", "init", &format!("--path={folder}")]),
        None => cli::run("init", &["--json", "init"]),
    };
    let Report { known: Scaffolded { created, skipped, refused }, whole } = finished?.report()?;
    let next_step = match git::require_top_level() {
        Ok(()) => {
            git::ignore_transcripts()?;
            git::changes()?.map(|_| {
                "Nothing was committed, and copperhead_do refuses a dirty tree. Review the files and commit them. The \
                 pre-commit hook passes only when copperhead_check does."
                    .to_owned()
            })
        }
        Err(fault) => Some(fault.message),
    };
    let mut summary = format!("{} file(s) written, {} unchanged", created.len(), skipped.len());
    if !refused.is_empty() {
        summary += &format!("; left alone because they were edited by hand: {}", refused.join(", "));
    }
    let envelope = Envelope::new(View::Mutation, refused.is_empty(), summary, whole);
    Ok(envelope.noting(Project::read()?.sub_sheet_warning()).noting(next_step).noting(news))
}

/// copperhead 0.9 would follow a path out of the repository, and store it.
fn project_folder(path: &str) -> Result<String, Fault> {
    let invalid = |cause: &str| Kind::Validation.because(format!("`path` {path:?} {cause}."));
    if path.starts_with('/') {
        return Err(invalid("is absolute; give it relative to the repository"));
    }
    let folder = repo::inside(path)?.ok_or_else(|| invalid("leads outside the repository"))?;
    match repo::kind_of(&format!("./{folder}")) {
        Some(EntryKind::Folder) => Ok(folder),
        Some(_) => Err(invalid("is a file; give the folder that holds the KiCad project")),
        None => Err(invalid("does not exist in the repository")),
    }
}
