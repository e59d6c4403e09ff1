//! The pre-commit hook, which holds the user's own commits to copperhead's check.

use crate::fault::Fault;
use crate::repo::{self, REPO};

const USUAL: &str = ".git/hooks/pre-commit";
/// It works at the start of any shell script.
const LINE: &str = "copperhead check || exit 1";

pub enum Hook {
    Created,
    Found,
    /// With why, and how to add it.
    Missing(String),
}

/// Only where that replaces nothing of the user's. `folder` is where git looks for hooks.
pub fn install(folder: &str) -> Result<Hook, Fault> {
    // Husky's hooks call those one folder up.
    let path =
        format!("{}/pre-commit", folder.strip_suffix("/.husky/_").map_or(folder.into(), |top| format!("{top}/.husky")));
    let must_be_executable = path.starts_with(&format!("{folder}/"));
    let missing = |cause: &str, fix: &str| {
        Hook::Missing(format!(
            "The pre-commit check is not installed, so a broken design can be committed: {cause}. {fix}."
        ))
    };
    let add = format!("To add it, put `{LINE}` at the start of the executable script {path}, below its `#!/bin/sh`");
    Ok(match REPO.stat(&path) {
        Ok(Some(script)) => match runs_the_check(&String::from_utf8_lossy(&REPO.read(&path)?)) {
            true if script.executable || !must_be_executable => Hook::Found,
            true => missing(&format!("{path} is not executable"), "Make it so, with `chmod +x`"),
            false => missing("you have a hook of your own", &add),
        },
        Ok(None) if path == format!("{}/{USUAL}", repo::root()?) => {
            let created = REPO
                .create(USUAL, b"#!/bin/sh\nexec copperhead check\n")
                .and_then(|()| REPO.set_executable(USUAL, true));
            created.map_or_else(|error| missing(&error.message, &add), |()| Hook::Created)
        }
        Ok(None) => missing("core.hooksPath names another folder for hooks", &add),
        Err(_) => Hook::Missing(format!(
            "The pre-commit check was not installed, as git's hook lies outside the granted folder. Unless you have \
             added it there, a broken design can be committed. {add}."
        )),
    })
}

impl Hook {
    pub fn created(&self) -> Option<&'static str> {
        matches!(self, Self::Created).then_some(USUAL)
    }

    pub fn describe(self) -> String {
        match self {
            Self::Created | Self::Found => "The pre-commit hook passes only when copperhead_check does.".into(),
            Self::Missing(advice) => advice,
        }
    }
}

/// Only in a form whose failure surely ends the script.
fn runs_the_check(script: &str) -> bool {
    let is_check = |line: &str| [LINE, "exec copperhead check"].contains(&line);
    let is_end = |line: &&str| is_check(line) || matches!(line.split(' ').next(), Some("exit" | "exec"));
    script.lines().map(str::trim_end).find(is_end).is_some_and(is_check)
}
