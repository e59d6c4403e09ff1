//! The official MCP conformance suite. What does not pass must be exactly what is listed here.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bulkhead_tests::{Run, TestPlugin, program};
use serde::Deserialize;
use serde_json::json;

use super::{Listening, PATIENCE, call};

/// Something that Bulkhead leaves out on purpose.
struct Omission {
    reason: &'static str,
    /// Each is a scenario, or `SCENARIO:CHECK` if the rest of the scenario must pass.
    fails: &'static [&'static str],
}

const NO_SAMPLING: &str = "sampling is deprecated, and would let a plugin prompt the user's model";
const NO_QUESTIONS: &str = "a plugin cannot question the user: clients answer forms by themselves";
const PLAIN_SCHEMAS: &str = "schemas are published with only the keywords that every known client accepts";

const OMITTED_FROM_2025: &[Omission] = &[
    Omission { reason: NO_SAMPLING, fails: &["tools-call-sampling"] },
    Omission {
        reason: NO_QUESTIONS,
        fails: &["tools-call-elicitation", "elicitation-sep1034-defaults", "elicitation-sep1330-enums"],
    },
    Omission {
        reason: "logging is deprecated; a plugin's log goes to the admin, on stderr",
        fails: &["logging-set-level", "tools-call-with-logging"],
    },
    Omission {
        reason: "a plugin runs only during a call, so it cannot report a change",
        fails: &["resources-subscribe", "resources-unsubscribe"],
    },
    Omission { reason: PLAIN_SCHEMAS, fails: &["json-schema-2020-12"] },
    Omission { reason: "the server keeps a call's stream open until its result", fails: &["server-sse-polling"] },
];

const OMITTED_FROM_2026: &[Omission] = &[
    Omission {
        reason: NO_SAMPLING,
        fails: &[
            "input-required-result-basic-sampling",
            "input-required-result-capability-check",
            "server-stateless:sep-2575-server-rejects-undeclared-capability",
            "server-stateless:sep-2575-missing-capability-http-400",
        ],
    },
    Omission {
        reason: "roots are deprecated; folders come from the admin's grant, never from the client",
        fails: &["input-required-result-basic-list-roots"],
    },
    Omission {
        reason: NO_QUESTIONS,
        fails: &[
            "input-required-result-basic-elicitation",
            "input-required-result-ignore-extra-params",
            "input-required-result-missing-input-response",
            "input-required-result-multi-round",
            "input-required-result-multiple-input-requests",
            "input-required-result-non-tool-request",
            "input-required-result-request-state",
            "input-required-result-result-type",
            "input-required-result-tampered-state",
            "server-stateless:sep-2575-http-server-no-independent-requests-on-stream",
        ],
    },
    Omission {
        reason: "these want a tool that changes the lists, which only the admin can do; see `transport::changes`",
        fails: &[
            "server-stateless:sep-2575-server-sends-prompts-list-changed-on-subscription",
            "server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription",
        ],
    },
    Omission { reason: PLAIN_SCHEMAS, fails: &["json-schema-2020-12", "http-custom-header-server-validation"] },
    Omission {
        reason: "tasks are an extension that none of the main clients declares",
        fails: &[
            "tasks-capability-negotiation",
            "tasks-dispatch-and-envelope",
            "tasks-lifecycle",
            "tasks-mrtr-composition",
            "tasks-mrtr-input",
            "tasks-request-headers",
            "tasks-request-state-removal",
            "tasks-required-task-error",
            "tasks-wire-fields",
        ],
    },
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    status: String,
    error_message: Option<String>,
}

#[test]
#[ignore = "slow group programs: needs mcp-conformance"]
fn the_2025_11_25_revision_conforms() {
    assert_conforms("2025-11-25", 33, OMITTED_FROM_2025);
}

#[test]
#[ignore = "slow group programs: needs mcp-conformance"]
fn the_2026_07_28_revision_conforms() {
    assert_conforms("2026-07-28", 50, OMITTED_FROM_2026);
}

/// This is stricter than the suite's exit code, which passes over warnings and the scenarios that it does not score.
fn assert_conforms(revision: &str, scenarios: usize, omissions: &[Omission]) {
    let suite = program("mcp-conformance");
    let sandbox = TestPlugin::conformance().sandbox("");
    let server = Listening::open(&sandbox, &["--http"]);
    // The suite gives this tool half a second, which is too little for a first call on a busy machine.
    server.stateless_call(call("test_logging_tool", json!({}))).send().expect(200);
    let (folder, patience) = (sandbox.folder("results"), PATIENCE.as_millis().to_string());
    let arguments = ["server", "--url", &server.url, "--requirements", revision, "--timeout", &patience];
    let run = Run::of(sandbox.program(suite).args(arguments).arg("--output-dir").arg(&folder));
    let results = read_results(&folder);
    assert_eq!(results.len(), scenarios, "{}{}", run.stdout, run.stderr);

    let mut failures = Vec::new();
    for (scenario, checks) in &results {
        let failed = checks.iter().filter(|check| !matches!(check.status.as_str(), "SUCCESS" | "INFO" | "SKIPPED"));
        failures.extend(failed.map(|check| (scenario, check)));
    }
    let covers = |entry: &str, (scenario, check): &(&String, &Check)| {
        // Even the refusal of something omitted must be a valid message.
        (entry == *scenario && check.id != "wire-schema-valid") || entry == format!("{scenario}:{}", check.id)
    };
    let expected = omissions.iter().flat_map(|omission| omission.fails.iter().map(|entry| (*entry, omission.reason)));
    let unexpected = failures
        .iter()
        .filter(|failure| !expected.clone().any(|(entry, _)| covers(entry, failure)))
        .map(|(scenario, check)| format!("{scenario}:{} fails: {:?}", check.id, check.error_message));
    let stale = expected
        .clone()
        .filter(|(entry, _)| !failures.iter().any(|failure| covers(entry, failure)))
        .map(|(entry, reason)| format!("{entry} passes, though {reason}"));
    let surprises: Vec<_> = unexpected.chain(stale).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

/// The suite writes `server-SCENARIO-TIME/checks.json`.
fn read_results(folder: &Path) -> BTreeMap<String, Vec<Check>> {
    let results = fs::read_dir(folder).unwrap().map(Result::unwrap).map(|entry| {
        let name = entry.file_name().into_string().unwrap();
        let scenario = &name["server-".len()..name.len() - "-2026-01-01T00-00-00-000Z".len()];
        (scenario.into(), serde_json::from_slice(&fs::read(entry.path().join("checks.json")).unwrap()).unwrap())
    });
    results.collect()
}
