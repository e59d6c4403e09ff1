use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_kit::Language;
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use bulkhead_sys::terminal::shell_word;
use clap::{Args, ValueEnum};

use crate::bundled;
use crate::commands::output;

/// Leaves room for the longest of the template's tool names.
const MAX_NAME_LENGTH: usize = 32;

/// Make a small working plugin, with a test
#[derive(Args)]
pub struct New {
    /// Lower-case letters, digits and _
    name: String,
    #[arg(long, default_value = "rust")]
    lang: Lang,
    /// Make it here, not in ./NAME
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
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
        ensure!(is_free, "{} exists and is not an empty folder; choose another with --path", folder.display());

        let language = match self.lang {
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

        output::line(format!("Made {}. To try it:", folder.display()))?;
        let word = |path: PathBuf| shell_word(&path.to_string_lossy());
        let steps = [
            (!home.publisher_key().exists()).then(|| "key generate".into()),
            Some(format!("plugin pack {}", word(spelled.clone()))),
            Some(format!("plugin install {}", word(spelled.join(format!("{name}.wasm"))))),
            Some(format!("call {name}_greet '{{\"name\": \"Ann\"}}'")),
        ];
        steps.into_iter().flatten().try_for_each(|step| output::line(format!("  {}", home.command(&step))))?;
        Ok(ExitCode::SUCCESS)
    }
}
