//! What a client's entry becomes: what is asked for now, joined with what the user has there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_sys::terminal::shell_word;
use serde_json::{Map, Value, json};

use super::client::Client;

pub type Entry = Map<String, Value>;

pub const HOME_VARIABLE: &str = "BULKHEAD_HOME";
/// What the clients use to reach a server at a URL. Codex does not start if one stands beside `command`.
const URL_KEYS: [&str; 16] = [
    "url",
    "httpUrl",
    "tcp",
    "headers",
    "headersHelper",
    "http_headers",
    "env_http_headers",
    "http_headers_helper",
    "bearer_token",
    "bearer_token_env_var",
    "auth",
    "authProviderType",
    "oauth",
    "oauth_resource",
    "targetAudience",
    "targetServiceAccount",
];

pub struct Wanted {
    pub client: Client,
    pub command: String,
    pub plugins: Vec<String>,
    pub config: Option<String>,
    pub home: Option<String>,
    pub variables: Vec<String>,
}

impl Wanted {
    /// Fails if the user would lose something that `old` says, unless `may_replace`.
    pub fn over(&self, old: Option<&Entry>, may_replace: bool) -> Result<Entry> {
        let mut entry = match old {
            Some(old) if self.is_bulkheads(old) => old.clone(),
            Some(old) if !old.is_empty() && !may_replace => bail!(
                "the entry of that name {}. Choose another --name, or add --replace to overwrite it",
                command(old).map_or("starts no program, and may be another server's".into(), |program| {
                    format!("starts {}, not `bulkhead serve`", shell_word(program))
                })
            ),
            // Another server's secrets, and the trust that it was given, do not pass to this one.
            _ => Entry::new(),
        };
        let mut arguments = arguments(&entry).unwrap_or_default();
        if may_replace || arguments.is_empty() {
            arguments = vec!["serve".into()];
            entry.get_mut("env").and_then(Value::as_object_mut).and_then(|env| env.shift_remove(HOME_VARIABLE));
        } else {
            let losses = self.losses(&entry, &arguments)?;
            ensure!(
                losses.is_empty(),
                "this would change the entry that is there:\n{}\nChoose another --name, or add --replace to change it",
                losses.join("\n")
            );
        }
        entry.retain(|key, value| !URL_KEYS.contains(&key.as_str()) && (key != "type" || value == "stdio"));
        entry.extend(self.client.transport().map(|transport| ("type".into(), transport.into())));
        entry.insert("command".into(), json!(self.command));
        entry.insert("args".into(), json!(self.completed(arguments)));
        if let Some((key, patience)) = self.client.tool_timeout() {
            entry.entry(key).or_insert(patience.into());
        }
        self.pass_variables(&mut entry)?;
        Ok(entry)
    }

    fn is_bulkheads(&self, entry: &Entry) -> bool {
        let is_own = |program: &str| {
            program == self.command || Path::new(program).file_stem().is_some_and(|name| name == "bulkhead")
        };
        command(entry).is_some_and(is_own) && arguments(entry).is_some_and(|words| words.contains(&"serve".into()))
    }

    /// What is not asked for now is kept, so only a different wish loses anything.
    fn losses(&self, entry: &Entry, arguments: &[String]) -> Result<Vec<String>> {
        let mut losses = Vec::new();
        let mut compare = |what: &str, old: Vec<&str>, new: &[String]| {
            let (old, new) = (BTreeSet::from_iter(old), BTreeSet::from_iter(new.iter().map(String::as_str)));
            if !new.is_empty() && old != new {
                let old = if old.is_empty() { "the default".into() } else { Vec::from_iter(old).join(", ") };
                losses.push(format!("{what}: {old} would become {}", Vec::from_iter(new).join(", ")));
            }
        };
        let plugins = values_of("--plugin", arguments);
        if !plugins.is_empty() {
            compare("--plugin", plugins, &self.plugins);
        }
        compare("--config", values_of("--config", arguments), self.config.as_slice());
        compare(HOME_VARIABLE, Vec::from_iter(variable(entry, HOME_VARIABLE)), self.home.as_slice());
        for flag in arguments.iter().filter(|word| matches!(word.as_str(), "--http" | "--sse")) {
            losses.push(format!("{flag} would become --stdio"));
        }
        for name in &self.variables {
            if let (Some(old), Some(new)) = (variable(entry, name), self.client.reference_to(name)?)
                && old != new
                && old != bare_reference(name)
            {
                losses.push(format!("{name}: the value that is written there would become {new}"));
            }
        }
        Ok(losses)
    }

    fn completed(&self, mut arguments: Vec<String>) -> Vec<String> {
        // With this, no variable in the client's environment can choose another transport.
        if !arguments.contains(&"--stdio".into()) {
            arguments.push("--stdio".into());
        }
        for (flag, values) in [("--plugin", &*self.plugins), ("--config", self.config.as_slice())] {
            if values_of(flag, &arguments).is_empty() {
                arguments.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
            }
        }
        arguments
    }

    fn pass_variables(&self, entry: &mut Entry) -> Result<()> {
        let mut env = BTreeMap::from_iter(self.home.clone().map(|home| (HOME_VARIABLE.to_owned(), home)));
        // A bare reference reaches the server as that very text when its variable is unset.
        for (name, value) in entry.get("env").and_then(Value::as_object).into_iter().flatten() {
            if *value == bare_reference(name)
                && let Ok(Some(reference)) = self.client.reference_to(name)
            {
                env.insert(name.clone(), reference);
            }
        }
        for name in &self.variables {
            if let Some(reference) = self.client.reference_to(name)? {
                env.insert(name.clone(), reference);
                continue;
            }
            let names = entry.entry("env_vars").or_insert(json!([])).as_array_mut();
            let names = names.context("`env_vars` is not a list")?;
            if !names.iter().any(|passed| passed == name || passed["name"] == *name) {
                names.push(json!(name));
            }
        }
        for (name, value) in env {
            let env = entry.entry("env").or_insert(json!({})).as_object_mut();
            env.context("`env` does not map names to values")?.insert(name, value.into());
        }
        Ok(())
    }
}

/// One line for each key that differs. Any value but these few might be a secret, so it is not shown.
pub fn changes(old: &Entry, new: &Entry) -> Vec<String> {
    let is_shown = |key: &str| {
        matches!(key, "type" | "command" | "args" | "env_vars" | "timeout" | "tool_timeout_sec" | "env.BULKHEAD_HOME")
    };
    let (old, new) = (flattened(old), flattened(new));
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| format!("{key} is removed"));
    let set = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).map(|(key, value)| match is_shown(key) {
        true => format!("{key} is now {value}"),
        false => format!("{key} is now passed on from the client's environment"),
    });
    set.chain(removed).collect()
}

/// What makes `entry` serve something other than a `fresh` one would.
pub fn kept(entry: &Entry, fresh: &Entry) -> Vec<String> {
    let [words, fresh_words] = [entry, fresh].map(|entry| arguments(entry).unwrap_or_default());
    let own_words =
        words.iter().any(|word| !fresh_words.contains(word)).then(|| format!("its arguments {}", json!(words)));
    let home = variable(entry, HOME_VARIABLE).filter(|_| variable(fresh, HOME_VARIABLE).is_none());
    own_words.into_iter().chain(home.map(|home| format!("{HOME_VARIABLE}={}", shell_word(home)))).collect()
}

fn flattened(entry: &Entry) -> BTreeMap<String, &Value> {
    let parts = entry.iter().flat_map(|(key, value)| match value.as_object().filter(|_| key == "env") {
        Some(env) => env.iter().map(|(name, value)| (format!("env.{name}"), value)).collect(),
        None => vec![(key.clone(), value)],
    });
    parts.collect()
}

fn command(entry: &Entry) -> Option<&str> {
    entry.get("command")?.as_str()
}

fn arguments(entry: &Entry) -> Option<Vec<String>> {
    entry.get("args")?.as_array()?.iter().map(|word| word.as_str().map(String::from)).collect()
}

fn variable<'a>(entry: &'a Entry, name: &str) -> Option<&'a str> {
    entry.get("env")?.get(name)?.as_str()
}

fn bare_reference(name: &str) -> String {
    format!("${{{name}}}")
}

fn values_of<'a>(flag: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let values = arguments.iter().enumerate().filter_map(|(place, word)| match word.strip_prefix(flag)? {
        "" => arguments.get(place + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    });
    values.collect()
}
