//! Which values are secret, for the tools that show values, objects and logs. Nothing in a chart says so. It is told
//! from a value's name, from its shape, and from its being in a Secret.

pub mod placeholder;
mod signs;

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bulkhead_sdk::Redactor;
use serde_json::Value;

use crate::fault::{Code, Result};
use crate::values::{self, Change, Path, Step};
use signs::Role;

pub const HIDDEN: &str = "[hidden]";
/// Hiding shorter texts would mostly hit parts of ordinary words and numbers.
pub const MIN_BYTES: usize = 6;
pub const MIN_SECRET_BYTES: usize = 3;

#[derive(Default)]
pub struct Secrets {
    texts: BTreeSet<String>,
    /// What the Secret objects hold.
    stored: Vec<String>,
}

/// Takes [`Secrets`] out of what is shown.
pub struct Screen {
    redactor: Redactor,
    stored: Vec<String>,
}

impl Secrets {
    pub fn add_values(&mut self, values: &Value) {
        for (path, leaf) in values::leaves(values) {
            let Some(text) = text_of(leaf) else { continue };
            match signs::role(&path, leaf, values) {
                Role::Secret => self.add(&text, MIN_SECRET_BYTES),
                Role::Plain if signs::looks_random(&text) => self.add(&text, MIN_BYTES),
                _ => signs::shapes(&text).into_iter().for_each(|part| self.add(&text[part], MIN_BYTES)),
            }
        }
    }

    /// The model was never meant to read the admin's values, so there the benefit of the doubt goes the other way.
    pub fn add_admins_values(&mut self, values: &Value) {
        self.add_values(values);
        for (path, leaf) in values::leaves(values) {
            if let (Some(text), Role::Plain) = (leaf.as_str(), signs::role(&path, leaf, values)) {
                self.add(text, MIN_BYTES);
            }
        }
    }

    pub fn add_object(&mut self, object: &Value) {
        for (key, text) in secret_data(object) {
            self.add(&text, if signs::sounds_secret(key) { MIN_SECRET_BYTES } else { MIN_BYTES });
            signs::shapes(&text).into_iter().for_each(|part| self.add(&text[part], MIN_BYTES));
            self.stored.push(text);
        }
    }

    /// `known` are texts that the caller has already.
    pub fn screen(mut self, known: &[&str]) -> Screen {
        self.texts.retain(|text| !known.contains(&text.as_str()));
        Screen { redactor: redactor(self.texts), stored: self.stored }
    }

    fn add(&mut self, secret: &str, min_bytes: usize) {
        self.texts.extend(pieces(secret, min_bytes));
    }
}

impl Screen {
    pub fn text(&self, text: &str) -> String {
        self.redactor.text(text)
    }

    /// Each secret becomes what `placeholder` gives for its path.
    pub fn values(&self, all: &Value, placeholder: impl Fn(&Path) -> String) -> Value {
        values::map_leaves(all, &mut |path, leaf| {
            let text = text_of(leaf).filter(|text| !text.is_empty())?;
            let is_stored = |stored: &String| *stored == text || (text.len() >= MIN_BYTES && stored.contains(&text));
            let is_secret = match signs::role(path, leaf, all) {
                Role::Secret => true,
                Role::Plain if leaf.is_string() => self.stored.iter().any(is_stored) || self.text(&text) != text,
                _ => !signs::shapes(&text).is_empty() || (text.len() >= MIN_BYTES && self.stored.contains(&text)),
            };
            (is_secret || placeholder::is_one(&text)).then(|| placeholder(path).into())
        })
    }

    pub fn object(&self, object: &Value) -> Value {
        values::map_leaves(object, &mut |path, leaf| {
            let is_under = |keys: [&str; 2]| matches!(path.steps(), [Step::Key(key), _, ..] if keys.contains(&&**key));
            let is_data =
                is_under(["binaryData"; 2]) || (object["kind"] == "Secret" && is_under(["data", "stringData"]));
            match signs::role(path, leaf, object) {
                _ if is_data => Some(HIDDEN.into()),
                Role::Secret => text_of(leaf).filter(|text| !text.is_empty()).map(|_| HIDDEN.into()),
                Role::Naming => None,
                Role::Plain => Some(self.text(leaf.as_str()?).into()),
            }
        })
    }
}

/// In a list, a secret is told by its neighbour, such as a variable's name. Changing that must not lay it open.
pub fn require_still_hidden(old: &Value, new: &Value, change: &Change) -> Result<()> {
    let in_lists = |all: &Value, is_hidden: bool| -> Vec<(Path, String)> {
        let leaves = values::leaves(all).into_iter();
        let leaves = leaves.filter(|(path, _)| path.steps().iter().any(|step| !matches!(step, Step::Key(_))));
        let leaves = leaves.filter(|(path, leaf)| (signs::role(path, leaf, all) == Role::Secret) == is_hidden);
        leaves.filter_map(|(path, leaf)| Some((path, text_of(leaf)?))).collect()
    };
    let mut secrets: BTreeSet<_> = in_lists(old, true).into_iter().map(|(_, text)| text).collect();
    let given = change.values().flat_map(|(_, value)| values::leaves(value).into_values().chain([value]));
    for known in given.filter_map(text_of).chain(in_lists(old, false).into_iter().map(|(_, text)| text)) {
        secrets.remove(&known);
    }
    let Some((path, _)) = in_lists(new, false).into_iter().find(|(_, text)| secrets.contains(text)) else {
        return Ok(());
    };
    Err(Code::InvalidArgument.because(format!(
        "This change would move a secret to {path}, where nothing marks it as one. Give that a new value as well."
    )))
}

/// Also hides whatever has the shape of a secret.
pub fn redactor(secrets: impl IntoIterator<Item = impl Into<String>>) -> Redactor {
    Redactor::with_marker(HIDDEN).values(secrets).pattern(signs::shapes)
}

/// The address of a chart or a cluster, fit to be shown.
pub fn without_login(address: &str) -> String {
    redactor([""; 0]).text(address)
}

/// A secret, and each of its lines, as a template may indent them.
pub fn pieces(secret: &str, min_bytes: usize) -> Vec<String> {
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_BYTES);
    match secret.trim().len() < min_bytes {
        true => Vec::new(),
        false => lines.chain([secret, secret.trim()]).map(Into::into).collect(),
    }
}

/// The keys and contents of an object, if it is a Secret.
pub fn secret_data(object: &Value) -> Vec<(&str, String)> {
    let fields = |name: &str| object[name].as_object().filter(|_| object["kind"] == "Secret").into_iter().flatten();
    let decoded = fields("data").filter_map(|(key, encoded)| {
        let encoded = text_of(encoded)?;
        let bytes = BASE64.decode(encoded.split_whitespace().collect::<String>()).ok();
        Some((key.as_str(), bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(encoded)))
    });
    decoded.chain(fields("stringData").filter_map(|(key, text)| Some((key.as_str(), text_of(text)?)))).collect()
}

fn text_of(leaf: &Value) -> Option<String> {
    leaf.as_str().map(Into::into).or_else(|| leaf.as_number().map(ToString::to_string))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hidden_in(values: &Value, mut secrets: Secrets) -> Vec<String> {
        secrets.add_values(values);
        let shown = secrets.screen(&[]).values(values, |_| "*".into());
        values::differences(values, &shown).iter().map(Path::to_string).collect()
    }

    #[test]
    fn what_an_engineer_needs_to_read_stays() {
        let values = json!({
            "image": {"repository": "registry.example/auth-service", "tag": "4f9c2b7a1e8d3c6b5a0f4f9c2b7a1e8d"},
            "imagePullSecrets": [{"name": "registry"}],
            "auth": {"enabled": true, "existingSecret": "db-login", "port": 5432, "password": ""},
            "tolerations": [{"key": "dedicated", "value": "shop"}],
            "env": [
                {"name": "MODE", "value": "production"},
                {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
            ],
            "mapping": "shipping", "author": "the team", "keycloak": "https://login.example/realm",
            "parts": {"auth": {"replicas": 2, "deployment": {"args": ["serve", "--verbose"]}}},
        });
        assert_eq!(hidden_in(&values, Secrets::default()), [""; 0]);
    }

    #[test]
    fn a_secret_is_told_by_its_name_its_shape_or_its_use() {
        let values = json!({
            "apiKey": "abc", "PIN": 1234, "secrets": {"mail": {"login": "ann"}},
            "args": ["--token", "t0k", "--password=hunter2"],
            "again": "see hunter2",
            "database": "postgres://shop:tiger@db",
            "env": [{"name": "DB_PASS", "value": "x"}],
            "ini": "[db]\npassword = lion\n",
            "random": "Zm9v8YmFyYmF6cXV4MTIzNDU2",
            "stored": "opensesame",
        });
        let mut secrets = Secrets::default();
        secrets.add_object(&json!({"kind": "Secret", "data": {"conf": BASE64.encode("word opensesame")}}));
        let expected = "PIN again apiKey args[1] args[2] database env[name=DB_PASS].value ini random \
                        secrets.mail.login stored";
        assert_eq!(hidden_in(&values, secrets).join(" "), expected);
    }

    #[test]
    fn of_the_admins_values_only_names_are_shown() {
        let values = json!({"mail": {"login": "correct horse", "host": "mail.example"}, "pullPolicy": "Always"});
        let mut secrets = Secrets::default();
        secrets.add_admins_values(&values);
        assert_eq!(hidden_in(&values, secrets), ["mail.login"]);
    }
}
