use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_kit::Language;
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use bulkhead_sys::terminal::shell_word;
use clap::{Args, ValueEnum};

use super::openapi::FromDocument;
use crate::bundled;
use crate::commands::output;

/// Leaves room for the longest of the template's tool names.
const MAX_NAME_LENGTH: usize = 32;

/// Make a small working plugin with a test, or a plugin without code from an OpenAPI document
#[derive(Args)]
pub struct New {
    /// Lower-case letters, digits and _
    name: String,
    #[arg(long, default_value = "rust", conflicts_with = "openapi")]
    lang: Lang,
    /// Make it here, not in ./NAME
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
    #[command(flatten)]
    openapi: FromDocument,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lang {
    Rust,
    Python,
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "javascript")]
    Js,
}

impl New {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let name = &self.name;
        ensure!(
            bulkhead_manifest::is_name(name) && name.len() <= MAX_NAME_LENGTH,
            "a plugin's name starts with a letter, uses only a-z, 0-9 and _, and has at most {MAX_NAME_LENGTH} characters"
        );
        ensure!(
            !bundled::catalog(home.clone()).is_built_in(name),
            "`{name}` is a built-in plugin; choose another name"
        );
        let spelled = self.path.unwrap_or_else(|| name.into());
        let folder = paths::absolute(&spelled)?;
        let is_free = !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none());
        let is_remade = self.openapi.is_given() && folder.join(bulkhead_openapi::FILE_NAME).exists();
        ensure!(
            is_free || is_remade,
            "{} exists and is not an empty folder; choose another with --path",
            folder.display()
        );

        let last_steps = match self.openapi.is_given() {
            true => self.openapi.write(name, &folder)?,
            false => write_template(name, self.lang, &folder)?,
        };

        output::line(format!("Made {}. To try it:", folder.display()))?;
        let word = |path: PathBuf| shell_word(&path.to_string_lossy());
        let steps = [
            (!home.publisher_key().exists()).then(|| "key generate".into()),
            Some(format!("plugin pack {}", word(spelled.clone()))),
            Some(format!("plugin install {}", word(spelled.join(format!("{name}.wasm"))))),
        ];
        steps
            .into_iter()
            .flatten()
            .chain(last_steps)
            .try_for_each(|step| output::line(format!("  {}", home.command(&step))))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Gives the command that tries it.
fn write_template(name: &str, language: Lang, folder: &Path) -> Result<Vec<String>> {
    let language = match language {
        Lang::Rust => Language::Rust,
        Lang::Python => Language::Python,
        Lang::Ts => Language::TypeScript,
        Lang::Js => Language::JavaScript,
    };
    for (path, text) in bulkhead_kit::project(name, language) {
        let file = folder.join(path);
        let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }

    Ok(vec![format!("call {name}_greet '{{\"name\": \"Ann\"}}'")])
}
