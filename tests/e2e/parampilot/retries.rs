use std::time::{Duration, Instant};

use bulkhead_tests::parampilot::{Fault, Reply};
use serde_json::json;

use super::lab::*;

pub fn retryable(status: u16, code: &str) -> Reply {
    Reply::error(status, code, "Try again.").with_detail("retryable", json!(true))
}

/// An error that asks for a retry at once.
pub fn unavailable() -> Fault {
    Fault::Refuse(retryable(503, "service_unavailable").with_header("Retry-After", "0"))
}

#[test]
fn a_proxys_bare_refusal_is_retried() {
    let lab = Lab::new();
    for status in [429, 502, 503, 504] {
        let refusal = Fault::Refuse(Reply::bare(status, "<h1>Later</h1>"));
        lab.backend.inject("listCampaigns", [refusal.clone()]);
        assert_eq!(lab.succeed("campaigns_list", json!({})).calls.len(), 2, "{status}");

        lab.backend.inject("listCampaigns", vec![refusal; 3]);
        let step = lab.fail("campaigns_list", json!({}), "api", "http_error");
        assert_holds(step.error(), &json!({"status": status, "retryable": true}));
        assert_eq!(step.calls.len(), 3);
    }
}

#[test]
fn an_error_that_the_backend_calls_final_is_not_retried() {
    let lab = Lab::new();
    lab.backend.inject("listCampaigns", [Fault::Refuse(Reply::error(503, "service_unavailable", "Closed."))]);
    let step = lab.fail("campaigns_list", json!({}), "api", "service_unavailable");
    assert_eq!((step.calls.len(), &step.error()["retryable"]), (1, &json!(false)));
}

#[test]
fn a_retry_comes_no_sooner_than_the_backend_asked() {
    let lab = Lab::new();
    lab.backend
        .inject("listCampaigns", [Fault::Refuse(retryable(429, "rate_limited").with_header("Retry-After", "2"))]);
    let start = Instant::now();
    assert_eq!(lab.succeed("campaigns_list", json!({})).calls.len(), 2);
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn an_unusable_retry_after_does_not_stop_the_retry() {
    let lab = Lab::new();
    for value in ["soon", "-1", "NaN", "Wed, 21 Oct 2015 07:28:00 GMT"] {
        let refusal = retryable(429, "rate_limited").with_header("Retry-After", value);
        lab.backend.inject("listCampaigns", [Fault::Refuse(refusal)]);
        assert_eq!(lab.succeed("campaigns_list", json!({})).calls.len(), 2, "{value}");
    }
}

#[test]
fn an_error_body_without_issues_is_understood() {
    let lab = Lab::new();
    let mut reply = retryable(409, "idempotency_in_progress").with_header("Retry-After", "0");
    reply.edit(|body| _ = body["error"].as_object_mut().unwrap().remove("issues"));
    lab.backend.inject("createCampaign", vec![Fault::Refuse(reply); 3]);
    let arguments = json!({"logical_key": lab.key(), "request": {"name": "Slow"}});
    let step = lab.fail("campaign_create", arguments, "api", "idempotency_in_progress");
    assert_eq!((step.calls.len(), step.error()["retry_after"].as_f64()), (3, Some(0.0)));
}

#[test]
fn a_network_failure_is_retryable_and_has_a_message() {
    let lab = Lab::new();
    let arguments = json!({"campaign_id": lab.backend.started(), "request": {}});
    lab.backend.inject("queryEffectiveExperiments", vec![Fault::HangUp; 3]);
    let step = lab.fail("effective_experiments_query", arguments, "transport", "transport_error");
    assert_eq!(step.error()["retryable"], true);
    assert!(text(&step.error()["message"]).contains("connection"), "{}", step.error());
    assert!(!step.outcome.text.contains("127.0.0.1"), "results do not give the origin away: {}", step.error());
}
