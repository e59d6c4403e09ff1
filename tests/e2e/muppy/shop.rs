//! Calls about the package `shop`. Each result is held against the shape in Muppy's specification.

use bulkhead_tests::cluster::eventually;
use bulkhead_tests::{Client, Outcome};
use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
use serde_json::{Value, json};

pub const WEB: &str = "mpy_meta_config:\n  parts:\n    web:\n      deployment: {docker_image: 'shop:1'}\n";

pub struct Shop {
    pub client: Client,
    pub namespace: String,
}

impl Shop {
    pub fn call(&self, tool: &str, mut arguments: Value) -> Outcome {
        arguments["package_name"] = "shop".into();
        arguments["namespace"] = self.namespace.clone().into();
        self.client.call(tool, arguments)
    }

    /// For the tools that take only the package.
    pub fn ask(&self, tool: &str) -> Outcome {
        self.call(tool, json!({}))
    }

    pub fn try_update(&self, yaml: &str) -> Outcome {
        self.call("update_parts_config", json!({ "yaml_content": yaml }))
    }

    #[track_caller]
    pub fn update(&self, yaml: &str) {
        let updated = self.try_update(yaml).ok();
        assert_eq!(updated["success"], true, "{updated}");
        conforms(&updated, shape(json!({"success": {"type": "boolean"}, "message": text()}), json!({})));
    }

    #[track_caller]
    pub fn validation_errors(&self, yaml: &str) -> Vec<String> {
        let mut updated = self.try_update(yaml).ok();
        assert_eq!(updated["success"], false, "{updated}");
        serde_json::from_value(updated["validation_errors"].take()).unwrap()
    }

    /// Returns the job's id.
    #[track_caller]
    pub fn start(&self, tool: &str) -> String {
        let started = self.ask(tool).ok();
        conforms(&started, shape(json!({"job_id": text(), "message": text()}), json!({})));
        started["job_id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        let job = self.client.call("get_job_status", json!({ "job_id": id })).ok();
        let result = shape(json!({"success": {"type": "boolean"}}), json!({"output": text(), "errors": list(text())}));
        let optional = json!({"progress": text(), "started_at": time(), "completed_at": time(), "result": result});
        conforms(&job, shape(json!({"status": job_state()}), optional));
        job
    }

    /// Polls until the job has ended, doing `meanwhile` before each poll.
    #[track_caller]
    pub fn wait_for(&self, id: &str, meanwhile: impl Fn()) -> Value {
        eventually(|| {
            meanwhile();
            Some(self.job(id)).filter(|job| job["status"] == "completed" || job["status"] == "failed")
        })
    }

    /// Runs a job that must succeed, and returns its output.
    #[track_caller]
    pub fn completes(&self, tool: &str) -> String {
        output_of(&self.wait_for(&self.start(tool), || ()))
    }

    /// Runs a job that must fail, and returns its errors.
    #[track_caller]
    pub fn fails(&self, tool: &str) -> String {
        errors_of(&self.wait_for(&self.start(tool), || ()))
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        let status = self.ask("get_package_status").ok();
        let job = json!({"id": text(), "type": {"enum": ["install", "upgrade", "sync"]}, "status": job_state()});
        let required = json!({
            "status": {"enum": ["Running", "Error", "Pending", "Installing", "Unknown"]},
            "message": text(),
            "last_sync": {"anyOf": [time(), {"type": "null"}]},
            "version": text(),
        });
        conforms(&status, shape(required, json!({"active_job": shape(job, json!({})), "helm_release_name": text()})));
        status
    }

    #[track_caller]
    pub fn journal(&self, arguments: Value) -> Vec<Value> {
        let journal = self.call("get_config_journal", arguments).ok();
        let entry = shape(heading("has_details", json!({"type": "boolean"})), json!({}));
        conforms(&journal, shape(json!({"entries": list(entry)}), json!({})));
        journal["entries"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn entry(&self, id: &str) -> Value {
        let entry = self.call("get_journal_entry", json!({ "entry_id": id })).ok();
        let event = shape(json!({"type": text(), "reason": text(), "message": text(), "timestamp": time()}), json!({}));
        let optional = json!({"helm_output": text(), "k8s_events": list(event), "debug_info": {"type": "object"}});
        conforms(&entry, shape(heading("full_message", text()), optional));
        entry
    }
}

#[track_caller]
pub fn output_of(job: &Value) -> String {
    assert_eq!((&job["status"], &job["result"]["success"]), (&json!("completed"), &json!(true)), "{job}");
    job["result"]["output"].as_str().unwrap().into()
}

#[track_caller]
pub fn errors_of(job: &Value) -> String {
    assert_eq!((&job["status"], &job["result"]["success"]), (&json!("failed"), &json!(false)), "{job}");
    job["result"]["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| error.as_str().unwrap())
        .collect::<Vec<_>>()
        .join("\n")
}

/// One field of each entry.
pub fn column<'a>(entries: &'a [Value], field: &str) -> Vec<&'a str> {
    entries.iter().map(|entry| entry[field].as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "expected {words:?} in: {text}");
}

/// An address that refuses connections, and that nothing else can take while the socket is kept.
pub fn closed_port() -> (std::net::SocketAddr, impl Sized) {
    let held = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&held, &std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    (getsockname(&held).unwrap().try_into().unwrap(), held)
}

#[track_caller]
fn conforms(result: &Value, schema: Value) {
    if let Err(fault) = jsonschema::validate(&schema, result) {
        panic!("{fault} in: {result}");
    }
}

fn shape(required: Value, mut properties: Value) -> Value {
    let required = required.as_object().unwrap();
    properties.as_object_mut().unwrap().extend(required.clone());
    let required: Vec<_> = required.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn heading(further: &str, schema: Value) -> Value {
    let kind = json!({"enum": ["error", "warning", "info", "success"]});
    json!({"id": text(), "timestamp": time(), "type": kind, "summary": text(), further: schema})
}

fn text() -> Value {
    json!({"type": "string"})
}

fn time() -> Value {
    json!({"type": "string", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$"})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn job_state() -> Value {
    json!({"enum": ["pending", "running", "completed", "failed"]})
}
