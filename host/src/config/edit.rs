//! Changes a config as `grant`, `revoke` and `--grant` ask, and keeps its comments.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bulkhead_manifest::Manifest;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Key, Table, TableLike, Value};

use super::source::reword;
use super::{Config, FORMAT_VERSION, Source};
use crate::capabilities::programs::install::Search;
use crate::package::Package;
use crate::{home, settings};

/// A `KEY=VALUE` from the command line, for one plugin.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub plugin: String,
    key: Vec<String>,
    value: Value,
    /// The value joins a list, and does not replace it.
    adds: bool,
    /// The key that an upgrade put on hold, and that this grants anew.
    renews: Option<String>,
}

impl Assignment {
    pub fn parse(package: &Package, text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').with_context(|| format!("`{text}` must have the form KEY=VALUE"))?;
        let assignment = Self { renews: package.held.answered_by(key), ..Self::new(&package.manifest, key, value)? };
        if let (true, Some(folder)) = (key.starts_with("dirs."), assignment.value.as_str()) {
            ensure!(Path::new(folder).is_dir(), "{folder} is not a folder; create it, or name an existing one");
        }
        Ok(assignment)
    }

    /// The value is TOML if it reads as such, except where the key takes only text or a path.
    pub fn new(manifest: &Manifest, key: &str, text: &str) -> Result<Self> {
        let parts = key_parts(key)?;
        let mut key: Vec<&str> = parts.iter().map(String::as_str).collect();
        let literal = text.parse::<Value>().ok().filter(|value| !value.is_datetime());
        let compound = literal.clone().filter(|value| value.is_array() || value.is_inline_table());
        // A bare origin gets its key, so that a credential can be granted beside it.
        if let (["endpoints", _], None) = (&key[..], &compound) {
            key.push("origin");
        }
        if let (["programs", _], None) = (&key[..], &compound) {
            key.push("path");
        }
        let value = match key[..] {
            ["programs", _, "path"] => program(text)?,
            ["programs", _, "helpers"] if compound.is_none() => program(text)?,
            ["programs", _, "search" | "read" | "write" | "execute"]
            | ["programs", _, "env", _, "file"]
            | ["paths", _]
                if compound.is_none() =>
            {
                absolute_path(text)?
            }
            ["programs", _, "env", ..] if compound.is_none() => text.into(),
            ["dirs", _] => match compound {
                Some(compound) => compound,
                None => absolute_path(text)?,
            },
            ["endpoints", _, .., "file" | "ca_file"] => absolute_path(text)?,
            ["endpoints", _, ..] if compound.is_none() && key.len() > 2 => text.into(),
            ["settings", ..] if settings::takes_only_text(manifest, &key[1..]) => text.into(),
            _ => literal.unwrap_or_else(|| text.into()),
        };
        let is_list = match key[..] {
            ["dirs", slot] => !manifest.dirs.get(slot).is_some_and(|slot| slot.single),
            ["tools" | "approval", _] | ["env"] => true,
            ["programs", _, "search" | "helpers" | "read" | "write" | "execute" | "accept"] | ["ports", _] => true,
            ["settings", ..] => settings::takes_list(manifest, &key[1..]),
            _ => false,
        };
        Ok(Self {
            plugin: manifest.name.clone(),
            key: key.into_iter().map(Into::into).collect(),
            adds: is_list && !value.is_array(),
            value: value.decorated("", ""),
            renews: None,
        })
    }

    pub fn release_hold(&self, package: &mut Package) {
        if let Some(key) = self.renews.as_ref().filter(|_| package.name() == self.plugin) {
            package.held.keys.remove(key);
        }
    }

    fn path(&self) -> Vec<&str> {
        ["plugins", &self.plugin].into_iter().chain(self.key.iter().map(String::as_str)).collect()
    }
}

/// A key is written as in TOML, so a part with a dot in it has quotes.
pub fn key_parts(key: &str) -> Result<Vec<String>> {
    let parts = Key::parse(key).map_err(|_| {
        anyhow!("`{key}` is not a key; join its parts with dots, and put quotes around any that is not a plain word")
    })?;
    Ok(parts.iter().map(|part| part.get().into()).collect())
}

fn absolute_path(text: &str) -> Result<Value> {
    ensure!(!text.is_empty(), "the path is empty");
    Ok(home::absolute(Path::new(text))?.to_string_lossy().as_ref().into())
}

/// A name is looked up now, as the server will not have this shell's `PATH`.
fn program(text: &str) -> Result<Value> {
    match text.contains('/') {
        true => absolute_path(text),
        false => {
            Ok(Search::new(Vec::new()).find(text).map_or(text.into(), |path| path.to_string_lossy().as_ref().into()))
        }
    }
}

pub struct Editor {
    document: DocumentMut,
    source: Source,
    /// The plugins and held keys whose old grants have been dropped.
    renewed: BTreeSet<(String, String)>,
}

impl Editor {
    pub fn new(config: &Config) -> Result<Self> {
        let mut document: DocumentMut = config.source.text().parse()?;
        if config.source.text().is_empty() {
            document["version"] = i64::from(FORMAT_VERSION).into();
        }
        Ok(Self { document, source: config.source.clone(), renewed: BTreeSet::new() })
    }

    pub fn add_plugin(&mut self, plugin: &str) -> Result<()> {
        self.table(&["plugins", plugin]).map(drop)
    }

    /// A new item goes first in its list, as relative paths are taken from the first folder.
    pub fn grant(&mut self, assignment: &Assignment) -> Result<()> {
        if let Some(key) = &assignment.renews
            && self.renewed.insert((assignment.plugin.clone(), key.clone()))
        {
            self.remove(&["plugins", &assignment.plugin].into_iter().chain(key.split('.')).collect::<Vec<_>>());
        }
        let mut value = assignment.value.clone();
        if assignment.adds {
            let mut list = self.list(&assignment.path());
            list.retain(|item| !is_same(item, &value));
            list.insert(0, value);
            value = tidied(list);
        }
        let path = assignment.path();
        // A credential has one source, so a new one replaces the old.
        if let ["plugins", _, "endpoints", _, _, .., "env" | "file" | "command"]
        | ["plugins", _, "programs", _, "env", _, _] = path[..]
        {
            self.remove(&path[..path.len() - 1]);
        }
        self.set(&path, value)
    }

    /// Takes one item out of its list, and says whether it was there.
    pub fn revoke_item(&mut self, assignment: &Assignment) -> Result<bool> {
        let mut list = self.list(&assignment.path());
        let length = list.len();
        list.retain(|item| !is_same(item, &assignment.value));
        if list.len() == length {
            return Ok(false);
        }
        match assignment.adds {
            true => self.set(&assignment.path(), tidied(list))?,
            false => _ = self.remove(&assignment.path()),
        }
        Ok(true)
    }

    pub fn set(&mut self, path: &[&str], mut value: Value) -> Result<()> {
        let (key, parents) = path.split_last().context("the key is empty")?;
        let table = self.table(parents)?;
        match table.get_mut(key) {
            Some(Item::Value(old)) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            _ => {
                value.decor_mut().clear();
                table.insert(key, value.into());
            }
        }
        Ok(())
    }

    /// Says whether the key was there.
    pub fn remove(&mut self, path: &[&str]) -> bool {
        let Some((key, parents)) = path.split_last() else { return false };
        let table =
            parents.iter().try_fold(self.document.as_item_mut(), |item, key| item.as_table_like_mut()?.get_mut(key));
        table.and_then(|table| table.as_table_like_mut()?.remove(key)).is_some()
    }

    pub fn text(&self) -> String {
        self.document.to_string()
    }

    /// The edited config. Its faults point at the lines of the text that the edit started from.
    pub fn config(&self) -> Result<Config> {
        let config: Config = toml::from_str(&self.text()).map_err(|error| anyhow!(reword(&error)))?;
        Ok(Config { source: self.source.clone(), ..config })
    }

    fn list(&self, path: &[&str]) -> Array {
        match path.iter().try_fold(self.document.as_item(), |item, key| item.get(key)).cloned().map(Item::into_value) {
            Some(Ok(Value::Array(list))) => list,
            Some(Ok(single)) => Array::from_iter([single.decorated("", "")]),
            _ => Array::new(),
        }
    }

    /// Makes missing tables as `[plugins.NAME]` with dotted keys below it.
    fn table(&mut self, path: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, key) in path.iter().enumerate() {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(depth == 0);
                new.set_dotted(depth >= 2);
                table.insert(key, new.into());
            }
            // A program that was written as its path alone gets room for more keys.
            if let (["plugins", _, "programs", _], Some(Item::Value(short @ Value::String(_)))) =
                (&path[..=depth], table.get_mut(key))
            {
                let (decor, program) = (short.decor().clone(), short.clone().decorated(" ", ""));
                *short = InlineTable::from_iter([("path", program)]).into();
                *short.decor_mut() = decor;
            }
            let Some(inner) = table.get_mut(key).and_then(Item::as_table_like_mut) else {
                bail!("`{}` is not a table, so it has no keys; set it as a whole", path[..=depth].join("."));
            };
            table = inner;
        }
        Ok(table)
    }
}

/// A list on several lines may hold comments, so only a one-line list is respaced.
fn tidied(mut list: Array) -> Value {
    if !list.to_string().trim().contains('\n') {
        list.fmt();
    }
    list.into()
}

/// Two spellings of a folder are the same item, with or without a table around them.
fn is_same(one: &Value, other: &Value) -> bool {
    let identity = |value: &Value| {
        let text = value.as_str().or_else(|| value.as_inline_table()?.get("path")?.as_str());
        let text = text.map_or_else(|| value.clone().decorated("", "").to_string(), Into::into);
        let path = home::expand_tilde(Path::new(&text));
        if path.is_absolute() { home::real_path(&path) } else { path }
    };
    identity(one) == identity(other)
}
