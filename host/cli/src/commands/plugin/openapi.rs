//! The files of a plugin that is made from an OpenAPI document: `api.toml`, `api.lock` and a copy of the document.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_openapi::seen::{self, Seen};
use bulkhead_openapi::{Document, Draft, FILE_NAME, MAX_TOOLS, Project, Selection};
use bulkhead_policy::text::counted;
use bulkhead_sys::terminal::shell_word;
use bulkhead_sys::{files, paths};
use clap::Args;

use super::toml_file::{read_text, read_toml};
use crate::commands::output;

#[derive(Args)]
#[command(next_help_heading = "From an OpenAPI document")]
pub struct FromDocument {
    /// OpenAPI 3.0 or 3.1, or Swagger 2, as JSON or YAML. Run it again with a newer one, and your edits stay
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// Take the operations with this tag. Without a tag or an operation, all are taken
    #[arg(long = "tag", value_name = "TAG", requires = "openapi")]
    tags: Vec<String>,
    /// Take this operation, by its id. `*` stands for any characters
    #[arg(long = "operation", value_name = "NAME", requires = "openapi")]
    operations: Vec<String>,
    /// Leave this operation out
    #[arg(long, value_name = "NAME", requires = "openapi")]
    except: Vec<String>,
    /// Take only GET and HEAD, and save no download
    #[arg(long, requires = "openapi")]
    read_only: bool,
}

impl FromDocument {
    pub fn is_given(&self) -> bool {
        self.openapi.is_some()
    }

    /// Gives the commands that follow the install.
    pub fn write(self, name: &str, folder: &Path) -> Result<Vec<String>> {
        let Self { openapi, tags, operations, except, read_only } = self;
        let (source, file) = (paths::absolute(&openapi.unwrap_or_default())?, folder.join(FILE_NAME));
        let (document, bytes) = read_document(&source)?;
        let is_json = source.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let copy = if is_json { "openapi.json" } else { "openapi.yaml" };
        let earlier = file.exists().then(|| read_toml(&file)).transpose()?;
        if let Some((_, Project { name: own, .. })) = &earlier {
            ensure!(own == name, "{} is of the plugin {own}; choose another folder with --path", file.display());
        }
        let (earlier, lock) = (earlier.map(|(text, _)| text), folder.join(seen::FILE_NAME));
        let seen = if lock.exists() { read_toml(&lock)?.1 } else { Seen::default() };
        let selection = Selection { tags, operations, except, read_only };
        let draft = bulkhead_openapi::draft(name, (copy, &document), &selection, (earlier.as_deref(), &seen))?;
        report(&draft, earlier.is_some())?;
        ensure!(draft.operations > 0, "no operation can be offered, so nothing was made");

        let is_as_read = read_text(&file).ok() == earlier;
        ensure!(is_as_read, "{} was saved meanwhile; try again", file.display());
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        for (file, contents) in
            [(file, draft.text.as_bytes()), (folder.join(copy), &bytes), (lock, draft.seen.text()?.as_bytes())]
        {
            let saved = files::write_atomically(&file, contents).and_then(|()| files::let_all_read(&file));
            saved.with_context(|| format!("cannot write {}", file.display()))?;
        }
        let origin = document.origin().unwrap_or("https://HOST".into());
        if draft.seen.has_writes() {
            output::line("Those that change something stay off until an admin grants settings.write=true.")?;
        }
        Ok(vec![format!("grant {name} endpoints.api={}", shell_word(&origin)), format!("login {name}")])
    }
}

pub fn manifest(file: &Path) -> Result<Manifest> {
    let (_, project) = read_toml::<Project>(file)?;
    let (document, _) = read_document(&file.with_file_name("").join(&project.document))?;
    bulkhead_openapi::manifest(&project, &document).with_context(|| file.display().to_string())
}

fn read_document(file: &Path) -> Result<(Document, Vec<u8>)> {
    let read = || -> Result<_> {
        Document::check_size(fs::metadata(file)?.len())?;
        let bytes = fs::read(file)?;
        Ok((Document::parse(&file.to_string_lossy(), &bytes)?, bytes))
    };
    read().with_context(|| format!("cannot use {}", file.display()))
}

fn report(Draft { operations, added, changed, left_out, .. }: &Draft, is_again: bool) -> Result<()> {
    let left_out = left_out.iter().map(|(request, reason)| format!("Left out {request}: {reason}"));
    let added = added.iter().filter(|_| is_again).map(|name| format!("Added {name}"));
    left_out.chain(added).chain(changed.iter().cloned()).try_for_each(output::line)?;
    let form = if *operations > MAX_TOOLS { "through the tools search, describe and call" } else { "each as a tool" };
    output::line(format!("{FILE_NAME} offers {}, {form}.", counted(*operations, "operation")))
}
