//! The value of a `KEY=VALUE` on the command line.

use std::path::Path;

use anyhow::{Result, ensure};
use bulkhead_sys::paths::absolute;
use toml_edit::Value;

pub struct Typed<'a>(pub &'a str);

pub struct Reading {
    pub value: Value,
    pub form: Form,
    /// The slot that this gives anew, if it is on hold.
    pub renews: Option<String>,
    /// What the admin should see of it.
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// It replaces what the key has.
    Whole,
    /// It replaces the table that the key lies in, as a credential has one source.
    Source,
    /// It joins the key's list.
    Item,
}

impl Typed<'_> {
    /// As TOML if it reads as such, and otherwise as text.
    pub fn literal(&self) -> Value {
        self.0.parse::<Value>().ok().filter(|value| !value.is_datetime()).unwrap_or_else(|| self.text())
    }

    pub fn text(&self) -> Value {
        self.0.into()
    }

    /// A list or a table, if it is one.
    pub fn compound(&self) -> Option<Value> {
        Some(self.literal()).filter(|value| value.is_array() || value.is_inline_table())
    }

    pub fn path(&self) -> Result<Value> {
        ensure!(!self.0.is_empty(), "the path is empty");
        // So it means the same on a colleague's machine.
        if Path::new(self.0).starts_with("~") {
            return Ok(self.text());
        }
        Ok(absolute(Path::new(self.0))?.to_string_lossy().as_ref().into())
    }

    pub fn compound_or_path(&self) -> Result<Value> {
        let has_escapes = self.0.starts_with(['{', '[']) && self.0.contains('"') && self.0.contains('\\');
        ensure!(
            self.compound().is_some() || !has_escapes,
            "put a path with backslashes in single quotes, or write it with /"
        );
        self.compound().map_or_else(|| self.path(), Ok)
    }
}

impl Reading {
    pub fn whole(value: Value) -> Self {
        Self { value, form: Form::Whole, renews: None, remarks: Vec::new() }
    }

    pub fn source(value: Value) -> Self {
        Self { form: Form::Source, ..Self::whole(value) }
    }

    /// For a key that takes a list. A value in brackets replaces that.
    pub fn item(value: Value) -> Self {
        Self { form: if value.is_array() { Form::Whole } else { Form::Item }, ..Self::whole(value) }
    }

    pub fn renewing(self, slot: &str) -> Self {
        Self { renews: Some(slot.into()), ..self }
    }
}
