use std::path::Path;

use anyhow::{Context, Result, ensure};
use bulkhead_manifest::Manifest;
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
}

impl Assignment {
    /// For something that is to be granted.
    pub fn parse(manifest: &Manifest, text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').with_context(|| format!("`{text}` must have the form KEY=VALUE"))?;
        let assignment = Self::new(manifest, key, value)?;
        if let (Some(Kind::Dirs), Some(folder)) = (assignment.key.kind(), assignment.value.as_str()) {
            ensure!(Path::new(folder).is_dir(), "{folder} is not a folder; create it, or name an existing one");
        }
        Ok(assignment)
    }

    pub(crate) fn new(manifest: &Manifest, key: &str, text: &str) -> Result<Self> {
        let (mut key, typed) = (key.parse::<KeyPath>()?, Typed(text));
        let Reading { value, form, renews } = match key.kind().map(Rules::of) {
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
        Ok(Self { plugin: manifest.name.clone(), key, value: value.decorated("", ""), form, renews })
    }

    /// The key with the value as its last part, if that joins a list.
    pub(crate) fn item(&self) -> Option<KeyPath> {
        (self.form == Form::Item).then(|| self.key.join(self.value.as_str().unwrap_or_default()))
    }
}
