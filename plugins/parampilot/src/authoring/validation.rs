//! The two checks of a configuration: its structure here, and its meaning on the server.

use serde_json::Value;

use super::document::Document;
use super::structure;
use crate::api::{Api, Request, operation};
use crate::fault::{Fault, Issue, Result};

pub const CONFIGURATION_TYPE: &str = "ConfiguredCampaignCreateRequest";

#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    Domain,
    Strategy,
}

pub enum Verdict {
    Accepted(Accepted),
    Rejected(Vec<Issue>),
}

pub struct Accepted {
    pub canonical_request: Value,
    pub payload_digest: String,
    pub schema_digest: String,
    pub issues: Vec<Issue>,
    pub warnings: Vec<Issue>,
}

/// The structural issues, or `None` if the document lacks the type.
pub fn structure(document: &Document, part: Part, value: &Value) -> Option<Vec<Issue>> {
    let whole = document.components.get(CONFIGURATION_TYPE)?;
    let (schema, path) = match part {
        Part::Whole => (whole, Vec::new()),
        Part::Domain => (&whole["properties"]["domain"], vec!["domain".into()]),
        Part::Strategy => (&whole["properties"]["strategy"], vec!["strategy".into()]),
    };
    Some(structure::issues(document, schema, value, path))
}

pub fn ask_server(api: Api, configuration: &Value) -> Result<Verdict> {
    let operation = operation::VALIDATE_CONFIGURED_CAMPAIGN;
    let mut body = match api.read(Request::new(operation, &[]).json(configuration)) {
        Ok(answer) => answer.body,
        Err(fault) => {
            return match &fault.http {
                Some(http) if http.status == 422 && http.issues.is_empty() => {
                    Ok(Verdict::Rejected(vec![Issue::new(&fault.code, &fault.message, Vec::new())]))
                }
                Some(http) if http.status == 422 => Ok(Verdict::Rejected(http.issues.clone())),
                _ => Err(fault),
            };
        }
    };
    if body["valid"] == false {
        return Ok(Verdict::Rejected(Issue::list(&body["issues"])));
    }
    let canonical_request = body["canonical_request"].take();
    match (canonical_request.is_object(), body["payload_digest"].as_str(), body["schema_digest"].as_str()) {
        (true, Some(payload_digest), Some(schema_digest)) => Ok(Verdict::Accepted(Accepted {
            canonical_request,
            payload_digest: payload_digest.into(),
            schema_digest: schema_digest.into(),
            issues: Issue::list(&body["issues"]),
            warnings: Issue::list(&body["warnings"]),
        })),
        _ => Err(Fault::wrong_shape(operation.id, "is not a validation result")),
    }
}
