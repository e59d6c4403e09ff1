//! Changes a config's text, and keeps its comments.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use bulkhead_sys::paths::{expand_tilde, real_path};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Assignment, Config, FORMAT_VERSION};
use crate::grants::Rules;
use crate::home::Home;
use crate::key::{KeyPath, Kind};
use crate::kinds::Form;
use crate::source::{Source, reword};

pub struct Editor {
    document: DocumentMut,
    source: Source,
    home: Home,
}

impl Editor {
    pub(crate) fn new(config: &Config, home: &Home) -> Result<Self> {
        let mut document: DocumentMut = config.source.text().parse()?;
        if config.source.text().is_empty() {
            document["version"] = i64::from(FORMAT_VERSION).into();
        }
        Ok(Self { document, source: config.source.clone(), home: home.clone() })
    }

    pub(crate) fn add_plugin(&mut self, plugin: &str) -> Result<()> {
        self.table(&["plugins", plugin]).map(drop)
    }

    pub(crate) fn grant(&mut self, assignment: &Assignment) -> Result<()> {
        let (path, value) = (in_plugin(&assignment.plugin, &assignment.key), assignment.value.clone());
        match assignment.form {
            Form::Item => return self.add_item(&path, value),
            Form::Source => _ = self.remove(&path[..path.len() - 1]),
            Form::Whole => {}
        }
        self.set(&path, value)
    }

    /// A new item goes first in its list, as relative paths are taken from the first folder.
    pub(crate) fn add_item(&mut self, path: &[&str], item: Value) -> Result<()> {
        let mut list = self.list(path);
        list.retain(|other| self.identity(path, other) != self.identity(path, &item));
        list.insert(0, item);
        self.set(path, tidied(list))
    }

    /// Takes the value out of its key, and returns it as the config had it.
    pub(crate) fn revoke_item(&mut self, assignment: &Assignment) -> Result<Option<Value>> {
        let path = in_plugin(&assignment.plugin, &assignment.key);
        self.make_room(&path);
        let mut list = self.list(&path);
        let is_meant = |item: &Value| self.identity(&path, item) == self.identity(&path, &assignment.value);
        let Some(found) = list.iter().find(|item| is_meant(item)).cloned() else { return Ok(None) };
        list.retain(|item| !is_meant(item));
        match assignment.form {
            Form::Item => self.set(&path, tidied(list))?,
            _ => _ = self.remove(&path),
        }
        Ok(Some(found))
    }

    /// The assignment's item and all the items of its list, each spelled in one way.
    pub(crate) fn identities(&self, assignment: &Assignment) -> (String, Vec<String>) {
        let path = in_plugin(&assignment.plugin, &assignment.key);
        let all = self.list(&path).iter().map(|item| self.identity(&path, item)).collect();
        (self.identity(&path, &assignment.value), all)
    }

    pub(crate) fn set_revoked_keys(&mut self, plugin: &str, keys: &[KeyPath]) -> Result<()> {
        if !keys.is_empty() {
            return self.set(&["revoked", plugin], Array::from_iter(keys.iter().map(ToString::to_string)).into());
        }
        self.remove(&["revoked", plugin]);
        if self.item(&["revoked"]).and_then(Item::as_table_like).is_some_and(TableLike::is_empty) {
            self.remove(&["revoked"]);
        }
        Ok(())
    }

    pub(crate) fn has(&self, plugin: &str, key: &KeyPath) -> bool {
        let path = in_plugin(plugin, key);
        let is_written_short =
            |(last, slot): (&&str, &[&str])| main_key(slot) == Some(last) && self.item(slot).is_some_and(Item::is_str);
        self.item(&path).is_some() || path.split_last().is_some_and(is_written_short)
    }

    /// Says whether the key was there.
    pub(crate) fn remove_key(&mut self, plugin: &str, key: &KeyPath) -> bool {
        let path = in_plugin(plugin, key);
        self.make_room(&path);
        self.remove(&path)
    }

    pub fn set(&mut self, path: &[&str], mut value: Value) -> Result<()> {
        self.make_room(path);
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
        self.item_mut(parents).and_then(|table| table.as_table_like_mut()?.remove(key)).is_some()
    }

    pub(crate) fn text(&self) -> String {
        self.document.to_string()
    }

    /// The edited config. Its faults point at the lines of the text that the edit started from.
    pub(crate) fn config(&self) -> Result<Config> {
        let config: Config = toml::from_str(&self.text()).map_err(|error| anyhow!(reword(&error)))?;
        Ok(Config { source: self.source.clone(), ..config })
    }

    fn item(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    fn item_mut(&mut self, path: &[&str]) -> Option<&mut Item> {
        path.iter().try_fold(self.document.as_item_mut(), |item, key| item.as_table_like_mut()?.get_mut(key))
    }

    fn list(&self, path: &[&str]) -> Array {
        match self.item(path).cloned().map(Item::into_value) {
            Some(Ok(Value::Array(list))) => list,
            Some(Ok(single)) => Array::from_iter([single.decorated("", "")]),
            _ => Array::new(),
        }
    }

    /// Turns a slot that was written as its main value alone into a table, if `path` leads into it.
    fn make_room(&mut self, path: &[&str]) {
        let Some(slot) = path.get(..4).filter(|_| path.len() > 4) else { return };
        if let (Some(main_key), Some(Item::Value(short @ Value::String(_)))) = (main_key(slot), self.item_mut(slot)) {
            let (decor, value) = (short.decor().clone(), short.clone().decorated(" ", ""));
            *short = InlineTable::from_iter([(main_key, value)]).into();
            *short.decor_mut() = decor;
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
            let Some(inner) = table.get_mut(key).and_then(Item::as_table_like_mut) else {
                bail!("`{}` is not a table, so it has no keys; set it as a whole", path[..=depth].join("."));
            };
            table = inner;
        }
        Ok(table)
    }

    /// Two spellings of a folder are the same item, with or without a table around them.
    fn identity(&self, list: &[&str], item: &Value) -> String {
        let text = item.as_str().or_else(|| item.as_inline_table()?.get("path")?.as_str());
        let text = text.map_or_else(|| item.clone().decorated("", "").to_string(), Into::into);
        let is_folder = list.get(2).and_then(|kind| Kind::named(kind)) == Some(Kind::Dirs);
        match is_folder || expand_tilde(Path::new(&text)).is_absolute() {
            true => real_path(&self.home.config_path(Path::new(&text))).to_string_lossy().into(),
            false => text,
        }
    }
}

fn in_plugin<'a>(plugin: &'a str, key: &'a KeyPath) -> Vec<&'a str> {
    [vec!["plugins", plugin], key.parts()].concat()
}

fn main_key(slot: &[&str]) -> Option<&'static str> {
    let ["plugins", _, kind, _] = slot else { return None };
    Rules::of(Kind::named(kind)?).main_key
}

/// A list on several lines may hold comments, so only a one-line list is respaced.
fn tidied(mut list: Array) -> Value {
    if !list.to_string().trim().contains('\n') {
        list.fmt();
    }
    list.into()
}
