//! The parts config: Helm values under one root key. Unknown keys and empty values are fine.

use std::collections::BTreeSet;

use bulkhead_sdk::text::{listed, quoted, shortened};
use serde_json::{Value, json};

use crate::fault::{Code, Result};
use crate::yaml;

pub const ROOT: &str = "mpy_meta_config";
/// Muppy's guide puts this list among the parts, and its reference puts it beside them.
const USER_MANIFESTS: &str = "user_manifests";
const MAX_CODE_CHARACTERS: usize = 8;

pub struct Parts {
    /// With its comments, but without a byte order mark or CRLF.
    pub text: String,
    pub document: Value,
}

impl Parts {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { document: yaml::parse(&text)?, text })
    }

    /// For a parts config that has come about in another way than through `parse`.
    pub fn require_sound(parts: &Value) -> Result<()> {
        let parts = Self { text: String::new(), document: json!({ ROOT: parts }) };
        match [parts.errors(), parts.errors_without_muppy()].concat() {
            errors if errors.is_empty() => Ok(()),
            errors => Err(Code::InvalidYaml.because(format!("The parts config is not valid: {}", listed(&errors, 20)))),
        }
    }

    /// Each starts with the path of the key that it is about.
    pub fn errors(&self) -> Vec<String> {
        let root = &self.document[ROOT];
        if !root.is_object() {
            return vec![format!("{ROOT}: the document needs this root key, with `parts` inside it")];
        }
        let parts = root["parts"].as_object().into_iter().flatten();
        let parts: Vec<_> = parts.filter(|(code, _)| *code != USER_MANIFESTS).collect();
        if parts.is_empty() {
            return vec![format!("{ROOT}.parts: it must be a mapping with at least one part, by its code")];
        }
        let mut errors = Errors::default();
        for (code, part) in parts {
            errors.check_part(code, part);
        }
        errors.check_manifests(&format!("{ROOT}.{USER_MANIFESTS}"), &root[USER_MANIFESTS]);
        errors.check_manifests(&format!("{ROOT}.parts.{USER_MANIFESTS}"), &root["parts"][USER_MANIFESTS]);
        errors.0
    }

    /// What it holds that only Muppy can act on, or that is not part of a parts config.
    pub fn errors_without_muppy(&self) -> Vec<String> {
        let mut errors = Errors::default();
        for key in self.document.as_object().into_iter().flat_map(|document| document.keys()) {
            // Compose's prefix for a key that only holds anchors.
            if key != ROOT && !key.starts_with("x-") {
                let fault = format!("only `{ROOT}` is deployed; the admin sets other values in Bulkhead's config");
                errors.add(&shortened(key, 40), &fault);
            }
        }
        let root = &self.document[ROOT];
        if !is_empty(&root["vault_objects"]) {
            errors.add(&format!("{ROOT}.vault_objects"), "only a Muppy server has a vault; refer to a Secret instead");
        }
        errors.check_static(ROOT, root);
        errors.0
    }
}

#[derive(Default)]
struct Errors(Vec<String>);

impl Errors {
    fn add(&mut self, path: &str, fault: &str) {
        self.0.push(format!("{path}: {fault}"));
    }

    fn check_part(&mut self, code: &str, part: &Value) {
        let path = &format!("{ROOT}.parts.{}", shortened(code, 40));
        let length = code.chars().count();
        if !(1..=MAX_CODE_CHARACTERS).contains(&length) {
            self.add(path, &format!("a part's code has 1 to {MAX_CODE_CHARACTERS} characters, and this has {length}"));
        }
        if !part.is_object() {
            return self.add(path, "a part must be a mapping, with keys such as `type` and `deployment`");
        }
        let kind = match &part["type"] {
            Value::Null => "server".into(),
            Value::String(kind) => kind.clone(),
            other => other.to_string(),
        };
        let section = match kind.as_str() {
            "server" | "worker" => "deployment",
            "cronjob" => "cronjob",
            "http" => "routes",
            _ => {
                let fault = format!("{} is not one of server, worker, cronjob and http", quoted(&kind));
                return self.add(&format!("{path}.type"), &fault);
            }
        };
        // A bare `deployment:` takes every default, since even the image is optional.
        if part.get(section).is_none() || (section != "deployment" && is_empty(&part[section])) {
            self.add(path, &format!("a part of type {kind} needs `{section}`"));
        } else if section != "routes" && !part[section].is_object() && !part[section].is_null() {
            self.add(&format!("{path}.{section}"), "it must be a mapping");
        }

        let ports = self.mappings(&format!("{path}.ports"), &part["ports"]);
        let names: BTreeSet<_> = ports.iter().filter_map(|(_, port)| port["name"].as_str()).collect();
        let listed = names.iter().take(10).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        for (path, route) in self.mappings(&format!("{path}.routes"), &part["routes"]) {
            if let Some(name) = route["port_name"].as_str().filter(|name| kind == "server" && !names.contains(name)) {
                let fault = format!("{} is not among the names of this part's ports: [{listed}]", quoted(name));
                self.add(&format!("{path}.port_name"), &fault);
            }
        }
    }

    fn check_manifests(&mut self, path: &str, manifests: &Value) {
        for (path, manifest) in self.mappings(path, manifests) {
            if manifest["definition"].is_null() {
                self.add(&path, "it needs a `definition`");
            }
        }
    }

    /// The items of what should be a list of mappings, each with its path.
    fn mappings<'a>(&mut self, path: &str, list: &'a Value) -> Vec<(String, &'a Value)> {
        if !list.is_array() && !list.is_null() {
            self.add(path, "it must be a list");
        }
        let items = list.as_array().into_iter().flatten().enumerate();
        let (mappings, others): (Vec<_>, Vec<_>) =
            items.map(|(index, item)| (format!("{path}[{index}]"), item)).partition(|(_, item)| item.is_object());
        others.iter().for_each(|(path, _)| self.add(path, "it must be a mapping"));
        mappings
    }

    fn check_static(&mut self, path: &str, value: &Value) {
        match value {
            Value::String(text) if text.split_once("@{").is_some_and(|(_, rest)| rest.contains("}@")) => {
                self.add(path, "only a Muppy server can render `@{ … }@`; write the value itself");
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.check_static(&format!("{path}[{index}]"), item));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.check_static(&format!("{path}.{}", shortened(key, 40)), field);
                }
            }
            _ => {}
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}
