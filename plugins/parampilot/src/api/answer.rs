//! What the server's responses mean.

use std::time::Duration;

use bulkhead_sdk::http::Response;
use bulkhead_sdk::{numbers, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::Operation;
use crate::arguments::Id;
use crate::fault::{Category, Fault, HttpDetails, Issue, Result};
use crate::outcome::{Meta, Outcome};
use crate::scrub;

const NO_CONTENT: u16 = 204;
/// The code of an error that is not in the API's form.
pub const NOT_THE_APIS: &str = "http_error";
const LONGEST_PAUSE_SECONDS: f64 = 30.0;
/// A proxy sends these without the API's error body, and they pass.
const TRANSIENT_STATUSES: [u16; 4] = [429, 502, 503, 504];
/// The rest of an error's context may describe the server's insides.
const PUBLIC_CONTEXT: [&str; 8] = [
    "current_revision",
    "expected_revision",
    "job_id",
    "logical_key",
    "model_state",
    "next_cursor",
    "required_model_revision",
    "trained_model_revision",
];

/// The answer to a read: an object with the operation's essential keys.
pub struct Answer {
    pub body: Value,
    operation: &'static Operation,
    response: Response,
}

impl Answer {
    pub(super) fn checked(operation: &'static Operation, response: Response) -> Result<Self> {
        let body = serde_json::from_slice(&response.body).map_err(|error| {
            Fault::new(Category::Sdk, "ResponseDecodeError", format!("the server's answer is not JSON: {error}"))
                .during(operation.id)
        })?;
        match missing_key(operation, &body) {
            Some(key) => Err(Fault::wrong_shape(operation.id, &format!("lacks `{key}`"))),
            None => Ok(Self { body, operation, response }),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.response)
    }

    pub fn plain(self) -> Outcome {
        let meta = Meta { warnings: rounding_warnings(&self.response), ..Meta::default() };
        Outcome { meta, ..Outcome::new(self.operation.id, self.body) }
    }

    /// For a resource that a write can name by its revision.
    pub fn with_revision(self) -> Outcome {
        Outcome { meta: meta(&self.response), ..Outcome::new(self.operation.id, self.body) }
    }
}

/// A sign-in page or a gateway can answer with any status, so only the API's own answer confirms a write.
pub(super) fn confirmed(operation: &'static Operation, response: &Response) -> Result<Outcome> {
    let data = serde_json::from_slice(&response.body).unwrap_or_else(|_| json!({}));
    let is_the_apis = match operation.essentials {
        [] => response.status == NO_CONTENT,
        keys => {
            missing_key(operation, &data).is_none() && (!keys.contains(&"id") || Id::deserialize(&data["id"]).is_ok())
        }
    };
    if !is_the_apis || data["deleted"] == false || !data["error"].is_null() {
        let words = data["error"]["message"].as_str().or(data["error"].as_str());
        let words = words.map(|words| format!(" ({})", scrub::text(words))).unwrap_or_default();
        let fault = format!("has status {}, but is not the API's confirmation{words}", response.status);
        return Err(Fault::wrong_shape(operation.id, &fault).retryable(true));
    }
    let mut meta = meta(response);
    meta.replayed = Some(response.header("Idempotency-Replayed").is_some_and(|flag| flag.eq_ignore_ascii_case("true")));
    Ok(Outcome { operation_id: operation.id, data, meta, committed: true })
}

/// The fault in a response that is not a success.
pub(super) fn refusal(response: &Response) -> Fault {
    let status = response.status;
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let error = &body["error"];
    let is_transient = TRANSIENT_STATUSES.contains(&status);
    let mut fault = match (error["code"].as_str(), error["message"].as_str()) {
        (Some(code), Some(message)) => Fault::new(Category::Api, &scrub::text(code), scrub::text(message))
            .retryable(error["retryable"].as_bool().unwrap_or(is_transient)),
        _ => {
            let hint = if (300..400).contains(&status) { ", a redirect; check the configured origin" } else { "" };
            Fault::new(Category::Api, NOT_THE_APIS, format!("the server answered with HTTP {status}{hint}"))
                .retryable(is_transient)
        }
    };
    let context = PUBLIC_CONTEXT.iter().filter_map(|&key| Some((key.into(), scrub::value(error["context"].get(key)?))));
    fault.context = Some(context.collect());
    fault.http = Some(HttpDetails {
        status,
        issues: Issue::list(&error["issues"]),
        request_id: error["request_id"].as_str().or(response.header("X-Request-ID")).map(scrub::text),
        retry_after: retry_after_seconds(response),
    });
    fault
}

pub(super) fn retry_after(response: &Response) -> Option<Duration> {
    retry_after_seconds(response).map(|seconds| Duration::from_secs_f64(seconds.min(LONGEST_PAUSE_SECONDS)))
}

fn retry_after_seconds(response: &Response) -> Option<f64> {
    response.header("Retry-After")?.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0)
}

fn meta(response: &Response) -> Meta {
    let header = |name| response.header(name).map(Into::into);
    let warnings = rounding_warnings(response);
    Meta { request_id: header("X-Request-ID"), revision: header("ETag"), warnings, ..Meta::default() }
}

/// Someone else may have stored such a number, and that must not make a campaign unreadable.
fn rounding_warnings(response: &Response) -> Vec<String> {
    let json = str::from_utf8(&response.body).ok().filter(|body| body.trim_start().starts_with('{'));
    let warning = json.and_then(numbers::first_inexact).map(|number| {
        format!("numbers that do not fit into 64 bits are rounded here; the first is {}", text::shortened(number, 80))
    });
    warning.into_iter().collect()
}

fn missing_key(operation: &Operation, body: &Value) -> Option<&'static str> {
    operation.essentials.iter().copied().find(|key| body[*key].is_null())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::operation::CREATE_CAMPAIGN;

    fn response(status: u16, headers: &[(&str, &str)], body: &str) -> Response {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Response { status, headers, body: body.into() }
    }

    #[test]
    fn a_rounded_number_in_an_answer_is_named() {
        let answer = |number| response(200, &[], &format!(r#"{{"id": "c", "settings": {{"seed": {number}}}}}"#));
        let warnings = |number| {
            let answer = Answer { body: Value::Null, operation: CREATE_CAMPAIGN, response: answer(number) };
            answer.plain().meta.warnings
        };
        assert!(warnings("18446744073709551615").is_empty());
        assert!(warnings("18446744073709551617")[0].ends_with("the first is 18446744073709551617"));
    }

    #[test]
    fn an_error_keeps_its_types_and_only_its_public_context() {
        let body = json!({"error": {"code": "training_required", "message": "m", "retryable": false,
            "issues": [{"code": "c", "message": "m", "path": ["items", 0]}],
            "context": {"trained_model_revision": null, "sql": "select"}}});
        let fault = json!(refusal(&response(409, &[], &body.to_string())));
        assert_eq!(fault["context"], json!({"trained_model_revision": null}));
        assert_eq!(fault["issues"][0]["path"], json!(["items", 0]));
    }

    #[test]
    fn a_bare_status_is_retryable_only_if_it_passes() {
        let retryable = [429, 502, 500, 404, 302].map(|status| refusal(&response(status, &[], "[]")).retryable);
        assert_eq!(retryable, [true, true, false, false, false]);
    }

    #[test]
    fn retry_after_is_capped_and_must_be_a_number() {
        let pause = |value| retry_after(&response(429, &[("retry-after", value)], ""));
        assert_eq!(["1e99", "-1", "NaN", "Fri"].map(pause), [Some(Duration::from_secs(30)), None, None, None]);
    }
}
