use anyhow::{Result, ensure};

use super::{Admin, check_names_are_kept};
use crate::catalog::Installed;
use crate::config::{Assignment, Config, Editor};
use crate::grants::Rules;
use crate::key::{KeyPath, Kind};
use crate::kinds::Form;

impl Admin<'_> {
    pub fn revoke_plugin(&self, name: &str) -> Result<()> {
        self.edit(|config, editor| {
            // Flags and variables can serve a plugin that has no table.
            let exists = self.catalog.names().iter().any(|known| known == name);
            let had_table = editor.remove(&["plugins", name]);
            ensure!(had_table || (exists && !config.has_revoked(name)), self.nothing(&format!("the plugin `{name}`")));
            if exists { editor.set(&["revoked", name], true.into()) } else { Ok(()) }
        })
    }

    /// `what` is a key, or `KEY=VALUE` for one item of a list. Says whether that lifted a restriction.
    pub fn revoke(&self, name: &str, what: &str) -> Result<bool> {
        self.edit(|config, editor| {
            let nothing = || self.nothing(&format!("`{what}` for {name}"));
            ensure!(!config.has_revoked(name), nothing());
            // It may be broken, and revoking a key may be what mends it.
            let installed = self.catalog.describe(name);
            let taken = match what.split_once('=') {
                Some((key, item)) => {
                    let manifest = &self.catalog.describe(name)?.package.manifest;
                    take_item(editor, &Assignment::new(manifest, key, item)?)?
                }
                None => take_key(editor, name, what.parse()?, installed.as_ref().ok()),
            };
            let mut revoked = config.revoked_keys(name).to_vec();
            let has_fallback = |key: &KeyPath| {
                let rules = key.kind().map(Rules::of).zip(installed.as_ref().ok());
                rules.is_some_and(|(rules, installed)| {
                    (rules.has_fallback)(&installed.package.manifest, &key.parts()[1..])
                })
            };
            let mut marks = taken.marks;
            marks.retain(|key| !revoked.iter().any(|known| known.covers(key)));
            ensure!(taken.was_there || marks.iter().any(has_fallback), nothing());
            revoked.extend(marks);
            editor.set_revoked_keys(name, &revoked)?;

            let after = editor.config()?;
            if let (Ok(installed), false) = (&installed, taken.is_restriction) {
                self.check_nothing_is_added(installed, config, &after, what)?;
            }
            if what == "prefix" || taken.is_restriction {
                check_names_are_kept(&self.served(config, None)?, &self.served(&after, None)?)?;
            }
            Ok(taken.is_restriction)
        })
    }

    fn check_nothing_is_added(&self, installed: &Installed, before: &Config, after: &Config, what: &str) -> Result<()> {
        let (Ok(before), Ok(after)) = (self.bind(installed, before), self.bind(installed, after)) else {
            return Ok(());
        };
        let (name, key) = (after.name(), what.split('=').next().unwrap_or_default());
        ensure!(
            !after.exceeds(&before),
            "nothing was revoked, as `{what}` holds {name} back, and it could do more without that. \
             If that is what you want, run `{}`, or edit {}",
            after.advisor.grant_command(key, "VALUE"),
            self.catalog.home.config_file().display()
        );
        Ok(())
    }

    fn nothing(&self, what: &str) -> String {
        format!("{} does not have {what}, so nothing was revoked", self.catalog.home.config_file().display())
    }
}

struct Taken {
    was_there: bool,
    /// The keys that flags, variables and defaults may no longer fill.
    marks: Vec<KeyPath>,
    /// One denial or one demand for approval, by its name. The admin can only mean to lift it.
    is_restriction: bool,
}

fn take_key(editor: &mut Editor, plugin: &str, key: KeyPath, installed: Option<&Installed>) -> Taken {
    let was_there = editor.remove_key(plugin, &key);
    let keys = match (key.kind(), installed) {
        (Some(kind), Some(installed)) if key.0.len() == 1 => {
            let slots = (Rules::of(kind).slots)(&installed.package.manifest);
            slots.iter().map(|slot| KeyPath::from(&kind.key(slot))).collect()
        }
        _ => vec![key],
    };
    Taken { was_there, marks: keys.into_iter().filter(stays_revoked).collect(), is_restriction: false }
}

fn take_item(editor: &mut Editor, assignment: &Assignment) -> Result<Taken> {
    let had_list = editor.has(&assignment.plugin, &assignment.key);
    let item = editor.revoke_item(assignment)?;
    // A flag may grant the folder around a read-only one.
    let is_read_only = item.as_ref().and_then(|item| item.as_inline_table()?.get("read_only")?.as_bool()) == Some(true);
    let mark = match assignment.key.kind() {
        Some(Kind::Env) if item.is_some() || !had_list => assignment.item(),
        _ if item.is_some() && (assignment.form != Form::Item || is_read_only) => Some(assignment.key.clone()),
        _ => None,
    };
    Ok(Taken {
        was_there: item.is_some(),
        marks: mark.into_iter().filter(stays_revoked).collect(),
        is_restriction: matches!(assignment.key.parts()[..], ["tools", "deny"] | ["approval", "require"]),
    })
}

fn stays_revoked(key: &KeyPath) -> bool {
    key.kind().is_some_and(|kind| (Rules::of(kind).stays_revoked)(&key.parts()[1..]))
}
