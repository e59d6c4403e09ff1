//! Puts an entry into a client's file. Its other keys and comments stay, in the entry itself too.

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::Entry;

pub fn json(text: &str, servers_key: &str, name: &str, entry: &Entry) -> Result<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).context("it is not valid JSON")?;
    let inner = |object: &CstObject, key: &str| {
        object.object_value_or_create(key).with_context(|| format!("`{key}` is not an object"))
    };
    let set = |object: &CstObject, key: &str, value: CstInputValue| match object.get(key) {
        Some(property) => property.set_value(value),
        None => _ = object.append(key, value),
    };
    let server = inner(&inner(&root.object_value_or_create().context("it is not a JSON object")?, servers_key)?, name)?;
    if let Some(transport) = entry.transport {
        set(&server, "type", transport.into());
    }
    set(&server, "command", entry.command.as_str().into());
    set(&server, "args", entry.args.clone().into());
    for (variable, text) in &entry.env {
        set(&inner(&server, "env")?, variable, text.as_str().into());
    }
    Ok(root.to_string())
}

pub fn toml(text: &str, name: &str, entry: &Entry) -> Result<String> {
    // The error's own display would quote the line, which might hold a secret.
    let mut document: DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| anyhow!("it is not valid TOML: {}", error.message()))?;
    let server = table(table(document.as_table_mut(), "mcp_servers")?, name)?;
    server.insert("command", value(&entry.command));
    server.insert("args", value(Array::from_iter(&entry.args)));
    for variable in &entry.env_vars {
        let passed = server
            .entry("env_vars")
            .or_insert(value(Array::new()))
            .as_array_mut()
            .context("`env_vars` is not a list")?;
        if !passed.iter().any(|passed| passed.as_str() == Some(variable)) {
            passed.push(variable);
        }
    }
    for (variable, text) in &entry.env {
        table(server, "env")?.insert(variable, value(text));
    }
    Ok(document.to_string())
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(true);
        parent.insert(key, Item::Table(new));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("`{key}` is not a table"))
}
