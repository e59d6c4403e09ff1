//! The same calls through parampilot-mcp 0.1.0 and through Bulkhead, each on a stand-in of its own.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_tests::parampilot::samples::bundle;
use bulkhead_tests::parampilot::{Call, OpenApi, respelled};
use serde_json::{Value, json};

use super::catalog::{RESUME, TOOLS, WORKFLOW};
use super::differences::{DETAILS, DIVERGENCES, Mismatch};
use super::lab::*;
use super::tour::SCENARIOS;
use super::workflows;

fn both() -> [Lab; 2] {
    [Lab::with_document(), Lab::upstream()]
}

fn authoring(lab: &Lab) {
    lab.succeed("authoring_catalog", json!({}));
    for query in [json!({"query": "sobo-STRATEGY", "limit": 3}), json!({"query": "kernel"}), json!({"query": "zzz"})] {
        lab.succeed("authoring_search", query);
    }
    let part = json!({"component": "ContinuousOutput", "path": "/properties/objective"});
    lab.succeed("authoring_describe_type", part);
    lab.succeed("authoring_validate_configured", json!({"request": merged(bundle(), json!({"name": "", "é": 1.5}))}));
}

/// All that a client and the backend saw of a call, but for the request ids, which are random.
fn record(step: &Step) -> Value {
    let request = |call: &Call| {
        let mut headers = call.headers.clone();
        headers.remove("x-request-id");
        // Only the order of one parameter's values means anything.
        let query: BTreeMap<_, _> = call.query.iter().map(|(name, _)| (name, call.parameters(name))).collect();
        json!({"method": call.method, "path": call.path(), "query": query, "headers": headers, "body": call.body})
    };
    json!({
        "requests": step.calls.iter().map(request).collect::<Vec<_>>(),
        "approved": step.was_approved, "is_error": step.outcome.is_error, "result": respelled(step.result().clone()),
    })
}

/// The innermost places at which two records differ.
fn compare(tool: &str, path: String, ours: Option<&Value>, theirs: Option<&Value>, found: &mut Vec<Mismatch>) {
    match (ours, theirs) {
        (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                compare(tool, format!("{path}/{key}"), ours.get(key), theirs.get(key), found);
            }
        }
        (Some(Value::Array(ours)), Some(Value::Array(theirs))) if ours.len() == theirs.len() => {
            for (ours, theirs) in ours.iter().zip(theirs) {
                compare(tool, format!("{path}/*"), Some(ours), Some(theirs), found);
            }
        }
        _ if ours == theirs => {}
        _ => found.push(Mismatch { tool: tool.into(), path, ours: ours.cloned(), theirs: theirs.cloned() }),
    }
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and parampilot-mcp"]
fn every_tool_sends_and_returns_the_same_but_for_the_listed_details() {
    let labs = both();
    let [ours, theirs] = labs.map(|lab| {
        SCENARIOS.iter().for_each(|scenario| scenario(&lab));
        authoring(&lab);
        if lab.is_upstream() {
            // It sends the nulls that it added to a campaign on to validation.
            let violations = lab.backend.take_violations();
            assert!(violations.iter().all(|violation| violation.contains("/validate/")), "{violations:#?}");
        }
        lab.transcript.take()
    });
    let succeeded: BTreeSet<_> = ours.iter().filter(|step| !step.outcome.is_error).map(|step| &*step.tool).collect();
    assert_eq!(succeeded, TOOLS.iter().map(|tool| tool.name).collect());
    assert_eq!(ours.len(), theirs.len());

    let mut mismatches = Vec::new();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        compare(&ours.tool, String::new(), Some(&record(ours)), Some(&record(theirs)), &mut mismatches);
    }
    let unlisted = mismatches.iter().filter(|mismatch| !DETAILS.iter().any(|detail| (detail.covers)(mismatch)));
    let unlisted: BTreeSet<_> = unlisted.map(Mismatch::to_string).collect();
    assert!(unlisted.is_empty(), "not among the intended differences:\n{}", Vec::from_iter(unlisted).join("\n"));
    for (index, detail) in DETAILS.iter().enumerate() {
        assert!(mismatches.iter().any(detail.covers), "detail {index} ({}) no longer differs", detail.documented);
    }
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and parampilot-mcp"]
fn the_listed_divergences_are_real() {
    let labs = both();
    let (mut actual, mut expected) = (Vec::new(), Vec::new());
    for divergence in DIVERGENCES {
        actual.push((divergence.documented, labs.each_ref().map(divergence.run)));
        expected.push((divergence.documented, [divergence.ours, divergence.theirs].map(String::from)));
    }
    assert!(actual == expected, "{:#?}", actual.iter().filter(|one| !expected.contains(one)).collect::<Vec<_>>());
    // Some of upstream's requests here break the API.
    labs[1].backend.excuse_violations();
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and parampilot-mcp"]
fn every_type_that_upstream_can_describe_is_described_alike() {
    let ([ours, theirs], document) = (both(), OpenApi::get());
    let mut refused = 0;
    for name in document.schemas().keys() {
        let describe = |lab: &Lab| lab.attempt("authoring_describe_type", json!({"component": name}));
        match describe(&theirs) {
            refusal if refusal.is_error => refused += 1,
            fragment => assert_eq!(describe(&ours).ok(), fragment.ok(), "{name}"),
        }
    }
    assert_eq!(refused, 45);
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and parampilot-mcp"]
fn each_server_resumes_the_others_checkpoint() {
    let labs = both();
    let rows =
        json!([{"labcode": "é😀", "inputs": {"x": 1e-5, "y": 1e16}, "performed_at": "2026-02-03T04:05:06.5+01:00"}]);
    let [from_ours, from_theirs] = labs.each_ref().map(|lab| {
        // Both stand-ins go the same way, so either one fits either checkpoint.
        let arguments = merged(workflows::request(lab, &lab.backend.started()), json!({"items": rows}));
        lab.backend.inject("createAskJob", [workflows::locked()]);
        let stopped = lab.fail(WORKFLOW, arguments.clone(), "workflow", "workflow_stage_failed");
        merged(arguments, json!({"checkpoint": stopped.error()["context"]["checkpoint"]}))
    });
    assert_eq!(labs[0].succeed(RESUME, from_theirs).result(), labs[1].succeed(RESUME, from_ours).result());
}
