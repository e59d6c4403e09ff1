//! `copperhead_init`.

use bulkhead_sdk::copies;
use bulkhead_sdk::files::{EntryKind, File};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::{self, Finished, Report};
use crate::design::Design;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::hook::{self, Hook};
use crate::repo::{self, Project, REPO};
use crate::{git, run};

/// Sets a KiCad repository up for copperhead: design documents drawn from the schematic, a config, and a pre-commit
/// hook that runs the check, unless the user has hooks of their own. Uses no model, and never overwrites a document that
/// was edited by hand. The user must commit the new files before copperhead_do can run.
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
    let design = Design::read()?;
    let mut seen = design.documents().iter().filter_map(|path| REPO.open(path).ok()).collect::<Vec<_>>();
    let command = cli::command("init", &["--json", "init"]).args(folder.map(|folder| format!("--path={folder}")));
    let (output, written) = copies::run(&[command], &design.working_tree())?;
    let Report { known: Scaffolded { mut created, skipped, refused }, mut whole } = Finished(output).report()?;
    save(&written, &mut seen)?;

    let (hook, is_dirty) = match git::repository() {
        Ok(repository) => (hook::install(&repository.hooks), git::clean_head(repository).is_err()),
        Err(fault) => (Err(fault), false),
    };
    created.extend(hook.iter().filter_map(Hook::created).map(Into::into));
    whole["created"] = created.clone().into();
    whole["hookInstalled"] = matches!(hook, Ok(Hook::Created | Hook::Found)).into();
    let commit = "Nothing was committed, and copperhead_do refuses a dirty tree. Review the files and commit them.";
    let reminder = (hook.is_ok() && is_dirty).then(|| commit.into());
    let next_steps = reminder.into_iter().chain([hook.map_or_else(|fault| fault.message, Hook::describe)]);
    let mut summary = format!("{} file(s) written, {} unchanged", created.len(), skipped.len());
    if !refused.is_empty() {
        summary += &format!("; left alone because they were edited by hand: {}", refused.join(", "));
    }
    let envelope = Envelope::new(View::Mutation, refused.is_empty(), summary, whole);
    Ok(envelope.noting(Project::read()?.sub_sheet_warning()).noting(next_steps).noting(news))
}

/// Replaces only what was `seen` before the copy was made.
fn save(written: &[copies::File], seen: &mut [(Vec<u8>, File)]) -> Result<(), Fault> {
    for (_, file) in seen.iter_mut() {
        if file.has_changed()? {
            return Err(Kind::Unavailable
                .because(format!("{} was saved meanwhile. Nothing was written; call again.", file.path())));
        }
    }
    for copies::File { path, contents } in written {
        let path = REPO.resolve(&format!("./{path}"))?;
        match seen.iter_mut().find(|(_, file)| file.path() == path) {
            Some((before, _)) if before == contents => {}
            Some((_, file)) => file.save(contents)?,
            None => REPO.create(&path, contents)?,
        }
    }
    Ok(())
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
