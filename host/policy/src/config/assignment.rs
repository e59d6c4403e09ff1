use std::path::Path;

use anyhow::{Context, Result, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_sys::paths;
use toml_edit::Value;

use crate::grants::Rules;
use crate::key::{Key, KeyPath, Kind};
use crate::kinds::{Form, Reading, Typed};

/// A `KEY=VALUE` from the command line, for one plugin.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub plugin: String,
    pub(crate) key: KeyPath,
    pub(crate) value: Value,
    pub(crate) form: Form,
    /// The grant that this gives anew, if it is on hold.
    pub(crate) renews: Option<Key>,
    pub(crate) remarks: Vec<String>,
}

impl Assignment {
    /// For something that is to be granted.
    pub fn parse(manifest: &Manifest, text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').with_context(|| format!("`{text}` must have the form KEY=VALUE"))?;
        let assignment = Self::new(manifest, key, value)?;
        if let (Some(Kind::Dirs), Some(folder)) = (assignment.key.kind(), assignment.value.as_str()) {
            ensure!(
                paths::expand_tilde(Path::new(folder)).is_dir(),
                "{folder} is not a folder; create it, or name an existing one"
            );
        }
        Ok(assignment)
    }

    pub(crate) fn new(manifest: &Manifest, key: &str, text: &str) -> Result<Self> {
        let (mut key, typed) = (key.parse::<KeyPath>()?, Typed(text));
        let Reading { value, form, renews, remarks } = match key.kind().map(Rules::of) {
            Some(rules) => {
                // A bare value gets its key, so that more can be granted beside it.
                if let (Some(main_key), 2, None) = (rules.main_key, key.0.len(), typed.compound()) {
                    key = key.join(main_key);
                }
                (rules.read)(manifest, &key.parts()[1..], &typed)?
            }
            None => Reading::whole(typed.literal()),
        };
        let renews = key.kind().zip(renews).map(|(kind, slot)| kind.key(&slot));
        Ok(Self { plugin: manifest.name.clone(), key, value: value.decorated("", ""), form, renews, remarks })
    }

    /// The key with the value as its last part, if that joins a list.
    pub(crate) fn item(&self) -> Option<KeyPath> {
        (self.form == Form::Item).then(|| self.key.join(self.value.as_str().unwrap_or_default()))
    }
}

/// A `KEY=VALUE` as the audit log may hold it. A value that could be a secret, or hold one, is left out.
pub fn loggable(assignment: &str) -> String {
    let Some((key, value)) = assignment.split_once('=') else { return assignment.into() };
    let parts: Vec<_> = key.split('.').collect();
    let is_plain = Typed(value).compound().is_none();
    let is_shown = match parts[..] {
        ["settings", _] => matches!(value, "true" | "false"),
        ["endpoints", _] | ["endpoints", _, "origin"] => is_plain && !value.contains(['@', '?', '#']),
        ["endpoints", _, part, ..] => matches!(part, "ca_file" | "login" | "rate" | "read_only" | "routes"),
        ["programs", _] => is_plain,
        ["programs", _, part, ..] => part != "env",
        ["endpoints" | "programs" | "settings", ..] => false,
        [kind, ..] => kind.bytes().all(|byte| byte.is_ascii_lowercase()),
        [] => false,
    };
    match is_plain && parts[0] == "dirs" {
        true => format!("{key}={}", paths::absolute(value.as_ref()).unwrap_or(value.into()).display()),
        false if is_shown => assignment.into(),
        false => format!("{key}=…"),
    }
}

#[cfg(test)]
mod tests {
    use super::loggable;

    #[test]
    fn the_log_gets_no_value_that_could_be_a_secret() {
        let folder = if cfg!(windows) { r"dirs.work=C:\work" } else { "dirs.work=/work" };
        let shown = [folder, "endpoints.api=https://api.example", "settings.write=true", "tools.deny=save"];
        for assignment in shown.into_iter().chain(["programs.git.path=/bin/git", "limits.undo_mb=5", "dirs.work"]) {
            assert_eq!(loggable(assignment), assignment);
        }
        for key in ["settings.key", "settings", "endpoints.api.bearer", "programs.git.env.KEY", "\"settings\".key"] {
            assert_eq!(loggable(&format!("{key}=hunter2")), format!("{key}=…"));
        }
        for value in ["https://me:hunter2@api.example", "{ bearer = { command = [\"echo\", \"hunter2\"] } }"] {
            assert_eq!(loggable(&format!("endpoints.api={value}")), "endpoints.api=…");
        }
    }
}
