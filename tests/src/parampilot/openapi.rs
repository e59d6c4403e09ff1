//! Checks requests and replies against the real OpenAPI document.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::campaigns::elements;
use super::{Call, Exchange, Reply, respelled};
use crate::test_data;

/// Under the outside test data.
pub const DOCUMENT: &str = "contracts/parampilot/programmatic-openapi.json";

pub struct OpenApi {
    document: Value,
    /// By the schema's text.
    validators: Mutex<HashMap<String, Arc<OnceLock<Validator>>>>,
}

impl OpenApi {
    pub fn get() -> &'static Self {
        static LOADED: OnceLock<OpenApi> = OnceLock::new();
        LOADED.get_or_init(|| {
            let document = respelled(serde_json::from_slice(&fs::read(test_data(DOCUMENT)).unwrap()).unwrap());
            OpenApi { document, validators: Mutex::default() }
        })
    }

    /// The types, by name.
    pub fn schemas(&self) -> &serde_json::Map<String, Value> {
        self.document["components"]["schemas"].as_object().unwrap()
    }

    pub fn violations(&self, Exchange { call, reply }: &Exchange) -> Vec<String> {
        if call.operation == "getOpenApi" {
            return Vec::new();
        }
        let mut paths = self.document["paths"].as_object().unwrap().iter();
        let found = paths.find_map(|(path, methods)| {
            let operation = &methods[call.method.to_lowercase()];
            (operation["operationId"] == call.operation).then_some((path, operation))
        });
        let violations = found.map_or_else(
            || vec!["no such operation".into()],
            |(path, operation)| {
                let in_reply = reply.iter().flat_map(|reply| self.check_reply(operation, reply));
                self.check_request(path, operation, call).into_iter().chain(in_reply).collect()
            },
        );
        violations.iter().map(|violation| format!("{} {}: {violation:.400}", call.method, call.path())).collect()
    }

    fn check_request(&self, template: &str, operation: &Value, call: &Call) -> Vec<String> {
        let mut violations = Vec::new();
        let segments = || template.split('/').zip(call.path().split('/'));
        let filled: Vec<_> = segments().map(|(part, sent)| if part.starts_with('{') { sent } else { part }).collect();
        if filled.join("/") != call.path() || filled.len() != template.split('/').count() {
            violations.push(format!("the path is {template}"));
        }

        let parameters = elements(&operation["parameters"]);
        for parameter in parameters {
            let name = parameter["name"].as_str().unwrap();
            let texts = match parameter["in"].as_str().unwrap() {
                "path" => segments().filter(|(part, _)| *part == format!("{{{name}}}")).map(|pair| pair.1).collect(),
                "header" => call.header(&name.to_lowercase()).into_iter().collect(),
                _ => call.parameters(name),
            };
            if !texts.is_empty() {
                violations.extend(self.check(name, &parameter["schema"], &typed(&parameter["schema"], &texts)));
            } else if parameter["required"] == true {
                violations.push(format!("{name} is missing"));
            }
        }
        let conditions = ["idempotency-key", "if-match"].into_iter().filter(|name| call.header(name).is_some());
        for name in call.query.iter().map(|(name, _)| name.as_str()).chain(conditions) {
            if !parameters.iter().any(|parameter| parameter["name"].as_str().unwrap().eq_ignore_ascii_case(name)) {
                violations.push(format!("{name} is not a parameter"));
            }
        }

        match (&operation["requestBody"]["content"], call.header("content-type")) {
            (Value::Null, _) if call.body.is_null() => {}
            (content, Some(kind)) if content.get(kind).is_some() => {
                violations.extend(self.check("request", &content[kind]["schema"], &call.body));
            }
            (_, kind) => violations.push(format!("a body of type {kind:?} is not what it takes")),
        }
        violations
    }

    fn check_reply(&self, operation: &Value, reply: &Reply) -> Vec<String> {
        let Some(declared) = operation["responses"].get(reply.status.to_string()) else {
            return vec![format!("status {} is not among its replies", reply.status)];
        };
        let mut violations = match &declared["content"]["application/json"]["schema"] {
            Value::Null if reply.body.is_empty() => Vec::new(),
            Value::Null => vec!["the reply has a body".into()],
            schema => self.check("reply", schema, &reply.json()),
        };
        if declared["headers"].get("ETag").is_some() != reply.header("ETag").is_some() {
            violations.push("the reply's ETag is missing or not declared".into());
        }
        violations
    }

    fn check(&self, what: &str, schema: &Value, value: &Value) -> Vec<String> {
        let slot = self.validators.lock().unwrap().entry(schema.to_string()).or_default().clone();
        let validator = slot.get_or_init(|| {
            let root = json!({"allOf": [schema], "components": self.document["components"]});
            jsonschema::draft202012::options().should_validate_formats(true).build(&root).unwrap()
        });
        if validator.is_valid(value) {
            return Vec::new();
        }
        validator.iter_errors(value).map(|error| format!("{what}{}: {error}", error.instance_path())).collect()
    }
}

/// A parameter's texts, as the type that its schema asks for.
fn typed(schema: &Value, texts: &[&str]) -> Value {
    match (schema.get("anyOf").map_or(schema, |options| &options[0])["type"].as_str(), texts) {
        (Some("integer" | "boolean"), [text]) => serde_json::from_str(text).unwrap_or(json!(text)),
        (Some("string"), [text]) => json!(text),
        _ => json!(texts),
    }
}
